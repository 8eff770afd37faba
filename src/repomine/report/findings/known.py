"""The tables that the built-in studies write, under their topics and in the order of a page.

A table is known by its name and columns, so a study that started as a copy of a built-in one is known too.
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

from repomine.report.charts.table_queries import NUMBER, TIME, Sheet
from repomine.report.findings import (
    activity,
    defects,
    files,
    forks,
    functions,
    packages,
    people,
    releases,
    size,
    trackers,
)
from repomine.report.html.parts import Part


class Known(NamedTuple):
    topic: str
    table: str
    columns: str
    numbers: str
    describe: Callable[[Sheet], Iterable[Part]] | None
    """None where another table of the study sums this one up."""
    nothing: str | None = ""
    """What it means that there are no rows. None where `describe` sees to that."""
    check: str = ""
    """SQL that must be true of the table, where its columns are too common to tell."""

    def fits(self, sheet: Sheet) -> bool:
        times = {column for column in self.columns.split() if column.endswith("time")}
        typed = set(self.numbers.split()) <= set(sheet.of_type(NUMBER)) and times <= set(sheet.of_type(TIME))
        named = sheet.name == self.table and sheet.has(self.columns)
        return named and typed and (not self.check or sheet.totals(self.check)[0] is not False)


_SNAPSHOT = "repo commit time"
_ROLES = "is_test is_vendored is_generated"
_TICKET = "repo title author created_time closed_time"

# fmt: off
KNOWN = (
    Known("Size and growth", "lines", f"{_SNAPSHOT} language", "lines", size.lines),
    Known("Size and growth", "sloc", f"{_SNAPSHOT} language", "code comment", size.sloc),
    Known("Size and growth", "by_year", _SNAPSHOT, "year lines", size.by_year),
    Known("Hot spots", "hotspots", f"repo path owner last_time {_ROLES}",
          "score commits complexity lines owner_share authors", files.hotspots),
    Known("Hot spots", "files", "repo path alive main_owner last_time", "commits churn authors main_share",
          files.files),
    Known("Couplings", "coupling", "repo path other", "together confidence", files.coupling,
          "No two files changed together often enough to be listed."),
    Known("People", "people", "repo person name first_time last_time is_bot", "commits", people.people),
    Known("People", "truck_factor", "repo people", "truck_factor files", people.truck_factor),
    Known("Identities", "aliases", "repo name email person reason", "", people.aliases),
    Known("Authors", "by_author", f"{_SNAPSHOT} author", "lines", size.by_author),
    Known("Activity", "activity", "repo period", "commits authors", activity.months,
          check=r"bool_and(period::VARCHAR ~ '\d+-\d\d')"),
    Known("Activity", "commits", "repo time author_name author_time", "author_offset", activity.commits),
    Known("Changes", "changes", "repo time path is_merge", "added deleted", activity.changes),
    Known("Warnings", "warnings", f"{_SNAPSHOT} rule", "warnings", size.warnings),
    Known("Warnings", "findings", "repo commit path rule message", "",
          partial(size.places, "warnings", "warnings")),
    Known("Matches", "syntax", f"{_SNAPSHOT} capture", "matches", size.syntax),
    Known("Matches", "matches", "repo commit path capture text", "",
          partial(size.places, "syntax", "matches")),
    Known("Complexity", "complexity", _SNAPSHOT, "functions mean_complexity", functions.complexity),
    Known("Functions", "functions", f"{_SNAPSHOT} path function", "complexity line nloc", functions.measured),
    Known("Functions", "touched", "repo time path function status", "", functions.touched),
    Known("Functions", "alive", "repo path function line", "commits authors", functions.alive),
    Known("Their history", "functions", "repo time function_id status cosmetic", "", functions.events),
    Known("Fixes", "szz", f"{_SNAPSHOT} path introduced_by introduced_time", "", defects.szz,
          "No commit was taken for a fix."),
    Known("Buggy commits", "jit", "repo time buggy fixed_time", "la ld", defects.jit),
    Known("Releases", "releases", "repo tag release_time", "commits authors", releases.releases,
          "No tag marks a release."),
    Known("Releases", "shipped", "repo commit tag", "lead_days", releases.shipped),
    Known("Dependencies", "dependencies", "repo path ecosystem package requirement scope", "",
          packages.dependencies, None),
    Known("Their history", "events", "repo time ecosystem package event", "", packages.events),
    Known("Technologies", "technologies", "repo technology", "files", packages.technologies),
    Known("Pairs", "together", "ecosystem_a package_a ecosystem_b package_b", "repos",
          packages.packages_together),
    Known("Pairs", "together", "technology_a technology_b", "repos", packages.technologies_together),
    Known("Forks and copies", "pairs", "repo other", "commits blobs", forks.pairs, None),
    Known("Forks and copies", "blobs", "repo blob path time", "repos", forks.blobs),
    Known("Issues", "issues", _TICKET, "number", trackers.issues, "There are no issues."),
    Known("Pull requests", "pulls", f"{_TICKET} first_review_time", "number", trackers.pulls,
          "There are no pull requests."),
    Known("", "packages", "ecosystem package", "repos", None),
    Known("", "commits", "repo commit", "repos", None),
    Known("", "comments", "repo number kind created_time text", "", None),
    Known("", "reviews", "repo number time state text", "", None),
    Known("", "links", "repo number kind commit evidence", "", None),
)
# fmt: on
