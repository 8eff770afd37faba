"""The map of one repository's code, from the tables of `owners`."""

from collections import defaultdict
from functools import partial
from heapq import nlargest

from repomine.formatting import count, printable
from repomine.report.charts import colours
from repomine.report.kit.choice import Choice
from repomine.report.kit.drawing import Page
from repomine.report.kit.sheets import Sheet
from repomine.report.maps import CodeMap, HotSpot, MapPerson, Partner, PersonShare, Place
from repomine.report.parts import MOST_ROWS

from .verdicts import ROOT, folders_above

_COLOURS = [colours.nth(place) for place in range(9)]
_MAIN_WRITERS = 5
_MAIN_COMMITTERS = 3


def draw_map(report: Page, hot_spots: Sheet | None = None) -> None:
    """Several repositories have none together, and archives do not tell who wrote what.

    `hot_spots` are rows of the table `hotspots`, which only `overview` has.
    """
    if report.sheet("owners") and not report.several and not report.is_of_archives(None):
        report.describe("contributions", "Map", partial(_map, hot_spots))


def _map(hot_spots: Sheet | None, report: Page, contributions: Sheet) -> None:
    owners = report.sheet("owners")
    assert owners
    places = _places(owners)
    if ROOT not in places or not places[ROOT].lines:
        return
    files = [place for place in places.values() if not place.is_folder]
    _count_files(files, places)
    people = _add_shares(contributions, places)
    main_authors = report.sheet("main_authors")
    if main_authors:
        people = _add_main_authors(main_authors, places) | people
    partners = report.sheet("partners")
    if partners:
        _add_partners(partners, places)
    if hot_spots:
        _add_hot_spots(hot_spots, places)
    report.add(
        CodeMap(
            title="The code, by folder and file",
            note=_note(owners.choice, files=len(files), counted=places[ROOT].files),
            places=list(places.values()) if len(files) <= MOST_ROWS else _largest(files, places),
            people=list(people.values()),
            files=len(files),
            lately=owners.choice.last("two years"),
            has_hot_spots=hot_spots is not None,
            colours=_COLOURS,
        )
    )


def _note(choice: Choice, files: int, counted: int) -> str:
    note = (
        "As in the truck factor, a source file is orphaned if all its main authors have left. "
        "Its main authors created it or changed it most, "
        f"and people have left if they made no commit in {choice.last('twelve months')}."
    )
    if choice.lacks_commits:
        note += " Only the chosen commits count as recent, and for what changes together."
    note += " A tile's area stands for its lines."
    if counted < files:
        note += (
            " Vendored files, generated files, SVG pictures and translations count only in a folder that has "
            f"nothing else, which leaves {count(files - counted, 'file')} out of the whole."
        )
    if files > MOST_ROWS:
        note += (
            f" The map is cut: it holds the largest {MOST_ROWS:,} of {files:,} files. The others leave gaps, "
            "and are in no list, legend or count of orphaned files."
        )
    return note


def _places(owners: Sheet) -> dict[str, Place]:
    """By their paths as the tables have them."""
    columns = {
        "path": "path",
        "is_folder": "is_folder",
        "lines": "lines",
        "is_written_here": "is_written_here",
        "maintainer": "maintainer_person",
        "stands_in": "stands_in",
        "recent_commits": "recent_commits",
        "inactive_share": "coalesce(inactive_share, 0)",
        "median_year": "median_year",
        "last_day": f"{owners.day('last_time')}::VARCHAR",
        "incomplete": "incomplete",
    }
    places = {}
    for row in owners.listed(*columns.values(), order="path"):
        place = Place(**dict(zip(columns, row, strict=True)))
        places[place.path] = place
        place.path = printable(place.path)
    return places


def _count_files(files: list[Place], places: dict[str, Place]) -> None:
    by_shown_path = {place.path: place for place in places.values()}
    for file in files:
        for path in folders_above(file.path):
            folder = by_shown_path[path]
            if folder.is_written_here == file.is_written_here:
                folder.files += 1


def _largest(files: list[Place], places: dict[str, Place]) -> list[Place]:
    """The files that there is room for, those written here first, and their folders."""
    largest = nlargest(MOST_ROWS, files, key=lambda file: (file.is_written_here, file.lines))
    kept = {path for file in largest for path in (file.path, *folders_above(file.path))}
    return [place for place in places.values() if place.path in kept]


def _add_shares(contributions: Sheet, places: dict[str, Place]) -> dict[str, MapPerson]:
    people = {}
    shares = defaultdict(list)
    columns = "path", "person", "name", "lines", "recent_commits", "active", "is_bot"
    rows = contributions.listed(*columns, order="lines DESC, recent_commits DESC, person, path")
    for path, person, name, lines, recent_commits, is_active, is_bot in rows:
        if person not in people:
            people[person] = _person(person, name, is_active=is_active, is_bot=is_bot)
        shares[path].append(PersonShare(person=person, lines=lines, recent_commits=recent_commits))
    for path, of_place in shares.items():
        places[path].contributors = len(of_place)
        places[path].shares = of_place if path == ROOT else _main(of_place, places[path].maintainer)
    return people


def _person(id: str, name: str, *, is_active: bool, is_bot: bool) -> MapPerson:
    shown_name = printable(name) if name.strip() else "(blank)"
    return MapPerson(id=id, name=shown_name, address=printable(id), is_active=is_active, is_bot=is_bot)


def _main(shares: list[PersonShare], maintainer: str | None) -> list[PersonShare]:
    """`shares` fall by their lines."""
    if len(shares) <= _MAIN_WRITERS:
        return shares
    busiest = nlargest(_MAIN_COMMITTERS, shares, key=lambda share: share.recent_commits)
    carers = {maintainer, *(share.person for share in busiest if share.recent_commits)}
    return shares[:_MAIN_WRITERS] + [share for share in shares[_MAIN_WRITERS:] if share.person in carers]


def _add_main_authors(main_authors: Sheet, places: dict[str, Place]) -> dict[str, MapPerson]:
    """Such a person need have neither a living line nor a recent commit."""
    people = {}
    for path, ids, names, active in main_authors.listed(
        "path", "people", "names", "active_people", order="path"
    ):
        if path in places:
            places[path].main_authors = ids
        for id, name in zip(ids, names, strict=True):
            people[id] = _person(id, name, is_active=id in active, is_bot=False)
    return people


def _add_partners(partners: Sheet, places: dict[str, Place]) -> None:
    rows = partners.listed("path", "other", "together", "confidence", order="together DESC, other, path")
    for path, other, together, confidence in rows:
        partner = Partner(path=printable(other), together=together, out_of=round(together / confidence))
        places[path].partners.append(partner)


def _add_hot_spots(hot_spots: Sheet, places: dict[str, Place]) -> None:
    rows = hot_spots.listed("path", "decisions", order="score DESC, path")
    for rank, (path, decisions) in enumerate(rows, start=1):
        if path in places:
            places[path].hot_spot = HotSpot(rank=rank, decisions=decisions)
