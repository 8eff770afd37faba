"""The blame of single files, which git finds by going backward. The index keeps its answers."""

from collections.abc import Sequence
from typing import NamedTuple

from repomine.git import blame_command
from repomine.git.blame_command import Span
from repomine.git.process import GitError
from repomine.history.index import Tier, key
from repomine.history.reader import HistoryReader

_BLAMES_AT_ONCE = 3
_BLAMES = Tier[list[Span]](7, list[Span], bulky=True)


class BlameOptions(NamedTuple):
    ignore: frozenset[str] = frozenset()
    whitespace: bool = True
    first_parent: bool = False
    moves: bool = False
    """Only a `Lineage` follows them. It needs `whitespace` to be off."""
    copies: bool = True
    """Whether `moves` also follows a block whose source stays where it was."""


class BlameCall(NamedTuple):
    """One file's blame, which git finds by going backward, as far as `stop`."""

    commit: str
    path: bytes
    lines: Sequence[int] | None
    options: BlameOptions
    stop: Sequence[str] = ()


def git_blame(reader: HistoryReader, calls: Sequence[BlameCall]) -> list[list[Span] | GitError]:
    def ask(call: BlameCall) -> list[Span] | GitError:
        try:
            return blame_command.blame(
                reader.store,
                call.commit,
                call.path,
                lines=call.lines,
                ignore=sorted(call.options.ignore),
                stop=call.stop,
                whitespace=call.options.whitespace,
                first_parent=call.options.first_parent,
            )
        except GitError as error:
            return error

    def work_out(places: list[int]) -> list[list[Span] | GitError]:
        from concurrent.futures import ThreadPoolExecutor

        # Each is a process of its own, and they are asked for when a repository's other jobs have ended.
        with ThreadPoolExecutor(_BLAMES_AT_ONCE) as threads:
            return list(threads.map(ask, [calls[place] for place in places]))

    return reader.facts(_BLAMES, [_key_of(call, reader.shallow) for call in calls], work_out)


def _key_of(call: BlameCall, cuts: frozenset[str]) -> bytes:
    ignore, whitespace, first_parent, *_ = call.options
    question = call.commit, call.path, call.lines, sorted(ignore), whitespace, first_parent, call.stop
    return key(repr((question, sorted(cuts))).encode())
