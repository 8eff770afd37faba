"""Runs on one cluster that stays up."""

import os
import platform
import re
import shutil
import signal
import socket
import ssl
import stat
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import psutil
import pytest
from msgspec.structs import replace

import repomine as rm
from repomine import cli
from repomine.errors import UsageError
from repomine.results import trace
from repomine.runtime.cluster import cluster_file, messages
from repomine.scheduling import catalog
from repomine.scheduling import events as ev
from repomine.scheduling.policies.bidding import Bidding
from tests.repos import Repository, random_history
from tests.team import Team, until

SPECS = [f"pull+{name}" if name in ("backups", "clones") else name for name in catalog.POLICIES]
REAL = [spec for spec in SPECS if not catalog.policy(spec).simulator_only]
OWN_DISK = (
    "from repomine.git import refs; find = refs.find; "
    "refs.find = lambda path, need: find(path.replace('/laptop/', '/{}/'), need)"
)
"""Makes a worker look for what is in a folder `laptop` in a folder of its own, as another machine would."""


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    with Team(tmp_path_factory.mktemp("team")) as team:
        for name in ("ann", "bo"):
            team.launch(name, "--has", f"GPU,{name}s-tool", prelude=OWN_DISK.format(name))
        for worker in team.workers.values():
            worker.says("Joined")
        yield team


@pytest.fixture
def on_cluster(team, mine):
    def on_cluster(tables, out="cluster", **options):
        return mine(tables, out, slots=None, cluster=team.file, **options)

    return on_cluster


def history(repos):
    return {"commits": repos.commits(), "changes": repos.commits().changes()}


class Corpus(NamedTuple):
    tables: dict
    on_laptop: dict
    """The rows of each table."""


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpus")
    repos = [random_history(folder / f"{seed}", seed, commits=12) for seed in range(3)]
    tables = history(rm.repos(repos[0].url, repos[1].url, str(repos[2])))
    results = rm.run(tables, folder / "out", slots=1, cache=folder / "cache", quiet=True)
    return Corpus(tables, on_laptop={name: list(table) for name, table in results.items()} | {"failures": []})


@pytest.mark.parametrize("policy", REAL)
@pytest.mark.sampled(every=3)
def test_every_policy_gives_a_laptops_tables(corpus, on_cluster, policy):
    assert on_cluster(corpus.tables, policy=policy) == corpus.on_laptop


def test_listed_commits_give_a_laptops_tables(on_cluster, mine, tmp_path):
    repo = random_history(tmp_path / "listed", 4, commits=40)
    ids = [*repo.commits[::2], "0" * 39 + "a"]
    tables = {"changes": rm.commits([(repo.url, id) for id in ids]).changes()}
    assert on_cluster(tables) == mine(tables)


def test_two_runs_at_once_do_not_mix(corpus, on_cluster, tmp_path):
    other = random_history(tmp_path / "other", 9, commits=12, odd=False)
    with ThreadPoolExecutor() as pool:
        second = pool.submit(on_cluster, {"commits": rm.repos(other.url).commits()}, "second")
        assert on_cluster(corpus.tables) == corpus.on_laptop
    commits = other.git("rev-list", "HEAD").decode().split()
    assert {row["commit"] for row in second.result()["commits"]} == set(commits)


def one_commit(path):
    repo = Repository(path)
    repo.commit({"a": "a"}, path.name)
    return repo


def test_rows_far_beyond_the_window_all_arrive(on_cluster, tmp_path):
    @dataclass
    class Row:
        text: str

    count = 3 * messages.WINDOW // 50_000

    def plenty(repo: rm.Repo) -> Iterator[Row]:
        import random

        for number in range(count):
            yield Row(f"{number} {random.Random(number).randbytes(50_000).hex()}")

    rows = on_cluster({"rows": rm.repos(one_commit(tmp_path / "repo").url).each(plenty)})["rows"]
    assert [int(row["text"].split()[0]) for row in rows] == list(range(count))


def test_a_job_that_keeps_killing_its_slots_fails_alone(on_cluster, tmp_path):
    @dataclass
    class Row:
        fine: bool

    def deadly(repo: rm.Repo) -> Iterator[Row]:
        if repo.name.endswith("bad"):
            os.kill(os.getpid(), signal.SIGKILL)
        yield Row(True)

    urls = [one_commit(tmp_path / name).url for name in ("a", "bad", "c")]
    tables = on_cluster({"rows": rm.repos(*urls).each(deadly)})
    assert [row["repo"][-1] for row in tables["rows"]] == ["a", "c"]
    (failure,) = tables["failures"]
    assert failure["repo"].endswith("bad")
    assert "SIGKILL" in failure["reason"]


