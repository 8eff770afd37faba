"""Plays a simulator's scenario on real Dask, real git and real slots, scaled down.

Each resource is a repository of random bytes behind a server that limits each worker's bandwidth, and each
job sleeps for its bytes over its worker's rate. A run would split histories in its own way, so the
scenario's jobs go straight to the controller and the cluster's driver. Speeds are learned, not declared.
"""

import heapq
import itertools
import os
import random
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import fmean

import cloudpickle
import distributed
from msgspec.structs import replace

import repomine as rm
from repomine import simulation
from repomine.cache.folder import Cache
from repomine.execution import bundle, output
from repomine.git.refs import Need
from repomine.runtime.cluster import access, connect
from repomine.runtime.protocol import Dispatch, Done, JobSpec, Piece, RunConfig, Welcome
from repomine.runtime.worker.local import LocalWorker
from repomine.scheduling import catalog, commands
from repomine.scheduling import events as ev
from repomine.scheduling.controller import Controller
from repomine.simulation.scenarios.schema import Noise
from repomine.simulation.scenarios.workload import listed
from repomine.sources.model import Source
from repomine.workflow import plan as planning
from tests.gitserver import GitServer
from tests.repos import Repository
from tests.team import Team

POLICIES = ("opinionated", "registry", "bidding", "lookahead")
SEEDS = 20


@dataclass
class Row:
    size: int


def workflow(noise, seed):
    draws = {}

    def work(repo: rm.Repo) -> Iterator[Row]:
        began, worker = time.monotonic(), os.environ["WORKER"]
        size = sum(len(file.data) for file in repo.files())
        factor = draws.setdefault(worker, random.Random(f"{seed} {worker}")).gauss(noise.mean, noise.sd)
        time.sleep(max(0, began + size / (float(os.environ["WORK_RATE"]) * factor) - time.monotonic()))
        yield Row(size)

    return planning.make({"rows": rm.repos("unused/unused").each(work)})[0]


class NoisyRates(dict):
    """Each request, which has a thread of its own, draws its own factor."""

    def __init__(self, rates, noise, seed):
        super().__init__(rates)
        self._noise, self._chance, self._request = noise, random.Random(seed), threading.local()

    def __getitem__(self, worker):
        if not hasattr(self._request, "factor"):
            self._request.factor = self._chance.gauss(self._noise.mean, self._noise.sd)
        return super().__getitem__(worker) * self._request.factor


def by_policy(team, plan, config, dispatches, policy):
    """The seconds from the first job to the last, and each job's rows."""
    driver = connect(team.file, plan, config, [], print)
    controller, timers, numbers = Controller(catalog.policy(policy)), [], itertools.count()
    pieces, attempts, accepted = defaultdict(list), {}, {}
    news = [*driver.receive(1), ev.Submitted([dispatch.job for dispatch in dispatches.values()])]
    assert sum(isinstance(message, ev.Joined) for message in news) == len(team.workers), "a worker is late"
    began = time.monotonic()
    while True:
        now, events, outbox = time.monotonic() - began, [], defaultdict(list)
        for message in news:
            assert not isinstance(message, ev.Failed | ev.Left), message
            if isinstance(message, Piece):
                pieces[message.attempt].append(message.data)
            elif isinstance(message, Done):
                attempts[message.finished.worker, message.job] = message.attempt
                events.append(message.finished)
            else:
                events.append(message)
            if isinstance(message, ev.Joined):
                agent = controller.policy.agent(message.worker)
                outbox[message.worker.name].append(Welcome(agent and cloudpickle.dumps(agent)))
        while timers and timers[0][0] <= now:
            events.append(ev.Woke(heapq.heappop(timers)[2]))
        for command in controller.handle(events, now):
            if isinstance(command, commands.Wake):
                heapq.heappush(timers, (command.at, next(numbers), command.token))
            elif isinstance(command, commands.Accept):
                accepted[command.job] = pieces[attempts[command.worker, command.job]]
            else:
                is_job = isinstance(command, commands.Assign)
                outbox[command.worker].append(dispatches[command.job.id] if is_job else command)
        for worker, messages in outbox.items():
            driver.send(worker, messages)
        if len(accepted) == len(dispatches):
            driver.close(finished=True)
            return now, accepted
        news = driver.receive(max(0, began + timers[0][0] - time.monotonic()) if timers else 1)


