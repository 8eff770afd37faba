"""What an archive's commit holds. `tar x` with `git add`, and trees built by hand, are the oracles."""

import gzip
import io
import os
import random
import struct
import subprocess
import tarfile
import tracemalloc
import warnings
import zipfile

import pytest

import repomine as rm
from repomine.cache.archives import zip_and_tar
from repomine.cache.manager import CloneManager
from repomine.git.process import GitError
from repomine.git.refs import Need
from repomine.sources.address import parse
from tests.archives import FOLDER, HardLink, tar, zipped
from tests.repos import START, Executable, Repository, Symlink, git

FILES = {
    "README": "app\n",
    "a.b": "sorts before the folder a\n",
    "a/é.py": "x = 1\n",
    "a0": "",
    "bin/run": Executable("true\n"),
    "latest": Symlink("../../outside"),
    "large": random.Random(0).randbytes(zip_and_tar.CHUNK + 5),
    "large again": random.Random(0).randbytes(zip_and_tar.CHUNK + 5),
}
IN_A_FOLDER = {"app-1.0": FOLDER, "app-1.0/empty": FOLDER} | {
    f"app-1.0/{name}": FILES[name] for name in FILES
}
APPLE_DOUBLE = b"\0\5\26\7\0\2\0\0Mac OS X"


@pytest.fixture
def read(tmp_path):
    """Gives the text of an archive's commit, its files, and the reasons for what is left out."""

    def read_archive(content, name="app.tar"):
        (tmp_path / name).write_bytes(content)
        source, _ = parse(str(tmp_path / name))
        clones = CloneManager(tmp_path / "cache")
        with clones.open(source, Need(), None, os.urandom(4).hex()) as (store, pin):
            git("-C", store.git_dir, "fsck", "--strict", "--full")
            lines = store.run("ls-tree", "-rz", pin["HEAD"]).split(b"\0")[:-1]
            files = {line[53:]: store.read(line[12:52].decode()) for line in lines}
            return store.read(pin["HEAD"]).decode(), files, [one.reason for one in clones.shortfalls()]

    return read_archive


@pytest.mark.parametrize(
    "name", ["a.tar", "a.tar.gz", "A.TGZ", "a.tar.bz2", "a.tar.xz", "a.zip", "A.ZIP", "a.jar", "a.whl"]
)
def test_every_format_gives_the_same_commit(read, tmp_path, name):
    compression = {"tar": "", "gz": "gz", "tgz": "gz", "bz2": "bz2", "xz": "xz"}.get(
        name.lower().split(".")[-1]
    )
    content = zipped(IN_A_FOLDER) if compression is None else tar(IN_A_FOLDER, compression)
    expected = Repository(tmp_path / "expected")
    expected.commit(FILES)
    commit, _, reasons = read(content, name)
    assert commit == (
        f"tree {expected.git('rev-parse', 'HEAD^{tree}').decode().strip()}\n"
        f"author archive[bot] <archive@repomine.invalid> {START} +0000\n"
        f"committer archive[bot] <archive@repomine.invalid> {START} +0000\n\nThe files of an archive\n"
    )
    assert not reasons


def test_the_tree_is_that_of_unpacking_and_adding(read, tmp_path):
    content = tar(
        [
            (".", FOLDER),
            ("./twice", "first"),
            ("./run", Executable("true")),
            ("./hard", HardLink("./run")),
            ("./twice", "second"),
            ("/absolute/name", "made relative"),
            ("back\\slash", "a letter like any other"),
            ("caf\udce9", "Latin-1"),
            ("long/" * 40 + "name", "in a header of its own"),
        ],
        format=tarfile.GNU_FORMAT,
    )
    folder = tmp_path / "unpacked"
    git("init", folder)
    subprocess.run(["tar", "x", "-C", folder], input=content, check=True, capture_output=True)
    git("-C", folder, "add", "-A")
    commit, _, _ = read(content)
    assert commit.startswith(f"tree {git('-C', folder, 'write-tree').decode()}")


@pytest.mark.parametrize("format", ["tar.gz", "zip"])
def test_an_archive_by_git_has_the_tree_and_the_time_of_its_commit(read, repo, format, monkeypatch):
    monkeypatch.setenv("TZ", "JST-9")  # The zip's own times are then local, and its extra field is not.
    repo.commit(FILES, time=START + 1)
    commit, _, _ = read(git("-C", repo.path, "archive", f"--format={format}", "--prefix=app/", "HEAD"))
    assert commit.startswith(f"tree {repo.git('rev-parse', 'HEAD^{tree}').decode().strip()}")
    assert f" {START + 1} +0000" in commit


