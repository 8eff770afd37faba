"""What counts as a release, a series and the previous version."""

import random

import pytest

import repomine as rm
from repomine.studies.releases.versions import version_in
from tests.report.reading import Report
from tests.repos import START, random_history

DAY = 86400


@pytest.mark.parametrize(
    ("tag", "name", "text", "prerelease"),
    [
        ("v7", "", "7", False),
        ("r4.13", "", "4.13", False),
        ("curl-8_5_0", "curl", "8.5.0", False),
        ("5.6.0.Final", "", "5.6.0.Final", False),
        ("5.0.0-M1", "", "5.0.0-M1", True),
        ("3.0.0-next.1", "", "3.0.0-next.1", True),
        ("release-2024-01-15", "(dates)", "2024-01-15", False),
        ("rel/shop-1.2", "shop", "1.2", False),
        ("@changesets/cli@2.0.0", "@changesets/cli", "2.0.0", False),
        ("grep-pcre2-0.1.0", "grep-pcre2", "0.1.0", False),
        ("sdk/metric/v1.2.3", "sdk/metric", "1.2.3", False),
        ("REL_16_BETA1", "", "16_BETA1", True),
        ("go1.21rc2", "go", "1.21rc2", True),
        ("shop-219", "shop", "219", False),
        ("v2-beta.1.4", "", "2-beta.1.4", True),
        ("1.0.post1", "", "1.0.post1", False),
        ("v1.2.3+build.5", "", "1.2.3+build.5", False),
        ("rc-8_10_0-1", "", "8.10.0-1", True),
        ("server-1-2-3", "server", "1.2.3", False),
    ],
)
def test_versions(tag, name, text, prerelease):
    version = version_in(tag, "shop")
    assert (version.name, version.text, version.is_prerelease) == (name, text, prerelease)


@pytest.mark.parametrize(
    "tag",
    ["latest", "before-rewrite", "before-1.0", "backup/2020-01-02", "issue-12", "2.1.x", "ipv6", "1a2b3c4"],
)
def test_tags_without_a_version(tag):
    assert version_in(tag, "shop") is None


def test_versions_sort_as_their_projects_mean_them():
    rising = [
        "0.9",
        "1.0.dev1",
        "1.0a1",
        "1.0-beta.2",
        "1.0-beta.10",
        "1.0-M1",
        "1.0-rc1",
        "1.0.Final",
        "1.0.post1",
        "1.0.1",
        "1.10",
        "v2",
    ]
    assert sorted(set(rising), key=lambda tag: version_in(tag, "").key) == rising


@pytest.fixture
def released(repo, mine):
    """Makes a commit for each word, a day apart. Tags that share a commit are joined by a comma."""

    def release(words, **options):
        for day, names in enumerate(words.split()):
            commit = repo.commit(time=START + day * DAY)
            for name in names.split(","):
                repo.tag(name, commit)
        return mine(rm.study("releases", repo, **options), debug=True)

    return release


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        ("1.0,v1.0.0 v1.1.0,v1,v1.1 note", "v1.0.0 v1.1.0<v1.0.0"),
        ("1.0 1.1rc1 1.1rc2,1.1", "1.0 1.1rc1<1.0 1.1<1.0 1.1rc2<1.1rc1"),
        ("1.9 2.0 v2.0.0 v2.0 2.1", "1.9 v2.0.0<1.9 2.1<v2.0.0"),
        ("1.01 1.1", "1.01 1.1"),
        ("v2.3.0 v721 v2.4.0,v857 v3.0.0 v934", "v2.3.0 v2.4.0<v2.3.0 v3.0.0<v2.4.0"),
        ("v1.9 v20 v21", "v1.9 v20<v1.9 v21<v20"),
        ("v7.1 v8 v9 v7.2 v10 v11", "v7.1 v8<v7.2 v9<v8 v7.2<v7.1 v10<v9 v11<v10"),
        ("1.0 2.0 1.1", "1.0 2.0<1.1 1.1<1.0"),
        ("1.1b 1.1 1.1c", "1.1b 1.1 1.1c<1.1"),
        ("m-parent-1.0 parent-1.1 1.2", "m-parent-1.0 parent-1.1<m-parent-1.0 1.2<parent-1.1"),
        ("gem-1.4 ore-2.0", "gem-1.4 ore-2.0<gem-1.4"),
        ("m-1.0 m-1.1 1.2 m-1.3 1.4", "m-1.0 m-1.1<m-1.0 1.2<m-1.1 m-1.3<1.2 1.4<m-1.3"),
        ("1.0 lib-1.5 2.0", "1.0 lib-1.5 2.0<1.0"),
        ("1.0,lib-1.0 1.1,lib-1.1", "1.0 lib-1.0 1.1<1.0 lib-1.1<lib-1.0"),
        ("1.9 2024-01-15", "1.9 2024-01-15<1.9"),
        ("1.0 2020-09-14 1.1", "1.0 2020-09-14 1.1<1.0"),
        ("lib-0.1 1.0 lib-0.2 2.0", "lib-0.1 1.0 lib-0.2<lib-0.1 2.0<1.0"),
        ("a@1.0,b@1.0 a@1.1,b@1.1", "a@1.0 b@1.0 a@1.1<a@1.0 b@1.1<b@1.0"),
        ("cli@3.0 gone@0.6 new@1.0 cli@3.1", "cli@3.0 gone@0.6 new@1.0 cli@3.1<cli@3.0"),
    ],
)
def test_releases_and_their_previous_ones(released, tags, expected):
    rows = released(tags)["releases"]
    found = [f"{row['tag']}<{row['previous']}" if row["previous"] else row["tag"] for row in rows]
    assert found == expected.split()


