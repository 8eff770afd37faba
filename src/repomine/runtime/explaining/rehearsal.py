"""Goes through the start of a run, up to its first jobs, and changes nothing.

The run's own code decides everything, as it will when the run is made. It is only given a stand-in for the
folder: a temporary one with a copy of the ledger. The jobs that the inbox then has ready tell what is left to
do for each repository, and what each job would have fetched.
"""

import shutil
import sqlite3
import time
from collections import defaultdict
from contextlib import closing
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from repomine.cache.folder import Cache, CloneState, read_state
from repomine.cache.manager import CloneManager
from repomine.cache.updater import Updater
from repomine.errors import UsageError
from repomine.git.process import GitError
from repomine.git.refs import Need, Refs
from repomine.history.index import Index
from repomine.history.reader import HistoryReader
from repomine.model.access import Access
from repomine.model.pin_facts import PinFact
from repomine.results import manifest
from repomine.reuse.agreement import InputReport
from repomine.reuse.basis import Basis
from repomine.reuse.code import holders
from repomine.reuse.code.release import this_build
from repomine.reuse.inputs.states import state_of
from repomine.reuse.result_store import is_damage
from repomine.runtime.explaining.kept_results import TaskResults, copy_answers, kept_results
from repomine.runtime.protocol import JobSpec
from repomine.runtime.run import live_copy
from repomine.runtime.run.inbox import Inbox
from repomine.runtime.run.ledger import Ledger, RepoState
from repomine.runtime.run.run_folder import LEDGER, Folder
from repomine.runtime.run.running import Mining
from repomine.runtime.run.settings import Settings

_MOST_COMPARED = 200
"""Local repositories whose refs are compared with their pins. Each takes a few processes of git."""


class Fetch(Enum):
    """From the least transfer to the most."""

    NOT_OPENED = auto()
    IN_PLACE = auto()
    CACHED = auto()
    UPDATED = auto()
    ARCHIVE_CHECKED = auto()
    BY_WORKER = auto()
    DEEPENED = auto()
    ARCHIVE_READ = auto()
    CLONED = auto()


class Rows(Enum):
    """What becomes of a repository's rows in the folder, from the least work to the most."""

    FINISHED = auto()
    UNCHANGED = auto()
    IF_UNCHANGED = auto()
    RETRIED = auto()
    RESUMED = auto()
    CHANGED = auto()
    VOLATILE = auto()
    OTHER_BUILD = auto()
    UNREADABLE = auto()
    NEW = auto()


class Outlook(NamedTuple):
    name: str
    fetch: Fetch
    rows: Rows


