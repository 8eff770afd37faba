"""Which edits make a study another workflow."""

import random
import sys

import pytest

import repomine as rm
from repomine.reuse.code import fingerprint
from repomine.studies import Study
from repomine.workflow import plan

STUDY = """
import collections, dataclasses, enum, functools, logging, typing
from os import environ
from random import choice
import msgspec
import repomine as rm
import folder.lexicon

log = logging.getLogger(__name__)

class Shape(msgspec.Struct):
    word: str = "struct"

class Bag:
    def __contains__(self, word): return word == "dunder"

class Level(enum.Enum):
    LOW = 1
    def word(self): return "enum"

class Pair(typing.NamedTuple):
    n: int
    def word(self): return "tuple"

@dataclasses.dataclass
class Rule:
    given: dataclasses.InitVar[str]
    def __post_init__(self, given): self.word = given

class Wrapper:
    def __init__(self, function, word):
        functools.update_wrapper(self, function)
        self.word = word

def less(a, b): return a - b

less.word = "attribute"
THINGS = Bag(), Level.LOW, Pair(1), Rule("state"), Wrapper(less, "wrapper"), collections.defaultdict(int)

def keep(commit):
    print(log, environ, choice, Shape, THINGS)
    return less(a=1, b=2), folder.lexicon.WORDS, folder.lexicon.known()  # comment

def study(repos):
    folder.lexicon.WORDS = ["list"]
    folder.lexicon.KNOWN = {"indirect"}
    return {"table": repos.commits().where(keep)}
"""


@pytest.mark.parametrize(
    ("old", "new", "noticed"),
    [
        *((f'"{word}"', '"other"', True) for word in ("dunder", "enum", "tuple", "state", "wrapper")),
        *((f'"{word}"', '"other"', True) for word in ("attribute", "list", "indirect", "struct")),
        ("(a, b): return a - b", "(b, a): return b - a", True),
        ("defaultdict(int)", "defaultdict(list)", True),
        ("# comment", "# remark\n\n", False),
        ('"table"', '"renamed"', False),
    ],
)
def test_an_edit_is_noticed_if_it_can_change_a_row(tmp_path, monkeypatch, old, new, noticed):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder/lexicon.py").write_text("def known(): return KNOWN")

    def digest(name, text):
        monkeypatch.setenv("STARTED_AS", name)
        random.random()
        (tmp_path / f"{name}.py").write_text(text)
        try:
            tables = Study(str(tmp_path / f"{name}.py")).tables(rm.repos(), {})
            return fingerprint.published(plan.make(tables)[0])
        finally:
            del sys.modules[name], sys.modules["folder"], sys.modules["folder.lexicon"]

    assert (digest("before", STUDY) != digest("after", STUDY.replace(old, new))) == noticed
