"""The form of a language's table, and the words in which `language_tables` fills it in."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial

from tree_sitter import Node

Namer = Callable[[Node], str]
Test = Callable[[Node], object]
Finder = Callable[[Node], Node | None]

_LONGEST_SPELLING = 400
"""In bytes. A name or a parameter can hold any amount of code, which must not be copied at each level."""
_PADDING = re.compile(r" (?:(?<=[(\[{<] )|(?=[,)\]}]))|, (?=[)\]}])")
_LAST_NAME = re.compile(r"(?<![\w$])([\w$]+[?!]?)(?:(?:::)?<.*>|\[.*\])?$")


def kinds(names: str) -> frozenset[str]:
    return frozenset(names.split())


def spelled(node: Node | None) -> str:
    """A node's text on one line, whatever its layout. It is empty for a missing or a very long node."""
    if node is None or node.end_byte - node.start_byte > _LONGEST_SPELLING:
        return ""
    text = (node.text or b"").decode(errors="backslashreplace")
    if text.isidentifier():
        return text
    return _PADDING.sub("", " ".join(text.split()))


def part(*path: str) -> Finder:
    """Goes down from a node. Each step is a field's name, or else the kind of a child."""

    def find(node: Node) -> Node | None:
        for step in path:
            child = node.child_by_field_name(step)
            if child is None:
                child = next((child for child in node.children if child.type == step), None)
            if child is None:
                return None
            node = child
        return node

    return find


def text_of(*path: str) -> Namer:
    find = part(*path)
    return lambda node: spelled(find(node))


def called(name: str) -> Namer:
    return lambda _: name


def overwriting(pattern: bytes, replacement: bytes) -> Callable[[bytes], bytes]:
    """A `rewrite` that puts a text in the place of each match, and fills it up with spaces."""
    return partial(re.compile(pattern).sub, lambda match: replacement.ljust(len(match[0])))


def always(_: Node) -> bool:
    return True


def never(_: Node) -> bool:
    return False


def first_part(node: Node) -> Node | None:
    return node.named_child(0) if node.named_child_count else None


def only_part(node: Node) -> Node | None:
    return node.named_child(0) if node.named_child_count == 1 else None


def last_name(node: Node | None) -> str:
    """The name in which an expression ends: `c` for `a.b().c`, and `List` for `util.List<T>`."""
    # A chain of calls can be long, but its last link is short.
    while node is not None and node.named_child_count and node.end_byte - node.start_byte > 80:
        node = node.named_child(node.named_child_count - 1)
    found = _LAST_NAME.search(spelled(node))
    return found[1] if found else ""


@dataclass(frozen=True)
class Form:
    """One kind of node that declares a function."""

    name: Namer = field(default=text_of("name"))
    """It gives an empty text for a function without a name."""
    counts: Test = field(default=part("body"))
    """Whether this node is a function. A declaration without a body is none."""
    counts_inside: Test = field(default=always)
    """Whether it is also one where it stands in another function."""
    is_accessor: bool = False
    """Its name, such as `get`, means something only after the name of what holds it."""


@dataclass(frozen=True, eq=False)
class Grammar:
    """What the engine must know of a language. All texts are kinds of node, unless they say otherwise."""

    package: str
    """The end of the name of its package, after `tree_sitter_`."""
    functions: Mapping[str, Form]
    parameter_lists: frozenset[str]
    parameters: frozenset[str]
    branches: frozenset[str]
    """Each adds one to the complexity. A keyword or an operator stands in quotes."""
    strings: frozenset[str]
    """Each is one token, in which white space counts."""
    blocks: frozenset[str]
    """Their children are statements."""
    calls: Mapping[str, Finder]
    """How to find what is called."""
    landmarks: frozenset[str]
    """Tokens that begin or end a function. If the parser could not place one, it has lost its way."""
    loader: str = "language"
    """The package's function that gives the grammar."""
    lone_parameters: frozenset[str] = frozenset()
    """Parameters that are children of the function itself, as in `x => 1`."""
    comments: frozenset[str] = frozenset({"comment"})
    docstrings: Mapping[str, Test] = field(default_factory=dict)
    interpolations: frozenset[str] = frozenset()
    """The children of a string that are code."""
    prose: frozenset[str] = frozenset()
    """Tokens in which white space is only layout."""
    branches_if: Mapping[str, Callable[[Node], int]] = field(default_factory=dict)
    """What a node adds to the complexity, where its kind does not settle that."""
    attributes: frozenset[str] = frozenset()
    trailers: frozenset[str] = frozenset()
    """Parts of a function that can follow its end, as the here-document of `def f = <<~TEXT` does."""
    siblings_join_in: frozenset[str] = frozenset()
    """The nodes in which attributes or trailers are the siblings of a function, and not its children."""
    wrappers: Mapping[str, Finder] = field(default_factory=dict)
    """If what the finder gives is a function, then this node is its declaration, as in `f = () => 1`."""
    classes: Mapping[str, Namer] = field(default_factory=dict)
    holders: Mapping[str, Namer] = field(default_factory=dict)
    """They give their name to the accessors and the nameless functions in them."""
    takers: Mapping[str, Namer] = field(default_factory=dict)
    """They say what a nameless function is given to, as a call does."""
    class_in_name: bool = False
    """Whether a method is called `Class::method`."""
    outer_in_name: bool = False
    """Whether a function in another is called `outer.inner`."""
    indented_blocks: frozenset[str] = frozenset()
    """The blocks that no token ends."""
    macros: Mapping[str, Finder] = field(default_factory=dict)
    """How to find brackets whose content the grammar leaves unparsed, though it declares functions."""
    skipped: frozenset[str] = frozenset()
    """Code that the grammar takes as one token."""
    rewrite: Callable[[bytes], bytes] | None = None
    """Makes a text of the same length that the grammar copes with better. Only the parser sees it."""
    second_try: "Grammar | None" = None
    """What to parse a file with if this grammar finds errors in it."""

    def parameter_nodes(self, function: Node) -> Iterator[Node]:
        # A receiver or a result can look like the parameters, which then are a field.
        lists = function.children_by_field_name("parameters") or function.named_children
        others = [function.child_by_field_name("name"), function.child_by_field_name("body")]
        for child in lists:
            if child.type in self.parameter_lists:
                yield from (node for node in child.named_children if node.type in self.parameters)
            elif child.type in self.lone_parameters and child not in others:
                yield child


def parameter_names(parameter: Node) -> list[str]:
    """The names that one parameter declares: two for Go's `a, b int`. A pattern is one, and so is no name."""
    names = [node for node in parameter.children_by_field_name("name") if _is_name(node)]
    if names:
        return [spelled(name) for name in names]
    for step in ("pattern", "left", "variable_declarator", "identifier", "self"):
        inner = part(step)(parameter)
        if inner is not None:
            return parameter_names(inner) if step != "pattern" else [spelled(inner).removeprefix("...")]
    if parameter.type == "typed_parameter":  # Python's `*rest: int`
        return parameter_names(parameter.named_children[0])
    return [""] if parameter.child_by_field_name("type") else [spelled(parameter)]


def names_in(parameter: Node) -> int:
    """As many as `parameter_names` gives, at less cost."""
    if parameter.child_count < 4:
        return 1
    return max(1, sum(1 for node in parameter.children_by_field_name("name") if _is_name(node)))


def _is_name(node: Node) -> bool:
    return node.type in ("identifier", "simple_identifier", "variable_name")
