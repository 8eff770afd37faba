"""Builds bare test repositories by writing their objects directly, which starts no process.

repo = Repository(tmp_path / "name")
first = repo.commit({"a.py": "x = 1\\n", "run": Executable("true\\n")}, time="2020-01-31")
repo.commit({"a.py": None}, "Remove a", author="Bo <bo@example.org>")
repo.git("log", "--oneline")  # git itself, as the oracle
"""

import hashlib
import os
import random
import subprocess
import zlib
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

START = 1_600_000_000
"""The default time of a first commit. Each further one comes an hour after its first parent."""


class Executable(NamedTuple):
    content: str | bytes


class Symlink(NamedTuple):
    target: str | bytes


class Submodule(NamedTuple):
    digit: str = "1"


class Entry(NamedTuple):
    """A file as a tree has it. Given to `commit`, it puts the same file at another path."""

    mode: str
    id: str


def git(*arguments, stdin=b"", check=True):
    """Run git without any setting of the machine's, and return what it printed."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    environment |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "LC_ALL": "C"}
    done = subprocess.run(["git", *arguments], input=stdin, capture_output=True, env=environment)
    if check:
        assert done.returncode == 0, done.stderr
    return done.stdout


def _bytes(value):
    return value if isinstance(value, bytes) else value.encode()


def _seconds(time):
    if isinstance(time, int):
        return time
    moment = datetime.fromisoformat(time)
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=UTC)
    return int(moment.timestamp())


def _tree_order(entry):
    """Git sorts a folder as if its name ended in a slash."""
    mode, name, _ = entry
    return name + b"/" if mode == "40000" else name


class Repository:
    """A bare repository whose default branch is `main`. It serves filters and any object over `url`."""

    def __init__(self, path, object_format="sha1"):
        self.path = Path(path)
        self.object_format = object_format
        self.branches = {}
        self.commits = []
        self.files = {}
        """For each commit: the `Entry` of each path."""
        self.times = {}
        self.contents = {}
        """The bytes of each object, by its id."""
        for folder in ("objects/pack", "objects/info", "refs/heads", "refs/tags"):
            (self.path / folder).mkdir(parents=True)
        (self.path / "HEAD").write_text("ref: refs/heads/main\n")
        (self.path / "config").write_text(
            "[core]\nbare = true\nrepositoryformatversion = 1\n"
            f"[extensions]\nobjectformat = {object_format}\n"
            "[uploadpack]\nallowFilter = true\nallowAnySHA1InWant = true\n"
        )

    def __fspath__(self):
        return str(self.path)

    def __str__(self):
        return str(self.path)

    @property
    def url(self):
        return self.path.as_uri()

    @property
    def tip(self):
        return self.branches["main"]

    def git(self, *arguments, **options):
        return git("--git-dir", self.path, *arguments, **options)

    def object_file(self, id):
        return self.path / "objects" / id[:2] / id[2:]

    def write(self, kind, content):
        """Store any object, even a malformed one."""
        whole = b"%s %d\0%s" % (kind.encode(), len(content), content)
        id = hashlib.new(self.object_format, whole).hexdigest()
        if id not in self.contents:
            self.contents[id] = content
            self.object_file(id).parent.mkdir(exist_ok=True)
            self.object_file(id).write_bytes(zlib.compress(whole, 1))
        return id

    def tree(self, entries):
        """Store one folder from (mode, name, id) triples."""
        entries = [(mode, _bytes(name), id) for mode, name, id in entries]
        entries.sort(key=_tree_order)
        lines = (b"%s %s\0%s" % (mode.encode(), name, bytes.fromhex(id)) for mode, name, id in entries)
        return self.write("tree", b"".join(lines))

    def bomb(self, width=10, depth=10):
        """A tree of width ** depth files, for `commit(tree=...)`."""
        mode = "100644"
        id = self.write("blob", b"x\n")
        for _ in range(depth):
            id = self.tree([(mode, f"{index}.py", id) for index in range(width)])
            mode = "40000"
        return id

    def commit(
        self,
        files=None,
        message="Change",
        *,
        time=None,
        author="Ann <ann@example.org>",
        author_time=None,
        committer=None,
        zone="+0000",
        parents=None,
        branch="main",
        tree=None,
    ):
        """Apply `files` to the first parent's, move `branch` there, and return the commit's id.

        A file is text, bytes, an `Executable`, `Symlink` or `Submodule`, or None to delete it. Times are
        seconds or ISO dates. The parent is the branch's tip, or `main` for a new branch. `tree` replaces
        all files for this commit alone.
        """
        if parents is None:
            tip = self.branches.get(branch) or self.branches.get("main")
            parents = [tip] if tip else []
        state = dict(self.files[parents[0]]) if parents else {}
        for path, file in (files or {}).items():
            if file is None:
                del state[_bytes(path)]
            else:
                state[_bytes(path)] = self._entry(file)
        if time is None:
            time = max((self.times[parent] + 3600 for parent in parents), default=START)
        when = _seconds(time)
        authored = when if author_time is None else _seconds(author_time)
        lines = [
            f"tree {tree or self._folder(state)}".encode(),
            *(f"parent {parent}".encode() for parent in parents),
            b"author %s %d %s" % (_bytes(author), authored, zone.encode()),
            b"committer %s %d %s" % (_bytes(committer or author), when, zone.encode()),
        ]
        id = self.write("commit", b"\n".join([*lines, b"", _bytes(message), b""]))
        self.files[id] = state
        self.times[id] = when
        self.commits.append(id)
        if branch:
            self.branch(branch, id)
        return id

    def merge(self, other, files=None, message="Merge", *, branch="main", **options):
        """Merge a branch or commit: its changes since the merge base win, and then `files`."""
        ours = self.branches[branch]
        theirs = self.branches.get(other, other)
        merge_base = self.git("merge-base", ours, theirs, check=False).decode().strip()
        base = self.files.get(merge_base, {})
        taken = {path: None for path in base if path not in self.files[theirs]}
        taken |= {path: entry for path, entry in self.files[theirs].items() if base.get(path) != entry}
        taken |= {_bytes(path): file for path, file in (files or {}).items()}
        # What both sides have deleted cannot be deleted again.
        taken = {path: file for path, file in taken.items() if file is not None or path in self.files[ours]}
        return self.commit(taken, message, parents=[ours, theirs], branch=branch, **options)

    def branch(self, name, commit):
        self.branches[name] = commit
        self._ref(f"refs/heads/{name}", commit)

    def tag(self, name, commit=None, *, annotated=False):
        id = commit or self.tip
        if annotated:
            tagger = f"tagger Ann <ann@example.org> {self.times[id]} +0000"
            id = self.write("tag", f"object {id}\ntype commit\ntag {name}\n{tagger}\n\n{name}\n".encode())
        self._ref(f"refs/tags/{name}", id)

    def _ref(self, name, id):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_text(f"{id}\n")

    def _entry(self, file):
        match file:
            case Executable(content):
                return Entry("100755", self.write("blob", _bytes(content)))
            case Symlink(target):
                return Entry("120000", self.write("blob", _bytes(target)))
            case Submodule(digit):
                return Entry("160000", digit * 2 * hashlib.new(self.object_format).digest_size)
            case (mode, id):
                return Entry(mode, id)
        return Entry("100644", self.write("blob", _bytes(file)))

    def _folder(self, files):
        """Store the trees for these entries by path, and return the id of the top one."""
        entries = []
        folders = {}
        for path, entry in files.items():
            name, slash, rest = path.partition(b"/")
            if slash:
                folders.setdefault(name, {})[rest] = entry
            else:
                entries.append((entry.mode, name, entry.id))
        entries += [("40000", name, self._folder(below)) for name, below in folders.items()]
        return self.tree(entries)


_DAY = 86400
_FOLDERS = (b"", b"", b"src/", b"src/deep/er/", b"x b/")
_STEMS = (b"a", b"b", b"main", b"util")
_ODD_STEMS = (
    "café".encode(),
    b"\xe9",
    b"tab\t",
    b"nl\n",
    b"a => b",
    b'q"',
    b"back\\slash",
    b"-f",
    b":x",
    b"*",
)
_AUTHORS = ("Ann <ann@example.org>", "Bo <bo@example.org>", "Cy <cy@example.org>", "Zoë <zoe@example.org>")


def random_history(path, seed, commits=30, *, odd=True, object_format="sha1"):
    """A history with merges, renames, deletions and tags, some days between its commits.

    With `odd` also binaries, symlinks, submodules, empty and unterminated files, odd paths and wrong clocks.
    """
    chance = random.Random(seed)
    repo = Repository(path, object_format)
    stems = _STEMS + _ODD_STEMS if odd else _STEMS
    clock = START

    def lines(count):
        return [b"v%d = %d\n" % (chance.randrange(50), chance.randrange(10**6)) for _ in range(count)]

    def new_path():
        folder = chance.choice(_FOLDERS)
        stem = chance.choice(stems)
        return folder + stem + chance.choice((b".py", b".py", b".js", b".md"))

    def new_file():
        text = b"".join(lines(chance.randint(8, 20)))
        if not odd or chance.random() < 0.7:
            return text
        strange = (
            b"\0" + text,
            b"",
            text[:-1],
            Executable(text),
            Symlink("../a.py"),
            Submodule(str(seed % 9 + 1)),
        )
        return chance.choice(strange)

    def edited(entry):
        if not entry.mode.startswith("100"):
            return new_file()
        kept = repo.contents[entry.id].splitlines(keepends=True)
        for _ in range(chance.randint(1, 2)):
            start = chance.randint(0, len(kept))
            new_lines = lines(chance.randint(0, 3))
            kept[start : start + chance.randint(0, 2)] = new_lines
        return b"".join(kept)

    def changes(state):
        files = {}
        for old in chance.sample(sorted(state), min(len(state), chance.randint(0, 3))):
            action = chance.random()
            if action < 0.1:
                files[old] = None
            elif action < 0.3:
                files[old] = None
                files[new_path()] = chance.choice((state[old], edited(state[old])))
            elif action < 0.9:
                files[old] = edited(state[old])
            else:
                files[old] = new_file()
        if len(state) < 4 or chance.random() < 0.4:
            files[new_path()] = new_file()
        return files

    for index in range(commits):
        clock += chance.randint(1, 20 * _DAY)
        has_wrong_clock = odd and chance.random() < 0.05
        options = {
            "time": clock - 60 * _DAY if has_wrong_clock else clock,
            "author": chance.choice(_AUTHORS),
            "message": f"{chance.choice(('Fix', 'Add', 'Tidy'))} number {index}",
        }
        side = repo.branches.get("side")
        if side and chance.random() < 0.4:
            own_changes = changes(repo.files[repo.tip]) if chance.random() < 0.5 else None
            repo.merge("side", own_changes, **options)
            del repo.branches["side"]
        else:
            branch = "side" if index and chance.random() < 0.4 else "main"
            parent = repo.branches.get(branch) or repo.branches.get("main")
            repo.commit(changes(repo.files.get(parent, {})), branch=branch, **options)
        if chance.random() < 0.1:
            repo.tag(f"v{index}", annotated=chance.random() < 0.5)
    return repo
