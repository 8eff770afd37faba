import re

from repomine.cli import main
from repomine.scheduling.catalog import POLICIES


def test_every_policy_is_listed_with_its_interfaces(capsys):
    assert main(["policies"]) == 0
    text = capsys.readouterr().out
    listed = dict(re.findall(r"(?m)^\+?([\w-]+).* interfaces (.*)$", text))
    assert list(listed) == list(POLICIES)
    assert listed["sparrow"] == "2, 3"
    assert listed["gang"] == "2, 3, 4"
    assert listed["clones"] == "4"
    assert text.count("Not for real runs") == 1


def test_a_combination_is_checked(capsys):
    assert main(["policies", "sparrow+backups"]) == 0
    assert main(["policies", "lookahead+backups"]) == 2
    assert "both decide on interface 4" in capsys.readouterr().err
