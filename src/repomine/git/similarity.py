"""Which deleted file an added one comes from, as `git blame` judges it, for many added files at once.

Blame seeks a rename for one file at a time, so one source can serve several. It takes an equal file first,
then the only one of the same name if that is close enough, and otherwise the most similar. Git scores
similarity only between trees, so the candidates are put into trees of our own making.
"""

from collections import defaultdict
from collections.abc import Mapping
from itertools import pairwise

from repomine.git.limits import RENAME_LIMIT
from repomine.git.process import LimitError
from repomine.git.store import Store

Blobs = Mapping[bytes, str]
"""By path, in git's order."""
_Sources = dict[bytes, bytes]
"""Deleted paths by added ones."""


def sources(store: Store, deleted: Blobs, added: Blobs) -> dict[bytes, bytes | LimitError]:
    """The deleted path behind each added one that has any."""
    found: dict[bytes, bytes | LimitError] = {**_equal(deleted, added)}
    if not deleted or len(found) == len(added):
        return found

    store.require([*deleted.values(), *added.values()])
    found |= _close_enough(store, deleted, added, _namesakes(deleted, added))
    rest = {path: id for path, id in added.items() if path not in found}
    if not rest:
        return found

    if len(rest) * len(deleted) <= RENAME_LIMIT**2:
        return found | _most_similar(store, deleted, rest, "-C")
    error = LimitError(
        f"it came in a commit of more than {RENAME_LIMIT:,} edited renames, which is the limit"
    )
    found |= dict.fromkeys(rest, error)
    return found | _most_similar(store, deleted, rest, "-C100%")  # Equal files are cheap to find even so.


def _equal(deleted: Blobs, added: Blobs) -> _Sources:
    """For the added files that equal exactly one deleted file."""
    by_blob = defaultdict(list)
    for path, id in deleted.items():
        by_blob[id].append(path)
    return {path: by_blob[id][0] for path, id in added.items() if len(by_blob[id]) == 1}


def _namesakes(deleted: Blobs, added: Blobs) -> _Sources:
    """For the added files that equal no deleted file, and have the name of exactly one."""
    by_name = defaultdict(list)
    for path in deleted:
        by_name[_name(path)].append(path)
    deleted_blobs = set(deleted.values())
    return {
        path: by_name[_name(path)][0]
        for path, id in added.items()
        if id not in deleted_blobs and len(by_name[_name(path)]) == 1
    }


def _name(path: bytes) -> bytes:
    return path.rpartition(b"/")[2]


def _close_enough(store: Store, deleted: Blobs, added: Blobs, candidates: _Sources) -> _Sources:
    """The candidates that are three quarters alike, which git asks of two files with one name."""
    if not candidates:
        return {}
    requests = {}
    for path, source in candidates.items():
        old_tree = store.scratch.tree([(b"old", deleted[source])])
        new_tree = store.scratch.tree([(b"new", added[path])])
        requests[path] = f"{old_tree} {new_tree}\n"
    command = ("diff-tree", "--stdin", "--name-status", "-M75%", "--diff-filter=R")
    answer = store.run(*command, stdin="".join(requests.values()).encode(), scratch=True)
    # Git repeats each request, and follows it with a line such as `R087 old new` if it sees a rename.
    lines = answer.decode().splitlines(keepends=True)
    renamed = {line for line, following in pairwise(lines) if following.startswith("R")}
    return {path: candidates[path] for path, request in requests.items() if request in renamed}


def _most_similar(store: Store, deleted: Blobs, added: Blobs, find_copies: str) -> _Sources:
    """Git is asked for copies of files that stay, so that no added file takes a source away from another."""
    # The numbers keep git's order and the names stay, because both break ties.
    old_paths = {b"0%07d/%s" % (place, _name(path)): path for place, path in enumerate(deleted)}
    new_paths = {b"1%07d/%s" % (place, _name(path)): path for place, path in enumerate(added)}
    old_entries = [(alias, deleted[path]) for alias, path in old_paths.items()]
    new_entries = [(alias, added[path]) for alias, path in new_paths.items()]
    before = store.scratch.tree(old_entries)
    after = store.scratch.tree(old_entries + new_entries)
    flags = ("--name-status", "-z", find_copies, "--find-copies-harder", "-l0", "--diff-filter=C")
    # Each copy has three fields: its status, its source and its own name.
    fields = store.run("diff-tree", *flags, before, after, scratch=True).split(b"\0")
    return {new_paths[new]: old_paths[old] for old, new in zip(fields[1::3], fields[2::3], strict=True)}
