import gzip
import json
import os

import pytest

from repomine.errors import UsageError
from repomine.sources.corpus import resolve
from repomine.sources.lists import documents, repositories, text

BOTH = ["github.com/pallets/flask", "github.com/psf/requests"]


@pytest.fixture
def read(tmp_path):
    """Saves a list under a name, and gives its sources."""

    def read(name, data):
        if isinstance(data, str):
            data = data.encode()
        if name.endswith(".gz"):
            data = gzip.compress(data)
        (tmp_path / name).write_bytes(data)
        return resolve([name]).sources

    return read


def rest(name, size=0):
    """A repository as GitHub's REST API gives it."""
    owner, _, short_name = name.partition("/")
    return {
        "name": short_name,
        "full_name": name,
        "owner": {"login": owner, "html_url": "https://github.com/someone"},
        "url": f"https://api.github.com/repos/{name}",
        "clone_url": f"https://github.com/{name}.git",
        "homepage": "https://github.com/not/this",
        "size": size,
    }


FLASK = rest("pallets/flask", size=2)
REQUESTS = rest("psf/requests")


@pytest.mark.parametrize(
    ("name", "data"),
    [
        (
            "a.txt",
            "\ufeff# ours, all\r\n\r\npallets/flask  # web, small\r\n- psf/requests\r\nPSF/Requests.git",
        ),
        ("a", "Repository\nhttps://github.com/pallets/flask/tree/main\ngit@github.com:psf/requests.git\n"),
        ("a.txt", '"pallets/flask",\n"psf/requests"\n'),
        ("a.txt", "pallets/flask\tWeb, small\tpublic\npsf/requests\t\tpublic\n"),
        ("a.txt.gz", "pallets/flask\npsf/requests\n"),
        ("a.csv", "pallets/flask\npsf/requests\n"),
        ("a.csv", "Our corpus, 2024\n\nWhat to mine\npallets/flask\n# not/this\npsf/requests\n"),
        ("a.csv", "owner/name\npallets/flask\npsf/requests\n"),
        ("a.csv", "#;Wo;Anteil;Tag\n1;pallets/flask;1,5;1/2\n;;;\n2;psf/requests;2,5;3/4\nTotal;;4;\n"),
        ("a.csv", "Repos\nid, URL , CI/CD\n1, https://github.com/pallets/flask, n/a\n2, psf/requests, yes\n"),
        ("a.csv", 'Notes,Where\n"two\nlines",pallets/flask\nCI/CD,psf/requests\n'),
        ("a.csv", b"Where,Notes\npallets/flask,caf\xe9\nWhere,Notes\npsf/requests,\n"),
        ("a.csv", "homepage,Where\nhttps://a.example/x,pallets/flask\nhttps://b.example/x,psf/requests\n"),
        ("a.csv", "repo,url\npallets/flask,https://a.example/x\npsf/requests,https://b.example/x\n"),
        ("a.csv", "Owner;Name;Docs\npallets;flask;https://a.example/x\npsf;requests;https://b.example/x\n"),
        ("a.csv", "repo,Where\nflask,pallets/flask\nrequests,psf/requests\n"),
        ("a.csv", "where stars\npallets/flask 1\npsf/requests 2\n"),
        ("a.json", json.dumps({"total_count": 2, "items": [FLASK, REQUESTS]}, indent=1)),
        ("a.json", json.dumps({"items": [FLASK]}) + json.dumps({"items": [REQUESTS]}) + '{"items":[]}'),
        ("a.json", json.dumps([FLASK]) + json.dumps([REQUESTS])),
        ("a.json", json.dumps([[FLASK], [REQUESTS]])),
        (
            "a.json",
            json.dumps([{"url": "https://x.example/file", "repository": repo} for repo in (FLASK, REQUESTS)]),
        ),
        ("a.json", '[{"fullName":"pallets/flask"},{"name":"requests","nameWithOwner":"psf/requests"}]'),
        ("a.json", '[{"name":"flask","owner":{"login":"pallets"}},"psf/requests"]'),
        ("a.csv", "Owner,Repo,Archived\npallets,flask,no\npsf,requests,yes\n"),
        ("a.csv", "repo,include,skip\npallets/flask,yes,\npsf/requests,TRUE,0\n"),
        (
            "ghtorrent.csv",
            '1,"https://api.github.com/repos/pallets/flask",7,"flask","A \\"micro\\" one",\\N,0\n'
            '2,"https://api.github.com/repos/psf/requests",8,"requests","HTTP",\\N,0\n',
        ),
        (
            "events.json.gz",
            "\n".join(
                json.dumps({"actor": {"url": "https://api.github.com/users/x"}, "repo": {"name": name}})
                for name in ("pallets/flask", "psf/requests")
            ),
        ),
        (
            "awesome.md",
            "# Awesome\n\nSee [this](https://github.com/not/this).\n\n- [Web](#web)\n\n## Web\n\n"
            "- [Flask](https://flask.example/a/b) - Small. ([Source](https://github.com/pallets/flask#readme))\n"
            "- [Topic](https://github.com/topics/web)\n"
            "  * [Requests][r], [like](https://github.com/not/this)\n\n"
            "[r]: https://github.com/psf/requests\n",
        ),
        (
            "a.md",
            "| Tool | Stars |\n"
            "|---|--:|\n| [x](https://github.com/pallets/flask) | 1 |\n| `psf/requests` | 2 |",
        ),
        (
            "a.txt",
            "| Tool |\n|---|\n| pallets/flask |\n\nAlso:\n\n1. <https://github.com/psf/requests> - HTTP\n",
        ),
        ("a.md", "pallets/flask\npsf/requests\n"),
        ("a.out", f"{json.dumps(FLASK)}\n{json.dumps(REQUESTS)}\n"),
    ],
)
def test_each_way_to_save_a_list_gives_the_same(read, name, data):
    assert [source.name for source in read(name, data)] == BOTH


