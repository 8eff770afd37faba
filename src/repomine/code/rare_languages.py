"""Rare languages, whose files are known to Pygments alone.

Pygments guesses a lexer for colouring, where a wrong guess costs little. Here it would count somebody's data
as code. So a lexer counts only if it is listed below, and an ending only if nothing else commonly has it.
Each table gives Linguist's name for a language, and then the lexer's name if that differs.
"""

from functools import cache

SOURCE = {
    "APL": "",
    "Augeas": "",
    "BQN": "",
    "Befunge": "",
    "BlitzMax": "",
    "Boo": "",
    "Boogie": "",
    "Carbon": "",
    "Cirru": "",
    "Clean": "",
    "Csound": "Csound Orchestra",
    "Csound Document": "",
    "Csound Score": "",
    "Cypher": "",
    "Dylan": "",
    "Factor": "",
    "Fancy": "",
    "Fantom": "",
    "Golo": "",
    "Gosu": "",
    "IGOR Pro": "Igor",
    "Inform 7": "",
    "J": "",
    "JCL": "",
    "LSL": "",
    "Lasso": "",
    "Literate Agda": "",
    "Monkey": "",
    "Myghty": "",
    "Nit": "",
    "Opa": "",
    "PDDL": "",
    "POV-Ray SDL": "POVRay",
    "Pawn": "",
    "PigLatin": "Pig",
    "Pike": "",
    "Praat": "",
    "Promela": "",
    "REXX": "Rexx",
    "Rebol": "REBOL",
    "Red": "",
    "Scilab": "",
    "Shen": "",
    "Sieve": "",
    "Singularity": "",
    "Smithy": "",
    "VCL": "",
    "WebIDL": "Web IDL",
    "Whiley": "",
    "Wren": "",
    "X10": "",
    "YARA": "",
    "Zeek": "",
    "Zephir": "",
    "mcfunction": "MCFunction",
    "ooc": "Ooc",
    "xBase": "FoxPro",
}

PROSE_AND_DATA = {
    "Blueprint": "",
    "C-ObjDump": "c-objdump",
    "Caddyfile": "",
    "Cpp-ObjDump": "cpp-objdump",
    "D-ObjDump": "d-objdump",
    "DNS Zone": "Zone",
    "Darcs Patch": "",
    "E-mail": "",
    "EBNF": "",
    "G-code": "g-code",
    "HXML": "Hxml",
    "IRC log": "IRC logs",
    "Kusto": "",
    "ObjDump": "objdump",
    "Python traceback": "Python Traceback",
    "SPARQL": "",
    "Scaml": "",
    "ShellSession": "Bash Session",
    "Soong": "",
    "Turtle": "",
    "Windows Registry Entries": "reg",
    "YANG": "",
    "desktop": "Desktop file",
}

_SHARED_ENDINGS = ("dcl", "def", "gsp", "inc", "orc", "pml", "prm", "proc", "prom", "psc", "reds", "tst")
_SHORTEST_ENDING = 3
"""Shorter ones have many meanings. `README.be` is in Belarusian, and not in Berry."""


def of_name(name: str) -> str | None:
    _, dot, ending = name.rpartition(".")
    languages = _languages_by_glob()
    if name in languages:
        return languages[name]
    return languages.get(f"*.{ending.lower()}") if dot else None


@cache
def _languages_by_glob() -> dict[str, str]:
    from pygments.lexers import get_all_lexers

    listed = {lexer or language: language for language, lexer in (SOURCE | PROSE_AND_DATA).items()}
    # With plugins, the answer would depend on what else is installed.
    lexers = get_all_lexers(plugins=False)
    return {
        glob: listed[lexer]
        for lexer, _, globs, _ in lexers
        if lexer in listed
        for glob in globs
        if _is_telling(glob)
    }


def _is_telling(glob: str) -> bool:
    if not glob.startswith("*."):
        return glob[0].isupper()  # Such as `Caddyfile`.
    ending = glob.removeprefix("*.")
    return len(ending) >= _SHORTEST_ENDING and ending not in _SHARED_ENDINGS
