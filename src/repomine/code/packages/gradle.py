"""The plain declarations of a Gradle script, in Groovy or in Kotlin. It is never run.

A declaration is a statement in a block `dependencies` that names a configuration and then its arguments, such
as `testImplementation "a:b:$version"`. The configuration gives the scope. A variable is put in where the file
gives it one literal value. An accessor is looked up in a version catalog, and a constant in `buildSrc`.
Whatever else is computed is reported as unread.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from repomine.code.packages import gradle_catalog, gradle_constants, gradle_project, gradle_script
from repomine.code.packages.entries import Dependency, Entries, Malformed, Unread
from repomine.code.packages.gradle_script import (
    NO_CONFIGURATION,
    Bracketed,
    GradleStatement,
    Items,
    spelled,
    string_value,
)
from repomine.code.packages.neighbours import Neighbours

MAX_VALUE = 256
"""Characters of a variable that is put in."""

_OUTSIDE_THE_BLOCK = re.compile(
    r"\bdependencies\.(?P<method>add|\w*(?i:implementation|api|compile|runtime|only|classpath))$"
)
_OWNER = r"(?:(?:rootProject|project|ext)\.)*+"
_LEADING_OWNER = re.compile(f"^{_OWNER}")
_VARIABLE = re.compile(rf"\$\{{{_OWNER}(?P<braced>[\w.]++)(?:\(\))?\}}|\$(?P<bare>\w++)(?!\.[a-zA-Z])")
_LOCAL = re.compile(
    r"project|files|fileTree|gradleApi|gradleTestKit|gradleKotlinDsl|localGroovy|projects\..*|[\w.]+\.output"
)
"""Calls that name a part of the build itself, and no package."""
_FILE_TYPE = re.compile(r"@\w+$")
_PACKAGE = re.compile(r"[\w.${}-]+:[\w.${}-]+")

_CATALOG_CALLS = re.compile(r"(?:\.(?:get|asProvider))++$")
_CATALOG_FINDERS = {"findLibrary": "", "findBundle": "bundles."}


class _GradleNames:
    """What the names in one script stand for."""

    def __init__(self, statements: list[GradleStatement], neighbours: Neighbours) -> None:
        self._variables = _variables(statements)
        self._neighbours = neighbours

    def value(self, written: str) -> str | None:
        """Of a variable, of a catalog's version or of a constant."""
        name = _plain_name(written)
        first, _, rest = name.partition(".")
        if not rest:
            return self._variables.get(name)
        if rest.startswith("versions."):
            catalog = gradle_catalog.named(first, self._neighbours)
            return catalog.versions.get(rest) if catalog else None
        return gradle_constants.value(name, self._neighbours)

    def catalog_members(self, argument: Items) -> list[Dependency | Malformed | None]:
        """Empty unless the argument is an accessor of a catalog."""
        match argument:
            case [str(written), *calls] if "." in written and not string_value(written):
                name, _, accessor = _plain_name(written).partition(".")
            case _:
                return []
        match calls:
            case [Bracketed("(", [alias]), *_] if accessor in _CATALOG_FINDERS:  # libs.findLibrary("a").get()
                accessor = _CATALOG_FINDERS[accessor] + gradle_catalog.accessor_of(string_value(alias) or "")
        catalog = gradle_catalog.named(name, self._neighbours)
        return catalog.members(accessor) if catalog else []


def _plain_name(written: str) -> str:
    """Of `rootProject.libs.okio.get`, it is `libs.okio`."""
    return _CATALOG_CALLS.sub("", _LEADING_OWNER.sub("", written[:MAX_VALUE]))


def read(data: bytes, neighbours: Neighbours) -> Entries:
    statements = gradle_script.statements(data)
    names = _GradleNames(statements, neighbours)
    yield from gradle_project.defined(statements, neighbours)
    for blocks, items in statements:
        if "dependencies" in blocks:
            yield from _declaration(blocks, items, names)
        elif items and isinstance(items[0], str):
            call = _OUTSIDE_THE_BLOCK.search(items[0])
            if call:
                yield from _declaration(blocks, [call["method"], *items[1:]], names)


def _variables(statements: list[GradleStatement]) -> dict[str, str]:
    """Only a variable that has one value throughout the file is sure to have it where it is used."""
    assigned: defaultdict[str, set[str | None]] = defaultdict(set)
    for statement in statements:
        match statement.items:
            case (
                [str(target), "=", *value]  # ext.a = "1"
                | [str(), str(target), "=", *value]  # def a = "1"
                | [_, str(target), ":", _, "=", *value]  # val a: String = "1"
            ):
                _, _, name = target.rpartition(".")
                literal = string_value(value[0]) if len(value) == 1 else None
                assigned[name].add(literal)
    variables = {}
    for name, (literal, *others) in assigned.items():
        if literal and not others and len(literal) <= MAX_VALUE:
            variables[name] = literal
    return variables


