"""The functions of one commit's files, before and after it, each with its place and its partner."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from repomine.code.functions.function import Function, UnreadableCode
from repomine.code.functions.pairing import Pairable, Pairables, Versions, pair_across
from repomine.git.process import GitError
from repomine.git.remote import FetchError
from repomine.model.change import Change
from repomine.model.commit import Commit

_LAST_DOT = re.compile(r".*\.(?=.)")


@dataclass(eq=False)
class PairedFile:
    change: Change
    versions: Versions


@dataclass(eq=False)
class Site:
    """A function in one version of a file.

    outer: the nearest function around it that has a name or a title.
    inner: the functions with a name or a title whose `outer` it is.
    """

    pairable: Pairable
    file: PairedFile
    path: str
    outer: "Site | None"
    inner: list["Site"] = field(default_factory=list)

    @property
    def function(self) -> Function:
        return self.pairable.function

    @cached_property
    def name(self) -> str:
        """What a caller writes: `draw` for `Chart.prototype.draw`. It is empty for a callback."""
        own_name = self.function.own_name
        return "" if own_name.endswith(")") and "operator" not in own_name else _LAST_DOT.sub("", own_name)

    @property
    def holder(self) -> str:
        """The object that it is a member of: `Chart.prototype` for `Chart.prototype.draw`."""
        holder, _, _ = self.function.function.rpartition(".")
        # In Python, an inner function's name starts with that of the function around it.
        return "" if self.outer and holder == self.outer.function.function else holder

    @property
    def is_constructor(self) -> bool:
        """Whether its name is only that of its class, as a destructor's is too."""
        return self.name.removeprefix("~") == self.function.owner

    @property
    def is_in_local_class(self) -> bool:
        """Whether it is a method of a class that a function declares, such as an anonymous one in Java."""
        return self.outer is not None and self.outer.function.owner != self.function.owner

    def is_inside(self, other: "Site") -> bool:
        return other in self.outers()

    def outers(self) -> Iterator["Site"]:
        outer = self.outer
        while outer:
            yield outer
            outer = outer.outer


@dataclass
class UnreadFiles:
    """The files of a commit whose functions could not be read."""

    reasons: dict[str, str] = field(default_factory=dict)
    """By path."""
    has_timeout: bool = False

    def are_lasting(self, commit: Commit) -> bool:
        return not (self.has_timeout or commit.is_repo_damaged)


class Paired:
    def __init__(self, files: list[PairedFile]) -> None:
        self.files = files
        self._known_sites: list[Site] = []

    @classmethod
    def of(cls, changes: Iterable[Change], unread: UnreadFiles) -> "Paired":
        """A file that cannot be read is left out, and noted in `unread`."""
        files = []
        for change in changes:
            try:
                files.append(PairedFile(change, Versions(change)))
            except FetchError:  # No fault of this file: the job is tried again.
                raise
            except (GitError, UnreadableCode) as error:
                unread.reasons[change.path] = str(error)
            except TimeoutError as error:
                unread.reasons[change.path] = str(error)
                unread.has_timeout = True
        pair_across([file.versions for file in files])
        return cls(files)

    def dissolve(self) -> None:
        """Break the cycles among partners and among nested sites, which frees their files at once."""
        for file in self.files:
            file.versions.dissolve()
        for site in self._known_sites:
            site.inner.clear()

    @cached_property
    def before(self) -> dict[Pairable, Site]:
        sites: dict[Pairable, Site] = {}
        for file in self.files:
            sites |= _sites(file, file.change.old_path or file.change.path, file.versions.before)
        self._known_sites += sites.values()
        return sites

    @cached_property
    def after(self) -> dict[Pairable, Site]:
        sites: dict[Pairable, Site] = {}
        for file in self.files:
            sites |= _sites(file, file.change.path, file.versions.after)
        self._known_sites += sites.values()
        return sites

    def pairs(self) -> Iterator[tuple[Site, Site]]:
        """Each function that is there both before and after, as it was and as it is."""
        for pairable, new in self.after.items():
            if pairable.partner:
                yield self.before[pairable.partner], new


def _sites(file: PairedFile, path: str, pairables: Pairables) -> dict[Pairable, Site]:
    sites = {}
    outer = None
    for pairable in pairables:
        while outer and not _holds(outer.function, pairable.function):
            outer = outer.outer
        site = Site(pairable, file, path, outer)
        sites[pairable] = site
        if pairable.name:
            if outer:
                outer.inner.append(site)
            outer = site
    return sites


def _holds(earlier: Function, later: Function) -> bool:
    if later.line == earlier.end_line:  # Both can stand side by side on that line.
        return len(later.text) < len(earlier.text) and later.text in earlier.text
    return later.end_line <= earlier.end_line
