"""A file's language, by its name and, in doubt, by its first bytes.

The commonest names are settled at once, so that such a file need not be read. Where languages share an
ending, a sign in the first bytes tells them apart. Any other name is looked up in our own tables, and then in
those of the library `identify`. If it says nothing, a `#!` line or an XML declaration decides, and failing
that the list of `rare_languages`.
"""

import re
from collections.abc import Callable, Mapping
from functools import cache, lru_cache

from repomine.code import language_names, rare_languages, roles

OTHER = "Other"
NOTEBOOK = "Jupyter Notebook"
START = 4096
"""How many of a file's first bytes can decide its language."""

DIALECTS = {"Unix Assembly": "Assembly", "Roff Manpage": "Roff", "Visual Basic .NET": "Visual Basic"}
"""Our names for those of Linguist's that we shorten."""


def _inverted(*tables: Mapping[str, str]) -> dict[str, str]:
    """From `{"C": "c h"}`, make `{"c": "C", "h": "C"}`."""
    return {word: language for table in tables for language, words in table.items() for word in words.split()}


_COMMON_ENDINGS = _inverted(language_names.COMMON_SOURCE, language_names.COMMON_PROSE_AND_DATA)
_RARER_ENDINGS = _inverted(language_names.SOURCE, language_names.PROSE_AND_DATA)
_RARER_FILES = _inverted(language_names.FILES)
_OTHER_NAMES = _inverted(language_names.OTHER_NAMES) | {
    language.lower().replace(" ", "-"): language
    for language in (*rare_languages.SOURCE, *rare_languages.PROSE_AND_DATA)
}
_TEMPLATE_ENDINGS = ("in", "dist")
"""A build or a user makes `config.h` of `config.h.in`, and both are in one language."""
# `env` has options and variables before the program, and a version after a program's name does not count.
_SHEBANG = re.compile(
    rb"#![ \t]*+(?:\S*/)?(?:env(?:[ \t]++(?:-\S*|\w+=\S*))*[ \t]++(?:\S*/)?)?(?P<program>[A-Za-z-]+)"
)


def language_of(name: str, start: Callable[[], bytes]) -> str:
    """`start` gives the first bytes, and is called only where the name does not settle it."""
    language = _by_common_name(name)
    if language:
        return language

    ending = _ending(name)
    first_bytes = start()
    if ending in _COMMON_ENDINGS:
        return _by_sign(ending, first_bytes) or _COMMON_ENDINGS[ending]

    # Binaries share endings with rare languages, such as `.mo` and `.res`.
    if _is_binary(first_bytes) or roles.is_lfs_pointer(first_bytes):
        return OTHER
    if ending in language_names.SIGNS:
        return _by_first_line(first_bytes) or _by_sign(ending, first_bytes) or _by_rarer_name(name) or OTHER
    language = _by_rarer_name(name)
    # A script may be called `install`, as prose often is.
    if language is None or language == "Text":
        return _by_first_line(first_bytes) or language or rare_languages.of_name(name) or OTHER
    return language


def as_stated(word: str, name: str, start: Callable[[], bytes]) -> str:
    """The language of a file whose `linguist-language` is `word`."""
    guess = language_of(name, start)
    if guess != OTHER:
        return named(word) or guess
    # A pattern such as `*` covers pictures too. And the project may know a language that we do not.
    first_bytes = start()
    if _is_binary(first_bytes) or roles.is_lfs_pointer(first_bytes):
        return OTHER
    return named(word) or word


@lru_cache(256)
def named(word: str) -> str | None:
    """The language that people mean by a word: `Python`, `objective-c`, `js` or `bash`."""
    word = _as_tag(word)
    tables = (_languages_by_tag(), _OTHER_NAMES, _COMMON_ENDINGS, _RARER_ENDINGS, language_names.INTERPRETERS)
    for table in tables:
        if word in table:
            return table[word]
    return None


def is_programming(language: str) -> bool:
    """Whether programs are written in it, as against prose and data."""
    tables = (language_names.COMMON_SOURCE, language_names.SOURCE, rare_languages.SOURCE)
    return any(language in table for table in tables)


