"""`repomine export`: from a run's folder to a package.

The package is built from named parts, and never by copying the folder, whose ledger and traces hold more
than the tables show. It is made beside its place and then renamed, so it is there whole or not at all.
"""

import os
import shutil
import tempfile
from contextlib import chdir
from pathlib import Path

import msgspec

from repomine.errors import UsageError
from repomine.formatting import count
from repomine.replication import library_versions, package, readme
from repomine.replication.contents import PackageContents
from repomine.replication.package import Package
from repomine.replication.pseudonymising import Pseudonymiser
from repomine.report import writing
from repomine.report.pages import stored
from repomine.results import manifest
from repomine.results.tables import Results
from repomine.results.unfinished import mark_of
from repomine.reuse.slow.deposit import write_answers
from repomine.runtime.run import origin as origins
from repomine.runtime.run.origin import RunOrigin
from repomine.studies import BUILT_IN, Study


def export(run: Path, target: Path, pseudonymise: bool, cache: str | None) -> list[str]:
    """Gives what the user should know, in sentences."""
    mark = mark_of(run.expanduser())
    if mark:
        remedy = "is still going: wait for it" if mark.is_going else "was stopped: run its command again"
        raise UsageError(f"only a finished run can be exported, and the one in {run} {remedy}")
    results = Results(run.expanduser().absolute())
    origin = origins.read(results.path, results.manifest.finished)
    if origin is None:
        raise UsageError(
            f"{run} does not record the code and inputs that made its tables, as earlier releases did not. "
            "Run its command again, and then export it"
        )
    place = target.expanduser().resolve()
    try:
        if place.exists() and (not place.is_dir() or any(place.iterdir())):
            raise UsageError(f"{target} exists already, and nothing is replaced: name a new or empty folder")
        place.parent.mkdir(parents=True, exist_ok=True)
        pseudonymiser = Pseudonymiser(results, cache=cache or origin.cache) if pseudonymise else None
        with tempfile.TemporaryDirectory(prefix=".repomine-", dir=place.parent) as scratch:
            draft = Path(scratch, place.name)
            draft.mkdir()
            told = _fill(draft, results, origin, pseudonymiser)
            draft.rename(place)
    except OSError as error:
        raise UsageError(f"cannot export to {target}: {error}") from None
    return told


def _fill(
    folder: Path, results: Results, origin: RunOrigin, pseudonymiser: Pseudonymiser | None
) -> list[str]:
    objection = pseudonymiser.objection if pseudonymiser else lambda content: None
    contents = PackageContents(
        _without_archives(origin, results.manifest), results.manifest.options, objection
    )
    for place, content in contents.files.items():
        (folder / place).parent.mkdir(parents=True, exist_ok=True)
        (folder / place).write_bytes(content)
        if content.startswith(b"#!"):
            (folder / place).chmod(0o755)
    study = contents.place(origin.study) if origin.study else None
    record = pseudonymiser.write_tables(folder) if pseudonymiser else _copy_tables(results, folder)
    record = msgspec.structs.replace(
        record,
        study=study or (record.study if record.study in BUILT_IN else None),
        options=contents.options,
        metrics={},  # They name the machines.
        mixed=[os.path.basename(change) for change in record.mixed],
    )
    manifest.write(record, folder)
    answers = write_answers(results.path, folder / package.ANSWERS)
    if pseudonymiser:
        pseudonymiser.rewrite_answers(folder / package.ANSWERS)
    described = Package(
        format=package.FORMAT,
        study=study,
        working=contents.working,
        left_out=contents.left_out,
        libraries=library_versions.used(origin, record.repomine),
        programs=origin.programs,
        variables=origin.variables,
        answers=answers,
        is_pseudonymised=pseudonymiser is not None,
    )
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    described.files = {path.relative_to(folder).as_posix(): package.digest(path) for path in files}
    package.write(described, folder)
    requirements = "".join(f"{name}=={version}\n" for name, version in described.libraries.items())
    (folder / "requirements.txt").write_text(requirements)
    (folder / "README.md").write_text(readme.text(described, record), encoding="utf-8")
    told = [_summary(described, results, len(contents.files))]
    if pseudonymiser:
        told += _about_pseudonyms(pseudonymiser, contents)
    told += _draw_report(folder, results, origin, draws_again=pseudonymiser is not None)
    return told + readme.cautions(described, record)


def _without_archives(origin: RunOrigin, record: manifest.Manifest) -> RunOrigin:
    """What was mined stays behind, as a local repository does. It may be private, and it names people."""
    mined = {archive.location for repo in record.repositories for archive in repo.archives or ()}
    files = [used for used in origin.files if os.path.realpath(used.path) not in mined]
    return msgspec.structs.replace(origin, files=files)


def _copy_tables(results: Results, folder: Path) -> manifest.Manifest:
    for table in results.manifest.tables.values():
        name = Path(table.file).name
        shutil.copyfile(results.path / name, folder / name)
    return results.manifest


def _draw_report(folder: Path, results: Results, origin: RunOrigin, draws_again: bool) -> list[str]:
    """A stored page has names in any shape, even cut short. So with pseudonyms it is drawn anew."""
    try:
        study = None
        if not draws_again:
            stored.copy(results, Results(folder))
        elif origin.study and stored.read(results):
            with chdir(origin.working):
                study = Study(Path(origin.study))
        with chdir(folder):  # The report names the folder as it is given.
            writing.write(
                ".", None, _built_in, Results, again=study if study and study.has_page else None, quiet=True
            )
    except UsageError as error:
        return [f"The package has no report: {error}"]
    finally:
        shutil.rmtree(folder / ".repomine", ignore_errors=True)
    return []


def _built_in(name: str) -> Study | None:
    return Study(name) if name in BUILT_IN else None


def _summary(described: Package, results: Results, files: int) -> str:
    return (
        f"It has {count(len(results), 'table')}, {count(files, 'file')} of code and inputs, "
        f"and {count(described.answers, 'kept answer')}."
    )


def _about_pseudonyms(pseudonymiser: Pseudonymiser, contents: PackageContents) -> list[str]:
    told = [f"Replaced in {table}: {', '.join(columns)}." for table, columns in pseudonymiser.changed.items()]
    for place, content in contents.files.items():
        if pseudonymiser.objection(content):
            told.append(f"The code in {place} may name people, and is exported as it is.")
    if pseudonymiser.unread:
        told.append(
            f"{count(len(pseudonymiser.unread), 'repository', 'repositories')} could not be read again, such "
            f"as {pseudonymiser.unread[0]}. A name from there was found only if a column of people has it."
        )
    return told
