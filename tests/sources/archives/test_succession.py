import pytest

from repomine.sources.archives.succession import successors, tag_of
from repomine.sources.source import Archive
from tests.repos import git


def parents(*tags):
    """Of versions that came out in this order."""
    steps = successors(Archive("/a.zip", tag, time) for time, tag in enumerate(tags))
    return {step.archive.tag: step.parent.tag for step in steps if step.parent}


def test_versions_of_one_date_follow_their_numbers():
    tags = ["1.9", "1.10.dev1", "1.10a2", "1.10rc2", "1.10rc10", "1.10", "1.10.post1", "v1.10.1", "2"]
    steps = successors(Archive("/a.zip", tag, time=0) for tag in reversed(tags))
    assert [step.archive.tag for step in steps] == tags


def test_a_backport_follows_its_own_series():
    assert parents("1.0", "1.1", "2.0", "1.1.1", "1.0.1", "1.1.2", "2.1") == {
        "1.1": "1.0",
        "2.0": "1.1",
        "1.1.1": "1.1",
        "1.0.1": "1.0",
        "1.1.2": "1.1.1",
        "2.1": "2.0",
    }


@pytest.mark.parametrize(
    "tags",
    [
        ("woody", "sarge", "etch"),
        ("2019.1", "1.0", "1.1"),
        ("1.0.1", "1.0.2", "1.0.2a"),
        ("1.0", "1.1.0rc1", "1.1"),
    ],
)
def test_other_versions_follow_their_dates(tags):
    assert parents(*tags) == dict(zip(tags[1:], tags, strict=False))


@pytest.mark.parametrize(
    "version", ["1:2.3~rc1", "1.0 (final)", "1..2.", ".a.lock", "@", "a@{1}", "/a//b\\", "-1"]
)
def test_git_accepts_every_tag(version):
    git("check-ref-format", f"refs/tags/{tag_of(version)}")
    assert tag_of(tag_of(version)) == tag_of(version)
