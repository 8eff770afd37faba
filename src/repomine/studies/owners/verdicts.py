"""Names the owner and the maintainer of each file and folder.

The owner wrote more of its living lines than anyone else. The maintainer is the active person with the most
recent commits to it that are not sweeping. A passer-by is no maintainer, so where nobody has three such
commits, the maintainer of the folder above stands in. Bots are neither.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from posixpath import dirname

import repomine as rm

from .evidence import Evidence

ROOT = ""
ENOUGH_COMMITS = 3


@dataclass
class Ownership:
    path: str
    is_folder: bool
    lines: int
    owner: str | None
    owner_share: float | None
    owner_last_time: datetime | None
    maintainer: str | None
    maintainer_share: float | None
    recent_commits: int
    inactive_share: float | None
    owner_person: str | None
    maintainer_person: str | None
    owner_active: bool | None
    stands_in: bool
    incomplete: bool
    median_year: int | None
    last_time: datetime | None
    is_written_here: bool


@dataclass
class Contribution:
    """One person's part in a file or a folder."""

    path: str
    person: str
    name: str
    lines: int
    recent_commits: int
    active: bool
    is_bot: bool


def judge(files: Mapping[str, Evidence], people: rm.People) -> Iterator[Ownership | Contribution]:
    """In the order of their paths, in which a folder comes before all that it holds."""
    folders = _folders(files)
    everything = {**files, **folders}
    maintainers: dict[str, rm.Person | None] = {}
    for path in sorted(everything):
        evidence = everything[path]
        authors = (people[commit] for commit in evidence.careful)
        commits = Counter(author for author in authors if not author.is_bot)
        own_maintainer = _maintainer(commits, evidence, people)
        maintainer = own_maintainer or maintainers.get(dirname(path))
        maintainers[path] = maintainer

        lines = evidence.lines.total()
        writers = [person for person in evidence.lines if person and not person.is_bot]
        owner = min(writers, key=lambda person: (-evidence.lines[person], person.id), default=None)
        inactive_lines = sum(evidence.lines[person] for person in writers if not people.is_active(person))
        yield Ownership(
            path=path,
            is_folder=path in folders,
            lines=lines,
            owner=owner.name if owner else None,
            owner_share=evidence.lines[owner] / lines if owner else None,
            owner_last_time=people.last_time(owner) if owner else None,
            maintainer=maintainer.name if maintainer else None,
            maintainer_share=commits[maintainer] / commits.total() if maintainer and commits else None,
            recent_commits=len(evidence.recent),
            inactive_share=inactive_lines / lines if lines else None,
            owner_person=owner.id if owner else None,
            maintainer_person=maintainer.id if maintainer else None,
            owner_active=people.is_active(owner) if owner else None,
            stands_in=maintainer is not own_maintainer,
            incomplete=evidence.incomplete or None in evidence.lines,
            median_year=_median_year(evidence.years),
            last_time=evidence.last_time,
            is_written_here=evidence.is_written_here,
        )
        yield from _contributions(path, evidence, people)


def folders_above(path: str) -> Iterator[str]:
    """Up to the root."""
    while path != ROOT:
        path = dirname(path)
        yield path


def _median_year(years: Counter[int]) -> int | None:
    """The year that, with the later ones, has half of the lines."""
    total = years.total()
    younger = 0
    for year in sorted(years, reverse=True):
        younger += years[year]
        if 2 * younger >= total:
            return year
    return None


def _contributions(path: str, evidence: Evidence, people: rm.People) -> Iterator[Contribution]:
    commits = Counter(people[commit] for commit in evidence.recent)
    everyone = {person for person in (*evidence.lines, *commits) if person}
    for person in sorted(everyone, key=lambda person: (-evidence.lines[person], -commits[person], person.id)):
        yield Contribution(
            path=path,
            person=person.id,
            name=person.name,
            lines=evidence.lines[person],
            recent_commits=commits[person],
            active=people.is_active(person),
            is_bot=person.is_bot,
        )


def _maintainer(commits: Counter[rm.Person], evidence: Evidence, people: rm.People) -> rm.Person | None:
    regulars = [
        person for person, count in commits.items() if count >= ENOUGH_COMMITS and people.is_active(person)
    ]
    return min(
        regulars, key=lambda person: (-commits[person], -evidence.lines[person], person.id), default=None
    )


def _folders(files: Mapping[str, Evidence]) -> dict[str, Evidence]:
    """Whoever commits a library, a lock file or a logo has not written the folder that holds it.

    So such files count only for a folder that has no others.
    """
    written_here: dict[str, Evidence] = defaultdict(Evidence)
    brought_in: dict[str, Evidence] = defaultdict(lambda: Evidence(is_written_here=False))
    for path, evidence in files.items():
        sums = written_here if evidence.is_written_here else brought_in
        for folder in folders_above(path):
            sums[folder].add(evidence)
    return {**brought_in, **written_here}
