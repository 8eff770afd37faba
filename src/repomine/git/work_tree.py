"""Real work trees, which git itself writes and brings from one commit to the next.

A work tree is a new repository in a temporary folder:

    checkout/        the files
    checkout/.git/   a detached HEAD and an index; it borrows the objects as an alternate
    objects          a link to the borrowed objects
    index            the index as git left it, out of the task's way

Git never writes to an alternate, so commands in the tree leave the lender as it is. The alternate is named
through the link, so that a library which reads the objects reads only below a temporary folder, where
nothing is a task's input.

Before each move, all that is not as git wrote it is removed, and `.git` is made anew. So nothing that a task
left there, such as a hook or a filter, outlives it, and the tree never depends on what it showed before.
"""

import os
import shutil
import stat
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from repomine.git import process, tree_links
from repomine.git.process import GitError, LimitError
from repomine.git.store import Store
from repomine.git.trees import Gauge

MAX_BYTES = 16 << 30

_SETTINGS = (
    ("core.attributesFile", os.devnull),
    ("core.commitGraph", "false"),
    ("core.protectHFS", "true"),
    ("core.protectNTFS", "true"),
)
_Signature = tuple[int, ...]


class WorkTrees:
    """The work trees of one job. The one that was given back last is lent first, as it differs least."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._gauge = Gauge(store)
        self._lock = threading.Lock()
        self._free: list[WorkTree] = []

    @contextmanager
    def at(self, commit: str) -> Iterator[Path]:
        self._gauge.check(None, commit)
        with self._lock:
            tree = self._free.pop() if self._free else WorkTree(self._store)
        try:
            tree.move_to(commit)
        except BaseException:
            tree.close()
            raise
        try:
            yield tree.path
        finally:
            with self._lock:
                self._free.append(tree)

    def close(self) -> None:
        with self._lock:
            while self._free:
                self._free.pop().close()


class WorkTree:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._scratch = tempfile.TemporaryDirectory(prefix="repomine-", ignore_cleanup_errors=True)
        top = Path(self._scratch.name).resolve()
        self.path = top / "checkout"
        self._root = os.fsencode(self.path)
        self._git_dir = self.path / ".git"
        self._own_index = top / "index"
        self._objects = top / "objects"
        self._objects.symlink_to(store.git_dir / "objects")
        self._written: dict[bytes, _Signature] = {}
        self._attribute_files: list[bytes] = []

    def close(self) -> None:
        self._objects.unlink(missing_ok=True)
        self._scratch.cleanup()

    def move_to(self, commit: str) -> None:
        attribute_files = self._inspect(commit)
        if attribute_files != self._attribute_files:
            # Git would leave the other files with the line ends that the earlier attributes gave them.
            self._written = {}
            self._own_index.unlink(missing_ok=True)
            self._attribute_files = attribute_files
        self._tidy()
        self._make_repository(commit)
        try:
            self._git("read-tree", "--reset", "-u", commit)
        except GitError as error:
            raise GitError(f"git cannot check out {commit[:10]}: {error}") from None
        # By the index's date, git tells the files whose edits their own dates may hide.
        shutil.copy2(self._git_dir / "index", self._own_index)
        self._written = {path: _signature(status) for path, status in self._entries(skip=b".git")}
        self._disarm_links()

    def _inspect(self, commit: str) -> list[bytes]:
        """Refuse a tree that is too large, and give the entries of its `.gitattributes` files."""
        attribute_files = []
        total = 0
        for entry in self._store.run("ls-tree", "-r", "-l", "-z", commit).split(b"\0")[:-1]:
            header, _, path = entry.partition(b"\t")
            _mode, kind, id, size = header.split()
            if size.isdigit():
                total += int(size)
            elif kind == b"blob":
                raise self._store.damage(f"object {id.decode()} is absent")
            if os.path.basename(path).lower() == b".gitattributes":
                attribute_files.append(entry)
        if total > MAX_BYTES:
            raise LimitError(f"the commit is larger than the limit of {MAX_BYTES >> 30} GiB for a checkout")
        return attribute_files

    def _tidy(self) -> None:
        """Remove all that is not as git wrote it, and `.git`."""
        if self.path.is_symlink() or not self.path.is_dir():
            self.path.unlink(missing_ok=True)
            self.path.mkdir()
        self.path.chmod(0o700)
        strange_folders = []
        for path, status in self._entries():
            if self._written.get(path) == _signature(status):
                continue
            whole_path = self._root + b"/" + path
            if not stat.S_ISDIR(status.st_mode):
                os.unlink(whole_path)
                continue
            mode, *_ = self._written.get(path, (0,))
            if stat.S_ISDIR(mode):
                os.chmod(whole_path, stat.S_IMODE(mode))
            else:
                os.chmod(whole_path, 0o700)
                strange_folders.append(whole_path)
        for folder in reversed(strange_folders):
            os.rmdir(folder)

    def _entries(self, skip: bytes | None = None) -> Iterator[tuple[bytes, os.stat_result]]:
        """All in the tree. A folder is entered only after it has been yielded, and a link never."""
        folders = [b""]
        for folder in folders:
            with os.scandir(self._root + b"/" + folder) as listing:
                entries = [entry for entry in listing if folder + entry.name != skip]
            for entry in entries:
                status = entry.stat(follow_symlinks=False)
                yield folder + entry.name, status
                if stat.S_ISDIR(status.st_mode):
                    folders.append(folder + entry.name + b"/")

    def _make_repository(self, commit: str) -> None:
        store = self._store
        self._git("init", "--quiet", "--template=", f"--object-format={store.object_format}")
        (self._git_dir / "objects/info/alternates").write_bytes(os.fsencode(self._objects) + b"\n")
        (self._git_dir / "HEAD").write_text(f"{commit}\n")
        cuts = store.shallow_file.read_bytes() if store.shallow_file.exists() else b""
        if cuts:
            (self._git_dir / "shallow").write_bytes(cuts)
        if self._own_index.exists():
            shutil.copy2(self._own_index, self._git_dir / "index")

    def _disarm_links(self) -> None:
        """Make a plain file of each link that leaves the tree, as git does where there are no links."""
        all_links = [path for path, (mode, *_) in self._written.items() if stat.S_ISLNK(mode)]
        leaving = tree_links.leaving(self._root, all_links)
        for path in leaving:
            link = self._root + b"/" + path
            target = os.readlink(link)
            os.unlink(link)
            with open(link, "xb") as file:
                file.write(target)
            del self._written[path]
        if leaving:  # Git then neither shows them as changed nor makes links of them again.
            self._git("update-index", "--skip-worktree", "-z", "--stdin", stdin=b"\0".join(leaving))

    def _git(self, *arguments: str, stdin: bytes = b"") -> None:
        environment = process.configured(process.sealed_environment(), _SETTINGS)
        environment["GIT_CEILING_DIRECTORIES"] = str(self.path.parent)
        process.run(["-C", self._root, *arguments], environment, stdin)


def _signature(status: os.stat_result) -> _Signature:
    """The mode, and for a file whatever else changes with it."""
    if stat.S_ISDIR(status.st_mode):
        return (status.st_mode,)
    return status.st_mode, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
