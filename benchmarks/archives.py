"""Archives as resources: the policies on sets of images, and the making of a commit beside tar and git.

python benchmarks/archives.py policies [--archives N] [--megabytes N] [--seeds N]
python benchmarks/archives.py commit [CLONE...] [--megabytes N]
"""

import argparse
import json
import os
import random
import shutil
import struct
import sys
import time
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from measure import git, git_text, kept_or_scratch, measure, median

import repomine as rm
from repomine.cache.folder import Cache
from tests.archives import ArchiveServer, tar, zipped
from tests.team import Team

SIDE = 256
"""Of each image, in grey pixels."""
POLICIES = ("lookahead", "bidding", "pull")


class Machine(NamedTuple):
    work: float
    link: float
    """Both in bytes a second."""


MACHINES = {
    "ann": Machine(work=8e6, link=3e6),
    "bo": Machine(work=3e6, link=6e6),
    "cy": Machine(work=1e6, link=0.6e6),
}


def png(pixels):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = struct.pack(">IIBBBBB", SIDE, SIDE, 8, 0, 0, 0, 0)
    lines = b"".join(b"\0" + pixels[start : start + SIDE] for start in range(0, len(pixels), SIDE))
    parts = [chunk(b"IHDR", header), chunk(b"IDAT", zlib.compress(lines, 0)), chunk(b"IEND", b"")]
    return b"\x89PNG\r\n\x1a\n" + b"".join(parts)


def images(chance, size):
    """The pixels of about `size` bytes of noise, by path."""
    count = max(1, round(size / SIDE**2))
    return {f"images/{number}.png": chance.randbytes(SIDE**2) for number in range(count)}


@dataclass
class Level:
    pixels: int


def counting(grey):
    """A task that counts the pixels of one grey, and takes as long as its machine's speed asks."""

    def count(repo: rm.Repo) -> Iterator[Level]:
        began = time.monotonic()
        size = 0
        pixels = 0
        for file in repo.files("*.png"):
            size += len(file.data)
            pixels += zlib.decompress(file.data[41:-16]).count(grey)
        time.sleep(max(0, began + size / float(os.environ["WORK_RATE"]) - time.monotonic()))
        yield Level(pixels)

    return count


def serve_sets(server, seed, options):
    """Zips and tars in turn, of very unequal sizes. Gives the pixels in each, by address."""
    chance = random.Random(seed)
    weights = [chance.lognormvariate(0, 1) for _ in range(options.archives)]
    pixels = {}
    for number, weight in enumerate(weights):
        drawn = images(chance, options.megabytes * 1e6 * weight / sum(weights))
        files = {path: png(image) for path, image in drawn.items()}
        if number % 2:
            url = server.put(f"{seed}/{number}.tar", tar(files))
        else:
            url = server.put(f"{seed}/{number}.zip", zipped(files, compression=zipfile.ZIP_STORED))
        pixels[url] = b"".join(drawn.values())
    return pixels


def policies(folder, options):
    """A first task on empty caches, and then another one on the same archives. Nothing is declared."""
    seconds = defaultdict(list)
    megabytes = defaultdict(list)
    with ArchiveServer() as server, Team(folder / "team") as team:
        for name, machine in MACHINES.items():
            team.launch(name, environment={"WORK_RATE": str(machine.work)})
            server.rates[name] = machine.link
        for worker in team.workers.values():
            worker.says("Joined")
        for seed in range(options.seeds):
            server.files.clear()
            pixels = serve_sets(server, seed, options)
            for policy in POLICIES:
                for name in MACHINES:
                    Cache(team.cache(name)).shrink(0, set())
                for grey, task in enumerate(("first", "second"), 1):
                    server.sent.clear()
                    out = folder / f"{policy}-{seed}-{task}"
                    tables = {"levels": rm.repos(*pixels).each(counting(grey))}
                    cache = folder / f"cache-{policy}-{seed}"
                    results = rm.run(tables, out, cluster=team.file, cache=cache, policy=policy, quiet=True)
                    found = {f"http://{row['repo']}": row["pixels"] for row in results["levels"]}
                    assert found == {url: image.count(grey) for url, image in pixels.items()}, "wrong rows"
                    metrics = json.loads((out / "manifest.json").read_text())["metrics"]
                    seconds[policy, task].append(metrics["makespan"])
                    megabytes[policy, task].append(server.sent.total() / 1e6)
    print(f"{options.archives} archives, {options.megabytes:g} MB, mean of {options.seeds} seeds")
    print(f"{'':12}{'first task':>22}{'second task':>22}")
    for policy in POLICIES:
        cells = [
            f"{fmean(seconds[policy, task]):9.1f} s{fmean(megabytes[policy, task]):8.1f} MB"
            for task in ("first", "second")
        ]
        print(f"{policy:12}{''.join(cells)}")


OPEN = "import sys, repomine as rm; print(rm.open(sys.argv[1], cache=sys.argv[2]).branches['main'])"
BY_HAND = (
    'git init -q "$1" && cd "$1" && tar xf "$0" --strip-components=1 && '
    "echo '* -text -ident -working-tree-encoding' > .git/info/attributes && git add -Af && "
    "git -c user.name=Ann -c user.email=ann@example.org -c gc.auto=0 commit -qm Archive"
)


def compare_commit(archive, folder):
    ours = []
    theirs = []
    for _ in range(3):
        for made in ("cache", "by hand"):
            shutil.rmtree(folder / made, ignore_errors=True)
        with (folder / "id").open("w") as printed:
            ours.append(measure([sys.executable, "-c", OPEN, archive, folder / "cache"], stdout=printed))
        theirs.append(measure(["sh", "-c", BY_HAND, archive, folder / "by hand"]))
    (clone,) = folder.glob("cache/clones/*/*.git")
    tree = git_text(clone, "rev-parse", (folder / "id").read_text().strip() + "^{tree}")
    assert tree == git_text(folder / "by hand", "rev-parse", "HEAD^{tree}"), "the trees differ"
    our = median(ours)
    their = median(theirs)
    print(
        f"{archive.name}, {archive.stat().st_size / 1e6:.0f} MB: {our.cpu:.2f} s of CPU in "
        f"{our.megabytes:.0f} MB; tar and git {their.cpu:.2f} s, {their.cpu / our.cpu:.1f} times as long",
        flush=True,
    )


def commit(folder, options):
    """`rm.open` on an archive, with Python's start, beside `tar x`, `git add` and `git commit`."""
    for clone in options.clones:
        archive = folder / f"{clone.stem}.tar.gz"
        git(clone, "archive", "--prefix=top/", "-o", archive, "HEAD")
        compare_commit(archive, folder)
    drawn = images(random.Random(0), options.megabytes * 1e6)
    (folder / "images.tar").write_bytes(tar({path: png(image) for path, image in drawn.items()}))
    compare_commit(folder / "images.tar", folder)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parts = parser.add_subparsers(required=True)

    part = parts.add_parser("policies", description=policies.__doc__)
    part.set_defaults(part=policies)
    part.add_argument("--archives", type=int, default=12)
    part.add_argument("--megabytes", type=float, default=10, help="of all archives together")
    part.add_argument("--seeds", type=int, default=1)

    part = parts.add_parser("commit", description=commit.__doc__)
    part.set_defaults(part=commit)
    part.add_argument("clones", nargs="*", type=Path, help="whose tips are packed too")
    part.add_argument("--megabytes", type=float, default=100, help="of the images")

    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave the runs in this new folder")
    options = parser.parse_args()
    with kept_or_scratch(options.keep) as folder:
        options.part(folder, options)


if __name__ == "__main__":
    main()
