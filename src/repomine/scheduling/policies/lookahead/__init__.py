"""`lookahead`: plan the whole backlog, commit late, and keep improving the plan.

The jobs of one resource are a `JobGroup`. The plan, a `Placement`, gives each worker an `Agenda`: how many
jobs of each group it is to run. A plan promises nothing. A job is assigned only when a slot or a lane is
about to want it (`feed`). Until then `search` may move it, and afterwards only `second_copies` can.
Begin with `decisions`, which calls all of these.

A job's time is its weight, the seconds on a typical worker, times its worker's pace. An agenda's length
therefore follows from two sums, and a new estimate changes it in constant time (`forecast`).
`slowdown` notices a worker that has changed before any estimate does.
"""

from repomine.scheduling.policies.lookahead.decisions import Lookahead

__all__ = ["Lookahead"]
