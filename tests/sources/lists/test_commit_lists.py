import json

import duckdb
import pytest

from repomine.errors import UsageError
from repomine.sources.corpus import resolve
from repomine.sources.lists.commit_lists import commit_list_for

ID = "0a1b2c3d4e5f60718293a4b5c6d7e8f901234567"
OTHER = "fedcba9876543210fedcba9876543210fedcba98"
FLASK = "github.com/pallets/flask"


@pytest.fixture
def read(tmp_path):
    def read(text, choices="", sources=(), name="list.csv"):
        (tmp_path / name).write_text(text)
        return commit_list_for(f"{tmp_path / name}{choices}", sources).rows

    return read


@pytest.mark.parametrize(
    ("text", "key"),
    [
        (f"https://github.com/pallets/flask/commit/{ID}", FLASK),
        (f"https://github.com/pallets/flask/commit/{ID.upper()}.patch", FLASK),
        (f"https://github.com/pallets/flask/commit/{ID}?diff=split#diff-1", FLASK),
        (f"https://github.com/pallets/flask/pull/12/commits/{ID}", FLASK),
        (f"https://api.github.com/repos/pallets/flask/git/commits/{ID}", FLASK),
        (f"pallets/flask@{ID}", FLASK),
        (f"pallets/flask {ID}", FLASK),
        (f"{ID},pallets/flask", FLASK),
        (f"owner,name,sha\npallets,flask,{ID}", FLASK),
        (f"https://gitlab.com/a/b/c/-/commit/{ID}", "gitlab.com/a/b/c"),
        (f"https://gitlab.com/a/b/c/-/merge_requests/3/diffs?commit_id={ID}", "gitlab.com/a/b/c"),
        (f"https://git.example/a/b/commit/{ID}/", "git.example/a/b"),
    ],
)
def test_ways_to_name_a_commit(read, text, key):
    assert read(text) == [(key, ID, {})]


def test_other_columns_are_kept_under_names_of_their_own(read):
    rows = read(
        f"repo,sha,label,found,time,mirror\npallets/flask,{ID},0,x,1600000000,https://u:p@git.example/a"
    )
    cells = {"label": "0", "found_2": "x", "time": "1600000000", "mirror": "https://git.example/a"}
    assert rows == [(FLASK, ID, cells)]


def test_the_user_chooses_between_two_columns_of_commits(read):
    text = f"repo,fix_commit,bug_commit\npallets/flask,{ID},{OTHER}"
    with pytest.raises(UsageError, match="'fix_commit' or 'bug_commit'"):
        read(text)
    assert read(text, "#bug_commit") == [(FLASK, OTHER, {"fix_commit": ID})]


def test_the_user_chooses_between_two_columns_of_repositories(read):
    text = f"base,fork,sha\npallets/flask,ann/glass,{ID}"
    with pytest.raises(UsageError, match="'base' or 'fork'"):
        read(text)
    assert read(text, "#base") == [(FLASK, ID, {"fork": "ann/glass"})]


def test_bare_ids_belong_to_the_one_source(read):
    assert read(f"{ID}\n{OTHER[:7]}", sources=["pallets/flask"]) == [(FLASK, ID, {}), (FLASK, OTHER[:7], {})]
    with pytest.raises(UsageError, match="line 1: no repository is named"):
        read(ID)
    with pytest.raises(UsageError, match=r"no commit of github\.com/psf/requests"):
        read(f"pallets/flask,{ID}", sources=["psf/requests"])


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("1.23E+56", "as a number"),
        ("main", "7 digits"),
        ("", "names no commit"),
        (f"{OTHER},x", "more cells"),
    ],
)
def test_a_row_that_cannot_be_read_is_named(read, cell, cause):
    with pytest.raises(UsageError, match=f"line 3: .*{cause}"):
        read(f"repo,commit\npallets/flask,{ID}\npallets/flask,{cell}")


def test_a_column_that_says_which_rows_count_is_not_passed_over(read):
    text = f"repo,commit,include\npallets/flask,{ID},yes\npallets/flask,{OTHER},no"
    with pytest.raises(UsageError, match="which rows count"):
        read(text)
    assert [row.id for row in read(text, "#include=yes")] == [ID]


def test_every_kind_of_table_gives_the_same(read, tmp_path):
    record = {"repo": "pallets/flask", "commit": ID, "score": 3, "note": None}
    relation = duckdb.sql(f"SELECT 'pallets/flask' AS repo, '{ID}' AS commit, 3 AS score, NULL::TEXT AS note")
    relation.write_parquet(str(tmp_path / "list.parquet"))
    expected = [(FLASK, ID, {"score": "3"})]
    assert read(json.dumps([record]), name="list.json") == expected
    for table in ([record], relation, relation.df(), relation.to_arrow_table(), tmp_path / "list.parquet"):
        assert commit_list_for(table, []).rows == expected
    assert [source.key for source in resolve([tmp_path / "list.parquet"]).sources] == [FLASK]


def test_a_damaged_parquet_file_is_named(read):
    with pytest.raises(UsageError, match=r"list\.parquet is not a readable Parquet file"):
        read("PAR1\0\0", name="list.parquet")
