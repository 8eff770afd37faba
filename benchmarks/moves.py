"""Compares blame that follows moves with `git blame -w -M -C`, and measures what following them costs.

    python benchmarks/moves.py agreement REPOSITORY[:FOLDER]...
    python benchmarks/moves.py cost REPOSITORY...
    python benchmarks/moves.py growth

`agreement` is the share of the tip's lines for which both name the same commit. Git gets the project's
`.git-blame-ignore-revs`. `cost` is the CPU time of `survival` less that of `survival --plain`, from an empty
cache and from a full one, in G: the time of `git log --numstat -M`.
"""

import re
import sys
import tempfile
from pathlib import Path

from measure import git, git_text, importing, in_scratch, measure, median, study_command

import repomine as rm

RUNS = 3
IGNORE_FILE = ".git-blame-ignore-revs"


def new_folder():
    return tempfile.mkdtemp(dir=".")


def ignore_options(repo):
    if not git(repo, "ls-tree", "HEAD", IGNORE_FILE):
        return []
    listed = re.findall(r"(?m)^[0-9a-f]{40}", git_text(repo, "show", f"HEAD:{IGNORE_FILE}"))
    known = set(git_text(repo, "rev-list", "HEAD").split())
    return [f"--ignore-rev={commit}" for commit in listed if commit in known]


def blamed_by_git(repo, path, options):
    answer = git(repo, "blame", "--porcelain", "-w", "-M", "-C", *options, "HEAD", "--", path)
    return [commit.decode() for commit in re.findall(rb"(?m)^([0-9a-f]{40}) \d+ \d+", answer)]


def agreement(*places):
    for place in places:
        repo, _, folder = place.partition(":")
        options = ignore_options(repo)
        with rm.open(repo, cache=new_folder()) as opened:
            tip = opened.tip
            (alive,) = opened.alive([tip], bool, f"{folder}/**" if folder else None, by_file=True)
            expected = {path: blamed_by_git(repo, path, options) for path in alive.files}
            shares = []
            for moves in (True, False):
                answers = opened.blame([(tip.commit, path, None) for path in expected], moves=moves)
                same = 0
                for commits, lines in zip(expected.values(), answers, strict=True):
                    same += sum(line.commit.id == commit for line, commit in zip(lines, commits, strict=True))
                shares.append(same / alive.lines.total())
        with_moves, plain = shares
        print(
            f"{Path(place).name}: {alive.lines.total():,} lines, {with_moves:.1%}; plain {plain:.1%}",
            flush=True,
        )


def first_and_second(repo, *flags):
    """The cost of both studies, and the size of each snapshot."""
    cache = new_folder()
    out = new_folder()
    first = measure(study_command("survival", repo, *flags, out=out, cache=cache))
    second = measure(
        study_command("survival", repo, "--clock=committer", *flags, out=new_folder(), cache=cache)
    )
    sizes = {}
    for row in rm.load(out)["by_year"]:
        sizes[row["period"]] = sizes.get(row["period"], 0) + row["lines"]
    return first, second, sizes


def cost(*repos):
    for repo in repos:
        git_runs = []
        usages = {"first": [], "second": [], "first plain": [], "second plain": []}
        for _ in range(RUNS):
            git_runs.append(measure(["git", "-C", repo, "log", "--numstat", "-M"]))
            first, second, sizes = first_and_second(repo)
            first_plain, second_plain, plain_sizes = first_and_second(repo, "--plain")
            assert sizes == plain_sizes, "following moves changed the number of lines"
            for runs, usage in zip(usages.values(), (first, second, first_plain, second_plain), strict=True):
                runs.append(usage)
        git_cpu = median(git_runs).cpu
        print(f"{Path(repo).name}: G is {git_cpu:.1f} CPU s", flush=True)
        for study in ("first", "second"):
            with_moves = median(usages[study])
            plain = median(usages[f"{study} plain"])
            added = (with_moves.cpu - plain.cpu) / git_cpu
            print(
                f"  {study}: adds {added:.2f} G to {plain.cpu / git_cpu:.2f} G;"
                f" {with_moves.megabytes:.0f} MB against {plain.megabytes:.0f}",
                flush=True,
            )


def write_history(path, commits):
    """`commits` gives the contents that each commit writes, by path."""
    with importing(path) as stream:
        for number, files in enumerate(commits):
            stream.write(
                b"commit refs/heads/main\ncommitter A <a@x.org> %d +0000\ndata 0\n" % (10**9 + number)
            )
            for name, lines in files.items():
                content = "".join(lines).encode()
                stream.write(b"M 100644 inline %s\ndata %d\n%s\n" % (name.encode(), len(content), content))


def repeated_lines(size):
    """A file of a few lines, over and over, moves to another in a different rhythm."""
    lines = [f"value = look_up(table, {number})\n" for number in range(7)]
    yield {"a": [lines[number % 7] for number in range(size)], "b": ["start\n"]}
    yield {"a": ["end\n"], "b": [lines[number * number % 7] for number in range(size)]}


def wandering_blocks(size):
    """Every commit moves ten lines from one of a hundred files to another."""
    files = {
        f"f{file}": [f"value_{file}_{line} = look_up(table)\n" for line in range(500)] for file in range(100)
    }
    yield files
    for number in range(size):
        giver = f"f{number % 100}"
        taker = f"f{(number * 37 + 1) % 100}"
        files[taker] += files[giver][:10]
        del files[giver][:10]
        yield {giver: files[giver], taker: files[taker]}


def growth():
    for shape, sizes in [(repeated_lines, (20_000, 200_000)), (wandering_blocks, (2000, 20_000))]:
        for size in sizes:
            repo = Path(f"{shape.__name__}-{size}").resolve()
            write_history(repo, shape(size))
            usage = measure(
                study_command("survival", repo, "--every=tip", out=new_folder(), cache=new_folder())
            )
            print(f"{repo.name}: {usage.cpu:.1f} CPU s, {usage.megabytes:.0f} MB", flush=True)


PARTS = {"agreement": agreement, "cost": cost, "growth": growth}

if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in PARTS:
        raise SystemExit(__doc__)
    _, part, *arguments = sys.argv
    repositories = [str(Path(argument).absolute()) for argument in arguments]
    with in_scratch():
        PARTS[part](*repositories)
