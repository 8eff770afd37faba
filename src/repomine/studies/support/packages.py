"""The packages that a dependency file declares. Each file is read alone, and nothing in it is run."""

import json
import re
import tomllib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, TypeVar
from xml.etree import ElementTree

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

GLOBS = (
    *("package.json", "pyproject.toml", "Cargo.toml", "go.mod", "pom.xml"),
    *("requirements*.txt", "*[-_.]requirements.txt", "**/requirements/*.txt"),
)
Scope = Literal["runtime", "development", "optional", "peer", "build", "indirect", "managed"]

MAX_BYTES = 4 << 20
MAX_KEY_PARTS = 32
"""Of a dotted key in TOML, which costs tomllib the square of its length."""
MAX_VALUE = 4096
"""Characters of a value in a POM, once properties are put in."""

_LONG_KEY = re.compile(
    r"""(?m)(?:^|[{,])[ \t\[]*+(?:(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+\.[ \t]*+)"""
    + f"{{{MAX_KEY_PARTS}}}"
)

T = TypeVar("T")


@dataclass
class Dependency:
    ecosystem: str
    package: str | None
    """None for a URL or a folder that does not say which package it holds."""
    requirement: str | None
    scope: str


class Malformed(ValueError):
    """What is wrong with a file, or with one of its entries."""


Entries = Iterator[Dependency | Malformed]


def declared(name: str, data: bytes) -> list[Dependency | Malformed]:
    """The entries of a file that matches `GLOBS`. A bad requirement does not spoil its neighbours."""
    if len(data) > MAX_BYTES:
        return [Malformed(f"larger than the limit of {MAX_BYTES >> 20} MiB for a dependency file")]
    readers: dict[str, Callable[[bytes], Entries]] = {
        "package.json": _npm,
        "pyproject.toml": _pyproject,
        "Cargo.toml": _cargo,
        "go.mod": _go,
        "pom.xml": _maven,
    }
    try:
        if name in readers:
            return list(readers[name](data))
        return list(_requirements(name, data)) if name.endswith(".txt") else []
    except (ValueError, ElementTree.ParseError) as error:
        return [Malformed(str(error))]
    except RecursionError:
        return [Malformed("nested too deeply")]


def spelling(package: str) -> str:
    """What is equal for all ways to type one package's name."""
    return canonicalize_name(package)


def _text(data: bytes) -> str:
    # pip obeys byte-order marks, and PowerShell's `pip freeze >` writes UTF-16.
    return data.decode(json.detect_encoding(data), "backslashreplace")


def _toml(data: bytes) -> dict[str, Any]:
    if _LONG_KEY.search(text := _text(data)):
        raise Malformed(f"a key has more than the limit of {MAX_KEY_PARTS} parts")
    return tomllib.loads(text)


def _at(kind: type[T], document: Any, *keys: str) -> T:
    """The value under some keys, or an empty one."""
    for depth, key in enumerate(keys):
        if not isinstance(document, dict):
            raise Malformed(f"{'.'.join(keys[:depth]) or 'an entry'} is not a table of names")
        if not (document := document.get(key)):
            return kind()
    if not isinstance(document, kind):
        expected = {"dict": "a table of names", "list": "a list", "str": "text"}[kind.__name__]
        raise Malformed(f"{'.'.join(keys) or 'the document'} is not {expected}")
    return document


def _npm(data: bytes) -> Entries:
    document = _at(dict, json.loads(_text(data)))
    for section, scope in (
        ("dependencies", "runtime"),
        ("devDependencies", "development"),
        ("optionalDependencies", "optional"),
        ("peerDependencies", "peer"),
    ):
        if isinstance(listed := document.get(section), list):  # As npm's first versions wrote it.
            document[section] = dict(_npm_name(_at(str, {section: entry}, section)) for entry in listed)
        for name, wanted in _at(dict, document, section).items():
            if name.startswith("//"):  # JSON's stand-in for a comment.
                continue
            if not isinstance(wanted, str):
                yield Malformed(f"{section}: the version of {name[:100]!r} is not text")
                continue
            if wanted.startswith("npm:"):
                name, wanted = _npm_name(wanted.removeprefix("npm:"))
            # JSON can escape half of a surrogate pair, which no table can hold.
            name, wanted = (text.encode(errors="backslashreplace").decode() for text in (name, wanted))
            yield Dependency("npm", name or None, wanted or None, scope)


