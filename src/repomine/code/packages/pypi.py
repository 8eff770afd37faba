"""pip's requirements files, and `pyproject.toml`."""

import posixpath
import re
from collections.abc import Callable
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from repomine.code.packages.entries import (
    Dependency,
    Entries,
    Malformed,
    at,
    decoded,
    detailed,
    toml,
)

_FOR_DEVELOPERS = re.compile(
    r"dev(s|el|tools?|container)?|develop(ment|ers?|ing)?|(py|doc|unit)?test(s|ing|ers?|suite|env)?"
    r"|doc(s|umentation)?|lint(s|ing|ers?)?|typing|typecheck(s|ing)?|mypy|ci|travis|tox"
)
# Until 24.1, pip took any word for a version, as in `>=1.20.*`. Versions are only reported, so that
# part of a requirement is kept as text, and `packaging` gets the rest.
_CLAUSE = r"(?>===|[<>=!~]=|[<>])\s*+[^,;\s)]*+"
_VERSIONED = re.compile(
    rf"(?P<head>[\w.-]++\s*+(?:\[[^\]]*+\])?+)\s*+(\()?\s*+"
    rf"(?P<clauses>(?:{_CLAUSE}\s*+(?:,\s*+|(?=[;)]|$)))++)(?(2)\))\s*+(?P<marker>;.*)?",
    re.DOTALL,
)
SETUP_KEYWORDS = {"install_requires": "runtime", "tests_require": "development", "setup_requires": "build"}
_COMMENT = re.compile(r"(?:^|\s)#")
_POETRY = ("tool", "poetry")


def requirements(path: str, data: bytes, include: Callable[[str], None]) -> Entries:
    """`include` is told each file that `-r` names."""
    scope = _scope(path)
    parts: list[str] = []
    for number, line in enumerate([*decoded(data).splitlines(), ""], 1):
        line = _COMMENT.split(line, 1)[0].rstrip()
        parts.append(line.removesuffix("\\"))
        if line.endswith("\\"):
            continue
        entry = re.split(r"\s--?[a-zA-Z]", "".join(parts).strip(), maxsplit=1)[0]
        if other := re.match(r"(?:-r|--requirement)[\s=]*(.+)", entry):
            include(other[1].strip("\"' \t"))
        elif entry and not re.match(r"-[rcif]|--(?!editable)[a-z]", entry):
            yield _requirement(entry, scope, f"line {number - len(parts) + 1}")
        parts.clear()


def listed(text: str, scope: str, where: str) -> Entries:
    """Requirements as setuptools takes them: one to a line, and no options."""
    lines = (_COMMENT.split(line, 1)[0].strip() for line in text.splitlines())
    return (_requirement(line, scope, where) for line in lines if line)


def _scope(path: str) -> str:
    def words(text: str) -> list[str]:
        apart = re.sub(r"(?<=[a-z])(?=[A-Z])|(?i:requirements?)", " ", text)
        return re.findall(r"[^\W\d_]+", apart.lower())

    if {"constraint", "constraints"} & set(words(posixpath.basename(path))):
        return "managed"
    return "development" if any(map(_FOR_DEVELOPERS.fullmatch, words(path))) else "runtime"


def _requirement(text: str, scope: str, where: str) -> Dependency | Malformed:
    target = re.sub(r"^(-e|--editable)[\s=]*", "", text.strip())
    if re.match(r"[\w+]+://|git\+|git@|file:|[./~]|\$\{|[\w.-]+/|[\w.+-]+\.(whl|zip|tar\.gz)$", target):
        named = re.search(r"[#&]egg=(\w[\w.-]*?)(?:-\d+\.[\w.]*|-dev)?(?![\w.-])", target)
        named = named or re.search(r"(?:^|/)([\w.]+)-\d[^/]*\.whl\b", target)
        return Dependency("pypi", canonicalize_name(named[1]) if named else None, target, scope)
    rest, clauses = target, set()
    if versioned := _VERSIONED.fullmatch(target):
        rest = versioned["head"] + (versioned["marker"] or "")
        clauses = set("".join(versioned["clauses"].split()).split(",")) - {""}
    try:
        wanted = Requirement(rest if "@" in rest else rest.removesuffix(";"))
    except InvalidRequirement:
        if target and target != text.strip():  # `-e folder`
            return Dependency("pypi", None, target, scope)
        return Malformed(f"{where}: {text[:100]!r} is not a requirement")
    version = wanted.url or ",".join(sorted(clauses)) or None
    return Dependency("pypi", canonicalize_name(wanted.name), version, scope)


def pyproject(data: bytes) -> Entries:
    document = toml(data)
    flit = ("tool", "flit", "metadata")
    lists: dict[str, list[tuple[str, ...]]] = {
        "runtime": [("project", "dependencies"), (*flit, "requires")],
        "optional": [
            *_groups(document, "project", "optional-dependencies"),
            *_groups(document, *flit, "requires-extra"),
        ],
        "development": [
            *_groups(document, "dependency-groups"),
            *_groups(document, "tool", "pdm", "dev-dependencies"),
            ("tool", "uv", "dev-dependencies"),
        ],
        "build": [("build-system", "requires")],
    }
    standard: set[tuple[str, str | None]] = set()
    for scope, places in lists.items():
        for keys in places:
            for entry in at(list, document, *keys):
                if isinstance(entry, str):
                    yield (found := _requirement(entry, scope, ".".join(keys)))
                    if isinstance(found, Dependency) and keys[0] in ("project", "dependency-groups"):
                        group = "main" if keys[0] == "project" else canonicalize_name(keys[1])
                        standard.add((group, found.package))
                elif not (isinstance(entry, dict) and "include-group" in entry):
                    yield Malformed(f"{'.'.join(keys)}: an entry is not text")
    yield from _poetry(document, standard)


def _poetry(document: dict[str, Any], standard: set[tuple[str, str | None]]) -> Entries:
    """`standard` has the groups and packages of the standard tables. Poetry 2's own only annotate those."""
    dynamic = "dependencies" in at(list, document, "project", "dynamic")
    tables: dict[tuple[str, ...], str] = {
        (*_POETRY, "dependencies"): "main",
        (*_POETRY, "dev-dependencies"): "dev",
    }
    for keys in _groups(document, *_POETRY, "group"):
        tables[*keys, "dependencies"] = canonicalize_name(keys[-1])
    for keys, group in tables.items():
        for name, wanted in at(dict, document, *keys).items():
            if (package := canonicalize_name(name)) == "python":
                continue
            for choice in wanted if isinstance(wanted, list) else [wanted]:
                entry = detailed("pypi", package, choice, "runtime" if group == "main" else "development")
                supplies = dynamic and isinstance(entry, Dependency) and entry.scope == "runtime"
                if supplies or (group, package) not in standard:
                    yield entry


def _groups(document: dict[str, Any], *keys: str) -> list[tuple[str, ...]]:
    return [(*keys, group) for group in at(dict, document, *keys)]
