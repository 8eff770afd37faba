"""`rm.run`: from a study's tables to a folder of results."""

import glob
import os
import platform
import sqlite3
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from repomine import __version__, masking
from repomine.cache.manager import CloneManager
from repomine.errors import RunError, UsageError
from repomine.execution import bundle
from repomine.execution.output import Quota
from repomine.formatting import printable
from repomine.git import process
from repomine.results import manifest, unfinished, workflow_record
from repomine.results.makers import Makers
from repomine.results.tables import Results
from repomine.results.trace import TraceWriter
from repomine.reuse.code import fingerprint, holders
from repomine.reuse.code.description import Description
from repomine.reuse.code.expecting import expected
from repomine.reuse.code.release import this_build
from repomine.reuse.places import Places
from repomine.reuse.result_store import is_damage
from repomine.reuse.shelves import shelves
from repomine.runtime.machine import cores
from repomine.runtime.protocol import Driver, RunConfig
from repomine.runtime.run import learning, other_options, prospect, summary
from repomine.runtime.run.coordinator import Coordinator
from repomine.runtime.run.inbox import Inbox, fans_out
from repomine.runtime.run.origin import OriginRecorder
from repomine.runtime.run.outbox import Outbox
from repomine.runtime.run.progress import Progress
from repomine.runtime.run.provenance import Provenance, WorkflowIdentity
from repomine.runtime.run.publishing import loading_the_writer, publish
from repomine.runtime.run.run_folder import Folder, remove_at_exit
from repomine.runtime.run.sampling import Sampling
from repomine.runtime.run.searching import Searching
from repomine.runtime.run.settings import Settings
from repomine.runtime.worker.inline import InlineWorker, TaskRaised
from repomine.runtime.worker.local import LocalWorker
from repomine.scheduling import catalog
from repomine.scheduling.policy import Policy, PolicyError
from repomine.sources.corpus import check_revisions, resolve
from repomine.sources.notes import say, silenced
from repomine.sources.pins import ListedTable
from repomine.workflow import choices, tree
from repomine.workflow import plan as planning
from repomine.workflow.listed import with_table
from repomine.workflow.outline import Outline
from repomine.workflow.steps import Tracked
from repomine.workflow.streams import Tables
from repomine.workflow.tasks import COORDINATOR

if TYPE_CHECKING:
    from repomine.reuse.slow.desk import Desk


def run(
    tables: Tables,
    out: str | os.PathLike[str] | None = "results",
    *,
    format: str = "parquet",
    slots: int | None = None,
    cache: str | os.PathLike[str] | None = None,
    cache_budget: str | int | None = None,
    policy: str | Policy | None = None,
    timeout: float | None = None,
    memory: str | int | None = None,
    cluster: Any = None,
    fresh: bool = False,
    keep_rows: bool = False,
    recompute: str | Iterable[str] = (),
    debug: bool = False,
    quiet: bool = False,
    has: str | Iterable[str] = (),
    pins: str | os.PathLike[str] | None = None,
    study: str | None = None,
    options: Mapping[str, Any] | None = None,
) -> Results:
    """Mine `tables` into the folder `out`. The same call resumes a run, or brings it up to date.

    The options are those of `repomine run`. Failures are listed in `results.failures`, and raise only with
    `debug`.

    out: with None, the tables last as long as this process.
    cluster: a cluster file, or a Dask `Client`.
    pins: an earlier run's folder or manifest. Each repository that it has is mined at the same commits,
        however the workflow names it.
    study, options: only recorded in the manifest.
    """
    began = time.monotonic()
    settings = Settings(
        format=format,
        slots=slots,
        cache=cache,
        cache_budget=cache_budget,
        policy=policy,
        timeout=timeout,
        memory=memory,
        cluster=cluster,
        fresh=fresh,
        keep_rows=keep_rows,
        recompute=recompute,
        debug=debug,
        quiet=quiet,
        has=has,
    )
    tables, listed = with_table(tables)
    mining = Mining(tables, settings, study, options)
    mining.listed = listed
    if pins is not None:
        mining.pin(pins)
    results = mining.into(out)
    if mining.makers.have_own_page:
        from repomine.report.pages.stored import draw_during_run

        for mistake in draw_during_run(results.path, mining.makers.calls):
            print(printable(f"repomine: {mistake}"), file=sys.stderr)
    if not quiet:
        print(summary.of(results, time.monotonic() - began, files=out is not None), file=sys.stderr)
    return results


