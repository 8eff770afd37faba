"""Parses a file by editing the tree of its last version, which costs far less than parsing it afresh.

The edits need no diff. What two versions share at both ends is trimmed. If a stretch from the middle of the
rest occurs in both, it splits the edit in two, and so on. Any such edits are right, and small ones are fast.

How the parser recovers from an error depends on the tree that it was given. So a tree with errors is always
made afresh and never edited, and no tree depends on the versions that were parsed before.
"""

from collections.abc import Callable, Iterator
from functools import cache
from importlib import import_module
from itertools import count
from time import thread_time
from typing import NamedTuple

from tree_sitter import Language, Node, Parser, Point, Range, Tree

from repomine.code.functions.grammar import Grammar
from repomine.code.functions.recent import RecentValues

_ANCHOR = 48
"""How many bytes must be equal to split an edit."""
_MOST_SPLITS = 6
"""How often an edit is halved, at most."""
_SECONDS = 1
_SECONDS_PER_BYTE = 20e-6
"""The parser's time for a file. Source takes about a hundredth of it."""
_ALWAYS_IN_TIME = 6 << 10
"""A file of no more bytes is not watched."""
_REPORTS_PER_LOOK = 8
"""The parser reports too often to look at the clock each time."""
_CHUNK = 1024
"""It is small because a node's `text` copies a whole chunk."""


class _Parsed(NamedTuple):
    data: bytes
    tree: Tree


class _ByteEdit(NamedTuple):
    old_start: int
    old_end: int
    new_start: int
    new_end: int


latest = RecentValues[_Parsed](2 << 20)
"""By grammar and path. The size is in bytes of source, and a tree takes some thirty times that."""


@cache
def language_of(grammar: Grammar) -> Language:
    package = import_module(f"tree_sitter_{grammar.package}")
    return Language(getattr(package, grammar.loader)())


@cache
def _parser(grammar: Grammar) -> Parser:
    return Parser(language_of(grammar))


def parse(grammar: Grammar, path: str, data: bytes) -> Tree:
    """The path only says which earlier file is probably much like this one."""
    data = data.replace(b"\0", b"?")  # A string may hold one, but to most grammars it is the end of the file.
    if grammar.rewrite:
        data = grammar.rewrite(data)
    earlier = latest.get((grammar, path))
    tree = None
    if earlier is not None and not earlier.tree.root_node.has_error:
        tree = _parse_in_time(_parser(grammar), data, _edited(earlier, data))
    if tree is None or tree.root_node.has_error:
        tree = _parse_in_time(_parser(grammar), data)
    latest.put((grammar, path), _Parsed(data, tree), len(data) + 200)
    return tree


def parse_inside(grammar: Grammar, data: bytes, brackets: Node) -> Node | None:
    """Parses what stands between two brackets as if it were a file. None if it is no such code."""
    opening = brackets.children[0]
    closing = brackets.children[-1]
    inside = Range(opening.end_point, closing.start_point, opening.end_byte, closing.start_byte)
    root = _parse_in_time(Parser(language_of(grammar), included_ranges=[inside]), data).root_node
    return None if root.has_error else root


def _parse_in_time(parser: Parser, data: bytes, edited: Tree | None = None) -> Tree:
    """On some texts that are no code, the parser's time grows with the square of their size.

    A faster machine might finish, so running out of time is no `UnreadableCode`.
    """
    if len(data) <= _ALWAYS_IN_TIME:
        return parser.parse(data, edited) if edited else parser.parse(data)
    view = memoryview(data)
    deadline = thread_time() + _SECONDS + _SECONDS_PER_BYTE * len(data)
    reports = count(1)

    def read(offset: int, _: Point) -> memoryview:
        return view[offset : offset + _CHUNK]

    def is_late(offset: int, has_error: bool) -> bool:
        return next(reports) % _REPORTS_PER_LOOK == 0 and thread_time() > deadline

    try:
        if edited:
            return parser.parse(read, edited, progress_callback=is_late)
        return parser.parse(read, progress_callback=is_late)
    except ValueError:
        raise TimeoutError("the parser did not come to an end in its time") from None
    finally:
        parser.reset()  # Or else it would go on from where it was stopped.


def _edited(earlier: _Parsed, new: bytes) -> Tree:
    old = earlier.data
    tree = earlier.tree.copy()
    for edit in _edits(old, new, _ByteEdit(0, len(old), 0, len(new)), _MOST_SPLITS):
        # The edits before this one are made, so up to its start the tree fits the new text.
        start = Point(
            new.count(b"\n", 0, edit.new_start), edit.new_start - new.rfind(b"\n", 0, edit.new_start) - 1
        )
        tree.edit(
            start_byte=edit.new_start,
            old_end_byte=edit.new_start + edit.old_end - edit.old_start,
            new_end_byte=edit.new_end,
            start_point=start,
            old_end_point=_after(start, old[edit.old_start : edit.old_end]),
            new_end_point=_after(start, new[edit.new_start : edit.new_end]),
        )
    return tree


def _after(start: Point, text: bytes) -> Point:
    row, column = start
    line_breaks = text.count(b"\n")
    if line_breaks:
        return Point(row + line_breaks, len(text) - text.rfind(b"\n") - 1)
    return Point(row, column + len(text))


def _edits(old: bytes, new: bytes, within: _ByteEdit, splits: int) -> Iterator[_ByteEdit]:
    old_start, old_end, new_start, new_end = _trimmed(old, new, within)
    length = old_end - old_start
    if splits and length > 4 * _ANCHOR:
        for quarters in (2, 1, 3):
            in_old = old_start + length * quarters // 4
            anchor = old[in_old : in_old + _ANCHOR]
            in_new = new.find(anchor, new_start, new_end)
            if in_new >= 0 and new.find(anchor, in_new + 1, new_end) < 0:
                yield from _edits(old, new, _ByteEdit(old_start, in_old, new_start, in_new), splits - 1)
                yield from _edits(old, new, _ByteEdit(in_old, old_end, in_new, new_end), splits - 1)
                return
    if length or new_start < new_end:
        yield _ByteEdit(old_start, old_end, new_start, new_end)


def _trimmed(old: bytes, new: bytes, edit: _ByteEdit) -> _ByteEdit:
    old_start, old_end, new_start, new_end = edit
    view = memoryview(old)
    shorter = min(old_end - old_start, new_end - new_start)
    head = _longest(shorter, lambda size: new.startswith(view[old_start : old_start + size], new_start))
    tail = _longest(shorter - head, lambda size: new.endswith(view[old_end - size : old_end], 0, new_end))
    return _ByteEdit(old_start + head, old_end - tail, new_start + head, new_end - tail)


def _longest(limit: int, is_shared: Callable[[int], bool]) -> int:
    shared = 0
    while shared < limit:
        middle = (shared + limit + 1) // 2
        if is_shared(middle):
            shared = middle
        else:
            limit = middle - 1
    return shared
