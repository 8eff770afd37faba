"""Writes the reference pages that come from the source: `make docs`.

A member is described by its docstring, or by a line such as `name: text` in the docstring of its class.
"""

import argparse
import importlib
import re
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import griffe

import repomine
from repomine.cli import COMMANDS

REFERENCE = Path(__file__).parent / "reference"
NOTICE = "<!-- `make docs` writes this page from the source. Edit the source instead. -->"
SECTIONS = {
    "Running and results": ["runtime", "studies", "results", "report", "errors", "git"],
    "Streams and tasks": ["workflow.streams", "workflow.trackers", "workflow.tasks", "workflow.ordered"],
    "Aggregates": ["workflow.aggregates"],
    "What a task gets": ["model.repo", "model.commit", "model.change", "model.hunks", "model.blob"],
    "Options of a study": ["workflow.options"],
    "Issues and pull requests": ["sources.forges", "workflow.links", "model.references"],
    "Parts of the built-in studies": ["model", "history", "code", "workflow", ""],
}
"""A name goes to the first section that lists its module or a package around it."""
INTERNAL = re.compile(
    r".*\.(_\w*|COLUMNS|node|bind|inputs)"
    r"|(Stream|Issues)\.rows|Issues\.of|Blob\.stored|Repo\.(opened|source)|Results\.add_views"
)
"""Members that only other parts of repomine use."""
MADE_BY_USERS = {"Blob", "File", "Repo", "Ordered", "Failure", "Fix", "Query"}
"""The classes whose arguments are shown, besides aggregates. Users only receive the others."""
NOTE = re.compile(r"(?m)^(\w+(?:, \w+)*): (.*(?:\n +\S.*)*)\n?")


class UndocumentedError(Exception):
    """A public name or member has no description."""


def api() -> str:
    package = griffe.load("repomine", search_paths=[Path(repomine.__file__).parent.parent])
    places = [
        (title, f"repomine.{module}.".replace("..", ".")) for title in SECTIONS for module in SECTIONS[title]
    ]

    def place(it: griffe.Object) -> int:
        return next(at for at, (_, start) in enumerate(places) if it.path.startswith(start))

    found = [package[f"{home}.{name}".removeprefix("repomine.")] for name, home in repomine._homes().items()]
    public = [it.final_target if it.is_alias else it for it in found]
    sections: dict[str, list[griffe.Object]] = {title: [] for title in SECTIONS}
    for it in sorted(public, key=lambda it: (place(it), it.module.path, it.lineno)):
        sections[places[place(it)][0]].append(it)
    parts = [
        f"# Python reference\n\n{NOTICE}",
        "These are all the names that `import repomine as rm` gives. "
        "[Writing a study](../learn/workflows.md) shows how they fit together.",
        "| Section | Names |\n|---|---|\n"
        + "\n".join(f"| {title} | {', '.join(map(_link, names))} |" for title, names in sections.items()),
    ]
    shown: dict[str, griffe.Object] = {}
    for title, names in sections.items():
        parts.append(f"## {title}")
        for it in names:
            parts.append(f"### rm.{it.name}")
            parts += _class(it, shown) if it.is_class else [f"`rm.{_signature(it)}`", *_description(it)]
    return "\n\n".join(filter(None, parts)) + "\n"


def _link(it: griffe.Object) -> str:
    return f"[`{it.name}`](#rm{it.name.lower()})"


