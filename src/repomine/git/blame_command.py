"""`git blame` for one file.

With `--incremental`, git prints the spans in the order in which it finds them. Each has a header, then facts
about its commit, and last the path that the file had there:

    COMMIT LINE_IN_THAT_COMMIT LINE_IN_THE_BLAMED_FILE LENGTH
    author Ann
    filename the/path
"""

import codecs
import os
import re
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from repomine.git import process
from repomine.git.limits import MAX_BLAME
from repomine.git.process import GitError, LimitError
from repomine.git.store import Store

IGNORE_FILE = ".git-blame-ignore-revs"

_HEADER = re.compile(
    rb"(?P<commit>[0-9a-f]{64}|[0-9a-f]{40}) (?P<first>\d{1,10}) (?P<line>\d{1,10}) (?P<length>\d{1,10})"
)
_WRONG_CALL = re.compile(r"no such path |file .* has only |-L invalid|usage: |'.*' is outside")
"""Complaints that are about the question, and so are no sign of damage."""
_MAX_RANGES = 1000
"""More than this could overflow git's command line."""


class Span(NamedTuple):
    """`length` lines from `line` on, which `commit` wrote into `path` from `first` on. Lines count from 1."""

    line: int
    length: int
    commit: str
    path: bytes
    first: int


def blame(
    store: Store,
    commit: str,
    path: bytes,
    *,
    lines: Iterable[int] | None = None,
    ignore: Sequence[str] = (),
    whitespace: bool = True,
    first_parent: bool = False,
    stop: Sequence[str] = (),
) -> list[Span]:
    """Who wrote at least these lines, in line order. Git ends its search when it has found them all.

    Commits in `ignore` are looked through, and without `whitespace` so are changes of white space.
    With `first_parent`, a merge wrote what its branch did. The search goes no further back than `stop`.
    """
    options = [f"--ignore-rev={id}" for id in ignore]
    if not whitespace:
        options.append("-w")
    if first_parent:
        options.append("--first-parent")
    if lines is not None:
        ranges = _ranges(lines)
        if not ranges:
            return []
        if len(ranges) > _MAX_RANGES:
            ranges = [range(ranges[0].start, ranges[-1].stop)]
        options += [f"-L{numbers.start},{numbers.stop - 1}" for numbers in ranges]
    revisions = [commit, *(f"^{id}" for id in stop)]
    return parse(_run(store, [*options, *revisions, "--", os.fsdecode(path)]))


def _run(store: Store, arguments: list[str]) -> bytes:
    command = [process.program(), "blame", "--incremental", *arguments]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=store.environment
    ) as child:
        try:
            answer, errors = _wait_within_memory(child)
        finally:
            child.kill()
    if child.returncode == 0:
        return answer
    cause = process.complaint(errors, child.returncode)
    if _WRONG_CALL.match(cause):
        raise GitError(cause)
    raise store.damage(cause)


def _wait_within_memory(child: "subprocess.Popen[bytes]") -> tuple[bytes, bytes]:
    """Blame compares whole trees to find a rename, and which ones cannot be known ahead to measure them."""
    while True:
        with suppress(subprocess.TimeoutExpired):
            return child.communicate(timeout=0.2)
        import psutil

        with suppress(psutil.Error):
            if psutil.Process(child.pid).memory_info().rss > MAX_BLAME:
                raise LimitError(
                    f"blame needs more than {MAX_BLAME >> 20} MiB, which is the limit: "
                    "a file or a tree in this history is too large"
                )


def _ranges(lines: Iterable[int]) -> list[range]:
    """The runs of consecutive numbers, in order."""
    wanted = set(lines)
    firsts = sorted(line for line in wanted if line - 1 not in wanted)
    lasts = sorted(line for line in wanted if line + 1 not in wanted)
    return [range(first, last + 1) for first, last in zip(firsts, lasts, strict=True)]


def parse(answer: bytes) -> list[Span]:
    """Read `--incremental` output into spans in line order."""
    try:
        return sorted(_spans(answer))
    except ValueError:
        raise GitError("git's blame is malformed") from None


def _spans(answer: bytes) -> Iterator[Span]:
    *lines, rest = answer.split(b"\n")
    header = None
    for line in lines:
        if header is None:
            header = _HEADER.fullmatch(line)
            if header is None:
                raise ValueError("a span has no header")
        elif line.startswith(b"filename "):
            yield Span(
                line=int(header["line"]),
                length=int(header["length"]),
                commit=header["commit"].decode(),
                path=_unquote(line.removeprefix(b"filename ")),
                first=int(header["first"]),
            )
            header = None
    if header or rest:
        raise ValueError("the last span is cut off")


def _unquote(path: bytes) -> bytes:
    """Git writes a path that has unusual bytes as a string of C."""
    if not path.startswith(b'"'):
        return path
    unescaped, _ = codecs.escape_decode(path[1:-1])
    return unescaped


def ignored(store: Store, listing: bytes) -> list[str]:
    """The commits that a repository lists as mere formatting. Names that it lacks are of no concern."""
    names = re.findall(rb"(?m)^(?:\xef\xbb\xbf)?[ \t]*([0-9a-fA-F]{7,64})\b", listing)
    commits = store.commits_of([name.decode() for name in names])
    return sorted({commit for commit in commits if commit})
