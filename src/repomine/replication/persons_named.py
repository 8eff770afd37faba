"""Lists the people of a run's repositories, since a study may put their names into a column of any name."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from repomine.git.process import text
from repomine.history import bots
from repomine.model.repo import Repo
from repomine.replication.pseudonyms import Pseudonyms
from repomine.results import manifest
from repomine.results.tables import Results
from repomine.runtime.run.running import run
from repomine.workflow import streams

_FORMAT = "--format=%an%x00%ae%x00%cn%x00%ce%x00%(trailers:only,unfold)"


@dataclass
class Spelling:
    text: str
    is_trailer: bool


def spellings(repo: Repo) -> Iterator[Spelling]:
    """Each name and address in all that the pin reaches, before and after `.mailmap`, and each trailer."""
    access = repo.access
    if not access.refs:
        return
    access.store.require_history()
    tips = "\n".join(sorted(set(access.refs.values()))).encode()
    fields = access.store.run("log", "-z", _FORMAT, "--stdin", stdin=tips).split(b"\0")[:-1]
    authors = zip(fields[0::5], fields[1::5], strict=True)
    committers = zip(fields[2::5], fields[3::5], strict=True)
    for name, address in sorted({*authors, *committers}):
        person = access.person(name, address)
        if bots.is_bot(person.name, person.email) and " " not in person.name:
            continue  # A name such as `GitHub` is far more often an ordinary value.
        for spelling in (person.name, person.email, person.recorded_name, person.recorded_email):
            yield Spelling(spelling, is_trailer=False)
    trailers = {line for block in fields[4::5] for line in block.splitlines() if b"@" in line}
    for trailer in sorted(trailers):
        yield Spelling(text(trailer), is_trailer=True)


def teach(pseudonyms: Pseudonyms, results: Results, **settings: Any) -> list[str]:
    """Gives the repositories that have rows and cannot be read now. `settings` are those of `run`."""
    mined = [entry for entry in results.manifest.repositories if entry.commit or entry.refs]
    if not mined:
        return []
    with tempfile.TemporaryDirectory(prefix="repomine-") as scratch:
        record = manifest.read(results.path)
        record.repositories = [entry for entry in record.repositories if entry.commit or entry.refs]
        for entry in record.repositories:
            entry.fanned_out = False
        manifest.write(record, Path(scratch))
        tables = {"people": streams.repos(Path(scratch, manifest.FILE)).each(spellings)}
        found = run(tables, Path(scratch, "people"), quiet=True, **settings)
        for row in found["people"]:
            if row["is_trailer"]:
                pseudonyms.learn_from_text(row["text"])
            else:
                pseudonyms.learn(row["text"])
        return sorted({failure["repo"] for failure in found.failures if not failure["commit"]})
