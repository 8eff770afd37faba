"""Differences between commits, from one long-lived `git diff-tree --stdin`."""

import os
import re
import select
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from repomine.git.history import Link
from repomine.git.limits import MAX_DEPTH, MAX_FILES, RENAME_LIMIT
from repomine.git.process import GitError, LimitError
from repomine.git.store import PIPE_BYTES, Store
from repomine.git.trees import Gauge, too_deep, too_many_files, tree_of

# Git echoes a line that is no object id, which marks the end of an answer. No repository can guess it.
_END = b"#" + os.urandom(12).hex().encode() + b"\n"
_PATIENCE = 0.1
"""Seconds of silence after which we check that git is not expanding a tree without end."""
_RENAMES = ("-M", f"-l{RENAME_LIMIT}")


class Entry(NamedTuple):
    """One changed path. A side that does not exist has the mode 000000."""

    path: bytes
    old_path: bytes | None
    status: str
    old_mode: str
    new_mode: str
    old_id: str
    new_id: str
    added: int | None = None
    deleted: int | None = None


class Diff(NamedTuple):
    entries: list[Entry]
    rename_limit_hit: bool = False


Delta = list[tuple[bytes, str | None, bool]]
"""How the regular files changed: each path, its new blob or None, and whether it is executable."""


def parse(answer: bytes) -> list[Entry]:
    """Read `--raw -z` output, and the `--numstat` records that may follow it in the same order."""
    fields = answer.split(b"\0")
    entries: list[Entry] = []
    at = 0
    try:
        while fields[at].startswith(b":"):
            old_mode, new_mode, old_id, new_id, status = fields[at][1:].decode().split()
            old_path = fields[at + 1] if status[0] == "R" else None
            at += 2 if old_path is None else 3
            entries.append(Entry(fields[at - 1], old_path, status[0], old_mode, new_mode, old_id, new_id))
        if fields[at]:
            for index, entry in enumerate(entries):
                added, deleted, path = fields[at].split(b"\t", 2)
                at += 1 if path else 3
                if (path or fields[at - 1]) != entry.path:
                    raise ValueError
                if added != b"-":
                    entries[index] = Entry(*entry[:7], int(added), int(deleted))
        if fields[at:] != [b""]:
            raise ValueError
    except (ValueError, IndexError):
        raise GitError("git's list of changes is malformed") from None
    return entries


def deltas(store: Store, commits: Sequence[str]) -> Iterator[Delta | GitError]:
    """For each commit, how its files differ from the last readable commit's before it."""
    gauge = Gauge(store)
    done, base, files, wary = 0, None, 0, False
    while done < len(commits):
        rest = commits[done : done + 64]
        try:
            if wary:
                gauge.check(None, rest[0])
            # Only the form with two trees can start from nothing. Git repeats that line in its answer.
            first = f"{rest[0]} {base}" if base else f"{store.empty_tree} {tree_of(store, rest[0])}"
            lines = [first, *(f"{new} {old}" for old, new in zip(rest, rest[1:], strict=False))]  # noqa: RUF007
            for answer in _ask(store, ("--raw", "-z"), lines, lambda at: gauge.check(None, rest[at])):  # noqa: B023
                if isinstance(answer, GitError):
                    raise answer
                delta, growth = _delta(answer if base else answer.partition(b"\n")[2])
                if files + growth > MAX_FILES:
                    raise too_many_files()
                yield delta
                base, files, wary = commits[done], files + growth, False
                done += 1
        except GitError as error:
            yield error
            wary = isinstance(error, LimitError)
            done += 1


def _delta(answer: bytes) -> tuple[Delta, int]:
    fields = answer.split(b"\0")
    delta: Delta = []
    growth = 0
    for header, path in zip(fields[::2], fields[1::2], strict=False):
        old_mode, new_mode, _, new_id, status = header.decode().split()
        growth += (status == "A") - (status == "D")
        _check_depth(path)
        if new_mode.startswith("100"):
            delta.append((path, new_id, new_mode == "100755"))
        elif old_mode.startswith(":100"):
            delta.append((path, None, False))
    return delta, growth


def _check_depth(path: bytes) -> None:
    if len(path) > MAX_DEPTH and path.count(b"/") > MAX_DEPTH:
        raise too_deep()


