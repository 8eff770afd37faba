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
    for pattern in ("**/*.lock", "shallow_*", "objects/**/tmp_*", "objects/**/*.temp", "objects/pack/*.keep"):
        for path in list(git_dir.glob(pattern)):
            path.unlink(missing_ok=True)
    for pack in git_dir.glob("objects/pack/*.pack"):
        if not pack.with_suffix(".idx").exists():
            pack.unlink()


def adopt(git_dir: Path, other: Path) -> None:
    """Give a clone the packs of another."""
    for index in other.glob("objects/pack/pack-*.idx"):
        for file in (index.with_suffix(".pack"), index):
            with suppress(FileExistsError):
                os.link(file, git_dir / "objects" / "pack" / file.name)


def tidy(git_dir: Path, store: Store) -> None:
    """Merge the small packs and the ref files that fetches pile up."""
    if len(list(git_dir.glob("refs/*/*"))) > MOST_PACKS:
        process.run(["--git-dir", str(git_dir), "pack-refs", "--all"], process.sealed_environment())
    folder = git_dir / "objects" / "pack"
    indexes = list(folder.glob("pack-*.idx"))
    if len(indexes) <= MOST_PACKS:
        return
    small = sorted(indexes, key=lambda index: index.with_suffix(".pack").stat().st_size)[:-_SPARED]
    listings = (store.run("show-index", stdin=index.read_bytes()) for index in small)
    ids = b"".join(line.split()[1] + b"\n" for listing in listings for line in listing.splitlines())
    name = store.run(
        "pack-objects", "--quiet", "--window=0", "--delta-base-offset", f"{folder}/pack", stdin=ids
    )
    merged = folder / f"pack-{name.decode().strip()}.idx"
    if any(index.with_suffix(".promisor").exists() for index in small):
        merged.with_suffix(".promisor").touch()
    for index in small:
        if index != merged:
            for suffix in (".idx", ".pack", ".rev", ".promisor"):
                index.with_suffix(suffix).unlink(missing_ok=True)
