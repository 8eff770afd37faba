"""pip's requirements files, `pyproject.toml` and `Pipfile`."""

import posixpath
import re
from collections.abc import Iterator
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from repomine.code.packages.entries import (
    Dependency,
    Entries,
    Include,
    Malformed,
    Unread,
    decoded,
    defined,
    detailed,
    toml,
    value_at,
)
from repomine.code.packages.neighbours import Neighbours, beside

SETUP_KEYWORDS = {"install_requires": "runtime", "tests_require": "development", "setup_requires": "build"}

_FOR_DEVELOPERS = re.compile(
    r"dev(s|el|tools?|container)?|develop(ment|ers?|ing)?|(py|doc|unit)?test(s|ing|ers?|suite|env)?"
    r"|doc(s|umentation)?|lint(s|ing|ers?)?|typing|typecheck(s|ing)?|mypy|ci|travis|tox"
)
_COMMENT = re.compile(r"(?:^|\s)#")
_TRAILING_OPTION = re.compile(r"\s--?[a-zA-Z]")
_INCLUDE = re.compile(r"(?:-r|--requirement)[\s=]*(?P<path>.+)")
_OPTION = re.compile(r"-[rcif]|--(?!editable)[a-z]")
_EDITABLE = re.compile(r"^(-e|--editable)[\s=]*")
_URL_OR_PATH = re.compile(r"[\w+]+://|git\+|git@|file:|[./~]|\$\{|[\w.-]+/|[\w.+-]+\.(whl|zip|tar\.gz)$")
_EGG = re.compile(r"[#&]egg=(?P<name>\w[\w.-]*?)(?:-\d+\.[\w.]*|-dev)?(?![\w.-])")
_WHEEL = re.compile(r"(?:^|/)(?P<name>[\w.]+)-\d[^/]*\.whl\b")
# Until 24.1, pip took any word for a version, as in `>=1.20.*`. Versions are only reported, so that
# part of a requirement is kept as text, and `packaging` gets the rest.
_CLAUSE = r"(?>===|[<>=!~]=|[<>])\s*+[^,;\s)]*+"
_VERSIONED = re.compile(
    rf"(?P<head>[\w.-]++\s*+(?:\[[^\]]*+\])?+)\s*+(?P<bracket>\()?\s*+"
    rf"(?P<clauses>(?:{_CLAUSE}\s*+(?:,\s*+|(?=[;)]|$)))++)(?(bracket)\))\s*+(?P<marker>;.*)?",
    re.DOTALL,
)
_FLIT = ("tool", "flit", "metadata")
_POETRY = ("tool", "poetry")
_SETUPTOOLS_DYNAMIC = ("tool", "setuptools", "dynamic")
_HATCH_REQUIREMENTS = ("tool", "hatch", "metadata", "hooks", "requirements_txt")
_PIPFILE_SETTINGS = ("source", "requires", "scripts", "pipenv")

_TomlKeys = tuple[str, ...]
_GroupsAndPackages = set[tuple[str, str | None]]


def requirements(path: str, data: bytes, include: Include) -> Entries:
    """`include` is told each file that `-r` names."""
    scope = _scope(path)
    for number, line in _joined_lines(decoded(data)):
        entry = _TRAILING_OPTION.split(line, maxsplit=1)[0]
        included = _INCLUDE.match(entry)
        if included:
            include(included["path"].strip("\"' \t"), None)
        elif entry and not _OPTION.match(entry):
            yield _requirement(entry, scope, f"line {number}")


def listed(text: str, scope: str, where: str) -> Entries:
    """Requirements as setuptools takes them: one to a line, and no options."""
    for line in text.splitlines():
        entry = _without_comment(line).strip()
        if entry:
            yield _requirement(entry, scope, where)


def pipfile(data: bytes) -> Entries:
    """Each table but those of settings is a category of packages."""
    document = toml(data)
    for category in document:
        if category in _PIPFILE_SETTINGS:
            continue
        if category == "packages":
            scope = "runtime"
        else:
            scope = "development" if _is_for_developers(category) else "optional"
        for name, wanted in value_at(dict, document, category).items():
            # Pipenv names a folder or a URL by a hash, which is no package.
            is_hash = (
                isinstance(wanted, dict) and re.fullmatch("[0-9a-f]{7}", name) and "version" not in wanted
            )
            yield detailed("pypi", "" if is_hash else canonicalize_name(name), wanted, scope)


