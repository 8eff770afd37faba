"""Whole runs on archives and on lists of versions."""

import hashlib
import json
import os
import shutil
import subprocess
import sys

import pytest

import repomine as rm
from repomine.cache.manager import CloneManager
from repomine.cli import main
from repomine.git.process import GitError
from repomine.git.refs import Need
from repomine.sources.corpus import resolve
from tests.archives import tar, zipped
from tests.repos import git
from tests.team import Team

SECRET = "s3cret-0123456789"


def release(version):
    return tar({f"lib-{version}/lib.py": f"version = '{version}'\n", f"lib-{version}/README": "lib\n"}, "gz")


@pytest.fixture
def listing(server, tmp_path):
    """Writes a list of these versions of `lib`. 1.3 comes out in March."""

    def write(*versions, query=""):
        rows = ["name,version,date,url"]
        for version in versions:
            name = f"lib-{version}.tar.gz"
            server.files.setdefault(name, release(version))
            rows.append(f"lib,{version},2020-0{version[-1]}-01,{server.url(name)}{query}")
        (tmp_path / "releases.csv").write_text("\n".join(rows))
        return tmp_path / "releases.csv"

    return write


def tables(source):
    commits = rm.repos(source).commits()
    return {"commits": commits, "changes": commits.changes(), "sums": commits.aggregate("repo", n=rm.Count())}


def messages(found):
    return [row["message"].strip() for row in found["commits"]]


def command(*words):
    return main(list(map(str, words)))


def test_git_would_make_the_same_history(listing, tmp_path):
    folder = tmp_path / "by hand"
    git("init", folder)
    expected = {}
    for version in ("1.1", "1.2"):
        subprocess.run(
            ["tar", "xz", "--strip-components=1", "-C", folder], input=release(version), check=True
        )
        (folder / ".git" / "index").unlink(missing_ok=True)  # The files' sizes and times are the same.
        git("-C", folder, "add", "-A")
        date = f"2020-0{version[-1]}-01T00:00:00Z"
        author = ["-c", "user.name=archive[bot]", "-c", "user.email=archive@repomine.invalid"]
        environment = os.environ | {"GIT_AUTHOR_DATE": date, "GIT_COMMITTER_DATE": date}
        commit = ["git", "-C", folder, *author, "commit", "-qm", f"Version {version}"]
        subprocess.run(commit, env=environment, check=True)
        expected[version] = git("-C", folder, "rev-parse", "HEAD").decode().strip()
    with rm.open(listing("1.2", "1.1")) as repo:
        assert (repo.name, repo.tags, repo.branches) == ("lib", expected, {"main": expected["1.2"]})


def test_the_id_depends_on_nothing_of_the_machine(tmp_path):
    (tmp_path / "app.zip").write_bytes(zipped({"a.txt": "a\r\n", ".gitattributes": "* text"}))
    (tmp_path / "config").write_text("[core]\nautocrlf = true\n[init]\ndefaultObjectFormat = sha256\n")
    other = {
        "TZ": "JST-9",
        "LC_ALL": "C",
        "GIT_CONFIG_GLOBAL": str(tmp_path / "config"),
        "GIT_AUTHOR_NAME": "Bo",
    }
    query = [
        sys.executable,
        "-m",
        "repomine",
        "sql",
        "SELECT commit FROM commits",
        "app.zip",
        "--cache",
        "other",
    ]
    printed = subprocess.check_output(query, env=os.environ | other, cwd=tmp_path, umask=0o77, text=True)
    with rm.open(tmp_path / "app.zip") as repo:
        assert repo.branches["main"] in printed
        assert [file.data for file in repo.files("a.txt")] == [b"a\r\n"]


def test_a_grown_list_brings_only_the_new_archive_and_equals_a_fresh_run(listing, server, mine, tmp_path):
    mine(tables(listing("1.1", "1.3")))
    for versions in (("1.1", "1.3", "1.4"), ("1.1", "1.3", "1.4", "1.2")):
        server.downloads.clear()
        updated = mine(tables(listing(*versions)))
        assert server.downloads == [f"lib-{versions[-1]}.tar.gz"]
        assert messages(updated) == [f"Version {version}" for version in sorted(versions)]
        fresh = f"fresh-{len(versions)}"
        assert updated == mine(tables(listing(*versions)), fresh, cache=tmp_path / f"{fresh}-cache")