@pytest.mark.parametrize("pack", [tar, zipped])
@pytest.mark.parametrize(
    ("given", "paths"),
    [
        ({"top/inner/a": ""}, ["inner/a"]),
        ({"only": ""}, ["only"]),
        ({"one/a": "", "two/b": ""}, ["one/a", "two/b"]),
        ({"src/a": "", "docs": FOLDER}, ["src/a"]),
        ({"top/a": "", "__MACOSX/top/._a": APPLE_DOUBLE, ".DS_Store": "", "pax_global_header": ""}, ["a"]),
        ({"._top": APPLE_DOUBLE, "top/._a": APPLE_DOUBLE, "top/a": "", "top/._own": "x"}, ["._own", "a"]),
        (
            {"top/.git/config": "", "top/lib/.GIT": "", "top/.gitignore": "a", "top/a": ""},
            [".gitignore", "a"],
        ),
        ({".git/HEAD": "", "src/a": ""}, ["src/a"]),
    ],
)
def test_only_a_single_top_folder_is_left_out(read, pack, given, paths):
    _, files, reasons = read(pack(given))
    assert [path.decode() for path in files] == paths
    assert not reasons


def test_names_in_zips_of_windows_and_of_old_programs(read):
    names = ["top\\sub\\a.txt", "top\\empty\\", "C:\\top\\b.txt", "top/UTF8-XX", "top/DOS-Y", "top/b.txt"]
    with warnings.catch_warnings(action="ignore"):
        content = zipped([(name, name[-1]) for name in names])
    _, files, _ = read(content.replace(b"-XX", "-é".encode()).replace(b"S-Y", "S-é".encode("cp437")))
    assert [path.decode() for path in files] == ["DOS-é", "UTF8-é", "b.txt", "sub/a.txt"]


def test_a_jar_may_start_with_a_script(read):
    _, files, _ = read(b"#!/bin/sh\nexec java -jar $0\n" + zipped({"A.class": "a"}), "app.jar")
    assert files == {b"A.class": b"a"}


def test_members_that_no_tree_can_hold_are_named_and_the_rest_is_kept(read, tmp_path):
    given = [
        ("../evil", ""),
        ("a/../../evil", ""),
        ("link", Symlink(str(tmp_path))),
        ("link/evil", "inside"),
        ("link", "too late"),
        ("hard", HardLink("/etc/passwd")),
        ("deep/" * 300, ""),
        ("good", "kept"),
    ]
    _, files, reasons = read(tar(given))
    assert files == {b"good": b"kept", b"link/evil": b"inside"}
    assert "'..' are left out: 2, such as '../evil'" in reasons[0]
    assert len(reasons) == 4
    assert not list(tmp_path.parent.glob("**/evil"))


@pytest.mark.parametrize(
    "content", [tar({"a": ""}, time=499162500), zipped({"a": ""}, (1980, 1, 1, 0, 0, 0))]
)
def test_a_placeholder_is_no_date(read, content):
    commit, _, _ = read(content)
    assert "invalid> 0 +0000" in commit


def encrypted():
    content = bytearray(zipped({"a": "secret"}))
    content[content.index(b"PK\1\2") + 8] |= 1
    return bytes(content)


def flipped(content, place):
    return content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :]


