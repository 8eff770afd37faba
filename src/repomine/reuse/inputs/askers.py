"""Tells from the stack who caused an audit event: a task, its library, or nobody whose reads count."""

import os
import sysconfig
from functools import cache
from types import FrameType
from typing import Literal, NamedTuple

import repomine
from repomine.reuse.code.own import is_installed

STANDARD_LIBRARY = os.path.realpath(sysconfig.get_path("stdlib")) + os.sep
_PACKAGE = os.path.dirname(repomine.__file__) + os.sep
_HOOKS = os.path.dirname(__file__) + os.sep
_FOR_THE_USER = f"{_PACKAGE}studies{os.sep}"
"""A built-in study acts for the user, as the user's own file would."""

_Source = Literal["own", "library", "standard", "hook", "nobody"]


class Asker(NamedTuple):
    is_library: bool
    through: frozenset[str]
    """The functions and the modules of the standard library that lie between it and the event."""


def asker_of(frame: FrameType | None) -> Asker | None:
    """None where repomine itself, an import or a traceback asked."""
    through: set[str] = set()
    while frame:
        code = frame.f_code
        source = _source_of(code.co_filename)
        if source == "nobody" or code.co_name.startswith("_rmtree"):
            return None  # `rmtree` names files from a folder's descriptor, which the event leaves out.
        if source == "standard":
            through.update((code.co_name, str(frame.f_globals.get("__name__"))))
        elif source != "hook":
            return Asker(source == "library", frozenset(through))
        frame = frame.f_back
    # A task has handed a function of the standard library to a thread.
    return Asker(False, frozenset(through))


@cache
def _source_of(file: str) -> _Source:
    if file.startswith("<frozen importlib"):
        return "nobody"
    if file.startswith(_HOOKS):
        return "hook"
    if file.startswith(_PACKAGE):
        return "own" if file.startswith(_FOR_THE_USER) else "nobody"
    in_standard = os.path.realpath(file).startswith(STANDARD_LIBRARY) and "-packages" not in file
    if in_standard or file.startswith("<frozen "):
        return "nobody" if file.endswith("linecache.py") else "standard"
    return "library" if is_installed(file) else "own"
