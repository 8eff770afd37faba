"""What the forge's sizes are worth to a real run from a plain list of addresses.

A server on loopback plays GitHub. It answers after 0.3 s, with sizes that are about 1.6 times our clones' and
off by a further 30% each. The repositories are those of the thesis's workload `all_diff_small`, a thousand
times smaller, in the random order of each seed. The task sleeps for a time in step with the bytes, so that
the machine's cores do not count, and the link could fetch everything in a quarter of that time. Each list is
mined into an empty cache, without a token and with one.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from random import Random
from statistics import geometric_mean

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from measure import SEALED, kept_or_scratch, study_command

from repomine.simulation.scenarios.generator import generated
from repomine.simulation.scenarios.schema import Generate
from tests.repos import Repository
from tests.sources.forges.size_server import SizeServer

CLIENT = {"GIT_HTTP_USER_AGENT": "laptop"}
STUDY = """
import time
from collections.abc import Iterator
from dataclasses import dataclass
import repomine as rm

@dataclass
class Row:
    size: int

def work(repo: rm.Repo) -> Iterator[Row]:
    size = sum(len(file.data) for file in repo.files())
    time.sleep(size / {rate})
    yield Row(size)

def study(repos: rm.Repos) -> rm.Tables:
    return {{"rows": repos.each(work)}}
"""


def serve(server, seed, count):
    """Make the repositories, and give their sizes by address."""
    random = Random(seed)
    sizes = {}
    for row in generated(Generate("all_diff_small", count, seed)):
        path = f"seed{seed}/{row.resource}"
        size = round(row.bytes / 1000)
        repo = Repository(server.root / path)
        repo.commit({"data": random.randbytes(size)})
        server.sizes[path] = size * 1.6 * random.lognormvariate(0, 0.3)
        sizes[server.url(path)] = size
    return sizes


def mine(folder, name, environment, slots):
    """The seconds from the run's first event to its last, and its table."""
    out = folder / name
    arguments = folder / "list.txt", "--slots", slots, "--format", "jsonl"
    command = study_command(folder / "study.py", *arguments, out=out, cache=folder / f"{name}-cache")
    without_tokens = {key: value for key, value in SEALED.items() if "TOKEN" not in key}
    subprocess.run(map(str, command), env=without_tokens | CLIENT | environment, check=True)
    manifest = json.loads((out / "manifest.json").read_text())
    return manifest["metrics"]["makespan"], (out / "rows.jsonl").read_bytes()


def compare(folder, server, seed, options):
    sizes = serve(server, seed, options.repositories)
    rate = sum(sizes.values()) / options.slots / options.seconds
    (folder / "study.py").write_text(STUDY.format(rate=rate))
    (folder / "list.txt").write_text("\n".join(sizes))
    server.rates["laptop"] = 4 * sum(sizes.values()) / options.seconds
    server.requests.clear()
    plain, plain_rows = mine(folder, f"plain-{seed}", {}, options.slots)
    assert not server.questions, "the forge was asked without a token"
    told, told_rows = mine(folder, f"told-{seed}", server.as_github, options.slots)
    assert told_rows == plain_rows, "the tables differ"
    bound = max(options.seconds, max(sizes.values()) / rate)
    print(f"{seed:4}{bound:9.1f}{plain:12.1f}{told:12.1f}{len(server.questions):10}", flush=True)
    return told / plain


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--seeds", type=int, default=1)
    add("--repositories", type=int, default=40)
    add("--slots", type=int, default=6)
    add("--seconds", type=float, default=14, help="the work of each slot, if it were shared equally")
    add("--keep", type=Path, metavar="DIR", help="leave the runs in this new folder")
    options = parser.parse_args()
    print(f"{'seed':4}{'bound':>9}{'no token':>12}{'with sizes':>12}{'requests':>10}")
    with kept_or_scratch(options.keep) as folder, SizeServer(folder / "served") as server:
        server.delay = 0.3
        ratios = [compare(folder, server, seed, options) for seed in range(options.seeds)]
    print(f"With sizes a run takes {geometric_mean(ratios):.2f} of the time, and its table is the same.")


if __name__ == "__main__":
    main()
