"""What the benchmarks share: the cost of whole processes, and the commands that they all run."""

import os
import subprocess
import sys
import tempfile
from contextlib import chdir, contextmanager
from pathlib import Path
from statistics import median_high
from typing import NamedTuple

REPOMINE = [sys.executable, "-m", "repomine"]
SEALED = {**os.environ, "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
ALLOW_FAILURES = (0, 1)
"""The statuses of a run that wrote its tables, though perhaps with failures."""
MAXRSS_BYTES = 1 if sys.platform == "darwin" else 1024
"""The unit of `ru_maxrss`."""

# A child inherits its parent's peak memory as it starts, so this small program stands between.
_LAUNCHER = """
import os, sys, time
report, *command = sys.argv[1:]
began = time.monotonic()
child = os.posix_spawnp(command[0], command, os.environ)
_, status, usage = os.wait4(child, 0)
wall = time.monotonic() - began
cpu = usage.ru_utime + usage.ru_stime
os.write(int(report), f"{cpu} {wall} {usage.ru_maxrss}".encode())
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Usage(NamedTuple):
    cpu: float
    """User and system seconds, with all children."""
    wall: float
    megabytes: float
    """The peak of the largest process."""


def measure(command, statuses=(0,), **options) -> Usage:
    """`options` are those of `subprocess.run`."""
    reader, writer = os.pipe()
    launcher = [sys.executable, "-S", "-c", _LAUNCHER, str(writer)]
    options = {"stdout": subprocess.DEVNULL, "env": SEALED, **options}
    done = subprocess.run([*launcher, *map(str, command)], pass_fds=[writer], **options)
    os.close(writer)
    with open(reader) as report:
        cpu, wall, peak = map(float, report.read().split())
    if done.returncode not in statuses:
        raise SystemExit(f"{command} ended with status {done.returncode}")
    return Usage(cpu=cpu, wall=wall, megabytes=peak * MAXRSS_BYTES / 1e6)


def median(usages) -> Usage:
    """Of each figure by itself."""
    usages = list(usages)
    return Usage(
        cpu=median_high(usage.cpu for usage in usages),
        wall=median_high(usage.wall for usage in usages),
        megabytes=median_high(usage.megabytes for usage in usages),
    )


def own_cpu() -> float:
    """The seconds of this process and of the children that it has waited for."""
    times = os.times()
    return times.user + times.system + times.children_user + times.children_system


def study_command(study, *arguments, out, cache):
    return [*REPOMINE, "run", study, *arguments, "--out", out, "--cache", cache, "--quiet"]


def git(repo, *arguments) -> bytes:
    return subprocess.run(["git", "-C", repo, *arguments], capture_output=True, check=True, env=SEALED).stdout


def git_text(repo, *arguments) -> str:
    """Without the last line's end."""
    return git(repo, *arguments).decode(errors="replace").removesuffix("\n")


@contextmanager
def importing(path, *flags, config=None):
    """Make a bare repository from what is written to this stream, in the format of `git fast-import`."""
    git(".", "init", "-q", "--bare", "--template=", "-b", "main", path)
    configured = ["-c", config] if config else []
    command = ["git", "-C", path, *configured, "fast-import", "--quiet", *flags]
    with subprocess.Popen(command, stdin=subprocess.PIPE, env=SEALED) as importer:
        yield importer.stdin
    if importer.returncode:
        raise SystemExit(f"{command} ended with status {importer.returncode}")


def folder_bytes(folder, pattern="*") -> int:
    return sum(path.stat().st_size for path in Path(folder).rglob(pattern) if path.is_file())


@contextmanager
def in_scratch():
    """Work in a new folder, which is then deleted."""
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        yield


@contextmanager
def kept_or_scratch(keep):
    """The new folder `keep`, or if that is None, one that is deleted afterwards."""
    if keep:
        keep.mkdir()
        yield keep.resolve()
    else:
        with tempfile.TemporaryDirectory() as scratch:
            yield Path(scratch).resolve()
