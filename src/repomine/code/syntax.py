"""Tree-sitter's parsers and queries, with grammars that come as ordinary packages.

TypeScript has two grammars: only `.tsx` files have JSX, and only the others have casts such as `<T>x`. A
query is checked against one of them, and in a file of the other only the patterns that fit there are run.
"""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib import import_module
from itertools import pairwise
from types import ModuleType
from typing import TYPE_CHECKING, NamedTuple

from repomine.code import predicates
from repomine.code.languages import extensions, globs_of, languages_version
from repomine.errors import UsageError, missing_extra

if TYPE_CHECKING:
    import tree_sitter

GRAMMARS = {
    "C": "c",
    "C#": "c_sharp",
    "C++": "cpp",
    "Go": "go",
    "Java": "java",
    "JavaScript": "javascript",
    "Kotlin": "kotlin",
    "PHP": "php",
    "Python": "python",
    "Ruby": "ruby",
    "Rust": "rust",
    "Scala": "scala",
    "Shell": "bash",
    "Swift": "swift",
    "TypeScript": "typescript",
}
"""By language, the end of the name of its package."""


class _CompiledQuery(NamedTuple):
    query: "tree_sitter.Query"
    predicates_by_pattern: list[list[predicates.Predicate]]


def parse(text: str, language: str, name: str) -> "tree_sitter.Tree":
    grammar = _grammar(language, tsx=name.lower().endswith(".tsx"))
    parser: tree_sitter.Parser = _module("tree_sitter").Parser(grammar)
    # From text, so that every node's text is UTF-8.
    return parser.parse(text.encode())


@dataclass(frozen=True)
class Query:
    """A tree-sitter query for one language. A mistake in it raises `UsageError` at once.

    language: the language's name, such as `python`.
    text: the query.
    """

    language: str
    text: str

    def __post_init__(self) -> None:
        object.__setattr__(self, "language", _language_named(self.language))
        if not _compiled(self._own_grammar, self.text).query.capture_count:
            raise UsageError("the query captures nothing; name a node, as in (comment) @comment")

    @property
    def _needs_jsx(self) -> bool:
        return self.language == "TypeScript" and bool(re.search(r"\(\s*jsx_", self.text))

    @property
    def _own_grammar(self) -> "tree_sitter.Language":
        return _grammar(self.language, tsx=self._needs_jsx)

    @property
    def globs(self) -> tuple[str, ...]:
        """Globs for the files that it can match."""
        plain_grammar = _grammar(self.language, tsx=False)
        if _fitting(self._own_grammar, self.text, plain_grammar):
            return globs_of(self.language)
        return extensions("tsx")

    @property
    def version(self) -> str:
        """The versions of the parser and the grammar, for `rm.task(version=...)`."""
        from importlib.metadata import version

        grammar = f"tree-sitter-{GRAMMARS[self.language]}"
        return f"tree-sitter {version('tree-sitter')}, {grammar} {version(grammar)}, {languages_version()}"

    def matches(self, tree: "tree_sitter.Tree") -> "list[dict[str, list[tree_sitter.Node]]]":
        """Find the matches in a `Blob.syntax`. Each is a dict from a capture's name to its nodes."""
        text = _fitting(self._own_grammar, self.text, tree.language)
        if not text:
            return []
        compiled = _compiled(tree.language, text)
        cursor = _module("tree_sitter").QueryCursor(compiled.query)
        return [
            captures
            for pattern, captures in cursor.matches(tree.root_node)
            if all(predicate.holds(captures) for predicate in compiled.predicates_by_pattern[pattern])
        ]


def _language_named(name: str) -> str:
    """A user may give a language's name or its package's, in any letter case."""
    if name.lower() == "csharp":
        return "C#"
    for language, package in GRAMMARS.items():
        if name.lower() in (language.lower(), package):
            return language
    raise UsageError(f"there is no grammar for {name!r}; there are {', '.join(GRAMMARS)}")


@cache
def _grammar(language: str, *, tsx: bool) -> "tree_sitter.Language":
    library = _module("tree_sitter")
    package = GRAMMARS[language]
    module = _module(f"tree_sitter_{package}")
    # A package with several grammars has a function for each.
    dialect = "tsx" if tsx else package
    load = getattr(module, "language", None) or getattr(module, f"language_{dialect}")
    grammar: tree_sitter.Language = library.Language(load())
    return grammar


@lru_cache(maxsize=64)
def _compiled(grammar: "tree_sitter.Language", text: str) -> _CompiledQuery:
    library = _module("tree_sitter")
    try:
        query: tree_sitter.Query = library.Query(grammar, predicates.disarmed(text))
    except library.QueryError as error:
        raise UsageError(f"the query does not fit the grammar (rows count from 0): {error}") from None
    return _CompiledQuery(query, [predicates.in_pattern(pattern) for pattern in _patterns(query, text)])


def _patterns(query: "tree_sitter.Query", text: str) -> list[str]:
    """The text of each of a query's patterns."""
    data = text.encode()
    starts = [query.start_byte_for_pattern(pattern) for pattern in range(query.pattern_count)]
    return [data[start:end].decode() for start, end in pairwise([*starts, len(data)])]


@lru_cache(maxsize=64)
def _fitting(own: "tree_sitter.Language", text: str, grammar: "tree_sitter.Language") -> str:
    """Those patterns of a query for the grammar `own` that can match in `grammar`."""
    if grammar == own:
        return text
    dialects = {_grammar("TypeScript", tsx=False), _grammar("TypeScript", tsx=True)}
    if {own, grammar} != dialects:
        return text
    fitting = []
    for pattern in _patterns(_compiled(own, text).query, text):
        with suppress(UsageError):
            _compiled(grammar, pattern)
            fitting.append(pattern)
    return "".join(fitting)


def _module(name: str) -> ModuleType:
    try:
        return import_module(name)
    except ModuleNotFoundError:
        raise missing_extra(f"syntax trees need the package {name.replace('_', '-')}", "syntax") from None
