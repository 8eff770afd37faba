import pytest

from repomine.errors import UsageError
from repomine.sources.address import parse
from repomine.sources.corpus import resolve


@pytest.mark.parametrize(
    "name",
    [
        "example.org/pub/lib-1.0.TAR.GZ",
        "example.org:8443/@scope/lib/-/lib-1.0.tgz",
        "github.com/ann/lib/archive/refs/tags/v1.zip",
        "github.com/ann/lib/tarball/v1",
        "github.com/ann/lib/blob/main/data.zip?raw=true",
        "codeload.github.com/ann/lib/tar.gz/refs/tags/v1",
        "gitlab.com/ann/lib/-/archive/v1/lib-v1.tar.bz2?path=docs",
        "example.org/files/lib.tar.xz/download",
        "example.org/records/7/files/images%202020.zip?download=1",
        "example.org/get.php?file=a-long-name-of-a-library.zip",
    ],
)
def test_addresses_of_archives(name):
    for text in (name, f"https://{name}", f"https://{name}#sha256=00"):
        source, login = parse(text)
        assert (source.name, source.location, login) == (name, f"https://{name}", None)
        assert source.archives


@pytest.mark.parametrize(
    "text",
    [
        "ann/lib.zip",
        "https://github.com/ann/lib.zip",
        "https://github.com/ann/zip/tree/main",
        "https://github.com/ann/lib/blob/main/data.zip",
        "https://example.org/ann/lib.zip.git",
        "git@example.org:ann/lib.tar",
        "./folder.zip",
    ],
)
def test_repositories_with_such_names(text, tmp_path):
    (tmp_path / "folder.zip").mkdir()
    source, _ = parse(text, tmp_path)
    assert not source.archives


def test_a_mark_makes_any_address_an_archive():
    source, _ = parse("https://example.org/api/download?id=7#archive")
    assert source.archives[0].location == "https://example.org/api/download?id=7"


@pytest.mark.parametrize(
    "secret",
    [
        "token=abc",
        "private_token=abc",
        "sv=2020&se=2030&sig=abc",
        "X-Amz-Date=1&X-Amz-Signature=a",
        "q=" + "a1" * 8,
    ],
)
def test_secrets_are_split_off(secret):
    typed = f"https://example.org/a.zip?version=2&{secret}"
    source, login = parse(typed)
    assert source.location == "https://example.org/a.zip?version=2"
    assert login.addresses == {"": typed}


def test_every_spelling_of_a_file_is_one_source_with_its_size(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    file = tmp_path / "my data #1.zip"
    file.write_bytes(b"12345")
    (tmp_path / "link.zip").symlink_to(file)
    (tmp_path / "list.csv").write_text("title,file\nMine,link.zip\n")
    (source,) = resolve([file.name, f"./{file.name}", file, file.as_uri(), "list.csv"]).sources
    assert (source.name, source.size, source.local) == (str(file), 5, False)


@pytest.mark.parametrize(
    ("specs", "cause"),
    [
        (["absent.zip"], "there is no archive 'absent.zip'"),
        (["https://example.org/a.7z"], "only zip and tar"),
        (["ftp://example.org/a.zip"], "only by https and http"),
        (["https://ann:pass/word@example.org/a.zip"], "percent|%2F"),
        ([f"https://example.org/a.zip?key={key}" for key in "12"], "differ only in what may be a secret"),
    ],
)
def test_refusals(specs, cause):
    with pytest.raises(UsageError, match=cause):
        resolve(specs)
