"""The variables and files that say where and how a process runs, and so are no inputs."""

import re

from repomine.reuse.inputs.askers import STANDARD_LIBRARY

OUR_LIBRARIES = {"cloudpickle", "pathspec", "psutil", "repomine"}

_OF_THE_PROCESS = re.compile(
    r"_|(OLD)?PWD|PATH|HOME|HOST(NAME)?|USER(NAME)?|LOGNAME|SHELL|SHLVL|TE?MP(DIR)?|COLUMNS|LINES|DISPLAY|STY"
    r"|(NO_|FORCE_)?COLOR.*|CUDA_VISIBLE_DEVICES|.*_NUM_THREADS|(?i:.*_PROXY)|(.*_)?(PID|(JOB|RUN|TASK)_?ID)"
    r"|SSL_CERT_.*|SSLKEYLOGFILE|.*_CA_BUNDLE|.*_CAINFO|VIRTUAL_ENV.*|LD_LIBRARY_PATH"
    r"|(SLURM|PBS|LSB|SGE|KUBERNETES|DASK|SSH|TMUX|TERM|XDG|DBUS|JPY|PYTEST|PYTHON|CONDA).*"
)
"""What `PATH` and `HOME` lead to is recorded by itself."""
_OF_THE_SESSION = re.compile(r"LANG(UAGE)?|LC_.*|NETRC|EDITOR|VISUAL|PAGER|BROWSER|CI|CLICOLOR.*|TTY_.*")
"""Libraries look at these in passing, and cron sets none of them. A study that reads one means it."""

_SYSTEM = ("/dev/", "/proc/", "/sys/", "/usr/share/zoneinfo/", STANDARD_LIBRARY)
_SHARED_MEMORY = "/dev/shm/"
_INSTALLED = re.compile(r"/(site|dist)-packages(/|$)")


def is_exempt_variable(name: str, by_library: bool) -> bool:
    return bool(_OF_THE_PROCESS.fullmatch(name) or (by_library and _OF_THE_SESSION.fullmatch(name)))


def is_exempt_path(absolute: str, by_library: bool) -> bool:
    if absolute.startswith(_SYSTEM) and not absolute.startswith(_SHARED_MEMORY):
        return True
    return bool(_INSTALLED.search(absolute)) or (by_library and absolute.startswith("/etc/"))
