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
from typing import NamedTuple

import cloudpickle
import distributed
from msgspec.structs import replace

import repomine as rm
from repomine import simulation
from repomine.cache.folder import Cache
from repomine.execution import bundle, output
from repomine.git.refs import Need
from repomine.runtime.cluster import cluster_file, connect
from repomine.runtime.protocol import Dispatch, Done, JobSpec, Piece, RunConfig, Welcome
from repomine.runtime.worker.local import LocalWorker
from repomine.scheduling import catalog, commands
from repomine.scheduling import events as ev
from repomine.scheduling.controller import Controller
from repomine.simulation.scenarios.schema import Noise
from repomine.simulation.scenarios.workload import listed
from repomine.sources.source import Source
from repomine.workflow import plan as planning
from tests.gitserver import GitServer
from tests.repos import Repository
from tests.team import Team

POLICIES = ("opinionated", "registry", "bidding", "lookahead")
SEEDS = 20


@dataclass
class Row:
    size: int


class Outcome(NamedTuple):
    seconds: float
    bytes_sent: int


def workflow(noise, seed):
    chances = {}

    def work(repo: rm.Repo) -> Iterator[Row]:
        began = time.monotonic()
        worker = os.environ["WORKER"]
        size = sum(len(file.data) for file in repo.files())
        chance = chances.setdefault(worker, random.Random(f"{seed} {worker}"))
        rate = float(os.environ["WORK_RATE"]) * chance.gauss(noise.mean, noise.sd)
        time.sleep(max(0, began + size / rate - time.monotonic()))
        yield Row(size)

    plan, _ = planning.make({"rows": rm.repos("unused/unused").each(work)})
    return plan


class NoisyRates(dict):
    """Each request, which has a thread of its own, draws its own factor."""

    def __init__(self, rates, noise, seed):
        super().__init__(rates)
        self._noise = noise
        self._chance = random.Random(seed)
        self._request = threading.local()

    def __getitem__(self, worker):
        if not hasattr(self._request, "factor"):
            self._request.factor = self._chance.gauss(self._noise.mean, self._noise.sd)
        return super().__getitem__(worker) * self._request.factor


class BareCoordinator:
    """Stands between a controller and the cluster's driver, as a run does, but without a ledger."""

    def __init__(self, policy, dispatches):
        self.accepted = {}
        """Each job's pieces of rows."""
        self._controller = Controller(catalog.policy(policy))
        self._dispatches = dispatches
        self._timers = []
        self._tie_breaker = itertools.count()
        self._pieces = defaultdict(list)
        self._attempts = {}

    def next_alarm(self):
        if not self._timers:
            return None
        due, _, _ = self._timers[0]
        return due

    def handle(self, messages, now):
        """Give what is to be sent to each worker."""
        outbox = defaultdict(list)
        events = self._events(messages)
        for event in events:
            if isinstance(event, ev.Joined):
                agent = self._controller.policy.agent(event.worker)
                outbox[event.worker.name].append(Welcome(agent and cloudpickle.dumps(agent)))
        while self._timers and self.next_alarm() <= now:
            _, _, token = heapq.heappop(self._timers)
            events.append(ev.Woke(token))
        for command in self._controller.handle(events, now):
            if isinstance(command, commands.Wake):
                heapq.heappush(self._timers, (command.at, next(self._tie_breaker), command.token))
            elif isinstance(command, commands.Accept):
                attempt = self._attempts[command.worker, command.job]
                self.accepted[command.job] = self._pieces[attempt]
            elif isinstance(command, commands.Assign):
                outbox[command.worker].append(self._dispatches[command.job.id])
            else:
                outbox[command.worker].append(command)
        return outbox

    def _events(self, messages):
        """Keep the rows, and give the rest."""
        events = []
        for message in messages:
            assert not isinstance(message, ev.Failed | ev.Left), message
            if isinstance(message, Piece):
                self._pieces[message.attempt].append(message.data)
            elif isinstance(message, Done):
                self._attempts[message.finished.worker, message.job] = message.attempt
                events.append(message.finished)
            else:
                events.append(message)
        return events


def by_policy(team, plan, config, dispatches, policy):
    """The seconds from the first job to the last, and each job's pieces of rows."""
    driver = connect(team.file, plan, config, [], print)
    coordinator = BareCoordinator(policy, dispatches)
    news = [*driver.receive(1), ev.Submitted([dispatch.job for dispatch in dispatches.values()])]
    joined = [message for message in news if isinstance(message, ev.Joined)]
    assert len(joined) == len(team.workers), "a worker is late"
    began = time.monotonic()
    while True:
        now = time.monotonic() - began
        for worker, messages in coordinator.handle(news, now).items():
            driver.send(worker, messages)
        if len(coordinator.accepted) == len(dispatches):
            driver.close(finished=True)
            return now, coordinator.accepted
        alarm = coordinator.next_alarm()
        patience = 1 if alarm is None else max(0, began + alarm - time.monotonic())
        news = driver.receive(patience)


