"""The paths in which commits differ. They are kept as columns, so that many cost few objects."""

from binascii import unhexlify
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec import Struct

from repomine.git import diff_tree
from repomine.git.diff_tree import Comparison
from repomine.git.limits import MAX_DEPTH, MAX_FILES, RENAME_LIMIT
from repomine.git.process import GitError
from repomine.git.store import Store
from repomine.git.trees import too_deep, too_many_files

MODES = ("000000", "100644", "100755", "120000", "160000")
ABSENT, PLAIN, EXECUTABLE, SYMLINK, SUBMODULE = range(len(MODES))
REGULAR = (PLAIN, EXECUTABLE)
BLOBS = (PLAIN, EXECUTABLE, SYMLINK)
RENAMES = ("-M", f"-l{RENAME_LIMIT}")

_RAW = ("-c", "--raw", "-z")
"""One process answers for merges and for other commits: `-c` means nothing where there is one parent."""
_CODES = {mode.encode(): code for code, mode in enumerate(MODES)}
_BOTH_CODES = {b":%s %s" % (old, new): bytes([_CODES[old], _CODES[new]]) for old in _CODES for new in _CODES}


class Side(NamedTuple):
    """What a tree has at one path."""

    mode: int
    id: str


class Diff(Struct, array_like=True, omit_defaults=True, gc=False):
    """Changed paths, in git's order. Each has two `modes` and two `ids`: the old one, then the new one."""

    paths: list[bytes]
    modes: bytes
    ids: bytes
    old_paths: dict[int, bytes] = {}
    """For the places of renamed files."""
    rename_limit_hit: bool = False

    @classmethod
    def of(cls, changes: Iterable[tuple[bytes, Side, Side]]) -> "Diff":
        listed = list(changes)
        modes = bytes(side.mode for _, *sides in listed for side in sides)
        return cls([it[0] for it in listed], modes, unhexlify("".join(it[1].id + it[2].id for it in listed)))

    def old(self, place: int) -> Side:
        return self._side(2 * place)

    def new(self, place: int) -> Side:
        return self._side(2 * place + 1)

    def _side(self, at: int) -> Side:
        width = len(self.ids) // len(self.modes)
        return Side(self.modes[at], self.ids[at * width : (at + 1) * width].hex())

    def hex_ids(self) -> list[str]:
        return self.ids.hex(" ", len(self.ids) // len(self.modes)).split() if self.modes else []

    def blobs(self) -> list[str]:
        return [id for mode, id in zip(self.modes, self.hex_ids(), strict=True) if mode in BLOBS]

    @property
    def additions(self) -> int:
        return self.modes[::2].count(ABSENT)

    @property
    def deletions(self) -> int:
        return self.modes[1::2].count(ABSENT)


class MergedPath(NamedTuple):
    """A path at which a merge differs from every parent."""

    path: bytes
    parents: list[Side]
    merged: Side


def compare(store: Store, steps: Sequence[Comparison]) -> list[Diff | GitError]:
    """Each commit against one other, without renames."""
    found: list[Diff | GitError] = []
    for answer in diff_tree.answers(store, _RAW, steps):
        try:
            found.append(answer if isinstance(answer, GitError) else parse(answer))
        except GitError as error:
            found.append(error)
    return found


def parse(answer: bytes) -> Diff:
    """Read `--raw -z` output."""
    *fields, rest = answer.split(b"\0")
    heads, paths = fields[::2], fields[1::2]
    if len(paths) > MAX_FILES:
        raise too_many_files()
    if answer.count(b"/") > MAX_DEPTH and any(path.count(b"/") > MAX_DEPTH for path in paths):
        raise too_deep()
    try:
        modes = b"".join([_BOTH_CODES[head[:14]] for head in heads])
        ids = unhexlify(b"".join([head[15:-2] for head in heads]).replace(b" ", b""))
        if rest or len(heads) != len(paths) or len(ids) not in (40 * len(paths), 64 * len(paths)):
            raise ValueError
    except (KeyError, ValueError):
        raise GitError("git's list of changes is malformed") from None
    return Diff(paths, modes, ids)


def merged_paths(store: Store, merges: Sequence[Comparison]) -> list[list[MergedPath] | GitError]:
    def read(answer: bytes, parents: int) -> list[MergedPath] | GitError:
        fields, found = answer.split(b"\0"), []
        for head, path in zip(fields[::2], fields[1::2], strict=False):
            words = head.lstrip(b":").split()
            sides = [
                Side(_CODES[m], id.decode()) for m, id in zip(words, words[parents + 1 : -1], strict=False)
            ]
            found.append(MergedPath(path, sides[:-1], sides[-1]))
        if any(it.path.count(b"/") > MAX_DEPTH for it in found):
            return too_deep()
        return found if len(found) <= MAX_FILES else too_many_files()

    answers = zip(diff_tree.answers(store, _RAW, merges), merges, strict=True)
    return [it if isinstance(it, GitError) else read(it, len(merge) - 1) for it, merge in answers]


def renames(store: Store, steps: Sequence[Comparison]) -> list[dict[bytes, bytes] | GitError]:
    """The old path of each renamed file, by its new one. The added and deleted blobs must be there."""

    def read(answer: bytes) -> dict[bytes, bytes]:
        fields = answer.split(b"\0")
        return dict(zip(fields[2::3], fields[1::3], strict=True))

    answers = diff_tree.answers(store, ("--name-status", "-z", "--diff-filter=R", *RENAMES), steps)
    return [it if isinstance(it, GitError) else read(it) for it in answers]
