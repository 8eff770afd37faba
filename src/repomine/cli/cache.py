"""`repomine cache list|prune`."""

import argparse
import time
from fnmatch import fnmatchcase
from pathlib import Path

from repomine.cache.folder import KEPT, Cache, CacheEntry, default_cache, parse_size
from repomine.errors import UsageError
from repomine.formatting import count, size


def main(parser: argparse.ArgumentParser, argv: list[str]) -> int:
    actions = parser.add_subparsers(dest="action", required=True)
    listing = actions.add_parser("list", help="show what is cached, most recently used first")
    prune = actions.add_parser("prune", help="remove cached clones and results that are not in use")
    for action in (listing, prune):
        action.add_argument(
            "names", nargs="*", metavar="NAME", help="only these, such as pallets/flask or 'psf/*'"
        )
        action.add_argument(
            "--cache", type=Path, metavar="DIR", help="the cache's folder (default: your user cache)"
        )
    prune.add_argument(
        "--keep", metavar="SIZE", help="keep the most recently used, up to a size such as 20GB"
    )
    prune.add_argument("--older-than", type=float, metavar="DAYS", help="only what was unused for so long")
    prune.add_argument("--kept", action="store_true", help="also remove the answers of tasks with keep=True")
    options = parser.parse_args(argv)
    cache = Cache(options.cache or default_cache())
    try:
        entries = [entry for entry in cache.entries() if _is_named(entry, options.names)]
        if options.action == "list":
            _list(cache, entries)
        else:
            spared = [entry for entry in entries if entry.kind == KEPT and not options.kept]
            others = [entry for entry in entries if options.kept or entry.kind != KEPT]
            _prune(cache, others, parse_size(options.keep or "0"), options.older_than or 0)
            if spared:
                print(f"Left {_total(spared)} of kept answers, which only --kept removes")
    except PermissionError as error:
        raise UsageError(f"cannot use the cache in {cache.root}: {error.strerror}") from None
    return 0


def _is_named(entry: CacheEntry, names: list[str]) -> bool:
    if not names:
        return True
    entry_name = entry.name.lower()
    patterns = [name.lower().split("://")[-1].rstrip("/") for name in names]
    patterns += [pattern.removesuffix(".git") for pattern in patterns]
    patterns += [f"*/{pattern}" for pattern in patterns]  # The host may be left out.
    return any(fnmatchcase(entry_name, pattern) for pattern in patterns)


def _list(cache: Cache, entries: list[CacheEntry]) -> None:
    if entries:
        print(f"{'size':>9}  {'last used':<16}  {'holds':<22}  name")
    for entry in reversed(entries):
        used = time.strftime("%Y-%m-%d %H:%M", time.localtime(entry.used)) if entry.used else ""
        print(f"{size(entry.size):>9}  {used:<16}  {entry.holds or entry.kind:<22}  {entry.name}")
    print(f"{_total(entries)} in {cache.root}")


def _prune(cache: Cache, entries: list[CacheEntry], keep: int, days: float) -> None:
    bytes_left = sum(entry.size for entry in entries)
    newest = time.time() - days * 86400
    removed = []
    busy = []
    for entry in entries:
        is_small_enough = keep > 0 and bytes_left <= keep
        if is_small_enough or entry.used > newest:
            continue
        if cache.remove(entry.folder):
            removed.append(entry)
            bytes_left -= entry.size
        else:
            busy.append(entry)
    message = f"Removed {_total(removed)} from {cache.root}"
    if busy:
        message += f"; left {_total(busy)} in use"
    print(message)


def _total(entries: list[CacheEntry]) -> str:
    return f"{count(len(entries), 'entry', 'entries')} ({size(sum(entry.size for entry in entries))})"
