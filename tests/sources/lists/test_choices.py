"""Columns, rows and sheets: what is taken, what is asked, and that the answer shown works."""

import re
import shlex
import zipfile
from pathlib import Path

import pytest

from repomine.errors import UsageError
from repomine.sources.corpus import resolve
from repomine.sources.lists import list_formats
from repomine.sources.lists.list_columns import read_names, read_table

OFFICE = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def names(spec):
    return [source.name.removeprefix("github.com/") for source in resolve([spec]).sources]


def offered(spec):
    """What the refusal of this list says to type."""
    with pytest.raises(UsageError) as refusal:
        names(spec)
    return shlex.split(" ".join(re.findall(r"'[^' ]*#[^']*'", str(refusal.value))))


def cell_xml(value):
    if isinstance(value, str):
        return f'<c t="inlineStr"><is><t>{value}</t></is></c>'
    if isinstance(value, bool):
        return f'<c t="b"><v>{int(value)}</v></c>'
    return f'<c t="n"><v>{value}</v></c>'


def relations_xml(kind, targets):
    relations = [
        f'<Relationship Id="{id}" Type="{OFFICE}/{kind}" Target="{target}"/>'
        for id, target in targets.items()
    ]
    return f"<Relationships>{''.join(relations)}</Relationships>"


def workbook(**sheets):
    """Writes `a.xlsx`, with the rows of each sheet."""
    paths = {title: f"worksheets/{title}.xml" for title in sheets}
    listed = "".join(f'<sheet name="{title}" r:id="{title}"/>' for title in sheets)
    with zipfile.ZipFile("a.xlsx", "w") as book:
        book.writestr("_rels/.rels", relations_xml("officeDocument", {"book": "xl/workbook.xml"}))
        book.writestr("xl/workbook.xml", f'<workbook xmlns:r="{OFFICE}"><sheets>{listed}</sheets></workbook>')
        book.writestr("xl/_rels/workbook.xml.rels", relations_xml("worksheet", paths))
        for title, rows in sheets.items():
            data = "".join(f"<row>{''.join(map(cell_xml, row))}</row>" for row in rows)
            book.writestr(f"xl/{paths[title]}", f"<worksheet><sheetData>{data}</sheetData></worksheet>")


def test_the_column_taken_is_said(capsys):
    Path("a.csv").write_text("Stars,Where\n1,a/b\n")
    Path("a.txt").write_text("a/b\n")
    assert names("a.csv") == names("a.txt") == ["a/b"]
    assert capsys.readouterr().err == "a.csv: took column 'Where'.\n"


@pytest.mark.parametrize("header", ["origin,fork\n", "repo,Repo URL\n", "x,x\n", ""])
def test_of_two_columns_the_user_chooses(header):
    Path("a.csv").write_text(f"{header}a/b,c/b\n")
    assert [names(spec) for spec in offered("a.csv")] == [["a/b"]]
    assert names("a.csv#2") == ["c/b"]


@pytest.mark.parametrize(
    ("column", "wanted", "unwanted"),
    [("Include?", "Yes", "no"), ("keep", "x", ""), ("excluded", "0", "1"), ("Skip", "", "x")],
)
def test_a_filter_is_applied_or_waived_however_late_it_shows(column, wanted, unwanted):
    Path("a.csv").write_text(f"repo,{column}\n" + f"a/b,{wanted}\n" * 200 + f"c/d,{unwanted}\n")
    assert [names(spec) for spec in offered("a.csv")] == [["a/b"], ["a/b", "c/d"]]


def test_choices_combine_and_a_name_may_hold_their_mark():
    Path("c#.json").write_text('[{"a":{"x":"a/b"},"lang":"Go"},{"a":{"x":"c/d"},"lang":"C"}]')
    assert names("c#.json#lang=go#a.x") == ["a/b"]
    with pytest.raises(UsageError, match="no row has lang=rust"):
        names("c#.json#lang=rust")
    with pytest.raises(UsageError, match=r"no columns 'url'.*'a\.x', 'lang'"):
        names("c#.json#url")


def test_a_workbook():
    table = [["Our corpus"], [], ["Repo", "Size", "Use"], ["a/b", 2, True], ["c/d", 3, False]]
    workbook(notes=[["Made in May"]], corpus=table)
    (source,) = resolve(["a.xlsx#use=yes"]).sources
    assert (source.name, source.size) == ("github.com/a/b", 2048)
    workbook(old=[["e/f"]], new=table)
    assert [names(spec) for spec in offered("a.xlsx")] == [["e/f"]]
    assert read_table("a.xlsx#sheet=NEW#use=no", ["size"]) == [{"size": "3"}]


@pytest.mark.parametrize(
    ("limit", "file"), [("MAX_CELLS", "a.xlsx"), ("MAX_WORKBOOK", "a.xlsx"), ("MAX_MARKDOWN", "a.md")]
)
def test_a_file_over_a_limit_is_refused(monkeypatch, limit, file):
    workbook(one=[["a/b", "x" * 5000]] + [[1] * 100] * 100)
    Path("a.md").write_text("- a/b\n" * 2000)
    monkeypatch.setattr(list_formats, limit, 9000)
    with pytest.raises(UsageError, match="the limit of"):
        names(file)


def test_a_damaged_workbook():
    Path("a.xlsx").write_bytes(b"PK\x03\x04\0cut")
    with pytest.raises(UsageError, match="not a readable"):
        names("a.xlsx")


def test_a_page_says_what_it_passed_over(capsys):
    Path("a.md").write_text("- [Web](#web)\n- [Site](https://x.example/a/b)\n- [b](https://github.com/a/b)\n")
    assert names("a.md") == ["a/b"]
    assert "passed over 1 of its bullets and rows, starting with line 2, 'Site'" in capsys.readouterr().err


@pytest.mark.parametrize(
    "text",
    [
        "flask\nlibrary\n",
        "Our whole list\npackage\nflask\nlibrary\n",
        "ecosystem,package,repos\npypi,flask,2\nnpm,library,1\n",
        "- [flask](https://x.example) - Small.\n- `library`\n",
    ],
)
def test_a_name_may_be_a_headings_word(text):
    Path("names").write_text(text)
    assert read_names("names", ["package", "library"]) == ["flask", "library"]


def test_spaces_count_in_quotes_and_are_asked_about_outside():
    Path("a.csv").write_text('name,word\n" a ","import re "\nb  , c \n')
    assert read_table("a.csv", ["name", "word"], exact=["word"]) == [
        {"name": "a", "word": "import re "},
        {"name": "b", "word": "c"},
    ]
    Path("a.csv").write_text("name,word\na,import re \n")
    with pytest.raises(UsageError, match="line 2: 'import re ' ends in a space"):
        read_table("a.csv", ["name", "word"], exact=["word"])
