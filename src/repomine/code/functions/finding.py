"""A file's functions. Each language has one reader: its syntax tree if it has a table, and else lizard.

A reader is imported when it is first needed, since most processes need only one, or none.
"""

from codecs import BOM_UTF8

from repomine.code.content import Content
from repomine.code.functions.function import READING, CodeFile, Function, UnreadableCode
from repomine.code.functions.language_tables import GRAMMARS
from repomine.code.languages import OTHER, READ_FOR_THEIR_LANGUAGE, extensions

_TREE_ENDINGS = "cjs cs cts go java js jsx kt kts mjs mts php py rake rb rs scala swift ts tsx"
_LIZARD_ENDINGS = {
    "C": "c h",
    "C++": "cpp cc cxx c h hh hpp",
    "COBOL": "cob cbl cobol",
    "Dart": "dart",
    "Erlang": "erl hrl es escript",
    "F#": "fs fsx",
    "Fortran": "f f70 f90 f95 f03 f08 for ftn fpp",
    "Fortran Free Form": "f90 f f95 f03 f08 for",
    "GDScript": "gd",
    "Gherkin": "feature",
    "Groovy": "groovy gvy gy gsh gradle",
    "Lua": "lua",
    "OCaml": "ml",
    "Objective-C": "m mm",
    "Objective-C++": "mm",
    "PLSQL": "sql pks pkb pls plb pck",
    "PLpgSQL": "sql",
    "Perl": "pl pm",
    "R": "r",
    "SQL": "sql",
    "Solidity": "sol",
    "Svelte": "svelte",
    "Twig": "twig",
    "Vue": "vue",
    "Zig": "zig",
    OTHER: "ttcn ttcnpp st",
}
"""Lizard takes its reader and dialect from an extension. A file with another one gets the first."""
_ALL_LIZARD_ENDINGS = " ".join(_LIZARD_ENDINGS.values()).split()

FUNCTION_GLOBS = (*extensions(*_TREE_ENDINGS.split(), *_ALL_LIZARD_ENDINGS), *READ_FOR_THEIR_LANGUAGE)
"""Globs for the files in which the built-in studies look for functions."""


def functions_in(file: Content, in_pieces: bool = True) -> list[Function]:
    """In the order in which they start. Raises `UnreadableCode`, or `TimeoutError` if parsing is too slow."""
    source = _source(file, in_pieces)
    # A broken notebook has no language, and yet its functions are not gone.
    reason = file.unreadable if source is not None or file.is_notebook else None
    if reason:
        raise UnreadableCode(reason)
    if source is None:
        return []
    with READING:
        return source.functions()


def complexities(file: Content) -> list[int]:
    """The cyclomatic complexity of each of a file's functions. There are none if it cannot be read."""
    try:
        return [function.complexity for function in functions_in(file, in_pieces=False)]
    except UnreadableCode:
        return []


def file_complexity(file: Content) -> int | None:
    """The sum of the cyclomatic complexities of a file's functions. It is None if none can be read."""
    return sum(complexities(file)) or None


def _source(file: Content, in_pieces: bool) -> CodeFile | None:
    language = file.language
    if language == "TypeScript" and file.name.lower().endswith((".d.ts", ".d.mts", ".d.cts")):
        return None  # It holds only declarations without a body.
    if language in GRAMMARS:
        from repomine.code.functions.by_tree import TreeFile

        # Where a blob was met is only a hint as to which earlier file is much like it.
        path = getattr(file, "_path", file.name.encode())
        return TreeFile(file.code.removeprefix(BOM_UTF8), language, path.decode(errors="replace"))
    ending = lizard_ending(file.name, language)
    if ending is None:
        return None

    from repomine.code.functions.by_lizard import LizardFile

    return LizardFile(file.code.removeprefix(BOM_UTF8), ending, in_pieces)


def lizard_ending(name: str, language: str) -> str | None:
    _, dot, ending = name.rpartition(".")
    # Linguist knows neither TTCN nor Structured Text, whose `.st` it gives to others.
    if language == OTHER or ending.lower() == "st":
        return ending if dot and ending.lower() in _ALL_LIZARD_ENDINGS else None
    if language not in _LIZARD_ENDINGS:
        return None
    endings = _LIZARD_ENDINGS[language].split()
    return ending if ending.lower() in endings else endings[0]
