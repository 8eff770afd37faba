"""What a snapshot's dependency files declare, as rows.

Dependency files inherit from and include one another, so a commit can change what a file declares without
touching it. The inventory of a commit's files is therefore carried from each commit to the next, and reads
again only what the changed paths can affect.
"""

from collections.abc import Iterator, Set
from dataclasses import dataclass
from functools import cache, partial
from typing import TYPE_CHECKING

import repomine as rm
from repomine.code.packages import Dependency, Malformed, Unread, identity
from repomine.git.process import text
from repomine.model import globs
from repomine.model.listing import Listing

from .manifest_places import ManifestPlaces

if TYPE_CHECKING:
    from repomine.code.packages.inventory import Definers


@dataclass
class DeclaredDependency:
    """One entry of a dependency file. It is a row of the study `dependencies`.

    path: the file that declares it.
    ecosystem: such as `pypi` or `npm`.
    package: the package's name, or None for a URL or a folder that does not name it.
    requirement: the versions that are asked for.
    scope: a `DependencyScope`.
    role: what the file is to the project: `project`, `example`, `fixture`, `docs` or `vendored`.
    own: whether the repository itself defines the package.
    """

    path: str
    ecosystem: str
    package: str | None
    requirement: str | None
    scope: str
    role: str
    own: bool


FileContents = list[DeclaredDependency | rm.Failure]
"""What one file declares, and what of it cannot be read."""


class DependencyFiles:
    """One commit's files, and what they declare."""

    def __init__(self, listing: Listing, options: rm.PathOptions) -> None:
        # The readers are slow to import.
        from repomine.code.packages.inventory import Inventory
        from repomine.code.packages.manifest_formats import GLOBS, format_of

        self.listing = listing
        self._options = options
        self._format_of = format_of
        matcher = partial(globs.matcher, access=listing.access)
        self._place_of = cache(ManifestPlaces(matcher).of)
        self._stored_paths = {text(path): path for path in listing.contents}
        unwanted = rm.PathOptions(skip_vendored=options.skip_vendored).globs
        self._matches = matcher((*GLOBS, *unwanted))
        self._inventory = Inventory(self._matches, matcher(options.globs), self._find, self._skips)
        self._inventory.update(self._stored_paths.keys())

    def paths(self) -> list[str]:
        return sorted(self._inventory.entries)

    def contents(self, path: str) -> FileContents:
        entries = self._inventory.entries.get(path, [])
        return [self._row(path, entry, self._inventory.definers) for entry in entries]

    def kind(self, path: str) -> tuple[str, str]:
        """A file's ecosystem and role."""
        return self._format_of(path).ecosystem, self._place_of(path).role

    def advance(self, child: rm.Commit) -> dict[str, FileContents]:
        """Go on to a child. Gives the former contents of the files in which it changed something."""
        changed = {text(path): path for path in child.apply_to(self.listing, will_read=self._matches)}
        self._stored_paths.update(changed)
        definers = self._inventory.definers
        return {
            path: [self._row(path, entry, definers) for entry in entries]
            for path, entries in self._inventory.update(changed.keys()).items()
            if entries != self._inventory.entries.get(path, [])
        }

    def _row(
        self, path: str, entry: Dependency | Malformed, definers: "Definers"
    ) -> DeclaredDependency | rm.Failure:
        if isinstance(entry, Malformed):
            verdict = "not read" if isinstance(entry, Unread) else "malformed"
            return rm.Failure(f"{verdict}: {entry}", path, lasting=True)
        place = self._place_of(path)
        return DeclaredDependency(
            path=path,
            ecosystem=entry.ecosystem,
            package=entry.package,
            requirement=entry.requirement,
            scope="development" if place.is_for_developers and entry.scope == "runtime" else entry.scope,
            role=place.role,
            own=self._is_own(entry, definers),
        )

    def _is_own(self, entry: Dependency, definers: "Definers") -> bool:
        """An example or a fixture often bears the name of a package that it shows or stands in for.

        So it defines that package only for a declaration that takes it from a folder.
        """
        paths = definers.get(identity(entry.ecosystem, entry.package or ""), ()) if entry.package else ()
        roles = (self._place_of(path).role for path in paths)
        return any(role == "project" or (entry.local and role != "vendored") for role in roles)

    def _find(self, paths: Set[str]) -> list[rm.File]:
        return self.listing.files(
            self._stored_paths[path] for path in sorted(paths) if path in self._stored_paths
        )

    def _skips(self, path: str) -> bool:
        return not all(map(self._options.keeps_file, self._find({path})))


def dependencies_in(
    snapshot: rm.Snapshot, options: rm.PathOptions | None = None
) -> Iterator[DeclaredDependency | rm.Failure]:
    """Give each entry of a snapshot's dependency files, and a `Failure` for what cannot be read.

    The files are read together, since they inherit from and include one another.
    """
    files = DependencyFiles(snapshot.listing(), options or rm.PathOptions())
    for path in files.paths():
        yield from files.contents(path)
