"""The paths in which commits differ. They are kept as columns, so that many cost few objects.

Git's raw format, with `-z`, has two fields for each path, and a zero byte after each field:

    :100644 100755 OLD_ID NEW_ID M
    the/path

For a merge, the first field has a colon, a mode, an id and a status letter for each parent:

    ::100644 100644 100644 FIRST_ID SECOND_ID MERGED_ID MM

Git writes each mode as one of five, so a mode is kept as its place in `MODES`.
"""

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
"""The two codes for the start of a head, so that a path's modes take one look-up."""
_MODES_IN_HEAD = slice(len(":100644 100644"))
_IDS_IN_HEAD = slice(len(":100644 100644 "), -len(" M"))
_SHA1_BYTES = 20
_SHA256_BYTES = 32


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
        """From each path with its old side and its new one."""
        paths = []
        modes: list[int] = []
        ids: list[str] = []
        for path, old, new in changes:
            paths.append(path)
            modes += (old.mode, new.mode)
            ids += (old.id, new.id)
        return cls(paths=paths, modes=bytes(modes), ids=unhexlify("".join(ids)))

    def old(self, place: int) -> Side:
        return self._side(2 * place)

    def new(self, place: int) -> Side:
        return self._side(2 * place + 1)

    def _side(self, number: int) -> Side:
        width = len(self.ids) // len(self.modes)
        return Side(self.modes[number], self.ids[number * width : (number + 1) * width].hex())

    def hex_ids(self) -> list[str]:
        if not self.modes:
            return []
        width = len(self.ids) // len(self.modes)
        return self.ids.hex(" ", width).split()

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
    """Read `--raw -z` output. The heads are converted together, since a commit can have a million."""
    *fields, rest = answer.split(b"\0")
    heads = fields[::2]
    paths = fields[1::2]
    if len(paths) > MAX_FILES:
        raise too_many_files()
    if answer.count(b"/") > MAX_DEPTH and any(map(_is_too_deep, paths)):  # The first test is far quicker.
        raise too_deep()
    try:
        modes = b"".join([_BOTH_CODES[head[_MODES_IN_HEAD]] for head in heads])
        ids = unhexlify(b"".join([head[_IDS_IN_HEAD] for head in heads]).replace(b" ", b""))
    except (KeyError, ValueError):
        raise _malformed() from None
    sides = 2 * len(paths)
    if rest or len(heads) != len(paths) or len(ids) not in (sides * _SHA1_BYTES, sides * _SHA256_BYTES):
        raise _malformed()
    return Diff(paths=paths, modes=modes, ids=ids)


def _malformed() -> GitError:
    return GitError("git's list of changes is malformed")


def _is_too_deep(path: bytes) -> bool:
    return path.count(b"/") > MAX_DEPTH


def merged_paths(store: Store, merges: Sequence[Comparison]) -> list[list[MergedPath] | GitError]:
    """For each merge, the paths at which it differs from every parent."""
    answers = diff_tree.answers(store, _RAW, merges)
    return [
        answer if isinstance(answer, GitError) else _parse_merge(answer, sides=len(merge))
        for answer, merge in zip(answers, merges, strict=True)
    ]


def _parse_merge(answer: bytes, sides: int) -> list[MergedPath] | GitError:
    """`sides` counts the parents and the merge itself."""
    fields = answer.split(b"\0")
    found = []
    for head, path in zip(fields[::2], fields[1::2], strict=False):
        if _is_too_deep(path):
            return too_deep()
        words = head.lstrip(b":").split()
        modes = words[:sides]
        ids = words[sides:-1]
        *parents, merged = [Side(_CODES[mode], id.decode()) for mode, id in zip(modes, ids, strict=True)]
        found.append(MergedPath(path=path, parents=parents, merged=merged))
    return found if len(found) <= MAX_FILES else too_many_files()


def renames(store: Store, steps: Sequence[Comparison]) -> list[dict[bytes, bytes] | GitError]:
    """The old path of each renamed file, by its new one. The added and deleted blobs must be there."""
    answers = diff_tree.answers(store, ("--name-status", "-z", "--diff-filter=R", *RENAMES), steps)
    return [answer if isinstance(answer, GitError) else _parse_renames(answer) for answer in answers]


def _parse_renames(answer: bytes) -> dict[bytes, bytes]:
    """Each rename has three fields: its status, its old path and its new one."""
    fields = answer.split(b"\0")
    old_paths = fields[1::3]
    new_paths = fields[2::3]
    return dict(zip(new_paths, old_paths, strict=True))
