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
from operator import itemgetter
from pathlib import Path

from measure import REPOMINE, measure
from msgspec.structs import replace

from repomine.results import formats, manifest
from repomine.results.trace import TraceWriter
from repomine.scheduling import events as ev
from repomine.scheduling.model import Job, Worker

NAME = "example.org/owner/project-"
SLOTS = 8
FETCH_RATE = 2e6


def write_tables(folder: Path, repositories: int, commits: int) -> dict[str, manifest.TableFile]:
    """A `lines` study with four languages at each commit, and ten failures for each repository."""
    # In the SQL, i numbers the rows, r the repositories, c the commits and l the languages.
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
    database = formats.connect()
    tables = {}
    for name, query in queries.items():
        file = f"{name}.parquet"
        [(rows,)] = database.execute(f"COPY ({query}) TO {formats.literal(folder / file)}").fetchall()
        described = database.execute(f"DESCRIBE {query}").fetchall()
        columns = {column: sql_type for column, sql_type, *_ in described}
        tables[name] = manifest.TableFile(file=file, rows=rows, columns=columns)
    tables["lines"].made_by = [manifest.Maker(study="lines", table="lines", built_in=True)]
    return tables


def write_manifest(folder: Path, repositories: int, tables: dict[str, manifest.TableFile]) -> None:
    listed = []
    for number in range(repositories):
        name = f"{NAME}{number}"
        tip = f"{number:040x}"
        listed.append(manifest.Repository(name, f"https://{name}", tip, {"HEAD": tip}, False))
    made_up = manifest.Manifest(
        repomine="0",
        study="lines",
        options={},
        fingerprint="0",
        finished=datetime.now(UTC),
        versions={},
        run={"format": "parquet"},
        metrics={},
        tables=tables,
        gaps=[],
        pinned=(),
        repositories=listed,
    )
    manifest.write(made_up, folder)


def write_trace(folder: Path, repositories: int, jobs: int, workers: int) -> None:
    """A free slot takes a repository: it fetches it, splits it into jobs, and does them."""
    chance = random.Random(0)
    jobs_each = jobs // repositories
    waiting = [
        Job(id=number * jobs_each, task="repository", resource=f"{NAME}{number}", batch=number)
        for number in range(repositories)
    ]

    def slot_events(worker: str, speed: float):
        now = 0.0
        while waiting:
            root = waiting.pop()
            yield now, ev.Fetching(worker, root.resource)
            size = chance.lognormvariate(17, 1)
            seconds = size / FETCH_RATE
            now += seconds
            yield now, ev.Fetched(worker, root.resource, size=size, transferred=size, seconds=seconds)
            ranges = []
            for job_id in range(root.id + 1, root.id + jobs_each):
                features = {"commits": chance.randint(9, 900)}
                ranges.append(replace(root, id=job_id, task="range", features=features, parent=root.id))
            for job in [root, *ranges]:
                yield now, ev.Started(worker, job.id)
                commits = 50 if job is root else job.features["commits"]
                seconds = commits / speed * chance.lognormvariate(0, 0.4)
                now += seconds
                yield now, ev.Finished(worker, job.id, seconds)
                if job is root and ranges:
                    yield now, ev.Submitted(ranges)

    trace = TraceWriter(folder, "pull")
    trace.write(ev.Submitted(list(waiting)), 0.0)
    slots = []
    for number in range(workers):
        worker = Worker(f"node-{number:03}", slots=SLOTS, lanes=SLOTS)
        trace.write(ev.Joined(worker), 0.0)
        speed = chance.uniform(200, 800)
        slots += [slot_events(worker.name, speed) for _ in range(SLOTS)]
    for now, event in heapq.merge(*slots, key=itemgetter(0)):  # By time.
        trace.write(event, now)
    trace.close()


def make(folder: Path, options: argparse.Namespace) -> None:
    folder.mkdir()
    tables = write_tables(folder, options.repositories, options.commits)
    write_manifest(folder, options.repositories, tables)
    write_trace(folder, options.repositories, options.jobs, options.workers)


def draw(folder: Path, out: Path) -> None:
    usage = measure([*REPOMINE, "report", folder, "--out", out])
    _, _, page = out.read_text("utf-8").partition("<main ")
    pages = len(re.findall(r'id="page-\d+"', page))
    for warning in re.findall(r'<p class="warning">([^<]*)', page):
        print(f"{folder.name}: {warning}")
    print(
        f"{folder.name}: a file of {out.stat().st_size / 1e6:.2f} MB with pages for {pages} repositories, "
        f"{usage.cpu:.1f} CPU seconds, {usage.megabytes:.0f} MB of memory"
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
