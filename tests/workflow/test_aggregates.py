"""Aggregates, folded by difference and merged across jobs, against the same sums over plain rows."""

import json
import math
import random
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction

import pytest

import repomine as rm
from repomine.workflow.columns import column, to_real
from tests.repos import Repository, random_history


@dataclass
class Line:
    initial: str | None
    length: int
    share: float


def each_line(file: rm.Blob) -> Iterator[Line]:
    for line in file.text.splitlines()[:5]:
        initial = None if line[1:2] == "1" else line[1:2]
        share = 0.1 * 10.0 ** (3 * len(line) - 30)  # Sizes so unlike that a float's sum depends on its order.
        yield Line(initial=initial, length=len(line), share=share)


AGGREGATES = {
    "rows": rm.Count(),
    "known": rm.Count("initial"),
    "total": rm.Sum("length"),
    "exact": rm.Sum("share"),
    "mean": rm.Mean("share"),
    "least": rm.Min("path"),
    "most": rm.Max("length"),
    "kinds": rm.Distinct("initial"),
    "common": rm.Top("initial", 2),
    "longest": rm.Top("path", 2, by="length"),
}


def top(totals):
    ranked = sorted(totals, key=lambda value: (-totals[value], value))
    return [{"value": value, "total": totals[value]} for value in ranked[:2]]


def expected(rows):
    initials = [row["initial"] for row in rows if row["initial"] is not None]
    lengths = Counter()
    for row in rows:
        lengths[row["path"]] += row["length"]
    return {
        "rows": len(rows),
        "known": len(initials),
        "total": lengths.total(),
        "exact": math.fsum(row["share"] for row in rows),
        "mean": float(sum(Fraction(row["share"]) for row in rows) / len(rows)) if rows else None,
        "least": min(lengths, default=None),
        "most": max((row["length"] for row in rows), default=None),
        "kinds": len(set(initials)),
        "common": top(Counter(initials)),
        "longest": top(lengths),
        "incomplete": False,
    }


@pytest.mark.parametrize("every", ["commit", "month", "tip"])
@pytest.mark.sampled(every=3)
def test_every_grouping_equals_the_plain_computation_however_the_work_is_split(tmp_path, mine, every):
    repos = rm.repos([random_history(tmp_path / f"r{seed}", seed, 25) for seed in (1, 2)])
    snapshots = repos.snapshots(every)
    rows = snapshots.files("*.py").each(each_line)
    groupings = [
        (),
        ("repo",),
        ("initial",),
        ("repo", "commit"),
        (*snapshots.origin, "initial"),
        ("path", "time"),
    ]
    tables = {f"by{n}": rows.aggregate(*by, **AGGREGATES) for n, by in enumerate(groupings)}
    tables |= {
        "rows": rows,
        "span": rows.aggregate("path", first=rm.Min("time"), commits=rm.Distinct("commit")),
    }
    found = mine(tables)
    assert mine(tables, "split", slots=2) == found
    for n, by in enumerate(groupings):
        groups = defaultdict(list)
        for row in found["rows"]:
            groups[tuple(row[name] for name in by)].append(row)
        results = {tuple(row.pop(name) for name in by): row for row in found[f"by{n}"]}
        assert len(results) == len(found[f"by{n}"])
        assert results.keys() >= groups.keys()
        assert results == {key: expected(groups[key]) for key in results}
    for row in found["span"]:
        own = [other for other in found["rows"] if other["path"] == row["path"]]
        assert row["first"] == min(other["time"] for other in own)
        assert row["commits"] == len({other["commit"] for other in own})


@dataclass
class One:
    one: int


def picky(file: rm.Blob) -> Iterator[One]:
    yield One(1)
    if file.text == "bad":
        raise ValueError("no good")


def test_quiet_snapshots_are_zero_and_groups_that_lack_a_file_are_incomplete(tmp_path, mine):
    repo = Repository(tmp_path / "r")
    repo.commit({"readme": ""}, time="2020-01-01")
    broke = repo.commit({"a.py": "bad", "b.py": "ok"}, time="2020-02-01")
    repo.commit({"a.py": "mended"}, time="2020-04-01")
    rows = rm.repos(repo).snapshots("month").files("*.py").each(picky)
    groupings = {"closed": ("repo", "period"), "open": ("period",), "paths": ("path",)}
    tables = mine({name: rows.aggregate(*by, n=rm.Sum("one")) for name, by in groupings.items()}, slots=2)
    for name in ("closed", "open"):
        assert [(row["n"], row["incomplete"]) for row in tables[name]] == [
            (0, False),
            (1, True),
            (1, True),
            (2, False),
        ]
    assert [tuple(row.values()) for row in tables["paths"]] == [("a.py", 1, True), ("b.py", 3, False)]
    (failure,) = tables["failures"]
    assert (failure["commit"], failure["path"], failure["step"]) == (broke, "a.py", "picky")
    assert failure["reason"].startswith("ValueError: no good (test_agg")


def test_a_file_that_fails_in_two_steps_is_listed_alike_however_the_work_is_split(tmp_path, mine):
    repo = Repository(tmp_path / "r")
    ids = [repo.commit({"a.py": "bad"}) for _ in range(4)]
    repos = rm.repos(repo)
    tables = {"history": repos.snapshots().files().each(picky), "tip": repos.files().each(picky)}
    assert [row["commit"] for row in mine(tables, slots=2)["failures"]] == ids[:1]


def test_a_missing_repository_marks_only_the_groups_that_it_could_be_in(tmp_path, mine):
    repo = Repository(tmp_path / "r")
    repo.commit({"a": "1\n2\n"})
    changes = rm.repos(repo, (tmp_path / "gone").as_uri()).changes()
    tables = mine(
        {"all": changes.aggregate(n=rm.Sum("added")), "each": changes.aggregate("repo", n=rm.Count())}
    )
    assert tables["all"] == [{"n": 2, "incomplete": True}]
    assert tables["each"] == [{"repo": str(repo), "n": 1, "incomplete": False}]


def test_an_infinite_amount_leads_the_top():
    _, make = rm.Top("x", by="x").bind({"x": column("x", float)})
    top = make(live=False)
    for pair in ((1, 5.0), (2, "-Infinity"), (3, "Infinity")):
        top.add(pair, 1)
    assert [tuple(entry.values()) for entry in top.result()] == [(3, "Infinity"), (1, 5.0), (2, "-Infinity")]


@pytest.mark.parametrize(
    "aggregate", [rm.Sum("x"), rm.Mean("x"), rm.Min("x"), rm.Max("x"), rm.Top("x", 3), rm.Top("x", 3, "x")]
)
def test_taking_values_out_or_merging_leaves_no_trace(aggregate):
    chance = random.Random(7)
    _, make = aggregate.bind({"x": column("x", float)})
    pool = [None, 1e308, -1e308, 0.1, 5e-324, 3.0, math.inf, -math.inf, math.nan]

    def some_values():
        values = [to_real(value) for value in chance.choices(pool, k=chance.randrange(6))]
        return [(value, value) for value in values] if isinstance(aggregate, rm.Top) else values

    for _ in range(100):
        kept = some_values()
        removed = some_values()
        direct = make(live=False)
        live = make(live=True)
        merged = make(live=False)
        for value in removed + kept[::-1]:
            live.add(value, 1)
        for value in removed:
            live.add(value, -1)
        for value in kept:
            direct.add(value, 1)
            part = make(live=False)
            part.add(value, 1)
            merged.merge(json.loads(json.dumps(part.state())))
        assert direct.result() == live.result() == merged.result()
