"""Describes a workflow as nested plain values: its steps and options, and own code with all that it uses.

Two workflows with equal descriptions do the same. Names of files and modules, line numbers and comments
are left out, so a study is described alike whether it runs as a script, in a notebook or from the command.
Libraries count by name alone. An object that is met again is described by the number of its first visit.

On the way, the description collects what else its callers want to know of the code.
"""

import dataclasses
import enum
import functools
import hashlib
import logging
import os
import re
import sys
import types
from collections import deque
from pathlib import PurePath
from typing import Any

from repomine.reuse.code.holders import Attribute, Contents, Entry, Holder
from repomine.reuse.code.own import ModuleTexts, imports, is_own
from repomine.reuse.places import Places
from repomine.workflow.columns import Column
from repomine.workflow.plan import Plan
from repomine.workflow.sameness import filled_cells
from repomine.workflow.tasks import Task, TaskOptions

_PLAIN = (type(None), bool, int, float, complex, str, bytes, type(...))
_GENERATED = re.compile(r"__\w+__|_abc_impl|_is_protocol")
_VARIABLE = re.compile(r"[A-Z][A-Z0-9_]+")
_OF_A_STRUCT = ("__struct_fields__", "__struct_encode_fields__", "__struct_defaults__")
_METHODS = (types.FunctionType, property, functools.cached_property, staticmethod, classmethod)
_NAMED = (type, types.FunctionType, types.BuiltinFunctionType)


def digest(described: Any) -> str:
    return hashlib.sha256(repr(described).encode("utf-8", "backslashreplace")).hexdigest()


