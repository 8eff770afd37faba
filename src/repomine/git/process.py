"""Starts git, and turns its complaints into errors."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from functools import cache

from repomine.git.redaction import redact

OLDEST = (2, 34)
"""The oldest git that the tests have been run on."""

_LOCATING = (
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_COMMON_DIR",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_SHALLOW_FILE",
    "GIT_QUARANTINE_PATH",
)
# On macOS git would compose the accents in its arguments, and so miss a path that was committed decomposed.
_NAMES_AS_GIVEN = [("core.precomposeUnicode", "false")]


class GitError(Exception):
    """A repository, or a part of it, cannot be read. The message says why."""


class LimitError(GitError):
    """The input is beyond one of the stated limits."""


def text(raw: bytes) -> str:
    """The one rule by which git's bytes become text."""
    return raw.decode("utf-8", "backslashreplace")


@cache
def program() -> str:
    found = shutil.which("git")
    if found is None:
        raise GitError("git is not installed, or not on PATH")
    return found


def version() -> str:
    """Git's version. Raises when it is too old."""
    said = text(run(["--version"], user_environment())).strip().removeprefix("git version ")
    if tuple(int(part) for part in re.findall(r"\d+", said)[:2]) < OLDEST:
        raise GitError(f"git {said} is too old: install git {OLDEST[0]}.{OLDEST[1]} or later")
    return said


@cache
def check_version() -> None:
    """As `version`, for those who would start git for it again and again."""
    version()


def user_environment() -> dict[str, str]:
    """The user's environment, without what would point git at another repository or write traces."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if name not in _LOCATING and not name.startswith(("GIT_TRACE", "GIT_CURL_VERBOSE"))
    }
    environment = kept | {"LC_ALL": "C", "GIT_NO_REPLACE_OBJECTS": "1"}
    return configured(environment, _NAMES_AS_GIVEN)


def sealed_environment() -> dict[str, str]:
    """An environment in which no setting of the user's or the system's reaches git."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    environment = kept | {
        "LC_ALL": "C",
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_ATTR_NOSYSTEM": "1",
    }
    return configured(environment, _NAMES_AS_GIVEN)


def configured(environment: Mapping[str, str], settings: Sequence[tuple[str, str]]) -> dict[str, str]:
    """Add settings that appear in no argument list and no file."""
    result = dict(environment)
    try:
        count = int(result.get("GIT_CONFIG_COUNT") or 0)
    except ValueError:
        raise GitError("the environment variable GIT_CONFIG_COUNT is not a number") from None
    for index, (key, value) in enumerate(settings, count):
        result[f"GIT_CONFIG_KEY_{index}"] = key
        result[f"GIT_CONFIG_VALUE_{index}"] = value
    result["GIT_CONFIG_COUNT"] = str(count + len(settings))
    return result


def complaint(stderr: bytes, status: int | None, secrets: Iterable[str] = ()) -> str:
    """What git said as it failed, on one line, without progress, hints and secrets."""
    lines = [line.strip() for line in redact(text(stderr).replace("\r", "\n"), secrets).split("\n")]
    said = [
        line.removeprefix("fatal: ").removeprefix("error: ").rstrip(".")
        for line in lines
        if line and not re.match(r"hint:|warning: filtering|remote: Total|.*(objects|deltas): +\d", line)
    ]
    return "; ".join(list(dict.fromkeys(said))[:4])[:600] or f"git ended with status {status}"


def attempt(
    arguments: Sequence[str | bytes], environment: Mapping[str, str], stdin: bytes = b""
) -> subprocess.CompletedProcess[bytes]:
    return subprocess.run([program(), *arguments], input=stdin, capture_output=True, env=environment)


def run(arguments: Sequence[str | bytes], environment: Mapping[str, str], stdin: bytes = b"") -> bytes:
    done = attempt(arguments, environment, stdin)
    if done.returncode:
        raise GitError(complaint(done.stderr, done.returncode))
    return done.stdout
