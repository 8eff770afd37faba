import json
import os
import random
from collections import Counter
from pathlib import Path
from unittest import mock

import pytest

import repomine as rm
from repomine.code.packages import npm
from tests.report.reading import Report
from tests.repos import Repository, Symlink, git


def content(chance, path):
    names = chance.sample("abc", chance.randint(0, 3))
    version = chance.randint(1, 2)
    if path.endswith("package.json"):
        return json.dumps({"dependencies": dict.fromkeys(names, str(version))})
    if path.endswith("Cargo.toml"):
        shared = ""
        if chance.random() < 0.6:
            shared = "".join(f'workspace.dependencies.{name} = "{version}"\n' for name in names)
        return shared + "dependencies.a.workspace = true"
    if path.endswith("pom.xml"):
        return pom(chance, names, version)
    if path.endswith(".gradle"):
        return "\n".join(f"dependencies {{ api libs.{name} }}" for name in names)
    if path.endswith(".versions.toml"):
        return "\n".join(f'libraries.{name} = "g:{name}:{version}"' for name in names)
    if path == "setup.cfg":
        return f"[options]\ninstall_requires = {chance.choice(('file: one.in', 'a'))}"
    includes = chance.sample(("one.in", "two.in", "requirements.txt"), chance.randint(0, 2))
    requirements = [f"{name}=={version}" for name in names * version]
    return "\n".join(requirements + [f"-r {included}" for included in includes])


def pom(chance, properties, version):
    own, parent = (f"<groupId>g</groupId><artifactId>{name}</artifactId>" for name in chance.sample("pqr", 2))
    wanted = "<dependency><groupId>g</groupId><artifactId>a</artifactId><version>${a}</version></dependency>"
    values = "".join(f"<{name}>{version}</{name}>" for name in properties)
    body = f"<properties>{values}</properties><dependencies>{wanted}</dependencies>"
    return f"<project>{own}<parent>{parent}</parent>{body}</project>"


FAMILIES = [
    ["requirements.txt", "requirements-dev.txt", "one.in", "two.in", "setup.cfg", "package.json"],
    ["pom.xml", "a/pom.xml", "a/b/pom.xml", "c/pom.xml"],
    ["Cargo.toml", "a/Cargo.toml", "a/b/Cargo.toml"],
    ["build.gradle", "a/build.gradle", "gradle/libs.versions.toml", "a/gradle/libs.versions.toml"],
]


def grow(repo, seed, commits):
    chance = random.Random(seed)
    for _ in range(commits):
        present = repo.files[repo.tip] if repo.commits else {}
        files = {}
        for path in chance.sample(FAMILIES[seed % len(FAMILIES)], chance.randint(0, 2)):
            odd = ["{<", Symlink("x")]
            if path.encode() in present:
                odd += [None, None]  # It is deleted.
            files[path] = content(chance, path) if chance.random() < 0.8 else chance.choice(odd)
        if repo.commits and chance.random() < 0.15:
            repo.commit(files, parents=[repo.tip, repo.commit(files, "Side", branch=None)])
        else:
            repo.commit(files)
    return repo


def add(state, event):
    key = event["ecosystem"], event["package"], event["scope"]
    if event["event"] not in ("added", "readable"):
        state[event["old_path"] or event["path"], *key, event["before"]] -= 1
    if event["event"] not in ("removed", "unreadable"):
        state[event["path"], *key, event["after"]] += 1
    assert min(state.values()) >= 0


def counted(rows):
    return Counter(
        (row["path"], row["ecosystem"], row["package"], row["scope"], row["requirement"]) for row in rows
    )


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.sampled(every=2)
def test_events_add_up_to_every_snapshot(seed, tmp_path, opened):
    state = Counter()
    for commit in opened(grow(Repository(tmp_path / "repo"), seed, 70)).commits(first_parent=True):
        for event in rm.dependency_events(commit):
            if not isinstance(event, rm.Failure):
                add(state, vars(event))
        rows = rm.dependencies_in(commit.snapshot)
        assert state == counted(vars(row) for row in rows if not isinstance(row, rm.Failure))


def test_an_update_in_ranges_equals_a_fresh_run_and_adds_up_to_the_tip(repo, mine):
    def run(out, **options):
        return mine(rm.study("dependencies", repo, history=True), out, **options)

    grow(repo, 0, 300)
    run("out", slots=2, debug=True)
    grow(repo, len(FAMILIES), 10)
    tables = run("out", slots=2)
    assert tables == run("fresh", debug=True)
    state = Counter()
    for event in tables["events"]:
        add(state, event)
    assert state == counted(tables["dependencies"])