def test_bids_are_answered_while_every_slot_is_busy(on_cluster, tmp_path):
    @dataclass
    class Row:
        released: bool

    gate = tmp_path / "gate"

    def held(repo: rm.Repo) -> Iterator[Row]:
        for _ in range(3000):
            if gate.exists():
                break
            time.sleep(0.02)
        yield Row(gate.exists())

    class Patient(Bidding):
        def waiting(self):
            members = self.controller.members.values()
            return super().waiting() and all(member.started or not member.jobs for member in members)

        def heard(self, member, note):
            if all(member.started for member in self.controller.members.values()):
                gate.touch()
            super().heard(member, note)

    # With a formula, no worker is kept from bidding by its calibration, and an idle one always wins.
    policy = Patient(timeout=30, cost=lambda worker, job, cached: 1000)
    urls = [one_commit(tmp_path / f"{index}").url for index in range(4)]
    rows = on_cluster({"rows": rm.repos(*urls).each(held)}, policy=policy)["rows"]
    assert [row["released"] for row in rows] == [True] * 4


def test_a_path_is_mined_only_where_the_same_repository_is(on_cluster, tmp_path):
    @dataclass
    class Row:
        worker: str

    def where(commit: rm.Commit) -> Iterator[Row]:
        yield Row(os.environ["WORKER"])

    both = random_history(tmp_path / "laptop" / "both", 1)
    alone = one_commit(tmp_path / "laptop" / "alone")
    shutil.copytree(both.path, tmp_path / "bo" / "both")
    for name in ("both", "alone"):
        Repository(tmp_path / "ann" / name).commit({"a": "a"}, "another repository at the same path")
    tables = on_cluster({"rows": rm.repos(str(both), alone.url).commits().each(where)})
    assert [row["worker"] for row in tables["rows"]] == ["bo"] * int(both.git("rev-list", "--count", "HEAD"))
    (failure,) = tables["failures"]
    assert failure["repo"].endswith("alone")
    assert "no worker can read" in failure["reason"]


@dataclass
class Place:
    worker: str


def placed(**options):
    @rm.task(**options)
    def where(item, **inputs) -> Iterator[Place]:
        yield Place(os.environ.get("WORKER", "here"))

    return where


@pytest.mark.parametrize("policy", REAL)
@pytest.mark.sampled(every=4)
def test_tasks_run_only_where_they_may(on_cluster, tmp_path, policy):
    repos = rm.repos(*(one_commit(tmp_path / name).url for name in "ab"))
    tables = {
        "first": repos.each(placed(needs=["gpu", "anns-tool"])),
        "walk": repos.commits().each(placed(needs="Bos-Tool")),
        "any": repos.tip().each(placed()),
    }
    if policy in ("lookahead", "bidding"):
        tables["sink"] = repos.in_order(placed(on_coordinator=True), commits=repos.commits())
    mined = on_cluster(tables, policy=policy)
    assert mined.pop("failures") == []
    workers = {name: [row["worker"] for row in rows] for name, rows in mined.items()}
    assert workers["first"] == ["ann", "ann"]
    assert workers["walk"] == ["bo", "bo"]
    assert "here" not in workers["any"]
    if "sink" in tables:
        assert workers["sink"] == ["here", "here"]


def test_a_run_says_which_worker_it_waits_for(team, tmp_path, capsys):
    tables = {"rows": rm.repos(one_commit(tmp_path / "repo").url).each(placed(needs="tpu"))}
    said = []

    def has_said_so():
        said.append(capsys.readouterr().err)
        return "--has tpu" in "".join(said)

    with ThreadPoolExecutor() as pool:
        run = pool.submit(rm.run, tables, tmp_path / "out", cluster=team.file)
        try:
            until(has_said_so, "the notice")
        finally:
            team.launch("cy", "--has", "tpu")
        assert [row["worker"] for row in run.result(90)["rows"]] == ["cy"]
    team.workers.pop("cy").end()


def test_a_worker_with_the_index_gets_a_local_repository(team, on_cluster, tmp_path):
    repos = rm.repos(str(one_commit(tmp_path / "repo")))
    for name in ("bo", "ann"):
        on_cluster({"rows": repos.commits().each(placed(needs=f"{name}s-tool")), "c": repos.commits()}, name)
        joined = [
            event.worker
            for _, event in trace.read_traces(tmp_path / name)[-1]
            if isinstance(event, ev.Joined)
        ]
        holders = [worker.name for worker in joined if str(tmp_path / "repo") in worker.cached]
        assert ("bo" in holders) == (name == "ann")


def test_status_shows_workers_caches_and_speeds(team, corpus, on_cluster, capsys):
    on_cluster(corpus.tables)

    def status():
        assert cli.main(["cluster", "status", str(team.file)]) == 0
        said = capsys.readouterr().out
        return said if said.count("idle") == 2 else None

    said = until(status, "both workers to be idle")
    assert said.startswith("2 workers, 2 slots\n\nann: 1 slot, idle")
    assert re.search(r"cache: [1-9]\d* clones?, .* of ", said)
    assert re.search(r"fetching: [\d.]+ .?B/s", said)


