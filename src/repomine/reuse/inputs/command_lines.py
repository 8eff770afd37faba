"""What can be told from a command line about the inputs of the program that it starts."""

import os
import re
from itertools import pairwise
from typing import NamedTuple

_SHELL_PROGRAM = re.compile(r"(?:^|[|;&(`\n])\s*(?:\w+=\S*\s+)*['\"]?([\w./+-]+)")
_SHELL_WORD = re.compile(r"'([^']*)'|\"([^\"]*)\"|([^\s'\"<>|;&()]+)")
_SHELL_VARIABLE = re.compile(r"\$\{?([A-Za-z_]\w*)")


class Mentions(NamedTuple):
    programs: list[str]
    variables: list[str]
    libraries: list[str]
    """Those that are run with `python -m`."""
    arguments: set[str]
    """Any of them may be a path. `--rules=a.txt` gives `a.txt` too."""


def mentions(words: list[str]) -> Mentions:
    programs = words[:1]
    variables = []
    if os.path.basename(words[0]) in ("sh", "bash") and words[1:2] == ["-c"]:
        script = " ".join(words[2:])
        programs = _SHELL_PROGRAM.findall(script)
        variables = _SHELL_VARIABLE.findall(script)
        words = ["".join(groups) for groups in _SHELL_WORD.findall(script)]
    libraries = []
    if words and os.path.basename(words[0]).startswith("python"):
        libraries = [word.partition(".")[0] for before, word in pairwise(words) if before == "-m"]
    values = {word.partition("=")[2] for word in words[1:]}
    return Mentions(programs, variables, libraries, {*words[1:], *values} - {""})
