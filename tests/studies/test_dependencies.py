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
    a = Repository(tmp_path / "a")
    b = Repository(tmp_path / "b")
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
    (failure,) = tables["failures"]
    assert failure["path"] == "broken/package.json"
    assert "line 1" in failure["reason"]
    clones = [objects.parent for objects in Path(os.environ["REPOMINE_CACHE"]).glob("clones/**/objects")]
    fetched = b"".join(
        git("--git-dir", clone, "cat-file", "--batch-all-objects", "--batch") for clone in clones
    )
    assert b"Flask_Login" in fetched
    assert b"not a dependency file" not in fetched
    assert b"dropped" not in fetched


def test_included_files_count_once_under_their_own_paths(repo, mine):
    repo.commit(
        {
            "requirements.txt": "-r 'deps/[a] b.in'\n-r absent.txt\n-r ../outside.txt\n-c pins.txt\n",
            "requirements-dev.txt": "--requirement=requirements.txt\n-rdeps/tests.pip\n",
            "deps/[a] b.in": "flask\n-r ../requirements.txt\n-r more",
            "deps/more": "click",
            "deps/tests.pip": "pytest\n-r more",
            "setup.cfg": "[options]\ninstall_requires = file: deps/more, base.in",
            "base.in": "six",
            "pins.txt": "unused==1",
        }
    )
    tables = mine(dependencies.study(rm.repos(repo.url)))
    assert [(row["path"], row["package"], row["scope"]) for row in tables["dependencies"]] == [
        ("base.in", "six", "runtime"),
        ("deps/[a] b.in", "flask", "runtime"),
        ("deps/more", "click", "runtime"),
        ("deps/tests.pip", "pytest", "development"),
    ]
    assert (
        " ".join(tables["dependencies"][0])
        == "repo commit time path ecosystem package requirement scope role own"
    )
    assert [(row["path"], row["reason"]) for row in tables["failures"]] == [
        ("requirements.txt", f"not read: it includes {path!r}, which is no regular file of the repository")
        for path in ("../outside.txt", "absent.txt")
    ]


def test_a_file_that_is_left_out_still_serves_as_a_workspace(repo, mine):
    repo.commit(
        {
            "Cargo.toml": 'workspace.dependencies.log = "1"',
            "a/Cargo.toml": "dependencies.log.workspace = true",
        }
    )
    tables = mine(dependencies.study(rm.repos(repo), options=rm.PathOptions(path=("/a/",))))
    assert [(row["path"], row["requirement"]) for row in tables["dependencies"]] == [("a/Cargo.toml", "1")]


def test_a_list_and_a_scope_limit_every_table(tmp_path, corpus, mine):
    (tmp_path / "list.txt").write_text("React\njest\nflask.login\n")
    tables = mine(dependencies.study(rm.repos(corpus), only=tmp_path / "list.txt", scope=("runtime",)))
    assert values(tables["packages"]) == [("npm", "react", 2), ("pypi", "flask-login", 1)]
    assert values(tables["unmatched"]) == [("jest",)]
    assert values(tables["together"]) == [("npm", "react", "pypi", "flask-login", 1)]


def test_only_the_projects_use_of_other_peoples_packages_counts(repo, mine):
    repo.commit(
        {
            "package.json": npm("react", "core", "lodash", devDependencies={"helper": "workspace:*"}),
            "packages/core/package.json": npm(name="core"),
            "examples/react/package.json": npm("example", name="react"),
            "node_modules/lodash/package.json": npm("vendored", name="lodash"),
            "lib/copied/package.json": npm("stated"),
            ".gitattributes": "lib/copied/** linguist-vendored",
            "tests/helper/package.json": npm("fixture", name="helper"),
            "tests/requirements.txt": "pytest",
            "tests/Checks/packages.config": '<packages><package id="NUnit" /></packages>',
            "docs/package.json": npm("vitepress"),
        }
    )
    tables = mine(dependencies.study(rm.repos(repo)))
    assert {row["package"]: (row["role"], row["own"], row["scope"]) for row in tables["dependencies"]} == {
        "react": ("project", False, "runtime"),
        "lodash": ("project", False, "runtime"),
        "core": ("project", True, "runtime"),
        "helper": ("project", True, "development"),
        "example": ("example", False, "runtime"),
        "vendored": ("vendored", False, "runtime"),
        "stated": ("vendored", False, "runtime"),
        "fixture": ("fixture", False, "runtime"),
        "pytest": ("project", False, "development"),
        "NUnit": ("project", False, "development"),
        "vitepress": ("docs", False, "development"),
    }
    used = {"react", "lodash", "pytest", "NUnit", "vitepress"}
    assert {row["package"] for row in tables["packages"]} == used
    assert {row[side] for row in tables["together"] for side in ("package_a", "package_b")} == used


def test_each_ecosystem_knows_its_own_packages_also_outside_the_chosen_paths(repo, opened):
    repo.commit(
        {
            "lib/pyproject.toml": 'project.name = "My_Lib"',
            "old/setup.py": 'NAME = "old"\nsetup(name=NAME)',
            "lib/Cargo.toml": 'package.name = "lib"',
            "lib/go.mod": "module a.org/lib",
            "lib/lib.gemspec": "",
            "lib/Lib.csproj": "<Project />",
            "lib/composer.json": '{"name": "a/lib"}',
            "lib/pom.xml": "<project><groupId>m</groupId><artifactId>lib</artifactId></project>",
            "build.gradle": 'allprojects { group = "g" }',
            "lib/build.gradle": "",
            "app/requirements.txt": "my-lib\nold\nlib",
            "app/Cargo.toml": 'dependencies.lib = "1"',
            "app/go.mod": "require a.org/lib v1",
            "app/Gemfile": "gem 'lib'",
            "app/packages.config": '<packages><package id="LIB" /></packages>',
            "app/composer.json": '{"require": {"a/lib": "1"}}',
            "app/build.gradle": 'dependencies { api "m:lib:1", "g:lib:1" }',
        }
    )
    (commit,) = opened(repo).commits()
    rows = list(rm.dependencies_in(commit.snapshot, rm.PathOptions(path=("/app/",))))
    assert len(rows) == 10
    assert [(row.ecosystem, row.package) for row in rows if not row.own] == [("pypi", "lib")]


def test_a_dynamic_list_gives_its_files_their_scopes(repo, opened):
    pyproject = """project.dynamic = ["dependencies", "optional-dependencies"]
    [tool.setuptools.dynamic]
    dependencies.file = "ci/base.in"
    optional-dependencies.fast.file = ["requirements-fast.txt"]
    """
    repo.commit({"pyproject.toml": pyproject, "ci/base.in": "flask", "requirements-fast.txt": "orjson"})
    (commit,) = opened(repo).commits()
    rows = rm.dependencies_in(commit.snapshot)
    assert [(row.package, row.scope) for row in rows] == [("flask", "runtime"), ("orjson", "optional")]
