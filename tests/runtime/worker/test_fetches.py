"""A lane tells how far its fetch has come, and stops it on request."""

from random import Random

import repomine as rm
from repomine.results.trace import read_traces
from repomine.scheduling import events as ev
from repomine.scheduling.policies.pull import PullPolicy
from tests.gitserver import GitServer
from tests.repos import Repository


class Fickle(PullPolicy):
    """Takes its job back at the first word of its fetch, and then gives it again."""

    report = None

    def observe(self, event):
        super().observe(event)
        if isinstance(event, ev.Receiving) and not self.report:
            self.report = event
            member = self.controller.members[event.worker]
            self.controller.cancel(member, *member.jobs.values())
            self.controller.abandon(member, event.resource)


def test_a_stopped_fetch_leaves_nothing_behind_and_can_be_made_again(tmp_path, mine, monkeypatch):
    monkeypatch.setenv("GIT_HTTP_USER_AGENT", "slow")
    repo = Repository(tmp_path / "served" / "r")
    random = Random(0)
    policy = Fickle()
    repo.commit({str(number): random.randbytes(20_000) for number in range(100)})
    with GitServer(tmp_path / "served") as server:
        server.rates["slow"] = 700_000
        tables = mine({"t": rm.repos(server.url("r")).changes()}, policy=policy, cache=tmp_path / "cache")
    assert len(tables["t"]) == 100
    assert not tables["failures"]
    assert policy.report.received < 2e6
    assert 1.5e6 < policy.report.size < 2.5e6
    (trace,) = read_traces(tmp_path / "out")
    stopped, fetched = (event for _, event in trace if isinstance(event, ev.FetchFailed | ev.Fetched))
    assert 0 < stopped.transferred < 2e6 < fetched.transferred < fetched.size < 2.2e6
