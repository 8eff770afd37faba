"""The store of calls' results: claims between processes, and damage."""

import random
import subprocess
import sys
from contextlib import closing

import pytest

from repomine.reuse import result_store
from repomine.reuse.inputs.recorder import Expected, Recorder
from repomine.reuse.kept import KeptResults, Verifier
from repomine.reuse.places import Places
from repomine.reuse.result_store import ResultStore, StoredResult

HOLDER = """
import pathlib, sys
from repomine.reuse.result_store import ResultStore, StoredResult
import msgspec

held = ResultStore(pathlib.Path(sys.argv[1]), "task")
held.claim(b"held")
print(flush=True)
sys.stdin.read()
held.put([StoredResult(b"held", b"", msgspec.msgpack.encode("theirs"))], [])
"""


@pytest.fixture
def results(tmp_path):
    recorder = Recorder(print, Expected(), Places(), [], "")
    with closing(recorder), closing(ResultStore(tmp_path, "task")) as own:
        yield KeptResults(own, [], Verifier(recorder, "salt", ()))


@pytest.mark.parametrize(("release", "patience", "expected"), [(True, 60, "theirs"), (False, 0.05, "ours")])
def test_a_claim_is_awaited_but_not_for_ever(results, tmp_path, monkeypatch, release, patience, expected):
    def compute(keys):
        computed.extend(keys)
        if release:
            holder.stdin.close()
        return ["ours" for _ in keys]

    monkeypatch.setattr(result_store, "PATIENCE", patience)
    computed = []
    command = [sys.executable, "-c", HOLDER, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        found = results.fill([b"held", b"free"], compute)
    assert found == {b"free": "ours", b"held": expected}
    assert computed[0] == b"free"


def test_no_damage_changes_a_result_and_the_store_works_afterwards(tmp_path):
    rows = [StoredResult(b"key %03d" % number, b"", b"value %d" % number * 9) for number in range(200)]
    keys = [row.key for row in rows]
    with closing(ResultStore(tmp_path, "task")) as sound:
        sound.put(rows, [b"basis"])
    file = tmp_path / f"results-{result_store.FORMAT}.sqlite"
    original = file.read_bytes()
    chance = random.Random(0)
    losses = 0
    for trial in range(150):
        damaged = bytearray(original)
        if trial % 3:
            for _ in range(chance.randint(1, 9)):
                damaged[chance.randrange(len(damaged))] ^= 1 << chance.randrange(8)
        else:
            start = chance.randrange(len(damaged))
            damaged[start : start + 4096] = chance.choice([b"", bytes(4096), chance.randbytes(4096)])
        file.write_bytes(damaged)
        with closing(ResultStore(tmp_path, "task")) as opened:
            found = set(opened.get(keys))
            assert found <= set(rows)
            assert opened.basis(result_store.basis_id(b"basis")) in (b"basis", None)
            losses += len(rows) - len(found)
            new = StoredResult(b"new", b"", b"value")
            assert opened.put([new], []) or opened.put([new], [])
            assert set(opened.get([b"new"])) <= {new}
    assert losses
