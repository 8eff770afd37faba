"""Makes the commits of archives. Their ids depend on the trees, the versions and the dates, and on no more.

Archives do not say who wrote them. So the author is a bot, which no study counts as a person.
"""

from collections.abc import Mapping

from repomine.cache.archives.archive_tree import ArchiveTree
from repomine.git.pack_writer import PackWriter
from repomine.git.refs import BRANCHES, TAGS, Refs
from repomine.sources.archives.succession import successors
from repomine.sources.source import Archive

_AUTHOR = "archive[bot] <archive@repomine.invalid>"


def write_commits(trees: Mapping[Archive, ArchiveTree], pack: PackWriter) -> Refs:
    """Gives HEAD, the branch `main`, and a tag for each version."""
    commits: dict[Archive, str] = {}
    refs = {}
    for archive, parent, is_backport in successors(trees):
        time = trees[archive].time if archive.time is None else archive.time
        lines = [f"tree {trees[archive].id}"]
        if parent:
            lines.append(f"parent {commits[parent]}")
        lines += [
            f"author {_AUTHOR} {time} +0000",
            f"committer {_AUTHOR} {time} +0000",
            "",
            f"Version {archive.tag}" if archive.tag else "The files of an archive",
            "",
        ]
        commits[archive] = pack.add("commit", "\n".join(lines).encode()).hex()
        if archive.tag:
            refs[TAGS + archive.tag] = commits[archive]
        if not is_backport:
            refs["HEAD"] = refs[BRANCHES + "main"] = commits[archive]
    return refs
