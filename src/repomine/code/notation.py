"""How each language writes its comments, and the literals that could hide or mimic one.

The commonest languages are described here, since their raw strings, here-documents and directives need more
than pairs of marks. For the others, tokei has the marks.

Each rule is a regular expression that begins with one literal character. What must come before that character
is a look-behind after it. A rule that finds no end takes the rest, so nothing is read twice.
"""

import re
from functools import cache
from typing import Any, NamedTuple


class CommentRule(NamedTuple):
    opening: str
    rest: str = r"[^\n]*"
    marks: tuple[str, str] | None = None
    """If it can span lines: a text that its opening holds, and one that surely ends it, or an empty one."""


class Notation(NamedTuple):
    comments: tuple[CommentRule, ...]
    literals: tuple[str, ...] = ()
    directives: tuple[str, ...] = ()
    """Comments by their form that a compiler obeys."""
    docstring: str | None = None
    preamble: str = r"#![^\n]*"
    """Code that only the start of a file can hold."""


def _quoted(quote: str, ends: str = r"\n") -> str:
    return rf"{quote}(?:[^\\{quote}{ends}]++|\\\r?.)*+{quote}?"


def _long(quote: str) -> str:
    # A search for one character is far faster than one for two, so escapes are seen by looking back.
    escaped = rf"(?<=[^\\]\\{quote})|(?<=[^\\]\\\\\\{quote})"
    return rf"{quote * 3}(?:[^{quote}]++|{quote}(?:(?!{quote * 2})|{escaped}))*+(?:{quote * 3})?"


def _until(end: str) -> str:
    """All up to the literal text `end`, and that."""
    first, others = re.escape(end[0]), re.escape(end[1:])
    return rf"(?:[^{first}]++|{first}(?!{others}))*+(?:{first}{others})?"


def _block(opening: str, closing: str, depth: int = 1) -> CommentRule:
    """`depth` is how far such comments may nest."""
    if depth == 1:
        return CommentRule(re.escape(opening), _until(closing), (opening, closing))
    inner, end = "".join(_block(opening, closing, depth - 1)[:2]), re.escape(closing)
    rest = rf"(?:[^{re.escape(opening[0] + closing[0])}]++|{inner}|(?!{end}).)*+(?:{end})?"
    return CommentRule(re.escape(opening), rest, (opening, ""))


def _first(character: str) -> str:
    """A character in the first column."""
    return rf"{character}(?<![^\n]{character})"


def _document(opening: str, word: str) -> str:
    """A here-document."""
    return rf"{opening}['\"\\]?(?P<word>{word})[^\n]*+(?:\n(?![ \t]*+(?P=word)\b)[^\n]*+)*+"


_DEPTH = 8
_SLASHES, _HASH, _DASHES, _MARKUP = (
    CommentRule("//"),
    CommentRule("#"),
    CommentRule("--"),
    _block("<!--", "-->"),
)
_FLAT, _NESTED = (_SLASHES, _block("/*", "*/")), (_SLASHES, _block("/*", "*/", _DEPTH))
_STRING, _SINGLE, _LONG = _quoted('"'), _quoted("'"), _long('"')
_CHARACTER = r"'(?:\\.[^'\n]{0,9}|[^'\\\n][\x80-\xbf]*)'"
_RAW_LONG = '"""' + _until('"""') + '"*'
_TRIPLES = _LONG, _long("'"), _STRING, _SINGLE
_C = Notation(_FLAT, (r'"(?<=R")(?P<end>[^\s()\\]{0,16})\(.*?(?:\)(?P=end)"|\Z)', _STRING, _CHARACTER))

