"""Housekeeping in a clone of our own, by its only writer, while others may read it.

`git gc` is of no use here: it drops what no ref reaches, and rewrites a partial clone whole each time.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from repomine.git import process
from repomine.git.store import Store

MOST_PACKS = 32
_SPARED = 4
"""The largest packs are never rewritten."""
_DEBRIS = ("**/*.lock", "shallow_*", "objects/**/tmp_*", "objects/**/*.temp", "objects/pack/*.keep")


def weight(git_dir: Path) -> int:
    """The bytes of the objects, without their indexes: close to what was transferred."""
    found = file_sizes(git_dir / "objects")
    return sum(size for name, size in found if not name.endswith((".idx", ".rev", ".promisor")))


def file_sizes(folder: str | Path) -> Iterator[tuple[str, int]]:
    """The name and size of each file below a folder. Others may be removing them."""
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                yield from file_sizes(entry.path)
            else:
                with suppress(FileNotFoundError):
                    yield entry.name, entry.stat(follow_symlinks=False).st_size


def clear_debris(git_dir: Path) -> None:
    """Remove the locks and half-written files of a git that was killed."""
    for pattern in _DEBRIS:
        for path in list(git_dir.glob(pattern)):
            path.unlink(missing_ok=True)
    for pack in git_dir.glob("objects/pack/*.pack"):
        if not pack.with_suffix(".idx").exists():
            pack.unlink()


def adopt(git_dir: Path, other: Path) -> None:
    """Give a clone the packs of another."""
    for index in other.glob("objects/pack/pack-*.idx"):
        for file in (index.with_suffix(".pack"), index):  # Readers find a pack by its index, so that is last.
            with suppress(FileExistsError):
                os.link(file, git_dir / "objects" / "pack" / file.name)


def tidy(git_dir: Path, store: Store) -> None:
    """Merge the small packs and the ref files that fetches pile up."""
    if len(list(git_dir.glob("refs/*/*"))) > MOST_PACKS:
        process.run(["--git-dir", str(git_dir), "pack-refs", "--all"], process.sealed_environment())
    folder = git_dir / "objects" / "pack"
    indexes = list(folder.glob("pack-*.idx"))
    if len(indexes) > MOST_PACKS:
        by_size = sorted(indexes, key=lambda index: index.with_suffix(".pack").stat().st_size)
        _merge(folder, by_size[:-_SPARED], store)


def _merge(folder: Path, indexes: list[Path], store: Store) -> None:
    """Replace the packs of these indexes with one. It is complete before any of them goes."""
    ids = []
    for index in indexes:
        for line in store.run("show-index", stdin=index.read_bytes()).splitlines():
            _offset, id, *_ = line.split()
            ids.append(id + b"\n")
    options = ("--quiet", "--window=0", "--delta-base-offset")  # No search for new deltas.
    name = store.run("pack-objects", *options, f"{folder}/pack", stdin=b"".join(ids)).decode().strip()
    merged = folder / f"pack-{name}.idx"
    # The mark tells git that the blobs which the pack's trees name may be absent.
    if any(index.with_suffix(".promisor").exists() for index in indexes):
        merged.with_suffix(".promisor").touch()
    for index in indexes:
        if index != merged:
            for suffix in (".idx", ".pack", ".rev", ".promisor"):
                index.with_suffix(suffix).unlink(missing_ok=True)
