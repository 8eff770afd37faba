"""Hot spots with their owners, and the files that change together. Only today's files are ranked."""

from collections.abc import Iterator
from typing import Any

from repomine.formatting import count
from repomine.report import labels
from repomine.report.charts import counts, plots
from repomine.report.charts.table_queries import Sheet
from repomine.report.findings.leaders import Column, leaders, named, share
from repomine.report.html.parts import Chart, Figures, Finding, Part

_POINTS, _MARKED = 150, 10
_OWNER = "A file's main owner is the person who added and deleted the most of its lines."


def _owner(row: dict[str, Any]) -> Iterator[Finding]:
    if row["main owner"]:
        yield Finding(
            f"Its main owner is {row['main owner']}, with {row['their share']} of its changed lines."
        )


def hotspots(sheet: Sheet) -> Iterator[Part]:
    own = sheet.where("commits > 0 AND NOT coalesce(is_test OR is_vendored OR is_generated, false)")
    scored = own.where("score > 0")
    columns: dict[str, Column] = {
        "file": "path",
        "score": "score",
        "commits": "commits",
        "complexity": "complexity",
        "lines": "lines",
        "main owner": "owner",
        "their share": share("owner_share"),
        "authors": "authors",
        "last change": sheet.day("last_time"),
    }
    note = f"Tests, vendored files and generated files are left out. {_OWNER}"
    how = "The score is a file's commits, across renames, times the summed complexity of its functions."
    table = leaders(
        scored, "Files that are both complex and often changed", columns, "score", f"{how} {note}"
    )
    if not table.rows:
        del columns["score"], columns["complexity"]
        table = leaders(own, "Files changed most often", columns, "commits", f"No file has functions. {note}")
    for row in table.top[:1]:
        hard = f" and a complexity of {row['complexity']:,}" if "complexity" in row else ""
        yield table.lead(f"The top hot spot is {named(row)}, with {count(row['commits'], 'commit')}{hard}.")
        yield from _owner(row)
    if others := [named(row) for row in table.top[1:]]:
        yield Finding(f"The next {'hot spots are' if others[1:] else 'one is'} {labels.listed(others)}.")
    yield table
    query = f"SELECT {sheet.placed('path')}, commits, complexity FROM {scored.source}"
    if points := sheet.rows(f"{query} ORDER BY score DESC, 1 LIMIT {_POINTS}"):
        view = plots.scatter(points, "commits", "complexity", marked := min(_MARKED, -(-len(points) // 4)))
        told = f"Each dot is a file, and red marks the top {count(marked, 'hot spot')}."
        yield Chart("Change against complexity", view, told, wide=False)
        owned, title = scored.where("owner IS NOT NULL"), "Who owns the hot spots"
        yield counts.ranking(owned, title, "sum of their files' scores", "owner", "sum(score)")


def files(sheet: Sheet) -> Iterator[Part]:
    alive = sheet.where("alive")
    present, gone, alone = sheet.totals(
        "count(*) FILTER (alive)", "count(*) FILTER (NOT alive)", "count(*) FILTER (alive AND authors = 1)"
    )
    yield Figures({"Files today": f"{present:,}", "With one author": f"{alone:,}", "Deleted": f"{gone:,}"})
    columns: dict[str, Column] = {
        "file": "path",
        "commits": "commits",
        "lines changed": "churn",
        "main owner": "main_owner",
        "their share": share("main_share"),
        "authors": "authors",
        "last change": sheet.day("last_time"),
    }
    note = f"Renames are followed, and deleted files are left out. {_OWNER}"
    table = leaders(alive, "Files changed most often", columns, "commits", note)
    for row in table.top[:1]:
        work = f"{count(row['commits'], 'commit')} by {count(row['authors'], 'author')}"
        yield table.lead(f"The file changed most often is {named(row)}, with {work}.")
        yield from _owner(row)
    if not present:
        yield Finding("Every file that these commits changed has been deleted.")
    yield table
    columns = {
        "main owner": "main_owner",
        "files": "count(*)",
        "as their only author": "count(*) FILTER (authors = 1)",
    }
    owned = alive.where("main_owner IS NOT NULL")
    owners = leaders(owned, "Who owns the most files", columns, "files", grouped=True, pooled=True)
    for row in owners.top[:1]:
        yield owners.lead(
            f"The main owner of the most files is {named(row)}, with {row['files']:,} of {present:,}."
        )
    yield owners
    yield counts.spread(alive, "Authors of a file", "authors", "authors", "files")


def coupling(sheet: Sheet) -> Iterator[Part]:
    note = "The share is of the first file's commits."
    if known := sheet.beside("files", "path alive"):
        alive = f"(SELECT (repo, path) FROM {known.where('alive').source})"
        sheet = sheet.where(f"(repo, path) IN {alive} AND (repo, other) IN {alive}")
        note += " Deleted files are left out."
    pair = "PARTITION BY repo, least(path, other), greatest(path, other)"
    once = sheet.select("*", f"QUALIFY row_number() OVER ({pair} ORDER BY confidence DESC, path) = 1")
    columns = {"file": "path", "changes with": "other", "commits": "together", "share": share("confidence")}
    table = leaders(once, "The strongest couplings", columns, "commits", note)
    for row in table.top[:1]:
        yield table.lead(
            f"The strongest coupling is that of {row['file']} with {named(row, 'changes with')}. "
            f"They changed together in {count(row['commits'], 'commit')}, {row['share']} of the first one's."
        )
    yield table
    sides = sheet.placed("path"), sheet.placed("other")
    yield counts.pairs(sheet, "Files that change together", "commits", *sides, "together")