@pytest.mark.parametrize(
    ("tags", "options", "shipped"),
    [
        ("1.0 lib-0.1 1.1rc1 1.1 lib-0.2", {}, ["1.0", "1.1", "1.1", "1.1", None]),
        ("a-1.0 repo-0.1 a-1.1", {}, ["repo-0.1", "repo-0.1", None]),
        ("b@1.0 a@1.0 b@1.1 a@1.1-next.1 a@1.1-next.2", {}, ["b@1.0", "b@1.1", "b@1.1", None, None]),
        ("1.0 lib-0.1 1.1", {"series": "LIB-"}, ["lib-0.1", "lib-0.1", None]),
        ("0.1a1 0.1a2", {}, ["0.1a1", "0.1a2"]),
    ],
)
def test_commits_are_shipped_by_the_main_series(released, tags, options, shipped):
    assert [row["tag"] for row in released(tags, **options)["shipped"]] == shipped


def test_a_series_that_is_not_there_is_a_failure(released):
    (failure,) = released("a-1.0 b-1.0", series="c")["failures"]
    assert failure["reason"] == "it has no series of releases 'c'; it has 'a', 'b'"


def test_the_latest_release_is_the_highest_of_the_main_series(released, tmp_path):
    released("1.0 2.0 lib-9.0 2.1 1.1 3.0rc1 lib-9.1")
    assert Report(tmp_path / "out").findings[:3] == [
        "The latest of 4 releases is 2.1, of 2020-09-16. "
        "That counts the tags without a package's name, and not 1 other series.",
        "Of those releases, 4 came in the last two years, at a median of 24 hours apart.",
        "A higher version has the prerelease 3.0rc1, of 2020-09-18.",
    ]
    assert Report(tmp_path / "out").findings[-1] == "2 commits are in no stable release yet."


def test_the_pace_counts_releases_of_one_day_once(released, tmp_path):
    released("1.0 1.1,2.0 note 1.2,2.1")
    pace = "Of those releases, 5 came in the last two years, on 3 days that lie a median of 36 hours apart."
    assert pace in Report(tmp_path / "out").findings


@pytest.mark.parametrize("seed", range(3))
def test_a_release_brought_what_git_lists_since_its_previous_one(seed, tmp_path, mine):
    repo = random_history(tmp_path / "repo", seed, 40, odd=False)
    for number, commit in enumerate(random.Random(seed).sample(repo.commits, 12)):
        repo.tag(f"v9.{number}", commit)
    rows = mine(rm.study("releases", repo, tags="v9.*"), debug=True)["releases"]
    assert len(rows) == 12
    for row in rows:
        since = [f"^{row['previous']}"] if row["previous"] else []
        assert row["commits"] == int(repo.git("rev-list", "--count", row["tag"], *since))
