"""Seeded damage to good input: the outcome is a sound result or a `UsageError`, never anything else."""

import csv
import json
import random
from contextlib import suppress

import msgspec
import pytest

from repomine.errors import UsageError
from repomine.sources.address import local, parse
from repomine.sources.corpus import resolve
from repomine.sources.forges.slices import CREATED
from repomine.sources.lists.list_columns import read_table

CHARACTERS = '/:@.-~#?%[]{}",;|\\ \t\n\r\0é\ufeff\udce9*<>09'
ESCAPES = ["%2e", "%2F", "%00", "%ff", "\\ud800"]
PIECES = [*CHARACTERS, "..", "::", "://", ".git", *ESCAPES, "null", "/-/", "/tree/", "repo", "1e999"]
ADDRESSES = [
    "a/b",
    "https://github.com/a/b.git",
    "git@git.example:a/b",
    "ssh://ann@git.example:23/a/b",
    "http://ann:pw@[::1]:81/a/b/tree/c",
    "file:///a/b",
    "./a/.git",
    "~/a",
    "gitlab.com/a/b/c",
]
NOTES = ["", "1,5", 'say "hi"', "a; b", "two\nlines", "2024-01-02", "1/2/2024", "N/A", "é", "12:30", "x|y"]
PINNED = {"name": "a/b", "location": "a/b", "commit": "a" * 40, "refs": {"HEAD": "a" * 40}}
LISTS = {
    "a.txt": "# ours\n" + "\n".join(ADDRESSES[:4]),
    "a.csv": 'Title\nowner,name,url,size\na,b,https://git.example/a/b,"1,200"\nc,d,c/d,3\n',
    "b.csv": "a/b;1\nc/d;2\n",
    "a.json": '{"items":[{"name":"b","owner":{"login":"a"},"size":1}]}[{"url":"c/d"},["e/f"]]',
    "manifest.json": json.dumps({"format": 1, "repomine": "1", "repositories": [PINNED]}),
}


def damage(rng, text):
    for _ in range(rng.randint(1, 3)):
        start = rng.randrange(len(text) + 1)
        inserted = rng.choice([*PIECES, ""])
        end = start + rng.choice([0, 0, 1, 5])
        text = text[:start] + inserted + text[end:]
    return text


def test_addresses():
    rng = random.Random(1)
    accepted = 0
    for _ in range(10_000):
        text = damage(rng, rng.choice(ADDRESSES))
        try:
            source, _ = parse(text)
        except UsageError:
            continue
        accepted += 1
        assert not source.location.startswith("-"), text
        assert msgspec.json.encode(source).count(b"\\u00") == 0, text
        # A manifest stores the location, so it must lead back to the same repository.
        if source.local:
            again = local(source.location)
        else:
            again, _ = parse(source.location)
        assert again.key == source.key, text
    assert accepted > 1000


@pytest.mark.parametrize("name", LISTS)
def test_lists(tmp_path, name):
    rng = random.Random(name)
    accepted = 0
    for _ in range(300):
        (tmp_path / name).write_bytes(damage(rng, LISTS[name]).encode(errors="surrogateescape"))
        with suppress(UsageError):
            read_table(name, ["owner", "size"])
        with suppress(UsageError):
            assert msgspec.json.encode(resolve([name]).sources) != b"[]"
            accepted += 1
    assert accepted > 5


def test_any_saved_spreadsheet_gives_its_repositories(tmp_path):
    rng = random.Random(2)
    for _ in range(200):
        names = [f"o{number}/r{number}" for number in range(rng.randint(1, 6))]
        width = rng.randint(1, 5)
        place = rng.randrange(width)
        rows = [[rng.choice(NOTES) for _ in range(width)] for _ in names]
        for row, name in zip(rows, names, strict=True):
            row[place] = rng.choice(["", "https://github.com/", "git@github.com:"]) + name
        header = [f"Note {column}" for column in range(width)]
        header[place] = rng.choice(["Repo", "Where"])
        above = rng.choice([[], [header], [["Our corpus"], [], header]])
        with open(tmp_path / "a.csv", "w", encoding=rng.choice(["utf-8", "utf-8-sig"]), newline="") as file:
            quoting = rng.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL])
            csv.writer(file, delimiter=rng.choice(",;\t|"), quoting=quoting).writerows(above + rows)
        found = [source.name for source in resolve(["a.csv"]).sources]
        assert found == [f"github.com/{name}" for name in names]


def test_ranges_survive_being_written_and_read():
    rng = random.Random(3)
    accepted = 0
    for _ in range(3000):
        try:
            _, within = CREATED.extract(damage(rng, "created:2020-01-01..2021-02-03T04:05:06Z x"))
        except UsageError:
            continue
        accepted += 1
        assert CREATED.extract(CREATED.limit("", within)) == ("", within)
    assert accepted > 100