def by_dask(team, config, dispatches, lanes):
    """One unpinned Dask task for each job, with Dask's default queueing and work stealing."""
    caches = {name: team.cache(name) for name in team.workers}

    def prepare(dask_worker):
        name = os.environ["WORKER"]
        dask_worker.miner = miner = LocalWorker(config, name, 1, caches[name], lanes=lanes[name])
        while not miner.receive(1):
            pass
        miner.send(name, [Welcome(None)])

    def job(dispatch):
        miner, rows = distributed.get_worker().miner, []
        miner.send(miner.info.name, [dispatch])
        while True:
            for message in miner.receive(1):
                assert not isinstance(message, ev.Failed), message
                if isinstance(message, Piece):
                    rows.append(message.data)
                elif isinstance(message, Done):
                    return rows

    found = access.read(team.file)
    with distributed.Client(found.address, security=found.security()) as client:
        client.run(prepare)
        began = time.monotonic()
        rows = client.gather(client.map(job, list(dispatches.values()), pure=False))
        seconds = time.monotonic() - began
        client.run(lambda dask_worker: dask_worker.miner.close())
    return seconds, dict(zip(dispatches, rows, strict=True))


def compare(path, folder, options):
    scenario = simulation.load(path)
    scenario.speeds_known = False
    noise, faster = scenario.noise or Noise(), options.time / options.bytes
    kinds = {name: kind for kind in scenario.workers for name in kind.names()}
    lanes = {name: scenario.lanes(kind) for name, kind in kinds.items()}
    if any(kind.slots != 1 for kind in kinds.values()):
        raise SystemExit(f"{path}: every worker must have one slot")
    with GitServer(folder / "served") as server, Team(folder / "team") as team:
        orders, dispatches, sizes = {}, {}, {}
        for _, job in listed(scenario):
            size = sizes[job.id] = round(scenario.jobs[job.id].bytes / options.bytes)
            if job.resource not in orders:
                repo = Repository(server.root / job.resource)
                repo.commit({"data": random.Random(job.resource).randbytes(size)})
                repo.git("repack", "-adq")
                source = Source(job.resource, job.resource, server.url(job.resource))
                orders[job.resource] = JobSpec(source, Need(True, True), 0, {"HEAD": repo.tip})
            dispatches[job.id] = Dispatch(replace(job, size=job.size and size), orders[job.resource])
        for name, kind in kinds.items():
            team.launch(name, "--lanes", lanes[name], environment={"WORK_RATE": str(kind.work_rate * faster)})
        for worker in team.workers.values():
            worker.says("Joined")
        plan, measured = workflow(noise, options.seed), {}
        print(f"\n{path.name}: {len(dispatches)} jobs, {len(orders)} repositories, {len(kinds)} workers")
        print(
            f"{'':12}{'seconds':>9}{'MB':>8}{'simulated':>11}{'error':>8}  (least and most of {SEEDS} seeds)"
        )
        for policy in options.policy.split(","):
            for name in kinds:
                Cache(team.cache(name)).shrink(0, set())
            rates = {name: kind.fetch_rate * faster for name, kind in kinds.items()}
            server.rates = NoisyRates(rates, noise, options.seed)
            server.sent.clear()
            config = RunConfig(bundle.pack(plan), policy, {})
            if policy == "dask":
                seconds, rows = by_dask(team, config, dispatches, lanes)
            else:
                seconds, rows = by_policy(team, plan, config, dispatches, policy)
            read = {job: [row.popitem()[1] for row in output.read(data, dict)] for job, data in rows.items()}
            assert read == {job: [size] for job, size in sizes.items()}, "the rows are wrong"
            measured[policy] = seconds, server.sent.total()
            line = f"{policy:12}{seconds:9.1f}{server.sent.total() / 1e6:8.1f}"
            if policy != "dask":
                runs = (simulation.simulate(scenario, policy, seed) for seed in range(SEEDS))
                times = [run.metrics.makespan / options.time for run in runs]
                line += f"{fmean(times):11.1f}{fmean(times) / seconds - 1:+8.1%}"
                line += f"  {min(times):.1f} to {max(times):.1f}"
            print(line, flush=True)
    if ours := measured.pop("lookahead", None):
        for policy, (seconds, sent) in measured.items():
            sooner, share = seconds / ours[0], ours[1] / sent
            print(f"lookahead: {sooner:.2f} times sooner than {policy}, with {share:.0%} of its bytes")