def changes(store: Store, links: Sequence[Link], *, renames: bool, counts: bool) -> list[Diff | GitError]:
    """What each commit changed. A merge: the paths that differ from every parent, against the first."""
    result: dict[str, Diff | GitError] = {}
    own: dict[str, set[bytes]] = {}
    merges = [link for link in links if len(link.parents) > 1]
    for link, answer in zip(merges, _each(store, ("-c", "--name-only", "-z"), merges, None), strict=True):
        if isinstance(answer, GitError):
            result[link.id] = answer
        elif answer:
            own[link.id] = set(answer.split(b"\0"))
        else:
            result[link.id] = Diff([])
    rest = [link for link in links if link.id not in result]
    if renames or counts:
        _require_blobs(store, rest)
    flags = ("--raw", "-z", *(_RENAMES if renames else ()), *(("--numstat",) if counts else ()))
    for link, answer in zip(rest, _each(store, flags, rest, 1), strict=True):
        try:
            result[link.id] = (
                answer if isinstance(answer, GitError) else _diff(answer, own.get(link.id), renames)
            )
        except GitError as error:
            result[link.id] = error
    return [result[link.id] for link in links]


def _diff(answer: bytes, own: set[bytes] | None, renames: bool) -> Diff:
    entries = parse(answer)
    if len(entries) > MAX_FILES:
        raise too_many_files()
    for entry in entries:
        _check_depth(entry.path)
    hit = False
    if renames and len(entries) > RENAME_LIMIT:
        statuses = [entry.status for entry in entries]
        hit = statuses.count("A") * statuses.count("D") > RENAME_LIMIT**2
    if own is not None:
        entries = [entry for entry in entries if entry.path in own]
    return Diff(entries, hit)


def patches(store: Store, link: Link, *, renames: bool) -> dict[bytes, bytes]:
    """The hunks of each path that a commit changed against its first parent."""
    _require_blobs(store, [link])
    flags = ("--raw", "-z", "--patch", *(_RENAMES if renames else ()))
    (answer,) = _each(store, flags, [link], 1)
    if isinstance(answer, GitError):
        raise answer
    raw, _, patch = answer.partition(b"\0\0")
    sections = iter(re.split(rb"(?m)^diff --git ", patch)[1:])
    hunks = {}
    for entry in parse(raw + b"\0" if raw else b""):
        # Git shows a change of type as a deletion and an addition.
        parts = [next(sections, b"") for _ in range(2 if entry.status == "T" else 1)]
        hunks[entry.path] = b"".join(part[part.index(b"\n@@ ") + 1 :] for part in parts if b"\n@@ " in part)
    return hunks


def _require_blobs(store: Store, links: Sequence[Link]) -> None:
    if store.fetch:
        answers = _each(store, ("--raw", "-z"), links, 1)
        entries = [entry for answer in answers if isinstance(answer, bytes) for entry in parse(answer)]
        sides = [side for e in entries for side in ((e.old_mode, e.old_id), (e.new_mode, e.new_id))]
        store.require([id for mode, id in sides if mode.startswith(("100", "120"))])


def _each(
    store: Store, flags: tuple[str, ...], links: Sequence[Link], parents: int | None
) -> list[bytes | GitError]:
    """Diff each commit against its first `parents` parents."""
    gauge = Gauge(store)

    def check(at: int) -> None:
        link = links[start + at]
        for parent in link.parents[:parents] or (None,):
            gauge.check(parent, link.id)

    answers: list[bytes | GitError] = []
    while (start := len(answers)) < len(links):
        lines = [" ".join((link.id, *link.parents[:parents])) for link in links[start : start + 64]]
        answers += _ask(store, flags, lines, check)
    return answers


def _ask(
    store: Store, flags: tuple[str, ...], lines: list[str], check: Callable[[int], None]
) -> list[bytes | GitError]:
    """Answer as many of the first lines as fit a pipe, stopping after the first error.

    Git holds a whole diff in memory before it prints any of it. So when it falls silent, `check`
    measures the line that it is working on, and raises if that could never end.
    """
    requests, asked = b"", 0
    for line in lines:
        request = line.encode() + b"\n" + _END
        if asked and len(requests) + len(request) > PIPE_BYTES:
            break
        requests, asked = requests + request, asked + 1
    answers: list[bytes | GitError] = []
    try:
        with store.server("diff-tree", "--stdin", "-r", "--root", "--no-commit-id", *flags) as server:
            server.ask(requests)
            pipe, pending, checked = server.answers.fileno(), bytearray(), -1
            while len(answers) < asked:
                if checked < len(answers) and not select.select([pipe], [], [], _PATIENCE)[0]:
                    check(checked := len(answers))
                chunk = os.read(pipe, 1 << 16)
                if not chunk:
                    check(len(answers))
                    raise EOFError
                pending += chunk
                if pending.find(_END, -len(chunk) - len(_END)) >= 0:
                    *whole, pending = pending.split(_END)
                    answers += map(bytes, whole)
    except GitError as error:
        answers.append(error)
    return answers
