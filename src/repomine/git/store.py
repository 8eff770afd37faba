"""Reads a repository's objects, through a view that hides all else of it (see `view`).

Starting git costs more than most answers, so a `Store` keeps long-lived gits and lends each to one reader at
a time. A reader that finds none idle starts another, which lets reads nest and lets threads share a store.
Requests are written in portions that fit a pipe, so that we never wait for git while it waits for us.
"""

import fcntl
import os
import re
import subprocess
import tempfile
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, cast

from repomine.git import process, view
from repomine.git.limits import MAX_BLOB
from repomine.git.process import GitError, LimitError
from repomine.git.scratch import Scratch

PIPE_BYTES = 8192
"""What can be written to a pipe on every system without waiting for its reader."""

PIPE_SIZE = 2**20
"""What Linux lets a pipe of answers hold, so that git seldom waits for us."""

_MOST_IDLE = 8
"""Of each kind of long-lived git. Many threads would otherwise use up the process's open files."""

_SIGNS_OF_DAMAGE = re.compile(
    rb"(?mi)^error: .*(corrupt|inflate|unpack|delta|(bad|unknown|packed) object|hash mismatch|could not read)"
)
_EMPTY_TREES = {
    "sha1": "4b825dc642cb6eb9a060e54bf8d69288fbee4904",
    "sha256": "6ef19b41225c5369f1c104d45d8d85efa9b057b53b14b4b9b939dd74decc5321",
}