def test_a_missing_version_fails_alone_and_comes_later(listing, server, mine):
    file = listing("1.1", "1.2", "1.3")
    content = server.files.pop("lib-1.2.tar.gz")
    found = mine(tables(file))
    assert messages(found) == ["Version 1.1", "Version 1.3"]
    (failure,) = found["failures"]
    assert (failure["repo"], failure["step"], failure["lasting"]) == ("lib", "archive", False)
    assert "version 1.2" in failure["reason"]
    assert "404" in failure["reason"]
    assert found["sums"][0]["incomplete"]
    server.put("lib-1.2.tar.gz", content)
    found = mine(tables(file))
    assert (len(found["commits"]), found["failures"], found["sums"][0]["incomplete"]) == (3, [], False)


def test_archives_that_have_vanished_keep_their_rows(listing, server, mine):
    file = listing("1.1", "1.2")
    before = mine(tables(file))
    for name, reason in (("lib-1.1.tar.gz", "as the cache has it"), ("lib-1.2.tar.gz", "an earlier run")):
        del server.files[name]
        after = mine(tables(file))
        assert after["changes"] == before["changes"]
        assert any(reason in failure["reason"] for failure in after["failures"])


def test_a_manifest_pins_each_digest(listing, server, mine, tmp_path):
    first = mine(tables(listing("1.1", "1.2")), "first")
    (recorded,) = json.loads((tmp_path / "first" / "manifest.json").read_text())["repositories"]
    assert recorded["archives"][0] == {
        "location": server.url("lib-1.1.tar.gz"),
        "version": "1.1",
        "date": "2020-01-01T00:00:00Z",
        "sha256": hashlib.sha256(server.files["lib-1.1.tar.gz"]).hexdigest(),
    }
    assert mine(tables(tmp_path / "first"), "elsewhere", cache=tmp_path / "second") == first
    server.put("lib-1.1.tar.gz", release("other"))
    assert mine(tables(tmp_path / "first"), "from the cache") == first
    refused = mine(tables(tmp_path / "first"), "refused", cache=tmp_path / "third")
    assert not refused["commits"]
    assert "version 1.1" in refused["failures"][0]["reason"]
    assert "has changed since it was pinned" in refused["failures"][0]["reason"]


def test_workers_that_download_at_different_moments_agree_or_fail(server, tmp_path):
    (source,) = resolve([server.put("app.tgz", release("1"))]).sources
    with CloneManager(tmp_path / "ann").open(source, Need(), None, "run") as (_, pin):
        pass
    CloneManager(tmp_path / "bo").fetch(source, Need(), pin, "run")
    server.put("app.tgz", release("2"))
    with pytest.raises(GitError, match="has changed since it was pinned"):
        CloneManager(tmp_path / "cy").fetch(source, Need(), pin, "run")


def test_a_changed_file_is_mined_anew_and_a_bad_one_fails_alone(mine, tmp_path):
    (tmp_path / "sets").mkdir()
    (tmp_path / "sets" / "page.zip").write_text("<html>")
    (tmp_path / "repos.txt").write_text("sets/a.tar\nsets/page.zip\nsets/absent.zip\n")
    for name in ("old", "new"):
        (tmp_path / "sets" / "a.tar").write_bytes(tar({name: "", "../up": ""}))
        found = mine(tables(tmp_path / "repos.txt"))
        assert [(row["repo"], row["path"]) for row in found["changes"]] == [(f"{tmp_path}/sets/a.tar", name)]
    flawed, absent, page = found["failures"]
    assert flawed["lasting"]
    assert "no such file" in absent["reason"]
    assert "web page" in page["reason"]


def test_a_damaged_or_pruned_clone_is_made_again(listing, server, mine, tmp_path):
    file = listing("1.1", "1.2")
    cache = tmp_path / "cache"
    expected = mine(tables(file), cache=cache)
    for pack in cache.glob("clones/*/*.git/objects/pack/*.pack"):
        pack.write_bytes(b"lost")
    shutil.rmtree(cache / "index")
    assert mine(tables(file), "healed", cache=cache) == expected
    assert command("cache", "prune", "lib", "--cache", cache) == 0
    assert not list(cache.glob("clones/*/*.git"))


