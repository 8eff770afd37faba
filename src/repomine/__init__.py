"""Mine the history of many Git repositories.

The public names are listed in `__init__.pyi`, and imported on first use, so that the command starts fast.
"""

import functools
import importlib

__version__ = "0.3.0"


@functools.cache
def _homes() -> dict[str, str]:
    listing = __spec__.loader.get_data(f"{__file__}i").decode()
    return {words[3]: words[1] for words in map(str.split, listing.splitlines()) if words[:1] == ["from"]}


def __getattr__(name: str) -> object:
    if name == "__all__":
        return sorted(_homes())
    if name not in _homes():
        raise AttributeError(f"repomine has no {name!r}")
    value = globals()[name] = getattr(importlib.import_module(_homes()[name]), name)
    return value


def __dir__() -> list[str]:
    return sorted({*_homes(), *globals()})