TWO = {"a": "1" * 512, "b": random.Random(1).randbytes(3000)}
PLAIN = tar(TWO, format=tarfile.GNU_FORMAT)
FAULTY = {
    "no bytes": (b"", "an empty file"),
    "a page": (b"\n<!DOCTYPE html><title>Sign in</title>", "a web page"),
    "a pointer": (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
    "text": (b"Not Found", "neither a zip nor a tar"),
    "gzipped text": (gzip.compress(b"name\n" * 500), "neither a zip nor a tar"),
    "no members": (tar({}), "holds no files"),
    "an empty zip": (zipped({"folder": FOLDER}), "holds no files"),
    "encrypted": (encrypted(), "encrypted"),
    "cut between members": (PLAIN[:1024], "cut short"),
    "cut in a header": (PLAIN[:1100], "cut short"),
    "cut in a file": (PLAIN[:2000], "cut short"),
    "a garbled header": (flipped(PLAIN, 1030), "damaged"),
    "a wrong checksum": (flipped(tar(TWO, "gz"), -6), "damaged"),
    "a cut gzip": (tar(TWO, "gz")[:-4], "cut short"),
    "a cut bzip2": (tar(TWO, "bz2")[:-20], "cut short"),
    "a cut xz": (tar(TWO, "xz")[:-20], "cut short"),
    "a cut zip": (zipped(TWO)[:-30], "cut short"),
    "a garbled zip": (flipped(zipped(TWO), 1000), "damaged"),
}


@pytest.mark.parametrize("fault", FAULTY)
def test_a_faulty_archive_is_refused_with_its_cause_and_leaves_nothing(read, tmp_path, fault):
    content, cause = FAULTY[fault]
    with pytest.raises(GitError, match=cause):
        read(content)
    assert not list((tmp_path / "cache" / "clones").glob("*/*"))


@pytest.mark.parametrize("compression", ["", "gz", "bz2", "xz", "zip"])
def test_any_damage_is_a_refusal_or_harmless(compression):
    whole = zipped(TWO) if compression == "zip" else tar(TWO, compression)
    chance = random.Random(2)
    refusals = 0
    for _ in range(300):
        content = bytearray(whole)
        content[chance.choice([*range(150), *range(-150, 0)])] = chance.randrange(256)
        try:
            with zip_and_tar.members_of(io.BytesIO(content), len(content)) as found:
                for member in found:
                    member.open().read(zip_and_tar.CHUNK)
        except GitError:
            refusals += 1
    assert refusals


def test_limits_are_held_against_what_is_declared(read):
    """None of these holds what it declares, so each is refused before that is read."""

    def declaring(size, kind=tarfile.REGTYPE):
        header = tarfile.TarInfo("zeros")
        header.size = size
        header.type = kind
        return gzip.compress(header.tobuf(tarfile.GNU_FORMAT))

    with pytest.raises(GitError, match="limit of 200 times"):
        read(declaring(1 << 30))
    with pytest.raises(GitError, match="limit of 512 GiB"):
        read(declaring(1 << 40))
    with pytest.raises(GitError, match="limit of 1 MiB"):
        read(declaring(1 << 30, tarfile.XHDTYPE))
    content = bytearray(zipped({"zeros": "0"}))
    struct.pack_into("<I", content, content.index(b"PK\1\2") + 24, 1 << 30)
    with pytest.raises(GitError, match="limit of 200 times"):
        read(bytes(content))


@pytest.mark.parametrize("method", [zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_rare_methods_of_zip(read, method):
    _, files, _ = read(zipped(TWO, compression=method))
    assert files[b"b"] == TWO["b"]


def test_a_member_is_not_unpacked_beyond_what_it_declares(read):
    content = bytearray(zipped({"zeros": bytes(24 << 20)}, compression=zipfile.ZIP_LZMA))
    struct.pack_into("<I", content, content.index(b"PK\1\2") + 24, 10)
    tracemalloc.start()
    try:
        with pytest.raises(GitError, match="damaged"):
            read(bytes(content))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 16 << 20


def test_too_many_members_are_refused(read, monkeypatch):
    monkeypatch.setattr(zip_and_tar, "MAX_MEMBERS", 2)
    three = dict.fromkeys("abc", "")
    for content in (tar(three), zipped(three)):
        with pytest.raises(GitError, match="limit of 2 files"):
            read(content)
    monkeypatch.setattr(zipfile, "ZIP_FILECOUNT_LIMIT", 1)
    with pytest.raises(GitError, match="limit of 2 files"):
        read(zipped(three).replace(b"PK\1\2", b"lost"))  # So the count comes from the end alone.


@pytest.mark.parametrize("pack", [tar, zipped])
def test_memory_does_not_grow_with_a_file(tmp_path, pack):
    (tmp_path / "large.zip").write_bytes(pack({"zeros": bytes(40 << 20)}))
    tracemalloc.start()
    try:
        with rm.open(tmp_path / "large.zip") as repo:
            _, peak = tracemalloc.get_traced_memory()
            assert [file.size for file in repo.files()] == [40 << 20]
    finally:
        tracemalloc.stop()
    assert peak < 20 << 20
