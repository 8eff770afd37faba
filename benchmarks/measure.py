"""What the benchmarks of mining share: whole-process costs, and the command."""

import os
import subprocess
import sys
from typing import NamedTuple

REPOMINE = [sys.executable, "-m", "repomine"]
SEALED = {**os.environ, "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}


class Cost(NamedTuple):
    cpu: float
    """User and system seconds, with all children."""
    wall: float
    megabytes: float
    """The peak of the largest process."""


def measure(command, statuses=(0,), **options) -> Cost:
    # A child inherits its parent's peak as it starts, so a small launcher stands between.
    reader, writer = os.pipe()
    options = {"stdout": subprocess.DEVNULL, "env": SEALED, **options}
    done = subprocess.run(
        [sys.executable, "-S", "-c", _LAUNCHER, str(writer), *map(str, command)], pass_fds=[writer], **options
    )
    os.close(writer)
    with open(reader) as report:
        cpu, wall, peak = map(float, report.read().split())
    if done.returncode not in statuses:
        raise SystemExit(f"{command} ended with status {done.returncode}")
    return Cost(cpu, wall, peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024))


_LAUNCHER = """
import os, sys, time
began = time.monotonic()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
cost = usage.ru_utime + usage.ru_stime, time.monotonic() - began, usage.ru_maxrss
os.write(int(sys.argv[1]), " ".join(map(str, cost)).encode())
sys.exit(os.waitstatus_to_exitcode(status))
"""


def git(repo, *arguments) -> bytes:
    return subprocess.run(["git", "-C", repo, *arguments], capture_output=True, check=True, env=SEALED).stdout


def own_cpu() -> float:
    return sum(os.times()[:4])


def median(costs) -> Cost:
    costs = list(costs)
    return Cost(*(sorted(column)[len(costs) // 2] for column in zip(*costs, strict=True)))