def test_each_kind_of_event_and_only_changed_files_are_fetched_and_read(repo, mine, monkeypatch):
    repo.commit({"requirements.txt": "a==1\nb", "package.json": "{}", "x.py": "no dependency file"})
    repo.commit({"requirements.txt": "a==2\nb\nc"}, branch="side")
    repo.commit({"x.py": "no dependency file either"})
    merge = repo.merge("side")
    broken = repo.commit({"requirements.txt": "a==2\nb\nc ?"})
    repo.commit({"requirements.txt": "\na==2\nb\nc ?"})
    read = mock.Mock(wraps=npm.read)
    monkeypatch.setattr(npm, "read", read)
    tables = mine(rm.study("dependencies", repo.url, history=True), debug=True)
    names = "commit", "package", "event", "before", "after", "incomplete"
    assert [tuple(row[name] for name in names) for row in tables["events"]] == [
        (repo.commits[0], "a", "added", None, "==1", False),
        (repo.commits[0], "b", "added", None, None, False),
        (merge, "a", "changed", "==1", "==2", False),
        (merge, "c", "added", None, None, False),
        (broken, "c", "unreadable", None, None, True),
    ]
    assert sorted(row["commit"] for row in tables["failures"]) == sorted([broken, repo.tip])
    assert read.call_count == 2  # Once in history, and once at the tip.
    (objects,) = Path(os.environ["REPOMINE_CACHE"]).glob("clones/**/objects")
    fetched = git("--git-dir", objects.parent, "cat-file", "--batch-all-objects", "--batch")
    assert b"no dependency" not in fetched


def test_what_only_cannot_be_read_is_neither_removed_nor_added(repo, opened):
    okio = "<dependency><groupId>g</groupId><artifactId>okio</artifactId></dependency>"
    repo.commit({"pom.xml": f"<project><dependencies>{okio}</dependencies></project>", "Gemfile": "gem 'a'"})
    repo.commit({"pom.xml": None, "Gemfile": None, "build.gradle": "dependencies { api deps.okio }"})
    repo.commit({"build.gradle": "dependencies { api 'g:okio' }"})
    repo.commit({"build.gradle": "", "fixtures/pom.xml": "<broken"})
    events = [
        [
            (event.package, event.event)
            for event in rm.dependency_events(commit)
            if isinstance(event, rm.DependencyEvent)
        ]
        for commit in opened(repo).commits(first_parent=True)
    ]
    assert events == [
        [("a", "added"), ("g:okio", "added")],
        [("a", "removed"), ("g:okio", "unreadable")],
        [("g:okio", "readable")],
        [("g:okio", "removed")],
    ]


def test_the_page_says_when_packages_came_and_went(repo, tmp_path):
    def commit(year, files):
        repo.commit(files, time=f"{year}-06-01")

    commit(
        2010, {"requirements.txt": "moved\nmended", "setup.py": "setup(name='own', install_requires=['old'])"}
    )
    commit(2011, {"setup.py": "setup(name='own', install_requires=['new'])"})
    commit(2012, {"requirements.txt": "mended ?", "requirements-dev.txt": "moved\nown"})
    commit(2013, {"requirements.txt": "mended", "examples/requirements.txt": "shown"})
    rm.run(rm.study("dependencies", repo, history=True), out=tmp_path / "out", debug=True)
    report = Report(tmp_path / "out")
    rows = report.rows("When packages came and went")
    assert {row["package"]: (row["came"], row["went"]) for row in rows} == {
        "moved (pypi)": ("2010-06-01", ""),
        "mended (pypi)": ("2010-06-01", ""),
        "old (pypi)": ("2010-06-01", "2011-06-01"),
        "new (pypi)": ("2011-06-01", ""),
    }
    assert len(rows) == 4
    assert "3 files declare 3 packages, 2 of them for run time." in report.findings
    assert "The last to go was old, on 2011-06-01." in report.findings


def test_a_declaration_that_changes_its_file_has_moved(repo, opened):
    repo.commit({"setup.py": "setup(install_requires=['same==1', 'newer==1', 'demoted', 'shown'])"})
    files = {"requirements.txt": "same==1\nnewer==2", "requirements-dev.txt": "demoted"}
    repo.commit({"setup.py": None, "examples/requirements.txt": "shown", **files})
    events = rm.dependency_events(opened(repo).commit(repo.tip))
    assert {(row.package, row.event, row.old_path, row.path, row.before, row.after) for row in events} == {
        ("same", "moved", "setup.py", "requirements.txt", "==1", "==1"),
        ("newer", "moved", "setup.py", "requirements.txt", "==1", "==2"),
        ("demoted", "removed", None, "setup.py", None, None),
        ("demoted", "added", None, "requirements-dev.txt", None, None),
        ("shown", "removed", None, "setup.py", None, None),
        ("shown", "added", None, "examples/requirements.txt", None, None),
    }


def test_a_package_that_came_back_is_not_the_last_to_go(repo, tmp_path):
    for year, packages in enumerate(["gone\nback", "back", "", "back"], 2010):
        repo.commit({"requirements.txt": packages}, time=f"{year}-06-01")
    repo.commit({"tools/requirements.txt": "linter"}, time="2016-06-01")
    rm.run(rm.study("dependencies", repo, history=True), out=tmp_path / "out", debug=True)
    assert Report(tmp_path / "out").findings[-2:] == [
        "The last to come was linter (development), on 2016-06-01.",
        "The last to go was gone, on 2011-06-01.",
    ]
