"""The page of `owners`: who wrote the lines, who looks after them now, and where their writers have left."""

from repomine.formatting import count
from repomine.report import labels
from repomine.report.charts import counts
from repomine.report.kit.drawing import Page
from repomine.report.kit.leaders import Headings, leaders, named, share
from repomine.report.kit.sheets import Sheet

from .code_map import draw_map


def owner_and_maintainer(sheet: Sheet) -> str:
    note = (
        "The owner wrote the most living lines. The maintainer is the active person with the most commits "
        f"in {sheet.choice.last('two years')}, or else that of the folder above."
    )
    if sheet.several:
        note += " Each repository's years count back from its own last commit."
    return note


def page(report: Page) -> None:
    draw_map(report)
    report.describe("owners", "Owners", _owners, needs="commits")


def _owners(report: Page, sheet: Sheet) -> None:
    roots = sheet.where("path = ''")
    if report.several:
        _repositories(report, roots)
    else:
        _repository(report, roots)
    folders = sheet.where("is_folder AND path <> ''")
    files = sheet.where("NOT is_folder")
    for title, kind, rows in ("The largest folders", "folder", folders), ("The largest files", "file", files):
        columns = {kind: "path", **_columns(sheet)}
        report.add(leaders(rows, title, columns, "lines", owner_and_maintainer(sheet)).table)
    _maintainers(report, files.where("lines > 0"))
    report.add(counts.ranking(files.where("owner IS NOT NULL"), "Who owns the most files", "files", "owner"))


def _columns(sheet: Sheet) -> Headings:
    return {
        "lines": "lines",
        "owner": "owner",
        "their share": share("owner_share"),
        "owner's last commit": sheet.day("owner_last_time"),
        "maintainer": "maintainer",
        "recent commits": "recent_commits",
        "by people who left": share("inactive_share"),
    }


def _repository(report: Page, root: Sheet) -> None:
    owner_cells = "owner", "owner_share", "owner_active", root.day("owner_last_time")
    rows = root.listed("lines", *owner_cells, "maintainer", "maintainer_share", "inactive_share")
    for lines, owner, owner_share, is_active, last_day, maintainer, commit_share, inactive_share in rows:
        if owner:
            text = f"Of the {count(lines, 'living line')} of code, prose and data, "
            text += f"{labels.name(owner)} wrote the most ({labels.percent(owner_share)})"
            if last_day and not is_active:
                text += f", and last committed in {last_day:%B %Y}"
            report.sentence(f"{text}.")
        if maintainer:
            part = f"{labels.percent(commit_share)}, without bots and sweeping changes"
            most = f"the most commits in {root.choice.last('two years')} ({part})"
            report.sentence(
                f"Of active people, {labels.name(maintainer)} has {most}, and so counts as the maintainer."
            )
        else:
            report.sentence("No active person has enough recent commits to count as the maintainer.")
        if inactive_share:
            left = labels.percent(inactive_share)
            report.figure("Lines by people who left", left)
            lately = root.choice.last("twelve months")
            report.sentence(f"People without a commit in {lately} wrote {left} of the lines.")


def _repositories(report: Page, roots: Sheet) -> None:
    total, maintained, median = roots.totals("count(*)", "count(maintainer)", "median(inactive_share)")
    report.sentence(
        f"At their own last commit, {maintained:,} of {labels.repositories(total)} had an active maintainer."
    )
    if median is not None:
        report.sentence(
            f"In the median repository, people without a commit in its last twelve months "
            f"wrote {labels.percent(median)} of the lines."
        )
    columns = {"repository": "repo", **_columns(roots)}
    note = f"{owner_and_maintainer(roots)} A repository's own page has the map of its code."
    report.add(leaders(roots, "Repositories", columns, "by people who left", note).table)


def _maintainers(report: Page, files: Sheet) -> None:
    by_person = files.select(
        "repo, maintainer, count(*) AS files, count(*) FILTER (NOT stands_in) AS their_own",
        "WHERE maintainer_person IS NOT NULL GROUP BY repo, maintainer_person, maintainer",
    )
    columns = {"maintainer": "maintainer", "files": "files", "by their commits to the file": "their_own"}
    people = leaders(by_person, "Who looks after the most files", columns, "files")
    if people.total > 1 and not report.several:
        shares = labels.listed([f"{named(row)} ({count(row['files'], 'file')})" for row in people.top])
        text = f"The files have {people.total:,} maintainers, led by {shares}."
        total, their_own = by_person.totals("sum(files)", "sum(their_own)")
        if their_own < total:
            text += f" For {total - their_own:,} of their {total:,} files, that is only through the folder."
        report.sentence(text)
    report.add(people.table)
