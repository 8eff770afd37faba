"""The errors that are shown to users as a message, without a traceback."""

import shlex
import sys


class UsageError(Exception):
    """The call cannot be carried out as made. The message names the cause and the remedy."""


class RunError(Exception):
    """A run had to stop, as on a full disk. What it had done is kept, and the same call resumes it."""


def missing_extra(what: str, extra: str) -> UsageError:
    # With this very interpreter, pip keeps the repomine that is installed and adds what the extra lists.
    return UsageError(f"{what}. Run: {shlex.quote(sys.executable)} -m pip install 'repomine[{extra}]'")
