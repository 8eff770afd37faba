import pytest

from repomine.scheduling import catalog
from repomine.scheduling.catalog import PolicyError
from repomine.scheduling.policies.lookahead import Lookahead
from repomine.scheduling.policies.round_robin import RoundRobin


def test_names_are_read_as_people_type_them():
    assert isinstance(catalog.policy(catalog.DEFAULT, real=True), Lookahead)
    assert isinstance(catalog.policy(" Round_Robin "), RoundRobin)
    assert isinstance(catalog.policy("repomine.scheduling.policies.round_robin:RoundRobin"), RoundRobin)


def test_a_list_is_split_outside_brackets():
    assert catalog.split("pull, sparrow(probes=3, late_binding=false)+clones,") == [
        "pull",
        "sparrow(probes=3, late_binding=false)+clones",
    ]


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("biding", "did you mean bidding"),
        ("", "cannot read the policy"),
        ("sparrow(probe=3)", "its options: probes, batch_sampling"),
        ("sparrow(probes=many)", "probes must be a number"),
        ("sparrow(probes=0)", "probes must be from 1"),
        ("gang(slice=long)", "gang"),
        ("missing.py:Mine", "there is no file missing.py"),
        ("pathlib:Path", "not a subclass"),
        ("sparrow+pull", "both decide on interface 2"),
        ("gang+backups", "both decide on interface 4"),
        ("pull+backups+clones", "backups and clones cannot be combined"),
        ("clones", r"as in pull\+clones"),
    ],
)
def test_a_wrong_policy_is_refused_with_the_reason(spec, message):
    with pytest.raises(PolicyError, match=message):
        catalog.policy(spec)


def test_gang_says_why_it_cannot_serve_a_real_run():
    with pytest.raises(PolicyError, match="only the simulator can suspend"):
        catalog.policy("gang", real=True)
