"""The matches of a tree-sitter query, over history."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import repomine as rm

TABLES = {
    "syntax": "repo commit time period capture matches incomplete",
    "matches (with --matches)": "repo commit time period path capture line column end_line text "
    "syntax_errors",
}
"""For `repomine studies`, which cannot build this study without a query."""

MAX_TEXT = 500
"""Bytes kept of a node. Nodes nest, so whole texts could add up to the square of a file's size."""


@dataclass
class Capture:
    capture: str
    line: int
    column: int
    end_line: int
    text: str
    syntax_errors: bool
    """Whether the parser had to recover from an error anywhere in the file."""


def captures(query: rm.Query, file: rm.Blob) -> Iterator[Capture | rm.Failure]:
    is_broken_notebook = file.is_notebook and file.unreadable
    if file.language != query.language and not is_broken_notebook:
        return
    reason = file.unreadable
    tree = None if reason else file.syntax
    if tree is None:
        yield rm.Failure(reason or "the file cannot be parsed", lasting=True)
        return
    source = file.code.decode(errors="backslashreplace").encode()
    # The keys remove repeats, and sort a node before those within it.
    found = {
        (node.start_byte, -node.end_byte, name): node
        for match in query.matches(tree)
        for name, nodes in match.items()
        for node in nodes
        if not name.startswith("_")
    }
    for (start, _, name), node in sorted(found.items()):
        text = source[start : min(node.end_byte, start + MAX_TEXT)].decode(errors="ignore")
        row, column = node.start_point
        last_row, _ = node.end_point
        yield Capture(
            capture=name,
            line=row + 1,
            column=column + 1,
            end_line=last_row + 1,
            text=text,
            syntax_errors=tree.root_node.has_error,
        )


def study(
    repos: rm.Repos,
    language: str,
    query: str,
    every: str = "month",
    matches: bool = False,
    options: rm.SnapshotOptions = rm.SnapshotOptions(),
) -> rm.Tables:
    """How many nodes each capture of a tree-sitter query matches, over history.

    language: such as python, java or c++.
    query: such as '(lambda) @lambda', or a file that holds one. Captures named `@_x` are not reported.
    every: tip, tag, commit, day, week, month, year, or a number of snapshots.
    matches: also list each captured node of each snapshot.
    """
    is_file_name = "@" not in query and "(" not in query
    if is_file_name:
        try:
            query = Path(query).expanduser().read_text("utf-8-sig", "replace")
        except OSError as error:
            raise rm.UsageError(f"cannot read the query file {query}: {error.strerror}") from None
    checked = rm.Query(language, query)
    task = rm.task(version=checked.version)(partial(captures, checked))
    snapshots = options.snapshots(repos, every)
    found = options.files(snapshots, *checked.globs).each(task)
    tables = {"syntax": found.aggregate(*snapshots.origin, "capture", matches=rm.Count())}
    if matches:
        tables["matches"] = found
    return tables
