"""Gives each function that the walk found its name and its place in the file.

A function without a name is called after what holds it: `rootCmd.Run` for the field `Run` of the variable
`rootCmd`. A callback is called after the call that takes it: `it("adds")` if that call has a title, and
otherwise `total.reduce()`, where `total` is what holds the call or else the function around it.
"""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from repomine.code.functions.function import CodeFile, Declared, Function
from repomine.code.functions.grammar import Grammar
from repomine.code.functions.walk import DEEPEST, Declaration, Label, Placed, too_deep

_MOST_LABELS = 3
"""Of the classes or the holders around a function, only the innermost count."""


class _Surroundings(Struct, gc=False):
    classes: tuple[str, ...] = ()
    outer: str = ""
    """The nearest function around that has a name."""
    holders: tuple[str, ...] = ()
    taker: str = ""
    depth: int = 0


def named(grammar: Grammar, source: CodeFile, data: bytes, found: Sequence[Placed]) -> list[Function]:
    """The functions in the order in which they start."""
    functions = []
    line = 1
    counted = 0
    # Each entry has what is left of one level, with the byte that its places count from.
    levels = [(iter(found), 0, _Surroundings())]
    while levels:
        rest, first_byte, scope = levels[-1]
        for placed in rest:
            byte = first_byte + placed.byte
            item = placed.item
            if isinstance(item, Label):
                levels.append((iter(item.inner), byte, _inside_label(scope, item)))
                break
            line += data.count(b"\n", counted, byte)
            counted = byte
            function = _function(grammar, source, item, scope, byte, line)
            functions.append(function)
            if item.inner:
                levels.append((iter(item.inner), byte, _inside_function(grammar, scope, function)))
                break
        else:
            levels.pop()
    return functions


def _inside_label(scope: _Surroundings, label: Label) -> _Surroundings:
    if label.role == "class":
        return _Surroundings(
            classes=(*scope.classes, label.text)[-_MOST_LABELS:], outer=scope.outer, depth=scope.depth
        )
    if label.role == "holder":
        return replace(scope, holders=(*scope.holders, label.text)[-_MOST_LABELS:], taker="")
    return replace(scope, taker=label.text)


def _inside_function(grammar: Grammar, scope: _Surroundings, function: Function) -> _Surroundings:
    if scope.depth + 1 >= DEEPEST:
        raise too_deep()
    name = function.function if grammar.outer_in_name else function.own_name
    return _Surroundings(classes=scope.classes, outer=name or scope.outer, depth=scope.depth + 1)


def _function(
    grammar: Grammar, source: CodeFile, declared: Declaration, scope: _Surroundings, byte: int, line: int
) -> Function:
    name = own_name = declared.name
    if declared.is_held:
        name, own_name = _held_name(declared.name, scope)
    elif grammar.outer_in_name and scope.outer:
        name = f"{scope.outer}.{name}"

    classes = (declared.receiver,) if declared.receiver else scope.classes
    separator = "::" if grammar.class_in_name else "."
    signature = f"{separator.join((*classes, name)) if classes else name}({declared.parameter_list})"
    if grammar.class_in_name and classes:
        name = f"{classes[-1]}::{name}"

    function = Function(
        function=name,
        signature=signature,
        line=line + declared.head_row,
        end_line=line + declared.last_row,
        nloc=declared.nloc,
        complexity=declared.complexity,
        tokens=declared.tokens,
        parameters=declared.parameters,
    )
    owner = classes[-1] if classes else ""
    function._declared = Declared(source, own_name, owner, line, declared.text, byte, declared.code)
    return function


def _held_name(declared_name: str, scope: _Surroundings) -> tuple[str, str]:
    """The name of an accessor or of a function without one, and the part of that which is its own."""
    if declared_name:
        return ".".join((*scope.holders, declared_name)[-_MOST_LABELS:]), declared_name
    if scope.taker.endswith('")'):
        return scope.taker, scope.taker
    if scope.holders:
        name = ".".join(filter(None, (*scope.holders, scope.taker)))
        return name, name
    return ".".join(filter(None, (scope.outer, scope.taker or "(anonymous)"))), ""
