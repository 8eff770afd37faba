"""The page of `dependencies`: the packages that repositories declare, alone, together and over time."""

from repomine.formatting import count
from repomine.report import labels
from repomine.report.charts import colours, counts
from repomine.report.charts.counts import Calendar, Measure
from repomine.report.kit.drawing import Page
from repomine.report.kit.leaders import leaders, named
from repomine.report.kit.sheets import Sheet
from repomine.report.kit.together import together
from repomine.report.parts import TablePart

_MOST_LISTED = 100
_NONE_DECLARED = "No package is declared in a file that repomine can read."
_PACKAGES = "count(DISTINCT (ecosystem, package))"
_FOR_RUN_TIME = f"{_PACKAGES} FILTER (scope = 'runtime')"
_ADDED = "count(*) FILTER (event = 'added')"
_CHANGED = "count(*) FILTER (event = 'changed')"
_REMOVED = "count(*) FILTER (event = 'removed')"


def page(report: Page) -> None:
    report.describe("dependencies", "Dependencies", _declared, if_empty=_NONE_DECLARED)
    report.describe("events", "Their history", _events)
    report.describe("together", "Pairs", _pairs)


def _package(side: str = "") -> str:
    return f"concat(package{side}, ' (', ecosystem{side}, ')')"


def _declared(report: Page, sheet: Sheet) -> None:
    # A managed entry only fixes a version.
    sheet = sheet.where("package IS NOT NULL AND scope IS DISTINCT FROM 'managed'")
    total, for_run_time, files = sheet.totals(_PACKAGES, _FOR_RUN_TIME, "count(DISTINCT (repo, path))")
    if not total:
        report.sentence(_NONE_DECLARED)
        return
    report.figure("Dependencies", total)
    report.sentence(
        f"{count(files, 'file declares', 'files declare')} {count(total, 'package')}, "
        f"{for_run_time:,} of them for run time."
    )
    if report.several:
        _most_used(report, sheet)
    else:
        report.add(_listed(sheet))
        report.add(counts.ranking(sheet, "Packages by scope", "packages", "scope", _PACKAGES))


def _most_used(report: Page, sheet: Sheet) -> None:
    columns = {"package": _package(), "repositories": "count(DISTINCT repo)"}
    packages = leaders(sheet, "The most used packages", columns, "repositories", grouped=True, pooled=True)
    if packages.first:
        users = labels.repositories(packages.first["repositories"])
        report.sentence(packages.lead(f"The most used package is {named(packages.first)}, in {users}."))
    report.add(packages.table)
    columns = {"repository": "repo", "packages": _PACKAGES, "for run time": _FOR_RUN_TIME}
    report.add(leaders(sheet, "Repositories with the most packages", columns, "packages", grouped=True).table)


def _listed(sheet: Sheet) -> TablePart:
    columns = {"package": _package(), "requirement": "requirement", "scope": "scope", "file": "path"}
    order = "scope <> 'runtime', len(split(path, '/')), scope, path, package, requirement"
    cells = ", ".join(columns.values())
    rows = sheet.rows(f"SELECT {cells} FROM {sheet.source} ORDER BY {order} LIMIT {_MOST_LISTED + 1}")
    note = f"These are the first {_MOST_LISTED}." if len(rows) > _MOST_LISTED else ""
    return TablePart("Declared packages, those for run time first", list(columns), rows[:_MOST_LISTED], note)


def _events(report: Page, sheet: Sheet) -> None:
    added, changed, removed = sheet.totals(_ADDED, _CHANGED, _REMOVED)
    report.sentence(
        f"A dependency was added {count(added, 'time')}, "
        f"removed {count(removed, 'time')}, and given another requirement {count(changed, 'time')}."
    )
    columns = {"package": _package(), "changes": "count(*)", "last change": f"max({sheet.day('time')})"}
    title = "Packages whose requirement changed most often"
    packages = leaders(sheet.where("event = 'changed'"), title, columns, "changes", grouped=True, pooled=True)
    report.add(packages.table)
    kinds = {
        "added": Measure(_ADDED, colours.GREEN),
        "changed": Measure(_CHANGED, colours.BLUE),
        "removed": Measure(f"-{_REMOVED}", colours.RED),
    }
    calendar = Calendar(sheet, rare=True)
    title = f"Changes to dependencies per {calendar.period}"
    report.add(calendar.measures(title, "dependencies", kinds, wide=False))


def _pairs(report: Page, sheet: Sheet) -> None:
    together(report, sheet, what="package", plural="packages", one=_package("_a"), other=_package("_b"))
