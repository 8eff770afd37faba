"""The page of `people`: who wrote a project, under which names, and how few of them it depends on."""

from repomine.formatting import count
from repomine.report import labels
from repomine.report.charts import counts
from repomine.report.kit.drawing import Page
from repomine.report.kit.leaders import Headings, leaders, named, share_of_all
from repomine.report.kit.sheets import Sheet

_NOTABLE_SHARE = 0.01


def page(report: Page) -> None:
    report.describe("people", "People", _people, needs="commits")
    report.describe("truck_factor", "People", _truck_factor, needs="commits")
    report.describe("aliases", "Identities", _aliases, needs="commits")


def _people(report: Page, sheet: Sheet) -> None:
    humans = sheet.where("NOT is_bot")
    authors = humans.where("commits > 0")
    across_repositories = authors.select(
        "arg_max(name, (commits, name)) AS name, sum(commits) AS commits, "
        f"min({sheet.day('first_time')}) AS first, max({sheet.day('last_time')}) AS last",
        "GROUP BY person",
    )
    commit = sheet.choice.of("commit")
    columns: Headings = {
        "person": "name",
        "commits": "commits",
        "share": share_of_all("commits"),
        f"first {commit}": "first",
        f"last {commit}": "last",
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
        report.sentence(
            f"The {commit}s come from {count(people.total, 'person', 'people')}, led by {shares}."
        )
    _active(report, humans)
    mention_bots(report, sheet.where("is_bot AND commits > 0"), name="name", commits="sum(commits)")
    _bots_as_co_authors(report, sheet)
    report.add(people.table)
    calendar = counts.Calendar(humans, "first_time", rare=True)
    title = f"Newcomers per {calendar.period}"
    if sheet.choice.lacks_commits:  # They may have been there long before.
        title = f"People by the {calendar.period} of their first chosen commit"
    report.add(calendar.by_repository(title, "people", wide=False))


def _active(report: Page, humans: Sheet) -> None:
    if not humans.has("active"):
        return
    persons = humans.select("sum(commits) AS commits, bool_or(active) AS active", "GROUP BY person")
    active, only_co_authors = persons.totals("count(*) FILTER (active)", "count(*) FILTER (commits = 0)")
    if only_co_authors:
        report.sentence(
            f"Co-authors without a commit of their own add {count(only_co_authors, 'person', 'people')}."
        )
    report.figure("Active people", active)
    who = count(active, "person", "people") if active else "Nobody"
    verb = "are" if active > 1 else "is"
    if humans.choice.lacks_commits:
        who = f"Of all those, {who.lower()}"
    lately = (
        "their repository's last twelve months" if report.several else humans.choice.last("twelve months")
    )
    report.sentence(f"{who} {verb} active, as author or co-author of a commit in {lately}.")


def _bots_as_co_authors(report: Page, everyone: Sheet) -> None:
    if not everyone.has("co_authored"):
        return
    for name, commits in everyone.where("is_bot").top("name", "sum(co_authored)", 1):
        if commits >= _NOTABLE_SHARE * everyone.total("sum(commits)"):
            report.sentence(f"Of the bots, {labels.name(name)} is a co-author of {count(commits, 'commit')}.")


def mention_bots(report: Page, bots: Sheet, name: str, commits: str) -> None:
    """`name` and `commits` are SQL."""
    busiest = bots.top(name, commits, 4)
    if busiest:
        names = [labels.name(bot) for bot, _ in busiest]
        who = labels.listed(names) if len(names) <= 3 else f"chiefly {labels.listed(names[:3])}"
        report.sentence(f"Bots made {count(bots.total(commits), 'further commit')}: {who}.")


def _truck_factor(report: Page, sheet: Sheet) -> None:
    factors = sheet.where("truck_factor > 0")
    if not sheet.has("names"):  # Tables of release 0.2 have only ids.
        factors = factors.select("*, people AS names")
    if report.several:
        _truck_factors(report, factors)
        return
    for factor, names, files in factors.listed("truck_factor", "names", "files"):
        report.figure("Truck factor", factor)
        if sheet.has("active_truck_factor"):
            report.sentence(_as_things_stand(report, factors, names, files))
        else:
            report.sentence(_without(names, files))


def _without(names: list[str], files: int) -> str:
    return (
        f"The truck factor is {len(names):,}: without {labels.listed(names, 5)}, more than half of the "
        f"{count(files, 'source file')} would have no main author."
    )


def _as_things_stand(report: Page, factors: Sheet, names: list[str], files: int) -> str:
    """Where people have left, the figure among active people is the one that holds, and so it leads."""
    active_names, is_same, orphaned_share = factors.totals(
        "active_names", "active_people = people", "orphaned_share"
    )
    report.figure("Active truck factor", len(active_names))
    if is_same:
        return f"{_without(names, files)} That holds among active people too."
    orphaned = labels.percent(orphaned_share)
    source_files = count(files, "source file")
    if active_names:
        text = (
            f"Among active people, the truck factor is {len(active_names):,}: without "
            f"{labels.listed(active_names, 5)}, more than half of the {source_files} would have no active "
            f"main author, and {orphaned} have none already."
        )
    else:
        text = (
            f"Among active people, the truck factor is 0: already {orphaned} of the {source_files} "
            "have no active main author."
        )
    return f"{text} Counting those who have left, it is {len(names):,}: {labels.listed(names, 5)}."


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
        "depends on": "array_to_string(names, ', ')",
    }
    if factors.has("active_truck_factor"):
        columns["among active people"] = "active_truck_factor"
        orphaned = factors.total("count(*) FILTER (active_truck_factor = 0)")
        if orphaned:
            report.sentence(
                f"In {labels.repositories(orphaned)}, more than half of the source files "
                "have no main author who is still active."
            )
    note = "Without these people, more than half of the source files would have no main author."
    report.add(leaders(factors, "The lowest truck factors", columns, "truck factor", note, rising=True).table)


def _aliases(report: Page, sheet: Sheet) -> None:
    joined = sheet.where("reason <> 'main identity'")
    everyone = report.sheet("people")
    if everyone:
        bots = everyone.select("(repo, person)", "WHERE is_bot").source
        joined = joined.where(f"(repo, person) NOT IN {bots}")
    columns = {
        "person": "coalesce(person_name, person)",
        "main address": "person",
        "other identities": "count(*)",
        "also known as": "string_agg(identity, ', ' ORDER BY identity)",
    }
    joined = joined.select("*, concat(name, ' <', email, '>') AS identity")
    if not sheet.has("person_name"):  # Release 0.2 has the name only in the row of the main identity.
        names = sheet.select(
            "repo, person, min(name) AS person_name", "WHERE reason = 'main identity' GROUP BY ALL"
        )
        joined = joined.select("*", f"LEFT JOIN {names.source} USING (repo, person)")
    people = leaders(joined, "People with several identities", columns, "other identities", grouped=True)
    if people.total:
        report.sentence(
            f"{count(people.total, 'person', 'people')} committed under more than one name or address."
        )
    report.add(people.table)
    report.add(counts.ranking(joined, "Why identities were joined", "identities", "reason"))
