"""The plain declarations of a Gemfile or a gemspec. Neither is ever run.

Conditions are not judged, so every branch counts. A variable is put in where the file gives it one literal
value. A version that is computed stays as `#{written}`, and a name that is computed is reported as unread.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from repomine.code.packages import ruby_script
from repomine.code.packages.entries import DefinedPackage, Dependency, Entries, Unread, decoded
from repomine.code.packages.neighbours import Neighbours, beside
from repomine.code.packages.ruby_script import RubyStatement, texts

GEMFILES = ("Gemfile", "gems.rb")
MAX_VALUE = 256
"""Characters of a variable that is put in."""

_SCOPE_BY_METHOD = {
    ".add_dependency": "runtime",
    ".add_runtime_dependency": "runtime",
    ".add_development_dependency": "development",
}
_DEVELOPERS_GROUP = re.compile(
    r"dev|test|doc|lint|rubocop|debug|bench|profil|coverage|spec|cucumber|^ci$|tool"
)
_GEM_NAME = re.compile(r"[\w.-]+")
_INTERPOLATION = re.compile(r"#\{(?P<name>\w+)\}")
_BEFORE_A_STATEMENT = ("|", "&", "and", "or", "?", ":")
_AFTER_THE_ARGUMENTS = ("if", "unless", "rescue", "and", "or")

_Variables = Mapping[str, str]


class _RubyArguments(NamedTuple):
    """The tokens of each argument of a call."""

    positional: list[list[str]]
    named: dict[str, list[str]]


def gemspec(data: bytes, path: str) -> Entries:
    statements = _statements(data)
    variables = _variables(statements)
    # RubyGems expects a gemspec to be named after its gem, so that serves where the name is computed.
    name = posixpath.basename(path).removesuffix(".gemspec")
    seen: set[Dependency | Unread] = set()
    for statement in statements:
        match statement.tokens:
            case [_, ".name", "=", value, *_] | ["Gem", "::", "Specification", ".new", value, *_] if texts(
                value
            ):
                name = texts(value)[0]
        for place, token in enumerate(statement.tokens):
            if token in _SCOPE_BY_METHOD:
                arguments = _arguments(statement.tokens[place + 1 :])
                entry = _gem(statement, arguments, _SCOPE_BY_METHOD[token], variables)
                if entry not in seen:
                    seen.add(entry)
                    yield entry
                break
    yield DefinedPackage(ecosystem="rubygems", package=name)


def gemfile(data: bytes, neighbours: Neighbours) -> Entries:
    statements = list(
        _with_evaluated_files(_statements(data), neighbours.path, neighbours, {neighbours.path})
    )
    variables = _variables(statements)
    # A gem's users get only what its gemspec lists. Its Gemfile is for those who work on it.
    is_for_developers = neighbours.path.endswith(".gemfile") or any(
        statement.tokens[0] == "gemspec" for statement in statements
    )
    for statement in statements:
        arguments = _call(statement, "gem")
        if arguments:
            scope = "development" if is_for_developers else _scope(statement, arguments)
            yield _gem(statement, arguments, scope, variables)
        elif _call(statement, "eval_gemfile"):
            yield _unread(statement)


def _statements(data: bytes) -> list[RubyStatement]:
    return list(ruby_script.statements(decoded(data)))


def _with_evaluated_files(
    statements: list[RubyStatement], path: str, neighbours: Neighbours, seen: set[str]
) -> Iterator[RubyStatement]:
    """Puts a file's statements in the place of the `eval_gemfile` that names it."""
    for statement in statements:
        arguments = _call(statement, "eval_gemfile")
        name = _literal(arguments.positional[0], {}) if arguments else None
        if name is None or "#{" in name:
            yield statement
            continue
        target = beside(path, name)
        has_own_rows = posixpath.basename(target) in GEMFILES or target.endswith(".gemfile")
        if target in seen or has_own_rows:
            continue
        seen.add(target)
        evaluated = neighbours.at(target, _statements)
        if evaluated is not None:
            for inner in _with_evaluated_files(evaluated, target, neighbours, seen):
                yield RubyStatement((*statement.blocks, *inner.blocks), inner.tokens)
        elif neighbours.exists(target) or not (statement.blocks or "if" in statement.tokens):
            yield statement  # Only a condition excuses a missing file, such as a developer's own additions.


