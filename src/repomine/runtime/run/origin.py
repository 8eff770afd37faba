"""What a run was made from on this machine: its code, the files that it read, and the libraries.

A finished run keeps this in `.repomine/origin.json`, for `repomine export`. Only the run can tell, since it
alone knows its working folder and its secrets. The record holds digests, by which an export finds out that
a file has changed since. The code's digests are taken before the mining, and the inputs' after it.
"""

import glob
import hashlib
import json
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from itertools import islice
from pathlib import Path, PurePath
from typing import Any

import msgspec
from msgspec import Struct

from repomine import masking
from repomine.results.makers import Drawer
from repomine.reuse.basis import Premise
from repomine.reuse.code.description import Description
from repomine.reuse.code.own import ModuleTexts, imports, is_installed
from repomine.reuse.inputs import exempt
from repomine.reuse.places import Places
from repomine.sources.lists.text import split_choices
from repomine.workflow.plan import Derived, Plan

MAX_FILE = 10 * 2**20
MAX_FILES = 1000
MAX_BYTES = 100 * 2**20

_FILE = Path(".repomine", "origin.json")


class UsedFile(Struct):
    path: str
    """It is absolute."""
    is_code: bool
    is_relative: bool
    """Whether the study reached it from the working folder."""
    digest: str = ""
    """Empty for a file beyond the limits."""
    has_secret: bool = False


class RunOrigin(Struct):
    finished: datetime
    """As in the manifest to which it belongs."""
    working: str
    project: str
    cache: str
    study: str | None
    """The user's file or folder that gave all tables."""
    files: list[UsedFile]
    modules: list[str]
    """The top modules of the libraries that it used."""
    installed: dict[str, str]
    """The version of each distribution."""
    programs: list[str]
    variables: list[str]


class OriginRecorder:
    """`label` is the study as the user typed it, and `sources` are what the workflow's roots were given."""

    def __init__(
        self,
        plan: Plan,
        studies: Iterable[Drawer],
        label: str | None,
        options: Mapping[str, Any],
        sources: Iterable[Any],
    ) -> None:
        description = Description.of_plan(plan)
        self._working = os.getcwd()
        self._modules = set(description.libraries)
        self._files: dict[str, UsedFile] = {}
        self._room = MAX_BYTES
        self._study = None
        code = [*description.files, *(text.file for text in description.sources.values())]
        self._named = [*_paths_in(options.values()), *_lists_in(sources), *_quoted(plan.tables.values())]
        for study in studies:
            self._named += study.files_read
            if study.is_built_in:
                continue
            code += map(str, study.source.rglob("*.py") if study.source.is_dir() else [study.source])
            if label and Path(label).expanduser().resolve() in (study.source, study.source / "__init__.py"):
                self._study = str(study.source)
        self._add_code(code)

    def write(
        self, folder: Path, finished: datetime, inputs: Iterable[Premise], places: Places, cache: Path
    ) -> None:
        """`inputs` are what the tasks have read."""
        premises = sorted(set(inputs))
        paths = list(self._named)
        for premise in premises:
            if premise.kind == "file":
                paths.append(places.local(premise.text))
            elif premise.kind == "contents":
                paths += islice(_files_in(places.local(premise.text)), MAX_FILES + 1)
        for path in paths:
            absolute = os.path.abspath(path)
            if not (is_installed(absolute) or exempt.is_exempt_path(absolute, by_library=True)):
                self._add(path, is_code=False)

        def names(kind: str) -> list[str]:
            return [premise.text for premise in premises if premise.kind == kind]

        origin = RunOrigin(
            finished=finished,
            working=self._working,
            project=places.project,
            cache=str(cache.absolute()),
            study=self._study,
            files=list(self._files.values()),
            modules=sorted({*self._modules, *names("library")}),
            installed=_installed(),
            programs=sorted({os.path.basename(program) for program in names("program")}),
            variables=names("variable"),
        )
        (folder / _FILE).write_text(json.dumps(msgspec.to_builtins(origin)))  # A path need not be UTF-8.

    def _add_code(self, files: list[str]) -> None:
        """With the own modules that they import."""
        imported = ModuleTexts()
        for file in files:  # It grows.
            if is_installed(file) or not self._add(file, is_code=True):
                continue
            with suppress(SyntaxError, ValueError):
                code = compile(Path(file).read_bytes(), file, "exec", dont_inherit=True)
                for module in imports(code, package=None):
                    self._modules.add(module.partition(".")[0])
                    imported.add(module)
            files += [text.file for text in imported.values() if text.file not in self._files]

    def _add(self, given: str, is_code: bool) -> bool:
        """Says whether it is a new file."""
        path = os.path.normpath(os.path.join(self._working, given))
        is_relative = not os.path.isabs(given)
        if path in self._files:
            self._files[path].is_relative |= is_relative
            return False
        if not os.path.isfile(path):
            return False
        used = UsedFile(path, is_code, is_relative)
        self._files[path] = used
        with suppress(OSError):
            if os.path.getsize(path) <= min(MAX_FILE, self._room) and len(self._files) <= MAX_FILES:
                content = Path(path).read_bytes()
                self._room -= len(content)
                used.digest = hashlib.sha256(content).hexdigest()
                used.has_secret = holds_known_secret(content)
        return True


def read(folder: Path, finished: datetime) -> RunOrigin | None:
    """None where the record is missing, damaged, or left from earlier tables."""
    try:
        origin = msgspec.convert(json.loads((folder / _FILE).read_bytes()), RunOrigin)
    except (OSError, ValueError):
        return None
    return origin if origin.finished == finished else None


def holds_known_secret(content: bytes) -> bool:
    secrets = (secret for secret in masking.known() if len(secret) >= masking.SHORTEST_TOKEN)
    return any(os.fsencode(secret) in content for secret in secrets)


def _paths_in(values: Iterable[Any]) -> Iterator[str]:
    for value in values:
        if isinstance(value, PurePath):
            file, _ = split_choices(os.path.expanduser(value))
            yield file
        elif isinstance(value, list | tuple | set | frozenset):
            yield from _paths_in(value)


def _lists_in(sources: Iterable[Any]) -> Iterator[str]:
    """An earlier run's manifest is left out, since this run's own takes its place."""
    paths = _paths_in(Path(source) for source in sources if isinstance(source, str | PurePath))
    return (path for path in paths if os.path.basename(path) not in ("manifest.json", ".git"))


def _quoted(tables: Iterable[Any]) -> Iterator[str]:
    """The files that queries name, which DuckDB opens where no hook sees it."""
    for table in tables:
        if isinstance(table, Derived):
            texts = [*table.query.split("'")[1::2], *map(str, table.parameters)]
            for text in texts:
                if os.path.splitext(text)[1] and "\0" not in text:
                    yield from glob.glob(text) if "/" in text.lstrip("*/") else [text]
            yield from _quoted(table.inputs.values())


def _files_in(name: str) -> Iterator[str]:
    """Of a declared input, which is a file, a folder or a pattern."""
    for top in [name] if os.path.exists(name) else sorted(glob.glob(name, recursive=True)):
        yield top
        below = sorted(glob.glob(os.path.join(glob.escape(top), "**"), recursive=True))
        yield from (path for path in below if "__pycache__" not in path)


def _installed() -> dict[str, str]:
    """By the names of folders such as `duckdb-1.2.0.dist-info`, which is far quicker than reading them."""
    versions = {}
    for folder in reversed(sys.path):
        for entry in glob.glob("*-*.dist-info", root_dir=folder or "."):
            name, _, version = entry.removesuffix(".dist-info").rpartition("-")
            versions[name] = version
    return versions
