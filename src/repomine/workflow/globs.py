"""Path patterns, as in `.gitignore`."""

import re
from collections.abc import Callable, Iterable
from functools import cache, lru_cache

from repomine.errors import UsageError

Glob = str | Iterable[str] | None


def patterns(glob: Glob) -> tuple[str, ...]:
    """Check what a user gave. No pattern at all matches every path."""
    given = () if glob is None else (glob,) if isinstance(glob, str) else tuple(glob)
    given = tuple(re.sub(r"^(!?)\./", r"\1/", pattern) for pattern in given)
    if given == ("*",):
        return ()
    matcher(given)
    return given


@cache
def matcher(globs: tuple[str, ...]) -> Callable[[str], bool]:
    """The last pattern that matches decides. When the first starts with `!`, the rest is included."""
    if not globs:
        return lambda path: True
    from pathspec import GitIgnoreSpec

    rules = []
    for glob in reversed(globs):
        try:
            (rule,) = GitIgnoreSpec.from_lines([glob]).patterns
            regex = getattr(rule, "regex").pattern  # noqa: B009
            if re.fullmatch(r"(?!!)(.*/)?\*\.[^/]+", glob):
                # Whoever asks for *.js does not mean everything in a folder named chart.js.
                regex = regex.replace("(?P<ps_d>/)", "(?!)")
            rules.append((re.compile(regex, re.DOTALL).search, bool(rule.include)))
        except (ValueError, TypeError, AttributeError, re.error):
            raise UsageError(
                f"{glob!r} is not a path pattern; write it as in .gitignore: *.py, /src/"
            ) from None

    @lru_cache(1 << 16)
    def matches(path: str) -> bool:
        return next((include for search, include in rules if search(path)), not rules[-1][1])

    return matches
