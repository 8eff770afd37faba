import threading
from contextlib import closing

from repomine.runtime.run import live_copy
from repomine.runtime.run.ledger import Ledger


def test_a_copy_of_a_busy_ledger_is_that_of_one_commit(tmp_path):
    (tmp_path / "run").mkdir()
    path = tmp_path / "run/ledger.sqlite"
    begun = threading.Event()
    enough = threading.Event()

    def write():
        with closing(Ledger(path)) as ledger:
            for number in range(2000):
                for name in "first", f"filler {number % 20}", "last":
                    ledger.set(name, [number, "x" * 200_000])
                ledger.commit()
                begun.set()
                if enough.is_set():
                    return

    writer = threading.Thread(target=write)
    writer.start()
    begun.wait(60)
    seen = set()
    try:
        for number in range(25):
            live_copy.copy(path, tmp_path / f"{number}.sqlite")
            with closing(Ledger(tmp_path / f"{number}.sqlite")) as copy:
                assert copy.is_intact()
                assert copy.get("first") == copy.get("last")
                seen.add(copy.get("first")[0])
    finally:
        enough.set()
        writer.join()
    assert len(seen) > 1
