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


def judge(files: Mapping[str, Evidence], people: rm.People) -> Iterator[Ownership]:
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
    brought_in: dict[str, Evidence] = defaultdict(Evidence)
    for path, evidence in files.items():
        sums = written_here if evidence.is_written_here else brought_in
        folder = path
        while folder != ROOT:
            folder = dirname(folder)
            sums[folder].add(evidence)
    return {**brought_in, **written_here}