_TEMPLATE = r"`(?:[^`\\$]++|\\.|\$\{(?:[^{}`]++|`[^`]*+`|\{[^{}]*+\})*+\}?|\$)*+`?"
_REGEX = (
    r"/(?:(?<=[(,=:\[!&|?{;]/)|(?<=[(,=:\[!&|?{;>] /)|(?<=return /)|(?<=\s\s/)(?! ))"
    r"(?:[^/\\\[\n]++|\\.|\[(?:\\.|[^\]\\\n])*+\]?)*+/?"
)
_JSX_TEXT = r">[^<>{}\n]*+</"
# In `image/*`, as the text of an element may have it, no comment starts.
_SCRIPT_BLOCK = _FLAT[1]._replace(opening=r"/\*(?:(?<!\w/\*)|(?=[^\n]{0,200}\*/))")
_SCRIPT = Notation(
    (_SLASHES, _SCRIPT_BLOCK),
    (_STRING, _SINGLE, _TEMPLATE, _REGEX, _JSX_TEXT),
    (r"///[ ]*<(?:reference|amd-)[^\n]*", r"//[ ]*@ts-[^\n]*"),
)
_COMPONENT = _SCRIPT._replace(comments=(*_SCRIPT.comments, _MARKUP))

# A string that is a statement: nothing but indentation before it, and no operator or bracket after it.
_PYTHON_DOCSTRING = (
    r"(?:(?<=[^=(,]  )|(?<=[\n\t])|(?<=\n )|\A)[rRuU]?"
    rf"(?:{_LONG}|{_long(chr(39))})(?=[ \t\r]*+(?:#|\Z|\n\s*+(?:\Z|[^)\]}}%+.,]|\.\.\.)))"
)
_STYLE_LITERALS = _STRING, _SINGLE, r"\((?<=url\()[^)\n]*+"
_UPPER_WORD = r"(?:(?<=['\"])\w+|[A-Z_][A-Z_0-9]*\b)"
_CGO = r"#(?:cgo|include|define|if)"
_FORTRAN_DIRECTIVE = r"!(?:\$|(?i:dir|dec|gcc)\$)[^\n]*"

