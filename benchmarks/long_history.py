"""Generates a history that is shaped like a real one, with totals that are known without mining it."""

import random
from collections import Counter

from measure import importing

FILES = 3000
AUTHORS = 500


def realistic(path, commits, seed=0):
    """A bare repository, and its `commits`, `fixes`, `changes` outside merges, and `lines` at the tip.

    Files have a median of 90 lines of 35 bytes, and some have thousands. A commit edits one to three of them
    in a few places. A third of the commits are on short branches that are merged, one in a hundred renames
    and edits a file, and about one in six is a fix.
    """
    with importing(path, "--depth=0", config="pack.compression=1") as stream:
        history = _HistoryWriter(stream, random.Random(seed))
        while history.totals["commits"] < commits:
            history.grow(room=commits - history.totals["commits"])
    return history.totals + Counter(lines=sum(map(len, history.lines)))


class _HistoryWriter:
    """Files are known by their numbers, and commits by their marks in the stream of `git fast-import`."""

    def __init__(self, stream, chance):
        self._stream = stream
        self._chance = chance
        self.totals = Counter(changes=FILES)
        self.lines = [self._new_lines(20 + int(chance.lognormvariate(4.5, 1))) for _ in range(FILES)]
        self._paths = [f"part{file % 12}/module{file // 12 % 15}/file{file}.py" for file in range(FILES)]
        self._main = self._commit([], [self._modify_command(file) for file in range(FILES)])

    def grow(self, room):
        """Add one commit, or five: three on a branch, one beside them, and the merge."""
        # No two of these commits touch the same file, so the merge has no conflict.
        files = self._chance.sample(range(FILES), 12)
        if room < 6 or self._chance.random() < 0.8:
            self._main = self._commit([self._main], self._edit_some(files[:3]))
            return
        branch = self._main
        branch_commands = []
        for start in (0, 3, 6):
            commands = self._edit_some(files[start : start + 3])
            branch = self._commit([branch], commands)
            branch_commands += commands
        beside = self._commit([self._main], self._edit_some(files[9:]))
        self._main = self._commit([beside, branch], branch_commands)

    def _edit_some(self, files):
        """The commands that edit the first one to three of them."""
        commands = []
        count = self._chance.choice([1, 1, 1, 2, 3])
        for file in files[:count]:
            self._edit(self.lines[file])
            if self._chance.random() < 0.006:
                old_path = self._paths[file]
                folder, _, _ = old_path.rpartition("/")
                self._paths[file] = f"{folder}/moved{self.totals['changes']}.py"
                commands.append(f"D {old_path}\n".encode())
            commands.append(self._modify_command(file))
            self.totals["changes"] += 1
        return commands

    def _edit(self, lines):
        chance = self._chance
        for _ in range(chance.randint(1, 3)):
            place = chance.randrange(len(lines))
            if chance.choice([False, True, True]):
                lines[place] = self._new_line()
            elif chance.random() < 0.1:
                lines.insert(place, self._new_line())
        # All of those may have done nothing, and the file must change.
        replacement = self._new_line()
        lines[chance.randrange(len(lines))] = replacement

    def _new_line(self):
        name, argument = divmod(self._chance.getrandbits(52), 2**28)
        return b"value_%06x = compute(%09d)\n" % (name, argument)

    def _new_lines(self, count):
        return [self._new_line() for _ in range(count)]

    def _modify_command(self, file):
        data = b"".join(self.lines[file])
        return b"M 100644 inline %s\ndata %d\n%s\n" % (self._paths[file].encode(), len(data), data)

    def _commit(self, parents, commands):
        self.totals["commits"] += 1
        mark = self.totals["commits"]
        author = int(AUTHORS * self._chance.random() ** 3)  # A few authors make most commits.
        if mark % 5 == 0 and len(parents) < 2:  # A merge fixes nothing itself.
            self.totals["fixes"] += 1
            message = f"Fix the value of item {mark}"
        else:
            message = f"Change the value of item {mark}"
        header = (
            f"commit refs/heads/main\nmark :{mark}\n"
            f"committer Person {author} <p{author}@example.org> {1_000_000_000 + 1200 * mark} +0000\n"
            f"data {len(message)}\n{message}\n"
        )
        for keyword, parent in zip(("from", "merge"), parents, strict=False):
            header += f"{keyword} :{parent}\n"
        self._stream.write(b"".join([header.encode(), *commands]))
        return mark
