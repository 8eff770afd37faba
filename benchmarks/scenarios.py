"""The scenarios of the scheduling benchmarks. As a command, it writes FOLDER/thesis and FOLDER/mixed.

Each of the two gets a reference.csv with the simulator's own lower bounds, without lanes and with them.
"""

import argparse
import csv
from pathlib import Path
from random import Random

from repomine.scheduling.range_sizes import cut
from repomine.simulation import load
from repomine.simulation.analysis.demand import Demand
from repomine.simulation.scenarios.generator import CLUSTERS, WORKLOADS, as_toml
from repomine.simulation.scenarios.schema import Generate

MB = 1e6
KINDS = {"fast-link": (130, 25), "fast-cpu": (12, 200), "normal": (33, 67)}
"""Megabytes a second, fetching and working."""


def thesis():
    """The thesis's four clusters by five workloads, with sizes that we draw."""
    return {
        f"{cluster}-{name}": as_toml(Generate(name), cluster) for cluster in CLUSTERS for name in WORKLOADS
    }


def mixed():
    """Some workers have fast links and others fast processors, and repositories are needed several times."""
    random = Random(0)
    sizes = [round(min(1000, 120 * random.lognormvariate(0, 1)) * MB) for _ in range(40)]
    needed = {
        "five_each": [number for number in range(24) for _ in range(5)],
        "popular": random.choices(range(40), [1 / rank for rank in range(1, 41)], k=120),
    }
    workers = ""
    for name, (fetch_rate, work_rate) in KINDS.items():
        workers += f'\n[[workers]]\nname = "{name}"\ncount = 2\n'
        workers += f"fetch_rate = {fetch_rate * MB}\nwork_rate = {work_rate * MB}\n"
    texts = {}
    for name, numbers in needed.items():
        jobs = "".join(
            f'  {{ resource = "repo-{number}", bytes = {sizes[number]} }},\n' for number in numbers
        )
        texts[name] = f"noise = {{ mean = 0.85, sd = 0.05 }}\njobs = [\n{jobs}]\n{workers}"
    return texts


def files(family, folder):
    """Write the scenarios that `thesis` or `mixed` makes, and give their paths."""
    folder.mkdir(parents=True)
    for name, text in family().items():
        path = folder / f"{name}.toml"
        path.write_text(text)
        yield path


def write(folder):
    """Give the two folders that it wrote."""
    for family in (thesis, mixed):
        subfolder = folder / family.__name__
        rows = [("scenario", "bound", "bound_prefetch")]
        for path in files(family, subfolder):
            bound = Demand(load(path, {"prefetch": False})).bound()
            bound_prefetch = Demand(load(path, {"prefetch": True})).bound()
            rows.append((path.stem, bound, bound_prefetch))
        with (subfolder / "reference.csv").open("w", newline="") as file:
            csv.writer(file).writerows(rows)
    return folder / "thesis", folder / "mixed"


def mining(seed, hinted, blur):
    """A run from a list of addresses: unequal histories, whose first jobs fetch them and cut them up.

    `blur` is the deviation of the logarithm of a commit's cost from one repository to the next.
    """
    random = Random(seed)
    workers = [
        {
            "name": f"w{number}",
            "slots": random.choice([2, 4, 8]),
            "lanes": 3,
            "shared_link": True,
            "fetch_rate": 20 * MB * random.lognormvariate(0, 0.5),
            "speed": random.lognormvariate(0, 0.5),
        }
        for number in range(random.choice([1, 1, 3, 5]))
    ]
    slots = sum(worker["slots"] for worker in workers)
    repositories = random.choice([12, 40, 120])
    lengths = [1 + int(1500 * random.lognormvariate(0, 1.3)) for _ in range(repositories)]
    commit_seconds = random.choice([0.002, 0.02])
    jobs = []
    for number, commits in enumerate(lengths):
        name = f"r{number}"
        repository = {"resource": name, "bytes": commits * 4000 * random.lognormvariate(0, 0.5)}
        hardness = random.lognormvariate(0, blur)
        first_job = {**repository, "task": "repository", "name": name, "seconds": 0.05}
        jobs.append(first_job)
        ranges = cut([commit_seconds] * commits, slots, others=commit_seconds * (sum(lengths) - commits))
        if len(ranges) == 1:
            first_job["seconds"] += commits * commit_seconds * hardness
            continue
        for part in ranges:
            length = part.stop - part.start
            seconds = length * commit_seconds * hardness * random.lognormvariate(0, 0.3)
            jobs.append(range_job(repository, length, seconds))
    return {
        "jobs": jobs,
        "workers": workers,
        "noise": {"sd": 0.1},
        "sizes_known": hinted,
        "speeds_known": False,
    }


