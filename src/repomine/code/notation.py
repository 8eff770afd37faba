"""How each language writes its comments, and the literals that could hide or mimic one.

The commonest languages are described here, since their raw strings, here-documents and directives need more
than pairs of marks. The others have theirs in `comment_marks`.

Each rule is a regular expression that begins with one literal character. What must come before that character
is a look-behind after it. A rule that finds no end takes the rest, so nothing is read twice.
"""

import re
from functools import cache
from typing import NamedTuple

from repomine.code.comment_marks import MARKS, CommentMarks


class CommentRule(NamedTuple):
    opening: str
    rest: str = r"[^\n]*"
    marks: tuple[str, str] | None = None
    """If it can span lines: a text that its opening holds, and one that surely ends it, or an empty one."""


class Notation(NamedTuple):
    comments: tuple[CommentRule, ...]
    literals: tuple[str, ...] = ()
    """Strings and the like, inside which no comment opens."""
    directives: tuple[str, ...] = ()
    """Comments by their form that a compiler obeys."""
    docstring: str | None = None
    preamble: str = r"#![^\n]*"
    """Code that only the start of a file can hold."""


def _quoted(quote: str, spans_lines: bool = False) -> str:
    """A string in which a backslash escapes the next character."""
    line_break = "" if spans_lines else r"\n"
    return rf"{quote}(?:[^\\{quote}{line_break}]++|\\\r?.)*+{quote}?"


def _interpolating(quote: str, opening: str, spans_lines: bool = False, depth: int = 3) -> str:
    """All of a string after its first quote. Code follows `opening`, and can have strings of its own.

    The code ends with its bracket or with its line, so one that is left open cannot take the whole file.
    """
    if depth == 0:
        return _quoted(quote, spans_lines).removeprefix(quote)
    left = re.escape(opening[-1])
    right = re.escape({"{": "}", "(": ")"}[opening[-1]])
    other_quote = "'" if quote == '"' else '"'
    inner_strings = [
        quote + _interpolating(quote, opening, spans_lines, depth - 1),
        rf"{other_quote}[^{other_quote}\n]{{0,99}}+{other_quote}",
    ]
    token = "|".join([*inner_strings, rf"\\.|[^{left}{right}\n]"])
    code = rf"(?:{token}|{left}(?:{token}|{left})*+{right}?)*+{right}?"
    line_break = "" if spans_lines else r"\n"
    start = re.escape(opening[0])
    doubled = r"\{\{|" if opening == "{" else ""  # It stands for the brace itself.
    text = rf"[^\\{quote}{start}{line_break}]++|{doubled}{re.escape(opening)}{code}|\\\r?.|{start}"
    return rf"(?:{text})*+{quote}?"


def _triple_quoted(quote: str) -> str:
    # A search for one character is far faster than one for two, so escapes are seen by looking back.
    escaped = rf"(?<=[^\\]\\{quote})|(?<=[^\\]\\\\\\{quote})"
    return rf"{quote * 3}(?:[^{quote}]++|{quote}(?:(?!{quote * 2})|{escaped}))*+(?:{quote * 3})?"


def _until(end: str) -> str:
    """All up to the literal text `end`, and that."""
    first = re.escape(end[0])
    others = re.escape(end[1:])
    return rf"(?:[^{first}]++|{first}(?!{others}))*+(?:{first}{others})?"


def _block(opening: str, closing: str, depth: int = 1) -> CommentRule:
    """`depth` is how far such comments may nest. A pattern cannot count, so it repeats itself that often."""
    if depth == 1:
        return CommentRule(re.escape(opening), _until(closing), marks=(opening, closing))
    inner = _block(opening, closing, depth - 1)
    ordinary = f"[^{re.escape(opening[0] + closing[0])}]++"
    end = re.escape(closing)
    rest = rf"(?:{ordinary}|{inner.opening}{inner.rest}|(?!{end}).)*+(?:{end})?"
    return CommentRule(re.escape(opening), rest, marks=(opening, ""))


def _in_first_column(character: str) -> str:
    return rf"{character}(?<![^\n]{character})"


