"""The literals that a `setup.py` hands to `setup()`. It is never run.

Each statement is parsed alone, so that Python 2 elsewhere in the file does no harm. Conditions are not
judged, just as markers are not: a name stands for all that any branch puts into it.

Reading has two passes. The first collects, for each name, every expression that is assigned or added to it,
so that `deps.append("a")` counts as the further value `["a"]`. The second starts at the arguments of
`setup()`, and takes them apart through those names, down to strings. What is no literal is reported as
unread.
"""

import ast
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator

from repomine.code.packages import pypi
from repomine.code.packages.entries import DefinedPackage, Entries, Malformed, Unread, decoded

MAX_STEPS = 100_000
"""Values that are looked at. Names can refer to one another, so there can be far more than the file has."""

_TOKEN = re.compile(
    r"""#[^\n]*+|\\\n|[][(){}\n]"""  # A comment, a joined line, a bracket or a line break.
    r"""|('''|\"\"\")(?:\\.|(?!\1).)*+\1?"""  # A string in triple quotes.
    r"""|(['"])(?:\\.|(?!\2)[^\n])*+\2?""",  # Any other string.
    re.DOTALL,
)
_CLAUSE = re.compile(r"(?:else|try|finally|except\b[^:\n]*+)\s*:\s*|el(?=if\b)")
"""The start of a line that cannot be parsed without the rest of its compound statement."""
_ABOUT_REQUIREMENTS = re.compile(r"setup\s*\(|(?i:requires?\b|deps\b)")
_COLLECTING = ("list", "tuple", "set", "frozenset", "sorted")
_CHARACTERS_TO_A_STEP = 16

_KeyAndValue = tuple[str | None, ast.expr]
"""A key of a dict and its value. Without a key, it is what could not be taken apart."""


def read(data: bytes) -> Entries:
    script = _SetupScript()
    for line, text in _statements("\n".join(decoded(data).splitlines())):
        statement = text.lstrip()
        clause = _CLAUSE.match(statement)
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = _parse(statement[clause.end() :] if clause else statement)
        except (SyntaxError, MemoryError):
            is_message = statement.startswith(("print", "raise"))
            if not is_message and _ABOUT_REQUIREMENTS.search(statement):
                first_line = statement.splitlines()[0]
                yield Malformed(f"line {line}: {first_line[:100]!r} cannot be parsed")
            continue
        ast.increment_lineno(tree, line - 1)
        script.add(tree, is_top_level=statement == text)
    yield from _distinct(script.declared())


def _distinct(entries: Entries) -> Entries:
    seen: set[object] = set()
    for entry in entries:
        identity = str(entry) if isinstance(entry, Malformed) else entry
        if identity not in seen:
            seen.add(identity)
            yield entry


def _statements(text: str) -> Iterator[tuple[int, str]]:
    """Each logical line, and the number of the line on which it starts."""
    start = 0
    line = 1
    depth = 0
    for match in _TOKEN.finditer(text + "\n"):
        token = match[0]
        if token in ("(", "[", "{"):
            depth += 1
        elif token in (")", "]", "}"):
            depth = max(0, depth - 1)
        elif token == "\n" and depth == 0:
            statement = text[start : match.start()]
            yield line, statement
            start = match.end()
            line += statement.count("\n") + 1
    yield line, text[start:]


def _parse(statement: str) -> ast.Module:
    try:
        return ast.parse(statement)
    except IndentationError:  # It is the head of a block.
        return ast.parse(statement + "\n pass")


def _mentions(expression: ast.expr, name: str) -> bool:
    return any(isinstance(node, ast.Name) and node.id == name for node in ast.walk(expression))


