"""Tree-sitter's parsers and queries, with grammars that come as ordinary packages."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib import import_module
from itertools import pairwise
from types import ModuleType
from typing import TYPE_CHECKING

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


def parse(text: str, language: str, name: str) -> "tree_sitter.Tree":
    # From text, so that every node's text is UTF-8.
    parser: tree_sitter.Parser = _module("tree_sitter").Parser(
        _grammar(language, name.lower().endswith(".tsx"))
    )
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
        names = {
            name.lower(): language for language, package in GRAMMARS.items() for name in (language, package)
        }
        names["csharp"] = "C#"
        if self.language.lower() not in names:
            raise UsageError(f"there is no grammar for {self.language!r}; there are {', '.join(GRAMMARS)}")
        object.__setattr__(self, "language", names[self.language.lower()])
        if not _compiled(self._own_grammar, self.text)[0].capture_count:
            raise UsageError("the query captures nothing; name a node, as in (comment) @comment")

    @property
    def _needs_jsx(self) -> bool:
        return self.language == "TypeScript" and bool(re.search(r"\(\s*jsx_", self.text))

    @property
    def _own_grammar(self) -> "tree_sitter.Language":
        return _grammar(self.language, self._needs_jsx)

    @property
    def globs(self) -> tuple[str, ...]:
        """Globs for the files that it can match."""
        plain = _fitting(self._own_grammar, self.text, _grammar(self.language, False))
        return globs_of(self.language) if plain else extensions("tsx")

    @property
    def version(self) -> str:
        """The versions of the parser and the grammar, for `rm.task(version=...)`."""
        from importlib.metadata import version

        grammar = f"tree-sitter-{GRAMMARS[self.language]}"
        return f"tree-sitter {version('tree-sitter')}, {grammar} {version(grammar)}, {languages_version()}"

    def matches(self, tree: "tree_sitter.Tree") -> "list[dict[str, list[tree_sitter.Node]]]":
        """Find the matches in a `Blob.syntax`. Each is a dict from a capture's name to its nodes."""
        if not (text := _fitting(self._own_grammar, self.text, tree.language)):
            return []
        compiled, conditions = _compiled(tree.language, text)
        return [
            captures
            for pattern, captures in _module("tree_sitter").QueryCursor(compiled).matches(tree.root_node)
            if all(condition.holds(captures) for condition in conditions[pattern])
        ]


@cache
def _grammar(language: str, tsx: bool) -> "tree_sitter.Language":
    package, library = GRAMMARS[language], _module("tree_sitter")
    module = _module(f"tree_sitter_{package}")
    load = getattr(module, "language", None) or getattr(module, f"language_{'tsx' if tsx else package}")
    grammar: tree_sitter.Language = library.Language(load())
    return grammar


@lru_cache(maxsize=64)
def _compiled(
    grammar: "tree_sitter.Language", text: str
) -> "tuple[tree_sitter.Query, list[list[predicates.Predicate]]]":
    """The query, and the predicates of each of its patterns."""
    library = _module("tree_sitter")
    try:
        compiled: tree_sitter.Query = library.Query(grammar, predicates.disarmed(text))
    except library.QueryError as error:
        raise UsageError(f"the query does not fit the grammar (rows count from 0): {error}") from None
    return compiled, list(map(predicates.of, _patterns(compiled, text)))


def _patterns(compiled: "tree_sitter.Query", text: str) -> list[str]:
    data = text.encode()
    starts = [compiled.start_byte_for_pattern(pattern) for pattern in range(compiled.pattern_count)]
    return [data[start:end].decode() for start, end in pairwise([*starts, len(data)])]


@lru_cache(maxsize=64)
def _fitting(own: "tree_sitter.Language", text: str, grammar: "tree_sitter.Language") -> str:
    """The patterns that can match in a dialect: only `.tsx` has JSX, and only `.ts` has casts like `<T>x`."""
    if grammar == own or {own, grammar} != {_grammar("TypeScript", tsx) for tsx in (False, True)}:
        return text
    fitting = []
    for pattern in _patterns(_compiled(own, text)[0], text):
        with suppress(UsageError):
            _compiled(grammar, pattern)
            fitting.append(pattern)
    return "".join(fitting)


def _module(name: str) -> ModuleType:
    try:
        return import_module(name)
    except ModuleNotFoundError:
        raise missing_extra(f"syntax trees need the package {name.replace('_', '-')}", "syntax") from None
