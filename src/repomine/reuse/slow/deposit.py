"""Kept answers outside the cache: the copy in a run's folder, and a deposit for others.

A run's folder has the answers that its rows were made from, in `.repomine/kept/NAME/SHELF/`. NAME stands for
those rows, and changes when the run starts anew. Each run first puts what is there back into the cache, so
answers outlast a lost cache, and travel with their folder.

A deposit has one file `SHELF.jsonl` for each task. Its first line has the task's name and the file's format,
and each further line is one answer. Nobody vouches for a deposit, so its answers never enter the cache. They
go to `.repomine/deposited/SHELF/` of one run's folder, whose kept tasks then use those shelves alone.
"""

import os
import re
import shutil
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from repomine.cache.folder import KEPT, using
from repomine.errors import UsageError
from repomine.reuse.basis import Basis, Premise
from repomine.reuse.result_store import ResultStore, basis_id
from repomine.reuse.slow import answer_store
from repomine.reuse.slow.requests_and_replies import Answer

_FORMAT = 1
_COPIES = ".repomine/kept"
_DEPOSITED = ".repomine/deposited"
_CURRENT = "current"
_OF_THE_TASK = ("task", "columns", "python", "repo")
_OF_FILES = ("file", "contents")


class _DepositHeader(msgspec.Struct):
    task: str
    format: int


class _DepositedAnswer(msgspec.Struct):
    item: bytes
    time: int
    salt: str
    basis: list[tuple[Premise, str]]
    rows: list[tuple[int, Any]]
    """The place of each row's type among those that the task yields, or -1 for a failure, and its values."""


class RunCopy:
    def __init__(self, run: Path, name: str) -> None:
        self._copies = run / _COPIES
        self._own = self._copies / name
        self._own.mkdir(parents=True, exist_ok=True)
        (self._copies / _CURRENT).write_text(name)

    def open(self, shelf: str, task: str) -> ResultStore:
        (self._own / shelf).mkdir(exist_ok=True)
        return ResultStore(self._own / shelf, task, is_precious=True)

    def restore(self, shelf: str, into: ResultStore) -> None:
        """The copies for earlier rows are then needed no longer."""
        for folder in self._copies.glob(f"*/{shelf}"):
            answer_store.put(into, _answers_in(folder))
            if folder.parent != self._own:
                shutil.rmtree(folder)
                with suppress(OSError):  # It has other tasks' answers.
                    folder.parent.rmdir()

    def shelves(self) -> set[str]:
        """The keys of all that have had answers here."""
        return {folder.name for folder in self._copies.glob("*/*")}

    def bases(self) -> set[bytes]:
        """The ids of those that the rows so far rest on."""
        return {basis_id(answer.basis) for folder in self._own.iterdir() for answer in _answers_in(folder)}


def count_answers(run: Path) -> Counter[str]:
    """How many kept answers the rows in this folder were made from, by task."""
    counts: Counter[str] = Counter()
    for folder in _current_copies(run):
        counts[(folder / "name").read_text()] += sum(1 for _ in _answers_in(folder))
    return +counts


def write_answers(run: Path, deposit: Path) -> int:
    """Write the kept answers of the run in this folder into another, and say how many there are.

    Their bases then hold only the task's code, the repository's name and the project's own files. So they
    name no person and nothing of this machine.
    """
    written = 0
    for folder in _current_copies(run):
        deposit.mkdir(parents=True, exist_ok=True)
        with (deposit / f"{folder.name}.jsonl").open("wb") as file:
            file.write(msgspec.json.encode(_DepositHeader((folder / "name").read_text(), _FORMAT)) + b"\n")
            for answer in _answers_in(folder):
                basis = _public(answer.basis)
                line = _DepositedAnswer(
                    item=answer.item,
                    time=answer.time,
                    salt=basis.salt,
                    basis=list(basis.states.items()),
                    rows=msgspec.msgpack.decode(answer.value),
                )
                file.write(msgspec.json.encode(line) + b"\n")
                written += 1
    return written


def kept_folder(run: Path, cache: Path) -> Path:
    """Where the run in this folder has its shelves of kept answers."""
    return run / _DEPOSITED if (run / _DEPOSITED).exists() else cache / KEPT


def take_answers(deposit: Path, run: Path) -> int:
    """Give the answers that `write_answers` wrote to the run in another folder, and count them."""
    taken = 0
    for path in sorted(deposit.glob("*.jsonl")):
        try:
            first, *lines = path.read_bytes().splitlines()
            heading = msgspec.json.decode(first, type=_DepositHeader)
            if heading.format != _FORMAT or not re.fullmatch(r"[0-9a-f]{32}", path.stem):
                raise ValueError("it has another format")
            answers = [_taken(msgspec.json.decode(line, type=_DepositedAnswer)) for line in lines]
        except (ValueError, msgspec.DecodeError) as error:
            raise UsageError(f"cannot read the kept answers in {path}: {error}") from None
        shelf = run / _DEPOSITED / path.stem
        with using(shelf), closing(ResultStore(shelf, heading.task, is_precious=True)) as store:
            answer_store.put(store, answers)
        taken += len(answers)
    return taken


def _current_copies(run: Path) -> list[Path]:
    current = run / _COPIES / _CURRENT
    return sorted((run / _COPIES / current.read_text()).glob("*")) if current.exists() else []


def _taken(line: _DepositedAnswer) -> Answer:
    basis = msgspec.msgpack.encode(Basis(line.salt, dict(line.basis)))
    return Answer(item=line.item, basis=basis, value=msgspec.msgpack.encode(line.rows), time=line.time)


def _answers_in(folder: Path) -> Iterator[Answer]:
    with closing(ResultStore(folder, task="", is_precious=True)) as store:
        store.salvage()
        yield from answer_store.everything(store)


@cache
def _public(data: bytes) -> Basis:
    basis = msgspec.msgpack.decode(data, type=Basis)
    states = {
        premise: state
        for premise, state in basis.states.items()
        if premise.kind in _OF_THE_TASK or (premise.kind in _OF_FILES and not os.path.isabs(premise.text))
    }
    return Basis(basis.salt, states)
