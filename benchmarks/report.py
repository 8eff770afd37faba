"""The size, time and memory of `repomine report`, for folders of your own or for a made-up large run.

python benchmarks/report.py DIR...
python benchmarks/report.py --repositories 10000 --jobs 1000000 [--keep DIR]
python benchmarks/report.py --repositories 500 --jobs 5000
"""

import argparse
import heapq
import multiprocessing
import random
import re
import tempfile
from datetime import UTC, datetime
from pathlib import Path

from measure import REPOMINE, measure
from msgspec.structs import replace

from repomine.results import formats, manifest
from repomine.results.trace import TraceWriter
from repomine.scheduling import events as ev
from repomine.scheduling.model import Job, Worker

NAME = "example.org/owner/project-"
SLOTS = 8


def write_tables(folder: Path, repositories: int, commits: int) -> None:
    """A `lines` study with four languages at each commit, and ten failures for each repository."""
    queries = {
        "lines": f"""
            SELECT '{NAME}' || r AS repo, sha1(r || ' ' || c) AS commit,
                to_timestamp(1.1e9 + hash(r) % 400000000 + c * (2e8 // {commits})) AS time,
                'Language ' || (l + hash(r) % 40 * l) AS language, 1 + c // 10 AS files,
                (c * (1 + hash(r, l) % 300) // (l + 1))::BIGINT AS lines, false AS incomplete
            FROM (SELECT i // {4 * commits} AS r, i // 4 % {commits} AS c, i % 4 AS l
                FROM range({4 * commits * repositories}) AS rows(i))""",
        "failures": f"""
            SELECT '{NAME}' || i // 10 AS repo, sha1(i::VARCHAR) AS commit, 'data/' || i || '.bin' AS path,
                'count_lines' AS step, 'the file has ' || 100 + i || ' MB, which is above the limit' AS reason
            FROM range({10 * repositories}) AS rows(i)""",
    }
    db, tables = formats.connect(), {}
    for name, query in queries.items():
        ((rows,),) = db.execute(f"COPY ({query}) TO {formats.literal(folder / f'{name}.parquet')}").fetchall()
        columns = {row[0]: row[1] for row in db.execute(f"DESCRIBE {query}").fetchall()}
        tables[name] = manifest.TableFile(f"{name}.parquet", rows, columns)
    listed = [
        manifest.Repository(f"{NAME}{r}", f"https://{NAME}{r}", f"{r:040x}", {"HEAD": f"{r:040x}"}, False)
        for r in range(repositories)
    ]
    facts = {"repomine": "0", "study": "lines", "options": {}, "fingerprint": "0", "versions": {}, "gaps": []}
    run = {"run": {"format": "parquet"}, "metrics": {}, "finished": datetime.now(UTC)}
    manifest.write(manifest.Manifest(**facts, **run, tables=tables, pinned=(), repositories=listed), folder)


def write_trace(folder: Path, repositories: int, jobs: int, workers: int) -> None:
    """A free slot takes a repository: it fetches it, splits it into jobs, and does them."""
    draw, trace, each = random.Random(0), TraceWriter(folder, "pull"), jobs // repositories
    waiting = [Job(r * each, "repository", f"{NAME}{r}", batch=r) for r in range(repositories)]

    def slot(worker: str, speed: float):
        now = 0.0
        while waiting:
            root = waiting.pop()
            yield now, ev.Fetching(worker, root.resource)
            size = draw.lognormvariate(17, 1)
            now += size / 2e6
            yield now, ev.Fetched(worker, root.resource, size, size, size / 2e6)
            parts = [
                replace(root, id=id, task="range", features={"commits": draw.randint(9, 900)}, parent=root.id)
                for id in range(root.id + 1, root.id + each)
            ]
            for job in [root, *parts]:
                yield now, ev.Started(worker, job.id)
                seconds = (job.features or {"commits": 50})["commits"] / speed * draw.lognormvariate(0, 0.4)
                now += seconds
                yield now, ev.Finished(worker, job.id, seconds)
                if job is root and parts:
                    yield now, ev.Submitted(parts)

    trace.write(ev.Submitted(list(waiting)), 0.0)
    slots = []
    for number in range(workers):
        trace.write(ev.Joined(worker := Worker(f"node-{number:03}", SLOTS, SLOTS)), 0.0)
        speed = draw.uniform(200, 800)
        slots += [slot(worker.name, speed) for _ in range(SLOTS)]
    for now, event in heapq.merge(*slots, key=lambda pair: pair[0]):
        trace.write(event, now)
    trace.close()


def make(folder: Path, options: argparse.Namespace) -> None:
    folder.mkdir()
    write_tables(folder, options.repositories, options.commits)
    write_trace(folder, options.repositories, options.jobs, options.workers)


def draw(folder: Path, out: Path) -> None:
    cost = measure([*REPOMINE, "report", folder, "--out", out])
    page = out.read_text("utf-8").partition("<main ")[2]
    pages = len(re.findall(r'id="page-\d+"', page))
    for warning in re.findall(r'<p class="warning">([^<]*)', page):
        print(f"{folder.name}: {warning}")
    print(
        f"{folder.name}: a file of {out.stat().st_size / 1e6:.2f} MB with pages for {pages} repositories, "
        f"{cost.cpu:.1f} CPU seconds, {cost.megabytes:.0f} MB of memory"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", nargs="*", type=Path, metavar="DIR")
    parser.add_argument("--repositories", type=int, default=10_000)
    parser.add_argument("--commits", type=int, default=500, help="of each repository")
    parser.add_argument("--jobs", type=int, default=1_000_000)
    parser.add_argument("--workers", type=int, default=100)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="a new folder for the made-up run")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for folder in options.folders:
            draw(folder, Path(scratch, "report.html"))
        if not options.folders:
            folder = options.keep or Path(scratch, "made-up")
            # In a process of its own, since a child's peak memory starts from its parent's.
            maker = multiprocessing.Process(target=make, args=(folder, options))
            maker.start()
            maker.join()
            draw(folder, folder / "report.html")


if __name__ == "__main__":
    main()
