"""The simulator's speed beside Exton and Read's, its growth with size, and its agreement with closed forms.

PEER is a checkout of github.com/kcexn/simulation, which needs only NumPy. Each measurement is a process
of its own, and counts the CPU time of setting up and running, without imports.
"""

import argparse
import configparser
import json
import math
import os
import resource
import subprocess
import sys
import tempfile
import time
from statistics import fmean

JOBS_PER_BATCH = 100
LOAD = 0.9
DELAY = 1e-7
PEER_POLICIES = {"round-robin": "RoundRobin", "sparrow(batch_sampling=false)": "Sparrow"}
QUEUES = {
    "M/M/1": ("mm1", {}),
    "M/M/k": ("mmk", {}),
    "M/D/1": ("mm1", {"arrivals.service.distribution": "constant"}),
    "M/G/1": ("mg1", {}),
    "gang": ("gang", {}),
}


def ours(policy, servers, batches):
    from repomine.simulation import load, simulate

    start = time.process_time()
    service = {"distribution": "exponential", "mean": 1}
    arrivals = {"batches": batches, "jobs_per_batch": JOBS_PER_BATCH, "load": LOAD, "service": service}
    scenario = load({"arrivals": arrivals, "workers": [{"count": servers}], "network": {"delay": DELAY}})
    run = simulate(scenario, policy)
    seconds = time.process_time() - start
    return (
        seconds,
        run.accepted,
        fmean(end - begin for begin, end in zip(run.arrived, run.completed, strict=True)),
    )


def theirs(policy, servers, batches, peer):
    """Their Sparrow sends two probes for each job and binds late, as ours does without batch sampling."""
    settings = configparser.ConfigParser()
    settings.read_dict(
        {
            "Simulation": {"NUM_JOBS": batches, "SIMULATION_TIME": 1e9},
            "Computer.Cluster": {"NUM_SERVERS": servers},
            "Computer.Cluster.Server": {"MAX_QUEUE_LENGTH": 10**9, "BLOCK_DELAY_SCALE": 1},
            "Computer.Scheduler": {"POLICY": PEER_POLICIES[policy]},
            "Computer.Scheduler.Sparrow": {
                "NUM_SPARROW_PROBES": 2,
                "BATCH_SIZE": 1,
                "PREEMPTION": True,
                "LATE_BINDING": True,
                "SERVER_SELECTION": "RANDOM",
            },
            "Computer.Network": {"MEAN_DELAY": DELAY, "DELAY_STD": DELAY / 1000},
            "Processes.Arrival": {"INITIAL_TIME": 0, "SCALE": JOBS_PER_BATCH / (LOAD * servers)},
            "Processes.Arrival.Job": {"POLICY": "Exponential"},
            "Processes.Completion.Task": {"CORRELATED_TASKS": True, "HOMOGENEOUS_TASKS": False},
            "Work.Job": {"NUM_TASKS": JOBS_PER_BATCH},
        }
    )
    sys.path.insert(0, os.path.join(peer, "simulation"))
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        with open("configuration.ini", "w") as file:
            settings.write(file)
        from simulation import Simulation
    start = time.process_time()
    simulation = Simulation()
    simulation.run()
    seconds = time.process_time() - start
    done = [work for work in simulation.work if hasattr(work, "tasks") and work.is_finished]
    return (
        seconds,
        sum(len(job.tasks) for job in done),
        fmean(job.finish_time - job.start_time for job in done),
    )


def measure(*call):
    """CPU seconds, jobs done, mean latency and peak bytes."""
    command = [sys.executable, __file__, "--measure", json.dumps(call)]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def against_peer(peer, repeats):
    print("10,000 servers, 500 batches of 100 jobs: jobs a CPU second (mean latency), best of each")
    for policy in PEER_POLICIES:
        calls = ("ours", policy, 10_000, 500), ("theirs", policy, 10_000, 500, os.path.abspath(peer))
        runs = [[measure(*call) for call in calls] for _ in range(repeats)]
        one, other = (min(side) for side in zip(*runs, strict=True))
        if one[1] != other[1]:
            sys.exit(f"{policy}: we finished {one[1]} jobs and they {other[1]}")
        print(
            f"  {policy:12} ours {one[1] / one[0]:,.0f} ({one[2]:.2f} s)",
            f"theirs {other[1] / other[0]:,.0f} ({other[2]:.2f} s)   ratio {other[0] / one[0]:.1f}",
            flush=True,
        )


def growth(jobs):
    print(f"{jobs // 10:,} and {jobs:,} jobs, 20 for each server: CPU a job, and peak memory")
    for policy in ("round-robin", "sparrow", "pull"):
        small, large = (measure("ours", policy, n // 20, n // JOBS_PER_BATCH) for n in (jobs // 10, jobs))
        few, many = small[0] / small[1] * 1e6, large[0] / large[1] * 1e6
        print(
            f"  {policy:12} {few:.1f} us, {many:.1f} us, ratio {many / few:.2f}, {large[3] / 1e6:.0f} MB",
            flush=True,
        )


def closed_forms(seeds):
    from repomine.simulation import compare, load

    print(f"Mean latency over {seeds} seeds, against the closed form")
    for name, source in QUEUES.items():
        scenario = load(*source)
        policy = "gang" if scenario.arrivals.same_within_batch else "pull"
        row = compare(scenario, policy, seeds).rows[0]
        exact = closed_form(scenario)
        print(
            f"  {name:12} {policy:5}",
            f"{row.latency_mean:.3f} ± {row.errors['latency_mean']:.3f},",
            f"exact {exact:.3f}, off by {row.latency_mean / exact - 1:+.1%}",
            flush=True,
        )


def closed_form(scenario):
    """Processor sharing, Pollaczek-Khinchine or Erlang C, whichever the scenario is a case of."""
    load, service, servers = scenario.arrivals.load, scenario.arrivals.service, scenario.worker_count()
    if scenario.arrivals.same_within_batch:
        return service.mean / (1 - load)
    if servers == 1:
        cv = {"constant": 0, "exponential": 1, "lognormal": service.cv}[service.distribution]
        return service.mean * (1 + load * (1 + cv * cv) / (2 * (1 - load)))
    terms = [(load * servers) ** n / math.factorial(n) for n in range(servers + 1)]
    waiting = terms[-1] / (terms[-1] + (1 - load) * sum(terms[:-1]))
    return service.mean * (1 + waiting / (servers * (1 - load)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", metavar="PEER", help="compare with the paper's simulator")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--jobs", type=int, default=200_000, help="for the growth with size; 0 skips it")
    parser.add_argument("--seeds", type=int, default=10, help="for the closed forms; 0 skips them")
    parser.add_argument("--measure", type=json.loads, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.measure:
        figures = {"ours": ours, "theirs": theirs}[args.measure[0]](*args.measure[1:])
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        print(json.dumps([*figures, peak]))
        return
    if args.peer:
        against_peer(args.peer, args.repeats)
    if args.jobs:
        growth(args.jobs)
    if args.seeds:
        closed_forms(args.seeds)


if __name__ == "__main__":
    main()
