"""Go's `go.mod`.

Each line is a directive: a verb and its arguments. In a block such as `require ( ... )`, the verb stands once
for all the lines. A `replace` puts another version, another module or a folder in the place of a required
module. One that names the version it replaces comes before one that does not.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from repomine.code.packages.entries import DefinedPackage, Dependency, Entries, Malformed, decoded


class _Directive(NamedTuple):
    verb: str
    arguments: list[str]
    comment: str
    line_number: int
    line: str


class _GoModule(NamedTuple):
    path: str
    version: str | None = None


def read(data: bytes) -> Entries:
    directives = list(_directives(decoded(data)))
    replacements = dict(filter(None, map(_replacement, directives)))
    for directive in directives:
        match directive.verb, directive.arguments:
            case "module", [path]:
                yield DefinedPackage(ecosystem="go", package=path)
            case "require", [path, version] if path and version:
                required = _GoModule(path, version)
                used = replacements.get(required) or replacements.get(_GoModule(path)) or required
                yield _dependency(required, used, directive.comment)
            case "replace", _ if _replacement(directive):
                pass
            case verb, _ if verb in ("require", "replace") or not re.fullmatch("[a-z]+", verb):
                shown = directive.line.strip()[:100]
                yield Malformed(f"line {directive.line_number}: {shown!r} is not a directive of go.mod")


def _directives(text: str) -> Iterator[_Directive]:
    block_verb = None
    for number, line in enumerate(text.splitlines(), 1):
        code, _, comment = line.partition("//")
        words = [word.strip('"`') for word in re.findall(r"[()]|[^\s()]+", code)]
        if not words:
            continue

        if block_verb is None:
            verb, *arguments = words
            if arguments == ["(", ")"]:
                continue
            if arguments == ["("]:
                block_verb = verb
                continue
        elif words == [")"]:
            block_verb = None
            continue
        else:
            verb = block_verb
            arguments = words
        yield _Directive(verb=verb, arguments=arguments, comment=comment, line_number=number, line=line)
    if block_verb is not None:
        raise Malformed(f"the {block_verb[:100]} block is not closed")


def _replacement(directive: _Directive) -> tuple[_GoModule, _GoModule] | None:
    """What is replaced, and by what. None for all but a well-formed `replace`."""
    words = directive.arguments
    if directive.verb != "replace" or "=>" not in words or not all(words):
        return None
    arrow = words.index("=>")
    old = words[:arrow]
    new = words[arrow + 1 :]
    if len(old) in (1, 2) and len(new) in (1, 2):
        return _GoModule(*old), _GoModule(*new)
    return None


def _dependency(required: _GoModule, used: _GoModule, comment: str) -> Dependency:
    remark, _, _ = comment.partition(";")
    scope = "indirect" if remark.strip() == "indirect" else "runtime"
    if used.version is None:  # Only a folder has no version.
        return Dependency(
            ecosystem="go", package=required.path, requirement=used.path, scope=scope, local=True
        )
    return Dependency(ecosystem="go", package=used.path, requirement=used.version, scope=scope)
