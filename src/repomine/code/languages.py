"""A file's language, as GitHub's Linguist names it: by its name and, in doubt, by its first bytes.

Enry has Linguist's data and rules. It takes 70 ms to load and up to a millisecond for a file, and its guess
at a short `.rs` or `.pl` file is often a rare namesake. So the commonest names are settled without it.
"""

import re
from collections.abc import Callable
from functools import cache, lru_cache

from repomine.code import roles

OTHER = "Other"
START = 4096
"""How many of a file's first bytes can decide its language."""

_COMMON_SOURCE = {
    "C": "c h",
    "C#": "cs",
    "C++": "cc cpp cxx hh hpp",
    "CSS": "css",
    "D": "d",
    "Go": "go",
    "Groovy": "gradle",
    "HTML": "htm html",
    "Java": "java",
    "JavaScript": "js jsx mjs",
    "Kotlin": "kt kts",
    "PHP": "php",
    "Perl": "pl pm",
    "Python": "py pyi",
    "R": "r",
    "Ruby": "rb",
    "Rust": "rs",
    "SQL": "sql",
    "Shell": "sh",
    "Solidity": "sol",
    "TypeScript": "ts tsx",
}
_COMMON_OTHERS = {
    "Gettext Catalog": "po pot",
    "INI": "cfg ini",
    "JSON": "json",
    "Markdown": "md",
    "SVG": "svg",
    "TOML": "toml",
    "Text": "txt",
    "XML": "xml",
    "YAML": "yaml yml",
    "reStructuredText": "rst",
}
_COMMON = {
    ending: language for language, it in (_COMMON_SOURCE | _COMMON_OTHERS).items() for ending in it.split()
}
_COMMON_NAMES = {
    ".gitignore": "Ignore List",
    "cmakelists.txt": "CMake",
    "dockerfile": "Dockerfile",
    "license": "Text",
    "makefile": "Makefile",
    "readme": "Text",
}
# What decides a common ending that languages share. Without a sign, the usual one above counts, or else enry.
_SIGNS = {
    **{section: {"Roff": rb"\A\n[.']"} for section in "123456789"},
    "d": {"DTrace": rb"\n(?:#pragma D |provider \w+ \{)", "Makefile": rb"\A\n\S+\.o: "},
    "h": {
        "Objective-C": rb"\n(?:@(?:interface|class|protocol|end)\b|#import [<\"])",
        "C++": rb"\n[ \t]*+(?:(?:class|(?:using )?namespace) \w+\s*[{:;]|template ?<|#include <[a-z_]+>"
        rb"|(?:public|private|protected):)",
    },
    "pl": {"Prolog": rb"\n(?:[a-z]\w*(?:\([^\n]*\))?[ \t]*)?:-\s", "Raku": rb"\nuse v6\b"},
    "pm": {"Raku": rb"\n(?:use v6|unit (?:class|module))\b"},
    "ts": {"XML": rb"\A\n<[?!]"},
}
DIALECTS = {"Unix Assembly": "Assembly", "Roff Manpage": "Roff", "Visual Basic .NET": "Visual Basic"}
# Linguist calls these markup or data, and yet a program's behaviour is written in them.
_ALSO_SOURCE = {
    *("Astro", "Blade", "EJS", "HTML+ERB", "HTML+PHP", "HTML+Razor", "Haml", "Handlebars", "Jinja", "Less"),
    *("Protocol Buffer", "Pug", "SCSS", "Sass", "Svelte", "Twig", "Visual Basic", "Vue"),
}


def language_of(name: str, start: Callable[[], bytes]) -> str:
    """`start` gives the first bytes, and is called only where the name does not settle it."""
    if language := _common(name):
        return language
    ending, first = _ending(name), start()
    for language, sign in _signs(ending) if ending in _SIGNS else ():
        if sign.search(b"\n" + first):
            return language
    if ending in _COMMON:
        return _COMMON[ending]
    wide = roles.is_wide_text(first)
    # Binaries share extensions with rare languages: `.mo`, `.pb`.
    if (b"\0" in first and not wide) or roles.is_lfs_pointer(first):
        return OTHER
    named = _named(name)
    if named is None or (named == OTHER and first.startswith((b"#!", b"<?xml"))):
        named = _judged(name, b"" if wide else first)
    return DIALECTS.get(named, named)


@lru_cache(1 << 14)
def _common(name: str) -> str | None:
    ending = _ending(name)
    return _COMMON_NAMES.get(name.lower()) or (None if ending in _SIGNS else _COMMON.get(ending))


def _ending(name: str) -> str:
    _, dot, ending = name.rpartition(".")
    return ending.lower() if dot else ""


@cache
def _signs(ending: str) -> list[tuple[str, re.Pattern[bytes]]]:
    return [(language, re.compile(sign)) for language, sign in _SIGNS[ending].items()]


@lru_cache(1 << 14)
def _named(name: str) -> str | None:
    """None where several languages have such names."""
    from enry import definitions, get_languages_by_filename

    found: list[str] = get_languages_by_filename(name)
    if not found:  # Enry's Python wrapper gives only the first language of an extension.
        every = definitions.lib.GetLanguagesByExtension(name.encode(), b"", 0, definitions.ffi.NULL)
        found = definitions.go_str_slice_to_py(definitions.lib, every)
    return None if len(found) > 1 else found[0] if found else OTHER


@lru_cache(1 << 10)
def _judged(name: str, start: bytes) -> str:
    import enry

    # Where its classifier knows no word of a file, it breaks ties at random. It knows these signs everywhere.
    return str(enry.get_language(name, start + b"\n( ) = , .\n")) or OTHER


@cache
def is_programming(language: str) -> bool:
    """Whether programs are written in it, as against prose and data."""
    if language in _COMMON_SOURCE or language in _ALSO_SOURCE:
        return True
    if language in (OTHER, "Ignore List", *_COMMON_OTHERS):
        return False
    import enry

    return str(enry.get_language_type(language)).lower() == "programming"


def globs_of(language: str) -> tuple[str, ...]:
    """For the files that can be in a language by their extension."""
    import enry

    doubtful = [ending for ending, signs in _SIGNS.items() if language in signs]
    known = [ending[1:] for ending in enry.get_language_extensions(language)]
    return extensions(*_COMMON_SOURCE.get(language, "").split(), *doubtful, *known)


def languages_version() -> str:
    """What belongs in the `version` of a task whose rows depend on languages or kinds of line."""
    from importlib.metadata import version

    return f"languages 1, enry {version('enry-python')}, tokei {version('pytokei')}"


def extensions(*endings: str) -> tuple[str, ...]:
    """Make globs for the files whose names end in these extensions, in any letter case."""

    def either(match: re.Match[str]) -> str:
        character = match[0]
        return f"[{character.lower()}{character.upper()}]" if character.isalpha() else f"\\{character}"

    return tuple(dict.fromkeys("*." + re.sub(r"[a-zA-Z*?\[\]\\ ]", either, ending) for ending in endings))
