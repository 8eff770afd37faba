from types import SimpleNamespace

from repomine.execution.calls import Caller
from repomine.execution.context import CallCounts
from repomine.execution.journal import Journal
from repomine.workflow.tasks import predicate


def test_a_call_that_is_replayed_after_a_crash_still_depends_on_the_mailmap(repo, opened, tmp_path):
    repo.commit(author="Ann <a@example.org>")
    task = predicate(lambda commit: commit.author_name == "Ann")
    seen = []
    for resume in (False, True):
        mined = opened(repo)
        journal = Journal(tmp_path / "journal", resume)
        watch = SimpleNamespace(journal=journal, skip={}, begin=seen.append, end=lambda succeeded: None)
        caller = Caller(task, SimpleNamespace(watch=watch, access=mined.access, calls=CallCounts()))
        assert caller.test("call", mined.commit("main")) == [(0, None)]
        assert "person" in {fact.kind for fact in mined.access.consulted}
        journal._file.close()  # As when its slot dies.
    assert seen == ["call"]
