"""Turns an archive's members into a git tree: the one that unpacking it and adding every file would give.

A later member replaces an earlier one of its name. Git keeps no empty folders, devices or `.git`, and what
macOS adds as it packs is no part of the project. A single folder at the top is left out of the paths.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import IO, NamedTuple

from msgspec import Struct

from repomine.cache.archives.zip_and_tar import CHUNK, ArchiveError, ArchiveMember, MemberKind
from repomine.git.limits import MAX_DEPTH
from repomine.git.pack_writer import PackWriter
from repomine.git.process import text

_MODES = {MemberKind.FILE: b"100644", MemberKind.EXECUTABLE: b"100755", MemberKind.SYMBOLIC_LINK: b"120000"}
_LONGEST_PATH = 4096
_APPLE_DOUBLE = b"\0\5\26\7"
"""How the file `._NAME` starts, in which macOS keeps the attributes of NAME."""
_LITTER = (b".DS_Store", b"pax_global_header")
"""Files that packing leaves beside the top folder."""
_CREDIBLE_TIMES = range(631_152_000, 4_102_444_800)
"""1990 to 2099. Tools that hide the true time write a day in 1970, 1980 or 1985."""


class ArchiveTree(Struct, frozen=True):
    id: str
    time: int
    """That of the newest file, or 0 if none has a credible one."""
    flaws: list[str]
    """A sentence for each kind of member that should be in the tree and cannot be."""
    has_git_folder: bool


class _TreeEntry(NamedTuple):
    mode: bytes
    id: bytes


_Folder = dict[bytes, "_TreeEntry | _Folder"]


def write_tree(members: Iterable[ArchiveMember], pack: PackWriter) -> ArchiveTree:
    builder = _TreeBuilder(pack)
    for member in members:
        builder.add(member)
    return builder.finish()


class _TreeBuilder:
    def __init__(self, pack: PackWriter) -> None:
        self._pack = pack
        self._root: _Folder = {}
        self._top_names: set[bytes] = set()
        """Also of what is left out: `src` beside `.git` is no top folder."""
        self._time = 0
        self._has_git_folder = False
        self._flaw_counts: Counter[str] = Counter()
        self._flaw_examples: dict[str, bytes] = {}

    def add(self, member: ArchiveMember) -> None:
        parts = _parts(member.name)
        if not parts or b"__MACOSX" in parts or member.kind is MemberKind.SPECIAL:
            return
        if b".." in parts:
            self._note_flaw("a name that holds '..'", member.name)
        elif len(parts) > MAX_DEPTH or len(member.name) > _LONGEST_PATH or b"\0" in member.name:
            self._note_flaw("a name that no file can have", member.name)
        elif b".git" in map(bytes.lower, parts):
            self._has_git_folder = True
            self._top_names.add(parts[0])
        elif member.kind is MemberKind.FOLDER:
            self._top_names.add(parts[0])
        else:
            entry = self._entry(member, file_name=parts[-1])
            if entry:
                self._place(parts, entry)
                if member.time in _CREDIBLE_TIMES:
                    self._time = max(self._time, member.time)

    def finish(self) -> ArchiveTree:
        flaws = [
            f"members with {flaw} are left out: {count:,}, such as {text(self._flaw_examples[flaw])!r:.200}"
            for flaw, count in self._flaw_counts.items()
        ]
        if not self._root:
            raise ArchiveError("; ".join(["the archive holds no files", *flaws]))
        tree = self._write(self._top())
        return ArchiveTree(id=tree.hex(), time=self._time, flaws=flaws, has_git_folder=self._has_git_folder)

    def _top(self) -> _Folder:
        names = self._top_names.difference(_LITTER)
        only = self._root.get(names.pop()) if len(names) == 1 else None
        return only if isinstance(only, dict) else self._root

    def _entry(self, member: ArchiveMember, file_name: bytes) -> _TreeEntry | None:
        """Write a member's blob, unless it is to be left out."""
        if member.kind is MemberKind.HARD_LINK:
            linked = self._find(_parts(member.target or b""))
            if linked is None:
                self._note_flaw("a hard link to no file", member.name)
            return linked
        mode = _MODES[member.kind]
        if member.target is not None:
            return _TreeEntry(mode, self._pack.add("blob", member.target))
        content = member.open()
        assert content
        with content:
            chunks = _chunks(content, member.size)
            if member.size > CHUNK:
                return _TreeEntry(mode, self._pack.add_large_blob(member.size, chunks))
            data = b"".join(chunks)
        if file_name.startswith(b"._") and data.startswith(_APPLE_DOUBLE):
            return None
        return _TreeEntry(mode, self._pack.add("blob", data))

    def _find(self, parts: list[bytes]) -> _TreeEntry | None:
        found: _TreeEntry | _Folder | None = self._root
        for part in parts:
            found = found.get(part) if isinstance(found, dict) else None
        return found if isinstance(found, _TreeEntry) else None

    def _place(self, parts: list[bytes], entry: _TreeEntry) -> None:
        """Of a file and a folder with one name, the folder stays."""
        self._top_names.add(parts[0])
        *folder_names, file_name = parts
        folder = self._root
        for depth, name in enumerate(folder_names, 1):
            inner = folder.get(name)
            if isinstance(inner, _TreeEntry):
                self._note_flaw("the name of a folder", b"/".join(parts[:depth]))
            if not isinstance(inner, dict):
                inner = folder[name] = {}
            folder = inner
        if isinstance(folder.get(file_name), dict):
            self._note_flaw("the name of a folder", b"/".join(parts))
        else:
            folder[file_name] = entry

    def _write(self, folder: _Folder) -> bytes:
        """Git sorts a folder as if its name ended in a slash."""
        lines = {}
        for name, inner in folder.items():
            if isinstance(inner, dict):
                lines[name + b"/"] = b"40000 %s\0%s" % (name, self._write(inner))
            else:
                lines[name] = b"%s %s\0%s" % (inner.mode, name, inner.id)
        return self._pack.add("tree", b"".join(lines[name] for name in sorted(lines)))

    def _note_flaw(self, flaw: str, name: bytes) -> None:
        self._flaw_counts[flaw] += 1
        self._flaw_examples.setdefault(flaw, name)


def _parts(name: bytes) -> list[bytes]:
    """An absolute name loses its first slash, as with tar."""
    return [part for part in name.split(b"/") if part not in (b"", b".")]


def _chunks(content: IO[bytes], size: int) -> Iterator[bytes]:
    while size:
        chunk = content.read(min(size, CHUNK))
        if not chunk:
            raise EOFError("a member is shorter than it says")
        size -= len(chunk)
        yield chunk
