"""The page of `people`: who wrote a project, under which names, and how few of them it depends on."""

from repomine.formatting import count
from repomine.report import labels
from repomine.report.charts import counts
from repomine.report.kit.drawing import Page
from repomine.report.kit.leaders import Headings, leaders, named, share_of_all
from repomine.report.kit.sheets import Sheet


def page(report: Page) -> None:
    report.describe("people", "People", _people)
    report.describe("truck_factor", "People", _truck_factor)
    report.describe("aliases", "Identities", _aliases)


def _people(report: Page, sheet: Sheet) -> None:
    humans = sheet.where("NOT is_bot")
    across_repositories = humans.select(
        "arg_max(name, (commits, name)) AS name, sum(commits) AS commits, "
        f"min({sheet.day('first_time')}) AS first, max({sheet.day('last_time')}) AS last",
        "GROUP BY person",
    )
    columns: Headings = {
        "person": "name",
        "commits": "commits",
        "share": share_of_all("commits"),
        "first commit": "first",
        "last commit": "last",
    }
    note = "Bots are left out."
    if report.several:
        note += " Across repositories, people are matched by their main address."
    people = leaders(
        across_repositories, "People with the most commits", columns, "commits", note, pooled=True
    )
    report.figure("People", people.total)
    if people.total:
        shares = labels.listed([f"{named(row)} ({row['share']})" for row in people.top])
        report.sentence(f"The commits come from {count(people.total, 'person', 'people')}, led by {shares}.")
    report.add(people.table)
    calendar = counts.Calendar(humans, "first_time", rare=True)
    report.add(calendar.by_repository(f"Newcomers per {calendar.period}", "people", wide=False))


def _truck_factor(report: Page, sheet: Sheet) -> None:
    factors = sheet.where("truck_factor > 0")
    people = report.sheet("people")
    if people:
        factors = _with_names(factors, people)
    if report.several:
        _truck_factors(report, factors)
        return
    for factor, names, files in sheet.rows(
        f"SELECT truck_factor, people, files FROM {factors.source} LIMIT 1"
    ):
        report.figure("Truck factor", factor)
        report.sentence(
            f"The truck factor is {factor:,}: without {labels.listed(names, 5)}, more than half of the "
            f"{count(files, 'source file')} would have no main author."
        )


def _with_names(factors: Sheet, people: Sheet) -> Sheet:
    """The column `people` holds their ids."""
    ids = factors.select("repo, unnest(people) AS person, generate_subscripts(people, 1) AS place")
    names = ids.select(
        "repo, list(coalesce(name, person) ORDER BY place) AS names",
        f"LEFT JOIN {people.source} USING (repo, person) GROUP BY repo",
    )
    return factors.select("repo, truck_factor, files, names AS people", f"JOIN {names.source} USING (repo)")


def _truck_factors(report: Page, factors: Sheet) -> None:
    total, alone, median = factors.totals("count(*)", "count_if(truck_factor = 1)", "median(truck_factor)")
    if total:
        report.figure("Median truck factor", f"{median:g}")
        some = f"{alone:,}" if alone else "none"
        report.sentence(
            f"The median truck factor is {median:g}, and {some} of "
            f"{labels.repositories(total)} {'depends' if alone < 2 else 'depend'} on one person."
        )
    columns = {
        "repository": "repo",
        "truck factor": "truck_factor",
        "source files": "files",
        "depends on": "array_to_string(people, ', ')",
    }
    note = "Without these people, more than half of the source files would have no main author."
    report.add(leaders(factors, "The lowest truck factors", columns, "truck factor", note, rising=True).table)


def _aliases(report: Page, sheet: Sheet) -> None:
    joined = sheet.where("reason <> 'main identity'")
    columns = {
        "person": "person",
        "other identities": "count(*)",
        "such as": "min(concat(name, ' <', email, '>'))",
    }
    people = leaders(joined, "People with several identities", columns, "other identities", grouped=True)
    if people.total:
        report.sentence(
            f"{count(people.total, 'person', 'people')} committed under more than one name or address."
        )
    report.add(people.table)
    report.add(counts.ranking(joined, "Why identities were joined", "identities", "reason"))
