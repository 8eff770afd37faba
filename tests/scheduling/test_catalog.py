import subprocess
import sys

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


NEWCOMER = '''
from repomine.scheduling.policies.round_robin import RoundRobin


class LastWorker(RoundRobin):
    """Gives every job to the worker that joined last."""

    def ready(self, job):
        self.controller.assign(self.controller.eligible(job)[-1], job)
'''


def python_with_policies_in(folder, code):
    """Run code in a new process, to which the folder's files are part of `policies/`."""
    prelude = f"from repomine.scheduling import policies; policies.__path__.append({str(folder)!r})\n"
    return subprocess.run([sys.executable, "-c", prelude + code], capture_output=True, text=True)


def test_one_new_file_is_a_built_in_policy(tmp_path):
    (tmp_path / "last_worker.py").write_text(NEWCOMER)
    code = """
from repomine.cli import main
from repomine.simulation import load, simulate

main(["policies"])
scenario = load({"workers": [{"name": "slow"}, {"name": "fast", "speed": 2}], "jobs": [{"seconds": 2}] * 5})
print("makespan", simulate(scenario, "last-worker").metrics.makespan)
"""
    done = python_with_policies_in(tmp_path, code)
    assert "last-worker" in done.stdout, done.stderr
    assert "Gives every job to the worker that joined last." in done.stdout
    assert "makespan 5.0" in done.stdout


def test_only_the_policy_that_is_asked_for_is_imported(tmp_path):
    code = """
import sys
from repomine.scheduling import catalog

catalog.policy("round-robin")
print(*(name for name, module in catalog.POLICIES.items() if module in sys.modules))
"""
    assert python_with_policies_in(tmp_path, code).stdout.split() == ["round-robin"]


@pytest.mark.parametrize(("text", "count"), [("", 0), (NEWCOMER + "class Other(LastWorker): pass", 2)])
def test_a_file_without_exactly_one_policy_is_named(tmp_path, text, count):
    (tmp_path / "odd.py").write_text(text)
    done = python_with_policies_in(tmp_path, "from repomine.scheduling import catalog; catalog.policy('odd')")
    assert f"odd.py must define one subclass of Policy, but defines {count}" in done.stderr