def _npm_name(text: str) -> tuple[str, str]:
    name, _, wanted = text[1:].partition("@")
    return text[:1] + name, wanted


def _python(text: str, scope: str, where: str) -> Dependency | Malformed:
    target = re.sub(r"^(-e|--editable)[\s=]*", "", text.strip())
    if re.match(r"[\w+]+://|git\+|git@|file:|[./~]|\$\{|[\w.-]+/|[\w.+-]+\.(whl|zip|tar\.gz)$", target):
        named = re.search(r"[#&]egg=(\w[\w.-]*?)(?:-\d+\.[\w.]*|-dev)?(?![\w.-])", target)
        named = named or re.search(r"(?:^|/)([\w.]+)-\d[^/]*\.whl\b", target)
        return Dependency("pypi", canonicalize_name(named[1]) if named else None, target, scope)
    try:
        wanted = Requirement(target)
    except InvalidRequirement:
        if target and target != text.strip():  # `-e folder`
            return Dependency("pypi", None, target, scope)
        return Malformed(f"{where}: {text[:100]!r} is not a requirement")
    version = wanted.url or str(wanted.specifier) or None
    return Dependency("pypi", canonicalize_name(wanted.name), version, scope)


def _requirements(name: str, data: bytes) -> Entries:
    for_developers = re.search(r"(?<![a-z])(dev|test|doc(?!ker)|lint|typing|ci\b)", name.lower())
    parts: list[str] = []
    for number, line in enumerate([*_text(data).splitlines(), ""], 1):
        line = re.split(r"(?:^|\s)#", line, maxsplit=1)[0].rstrip()
        parts.append(line.removesuffix("\\"))
        if line.endswith("\\"):
            continue
        entry = re.split(r"\s--?[a-zA-Z]", "".join(parts).strip(), maxsplit=1)[0]
        if entry and not re.match(r"-[rcif]|--(?!editable)[a-z]", entry):
            scope = "development" if for_developers else "runtime"
            yield _python(entry, scope, f"line {number - len(parts) + 1}")
        parts.clear()


def _pyproject(data: bytes) -> Entries:
    document = _toml(data)

    def groups(*keys: str) -> list[tuple[str, ...]]:
        return [(*keys, group) for group in _at(dict, document, *keys)]

    flit, poetry = ("tool", "flit", "metadata"), ("tool", "poetry")
    lists: dict[str, list[tuple[str, ...]]] = {
        "runtime": [("project", "dependencies"), (*flit, "requires")],
        "optional": [*groups("project", "optional-dependencies"), *groups(*flit, "requires-extra")],
        "development": [
            *groups("dependency-groups"),
            *groups("tool", "pdm", "dev-dependencies"),
            ("tool", "uv", "dev-dependencies"),
        ],
        "build": [("build-system", "requires")],
    }
    for scope, places in lists.items():
        for keys in places:
            for entry in _at(list, document, *keys):
                if isinstance(entry, str):
                    yield _python(entry, scope, ".".join(keys))
                elif not (isinstance(entry, dict) and "include-group" in entry):
                    yield Malformed(f"{'.'.join(keys)}: an entry is not text")
    tables = [(*poetry, "dependencies"), (*poetry, "dev-dependencies")]
    for keys in tables + [(*group, "dependencies") for group in groups(*poetry, "group")]:
        scope = "runtime" if keys == tables[0] or keys[3:4] == ("main",) else "development"
        for name, wanted in _at(dict, document, *keys).items():
            if name.lower() != "python":
                for choice in wanted if isinstance(wanted, list) else [wanted]:
                    yield _detailed("pypi", canonicalize_name(name), choice, scope)


