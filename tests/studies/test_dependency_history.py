import json
import os
import random
from collections import Counter
from pathlib import Path
from unittest import mock

import pytest

import repomine as rm
from repomine.code.packages import npm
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
]


def grow(repo, seed, commits):
    chance = random.Random(seed)
    for _ in range(commits):
        present = repo.files[repo.tip] if repo.commits else {}
        files = {}
        for path in chance.sample(FAMILIES[seed % 3], chance.randint(0, 2)):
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
    key = event["path"], event["ecosystem"], event["package"], event["scope"]
    if event["event"] != "added":
        state[*key, event["before"]] -= 1
    if event["event"] != "removed":
        state[*key, event["after"]] += 1
    assert min(state.values()) >= 0


def counted(rows):
    return Counter(
        (row["path"], row["ecosystem"], row["package"], row["scope"], row["requirement"]) for row in rows
    )


@pytest.mark.parametrize("seed", range(6))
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
    grow(repo, 3, 10)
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
        (broken, "c", "removed", None, None, True),
    ]
    assert sorted(row["commit"] for row in tables["failures"]) == sorted([broken, repo.tip])
    assert read.call_count == 2  # Once in history, and once at the tip.
    (objects,) = Path(os.environ["REPOMINE_CACHE"]).glob("clones/**/objects")
    fetched = git("--git-dir", objects.parent, "cat-file", "--batch-all-objects", "--batch")
    assert b"no dependency" not in fetched