def _variables(statements: list[RubyStatement]) -> _Variables:
    assigned: defaultdict[str, set[str | None]] = defaultdict(set)
    for statement in statements:
        match statement.tokens:
            case [name, "=", *value]:
                assigned[name].add(_literal(value, {}))
    variables = {}
    for name, (literal, *others) in assigned.items():
        if literal and not others and len(literal) <= MAX_VALUE:
            variables[name] = literal
    return variables


def _call(statement: RubyStatement, method: str) -> _RubyArguments | None:
    """The arguments, if the statement calls that method with any."""
    tokens = statement.tokens
    for place, token in enumerate(tokens[:-1]):
        starts = place == 0 or tokens[place - 1] in _BEFORE_A_STATEMENT
        if token == method and starts and re.match(r"""[\w"'%(*:]""", tokens[place + 1]):
            arguments = _arguments(tokens[place + 1 :])
            return arguments if arguments.positional else None
    return None


def _arguments(tokens: list[str]) -> _RubyArguments:
    """From the tokens after the name of a method."""
    is_bracketed = tokens[:1] == ["("]
    parts: list[list[str]] = [[]]
    depth = 0
    for token in tokens[1:] if is_bracketed else tokens:
        if token in ("(", "[", "{"):
            depth += 1
        elif token in (")", "]", "}"):
            depth -= 1
        if depth < 0 or (depth == 0 and token in _AFTER_THE_ARGUMENTS):
            break
        if depth == 0 and token == ",":
            parts.append([])
        elif token != ".freeze":
            parts[-1].append(token)

    arguments = _RubyArguments(positional=[], named={})
    for part in parts:
        match part:
            case [key, "=>", *value]:
                arguments.named[key.strip(":\"'")] = value
            case [key, *value] if key.endswith(":"):
                arguments.named[key.removesuffix(":")] = value
            case [first, *_] if first != "{":
                arguments.positional.append(part)
    return arguments


def _literal(tokens: list[str], variables: _Variables) -> str | None:
    """Of one string or one known variable."""
    match tokens:
        case [token] | [token, ".freeze"]:
            held = texts(token)
            if len(held) == 1:
                return _INTERPOLATION.sub(lambda use: variables.get(use["name"], use[0]), held[0])
            return variables.get(token)
    return None


def _gem(
    statement: RubyStatement, arguments: _RubyArguments, scope: str, variables: _Variables
) -> Dependency | Unread:
    name = _literal(arguments.positional[0], variables) if arguments.positional else None
    if not name or not _GEM_NAME.fullmatch(name):
        return _unread(statement)
    sources = [arguments.named[key] for key in ("git", "github", "path") if key in arguments.named]
    wanted = arguments.positional[1:] or sources[:1]
    versions = [version for argument in wanted for version in _versions(argument, variables)]
    return Dependency(
        ecosystem="rubygems",
        package=name,
        requirement=", ".join(versions) or None,
        scope=scope,
        local="path" in arguments.named,
    )


def _versions(argument: list[str], variables: _Variables) -> list[str]:
    match argument:
        case ["nil"]:
            return []
        case ["[", *inner, "]"]:
            parts = _arguments(inner).positional
        case [token] if token.startswith("%w"):
            return texts(token)
        case _:
            parts = [argument]
    return [_literal(part, variables) or f"#{{{''.join(part)}}}" for part in parts]


def _scope(statement: RubyStatement, arguments: _RubyArguments) -> str:
    """By the groups that a gem is in."""
    tokens = [*arguments.named.get("group", ()), *arguments.named.get("groups", ())]
    is_optional = False
    for block in statement.blocks:
        if block[:1] == ["group"]:
            group = _arguments(block[1:])
            tokens += [token for argument in group.positional for token in argument]
            is_optional = is_optional or group.named.get("optional") == ["true"]
    groups = [name for token in tokens for name in texts(token)]
    if "production" not in groups and "default" not in groups and any(map(_DEVELOPERS_GROUP.search, groups)):
        return "development"
    return "optional" if is_optional else "runtime"


def _unread(statement: RubyStatement) -> Unread:
    return Unread(f"{' '.join(statement.tokens)[:100]!r} is not a plain declaration, and Ruby is never run")
