"""What git's everyday commands say, one process per question."""

import re
from collections import Counter

from tests.repos import git


def numstat(path, commit, parent, *options):
    """(old path, added, deleted) by path."""
    command = ("diff", parent, commit) if parent else ("show", "--format=", commit)
    fields = iter(git("-C", path, *command, "--numstat", "-z", *options).split(b"\0")[:-1])
    found = {}
    for field in fields:
        added, deleted, name = field.split(b"\t", 2)
        old_name = None
        if not name:  # A rename's two paths follow as fields of their own.
            old_name = next(fields)
            name = next(fields)
        is_binary = added == b"-"
        found[name] = (old_name, None, None) if is_binary else (old_name, int(added), int(deleted))
    return found


def changes(path, commit, parents):
    """Numstat with renames. For a merge, of the files that differ from every parent."""
    first = numstat(path, commit, parents[0] if parents else None, "-M")
    if len(parents) < 2:
        return first
    plain = [numstat(path, commit, parent, "--no-renames") for parent in parents]
    own = set.intersection(*map(set, plain))
    moved = {old_name for name, (old_name, _, _) in first.items() if name in own}
    return {name: first.get(name, plain[0][name]) for name in own - moved}


def regular_files(path, commit):
    """(id, whether it is executable) by path."""
    rows = re.findall(rb"(\d+) \w+ (\w+)\t([^\0]+)\0", git("-C", path, "ls-tree", "-r", "-z", commit))
    return {name: (id.decode(), mode == b"100755") for mode, id, name in rows if mode.startswith(b"100")}


def text_files(path, commit):
    listed = git("-C", path, "grep", "-I", "-l", "-z", "", commit, check=False)
    return [line[len(f"{commit}:") :] for line in listed.split(b"\0")[:-1]]


def origins(path, commit, name, *options):
    """For each line, the commit that wrote it and its number there."""
    said = git("-C", path, "blame", "--porcelain", *options, commit, "--", name)
    return [(id.decode(), int(line)) for id, line in re.findall(rb"(?m)^([0-9a-f]{40,64}) (\d+) \d+", said)]


def alive(path, commit):
    """The lines of all text files, by the commit that wrote them."""
    return Counter(id for name in text_files(path, commit) for id, _ in origins(path, commit, name))
