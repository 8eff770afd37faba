"""Spells paths so that moving a project or its Python environment changes no premise.

`/home/ann/paper/data/a.csv` becomes `<study>/../data/a.csv` for a study in `/home/ann/paper/code`. Both
spellings name the same file, so the choice between them decides only what a move leaves unchanged.
"""

import os
import re
import sys
from pathlib import Path

from msgspec import Struct

_STUDY = "<study>"
_ENVIRONMENT = "<environment>"
_DEEPEST_STUDY = 2
"""Folders between a project's top and its study, as in `src/paper/study.py`."""
_NO_MORE_OF_THE_NAME = r"""(?![^/'"\s:])"""
_NO_PATH_BEFORE = r"(?<![\w/.>-])"


class Places(Struct, frozen=True):
    study: str = ""
    """The folder of the study's code. With none, only paths in the environment are respelled."""
    project: str = ""
    """That folder or one above it. All that lies in it is taken to move with the study."""

    @classmethod
    def around(cls, study: Path, out: Path) -> "Places":
        """The project is the folder that holds both the study and its results, if there is such a one."""
        study = study.resolve()
        shared = Path(os.path.commonpath([study, out.resolve()]))
        is_near = len(study.parts) - len(shared.parts) <= _DEEPEST_STUDY
        if not is_near or Path.home().resolve().is_relative_to(shared):
            shared = study
        return cls(str(study), str(shared))

    def portable(self, text: str) -> str:
        """Respell a path, or the paths within a text such as a query."""
        if os.sep not in text:
            return text
        for folder, spelling in self._spellings():
            if folder in text:
                text = re.sub(_NO_PATH_BEFORE + re.escape(folder) + _NO_MORE_OF_THE_NAME, spelling, text)
        return text

    def local(self, path: str) -> str:
        """What a portable path is on this machine."""
        for mark, folder in ((_STUDY, self.study), (_ENVIRONMENT, sys.prefix)):
            if path.startswith(mark):
                return os.path.normpath(folder + path.removeprefix(mark))
        return path

    def _spellings(self) -> list[tuple[str, str]]:
        """Folders with what stands for each, the innermost first."""
        found = []
        if sys.prefix != sys.base_prefix:
            found.append((sys.prefix, _ENVIRONMENT))
        folder = self.study
        spelling = _STUDY
        while len(folder) >= len(self.project) > len(os.sep):
            found.append((folder, spelling))
            folder = os.path.dirname(folder)
            spelling += "/.."
        return sorted(found, key=lambda pair: -len(pair[0]))