def _here_document(opening: str, word: str) -> str:
    """All lines up to the one that starts with the word after `opening`."""
    return rf"{opening}['\"\\]?(?P<word>{word})[^\n]*+(?:\n(?![ \t]*+(?P=word)\b)[^\n]*+)*+"


_DEPTH = 8
_SLASHES = CommentRule("//")
_HASH = CommentRule("#")
_DASHES = CommentRule("--")
_MARKUP = _block("<!--", "-->")
_C_BLOCK = _block("/*", "*/")
_C_COMMENTS = (_SLASHES, _C_BLOCK)
_NESTING_C_COMMENTS = (_SLASHES, _block("/*", "*/", _DEPTH))

_STRING = _quoted('"')
_SINGLE_QUOTED = _quoted("'")
_STRING_OF_LINES = _quoted('"', spans_lines=True)
_TRIPLE_QUOTED = _triple_quoted('"')
_TRIPLE_SINGLE_QUOTED = _triple_quoted("'")
# A lone quote, as in Rust's `'a` or C++'s `1'000`, opens nothing.
_CHARACTER = r"'(?:\\.[^'\n]{0,9}|[^'\\\n][\x80-\xbf]*)'"
_RAW_TRIPLE_QUOTED = '"""' + _until('"""') + '"*'
_TRIPLES = (_TRIPLE_QUOTED, _TRIPLE_SINGLE_QUOTED)
_DOLLAR_STRING = '"' + _interpolating('"', "${")
_HASH_STRING = '"' + _interpolating('"', "#{")
_F_STRINGS = tuple(
    rf"{quote}(?<=[fF]{quote})(?!{quote * 2})" + _interpolating(quote, "{", depth=1) for quote in "\"'"
)
_C = Notation(
    comments=_C_COMMENTS,
    literals=(r'"(?<=R")(?P<end>[^\s()\\]{0,16})\(.*?(?:\)(?P=end)"|\Z)', _STRING, _CHARACTER),
)

_TEMPLATE = r"`(?:[^`\\$]++|\\.|\$\{(?:[^{}`]++|`[^`]*+`|\{[^{}]*+\})*+\}?|\$)*+`?"
# A slash opens a regular expression where no value comes before it that it could divide.
_REGEX = (
    r"/(?:(?<=[(,=:\[!&|?{;]/)|(?<=[(,=:\[!&|?{;>] /)|(?<=return /)|(?<=\s\s/)(?! ))"
    r"(?:[^/\\\[\n]++|\\.|\[(?:\\.|[^\]\\\n])*+\]?)*+/?"
)
_JSX_TEXT = r">[^<>{}\n]*+</"
# In `image/*`, as the text of an element may have it, no comment starts.
_SCRIPT_BLOCK = _C_BLOCK._replace(opening=r"/\*(?:(?<!\w/\*)|(?=[^\n]{0,200}\*/))")
_SCRIPT = Notation(
    comments=(_SLASHES, _SCRIPT_BLOCK),
    literals=(_STRING, _SINGLE_QUOTED, _TEMPLATE, _REGEX, _JSX_TEXT),
    directives=(r"///[ ]*<(?:reference|amd-)[^\n]*", r"//[ ]*@ts-[^\n]*"),
)
_COMPONENT = _SCRIPT._replace(comments=(*_SCRIPT.comments, _MARKUP))

# A string that is a statement: nothing but indentation before it, and no operator or bracket after it.
_PYTHON_DOCSTRING = (
    r"(?:(?<=[^=(,]  )|(?<=[\n\t])|(?<=\n )|\A)[rRuU]?"
    rf"(?:{_TRIPLE_QUOTED}|{_TRIPLE_SINGLE_QUOTED})(?=[ \t\r]*+(?:#|\Z|\n\s*+(?:\Z|[^)\]}}%+.,]|\.\.\.)))"
)
_STYLE_LITERALS = _STRING, _SINGLE_QUOTED, r"\((?<=url\()[^)\n]*+"
# The word of a here-document is quoted or in capitals. After `a <<b`, none opens.
_UPPER_WORD = r"(?:(?<=['\"])\w+|[A-Z_][A-Z_0-9]*\b)"
_RUBY_HERE_DOCUMENT = _here_document("<<[-~]?", rf"(?:{_UPPER_WORD}|(?<=[-~])[a-z]\w*)")
# Go compiles the C in a comment that starts so.
_CGO = r"#(?:cgo|include|define|if)"
_FORTRAN_DIRECTIVE = r"!(?:\$|(?i:dir|dec|gcc)\$)[^\n]*"

