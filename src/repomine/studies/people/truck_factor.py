"""How few people a project depends on, by the method of Avelino and others (2016)."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import log

from repomine.model.people import People
from repomine.studies.files.histories import FileHistory
from repomine.workflow.options import PathOptions


@dataclass
class TruckFactor:
    """A row that says who would have to leave for more than half of the source files to have no author."""

    truck_factor: int
    """How many people that takes."""
    people: list[str]
    """Their ids, from the author of the most files on."""
    files: int
    """How many files were judged."""
    incomplete: bool
    """Whether a part of history could not be read."""


def truck_factor(histories: Sequence[FileHistory], people: People, options: PathOptions) -> TruckFactor:
    """Judge the source files that are alive and not vendored. Bots and merges are no authors."""
    authors = []
    for history in histories:
        if (file := history.file) and not file.is_vendored and file.is_source and options.keeps_file(file):
            edits = (it for it in history.edits if not it.in_merge and it.status != "deleted")
            works = [(by.id, it.status == "added") for it in edits if not (by := people[it.commit]).is_bot]
            authors += [_authors_of(works)] if works else []
    key_people = list(_must_leave(authors))
    return TruckFactor(len(key_people), key_people, len(authors), any(it.incomplete for it in histories))


def _authors_of(works: list[tuple[str, bool]]) -> set[str]:
    """By the degree of authorship of Fritz and others, from who changed a file and whether they added it."""
    creator = next((person for person, added in works if added), None)
    changes = Counter(person for person, added in works if not added)
    total = changes.total()
    degrees = {
        it: 3.293 + 1.098 * (it == creator) + 0.164 * changes[it] - 0.321 * log(1 + total - changes[it])
        for it in {person for person, _ in works}
    }
    most = max(degrees.values())
    return {person for person, degree in degrees.items() if degree >= 3.293 and degree > 0.75 * most}


def _must_leave(authors: list[set[str]]) -> Iterator[str]:
    """The authors of the most files, until more than half of all files have none left."""
    files, covered = defaultdict(list), sum(map(bool, authors))
    for of_file in authors:
        for person in of_file:
            files[person].append(of_file)
    for person in sorted(files, key=lambda person: (-len(files[person]), person)):
        if 2 * covered < len(authors):
            return
        yield person
        for of_file in files[person]:
            of_file.remove(person)
            covered -= not of_file
