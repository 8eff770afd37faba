import enum
import json
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from typing import Literal, NamedTuple, NotRequired, TypedDict

import msgspec
import pytest

import repomine as rm
from repomine.execution.programs.answers import AnswerReader, BadAnswerError
from repomine.workflow.columns import fields
from repomine.workflow.tasks import YieldType


class Level(enum.Enum):
    LOW = 1
    HIGH = 2


@dataclass
class Place:
    line: int
    marks: list[str]


@dataclass
class Everything:
    text: str
    count: int
    share: float
    flag: bool
    raw: bytes
    when: datetime
    day: date
    level: Level
    side: Literal["left", "right"]
    grid: list[list[int]]
    by_name: dict[str, float]
    places: list[Place]
    extras: list[str] = field(default_factory=lambda: ["none"])


FULL = {
    "text": "é\ud83d",
    "count": -3,
    "share": 2,
    "flag": True,
    "raw": "AP8=",
    "when": "2020-09-13T14:26:40.123456789+02:00",
    "day": "2020-09-13",
    "level": "HIGH",
    "side": "left",
    "grid": [[1, None], []],
    "by_name": {"a": 0.5},
    "places": [{"marks": ["x"], "line": 1}],
}


def read(row_type, answer):
    line = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
    return AnswerReader(YieldType(row_type, fields(row_type))).read(line)


def test_every_type_of_column_reaches_the_table(repo, mine, program):
    repo.commit()
    tool = program(f"return {[FULL, dict.fromkeys([*FULL, 'extras'])]!r}")
    full, empty = mine({"all": rm.repos(repo).each(tool.command(Everything))})["all"]
    assert full == FULL | {
        "repo": str(repo),
        "text": "é\\ud83d",
        "raw": b"\0\xff",
        "when": datetime(2020, 9, 13, 12, 26, 40, 123457, tzinfo=UTC),
        "day": date(2020, 9, 13),
        "extras": ["none"],
    }
    assert set(empty.values()) == {str(repo), None}


def test_an_object_with_lists_of_many_stands_for_many_rows(repo, mine, program):
    @dataclass
    class Words:
        word: rm.Many[str]
        source: str

    repo.commit()
    tool = program("return [{'word': ['a', None], 'source': 's'}]")
    rows = mine({"words": rm.repos(repo).each(tool.command(Words))})["words"]
    assert [(row["word"], row["source"]) for row in rows] == [("a", "s"), (None, "s")]


class AsTuple(NamedTuple):
    count: int
    note: str | None = None


class AsDict(TypedDict):
    count: int
    note: NotRequired[str]


class AsStruct(msgspec.Struct):
    count: int
    note: str | None = None


@pytest.mark.parametrize("row_type", [AsTuple, AsDict, AsStruct])
def test_any_type_of_row_takes_objects(row_type):
    assert read(row_type, [{"note": "n", "count": 1}, {"count": 2}]) == [(0, [1, "n"]), (0, [2, None])]
    with pytest.raises(BadAnswerError, match="missing required field `count`"):
        read(row_type, [{"note": "n"}])


@pytest.mark.parametrize(
    ("answer", "problem"),
    [
        (b"", "not one line of JSON"),
        (b"[" * 100_000, "not one line of JSON"),
        (b'["caf\xe9"]', "not in UTF-8"),
        (FULL, "not a list"),
        (None, "not a list"),
        ([3], "Expected `object`"),
        ([{"text": "a"}], "missing required field `count`"),
        ([FULL | {"cuont": 1}], "unknown field `cuont`"),
        ([FULL | {"count": "3"}], r"got `str` - at `\$\[0\].count`"),
        ([FULL | {"count": True}], "got `bool`"),
        ([FULL | {"count": 2**63}], "count does not fit in 64 bits"),
        ([FULL | {"when": "yesterday"}], "datetime"),
        ([FULL | {"level": "MID"}], "'MID'"),
        ([FULL | {"grid": "12"}], "Expected `array"),
        ([FULL | {"places": [{"line": 1, "marks": [], "x": 1}]}], "unknown field `x`"),
        ({"failure": "why", "lastign": True}, "unknown field `lastign`"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_wrong_answer_is_named(answer, problem):
    with pytest.raises(BadAnswerError, match=problem):
        read(Everything, answer)
