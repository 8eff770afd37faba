"""The long-lived programs of a cluster that repomine starts: its scheduler and its workers."""

import asyncio
import logging
import os
import socket
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import dask
import distributed
from distributed.comm.addressing import parse_host_port, unparse_host_port
from msgspec.structs import replace

from repomine.errors import UsageError
from repomine.runtime.cluster import cluster_file, hub
from repomine.runtime.cluster.host import Host, WorkerConfig
from repomine.runtime.cluster.link import PULSE, SILENCE, hear
from repomine.runtime.cluster.members import OTHER_HUB, Way

LOOPBACK = "127.0.0.1"
_SETTINGS: dict[str, Any] = {
    # Dask's HTTP servers know nothing of TLS. They start without routes, and are stopped at once.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.scheduler.idle-timeout": None,
    "distributed.scheduler.worker-ttl": f"{4 * SILENCE}s",
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "5s",
}


def _configure() -> None:
    dask.config.set(_SETTINGS)
    for name in ("distributed", "tornado"):
        logging.getLogger(name).setLevel(logging.CRITICAL)


async def schedule(file: Path, host: str, port: int | None, say: Callable[[str], None]) -> None:
    """Run the scheduler. Given an earlier start's file, it keeps the credentials and the port."""
    _configure()
    earlier = cluster_file.reuse(file)
    ours = earlier or cluster_file.new()
    if port is None and earlier:
        _, port = parse_host_port(earlier.address.removeprefix("tls://"))
    elif port is None:
        port = 0
    scheduler = distributed.Scheduler(
        protocol="tls",
        host=unparse_host_port(host),
        port=port,
        security=ours.security(),
        dashboard=False,
        dashboard_address=f"{LOOPBACK}:0",
    )
    scheduler.http_server.stop()
    hub.install(scheduler, ours=True)
    try:
        await scheduler.start()
    except (OSError, RuntimeError, ValueError) as error:
        cause = error.__cause__ or error
        remedy = "if the cluster is not running already, choose another --host or --port"
        raise UsageError(
            f"cannot listen on {host}:{port} ({getattr(cause, 'strerror', cause)}): {remedy}"
        ) from None
    name = socket.gethostname() if host in ("0.0.0.0", "::") else host
    address = f"tls://{unparse_host_port(name, scheduler.port)}"
    try:
        cluster_file.write(file, replace(ours, address=address))
    except OSError as error:
        raise UsageError(f"cannot write {file}: {error.strerror}") from None
    reach = "This machine alone can reach it: give --host for others. " if host == LOOPBACK else ""
    say(f"Listening on {address}. {reach}Whoever has {file} can run code on the cluster.")
    say(f"Join a machine:  repomine worker {file}\nMine:            repomine run ... --cluster {file}")
    await scheduler.finished()


async def work(file: Path, machine: WorkerConfig, say: Callable[[str], None]) -> None:
    """Be a worker until interrupted, joining again after every break."""
    _configure()
    found = cluster_file.read(file)
    host = Host(machine, say)
    said = None
    host.stay_warm()
    while True:
        way = Way(found.address, found.security(), ours=True)
        try:
            async with way.gate().dial("watch") as comm:
                if await hear(comm) is None:
                    raise UsageError(OTHER_HUB)
            await _belong(way, host)
            trouble = "the connection to the scheduler broke"
        except OSError as error:
            trouble = way.trouble(error)
        else:
            said = None
        if trouble != said:
            say(f"Waiting: {trouble}")
        said = trouble
        await asyncio.sleep(0.5)
        with suppress(UsageError):  # A restart may have written another address.
            found = cluster_file.read(file)


async def _belong(way: Way, host: Host) -> None:
    # Nothing needs to reach this worker: the port that Dask insists on stays on loopback.
    member: Any = distributed.Worker(
        way.address,
        protocol="tls",
        host=LOOPBACK,
        security=way.security,
        nthreads=host.machine.slots,
        memory_limit=0,
        dashboard=False,
        dashboard_address=f"{LOOPBACK}:0",
        death_timeout=SILENCE,
        local_directory=os.path.join(tempfile.gettempdir(), f"repomine-dask-{os.geteuid()}"),
    )
    try:
        try:
            await member.start()
        except RuntimeError as error:
            raise ConnectionError from error
        member.http_server.stop()
        await host.begin(member)
    finally:
        host.close()
        with suppress(OSError):
            await asyncio.wait_for(member.close(timeout=PULSE), 2 * PULSE)
