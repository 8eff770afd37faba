"""A linter's findings over history, by rule."""

from collections.abc import Iterator
from functools import lru_cache, partial
from pathlib import Path
from typing import Literal

import repomine as rm

from .linters import Linter
from .sarif import Finding, ProjectFinding

TABLES = {
    "warnings": "repo commit time period rule warnings incomplete",
    "findings (with --findings)": "repo commit time period path rule level line column message",
}
"""For `repomine studies`, which cannot build this study without a linter."""

# Neither reads a setting of the repository's. The rules that ruff leaves out look beyond the one file.
TOOLS = {
    "ruff": (
        "ruff check --isolated --no-cache --ignore EXE001,EXE002,I001,N999,PLW0406 "
        "--output-format sarif --output-file {output}",
        rm.extensions("py", "pyi"),
    ),
    "checkstyle": ("checkstyle -c /google_checks.xml -f sarif -o {output}", rm.extensions("java")),
}


def lint(linter: Linter, files: list[rm.File]) -> Iterator[tuple[rm.File, Finding | rm.Failure]]:
    for file, verdict in linter.files(files):
        if isinstance(verdict, rm.Failure):
            yield file, verdict
        else:
            for finding in verdict:
                yield file, finding


def lint_text(linter: Linter, files: list[rm.File]) -> Iterator[tuple[rm.File, Finding | rm.Failure]]:
    """The built-in tools would report a file in UTF-16 as a finding. A user's command may well read it."""
    readable = []
    for file in files:
        reason = file.unreadable
        if reason:
            yield file, rm.Failure(reason, lasting=True)
        else:
            readable.append(file)
    if readable:
        yield from lint(linter, readable)


@lru_cache(maxsize=1)
def judge(linter: Linter, folder: Path, commit: str) -> list[ProjectFinding] | rm.Failure:
    """Quiet periods share a commit. Each job has a new folder, so no later run gets this verdict."""
    return linter.project(folder)


def lint_project(
    linter: Linter, glob: tuple[str, ...], options: rm.SnapshotOptions, snapshot: rm.Snapshot
) -> Iterator[ProjectFinding | rm.Failure]:
    verdict = judge(linter, snapshot.directory(glob), snapshot.commit)
    if isinstance(verdict, rm.Failure):
        yield verdict
        return
    kept = {row.path for row in verdict if row.path and options.keeps(row.path, snapshot)}
    for file in snapshot.files(glob):
        if file.path in kept and not options.keeps_file(file):
            kept.remove(file.path)
    yield from (row for row in verdict if row.path is None or row.path in kept)


def study(
    repos: rm.Repos,
    tool: Literal["ruff", "checkstyle"] | None = None,
    command: str | None = None,
    glob: tuple[str, ...] = (),
    whole_project: bool = False,
    every: str = "month",
    findings: bool = False,
    options: rm.SnapshotOptions = rm.SnapshotOptions(),
) -> rm.Tables:
    """A linter's findings over history, by rule. Without --tool or --command, the linter is ruff.

    tool: a linter that is set up to read none of a repository's own configuration.
    command: any other that writes SARIF, to its output or to {output}. Paths go at its end or at {files}.
    glob: the files that the command is given.
    whole_project: run the command in a directory of each snapshot. It may run a repository's own code.
    every: tip, tag, commit, day, week, month, year, or a number of snapshots.
    findings: also list each finding of each snapshot.
    """
    if (tool and command) or (not command and (glob or whole_project)):
        raise rm.UsageError(
            "--glob and --whole-project go with --command, and --tool goes alone (see --path)"
        )
    if command and not (glob or whole_project):
        raise rm.UsageError("say which files the command judges, as in --glob '*.js', or add --whole-project")
    snapshots = options.snapshots(repos, every)
    if not command:
        preset, glob = TOOLS[tool or "ruff"]
        task = rm.task(version=1)(partial(lint_text, Linter.of(preset, versioned=True)))
        found = options.files(snapshots, *glob).each_batch(task)
    elif whole_project:
        declare = rm.task(volatile=True, reads="everything" if every == "commit" else "files")
        found = snapshots.each(declare(partial(lint_project, Linter.of(command), glob, options)))
    else:
        files = options.files(snapshots, *glob, *(f"!{name}" for name in Linter.SETTINGS))
        found = files.each_batch(rm.task(volatile=True)(partial(lint, Linter.of(command))))
    tables = {"warnings": found.aggregate(*snapshots.origin, "rule", warnings=rm.Count())}
    if findings:
        tables["findings"] = found
    return tables
