"""The constants with which a Gradle build names its dependencies in `buildSrc`, as before catalogs.

    object Libs { const val okio = "com.squareup.okio:okio:${Versions.okio}" }

gives `Libs.okio`. An object is sought in the Kotlin file of its own name, and in `Dependencies.kt`.
"""

import posixpath
import re

from repomine.code.packages import gradle_script
from repomine.code.packages.neighbours import Neighbours

MAX_VALUE = 256
"""Characters of a constant, once others are put in."""
_MAX_DEPTH = 2
"""Of constants within constants."""

_FOLDERS = ("buildSrc/src/main/kotlin", "buildSrc/src/main/java")
_USE = re.compile(r"\$\{(?P<braced>[\w.]++)\}|\$(?P<bare>\w++)")


def value(name: str, neighbours: Neighbours, depth: int = 0) -> str | None:
    """Of a full name such as `Libs.Kotlin.stdlib`. What it uses and is unknown stays as written."""
    literal = _literal(name, neighbours)
    if literal is None or depth >= _MAX_DEPTH:
        return literal

    def replacement(use: re.Match[str]) -> str:
        used = use["braced"] or use["bare"]
        owner = name
        while owner:  # From the innermost object outwards.
            owner, _, _ = owner.rpartition(".")
            found = value(f"{owner}.{used}".lstrip("."), neighbours, depth + 1)
            if found:
                return found
        return use[0]

    resolved = _USE.sub(replacement, literal)
    return resolved if len(resolved) <= MAX_VALUE else None


def _literal(name: str, neighbours: Neighbours) -> str | None:
    outermost, _, _ = name.partition(".")
    for folder in _FOLDERS:
        for stem in (outermost, "Dependencies"):
            constants = neighbours.nearest(posixpath.join(folder, f"{stem}.kt"), _parse) or {}
            if name in constants:
                return constants[name]
    return None


def _parse(data: bytes) -> dict[str, str]:
    constants = {}
    for statement in gradle_script.statements(data):
        match statement.items:
            case [*_, "val", str(name), "=", token] | [*_, "val", str(name), ":", "String", "=", token]:
                literal = gradle_script.string_value(token)
                if literal and len(literal) <= MAX_VALUE:
                    constants[".".join((*statement.blocks, name))] = literal
    return constants
