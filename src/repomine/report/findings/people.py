"""Who wrote a project, under which names, and how few of them it depends on."""

from collections.abc import Iterator

from repomine.formatting import count
from repomine.report import labels
from repomine.report.charts import counts
from repomine.report.charts.counts import Calendar
from repomine.report.charts.table_queries import Sheet
from repomine.report.findings.leaders import leaders, named, share_of_all
from repomine.report.html.parts import Figures, Finding, Part


def people(sheet: Sheet) -> Iterator[Part]:
    humans = sheet.where("NOT is_bot")
    first, last = f"min({sheet.day('first_time')})", f"max({sheet.day('last_time')})"
    cells = (
        f"arg_max(name, (commits, name)) AS name, sum(commits) AS commits, {first} AS first, {last} AS last"
    )
    persons = humans.select(cells, "GROUP BY person")
    columns = {"person": "name", "commits": "commits", "share": share_of_all("commits")}
    columns |= {"first commit": "first", "last commit": "last"}
    note = "Bots are left out."
    note += " Across repositories, people are matched by their main address." * sheet.several
    table = leaders(persons, "People with the most commits", columns, "commits", note, pooled=True)
    yield Figures({"People": f"{table.total:,}"})
    if shares := [f"{named(row)} ({row['share']})" for row in table.top]:
        yield Finding(
            f"The commits come from {count(table.total, 'person', 'people')}, led by {labels.listed(shares)}."
        )
    yield table
    calendar = Calendar(humans, "first_time", rare=True)
    yield calendar.by_repository(f"Newcomers per {calendar.period}", "people", wide=False)


def truck_factor(sheet: Sheet) -> Iterator[Part]:
    sheet = sheet.where("truck_factor > 0")
    if known := sheet.beside("people", "person name"):
        keys = sheet.select("repo, unnest(people) AS person, generate_subscripts(people, 1) AS place")
        found = keys.select(
            "repo, list(coalesce(name, person) ORDER BY place) AS names",
            f"LEFT JOIN {known.source} USING (repo, person) GROUP BY repo",
        )
        sheet = sheet.select(
            "repo, truck_factor, files, names AS people", f"JOIN {found.source} USING (repo)"
        )
    if sheet.several:
        yield from _truck_factors(sheet)
        return
    for factor, who, files in sheet.rows(f"SELECT truck_factor, people, files FROM {sheet.source} LIMIT 1"):
        yield Figures({"Truck factor": f"{factor:,}"})
        yield Finding(
            f"The truck factor is {factor:,}: without {labels.listed(who, 5)}, more than half of the "
            f"{count(files, 'source file')} would have no main author."
        )


def _truck_factors(sheet: Sheet) -> Iterator[Part]:
    total, alone, middle = sheet.totals("count(*)", "count_if(truck_factor = 1)", "median(truck_factor)")
    if total:
        yield Figures({"Median truck factor": f"{middle:g}"})
        yield Finding(
            f"The median truck factor is {middle:g}, and {f'{alone:,}' if alone else 'none'} of "
            f"{labels.repositories(total)} {'depends' if alone < 2 else 'depend'} on one person."
        )
    columns = {"repository": "repo", "truck factor": "truck_factor", "source files": "files"}
    columns["depends on"] = "array_to_string(people, ', ')"
    note = "Without these people, more than half of the source files would have no main author."
    yield leaders(sheet, "The lowest truck factors", columns, "truck factor", note, rising=True)


def aliases(sheet: Sheet) -> Iterator[Part]:
    joined = sheet.where("reason <> 'main identity'")
    columns = {"person": "person", "other identities": "count(*)"}
    columns["such as"] = "min(concat(name, ' <', email, '>'))"
    table = leaders(joined, "People with several identities", columns, "other identities", grouped=True)
    if table.total:
        yield Finding(
            f"{count(table.total, 'person', 'people')} committed under more than one name or address."
        )
    yield table
    yield counts.ranking(joined, "Why identities were joined", "identities", "reason")
