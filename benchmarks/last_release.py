"""Runs this tree and the last release on the same inputs, and names each figure that got worse.

    python benchmarks/last_release.py [REPOSITORY...] [--release VERSION] [--only STUDY]

The release comes from this project's history. It runs on the present libraries, and pip adds those that only
it needs. The inputs are a tiny repository, each bare clone that you give, and a list of tiny ones. A first
run has an empty cache, and a second has the first one's cache and a new folder. The two sides take turns, and
each one's best figure counts. Tables whose rows differ are named, since their study now does other work.
"""

import argparse
import compileall
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import duckdb
from interfaces import RUN, STUDIES, tiny
from measure import ALLOW_FAILURES, in_scratch, measure

from tests.earlier_releases import RELEASES, extract

ROOT = Path(__file__).resolve().parent.parent
NOISE = 1.1
"""A figure is worse if it is more than so many times the release's."""


class Side(NamedTuple):
    python: Path
    tree: Path
    folder: Path
    """Holds its cache and its tables."""
    has_rm_study: bool = True


def installed(release):
    tree = Path("release").resolve()
    if not extract(release, tree):
        sys.exit(f"This checkout lacks release {release}: run `git fetch --unshallow`.")
    environment = Path("environment").resolve()
    venv.create(environment, symlinks=True)
    libraries = Path(sysconfig.get_path("purelib", "venv", {"base": environment}))
    (libraries / "present.pth").write_text("\n".join(filter(is_library_folder, sys.path)))
    python = environment / "bin" / "python"
    subprocess.run([python, "-m", "pip", "install", "--quiet", tree], check=True)
    return Side(python=python, tree=tree, folder=Path("before").resolve(), has_rm_study=release != "0.1.0")


def is_library_folder(path):
    return path.endswith("-packages")


def has_study(side, study):
    command = [side.python, "-m", "repomine", "run", study, "--help"]
    return subprocess.run(command, capture_output=True).returncode == 0


def study_figures(study, listing, side):
    shutil.rmtree(side.folder, ignore_errors=True)
    side.folder.mkdir()
    command = [side.python, "-m", "repomine", "run", study, listing, "--cache", "cache", "--quiet"]
    first = measure([*command, "--out", "first"], ALLOW_FAILURES, cwd=side.folder)
    second = measure([*command, "--out", "second"], ALLOW_FAILURES, cwd=side.folder)
    figures = {
        "first, CPU s": first.cpu,
        "second, CPU s": second.cpu,
        "largest process, MB": first.megabytes,
    }
    if side.has_rm_study:
        shutil.rmtree(side.folder / "cache")
        figures["rm.run, CPU s"] = measure([side.python, "-c", RUN, study, listing], cwd=side.folder).cpu
    return figures


def job_figures(jobs, side):
    """Each side runs its own script, which uses its private names."""
    command = [side.python, side.tree / "benchmarks" / "cluster.py", "tiny", "--jobs", str(jobs)]
    printed = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    rate = re.search(r"([\d,]+) a second", printed)[1]
    return {"ms for each": 1000 / float(rate.replace(",", ""))}


def differing_tables(before, now):
    """Of the release's tables, by the columns that both sides have."""
    names = []
    for old_file in sorted(before.folder.glob("first/*.parquet")):
        new_file = now.folder / "first" / old_file.name
        if not (new_file.exists() and same_rows(old_file, new_file)):
            names.append(old_file.stem)
    return names


def same_rows(old_file, new_file):
    old = duckdb.read_parquet(str(old_file))
    new = duckdb.read_parquet(str(new_file))
    shared = ", ".join(f'"{column}"::VARCHAR' for column in old.columns if column in new.columns)
    return len(old) == len(new) and len(old.select(shared).except_(new.select(shared))) == 0


def compare(case, figures_of, before, now, repeats):
    """Print each figure of a case, and give the lines of those that got worse."""
    samples = {before: defaultdict(list), now: defaultdict(list)}
    for _ in range(repeats):
        for side in (before, now):
            for figure, value in figures_of(side).items():
                samples[side][figure].append(value)
    worse = []
    for figure in samples[before]:
        old = min(samples[before][figure])
        new = min(samples[now][figure])
        line = f"{case}, {figure}: {new:.2f} against {old:.2f}, {new / old:.2f} times"
        print(line, flush=True)
        if new > NOISE * old:
            worse.append(line)
    return worse


def compare_studies(inputs, before, now, options):
    studies = [study for study in options.only or STUDIES if has_study(before, study)]
    listing = Path("list.txt").resolve()
    worse = []
    for title, sources in inputs.items():
        listing.write_text("".join(f"{source}\n" for source in sources))
        for study in studies:
            case = f"{study} on {title}"
            lines = compare(case, partial(study_figures, study, listing), before, now, options.repeats)
            differing = ", ".join(differing_tables(before, now))
            if differing:
                print(f"{case}: other rows in {differing}")
                lines = [f"{line} (with other rows)" for line in lines]
            worse += lines
    return worse


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add = parser.add_argument
    add("repos", nargs="*", type=lambda path: Path(path).resolve())
    add("--release", choices=RELEASES, default=list(RELEASES)[-1])
    add("--only", action="append", choices=STUDIES, metavar="STUDY", help="repeat it for more")
    add("--list", type=int, default=50, help="how many repositories the list has")
    add("--jobs", type=int, default=10_000, help="that read nothing, on two workers; 0 skips them")
    add("--repeats", type=int, default=2)
    options = parser.parse_args()
    compileall.compile_dir(ROOT / "src", quiet=1)  # As pip does for the release.
    with in_scratch():
        before = installed(options.release)
        now = Side(python=Path(sys.executable), tree=ROOT, folder=Path("now").resolve())
        tiny_repos = [tiny(f"r{number}", salt=number) for number in range(options.list)]
        inputs = {
            "ten commits": tiny_repos[:1],
            **{repo.name: [repo] for repo in options.repos},
            f"a list of {options.list:,}": tiny_repos,
        }
        worse = compare_studies(inputs, before, now, options)
        if options.jobs:
            case = f"{options.jobs:,} jobs that read nothing"
            worse += compare(case, partial(job_figures, options.jobs), before, now, options.repeats)
    print(f"\nOver {NOISE} times the figure of {options.release}:")
    for line in worse or ["nothing"]:
        print(f"  {line}")


if __name__ == "__main__":
    main()
