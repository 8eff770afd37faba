"""`repomine reproduce`: mines a package's study again, and compares the tables.

The study runs in a copy of its files, below the new run's folder. So the package is only read, and the study
finds no file of it that was not checked to lie inside.
"""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from repomine.errors import UsageError
from repomine.formatting import count
from repomine.masking import masked_options
from repomine.replication import library_versions, package, readme, table_verdicts
from repomine.replication.package import ANSWERS, STUDY, inside
from repomine.replication.pseudonymising import Pseudonymiser
from repomine.replication.table_verdicts import TableVerdict
from repomine.results import manifest
from repomine.results.tables import Results
from repomine.reuse.slow.deposit import take_answers
from repomine.runtime.run import other_options
from repomine.runtime.run.other_options import IN_PACKAGE
from repomine.sources.lists.text import split_choices
from repomine.studies import BUILT_IN, Flag, Study

_MOST_NAMED = 20


class Reproduction:
    """Making one checks the package, and runs nothing of it."""

    def __init__(self, folder: Path, out: Path) -> None:
        self._folder = folder.expanduser().resolve()
        self.out = out.expanduser().resolve()
        self._copy = self.out / ".repomine"
        self._package = package.read(self._folder)
        self.manifest_file = inside(self._folder, manifest.FILE)
        self._published = Results(self._folder)
        self.record = self._published.manifest
        if self.out == self._folder:
            raise UsageError("--out must be another folder than the package")
        if self._package.study is None and self.record.study not in BUILT_IN:
            raise UsageError(f"the run in {folder} was not started by `repomine run`: see its README.md")
        tables = [table.file for table in self.record.tables.values()]
        for place in (*self._package.files, *tables, *(Path(table).name for table in tables)):
            if not inside(self._folder, place).is_file():
                raise UsageError(f"the package lacks its file {place!r}")
        for answers in inside(self._folder, ANSWERS).glob("*"):
            inside(self._folder, f"{ANSWERS}/{answers.name}")
        for place in (self._package.working, self._package.study or STUDY):
            inside(self._folder, place)
            if place.partition("/")[0] != STUDY:
                raise UsageError(f"the package is refused, since {place!r} is not in its folder {STUDY}")

    @property
    def working(self) -> Path:
        """The folder from which the study must be loaded and run."""
        return self._copy / self._package.working

    @property
    def has_answers(self) -> bool:
        return self._package.answers > 0

    def announcement(self) -> list[str]:
        """Which code is going to run, and whatever may make the tables differ."""
        described = self._package
        if described.study:
            told = ["This runs the package's code, with your rights. These are its code and inputs:"]
            told += [f"  {self._folder / place}" for place in self._study_files()]
        else:
            told = [f"This runs the built-in study {self.record.study}."]
        told += [
            f"It is given {other_options.flag(name)} {value!r}."
            for name, value in self.record.options.items()
        ]
        local = [
            entry.location for entry in self.record.repositories if entry.location.startswith(("/", "file:"))
        ]
        told += [f"It reads the repository {location} on this machine." for location in local[:_MOST_NAMED]]
        if len(local) > _MOST_NAMED:
            told.append(f"It reads {len(local) - _MOST_NAMED:,} more on this machine.")
        for place, digest in described.files.items():
            if package.digest(self._folder / place) != digest:
                told.append(f"{place} was changed after the export.")
        for file in described.left_out:
            if file.name not in self._study_files():
                told.append(f"The package lacks the input {file.name}, since {file.reason}.")
        if described.answers:
            told.append(f"It takes {count(described.answers, 'kept answer')} from the package.")
        other_versions = library_versions.differences(described.libraries)
        if other_versions:
            told.append(f"Unlike requirements.txt, this machine has {', '.join(other_versions)}.")
        return told

    def unpack(self) -> None:
        try:
            shutil.rmtree(self._copy / STUDY, ignore_errors=True)
            self.working.mkdir(parents=True, exist_ok=True)
            for place in self._study_files():
                copy = self._copy / place
                copy.parent.mkdir(parents=True, exist_ok=True)
                content = (self._folder / place).read_bytes()
                copy.write_bytes(content)
                if content.startswith(b"#!"):  # An archive may have lost the mode.
                    copy.chmod(0o755)
        except OSError as error:
            raise UsageError(f"cannot copy the study to {self.out}: {error}") from None

    def study(self) -> Study:
        """This runs the package's code."""
        return Study(self._copy / self._package.study if self._package.study else str(self.record.study))

    def options(self, study: Study, typed: Mapping[str, Any]) -> dict[str, Any]:
        """The recorded options, except where the user has `typed` others."""
        lacking = [other_options.flag(name) for name in readme.asked_again(self.record) if name not in typed]
        if lacking:
            raise UsageError(
                f"the package leaves out the value of {' and '.join(lacking)}: give it as a flag"
            )
        flags = {flag.name: flag for flag in study.flags}
        values = {}
        for name, recorded in self.record.options.items():
            if name not in flags:
                raise UsageError(
                    f"the study has no option {other_options.flag(name)!r}, which the package records"
                )
            if name not in typed:
                values[name] = flags[name].read(self._unpacked(recorded, flags[name]))
        return values | dict(typed)

    def claim(self, typed: Mapping[str, Any]) -> None:
        """Give the folder the kept answers. It must hold no other rows, which would pass for reproduced."""
        files = [package.digest(self._folder / place) for place in (package.FILE, *self._study_files())]
        asked = repr((files, sorted(masked_options(typed).items())))
        seal = hashlib.sha256(os.fsencode(asked)).hexdigest()
        mark = self._copy / "reproduces"
        has_rows = (self._copy / "ledger.sqlite").exists()
        if has_rows and not (mark.exists() and mark.read_text() == seal):
            raise UsageError(f"{self.out} holds a run of other code or options: choose another --out")
        mark.write_text(seal)
        take_answers(self._folder / ANSWERS, self.out)

    def compare(self, again: Results, cache: str | None) -> list[TableVerdict]:
        if not self._package.is_pseudonymised:
            return table_verdicts.compare(self._published, again, is_pseudonymised=False)
        with tempfile.TemporaryDirectory(dir=self._copy) as scratch:
            manifest.write(Pseudonymiser(again, cache=cache).write_tables(Path(scratch)), Path(scratch))
            return table_verdicts.compare(self._published, Results(scratch), is_pseudonymised=True)

    def _study_files(self) -> list[str]:
        """With those left-out inputs that the user has put in their places."""
        places = [*self._package.files, *(file.name for file in self._package.left_out)]
        in_study = [place for place in places if place.startswith(f"{STUDY}/")]
        return [place for place in in_study if inside(self._folder, place).is_file()]

    def _unpacked(self, value: Any, flag: Flag) -> Any:
        """An option's value, in which a path leads into the copy and nowhere else."""
        if isinstance(value, list):
            return [self._unpacked(member, flag) for member in value]
        if not isinstance(value, str):
            return value
        unpacked = value
        if value.startswith(IN_PACKAGE):
            unpacked = f"{self._copy}/{value.removeprefix(IN_PACKAGE)}"
        if "\0" in value:
            raise UsageError(f"the package is refused, since its {flag.spelling} holds a zero byte")
        file, _ = split_choices(os.path.join(self.working, os.path.expanduser(unpacked)))
        is_path = flag.kind is Path or value.startswith(IN_PACKAGE) or os.path.exists(file)
        if is_path and value.strip("/") and not Path(file).resolve().is_relative_to(self._copy / STUDY):
            raise UsageError(
                f"the package gives {flag.spelling} {value!r}, which leads out of its folder. "
                "If you want that, give the flag yourself"
            )
        return unpacked
