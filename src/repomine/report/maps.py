"""What a map of a repository's code holds. The scripts in `html/map` read these fields in camel case.

People are referred to by their ids, and places by their paths.
"""

from msgspec import Struct

from repomine.report.charts.plots import Colour


class MapPerson(Struct, rename="camel", gc=False):
    id: str
    name: str
    address: str
    """The id as it is shown."""
    is_active: bool
    is_bot: bool


class PersonShare(Struct, rename="camel", gc=False):
    person: str
    lines: int
    recent_commits: int


class Partner(Struct, rename="camel", gc=False):
    """A file that changed with a place, in `together` of the `out_of` commits that count."""

    path: str
    together: int
    out_of: int


class HotSpot(Struct, gc=False):
    rank: int
    decisions: int


class Place(Struct, rename="camel", kw_only=True):
    """A file or a folder. The root has the empty path."""

    path: str
    is_folder: bool
    lines: int
    is_written_here: bool
    """What is not counts only for a folder that has nothing else."""
    maintainer: str | None
    stands_in: bool
    recent_commits: int
    inactive_share: float
    median_year: int | None
    last_day: str | None
    incomplete: bool
    files: int = 0
    """Of a folder: how many count for it."""
    contributors: int = 0
    shares: list[PersonShare] = []
    """Those of the main contributors, and at the root of all."""
    partners: list[Partner] = []
    main_authors: list[str] | None = None
    """None for what the truck factor does not judge."""
    hot_spot: HotSpot | None = None


class CodeMap(Struct, tag=True, rename="camel", kw_only=True):
    """A map without places is left out."""

    title: str
    note: str
    places: list[Place]
    people: list[MapPerson]
    files: int
    """How many the repository has, also those that are not among the places."""
    lately: str
    """The period of the recent commits, such as `the last two years`."""
    has_hot_spots: bool
    colours: list[Colour]
    """For the people who maintain the most."""
