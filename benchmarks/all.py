"""Every benchmark beside its peers, one after the other."""

import argparse
import subprocess
import sys
import time
from pathlib import Path

SMALL = ("pallets/flask", "psf/requests")
LARGE = ("sphinx-doc/sphinx", "curl/curl")
CLONES = Path(__file__).absolute().parents[1] / "bench-clones"


def cloned(name):
    _, project = name.split("/")
    folder = CLONES / f"{project}.git"
    if not folder.exists():
        url = f"https://github.com/{name}"
        subprocess.run(["git", "clone", "--bare", "--single-branch", url, folder], check=True)
    return folder


def commands(options):
    """Each script's name, followed by its arguments."""

    def if_full(*arguments):
        return arguments if options.full else ()

    large = options.repos or [cloned(name) for name in LARGE]
    small = options.repos or [cloned(name) for name in SMALL]
    thesis = [options.thesis] if options.thesis else []
    mixed = [options.mixed] if options.mixed else []
    mixed_files = sorted(options.mixed.glob("*.toml")) if options.mixed else []
    peer = ["--peer", options.peer] if options.peer else []
    more_scenarios = if_full("--seeds", 10, "--random", 300, "--mining", 40, "--jobs", 100_000)
    return [
        ["index", *large],
        ["diffs", *large],
        ["diffs", "--origins", "--lines", 1_000_000, "--lines", 4_000_000],
        ["cores", *(large if options.full else small)],
        ["moves", "agreement", *small],
        ["moves", "cost", *small],
        ["moves", "growth"],
        ["mining", *small],
        ["overview", *small],
        ["reading", *small],
        ["history_studies", *small],
        ["code_studies", *small],
        ["functions", "lizard", *small],
        ["functions", "versions", *small, "--every", 4],
        ["releases", *small, "--commits", 20_000],
        ["people_and_defects", "speed", *small],
        ["people_and_defects", "growth"],
        ["people_and_defects", "identities", *large],
        ["interfaces", *if_full(large[0], "--list", 1000)],
        ["scale", "--scale", 1 if options.full else 0.1],
        ["commands", *if_full("--items", 50_000, "--repeats", 3)],
        ["report"],
        ["report", "--small", 300],
        ["trackers"],
        ["estimators"],
        ["lookahead", *thesis, *mixed, *more_scenarios],
        ["worst_cases", *if_full("--scenarios", 1000)],
        ["sizes"],
        ["thesis", *thesis],
        ["simulator", *peer, *if_full("--jobs", 1_000_000, "--seeds", 20)],
        ["what_if", "cluster", *if_full("--repositories", 72)],
        ["what_if", "slots", "changes", *(repo.resolve().as_uri() for repo in small)],
        ["cluster", "placement", *mixed_files],
        ["cluster", "histories", *if_full("--runs", 3)],
        ["cluster", "histories", "--seconds", 20, "--link", 500_000, *if_full("--runs", 3)],
        ["archives", "policies", *if_full("--archives", 18, "--megabytes", 30, "--seeds", 5)],
        ["archives", "commit", *large, *if_full("--megabytes", 1000)],
        ["cluster", "tiny"],
        ["cluster", "kills", *if_full("--runs", 50)],
        ["last_release", small[0], *if_full(*small[1:], "--list", 200, "--repeats", 3)],
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("repos", nargs="*", type=Path, help=f"bare clones of Python projects, in place of {SMALL + LARGE}")
    add("--full", action="store_true", help="the largest inputs and more seeds, which take hours")
    add("--thesis", type=Path, metavar="FOLDER", help="the thesis's scenarios, in place of generated ones")
    add("--mixed", type=Path, metavar="FOLDER", help="scenarios of unequal workers, likewise")
    add("--peer", type=Path, metavar="FOLDER", help="the warehouse paper's simulator")
    options = parser.parse_args()
    failed = []
    for name, *arguments in commands(options):
        print(f"\n== {name}", *arguments, flush=True)
        script = Path(__file__).with_name(f"{name}.py")
        began = time.monotonic()
        if subprocess.run([sys.executable, script, *map(str, arguments)]).returncode:
            failed.append(name)
        print(f"That took {time.monotonic() - began:.0f} s.", flush=True)
    if failed:
        sys.exit(f"These failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
