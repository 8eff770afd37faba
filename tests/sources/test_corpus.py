import json
import subprocess
import sys

import pytest

from repomine.errors import UsageError
from repomine.sources.corpus import resolve
from repomine.sources.forges.searches import github
from repomine.sources.lists import documents
from repomine.sources.source import Login, Source

TIP = "a" * 40
TAG = "b" * 64


def manifest(folder, *repositories, format=1):
    """Writes one into the folder, and returns the folder."""
    folder.mkdir(exist_ok=True)
    document = {"format": format, "repomine": "9.0", "repositories": repositories, "options": {"url": "x/y"}}
    (folder / "manifest.json").write_text(json.dumps(document))
    return folder


def entry(name, **more):
    return {"name": f"github.com/{name}", "location": f"https://github.com/{name}.git", "commit": None} | more


def test_arguments_of_every_kind(tmp_path):
    (tmp_path / "more.csv").write_text("repo,size\nA/B,2\nc/d,\n")
    specs = ["a/b", "more.csv", "github:x", github("x"), "GitLab:g", "github-code:y", tmp_path / "gone"]
    corpus = resolve([*specs, "https://ann:pw@github.com/c/d"])
    assert [(source.name, source.size) for source in corpus.sources] == [
        ("github.com/a/b", 2048),
        ("github.com/c/d", None),
        (str(tmp_path / "gone"), None),
    ]
    assert [search.spec for search in corpus.searches] == ["github:x", "gitlab:g", "github-code:y"]
    assert corpus.logins == {"github.com/c/d": Login("ann", "pw")}


def test_credentials_stay_with_the_scheme_they_were_typed_for():
    (source,) = resolve(["http://git.example/a", "https://ann:pw@git.example/a"]).sources
    assert source.location == "https://git.example/a"


@pytest.mark.parametrize(
    "spec", ["repos.txt", "data/repos.csv", "./out/manifest.json", "/no/results.JSON.gz"]
)
def test_a_missing_list_is_no_repository(spec):
    with pytest.raises(UsageError, match="there is no list file"):
        resolve([spec])


@pytest.mark.parametrize(
    "spec", ["github.com/a/b.json", "https://git.example/b.txt", "git@github.com:a/b.csv"]
)
def test_a_repository_may_be_named_like_a_list(spec):
    (source,) = resolve([spec]).sources
    _, _, last_part = spec.rpartition("/")
    assert source.name.endswith(f"/{last_part}")


@pytest.mark.parametrize("window", [250, documents.MAX_RECORD])
def test_a_manifest_pins_its_repositories(tmp_path, monkeypatch, window):
    monkeypatch.setattr(documents, "MAX_RECORD", window)
    refs = {"HEAD": TIP, "refs/tags/v1": TAG}
    entries = [entry("a/B", refs=refs), entry("c/d", commit=TIP), entry("e/f"), entry("g/h", fanned_out=True)]
    out = manifest(tmp_path / "out", *entries)
    sources = resolve([out]).sources
    assert sources[0] == Source("github.com/a/b", "github.com/a/B", "https://github.com/a/B.git", refs=refs)
    assert [source.refs for source in sources] == [refs, {"HEAD": TIP}, None]
    assert resolve(["a/B", "out/manifest.json"]).sources == sources


def test_a_repository_that_holds_a_manifest_is_a_repository(tmp_path):
    folder = manifest(tmp_path / "app", entry("a/b"))
    (folder / ".git").mkdir()
    (source,) = resolve(["app"]).sources
    assert source.local


@pytest.mark.parametrize(
    ("repository", "format", "cause"),
    [
        (entry("a/b"), 2, "format 2.*install repomine 9.0"),
        ({"name": "a/b"}, 1, "malformed.*location"),
        (entry("a/b", commit="--all"), 1, "malformed pin"),
        (entry("a/b", refs={"--output=x": TIP}), 1, "malformed pin"),
        (entry("a/b", location="ext::sh"), 1, "remote helpers"),
    ],
)
def test_a_bad_manifest(tmp_path, repository, format, cause):
    with pytest.raises(UsageError, match=f"manifest.json: .*{cause}"):
        resolve([manifest(tmp_path / "out", repository, format=format)])


def test_manifests_that_disagree(tmp_path):
    runs = [manifest(tmp_path / commit, entry("a/b", commit=commit)) for commit in (TIP, TAG)]
    with pytest.raises(UsageError, match="different commits"):
        resolve(runs)


def test_resolving_imports_nothing_heavy(tmp_path):
    (tmp_path / "repos.txt").write_text("a/b\n")
    code = (
        "import sys; from repomine.sources.corpus import resolve; resolve(['repos.txt', 'c/d', 'github:x']);"
        "print({'duckdb', 'httpx', 'http.client', 'markdown_it', 'python_calamine'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize(
    ("address", "revision"),
    [
        ("https://github.com/a/b/tree/fix/login/src?tab=readme#top", "fix/login/src"),
        ("www.github.com/a/b/blob/v1%2B2/a.py#L3", "v1+2/a.py"),
        ("https://github.com/a/b/commits/dev/", "dev"),
        ("https://github.com/a/b/releases/tag/v1", "refs/tags/v1"),
        ("https://gitlab.com/a/b/c/-/tree/v1?ref_type=heads", "refs/heads/v1"),
        ("https://gitlab.com/a/b/-/tree/v1/src?ref_type=tags", "refs/tags/v1/src"),
        ("https://codeberg.org/a/b/src/branch/dev", "refs/heads/dev"),
        ("https://bitbucket.org/a/b/src/dev/", "dev"),
        ("https://github.com/a/tree", None),
        ("https://github.com/a/b/issues/3", None),
        ("https://github.com/a/b/pull/3/commits/1234567", None),
        ("https://gitlab.com/a/b/commits/c", None),
        ("https://h.example/x/y/tree/b.git", None),
        ("ssh://git@h.example/x/y/tree/b", None),
    ],
)
def test_the_revision_in_the_address_of_a_page(address, revision):
    (source,) = resolve([address]).sources
    assert source.revisions == ((revision,) if revision else ())
