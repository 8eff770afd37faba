"""The page of `files`: those changed most often with their owners, and those that change together."""

from typing import Any

from repomine.formatting import count
from repomine.report.charts import counts
from repomine.report.kit.drawing import Page
from repomine.report.kit.leaders import Headings, leaders, named, share
from repomine.report.kit.sheets import Sheet
from repomine.results.formats import literal

_MAIN_OWNER = "A file's main owner is the author who added and deleted the most of its lines."
_SHARE = (
    'A commit that changes many files at once, by default over 30, does not count. Under "out of" are the '
    "first file's commits that do, and the share is of those."
)


def page(report: Page) -> None:
    report.describe("files", "Hot spots", _files, needs="commits")
    no_pairs = "No two files changed together often enough to be listed."
    report.describe("coupling", "Couplings", _coupling, if_empty=no_pairs)


def _files(report: Page, sheet: Sheet) -> None:
    name = "main_owner_name" if sheet.has("main_owner_name") else "main_owner"
    alive = sheet.select(f"*, {name} AS owner", "WHERE alive")
    present, with_one_author = alive.totals("count(*)", "count(*) FILTER (authors = 1)")
    files = "Changed files that exist" if sheet.choice.lacks_commits else "Files"
    report.figure(f"{files} {sheet.choice.today}", present)
    report.figure("With one author", with_one_author)
    report.figure("Deleted", sheet.total("count(*) FILTER (NOT alive)"))
    if not present:
        report.sentence("Every file that these commits changed has been deleted.")
        return
    _changed_most(report, alive)
    _owners(report, alive, present)
    report.add(counts.spread(alive, "Authors of a file", "authors", "authors", "files"))


def _changed_most(report: Page, alive: Sheet) -> None:
    columns: Headings = {
        "file": "path",
        "commits": "commits",
        "lines changed": "churn",
        "main owner": "owner",
        "their share": share("main_share"),
        "authors": "authors",
        "last change": alive.day("last_time"),
    }
    note = f"Renames are followed, and deleted files are left out. {_MAIN_OWNER}"
    files = leaders(alive, "Files changed most often", columns, "commits", note)
    row = files.first
    if row:
        work = f"{count(row['commits'], alive.choice.of('commit'))} by {count(row['authors'], 'author')}"
        report.sentence(files.lead(f"The file changed most often is {named(row)}, with {work}."))
        if row["main owner"]:
            report.sentence(
                f"Its main owner is {row['main owner']}, with {row['their share']} of its changed lines."
            )
    report.add(files.table)


def _owners(report: Page, alive: Sheet, present: int) -> None:
    columns = {
        "main owner": "owner",
        "files": "count(*)",
        "as their only author": "count(*) FILTER (authors = 1)",
    }
    owned = alive.where("main_owner IS NOT NULL")
    owners = leaders(owned, "Who owns the most files", columns, "files", grouped=True, pooled=True)
    row = owners.first
    if row:
        text = f"The main owner of the most files is {named(row)}, with {row['files']:,} of {present:,}."
        report.sentence(owners.lead(text))
    report.add(owners.table)


def _coupling(report: Page, sheet: Sheet) -> None:
    note = _SHARE
    files = report.sheet("files")
    if files:
        alive = files.select("(repo, path)", "WHERE alive").source
        sheet = sheet.where(f"(repo, path) IN {alive} AND (repo, other) IN {alive}")
        note += " Deleted files are left out."
    # The table has each pair in both directions.
    pair = "PARTITION BY repo, least(path, other), greatest(path, other)"
    once = sheet.select("*", f"QUALIFY row_number() OVER ({pair} ORDER BY confidence DESC, path) = 1")
    columns: Headings = {
        "file": "path",
        "changes with": "other",
        "commits": "together",
        "out of": "round(together / confidence)::BIGINT",
        "share": share("confidence"),
    }
    pairs = leaders(once, "The strongest couplings", columns, "commits", note)
    row = pairs.first
    if row:
        text = (
            f"The strongest coupling is that of {row['file']} with {named(row, 'changes with')}. "
            f"They changed together in {count(row['commits'], 'commit')}, {row['share']} of the first "
            f"one's {row['out of']:,}{_without_wide_commits(files, row)}."
        )
        report.sentence(pairs.lead(text))
    report.add(pairs.table)
    title = "Files that change together"
    report.add(counts.pairs(sheet, title, "commits", sheet.placed("path"), sheet.placed("other"), "together"))


def _without_wide_commits(files: Sheet | None, pair: dict[str, Any]) -> str:
    """What tells the commits that count for coupling from all of the file's, which stand on the same page."""
    wide = 0
    if files:
        its_row = files.where(f"alive AND path = {literal(pair['file'])}")
        if "repository" in pair:
            its_row = its_row.where(f"repo = {literal(pair['repository'])}")
        wide = (its_row.total("max(commits)") or 0) - pair["out of"]
    return f", not counting {wide:,} more that changed many files at once" if wide > 0 else ""
