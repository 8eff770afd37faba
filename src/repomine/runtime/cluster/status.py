"""Asks every worker of a cluster how it is doing."""

import asyncio
from pathlib import Path

from repomine.errors import UsageError
from repomine.runtime.cluster import cluster_file
from repomine.runtime.cluster.link import hear
from repomine.runtime.cluster.members import OTHER_HUB, Way
from repomine.runtime.cluster.messages import Inquiry, WorkerStatus, mismatch

_PATIENCE = 5.0


async def reports(file: Path) -> dict[str, WorkerStatus | str]:
    """Each worker's report, or why there is none."""
    found = cluster_file.read(file)
    way = Way(found.address, found.security(), ours=True)
    gate = way.gate()
    try:
        async with gate.dial("watch") as comm:
            roster = await hear(comm)
    except OSError as error:
        raise UsageError(way.trouble(error)) from None
    if roster is None:
        raise UsageError(OTHER_HUB)

    async def ask(name: str) -> WorkerStatus | str:
        reason = mismatch(roster["cards"][name])
        if reason:
            return reason
        try:
            status: WorkerStatus | str = await asyncio.wait_for(gate.ask(name, Inquiry()), _PATIENCE)
        except OSError:
            return "it does not answer"
        return status

    names = sorted(roster["cards"])
    return dict(zip(names, await asyncio.gather(*map(ask, names)), strict=True))