def test_without_the_file_no_port_says_anything(team):
    assert stat.S_IMODE(team.file.stat().st_mode) == 0o600
    programs = [team.scheduler, *team.workers.values()]
    open_ports = [
        found.laddr
        for program in programs
        for found in psutil.Process(program.pid).net_connections()
        if found.status == psutil.CONN_LISTEN
    ]
    assert [host for host, _ in open_ports] == ["127.0.0.1"] * 3

    def greeting(address, context):
        try:
            with socket.create_connection(address, 30) as plain:
                if context is None:
                    plain.sendall(b"GET /health HTTP/1.0\r\n\r\n")
                    return plain.recv(100).startswith(b"HTTP")
                with context.wrap_socket(plain) as secured:
                    return bool(secured.recv(100))
        except (ssl.SSLError, ConnectionError):
            return False

    def trusting(credentials):
        context = credentials.security().get_connection_args("client")["ssl_context"]
        context.verify_mode = ssl.CERT_NONE
        return context

    anonymous = ssl.create_default_context()
    anonymous.check_hostname = False
    anonymous.verify_mode = ssl.CERT_NONE
    for address in open_ports:
        contexts = [None, anonymous, trusting(cluster_file.new()), trusting(cluster_file.read(team.file))]
        assert [greeting(tuple(address), context) for context in contexts] == [False, False, False, True]


def test_wrong_calls_name_their_cause(team, corpus, tmp_path, mine, capsys):
    def refused(*arguments):
        program = team.start(*arguments)
        assert program.wait(60) == 2
        assert "Traceback" not in program.said
        return program.said

    def status(content):
        (tmp_path / "file").write_text(content)
        assert cli.main(["cluster", "status", str(tmp_path / "file")]) == 2
        return capsys.readouterr().err

    good = team.file.read_text()
    for bad in ("", "[]", good[:-50], good.replace("tls://", "tcp://"), good.replace("BEGIN", "BEGUN")):
        assert "not a file that" in status(bad)
    stranger = replace(cluster_file.new(), address=f"tls://127.0.0.1:{team.port}")
    cluster_file.write(tmp_path / "file", stranger)
    assert "other credentials" in status((tmp_path / "file").read_text())
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        (tmp_path / "file").write_text(good.replace(f":{team.port}", f":{closed.getsockname()[1]}"))
        with pytest.raises(UsageError, match="no scheduler answers"):
            mine(corpus.tables, slots=None, cluster=tmp_path / "file")
    for options, cause in (
        ({"cluster": tmp_path / "absent"}, "cannot read"),
        ({"cluster": 3}, "Dask client"),
    ):
        with pytest.raises(UsageError, match=cause):
            mine(corpus.tables, slots=None, **options)
    assert "already in use" in refused("cluster", "start", team.file)
    assert team.file.read_text() == good
    (tmp_path / "file").chmod(0o644)
    with pytest.raises(UsageError, match="others may have read"):
        cluster_file.reuse(tmp_path / "file")
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(UsageError, match="not a file that"):
        cluster_file.reuse(tmp_path / "notes")


def test_another_python_is_named():
    reason = messages.mismatch(messages.versions() | {"python": "Python 3.2"})
    assert "it has Python 3.2" in reason
    assert reason.endswith(".".join(platform.python_version_tuple()[:2]))


@pytest.mark.parametrize("processes", [True, False])
def test_the_users_own_dask_cluster(corpus, mine, processes):
    from distributed import Client, LocalCluster

    local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=0, threads_per_worker=1, processes=processes, **local) as cluster,
        Client(cluster) as client,
        ThreadPoolExecutor() as pool,
    ):
        first = pool.submit(mine, corpus.tables, "first", slots=None, cluster=client)
        cluster.scale(1)
        assert first.result(90) == corpus.on_laptop
        assert mine(corpus.tables, "second", slots=None, cluster=client) == corpus.on_laptop
        assert client.submit(sum, [1, 2]).result() == 3


def test_dask_sees_the_run(tmp_path, mine):
    """Its tasks wait for a second worker, and then for longer than the cluster may be idle."""
    from distributed import Client, LocalCluster

    def crowded(repo: rm.Repo) -> Iterator[Place]:
        (tmp_path / f"worker-{os.getpid()}").touch()
        for _ in range(3000):
            if len(list(tmp_path.glob("worker-*"))) > 1:
                time.sleep(2.5)
                yield Place("")
                return
            time.sleep(0.02)

    repos = rm.repos(*(one_commit(tmp_path / name).url for name in "ab"))
    local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0", "processes": False}
    with (
        LocalCluster(n_workers=0, threads_per_worker=1, resources={"GPU": 1}, **local) as cluster,
        Client(cluster) as client,
        ThreadPoolExecutor() as pool,
    ):
        cluster.adapt(maximum=2, interval="100ms", target_duration="200ms")
        tables = {"rows": repos.each(rm.task(needs="gpu")(crowded))}
        run = pool.submit(mine, tables, slots=None, cluster=client)
        until(lambda: cluster.scheduler.workers, "a first worker")
        cluster.scheduler.idle_timeout = 2
        assert len(run.result(90)["rows"]) == 2
        cluster.scheduler.idle_timeout = None
        until(lambda: not cluster.scheduler.workers, "the cluster to shrink")
