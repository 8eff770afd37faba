"""The closing words of a run."""

from repomine.formatting import count, duration, printable, size
from repomine.results.manifest import Reuse
from repomine.results.tables import Results

_EXAMPLES = 3
_LONGEST_LINE = 400


def of(results: Results, seconds: float, files: bool) -> str:
    """`files` says whether the tables are in a folder of the user's."""
    record = results.manifest
    lines = [_headline(results, seconds)]
    if record.work and files:
        lines.append(_work(record.work))
    addressed = [f"{repo.name} at {repo.addressed}" for repo in record.repositories if repo.addressed]
    if addressed:
        lines.append(f"Mined where the address points, with all folders: {_first_few(addressed)}.")
    local = [repo for repo in record.repositories if not repo.addressed]
    branches = [f"{repo.name} at {repo.branch}" for repo in local if repo.branch]
    if branches:
        lines.append(f"Mined at the branch that is checked out: {_first_few(branches)}.")
    if record.mixed:
        lines.append(f"Rows were kept across a change of {_first_few(record.mixed)}.")
    if files:
        lines += _tables(results)
    if len(results.failures):
        lines.append(of_failures(results, _advice(results) if files else ":"))
    if record.gaps:
        lines.append(f"The search missed some repositories: see `gaps` in {results.path / 'manifest.json'}.")
    return printable("\n".join(lines))


def of_failures(results: Results, advice: str) -> str:
    lines = [count(len(results.failures), "failure") + advice]
    examples = results.sql(
        "SELECT DISTINCT ON (reason) repo, commit, path, step, reason FROM failures"
        f" ORDER BY lasting, repo, commit, path, step, reason LIMIT {_EXAMPLES}"
    )
    for repo, commit, path, step, reason in examples.fetchall():
        where = " ".join(filter(None, [repo, commit and commit[:10], path]))
        lines.append(f"  {where} [{step}] {reason}".replace("\n", " ")[:_LONGEST_LINE])
    return printable("\n".join(lines))


def _headline(results: Results, seconds: float) -> str:
    metrics = results.manifest.metrics
    listed = len(results.manifest.repositories)
    repositories = count(listed, "repository", "repositories")
    if len(results.failures):
        lost = results.sql("SELECT DISTINCT repo FROM failures WHERE step = 'repository'").fetchall()
        if lost:
            repositories = f"{listed - len(lost):,} of {repositories}"
    return (
        f"Mined {repositories} in {duration(seconds)}: {size(metrics['bytes_fetched'])} fetched, "
        f"{count(metrics['cache_misses'], 'cache miss', 'cache misses')}, "
        f"slots {metrics['utilisation']:.0%} busy."
    )


def _work(work: Reuse) -> str:
    said = f"Repositories: {work.repositories_mined:,} mined now, {work.repositories_reused:,} reused whole."
    if work.calls_made or work.calls_reused:
        return f"{said} Calls of tasks: {work.calls_made:,} made, {work.calls_reused:,} reused."
    if work.commits_mined or work.commits_reused:
        return f"{said} Commits: {work.commits_mined:,} mined now, {work.commits_reused:,} reused."
    return said


def _tables(results: Results) -> list[str]:
    rows = {str(results.path / table.file): table.rows for table in results.manifest.tables.values()}
    width = max(map(len, rows))
    return [f"  {path:<{width}}  {count(number, 'row', 'rows')}" for path, number in rows.items()]


def _advice(results: Results) -> str:
    to_retry = results.failures_to_retry
    if not to_retry:
        return ", which another run would not mend; the rest is written."
    if to_retry == len(results.failures):
        return "; the rest is written. Run it again to retry."
    return f"; the rest is written. Run it again to retry {to_retry:,} of them. The others are lasting."


def _first_few(names: list[str]) -> str:
    shown = ", ".join(names[:_EXAMPLES])
    if len(names) > _EXAMPLES:
        return f"{shown}, and {len(names) - _EXAMPLES:,} more in the manifest"
    return shown
