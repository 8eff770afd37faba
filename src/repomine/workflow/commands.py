"""`rm.command`: a task that is a program, and which columns it is told of each kind of item."""

import os
import shlex
import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from repomine.errors import UsageError
from repomine.masking import masked
from repomine.model.blob import Blob, File
from repomine.model.change import Change
from repomine.model.commit import Commit
from repomine.model.repo import Repo, Snapshot
from repomine.workflow import steps, tasks
from repomine.workflow.columns import fields, is_row_type
from repomine.workflow.command_words import script_place
from repomine.workflow.steps import Node
from repomine.workflow.tasks import Command, Task, TaskOptions, YieldType

TREE = "tree"
"""The key under which a program finds its work tree."""
SERIAL = "serial"
"""The key of an item's number, and of the same in its answer."""

_TEXTS: dict[type | None, tuple[str, ...]] = {
    Blob: ("text",),
    Change: ("text", "old_text"),
    Commit: ("patch",),
}
"""What `text=True` adds."""
_OTHER_CONTENTS: dict[type | None, tuple[str, ...]] = {Blob: ("data",), Change: ("diff",)}
"""What is told only if `columns` names it."""
_OF_A_SNAPSHOT = ("commit", "time", "period")
_SHELL_SIGNS = {"|", ">", ">>", "<", "2>", "2>&1", "&&", "||"}
_RUN_OPTIONS = ("timeout", "memory")
_WHY_NO_SNAPSHOT = (
    "a file's rows serve every snapshot that has the file. For that, use the command on snapshots or changes"
)


def command(
    words: Sequence[str | os.PathLike[str]],
    *,
    rows: type,
    name: str | None = None,
    columns: Iterable[str] | None = None,
    text: bool = False,
    tree: bool = False,
    numbered: bool = False,
    **options: Any,
) -> Command:
    """A task in any language, for `.each`. Each slot starts the program once, and no shell runs it.

    The program reads a line with a JSON object for each item, and answers with a line that holds a JSON list
    of rows. [Tasks in other languages](../how-to/other-languages.md) has examples.

    words: the program and its arguments, such as `["java", "-jar", "tool.jar"]`.
    rows: the type of its rows, as a Python task would yield them.
    name: the task's name in failures and for `--recompute`. By default it is the script's or the program's.
    columns: all that the program is told of an item. By default it gets the stream's columns, but on files
        neither `commit` nor `time` nor `period`.
    text: whether it also gets a file's `text`, a change's `text` and `old_text`, or a commit's `patch`.
    tree: whether it also gets `tree`, a folder in which the item's commit is checked out.
    numbered: whether it also gets `serial`, a number that its answer must repeat. Use that for a program
        which reads on before it has answered, as asynchronous code does.
    options: those of `rm.task`, such as `version`, `needs` and `inputs`.
    """
    checked_words = _checked_words(words)
    if not is_row_type(rows):
        raise UsageError(f"a command's rows must be a dataclass whose fields are the columns, not {rows!r}")
    if name is not None and not (isinstance(name, str) and name.strip()):
        raise UsageError(f"a command's name must be a text, not {name!r}")
    if not all(isinstance(switch, bool) for switch in (text, tree, numbered)):
        raise UsageError("a command takes True or False for text, tree and numbered")
    if isinstance(columns, str):
        columns = [columns]
    made = Command(
        words=checked_words,
        rows=rows,
        name=name or _usual_name(checked_words),
        columns=None if columns is None else tuple(columns),
        text=text,
        tree=tree,
        numbered=numbered,
        file=sys._getframe(1).f_code.co_filename,  # noqa: SLF001 (documented, despite its name)
    )
    return tasks.task(**_checked_options(options))(made)


def task_on(given: Command, node: Node, as_rows: Node) -> Task:
    """The command as a task on what `node` gives. `as_rows` gives the same as a table."""
    item = None if node.columns else node.item
    follows_files = _follows_files(node)
    origin = [name for name in node.origin if not (follows_files and name in _OF_A_SNAPSHOT)]
    usual = [*origin, *(column.name for column in as_rows.columns)]
    texts = _TEXTS.get(item, ("text",) if "text" in usual else ())
    known = list(dict.fromkeys([*usual, *texts, *_OTHER_CONTENTS.get(item, ())]))
    told = list(usual if given.columns is None else given.columns)
    for name in told:
        if name in known:
            continue
        if follows_files and name in _OF_A_SNAPSHOT:
            raise UsageError(f"the command {given.name} cannot be told {name}, since {_WHY_NO_SNAPSHOT}")
        raise UsageError(f"the command {given.name} finds no column {name!r}; there are {', '.join(known)}")
    if given.text:
        if not texts:
            remedy = "use it on files, changes or commits, or give it tree=True"
            raise UsageError(f"the items of the command {given.name} have no text: {remedy}")
        told += texts
    if given.tree:
        if follows_files:
            raise UsageError(f"the command {given.name} cannot have a tree, since {_WHY_NO_SNAPSHOT}")
        if item is not Repo and "commit" not in origin:
            raise UsageError(f"the command {given.name} cannot have a tree, since its items have no commit")
    for key, is_added in ((TREE, given.tree), (SERIAL, given.numbered)):
        if is_added and key in told:
            raise UsageError(f"the command {given.name} would get two values named {key}: rename the field")
    declared: TaskOptions = vars(given)["__repomine__"]
    bound = replace(given, columns=tuple(dict.fromkeys(told)), file="", item=item, declared=declared)
    return Task(
        function=bound,
        name=given.name,
        declared=declared,
        takes=File if item is Blob and "path" in told else item,
        kinds=(YieldType(given.rows, fields(given.rows)),),
        file=given.file,
    )


def _follows_files(node: Node) -> bool:
    """Whether its items are files, or rows that were made from files."""
    while node.parent and node.item not in (Repo, Snapshot) and not isinstance(node.step, steps.ListFiles):
        node = node.parent
    return isinstance(node.step, steps.ListFiles)


def _checked_words(words: Any) -> tuple[str, ...]:
    if isinstance(words, str | os.PathLike):
        raise UsageError(
            f"a command is a list of words, since no shell runs it: write {_as_list(os.fspath(words))}"
        )
    if not isinstance(words, list | tuple) or not words:
        raise UsageError("a command is a list of words that starts with a program, as in ['node', 'tool.js']")
    for word in words:
        if not isinstance(word, str | os.PathLike) or "\0" in os.fsdecode(word):
            raise UsageError(masked(f"each word of a command must be a text or a path, not {word!r}"))
        if word in _SHELL_SIGNS:
            raise UsageError(f"no shell runs a command, so {word} has no effect there: put it into a script")
    texts = map(os.fsdecode, words)
    return tuple(os.path.expanduser(word) if word.startswith("~/") else word for word in texts)


def _as_list(line: str) -> str:
    try:
        return masked(repr(shlex.split(line)))
    except ValueError:
        return "['node', 'tool.js']"


def _checked_options(options: dict[str, Any]) -> dict[str, Any]:
    known = tasks.task.__kwdefaults__ or {}
    for name in options:
        if name in _RUN_OPTIONS:
            raise UsageError(f"{name} is an option of the run: give --{name}, or rm.run(..., {name}=...)")
        if name not in known:
            raise UsageError(f"rm.command has no option {name}; those of rm.task are {', '.join(known)}")
    return options


def _usual_name(words: Sequence[str]) -> str:

    place = script_place(words)
    file_name = os.path.basename(words[place or 0])
    return os.path.splitext(file_name)[0] or "command"
