"""The packages that repositories declare, and how often they occur together."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import repomine as rm

from .commit_events import DependencyEvent, dependency_events
from .declarations import DeclaredDependency, dependencies_in
from .only import wanted_packages
from .usage import IS_USED

# NuGet ignores letter case, and people spell its names in several ways.
USED = f"""
WITH used AS (
    SELECT DISTINCT repo, ecosystem,
        min(package) OVER (PARTITION BY ecosystem, if(ecosystem = 'nuget', lower(package), package))
            AS package
    FROM declared WHERE {IS_USED}
)"""
PACKAGES = f"""{USED}
SELECT ecosystem, package, count(*) AS repos FROM used GROUP BY ALL ORDER BY repos DESC, ecosystem, package
"""
# A pair occurs no more often than either of its packages, so rare ones need not be paired at all.
TOGETHER = f"""{USED},
common AS (SELECT * FROM used QUALIFY count(*) OVER (PARTITION BY ecosystem, package) >= ?)
SELECT a.ecosystem AS ecosystem_a, a.package AS package_a, b.ecosystem AS ecosystem_b, b.package AS package_b,
    count(*) AS repos
FROM common a JOIN common b ON a.repo = b.repo AND (a.ecosystem, a.package) < (b.ecosystem, b.package)
GROUP BY ALL HAVING repos >= ? ORDER BY repos DESC, ecosystem_a, package_a, ecosystem_b, package_b
"""
UNMATCHED = """
SELECT DISTINCT package FROM (SELECT unnest(?::VARCHAR[]) AS package, unnest(?::VARCHAR[]) AS canonical)
WHERE canonical NOT IN (
    SELECT regexp_replace(lower(package), '[-_.]+', '-', 'g') FROM declared WHERE package IS NOT NULL)
ORDER BY package
"""


def declared_in(snapshots: rm.Snapshots, options: rm.PathOptions) -> rm.Rows:
    """The table `dependencies`, for any snapshots."""
    rows: rm.Rows = snapshots.each(partial(declared, options))
    return rows


@rm.task(reads="files")
def declared(options: rm.PathOptions, snapshot: rm.Snapshot) -> Iterator[DeclaredDependency | rm.Failure]:
    yield from dependencies_in(snapshot, options)


@rm.task(cheap=True)
def events(options: rm.PathOptions, commit: rm.Commit) -> Iterator[DependencyEvent | rm.Failure]:
    yield from dependency_events(commit, options)


@rm.task(cheap=True)
def wanted(names: frozenset[str], scopes: tuple[str, ...], row: DeclaredDependency | DependencyEvent) -> bool:
    if names and rm.canonical_package(row.package or "") not in names:
        return False
    return not scopes or row.scope in scopes


def study(
    repos: rm.Repos,
    only: Path | None = None,
    scope: tuple[rm.DependencyScope, ...] = (),
    min_repos: int = 1,
    options: rm.PathOptions = rm.PathOptions(),
    history: bool = False,
) -> rm.Tables:
    """The packages that repositories depend on, in eight ecosystems, and how often they occur together.

    only: a file that lists the packages to keep, one to a line or in a column `package`, or a
        requirements file. Those that match nothing are in the table `unmatched`.
    scope: keep only dependencies of this kind.
    min_repos: leave pairs that fewer repositories share out of `together`.
    history: also give `events`: each declaration added, changed, moved or removed on the first-parent line.
    """
    names = wanted_packages(only) if only else []
    canonical_names = [rm.canonical_package(name) for name in names]
    rows = declared_in(repos.tip(), options)
    changes = repos.commits(first_parent=True).each(partial(events, options))
    if names or scope:
        keeps = partial(wanted, frozenset(canonical_names), scope)
        rows = rows.where(keeps)
        changes = changes.where(keeps)
    tables: dict[str, Any] = {
        "dependencies": rows,
        "packages": rm.sql(PACKAGES, declared=rows),
        "together": rm.sql(TOGETHER, min_repos, min_repos, declared=rows),
    }
    if names:
        tables["unmatched"] = rm.sql(UNMATCHED, names, canonical_names, declared=rows)
    if history:
        tables["events"] = changes
    return tables
