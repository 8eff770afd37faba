"""What tasks can take and yield, and how often they are called."""

import enum
import functools
import math
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from datetime import UTC, date, datetime, timedelta, timezone
from os import environ
from typing import NamedTuple, TypedDict

import msgspec
import pytest

import repomine as rm
from repomine.execution import bundle
from repomine.workflow import plan
from tests.repos import Repository, random_history


@dataclass
class Text:
    text: str


def noting(log, file: rm.Blob) -> Iterator[Text]:
    with open(log, "a") as calls:
        calls.write(f"{file.id} {file.name!r}\n")
    yield Text(file.id)


@rm.task(version=1)
def versioned(log, file: rm.Blob) -> Iterator[Text]:
    yield from noting(log, file)


def calls(log):
    found = Counter(log.read_text().splitlines())
    log.write_text("")
    return found


def test_a_task_is_tested_by_calling_it(tmp_path):
    blob = rm.Blob("a.py", "x\ny")
    assert list(noting(tmp_path / "log", blob)) == [Text(Repository(tmp_path / "r").write("blob", b"x\ny"))]
    assert (blob.lines, blob.language, rm.File("src/a.py", b"").path) == (2, "Python", "src/a.py")


def test_each_distinct_file_is_analysed_once_and_again_in_a_later_run_unless_versioned(tmp_path, mine):
    origin = random_history(tmp_path / "origin", 4)
    fork = random_history(tmp_path / "fork", 4)
    fork.commit({"new.py": "only here"})
    plain_log = tmp_path / "plain"
    versioned_log = tmp_path / "versioned"

    def study(repo):
        files = rm.repos(repo).snapshots().files()
        plain = files.each(functools.partial(noting, plain_log))
        kept = files.each(functools.partial(versioned, versioned_log))
        return {"plain": plain, "again": plain.aggregate(n=rm.Count()), "kept": kept, "files": files}

    tables = mine(study(origin), slots=2)
    distinct = Counter({f"{row['id']} {row['name']!r}" for row in tables["files"]})
    assert calls(plain_log) == calls(versioned_log) == distinct
    assert [row["text"] for row in tables["plain"]] == [row["id"] for row in tables["files"]]
    mine(study(fork), "fork")
    assert len(calls(plain_log)) == len(distinct) + 1
    assert len(calls(versioned_log)) == 1


def whole_path(file: rm.File) -> Iterator[Text]:
    yield Text(file.path)


def in_batches(files: list[rm.File]) -> Iterator[tuple[rm.File, Text]]:
    for file in reversed(files):
        assert file.text != "bad"
        yield file, Text(file.path)


def test_files_with_paths_filters_and_batches(tmp_path, mine):
    repo = Repository(tmp_path / "r")
    repo.commit(
        {f"d{n:02}/a.js": "same" for n in range(70)} | {"z.js": "bad", "chart.js/readme": "", "t/t.js": ""}
    )
    files = rm.repos(repo.url).files(["*.js", "!/t/"])
    tables = {
        "paths": files.each(whole_path),
        "batched": files.each_batch(in_batches, size=8),
        "some": files.where(lambda file: file.path < "d02")
        .each(whole_path)
        .where(lambda row: row.text > "d01"),
    }
    found = mine(tables, slots=2)
    paths = [f"d{n:02}/a.js" for n in range(70)]
    assert [(row["path"], row["text"]) for row in found["paths"]] == [
        (path, path) for path in [*paths, "z.js"]
    ]
    assert found["batched"] == found["paths"][:-1]
    assert found["some"] == found["paths"][1:2]
    assert [(row["path"], row["step"]) for row in found["failures"]] == [("z.js", "in_batches")]


def linked(file: rm.Blob) -> Iterator[rm.Repo | Text]:
    for address in file.text.split():
        yield rm.Repo(address)
        yield Text(address)


def releases(repo: rm.Repo) -> Iterator[rm.Snapshot]:
    for commit in repo.commits():
        if commit.message == "release":
            yield commit.snapshot


class Edit(NamedTuple):
    commit: str
    before: str | None
    diff: str


def by_hand(repo: rm.Repo) -> Iterator[Edit | rm.Failure]:
    yield rm.Failure("a remark", path="x")
    for commit in repo.commits():
        for change in commit.changes():
            yield Edit(commit.id, change.before and change.before.text, change.diff)


