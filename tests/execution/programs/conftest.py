import json
import sys
import textwrap

import pytest

import repomine as rm

_PROGRAM = """\
import json, os, sys, time
def note(kind, value):
    with open({log!r}, "a") as log:
        log.write(json.dumps([kind, value]) + "\\n")
note("start", os.getpid())
{start}
def answer(item):
{body}
for line in sys.stdin:
    item = json.loads(line)
    note("item", item)
    rows = answer(item)
    print(rows if isinstance(rows, str) else json.dumps(rows), flush=True)
"""


class Program:
    """A script whose `body` gives the answer to `item`. It logs its starts and its items."""

    def __init__(self, script, body, start=""):
        self.script = script
        self._log = script.with_suffix(".log")
        self.write(body, start)

    def write(self, body, start=""):
        indented = textwrap.indent(textwrap.dedent(body), "    ")
        self.script.write_text(_PROGRAM.format(log=str(self._log), start=start, body=indented))

    def command(self, rows, **options):
        return rm.command([sys.executable, "-S", self.script], rows=rows, **options)

    def _logged(self, wanted):
        lines = self._log.read_text().split("\n")[:-1] if self._log.exists() else []
        return [value for kind, value in map(json.loads, lines) if kind == wanted]

    @property
    def starts(self):
        return self._logged("start")

    @property
    def items(self):
        return self._logged("item")

    def forget(self):
        self._log.unlink(missing_ok=True)


@pytest.fixture
def program(tmp_path):
    return lambda body, start="", name="tool": Program(tmp_path / f"{name}.py", body, start)