_NOTATIONS = {
    **dict.fromkeys(("C", "C++", "Cuda", "Objective-C", "Objective-C++"), _C),
    **dict.fromkeys(("JavaScript", "TypeScript"), _SCRIPT),
    **dict.fromkeys(("Astro", "Svelte", "Vue"), _COMPONENT),
    **dict.fromkeys(("HTML", "SVG", "XML", "XSLT"), Notation((_MARKUP,))),
    **dict.fromkeys(("Less", "SCSS", "Sass"), Notation(comments=_C_COMMENTS, literals=_STYLE_LITERALS)),
    "ABAP": Notation(
        comments=(CommentRule(_in_first_column(r"\*")), CommentRule('"')), literals=(_SINGLE_QUOTED,)
    ),
    "Assembly": Notation(
        (*_C_COMMENTS, CommentRule(";"), CommentRule(r"#(?![ \t]*(?:def|el|endif|if|include|undef))"))
    ),
    "Batchfile": Notation(
        (CommentRule("::"), *(CommentRule(rf"{start}(?i:em)\b") for start in ("r", "R", "@r", "@R")))
    ),
    "C#": Notation(
        comments=_C_COMMENTS,
        literals=(
            _RAW_TRIPLE_QUOTED,
            r'@\$?"(?:[^"]++|"")*+"?',
            r'"(?<=\$")' + _interpolating('"', "{"),
            _STRING,
            _CHARACTER,
        ),
    ),
    "CMake": Notation(
        comments=(CommentRule(r"#\[=*\[", r".*?(?:\]=*\]|\Z)", marks=("#[", "")), _HASH),
        literals=(_STRING_OF_LINES,),
    ),
    "CSS": Notation(comments=(_C_BLOCK,), literals=_STYLE_LITERALS),
    "D": Notation(
        comments=(_C_BLOCK, _block("/+", "+/", _DEPTH), _SLASHES), literals=(_STRING, _SINGLE_QUOTED)
    ),
    "Dart": Notation(
        comments=_NESTING_C_COMMENTS,
        literals=(
            *_TRIPLES,
            r"r(?<!\wr)(?:'(?!'')[^'\n]*+'?|\"(?!\"\")[^\"\n]*+\"?)",
            _DOLLAR_STRING,
            "'" + _interpolating("'", "${"),
        ),
    ),
    "Dockerfile": Notation(comments=(_HASH,), directives=(r"#[ ]*(?:syntax|escape)=[^\n]*",)),
    "Elixir": Notation(
        comments=(_HASH,),
        literals=(*_TRIPLES, _HASH_STRING, _SINGLE_QUOTED),
        docstring=rf"@(?:module|type)?doc (?:~[sS])?(?:{_TRIPLE_QUOTED}|{_STRING})",
    ),
    "F#": Notation(comments=(_block("(*", "*)"), _SLASHES), literals=('@"' + _until('"'), _STRING)),
    "Fortran": Notation(
        comments=(
            CommentRule("!"),
            *(CommentRule(_in_first_column(mark) + r"(?!\$)") for mark in ("c", "C", r"\*")),
        ),
        directives=(_FORTRAN_DIRECTIVE,),
    ),
    "Fortran Free Form": Notation(comments=(CommentRule("!"),), directives=(_FORTRAN_DIRECTIVE,)),
    "Go": Notation(
        comments=_C_COMMENTS,
        literals=(r"`[^`]*+`?", _STRING, _CHARACTER),
        directives=(
            rf"//(?:go:|line |export | ?\+build | ?{_CGO})[^\n]*",
            rf"/\*[ \r]*\n?{_CGO}" + _until("*/"),
        ),
    ),
    "Groovy": Notation(comments=_C_COMMENTS, literals=(*_TRIPLES, _DOLLAR_STRING, _SINGLE_QUOTED)),
    "Hack": Notation(
        comments=_C_COMMENTS, literals=(_here_document("<<<[ ]*", r"\w+"), _STRING, _SINGLE_QUOTED)
    ),
    "Haskell": Notation(
        comments=(CommentRule(r"--++(?![!#$%&*+./<=>?@\\^~:]|\|[^\s\w])"), _block("{-", "-}", _DEPTH)),
        literals=(_STRING, _CHARACTER),
        directives=(r"\{-#" + _until("#-}"),),
    ),
    "Jinja": Notation((_block("{#", "#}"), _MARKUP)),
    "Java": Notation(comments=_C_COMMENTS, literals=(_TRIPLE_QUOTED, _STRING, _CHARACTER)),
    "Julia": Notation(
        comments=(_block("#=", "=#", _DEPTH), _HASH),
        literals=(_TRIPLE_QUOTED, '"' + _interpolating('"', "$(")),
        docstring=rf"(?<![^\n]){_TRIPLE_QUOTED}",
    ),
    "Kotlin": Notation(
        comments=_NESTING_C_COMMENTS, literals=(_RAW_TRIPLE_QUOTED, _DOLLAR_STRING, _CHARACTER)
    ),
    "Lua": Notation(
        comments=(
            CommentRule(r"--\[=*\[", r"(?:(?<=-\[\[).*?(?:\]\]|\Z)|.*?(?:\]=+\]|\Z))", marks=("--[", "")),
            _DASHES,
        ),
        literals=(r"\[(?P<end>=*+)\[.*?(?:\](?P=end)\]|\Z)", _STRING, _SINGLE_QUOTED),
    ),
    "M4": Notation((_HASH, CommentRule(r"dnl\b"))),
    "M4Sugar": Notation((_HASH, CommentRule(r"dnl\b"))),
    "MATLAB": Notation(
        comments=(CommentRule(r"%\{(?=[ \t\r]*\n)", _until("%}"), marks=("%{", "%}")), CommentRule("%")),
        literals=(_STRING,),
    ),
    "Makefile": Notation((_HASH,)),
    "PHP": Notation(
        comments=(CommentRule("//", r"(?:[^?\n]++|\?(?!>))*+"), _C_BLOCK, CommentRule(r"#(?!\[)")),
        literals=(
            _STRING_OF_LINES,
            _quoted("'", spans_lines=True),
            _here_document("<<<[ ]*", r"\w+"),
            r"\?>" + _until("<?"),
        ),
        preamble=_until("<?"),
    ),
    "Pascal": Notation(
        comments=(_SLASHES, _block("{", "}"), _block("(*", "*)")),
        literals=(r"'[^'\n]*+'?",),
        directives=(r"\{\$" + _until("}"),),
    ),
    "Perl": Notation(
        comments=(
            CommentRule(r"#(?<!\$#)"),
            CommentRule(_in_first_column("=") + "[a-z]", _until("\n=cut") + r"[^\n]*", marks=("=", "")),
        ),
        literals=(_here_document("<<~?", _UPPER_WORD), _STRING, _SINGLE_QUOTED),
    ),
    "PowerShell": Notation(
        comments=(_block("<#", "#>"), _HASH),
        literals=('@"' + _until('\n"@'), "@'" + _until("\n'@"), r'"[^"\n]*+"?', r"'[^'\n]*+'?"),
        directives=(r"#[Rr]equires -[^\n]*",),
    ),
    "Python": Notation(
        comments=(_HASH,),
        literals=(*_TRIPLES, *_F_STRINGS, _STRING, _SINGLE_QUOTED),
        docstring=_PYTHON_DOCSTRING,
    ),
    "Roff": Notation(tuple(CommentRule(start + r'\\"') for start in (r"\.", "'", ""))),
    "Ruby": Notation(
        comments=(
            _HASH,
            CommentRule(_in_first_column("=") + "begin", _until("\n=end") + r"[^\n]*", marks=("=begin", "")),
        ),
        literals=(_RUBY_HERE_DOCUMENT, _HASH_STRING, _SINGLE_QUOTED),
    ),
    "Rust": Notation(
        comments=_NESTING_C_COMMENTS,
        literals=(
            r'"(?<=r")[^"]*+"?',
            r'#(?<=r#)(?P<end>#*+)".*?(?:"#(?P=end)|\Z)',
            _STRING_OF_LINES,
            _CHARACTER,
        ),
    ),
    "SQL": Notation(
        comments=(_DASHES, _C_BLOCK), literals=(r"'[^'\n]*+'?",), directives=(r"/\*[!+]" + _until("*/"),)
    ),
    "Scala": Notation(
        comments=_NESTING_C_COMMENTS,
        literals=(_RAW_TRIPLE_QUOTED, r'"(?<=\w")' + _interpolating('"', "${"), _STRING, _CHARACTER),
        directives=(r"//> using [^\n]*",),
    ),
    "Scheme": Notation(
        comments=(CommentRule(";"), _block("#|", "|#", _DEPTH)), literals=(r"\\.", _STRING_OF_LINES)
    ),
    "Shell": Notation(
        comments=(CommentRule(r"#(?<![^\s;]#)"),),
        literals=(
            r"\\.",
            '"' + _interpolating('"', "$(", spans_lines=True),
            r"'[^']*+'?",
            _here_document(r"<<(?<![<\d]<<)-?[ ]*", r"[A-Za-z_]\w*+(?![ ]*\))"),
        ),
    ),
    "Swift": Notation(
        comments=_NESTING_C_COMMENTS,
        literals=(_TRIPLE_QUOTED, '"' + _interpolating('"', "\\(")),
        directives=(r"//[ ]*swift-tools-version[^\n]*",),
    ),
}