def test_tasks_fan_out_into_repositories_and_snapshots(tmp_path, mine):
    library = Repository(tmp_path / "library")
    ids = [library.commit({"v": f"{n}\n"}, "release" if n % 2 else "work") for n in range(6)]
    users = [Repository(tmp_path / name) for name in "ab"]
    for user in users:
        user.commit({"needs": f"{library.url} {library.url}/"})
    found = rm.repos(users).files("needs").each(linked)
    needed = found.only(rm.Repo)
    tables = {"addresses": found.only(Text), "released": needed.each(releases).files().each(whole_path)}
    tables["edits"] = needed.each(by_hand)
    first = mine(tables, slots=2)
    assert len(first["addresses"]) == 4
    assert [row["commit"] for row in first["released"]] == ids[1::2]
    assert [(row["before"], row["diff"]) for row in first["edits"][1:2]] == [("0\n", "@@ -1 +1 @@\n-0\n+1\n")]
    assert [(row["path"], row["reason"]) for row in first["failures"]] == [("x", "a remark")]
    assert [repo.fanned_out for repo in rm.load(tmp_path / "out").manifest.repositories] == [
        False,
        False,
        True,
    ]
    newest = library.commit({"v": "new"}, "release")
    assert [row["commit"] for row in mine(tables)["released"]] == [*ids[1::2], newest]


class Colour(enum.Enum):
    RED = "red"


class Inner(TypedDict):
    when: datetime
    tags: list[str]


@dataclass
class Everything:
    text: str | None
    number: int | None = None
    real: float | None = None
    flag: bool | None = None
    raw: bytes | None = None
    moment: datetime | None = None
    day: date | None = None
    colour: Colour | None = None
    items: list[float] | None = None
    counts: dict[str, int] | None = None
    inner: Inner | None = None


NOON = datetime(2020, 1, 1, 12, 0, 0, 5, UTC)
TEXTS = ["", "=1+1", "'=x", "''-x", "'plain", " @x", "\tx", 'a,"b"\r\nc\n', "\0", "NULL", "é😀", "#", None]
FULL = {
    "text": "x",
    "number": -(2**63),
    "real": 0.1 + 0.2,
    "flag": True,
    "raw": b"\xfb\0",
    "moment": NOON,
    "day": NOON.date(),
    "colour": "red",
    "items": [math.inf],
    "counts": {"=a": 1},
    "inner": {"when": NOON, "tags": ["a,'b", ""]},
}
"""A row with every column set, as it comes back."""


def everything(repo: rm.Repo) -> Iterator[Everything]:
    elsewhere = NOON.astimezone(timezone(timedelta(hours=5)))
    yield Everything(**FULL | {"moment": elsewhere, "colour": Colour.RED})
    yield from map(Everything, TEXTS)


@pytest.mark.parametrize("format", ["parquet", "jsonl", "csv"])
def test_every_type_comes_back_from_every_format(tmp_path, mine, format):
    rows = mine({"t": rm.repos(Repository(tmp_path / "r")).each(everything)}, "o'dd [*]", format=format)["t"]
    del rows[0]["repo"]
    assert list(rows[0].items()) == list(FULL.items())
    assert [row["text"] for row in rows[1:]] == TEXTS
    if format == "csv":
        written = (tmp_path / "o'dd [*]" / "t.csv").read_text()
        assert ",'=1+1," in written
        assert ",' @x," in written
        assert ",'+wA=," in written
        assert ",'plain," in written


class Size(enum.Enum):
    SMALL = enum.auto()
    LARGE = enum.auto()


@dataclass
class Again:
    doubled: int
    _: KW_ONLY
    sizes: frozenset[Size]
    edit: Edit
    inner: Inner
    absent: int = None

    def __post_init__(self):
        self.doubled *= 2


def again(repo: rm.Repo) -> Iterator[Again]:
    yield Again(1, sizes=frozenset(Size), edit=Edit("c", None, "d"), inner={"when": NOON, "tags": []})


class Named(msgspec.Struct, rename="camel"):
    full_name: str

    def __post_init__(self):
        self.full_name = self.full_name.upper()


class Package(Named, kw_only=True):
    needs: "list[Package]" = msgspec.field(default_factory=list)

    def first(self):
        return Named(self.needs[0].full_name)


def package(repo: rm.Repo) -> Iterator[Named]:
    yield msgspec.json.decode('{"fullName": "a", "needs": [{"fullName": "b"}]}', type=Package).first()


def misspelt(repo: rm.Repo) -> Iterator[Inner]:
    yield {"when": NOON, "tag": []}


def null_key(repo: rm.Repo) -> Iterator[Everything]:
    yield Everything("", counts={None: 1})


def test_a_later_step_gets_the_row_that_was_yielded_and_a_wrong_key_fails(tmp_path, mine):
    repos = rm.repos(Repository(tmp_path / "r"))
    same = repos.each(again).where(lambda row: row == next(again(None)))
    every = repos.each(everything).where(lambda row: row in list(everything(None)))
    wrong = {"a": repos.each(misspelt), "b": repos.each(null_key)}
    tables = mine({"same": same, "every": every, "struct": repos.each(package), **wrong})
    assert [row["full_name"] for row in tables["struct"]] == ["B"]
    assert len(tables["every"]) == 1 + len(TEXTS)
    assert [(row["doubled"], row["sizes"]) for row in tables["same"]] == [(2, ["LARGE", "SMALL"])]
    assert [row["reason"] for row in tables["failures"]] == [
        "in a dict, the key 'tag' is not a field",
        "in a Everything, the field counts must be a dict whose keys are str, not NoneType (None)",
    ]


