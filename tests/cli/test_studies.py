import pytest

from repomine.cli import main
from repomine.cli.studies import columns
from repomine.studies import BUILT_IN, Study


def test_every_study_is_listed_with_options_and_columns(capsys):
    assert main(["studies"]) == 0
    listed = {block.split(":")[0]: " ".join(block.split()) for block in capsys.readouterr().out.split("\n\n")}
    assert all("options: --" in listed[name] and ": repo " in listed[name] for name in BUILT_IN)
    assert "table pairs: repo other commits blobs" in listed["shared"]
    assert "table touched (with --touched): repo commit" in listed["complexity"]


def test_one_study_explains_each_option(capsys):
    assert main(["studies", "szz"]) == 0
    said = " ".join(capsys.readouterr().out.split())
    assert "--skip-bots leave out commits by" in said
    assert "introduced_by" in said and said.endswith("studies/szz")
    assert all(flag.help for name in BUILT_IN for flag in Study(name).flags)


def test_an_unknown_study_is_a_wrong_call(capsys):
    assert main(["studies", "survivl"]) == 2
    assert "did you mean survival" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["technologies", "syntax", "warnings"])
def test_stated_tables_are_the_real_ones(tmp_path, name):
    (tmp_path / "signs.csv").write_text("technology,keyword,extension\na,b,py\n")
    values = {
        "table": tmp_path / "signs.csv",
        "language": "python",
        "query": "(lambda) @lambda",
        "matches": True,
        "command": "git",
        "glob": ("*.py",),
        "findings": True,
    }
    study = Study(name)
    stated = {table.split()[0]: said.split() for table, said in study.function.__globals__["TABLES"].items()}
    assert stated == columns(study, values)


def test_a_study_in_place_of_a_command_gets_the_right_call(capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["overview", "pallets/flask"])
    assert "write: repomine run overview SOURCE" in capsys.readouterr().err
