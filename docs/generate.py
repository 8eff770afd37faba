"""Writes the reference pages that come from the source: `make docs`.

A member is described by its docstring, or by a line such as `name: text` in the docstring of its class.
"""

import argparse
import importlib
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from unittest import mock

import griffe

import repomine
from repomine.cli import COMMANDS

REFERENCE = Path(__file__).parent / "reference"
NOTICE = "<!-- `make docs` writes this page from the source. Edit the source instead. -->"
SECTIONS = {
    "Running and results": ["runtime", "studies._study", "results", "report", "errors", "git"],
    "Streams and tasks": [
        "workflow.streams",
        "workflow.trackers",
        "workflow.tasks",
        "workflow.commands",
        "workflow.ordered",
        "workflow.columns",
    ],
    "Aggregates": ["workflow.aggregates"],
    "What a task gets": [
        "model.repo",
        "model.snapshot",
        "model.commit",
        "model.change",
        "model.hunks",
        "model.diff_text",
        "model.blob",
        "code.comments.CodeComment",
        "model.blame",
    ],
    "Options of a study": ["workflow.options"],
}
"""What every user needs, by the modules and packages that define it."""
BY_STUDY = {
    "complexity": ["code.functions"],
    "dependencies": ["code.packages", "sources.lists.list_columns.read_names"],
    "issues": ["sources.forges"],
    "people": ["model.people", "history.identities"],
    "releases": ["model.releases"],
    "sloc": ["code.languages"],
    "survival": ["model.alive", "model.tracing"],
    "syntax": ["code.syntax"],
    "szz": ["code.comments.code_lines"],
    "technologies": ["sources.lists.list_columns.read_table"],
    "warnings": ["model.directory"],
}
"""What is listed under a study, besides the names that its own folder defines."""
INTERNAL = re.compile(
    r".*\.(_\w*|COLUMNS|node|bind|inputs)"
    r"|(Stream|Issues)\.rows|Issues\.of|Blob\.stored|Results\.(add_views|files)|Snapshot\.listing"
    r"|Repo\.(opened|source|access|off_the_clock|report|blob)"
    r"|Commit\.(ref|carried|is_repo_damaged|change_columns|line_counts|listing_before|apply_to)"
)
"""Members that only other parts of repomine use."""
MADE_BY_USERS = {"Blob", "File", "Repo", "Ordered", "Failure", "Fix", "Query"}
"""The classes whose arguments are shown, besides aggregates. Users only receive the others."""
NOTE = re.compile(r"(?m)^(\w+(?:, \w+)*): (.*(?:\n +\S.*)*)\n?")

Sections = dict[str, list[griffe.Object]]


class UndocumentedError(Exception):
    """A public name or member has no description, or no place on the page."""


def api() -> str:
    general, by_study = _sections()
    parts = [
        f"# Python reference\n\n{NOTICE}",
        "These are the names of `import repomine as rm` that every study is written with. "
        "[Writing a study](../learn/workflows.md) shows how they fit together.",
        _contents("Section", general),
        "You need the other names only to build on a [built-in study](studies.md).",
        _contents("Study", {f"`{study}`": items for study, items in by_study.items()}),
    ]
    sections = general | {f"Parts of the study {study}": items for study, items in by_study.items()}
    shown: dict[str, griffe.Object] = {}
    for title, items in sections.items():
        parts.append(f"## {title}")
        for item in items:
            parts.append(f"### rm.{item.name}")
            if item.is_class:
                parts += _class(item, shown)
            else:
                parts += [f"`rm.{_signature(item)}`", *_description(item)]
    return "\n\n".join(filter(None, parts)) + "\n"


def _sections() -> tuple[Sections, Sections]:
    """The public names that every user needs by section, and the others by study."""
    package = griffe.load("repomine", search_paths=[Path(repomine.__file__).parent.parent])
    public = []
    for name, home in repomine._homes().items():
        item = package[f"{home}.{name}".removeprefix("repomine.")]
        public.append(item.final_target if item.is_alias else item)
    public.sort(key=lambda item: (item.module.path, item.lineno))

    general = {title: _defined_in(homes, public) for title, homes in SECTIONS.items()}
    placed = {item.path for items in general.values() for item in items}
    by_study = defaultdict(list)
    for item in public:
        if item.path not in placed:
            by_study[_study_of(item)].append(item)
    return general, dict(sorted(by_study.items()))


def _defined_in(homes: list[str], items: list[griffe.Object]) -> list[griffe.Object]:
    return [item for home in homes for item in items if f"{item.path}.".startswith(f"repomine.{home}.")]


def _study_of(item: griffe.Object) -> str:
    if item.path.startswith("repomine.studies."):
        return item.path.removeprefix("repomine.studies.").partition(".")[0]
    for study, homes in BY_STUDY.items():
        if _defined_in(homes, [item]):
            return study
    raise UndocumentedError(f"{item.path} is public, so SECTIONS or BY_STUDY must give it a place")


def _contents(heading: str, sections: Sections) -> str:
    rows = [f"| {title} | {', '.join(map(_link, items))} |" for title, items in sections.items()]
    return "\n".join([f"| {heading} | Names |", "|---|---|", *rows])


def _link(item: griffe.Object) -> str:
    return f"[`{item.name}`](#rm{item.name.lower()})"


