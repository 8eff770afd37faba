"""Which of a command's words name its code, and where that code is on this machine.

The code is the program if it is given by a path, an interpreter's script, and Java's class path. A relative
path to code starts at the study's folder, or else at the working folder. So a study finds its own tool from
anywhere, and a worker without the study's folder finds its own copy. All other words stay as they are.
"""

import filecmp
import glob
import os
import re
import shutil
import sys
from collections.abc import Sequence
from typing import NamedTuple

_INTERPRETER = re.compile(
    r"(python|pypy|ruby|perl|php|lua)[\d.]*|node(js)?|deno|bun|npx|tsx|java|jbang|kotlin|scala|groovy|dotnet"
    r"|Rscript|julia|(ba|da|z)?sh|uv|go|env|nice"
)
_SCRIPT = re.compile(
    r"[^-=\n][^=\n]*\.(py|rb|pl|php|lua|[cm]?[jt]s|java|jar|kts|sc|scala|groovy|dll|[Rr]|jl|(ba)?sh|go)"
)
_GIVES_CODE_ITSELF = ("-c", "-e", "-m", "--eval")
_CLASS_PATH = ("-cp", "-classpath", "--class-path")


class MissingCodeError(Exception):
    """A program or its script is not on this machine, or it is unclear which file is meant."""


class Located(NamedTuple):
    words: list[str]
    """As the program is started."""
    code: list[str]
    """The paths and patterns at which code was sought. One that is absent counts too, since it could come."""


def script_place(words: Sequence[str]) -> int | None:
    """Of the script or the jar that an interpreter is to run."""
    if not _INTERPRETER.fullmatch(os.path.basename(words[0])):
        return None
    has_class_path = False
    for place in range(1, len(words)):
        word = words[place]
        if word in _GIVES_CODE_ITSELF:
            return None
        if words[place - 1] in _CLASS_PATH:
            has_class_path = True
        elif _SCRIPT.fullmatch(word):
            return place
        elif has_class_path and not word.startswith("-"):
            return None  # It is the main class, and the rest is for that.
    return None


def locate(words: Sequence[str], study: str, refuse_doubt: bool = False) -> Located:
    """`study` is the study's folder. Raises `MissingCodeError`."""
    search = _Search(study, refuse_doubt)
    found = list(words)
    if _is_own_program(words[0], study):
        found[0] = search.find(words[0])
    _check_program(found[0])
    script = script_place(words)
    if script is not None:
        found[script] = search.find(words[script])
        if not os.path.exists(found[script]):
            folders = " or ".join(dict.fromkeys([study, os.getcwd()]))
            where = "" if os.path.isabs(words[script]) else f" in {folders}"
            raise MissingCodeError(f"there is no file {words[script]}{where}")
    if os.path.basename(words[0]) == "java":
        class_paths = [place for place in range(1, len(words)) if words[place - 1] in _CLASS_PATH]
        for place in class_paths:
            found[place] = os.pathsep.join(map(search.find_classes, words[place].split(os.pathsep)))
        if script is None and not class_paths:
            search.code += map(_classes_in, os.environ.get("CLASSPATH", "").split(os.pathsep))
    return Located(found, search.code)


class _Search:
    def __init__(self, study: str, refuse_doubt: bool) -> None:
        self.code: list[str] = []
        self._study = study
        self._refuse_doubt = refuse_doubt

    def find(self, path: str) -> str:
        beside_study = os.path.normpath(os.path.join(self._study, path))
        self.code.append(beside_study)
        if not os.path.exists(beside_study):
            self.code.append(path)
            return path
        if self._refuse_doubt and os.path.isfile(path) and not filecmp.cmp(path, beside_study, shallow=False):
            raise MissingCodeError(
                f"{path} could be {beside_study} or {os.path.abspath(path)}, which differ: give its full path"
            )
        return beside_study

    def find_classes(self, entry: str) -> str:
        beside_study = os.path.normpath(os.path.join(self._study, entry))
        self.code.append(_classes_in(beside_study))
        if next(glob.iglob(_classes_in(beside_study), recursive=True), None):
            return beside_study
        self.code.append(_classes_in(entry))
        return entry


def _is_own_program(word: str, study: str) -> bool:
    """Whether it belongs to the study. An installed one counts as it does for any task that starts it."""
    if not os.path.isabs(word):
        return os.sep in word
    return word.startswith(study + os.sep) and not word.startswith(sys.prefix + os.sep)


def _classes_in(entry: str) -> str:
    """A pattern for the files that one entry of a class path gives."""
    if entry.endswith((".jar", ".zip")):
        return entry
    if entry.endswith("*"):
        return glob.escape(entry.removesuffix("*")) + "*.jar"
    return os.path.join(glob.escape(entry), "**", "*.class")


def _check_program(program: str) -> None:
    if shutil.which(program):
        return
    if os.sep in program and os.path.isfile(program):
        raise MissingCodeError(f"{program} is not executable: run chmod +x on it, or name its interpreter")
    if " " in program and shutil.which(program.partition(" ")[0]):
        raise MissingCodeError("its first word holds arguments too: give each as a word of its own")
    raise MissingCodeError(f"cannot find the program {program}; install it, or give its path")
