import tomllib

from repomine.cli import main
from repomine.simulation import load


def test_what_is_printed_is_a_scenario(capsys):
    def printed(*arguments):
        assert main(["scenario", *arguments]) == 0
        return capsys.readouterr().out

    assert "seven-operations" in printed()
    assert load(tomllib.loads(printed("show", "churn"))) == load("churn")
    made = load(tomllib.loads(printed("generate", "repetitive_large", "--cluster", "one_fast")))
    assert made.jobs == load("mining").jobs
    assert [kind.count for kind in made.workers] == [4, 1]
