"""Rows that are yielded many at once equal those that are yielded one by one."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

import pytest

import repomine as rm
from repomine.workflow.columns import Many

NOON = datetime(2020, 1, 1, 12, tzinfo=UTC)


@dataclass
class Words:
    kind: str
    size: Many[int]
    word: Many[str | None]
    seen: Many[datetime | None]


@dataclass
class Word:
    kind: str
    size: int
    word: str | None
    seen: datetime | None


BATCHES = [
    Words("plain", [1, 2], ["a", "é"], [NOON, NOON]),
    Words("none", [], [], []),
    Words("odd", [True, -3], [None, "\udcff"], [None, NOON]),
    *[Words("long", list(range(4000)), ["w"] * 4000, [None] * 4000)] * 3,
]


def together(batches, item: object) -> Iterator[Words]:
    yield from batches


def apart(commit: rm.Commit) -> Iterator[Word]:
    for batch in BATCHES:
        for size, word, seen in zip(batch.size, batch.word, batch.seen, strict=True):
            yield Word(batch.kind, size, word, seen)


def first_of_each(repo: rm.Repo, batches: rm.Ordered[Words]) -> Iterator[Word]:
    for batch in batches.rows():
        if batch.word:
            yield Word(batch.kind, len(batch.size), batch.word[0], batch.seen[0])


def test_tables_and_aggregates_see_single_rows_and_tasks_see_what_was_yielded(repo, mine):
    repo.commit({"a": "1\n"})
    repos = rm.repos(repo)
    many = repos.commits().each(partial(together, BATCHES))
    single = repos.commits().each(apart)
    found = mine(
        {
            "many": many,
            "single": single,
            "many_sums": many.aggregate("word", size=rm.Sum("size")),
            "single_sums": single.aggregate("word", size=rm.Sum("size")),
            "pairs": many.where(lambda batch: len(batch.size) == 2),
            "firsts": repos.in_order(first_of_each, batches=many),
        }
    )
    assert len(found["many"]) == 12_004 and found["many"] == found["single"]
    assert found["many_sums"] == found["single_sums"]
    assert found["pairs"] == found["single"][:4]
    assert [row["size"] for row in found["firsts"]] == [2, 2, 4000, 4000, 4000]
    assert found["firsts"][0]["seen"] == NOON


@pytest.mark.parametrize(
    ("batch", "reason"),
    [
        (Words("a", [1], [], []), "size has 1, word has 0"),
        (Words("a", [1], "w", [None]), "the field word must be a list"),
        (Words("a", ["1"], ["w"], [None]), "the field size must be int"),
        (Words("a", [2**70], ["w"], [None]), "the field size does not fit in 64 bits"),
    ],
)
def test_a_wrong_list_is_a_failure_that_names_its_field(repo, mine, batch, reason):
    repo.commit({"a": "1\n"})
    found = mine({"words": rm.repos(repo).commits().each(partial(together, [batch]))})
    assert not found["words"] and reason in found["failures"][0]["reason"]


def test_a_task_may_reuse_its_lists_and_yield_kinds_of_text(repo, mine):
    class Name(str):
        pass

    def reusing(commit: rm.Commit) -> Iterator[Words]:
        batch = Words("a", [1], [Name("é")], [None])
        yield batch
        batch.size[0] = 2
        yield batch

    repo.commit({"a": "1\n"})
    rows = mine({"words": rm.repos(repo).commits().each(reusing)})["words"]
    assert [(row["size"], row["word"]) for row in rows] == [(1, "é"), (2, "é")]


def test_a_task_on_files_is_refused(repo, mine):
    with pytest.raises(rm.UsageError, match="cannot use Many"):
        mine({"words": rm.repos(repo).files().each(partial(together, BATCHES))})
