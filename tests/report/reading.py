"""Reads a report back, and writes small results and traces to draw."""

import base64
import json
import zlib
from datetime import UTC, datetime
from html.parser import HTMLParser
from typing import NamedTuple

from repomine import write_report
from repomine.results import formats, manifest
from repomine.results.trace import TraceWriter


class Made(NamedTuple):
    """For `results`: a table that a built-in study gave."""

    study: str
    query: str


class Shown(HTMLParser):
    """`charts` and `tables` go by title. `figures` has the tiles, and `branches` the steps."""

    def __init__(self, markup, packed=None):
        super().__init__()
        self.charts = {}
        self.tables = {}
        self.figures = {}
        self.commands = []
        self.findings = []
        self.text = ""
        self.choices = {}
        self.branches = []
        self.map = None
        self._packed = packed or {}
        self._annexes = {}
        self._annex = None
        self._data = ""
        self._title = ""
        self._attributes = {}
        self.feed(markup)
        self._read_annexes()

    def _unpacked(self, id):
        return zlib.decompress(base64.b64decode(self._packed[id])).decode()

    def _read_annexes(self):
        for title, id in self._annexes.items():
            if id not in self._packed:
                continue
            annex = json.loads(self._unpacked(id))
            if title in self.tables:
                self.tables[title] += map(list, zip(*(column["texts"] for column in annex), strict=True))
            else:
                self.map = annex

    def handle_starttag(self, tag, attributes):
        self._data = ""
        self._attributes = dict(attributes)
        if "branch" in self._attributes.get("class", "").split():
            self.branches.append({})
        self._annex = self._attributes.get("data-annex", self._annex)
        if tag == "tr":
            self.tables.setdefault(self._title, []).append([])

    def handle_data(self, data):
        self._data += data

    def handle_endtag(self, tag):
        data = self._data
        given = self._attributes
        if tag in ("h3", "summary", "dt"):
            self._title = data
            if self._annex:
                self._annexes[data] = self._annex
                self._annex = None
        elif tag == "script" and given.get("type") == "application/json":
            self.charts[self._title] = json.loads(data)
        elif tag == "script":
            self._packed[given.get("id")] = data
        elif tag == "a" and "data-page" in given:
            self.choices[data] = given["data-page"]
        elif tag in ("td", "th"):
            self.tables[self._title][-1].append(data)
        elif tag == "b" and self.branches:
            self.branches[-1]["text"] = data
        elif tag == "span" and given.get("class") in ("items", "time", "failed"):
            self.branches[-1][given["class"]] = data
        elif tag == "dd":
            self.figures[self._title] = data
        elif tag == "pre":
            self.commands.append(data)
        elif tag == "li":
            self.findings.append(data)
        elif tag in ("p", "h1"):
            self.text += data + "\n"

    def of(self, repository):
        """What the chooser shows for it."""
        return Shown(self._unpacked(self.choices[repository]), self._packed)

    def rows(self, title):
        header, *rows = self.tables[title]
        return [dict(zip(header, row, strict=True)) for row in rows]

    def series(self, title):
        """Each trace's values by x."""
        view = self.charts[title]
        return {
            trace["name"]: dict(zip(trace.get("x", view["x"]), trace["y"], strict=True))
            for trace in view["traces"]
        }

    def bars(self, title):
        (trace,) = self.charts[title]["traces"]
        return dict(zip(trace["hovertext"], trace["x"], strict=True))

    def cells(self, title):
        (trace,) = self.charts[title]["traces"]
        rows = zip(trace["customdata"], trace["z"], strict=True)
        return {tuple(names): value for row in rows for names, value in zip(*row, strict=True) if value}


class Report(Shown):
    def __init__(self, folder, repo=None):
        self.path = write_report(folder, repo=repo)
        super().__init__(self.path.read_text("utf-8"))


def results(folder, repositories=("r",), study=None, options=None, **queries):
    """A finished run's folder, with a table for each SQL query."""
    folder.mkdir(exist_ok=True)
    nothing = ", ".join(f"NULL::VARCHAR AS {name}" for name in ("repo", "commit", "path", "step", "reason"))
    tables = {}
    with formats.connect(threads=1) as db:
        for name, query in ({"failures": f"SELECT {nothing} LIMIT 0"} | queries).items():
            made_by = []
            if isinstance(query, Made):
                made_by = [manifest.Maker(query.study, name, built_in=True)]
                query = query.query
            path = folder / f"{name}.parquet"
            ((rows,),) = db.execute(f"COPY ({query}) TO {formats.literal(path)}").fetchall()
            columns = {column: sql for column, sql, *_ in db.execute(f"DESCRIBE {query}").fetchall()}
            tables[name] = manifest.TableFile(path.name, rows, columns, made_by=made_by)
    record = manifest.Manifest(
        repomine="0",
        study=study,
        options=options or {},
        fingerprint="0",
        finished=datetime(2025, 1, 1, tzinfo=UTC),
        versions={},
        run={"format": "parquet"},
        metrics={},
        tables=tables,
        gaps=[],
        pinned=(),
        repositories=[manifest.Repository(name, name, "0" * 40, {}, False) for name in repositories],
    )
    manifest.write(record, folder)
    return folder


def trace(folder, *events):
    """Add an invocation of (seconds, event) pairs."""
    writer = TraceWriter(folder, "pull")
    for time, event in sorted(events, key=lambda pair: pair[0]):
        writer.write(event, time)
    writer.close()
    return folder