@pytest.mark.parametrize(
    ("name", "data", "hints"),
    [
        (
            "results.csv.gz",
            'name,commits,size,homepage,codeLines\na/b,"5,400",2,https://x.example/y,9\n',
            (2048, 5400),
        ),
        ("results.json.gz", '{"items":[{"name":"a/b","commits":54,"size":2,"codeLines":9}]}', (2048, 54)),
        ("a.json", '[{"name":"b","nameWithOwner":"a/b","diskUsage":3}]', (3072, None)),
        ("a.json", '[{"fullName":"a/b","size":0,"commits":"many"}]', (None, None)),
    ],
)
def test_exports_give_hints_and_never_mean_a_folder(read, tmp_path, name, data, hints):
    (tmp_path / "a" / "b" / ".git").mkdir(parents=True)
    (source,) = read(name, data)
    assert source.name == "github.com/a/b"
    assert (source.size, source.commits) == hints


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.csv", "repo,url\na/b,https://git.example/a/b\n"),
        ("a.json", '[{"fullName":"a/b","url":"https://git.example/a/b"}]'),
    ],
)
def test_a_url_beside_a_name_tells_the_host(read, name, data):
    assert [source.name for source in read(name, data)] == ["git.example/a/b"]


@pytest.mark.parametrize("name", ["lists/a.txt", "lists/a.csv"])
def test_relative_paths(read, tmp_path, name):
    folders = [tmp_path / "lists" / "near", tmp_path / "my far"]
    for folder in (*folders, tmp_path / "near"):
        (folder / ".git").mkdir(parents=True)
    found = read(name, "near\nmy far\n./gone for good\n")
    assert [source.location for source in found] == [*map(str, folders), f"{tmp_path}/lists/gone for good"]


def test_a_clone_beside_the_list_is_no_rival_of_its_url(read, tmp_path):
    (tmp_path / "flask" / ".git").mkdir(parents=True)
    (source,) = read("a.csv", "name,url\nflask,github.com/pallets/flask\n")
    assert source.name == "github.com/pallets/flask"


def test_a_column_may_name_the_host(read):
    table = "ID,Host Type,Name with Owner,Fork Source Name with Owner\n1,GitHub,a/b,x/b\n2,GitLab,c/d/e,\n"
    assert [source.name for source in read("a.csv", table)] == ["github.com/a/b", "gitlab.com/c/d/e"]
    with pytest.raises(UsageError, match=r"line 4.*'Elsewhere' is no known host"):
        read("a.csv", table + "3,Elsewhere,f/g,\n")


