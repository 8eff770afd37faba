"""The table `listed`, which a run gets beside its own when it starts from a list of commits.

It has the list's rows in their order, joined by the beginning of each id with the commits that were found.
"""

from collections.abc import Collection
from typing import Any, NamedTuple

import msgspec

from repomine.errors import UsageError
from repomine.sources.pins import ListedRow, ListedTable
from repomine.sources.source import CommitList
from repomine.workflow import plan as planning
from repomine.workflow import streams
from repomine.workflow.columns import quote

NAME = "listed"

_QUERY = """
    WITH given AS (
        SELECT entry[1]::INTEGER AS place, entry[2] AS repo, entry[3] AS id, entry[4:] AS cells
        FROM (SELECT unnest(from_json(?, '[["VARCHAR"]]')) AS entry)
    ), known AS (
        SELECT lower(repo) AS repo, left(commit, digits) AS id, min(commit) AS commit, min(repo) AS spelled
        FROM ({found}), (SELECT DISTINCT length(id) AS digits FROM given) GROUP BY 1, 2
    )
    SELECT coalesce(spelled, given.repo) AS repo, coalesce(commit, given.id) AS commit,
        commit IS NOT NULL AS found {others}
    FROM given LEFT JOIN known ON known.repo = lower(given.repo) AND known.id = given.id ORDER BY place
"""


class WithList(NamedTuple):
    tables: streams.Tables
    listed: ListedTable | None


def with_table(tables: streams.Tables) -> WithList:
    """Add the table, if any of these comes from a list of commits."""
    plan, sources = planning.make(tables)
    roots = [specs for root, specs in sources.items() if plan.is_listed(root)]
    if not roots:
        return WithList(tables, None)
    if NAME in map(str.lower, tables):
        raise UsageError(f"a run on a list of commits makes the table {NAME} itself: rename yours")
    listed = _joined({spec: None for specs in roots for spec in specs if isinstance(spec, CommitList)})
    found: dict[str, Any] = {
        f"found_{number}": streams.repos(specs).commits().aggregate("repo", "commit")
        for number, specs in enumerate(roots)
    }
    query = _QUERY.format(
        found=" UNION ".join(f"SELECT repo, commit FROM {name}" for name in found),
        others="".join(f", cells[{place}] AS {quote(name)}" for place, name in enumerate(listed.columns, 1)),
    )
    entries = [[str(place), row.repo, row.id, *row.cells] for place, row in enumerate(listed.rows)]
    table = streams.sql(query, msgspec.json.encode(entries).decode(), **found)
    return WithList({**tables, NAME: table}, listed)


def _joined(lists: Collection[CommitList]) -> ListedTable:
    """One list after another. Columns of the same name are one."""
    headings: dict[str, str] = {}
    names: dict[str, str] = {}
    for commit_list in lists:
        for heading in commit_list.columns:
            headings.setdefault(heading.lower(), heading)
        for mention in commit_list.mentions:
            names.setdefault(mention.source.key, mention.source.name)
    rows = []
    for commit_list in lists:
        for row in commit_list.rows:
            cells = {heading.lower(): cell for heading, cell in row.cells.items()}
            rows.append(ListedRow(names[row.key], row.id, [cells.get(heading) for heading in headings]))
    return ListedTable(list(headings.values()), rows)
