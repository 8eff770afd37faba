"""The share of the machine that this process may use.

SLURM, Docker, Kubernetes and systemd set their limits on a control group, often on one above the
process's own: SLURM limits the job, and runs the process in a task of a step of that job. Every
group on the way to the top binds, so the least limit counts.
"""

import os
import re
from collections.abc import Iterator
from math import ceil
from pathlib import Path, PurePosixPath

_ROOT = Path("/")


def cores() -> int:
    """Those that the process may run on, or its CPU quota, rounded up, if that is less."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limits = [allowed or 1]
    for group in _groups("cpu"):
        match _read(group / "cpu.max", group / "cpu.cfs_quota_us", group / "cpu.cfs_period_us").split():
            case [quota, period] if quota.isdecimal():  # No quota is "max" in version 2, and -1 in version 1.
                limits.append(ceil(int(quota) / int(period)))
    return min(limits)


def memory() -> int:
    """Bytes that the process and its children may use together, before they are throttled or killed."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for group in _groups("memory"):
        words = _read(group / "memory.max", group / "memory.high", group / "memory.limit_in_bytes").split()
        # Version 1 also tells the limit of groups that a container cannot see.
        words += re.findall(r"(?m)^hierarchical_memory_limit (\d+)", _read(group / "memory.stat"))
        limits += [int(word) for word in words if word.isdecimal()]
    return min(limits)


def _groups(controller: str) -> Iterator[Path]:
    """The folders of the process's group and of those above it, in both versions of cgroups."""
    own = {}
    for line in _read(_ROOT / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own["cgroup" if controllers else "cgroup2"] = PurePosixPath(path)
    mounts = re.findall(
        r"(?m)^(?:\S+ ){3}(\S+) (\S+) .* - (cgroup2?) \S* (\S+)$", _read(_ROOT / "proc/self/mountinfo")
    )
    for top, mounted, kind, options in mounts:
        if kind not in own or (kind == "cgroup" and controller not in options.split(",")):
            continue
        # A container mounts only its own part of the tree, and a path with `..` lies outside it.
        top = _unescaped(top)
        if own[kind].is_relative_to(top):
            below = own[kind].relative_to(top)
            mount_point = _ROOT / _unescaped(mounted).removeprefix("/")
            if ".." not in below.parts:
                yield from (mount_point / group for group in (below, *below.parents))


def _unescaped(path: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda match: chr(int(match[1], 8)), path)


def _read(*paths: Path) -> str:
    """The text of those that can be read. Which exist depends on the system and on the version of cgroups."""
    texts = []
    for path in paths:
        try:
            texts.append(os.fsdecode(path.read_bytes()))
        except OSError:
            continue
    return "".join(texts)
