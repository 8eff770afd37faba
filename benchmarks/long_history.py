"""Generates a history that is shaped like a real one, with totals that are known without mining it."""

import random
import subprocess
from collections import Counter

from measure import SEALED, git

FILES = 3000
AUTHORS = 500


def realistic(path, commits, seed=0):
    """A bare repository, and its `commits`, `fixes`, `changes` outside merges, and `lines` at the tip.

    Files have a median of 90 lines of 35 bytes, and some have thousands. A commit edits one to three of them
    in a few places. A third of the commits are on short branches that are merged, one in a hundred renames
    and edits a file, and one in five is a fix.
    """
    git(".", "init", "-q", "--bare", "--template=", "-b", "main", path)
    importing = ["git", "-C", path, "-c", "pack.compression=1", "fast-import", "--quiet", "--depth=0"]
    with subprocess.Popen(importing, stdin=subprocess.PIPE, env=SEALED) as child:
        history = _History(child.stdin, random.Random(seed))
        while history.totals["commits"] < commits:
            history.grow(commits - history.totals["commits"])
    return history.totals + Counter(lines=sum(map(len, history.lines)))


class _History:
    def __init__(self, stream, chance):
        self.totals, self._stream, self._chance = Counter(), stream, chance
        self.lines = [self._text(int(chance.lognormvariate(4.5, 1)) + 20) for _ in range(FILES)]
        self._paths = [f"part{n % 12}/module{n // 12 % 15}/file{n}.py" for n in range(FILES)]
        self._main = self._commit([], [self._content(file) for file in range(FILES)])
        self.totals["changes"] += FILES

    def grow(self, room):
        files = self._chance.sample(range(FILES), 12)
        if room < 6 or self._chance.random() < 0.8:
            self._main = self._commit([self._main], self._edits(files[:3]))
            return
        side, merged = self._main, []
        for start in (0, 3, 6):
            merged += (edits := self._edits(files[start : start + 3]))
            side = self._commit([side], edits)
        self._main = self._commit([self._commit([self._main], self._edits(files[9:])), side], merged)

    def _edits(self, files):
        chance, commands = self._chance, []
        for file in files[: chance.choice([1, 1, 1, 2, 3])]:
            for _ in range(chance.randint(1, 3)):
                at, count = chance.randrange(len(self.lines[file])), chance.choice([0, 1, 1])
                self.lines[file][at : at + count] = self._text(count or chance.random() < 0.1 or 0)
            self.lines[file][chance.randrange(len(self.lines[file]))] = self._text(1)[0]
            if chance.random() < 0.006:
                commands.append(f"D {self._paths[file]}\n".encode())
                self._paths[file] = f"{self._paths[file].rpartition('/')[0]}/moved{self.totals['changes']}.py"
            commands.append(self._content(file))
            self.totals["changes"] += 1
        return commands

    def _text(self, count):
        return [
            b"value_%06x = compute(%09d)\n" % divmod(self._chance.getrandbits(52), 2**28)
            for _ in range(count)
        ]

    def _content(self, file):
        data = b"".join(self.lines[file])
        return b"M 100644 inline %s\ndata %d\n%s\n" % (self._paths[file].encode(), len(data), data)

    def _commit(self, parents, commands):
        self.totals["commits"] += 1
        number, who = self.totals["commits"], int(AUTHORS * self._chance.random() ** 3)
        self.totals["fixes"] += (is_fix := number % 5 == 0)
        message = f"{'Fix' if is_fix else 'Change'} the value of item {number}"
        head = (
            f"commit refs/heads/main\nmark :{number}\n"
            f"committer Person {who} <p{who}@example.org> {1_000_000_000 + 1200 * number} +0000\n"
            f"data {len(message)}\n{message}\n"
        ) + "".join(f"{word} :{parent}\n" for word, parent in zip(("from", "merge"), parents, strict=False))
        self._stream.write(b"".join([head.encode(), *commands]))
        return number