def range_job(repository, commits, seconds):
    """Its parent is the job that is named after the repository."""
    return {
        **repository,
        "task": "range",
        "parent": repository["resource"],
        "features": {"commits": commits},
        "seconds": seconds,
    }


def random_jobs(random):
    """Single jobs, equal groups, a few popular repositories, or first jobs that create ranges of commits."""
    shape = random.choice(["single", "groups", "popular", "ranges"])
    repositories = random.choice([10, 30, 80])
    spread = random.uniform(0.5, 1.8)
    blur = random.choice([0.0, 0.3, 1.0])
    gap = random.choice([0.0, 0.0, 0.0, 0.5])
    jobs = []
    for number in range(repositories):
        name = f"r{number}"
        size = 60 * MB * random.lognormvariate(0, spread)
        hardness = random.lognormvariate(0, blur)
        repository = {"resource": name, "bytes": size, "at": number * gap}
        if shape == "ranges":
            jobs.append({**repository, "task": "survey", "name": name, "seconds": 0.05})
            commits = size / MB * 20 * random.lognormvariate(0, 0.5)
            ranges = min(12, 1 + int(commits / 1500))
            length = commits / ranges
            jobs += [range_job(repository, length, seconds=length * hardness / 400)] * ranges
        else:
            counts = {"single": 1, "groups": 4, "popular": 1 + repositories // (number + 1)}
            seconds = size / (50 * MB) * hardness
            for _ in range(counts[shape]):
                jobs.append({**repository, "seconds": seconds * random.lognormvariate(0, blur / 3)})
    if shape != "ranges":
        random.shuffle(jobs)
    return jobs


def random_scenario(seed):
    """Unequal workers, of which some drift, die, join late or have small disks."""
    random = Random(seed)
    jobs = random_jobs(random)
    corpus = sum({job["resource"]: job["bytes"] for job in jobs}.values())
    lanes = random.choice([0, 1, 1, 3])
    spread = random.choice([0.0, 0.5, 1.0])
    workers = [
        {
            "name": f"w{number}",
            "slots": random.choice([1, 1, 2, 4, 8]),
            "lanes": lanes,
            "fetch_rate": 30 * MB * random.lognormvariate(0, spread),
            "speed": random.lognormvariate(0, spread),
            "disk": random.choice([None, None, corpus / 5]),
        }
        for number in range(random.choice([1, 2, 3, 5, 8, 14]))
    ]
    # The troubles come within a rough guess at the length of the run. The first worker has none.
    horizon = (corpus / (30 * MB) + sum(job["seconds"] for job in jobs) / 3) / len(workers)
    for worker in workers[1:]:
        at = horizon * random.uniform(0.1, 0.7)
        factor = random.choice([0.1, 0.3, 3.0])
        troubles = [
            {"drift": [{"at": at, "fetch": factor, "work": factor}]},
            {"joins": at},
            {"dies": at},
            {"dies": at, "rejoins": 1.5 * at},
        ]
        no_troubles = [{}] * 8
        worker.update(random.choice(troubles + no_troubles))
    return {
        "jobs": jobs,
        "workers": workers,
        "noise": {"mean": 1.0, "sd": random.choice([0.05, 0.2])},
        "network": {"delay": random.choice([0.0, 0.01, 0.05])},
        "stragglers": {"share": random.choice([0.0, 0.0, 0.02])},
        "sizes_known": random.random() < 0.6,
        "speeds_known": False,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    print(*write(parser.parse_args().folder), sep="\n")
