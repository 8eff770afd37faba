"""Counts the results that the cache holds for each task, and tests them as a slot would.

Opening a shelf writes to it, so each is copied first. What a result asked of its repository's pin, such as
the `.mailmap`, is not tested: that is known only once the repository is pinned.
"""

import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from pathlib import Path

from repomine.reuse.basis import Basis, Premise
from repomine.reuse.inputs.recorder import Recorder
from repomine.reuse.kept import KeptResults, Verifier, as_fact
from repomine.reuse.result_store import ResultStore
from repomine.reuse.shelves import Shelf
from repomine.reuse.slow import answer_store
from repomine.reuse.slow.choosing import AnswerChooser
from repomine.reuse.slow.deposit import kept_folder
from repomine.reuse.slow.requests_and_replies import Settle, Slot
from repomine.runtime.protocol import RunConfig
from repomine.runtime.run import live_copy
from repomine.runtime.run.answering import open_desk
from repomine.runtime.run.provenance import Provenance
from repomine.runtime.run.run_folder import Folder
from repomine.runtime.run.settings import Settings


@dataclass
class TaskResults:
    task: str
    is_paid: bool
    is_counted: bool = True
    """False where they lie on the workers of a cluster, or cannot be read now."""
    holding: int = 0
    stale: int = 0
    changes: list[str] = field(default_factory=list)
    """Why some are stale."""


class _InputVerifier(Verifier):
    """Tests a basis without its facts, and remembers what it has found changed."""

    def __init__(self, recorder: Recorder, config: RunConfig) -> None:
        super().__init__(recorder, config.salt, config.waived)
        self.changes: dict[str, None] = {}

    def changed(self, basis: Basis) -> list[Premise]:
        inputs = {premise: state for premise, state in basis.states.items() if not as_fact(premise)}
        changed = super().changed(Basis(basis.salt, inputs))
        self.changes |= dict.fromkeys(map(str, changed))
        return changed


def copy_answers(out: Path, stand_in: Path) -> None:
    """The kept answers that a run's folder has itself."""
    for folder in (out / ".repomine").glob("*/"):
        if folder.is_dir() and any(folder.rglob("results-*.sqlite")):
            _copy_shelves(folder, stand_in / folder.relative_to(out))


def kept_results(
    config: RunConfig, settings: Settings, provenance: Provenance, folder: Folder, out: Path
) -> list[TaskResults]:
    """For each shelf that outlasts an invocation. `folder` is the stand-in for `out`."""
    with tempfile.TemporaryDirectory(dir=folder.path) as scratch:
        cache = Path(scratch)
        if config.needs_desk:  # It puts the folder's own answers on their shelves, and says which are waived.
            config, desk = open_desk(config, replace(settings, cache=cache), provenance, folder, True, None)
            desk.close()
        recorder = Recorder(lambda *report: None, config.expected, config.places, config.outputs, scratch)
        found = []
        with closing(recorder):
            lasting = [shelf for shelf in config.shelves.values() if not shelf.is_passing]
            for shelf in {shelf.key: shelf for shelf in lasting if not shelf.is_ordered}.values():
                results = TaskResults(shelf.task, is_paid=shelf.keeping is not None)
                found.append(results)
                if settings.cluster is not None and not shelf.is_slow:
                    results.is_counted = False
                    continue
                try:
                    shelves = list(_copied_shelves(shelf, out, settings.cache_folder, cache))
                except OSError:
                    results.is_counted = False
                    continue
                if shelf.keeping:
                    shelves.append(kept_folder(folder.path, cache) / shelf.key)
                _count(results, shelf, shelves, _InputVerifier(recorder, config))
        return found


def _copied_shelves(shelf: Shelf, out: Path, cache: Path, scratch: Path) -> Iterator[Path]:
    """The task's own, and those that it reads besides."""
    home = kept_folder(out, cache) if shelf.keeping else cache / "results"
    keys = [shelf.key, *shelf.inherited]
    if shelf.keeping:  # It may have been renamed.
        keys += [mark.parent.name for mark in home.glob(f"*/code-{shelf.keeping.code}")]
    for key in dict.fromkeys(keys):
        if (home / key).is_dir():
            copy = Path(tempfile.mkdtemp(dir=scratch), key)
            _copy_shelves(home / key, copy)
            yield copy


def _copy_shelves(folder: Path, target: Path) -> None:
    shutil.copytree(folder, target, ignore=shutil.ignore_patterns("*.sqlite*"), copy_function=shutil.copyfile)
    for copied in [target, *target.rglob("*/")]:
        copied.chmod(0o700)  # The original may be read-only.
    for database in folder.rglob("results-*.sqlite"):
        live_copy.copy(database, target / database.relative_to(folder))


def _count(results: TaskResults, shelf: Shelf, folders: list[Path], verifier: _InputVerifier) -> None:
    with ExitStack() as stack:
        stores = [stack.enter_context(closing(ResultStore(folder, shelf.task))) for folder in folders]
        if shelf.is_slow:
            _count_answers(results, shelf, stores, verifier)
        else:
            for store in stores:
                _count_results(results, store, verifier)
    results.changes = list(dict.fromkeys([*results.changes, *verifier.changes]))


def _count_results(results: TaskResults, store: ResultStore, verifier: Verifier) -> None:
    """All results with one basis stand or fall together, so one of them is tried."""
    sizes: Counter[bytes] = Counter()
    examples = {}
    for result in store.everything():
        sizes[result.basis] += 1
        examples[result.basis] = result.key
    holding = KeptResults(store, [], verifier).get(list(examples.values()))
    for basis, size in sizes.items():
        if examples[basis] in holding:
            results.holding += size
        else:
            results.stale += size


def _count_answers(results: TaskResults, shelf: Shelf, stores: list[ResultStore], verifier: Verifier) -> None:
    answers = (answer for store in stores for answer in answer_store.everything(store))
    current = [answer for answer in answers if answer.time >= shelf.not_before]
    settle = Settle(Slot("", ""), None, node=0)
    results.holding = len(AnswerChooser(shelf, verifier).choose(current, settle))
    results.stale = len(settle.outdated)
    if not shelf.keeping:  # Only for a kept task does the chooser name the items that it has passed over.
        results.stale = len({answer.item for answer in current}) - results.holding
    results.changes = [change for changes in settle.outdated.values() for change in changes]