def globs_of(language: str) -> tuple[str, ...]:
    """For the files that can be in a language."""
    from identify.extensions import EXTENSIONS

    known = [*_COMMON_ENDINGS, *_RARER_ENDINGS, *EXTENSIONS]
    usual = [ending for ending in known if _by_rarer_name(f"a.{ending}") == language]
    templates = [f"{ending}.{template}" for ending in usual for template in _TEMPLATE_ENDINGS]
    shared = [ending for ending, signs in language_names.SIGNS.items() if language in signs]
    return (*extensions(*usual, *templates, *shared), *READ_FOR_THEIR_LANGUAGE)


def languages_version() -> str:
    """What belongs in the `version` of a task whose rows depend on languages or kinds of line."""
    from importlib.metadata import version

    return f"languages 4, identify {version('identify')}, Pygments {version('pygments')}"


def extensions(*endings: str) -> tuple[str, ...]:
    """Make globs for the files whose names end in these extensions, in any letter case."""

    def in_either_case_or_escaped(match: re.Match[str]) -> str:
        character = match[0]
        if character.isalpha():
            return f"[{character.lower()}{character.upper()}]"
        return f"\\{character}"

    globs = ["*." + re.sub(r"[a-zA-Z*?\[\]\\ ]", in_either_case_or_escaped, ending) for ending in endings]
    return tuple(dict.fromkeys(globs))


READ_FOR_THEIR_LANGUAGE = (*extensions("ipynb"), roles.HAS_STATED_LANGUAGE)
"""Patterns for the files that can be in any language, whatever their extension."""


def _is_binary(first_bytes: bytes) -> bool:
    if b"\0" not in first_bytes:
        return False
    return not (roles.is_wide_text(first_bytes) or roles.has_zeros_only_in_literals(first_bytes))


def _ending(name: str) -> str:
    _, dot, ending = name.rpartition(".")
    return ending.lower() if dot else ""


@lru_cache(1 << 14)
def _by_common_name(name: str) -> str | None:
    if name.lower() in language_names.COMMON_FILES:
        return language_names.COMMON_FILES[name.lower()]
    ending = _ending(name)
    if ending in language_names.SIGNS:
        return None
    return _COMMON_ENDINGS.get(ending)


def _by_sign(ending: str, first_bytes: bytes) -> str | None:
    if ending not in language_names.SIGNS:
        return None
    for language, sign in _compiled_signs(ending).items():
        if sign.search(b"\n" + first_bytes):
            return language
    return None


@cache
def _compiled_signs(ending: str) -> dict[str, re.Pattern[bytes]]:
    return {language: re.compile(sign) for language, sign in language_names.SIGNS[ending].items()}


@lru_cache(1 << 14)
def _by_rarer_name(name: str) -> str | None:
    ending = _ending(name)
    if ending in _TEMPLATE_ENDINGS:
        name, _, _ = name.rpartition(".")
        ending = _ending(name)
    if name.startswith("Makefile.") and ending not in _COMMON_ENDINGS:  # The ending names a part or a target.
        return "Makefile"
    language = (
        language_names.COMMON_FILES.get(name.lower())
        or _RARER_FILES.get(name.lower())
        or _COMMON_ENDINGS.get(ending)
        or _RARER_ENDINGS.get(ending)
    )
    if language:
        return language

    from identify.identify import tags_from_filename

    return _by_tags(tags_from_filename(name))


def _by_first_line(first_bytes: bytes) -> str | None:
    if first_bytes.startswith(b"<?xml"):
        return "XML"
    shebang = _SHEBANG.match(first_bytes)
    if shebang is None:
        return None

    from identify.identify import tags_from_interpreter

    program = shebang["program"].decode()
    return language_names.INTERPRETERS.get(program) or _by_tags(tags_from_interpreter(program))


def _by_tags(tags: set[str]) -> str | None:
    """A file can have several tags, such as `csh` and `shell`. A translated one is the more exact."""
    ordered = sorted(tags - {"text"})  # That one says only that a file is not binary.
    for table in (language_names.TAGS, _languages_by_tag()):
        for tag in ordered:
            if tag in table:
                return table[tag]
    return None


@cache
def _languages_by_tag() -> dict[str, str]:
    languages = [
        *language_names.COMMON_SOURCE,
        *language_names.COMMON_PROSE_AND_DATA,
        *language_names.SOURCE,
        *language_names.PROSE_AND_DATA,
    ]
    return {_as_tag(language): language for language in languages}


def _as_tag(name: str) -> str:
    return name.lower().replace(" ", "-")
