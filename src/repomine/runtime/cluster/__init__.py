"""Runs on Dask: its scheduler knows the members, and its connections carry our messages.

    driver (in the run) ──→ hub (in Dask's scheduler) ←── host (in each Dask worker)

Both ends connect to the scheduler, so no other machine needs an open port. For each run and worker the
hub joins two connections into one link, without reading what passes. A link is the whole relation
between the two: when it breaks, for whatever reason, the worker drops the run's jobs and the run sees it
leave. The run then calls again. So nothing is ever resent or recovered here; the ledger sees to that.
"""

from importlib.util import find_spec

from repomine.errors import missing_extra

if not (find_spec("distributed") and find_spec("cryptography")):
    raise missing_extra("clusters need Dask", "cluster")

from repomine.runtime.cluster.driver import connect

__all__ = ["connect"]
