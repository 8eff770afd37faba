"""What a slot leaves in its folder for its worker, which limits the memory and explains a lost call.

The folder `programs` has a file for each running program, named after its process id. The file is the
program's standard error. It is emptied after each answer, so it holds what was said about the present item.
"""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from repomine.execution.context import PROGRAMS
from repomine.formatting import printable
from repomine.git.redaction import redact

READ_BYTES = 2**16
"""Far more than is shown, so that a secret is whole when it is masked."""
_SHOWN = 800
_FRAMES = re.compile(r"(?m)^([ \t]+at .*\n)(?:[ \t]+at .*\n)+")
"""Of a stack in Java or JavaScript. All but the first are left out, or they would push out the message."""


def folder_in(slot_folder: Path) -> Path:
    return slot_folder / PROGRAMS


def running(slot_folder: Path) -> list[int]:
    """The process ids of a slot's programs."""
    with suppress(FileNotFoundError):
        return [int(name) for name in os.listdir(folder_in(slot_folder)) if name.isdigit()]
    return []


def end_of(descriptor: int) -> bytes:
    size = os.fstat(descriptor).st_size
    return os.pread(descriptor, READ_BYTES, max(0, size - READ_BYTES))


def last_words(errors: bytes, secrets: Iterable[str] = ()) -> str:
    """The end of a program's standard error, as an addition to a failure's reason."""
    text = redact(errors.decode(errors="backslashreplace"), secrets)
    said = printable(" ".join(_FRAMES.sub(r"\1", text).split()))
    if len(said) > _SHOWN:
        said = f"…{said[-_SHOWN:]}"
    return f"; its stderr ends: {said}" if said else ""


def last_words_in(slot_folder: Path, secrets: Iterable[str]) -> str:
    """Those of the program that a lost slot was waiting for."""
    errors = b""
    for file in sorted(folder_in(slot_folder).glob("*")):
        with suppress(OSError), file.open("rb") as opened:
            errors += end_of(opened.fileno())
    return last_words(errors, secrets)