def by_dask(team, config, dispatches, lanes):
    """One unpinned Dask task for each job, with Dask's default queueing and work stealing."""
    caches = {name: team.cache(name) for name in team.workers}

    def prepare(dask_worker):
        name = os.environ["WORKER"]
        miner = LocalWorker(config, name, 1, caches[name], lanes=lanes[name])
        dask_worker.miner = miner
        while not miner.receive(1):  # Its first message says that it has joined.
            pass
        miner.send(name, [Welcome(None)])

    def job(dispatch):
        miner = distributed.get_worker().miner
        pieces = []
        miner.send(miner.info.name, [dispatch])
        while True:
            for message in miner.receive(1):
                assert not isinstance(message, ev.Failed), message
                if isinstance(message, Piece):
                    pieces.append(message.data)
                elif isinstance(message, Done):
                    return pieces

    cluster = cluster_file.read(team.file)
    with distributed.Client(cluster.address, security=cluster.security()) as client:
        client.run(prepare)
        began = time.monotonic()
        pieces = client.gather(client.map(job, list(dispatches.values()), pure=False))
        seconds = time.monotonic() - began
        client.run(lambda dask_worker: dask_worker.miner.close())
    return seconds, dict(zip(dispatches, pieces, strict=True))


def serve_jobs(scenario, server, shrink):
    """Make a repository for each resource, `shrink` times smaller. Give each job's dispatch and its bytes."""
    specs = {}
    dispatches = {}
    sizes = {}
    for _, job in listed(scenario):
        size = round(scenario.jobs[job.id].bytes / shrink)
        if job.resource not in specs:
            repo = Repository(server.root / job.resource)
            repo.commit({"data": random.Random(job.resource).randbytes(size)})
            repo.git("repack", "-adq")
            specs[job.resource] = JobSpec(
                source=Source(job.resource, job.resource, server.url(job.resource)),
                need=Need(history=True, blobs=True),
                stage=0,
                pin={"HEAD": repo.tip},
            )
        hint = size if job.size else None
        dispatches[job.id] = Dispatch(replace(job, size=hint), specs[job.resource])
        sizes[job.id] = size
    return dispatches, sizes


def check_rows(pieces, sizes):
    """Each job has one row, whose only value is the size of what it read."""
    assert pieces.keys() == sizes.keys(), "a job is missing"
    for job, size in sizes.items():
        found = [row.popitem() for row in output.read(pieces[job], dict)]
        assert [value for _, value in found] == [size], "the rows are wrong"


def beside_simulation(scenario, policy, seconds, speedup):
    runs = (simulation.simulate(scenario, policy, seed) for seed in range(SEEDS))
    times = [run.metrics.makespan / speedup for run in runs]
    mean = fmean(times)
    return f"{mean:11.1f}{mean / seconds - 1:+8.1%}  {min(times):.1f} to {max(times):.1f}"


def compare(path, folder, options):
    scenario = simulation.load(path)
    scenario.speeds_known = False
    noise = scenario.noise or Noise()
    rate_factor = options.time / options.bytes
    kinds = {name: kind for kind in scenario.workers for name in kind.names()}
    lanes = {name: scenario.lanes(kind) for name, kind in kinds.items()}
    fetch_rates = {name: kind.fetch_rate * rate_factor for name, kind in kinds.items()}
    if any(kind.slots != 1 for kind in kinds.values()):
        raise SystemExit(f"{path}: every worker must have one slot")
    plan = workflow(noise, options.seed)
    outcomes = {}
    with GitServer(folder / "served") as server, Team(folder / "team") as team:
        dispatches, sizes = serve_jobs(scenario, server, shrink=options.bytes)
        for name, kind in kinds.items():
            environment = {"WORK_RATE": str(kind.work_rate * rate_factor)}
            team.launch(name, "--lanes", lanes[name], environment=environment)
        for worker in team.workers.values():
            worker.says("Joined")
        resources = {row.resource for row in scenario.jobs}
        print(f"\n{path.name}: {len(dispatches)} jobs, {len(resources)} repositories, {len(kinds)} workers")
        print(
            f"{'':12}{'seconds':>9}{'MB':>8}{'simulated':>11}{'error':>8}  (least and most of {SEEDS} seeds)"
        )
        for policy in options.policy.split(","):
            for name in kinds:
                Cache(team.cache(name)).shrink(0, set())
            server.rates = NoisyRates(fetch_rates, noise, options.seed)
            server.sent.clear()
            config = RunConfig(bundle=bundle.pack(plan), invocation=policy, shelves={})
            if policy == "dask":
                seconds, pieces = by_dask(team, config, dispatches, lanes)
            else:
                seconds, pieces = by_policy(team, plan, config, dispatches, policy)
            check_rows(pieces, sizes)
            outcomes[policy] = Outcome(seconds, bytes_sent=server.sent.total())
            line = f"{policy:12}{seconds:9.1f}{server.sent.total() / 1e6:8.1f}"
            if policy != "dask":
                line += beside_simulation(scenario, policy, seconds, speedup=options.time)
            print(line, flush=True)
    ours = outcomes.pop("lookahead", None)
    if ours:
        for policy, theirs in outcomes.items():
            sooner = theirs.seconds / ours.seconds
            share = ours.bytes_sent / theirs.bytes_sent
            print(f"lookahead: {sooner:.2f} times sooner than {policy}, with {share:.0%} of its bytes")
