"""The command that mines a study again, and how far it can give the same tables."""

import shlex
from collections.abc import Iterator

from repomine import formatting
from repomine.masking import MASK, masked_options
from repomine.report import labels
from repomine.report.html.parts import CommandLine, Figures, Part, TablePart
from repomine.results import manifest
from repomine.results.tables import Results

_REPOSITORIES = 1000


def parts(results: Results, only: str | None) -> Iterator[Part]:
    folder, record = results.path, results.manifest
    source, out = word(str(folder / manifest.FILE)), word(f"{folder.resolve().name}-again")
    note = _promise(results)
    if record.study:
        yield CommandLine(shlex.join(_command(record, source, out)), note)
    else:
        call = f"rm.run(study(rm.repos({source!r})), out={out!r}, format={record.run.get('format')!r})"
        yield CommandLine(call, f"This run was started from Python: `study` stands for its workflow. {note}")
    versions = {"repomine": record.repomine, **record.versions, "workflow": record.fingerprint[:12]}
    yield Figures({name: formatting.clipped(version, 20) for name, version in versions.items()})
    listed = [repo for repo in record.repositories if only in (None, repo.name)]
    listed.sort(key=_is_pinned)
    pins = [(it.name, it.commit if _is_pinned(it) else "no pin") for it in listed[:_REPOSITORIES]]
    note = f"These are the first {_REPOSITORIES:,}, and the manifest has all." * (len(pins) < len(listed))
    yield TablePart(
        "Repositories and their pinned commits", ("repository", "commit"), pins, note, folded=True
    )


def _is_pinned(repo: manifest.Repository) -> bool:
    return bool(repo.commit or repo.refs)


def _promise(results: Results) -> str:
    record = results.manifest
    loose = sum(not _is_pinned(repo) for repo in record.repositories)
    doubts = {
        f"There is no pin for {labels.repositories(loose)}, which will be mined as found then.": loose,
        "What failed in this run is tried again.": results.failures_to_retry,
        f"Put the secret itself in place of {MASK}.": MASK in masked_options(record.options).values(),
        "Issues and pull requests cannot be pinned, and are read as they are then.": record.trackers,
        "This run kept rows that other code or inputs had made, and those are made anew.": record.mixed,
    }
    if reasons := [reason for reason, holds in doubts.items() if holds]:
        return " ".join(
            ["This mines the commits that the manifest pins, but the tables may differ.", *reasons]
        )
    return "The manifest pins each repository to the commits that were mined, so this gives the same tables."


def _command(record: manifest.Manifest, source: str, out: str) -> list[str]:
    argv = ["repomine", "run", word(str(record.study)), source]
    options = masked_options(record.options)  # Earlier releases recorded secrets.
    if record.study == "technologies":
        options.pop("search", None)  # The manifest lists what it found; today it would find others.
    limits = {name: record.run.get(name) for name in ("timeout", "memory")}
    format = {} if record.run.get("format") == "parquet" else {"format": record.run.get("format")}
    for name, given in (options | format | limits | {"out": out}).items():
        flag = name.strip("_").replace("_", "-")
        if isinstance(given, bool):
            argv.append(f"--{flag}" if given else f"--no-{flag}")
        elif given is not None:
            for value in map(str, given if isinstance(given, list) else [given]):
                argv += [f"--{flag}={value}"] if value.startswith("-") else [f"--{flag}", value]
    return argv


def word(path: str) -> str:
    """A path that is not taken for an option."""
    return f"./{path}" if path.startswith("-") else path
