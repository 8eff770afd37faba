"""Carries a plan to other processes and machines, with the user's own code.

Own functions and classes travel by value, as they are now, so a notebook's cell or a setting that a
script changed arrives too. Own modules travel as text as well, for imports that run inside a task.
"""

import enum
import functools
import importlib.abc
import importlib.util
import inspect
import io
import marshal
import os
import pickle
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import CodeType, FunctionType, MemberDescriptorType, ModuleType
from typing import Any, cast

import msgspec

from repomine.errors import UsageError
from repomine.reuse.code.description import Description
from repomine.reuse.code.own import is_own
from repomine.workflow.plan import Plan

_MADE_BY_MSGSPEC = ("__struct_", "__msgspec", "__slots__", "__match_args__", "__annotat", "__classdict")


def pack(plan: Plan) -> bytes:
    import cloudpickle

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, thing: Any) -> Any:
            if isinstance(thing, CodeType):  # Whole, so that tracebacks name the user's file.
                return marshal.loads, (marshal.dumps(thing),)
            if hasattr(type(thing), "cache_info") and is_own(thing.__module__):
                return _cached, (thing.__wrapped__, thing.cache_parameters())
            if thing is os.environ:  # It holds tokens, and each machine has its own.
                return getattr, (os, "environ")
            if isinstance(thing, functools.cached_property):
                return type(thing), (thing.func,), {"attrname": thing.attrname}
            reduced = super().reducer_override(thing)
            return reduced if reduced is NotImplemented else _mended(thing, reduced)

    def dumps() -> bytes:
        file = io.BytesIO()
        Pickler(file).dump(plan)
        return file.getvalue()

    description = Description.of_plan(plan)
    known = cloudpickle.list_registry_pickle_by_value()
    own = [sys.modules[name] for name in description.modules - {"__main__", *known} if name in sys.modules]
    try:
        for module in own:
            cloudpickle.register_pickle_by_value(module)
        pickled = dumps()
    except (pickle.PicklingError, TypeError, ValueError):
        pickled = None
    finally:
        for module in own:
            cloudpickle.unregister_pickle_by_value(module)
    if pickled is None:
        # Something such as a parser or a lock cannot travel. Importing its module makes it anew.
        for module in own:
            description.sources.add(module.__name__)
        try:
            pickled = dumps()
        except (pickle.PicklingError, TypeError, ValueError) as error:
            raise UsageError(
                f"the workflow cannot be sent to other processes ({error}). Make that object inside the "
                "task, or in a function under @functools.cache that the task calls"
            ) from None
    return pickle.dumps((dict(description.sources), pickled))


def unpack(bundle: bytes) -> Plan:
    sources, pickled = pickle.loads(bundle)
    sys.meta_path.insert(0, _Importer(sources))
    return cast(Plan, pickle.loads(pickled))


def _cached(function: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def _mended(thing: Any, reduced: Any) -> Any:
    """Some functions and classes do not arrive whole when cloudpickle sends them by value."""
    if isinstance(thing, type(msgspec.Struct)):
        return _reduce_struct(thing)
    if isinstance(thing, enum.EnumType):
        *making, state, _, _, fill = reduced
        members: list[Any] = list(thing)
        extras = [_own_attributes(member) for member in members]
        return *making, (fill, state, extras), None, None, _fill_enum
    if isinstance(thing, FunctionType) and {"dispatch", "registry"} <= vars(thing).keys():
        return _dispatching, (dict(vars(thing)["registry"]),)
    return reduced


def _own_attributes(member: enum.Enum) -> dict[str, Any]:
    return {name: value for name, value in vars(member).items() if not name.endswith("_")}


def _fill_enum(kind: Any, given: Any) -> None:
    fill, state, extras = given
    fill(kind, state)
    for member, extra in zip(kind, extras, strict=True):
        vars(member).update(extra)


def _dispatching(registry: dict[type, Any]) -> Any:
    function = functools.singledispatch(registry[object])
    for kind, variant in registry.items():
        function.register(kind, variant)
    return function


def _reduce_struct(kind: Any) -> Any:
    """Cloudpickle fills a class after making it, which is too late for a msgspec Struct's fields."""
    own = [field for field in msgspec.structs.fields(kind) if field.name in inspect.get_annotations(kind)]
    fields = {
        field.name: {
            "default": field.default,
            "default_factory": field.default_factory,
            "name": field.encode_name,
        }
        for field in own
    }
    config = kind.__struct_config__
    options = {name: getattr(config, name) for name in dir(config) if not name.startswith("_")}
    parameters = inspect.signature(kind).parameters
    options["kw_only"] = any(parameters[field.name].kind is inspect.Parameter.KEYWORD_ONLY for field in own)
    options["namespace"] = {
        name: value
        for name, value in vars(kind).items()
        if not (isinstance(value, MemberDescriptorType) or name.startswith(_MADE_BY_MSGSPEC))
    }
    # The types come last, because they may lead back to the class.
    types = {"__annotations__": {field.name: field.type for field in own}}
    return _struct, (kind.__name__, kind.__bases__, fields, options), (None, types)


def _struct(name: str, bases: tuple[type, ...], fields: dict[str, Any], options: dict[str, Any]) -> type:
    made = [(field, Any, msgspec.field(**settings)) for field, settings in fields.items()]
    return msgspec.defstruct(name, made, bases=bases, **options)


class _Importer(importlib.abc.Loader):
    def __init__(self, sources: dict[str, tuple[str, bytes]]) -> None:
        self._sources = sources

    def find_spec(self, name: str, path: Sequence[str] | None, target: Any = None) -> ModuleSpec | None:
        if name not in self._sources:
            return None
        file, _ = self._sources[name]
        folders = [os.path.dirname(file)] if os.path.basename(file) == "__init__.py" else None
        return importlib.util.spec_from_file_location(
            name, file, loader=self, submodule_search_locations=folders
        )

    def exec_module(self, module: ModuleType) -> None:
        file, source = self._sources[module.__name__]
        exec(compile(source, file, "exec", dont_inherit=True), module.__dict__)
