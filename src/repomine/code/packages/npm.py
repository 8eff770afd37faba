"""npm's `package.json`, and the catalogs of pnpm, Yarn and Bun.

A catalog gives packages their versions once for a whole workspace. A member asks for such a version with
`catalog:`, or with `catalog:NAME` where there are several catalogs.
"""

import json
from typing import Any

from repomine.code.packages.entries import (
    Dependency,
    Entries,
    Malformed,
    Unread,
    decoded,
    defined,
    storable,
    value_at,
)
from repomine.code.packages.neighbours import Neighbours

_SCOPE_BY_SECTION = {
    "dependencies": "runtime",
    "devDependencies": "development",
    "optionalDependencies": "optional",
    "peerDependencies": "peer",
}
_LOCAL_PROTOCOLS = ("workspace:", "file:", "link:", "portal:", "./", "../")

_Catalogs = dict[str, dict[str, Any]]
"""By the name of a catalog, the version of each of its packages."""


def read(data: bytes, neighbours: Neighbours) -> Entries:
    document = _json(data)
    yield from defined("npm", document, "name")
    for section, scope in _SCOPE_BY_SECTION.items():
        for name, wanted in _versions_by_name(document, section).items():
            if isinstance(wanted, str) and wanted.startswith("catalog:"):
                catalog = wanted.removeprefix("catalog:").strip() or "default"
                listed = _workspace_catalogs(neighbours).get(catalog, {})
                if name not in listed:
                    yield Unread(f"{section}: no catalog {catalog[:100]!r} has a version of {name[:100]!r}")
                wanted = listed.get(name, wanted)
            yield from _entry(name, wanted, scope, section)
    yield from _managed(_bun_catalogs(document))


def read_catalogs(data: bytes) -> Entries:
    """Of `pnpm-workspace.yaml` or `.yarnrc.yml`."""
    return _managed(_catalogs_in_yaml(data) or {})


def _managed(catalogs: _Catalogs) -> Entries:
    for catalog in catalogs.values():
        for name, wanted in catalog.items():
            yield from _entry(name, wanted, "managed", "catalog")


def _entry(name: str, wanted: Any, scope: str, section: str) -> Entries:
    if name.startswith("//"):  # JSON's stand-in for a comment.
        return
    if not isinstance(wanted, str):
        yield Malformed(f"{section}: the version of {name[:100]!r} is not text")
        return
    if wanted.startswith("npm:"):  # The entry's name is only an alias.
        name, wanted = _name_and_version(wanted.removeprefix("npm:"))
    yield Dependency(
        ecosystem="npm",
        package=storable(name) or None,
        requirement=storable(wanted) or None,
        scope=scope,
        local=wanted.startswith(_LOCAL_PROTOCOLS),
    )


def _versions_by_name(document: dict[str, Any], section: str) -> dict[str, Any]:
    listed = document.get(section)
    if not isinstance(listed, list):
        return value_at(dict, document, section)
    # npm's first versions wrote a list of `name@version`.
    texts = [value_at(str, {section: entry}, section) for entry in listed]
    return dict(map(_name_and_version, texts))


def _name_and_version(text: str) -> tuple[str, str]:
    """Splits at the first `@` but for a leading one, as in `@scope/name@1.0`."""
    rest_of_name, _, version = text[1:].partition("@")
    return text[:1] + rest_of_name, version


def _json(data: bytes) -> dict[str, Any]:
    return value_at(dict, json.loads(decoded(data)))


def _workspace_catalogs(neighbours: Neighbours) -> _Catalogs:
    return (
        neighbours.nearest("pnpm-workspace.yaml", _catalogs_in_yaml)
        or neighbours.nearest(".yarnrc.yml", _catalogs_in_yaml)
        or neighbours.nearest("package.json", _catalogs_in_json)
        or {}
    )


def _catalogs_in_yaml(data: bytes) -> _Catalogs | None:
    text = decoded(data)
    if "catalog" not in text:
        return None
    import yaml  # It is slow to import, and few repositories need it.

    try:
        # This loader makes no objects, and leaves a version such as 1.10 as text.
        document = value_at(dict, yaml.load(text, yaml.BaseLoader) or {})
    except yaml.YAMLError as error:
        raise Malformed(" ".join(str(error).split())[:200]) from None
    catalogs = _catalogs(document)
    if sum(map(len, catalogs.values())) > len(text):
        raise Malformed("its aliases repeat more entries than the file has characters")
    return catalogs


def _catalogs_in_json(data: bytes) -> _Catalogs | None:
    return _bun_catalogs(_json(data)) or None


def _bun_catalogs(document: dict[str, Any]) -> _Catalogs:
    """Only the root of a workspace has any, under `workspaces` or beside it."""
    workspaces = document.get("workspaces")
    if workspaces is None:
        return {}
    if isinstance(workspaces, dict):
        return _catalogs(document) | _catalogs(workspaces)
    return _catalogs(document)


def _catalogs(holder: dict[str, Any]) -> _Catalogs:
    catalogs = {"default": value_at(dict, holder, "catalog")}
    catalogs |= {
        name: value_at(dict, holder, "catalogs", name) for name in value_at(dict, holder, "catalogs")
    }
    return {name: catalog for name, catalog in catalogs.items() if catalog}