# More languages, by one that writes comments alike.
_WRITTEN_LIKE = {
    "Java": "ANTLR, Apex, Ballerina, Bicep, Cairo, Chapel, CUE, Dafny, GDShader, Metal, Move, OpenCL, "
    "OpenSCAD, Prisma, ReScript, Reason, Squirrel, Typst, WGSL, Yacc, Lex, JSON with Comments, JSON5",
    "Makefile": "Awk, BitBake, EditorConfig, Gentoo Ebuild, Gettext Catalog, Git Attributes, Ignore List, "
    "Java Properties, Just, Nginx, Nushell, Open Policy Agent, Puppet, RobotFramework, YAML, jq, sed",
    "Python": "Cython, Mojo, Snakemake, Starlark, Vyper",
    "Lua": "Luau",
    "Scheme": "Clojure, Common Lisp, Emacs Lisp, Fennel, Racket",
    "SQL": "PLSQL, PLpgSQL",
}
_NOTATIONS |= {
    language: _NOTATIONS[model] for model, names in _WRITTEN_LIKE.items() for language in names.split(", ")
}

# What the languages of `comment_marks` have beyond their pairs of quotes.
_MORE_LITERALS = {
    "CoffeeScript": (*_TRIPLES, _HASH_STRING),
    "Crystal": (_here_document("<<-", r"\w+"), _HASH_STRING),
    "HCL": (_here_document("<<-?", r"[A-Za-z_][\w-]*+"), _DOLLAR_STRING),
    "Jsonnet": (r"\|\|\|" + _until("|||"),),
    "Nix": (r"''(?:[^']++|''[$'\\]|'(?!'))*+(?:'')?", '"' + _interpolating('"', "${", spans_lines=True)),
}


@cache
def notation_of(language: str) -> Notation | None:
    """None for a language without comments, or an unknown one."""
    if language in MARKS:
        return _from_marks(MARKS[language], _MORE_LITERALS.get(language, ()))
    return _NOTATIONS.get(language)


def _from_marks(marks: CommentMarks, more_literals: tuple[str, ...]) -> Notation:
    depth = _DEPTH if marks.nests else 1
    comments = [_block(opening, closing, depth) for opening, closing in marks.block]
    for opening in marks.line:
        word_end = r"\b" if opening[-1].isalpha() else ""  # `REM` opens a comment, and `REMOVE` does not.
        comments.append(CommentRule(re.escape(opening) + word_end))
    literals = [_triple_quoted(quote[0]) if len(quote) == 3 else _quoted(quote) for quote in marks.quotes]
    return Notation(comments=tuple(comments), literals=(*more_literals, *literals))