class Description:
    """With `places`, paths are described so that a move of the project changes nothing."""

    def __init__(self, places: Places | None = None) -> None:
        self.sources = ModuleTexts()
        """The own modules that are imported or used as a whole."""
        self.modules: set[str] = set()
        """Every own module that something described comes from."""
        self.used: set[str] = set()
        """Every module that something described comes from, or that own code imports."""
        self.files: list[str] = []
        """The files of the own functions, the tasks' own first."""
        self.texts: set[str] = set()
        self.words: set[str] = set()
        """The names and attributes that own code uses."""
        self.variables: set[str] = set()
        """The texts that could name a variable, in own code that uses the environment."""
        self.definitions: dict[str, list[Any]] = {}
        """The own functions, classes and global values by name, each without the others that it uses."""
        self.holders: list[Holder] = []
        """Where own code can keep something from one call to the next."""
        self._places = places
        self._seen: dict[int, tuple[int, Any]] = {}
        """By identity: the number of an object's first visit, and the object, which keeps that identity."""

    @classmethod
    def of_plan(cls, plan: Plan) -> "Description":
        description = cls()
        description.plan(plan)
        return description

    @property
    def libraries(self) -> set[str]:
        """The top modules of what is neither the user's own, nor ours, nor Python's."""
        own = {name.partition(".")[0] for name in (*self.sources, *self.modules)}
        tops = {name.partition(".")[0] for name in self.used}
        return tops - {*sys.stdlib_module_names, *own, "repomine", "__main__", "None"}

    def plan(self, plan: Plan) -> str:
        """The digest of what decides the stored rows. Tables' names and SQL come only afterwards."""
        steps = [(node.step, node.columns) for node in plan.nodes]
        return self.digest((steps, plan.parents, sorted(plan.stored)))

    def digest(self, thing: Any) -> str:
        described = self.of(thing)
        return digest((described, sorted((name, text.source) for name, text in self.sources.items())))

    def of(self, thing: Any) -> Any:
        if isinstance(thing, str | PurePath):
            self.texts.add(str(thing))
        if type(thing) is str:
            return self._places.portable(thing) if self._places else thing
        if type(thing) in _PLAIN:
            return thing
        if isinstance(thing, PurePath):
            return "path", self.of(str(thing))
        if isinstance(thing, types.ModuleType):
            self.used.add(thing.__name__)
        elif isinstance(thing, _NAMED):
            self.used.add(str(thing.__module__))
        elif isinstance(thing, list | dict | set | deque):
            self.holders.append(Contents(thing))
        if isinstance(thing, Column):
            return thing.name, thing.sql
        if isinstance(thing, Task):
            if thing.command:
                self.files.append(thing.file)
            return (
                self.of(thing.function),
                self.of(thing.declared),
                thing.by_path,
                self.of(thing.kinds),
            )
        if isinstance(thing, TaskOptions):  # How many calls are made at once changes no row.
            return self.of(tuple(thing._replace(concurrency=None)))
        if isinstance(thing, tuple):
            return self.of(type(thing)), [self.of(item) for item in thing]
        if isinstance(thing, set | frozenset):
            return sorted(repr(self._apart(member)) for member in thing)
        if id(thing) in self._seen:
            number, _ = self._seen[id(thing)]
            return "again", number
        self._seen[id(thing)] = len(self._seen), thing
        return self._first_visit(thing)

    def _first_visit(self, thing: Any) -> Any:
        if type(thing) is list:
            return [self.of(item) for item in thing]
        if type(thing) in (dict, types.MappingProxyType):
            return [(self.of(key), self.of(value)) for key, value in list(thing.items())]
        if isinstance(thing, types.FunctionType):
            return self._function(thing)
        if isinstance(thing, types.CodeType):
            return self._code(thing)
        if isinstance(thing, types.ModuleType):
            return self._module(thing)
        if isinstance(thing, type):
            return self._class(thing)
        return self._instance(thing)

    def _apart(self, member: Any) -> Any:
        """A set's member, described alike whichever members came before it."""
        known = len(self._seen)
        described = self.of(member)
        while len(self._seen) > known:
            self._seen.popitem()
        return described

    def _define(self, name: str, described: Any) -> None:
        self.definitions.setdefault(name, []).append(described)

    def _code(self, code: types.CodeType) -> Any:
        self.words.update(code.co_names)
        if {"environ", "getenv"} & set(code.co_names):
            texts = [constant for constant in code.co_consts if isinstance(constant, str)]
            self.variables.update(filter(_VARIABLE.fullmatch, texts))
        parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        return code.co_code, code.co_exceptiontable, parameters, code.co_names, self.of(code.co_consts)

    def _module(self, module: types.ModuleType) -> Any:
        if not is_own(module.__name__):
            return module.__name__
        self.modules.add(module.__name__)
        self.sources.add(module.__name__)
        settings = {
            name: value
            for name, value in vars(module).items()
            if type(value) in _PLAIN and not name.startswith("__")
        }
        return module.__name__, self.of(settings)

    def _function(self, function: types.FunctionType) -> Any:
        cells = filled_cells(function)
        enclosed = [cell.cell_contents for cell in cells]
        given = self.of(enclosed), self.of(function.__defaults__), self.of(function.__kwdefaults__)
        module = function.__globals__.get("__name__")
        if not is_own(module):
            return module, function.__qualname__, given, self.of(getattr(function, "__repomine__", None))
        self.modules.add(str(module))
        self.files.append(function.__code__.co_filename)
        self.holders += [Attribute(cell, "cell_contents") for cell in cells]
        for name in imports(function.__code__, function.__globals__.get("__package__")):
            self.sources.add(name)
            self.used.add(name)
        code = self.of(function.__code__)
        self._define(function.__qualname__, code)
        return code, given, self._globals(function, enclosed), self.of(vars(function))

    def _globals(self, function: types.FunctionType, enclosed: list[Any]) -> Any:
        """What it reads by name, and as `module.NAME`, which a script may have set or loaded from a file."""
        names = [name for name in _names(function.__code__) if not name.startswith("__")]
        namespaces = [function.__globals__]
        reached = list(enclosed)
        described = []
        for namespace in namespaces:  # The list grows as own modules are reached.
            for name in names:
                self.holders.append(Entry(namespace, name))
                if name in namespace:
                    reached.append(namespace[name])
                    described.append((name, self._global(name, namespace[name])))
            for value in reached:
                is_own_module = isinstance(value, types.ModuleType) and is_own(value.__name__)
                if is_own_module and not any(vars(value) is known for known in namespaces):
                    namespaces.append(vars(value))
        return described

    def _global(self, name: str, value: Any) -> Any:
        is_new = id(value) not in self._seen and name not in self.definitions
        described = self.of(value)
        if is_new and not (callable(value) or isinstance(value, types.ModuleType)):
            self._define(name, described)
        return described

    def _class(self, kind: type) -> Any:
        if not is_own(kind.__module__):
            return kind.__name__
        self.modules.add(kind.__module__)
        members = {name: value for name, value in vars(kind).items() if isinstance(value, _METHODS)}
        for name in ("__annotate__", "__annotate_func__"):  # Python 3.14's, which see the module's name.
            members.pop(name, None)
        if issubclass(kind, enum.Enum):
            members |= {member.name: member.value for member in kind}
        else:
            written = {name: value for name, value in vars(kind).items() if not _GENERATED.fullmatch(name)}
            self.holders += [Attribute(kind, name) for name in written]
            members |= written
        members |= {name: getattr(kind, name) for name in _OF_A_STRUCT if hasattr(kind, name)}
        self._define(kind.__qualname__, list(getattr(kind, "__annotations__", ())))
        return kind.__name__, self.of(kind.__bases__), self.of(dict(sorted(members.items())))

    def _instance(self, thing: Any) -> Any:
        kind = self.of(type(thing))
        is_of_own_class = is_own(type(thing).__module__)
        if is_of_own_class and hasattr(thing, "__dict__"):
            self.holders.append(Contents(vars(thing)))
        if isinstance(thing, _METHODS):
            return self.of([getattr(thing, name, None) for name in ("fget", "func", "__func__")])
        if isinstance(thing, types.MethodType | types.BuiltinMethodType):
            home = type(thing.__self__).__module__
            name = getattr(thing, "__name__", "")
            # Such as `random.choice`, whose hidden generator differs in every process.
            if not is_own(home) and getattr(sys.modules[home], name, None) is thing:
                return home, name
        if isinstance(thing, types.MethodType):
            return self.of(thing.__func__), self.of(thing.__self__)
        if dataclasses.is_dataclass(thing) and type(thing).__module__.startswith("repomine."):
            return kind, [self.of(getattr(thing, field.name, None)) for field in dataclasses.fields(thing)]
        if "__wrapped__" in getattr(thing, "__dict__", ()):
            state = {name: value for name, value in vars(thing).items() if not name.startswith("__")}
            return kind, self.of(thing.__wrapped__), self.of(state) if is_of_own_class else None
        if isinstance(thing, logging.Logger) or thing is os.environ:  # They tell only how it was started.
            return kind
        if isinstance(thing, re.Pattern):
            return thing.pattern, thing.flags
        return kind, self._as_pickled(thing)

    def _as_pickled(self, thing: Any) -> Any:
        try:
            reduced = thing.__reduce_ex__(4)
        except Exception:
            return None
        if isinstance(reduced, str):
            return reduced
        maker_and_state = reduced[:3]
        items = [self.of(list(iterator)) for iterator in reduced[3:5] if iterator]
        return self.of(maker_and_state), items


def _names(code: types.CodeType) -> list[str]:
    """The global names and attributes that some code uses, in its inner functions too."""
    names = list(code.co_names)
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            names += _names(constant)
    return list(dict.fromkeys(names))