_NOTATIONS = {
    **dict.fromkeys(("C", "C++", "Cuda", "Objective-C", "Objective-C++"), _C),
    **dict.fromkeys(("JavaScript", "TypeScript"), _SCRIPT),
    **dict.fromkeys(("Astro", "Svelte", "Vue"), _COMPONENT),
    **dict.fromkeys(("HTML", "SVG", "XML", "XSLT"), Notation((_MARKUP,))),
    **dict.fromkeys(("Less", "SCSS", "Sass"), Notation(_FLAT, _STYLE_LITERALS)),
    "Assembly": Notation(
        (*_FLAT, CommentRule(";"), CommentRule(r"#(?![ \t]*(?:def|el|endif|if|include|undef))"))
    ),
    "Batchfile": Notation(
        (CommentRule("::"), *(CommentRule(rf"{r}(?i:em)\b") for r in ("r", "R", "@r", "@R")))
    ),
    "C#": Notation(_FLAT, (_RAW_LONG, r'@\$?"(?:[^"]++|"")*+"?', _STRING, _CHARACTER)),
    "CMake": Notation((CommentRule(r"#\[=*\[", r".*?(?:\]=*\]|\Z)", ("#[", "")), _HASH), (_quoted('"', ""),)),
    "CSS": Notation(_FLAT[1:], _STYLE_LITERALS),
    "Dart": Notation(_NESTED, _TRIPLES),
    "Dockerfile": Notation((_HASH,), (), (r"#[ ]*(?:syntax|escape)=[^\n]*",)),
    "Elixir": Notation((_HASH,), _TRIPLES, (), rf"@(?:module|type)?doc (?:~[sS])?(?:{_LONG}|{_STRING})"),
    "Fortran": Notation(
        (CommentRule("!"), *(CommentRule(_first(it) + r"(?!\$)") for it in ("c", "C", r"\*"))),
        (),
        (_FORTRAN_DIRECTIVE,),
    ),
    "Fortran Free Form": Notation((CommentRule("!"),), (), (_FORTRAN_DIRECTIVE,)),
    "Go": Notation(
        _FLAT,
        (r"`[^`]*+`?", _STRING, _CHARACTER),
        (rf"//(?:go:|line |export | ?\+build | ?{_CGO})[^\n]*", rf"/\*[ \r]*\n?{_CGO}" + _until("*/")),
    ),
    "Groovy": Notation(_FLAT, _TRIPLES),
    "Haskell": Notation(
        (CommentRule(r"--++(?![!#$%&*+./<=>?@\\^~:]|\|[^\s\w])"), _block("{-", "-}", _DEPTH)),
        (_STRING, _CHARACTER),
        (r"\{-#" + _until("#-}"),),
    ),
    "Jinja": Notation((_block("{#", "#}"), _MARKUP)),
    "Java": Notation(_FLAT, (_LONG, _STRING, _CHARACTER)),
    "Julia": Notation((_block("#=", "=#", _DEPTH), _HASH), (_LONG, _STRING), (), rf"(?<![^\n]){_LONG}"),
    "Kotlin": Notation(_NESTED, (_RAW_LONG, _STRING, _CHARACTER)),
    "Lua": Notation(
        (CommentRule(r"--\[=*\[", r"(?:(?<=-\[\[).*?(?:\]\]|\Z)|.*?(?:\]=+\]|\Z))", ("--[", "")), _DASHES),
        (r"\[(?P<end>=*+)\[.*?(?:\](?P=end)\]|\Z)", _STRING, _SINGLE),
    ),
    "M4": Notation((_HASH, CommentRule(r"dnl\b"))),
    "M4Sugar": Notation((_HASH, CommentRule(r"dnl\b"))),
    "MATLAB": Notation(
        (CommentRule(r"%\{(?=[ \t\r]*\n)", _until("%}"), ("%{", "%}")), CommentRule("%")), (_STRING,)
    ),
    "Makefile": Notation((_HASH,)),
    "PHP": Notation(
        (CommentRule("//", r"(?:[^?\n]++|\?(?!>))*+"), _FLAT[1], CommentRule(r"#(?!\[)")),
        (_quoted('"', ""), _quoted("'", ""), _document("<<<[ ]*", r"\w+"), r"\?>" + _until("<?")),
        preamble=_until("<?"),
    ),
    "Pascal": Notation(
        (_SLASHES, _block("{", "}"), _block("(*", "*)")), (r"'[^'\n]*+'?",), (r"\{\$" + _until("}"),)
    ),
    "Perl": Notation(
        (
            CommentRule(r"#(?<!\$#)"),
            CommentRule(_first("=") + "[a-z]", _until("\n=cut") + r"[^\n]*", ("=", "")),
        ),
        (_document("<<~?", _UPPER_WORD), _STRING, _SINGLE),
    ),
    "PowerShell": Notation(
        (_block("<#", "#>"), _HASH),
        ('@"' + _until('\n"@'), "@'" + _until("\n'@"), r'"[^"\n]*+"?', r"'[^'\n]*+'?"),
        (r"#[Rr]equires -[^\n]*",),
    ),
    "Python": Notation((_HASH,), _TRIPLES, (), _PYTHON_DOCSTRING),
    "Roff": Notation(tuple(CommentRule(it + r'\\"') for it in (r"\.", "'", ""))),
    "Ruby": Notation(
        (_HASH, CommentRule(_first("=") + "begin", _until("\n=end") + r"[^\n]*", ("=begin", ""))),
        (_document("<<[-~]?", _UPPER_WORD), _STRING, _SINGLE),
    ),
    "Rust": Notation(
        _NESTED,
        (r'"(?<=r")[^"]*+"?', r'#(?<=r#)(?P<end>#*+)".*?(?:"#(?P=end)|\Z)', _quoted('"', ""), _CHARACTER),
    ),
    "SQL": Notation((_DASHES, _FLAT[1]), (r"'[^'\n]*+'?",), (r"/\*[!+]" + _until("*/"),)),
    "Scala": Notation(_NESTED, (_RAW_LONG, _STRING, _CHARACTER), (r"//> using [^\n]*",)),
    "Scheme": Notation((CommentRule(";"), _block("#|", "|#", _DEPTH)), (r"\\.", _quoted('"', ""))),
    "Shell": Notation(
        (CommentRule(r"#(?<![^\s;]#)"),),
        (
            r"\\.",
            _quoted('"', ""),
            r"'[^']*+'?",
            _document(r"<<(?<![<\d]<<)-?[ ]*", r"[A-Za-z_]\w*+(?![ ]*\))"),
        ),
    ),
    "Swift": Notation(_NESTED, (_LONG, _STRING), (r"//[ ]*swift-tools-version[^\n]*",)),
}

