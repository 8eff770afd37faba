import pytest

from repomine.errors import UsageError
from repomine.results.trace import TraceWriter, read_traces
from repomine.scheduling import events as ev
from repomine.scheduling.model import Job, Worker

EVENTS = [(0.0, ev.Joined(Worker("w", 2))), (0.5, ev.Submitted([Job(1, features={"commits": 3})]))]


def write(folder, policy="pull"):
    writer = TraceWriter(folder, policy)
    for time, event in [*EVENTS, (1.0, ev.Woke(object()))]:
        writer.write(event, time)
    writer.close()
    return writer.path


def test_invocations_come_back_in_order(tmp_path):
    for number in range(11):
        write(tmp_path, str(number))
    traces = read_traces(tmp_path)
    assert [trace.policy for trace in traces] == [str(number) for number in range(11)]
    assert all(list(trace) == EVENTS for trace in traces)


def test_a_line_cut_short_by_a_kill_is_left_out(tmp_path):
    path = write(tmp_path)
    path.write_bytes(path.read_bytes()[:-5])
    assert list(read_traces(tmp_path)[0]) == EVENTS[:1]


@pytest.mark.parametrize(
    ("old", "new", "message"), [(b'"format":1', b'"format":9', "has format 9"), (b"Joined", b"?", "line 2")]
)
def test_another_format_or_damage_is_named(tmp_path, old, new, message):
    path = write(tmp_path)
    path.write_bytes(path.read_bytes().replace(old, new))
    with pytest.raises(UsageError, match=message):
        list(read_traces(tmp_path)[0])
