"""`diffs` in multiples of what git needs for `log --numstat -M`, and its memory on a huge file.

    python benchmarks/diffs.py REPOSITORY... [--origins] [--lines N]

Each run starts with an empty cache. Its rows are counted, and compared with the table of `changes`.
"""

import argparse
from pathlib import Path

from measure import importing, in_scratch, measure, study_command

import repomine as rm

DISAGREEMENTS = """
    SELECT count(*)
    FROM 'changes/changes.parquet'
    FULL JOIN (
        SELECT commit, path,
            count(*) FILTER (event = 'added') AS rows_added,
            count(*) FILTER (event = 'deleted') AS rows_deleted
        FROM diffs GROUP BY ALL) USING (commit, path)
    WHERE coalesce(added, 0) <> coalesce(rows_added, 0) OR coalesce(deleted, 0) <> coalesce(rows_deleted, 0)
"""


def run(study, repo, *options):
    """Its usage and its results."""
    name = "".join([study, *options])
    usage = measure(study_command(study, repo, *options, out=name, cache=f"cache-{name}"))
    return usage, rm.load(name)


def speed(repo, variants):
    unit = measure(["git", "-C", repo, "log", "--numstat", "-M", "-z", "--format="]).cpu
    usage, _ = run("changes", repo)
    print(f"{repo.name}: G is {unit:.1f} CPU s, and changes takes {usage.cpu / unit:.2f} G", flush=True)
    for options in variants:
        usage, results = run("diffs", repo, *options)
        assert results.sql(DISAGREEMENTS).fetchall() == [(0,)]
        print(
            f"  diffs {' '.join(options):<10}{usage.cpu / unit:5.2f} G, {len(results['diffs']):,} rows, "
            f"{usage.megabytes:.0f} MB",
            flush=True,
        )


def write_huge_file(repo, lines):
    """One commit adds a file of so many lines, and the next deletes it."""
    content = b"".join(b"value %d\n" % number for number in range(lines))
    heading = b"commit refs/heads/main\ncommitter Ann <ann@example.org> 1600000000 +0000\ndata 0\n"
    with importing(repo) as stream:
        stream.write(heading + b"M 100644 inline huge\ndata %d\n%s\n" % (len(content), content))
        stream.write(heading + b"D huge\n")
    return len(content)


def memory(lines, variants):
    repo = Path("huge.git").resolve()
    size = write_huge_file(repo, lines)
    print(f"A file of {lines:,} lines and {size / 1e6:.0f} MB comes and goes")
    for options in variants:
        usage, results = run("diffs", repo, *options)
        assert len(results["diffs"]) == 2 * lines
        print(f"  diffs {' '.join(options):<10}{usage.cpu:5.1f} CPU s, {usage.megabytes:.0f} MB", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("repos", nargs="*", type=Path, help="local clones")
    parser.add_argument("--origins", action="store_true", help="also measure with --origins")
    parser.add_argument("--lines", type=int, action="append", default=[], help="of a generated file")
    options = parser.parse_args()
    variants = [(), ("--origins",)] if options.origins else [()]
    for repo in [repo.resolve() for repo in options.repos]:
        with in_scratch():
            speed(repo, variants)
    for lines in options.lines:
        with in_scratch():
            memory(lines, variants)


if __name__ == "__main__":
    main()
