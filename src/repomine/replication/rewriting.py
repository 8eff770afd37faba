"""Writes a run's tables again, with pseudonyms.

A first pass over all tables learns the people from the columns that stand for one. The second replaces them
everywhere. Each distinct value of a column passes through Python once, as JSON, so that lists, structs and
maps are walked alike. DuckDB then joins the replacements to the rows, in their order.
"""

import json
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, Literal

from repomine.replication.pseudonyms import Pseudonyms
from repomine.results import formats
from repomine.results.manifest import TableFile
from repomine.results.tables import Results
from repomine.workflow.columns import quote

Role = Literal["person", "cell", "text"]
"""The method of `Pseudonyms` that a value gets."""
_Treatment = Callable[[Role, str], str]

_PERSON = re.compile(
    r"(.*_)?(author|coauthor|committer|owner|maintainer|person|people|login|user|username|handle|reviewer"
    r"|assignee|contributor|developer|tagger|reporter|commenter|e?mail)s?"
    r"(_(name|login|address)s?)?(_recorded)?|(merged|closed|opened|created|reviewed|approved)_by"
)
_NAME = re.compile(r"(full_|active_)?names?|via")
"""These stand for people in a built-in table of people, or beside an address or a login."""
_BESIDE_A_NAME = {"email", "login", "person", "truck_factor", "active_people"}
_NEVER_A_PERSON = {"repo", "commit", "agent"}
_COMMON_HEADINGS = {"repo", "commit", "time", "path", "name", "author", "user", "email"}
_PATH = re.compile(r"(.*_)?(path|file|folder|directory|language)")


def role_of(name: str, siblings: list[str], otherwise: Role = "cell") -> Role:
    """For a column, or for a field of a struct."""
    words = _words(name)
    is_beside_a_person = not _BESIDE_A_NAME.isdisjoint(map(_words, siblings))
    if _PERSON.fullmatch(words) or (_NAME.fullmatch(words) and is_beside_a_person):
        return "person"
    return "text" if _PATH.fullmatch(words) else otherwise


def walked(value: Any, role: Role, treat: _Treatment) -> Any:
    """A decoded value, with each text in it treated."""
    if isinstance(value, str):
        return treat(role, value)
    if isinstance(value, list):
        return [walked(member, role, treat) for member in value]
    if not isinstance(value, dict):
        return value
    fields = {}
    for key, member in value.items():  # Of a struct, or of a map whose keys may be people.
        is_name = role == "person" and key == "name"
        field_role: Role = "person" if is_name else role_of(str(key), list(map(str, value)))
        is_field = isinstance(key, str) and field_role != "cell"
        fields[key if is_field else walked(key, "cell", treat)] = walked(member, field_role, treat)
    return fields


class Rewriter:
    """`changed` has the columns in which something was replaced, by table."""

    def __init__(self, results: Results, pseudonyms: Pseudonyms) -> None:
        self._results = results
        self._pseudonyms = pseudonyms
        self.changed: dict[str, list[str]] = {}

    def learn(self) -> None:
        for table in self._results.manifest.tables:
            for column, role in self._roles(table).items():
                for value in self._distinct(table, column):
                    walked(json.loads(value), role, self.note)

    def note(self, role: Role, text: str) -> str:
        if role == "person":
            self._pseudonyms.learn(text)
        else:
            self._pseudonyms.learn_from_text(text)
        return text

    def replace(self, role: Role, text: str) -> str:
        return str(getattr(self._pseudonyms, role)(text))

    def write(self, table: str, folder: Path) -> TableFile:
        entry = self._results.manifest.tables[table]
        path = folder / Path(entry.file).name
        format = path.suffix.removeprefix(".")
        cells = {column: f"rows.{quote(column)}" for column in entry.columns}
        joins = []
        with tempfile.TemporaryDirectory(prefix="repomine-") as scratch:
            for number, (column, role) in enumerate(self._roles(table).items()):
                file = Path(scratch, f"{number}.jsonl")
                longest = self._write_replacements(table, column, role, file)
                if not longest:
                    continue
                self.changed.setdefault(table, []).append(column)
                pairs = formats.from_file(file, {"old": "VARCHAR", "new": "VARCHAR"}, longest)
                joins.append(
                    f"LEFT JOIN ({pairs}) r{number} ON r{number}.old = to_json({cells[column]})::VARCHAR"
                )
                shape = formats.literal(json.dumps(entry.columns[column]))
                cells[column] = f"coalesce(json_transform(r{number}.new, {shape}), {cells[column]})"
            headings = {name: self._heading(table, name) for name in entry.columns}
            selection = ", ".join(f"{cell} AS {quote(headings[name])}" for name, cell in cells.items())
            numbered = f'SELECT *, row_number() OVER () AS "row number" FROM {quote(table)}'
            query = f'SELECT {selection} FROM ({numbered}) rows {" ".join(joins)} ORDER BY rows."row number"'
            columns = {headings[name]: sql for name, sql in entry.columns.items()}
            copied = f"SELECT {formats.to_file(format, columns)} FROM ({query})"
            database = self._results.database
            database.execute(f"SET temp_directory = {formats.literal(Path(scratch).with_suffix('.spill'))}")
            database.execute(
                f"COPY ({copied}) TO {formats.literal(path.absolute())} ({formats.FORMATS[format]})"
            )
        return TableFile(
            file=path.name,
            rows=entry.rows,
            columns=columns,
            row_limit=formats.row_limit(path),
            first_parent=entry.first_parent,
            made_by=entry.made_by,
        )

    def _heading(self, table: str, name: str) -> str:
        """A pivot makes headings of values."""
        if self._is_built_in(table) or name in _COMMON_HEADINGS:
            return name
        heading = self._pseudonyms.cell(name)
        if heading != name:
            self.changed.setdefault(table, []).append(f"the heading {heading}")
        return heading

    def _is_built_in(self, table: str) -> bool:
        makers = self._results.manifest.tables[table].made_by
        return table == "failures" or any(maker.built_in for maker in makers)

    def _roles(self, table: str) -> dict[str, Role]:
        """Of the columns that hold text. In a built-in study's table, we know which stand for people."""
        entry = self._results.manifest.tables[table]
        is_built_in = self._is_built_in(table)
        return {
            name: role_of(name, list(entry.columns), "text" if is_built_in else "cell")
            for name, sql in entry.columns.items()
            if ("VARCHAR" in sql or "JSON" in sql) and not (name in _NEVER_A_PERSON and is_built_in)
            if name != "repo"
        }

    def _distinct(self, table: str, column: str) -> Iterator[str]:
        """In order, so that the same spelling of a name is always learnt first."""
        name = quote(column)
        query = f"SELECT DISTINCT to_json({name})::VARCHAR FROM {quote(table)} WHERE {name} IS NOT NULL"
        with closing(self._results.database.cursor()) as cursor:
            cursor.execute(f"SET TimeZone = 'UTC'; {query} ORDER BY 1")
            while rows := cursor.fetchmany(2048):
                yield from (value for (value,) in rows)

    def _write_replacements(self, table: str, column: str, role: Role, file: Path) -> int:
        """Gives the length of the longest line, or 0 if no value changes."""
        longest = 0
        with file.open("w") as lines:
            for old in self._distinct(table, column):
                value = json.loads(old)
                new = walked(value, role, self.replace)
                if new != value:
                    line = json.dumps({"old": old, "new": json.dumps(new)}) + "\n"
                    longest = max(longest, lines.write(line))
        return longest


def _words(name: str) -> str:
    """`authorName` and `Author name` are `author_name`."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[ -]", "_", name).lower()
