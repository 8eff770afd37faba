"""The page of `people`: who wrote a project, under which names, and how few of them it depends on."""

from datetime import timedelta

from repomine.formatting import count
from repomine.report import labels
from repomine.report.charts import counts
from repomine.report.kit.drawing import Page
from repomine.report.kit.leaders import Headings, leaders, share_of_all
from repomine.report.kit.sheets import Sheet
from repomine.report.parts import TablePart

_NOTABLE_SHARE = 0.01


def page(report: Page) -> None:
    report.describe("people", "People", _people, needs="commits")
    report.describe("truck_factor", "People", _truck_factor, needs="commits")
    report.describe("aliases", "Identities", _aliases, needs="commits")


def _people(report: Page, sheet: Sheet) -> None:
    humans = sheet.where("NOT is_bot")
    persons = _across_repositories(sheet)
    authors = persons.where("role = 'author'")
    total, commits = authors.totals("count(*)", "sum(commits)")
    report.figure("People", total)
    if total:
        leading = authors.listed("name", "commits", order="commits DESC, name", most=3)
        shares = labels.listed(
            [f"{labels.name(name)} ({labels.percent(own / commits)})" for name, own in leading]
        )
        report.sentence(
            f"The {sheet.choice.of('commit')}s come from {count(total, 'person', 'people')}, led by {shares}."
        )
    _active(report, humans)
    _tell_an_early_end(report, sheet)
    mention_bots(report, sheet.where("is_bot AND commits > 0"), name="name", commits="sum(commits)")
    _bots_as_co_authors(report, sheet)
    report.add(_everyone(persons))
    calendar = counts.Calendar(humans, "first_time", rare=True)
    title = f"Newcomers per {calendar.period}"
    if sheet.choice.lacks_commits:  # They may have been there long before.
        title = f"People by the {calendar.period} of their first chosen commit"
    report.add(calendar.by_repository(title, "people", wide=False))


def _across_repositories(sheet: Sheet) -> Sheet:
    co_authored = "co_authored" if sheet.has("co_authored") else "NULL::BIGINT"  # Release 0.2 lacks it.
    role = "CASE WHEN is_bot THEN 'bot' WHEN sum(commits) = 0 THEN 'co-author only' ELSE 'author' END"
    return sheet.select(
        f"arg_max(name, (commits, name)) AS name, {role} AS role, "
        f"sum(commits) AS commits, sum({co_authored}) AS co_authored, "
        f"min({sheet.day('first_time')}) AS first, max({sheet.day('last_time')}) AS last",
        "GROUP BY person, is_bot",
    )


def _everyone(persons: Sheet) -> TablePart:
    commit = persons.choice.of("commit")
    columns: Headings = {
        "person": "name",
        "role": "role",
        "commits": "commits",
        "share": share_of_all("if(role = 'author', commits, NULL)"),
        "co-authored": "co_authored",
        f"first {commit}": "first",
        f"last {commit}": "last",
    }
    note = "A share is of the commits by people. The first and the last commit may be co-authored ones."
    if persons.several:
        note += " Across repositories, people are matched by their main address."
    return leaders(persons, "Authors, co-authors and bots", columns, "commits", note, pooled=True).table


def _active(report: Page, humans: Sheet) -> None:
    if not humans.has("active"):
        return
    persons = humans.select("sum(commits) AS commits, bool_or(active) AS active", "GROUP BY person")
    active, only_co_authors = persons.totals("count(*) FILTER (active)", "count(*) FILTER (commits = 0)")
    if only_co_authors:
        report.sentence(
            f"Co-authors without a commit of their own add {count(only_co_authors, 'person', 'people')}."
        )
    if not report.several:  # Each repository has another twelve months.
        report.figure("Active people", active)
    who = count(active, "person", "people") if active else "Nobody"
    verb = "are" if active > 1 else "is"
    if humans.choice.lacks_commits:
        who = f"Of all those, {who.lower()}"
    lately = (
        "their repository's last twelve months" if report.several else humans.choice.last("twelve months")
    )
    report.sentence(f"{who} {verb} active, as author or co-author of a commit in {lately}.")


def _tell_an_early_end(report: Page, everyone: Sheet) -> None:
    """A project that stopped years ago would otherwise seem to have active people."""
    if report.several or everyone.choice.end or not everyone.has("active"):
        return
    last_day = everyone.total(f"max({everyone.day('last_time')})")
    if not last_day or everyone.book.manifest.finished.date() - last_day < timedelta(days=365):
        return
    if everyone.choice.lacks_commits:
        report.sentence(f"The last chosen commit is of {last_day:%B %Y}.")
    else:
        report.sentence(
            f"There has been no commit since {last_day:%B %Y}, so all that this page calls active or recent "
            "counts back from then."
        )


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
            "main author"
        )
        text += f", and {orphaned} have none already." if orphaned_share else "."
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
    note = "Without these people, more than half of the source files would have no main author."
    if factors.has("active_truck_factor"):
        columns["among those active at its end"] = "active_truck_factor"
        note += " Here, people are active if they have a commit in their repository's own last twelve months."
        orphaned = factors.total("count(*) FILTER (active_truck_factor = 0)")
        if orphaned:
            report.sentence(
                f"In {labels.repositories(orphaned)}, more than half of the source files "
                "had no main author who was still active at that repository's last commit."
            )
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
