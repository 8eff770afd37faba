"""What a run could not mine."""

from collections.abc import Iterator

from repomine.formatting import count
from repomine.report.charts.table_queries import Sheet
from repomine.report.html.parts import Part, TablePart

_REASONS, _FAILURES, _OWN_FAILURES = 20, 300, 30


def mined(sheet: Sheet) -> int:
    """How many of the page's repositories did not fail as a whole."""
    listed = 1 if sheet.repository else len(sheet.book.results.manifest.repositories)
    return listed - int(sheet.totals("count(DISTINCT repo) FILTER (step = 'repository')")[0])


def warnings(sheet: Sheet) -> Iterator[str]:
    if total := sheet.totals("count(*)")[0]:
        yield f"The run had {count(total, 'failure')}, listed below. The findings lack what failed."
    if sheet.book.results.manifest.gaps and sheet.repository is None:
        yield "A search could not list some repositories, for the reasons below."


def parts(sheet: Sheet) -> Iterator[Part]:
    if total := sheet.totals("count(*)")[0]:
        # Reasons that differ only in names and numbers have one cause.
        cause = r"""regexp_replace(left(reason, 200), '''[^'']*''|"[^"]*"|\S*[/\d]\S*', '', 'g')"""
        causes = sheet.rows(
            "SELECT min(left(reason, 2000)), count(*), count(DISTINCT repo), step "
            f"FROM {sheet.source} GROUP BY step, {cause} ORDER BY 2 DESC, 4, 1 LIMIT {_REASONS}"
        )
        if total > len(causes):
            header = "for example", "failures", "repositories", "step"
            yield TablePart("The most common causes", header, causes, order="failures")
        most = _FAILURES if sheet.repository is None else _OWN_FAILURES
        cells = "left(reason, 2000), repo, left(commit, 10), path, step"
        rows = sheet.rows(f"SELECT {cells} FROM {sheet.source} LIMIT {most}")
        note = f"These are the first {most}, and {sheet.entry.file} has all. " * (total > most)
        note += _outlook(sheet, total)
        yield TablePart(
            count(total, "failure"), ("reason", "repository", "commit", "path", "step"), rows, note
        )
    if (gaps := sheet.book.results.manifest.gaps) and sheet.repository is None:
        rows = [(gap.search, gap.reason) for gap in gaps[:_REASONS]]
        note = f"These are the first {_REASONS} of {len(gaps):,} in the manifest." * (len(gaps) > _REASONS)
        yield TablePart("Repositories that a search could not list", ("search", "reason"), rows, note)


def _outlook(sheet: Sheet, total: int) -> str:
    # Earlier releases lack the column.
    lasting = sheet.totals("count(*) FILTER (lasting)")[0] if "lasting" in sheet.entry.columns else 0
    if not lasting:
        return "Running the command again retries them."
    if lasting == total:
        return "The repository's content causes them, so running the command again would not mend them."
    return f"Running the command again retries {total - lasting:,}. The others are lasting."