# Languages that tokei lacks, by one that writes comments alike.
_LIKE = {
    "Java": "ANTLR, Apex, Ballerina, Bicep, Cairo, Chapel, CUE, Dafny, GDShader, Metal, Move, OpenCL, "
    "OpenSCAD, Prisma, ReScript, Reason, Squirrel, Typst, WGSL, Yacc, Lex, JSON with Comments, JSON5, Hack",
    "Makefile": "Awk, BitBake, EditorConfig, Gentoo Ebuild, Gettext Catalog, Git Attributes, Ignore List, "
    "Java Properties, Just, Nginx, Nushell, Open Policy Agent, Puppet, RobotFramework, YAML, jq, sed",
    "Python": "Cython, Mojo, Snakemake, Starlark, Vyper",
    "Lua": "Luau",
    "Scheme": "Clojure, Common Lisp, Emacs Lisp, Fennel, Racket",
    "SQL": "PLSQL, PLpgSQL, TSQL",
}
_NOTATIONS |= {name: _NOTATIONS[model] for model, names in _LIKE.items() for name in names.split(", ")}
_TOKEI_NAMES = {
    "Gherkin": "Gherkin (Cucumber)",
    "HTML+ERB": "Ruby HTML",
    "HTML+Razor": "Razor",
    "Lean 4": "Lean",
    "Linker Script": "LD Script",
    "Protocol Buffer": "Protocol Buffers",
    "RPM Spec": "RPM Specfile",
    "Raku": "Rakudo",
    "Rocq Prover": "Coq",
    "Standard ML": "Standard ML (SML)",
    "Tcsh": "C Shell",
    "VBA": "VB6",
    "Visual Basic 6.0": "VB6",
    "Wolfram Language": "Wolfram",
}


@cache
def notation_of(language: str) -> Notation | None:
    """None for a language without comments, or an unknown one."""
    return _NOTATIONS.get(language) or _from_tokei(language)


def _from_tokei(language: str) -> Notation | None:
    import pytokei

    languages: Any = pytokei.LanguageType  # Its stubs are incomplete.
    names = {name.lower(): name for name in languages.list()}
    if not (name := names.get(_TOKEI_NAMES.get(language, language).lower())):
        return None
    marks = languages(name)
    depth = _DEPTH if marks.allows_nested() else 1
    blocks = [_block(start, end, depth) for start, end in marks.multi_line_comments()]
    blocks += [_block(start, end, _DEPTH) for start, end in marks.nested_comments()]
    lines = [CommentRule(re.escape(it) + r"\b" * it[-1].isalpha()) for it in marks.line_comments()]
    long = [re.escape(start) + _until(end) for start, end in marks.doc_quotes() + marks.verbatim_quotes()]
    long += [_long(start[0]) for start, _ in marks.quotes() if start in ('"""', "'''")]
    short = [_quoted(start) for start, end in marks.quotes() if start == end and start in "\"'`"]
    return Notation((*blocks, *lines), (*long, *short)) if blocks or lines else None
