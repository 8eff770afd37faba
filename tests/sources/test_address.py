import subprocess

import pytest

from repomine.errors import UsageError
from repomine.sources.address import parse
from repomine.sources.source import Login, Source


def source_of(text, base=None):
    source, _ = parse(text, base)
    return source


def key(text, base=None):
    return source_of(text, base).key


def init(path):
    subprocess.run(["git", "init", "-q", path], check=True)
    return path


SPELLINGS = {
    "github.com/pallets/flask": [
        "pallets/flask",
        " Pallets/Flask.git/ ",
        "github.com/pallets/flask",
        "www.github.com/pallets/flask/issues/12",
        "HTTPS://GitHub.com:443/pallets/flask.git/",
        "http://github.com/pallets/flask?tab=readme#top",
        "https://github.com/pallets/flask/tree/release@1/src",
        "https://api.github.com/repos/pallets/flask",
        "git+https://github.com/pallets/flask.git",
        "git://github.com/pallets/flask",
        "git@github.com:pallets/flask.git",
        "org-12@github.com:/pallets/flask",
        "ssh://git@ssh.github.com:443/pallets/flask.git",
    ],
    "gitlab.com/gnome/world/app": [
        "gitlab.com/GNOME/World/app",
        "https://gitlab.com/gnome/world/app/-/tree/main",
        "https://gitlab.com/gnome/world/app/blob/main/x.c",
        "git@gitlab.com:gnome/world/app.git",
    ],
    "git.example/Team/app": [
        "git.example/Team/app/",
        "https://git.example/Team/app/tree/main",
        "http://git.example:80/Team/app/.git",
        "ssh://git@git.example:22/Team/app.git",
        "git.example:Team/app",
    ],
    "127.0.0.1:8080/app": ["http://127.0.0.1:8080/app.git", "127.0.0.1:8080/app"],
    "[::1]:8080/my app": ["http://[::1]:8080/my%20app"],
}


@pytest.mark.parametrize(
    ("wanted", "text"), [(wanted, text) for wanted, texts in SPELLINGS.items() for text in texts]
)
def test_spellings_share_a_key_and_so_does_their_location(wanted, text):
    source, login = parse(text)
    assert source.key == key(source.location) == wanted
    assert not source.local
    assert login is None


def test_different_repositories_have_different_keys():
    texts = [
        "alice/utils",
        "bob/utils",
        "gitlab.com/alice/utils",
        "gitlab.com/alice/utils/tree",
        "http://h.example/a",
        "http://h.example/A",
        "http://h.example:81/a",
        "http://h.example:82/a",
        "alice@h.example:a",
        "bob@h.example:a",
        "http://h.example/x/y/tree/b.git",
        "http://h.example/x/y",
    ]
    assert len({key(text) for text in texts}) == len(texts)


@pytest.mark.parametrize(
    ("text", "location"),
    [
        ("http://github.com/A/b/tree/main", "https://github.com/A/b.git"),
        ("git@github.com:a/b", "ssh://git@github.com/a/b.git"),
        ("ann@h.example:src/b", "ann@h.example:src/b"),
        ("http://h.example:81/b.git/", "http://h.example:81/b.git"),
        ("https://ann@bitbucket.org/a/b/src/master", "https://bitbucket.org/a/b"),
    ],
)
def test_locations(text, location):
    source, login = parse(text)
    assert source.location == location
    assert login is None


def test_local_spellings(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    tree = init(tmp_path / "my work" / "app")
    (tmp_path / "link").symlink_to(tree)
    texts = [str(tree), f"{tree}/.git/", "~/my work/app", "my work/app", "./link", "link/.git", "link/../app"]
    assert {source_of(text) for text in texts} == {source_of(str(tree))}
    assert source_of("link").location == str(tree)
    fetched = Source(key=str(tree), name=str(tree), location=tree.as_uri(), local=False)
    assert source_of(tree.as_uri()) == fetched


def test_a_missing_path_keeps_its_key(tmp_path):
    assert source_of("./gone/.git") == source_of(str(tmp_path / "gone"))
    assert source_of("../gone", tmp_path / "lists").location == str(tmp_path / "gone")


def test_only_a_repository_hides_owner_and_name(tmp_path):
    (init(tmp_path / "dask") / "dask").mkdir()
    init(tmp_path / "clones" / "app")
    assert key("dask/dask") == "github.com/dask/dask"
    assert key("clones/app") == str(tmp_path / "clones" / "app")


def test_base_comes_before_the_working_directory(tmp_path):
    for folder in ("lists/app", "app", "other"):
        init(tmp_path / folder)
    assert key("app", base=tmp_path / "lists") == str(tmp_path / "lists" / "app")
    assert key("./other", base=tmp_path / "lists") == str(tmp_path / "other")


@pytest.mark.parametrize(
    ("text", "login"),
    [
        ("https://ann:SECRET@h.example/a", Login("ann", "SECRET")),
        ("https://ann@corp:SECRET%2F@@h.example/a", Login("ann@corp", "SECRET/@")),
        ("ann:SECRET@github.com/a/b", Login("ann", "SECRET")),
        (f"https://{'SECRET' * 4}@github.com/a/b", Login("SECRET" * 4, "")),
        ("ssh://ann:SECRET@h.example/a", None),
        ("https://h.example/a?private_token=SECRET", None),
    ],
)
def test_credentials_go_to_the_login_alone(text, login):
    source, typed_login = parse(text)
    assert typed_login == login
    assert "SECRET" not in repr((source, typed_login))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no repository"),
        ("flask", "no such folder"),
        ("https:/github.com/a/b", "neither a URL"),
        ("github.com/pallets", "github:user:"),
        ("github:language:go", "search"),
        ("C:\\code\\app", "Windows"),
        ("ext::sh -c true", "remote helpers"),
        ("fd::3", "remote helpers"),
        ("--upload-pack=true", "option"),
        ("ssh://-oProxyCommand=true/a", "host"),
        ("ssh://-oProxyCommand=true@h/a", "option"),
        ("ssh://h/-a", "option"),
        ("git@-oProxyCommand=true:a", "neither a URL"),
        ("git@h:--help", "neither a URL"),
        ("https://h.example/a/%2e%2e/b", r"'\.\.'"),
        ("https://h.example/a%0Ab", "well-formed"),
        ("a/b\x1b[0m", "control character"),
        ("file://server/a", "file:///"),
        ("a/" + "b" * 5000, "limit"),
        ("ftp://ann:SECRET@h.example/a", "ftp"),
        ("https://ann:SECRET@h.example", "host alone"),
        ("https://ann:SECRET@h.example:99999/a", "port"),
        ("https://ann:SECRET/x@h.example/a", "%2F"),
        ("https://ann:12/SECRET#@h.example/a", "%2F"),
        ("ann:SECRET@h.example:a", "neither a URL"),
    ],
)
def test_refusals_name_their_cause_and_no_secret(text, cause):
    with pytest.raises(UsageError, match=cause) as error:
        parse(text)
    assert "SECRET" not in str(error.value)
    assert str(error.value).isprintable()
