import json

import pytest

from repomine.errors import UsageError
from repomine.sources.corpus import resolve
from repomine.sources.source import Archive

HEADER = "name,version,date,url\n"
URL = "https://example.org/lib.zip"
MARCH_25 = 1585094400


@pytest.fixture
def read(tmp_path):
    def sources(*texts, suffix="csv", choices=""):
        files = [tmp_path / f"releases-{number}.{suffix}" for number in range(len(texts))]
        for file, text in zip(files, texts, strict=True):
            file.write_text(text)
        return resolve([f"{file}{choices}" for file in files]).sources

    return sources


def test_each_name_is_one_history_whatever_the_order_of_rows_and_files(read, tmp_path):
    rows = [f"lib,2,2021,{URL}\n", "lib,1,2020,old/lib.tgz\n", f"app,1,2020,{URL}\n", "lib,3,2022,absent\n"]
    lib, app = read(HEADER + "".join(rows))
    assert (lib.name, app.name) == ("lib", "app")
    assert [archive.location for archive in lib.archives] == [
        f"{tmp_path}/old/lib.tgz",
        URL,
        f"{tmp_path}/absent",
    ]
    assert read(HEADER + "".join(rows[::-1] + rows)) == [lib, app]
    assert read(HEADER + rows[0], HEADER + "".join(rows[1:])) == [lib, app]


@pytest.mark.parametrize(
    "text",
    [
        f"\ufeffURL;Date;Notes;Version;Name\r\n{URL};25.03.2020;first;1.10;lib\r\n",
        f"Our releases\n\nPackage\tVersion\tRelease date\tDownload URL\nlib\t1.10\t25 Mar 2020\t{URL}\n",
        f'{HEADER}lib,1.10,"March 25, 2020",{URL}',
        f"{HEADER}lib, 1.10, 2020-03-25 01:00:00 +0100, {URL}",
        f"{HEADER}lib,1.10,2020-03-25T00:00:00.25Z,{URL}",
        f"{HEADER}lib,1.10,20200325,{URL}",
        f'{HEADER}lib,1.10,"Wed, 25 Mar 2020 00:00:00 GMT",{URL}',
        f"{HEADER}lib,1.10,{MARCH_25},{URL}",
        f"name,version,date,url,link\nlib,1.10,3/25/2020,https://example.org/about/lib,{URL}",
        json.dumps([{"name": "lib", "version": "1.10", "date": "2020/03/25", "url": URL}]),
    ],
)
def test_lists_as_people_save_them(read, text):
    (source,) = read(text, suffix="txt")
    assert source.archives == (Archive(URL, "1.10", MARCH_25),)


@pytest.mark.parametrize("dates", [("25.03.2020", "01.04.2020 0:00"), ("3/25/2020", "4/1/2020")])
def test_one_date_settles_whether_the_day_comes_first(read, dates):
    (source,) = read(f"{HEADER}cafe\u0301,1,{dates[0]},{URL}\ncaf\xe9,2,{dates[1]},{URL}")
    assert [archive.time for archive in source.archives] == [MARCH_25, MARCH_25 + 7 * 86400]


def test_the_user_hears_what_was_chosen(read, capsys):
    (source,) = read(f"{HEADER}lib,1.0 beta,2019,{URL}\nlib,2.0,2020,{URL}\nlib,1.1,2021,{URL}")
    assert source.archives[0].tag == "1.0_beta"
    said = capsys.readouterr().err
    assert "'1.0 beta' is tagged '1.0_beta'" in said
    assert "after a higher one: 1, such as '1.1' of 'lib'" in said


def test_a_list_without_dates_or_archives_is_a_list_of_repositories(read, capsys):
    (lone,) = read(f"name,version,url\nlib,1,{URL}")
    assert lone.archives == (Archive(URL),)
    assert "add the column date" in capsys.readouterr().err
    (cloned,) = read(f"{HEADER}lib,1,2020,https://github.com/ann/lib")
    assert not cloned.archives


def test_rows_can_be_chosen(read):
    text = f"name,version,date,url,kind\nlib,1,2020,{URL},sdist\nlib,1,2020,{URL}.whl,wheel"
    (source,) = read(text, choices="#kind=sdist")
    assert [archive.location for archive in source.archives] == [URL]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (f"lib,1,2021,{URL}", "line 3: an earlier row has another archive or date for version '1'"),
        (f"lib,1,2020,{URL}.tgz", "line 3: an earlier row has another archive"),
        (f"lib,2,03/04/2020,{URL}", "line 3: .* day first or month first"),
        (f"LIB,2,2021,{URL}", "line 3: 'LIB' and 'lib' differ only in their spelling"),
        (f"lib,2,soon,{URL}", "line 3: cannot read the date"),
        (f"lib,2,1960,{URL}", "line 3: git cannot record"),
        (f"lib,2,,{URL}", "line 3: it has no date"),
        (f",2,2020,{URL}", "line 3: it has no name"),
        ("lib,2,2020,", "line 3: it has no url"),
        (f"lib,2,March 3, 2020,{URL}", "line 3: it has more cells"),
    ],
)
def test_a_bad_row_is_named(read, row, cause):
    with pytest.raises(UsageError, match=cause):
        read(f"{HEADER}lib,1,2020,{URL}\n{row}")


def test_a_name_cannot_be_that_of_another_repository(read):
    with pytest.raises(UsageError, match="both a repository and a name"):
        read(f"{HEADER}github.com/ann/lib,1,2020,{URL}", "ann/lib")