def test_many_versions_share_their_files_in_few_packs(tmp_path):
    large = os.urandom(100_000)
    rows = []
    for number in range(40):
        (tmp_path / f"{number}.tar").write_bytes(tar({"large": large, "version": str(number)}))
        rows.append(
            {"name": "lib", "version": f"1.{number}", "date": "2020", "url": f"{tmp_path}/{number}.tar"}
        )
    commits = {"commits": rm.repos(rows).commits()}
    results = rm.run(commits, tmp_path / "out", cache=tmp_path / "cache", slots=1, quiet=True)
    assert [row["message"].strip() for row in results["commits"]] == [f"Version 1.{n}" for n in range(40)]
    packs = list(tmp_path.glob("cache/clones/*/*.git/objects/pack/*.pack"))
    assert len(packs) < 10
    assert sum(pack.stat().st_size for pack in packs) < 2 * len(large)


def test_findings_claim_nothing_that_archives_do_not_tell(listing, tmp_path):
    (tmp_path / "app.zip").write_bytes(zipped({"a.py": "def f(x):\n    return 1 if x else 2\n"}))
    sources = [listing("1.1", "1.2"), tmp_path / "app.zip"]
    assert command("run", "overview", *sources, "--out", tmp_path / "out", "--slots", 1) == 0
    assert command("report", tmp_path / "out") == 0
    page = (tmp_path / "out" / "report.html").read_text()
    assert "Archives record no authors and no commits, so nothing is said of those in 2 repositories" in page
    assert "A single archive has no history, so nothing is said of change and age in 1 repository" in page
    assert "of 1 repository have 2 releases" in page
    for claim in ("Nobody is active", "Bots made", "No active person", "waited at most", "commits by people"):
        assert claim not in page
    results = rm.load(tmp_path / "out")
    assert [row["is_bot"] for row in results["people"]] == [True, True]
    assert not any(row["truck_factor"] for row in results["truck_factor"])


def test_no_secret_in_an_address_is_written_or_exported(listing, server, tmp_path, capfd):
    file = listing("1.1", query=f"?token={SECRET}")
    lone = server.put("app.zip", zipped({"a": ""})).replace("://", f"://ann:{SECRET}@")
    absent = server.url(f"absent.zip?version=2&X-Amz-Signature={SECRET}")
    out = tmp_path / "written" / "out"
    command(
        "run", "commits", file, lone, absent, "--out", out, "--format", "csv", "--cache", out.parent / "c"
    )
    assert command("export", out, out.parent / "package") == 0
    assert len(list(rm.load(out)["commits"])) == 2
    assert f"/lib-1.1.tar.gz?token={SECRET}" in [request.path for request in server.requests]
    assert SECRET not in "".join(capfd.readouterr())
    assert not [
        path for path in out.parent.rglob("*") if path.is_file() and SECRET.encode() in path.read_bytes()
    ]


def test_a_package_is_reproduced(listing, tmp_path, monkeypatch):
    lone = tmp_path / "app.zip"
    lone.write_bytes(zipped({"a.py": "x = 1\n"}))
    monkeypatch.chdir(tmp_path)
    assert command("run", "sloc", listing("1.1", "1.2"), lone, "--out", tmp_path / "out", "--slots", 1) == 0
    assert command("export", tmp_path / "out", tmp_path / "package") == 0
    assert not list((tmp_path / "package").rglob("*.zip"))
    again = [sys.executable, "-m", "repomine", "reproduce", "package", "--out", "again", "--cache", "new"]
    subprocess.run(again, cwd=tmp_path, check=True)
    assert list(rm.load(tmp_path / "again")["sloc"]) == list(rm.load(tmp_path / "out")["sloc"]) != []


def test_a_cluster_gives_the_tables_of_a_laptop(listing, mine, tmp_path):
    (tmp_path / "app.zip").write_bytes(zipped({"a.py": ""}))
    file = listing("1.1")
    file.write_text(file.read_text() + "\nlib,2,2021,app.zip\nlib,3,2022,absent.zip")
    workflow = {"changes": rm.repos(file, tmp_path / "app.zip").changes()}
    with Team(tmp_path / "team") as team:
        team.join("ann")
        found = mine(workflow, "cluster", cluster=team.file, slots=None)
    assert found == mine(workflow)
    assert (len(found["changes"]), len(found["failures"])) == (6, 1)


def test_a_run_without_archives_loads_nothing_for_them(repo, tmp_path):
    repo.commit({"a": ""})
    (tmp_path / "repos.txt").write_text(repo.url)
    code = "import sys, repomine as rm; rm.open('repos.txt'); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).split()
    assert not [name for name in loaded if "archives" in name or name in ("tarfile", "httpx")]
