"""The options of a run, checked."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from repomine.cache.folder import default_cache, parse_size
from repomine.errors import UsageError
from repomine.results.formats import FORMATS
from repomine.scheduling.policy import Policy
from repomine.workflow.plan import Plan
from repomine.workflow.tasks import COORDINATOR, capabilities

MOST_SLOTS = 1024


@dataclass
class Settings:
    """As `rm.run` takes them."""

    format: str = "parquet"
    slots: int | None = None
    cache: str | os.PathLike[str] | None = None
    cache_budget: str | int | None = None
    policy: str | Policy | None = None
    timeout: float | None = None
    memory: str | int | None = None
    cluster: Any = None
    fresh: bool = False
    keep_rows: bool = False
    recompute: str | Iterable[str] = ()
    debug: bool = False
    quiet: bool = False
    has: str | Iterable[str] = ()

    def __post_init__(self) -> None:
        self.format = self.format.lower()
        slots = self.slots
        timeout = self.timeout
        if self.format not in FORMATS:
            raise UsageError(f"the format must be one of {', '.join(FORMATS)}, not {self.format!r}")
        if slots is not None and not (isinstance(slots, int) and 1 <= slots <= MOST_SLOTS):
            raise UsageError(f"slots must be a number from 1 to {MOST_SLOTS}, not {slots!r}")
        if timeout is not None and not (isinstance(timeout, int | float) and timeout > 0):
            raise UsageError(f"the timeout must be a number of seconds above 0, not {timeout!r}")
        if self.cluster is not None and (slots or self.cache_budget):
            raise UsageError(
                "on a cluster, slots and the cache's budget are options of each `repomine worker`"
            )
        if self.debug and self.cluster is not None:
            raise UsageError("debugging runs tasks in this process, so it cannot use a cluster")
        self.recomputed = {self.recompute} if isinstance(self.recompute, str) else set(self.recompute)
        self.memory_bytes = _in_bytes(self.memory)
        self.budget_bytes = _in_bytes(self.cache_budget)
        self.cache_folder = Path(self.cache).expanduser().absolute() if self.cache else default_cache()
        self.capabilities = (*capabilities(self.has), COORDINATOR)
        """What this machine has."""

    def check_recomputed(self, plan: Plan) -> None:
        names = {task.name for task in plan.all_tasks}
        unknown = self.recomputed - names
        if unknown:
            known = f"its tasks are {', '.join(sorted(names))}" if names else "it has none"
            raise UsageError(f"the study has no task {min(unknown, key=str)} to recompute: {known}")

    def needs_worker_here(self, plan: Plan) -> bool:
        """Whether any job must run on this machine. Refuses a plan for which it lacks something."""
        jobs = (plan.needs(node) for node in range(len(plan.nodes)) if plan.starts_job(node))
        here = [needs for needs in jobs if self.cluster is None or COORDINATOR in needs]
        needed = {name for needs in here for name in needs}
        lacking = sorted(needed.difference(self.capabilities))
        if lacking:
            tasks = (task for node in range(len(plan.nodes)) for task in plan.tasks(node))
            name = next(task.name for task in tasks if lacking[0] in task.declared.needs)
            flags = " ".join(f"--has {capability}" for capability in lacking)
            raise UsageError(
                f"the task {name} needs {lacking[0]}, and would run on this machine. "
                f"If it has that, say so with {flags} (in Python, has={lacking})"
            )
        if self.capabilities != (COORDINATOR,) and not here:
            raise UsageError("on a cluster, --has is an option of each `repomine worker`")
        return bool(here)


def _in_bytes(size: str | int | None) -> int | None:
    return None if size is None else parse_size(str(size))
