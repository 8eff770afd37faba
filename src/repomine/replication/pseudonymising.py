"""Puts pseudonyms into all that a package takes from a run's folder."""

import json
import re
from pathlib import Path
from typing import Any

import msgspec

from repomine.replication import persons_named
from repomine.replication.pseudonyms import Pseudonyms
from repomine.replication.rewriting import Rewriter, role_of, walked
from repomine.results import manifest
from repomine.results.tables import Results
from repomine.sources.pins import ListedRow, ListedTable


class Pseudonymiser:
    """`settings` are those of `run`, for reading the people in the repositories.

    unread: the repositories whose people are known only from the tables.
    """

    def __init__(self, results: Results, **settings: Any) -> None:
        self._results = results
        self._pseudonyms = Pseudonyms()
        self.unread = persons_named.teach(self._pseudonyms, results, **settings)
        self._rewriter = Rewriter(results, self._pseudonyms)
        self._rewriter.learn()

    @property
    def changed(self) -> dict[str, list[str]]:
        """The columns in which something was replaced, by table."""
        return self._rewriter.changed

    def write_tables(self, folder: Path) -> manifest.Manifest:
        """Gives the manifest that belongs to them."""
        record = self._results.manifest
        tables = {name: self._rewriter.write(name, folder) for name in record.tables}
        return msgspec.structs.replace(record, tables=tables, listed=self._listed(record.listed))

    def rewrite_answers(self, deposit: Path) -> None:
        for file in deposit.glob("*.jsonl"):
            heading, *answers = map(json.loads, file.read_bytes().splitlines())
            for answer in answers:
                answer["rows"] = [
                    [kind, walked(values, "cell", self._rewriter.replace)] for kind, values in answer["rows"]
                ]
            file.write_text("".join(json.dumps(line) + "\n" for line in (heading, *answers)))

    def _listed(self, listed: ListedTable | None) -> ListedTable | None:
        """The manifest's copy of a list of commits."""
        if listed is None:
            return None
        roles = [role_of(column, listed.columns) for column in listed.columns]
        rows = []
        for row in listed.rows:
            cells = zip(row.cells, roles, strict=False)
            replaced = [walked(cell, role, self._rewriter.replace) for cell, role in cells]
            rows.append(ListedRow(row.repo, row.id, replaced))
        return ListedTable(listed.columns, rows)

    def objection(self, content: bytes) -> str | None:
        """Why an input or an option cannot be published. With pseudonyms it would no longer do its job."""
        try:
            text = content.decode()
        except UnicodeError:
            return "it is not UTF-8 text, and so cannot be searched for people"
        cells = re.split(r"[,;\t\r\n\"]", text)
        if self._pseudonyms.text(text) != text or any(map(self._pseudonyms.knows, cells)):
            return "it names people"
        return None
