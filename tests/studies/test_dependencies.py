import json
import os
from pathlib import Path

import pytest

import repomine as rm
from repomine.studies import dependencies
from tests.repos import Repository, git


def npm(*names, **sections):
    return json.dumps({"dependencies": dict.fromkeys(names, "1"), **sections})


@pytest.fixture
def corpus(tmp_path):
    a, b = Repository(tmp_path / "a"), Repository(tmp_path / "b")
    a.commit({"package.json": npm("dropped")})
    a.commit(
        {
            "package.json": npm("react", "lodash"),
            "web/deep/package.json": npm("react", devDependencies={"jest": "29"}),
            "broken/package.json": "{",
            "requirements.txt": "Flask_Login\n",
            "Cargo.toml": '[workspace.dependencies]\nlog = "1"',
            "large.bin": "not a dependency file",
        }
    )
    b.commit({"package.json": npm("lodash", "react"), "api/requirements/dev.txt": "flask-login\n"})
    return a, b


def values(rows):
    return [tuple(row.values()) for row in rows]


def test_every_file_counts_but_a_malformed_one_and_no_other_is_fetched(corpus, mine):
    tables = mine(dependencies.study(rm.repos(repo.url for repo in corpus), min_repos=2))
    assert len(tables["dependencies"]) == 9
    assert values(tables["packages"]) == [
        ("npm", "lodash", 2),
        ("npm", "react", 2),
        ("pypi", "flask-login", 2),
        ("npm", "jest", 1),
    ]
    assert values(tables["together"]) == [
        ("npm", "lodash", "npm", "react", 2),
        ("npm", "lodash", "pypi", "flask-login", 2),
        ("npm", "react", "pypi", "flask-login", 2),
    ]
    ((path, reason),) = [(row["path"], row["reason"]) for row in tables["failures"]]
    assert path == "broken/package.json" and "line 1" in reason
    clones = [objects.parent for objects in Path(os.environ["REPOMINE_CACHE"]).glob("clones/**/objects")]
    fetched = b"".join(
        git("--git-dir", clone, "cat-file", "--batch-all-objects", "--batch") for clone in clones
    )
    assert b"Flask_Login" in fetched
    assert b"not a dependency file" not in fetched and b"dropped" not in fetched


def test_a_list_and_a_scope_limit_every_table(tmp_path, corpus, mine):
    (tmp_path / "list.txt").write_text("React\njest\nflask.login\n")
    tables = mine(dependencies.study(rm.repos(corpus), only=tmp_path / "list.txt", scope=("runtime",)))
    assert values(tables["packages"]) == [("npm", "react", 2), ("pypi", "flask-login", 1)]
    assert values(tables["together"]) == [("npm", "react", "pypi", "flask-login", 1)]
