"""The plain declarations of a Gradle script, in Groovy or in Kotlin. It is never run.

A declaration is a statement in a block `dependencies` that names a configuration and then its arguments, such
as `testImplementation "a:b:$version"`. The configuration gives the scope. A variable is put in where the file
gives it one literal value. Whatever else is computed is reported as unread.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

from repomine.code.packages import gradle_script
from repomine.code.packages.entries import Dependency, Entries, Unread, decoded
from repomine.code.packages.gradle_script import (
    NO_CONFIGURATION,
    Bracketed,
    GradleStatement,
    Items,
    spelled,
    string_value,
)

MAX_VALUE = 256
"""Characters of a variable that is put in."""

_OUTSIDE_THE_BLOCK = re.compile(
    r"\bdependencies\.(?P<method>add|\w*(?i:implementation|api|compile|runtime|only|classpath))$"
)
_OWNER = r"(?:(?:rootProject|project|ext)\.)*+"
_LEADING_OWNER = re.compile(f"^{_OWNER}")
_VARIABLE = re.compile(rf"\$\{{{_OWNER}(?P<braced>\w++)\}}|\$(?P<bare>\w++)(?!\.[a-zA-Z])")
_LOCAL = re.compile(
    r"project|files|fileTree|gradleApi|gradleTestKit|gradleKotlinDsl|localGroovy|projects\..*"
)
"""Calls that name a part of the build itself, and no package."""
_FILE_TYPE = re.compile(r"@\w+$")
_PACKAGE = re.compile(r"[\w.${}-]+:[\w.${}-]+")

_Variables = Mapping[str, str]


def read(data: bytes) -> Entries:
    statements = gradle_script.statements("\n".join(decoded(data).splitlines()))
    variables = _variables(statements)
    for blocks, items in statements:
        if "dependencies" in blocks:
            yield from _declaration(blocks, items, variables)
        elif items and isinstance(items[0], str):
            call = _OUTSIDE_THE_BLOCK.search(items[0])
            if call:
                yield from _declaration(blocks, [call["method"], *items[1:]], variables)


def _variables(statements: list[GradleStatement]) -> _Variables:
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


def _declaration(blocks: tuple[str, ...], items: Items, variables: _Variables) -> Entries:
    match items:
        case ["if", Bracketed(), *rest] | ["else", *rest]:
            yield from _declaration(blocks, rest, variables)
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
    for dependency in _dependencies(arguments, scope, variables):
        if dependency:
            yield dependency
        else:
            yield Unread(f"{spelled(items)[:100]!r} is not a plain declaration, and Gradle is never run")


def _dependencies(items: Items, scope: str, variables: _Variables) -> Iterator[Dependency | None]:
    """Those in the arguments of a declaration. None stands for what cannot be read."""
    named: dict[str, str | None] = {}
    positional: list[Items] = []
    for argument in _split_at_commas(items):
        match argument:
            case [key, ":" | "=", *value]:
                named[str(key).strip("'\"")] = _value(value, variables)
            case [_, *_]:
                positional.append(argument)

    if "name" in named:  # group: "a", name: "b", version: "1"
        yield _dependency(named.get("group"), named["name"], named.get("version"), scope)
    elif _are_separate_coordinates(positional, variables):  # "a", "b", "1"
        group, name, *versions = [_value(argument, variables) for argument in positional]
        yield _dependency(group, name, versions[0] if versions else None, scope)
    elif positional:
        for argument in positional:
            yield from _dependencies_in_argument(argument, scope, variables)
    else:
        yield None


def _dependencies_in_argument(
    argument: Items, scope: str, variables: _Variables
) -> Iterator[Dependency | None]:
    match argument:
        case [str(call), *_] if _LOCAL.fullmatch(call):
            pass
        case ["platform" | "enforcedPlatform", Bracketed("(", inner)]:
            yield from _dependencies(inner, "managed", variables)
        case ["testFixtures", Bracketed("(", inner)] | [Bracketed("[" | "(", inner)]:
            yield from _dependencies(inner, scope, variables)
        case ["kotlin", Bracketed("(", [module, *rest])] if string_value(module):
            version = _value(rest[-1:], variables)
            yield _dependency("org.jetbrains.kotlin", f"kotlin-{string_value(module)}", version, scope)
        case _:  # "group:name:version:classifier@type", of which the last three may be left out.
            coordinates = _FILE_TYPE.sub("", _value(argument, variables) or "")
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


def _are_separate_coordinates(arguments: list[Items], variables: _Variables) -> bool:
    """Whether they are a group, a name and perhaps a version, and not two or three dependencies."""
    if len(arguments) not in (2, 3):
        return False
    values = [_value(argument, variables) for argument in arguments]
    starts_with_literal = bool(string_value(arguments[0][0]))
    return starts_with_literal and all(value and ":" not in value for value in values)


def _value(items: Items, variables: _Variables) -> str | None:
    """Of one literal or one variable. An unknown variable stays, as `${name}`."""
    match items:
        case [str(token)]:
            literal = string_value(token)
        case _:
            return None
    if literal is None:
        return variables.get(_LEADING_OWNER.sub("", token), f"${{{token}}}")
    if token.startswith("'"):  # Only double quotes put variables in.
        return literal
    return _VARIABLE.sub(lambda use: variables.get(use["braced"] or use["bare"], use[0]), literal)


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
