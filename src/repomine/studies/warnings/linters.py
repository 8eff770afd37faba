"""Runs a command that writes SARIF, over loose files or over a whole project.

Starting a linter is slow, so one call gets many files, each in a numbered folder of its own. When a call
fails, its group is split until the files at fault are found: by those that the complaint names, or else
into halves. If the command cannot judge even an empty file, the whole group fails without a search.
"""

import os
import re
import shlex
import shutil
import subprocess
import sysconfig
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import ClassVar

from repomine.errors import UsageError
from repomine.model.blob import File
from repomine.model.directory import FileError
from repomine.workflow.tasks import Failure

from . import sarif
from .sarif import Finding, ProjectFinding

_ARGUMENT_BYTES = 100_000
"""For the paths of one call, well within what every system allows."""
_ARGUMENT_OVERHEAD = 9
"""The system also counts each argument's pointer and its closing null."""
_REASON = 600
"""Characters kept of a complaint."""
_SECRETS = re.compile(r"(GH|GITHUB|GITLAB)_\w*TOKEN|GIT_\w+")

Verdict = list[Finding] | Failure


class ToolError(Exception):
    """The command gave no usable log."""


@dataclass(frozen=True)
class Linter:
    """A command that writes SARIF. Make one with `Linter.of(command)`.

    words: the program and its arguments.
    """

    words: tuple[str, ...]
    version: str | None = None
    """What `--version` prints, for a command whose findings depend on nothing else."""

    SETTINGS: ClassVar[tuple[str, ...]] = (
        ".*rc",
        ".*rc.*",
        "pylintrc",
        ".flake8",
        "setup.cfg",
        "tox.ini",
        "mypy.ini",
        ".rubocop.yml",
        "eslint.config.*",
        "prettier.config.*",
        "stylelint.config.*",
        "oxlint.config.*",
        "xo.config.*",
        "babel.config.*",
        "svelte.config.*",
        "package.json",
        "pyproject.toml",
    )
    """Globs for the files that linters run or load plug-ins from. Keep those away from a linter."""

    @classmethod
    def of(cls, command: str, versioned: bool = False) -> "Linter":
        """Check a command line, which no shell will run.

        versioned: whether to ask the program for its `version`.
        """
        try:
            words = tuple(map(_anchored, shlex.split(command)))
        except ValueError as error:
            raise UsageError(f"cannot read the command {command!r}: {error}") from None
        if not words or {"|", ">", "<", "&&", ";"} & set(words):
            raise UsageError(f"{command!r} must be one program and its arguments; no shell runs it")
        try:
            _program(words[0])
            return cls(words, _version(words[0]) if versioned else None)
        except ToolError as error:
            raise UsageError(str(error)) from None

    def project(self, folder: Path) -> list[ProjectFinding] | Failure:
        """Run the command on a whole folder. Give its findings, or a `Failure` if it fails."""
        try:
            found = self._run(folder, ["."] if "{files}" in self.words else [])
        except ToolError as error:
            return Failure(str(error)[:_REASON])
        rows = [ProjectFinding(**vars(finding), path=path) for path, finding in found]
        return sorted(rows, key=lambda row: (row.path or "", _order(row)))

    def files(self, files: Sequence[File]) -> Iterator[tuple[File, Verdict]]:
        """Run the command on many files, and yield each with its list of `Finding` or a `Failure`.

        Each file lies in a folder of its own, so that no other file can sway its findings.
        """
        here = _version(self.words[0]) if self.version else self.version
        if here != self.version:
            failure = Failure(f"this worker has {here}, and the run began with {self.version}")
            yield from ((file, failure) for file in files)
            return
        with tempfile.TemporaryDirectory(prefix="repomine-") as scratch:
            folder = Path(scratch).resolve()
            saved = {}
            for number, file in enumerate(files, 1):
                try:
                    target = file.save(folder / str(number))
                except FileError as error:
                    yield file, Failure(str(error))
                else:
                    saved[str(target.relative_to(folder))] = file
            for path, verdict in self._judge(folder, list(saved)):
                yield saved[path], verdict

    def _judge(self, folder: Path, paths: list[str]) -> Iterator[tuple[str, Verdict]]:
        groups = [paths] if paths else []
        is_known_to_work = False
        while groups:
            group = groups.pop()
            size = sum(len(os.fsencode(path)) + _ARGUMENT_OVERHEAD for path in group)
            if len(group) > 1 and size > _ARGUMENT_BYTES:
                groups += _halves(group)
                continue
            try:
                yield from self._together(folder, group).items()
                is_known_to_work = True
            except ToolError as error:
                # A tool often names the file that stopped it, which spares the search.
                named = [path for path in group if re.search(rf"\b{re.escape(path)}", str(error))]
                if 0 < len(named) < len(group):
                    groups += [named, [path for path in group if path not in named]]
                elif len(group) > 1 and (is_known_to_work or self._works(folder, group[0])):
                    groups += _halves(group)
                    is_known_to_work = True
                else:
                    for path in group:
                        yield path, Failure(_unnumbered(str(error), path)[:_REASON])

    def _together(self, folder: Path, paths: list[str]) -> dict[str, list[Finding]]:
        # By number, since tools differ in how they escape the rest of a path.
        numbered = {path.partition("/")[0]: path for path in paths}
        verdicts: dict[str, list[Finding]] = {path: [] for path in paths}
        for place, finding in self._run(folder, paths):
            path = paths[0] if len(paths) == 1 else numbered.get((place or "").partition("/")[0])
            if path is None:
                raise ToolError("a finding names no file of its batch")
            finding.message = _unnumbered(finding.message, path)
            verdicts[path].append(finding)
        return {path: sorted(found, key=_order) for path, found in verdicts.items()}

    def _works(self, folder: Path, like: str) -> bool:
        """Whether the command can judge an empty file. If not, no file is to blame."""
        empty = File(like.rpartition("/")[2], "").save(Path(tempfile.mkdtemp(dir=folder), "0"))
        try:
            self._run(folder, [str(empty.relative_to(folder))])
        except ToolError as error:
            return empty.name in str(error)
        return True

    def _run(self, folder: Path, paths: list[str]) -> list[tuple[str | None, Finding]]:
        with tempfile.TemporaryDirectory(prefix="repomine-") as scratch:
            printed = Path(scratch, "printed")
            written = Path(scratch, "log.sarif")
            with printed.open("wb") as output:
                done = _call(self._command_line(paths, written), folder, output.fileno())
            log = written if any("{output}" in word for word in self.words) else printed
            size = log.stat().st_size if log.exists() else 0
            try:
                if not size:
                    raise sarif.SarifError("it wrote no log")
                if size > sarif.MAX_BYTES:
                    raise sarif.SarifError(f"its log is above the limit of {sarif.MAX_BYTES >> 20} MiB")
                found = sarif.findings(log.read_bytes(), str(folder))
                # Linters end with any status above 0 when they find something.
                if done.returncode < 0 or (done.returncode and not found):
                    raise sarif.SarifError("its log may be incomplete")
            except sarif.SarifError as error:
                said = _said(done.stderr).replace(f"{folder}/", "").replace(scratch, "")
                name = os.path.basename(self.words[0])
                raise ToolError(f"{name} ended with status {done.returncode}, and {error}{said}") from None
        for _, finding in found:
            finding.message = finding.message.replace(f"{folder}/", "")
        return found

    def _command_line(self, paths: list[str], log: Path) -> list[str]:
        program, *arguments = self.words
        arguments = [argument.replace("{output}", str(log)) for argument in arguments]
        if "{files}" not in arguments:
            return [program, *arguments, *paths]
        place = arguments.index("{files}")
        return [program, *arguments[:place], *paths, *arguments[place + 1 :]]


