"""Workloads and clusters of the kinds in Marković's thesis (York, 2025, sections 4.3.1 and 4.3.3).

A workload's name has two parts. The first says whether each job has a repository of its own (`all_diff`)
or most share a few (`repetitive`). The second names the class of sizes that predominates, or is `equal`.
`java_commits` stands apart: it is the workload of section 7.3, whose jobs take their time by lines of code.
"""

from random import Random
from statistics import fmean
from typing import get_args

from repomine.simulation.scenarios.schema import Generate, JobRow, SizedWorkload

_MEGABYTES = {"small": (1, 50), "medium": (50, 500), "large": (500, 1000)}
_MAJORITY = 0.7
"""The share of the jobs that makes a class of sizes predominant."""
_REPEATED = 0.8
"""The share of those that need one of the popular repositories, in a repetitive workload."""
_POPULAR = 3
_COMMITS = 4
_MEAN_LINES = 790_000
"""Table 12's lines over its 480 jobs."""
_LINES_SPREAD = 1.7
"""The deviation of log(lines). The thesis gives none, so it is fitted to Table 11's uncorrected time."""

WORKLOADS = get_args(SizedWorkload)
CLUSTERS = {
    "all_equal": {"normal": 5},
    "one_fast": {"normal": 4, "fast": 1},
    "one_slow": {"slow": 1, "normal": 4},
    "slow_fast": {"slow": 1, "normal": 3, "fast": 1},
}
_SPEEDS = {"slow": 1 / 8, "normal": 1, "fast": 5}
_NORMAL_FETCH_RATE = 40e6
_NORMAL_WORK_RATE = 80e6


def generated(wanted: Generate) -> list[JobRow]:
    random = Random(wanted.seed)
    if wanted.workload == "java_commits":
        return _java_commits(wanted.jobs, random)
    pattern, _, main_class = wanted.workload.rpartition("_")

    majority = 0 if main_class == "equal" else round(wanted.jobs * _MAJORITY)
    other_classes = [name for name in _MEGABYTES if name != main_class]
    classes = [main_class] * majority
    classes += [other_classes[turn % len(other_classes)] for turn in range(wanted.jobs - majority)]
    sizes = [round(random.uniform(*_MEGABYTES[name]) * 1e6) for name in classes]

    repeated = round(majority * _REPEATED) if pattern == "repetitive" else 0
    repositories = [job % _POPULAR if job < repeated else job for job in range(wanted.jobs)]
    random.shuffle(repositories)

    names: dict[int, str] = {}
    rows = []
    for repository in repositories:
        name = names.setdefault(repository, f"repo-{len(names) + 1}")
        rows.append(JobRow(resource=name, bytes=sizes[repository]))
    return rows


def _java_commits(jobs: int, random: Random) -> list[JobRow]:
    """Four commits each of repositories of over 500 MB."""
    weights = [random.lognormvariate(0, _LINES_SPREAD) for _ in range(0, jobs, _COMMITS)]
    mean_weight = fmean(weights)
    rows = []
    for number, weight in enumerate(weights):
        size = random.uniform(0.5e9, 1.2e9)
        lines = weight / mean_weight * _MEAN_LINES
        rows += [
            JobRow(resource=f"repo-{number}", bytes=size, features={"lines": lines}) for _ in range(_COMMITS)
        ]
    return rows[:jobs]


def as_toml(wanted: Generate, cluster: str) -> str:
    """A whole scenario, with its jobs written out so that they can be edited."""
    lines = [
        f"# The workload {wanted.workload} with seed {wanted.seed}, on the cluster {cluster}.",
        "noise = { mean = 0.85, sd = 0.05 }",
        "jobs = [",
        *(f'  {{ resource = "{job.resource}", bytes = {job.bytes:.0f} }},' for job in generated(wanted)),
        "]",
    ]
    for name, count in CLUSTERS[cluster].items():
        lines += [
            "",
            "[[workers]]",
            f'name = "{name}"',
            f"count = {count}",
            f"fetch_rate = {_NORMAL_FETCH_RATE * _SPEEDS[name]:_.0f}",
            f"work_rate = {_NORMAL_WORK_RATE * _SPEEDS[name]:_.0f}",
        ]
    return "\n".join(lines)
