"""Path patterns, as in `.gitignore`."""

import re
from collections.abc import Callable, Iterable, Set
from functools import cache, lru_cache
from typing import Any, NamedTuple

from repomine.errors import UsageError
from repomine.git.diffs import Diff
from repomine.git.process import text

Glob = str | Iterable[str] | None


def patterns(glob: Glob) -> tuple[str, ...]:
    """Check what a user gave. No pattern at all matches every path."""
    given = listed(glob)
    if not all(isinstance(pattern, str) for pattern in given):
        raise UsageError(f"{glob!r} is not a path pattern: give text, such as '*.py', or a list of texts")
    return _cleaned(tuple(given))


@lru_cache(256)  # A task asks with the same patterns at each commit.
def _cleaned(given: tuple[str, ...]) -> tuple[str, ...]:
    cleaned = tuple(re.sub(r"^(!?)\./", r"\1/", pattern) for pattern in given)
    if cleaned == ("*",):
        return ()
    matcher(cleaned)  # Refuses a malformed one.
    return cleaned


def listed(given: object) -> list[Any]:
    """None, one pattern or several as a list, unchecked."""
    if given is None:
        return []
    if isinstance(given, Set):  # Its order differs from run to run, and exclusions must come last.
        return sorted(given, key=lambda pattern: (str(pattern).startswith("!"), str(pattern)))
    if isinstance(given, Iterable) and not isinstance(given, str):
        return list(given)
    return [given]


class _PathRule(NamedTuple):
    regex: re.Pattern[str]
    includes: bool


def _rule(glob: str) -> _PathRule:
    from pathspec import GitIgnoreSpec

    try:
        (parsed,) = GitIgnoreSpec.from_lines([glob]).patterns
        regex = getattr(parsed, "regex").pattern  # noqa: B009
        if re.fullmatch(r"(?!!)(.*/)?\*\.[^/]+", glob):
            # Whoever asks for *.js does not mean everything in a folder named chart.js.
            regex = regex.replace("(?P<ps_d>/)", "(?!)")
        return _PathRule(re.compile(regex, re.DOTALL), includes=bool(parsed.include))
    except (ValueError, TypeError, AttributeError, re.error):
        raise UsageError(f"{glob!r} is not a path pattern; write it as in .gitignore: *.py, /src/") from None


@cache
def matcher(globs: tuple[str, ...]) -> Callable[[str], bool]:
    """The last pattern that matches decides. When the first starts with `!`, the rest is included."""
    if not globs:
        return lambda path: True
    rules = [_rule(glob) for glob in globs]
    includes_the_rest = not rules[0].includes

    @lru_cache(1 << 16)
    def matches(path: str) -> bool:
        for rule in reversed(rules):
            if rule.regex.search(path):
                return rule.includes
        return includes_the_rest

    return matches


def changed(diff: Diff, globs: tuple[str, ...]) -> list[int]:
    """The places of the changes whose path, or old path, matches."""
    matches = matcher(globs)
    old_paths = diff.old_paths
    return [
        place
        for place, path in enumerate(diff.paths)
        if matches(text(path)) or (place in old_paths and matches(text(old_paths[place])))
    ]