def test_a_study_travels_whole_and_without_the_environment(monkeypatch):
    class Language(enum.Enum):
        PYTHON = "py", "#"

        def __init__(self, ending, comment):
            self.comment = comment

    class Lazy:
        @functools.cached_property
        def one(self):
            return 1

    @functools.singledispatch
    def name(thing):
        return "other"

    name.register(int, lambda thing: "number")

    def task(repo):
        return Language.PYTHON.comment, Lazy().one, name(1), name(""), environ.get("GH_TOKEN")

    monkeypatch.setenv("GH_TOKEN", "hush-hush")
    packed = bundle.pack(plan.make({"t": rm.repos().where(task)})[0])
    assert b"hush-hush" not in packed
    script = "import sys; from repomine.execution.bundle import unpack; "
    script += "print(unpack(sys.stdin.buffer.read()).tasks(0)[0].function(None))"
    monkeypatch.delenv("GH_TOKEN")
    done = subprocess.run([sys.executable, "-c", script], input=packed, capture_output=True, check=True)
    assert done.stdout == b"('#', 1, 'number', 'other', None)\n"


def test_sql_sees_a_file_that_changed_since_the_last_run(tmp_path, mine):
    repos = rm.repos(Repository(tmp_path / "r"))
    file = tmp_path / "stars.csv"
    for stars in (1, 2):
        file.write_text(f"stars\n{stars}\n")
        joined = rm.sql("SELECT stars FROM repos, read_csv(?)", str(file), repos=repos)
        assert mine({"joined": joined})["joined"] == [{"stars": stars}]


def many(repo: rm.Repo) -> Iterator[Text]:
    yield from (Text(f"{n:0200}") for n in range(45_000))


def test_many_rows_of_one_call_keep_their_order_across_pieces(tmp_path, mine):
    rows = rm.repos(Repository(tmp_path / "r")).each(many)
    derived = rm.sql("SELECT sum(length(text)) + ? AS n FROM rows", 1, rows=rows)
    tables = mine({"rows": rows, "groups": rows.aggregate("text"), "derived": derived})
    for name in ("rows", "groups"):
        assert [int(row["text"]) for row in tables[name]] == list(range(45_000))
    assert tables["derived"] == [{"n": 9_000_001}]


@dataclass
class Clash:
    path: str


@dataclass
class Vague:
    thing: object


def clash(file: rm.Blob) -> Iterator[Clash]: ...
def vague(file: rm.Blob) -> Iterator[Vague]: ...
def bare(file): ...
def numbers(file: rm.Blob) -> Iterator[int]: ...


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda repos: repos.files().each(clash), "Clash has a field path"),
        (lambda repos: repos.files().each(vague), "Vague.thing cannot be a column"),
        (lambda repos: repos.files().each(bare), "bare does not say what it yields"),
        (lambda repos: repos.files().each(numbers), "numbers yields int"),
        (lambda repos: repos.files().each(noting), "must take one argument"),
        (lambda repos: repos.commits().each(whole_path), "takes a Blob, but this step gives Commits"),
        (lambda repos: repos.files().each(linked), "choose one with .only"),
        (lambda repos: repos.commits().aggregate("autor"), "no column 'autor'"),
        (lambda repos: repos.commits().aggregate(n=rm.Sum("message")), "Sum needs numbers"),
        (lambda repos: repos.commits().aggregate("repo", repo=rm.Count()), "two columns named repo"),
        (lambda repos: repos.commits(since="01/02/2024"), "day first or month first"),
        (lambda repos: repos.commits(since="soon"), "cannot read the date"),
        (lambda repos: repos.commits(since=2021, until=2020), "later than"),
        (lambda repos: repos.commits(range="a...b"), "must have the form"),
        (lambda repos: repos.commits(autor="x"), "no option autor"),
        (lambda repos: repos.commits(author=["a", "b"]), "author of commits.. must be text"),
        (lambda repos: repos.commits(merges="no"), "must be True or False"),
        (lambda repos: repos.files().where(whole_path), "returns True or False"),
        (lambda repos: repos.files(5), "not a path pattern"),
        (lambda repos: repos.snapshots("fortnight"), "every must be"),
        (lambda repos: repos.files(""), "not a path pattern"),
        (lambda repos: rm.sql("SELECT nope FROM c", c=repos.commits()), "SQL of the table t failed"),
        (lambda repos: list(repos), "cannot be looped over"),
    ],
)
def test_a_mistake_is_refused_before_anything_runs(tmp_path, mistake, message):
    with pytest.raises(rm.UsageError, match=message):
        rm.run({"t": mistake(rm.repos(Repository(tmp_path / "r")))}, tmp_path / "out")
    assert not (tmp_path / "out").exists()
