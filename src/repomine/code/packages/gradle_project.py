"""The package that a Gradle project builds."""

import posixpath
import re

from repomine.code.packages import gradle_script
from repomine.code.packages.entries import DefinedPackage, Entries, decoded
from repomine.code.packages.gradle_script import SETTINGS_SCRIPTS, GradleStatement, string_value
from repomine.code.packages.neighbours import Neighbours, folders_above

_BUILD_SCRIPTS = ("build.gradle.kts", "build.gradle")
_PROPERTY = re.compile(r"^(\w++)[ \t]*+[=:][ \t]*+(\S++)", re.MULTILINE)


def defined(statements: list[GradleStatement], neighbours: Neighbours) -> Entries:
    """What a project is published as: its group, which it may inherit, and by default its folder's name."""
    if posixpath.basename(neighbours.path) not in _BUILD_SCRIPTS:
        return
    group = _group(statements)
    for folder in folders_above(neighbours.path):
        properties = neighbours.at(posixpath.join(folder, "gradle.properties"), _properties) or {}
        group = group or properties.get("group") or properties.get("GROUP")
        for script in _BUILD_SCRIPTS:
            path = posixpath.join(folder, script)
            if not group and path != neighbours.path:
                group = neighbours.at(path, _group_in_file)
    if not group:
        return

    folder = posixpath.dirname(neighbours.path)
    properties = neighbours.at(posixpath.join(folder, "gradle.properties"), _properties) or {}
    name = properties.get("POM_ARTIFACT_ID") or posixpath.basename(folder)
    for script in SETTINGS_SCRIPTS:
        name = name or neighbours.at(posixpath.join(folder, script), _root_name) or ""
    yield DefinedPackage(ecosystem="maven", package=f"{group}:{name}")


def _group(statements: list[GradleStatement]) -> str | None:
    for statement in statements:
        # A task has a group too.
        if set(statement.blocks) <= {"allprojects", "subprojects"}:
            match statement.items:
                case ["group" | "project.group", "=", value] | ["group", value]:
                    return string_value(value)
    return None


def _group_in_file(data: bytes) -> str | None:
    return _group(gradle_script.statements(data))


def _root_name(data: bytes) -> str | None:
    for statement in gradle_script.statements(data):
        match statement.items:
            case ["rootProject.name", "=", value]:
                return string_value(value)
    return None


def _properties(data: bytes) -> dict[str, str]:
    return dict(_PROPERTY.findall(decoded(data)))
