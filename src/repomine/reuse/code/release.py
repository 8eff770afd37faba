"""Names the code of repomine itself, so that an edit to a built-in analysis counts like a new release."""

import hashlib
import os
from functools import cache

import repomine

_MAKES_NO_ROWS = {"__pycache__", "cli", "report", "simulation", "scheduling", "page.py"}


@cache
def this_build() -> str:
    """The version, a plus sign, and a digest of all the source that a row can depend on."""
    digest = hashlib.sha256()
    for folder, folders, files in os.walk(repomine.__path__[0]):
        folders[:] = sorted(set(folders) - _MAKES_NO_ROWS)
        for name in sorted(set(files) - _MAKES_NO_ROWS):
            with open(os.path.join(folder, name), "rb", buffering=0) as file:
                digest.update(file.read())
    return f"{repomine.__version__}+{digest.hexdigest()[:12]}"


def release_of(build: str) -> str:
    return build.partition("+")[0]