class _SetupScript:
    def __init__(self) -> None:
        self._values: defaultdict[str, list[ast.expr]] = defaultdict(list)
        """For each name, all that it may hold."""
        self._calls: list[ast.Call] = []
        self._steps = 0
        self._looking_up: set[ast.expr] = set()
        """The subscripts that are being worked out, since a dict can refer to itself."""

    def add(self, tree: ast.Module, is_top_level: bool) -> None:
        # Only an assignment that surely runs replaces what its name held before.
        certain = set(tree.body) if is_top_level else set()
        for node in ast.walk(tree):
            match node:
                case ast.Assign(targets, value):
                    for target in targets:
                        self._bind(target, value, replaces=node in certain)
                case ast.AnnAssign(target, _, ast.expr() as value):
                    self._bind(target, value, replaces=node in certain)
                case ast.AugAssign(target, ast.Add() | ast.BitOr(), value):
                    self._bind(target, value)
                case ast.Call(ast.Name("setup") | ast.Attribute(_, "setup")):
                    self._calls.append(node)
                case ast.Call(ast.Attribute(target, "append" | "insert" | "add"), [*_, value]):
                    self._bind(target, ast.List([value]))
                case ast.Call(ast.Attribute(target, "extend"), [value]):
                    self._bind(target, value)
                case ast.Call(ast.Attribute(target, "update"), values, keywords):
                    self._bind(target, ast.Call(ast.Name("dict"), values, keywords))
                case ast.Call(ast.Attribute(target, "setdefault"), [key, value]):
                    self._bind(target, ast.Dict([key], [value]))
                case ast.Call(ast.Attribute(target, "remove" | "clear")):
                    # The call is no literal, so the name will be reported as unread.
                    self._bind(target, node)

    def _bind(self, target: ast.expr, value: ast.expr, replaces: bool = False) -> None:
        match target:
            case ast.Name(name):
                if replaces and not _mentions(value, name):
                    self._values.pop(name, None)
                self._values[name].append(value)
            case ast.Subscript(whole, ast.Constant(int()) | ast.Slice()):
                self._bind(whole, ast.List([value]))
            case ast.Subscript(whole, key) | ast.Call(ast.Attribute(whole, "setdefault"), [key, _]):
                self._bind(whole, ast.copy_location(ast.Dict([key], [value]), target))

    def declared(self) -> Entries:
        for call in self._calls:
            arguments = ast.Call(ast.Name("dict"), [], call.keywords)
            for keyword, value in self._pairs(arguments, set()):
                if keyword is None:
                    yield self._unread("the arguments of setup()", value)
                elif keyword in pypi.SETUP_KEYWORDS:
                    yield from self._listed(value, pypi.SETUP_KEYWORDS[keyword], keyword)
                elif keyword == "extras_require":
                    yield from self._extras(value)
                elif keyword == "name":
                    yield from self._defined(value)

    def _defined(self, node: ast.expr) -> Entries:
        for choice in self._choices(node, set()):
            if isinstance(choice, ast.Constant) and isinstance(choice.value, str):
                yield DefinedPackage(ecosystem="pypi", package=choice.value)

    def _extras(self, node: ast.expr) -> Entries:
        for extra, wanted in self._pairs(node, set()):
            if extra is None:
                yield self._unread("extras_require", wanted)
                continue
            # An extra with a marker and no name is how conditions used to be written.
            scope = "runtime" if extra.startswith(":") else "optional"
            yield from self._listed(wanted, scope, "extras_require")

    def _listed(self, node: ast.expr, scope: str, keyword: str) -> Entries:
        for item in self._items(node, set()):
            if isinstance(item, ast.Constant) and isinstance(item.value, str):
                self._step(len(item.value) // _CHARACTERS_TO_A_STEP)
                yield from pypi.listed(item.value, scope, keyword)
            else:
                yield self._unread(keyword, item)

    def _step(self, count: int = 1) -> None:
        self._steps += count
        if self._steps > MAX_STEPS:
            raise Malformed(f"its names stand for more than the limit of {MAX_STEPS:,} values")

    def _choices(self, node: ast.expr, seen: set[object]) -> Iterator[ast.expr]:
        """What an expression can stand for, through names, conditions and keys.

        `seen` has the names and subscripts that were followed already. Each counts only once.
        """
        self._step()
        match node:
            case ast.Name(name) if name in self._values:
                values = [] if name in seen else self._values[name]
                seen.add(name)
            case ast.IfExp(_, if_true, if_false):
                values = [if_true, if_false]
            case ast.Subscript(whole, ast.Constant(str(wanted))) if node not in self._looking_up:
                self._looking_up.add(node)
                values = [value for key, value in self._pairs(whole, set()) if key == wanted]
                self._looking_up.remove(node)
                if node in seen:
                    return
                seen.add(node)
                if not values:
                    yield node
            case ast.Constant(None):
                return
            case _:
                yield node
                return
        for value in values:
            yield from self._choices(value, seen)

    def _items(self, node: ast.expr, seen: set[object]) -> Iterator[ast.expr]:
        """The elements of what should be a list, however it is nested and joined."""
        for choice in self._choices(node, seen):
            match choice:
                case ast.List(parts) | ast.Tuple(parts) | ast.Set(parts):
                    pass
                case ast.Call(ast.Name(name), parts, []) if name in _COLLECTING:
                    pass
                case ast.Starred(part):
                    parts = [part]
                case ast.BinOp(left, ast.Add() | ast.BitOr(), right) if not self._is_text(choice):
                    parts = [left, right]
                case ast.Call(ast.Attribute(ast.Constant(str(text)), "split"), [], []):
                    parts = [ast.Constant(word) for word in text.split()]
                case ast.Call(ast.Attribute(ast.Constant(str(text)), "splitlines"), [], []):
                    parts = [ast.Constant(line) for line in text.splitlines()]
                case _:
                    yield choice
                    continue
            for part in parts:
                yield from self._items(part, seen)

    def _is_text(self, node: ast.expr) -> bool:
        """Whether `+` joins pieces of one requirement here, and not lists."""
        if isinstance(node, ast.BinOp):
            return self._is_text(node.right) or self._is_text(node.left)
        choices = self._choices(node, set())
        return any(isinstance(choice, ast.Constant | ast.JoinedStr) for choice in choices)

    def _pairs(self, node: ast.expr, seen: set[object]) -> Iterator[_KeyAndValue]:
        """The items of what should be a dict. A key that is computed is given as an empty one."""
        for choice in self._choices(node, seen):
            # A part without a key is another dict that is merged in, as by `**`.
            parts: list[tuple[ast.expr | None, ast.expr]]
            match choice:
                case ast.Dict(keys, values):
                    parts = list(zip(keys, values, strict=True))
                case ast.Call(ast.Name("dict"), others, keywords):
                    parts = [(None, other) for other in others]
                    for keyword in keywords:
                        name = ast.Constant(keyword.arg) if keyword.arg else None
                        parts.append((name, keyword.value))
                case ast.BinOp(left, ast.BitOr(), right):
                    parts = [(None, left), (None, right)]
                case _:
                    yield None, choice
                    continue
            self._step(len(parts))
            for key, value in parts:
                if key is None:
                    yield from self._pairs(value, seen)
                elif isinstance(key, ast.Constant):
                    yield str(key.value), value
                else:
                    yield "", value

    def _unread(self, what: str, node: ast.expr) -> Unread:
        line = f"line {node.lineno}: " if hasattr(node, "lineno") else ""  # Nodes that we made have none.
        code = ast.unparse(node)
        self._step(len(code) // _CHARACTERS_TO_A_STEP)
        return Unread(f"{line}{what}: {code[:100]!r} is not a literal, and setup.py is never run")
