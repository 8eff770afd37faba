"""The page of `releases`: the latest ones, and how long a commit waits for one."""

from repomine.formatting import count
from repomine.report import labels
from repomine.report.charts import counts
from repomine.report.kit.drawing import Page
from repomine.report.kit.leaders import leaders, named
from repomine.report.kit.sheets import Sheet


def page(report: Page) -> None:
    report.describe("releases", "Releases", _releases, if_empty="No tag holds a version.")
    report.describe("shipped", "Releases", _shipped, needs="commits")


def _releases(report: Page, sheet: Sheet) -> None:
    if not sheet.has("main_series"):  # With --all-tags, and in the folders of earlier releases.
        _tags(report, sheet)
        return
    main = sheet.where("main_series")
    # A series that has only candidates goes by those.
    counted = main.select("*", "QUALIFY NOT prerelease OR bool_and(prerelease) OVER (PARTITION BY repo)")
    report.figure("Releases", counted.total("count(*)"))
    if sheet.several:
        _of_corpus(report, counted)
    elif counted.total("count(*)"):
        _of_repository(report, sheet, counted)
    else:
        report.sentence("The main series has no release in the chosen history.")
    note = "These are the stable releases of the main series, or its candidates if it has no others."
    report.add(leaders(counted, "The latest releases", _columns(sheet), "released", note).table)
    calendar = counts.Calendar(counted, "release_time", rare=True)
    report.add(calendar.by_repository(f"Releases per {calendar.period}", "releases", wide=False))
    if sheet.total("count(*) FILTER (NOT main_series)"):
        columns = {
            "series": "coalesce(nullif(series, ''), '(no name)')",
            "releases": "count(*) FILTER (NOT prerelease)",
            "highest": "arg_max(tag, (NOT prerelease, version_order))",
            "last released": f"max({sheet.day('release_time')})",
        }
        report.add(leaders(sheet, "All series", columns, "releases", grouped=True).table)


def _of_repository(report: Page, sheet: Sheet, counted: Sheet) -> None:
    total, tag, day, series, are_candidates = counted.totals(
        "count(*)",
        "arg_max(tag, version_order)",
        f"arg_max_null({sheet.credible('release_time')}, version_order)",
        "any_value(series)",
        "bool_and(prerelease)",
    )
    kind = "prerelease" if are_candidates else "release"
    which = f"The latest of {count(total, kind)}" if total > 1 else f"The only {kind}"
    when = f", of {day:%Y-%m-%d}" if day else ""
    text = f"{which} is {labels.name(tag)}{when}."
    others = sheet.total("count(DISTINCT series) FILTER (NOT main_series)")
    if others:
        called = f"the series {labels.name(series)}" if series else "the tags without a package's name"
        text += f" That counts {called}, and not {count(others, 'other series', 'other series')}."
    report.sentence(text)
    if total > 1:
        recent = counted.where("recent")
        lately = recent.total("count(*)")
        usual = _median_days_apart(recent)
        period = sheet.choice.last("two years")
        pace = f"Of those {kind}s, {f'{lately:,}' if lately else 'none'} came in {period}"
        days = recent.total("count(DISTINCT release_time::DATE)")
        if usual and days < lately:
            pace += f", on {days:,} days that lie a median of {labels.period(usual)} apart"
        elif usual:
            pace += f", at a median of {labels.period(usual)} apart"
        report.sentence(f"{pace}.")
    _mention_candidate(report, sheet.where("main_series"), tag)


def _mention_candidate(report: Page, main: Sheet, latest: str) -> None:
    highest, day = main.totals(
        "arg_max(tag, version_order)", f"arg_max_null({main.credible('release_time')}, version_order)"
    )
    if highest != latest:
        when = f", of {day:%Y-%m-%d}" if day else ""
        report.sentence(f"A higher version has the prerelease {labels.name(highest)}{when}.")


def _of_corpus(report: Page, counted: Sheet) -> None:
    total, releasing, lately = counted.totals(
        "count(*)", "count(DISTINCT repo)", "count(DISTINCT repo) FILTER (recent)"
    )
    text = f"The main series of {labels.repositories(releasing)} have {count(total, 'release')}."
    text += f" Of those repositories, {lately:,} had one in the last two years of their history"
    usual = _median_days_apart(counted.where("recent"))
    report.sentence(f"{text}, at a median of {labels.period(usual)} apart." if usual else f"{text}.")


def _tags(report: Page, sheet: Sheet) -> None:
    tags = leaders(sheet, "The latest tags", _columns(sheet), "released")
    report.figure("Tags", tags.total)
    latest = tags.first
    if latest:
        which = f"The latest of {tags.total:,} tags" if tags.total > 1 else "The only tag"
        when = f", of {latest['released']:%Y-%m-%d}" if latest["released"] else ""
        report.sentence(f"{which} is {named(latest)}{when}.")
    report.add(tags.table)
    calendar = counts.Calendar(sheet, "release_time", rare=True)
    report.add(calendar.by_repository(f"Tags per {calendar.period}", "tags", wide=False))


def _columns(sheet: Sheet) -> dict[str, str]:
    return {
        "tag": "tag",
        "released": sheet.credible("release_time"),
        "commits": "commits",
        "authors": "authors",
    }


def _median_days_apart(sheet: Sheet) -> float | None:
    """Releases of several lines on one day are one event. It takes three events to have a usual gap."""
    days = sheet.select("DISTINCT repo, release_time::DATE AS day")
    gaps = days.select("day - lag(day) OVER (PARTITION BY repo ORDER BY day) AS gap")
    number, median = gaps.totals("count(gap)", "median(gap)")
    return float(median) if number > 1 else None


def _passes_over_candidates(report: Page) -> bool:
    """Whether a commit that counts as unreleased may be in a prerelease."""
    releases = report.sheet("releases")
    if not releases or not releases.has("main_series"):
        return False
    return bool(releases.where("main_series").total("count(DISTINCT prerelease) = 2"))


def _shipped(report: Page, sheet: Sheet) -> None:
    lead_days, waiting = sheet.totals("median(lead_days)", "count(*) FILTER (tag IS NULL)")
    if lead_days is not None:
        lead = labels.period(max(lead_days, 0))
        report.figure("Median lead time", lead)
        report.sentence(f"Half of the released commits waited at most {lead} for their release.")
    if waiting:
        report.figure("Unreleased commits", waiting)
        kind = "stable release" if _passes_over_candidates(report) else "release"
        report.sentence(f"{count(waiting, 'commit is', 'commits are')} in no {kind} yet.")
    report.add(
        counts.spread(sheet, "Time from a commit to its release", "floor(lead_days)", "days", "commits")
    )
