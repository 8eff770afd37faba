"""Reads one dependency file as the study does."""

from typing import NamedTuple

import repomine as rm
from repomine.code.packages.entries import Malformed
from repomine.code.packages.inventory import Inventory


class Declaration(NamedTuple):
    package: str | None
    requirement: str | None
    scope: str


def declared(path, content, others=None):
    """The entries of the file at `path`, in a repository that also holds `others`, given by path."""
    contents = {path: content} | (others or {})
    files = [rm.File(file_path, file_content) for file_path, file_content in contents.items()]
    inventory = Inventory(
        matches=lambda _: True,
        keeps=lambda candidate: candidate == path,
        find=lambda wanted: [file for file in files if file.path in wanted],
    )
    inventory.update(set(contents))
    return inventory.entries[path]


def read(path, content, others=None):
    """Each entry as a `Declaration`, or as the text of what is wrong with it."""
    rows = []
    for entry in declared(path, content, others):
        if isinstance(entry, Malformed):
            rows.append(str(entry))
        else:
            rows.append(Declaration(package=entry.package, requirement=entry.requirement, scope=entry.scope))
    return rows
