"""Holds the items of a slow step until there are enough to ask about together, and keeps their order."""

from collections.abc import Callable
from typing import Any

from repomine.execution.calls import Made
from repomine.execution.context import JobContext
from repomine.execution.slow_calls import SlowCalls
from repomine.workflow import steps
from repomine.workflow.columns import Origin

_FEWEST_HELD = 256
_ROUNDS = 20
"""The last calls of a set leave turns unused, so a set is many times what can be asked at once."""


class Holding:
    """`onward` gets each item with its result. With `to_the_end`, nothing is asked before `flush`."""

    def __init__(
        self,
        job: JobContext,
        node: int,
        onward: Callable[[Any, Origin, list[Made]], None],
        to_the_end: bool,
    ) -> None:
        plan = job.plan
        self._node = node
        self._tally = job.tally
        self._quota = job.output.quota
        self._calls = SlowCalls(job, node)
        self._onward = onward
        self._to_the_end = to_the_end
        self._items: list[tuple[Any, Origin]] = []
        self._actions: dict[int, list[Callable[[], None]]] = {}
        """By the number of items that came before them."""
        self._most = max(_FEWEST_HELD, _ROUNDS * plan.at_once(node))
        below = (plan.nodes[step].step for step in plan.below(node) if plan.walk(step) == plan.walk(node))
        if any(isinstance(step, steps.ListFiles) for step in below):
            self._most = 1  # Files are at hand only for the snapshot that the walk has reached.

    def add(self, item: Any, origin: Origin) -> None:
        self._items.append((item, origin))
        # A look at the first rows pays for no more calls than it may need.
        most = min(self._most, self._quota.rows) if self._quota else self._most
        if len(self._items) >= most and not self._to_the_end:
            self.flush()

    def then(self, action: Callable[[], None]) -> None:
        """Do this when the items so far have gone on."""
        if self._items:
            self._actions.setdefault(len(self._items), []).append(action)
        else:
            action()

    def flush(self) -> None:
        items = self._items
        actions = self._actions
        if not items:
            return
        self._items = []
        self._actions = {}
        outer = self._tally.turn_to(self._node)
        results = self._calls.of_items(items)
        for done, ((item, origin), made) in enumerate(zip(items, results, strict=True), 1):
            self._onward(item, origin, made)
            for action in actions.get(done, ()):
                action()
        self._tally.turn_to(outer)
