import json
import random

import pytest

import repomine as rm
from tests.repos import START, Repository, random_history

DAY = 86400


def tag(repo, name, target, seconds=None, kind="commit"):
    """Annotated, if it has a date."""
    if seconds is not None:
        header = f"object {target}\ntype {kind}\ntag {name}\ntagger Ann <ann@example.org> {seconds} +0200"
        target = repo.write("tag", f"{header}\n\ntagger Not <me> 1 +0000\n".encode())
    repo.tag(name, target)
    return target


def words(repo, *arguments):
    return repo.git(*arguments).decode().split()


def columns(rows, names):
    return [tuple(row[name] for name in names.split()) for row in rows]


def branching(path, seed, wrong_clocks):
    chance = random.Random(seed)
    repo = Repository(path)
    for number in range(30):
        parents = chance.sample(repo.commits[-6:], min(number, chance.choice((1, 1, 2))))
        days_off = chance.choice((0, 0, 0, -40, 40, -18500, 10**5))
        time = START + DAY * (number + days_off if wrong_clocks else number)
        id = repo.commit(parents=parents, time=time, message=str(number))
        for name in ("v", "w"):
            if chance.random() < 0.2:
                late = chance.randint(-50, 50) * DAY if wrong_clocks else chance.randrange(DAY)
                tag(repo, f"{name}{number}", id, chance.choice((None, max(0, time + late))))
    return repo


@pytest.mark.parametrize("seed", range(8))
def test_the_first_release_is_the_earliest_tag_that_git_says_contains_it(seed, tmp_path, opened):
    wrong_clocks = seed % 2 == 1
    repo = branching(tmp_path / "repo", seed, wrong_clocks)
    glob = "v*" if seed > 5 else "*"
    releases = opened(repo).releases(tags=glob)
    order = [release.tag for release in releases]
    assert sorted(order) == words(repo, "tag", "--list", glob)

    first = {commit: release.tag for release in releases for commit in release.lead_days}
    for commit in repo.commits:
        holding = words(repo, "tag", "--list", glob, "--sort=creatordate", "--contains", commit)
        if wrong_clocks:
            holding.sort(key=order.index)
        assert first.get(commit) == (holding[0] if holding else None)

    for place, release in enumerate(releases):
        contained = words(repo, "tag", "--list", glob, "--merged", release.commit)
        assert all(later.commit == release.commit for later in releases[place:] if later.tag in contained)
        assert release.previous == next((name for name in reversed(order[:place]) if name in contained), None)
        (date,) = words(repo, "tag", "--list", release.tag, "--format=%(creatordate:unix)")
        assert release.tag_time.timestamp() == int(date)


def test_what_a_release_brought_is_what_git_log_adds_up(tmp_path, mine):
    repo = random_history(tmp_path / "repo", 3, 40, odd=False)
    for number in range(4, 36, 7):
        tag(repo, f"w{number}", repo.commits[number])
    tables = mine(rm.study("releases", repo, all_tags=True), debug=True)
    assert len(tables["releases"]) > 2
    assert not tables["failures"]
    earlier = []
    for row in tables["releases"]:
        authors = words(repo, "log", "--format=%aE", row["tag"], *earlier)
        numstat = repo.git("log", "--format=", "--numstat", row["tag"], *earlier).decode().splitlines()
        counts = [line.split("\t") for line in numstat]
        assert row["commits"] == len(authors)
        assert row["authors"] == len(set(authors))
        assert row["added"] == sum(int(added) for added, _, _ in counts)
        assert row["deleted"] == sum(int(deleted) for _, deleted, _ in counts)
        earlier.append(f"^{row['tag']}")
    unreleased = {row["commit"] for row in tables["shipped"] if row["tag"] is None}
    assert unreleased == {*words(repo, "rev-list", "main", *earlier)}


