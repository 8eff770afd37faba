"""Tree-sitter's parsers and queries, with grammars that come as ordinary packages."""

import re
from functools import cache, lru_cache
from importlib import import_module
from importlib.metadata import version
from types import ModuleType
from typing import TYPE_CHECKING

from repomine.errors import UsageError

if TYPE_CHECKING:
    from tree_sitter import Language, Node, Query, Tree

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

_PREDICATES = re.compile(r"(any-)?(not-)?(eq|match)\?|(not-)?any-of\?|is(-not)?\?|.*!")


def parse(data: bytes, language: str, name: str) -> "Tree":
    tree: Tree = _module("tree_sitter").Parser(_grammar(language, name.lower().endswith(".tsx"))).parse(data)
    return tree


def matches(tree: "Tree", query: str) -> "list[dict[str, list[Node]]]":
    cursor = _module("tree_sitter").QueryCursor(_compiled(tree.language, query))
    return [captures for _, captures in cursor.matches(tree.root_node)]


def versions(language: str) -> str:
    """Of all that decides how this language is parsed."""
    _grammar(language, False)
    packages = ("tree-sitter", f"tree-sitter-{GRAMMARS[language].replace('_', '-')}")
    return ", ".join(f"{package} {version(package)}" for package in packages)


@cache
def _grammar(language: str, tsx: bool) -> "Language":
    package = GRAMMARS[language]
    module = _module(f"tree_sitter_{package}")
    load = getattr(module, "language", None) or getattr(module, f"language_{'tsx' if tsx else package}")
    grammar: Language = _module("tree_sitter").Language(load())
    return grammar


@lru_cache(maxsize=64)
def _compiled(grammar: "Language", query: str) -> "Query":
    tree_sitter = _module("tree_sitter")
    try:
        compiled: Query = tree_sitter.Query(grammar, query)
    except tree_sitter.QueryError as error:
        raise UsageError(f"the query does not fit the grammar: {error}") from None
    # The library passes over a predicate that it does not know, and so would match too much.
    for predicate in re.findall(r'"(?:[^"\\]|\\.)*"|;.*|\(\s*[#.]([\w-]+[?!])', query):
        if predicate and not _PREDICATES.fullmatch(predicate):
            raise UsageError(f"the query has #{predicate}; use #eq?, #match?, #any-of? or their not- forms")
    return compiled


def _module(name: str) -> ModuleType:
    try:
        return import_module(name)
    except ModuleNotFoundError:
        raise UsageError(
            f"syntax trees need the package {name.replace('_', '-')}; "
            "in repomine's checkout, run: pip install '.[syntax]'"
        ) from None
