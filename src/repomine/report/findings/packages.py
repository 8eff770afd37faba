"""The packages and technologies that repositories use, alone and together."""

from collections.abc import Iterator

from repomine.formatting import count
from repomine.report import labels
from repomine.report.charts import colours, counts
from repomine.report.charts.counts import Calendar
from repomine.report.charts.table_queries import Sheet
from repomine.report.findings.leaders import leaders, named
from repomine.report.html.parts import Figures, Finding, Part, TablePart

_LISTED = 100
_PACKAGES = "count(DISTINCT (ecosystem, package))"
_REPOSITORIES = "count(DISTINCT repo)"


def _package(side: str = "") -> str:
    return f"concat(package{side}, ' (', ecosystem{side}, ')')"


def dependencies(sheet: Sheet) -> Iterator[Part]:
    # A managed entry only fixes a version.
    sheet = sheet.where("package IS NOT NULL AND scope IS DISTINCT FROM 'managed'")
    needed = f"{_PACKAGES} FILTER (scope = 'runtime')"
    total, runtime, files = sheet.totals(_PACKAGES, needed, "count(DISTINCT (repo, path))")
    if not total:
        yield Finding("No package is declared in a file that repomine can read.")
        return
    yield Figures({"Dependencies": f"{total:,}"})
    yield Finding(
        f"{count(files, 'file declares', 'files declare')} {count(total, 'package')}, "
        f"{runtime:,} of them for run time."
    )
    if sheet.several:
        columns = {"package": _package(), "repositories": _REPOSITORIES}
        table = leaders(sheet, "The most used packages", columns, "repositories", grouped=True, pooled=True)
        for row in table.top[:1]:
            users = labels.repositories(row["repositories"])
            yield table.lead(f"The most used package is {named(row)}, in {users}.")
        yield table
        columns = {"repository": "repo", "packages": _PACKAGES, "for run time": needed}
        yield leaders(sheet, "Repositories with the most packages", columns, "packages", grouped=True)
        return
    columns = {"package": _package(), "requirement": "requirement", "scope": "scope", "file": "path"}
    first = "scope <> 'runtime', len(split(path, '/')), scope, path, package, requirement"
    rows = sheet.rows(
        f"SELECT {', '.join(columns.values())} FROM {sheet.source} ORDER BY {first} LIMIT {_LISTED + 1}"
    )
    note = f"These are the first {_LISTED}." * (len(rows) > _LISTED)
    yield TablePart("Declared packages, those for run time first", list(columns), rows[:_LISTED], note)
    yield counts.ranking(sheet, "Packages by scope", "packages", "scope", _PACKAGES)


def events(sheet: Sheet) -> Iterator[Part]:
    looks = {"added": ("", colours.GREEN), "changed": ("", colours.BLUE), "removed": ("-", colours.RED)}
    kinds = {it: (f"{sign}count(*) FILTER (event = '{it}')", colour) for it, (sign, colour) in looks.items()}
    added, changed, removed = sheet.totals(*(measure for measure, _ in kinds.values()))
    yield Finding(
        f"A dependency was added {count(added, 'time')}, "
        f"removed {count(-removed, 'time')}, and given another requirement {count(changed, 'time')}."
    )
    columns = {"package": _package(), "changes": "count(*)", "last change": f"max({sheet.day('time')})"}
    title = "Packages whose requirement changed most often"
    yield leaders(sheet.where("event = 'changed'"), title, columns, "changes", grouped=True, pooled=True)
    calendar = Calendar(sheet, rare=True)
    yield calendar.measures(f"Changes to dependencies per {calendar.period}", "dependencies", kinds, False)


def technologies(sheet: Sheet) -> Iterator[Part]:
    sheet = sheet.where("technology IS NOT NULL")
    unit = "repositories" if sheet.several else "files"
    columns = {"technology": "technology", "repositories": _REPOSITORIES, "files": "sum(files)"}
    if not sheet.several:
        del columns["repositories"]
    table = leaders(sheet, "The most used technologies", columns, unit, grouped=True, pooled=True)
    yield Figures({"Technologies found": f"{table.total:,}"})
    uses = [
        f"{named(row)} in {labels.repositories(row[unit]) if sheet.several else count(row[unit], 'file')}"
        for row in table.top
    ]
    yield Finding(
        f"The study found {labels.listed(uses)}." if uses else "None of the technologies was found."
    )
    yield table
    yield counts.ranking(sheet, "Technologies by files", "files", "technology", "sum(files)")


def _together(sheet: Sheet, what: str, one: str, other: str) -> Iterator[Part]:
    if sheet.several:
        columns = {what: one, "with": other, "repositories": "repos"}
        table = leaders(sheet, "The most common pairs", columns, "repositories")
        for row in table.top[:1]:
            yield table.lead(
                f"The most common pair is {named(row)} with {row['with']}, "
                f"in {labels.repositories(row['repositories'])}."
            )
        yield table
        title = {"package": "Packages", "technology": "Technologies"}[what] + " that occur together"
        yield counts.pairs(sheet, title, "repositories", one, other, "repos")


def packages_together(sheet: Sheet) -> Iterator[Part]:
    return _together(sheet, "package", _package("_a"), _package("_b"))


def technologies_together(sheet: Sheet) -> Iterator[Part]:
    return _together(sheet, "technology", "technology_a", "technology_b")