def _class(it: griffe.Class, shown: dict[str, griffe.Object]) -> Iterator[str]:
    """An inherited member is described once, at the first class that has it, which `shown` remembers."""
    classes = [it, *it.mro()]
    if it.name in MADE_BY_USERS or any(base.name == "Aggregate" for base in classes):
        yield f"`rm.{it.name}({_parameters(it)})`"
    yield from _description(it, bullets=False)
    members = {
        name: member
        for owner in classes[::-1]
        for name, member in owner.members.items()
        if not INTERNAL.fullmatch(f"{owner.name}.{name}")
    }
    lines, noted, elsewhere = [], set(), {}
    for owner in classes[::-1]:
        for names, text in NOTE.findall(owner.docstring.value if owner.docstring else ""):
            noted |= set(names := names.split(", "))
            if (first := shown.setdefault(f"{owner.path}.{names[0]}", it)) is it:
                heads = (_signature(members[name]) if name in members else name for name in names)
                lines.append(_bullet(", ".join(f"**`{head}`**" for head in heads), text))
            else:
                elsewhere.setdefault(_link(first), []).extend(names)
    for name, member in members.items():
        if name in noted:
            continue
        # An override without a docstring does what the member of its base does.
        versions = (owner.members[name] for owner in classes if name in owner.members)
        member = next((version for version in versions if version.docstring), member)
        if (first := shown.setdefault(member.path, it)) is it:
            *prose, notes = _description(member)
            lines.append(_bullet(f"**`{_signature(member)}`**", " ".join(prose)))
            lines += (f"  {note}" for note in notes.splitlines())
        else:
            elsewhere.setdefault(_link(first), []).append(name)
    yield "\n".join(lines)
    for first, names in elsewhere.items():
        yield f"For {', '.join(f'`{name}`' for name in dict.fromkeys(names))}, see {first}."


def _description(it: griffe.Object, bullets: bool = True) -> list[str]:
    """The paragraphs, and last the notes as a list."""
    if not it.docstring:
        raise UndocumentedError(f"{it.path} is public, so it needs a docstring")
    paragraphs = NOTE.sub("", it.docstring.value).strip().split("\n\n")
    notes = NOTE.findall(it.docstring.value) if bullets else []
    listed = (_bullet(", ".join(f"`{name}`" for name in names.split(", ")), text) for names, text in notes)
    return [*map(_markdown, paragraphs), "\n".join(listed)]


def _bullet(head: str, text: str) -> str:
    return f"- {head}: {_sentence(text)}"


def _sentence(text: str) -> str:
    return _markdown(text[0].upper() + text[1:])


def _markdown(text: str) -> str:
    """One line, on which only code keeps a meaning for Markdown."""
    return re.sub(r"(`[^`]*`)|\\?([*<])", lambda it: it[1] or f"\\{it[2]}", " ".join(text.split()))


def _signature(it: griffe.Object) -> str:
    head, kind = (f"{it.name}({_parameters(it)})", it.returns) if it.is_function else (it.name, it.annotation)
    if kind is None or str(kind) == "Any" or str(kind).startswith("ClassVar"):
        return head
    return head + (" -> " if it.is_function else ": ") + re.sub(r"\b\w+\.|\b_", "", str(kind))


def _parameters(it: griffe.Class | griffe.Function) -> str:
    words: list[str] = []
    for parameter in it.parameters:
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
    actions = [it for it in parser._actions if it.dest != "help"]
    for action in actions:
        if isinstance(action, argparse._SubParsersAction):
            for choice in action._get_subactions():
                yield from _command(action.choices[choice.dest], choice.help)
            return
    yield f"## {parser.prog}"
    yield f"{_sentence(summary)}."
    rows = ["| Argument | Meaning |", "|---|---|"]
    for action in sorted(actions, key=lambda it: bool(it.option_strings)):
        if not action.help:
            raise UndocumentedError(f"{action.dest} of {parser.prog} needs a help text")
        typed = action.option_strings + [action.metavar or action.dest.upper()] * (action.nargs != 0)
        choices = f"; one of {', '.join(f'`{it}`' for it in action.choices)}" if action.choices else ""
        rows.append(f"| `{' '.join(typed)}` | {_markdown(action.help % vars(action))}{choices} |")
    yield "\n".join(rows) if actions else "It takes no arguments."


PAGES = {REFERENCE / "python.md": api, REFERENCE / "commands.md": commands}

if __name__ == "__main__":
    for path, write in PAGES.items():
        path.write_text(write(), encoding="utf-8")
