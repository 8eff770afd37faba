"""The tables that a query names, by DuckDB's own parser."""

import json
from collections.abc import Iterator
from contextlib import closing
from typing import Any, NamedTuple

from repomine.errors import UsageError
from repomine.formatting import printable
from repomine.results import formats
from repomine.workflow.columns import quote


class TableReference(NamedTuple):
    """In lower case, since SQL ignores it."""

    schema: str
    table: str

    @property
    def sql(self) -> str:
        return ".".join(quote(part) for part in (self.schema, self.table) if part)


def references(query: str) -> list[TableReference]:
    """In name order, without the names that WITH defines. Raises DuckDB's error for wrong syntax."""
    with closing(formats.connect()) as db:
        statements = db.extract_statements(query)
        ((serialized,),) = db.execute("SELECT json_serialize_sql(?)", [query]).fetchall()
    tree = json.loads(serialized)
    if tree["error"] or len(statements) != 1:
        raise UsageError(
            printable(f"{query!r} must be one SELECT. A PIVOT must list its values: ON status IN ('added')")
        )
    return sorted(set(_walk(tree, frozenset())))


def _walk(node: Any, defined: frozenset[str]) -> Iterator[TableReference]:
    if isinstance(node, list):
        for child in node:
            yield from _walk(child, defined)
    elif isinstance(node, dict):
        # A name is defined for what follows it, and for its own query only under RECURSIVE.
        for common in node.pop("cte_map", {}).get("map", ()):
            yield from _walk(common["value"], defined)
            defined |= {common["key"].lower()}
        if node.get("type") == "RECURSIVE_CTE_NODE":
            yield from _walk(node.pop("left"), defined)
            defined |= {node["cte_name"].lower()}
        if node.get("type") == "BASE_TABLE":
            found = TableReference(node.get("schema_name", "").lower(), node["table_name"].lower())
            if found.schema or found.table not in defined:
                yield found
        yield from _walk(list(node.values()), defined)