def _cargo(data: bytes) -> Entries:
    document = _toml(data)
    sections = {"dependencies": "runtime"}
    for prefix, scope in (("dev", "development"), ("build", "build")):
        sections |= {f"{prefix}-dependencies": scope, f"{prefix}_dependencies": scope}
    platforms = [(), *(("target", target) for target in _at(dict, document, "target"))]
    places = {(*keys, section): scope for keys in platforms for section, scope in sections.items()}
    for keys, scope in (places | {("workspace", "dependencies"): "managed"}).items():
        for name, wanted in _at(dict, document, *keys).items():
            real = _at(str, wanted, "package") if isinstance(wanted, dict) else ""
            yield _detailed("cargo", real or name, wanted, scope)


def _detailed(ecosystem: str, name: str, wanted: Any, scope: str) -> Dependency | Malformed:
    """An entry of Cargo or Poetry: a version, or a table of details."""
    if isinstance(wanted, dict):
        scope = "optional" if wanted.get("optional") is True and scope == "runtime" else scope
        wanted = next((wanted[key] for key in ("version", "git", "url", "path") if key in wanted), "")
    if not isinstance(wanted, str):
        return Malformed(f"the version of {name[:100]!r} is not text")
    return Dependency(ecosystem, name or None, wanted or None, scope)


def _go(data: bytes) -> Entries:
    block = None
    for number, line in enumerate(_text(data).splitlines(), 1):
        code, _, comment = line.partition("//")
        words = [word.strip('"`') for word in re.findall(r"[()]|[^\s()]+", code)]
        if not words or (block is None and words[1:] == ["(", ")"]):
            continue
        if block is None and words[1:] == ["("]:
            block = words[0]
        elif block is not None and words == [")"]:
            block = None
        else:
            verb, *arguments = words if block is None else [block, *words]
            if verb == "require" and len(arguments) == 2 and all(arguments):
                scope = "indirect" if comment.partition(";")[0].strip() == "indirect" else "runtime"
                yield Dependency("go", arguments[0], arguments[1], scope)
            elif verb == "require" or not re.fullmatch("[a-z]+", verb):
                yield Malformed(f"line {number}: {line.strip()[:100]!r} is not a directive of go.mod")
    if block is not None:
        raise Malformed(f"the {block[:100]} block is not closed")


def _maven(data: bytes) -> Entries:
    try:
        project = ElementTree.fromstring(data)
    except LookupError as error:
        raise Malformed(str(error)) from None
    for element in project.iter():
        element.tag = element.tag.rpartition("}")[2]
    if project.tag != "project":
        raise Malformed(f"the root element is <{project.tag[:100]}>, not <project>")
    properties: dict[str, str | None] = {}
    for key in ("groupId", "artifactId", "version"):
        inherited = project.findtext(f"parent/{key}")
        properties |= dict.fromkeys((f"project.parent.{key}", f"parent.{key}"), inherited)
        properties |= dict.fromkeys((f"project.{key}", f"pom.{key}", key), project.findtext(key, inherited))
    properties |= {element.tag: element.text or "" for element in project.iterfind("properties/*")}

    def known(match: re.Match[str]) -> str:
        found = properties.get(match[1])
        return match[0] if found is None else found.strip()[: MAX_VALUE + 1]

    def value(entry: ElementTree.Element, key: str) -> str:
        text = entry.findtext(key, "").strip()
        for _ in range(8):  # Properties refer to one another, at worst in a circle.
            if len(text) > MAX_VALUE:
                raise Malformed(f"a <{key}> is longer than the limit of {MAX_VALUE:,} characters")
            text = re.sub(r"\$\{([^${}]*)\}", known, text)
        return text

    for part in (project, *project.iterfind("profiles/profile")):
        managed = set(part.iterfind("dependencyManagement/dependencies"))
        for section in (*part.iterfind("dependencies"), *part.iterfind("dependencyManagement/dependencies")):
            for entry in section.iterfind("dependency"):
                group, artifact = value(entry, "groupId"), value(entry, "artifactId")
                if not group or not artifact:
                    yield Malformed(f"a <dependency> lacks groupId or artifactId: {group}:{artifact}")
                    continue
                scope = "optional" if value(entry, "optional") == "true" else "runtime"
                scope = {"test": "development", "provided": "peer"}.get(value(entry, "scope"), scope)
                scope = "managed" if section in managed else scope
                yield Dependency("maven", f"{group}:{artifact}", value(entry, "version") or None, scope)