class Server:
    """A git process that stays alive and answers requests."""

    def __init__(self, arguments: Sequence[str], environment: dict[str, str]) -> None:
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115 (closed by `stop`)
        self._child = subprocess.Popen(
            [process.program(), *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            bufsize=1 << 16,
            env=environment,
        )
        self.answers = cast(IO[bytes], self._child.stdout)
        with suppress(AttributeError, OSError):
            fcntl.fcntl(self.answers, fcntl.F_SETPIPE_SZ, PIPE_SIZE)

    def ask(self, requests: bytes) -> None:
        # A git that has died shows as the end of its answers.
        with suppress(BrokenPipeError):
            os.write(cast(IO[bytes], self._child.stdin).fileno(), requests)

    def errors(self) -> bytes:
        """All that git has complained of so far."""
        descriptor = self._errors.fileno()
        return os.pread(descriptor, os.fstat(descriptor).st_size, 0)

    def stop(self) -> tuple[bytes, int]:
        """End the process. Returns its errors and its status."""
        with self._child, self._errors:
            self._child.kill()
            status = self._child.wait()
            return self.errors(), status


class Store:
    """One repository's objects.

    Where the repository is a clone of ours, `fetch` brings absent blobs, and `on_damage` hears of each
    object that cannot be read.
    """

    def __init__(
        self,
        git_dir: Path,
        object_format: str,
        views: Path,
        fetch: Callable[[list[str]], None] | None = None,
        on_damage: Callable[[], None] = lambda: None,
    ) -> None:
        self.git_dir = git_dir.absolute()  # A task may change the working folder.
        self.object_format = object_format
        self.empty_tree = _EMPTY_TREES[object_format]
        self.shallow_file = self.git_dir / "shallow"
        self.fetch = fetch
        self.extend: Callable[[bool, bool], None] = lambda history, blobs: None
        """Gives a clone of ours the whole history, all blobs or both, unless it has them."""
        self.lacks_history = False
        """Whether history is yet to be fetched. Whoever is about to walk it calls `require_history`."""
        self._on_damage = on_damage
        self.damaged = False
        """Whether an object could not be read."""
        self.environment = view.environment(views.absolute(), self.git_dir, object_format)
        self._idle: dict[tuple[str, ...], list[Server]] = defaultdict(list)
        self._scratch: Scratch | None = None
        self._lock = threading.RLock()

    def hide_cuts(self) -> None:
        """For a clone of ours without history. Git then tells each commit's true parents, present or not."""
        self._take_cuts_from(self.git_dir / "no-cuts")
        self.lacks_history = True

    def show_history(self, cuts: Path) -> None:
        """The history has come. If the remote is shallow itself, the file `cuts` says where."""
        self._take_cuts_from(cuts)
        self.lacks_history = False

    def _take_cuts_from(self, file: Path) -> None:
        self.shallow_file = file.absolute()
        self.environment = self.environment | {"GIT_SHALLOW_FILE": str(self.shallow_file)}

    def require_history(self, blobs: bool = False) -> None:
        """Fetch the history if it is not there yet, and with `blobs` all its files in the same transfer."""
        if self.lacks_history:
            with self._lock:
                self.extend(True, blobs)

    @property
    def scratch(self) -> Scratch:
        """Objects of our own making, which git sees where it is run with `scratch`."""
        with self._lock:
            if self._scratch is None:
                self._scratch = Scratch(self.object_format)
            return self._scratch

    def _environment(self, scratch: bool) -> dict[str, str]:
        if not scratch:
            return self.environment
        return self.environment | {"GIT_ALTERNATE_OBJECT_DIRECTORIES": str(self.scratch.path)}

    def run(self, *arguments: str | bytes, stdin: bytes = b"", scratch: bool = False) -> bytes:
        """Run git to its end. With `scratch`, it sees our own objects too."""
        try:
            return process.run(arguments, self._environment(scratch), stdin)
        except GitError as error:
            raise self.damage(str(error)) from None

    def damage(self, cause: str) -> GitError:
        """Take note that the repository is damaged, and make the error that says so."""
        self._note_damage()
        return GitError(f"the repository is corrupt or incomplete: {cause}")

    def _note_damage(self) -> None:
        self.damaged = True
        self._on_damage()

    @contextmanager
    def server(self, *arguments: str, scratch: bool = False) -> Iterator[Server]:
        """Borrow a long-lived git. One that is left in mid-answer, by any exception, is ended.

        The borrower raises `EOFError` when git's answers end too early, which is then reported as damage.
        """
        with self._lock:
            idle = self._idle[arguments]
            server = idle.pop() if idle else None
        if server is None:
            server = Server(arguments, self._environment(scratch))
        try:
            yield server
        except EOFError:
            errors, status = server.stop()
            raise self.damage(process.complaint(errors, status)) from None
        except BaseException:
            server.stop()
            raise
        if len(idle) < _MOST_IDLE:
            idle.append(server)
        else:
            server.stop()

    def close(self) -> None:
        with self._lock:
            for idle in self._idle.values():
                while idle:
                    idle.pop().stop()
            if self._scratch:
                self._scratch.close()
                self._scratch = None

    def read(self, name: str) -> bytes:
        (content,) = self.read_many([name])
        if isinstance(content, GitError):
            raise content
        return content

    def read_many(self, ids: Sequence[str]) -> Iterator[bytes | GitError]:
        """Stream objects in order, with an error in place of each one that cannot be read."""
        at_once = PIPE_BYTES // (len(self.empty_tree) + 1)
        done = 0
        while done < len(ids):
            portion = ids[done : done + at_once]
            try:
                with self.server("cat-file", "--batch=%(objectsize)") as server:
                    server.ask(_lines(portion))
                    for name in portion:
                        yield self._read_object(server.answers, name)
                        done += 1
            except GitError as error:  # That git has been ended, and the next one goes on after this object.
                yield error
                done += 1

    def _read_object(self, answers: IO[bytes], name: str) -> bytes | GitError:
        """Git prints `SIZE`, the content and a line break, or `NAME missing`. Raises if it cannot go on."""
        header = answers.readline()
        if not header:
            raise EOFError
        if header.endswith(b" missing\n"):
            return self.damage(f"object {name} is absent")
        size = int(header)
        if size > MAX_BLOB:
            raise too_large(size)
        content = answers.read(size)
        if answers.read(1) != b"\n":
            raise EOFError
        return content

    def look_up(self, names: Sequence[str]) -> list[tuple[str, int] | None]:
        """The id and size of what each name stands for, or None. A name must be one line."""
        found: list[tuple[str, int] | None] = []
        longest = max(map(len, names), default=0)
        at_once = max(1, PIPE_BYTES // (longest + 1))
        with self.server("cat-file", "--batch-check=%(objectname) %(objectsize)") as server:
            for start in range(0, len(names), at_once):
                portion = names[start : start + at_once]
                server.ask(_lines(portion))
                for _ in portion:
                    id, _, size = server.answers.readline().decode().rpartition(" ")
                    if not id:
                        raise EOFError
                    # In place of a size, git may say `missing` or `ambiguous`.
                    found.append((id, int(size)) if size[0].isdigit() else None)
            # Git calls an object that it cannot read missing too. Only its complaints tell the two apart.
            if None in found and _SIGNS_OF_DAMAGE.search(server.errors()):
                self._note_damage()
        return found

    def commits_of(self, names: Sequence[str]) -> list[str | None]:
        """The commit to which each name leads, through any tags, or None."""
        if not names:
            return []
        found = self.look_up([f"{name}^{{commit}}" for name in names])
        return [id_and_size[0] if id_and_size else None for id_and_size in found]

    def absent(self, ids: Sequence[str]) -> list[str]:
        """Those of these objects that the repository lacks."""
        return [id for id, found in zip(ids, self.look_up(ids), strict=True) if not found]

    def require(self, ids: Sequence[str]) -> None:
        """Fetch, in one batch, those of these blobs that a blobless clone lacks."""
        if not self.fetch:
            return
        absent = self.absent(list(dict.fromkeys(ids)))
        if absent:
            self.fetch(absent)

    def complete(self, commits: Sequence[str]) -> None:
        """Fetch every blob of these commits' history that a blobless clone lacks."""
        self.require_history(blobs=True)
        if not self.fetch:
            return
        command = ("rev-list", "--objects", "--quiet", "--missing=print", "--stdin")
        answer = self.run(*command, stdin="\n".join(commits).encode())
        absent = [line.removeprefix("?") for line in answer.decode().split()]
        if absent:
            self.fetch(absent)


def _lines(names: Sequence[str]) -> bytes:
    return "\n".join(names).encode() + b"\n"


def too_large(size: int) -> LimitError:
    return LimitError(f"the file has {size:,} bytes, above the limit of {MAX_BLOB:,} (128 MiB)")


def create(path: Path, object_format: str) -> None:
    """Make an empty bare repository."""
    arguments = ["init", "--quiet", "--bare", "--template=", f"--object-format={object_format}", str(path)]
    process.run(arguments, process.sealed_environment())
