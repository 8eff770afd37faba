"""How few people a project depends on, by the method of Avelino and others (2016).

A file's authors are those with a high degree of authorship, which rises with creating and changing the file
and falls with others' changes. The authors of the most files leave one by one, and the truck factor is how
many have left when more than half of the files have no author. Among active people, those who are no
longer active have left before the count begins.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import log

import repomine as rm

_BASE_DEGREE = 3.293
"""The degree of someone who did nothing to a file that nobody changed. An author has at least this."""
_SHARE_OF_HIGHEST = 0.75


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
    active_truck_factor: int
    """How many active people it takes. It is 0 if more than half of the files have no active author."""
    active_people: list[str]
    """Their ids."""
    orphaned_share: float | None
    """The share of the files that have no active author."""
    names: list[str]
    """The names of `people`."""
    active_names: list[str]
    """The names of `active_people`."""


@dataclass
class MainAuthors:
    """A source file that the truck factor judges. It is orphaned if none of its authors is active."""

    path: str
    people: list[str]
    names: list[str]
    active_people: list[str]


def truck_factor(
    histories: Sequence[rm.FileHistory], people: rm.People, options: rm.PathOptions
) -> TruckFactor:
    """Judge the source files that are alive and not vendored. Bots and merges are no authors."""
    return factor_of(authors_by_path(histories, people, options), histories, people)


def authors_by_path(
    histories: Sequence[rm.FileHistory], people: rm.People, options: rm.PathOptions
) -> dict[str, set[rm.Person]]:
    authors = {}
    for history in histories:
        file = history.file
        if file and not file.is_vendored and file.is_source and options.keeps_file(file):
            degrees = _degrees(history.edits, people)
            if degrees:
                authors[history.path] = _authors(degrees)
    return authors


def main_authors(authors: Mapping[str, set[rm.Person]], people: rm.People) -> Iterator[MainAuthors]:
    for path, of_file in authors.items():
        in_order = sorted(of_file, key=lambda person: person.id)
        yield MainAuthors(
            path=path,
            people=[person.id for person in in_order],
            names=[person.name for person in in_order],
            active_people=[person.id for person in in_order if people.is_active(person)],
        )


def factor_of(
    authors: Mapping[str, set[rm.Person]], histories: Sequence[rm.FileHistory], people: rm.People
) -> TruckFactor:
    persons = {person.id: person for of_file in authors.values() for person in of_file}
    active = {id for id, person in persons.items() if people.is_active(person)}
    authors_by_file = [{person.id for person in of_file} for of_file in authors.values()]
    active_authors_by_file = [of_file & active for of_file in authors_by_file]
    orphans = active_authors_by_file.count(set())
    key_people = [persons[id] for id in must_leave(authors_by_file)]
    active_key_people = [persons[id] for id in must_leave(active_authors_by_file)]
    return TruckFactor(
        truck_factor=len(key_people),
        people=[person.id for person in key_people],
        files=len(authors_by_file),
        incomplete=any(history.incomplete for history in histories),
        active_truck_factor=len(active_key_people),
        active_people=[person.id for person in active_key_people],
        orphaned_share=orphans / len(authors_by_file) if authors_by_file else None,
        names=[person.name for person in key_people],
        active_names=[person.name for person in active_key_people],
    )


def _degrees(edits: list[rm.Edit], people: rm.People) -> dict[rm.Person, float]:
    """The degree of authorship (Fritz and others) of each person who added or changed one file."""
    adders = []
    changes: Counter[rm.Person] = Counter()
    for edit in edits:
        person = people[edit.commit]
        if edit.in_merge or edit.status == "deleted" or person.is_bot:
            continue
        if edit.status == "added":
            adders.append(person)
        else:
            changes[person] += 1
    all_changes = changes.total()
    degrees = {}
    for person in {*adders, *changes}:
        first_authorship = 1 if adders and person == adders[0] else 0
        by_others = all_changes - changes[person]
        degrees[person] = (
            _BASE_DEGREE + 1.098 * first_authorship + 0.164 * changes[person] - 0.321 * log(1 + by_others)
        )
    return degrees


def _authors(degrees: dict[rm.Person, float]) -> set[rm.Person]:
    highest = max(degrees.values())
    return {
        person
        for person, degree in degrees.items()
        if degree >= _BASE_DEGREE and degree > _SHARE_OF_HIGHEST * highest
    }


def must_leave(ids_by_file: Iterable[Iterable[str]]) -> Iterator[str]:
    """The ids of the authors of the most files, until more than half of all files have none left."""
    authors_by_file = [set(ids) for ids in ids_by_file]
    files_of = defaultdict(list)
    for authors in authors_by_file:
        for person in authors:
            files_of[person].append(authors)
    files_with_an_author = len([authors for authors in authors_by_file if authors])
    for person in sorted(files_of, key=lambda person: (-len(files_of[person]), person)):
        if 2 * files_with_an_author < len(authors_by_file):
            return
        yield person
        for authors in files_of[person]:
            authors.remove(person)
            if not authors:
                files_with_an_author -= 1