def _declaration(blocks: tuple[str, ...], items: Items, names: _GradleNames) -> Entries:
    match items:
        case ["if", Bracketed(), *rest] | ["else", *rest]:
            yield from _declaration(blocks, rest, names)
            return
        case [str()] | [str(), "=" | "-" | "," | "+", *_]:
            return
        case [str(configuration), Bracketed("(", arguments), *_] | [str(configuration), *arguments]:
            pass
        case _:
            return
    if NO_CONFIGURATION.fullmatch(configuration):
        return
    if configuration == "add" and arguments and string_value(arguments[0]):  # add("api", "a:b:1")
        configuration = str(arguments[0])
        arguments = arguments[2:]
    scope = _scope(configuration.strip("'\""), blocks)
    for dependency in _dependencies(arguments, scope, names):
        if dependency:
            yield dependency
        else:
            yield Unread(f"{spelled(items)[:100]!r} is not a plain declaration, and Gradle is never run")


def _dependencies(items: Items, scope: str, names: _GradleNames) -> Iterator[Dependency | None]:
    """Those in the arguments of a declaration. None stands for what cannot be read."""
    named: dict[str, str | None] = {}
    positional: list[Items] = []
    for argument in _split_at_commas(items):
        match argument:
            case [key, ":" | "=", *value]:
                named[str(key).strip("'\"")] = _value(value, names)
            case [_, *_]:
                positional.append(argument)

    if "name" in named:  # group: "a", name: "b", version: "1"
        yield _dependency(named.get("group"), named["name"], named.get("version"), scope)
    elif _are_separate_coordinates(positional, names):  # "a", "b", "1"
        group, name, *versions = [_value(argument, names) for argument in positional]
        yield _dependency(group, name, versions[0] if versions else None, scope)
    elif positional:
        for argument in positional:
            yield from _dependencies_in_argument(argument, scope, names)
    else:
        yield None


def _dependencies_in_argument(
    argument: Items, scope: str, names: _GradleNames
) -> Iterator[Dependency | None]:
    members = names.catalog_members(argument)
    if members:
        for member in members:
            yield replace(member, scope=scope) if isinstance(member, Dependency) else None
        return
    match argument:
        case [str(call), *_] if _LOCAL.fullmatch(call):
            pass
        case ["variantOf", Bracketed("(", inner), *_]:
            yield from _dependencies(inner, scope, names)
        case ["platform" | "enforcedPlatform", Bracketed("(", inner)]:
            yield from _dependencies(inner, "managed", names)
        case ["testFixtures", Bracketed("(", inner)] | [Bracketed("[" | "(", inner)]:
            yield from _dependencies(inner, scope, names)
        case ["kotlin", Bracketed("(", [module, *rest])] if string_value(module):
            version = _value(rest[-1:], names)
            yield _dependency("org.jetbrains.kotlin", f"kotlin-{string_value(module)}", version, scope)
        case _:  # "group:name:version:classifier@type", of which the last three may be left out.
            coordinates = _FILE_TYPE.sub("", _value(argument, names) or "")
            group, _, after_group = coordinates.partition(":")
            name, _, after_name = after_group.partition(":")
            version, _, _ = after_name.partition(":")
            yield _dependency(group, name, version, scope)


def _split_at_commas(items: Items) -> list[Items]:
    arguments: list[Items] = [[]]
    for item in items:
        if item == ",":
            arguments.append([])
        else:
            arguments[-1].append(item)
    return arguments


def _are_separate_coordinates(arguments: list[Items], names: _GradleNames) -> bool:
    """Whether they are a group, a name and perhaps a version, and not two or three dependencies."""
    if len(arguments) not in (2, 3):
        return False
    values = [_value(argument, names) for argument in arguments]
    starts_with_literal = bool(string_value(arguments[0][0]))
    return starts_with_literal and all(value and ":" not in value for value in values)


def _value(items: Items, names: _GradleNames) -> str | None:
    """Of one literal or one variable. An unknown variable stays, as `${name}`."""
    match items:
        case [str(token)]:
            literal = string_value(token)
        case _:
            return None
    if literal is None:
        return names.value(token) or f"${{{token}}}"
    if token.startswith("'"):  # Only double quotes put variables in.
        return literal
    return _VARIABLE.sub(lambda use: names.value(use["braced"] or use["bare"]) or use[0], literal)


def _dependency(group: str | None, name: str | None, version: str | None, scope: str) -> Dependency | None:
    package = f"{group}:{name}"
    if group and name and _PACKAGE.fullmatch(package):
        return Dependency(ecosystem="maven", package=package, requirement=version or None, scope=scope)
    return None


def _scope(configuration: str, blocks: tuple[str, ...]) -> str:
    if "constraints" in blocks or "dependencyManagement" in blocks:
        return "managed"
    if any(block.endswith("Test") for block in blocks):  # A source set of Kotlin's, such as `commonTest`.
        return "development"
    if re.search(r"^test|Test|^(debug|jmh|development|checkstyle|pmd|spotbugs|detekt|lint)", configuration):
        return "development"
    if re.search(r"^(classpath|k?apt|ksp|errorprone)|[aA]nnotationProcessor", configuration):
        return "build"
    if re.search(r"^provided|[cC]ompileOnly", configuration):
        return "peer"
    return "optional" if configuration == "optional" else "runtime"