def _anchored(word: str) -> str:
    """The command runs in another folder, where the same name could be a file of the mined repository."""
    option, equals, value = word.partition("=") if word.startswith("-") else ("", "", word)
    value = os.path.expanduser(value)
    is_file = re.search("[./]", value) and os.path.isfile(value)
    return option + equals + os.path.abspath(value) if is_file else word


def _search_path() -> str:
    """Our own environment first, and no relative folder, which would be the repository's."""
    return os.pathsep.join([sysconfig.get_path("scripts"), *filter(os.path.isabs, os.get_exec_path())])


def _program(name: str) -> str:
    found = shutil.which(name, path=_search_path())
    if not found:
        raise ToolError(f"cannot find the program {name}; install it, or give its path")
    return found


def _call(words: list[str], folder: Path, output: int) -> "subprocess.CompletedProcess[bytes]":
    environment = {name: value for name, value in os.environ.items() if not _SECRETS.fullmatch(name)}
    environment |= {
        "PATH": _search_path(),
        "PWD": str(folder),
        "LC_ALL": "C.UTF-8",
        "PYTHONSAFEPATH": "1",  # Or `python -m tool` would import the repository's tool.py.
        "RAYON_NUM_THREADS": "1",  # The slots fill the cores already.
    }
    try:
        return subprocess.run(
            [_program(words[0]), *words[1:]],
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.PIPE,
            check=False,
        )
    except OSError as error:
        raise ToolError(f"cannot start {words[0]}: {error.strerror}") from None


@cache
def _version(program: str) -> str:
    done = _call([program, "--version"], Path(os.sep), subprocess.PIPE)
    if done.returncode:
        raise ToolError(f"{program} --version ended with status {done.returncode}{_said(done.stderr)}")
    return done.stdout.decode(errors="backslashreplace").strip()


def _said(errors: bytes) -> str:
    """On one line, without the frames of a stack trace."""
    text = errors[-100_000:].decode(errors="backslashreplace")
    words = re.sub(r"(?m)^(\t| {4}|  File ).*", "", text).split()
    return f": {' '.join(words)}" if words else ""


def _unnumbered(text: str, path: str) -> str:
    return text.replace(path, path.partition("/")[2])


def _halves(group: list[str]) -> list[list[str]]:
    middle = len(group) // 2
    return [group[middle:], group[:middle]]  # The last is judged first.


def _order(finding: Finding) -> tuple[int, int, str, str, str]:
    return finding.line or 0, finding.column or 0, finding.rule or "", finding.message, finding.level