@pytest.fixture
def maintained(repo):
    """A maintenance release that no branch holds, and tags of every kind."""
    one = repo.commit({"a": "1\n"}, time=START)
    fix = repo.commit({"a": "2\n"}, time=START + 2 * DAY, branch=None)
    two = repo.commit({"b": "1\n2\n"}, time=START + 3 * DAY)
    repo.commit({"c": ""}, time=START + 9 * DAY)
    tag(repo, "v1", one, START + DAY)
    tag(repo, "v1.1", tag(repo, "inner", fix, START + 6 * DAY), START + 5 * DAY, "tag")
    (repo.path / "refs/tags/inner").unlink()
    tag(repo, "rc/2", two)
    tag(repo, "v2", two, START + 4 * DAY)
    tag(repo, "key", repo.write("blob", b"key"), START, "blob")
    return repo


def test_maintenance_releases_and_tags_of_every_kind(maintained, mine):
    tables = mine(rm.study("releases", maintained.url, all_tags=True), debug=True)
    assert columns(tables["releases"], "tag previous commits added annotated") == [
        ("v1", None, 1, 1, True),
        ("rc/2", "v1", 1, 2, False),
        ("v2", "rc/2", 0, 0, True),
        ("v1.1", "v1", 1, 1, True),
    ]
    assert columns(tables["shipped"], "tag lead_days") == [("v1", 1), ("v1.1", 3), ("rc/2", 0), (None, None)]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"tags": ["v*", "!*.*"]}, [("v1", None, 1), ("v2", "v1", 1)]),
        ({"tags": "!v*"}, [("rc/2", None, 2)]),
        ({"tags": "v*", "range": "v1.."}, [("v2", "v1", 1)]),
        ({"tags": "v*", "branch": "main", "path": "b"}, [("v1", None, 0), ("v2", "v1", 1)]),
        ({"since": "2020-09-18"}, [("v1.1", "v1", 1)]),
    ],
)
def test_options_choose_releases(options, expected, maintained, mine):
    tables = mine(rm.study("releases", maintained, all_tags=True, **options), debug=True)
    assert columns(tables["releases"], "tag previous commits") == expected
    released = [row for row in tables["shipped"] if row["tag"]]
    assert len(released) == sum(commits for _, _, commits in expected)


@pytest.mark.parametrize("seconds", [5, START + 900 * DAY, 2**40], ids=["unset", "in hindsight", "future"])
def test_a_tag_with_an_impossible_date_has_its_commits(seconds, maintained, opened):
    tag(maintained, "v1", maintained.commits[0], seconds)
    first = opened(maintained).releases()[0]
    assert (first.tag, first.release_time, first.lead_days) == ("v1", first.time, {first.commit: 0})


def test_an_update_follows_moved_tags_and_a_manifest_does_not(maintained, mine, tmp_path):
    def run(source, out, **options):
        return mine(rm.study("releases", source), out, debug=True, **options)

    before = run(maintained.url, "out")
    saved = tmp_path / "manifest.json"
    saved.write_bytes((tmp_path / "out/manifest.json").read_bytes())
    forgotten = (maintained.path / "refs/tags/v1").read_text().strip()
    tag(maintained, "v1", maintained.commits[0], START + 2 * DAY)
    maintained.object_file(forgotten).unlink()
    assert run(maintained.url, "out")["shipped"][0]["lead_days"] == 2
    tag(maintained, "v2", maintained.tip, START + 10 * DAY)
    assert run(maintained.url, "out") == run(maintained.url, "fresh") != before
    assert run(saved, "replay", cache=tmp_path / "empty") == before

    old = json.loads(saved.read_text())
    old["pinned"].remove("tagged/")
    (entry,) = old["repositories"]
    entry["refs"] = {name: id for name, id in entry["refs"].items() if not name.startswith("tagged/")}
    saved.write_text(json.dumps(old))
    assert columns(run(saved, "old")["releases"], "tag commit annotated") == [
        (row["tag"], row["commit"], row["tag"].startswith("v1")) for row in before["releases"]
    ]


@pytest.mark.parametrize(("study", "table"), [("lines", "lines"), ("survival", "by_year")])
def test_a_glob_chooses_the_snapshots_of_tags(study, table, maintained, mine):
    rows = mine(rm.study(study, maintained, every="tag", tags="v1*"), debug=True)[table]
    assert [row["period"] for row in rows] == ["v1", "v1.1"]
    with pytest.raises(rm.UsageError, match="every must be tag"):
        rm.study(study, maintained, tags="v1*")
