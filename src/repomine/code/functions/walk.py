"""Finds and measures the functions in a syntax tree, for any language that has a table.

One walk goes through the tree in the order of the text, and adds what it meets to a few running lists and
counts. When it leaves a function, all that was added since it entered is that function's. It is taken off
again, so a function's figures never include those of the functions inside it.

What a node adds depends on nothing but the node. So it is remembered by the node's kind and text, for
functions and for the largest nodes below a certain size. A new version of a file then costs only what
changed. Names do depend on what stands around a node, so the walk only notes labels, for `naming` to join.

The walk keeps its own stack, since a long sum is a tree as deep as it has terms.
"""

import re
from collections import deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cache, partial
from hashlib import blake2b
from typing import Literal, NamedTuple

from msgspec import Struct
from tree_sitter import Node

from repomine.code.functions import reparsing
from repomine.code.functions.function import UnreadableCode
from repomine.code.functions.grammar import Grammar, names_in, spelled
from repomine.code.functions.recent import RecentValues

DEEPEST = 200
"""How many functions may stand inside one another. Each one's source repeats those of all inside it."""
_DEEPEST_MACRO = 20
"""Each level of macros is parsed again."""
_LARGEST_REMEMBERED = 1024
_MOST_WRAPPERS = 4
_FILLED_LINE = re.compile(rb"\S[^\n]*")
_LIKE_A_FUNCTION = re.compile(rb"\)\s*+(?:\{|=>)")
_ERROR_KIND = 0xFFFF

Role = Literal["class", "holder", "taker"]


class Placed(Struct, gc=False):
    byte: int
    """It counts from the start of what holds the item."""
    item: "Declaration | Label"


class Label(Struct, gc=False):
    """A node that has a part in the names of the functions inside it."""

    role: Role
    text: str
    inner: Sequence[Placed]


class Declaration(Struct, gc=False):
    """A function, apart from its place. Its rows count from its first one, which may be an attribute's."""

    name: str
    is_held: bool
    """Whether its name goes on from those of the holders around it."""
    receiver: str
    parameter_list: str
    parameters: int
    head_row: int
    last_row: int
    nloc: int
    complexity: int
    tokens: int
    text: bytes
    code: bytes
    """A digest of its tree, without comments."""
    inner: Sequence[Placed]


class _Hole(Struct, gc=False):
    """Bytes that add nothing to a function's lines of code."""

    start: int
    end: int
    is_comment: bool


class _NodeSummary(Struct, gc=False):
    """What a node adds to the walk. Places count from the node's start."""

    code: bytes
    tokens: int
    branches: int
    holes: Sequence[_Hole]
    found: Sequence[Placed]


class _Mark(Struct, gc=False):
    """Where the walk entered a node, and how long its lists and how high its counts were then."""

    byte: int
    code: int
    tokens: int
    branches: int
    holes: int
    found: int


class _Spread(NamedTuple):
    """A function that may take several sibling nodes, as with attributes before it."""

    nodes: list[Node]
    path: list[Node]


class _KindIds(NamedTuple):
    ordinary: frozenset[int]
    """The kinds that are only code."""
    branches: frozenset[int]
    special: frozenset[int]
    """The kinds that the table mentions for more than being a branch."""
    only_labelled: frozenset[int]
    marks: dict[int, bytes]
    """What stands for a node of each kind in the code."""


summaries = RecentValues[_NodeSummary](16 << 20)


def declarations_in(grammar: Grammar, data: bytes, root: Node) -> Sequence[Placed]:
    walk = _TreeWalk(grammar, data)
    walk.run(root)
    return walk.found


def too_deep() -> UnreadableCode:
    return UnreadableCode(f"its functions are nested more than {DEEPEST} deep")


def path_to_function(grammar: Grammar, node: Node) -> list[Node] | None:
    """The nodes from a declaration, through its wrappers, to the function. None if it declares none."""
    path = [node]
    for _ in range(_MOST_WRAPPERS):
        kind = node.type
        # A keyword can be spelled as a kind is.
        if kind in grammar.functions and node.is_named:
            return path if grammar.functions[kind].counts(node) else None
        wrapped = grammar.wrappers[kind](node) if kind in grammar.wrappers else None
        if wrapped is None:
            return None
        node = wrapped
        path.append(node)
    return None


