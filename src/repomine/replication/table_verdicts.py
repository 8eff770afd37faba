"""Compares a package's tables with those that were mined again."""

from typing import NamedTuple

import duckdb

from repomine.errors import UsageError
from repomine.formatting import count
from repomine.replication.pseudonyms import PATTERN
from repomine.results import formats
from repomine.results.tables import Results
from repomine.workflow.columns import quote

_OF_A_FAILURE = ("repo", "commit", "path", "step")
"""Its reason names the files of one machine."""


class TableVerdict(NamedTuple):
    table: str
    is_same: bool
    words: str


def compare(published: Results, again: Results, is_pseudonymised: bool) -> list[TableVerdict]:
    """With pseudonyms, the keys differ. A table is then the same if theirs and ours pair off one to one."""
    names = dict.fromkeys([*published, *again, "failures"])
    verdicts = []
    for name in names:
        try:
            verdicts.append(_verdict(name, published, again, is_pseudonymised))
        except (duckdb.Error, UsageError):
            verdicts.append(TableVerdict(name, False, "differs: the package's file is damaged"))
    return verdicts


def _verdict(name: str, published: Results, again: Results, is_pseudonymised: bool) -> TableVerdict:
    if name not in again.manifest.tables:
        return TableVerdict(name, False, "differs: it was not made again")
    if name not in published.manifest.tables:
        return TableVerdict(name, False, "differs: the package lacks it")
    theirs = published.manifest.tables[name]
    ours = again.manifest.tables[name]
    with formats.connect() as db:
        published.add_views(db, {"published": name})
        again.add_views(db, {"again": name})

        def number(query: str) -> int:
            ((found,),) = db.execute(f"SELECT count(*) FROM ({query})").fetchall()
            return int(found)

        blanked = f"regexp_replace(line, '{PATTERN}', 'person', 'g')" if is_pseudonymised else "line"
        headings = []
        for view, entry in (("published", theirs), ("again", ours)):
            columns = _OF_A_FAILURE if name == "failures" else entry.columns
            line = f"json_array({', '.join(map(quote, columns))})::VARCHAR"
            db.execute(f"CREATE VIEW {view}_lines AS SELECT {line} AS line FROM {view}")
            db.execute(f"CREATE VIEW {view}_shapes AS SELECT {blanked} AS shape FROM {view}_lines")
            headings.append([column for column in columns if not column.startswith("person-")])
        if headings[0] != headings[1] or list(theirs.columns.values()) != list(ours.columns.values()):
            return TableVerdict(name, False, "differs: it has other columns")
        lost = number("FROM published_shapes EXCEPT ALL FROM again_shapes")
        new = number("FROM again_shapes EXCEPT ALL FROM published_shapes")
        if lost or new:
            words = f"differs: {count(lost, 'row')} only in the package, and {new:,} only in this run"
            return TableVerdict(name, False, words)
        same = f"the same ({count(ours.rows, 'row')})"
        if number("FROM published_shapes a POSITIONAL JOIN again_shapes b WHERE a.shape <> b.shape"):
            return TableVerdict(name, True, f"{same}, in another order")
        if is_pseudonymised and number(_UNPAIRED):
            return TableVerdict(name, False, "differs: its rows have other people")
        return TableVerdict(name, True, same)


_UNPAIRED = f"""
    WITH pairs AS (
        SELECT DISTINCT theirs, ours FROM (
            SELECT unnest(regexp_extract_all(a.line, '{PATTERN}')) AS theirs,
                   unnest(regexp_extract_all(b.line, '{PATTERN}')) AS ours
            FROM published_lines a POSITIONAL JOIN again_lines b
        ) WHERE theirs <> ours
    )
    FROM pairs QUALIFY count(*) OVER (PARTITION BY theirs) > 1 OR count(*) OVER (PARTITION BY ours) > 1
"""
"""The pseudonyms that have several partners. One that came with the package's answers is its own."""