def pyproject(data: bytes, include: Include, neighbours: Neighbours) -> Entries:
    """`include` is told each file that dynamic dependencies come from."""
    document = toml(data)
    yield from defined("pypi", document, "project", "name")
    yield from defined("pypi", document, *_POETRY, "name")
    yield from defined("pypi", document, *_FLIT, "dist-name")
    yield from _dynamic(document, include, neighbours)
    standard: _GroupsAndPackages = set()
    for scope, places in _requirement_lists(document).items():
        for keys in places:
            where = ".".join(keys)
            group = _standard_group(keys)
            for entry in value_at(list, document, *keys):
                if isinstance(entry, str):
                    found = _requirement(entry, scope, where)
                    yield found
                    if group is not None and isinstance(found, Dependency):
                        standard.add((group, found.package))
                elif not (isinstance(entry, dict) and "include-group" in entry):
                    yield Malformed(f"{where}: an entry is not text")
    yield from _poetry(document, standard)


def _dynamic(document: dict[str, Any], include: Include, neighbours: Neighbours) -> Entries:
    """The lists that `project.dynamic` leaves to the build backend."""
    extras = "optional-dependencies"
    places = {
        "dependencies": [
            (*_SETUPTOOLS_DYNAMIC, "dependencies", "file"),
            (*_HATCH_REQUIREMENTS, "files"),
            (*_HATCH_REQUIREMENTS, "filename"),
        ],
        extras: [
            *((*keys, "file") for keys in _groups(document, *_SETUPTOOLS_DYNAMIC, extras)),
            *_groups(document, *_HATCH_REQUIREMENTS, extras),
        ],
    }
    for field, scope in (("dependencies", "runtime"), (extras, "optional")):
        if field not in value_at(list, document, "project", "dynamic"):
            continue
        names = [name for keys in places[field] for name in _file_names(document, keys)]
        for name in names:
            include(name, scope)
        listed_by_poetry = value_at(dict, document, *_POETRY, "dependencies")
        if names or listed_by_poetry:
            continue
        if not any(neighbours.exists(beside(neighbours.path, name)) for name in ("setup.py", "setup.cfg")):
            yield Unread(f"project.{field} is dynamic and names no file, and the build backend is never run")


def _file_names(document: dict[str, Any], keys: _TomlKeys) -> list[str]:
    """Of one name, or of a list of them."""
    *table_keys, key = keys
    table = value_at(dict, document, *table_keys)
    named = table.get(key, [])
    names = named if isinstance(named, list) else [named]
    if not all(isinstance(name, str) for name in names):
        raise Malformed(f"{'.'.join(keys)} does not name files")
    return names


def _joined_lines(text: str) -> Iterator[tuple[int, str]]:
    """Each line without its comment, with those that a backslash joins to it, and its number."""
    parts: list[str] = []
    # The empty line at the end completes a last one that ends in a backslash.
    for number, line in enumerate([*text.splitlines(), ""], 1):
        code = _without_comment(line).rstrip()
        parts.append(code.removesuffix("\\"))
        if not code.endswith("\\"):
            first_number = number - len(parts) + 1
            yield first_number, "".join(parts).strip()
            parts.clear()


def _without_comment(line: str) -> str:
    return _COMMENT.split(line, maxsplit=1)[0]


def _scope(path: str) -> str:
    """Only its path says what a requirements file is for."""
    if {"constraint", "constraints"} & _words(posixpath.basename(path)):
        return "managed"
    if _is_for_developers(path):
        return "development"
    return "build" if "build" in _words(posixpath.basename(path)) else "runtime"


def _is_for_developers(name: str) -> bool:
    return any(_FOR_DEVELOPERS.fullmatch(word) for word in _words(name))


