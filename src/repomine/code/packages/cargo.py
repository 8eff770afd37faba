"""Cargo's `Cargo.toml`. With `workspace = true`, a crate's name and version come from another manifest."""

import posixpath
from typing import Any

from repomine.code.packages.entries import Entries, defined, detailed, toml, value_at
from repomine.code.packages.neighbours import Neighbours, beside

_SCOPE_BY_SECTION = {
    "dependencies": "runtime",
    "dev-dependencies": "development",
    "dev_dependencies": "development",
    "build-dependencies": "build",
    "build_dependencies": "build",
}


def read(data: bytes, neighbours: Neighbours) -> Entries:
    document = toml(data)
    yield from defined("cargo", document, "package", "name")
    for keys, scope in _tables(document).items():
        for name, wanted in value_at(dict, document, *keys).items():
            if not isinstance(wanted, dict):
                yield detailed("cargo", name, wanted, scope)
                continue
            if wanted.get("workspace") is True:
                shared = _inherited(document, neighbours).get(name, {})
                if not isinstance(shared, dict):
                    shared = {"version": shared}
                wanted = shared | wanted
            # With `package`, the entry's name is only an alias.
            package = value_at(str, wanted, "package") or name
            yield detailed("cargo", package, wanted, scope)


def _inherited(document: dict[str, Any], neighbours: Neighbours) -> dict[str, Any]:
    """From the workspace that a package names, or else from the nearest one."""
    root = value_at(str, document, "package", "workspace")
    if root:
        return neighbours.at(beside(neighbours.path, posixpath.join(root, "Cargo.toml")), _shared) or {}
    return neighbours.nearest("Cargo.toml", _shared) or {}


def _shared(data: bytes) -> dict[str, Any] | None:
    """None if the manifest is not the root of a workspace."""
    document = toml(data)
    if "workspace" not in document:
        return None
    return value_at(dict, document, "workspace", "dependencies")


def _tables(document: dict[str, Any]) -> dict[tuple[str, ...], str]:
    """The keys of each table that can hold dependencies, and their scope."""
    platforms: list[tuple[str, ...]] = [()]
    platforms += [("target", target) for target in value_at(dict, document, "target")]
    tables = {
        (*platform, section): scope for platform in platforms for section, scope in _SCOPE_BY_SECTION.items()
    }
    tables["workspace", "dependencies"] = "managed"
    return tables
