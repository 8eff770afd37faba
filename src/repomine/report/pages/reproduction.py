"""The command that mines a study again, and how far it can give the same tables."""

import shlex
from collections.abc import Iterator
from typing import Any

from repomine import formatting
from repomine.masking import MASK, masked_options
from repomine.report import labels
from repomine.report.parts import CommandLine, Figures, Part, TablePart
from repomine.results import manifest
from repomine.results.makers import Drawer
from repomine.results.tables import Results

_MOST_PINS = 1000


def parts(results: Results, only: str | None, built_in: Drawer | None) -> Iterator[Part]:
    """`built_in` is the study that the command ran, if it is one of ours."""
    record = results.manifest
    source = word(str(results.path / manifest.FILE))
    out = word(f"{results.path.resolve().name}-again")
    promise = _promise(results)
    if record.study:
        yield CommandLine(shlex.join(_command(record, source, out, built_in)), promise)
    else:
        call = f"rm.run(study(rm.repos({source!r})), out={out!r}, format={record.run.get('format')!r})"
        yield CommandLine(
            call, f"This run was started from Python: `study` stands for its workflow. {promise}"
        )
    versions = {"repomine": record.repomine, **record.versions, "workflow": record.fingerprint[:12]}
    yield Figures({name: formatting.clipped(version, 20) for name, version in versions.items()})
    yield _pins([repo for repo in record.repositories if only in (None, repo.name)])


def word(path: str) -> str:
    """A path that is not taken for an option."""
    return f"./{path}" if path.startswith("-") else path


def _pins(repos: list[manifest.Repository]) -> TablePart:
    listed = sorted(repos, key=_is_pinned)[:_MOST_PINS]
    rows = [(repo.name, repo.commit if _is_pinned(repo) else "no pin") for repo in listed]
    note = f"These are the first {_MOST_PINS:,}, and the manifest has all." if len(repos) > _MOST_PINS else ""
    return TablePart(
        "Repositories and their pinned commits", ("repository", "commit"), rows, note, folded=True
    )


def _is_pinned(repo: manifest.Repository) -> bool:
    return bool(repo.commit or repo.refs)


def _promise(results: Results) -> str:
    record = results.manifest
    loose = [repo for repo in record.repositories if not _is_pinned(repo)]
    doubts = []
    if loose:
        doubts.append(
            f"There is no pin for {labels.repositories(len(loose))}, which will be mined as found then."
        )
    if results.failures_to_retry:
        doubts.append("What failed in this run is tried again.")
    if MASK in masked_options(record.options).values():
        doubts.append(f"Put the secret itself in place of {MASK}.")
    if record.trackers:
        doubts.append("Issues and pull requests cannot be pinned, and are read as they are then.")
    if record.mixed:
        doubts.append("This run kept rows that other code or inputs had made, and those are made anew.")
    if doubts:
        return " ".join(
            ["This mines the commits that the manifest pins, but the tables may differ.", *doubts]
        )
    return "The manifest pins each repository to the commits that were mined, so this gives the same tables."


def _command(record: manifest.Manifest, source: str, out: str, built_in: Drawer | None) -> list[str]:
    options = masked_options(record.options)  # Earlier releases recorded secrets.
    for name in built_in.source_options if built_in else ():
        options.pop(name, None)  # The manifest lists what it found; today it would find others.
    if record.run.get("format") != "parquet":
        options["format"] = record.run.get("format")
    options |= {"timeout": record.run.get("timeout"), "memory": record.run.get("memory"), "out": out}
    argv = ["repomine", "run", word(str(record.study)), source]
    for name, given in options.items():
        argv += _typed(name.strip("_").replace("_", "-"), given)
    return argv


def _typed(flag: str, given: Any) -> list[str]:
    if given is None:
        return []
    if isinstance(given, bool):
        return [f"--{flag}" if given else f"--no-{flag}"]
    words = []
    for value in map(str, given if isinstance(given, list) else [given]):
        words += [f"--{flag}={value}"] if value.startswith("-") else [f"--{flag}", value]
    return words
