"""How much of a study more cores would shorten. Give bare clones.

Each study runs on two slots, from an empty cache. Its *serial share* is the time of the whole command in
which fewer than two jobs run, or the longest job if that is more, over all work. All work is the jobs' time
and the time in which none runs.

The simulator then replays the run's trace on one core and on many, which is a prediction. The replay keeps
each ordered job after those that feed it. The time in which no job ran is added to both figures. It leaves
out what cores share, such as memory, and the cost of starting each further range.

The history lacks its last 20 commits at first, and the same command then updates the run. Its tables are
compared with those of a new run whose index has lost its checkpoints.
"""

import argparse
from collections import Counter
from pathlib import Path

from index import NEW_COMMITS, same_tables
from measure import ALLOW_FAILURES, git, git_text, in_scratch, measure, study_command

from repomine.results.timeline import Timeline
from repomine.results.trace import read_traces
from repomine.scheduling import events as ev
from repomine.simulation import compare, load, recorded

STUDIES = ["overview", "survival", "szz", "jit", "owners", "functions", "changes", "files"]


def jobs_of(out):
    """Each job's task and interval."""
    (trace,) = read_traces(Path(out))
    tasks = {}
    jobs = []
    for event, ended in Timeline().read(trace):
        if isinstance(event, ev.Submitted):
            tasks |= {job.id: job.task for job in event.jobs}
        jobs += [(tasks[interval.subject], interval) for interval in ended if interval.subject in tasks]
    return jobs


def serial_share(intervals, wall):
    steps = [(interval.start, 1) for interval in intervals] + [(interval.end, -1) for interval in intervals]
    seconds_with = Counter()
    running = 0
    before = 0.0
    for time, step in sorted(steps):
        seconds_with[min(running, 2)] += time - before
        running += step
        before = time
    idle = wall - seconds_with[1] - seconds_with[2]
    lengths = [interval.end - interval.start for interval in intervals]
    return max(idle + seconds_with[1], *lengths) / (sum(lengths) + idle), idle


def predicted_seconds(out, slots):
    """From the first job to the last."""
    real = recorded(out)
    scenario = load(real.scenario, {"workers.slots": slots})
    _measured, predicted = compare(scenario, real.policy, seeds=3, real=real).rows
    return predicted.makespan


def run(study, out):
    name, *flags = study.split()
    return measure(
        study_command(name, "./moving", *flags, "--slots=2", out=out, cache="cache"), ALLOW_FAILURES
    )


def first_run(study, git_seconds, cores):
    usage = run(study, "out")
    jobs = jobs_of("out")
    share, idle = serial_share([interval for _, interval in jobs], usage.wall)
    longest = sorted(jobs, key=lambda job: job[1].start - job[1].end)[:3]
    named = ", ".join(f"{task.split()[0]} {job.end - job.start:.1f} s" for task, job in longest)
    print(
        f"  {study}: {usage.cpu / git_seconds:.2f} G, wall over CPU {usage.wall / usage.cpu:.2f}, "
        f"serial share {share:.0%}; {idle:.1f} s without a job; longest: {named}"
    )
    on_one = idle + predicted_seconds("out", 1)
    on_many = idle + predicted_seconds("out", cores)
    print(
        f"    largest process {usage.megabytes:.0f} MB; predicted: {on_one:.1f} s on one core and "
        f"{on_many:.1f} s on {cores}, which is {on_one / on_many:.1f} times as fast"
    )


def update(study, git_seconds):
    usage = run(study, "out")
    checkpoints = [*Path("cache").glob("index/*/checkpoint-*"), *Path("cache").glob("index/*/tallies-*")]
    if checkpoints:
        for document in checkpoints:
            document.unlink()
        run(study, "again")
        assert same_tables("again", "out")
    print(
        f"    after {NEW_COMMITS} new commits: {usage.cpu / git_seconds:.2f} G, {usage.wall:.1f} s",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repos", nargs="+", type=lambda path: Path(path).resolve())
    parser.add_argument("--study", action="append", help="such as 'szz --plain'; repeat it for more")
    parser.add_argument("--cores", type=int, default=16, help="for the prediction")
    options = parser.parse_args()
    for repo in options.repos:
        git_seconds = measure(["git", "-C", repo, "log", "--numstat", "-M"]).cpu
        print(f"{repo.name}: G is {git_seconds:.1f} s")
        tip = git_text(repo, "rev-parse", "HEAD")
        for study in options.study or STUDIES:
            with in_scratch():
                git(".", "clone", "-q", "--bare", repo, "moving")
                git("moving", "update-ref", "HEAD", f"{tip}~{NEW_COMMITS}")
                first_run(study, git_seconds, options.cores)
                git("moving", "update-ref", "HEAD", tip)
                update(study, git_seconds)


if __name__ == "__main__":
    main()
