"""Describes functions whose work may be spared in a later run, and stores what they have made.

That is sound only if the description tells all that the functions can reach. So it refuses what it cannot see
into, such as an open file, a generator or a repository.

What they have made is pickled. Any class or object that they reach is stored as its number in the
description. It so comes back as the very one that the later run has, and not as a copy.
"""

import io
import pickle
from collections.abc import Callable
from typing import Any

from repomine.model.access import Access
from repomine.reuse.code.description import Description


class OpaqueError(Exception):
    """Names the kind of thing that cannot be described or stored."""


class ClosedCode(Description):
    def __init__(self, *functions: Callable[..., Any]) -> None:
        super().__init__()
        self.fingerprint = self.digest(functions)
        self._reached = [thing for _, thing in self._seen.values()]

    def packed(self, made: Any) -> bytes:
        file = io.BytesIO()
        try:
            _Packer(file, self._reached).dump(made)
        except (pickle.PicklingError, TypeError, AttributeError, RecursionError) as error:
            raise OpaqueError(f"a state that cannot be pickled ({error})") from None
        return file.getvalue()

    def unpacked(self, packed: bytes) -> Any:
        return _Unpacker(io.BytesIO(packed), self._reached).load()

    def _instance(self, thing: Any) -> Any:
        if isinstance(thing, Access):
            raise OpaqueError("the repository or a part of it")
        return super()._instance(thing)

    def _as_pickled(self, thing: Any) -> Any:
        described = super()._as_pickled(thing)
        if described is None:
            raise OpaqueError(f"a {type(thing).__name__}")
        return described


def _reached_thing(number: int) -> Any:
    """Only its name is used. `_Unpacker` puts a look-up in its place."""


class _Packer(pickle.Pickler):
    def __init__(self, file: io.BytesIO, reached: list[Any]) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self._numbers = {id(thing): number for number, thing in enumerate(reached)}

    def reducer_override(self, thing: Any) -> Any:
        if id(thing) in self._numbers:
            return _reached_thing, (self._numbers[id(thing)],)
        return NotImplemented


class _Unpacker(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, reached: list[Any]) -> None:
        super().__init__(file)
        self._reached = reached

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == (__name__, _reached_thing.__name__):
            return self._reached.__getitem__
        return super().find_class(module, name)
