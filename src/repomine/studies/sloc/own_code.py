"""Chooses a project's own code, for the studies that take `--own-code`."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from posixpath import basename

import repomine as rm


def is_own_code(file: rm.File) -> bool:
    return file.is_own_code


def own_paths(repo: rm.Repo, options: rm.SnapshotOptions) -> Callable[[str], bool]:
    """For a study that counts git's lines and reads no files: whether a path is chosen, and is own code.

    A file is judged as it is at the end of the chosen history. One that is gone by then is judged by its
    path. Notebooks are left out, since most of their lines are JSON and output.
    """
    end = next(iter(repo.snapshots("tip", **options.end)), None)
    living = {file.path: file for file in end.files()} if end else {}
    by_path = replace(options.paths, skip_vendored=True, skip_generated=True)

    @cache
    def is_own(path: str) -> bool:
        if not options.keeps(path, repo):
            return False
        if path in living:
            return living[path].is_own_code and not living[path].is_notebook
        empty = rm.Blob(basename(path), b"")
        return by_path.keeps(path, repo) and empty.is_source and not empty.is_notebook

    return is_own
