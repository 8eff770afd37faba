"""Pairing leaves no cycles, which would keep each version of each file until a full collection."""

import gc

import pytest

import repomine as rm
from repomine.code.functions.pairing import Pairable
from repomine.studies.refactorings import refactorings

NESTED = "def {name}(a):\n    def inner(b):\n        return b + {step}\n    return inner(a)\n"
USES = {
    "change": lambda commit: [pair for change in commit.changes() for pair in change.functions],
    "trace": rm.FunctionTrace.of,
    "refactorings": lambda commit: list(refactorings(rm.PathOptions(), commit)),
}


def count_pairables():
    return sum(type(thing) is Pairable for thing in gc.get_objects())


@pytest.mark.parametrize("use", USES)
def test_no_pair_outlives_its_commit(repo, opened, use):
    repo.commit({"a.py": NESTED.format(name="old", step=1)})
    repo.commit({"a.py": NESTED.format(name="new", step=1) + "def added():\n    return 2\n"})
    *_, commit = opened(repo).commits()
    gc.collect()
    gc.disable()
    try:
        before = count_pairables()
        assert USES[use](commit)
        assert count_pairables() == before
    finally:
        gc.enable()
