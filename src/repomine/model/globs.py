"""Path patterns, as in `.gitignore`, and a few of our own that follow `.gitattributes`."""

import re
from collections.abc import Callable, Iterable, Set
from functools import cache, lru_cache, partial
from typing import Any, NamedTuple

from repomine.code import roles
from repomine.errors import UsageError
from repomine.git.diffs import Diff
from repomine.git.process import text
from repomine.model.access import Access
from repomine.model.attributes import NO_ATTRIBUTES, Attributes

Glob = str | Iterable[str] | None
_ROLE_PATTERNS = (roles.IS_VENDORED, roles.IS_GENERATED, roles.IS_DOCUMENTATION, roles.HAS_STATED_LANGUAGE)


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
    fits: Callable[[str], object]
    includes: bool


def _rule(glob: str, attributes: Attributes) -> _PathRule:
    pattern = glob.removeprefix("!")
    if pattern in _ROLE_PATTERNS:
        return _PathRule(partial(_has_role, pattern, attributes), includes=pattern == glob)
    return _plain_rule(glob)


def _has_role(pattern: str, attributes: Attributes, path: str) -> bool:
    stated = attributes.of(path.encode()) if attributes else roles.NOTHING_STATED
    if pattern == roles.IS_VENDORED:
        return matcher(roles.VENDORED)(path) if stated.vendored is None else stated.vendored
    if pattern == roles.IS_GENERATED:
        return matcher(roles.GENERATED)(path) if stated.generated is None else stated.generated
    if pattern == roles.IS_DOCUMENTATION:
        return matcher(roles.DOCUMENTATION)(path) if stated.documentation is None else stated.documentation
    return stated.language is not None


@cache
def _plain_rule(glob: str) -> _PathRule:
    from pathspec import GitIgnoreSpec

    try:
        (parsed,) = GitIgnoreSpec.from_lines([glob]).patterns
        regex = getattr(parsed, "regex").pattern  # noqa: B009
        if re.fullmatch(r"(?!!)(.*/)?\*\.[^/]+", glob):
            # Whoever asks for *.js does not mean everything in a folder named chart.js.
            regex = regex.replace("(?P<ps_d>/)", "(?!)")
        return _PathRule(re.compile(regex, re.DOTALL).search, includes=bool(parsed.include))
    except (ValueError, TypeError, AttributeError, re.error):
        raise UsageError(f"{glob!r} is not a path pattern; write it as in .gitignore: *.py, /src/") from None


def matcher(globs: tuple[str, ...], access: Access | None = None) -> Callable[[str], bool]:
    """The last pattern that matches decides. When the first starts with `!`, the rest is included.

    access: the repository whose attributes a pattern such as `:(vendored)` follows.
    """
    if access and _names_a_role(globs):
        return _matcher(globs, access.attributes())
    return _matcher(globs, NO_ATTRIBUTES)


@cache
def _names_a_role(globs: tuple[str, ...]) -> bool:
    return any(glob.removeprefix("!") in _ROLE_PATTERNS for glob in globs)


@lru_cache(64)
def _matcher(globs: tuple[str, ...], attributes: Attributes) -> Callable[[str], bool]:
    if not globs:
        return lambda path: True
    rules = [_rule(glob, attributes) for glob in globs]
    includes_the_rest = not rules[0].includes

    @lru_cache(1 << 16)
    def matches(path: str) -> bool:
        for rule in reversed(rules):
            if rule.fits(path):
                return rule.includes
        return includes_the_rest

    return matches


def changed(diff: Diff, globs: tuple[str, ...], access: Access) -> list[int]:
    """The places of the changes whose path, or old path, matches."""
    matches = matcher(globs, access)
    old_paths = diff.old_paths
    return [
        place
        for place, path in enumerate(diff.paths)
        if matches(text(path)) or (place in old_paths and matches(text(old_paths[place])))
    ]
