"""After each fault the tables must equal a laptop's, byte for byte."""

import json
import os
import select
import socket
import socketserver
import threading
import time
from contextlib import suppress

import pytest

from tests.runtime.cluster.scene import freeze, thaw
from tests.team import has_ended, until


class Cable(socketserver.ThreadingTCPServer):
    """Carries connections to a port. While it is `cut`, it swallows everything and closes nothing."""

    daemon_threads = True

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), None)
        self.port = port
        self.cut = False
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def finish_request(self, near, _):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)) as far:
            while not self.cut:
                readable, _, _ = select.select([near, far], [], [], 0.05)
                for source in readable:
                    data = source.recv(65536)
                    if not data:
                        return
                    target = far if source is near else near
                    target.sendall(data)
            until(lambda: not self.cut, "the cable's repair", 120)


def test_a_run_waits_for_a_late_worker_and_outlives_a_killed_one(team, scene):
    expected = scene.on_laptop()
    run = scene.start(team)
    run.says("Waiting for a worker to join")
    scene.hold("ann")
    team.join("ann")
    scene.busy("ann")
    team.workers["ann"].end()
    run.says("Lost worker ann")
    run.says("Waiting for a worker to join", 2)
    until(lambda: has_ended(scene.calls("ann")[0].slot), "the killed worker's slot to end")
    team.join("bo")
    assert scene.result(run) == expected


def test_frozen_and_cut_off_workers_lose_their_jobs_and_come_back(team, scene, tmp_path):
    expected = scene.on_laptop()
    with Cable(team.port) as cable:
        detour = json.loads(team.file.read_text()) | {"address": f"tls://127.0.0.1:{cable.server_address[1]}"}
        (tmp_path / "detour").write_text(json.dumps(detour))
        team.join("cut", file=tmp_path / "detour")
        team.join("frozen", "sound")
        scene.hold("cut", "frozen", "sound")
        run = scene.start(team, "--policy", "pull")
        scene.busy("cut", "frozen", "sound")
        freeze(team.workers["frozen"])
        cable.cut = True
        began = time.monotonic()
        scene.release("cut", "frozen")  # Their slots finish, and nobody hears of it.
        run.says("Lost worker cut")
        run.says("Lost worker frozen")
        assert time.monotonic() - began < 30
        cable.cut = False
        thaw(team.workers["frozen"])
        run.says("Worker cut is back")
        run.says("Worker frozen is back")
        team.workers["sound"].end()
        assert scene.result(run) == expected
        cable.shutdown()


def test_the_scheduler_restarts_and_the_remote_moves_meanwhile(team, scene):
    del scene.urls[1:]
    for number in range(12, 24):  # Long enough to be pinned and cut before any commit is mined.
        scene.repos[0].commit({}, f"commit 0.{number}")
    expected = scene.on_laptop()
    team.join("ann", "bo")
    scene.hold("ann", "bo")
    run = scene.start(team)
    until(lambda: scene.calls("ann") or scene.calls("bo"), "a range of the pinned history")
    team.scheduler.end()
    run.says("Waiting for the scheduler")
    scene.repos[0].commit({"new": "x"}, "rewritten", parents=scene.repos[0].commits[:1])
    team.workers["bo"].end()
    team.start_scheduler()
    run.says("Worker ann is back")
    team.join("cy")  # It has no clone, and must fetch what was pinned.
    scene.busy("cy")
    scene.release("ann")
    assert scene.result(run) == expected


def test_a_killed_run_frees_the_workers_and_repeats_no_finished_job(team, scene):
    expected = scene.on_laptop()
    team.join("ann", "bo")
    scene.hold("ann")
    run = scene.start(team, "--policy", "pull")
    scene.busy("ann")
    until(lambda: len(scene.calls("bo")) >= 20, "some finished jobs")
    run.end()
    until(lambda: has_ended(scene.calls("ann")[0].slot), "the held slot to end")
    scene.release("ann")
    assert scene.result(scene.start(team)) == expected
    messages = [call.message for call in scene.calls("ann") + scene.calls("bo")]
    assert messages.count(scene.calls("bo")[0].message) == 1


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_worker_out_of_disk_is_named_and_the_other_carries_on(team, scene):
    expected = scene.on_laptop()
    team.join("full", "roomy")
    (team.cache("full") / "clones" / "growth").symlink_to("/dev/full")
    run = scene.start(team)
    assert scene.result(run) == expected
    assert "disk of worker full is full" in run.said


def test_unfit_workers_are_named_with_the_remedy_and_the_other_carries_on(team, scene, tmp_path):
    def installed(version):
        folder = tmp_path / version / "site-packages"
        info = folder / f"loud-{version}.dist-info"
        info.mkdir(parents=True)
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: loud\nVersion: {version}\n")
        (info / "top_level.txt").write_text("loud\n")
        (folder / "loud.py").write_text("shout = str.upper\n")
        return {"PYTHONPATH": str(folder)}

    expected = scene.on_laptop()
    right = installed("2")
    (tmp_path / "helper.py").write_text("def shout(text):\n    import loud\n    return loud.shout(text)\n")
    team.launch("lacking")
    team.launch("behind", environment=installed("1"))
    team.launch("old", environment=right, prelude="import repomine; repomine.__version__ = '0.0.1'")
    run = scene.start(team, environment=right)
    run.says("Worker lacking cannot take part: it lacks loud. Run there: pip install loud==2")
    run.says("Worker behind cannot take part: it has loud 1, not 2. Run there: pip install loud==2")
    run.says("Worker old cannot take part: it has repomine 0.0.1")
    run.says("Waiting for a worker that can take part")
    team.join("right", environment=right)
    assert scene.result(run) == expected