class Mining:
    """A workflow that has been checked, with its sources. With a `quota`, it ends when that is filled."""

    def __init__(
        self,
        tables: Tables,
        settings: Settings,
        study: str | None = None,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        self.quota: Quota | None = None
        self.listed: ListedTable | None = None
        """The list of commits, for the manifest."""
        self._settings = settings
        self._options = dict(options or {})
        shown_options = masking.masked_options(self._options)
        try:
            self._git = process.version()
            self._policy = catalog.policy(settings.policy or catalog.DEFAULT, real=True)
        except (process.GitError, PolicyError) as error:
            raise UsageError(str(error)) from None
        plan, roots = planning.make(tables)
        self.plan = plan
        self.makers = Makers(tables)
        settings.check_recomputed(plan)
        self._works_here = settings.needs_worker_here(plan)
        self.corpora = {root: resolve(specs, settings.quiet) for root, specs in roots.items()}
        if not any(corpus.sources or corpus.searches for corpus in self.corpora.values()):
            raise UsageError(
                "there is nothing to mine: give a URL, owner/name, a local repository or a list file"
            )
        check_revisions(self.corpora.values(), choices.ends(plan))
        self._query_columns: dict[str, list[str]] = {}
        if any(isinstance(table, planning.Derived) for table in plan.tables.values()):
            from repomine.results.writer import check_queries

            self._query_columns = check_queries(plan)
        with holders.emptied():
            self._identity = WorkflowIdentity(
                build=this_build(),
                fingerprint=fingerprint.published(plan),
                study=study,
                options=msgspec.to_builtins(
                    shown_options, enc_hook=str, str_keys=True, order="deterministic"
                ),
                tables=list(plan.tables),
                steps=len(plan.nodes),
            )
            sources = [spec for specs in roots.values() for spec in specs]
            studies = [call.study for call in self.makers.calls]
            self._origin = OriginRecorder(plan, studies, study, self._options, sources)
        with silenced(settings.quiet):
            for notice in other_options.notices(sources, study, self._identity.options):
                say(notice)

    def pin(self, earlier: str | os.PathLike[str]) -> None:
        pinned = {source.key: source for source in resolve([Path(earlier)], quiet=True).sources}
        for corpus in self.corpora.values():
            for place, source in enumerate(corpus.sources):
                pin = pinned.get(source.key, source)
                corpus.sources[place] = msgspec.structs.replace(
                    source,
                    refs=pin.refs,
                    whole=pin.whole,
                    pinned_at=pin.pinned_at,
                    archives=pin.archives,
                    revisions=pin.revisions,
                )

    def into(self, out: str | os.PathLike[str] | None) -> Results:
        settings = self._settings
        with holders.emptied():
            packed = b"" if self._is_inline else bundle.pack(self.plan)
        path = Path(tempfile.mkdtemp(prefix="repomine-") if out is None else out).expanduser()
        if out is None:
            remove_at_exit(path)
        try:
            with ExitStack() as stack:
                progress = stack.enter_context(closing(Progress(settings.quiet, live=not self._is_inline)))
                folder = stack.enter_context(closing(Folder(path, settings.fresh, progress.say)))
                if self._is_inline:
                    stack.enter_context(holders.watched(Description.of_plan(self.plan).holders))
                    if out is not None:  # Tasks must read their inputs themselves, for us to see it.
                        stack.enter_context(holders.emptied())
                self._mine(folder, progress, packed, has_folder=out is not None)
        except (OSError, sqlite3.Error) as error:
            raise self._stopped(error, out or path, can_go_on=out is not None) from error
        except TaskRaised as carrier:
            raised = carrier.error
        else:
            return Results(path)
        raise raised  # Outside the handler, so that its traceback is the task's alone.

    def _stopped(self, error: Exception, folder: str | os.PathLike[str], can_go_on: bool) -> Exception:
        if isinstance(error, sqlite3.DatabaseError) and is_damage(error):
            return UsageError(
                f"the ledger in {folder} is damaged ({error}). Its tables can still be read. Add "
                "--fresh (fresh=True) to mine it all again, or choose another --out"
            )
        cause = getattr(error, "strerror", None) or str(error)
        message = f"the run in {folder} had to stop: {cause}."
        if can_go_on:
            again = "run it again without --fresh" if self._settings.fresh else "run it again"
            message += f" Nothing is lost: {again} to go on"
        return RunError(message)

    @property
    def _is_inline(self) -> bool:
        return self._settings.debug or self.quota is not None

    @property
    def files(self) -> list[str]:
        """Those of its tables."""
        return [f"{name}.{self._settings.format}" for name in (*self.plan.tables, "failures")]

    @property
    def may_grow(self) -> bool:
        """Whether a search or a task may add repositories to those that the sources name."""
        return fans_out(self.plan) or any(corpus.searches for corpus in self.corpora.values())

    def places(self, out: Path) -> Places:
        return Places.around(fingerprint.study_folder(Description.of_plan(self.plan)), out)

    def prepare(
        self, folder: Folder, places: Places, say: Callable[[str], None], has_folder: bool = True
    ) -> tuple[Provenance, RunConfig]:
        """Settle which of the folder's rows stay, and what the workers may reuse."""
        plan = self.plan
        settings = self._settings
        description = Description.of_plan(plan)
        self._check_commands(places)
        code = fingerprint.states(plan, self._options, places)
        provenance = Provenance(
            folder,
            plan,
            self._identity,
            code,
            places,
            settings.fresh,
            settings.keep_rows,
            settings.recomputed,
        )
        invocation = os.urandom(8).hex()
        own_shelves = shelves(
            plan, provenance.name if has_folder else None, invocation, places, provenance.recomputed
        )
        for task in plan.all_tasks:
            for path in map(os.path.expanduser, task.declared.inputs):
                if not (os.path.exists(path) or glob.glob(path, recursive=True)):
                    say(f"The task {task.name} declares the input {path}, which is not there.")
        return provenance, RunConfig(
            bundle=b"",
            invocation=invocation,
            shelves=provenance.with_inheritance(own_shelves),
            timeout=settings.timeout,
            memory=settings.memory_bytes,
            expected=expected(plan, description, places),
            places=places,
            earlier_inputs=provenance.earlier_inputs,
            outputs=provenance.outputs,
            waived=provenance.waivable(),
            salt=provenance.salt,
            secrets=masking.of_options(),
        )

    def _check_commands(self, places: Places) -> None:
        """Those that run on this machine. A cluster's workers check theirs as they join."""
        commands = [task for task in self.plan.all_tasks if task.command]
        if self._settings.cluster is not None:
            commands = [task for task in commands if COORDINATOR in task.declared.needs]
        if not commands:
            return
        from repomine.execution.programs.calling import problem_with

        problem = problem_with(commands, places.study, refuse_doubt=True)
        if problem:
            raise UsageError(problem)

    def _mine(self, folder: Folder, progress: Progress, packed: bytes, has_folder: bool) -> None:
        folder.check([*self.files, manifest.FILE])
        with holders.emptied():
            provenance, config = self.prepare(folder, self.places(folder.path), progress.say, has_folder)
        config = msgspec.structs.replace(config, bundle=packed)
        folder.ledger.set(prospect.FACT, self._prospect())
        folder.ledger.commit()
        with unfinished.marked(folder.path):
            try:
                self._mine_prepared(folder, progress, provenance, config, has_folder)
            except UsageError:
                if not any(repo.is_begun for repo in folder.ledger.participants()):
                    unfinished.unmark(folder.path)  # It was refused, and earlier tables are still the latest.
                raise

    def _prospect(self) -> prospect.Prospect:
        plan = self.plan
        corpora = self.corpora.values()
        return prospect.Prospect(
            build=this_build(),
            outline=Outline.of(plan),
            lines=tree.lines(plan),
            manifest=self._bare_manifest(),
            makers=self.makers.by_table,
            query_columns=self._query_columns,
            listed=len({source.key for corpus in corpora for source in corpus.sources}),
            may_grow=self.may_grow,
        )

    def _bare_manifest(self) -> manifest.Manifest:
        """With all that does not depend on the mining."""
        return manifest.Manifest(
            repomine=__version__,
            study=self._identity.study,
            options=self._identity.options,
            fingerprint=self._identity.fingerprint,
            finished=datetime.now(UTC),
            versions={"git": self._git, "python": platform.python_version()},
            run=self._recorded_settings,
            metrics={},
            repositories=[],
            gaps=[],
            pinned=self.plan.need(0).whole,
        )

    def _mine_prepared(
        self, folder: Folder, progress: Progress, provenance: Provenance, config: RunConfig, has_folder: bool
    ) -> None:
        plan = self.plan
        settings = self._settings
        ledger = folder.ledger
        finished = False
        with ExitStack() as stack:
            desk = None
            if config.needs_desk:
                from repomine.runtime.run.answering import open_desk

                config, desk = open_desk(config, settings, provenance, folder, has_folder, self.quota)
                stack.callback(desk.close)
            driver = self._driver(config, progress, desk)
            stack.callback(lambda: driver.close(finished))
            inbox = Inbox(
                plan, ledger, self._identity.fingerprint[:6], driver.readers, settings.cluster is not None
            )
            if any(isinstance(node.step, Tracked) for node in plan.nodes):
                from repomine.runtime.run.tracking import Tracking

                inbox.tracking = Tracking(plan, inbox, folder, driver.wake, self.quota, settings.fresh)
                stack.callback(inbox.tracking.close)
            searching = self._sources(inbox, folder, driver)
            stack.callback(searching.stop)
            trace = stack.enter_context(closing(TraceWriter(folder.path, self._policy_label, plan.divisible)))
            learning.recall(self._policy, settings.cache_folder)
            coordinator = Coordinator(
                inbox, ledger, driver, self._policy, trace, progress, provenance.judge, desk
            )
            learning.recall(coordinator.costs, settings.cache_folder)
            if not self._is_inline:  # There it would pass for a task's doing.
                stack.enter_context(loading_the_writer(folder))
            coordinator.run(inbox.tracking.beside(searching) if inbox.tracking else searching)
            if desk and desk.is_counting:
                raise desk.refusal()
            trackers = inbox.tracking.as_read() if inbox.tracking else []
            finished = True
        if not self._is_inline:
            for learner in self._policy, coordinator.costs:
                learning.remember(learner, settings.cache_folder)
        unlisted = ledger.count_mined(other_than=inbox.repos)
        if unlisted:
            progress.say(
                f"Earlier repositories that are not listed now, and so not in the tables: {unlisted:,}. "
                "Their rows come back when you list them again."
            )
        progress.writing()
        outbox = Outbox(plan, ledger, inbox.repos.values(), searching.errors)
        record = msgspec.structs.replace(
            self._bare_manifest(),
            metrics=msgspec.to_builtins(coordinator.metrics.summary()),
            work=outbox.work(inbox.attempts),
            mixed=provenance.mixed,
            repositories=outbox.repositories(),
            choices=choices.of_tables(plan),
            gaps=searching.gaps,
            trackers=trackers,
            listed=self.listed,
        )
        publish(folder, plan, outbox, record, self.makers, self.files, self._memory_of_all_slots)
        if has_folder:
            workflow_record.write(outbox.workflow(tree.lines(plan), record.finished), folder.path)
            inputs = [reading.premise for reading in ledger.readings()]
            self._origin.write(folder.path, record.finished, inputs, config.places, settings.cache_folder)

    @property
    def _policy_label(self) -> str:
        return catalog.label(self._settings.policy or catalog.DEFAULT)

    @property
    def _recorded_settings(self) -> dict[str, Any]:
        settings = self._settings
        return {
            "format": settings.format,
            "policy": self._policy_label,
            "slots": settings.slots,
            "timeout": settings.timeout,
            "memory": settings.memory_bytes,
        }

    @property
    def _memory_of_all_slots(self) -> int | None:
        """On this machine, where the user has set a limit."""
        settings = self._settings
        if not settings.memory_bytes or settings.cluster is not None:
            return None
        return settings.memory_bytes * (settings.slots or cores())

    def _driver(self, config: RunConfig, progress: Progress, desk: "Desk | None") -> Driver:
        settings = self._settings
        corpora = self.corpora.values()
        cache = settings.cache_folder
        budget = settings.budget_bytes
        logins = {key: login for corpus in corpora for key, login in corpus.logins.items()}
        has = settings.capabilities
        if self._is_inline:
            return InlineWorker(
                config, self.plan, CloneManager(cache, budget), logins, settings.debug, self.quota, has, desk
            )
        if settings.cluster is None:
            return LocalWorker(
                config, "local", settings.slots or cores(), cache, budget, logins=logins, alone=True, has=has
            )
        from repomine.runtime.cluster import connect

        sources = [source for corpus in corpora for source in corpus.sources]
        cluster = connect(settings.cluster, self.plan, config, sources, progress.say)
        if not self._works_here:
            return cluster
        from repomine.runtime.cluster.home import WithHome

        with ExitStack() as failed:
            failed.callback(cluster.close)
            home = LocalWorker(config, "(coordinator)", cores(), cache, logins=logins, alone=True, has=has)
            failed.pop_all()
        return WithHome(cluster, home)

    def _sources(self, inbox: Inbox, folder: Folder, driver: Driver) -> Searching | Sampling:
        folder.ledger.forget_participants()
        inbox.seek(source for corpus in self.corpora.values() for source in corpus.sources)
        if self.quota:
            return Sampling(self.corpora, inbox, self.quota)
        for root, corpus in self.corpora.items():
            for source in corpus.sources:
                inbox.add(root, source)
        searches = [(root, search) for root, corpus in self.corpora.items() for search in corpus.searches]
        return Searching(searches, inbox, folder.ledger, driver.wake)