def test_a_list_through_a_pipe():
    reading, writing = os.pipe()
    os.write(writing, gzip.compress(b"pallets/flask\npsf/requests\n"))
    os.close(writing)
    assert [source.name for source in resolve([f"/dev/fd/{reading}"]).sources] == BOTH
    os.close(reading)


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.txt", "# nothing\n", "lists no repository"),
        ("a.csv", "name,size\n", "lists no repository"),
        ("a.json", '{"items":[]}', "lists no repository"),
        ("a.txt", "flask\npsf/requests\n", "line 1: 'flask'"),
        ("a.txt", "a/b\n\n# c\next::sh\n", "line 4: .*remote helpers"),
        ("a.txt", "a/b, c/d\n", "could be in column .* or .*#"),
        ("a.txt", "a/b\n".encode("utf-16"), "not UTF-8"),
        ("a.txt", b"\x1f\x8b\x08broken", "damaged gzip"),
        ("a.csv", "htps://github.com/a/b\nc/d\n", "line 1: .*htps"),
        ("a.csv", "Where,Stars\nflask,1\nc/d,2\ne/f,3\n", "line 2, column 1: 'flask'"),
        ("a.csv", "Stars,Repo\n1,flask\n", "line 2, column 2: 'flask'"),
        ("a.csv", "repo,docs\nflask,https://a.example/x\n", "column 'repo' or 'docs'"),
        ("a.csv", "repo,stars\na/b,1\n,2\n", "line 3, column 1: no repository"),
        ("a.csv", 'repo,note\na/b,"open\nc/d,x\n', "line 2: a quoted cell"),
        ("a.csv", "origin,fork\na/b,c/b\n", "could be in column .* or .*#"),
        ("a.json", '["a/b",\n{"stars":1}]', "entry 2: no repository"),
        ("a.json", '["a/b"]{"message":"API rate limit exceeded"}', "service's error.*rate limit"),
        ("a.json", '["a/b",\n{"url":"c/', "line 2: malformed JSON"),
        pytest.param("a.json", "[" * 100_000, "nested too deeply", id="deep"),
        pytest.param("a.json", "[" * 40 + "]" * 40, "limit of 16 levels", id="nested"),
        pytest.param("a.json", f"[{'1' * 5000}]", "too many digits", id="number"),
        pytest.param(
            "a.txt", "a/b\n" + "x" * (text.MAX_LINE + 1), "line 2: longer than the limit", id="line"
        ),
    ],
)
def test_errors_name_the_file_the_place_and_the_cause(read, name, data, cause):
    with pytest.raises(UsageError, match=f"^{name}.*{cause}"):
        read(name, data)


def test_a_gzip_bomb_is_refused(read):
    member = gzip.compress((b"#" * 1023 + b"\n") * 4096)
    with pytest.raises(UsageError, match="limit of 200 times"):
        read("bomb", member * 1000)


def test_a_huge_file_is_refused_unread(tmp_path):
    with open(tmp_path / "a.txt", "wb") as file:
        file.truncate(text.MAX_BYTES + 1)
    with pytest.raises(UsageError, match="limit of 8 GiB"):
        resolve([tmp_path / "a.txt"])


@pytest.mark.parametrize(("module", "limit"), [(repositories, "MAX_ENTRIES"), (text, "MAX_LINES")])
def test_a_list_that_is_too_long_is_refused(read, monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 3)
    assert len(read("a.txt", "a/b\n" * 3)) == 1
    with pytest.raises(UsageError, match="limit of 3"):
        read("a.txt", "a/b\n" * 4)


@pytest.mark.parametrize("window", range(300, 340))
def test_json_larger_than_the_window(read, monkeypatch, window):
    monkeypatch.setattr(documents, "MAX_RECORD", window)
    items = [rest(f"a/r{number}", size=number) for number in range(20)]
    found = read("a.json", json.dumps({"count": 20, "items": items, "more": [None]}) + json.dumps([FLASK]))
    assert [source.name for source in found] == [
        f"github.com/{repo['full_name']}" for repo in (*items, FLASK)
    ]
    with pytest.raises(UsageError, match="line 3: a record is longer"):
        read("a.json", json.dumps(["a/b", "x" * 2000], indent=1))