def is_comment(grammar: Grammar, node: Node) -> bool:
    """Docstrings are comments here."""
    kind = node.type
    return kind in grammar.comments or (kind in grammar.docstrings and bool(grammar.docstrings[kind](node)))


@cache
def _kind_ids(grammar: Grammar) -> _KindIds:
    language = reparsing.language_of(grammar)
    names = {}
    for kind in range(language.node_kind_count):
        name = language.node_kind_for_id(kind) or ""
        names[kind] = name if language.node_kind_is_named(kind) else f"'{name}'"
    special = {
        *grammar.functions,
        *grammar.wrappers,
        *grammar.comments,
        *grammar.docstrings,
        *grammar.strings,
        *grammar.prose,
        *grammar.branches_if,
        *grammar.attributes,
        *grammar.siblings_join_in,
        *grammar.skipped,
        *grammar.indented_blocks,
        *grammar.macros,
    }
    labelled = {*grammar.classes, *grammar.holders, *grammar.takers}
    names[_ERROR_KIND] = "ERROR"
    mentioned = special | labelled | grammar.branches
    return _KindIds(
        # Some grammars have a token for the end of a line.
        ordinary=frozenset(
            kind for kind, name in names.items() if name not in mentioned and name.strip("'\0 \n")
        ),
        branches=frozenset(kind for kind, name in names.items() if name in grammar.branches),
        special=frozenset(kind for kind, name in names.items() if name in special | labelled),
        only_labelled=frozenset(kind for kind, name in names.items() if name in labelled - special),
        marks={kind: f"\1{name}".encode() for kind, name in names.items()},
    )


