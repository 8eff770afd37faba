"""Gradle's version catalogs, such as `gradle/libs.versions.toml`.

A script names an entry by an accessor, in which each `-` and `_` of its alias is a dot. So the library
`kotlin-reflect` is `libs.kotlin.reflect`, the bundle `ktor` is `libs.bundles.ktor`, and the version `ksp` is
`libs.versions.ksp`.
"""

import posixpath
import re
from typing import Any, NamedTuple

from repomine.code.packages.entries import Dependency, Entries, Malformed, decoded, toml, value_at
from repomine.code.packages.gradle_script import SETTINGS_SCRIPTS
from repomine.code.packages.neighbours import Neighbours, beside, folders_above

_NAMED_IN_SETTINGS = re.compile(
    r"""(?:\b(?:create|register)\(\s*+["'](?P<quoted>\w++)["']\s*+\)|\b(?P<bare>\w++))\s*+\{"""
    r"""\s*+from[\s(]*+files\(\s*+["'](?:\$\{?rootDir\}?/)?(?P<path>[^"'\n]++)"""
)


class GradleCatalog(NamedTuple):
    """Its entries by their accessors, without the catalog's own name."""

    libraries: dict[str, Dependency | Malformed]
    bundles: dict[str, list[str]]
    versions: dict[str, str]

    def members(self, accessor: str) -> list[Dependency | Malformed | None]:
        """The library or the libraries of the bundle. None stands for one that the catalog lacks."""
        return [self.libraries.get(member) for member in self.bundles.get(accessor, [accessor])]


def read(data: bytes) -> Entries:
    yield from _parse(data).libraries.values()


def named(name: str, neighbours: Neighbours) -> GradleCatalog | None:
    """The nearest catalog that a build's settings give this name, or that has it by convention."""
    for folder in folders_above(neighbours.path):
        path = posixpath.join(folder, "gradle", f"{name}.versions.toml")
        for settings_name in SETTINGS_SCRIPTS:
            settings = posixpath.join(folder, settings_name)
            paths = neighbours.at(settings, _paths_by_name) or {}
            if name in paths:
                path = beside(settings, paths[name])
        if neighbours.exists(path):
            return neighbours.at(path, _parse)
    return None


def accessor_of(alias: str) -> str:
    return re.sub("[-_]", ".", alias)


def _paths_by_name(data: bytes) -> dict[str, str]:
    found = _NAMED_IN_SETTINGS.finditer(decoded(data))
    return {match["quoted"] or match["bare"]: match["path"] for match in found}


def _parse(data: bytes) -> GradleCatalog:
    document = toml(data)
    versions = {
        f"versions.{accessor_of(alias)}": _version(wanted)
        for alias, wanted in value_at(dict, document, "versions").items()
    }
    libraries = {
        accessor_of(alias): _library(alias, wanted, versions)
        for alias, wanted in value_at(dict, document, "libraries").items()
    }
    bundles = {}
    for alias in value_at(dict, document, "bundles"):
        members = value_at(list, document, "bundles", alias)
        bundles[f"bundles.{accessor_of(alias)}"] = [accessor_of(str(member)) for member in members]
    return GradleCatalog(libraries=libraries, bundles=bundles, versions=versions)


def _library(alias: str, wanted: Any, versions: dict[str, str]) -> Dependency | Malformed:
    if isinstance(wanted, dict):
        module = value_at(str, wanted, "module")
        group, _, name = module.partition(":")
        group = group or value_at(str, wanted, "group")
        name = name or value_at(str, wanted, "name")
        version = wanted.get("version")
    else:
        group, _, after_group = str(wanted).partition(":")
        name, _, version = after_group.partition(":")
    if not group or not name:
        return Malformed(f"the library {alias[:100]!r} lacks its group or its name")

    if isinstance(version, dict) and "ref" in version:
        reference = f"versions.{accessor_of(str(version['ref']))}"
        if reference not in versions:
            return Malformed(f"the library {alias[:100]!r} refers to a version that the catalog lacks")
        version = versions[reference]
    requirement = _version(version) or None
    return Dependency(ecosystem="maven", package=f"{group}:{name}", requirement=requirement, scope="managed")


def _version(wanted: Any) -> str:
    """Of text, or the strongest part of a rich version."""
    if isinstance(wanted, dict):
        wanted = wanted.get("strictly") or wanted.get("require") or wanted.get("prefer")
    return wanted if isinstance(wanted, str) else ""
