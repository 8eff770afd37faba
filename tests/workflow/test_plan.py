"""Which steps a plan shares."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta, timezone
from functools import partial
from typing import NamedTuple

import pytest

import repomine as rm
from repomine.workflow import plan

NOON = datetime(2020, 1, 1, 12, tzinfo=UTC)


class Shown(NamedTuple):
    text: str


def show(value, commit: rm.Commit) -> Iterator[Shown]:
    yield Shown(repr(value))


def enclosing(value):
    def shown(commit: rm.Commit) -> Iterator[Shown]:
        yield Shown(repr((value, shown)))

    return shown


def are_shared(one, other):
    commits = rm.repos("somewhere").commits()
    made, _ = plan.make({"one": commits.each(one), "other": commits.each(other)})
    return made.tables["one"] == made.tables["other"]


@pytest.mark.parametrize("bind", [partial(partial, show), enclosing])
@pytest.mark.parametrize(
    "make_value",
    [
        lambda: [1.5, {"paths": {"a", "b"}}],
        lambda: rm.CommitOptions(path=("*.py",)),
        lambda: rm.CommitOptions(skip_tests=True).keeps,
        lambda: partial(max, key=len),
    ],
)
def test_tasks_with_equal_values_are_one_step(bind, make_value):
    assert are_shared(bind(make_value()), bind(make_value()))


@pytest.mark.parametrize("bind", [partial(partial, show), enclosing])
@pytest.mark.parametrize(
    ("one", "other"),
    [
        (1, True),
        (0.0, -0.0),
        ([1], (1,)),
        ({1}, {1.0}),
        ({"a": 1, "b": 2}, {"b": 2, "a": 1}),
        (NOON, NOON.astimezone(timezone(timedelta(hours=1)))),
        (rm.CommitOptions().keeps, rm.CommitOptions(skip_tests=True).keeps),
        (object(), object()),
    ],
)
def test_values_that_a_task_can_tell_apart_make_two_steps(bind, one, other):
    assert not are_shared(bind(one), bind(other))


def test_what_a_task_declares_counts():
    def versioned(version):
        return rm.task(version=version)(partial(show, "a"))

    assert are_shared(versioned(1), versioned(1))
    assert not are_shared(versioned(1), versioned(2))


@pytest.mark.parametrize("name", ["commits", "sloc", "files", "survival", "jit", "issues", "overview"])
def test_a_study_that_is_used_twice_adds_no_step(name):
    repos = rm.repos("somewhere")
    first = rm.study(name, repos)
    second = {f"{table}_again": stream for table, stream in rm.study(name, repos).items()}
    once, _ = plan.make(first)
    twice, _ = plan.make(first | second)
    assert len(twice.nodes) == len(once.nodes)
