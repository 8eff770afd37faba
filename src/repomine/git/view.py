"""The empty repository through which git reads the objects of another.

Git is shown the object folder and the list of shallow commits, and nothing else. So the repository's
configuration, attributes, grafts, replace refs and work tree cannot change a result, and a partial clone has
no remote from which git could fetch behind our back.
"""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path

from repomine.git import process
from repomine.git.limits import MAX_BLOB

_CONFIG = """\
[core]
    bare = true
    repositoryFormatVersion = 1
[extensions]
    objectFormat = {object_format}
"""
_SETTINGS = (
    ("core.attributesFile", os.devnull),
    ("core.bigFileThreshold", str(MAX_BLOB)),
    ("core.commitGraph", "false"),
    ("core.deltaBaseCacheLimit", "24m"),
    ("core.packedGitLimit", "128m"),
    ("core.packedGitWindowSize", "16m"),
)
# glibc would hand every large buffer back to the kernel, and fault it in again for the next file.
_ALLOCATOR = {"MALLOC_TRIM_THRESHOLD_": str(2**25), "MALLOC_MMAP_THRESHOLD_": str(2**23)}


def environment(views: Path, git_dir: Path, object_format: str) -> dict[str, str]:
    """The environment in which git sees the objects of `git_dir` through a view in the folder `views`."""
    return _common_environment() | {
        "GIT_DIR": _view(views, object_format),
        "GIT_OBJECT_DIRECTORY": f"{git_dir}/objects",
        "GIT_SHALLOW_FILE": f"{git_dir}/shallow",
    }


@cache
def _common_environment() -> dict[str, str]:
    """Made once, since reading the whole environment takes a quarter of a short job's time."""
    return process.configured(process.sealed_environment(), _SETTINGS) | {
        **_ALLOCATOR,
        "GIT_FLUSH": "0",  # Not after each commit. The end of an answer is flushed anyway.
    }


def _view(views: Path, object_format: str) -> str:
    """One view serves all repositories of a format. Whatever is absent or wrong in it is written anew."""
    view = f"{views}/{object_format}"
    for folder in (f"{view}/refs", f"{view}/objects"):
        if not os.path.isdir(folder):
            os.makedirs(folder, exist_ok=True)
    config = _CONFIG.format(object_format=object_format)
    _ensure_content(f"{view}/config", config.encode())
    _ensure_content(f"{view}/HEAD", b"ref: refs/heads/main\n")
    return view


def _ensure_content(path: str, content: bytes) -> None:
    with suppress(FileNotFoundError), open(path, "rb", buffering=0) as file:
        if file.read() == content:
            return
    draft = Path(f"{path}.{os.urandom(8).hex()}")  # Other processes may be reading the file.
    draft.write_bytes(content)
    draft.replace(path)
