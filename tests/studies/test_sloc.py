import repomine as rm
from tests.code.test_roles import POINTER
from tests.repos import Repository


def test_kinds_of_line_follow_history(tmp_path, mine):
    repo = Repository(tmp_path / "r")
    repo.commit({"a.py": '"""Doc."""\n\n# a\nx = 1\n', "b.png": b"\0", "c.psd": POINTER})
    repo.commit({"a.py": "x = 1", "tool": "#!/bin/sh\n# a\n", "d.py": "y = 2\n"})
    repo.commit({"e.cs": "class A {}\n".encode("utf-16")})
    found = mine(rm.study("sloc", rm.repos(repo)))
    columns = ("language", "files", "code", "comment", "blank", "incomplete")
    assert [tuple(row[name] for name in columns) for row in found["sloc"]] == [
        ("Python", 1, 1, 2, 1, False),
        ("Python", 2, 2, 0, 0, False),
        ("Shell", 1, 1, 1, 0, False),
        ("Python", 2, 2, 0, 0, True),
        ("Shell", 1, 1, 1, 0, True),
    ]
    (failure,) = found["failures"]
    assert failure["path"] == "e.cs"
    assert "UTF-16" in failure["reason"]


def test_studies_that_search_code_fail_on_utf16(tmp_path, mine):
    repo = Repository(tmp_path / "r")
    repo.commit({"a.cs": "using Xunit;\n".encode("utf-16")})
    table = tmp_path / "t.csv"
    table.write_text("technology,keyword,extension\nxunit,Xunit,cs\nany,,cs\n")
    repos = rm.repos(repo)
    found = mine(
        rm.study("technologies", repos, table=table)
        | rm.study("syntax", repos, language="c#", query="(using_directive) @it")
    )
    assert [row["technology"] for row in found["technologies"]] == ["any"]
    assert ["UTF-16" in row["reason"] for row in found["failures"]] == [True, True]
