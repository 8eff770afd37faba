import json

import pytest

import repomine as rm

CELLS = [
    ("markdown", "# Title\nx = 1\n"),
    ("code", "%matplotlib inline\n!echo it's\n# Doubles.\n\ndef twice(a):\n    return 2 * a"),
    ("code", ""),
    ("raw", "y = 2"),
    ("code", "twice(1)\n"),
]
COUNTS = {"code": 5, "comment": 1, "docstring": 0, "blank": 1}


def notebook(cells=CELLS, metadata=None, split=True, indent=1):
    """Each output repeats its cell's source."""
    written = []
    for kind, text in cells:
        source = text.splitlines(keepends=True) if split else text
        written.append({"cell_type": kind, "outputs": [{"text": source, "mean": 0.5}], "source": source})
    return json.dumps({"cells": written, "metadata": metadata or {}}, indent=indent)


@pytest.mark.parametrize(
    "content",
    [
        notebook(),
        notebook(split=False),
        notebook(indent=None),
        "\ufeff" + notebook().replace("\n", "\r\n"),
        notebook().replace("\\n", "\\r\\n"),
        notebook().replace("0.5", "NaN"),
        json.dumps({"worksheets": [json.loads(notebook().replace('"source"', '"input"'))]}, indent=1),
    ],
    ids=["usual", "whole strings", "one line", "Windows", "Windows cells", "NaN", "version 3"],
)
def test_only_code_cells_count_however_they_are_saved(content):
    file = rm.Blob("a.ipynb", content)
    assert (file.language, file.is_source, file.unreadable) == ("Python", True, None)
    assert file.line_counts == COUNTS
    assert len(file.line_kinds) == file.lines
    assert [function.function for function in file.functions] == ["twice"]


def test_line_numbers_are_those_of_the_json():
    file = rm.Blob("a.ipynb", notebook())
    lines = dict(enumerate(file.text.split("\n"), 1))
    _, in_source = (number for number, line in lines.items() if "def twice" in line)
    (function,) = file.functions
    assert (function.line, function.end_line) == (in_source, in_source + 1)
    assert function.source == "def twice(a):\n    return 2 * a\n"
    assert file.line_kinds[in_source - 4 : in_source] == ["code", "comment", "blank", "code"]
    assert len(rm.code_lines(file, lines)) == COUNTS["code"]
    assert [(comment.line, comment.text) for comment in file.comments] == [(in_source - 2, "# Doubles.")]
    assert not file.syntax.root_node.has_error


@pytest.mark.parametrize(
    ("metadata", "language"),
    [
        ({"kernelspec": {"name": "ir", "language": "R"}}, "R"),
        ({"kernelspec": {"name": "julia-1.9"}}, "Julia"),
        ({"kernelspec": {"language": "C++17"}}, "C++"),
        ({"kernelspec": {"name": "my-env"}, "language_info": {"name": "python"}}, "Python"),
        ({"kernelspec": {"name": "conda-env-lab-py"}}, "Python"),
        ({"kernelspec": {"language": "bash"}}, "Shell"),
        ({"kernelspec": {"language": "unheard-of"}}, "Jupyter Notebook"),
    ],
)
def test_the_kernel_gives_the_language(metadata, language):
    assert rm.Blob("a.ipynb", notebook(metadata=metadata)).language == language


def test_a_cell_in_another_language_hides_no_function():
    cells = [("code", '%%bash\necho """ (\n'), ("code", "def f():\n    return 1")]
    assert [function.function for function in rm.Blob("a.ipynb", notebook(cells)).functions] == ["f"]


@pytest.mark.parametrize("content", ["<<<<<<< HEAD\n{}", notebook()[:-9], "[]", '{"cells": [1]}'])
def test_a_broken_notebook_says_why(content):
    file = rm.Blob("a.ipynb", content)
    assert "the notebook cannot be read" in file.unreadable
    with pytest.raises(rm.UnreadableCode, match="notebook"):
        len(file.functions)


def test_an_empty_file_is_an_empty_notebook():
    file = rm.Blob("a.ipynb", "")
    assert (file.unreadable, file.line_kinds) == (None, [])
