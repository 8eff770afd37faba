"""The few files with which each file and folder changes most often.

It is the coupling of the study `files` with its defaults, kept to living files. A folder changes in each
commit that changes a living file in it, and its partners are files outside it.
"""

from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Sequence
from heapq import nsmallest
from itertools import chain

import repomine as rm
from repomine.studies.files import MAX_FILES, MIN_TOGETHER, Coupling, narrow_commits

from .verdicts import ROOT, folders_above

MOST_PARTNERS = 5


def partners(histories: Sequence[rm.FileHistory], living: Container[str]) -> Iterator[Coupling]:
    """By path, and then from the closest partner on."""
    with_its_folders = {
        history.path: {history.path, *folders_above(history.path)} - {ROOT}
        for history in histories
        if history.path in living
    }
    commits_of: dict[str, list[list[str]]] = defaultdict(list)
    for paths in narrow_commits(histories, MAX_FILES):
        files = [path for path in paths if path in with_its_folders]
        for path in set().union(*(with_its_folders[file] for file in files)):
            commits_of[path].append(files)

    for path, commits in sorted(commits_of.items()):
        together = Counter(chain.from_iterable(commits))
        outside = [
            other
            for other, count in together.items()
            if count >= MIN_TOGETHER and path not in with_its_folders[other]
        ]
        for other in nsmallest(MOST_PARTNERS, outside, key=lambda other: (-together[other], other)):
            count = together[other]
            yield Coupling(path=path, other=other, together=count, confidence=count / len(commits))
