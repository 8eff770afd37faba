"""The reader of the languages that have a table.

A grammar lacks some of what a compiler takes, so a tree may have errors. The parser mostly passes over a few
tokens and goes on, which does no harm. If it could not place a token that begins or ends a function, though,
then functions may be missing or run into each other, and the file is refused.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

from tree_sitter import Node, Tree

from repomine.code.functions import naming, reparsing, walk
from repomine.code.functions.function import CodeFile, Function, Outline, UnreadableCode
from repomine.code.functions.grammar import Grammar, last_name, parameter_names
from repomine.code.functions.language_tables import grammar_of

_LONGEST_ERROR = 4096
"""In bytes. A parser that passes over more is lost, whatever it passes over."""
_LONE_RETURN = re.compile(rb"\r(?!\n)")


class TreeFile(CodeFile):
    def __init__(self, data: bytes, language: str, path: str) -> None:
        super().__init__(data)
        self._language = language
        self._path = path

    def functions(self) -> list[Function]:
        grammar, data, tree = _parsed(self._language, self._path, self.data)
        lost = _lost_at(grammar, tree)
        if lost is not None:
            line = data.count(b"\n", 0, lost) + 1
            raise UnreadableCode(f"the parser of {self._language} lost its way at line {line}")
        return naming.named(grammar, self, data, walk.declarations_in(grammar, data, tree.root_node))

    def code_of(self, function: Function) -> bytes:
        return function._declared.code

    def outline_of(self, function: Function) -> Outline:
        grammar, data, tree = _parsed(self._language, self._path, self.data)
        start = function._declared.start_byte
        node = _function_at(grammar, data, tree.root_node, start, start + len(function.text))
        names = [name for parameter in grammar.parameter_nodes(node) for name in parameter_names(parameter)]
        calls, statements = _contents(grammar, data, node)
        return Outline(parameters=tuple(names), calls=tuple(calls), statements=tuple(statements))


@lru_cache(4)  # The outlines of several functions of one file are often asked for in a row.
def _parsed(language: str, path: str, data: bytes) -> tuple[Grammar, bytes, Tree]:
    grammar = grammar_of(language, path)
    assert grammar
    if b"\r" in data:
        data = _LONE_RETURN.sub(b"\n", data)
    tree = reparsing.parse(grammar, path, data)
    if tree.root_node.has_error and grammar.second_try:
        other = reparsing.parse(grammar.second_try, path, data)
        is_only_readable = _lost_at(grammar, tree) is not None and _lost_at(grammar.second_try, other) is None
        if is_only_readable or not other.root_node.has_error:
            return grammar.second_try, data, other
    return grammar, data, tree


def forget() -> None:
    """Forgets all that was read before, as if this were a new process."""
    _parsed.cache_clear()
    reparsing.latest.clear()
    walk.summaries.clear()


def _lost_at(grammar: Grammar, tree: Tree) -> int | None:
    return min(_misplaced_landmarks(grammar, tree.root_node), default=None)


def _misplaced_landmarks(grammar: Grammar, root: Node) -> Iterator[int]:
    """The offsets of those that the parser passed over or had to make up, and of long errors."""
    landmarks = {landmark.encode() for landmark in grammar.landmarks}
    pending = [root] if root.has_error else []
    while pending:
        node = pending.pop()
        if node.is_missing and node.type in grammar.landmarks:
            yield node.start_byte
        if node.is_error and node.end_byte - node.start_byte > _LONGEST_ERROR:
            yield node.start_byte
        for child in node.children:
            if child.has_error:
                pending.append(child)
            if node.is_error and not child.child_count and child.text in landmarks:
                yield child.start_byte


def _function_at(grammar: Grammar, data: bytes, root: Node, start: int, end: int) -> Node:
    """The outermost function that lies in a declaration's bytes."""
    node = root
    while True:
        path = walk.path_to_function(grammar, node) if node.start_byte >= start else None
        if path:
            return path[-1]
        brackets = grammar.macros[node.type](node) if node.type in grammar.macros else None
        inside = reparsing.parse_inside(grammar, data, brackets) if brackets else None
        child = inside or node.first_child_for_byte(end - 1)
        while child and child.type in grammar.trailers and child.start_byte >= start:
            child = child.prev_sibling
        assert child
        node = child


def _contents(grammar: Grammar, data: bytes, function: Node) -> tuple[list[str], list[tuple[str, ...]]]:
    """The calls and the statements of a function. A body that is only an expression is one statement."""
    parts = [child for child in function.children if child.is_named and not walk.is_comment(grammar, child)]
    if not parts:
        return [], []
    body = function.child_by_field_name("body") or function.child_by_field_name("block") or parts[-1]
    if body == function.child_by_field_name("name") or body.type in grammar.parameter_lists:
        return [], []
    calls = []
    statements: list[list[str]] = [[]]
    # Each entry has the nodes that are left of one level, where their tokens go, and whether it is a block.
    levels = [(iter([body]), statements[0], False)]
    while levels:
        rest, tokens, is_block = levels[-1]
        for node in rest:
            kind = node.type
            if kind in grammar.comments or (kind in grammar.docstrings and walk.is_comment(grammar, node)):
                continue
            if is_block:
                tokens = []
                statements.append(tokens)
            if kind in grammar.calls and node.is_named:
                callee = grammar.calls[kind](node)
                if callee:
                    calls.append((callee.end_byte, last_name(callee)))
            if not node.child_count:
                tokens.append(_token(data, node))
                continue
            if kind in grammar.strings:
                tokens.append(_token(data, node))
                inner = [child for child in node.children if child.type in grammar.interpolations]
                levels.append((iter(inner), [], False))  # Only for their calls.
            elif kind in grammar.blocks:
                levels.append((iter(node.named_children), tokens, True))
            else:
                levels.append((iter(node.children), tokens, False))
            break
        else:
            levels.pop()
    if statements[0] in (["{", "}"], ["do", "end"]):
        statements[0].clear()
    filled = [tuple(filter(None, tokens)) for tokens in statements]
    return [name for _, name in sorted(calls) if name], list(filter(None, filled))


def _token(data: bytes, node: Node) -> str:
    return data[node.start_byte : node.end_byte].decode(errors="backslashreplace").strip()
