"""Tells the user's own modules from installed libraries."""

import dis
import importlib.util
import os
import sys
import sysconfig
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from types import CodeType
from typing import NamedTuple

import repomine

_LIBRARIES = (
    *{os.path.realpath(sysconfig.get_path(name)) + os.sep for name in ("stdlib", "purelib", "platlib")},
    os.path.realpath(repomine.__path__[0]) + os.sep,
)


def is_own(module: str | None) -> bool:
    """A script, a notebook, code that belongs to no module, or a module that was not installed."""
    if module == "__main__" or module not in sys.modules:
        return True
    attributes = getattr(sys.modules[module], "__dict__", {})
    if attributes.get("__file__"):
        return _is_own_file(str(attributes["__file__"]))
    # A folder of modules needs no `__init__.py`.
    folder = next(iter(attributes.get("__path__") or ()), None)
    return folder is not None and not is_installed(f"{folder}/__init__.py")


@cache
def is_installed(file: str) -> bool:
    real = os.path.realpath(file)
    return real.startswith(_LIBRARIES) or not {"site-packages", "dist-packages"}.isdisjoint(
        real.split(os.sep)
    )


def _is_own_file(file: str) -> bool:
    return file.endswith(".py") and not is_installed(file)


def imports(code: CodeType, package: str | None) -> Iterator[str]:
    """The modules that some code may import as it runs.

    An import is compiled as two constants, its level and its names, and then the instruction itself.
    """
    level: object = 0
    names: object = None
    for instruction in dis.get_instructions(code):
        if instruction.opname in ("LOAD_CONST", "LOAD_SMALL_INT"):
            level = names
            names = instruction.argval
        elif instruction.opname == "IMPORT_NAME" and (package or not level):
            dots = "." * level if isinstance(level, int) else ""
            module = importlib.util.resolve_name(dots + instruction.argval, package)
            yield module
            if isinstance(names, tuple):
                yield from (f"{module}.{name}" for name in names)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from imports(constant, package)


class ModuleText(NamedTuple):
    file: str
    source: bytes


class ModuleTexts(dict[str, ModuleText]):
    """Own modules by name, with all own modules that those import."""

    def add(self, name: str) -> None:
        if name in self or name == "__main__":
            return
        parent = name.rpartition(".")[0]
        if parent:
            self.add(parent)
            if parent not in self:
                return
        try:
            spec = importlib.util.find_spec(name)
        except (ImportError, ValueError, AttributeError):
            return
        if spec and spec.origin is None and spec.submodule_search_locations:
            file = os.path.join(next(iter(spec.submodule_search_locations)), "__init__.py")
            if _is_own_file(file):
                self[name] = ModuleText(file, b"")
        elif spec and spec.origin and _is_own_file(spec.origin):
            self[name] = ModuleText(spec.origin, Path(spec.origin).read_bytes())
            try:
                code = compile(self[name].source, spec.origin, "exec", dont_inherit=True)
            except (SyntaxError, ValueError):
                return  # The task that imports it will fail, and say so.
            for other in imports(code, spec.parent):
                self.add(other)