def _class(item: griffe.Class, shown: dict[str, griffe.Object]) -> Iterator[str]:
    """An inherited member is described once, at the first class that has it, which `shown` remembers."""
    classes = [item, *item.mro()]
    if item.name in MADE_BY_USERS or any(base.name == "Aggregate" for base in classes):
        yield f"`rm.{item.name}({_parameters(item)})`"
    yield from _description(item, bullets=False)
    members = {
        name: member
        for owner in reversed(classes)
        for name, member in owner.members.items()
        if not INTERNAL.fullmatch(f"{owner.name}.{name}")
    }
    lines = []
    noted = set()
    elsewhere = defaultdict(list)
    for owner in reversed(classes):
        for listed, text in NOTE.findall(owner.docstring.value if owner.docstring else ""):
            names = listed.split(", ")
            noted.update(names)
            first = shown.setdefault(f"{owner.path}.{names[0]}", item)
            if first is item:
                heads = (_signature(members[name]) if name in members else name for name in names)
                lines.append(_bullet(", ".join(f"**`{head}`**" for head in heads), text))
            else:
                elsewhere[_link(first)] += names
    for name, member in members.items():
        if name in noted:
            continue
        # An override without a docstring does what the member of its base does.
        versions = (owner.members[name] for owner in classes if name in owner.members)
        member = next((version for version in versions if version.docstring), member)
        first = shown.setdefault(member.path, item)
        if first is item:
            *prose, notes = _description(member)
            lines.append(_bullet(f"**`{_signature(member)}`**", " ".join(prose)))
            lines += (f"  {note}" for note in notes.splitlines())
        else:
            elsewhere[_link(first)].append(name)
    yield "\n".join(lines)
    for link, names in elsewhere.items():
        yield f"For {_as_code(dict.fromkeys(names))}, see {link}."


def _description(item: griffe.Object, bullets: bool = True) -> list[str]:
    """The paragraphs, and last the notes as a list."""
    if not item.docstring:
        raise UndocumentedError(f"{item.path} is public, so it needs a docstring")
    paragraphs = NOTE.sub("", item.docstring.value).strip().split("\n\n")
    notes = NOTE.findall(item.docstring.value) if bullets else []
    listed = (_bullet(_as_code(names.split(", ")), text) for names, text in notes)
    return [*map(_markdown, paragraphs), "\n".join(listed)]


def _as_code(words: Iterable[str]) -> str:
    return ", ".join(f"`{word}`" for word in words)


def _bullet(head: str, text: str) -> str:
    return f"- {head}: {_sentence(text)}"


def _sentence(text: str) -> str:
    return _markdown(text[0].upper() + text[1:])


def _markdown(text: str) -> str:
    """One line, on which only code keeps a meaning for Markdown."""

    def escaped(found: re.Match[str]) -> str:
        return found["code"] or f"\\{found['sign']}"

    return re.sub(r"(?P<code>`[^`]*`)|\\?(?P<sign>[*<])", escaped, " ".join(text.split()))


def _signature(item: griffe.Object) -> str:
    if item.is_function:
        head = f"{item.name}({_parameters(item)})"
        separator = " -> "
        kind = item.returns
    else:
        head = item.name
        separator = ": "
        kind = item.annotation
    if kind is None or str(kind) == "Any" or str(kind).startswith("ClassVar"):
        return head
    without_modules = re.sub(r"\b\w+\.|\b_", "", str(kind))
    return head + separator + without_modules


def _parameters(item: griffe.Class | griffe.Function) -> str:
    words: list[str] = []
    for parameter in item.parameters:
        stars = {"var_positional": "*", "var_keyword": "**"}.get(parameter.kind.name, "")
        if parameter.kind.name == "keyword_only" and not any(word.startswith("*") for word in words):
            words.append("*")
        if parameter.name not in ("self", "cls"):
            default = "" if stars or parameter.default is None else f"={parameter.default}"
            words.append(stars + parameter.name + default)
    return ", ".join(words)


def commands() -> str:
    parts = [
        f"# Command reference\n\n{NOTICE}",
        "`repomine COMMAND --help` prints the same. `repomine studies NAME` adds the options of one "
        "[study](studies.md).",
        "The exit status is 0 when all went well, 1 when the run had to stop or has failures to retry, "
        "and 2 for a wrong call.",
    ]
    for name, summary in COMMANDS.items():
        parts += _command(_parser(name), summary)
    return "\n\n".join(parts) + "\n"


def _parser(name: str) -> argparse.ArgumentParser:
    """A command adds its arguments and parses them in one function, so it is stopped where it would help."""
    parser = argparse.ArgumentParser(prog=f"repomine {name}")
    main = importlib.import_module(f"repomine.cli.{name}").main
    try:
        with mock.patch.object(argparse.ArgumentParser, "print_help"):
            main(parser, ["--help"])
    except SystemExit:
        return parser
    raise UndocumentedError(f"repomine {name} has no --help")


def _command(parser: argparse.ArgumentParser, summary: str) -> Iterator[str]:
    actions = [action for action in parser._actions if action.dest != "help"]
    for action in actions:
        if isinstance(action, argparse._SubParsersAction):
            for choice in action._get_subactions():
                yield from _command(action.choices[choice.dest], choice.help)
            return
    yield f"## {parser.prog}"
    yield f"{_sentence(summary)}."
    rows = ["| Argument | Meaning |", "|---|---|"]
    for action in sorted(actions, key=lambda action: bool(action.option_strings)):
        if not action.help:
            raise UndocumentedError(f"{action.dest} of {parser.prog} needs a help text")
        typed = list(action.option_strings)
        if action.nargs != 0:
            typed.append(action.metavar or action.dest.upper())
        choices = f"; one of {_as_code(action.choices)}" if action.choices else ""
        rows.append(f"| `{' '.join(typed)}` | {_markdown(action.help % vars(action))}{choices} |")
    yield "\n".join(rows) if actions else "It takes no arguments."


PAGES = {REFERENCE / "python.md": api, REFERENCE / "commands.md": commands}

if __name__ == "__main__":
    for path, write in PAGES.items():
        path.write_text(write(), encoding="utf-8")
