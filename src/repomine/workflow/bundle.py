"""Carries a plan to other processes and machines, with the user's own code.

Own functions and classes travel by value, as they are now, so a notebook's cell or a setting that a
script changed arrives too. Own modules travel as text as well, for imports that run inside a task.
"""

import functools
import importlib.abc
import importlib.util
import io
import marshal
import os
import pickle
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import CodeType, ModuleType
from typing import Any, cast

from repomine.errors import UsageError
from repomine.workflow.fingerprint import Description, outline
from repomine.workflow.own_code import is_own
from repomine.workflow.plan import Plan


def pack(plan: Plan) -> bytes:
    import cloudpickle

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, thing: Any) -> Any:
            if isinstance(thing, CodeType):  # Whole, so that tracebacks name the user's file.
                return marshal.loads, (marshal.dumps(thing),)
            if hasattr(type(thing), "cache_info") and is_own(thing.__module__):
                return _cached, (thing.__wrapped__, thing.cache_parameters())
            return super().reducer_override(thing)

    def dumps() -> bytes:
        Pickler(file := io.BytesIO()).dump(plan)
        return file.getvalue()

    description = Description()
    description.of(outline(plan))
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


class _Importer(importlib.abc.Loader):
    def __init__(self, sources: dict[str, tuple[str, bytes]]) -> None:
        self._sources = sources

    def find_spec(self, name: str, path: Sequence[str] | None, target: Any = None) -> ModuleSpec | None:
        if name not in self._sources:
            return None
        file = self._sources[name][0]
        folders = [os.path.dirname(file)] if os.path.basename(file) == "__init__.py" else None
        return importlib.util.spec_from_file_location(
            name, file, loader=self, submodule_search_locations=folders
        )

    def exec_module(self, module: ModuleType) -> None:
        file, source = self._sources[module.__name__]
        exec(compile(source, file, "exec", dont_inherit=True), module.__dict__)
