"""Every benchmark beside its peers, one after the other."""

import argparse
import shutil
import subprocess
import sys
import time
from pathlib import Path

SMALL, LARGE = ("pallets/flask", "psf/requests"), ("sphinx-doc/sphinx", "curl/curl")
CLONES = Path(__file__).absolute().parents[1] / "bench-clones"


def cloned(name):
    if not (folder := CLONES / f"{name.partition('/')[2]}.git").exists():
        url = f"https://github.com/{name}"
        subprocess.run(["git", "clone", "--bare", "--single-branch", url, folder], check=True)
    return folder


def commands(repos, full, thesis, mixed, peer):
    def sized(*options):
        return options * full

    large = repos or [*map(cloned, LARGE)]
    repos = repos or [*map(cloned, SMALL)]
    yield "index", *large
    yield "mining", *repos
    yield "overview", *repos
    yield "reading", *repos
    yield "history_studies", *repos
    yield "code_studies", *repos
    yield "functions", "lizard", *repos, "--every", 4
    yield "releases", *repos, "--commits", 20_000
    yield "people_and_defects", "speed", *repos
    yield "people_and_defects", "growth"
    yield "interfaces", *sized(large[0], "--list", 1000)
    yield "scale", "--scale", 1 if full else 0.1
    yield ("report",)
    yield ("trackers",)
    yield ("estimators",)
    many = sized("--seeds", 10, "--random", 300, "--mining", 40, "--jobs", 100_000)
    yield "lookahead", *filter(None, (thesis, mixed)), *many
    yield "thesis", *filter(None, [thesis])
    yield "simulator", *(("--peer", peer) if peer else ()), *sized("--jobs", 1_000_000, "--seeds", 20)
    yield "what_if", "cluster", *sized("--repositories", 72)
    yield "what_if", "slots", "changes", *(repo.resolve().as_uri() for repo in repos)
    yield "cluster", "placement", *(sorted(mixed.glob("*.toml")) if mixed else ())
    yield "cluster", "histories", *sized("--runs", 3)
    yield "cluster", "histories", "--seconds", 20, "--link", 500_000, *sized("--runs", 3)
    yield "cluster", "tiny"
    yield "cluster", "kills", *sized("--runs", 50)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("repos", nargs="*", type=Path, help=f"bare clones of Python projects, in place of {SMALL + LARGE}")
    add("--full", action="store_true", help="the largest inputs and more seeds, which take hours")
    add("--thesis", type=Path, metavar="FOLDER", help="the thesis's scenarios, in place of generated ones")
    add("--mixed", type=Path, metavar="FOLDER", help="scenarios of unequal workers, likewise")
    add("--peer", type=Path, metavar="FOLDER", help="the warehouse paper's simulator")
    given, failed = parser.parse_args(), []
    if not shutil.which("cloc"):
        sys.exit("One of the peers is cloc: install it first, as with `apt install cloc`.")
    for name, *arguments in commands(**vars(given)):
        print(f"\n== {name}", *arguments, flush=True)
        script, began = Path(__file__).with_name(f"{name}.py"), time.monotonic()
        if subprocess.run([sys.executable, script, *map(str, arguments)]).returncode:
            failed.append(name)
        print(f"That took {time.monotonic() - began:.0f} s.", flush=True)
    sys.exit(f"These failed: {', '.join(failed)}" if failed else 0)
