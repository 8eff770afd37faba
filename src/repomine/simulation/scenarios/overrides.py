"""Changes to a scenario's keys, as `--set KEY=VALUE` gives them. They are made before it is checked.

A key is a path through the tables, with dots between its parts. In a list of tables, the next part chooses
one by its name or its number, as in `workers.fast.count`. If that part is the key itself, as in
`workers.slots`, all of them are changed.
"""

import copy
import tomllib
from typing import Any

from repomine.errors import UsageError
from repomine.simulation.scenarios.schema import Workers

_MAX_DEPTH = 8


def parse_override(text: str) -> tuple[str, Any]:
    """Read `KEY=VALUE`, where the value is TOML or else plain text."""
    key, equals, value = (part.strip() for part in text.partition("="))
    if not key or not equals:
        raise UsageError(f"--set takes KEY=VALUE, not {text!r}")
    if value.lower() in ("true", "false"):
        return key, value.lower() == "true"
    try:
        return key, tomllib.loads(f"value = {value}")["value"]
    except (ValueError, RecursionError):
        return key, value


def override(document: dict[str, Any], key: str, value: Any) -> None:
    _assign(document, key.split("."), value, key)


def _assign(node: Any, path: list[str], value: Any, key: str) -> None:
    head, *rest = path
    if isinstance(node, list) and all(isinstance(item, dict) for item in node):
        if not rest or head in Workers.__struct_fields__:
            for table in node:
                _assign(table, path, value, key)
        else:
            _assign(_table_named(head, node, key), rest, value, key)
    elif not isinstance(node, dict):
        raise UsageError(f"cannot set `{key}`: what holds `{head}` is not a table")
    elif len(rest) > _MAX_DEPTH:
        raise UsageError(f"cannot set `{key}`: no key lies that deep")
    elif rest:
        _assign(node.setdefault(head, {}), rest, value, key)
    else:
        node[head] = copy.deepcopy(value)


def _table_named(name: str, tables: list[dict[str, Any]], key: str) -> dict[str, Any]:
    for number, table in enumerate(tables):
        if name in (table.get("name"), str(number)):
            return table
    names = ", ".join(str(table.get("name", number)) for number, table in enumerate(tables))
    raise UsageError(f"cannot set `{key}`: there is no {name!r} among {names}")