class _TreeWalk:
    def __init__(self, grammar: Grammar, data: bytes) -> None:
        self.grammar = grammar
        self.data = data
        self.kinds = _kind_ids(grammar)
        self.pending: list[Node | Callable[[], None]] = []
        """The nodes still to enter, and between them what to do on leaving one. The last comes first."""
        self.code: list[bytes] = []
        self.tokens = 0
        self.branches = 0
        self.holes: list[_Hole] = []
        self.found: list[Placed] = []
        self.depth = 0
        """How many functions the walk is in."""
        self.macros = 0
        self.summarised_until = 0
        """The end of the node whose summary is being made. Nothing inside it is remembered on its own."""
        self.opened: set[int] = set()
        """The ids of the nodes that are already known as part of a declaration."""

    def run(self, root: Node) -> None:
        # This loop sees every node, so it keeps what it needs in local names.
        pending = self.pending
        code = self.code
        ordinary, branches, special, only_labelled, marks = self.kinds
        pending.append(root)
        while pending:
            node = pending.pop()
            if not isinstance(node, Node):
                node()
                continue
            kind = node.kind_id
            if not self.depth:
                self._enter_outside(node, kind)
                continue
            is_leaf = not node.child_count
            if is_leaf and kind in ordinary:
                code.append(marks[kind])
                self.tokens += 1
                continue
            if not is_leaf and node.end_byte > self.summarised_until and self._recall(node):
                continue
            if kind not in ordinary:
                if kind in branches:
                    self.branches += 1
                if kind in only_labelled and not is_leaf:
                    pending.append(partial(self._leave_labelled, node, len(self.found)))
                elif is_leaf or kind in special:
                    self._enter_special(node)
                    continue
            code.append(marks[kind])
            pending += node.children[::-1]

    def _enter_outside(self, node: Node, kind: int) -> None:
        """Outside all functions there is nothing to count, so only what can hold one matters."""
        if not node.child_count:
            if self.grammar.skipped:
                self._refuse_if_skipped(node)
        elif node.end_byte > self.summarised_until and self._recall(node):
            return
        elif kind in self.kinds.special:
            self._enter_special(node)
        else:
            self.pending += node.named_children[::-1]

    def _refuse_if_skipped(self, token: Node) -> None:
        if token.type in self.grammar.skipped and _LIKE_A_FUNCTION.search(
            self.data, token.start_byte, token.end_byte
        ):
            line = self.data.count(b"\n", 0, token.start_byte) + 1
            raise UnreadableCode(f"the parser could not read the branch of a directive at line {line}")

    def _mark(self, node: Node) -> _Mark:
        return _Mark(
            node.start_byte, len(self.code), self.tokens, self.branches, len(self.holes), len(self.found)
        )

    # Remembering

    def _key(self, first: Node, last: Node) -> Hashable:
        """The text lacks the indentation of its first line, so the column stands for that."""
        column = first.start_point.column if self.grammar.indented_blocks else 0
        text = self.data[first.start_byte : last.end_byte]
        return self.grammar, self.depth > 0, last.kind_id, last.descendant_count, column, text

    def _recall(self, node: Node) -> bool:
        """Adds a small node's summary if it is known, and otherwise sees to it that it will be."""
        if node.end_byte - node.start_byte > _LARGEST_REMEMBERED or node.has_error or node.id in self.opened:
            return False
        if self._recall_range(node, node):
            return True
        self.summarised_until = node.end_byte
        return False

    def _recall_range(self, first: Node, last: Node) -> bool:
        if self.macros:  # A summary would hide how deep they go.
            return False
        key = self._key(first, last)
        summary = summaries.get(key)
        if summary is None:
            self.pending.append(partial(self._remember, key, self._mark(first), last.end_byte))
            return False
        byte = first.start_byte
        for placed in summary.found:
            self.found.append(Placed(byte + placed.byte, placed.item))
        if self.depth:
            if summary.code:
                self.code.append(summary.code)
            self.tokens += summary.tokens
            self.branches += summary.branches
            for hole in summary.holes:
                self.holes.append(_Hole(byte + hole.start, byte + hole.end, hole.is_comment))
        return True

    def _remember(self, key: Hashable, mark: _Mark, end: int) -> None:
        summary = _NodeSummary(
            code=b"\0".join(self.code[mark.code :]),
            tokens=self.tokens - mark.tokens,
            branches=self.branches - mark.branches,
            holes=[
                _Hole(hole.start - mark.byte, hole.end - mark.byte, hole.is_comment)
                for hole in self.holes[mark.holes :]
            ],
            found=self._found_since(mark),
        )
        summaries.put(key, summary, 2 * (end - mark.byte) + len(summary.code) + 600)

    def _found_since(self, mark: _Mark) -> list[Placed]:
        return [Placed(placed.byte - mark.byte, placed.item) for placed in self.found[mark.found :]]

    # The nodes that the table mentions

    def _enter_special(self, node: Node) -> None:
        grammar = self.grammar
        kind = node.type
        if kind in grammar.comments or (kind in grammar.docstrings and grammar.docstrings[kind](node)):
            self.holes.append(_Hole(node.start_byte, node.end_byte, is_comment=kind in grammar.comments))
            return
        if kind in grammar.strings:
            self._enter_string(node)
            return
        if node.child_count and node.id not in self.opened:
            if kind in grammar.functions or kind in grammar.wrappers:
                path = path_to_function(grammar, node)
                if path and (not self.depth or grammar.functions[path[-1].type].counts_inside(path[-1])):
                    self._enter_function(_Spread([node], path))
                    return
            if kind in grammar.holders or kind in grammar.takers or kind in grammar.classes:
                self.pending.append(partial(self._leave_labelled, node, len(self.found)))
        if kind in grammar.branches_if:
            self.branches += grammar.branches_if[kind](node)
        if not node.child_count:
            self._enter_special_token(node)
            return
        if kind in grammar.attributes:
            self.pending.append(partial(self._leave_attribute, self._mark(node), node.end_byte))
        self._enter_children(node, kind)

    def _enter_children(self, node: Node, kind: str) -> None:
        grammar = self.grammar
        children = node.children
        if kind not in grammar.indented_blocks:
            self.code.append(self.kinds.marks[node.kind_id])
        elif sum(1 for child in children if not is_comment(grammar, child)) > 1:
            # A single statement is the same code on the line of its head as on a line of its own.
            self.code.append(b"\1(")
            self.pending.append(partial(self.code.append, b"\1)"))
        if kind in grammar.macros:
            children = self._with_macro_parsed(node, kind)
        if kind in grammar.siblings_join_in:
            self.pending += reversed(list(self._with_siblings_joined(children)))
        else:
            self.pending += reversed(children)

    def _enter_special_token(self, node: Node) -> None:
        token = b" ".join(self.data[node.start_byte : node.end_byte].split())
        if token:
            self.code.append(token)
            self.tokens += 1

    def _enter_string(self, string: Node) -> None:
        """Its text is code to the byte, apart from the interpolations, which are walked."""
        self.tokens += 1
        steps: list[Node | Callable[[], None]] = []
        start = string.start_byte
        if self.grammar.interpolations:
            for child in string.named_children:
                if child.type in self.grammar.interpolations:
                    steps += [partial(self._add_text, start, child.start_byte), child]
                    start = child.end_byte
        if steps:
            steps.append(partial(self._add_text, start, string.end_byte))
            self.pending += reversed(steps)
        else:
            self._add_text(start, string.end_byte)

    def _add_text(self, start: int, end: int) -> None:
        self.code.append(b"\2" + self.data[start:end].replace(b"\r\n", b"\n"))

    def _leave_attribute(self, mark: _Mark, end: int) -> None:
        """An attribute is part of a function's code, but not of its figures."""
        self.tokens = mark.tokens
        self.branches = mark.branches
        self.code.append(_squeezed(self._without_holes(mark.byte, end, self.holes[mark.holes :])))
        self.holes[mark.holes :] = [_Hole(mark.byte, end, is_comment=False)]

    def _leave_labelled(self, node: Node, found_before: int) -> None:
        if len(self.found) == found_before:
            return
        role, text = _label_of(self.grammar, node)
        if text:
            mark = self._mark(node)
            mark.found = found_before
            label = Label(role, text, self._found_since(mark))
            self.found[found_before:] = [Placed(mark.byte, label)]

    def _with_macro_parsed(self, macro: Node, kind: str) -> list[Node]:
        brackets = self.grammar.macros[kind](macro)
        inside = reparsing.parse_inside(self.grammar, self.data, brackets) if brackets else None
        if inside is None:
            return macro.children
        self.macros += 1
        if self.macros > _DEEPEST_MACRO:
            raise UnreadableCode(f"its macros are nested more than {_DEEPEST_MACRO} deep")
        self.pending.append(self._leave_macro)
        return [inside if child == brackets else child for child in macro.children]

    def _leave_macro(self) -> None:
        self.macros -= 1

    def _with_siblings_joined(self, children: list[Node]) -> Iterator[Node | Callable[[], None]]:
        grammar = self.grammar
        attributes: list[Node] = []
        rest = deque(children)
        while rest:
            child = rest.popleft()
            if child.type in grammar.attributes or (attributes and child.type in grammar.comments):
                attributes.append(child)
                continue
            trailers = []
            while rest and rest[0].type in grammar.trailers:
                trailers.append(rest.popleft())
            path = path_to_function(grammar, child) if attributes or trailers else None
            if path:
                yield partial(self._enter_function, _Spread([*attributes, child, *trailers], path))
            else:
                yield from (*attributes, child, *trailers)
            attributes = []
        yield from attributes

    # Functions

    def _enter_function(self, function: _Spread) -> None:
        nodes = function.nodes
        first = nodes[0]
        last = nodes[-1]
        # A small declaration of one node has been looked for already.
        is_new = len(nodes) > 1 or last.end_byte - first.start_byte > _LARGEST_REMEMBERED
        if is_new and not any(node.has_error for node in nodes) and self._recall_range(first, last):
            return
        self.depth += 1
        if self.depth > DEEPEST:
            raise too_deep()
        self.opened.update(node.id for node in function.path)
        self.pending.append(partial(self._leave_function, function.path, self._mark(first), last.end_byte))
        self.pending += reversed(nodes)

    def _leave_function(self, path: list[Node], mark: _Mark, nodes_end: int) -> None:
        self.depth -= 1
        self.opened.difference_update(node.id for node in path)
        grammar = self.grammar
        function = path[-1]
        holes = self.holes[mark.holes :]
        end = self._end_without_comments(mark.byte, nodes_end, holes)
        text = self.data[mark.byte : end]
        own_text = self._without_holes(mark.byte, end, holes)
        # The code has the tree's shape and the strings. The text adds how the other tokens are spelled.
        code = b"\0".join([*self.code[mark.code :], _squeezed(own_text)])
        digest = blake2b(code, digest_size=16).digest()
        parameters = list(grammar.parameter_nodes(function))
        name, is_held = _name_of(grammar, path)
        declaration = Declaration(
            name=name,
            is_held=is_held,
            receiver=grammar.classes[function.type](function) if function.type in grammar.classes else "",
            parameter_list=", ".join(spelled(parameter) or "..." for parameter in parameters),
            parameters=sum(map(names_in, parameters)),
            head_row=own_text.count(b"\n", 0, len(own_text) - len(own_text.lstrip())),
            last_row=text.count(b"\n"),
            nloc=len(_FILLED_LINE.findall(own_text)),
            complexity=1 + self.branches - mark.branches,
            tokens=self.tokens - mark.tokens,
            text=text,
            code=digest,
            inner=self._found_since(mark),
        )
        self.code[mark.code :] = [digest]
        self.tokens = mark.tokens
        self.branches = mark.branches
        # The comments that were cut off its end are holes of what is around it.
        after = [hole for hole in holes if hole.start >= end]
        self.holes[mark.holes :] = [_Hole(mark.byte, end, is_comment=False), *after]
        self.found[mark.found :] = [Placed(mark.byte, declaration)]

    def _end_without_comments(self, start: int, end: int, holes: list[_Hole]) -> int:
        """Where no token ends a function, its node can take in the blank lines and comments below it."""
        end = self._end_of_text(start, end)
        for hole in reversed(holes):
            if not hole.is_comment or hole.end < end:
                break
            before = self._end_of_text(start, hole.start)
            if b"\n" not in self.data[before : hole.start]:
                break
            end = before
        return end

    def _end_of_text(self, start: int, end: int) -> int:
        while end > start and self.data[end - 1 : end].isspace():
            end -= 1
        return end

    def _without_holes(self, start: int, end: int, holes: list[_Hole]) -> bytes:
        """The text with only the line breaks of each hole left."""
        parts = []
        for hole in holes:
            if hole.start >= end:
                break
            parts.append(self.data[start : hole.start])
            parts.append(b"\n" * self.data.count(b"\n", hole.start, hole.end))
            start = hole.end
        parts.append(self.data[start:end])
        return b"".join(parts)


def _squeezed(text: bytes) -> bytes:
    return text.translate(None, b" \t\r\f").replace(b"\\\n", b"").replace(b"\n", b"")


def _label_of(grammar: Grammar, node: Node) -> tuple[Role, str]:
    kind = node.type
    if kind in grammar.classes:
        return "class", grammar.classes[kind](node)
    if kind in grammar.holders:
        return "holder", grammar.holders[kind](node)
    return "taker", grammar.takers[kind](node)


def _name_of(grammar: Grammar, path: list[Node]) -> tuple[str, bool]:
    """The name that a declaration gives, and whether that goes on from the holders around it."""
    function = path[-1]
    form = grammar.functions[function.type]
    name = form.name(function)
    if name and not form.is_accessor:
        return name, False
    holders = [grammar.holders[node.type](node) for node in path if node.type in grammar.holders]
    return ".".join(filter(None, [*holders[-1:], name])), True
