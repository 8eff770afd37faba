"""The predicates of tree-sitter queries, as tree-sitter's own tools judge them.

Its Python binding reads `#match?` with Python's regular expressions, where `[[:upper:]]` means
something else, and passes over whatever it does not know. So it is left to judge none:
`disarmed` hides the predicates from it, and `in_pattern` reads them from the query's text, to be judged here
for each match.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import TYPE_CHECKING

from repomine.errors import UsageError, missing_extra

if TYPE_CHECKING:
    from tree_sitter import Node

_TOKEN = re.compile(
    r'"(?:[^"\\]|\\[\s\S])*"'  # A string.
    r"|;.*"  # A comment.
    r"|[()\[\]]"
    r"|@[\w.-]+"  # A capture.
    r"|(?P<predicate>[#.][\w.-]+[?!])"
    r"|[\w.-]+"
)
_NAME = re.compile(r"(?P<any>any-)?(?P<not>not-)?(?P<test>eq|match)\?|(?P<none>not-)?any-of\?")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "0": "\0"}


@dataclass(frozen=True)
class Predicate:
    capture: str
    test: Callable[[str], bool] | str
    """For a node's text; or another capture, whose text it must equal."""
    negated: bool
    any_node: bool
    """Whether it is enough that one of the capture's nodes passes."""

    def holds(self, captures: "Mapping[str, Sequence[Node]]") -> bool:
        texts = _texts(captures.get(self.capture, ()))
        if isinstance(self.test, str):
            others = _texts(captures.get(self.test, ()))
            if len(texts) != len(others) and not self.any_node:
                return False
            verdicts = map(str.__eq__, texts, others)
        else:
            verdicts = map(self.test, texts)
        passes = (verdict != self.negated for verdict in verdicts)
        return any(passes) if self.any_node else all(passes)


def disarmed(query: str) -> str:
    """With the predicates in capitals: the binding does not know those, and its errors keep their places."""
    return _TOKEN.sub(lambda token: token[0].upper() if token["predicate"] else token[0], query)


def in_pattern(pattern: str) -> list[Predicate]:
    """Those of one pattern, which tree-sitter has parsed."""
    calls = []
    declared = set()
    tokens = (token for token in _TOKEN.finditer(pattern) if not token[0].startswith(";"))
    for token in tokens:
        if token["predicate"]:
            name = token[0][1:]
            # This takes the arguments out of `tokens`, so a capture among them does not count as declared.
            arguments = takewhile(lambda argument: argument[0] != ")", tokens)
            calls.append((name, [argument[0] for argument in arguments]))
        elif token[0].startswith("@"):
            declared.add(token[0])
    # `#set!` labels a pattern for other programs, and changes no match.
    return [_predicate(name, arguments, declared) for name, arguments in calls if name != "set!"]


def _texts(nodes: "Sequence[Node]") -> list[str]:
    return [(node.text or b"").decode(errors="replace") for node in nodes]


def _predicate(name: str, arguments: list[str], declared: set[str]) -> Predicate:
    form = _NAME.fullmatch(name)
    if not form:
        raise UsageError(
            f"the query has #{name}, which only the program that it was written for can judge; "
            "use #eq?, #match?, #any-of? or their not- forms"
        )
    _check_arguments(name, form["test"], arguments, declared)

    capture, *operands = arguments
    test: Callable[[str], bool] | str
    if form["test"] == "match":
        test = _searcher(_unquoted(operands[0]))
    elif form["test"] == "eq" and operands[0].startswith("@"):
        test = operands[0].removeprefix("@")
    else:
        test = frozenset(map(_unquoted, operands)).__contains__
    return Predicate(
        capture=capture.removeprefix("@"),
        test=test,
        negated=bool(form["not"] or form["none"]),
        any_node=bool(form["any"]),
    )


def _check_arguments(name: str, test: str | None, arguments: list[str], declared: set[str]) -> None:
    kinds = ["capture" if argument.startswith("@") else "text" for argument in arguments]
    if test == "eq":
        expected = "a text or another capture"
        fits = kinds in (["capture", "text"], ["capture", "capture"])
    elif test == "match":
        expected = "a regular expression"
        fits = kinds == ["capture", "text"]
    else:
        expected = "texts"
        fits = kinds[:1] == ["capture"] and "capture" not in kinds[1:]
    if not fits:
        raise UsageError(f"#{name} takes a capture and {expected}, not ({' '.join(arguments)})")

    for argument in arguments:
        if argument.startswith("@") and argument not in declared:
            raise UsageError(
                f"#{name} on {argument} stands outside the pattern that captures it; "
                f"put both in one pair of parentheses, as in ((node) {argument} (#{name} {argument} ...))"
            )


def _unquoted(argument: str) -> str:
    if not argument.startswith('"'):
        return argument
    return re.sub(r"\\([\s\S])", lambda escape: _ESCAPES.get(escape[1], escape[1]), argument[1:-1])


def _searcher(expression: str) -> Callable[[str], bool]:
    """By Rust's regex crate, which tree-sitter uses, and whose time is linear in the text."""
    try:
        from pydantic_core import SchemaError, SchemaValidator, core_schema
    except ModuleNotFoundError:
        raise missing_extra("#match? needs the package pydantic-core", "syntax") from None
    try:
        schema = core_schema.str_schema(pattern=expression, regex_engine="rust-regex")
        return SchemaValidator(schema).isinstance_python
    except SchemaError as error:
        cause = str(error).splitlines()[-1].strip().removeprefix("error: ")
        raise UsageError(f"{expression!r} is not a regular expression in Rust's syntax: {cause}") from None
