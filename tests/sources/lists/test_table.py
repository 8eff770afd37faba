import pytest

from repomine.errors import UsageError
from repomine.sources.lists.list_columns import read_names, read_table


@pytest.fixture
def read(tmp_path):
    def read(data, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(data if isinstance(data, bytes) else data.encode())
        return read_table(path, ["technology", "key_word"], **options)

    return read


@pytest.mark.parametrize(
    "data",
    [
        'technology,key_word\nEMF,"a, b"\nCafé,\n',
        "\ufeffsep=;\r\nTechnology ; Key Word;;\r\nEMF; a,\xa0b;;\r\n;;;\r\nCafé\r\n",
        "Technology keyword table\n\nKEYWORD\tnote\tTECHNOLOGY\na, b\t\tEMF\n# later\n\t\tCafé",
        '```\ntechnology  keyword\nEMF  "a, b"\ntechnology  keyword\nCafé\n```',
        b"technology|keyword|note\rEMF|a, b|\xe9\rCaf\xc3\xa9||",
    ],
)
def test_ways_of_saving_give_one_result(read, data):
    assert read(data) == [{"technology": "EMF", "key_word": "a, b"}, {"technology": "Café", "key_word": ""}]


def test_optional_columns(read):
    rows = read("technology,keyword,size\nEMF,a,1\n", optional=["size", "colour"])
    assert rows == [{"technology": "EMF", "key_word": "a", "size": "1"}]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("\n", "is empty"),
        ("technology;word\nEMF;a\n", "no column 'key_word'"),
        ("technology,keyword,Keyword\n", "two columns"),
        ("technology,keyword\nEMF,a,b\n", "line 2: 3 cells under 2"),
        ('technology,keyword\nA,a\nEMF,"a\nQVT,b\n', "line 3: a quoted cell"),
        (b"technology,keyword\nCaf\xe9,a\n", "line 2: .*not UTF-8"),
        ("technology,keyword\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_errors_name_their_cause(read, data, cause):
    with pytest.raises(UsageError, match=cause):
        read(data)


@pytest.mark.parametrize(
    "text",
    [
        "react\n@types/node\n",
        "ecosystem,package\n#N/A,react\nnpm,'@types/node\n",
        '\ufeff# Popular\r\n "react",\r\n\r\n@types/node  # types\r\n',
        "Top packages\nrank;Package\n1;react\n2;@types/node\n",
    ],
)
def test_names_come_from_a_list_or_a_column(tmp_path, text):
    (tmp_path / "names").write_text(text)
    assert read_names(tmp_path / "names", ["package"]) == ["react", "@types/node"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [("1,react\n", "column .1. or .2.; choose one, as in .*names#1"), ("\n", "lists no package")],
)
def test_a_list_of_names_that_cannot_be_read(tmp_path, text, cause):
    (tmp_path / "names").write_text(text)
    with pytest.raises(UsageError, match=cause):
        read_names(tmp_path / "names", ["package"])