def _words(path: str) -> set[str]:
    """Of `ci/devRequirements.txt`, they are `ci`, `dev` and `txt`."""
    apart = re.sub(r"(?<=[a-z])(?=[A-Z])|(?i:requirements?)", " ", path)
    return set(re.findall(r"[^\W\d_]+", apart.lower()))


def _requirement(text: str, scope: str, where: str) -> Dependency | Malformed:
    target = _EDITABLE.sub("", text.strip())
    if _URL_OR_PATH.match(target):
        named = _EGG.search(target) or _WHEEL.search(target)
        package = canonicalize_name(named["name"]) if named else None
        return Dependency(ecosystem="pypi", package=package, requirement=target, scope=scope)

    unversioned, clauses = _cut_out_versions(target)
    if "@" not in unversioned:  # A URL may end in a semicolon. Elsewhere that is an empty marker.
        unversioned = unversioned.removesuffix(";")
    try:
        parsed = Requirement(unversioned)
    except InvalidRequirement:
        is_editable_folder = target and target != text.strip()
        if is_editable_folder:
            return Dependency(ecosystem="pypi", package=None, requirement=target, scope=scope)
        return Malformed(f"{where}: {text[:100]!r} is not a requirement")
    return Dependency(
        ecosystem="pypi",
        package=canonicalize_name(parsed.name),
        requirement=parsed.url or clauses or None,
        scope=scope,
    )


def _cut_out_versions(requirement: str) -> tuple[str, str]:
    """From `a[b] >=1, <2; os_name=='nt'`, make `a[b]; os_name=='nt'` and the sorted clauses `<2,>=1`."""
    versioned = _VERSIONED.fullmatch(requirement)
    if not versioned:
        return requirement, ""
    without_spaces = "".join(versioned["clauses"].split())
    clauses = set(without_spaces.split(",")) - {""}
    return versioned["head"] + (versioned["marker"] or ""), ",".join(sorted(clauses))


def _requirement_lists(document: dict[str, Any]) -> dict[str, list[_TomlKeys]]:
    """By scope, the keys under which a `pyproject.toml` can have a list of requirements."""
    return {
        "runtime": [("project", "dependencies"), (*_FLIT, "requires")],
        "optional": [
            *_groups(document, "project", "optional-dependencies"),
            *_groups(document, *_FLIT, "requires-extra"),
        ],
        "development": [
            *_groups(document, "dependency-groups"),
            *_groups(document, "tool", "pdm", "dev-dependencies"),
            ("tool", "uv", "dev-dependencies"),
        ],
        "build": [("build-system", "requires")],
    }


def _standard_group(keys: _TomlKeys) -> str | None:
    """What Poetry calls the group of a list in one of the standard tables. None for any other list."""
    match keys:
        case ("project", *_):
            return "main"
        case ("dependency-groups", name):
            return canonicalize_name(name)
    return None


def _poetry(document: dict[str, Any], standard: _GroupsAndPackages) -> Entries:
    """`standard` has the groups and packages of the standard tables. Poetry 2's own only annotate those."""
    is_dynamic = "dependencies" in value_at(list, document, "project", "dynamic")
    group_by_table: dict[_TomlKeys, str] = {
        (*_POETRY, "dependencies"): "main",
        (*_POETRY, "dev-dependencies"): "dev",
    }
    for name in value_at(dict, document, *_POETRY, "group"):
        group_by_table[*_POETRY, "group", name, "dependencies"] = canonicalize_name(name)

    for keys, group in group_by_table.items():
        scope = "runtime" if group == "main" else "development"
        for name, wanted in value_at(dict, document, *keys).items():
            package = canonicalize_name(name)
            if package == "python":
                continue
            alternatives = wanted if isinstance(wanted, list) else [wanted]
            for alternative in alternatives:
                entry = detailed("pypi", package, alternative, scope)
                fills_dynamic_list = is_dynamic and isinstance(entry, Dependency) and entry.scope == "runtime"
                if fills_dynamic_list or (group, package) not in standard:
                    yield entry


def _groups(document: dict[str, Any], *keys: str) -> list[_TomlKeys]:
    return [(*keys, group) for group in value_at(dict, document, *keys)]
