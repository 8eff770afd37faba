"""The page of `dependencies`: the packages that repositories declare, alone, together and over time."""

from repomine.formatting import count
from repomine.report import labels
from repomine.report.charts import colours, counts
from repomine.report.charts.counts import Calendar, Measure
from repomine.report.kit.drawing import Page
from repomine.report.kit.leaders import leaders, named
from repomine.report.kit.sheets import Sheet
from repomine.report.kit.together import together
from repomine.report.parts import TablePart, most_rows

from .stays import stays, turns
from .usage import IS_USED

_NONE_DECLARED = "No package is declared in a file that repomine can read."
_ONLY_LEFT_OUT = "Apart from examples, fixtures and vendored files, no package of others is declared."
_PACKAGES = "count(DISTINCT (ecosystem, package))"
_FOR_RUN_TIME = f"{_PACKAGES} FILTER (scope = 'runtime')"
_CAME = "count(*) FILTER (turn = 'came')"
_WENT = "count(*) FILTER (turn = 'went')"
_CHANGED = "count(*) FILTER (changes)"


def page(report: Page) -> None:
    report.describe("dependencies", "Dependencies", _declared, if_empty=_NONE_DECLARED)
    report.describe("events", "Their history", _events)
    report.describe("together", "Pairs", _pairs)


def _package(side: str = "") -> str:
    return f"concat(package{side}, ' (', ecosystem{side}, ')')"


def _with_roles(sheet: Sheet) -> Sheet:
    """The tables of releases before 0.3.0 lack two columns."""
    return sheet if sheet.has("role") else sheet.select("*, 'project' AS role, false AS own")


def _declared(report: Page, sheet: Sheet) -> None:
    declared = _with_roles(sheet)
    sheet = declared.where(IS_USED)
    total, for_run_time, files = sheet.totals(_PACKAGES, _FOR_RUN_TIME, "count(DISTINCT (repo, path))")
    named_at_all = declared.where("package IS NOT NULL AND scope <> 'managed'").total(_PACKAGES)
    if not total:
        report.sentence(_ONLY_LEFT_OUT if named_at_all else _NONE_DECLARED)
        return
    report.figure("Dependencies", total)
    declares = f"{count(files, 'file declares', 'files declare')} {count(total, 'package')}"
    if for_run_time == total:
        report.sentence(f"{declares} for run time, and no others.")
    else:
        report.sentence(
            f"{declares}, {f'{for_run_time:,}' if for_run_time else 'none'} of them for run time."
        )
    if report.several:
        _most_used(report, sheet)
    else:
        report.add(_listed(sheet, left_out=named_at_all - total))
        report.add(counts.ranking(sheet, "Packages by scope", "packages", "scope", _PACKAGES))


def _most_used(report: Page, sheet: Sheet) -> None:
    columns = {"package": _package(), "repositories": "count(DISTINCT repo)"}
    packages = leaders(sheet, "The most used packages", columns, "repositories", grouped=True, pooled=True)
    if packages.first and packages.first["repositories"] == 1:
        report.sentence("No two repositories use the same package.")
    elif packages.first:
        users = labels.repositories(packages.first["repositories"])
        report.sentence(packages.lead(f"The most used package is {named(packages.first)}, in {users}."))
    report.add(packages.table)
    columns = {"repository": "repo", "packages": _PACKAGES, "for run time": _FOR_RUN_TIME}
    report.add(leaders(sheet, "Repositories with the most packages", columns, "packages", grouped=True).table)


def _listed(sheet: Sheet, left_out: int) -> TablePart:
    columns = {"package": _package(), "requirement": "requirement", "scope": "scope", "file": "path"}
    order = "scope <> 'runtime', len(split(path, '/')), scope, path, package, requirement"
    rows = sheet.listed(*columns.values(), order=order, most=most_rows(sheet.several))
    note = ""
    if left_out:
        note = (
            f"That leaves out {count(left_out, 'package')} of the repository's own, "
            "or only of its examples, fixtures and vendored files."
        )
    title = "Declared packages, those for run time first"
    return TablePart(title, list(columns), rows, note, total=sheet.total("count(*)"))


def _events(report: Page, events: Sheet) -> None:
    sheet = turns(_with_roles(events))
    came, changed, went = sheet.totals(_CAME, _CHANGED, _WENT)
    if not came:
        return
    report.sentence(
        f"Packages came {count(came, 'time')}, "
        f"went {count(went, 'time')}, and were given another requirement {count(changed, 'time')}."
    )
    if not report.several:
        # A package that has come back is not gone, and one that has gone again is no newcomer.
        still_true = sheet.where("turn IN ('came', 'went')").select(
            "*", "QUALIFY place = max(place) OVER (PARTITION BY ecosystem, package)"
        )
        _latest(report, still_true.where("turn = 'came'"), "come")
        _latest(report, still_true.where("turn = 'went'"), "go")
    report.add(_stays(sheet))
    columns = {"package": _package(), "changes": "count(*)", "last change": f"max({sheet.day('time')})"}
    title = "Packages whose requirement changed most often"
    packages = leaders(sheet.where("changes"), title, columns, "changes", grouped=True, pooled=True)
    report.add(packages.table)
    kinds = {
        "came": Measure(_CAME, colours.GREEN),
        "changed": Measure(_CHANGED, colours.BLUE),
        "went": Measure(f"-{_WENT}", colours.RED),
    }
    calendar = Calendar(sheet, rare=True)
    title = f"Changes to dependencies per {calendar.period}"
    report.add(calendar.measures(title, "dependencies", kinds, wide=False))


def _latest(report: Page, sheet: Sheet, verb: str) -> None:
    """Names the packages of the last commit among these turns."""
    last = sheet.select("*", "QUALIFY commit = arg_max(commit, place) OVER ()")
    with_scope = "if(scope = 'runtime', package, concat(package, ' (', scope, ')'))"
    names, day = last.totals(
        f"list({with_scope} ORDER BY scope <> 'runtime', package)", f"min({sheet.day('time')})"
    )
    if names and day:
        were = "were" if len(names) > 1 else "was"
        report.sentence(
            f"The last to {verb} {were} {labels.listed(list(map(labels.name, names)))}, on {day}."
        )


def _stays(sheet: Sheet) -> TablePart:
    last_day = sheet.day("last_time")
    columns = {
        "package": _package(),
        "came": sheet.day("came"),
        "came as": "first_scope",
        "went": f"if(last_turn = 'went', {last_day}, NULL)",
        "unreadable since": f"if(last_turn = 'hidden', {last_day}, NULL)",
    }
    found = stays(sheet)
    total, hidden = found.totals("count(*)", "count(*) FILTER (last_turn = 'hidden')")
    if not hidden:
        del columns["unreadable since"]
    if sheet.spans_repositories:
        columns["repository"] = "repo"
    order = "if(last_turn = 'went', last_time, came) DESC, repo, place DESC"
    rows = found.listed(*columns.values(), order=order, most=most_rows(sheet.several))
    note = "A package that only moves to another file neither comes nor goes."
    return TablePart("When packages came and went", list(columns), rows, note, total=total)


def _pairs(report: Page, sheet: Sheet) -> None:
    together(report, sheet, what="package", plural="packages", one=_package("_a"), other=_package("_b"))
