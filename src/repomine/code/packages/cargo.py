"""Cargo's `Cargo.toml`."""

import posixpath
from collections import defaultdict
from collections.abc import Callable
from pathlib import PurePosixPath
from typing import Any

from repomine.code.packages.entries import Entries, detailed, toml, value_at

_SCOPE_BY_SECTION = {
    "dependencies": "runtime",
    "dev-dependencies": "development",
    "dev_dependencies": "development",
    "build-dependencies": "build",
    "build_dependencies": "build",
}


class Workspaces:
    """A repository's manifests, by path. `workspace = true` takes a crate's name and version from another."""

    def __init__(self) -> None:
        self._files: dict[str, Callable[[], bytes]] = {}
        self._shared: dict[str, dict[str, Any] | None] = {}
        """The `workspace.dependencies` at each path that was looked at, or None where no workspace is."""
        self._users: defaultdict[str, set[str]] = defaultdict(set)
        """The manifests that sought their workspace at a path."""

    def replace(self, path: str, data: Callable[[], bytes] | None) -> set[str]:
        """Add, change or remove a manifest. Gives those that looked there, and so must be read again."""
        self._shared.pop(path, None)
        self._files.pop(path, None)
        if data:
            self._files[path] = data
        return self._users.pop(path, set())

    def read(self, path: str) -> Entries:
        document = toml(self._files[path]())
        inherited = None
        for keys, scope in _tables(document).items():
            for name, wanted in value_at(dict, document, *keys).items():
                if not isinstance(wanted, dict):
                    yield detailed("cargo", name, wanted, scope)
                    continue
                if wanted.get("workspace") is True:
                    if inherited is None:
                        inherited = self._inherited(path, value_at(str, document, "package", "workspace"))
                    shared = inherited.get(name, {})
                    if not isinstance(shared, dict):
                        shared = {"version": shared}
                    wanted = shared | wanted
                # With `package`, the entry's name is only an alias.
                package = value_at(str, wanted, "package") or name
                yield detailed("cargo", package, wanted, scope)

    def _inherited(self, path: str, root: str) -> dict[str, Any]:
        """From the workspace that a package names as its `root`, or else from the nearest one."""
        manifest = PurePosixPath(path)
        folders = [manifest.parent / root] if root else manifest.parents
        for folder in folders:
            place = posixpath.normpath(folder / manifest.name)
            self._users[place].add(path)
            if place not in self._shared:
                self._shared[place] = self._read_shared(place)
            shared = self._shared[place]
            if shared is not None:
                return shared
        return {}

    def _read_shared(self, path: str) -> dict[str, Any] | None:
        """None if no workspace has its root there."""
        if path not in self._files:
            return None
        try:
            document = toml(self._files[path]())
            if "workspace" not in document:
                return None
            return value_at(dict, document, "workspace", "dependencies")
        except (ValueError, RecursionError):  # It has a failure of its own.
            return {}


def _tables(document: dict[str, Any]) -> dict[tuple[str, ...], str]:
    """The keys of each table that can hold dependencies, and their scope."""
    platforms: list[tuple[str, ...]] = [()]
    platforms += [("target", target) for target in value_at(dict, document, "target")]
    tables = {
        (*platform, section): scope for platform in platforms for section, scope in _SCOPE_BY_SECTION.items()
    }
    tables["workspace", "dependencies"] = "managed"
    return tables
