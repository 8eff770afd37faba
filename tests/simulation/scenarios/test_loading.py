import copy
import re
import tomllib
from collections import Counter
from random import Random

import pytest

from repomine.errors import UsageError
from repomine.simulation import compare, load, resized
from repomine.simulation.scenarios.loading import shipped
from repomine.simulation.scenarios.overrides import parse_override

SMALL = {"jobs": [{"resource": "x", "bytes": 5}], "workers": [{"name": "w", "fetch_rate": 1, "work_rate": 1}]}
STAGES = [{"name": "map", "after": ["reduce"]}, {"name": "reduce", "after": ["map"]}]


@pytest.mark.parametrize(
    ("source", "settings", "message"),
    [
        (SMALL, {"prefech": True}, "unknown key `prefech` (did you mean `prefetch`?)"),
        (SMALL, {"workers.slots": 0}, "`workers[0].slots`: expected `int` >= 1"),
        (SMALL, {"workers.fetch_rate": None}, "`workers[0]`: missing key `fetch_rate`"),
        (SMALL, {"workers.fetch_rate": float("nan")}, "`workers[0].fetch_rate`"),
        (SMALL, {"workers.fast.count": 2}, "there is no 'fast' among w"),
        (SMALL, {"workers.count": 0}, "`workers` must count from 1"),
        (SMALL, {"noise.sd": "a lot"}, "`noise.sd`: expected `float`"),
        (SMALL, {"jobs": "missing.csv"}, "`jobs` names missing.csv, which does not exist"),
        (SMALL, {"jobs": [{"name": "a", "after": ["a"]}]}, "`jobs` has a cycle: a -> a"),
        (SMALL, {"jobs": [{"after": ["b"]}]}, "waits for 'b', which is not in its batch"),
        ("mm1", {"arrivals.stages": STAGES}, "`arrivals.stages` has a cycle: map -> reduce -> map"),
        ("mm1", {"arrivals.service.distribution": "pareto"}, "the pareto distribution needs `shape`"),
        ("mm1", {"arrivals.jobs_per_batch": 10**6}, "`batches` makes more than 20,000,000 jobs"),
        ("mining", {"generate.workload": "huge"}, "`generate.workload`"),
        ("nowhere.toml", {}, "there is no scenario nowhere.toml"),
    ],
)
def test_a_wrong_scenario_names_the_key(source, settings, message):
    with pytest.raises(UsageError, match=re.escape(message)):
        load(source, settings)


def test_settings_reach_one_kind_of_worker_or_all():
    typed = ["workers.fast.count=4", "workers.slots = 2", "prefetch=True", "generate.workload=all_diff_small"]
    scenario = load("mining", dict(map(parse_override, typed)))
    assert [(kind.count, kind.slots) for kind in scenario.workers] == [(1, 2), (3, 2), (4, 2)]
    assert scenario.prefetch
    assert len({job.resource for job in scenario.jobs}) == 120


def test_resizing_takes_the_kinds_in_turn():
    def work_rates(count):
        kinds = resized(load("mining"), count).workers
        return Counter(kind.work_rate for kind in kinds for _ in kind.names())

    assert work_rates(3) == {10e6: 1, 80e6: 1, 400e6: 1}
    assert work_rates(10) == {10e6: 2, 80e6: 6, 400e6: 2}


@pytest.mark.parametrize(
    ("workload", "small", "large", "repeated"),
    [
        ("all_diff_equal", 40, 40, 3),
        ("all_diff_large", 18, 84, 3),
        ("all_diff_small", 84, 18, 3),
        ("repetitive_large", 18, 84, 67),
        ("repetitive_small", 84, 18, 67),
    ],
)
def test_the_five_workloads(workload, small, large, repeated):
    jobs = load("mining", {"generate.workload": workload}).jobs
    assert len([job for job in jobs if job.bytes < 50e6]) == small
    assert len([job for job in jobs if job.bytes > 500e6]) == large
    most_needed = Counter(job.resource for job in jobs).most_common(3)
    assert sum(count for _, count in most_needed) == repeated


def short(name):
    data = tomllib.loads(shipped()[name].read_text())
    if "arrivals" in data:
        data["arrivals"]["batches"] = 4
        data["workers"][0]["count"] = 3
    else:
        data["generate"]["jobs"] = 6
    return data


@pytest.mark.parametrize("name", shipped())
def test_every_shipped_scenario_runs_under_its_policies(name):
    for row in compare(load(short(name)), seeds=1).rows:
        assert row.makespan > 0
        assert not row.given_up


NUMBERS = [0, -1, 1, 2, 0.5, 1e-300, 1e300, 10**30, float("inf"), float("nan")]
OTHER_VALUES = [True, "", "x", "\0", [], {}, [[]], [{}], ["x"]]


def tables(node):
    """Every table in a document, at any depth."""
    if isinstance(node, dict):
        yield node
        for child in node.values():
            yield from tables(child)
    elif isinstance(node, list):
        for child in node:
            yield from tables(child)


def outcome(source):
    try:
        [row] = compare(load(source), "pull", seeds=1).rows
    except UsageError:
        return "refused"
    assert row.makespan >= 0
    return "ran"


def test_a_scenario_with_any_value_anywhere_runs_or_is_refused():
    sources = [SMALL, *map(short, shipped())]
    used_keys = {key for source in sources for table in tables(source) for key in table}
    keys = sorted(used_keys | {"warmup", "lanes"})
    outcomes = set()
    for seed in range(600):
        random = Random(seed)
        document = copy.deepcopy(random.choice(sources))
        table = random.choice(list(tables(document)))
        key = random.choice(keys if random.random() < 0.2 else list(table))
        table[key] = copy.deepcopy(random.choice(NUMBERS + OTHER_VALUES))
        if random.random() < 0.1:
            del table[key]
        outcomes.add(outcome(document))
    assert outcomes == {"ran", "refused"}


def test_damaged_files_are_read_or_refused(tmp_path):
    jobs = b"batch,name,after,resource,bytes,at\n1,a,,x,10,0\n1,b,a,x,10,1.5\n2,a,,y,2e3,2\n"
    scenario = b'jobs = "jobs.csv"\nnoise = { sd = 0.1 }\n[[workers]]\nfetch_rate = 5\nwork_rate = 1e2\n'
    outcomes = set()
    for seed in range(600):
        random = Random(seed)
        files = {"jobs.csv": bytearray(jobs), "s.toml": bytearray(scenario)}
        victim = random.choice(list(files.values()))
        for _ in range(random.randint(1, 3)):
            start = random.randrange(len(victim))
            stray_byte = random.choice(b'\0\xff\r\n",;.-e9[{\\= ')
            end = start + random.randrange(3)
            victim[start:end] = [stray_byte]
        for name, content in files.items():
            (tmp_path / name).write_bytes(content)
        outcomes.add(outcome(tmp_path / "s.toml"))
    assert outcomes == {"ran", "refused"}


def test_a_need_that_no_one_worker_meets_is_refused():
    workers = [{"name": "a", "has": ["gpu"]}, {"name": "b", "has": ["cuda"]}]
    with pytest.raises(UsageError, match="some need a worker that has gpu and cuda"):
        load({"jobs": [{"seconds": 1, "needs": ["gpu", "cuda"]}], "workers": workers})