class Rehearsal:
    """With a `refusal`, the run would not start, and the `outlooks` are those of a start anew."""

    def __init__(self, mining: Mining, settings: Settings, out: Path, scratch: Path) -> None:
        self.refusal: str | None = None
        self.notices: list[str] = []
        self.outlooks: list[Outlook] = []
        self.tasks: list[TaskResults] = []
        self.dropped = 0
        """How many repositories' rows the run would forget as it starts."""
        self.unlisted = 0
        """How many of the folder's repositories the sources do not name."""
        self.indexed = 0
        """How many of those that will be opened have an index in the cache."""
        self._mining = mining
        self._settings = settings
        self._out = out
        self._scratch = scratch
        self._cache = Cache(settings.cache_folder)
        self._compared = 0
        stand_in = scratch / "folder"
        try:
            self._copy_folder(stand_in)
            self._rehearse(stand_in, is_copy=True)
        except UsageError as error:
            self.refusal = str(error).replace(str(stand_in), str(out))
        except (OSError, sqlite3.Error) as error:
            self.refusal = f"{out} cannot be read: {getattr(error, 'strerror', None) or error}"
            if isinstance(error, sqlite3.DatabaseError) and is_damage(error):
                self.refusal = f"the ledger in {out} is damaged ({error}). Add --fresh to mine it all again"
        if self.refusal:
            self.notices.clear()
            self._rehearse(scratch / "empty", is_copy=False)

    def _copy_folder(self, stand_in: Path) -> None:
        (stand_in / LEDGER).parent.mkdir(parents=True)
        if (self._out / LEDGER).exists():
            live_copy.copy(self._out / LEDGER, stand_in / LEDGER)
        if (self._out / manifest.FILE).exists():
            shutil.copyfile(self._out / manifest.FILE, stand_in / manifest.FILE)
        copy_answers(self._out, stand_in)

    def _rehearse(self, stand_in: Path, is_copy: bool) -> None:
        mining = self._mining
        settings = self._settings
        set_aside: list[str] = []
        with closing(Folder(stand_in, settings.fresh, set_aside.append)) as folder:
            if set_aside:
                self.notices.append("The ledger is damaged. It and the earlier tables would be set aside.")
            elif is_copy:
                folder.check([*mining.files, manifest.FILE], original=self._out)
            earlier = folder.ledger.count_mined(other_than=())
            with holders.emptied():
                provenance, config = mining.prepare(folder, mining.places(self._out), self.notices.append)
            self.dropped = earlier - folder.ledger.count_mined(other_than=())
            if settings.cluster is None:  # As the worker would when it joins.
                states = {premise: state_of(premise, config.places) for premise in config.earlier_inputs}
                provenance.judge(InputReport("local", Basis.of(states, config.salt).states, [], read=False))
            elif config.earlier_inputs:
                self.notices.append("Each worker checks the inputs of the rows so far when it joins.")
            if provenance.mixed:
                self.notices.append(f"Rows are kept across a change of {', '.join(provenance.mixed)}.")
            self.tasks = kept_results(config, settings, provenance, folder, self._out)
            self._look_at_repositories(folder.ledger)

    def _look_at_repositories(self, ledger: Ledger) -> None:
        corpora = self._mining.corpora
        inbox = Inbox(self._mining.plan, ledger, "", lambda source: None, self._settings.cluster is not None)
        inbox.seek(source for corpus in corpora.values() for source in corpus.sources)
        for root, corpus in corpora.items():
            for source in corpus.sources:
                inbox.add(root, source)
        specs: dict[int, JobSpec] = {}
        for job in inbox.take():
            repo = inbox.open[job.id].repo
            if repo not in specs:
                specs[repo] = inbox.spec(job.id)
        stages: dict[str, list[Outlook]] = defaultdict(list)
        for repo, state in inbox.repos.items():  # With those that finished jobs have named.
            outlook = Outlook(state.source.name, Fetch.NOT_OPENED, Rows.FINISHED)
            if repo in specs:
                outlook = Outlook(
                    outlook.name, self._fetch(specs[repo]), self._rows(state, specs[repo], ledger)
                )
            stages[state.source.key].append(outlook)
        self.outlooks = list(map(_most_work, stages.values()))
        if self._settings.cluster is None:
            opened = {spec.source.key for spec in specs.values()}
            self.indexed = sum(self._cache.index_of(key).is_dir() for key in opened)
        self.unlisted = ledger.count_mined(other_than=inbox.repos)

    def _fetch(self, spec: JobSpec) -> Fetch:
        source = spec.source
        if source.local:
            return Fetch.IN_PLACE
        if self._settings.cluster is not None:
            return Fetch.BY_WORKER
        clone = _Onlooker(self._cache, self._cache.clone_of(source.key), source.key, run="")
        if clone.ready(spec.need, spec.pin or {}):
            if spec.pin is not None:
                return Fetch.CACHED
        elif not clone.ready(spec.need, {}):
            if source.archives:
                return Fetch.ARCHIVE_READ
            return Fetch.DEEPENED if read_state(clone.folder) else Fetch.CLONED
        return Fetch.ARCHIVE_CHECKED if source.archives else Fetch.UPDATED

    def _rows(self, repo: RepoState, spec: JobSpec, ledger: Ledger) -> Rows:
        """`spec` is that of the first of its jobs that are ready."""
        if spec.range is not None:
            return Rows.RESUMED
        jobs = ledger.jobs(repo.id)
        if jobs[0].attempt is None:
            return Rows.NEW
        if repo.build != this_build():
            return Rows.OTHER_BUILD
        if self._mining.plan.volatile:
            return Rows.VOLATILE
        if spec.previous is None:
            return Rows.RETRIED if jobs[0].has_failures_to_retry else Rows.CHANGED
        rows = self._compared_with_pin(repo, spec, spec.previous)
        if rows in (Rows.UNCHANGED, Rows.IF_UNCHANGED):
            if any(job.open for job in jobs[1:]):
                return Rows.RESUMED
            if any(job.has_failures_to_retry or job.given_up is not None for job in jobs[1:]):
                return Rows.RETRIED
        return rows

    def _compared_with_pin(self, repo: RepoState, spec: JobSpec, previous: Basis) -> Rows:
        source = spec.source
        if not source.local:
            if spec.pin is None:
                return Rows.IF_UNCHANGED
            return Rows.UNCHANGED if spec.pin == repo.pin else Rows.CHANGED
        if self._compared >= _MOST_COMPARED or self._settings.cluster is not None:
            return Rows.IF_UNCHANGED
        self._compared += 1
        clones = CloneManager(self._scratch / "cache")
        try:
            with (
                clones.open(source, spec.need, spec.pin, run="") as (store, pin),
                closing(Index(clones.cache, source.key)) as index,
            ):
                now = spec.pinned_at or int(time.time())
                access = Access(source, HistoryReader(store, index), pin, pinned_at=now)
                holds = previous.holds(lambda premise: access.answer(PinFact._make(premise)))
        except GitError:
            return Rows.UNREADABLE
        return Rows.UNCHANGED if holds else Rows.CHANGED


class _Onlooker(Updater):
    """Tells whether a clone is ready, as the worker's updater would."""

    def update(self, need: Need, pin: Refs | None) -> tuple[CloneState, Refs]:
        raise AssertionError("a rehearsal fetches nothing")


def _most_work(stages: list[Outlook]) -> Outlook:
    """Of one repository, which may be in several stages of the workflow."""
    return Outlook(
        name=stages[0].name,
        fetch=max((stage.fetch for stage in stages), key=lambda fetch: fetch.value),
        rows=max((stage.rows for stage in stages), key=lambda rows: rows.value),
    )
