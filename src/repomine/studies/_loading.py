"""Lists the built-in studies, and runs a user's file or folder as a module.

A user's study is run from its source whenever it is loaded, so that a notebook sees each edit. As for a
script, a file can import the files beside it. A folder imports its own modules relatively. It becomes a
package under a name of ours, since its own may be a library's (`warnings`) or no identifier (`my-szz`).
From there on it is own code like any other: `reuse` fingerprints what the tasks use of it, and the bundle
carries that to slots and workers.
"""

import functools
import importlib
import importlib.util
import itertools
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

_PACKAGE_PREFIX = "__study_"


def _built_in() -> tuple[str, ...]:
    folder = os.path.dirname(__file__)
    names = [
        entry.removesuffix(".py")
        for entry in os.listdir(folder)
        if entry.endswith(".py") or os.path.isfile(os.path.join(folder, entry, "__init__.py"))
    ]
    return tuple(sorted(name for name in names if not name.startswith(("_", "."))))


BUILT_IN = _built_in()


def load(path: Path) -> ModuleType:
    """Run a user's file, or the `__init__.py` of a folder."""
    path = path.resolve()
    return _load_folder(path) if path.is_dir() else _load_file(path)


@contextmanager
def noting_reads(paths: list[str]) -> Iterator[None]:
    """Add to `paths` each file other than a module that is opened for reading meanwhile."""
    _open_lists().append(paths)
    try:
        yield
    finally:
        _open_lists().pop()


@functools.cache
def _open_lists() -> list[list[str]]:
    """An audit hook cannot be removed, so one serves all who listen."""
    listening: list[list[str]] = []

    def hear(event: str, arguments: tuple[Any, ...]) -> None:
        if listening and event == "open":
            given, _mode, flags = arguments
            if isinstance(given, str | os.PathLike) and flags & os.O_ACCMODE == os.O_RDONLY:
                path = os.fsdecode(given)
                if not path.endswith((".py", ".pyc")):
                    listening[-1].append(path)

    sys.addaudithook(hear)
    return listening


def _load_file(file: Path) -> ModuleType:
    if sys.path[:1] != [str(file.parent)]:
        sys.path.insert(0, str(file.parent))
    # It keeps its name, by which its neighbours may import it, unless that would hide a library.
    is_free = file.stem.isidentifier() and file.stem not in sys.modules
    spec = importlib.util.find_spec(file.stem) if is_free else None
    if spec and spec.origin == str(file):
        module = ModuleType(file.stem)
        module.__spec__ = spec
    else:
        module = ModuleType("__study__")
    module.__file__ = str(file.with_suffix(".py"))
    sys.modules[module.__name__] = module
    exec(_compiled(str(file)), vars(module))
    return module


def _load_folder(folder: Path) -> ModuleType:
    name = _package_name(folder)
    for loaded in list(sys.modules):
        if loaded.partition(".")[0] == name:
            del sys.modules[loaded]
    importlib.invalidate_caches()
    if _SourceFinder not in sys.meta_path:
        sys.meta_path.insert(0, _SourceFinder)
    file = str(folder / "__init__.py")
    spec = importlib.util.spec_from_file_location(name, file, loader=_SourceLoader(name, file))
    assert spec
    package = importlib.util.module_from_spec(spec)
    sys.modules[name] = package
    exec(_compiled(file), vars(package))
    return package


def _package_name(folder: Path) -> str:
    """The same in every process, since it can be part of a fingerprint. Namesakes get a number."""
    stem = _PACKAGE_PREFIX + folder.name.replace(".", "_")
    names = itertools.chain([stem], (f"{stem}_{number}" for number in itertools.count(2)))
    return next(
        name for name in names if name not in sys.modules or str(folder) in sys.modules[name].__path__
    )


def _compiled(file: str) -> CodeType:
    return compile(Path(file).read_bytes(), file, "exec", dont_inherit=True)


class _SourceLoader(SourceFileLoader):
    """Uses no cached bytecode, which misses an edit that keeps a file's size and second."""

    def get_code(self, fullname: str) -> CodeType:
        return _compiled(self.path)


class _SourceFinder:
    """Finds the modules within users' folders."""

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if not name.startswith(_PACKAGE_PREFIX):
            return None
        spec = PathFinder.find_spec(name, path)
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _SourceLoader(name, spec.loader.path)
        return spec
