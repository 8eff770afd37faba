"""Which part of the history and of the files a table is about, and the words that are true of it."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from repomine import dates
from repomine.errors import UsageError
from repomine.formatting import clipped
from repomine.masking import masked_options
from repomine.report import labels
from repomine.results.manifest import CHOOSING, Manifest

_PHRASES = {
    "since": "since {}",
    "until": "until {}",
    "range": "the range {}",
    "branch": "{}",
    "tags": "tags that match {}",
    "path": "paths that match {}",
    "author": "authors who match {}",
    "message": "messages that match {}",
    "sample": "a sample of {} commits",
    "listed": "listed commits only",
    "first_parent": "first-parent commits only",
    "skip_merges": "without merges",
    "skip_bots": "without bots",
    "skip_tests": "without tests",
    "skip_vendored": "without vendored files",
    "skip_generated": "without generated files",
}
_SKIPPING_FILES = {"skip_tests", "skip_vendored", "skip_generated"}
_KEEP_FIRST_COMMITS = {"until", "range", "branch", "tags", "skip_bots"}
"""With only these, and a range that has no start, each person's first chosen commit is their first one."""
_WITHOUT_CHOICES = ("0.1.", "0.2.")
"""Releases whose manifests have only the options of the command."""


class Choice:
    """What was chosen for one table.

    end: where its history ends, such as `at the end of 2018`. It is empty for the default branch's tip.
    today: that, or else `today`.
    """

    def __init__(self, manifest: Manifest, table: str, addressed: str | None = None) -> None:
        """`addressed` is the revision that the address of the page's one repository chose."""
        self._options = _options(manifest, table)
        if addressed:
            self._options["branch"] = addressed
        self.end = _end(self._options, manifest.finished)
        self.today = self.end or "today"

    @property
    def lacks_commits(self) -> bool:
        """Whether commits before its end are left out, so that the first and the total may not be known."""
        start, _, _ = str(self._options.get("range", "")).partition("..")
        return bool(start.strip() or self._options.keys() - _KEEP_FIRST_COMMITS)

    def of(self, noun: str) -> str:
        """Such as `chosen commit`, where others were left out."""
        return f"chosen {noun}" if self.lacks_commits else noun

    def todays(self, things: str) -> str:
        return f"the {things} {self.end}" if self.end else f"today's {things}"

    def last(self, period: str) -> str:
        """Such as `the last two years`."""
        return f"the last {period} of the chosen history" if self.end else f"the last {period}"

    def phrases(self) -> Iterator[str]:
        for option, phrase in _PHRASES.items():
            value = self._options.get(option)
            if value:
                yield phrase.format(revision_in_words(value) if option == "branch" else _written(value))


def in_words(choices: Mapping[str, Choice]) -> str:
    """For a caption. `choices` are by table, and what holds for only some of the tables names those."""
    tables: dict[str, list[str]] = defaultdict(list)
    for table, choice in choices.items():
        for phrase in choice.phrases():
            tables[phrase].append(table)
    return "; ".join(
        phrase if len(names) == len(choices) else f"{phrase} (in {labels.listed(names)})"
        for phrase, names in tables.items()
    )


def _options(manifest: Manifest, table: str) -> dict[str, Any]:
    """A built-in study walks more than it reports on, so of its tables only its own options tell."""
    makers = manifest.tables[table].made_by
    built_in = [maker for maker in makers if maker.built_in]
    typed = masked_options(manifest.options)
    if manifest.repomine.startswith(_WITHOUT_CHOICES):
        options = {name: value for name, value in typed.items() if name in CHOOSING and value}
    elif built_in:
        options = dict(built_in[-1].choice)
    else:
        given = {name: value for maker in makers for name, value in maker.choice.items()}
        options = dict(manifest.choices.get(table, {}))
        if given.keys() & _SKIPPING_FILES:  # The steps spell those out as long lists of patterns.
            options.pop("path", None)
        options |= given
    for name in options.keys() & {"author", "message"}:
        options[name] = typed.get(name) or "a pattern"
    if manifest.listed:
        options["listed"] = True
    return options


def _end(options: Mapping[str, Any], finished: datetime) -> str:
    until = str(options.get("until", "")).strip()
    with suppress(UsageError):  # There is no such date.
        last = dates.span(until).last
        if last < finished.timestamp():
            day = datetime.fromtimestamp(last, UTC)
            if re.fullmatch(r"\d{4}", until):
                return f"at the end of {until}"
            if re.fullmatch(r"\d{4}-\d\d?", until):
                return f"at the end of {day:%B %Y}"
            return f"on {day:%Y-%m-%d}"
    _, _, head = str(options.get("range", "")).strip().rpartition("..")
    if head and head != "HEAD":
        return f"at {_written(head)}"
    branch = options.get("branch", "*")
    if branch == "*":
        return ""
    revision = revision_in_words(branch)
    return f"on {revision}" if revision.startswith("the branch") else f"at {revision}"


def revision_in_words(name: str) -> str:
    """What `--branch` or an address chose."""
    if name == "*":
        return "all branches"
    if re.fullmatch(r"[0-9a-f]{7,64}", name):
        return f"the commit {name[:10]}"
    tag = re.fullmatch(r"(refs/)?tags/(?P<name>.+)", name)
    if tag:
        return f"the tag {_written(tag['name'])}"
    return f"the branch {_written(name.removeprefix('refs/heads/'))}"


def _written(value: Any) -> str:
    if isinstance(value, list):
        return labels.listed([_written(item) for item in value] or [""], 5)
    return clipped(labels.name(value), 60)
