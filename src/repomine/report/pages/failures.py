"""What a run could not mine. Each function takes the table of failures."""

from collections.abc import Iterator

from repomine.formatting import count
from repomine.report.kit.sheets import Sheet
from repomine.report.parts import Part, TablePart

_MOST_REASONS = 20
_MOST_FAILURES = 300
_MOST_OF_A_REPOSITORY = 30
_CAUSE = r"""regexp_replace(left(reason, 200), '''[^'']*''|"[^"]*"|\S*[/\d]\S*', '', 'g')"""
"""A reason without its quotations, paths and numbers. Reasons that differ only in those have one cause."""


def lost(sheet: Sheet) -> set[str]:
    """The page's repositories that failed as a whole."""
    return {repo for (repo,) in sheet.where("step = 'repository' AND repo IS NOT NULL").listed("repo")}


def warnings(sheet: Sheet) -> Iterator[str]:
    total = sheet.total("count(*)")
    if total:
        whose = "The run" if sheet.repository is None else "This repository"
        yield f"{whose} had {count(total, 'failure')}, listed below. The findings lack what failed."
    if sheet.book.manifest.gaps and sheet.repository is None:
        yield "A search could not list some repositories, for the reasons below."


def parts(sheet: Sheet) -> Iterator[Part]:
    total = sheet.total("count(*)")
    if total:
        causes = sheet.rows(
            "SELECT min(left(reason, 2000)), count(*), count(DISTINCT repo), step "
            f"FROM {sheet.source} GROUP BY step, {_CAUSE} ORDER BY 2 DESC, 4, 1 LIMIT {_MOST_REASONS}"
        )
        if total > len(causes):
            header = "for example", "failures", "repositories", "step"
            yield TablePart("The most common causes", header, causes, order="failures")
        yield _listed(sheet, total)
    gaps = sheet.book.manifest.gaps
    if gaps and sheet.repository is None:
        rows = [(gap.search, gap.reason) for gap in gaps[:_MOST_REASONS]]
        note = ""
        if len(gaps) > _MOST_REASONS:
            note = f"These are the first {_MOST_REASONS} of {len(gaps):,} in the manifest."
        yield TablePart("Repositories that a search could not list", ("search", "reason"), rows, note)


def _listed(sheet: Sheet, total: int) -> TablePart:
    most = _MOST_FAILURES if sheet.repository is None else _MOST_OF_A_REPOSITORY
    columns = {
        "reason": "left(reason, 2000)",
        "repository": "repo",
        "commit": "left(commit, 10)",
        "path": "path",
        "step": "step",
    }
    rows = sheet.rows(f"SELECT {', '.join(columns.values())} FROM {sheet.source} LIMIT {most}")
    note = _outlook(sheet, total)
    if total > most:
        note = f"{sheet.entry.file} has all. {note}"
    return TablePart(count(total, "failure"), list(columns), rows, note, total=total)


def _outlook(sheet: Sheet, total: int) -> str:
    # Earlier releases lack the column.
    lasting = sheet.total("count(*) FILTER (lasting)") if sheet.has("lasting") else 0
    them = "it" if total == 1 else "them"
    if not lasting:
        return f"Running the command again retries {them}."
    if lasting == total:
        return f"The repository's content causes {them}, so running the command again would not mend {them}."
    return f"Running the command again retries {total - lasting:,}, but no lasting one."
