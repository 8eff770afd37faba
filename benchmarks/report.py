"""The size, time and memory of `repomine report`, for folders of your own or for a made-up large run.

python benchmarks/report.py DIR...
python benchmarks/report.py --repositories 10000 --jobs 1000000 [--keep DIR]
python benchmarks/report.py --repositories 500 --jobs 5000

--small mines the overview of so many small repositories, and sets the page's cost beside the mining's.

python benchmarks/report.py --small 300 [--keep DIR]
"""

import argparse
import heapq
import multiprocessing
import random
import re
import sys
import tempfile
from datetime import UTC, datetime
from operator import itemgetter
from pathlib import Path

from measure import REPOMINE, importing, kept_or_scratch, measure
from msgspec.structs import replace

from repomine.results import formats, manifest
from repomine.results.trace import TraceWriter
from repomine.scheduling import events as ev
from repomine.scheduling.model import Job, Worker

NAME = "example.org/owner/project-"
SLOTS = 8
FETCH_RATE = 2e6
MINE = """
import repomine as rm
rm.run(rm.study("overview", rm.repos("repos.txt")), "out", cache="cache", quiet=True)
"""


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


def write_small_repository(path: Path, chance: random.Random) -> None:
    """Some dozens of commits over a few years, by up to five people, with releases and dependencies."""
    people = chance.sample(range(100), chance.randint(1, 5))
    when = 1_500_000_000 + chance.randrange(100_000_000)
    modules: dict[str, str] = {}
    with importing(path) as stream:
        for number in range(1, chance.randint(10, 60)):
            when += chance.randrange(5_000_000)
            person = chance.choice(people)
            name = f"{chance.choice(['src', 'src/parts', 'tests'])}/module_{chance.randrange(4)}.py"
            function = f"def step_{number}(x):\n    if x > {chance.random()}:\n        return 1\n\n"
            modules[name] = modules.get(name, "") + function
            files = {name: modules[name], "requirements.txt": f"package-{people[0]}>={number // 10}\n"}
            text = f"commit refs/heads/main\nmark :{number}\n"
            text += f"committer Person {person} <{person}@example.org> {when} +0000\ndata 5\nWork\n"
            for file, content in files.items():
                text += f"M 644 inline {file}\ndata {len(content)}\n{content}\n"
            if number % 8 == 0:
                text += f"reset refs/tags/v1.{number // 8}.0\nfrom :{number}\n\n"
            stream.write(text.encode())


def compare_with_mining(folder: Path, repositories: int) -> None:
    chance = random.Random(0)
    paths = [folder / "repos" / f"project-{number}.git" for number in range(repositories)]
    for path in paths:
        write_small_repository(path, chance)
    (folder / "repos.txt").write_text("".join(f"{path}\n" for path in paths))
    mine = [sys.executable, "-c", MINE]
    report = [*REPOMINE, "report", "out"]
    mining = measure(mine, cwd=folder)
    page = measure(report, cwd=folder)
    measure(mine, cwd=folder)
    same_page = measure(report, cwd=folder)
    print(f"mining {repositories} repositories: {mining.cpu:.1f} CPU seconds, {mining.wall:.1f} s")
    for name, usage in ("the page", page), ("the page again, after a run that changed nothing", same_page):
        print(
            f"{name}: {usage.cpu:.1f} CPU seconds, {usage.wall:.1f} s; "
            f"of the mining, {usage.cpu / mining.cpu:.2f} by CPU "
            f"and {usage.wall / mining.wall:.2f} by the clock"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", nargs="*", type=Path, metavar="DIR")
    parser.add_argument("--repositories", type=int, default=10_000)
    parser.add_argument("--commits", type=int, default=500, help="of each repository")
    parser.add_argument("--jobs", type=int, default=1_000_000)
    parser.add_argument("--workers", type=int, default=100)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="a new folder for the made-up run")
    parser.add_argument("--small", type=int, metavar="N", help="mine so many small repositories")
    options = parser.parse_args()
    if options.small:
        with kept_or_scratch(options.keep) as folder:
            compare_with_mining(folder, options.small)
        return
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
