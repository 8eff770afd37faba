"""The languages for which a few marks tell the comments well enough. Most are as tokei records them."""

from collections.abc import Sequence
from typing import NamedTuple


class CommentMarks(NamedTuple):
    line: Sequence[str] = ()
    """What opens a comment that ends with its line."""
    block: Sequence[tuple[str, str]] = ()
    """What opens and closes a comment that can span lines."""
    nests: bool = False
    quotes: Sequence[str] = ()
    """What opens and closes a string. Triple quotes come first, since they begin like single ones."""


_AS_IN_C = [("/*", "*/")]
_DOUBLE = ['"']
_EITHER = ['"', "'"]

MARKS = {
    "ABNF": CommentMarks(line=[";"]),
    "ASN.1": CommentMarks(line=["--"], block=_AS_IN_C, quotes=_EITHER),
    "ASP.NET": CommentMarks(block=[("<!--", "-->"), ("<%--", "--%>")]),
    "ActionScript": CommentMarks(line=["//"], block=_AS_IN_C, quotes=_DOUBLE),
    "Ada": CommentMarks(line=["--"]),
    "Agda": CommentMarks(line=["--"], block=[("{-", "-}")], nests=True),
    "Alloy": CommentMarks(line=["--", "//"], block=_AS_IN_C),
    "AsciiDoc": CommentMarks(line=["//"], block=[("////", "////")]),
    "AutoHotkey": CommentMarks(line=[";"], block=_AS_IN_C),
    "Brightscript": CommentMarks(line=["'", "REM"], quotes=_DOUBLE),
    "COBOL": CommentMarks(line=["*"]),
    "Ceylon": CommentMarks(line=["//"], block=_AS_IN_C, quotes=['"""', '"']),
    "CodeQL": CommentMarks(line=["//"], block=_AS_IN_C, quotes=_DOUBLE),
    "CoffeeScript": CommentMarks(line=["#"], block=[("###", "###")], quotes=_EITHER),
    "ColdFusion": CommentMarks(block=[("<!---", "--->")], quotes=_EITHER),
    "Crystal": CommentMarks(line=["#"], quotes=_EITHER),
    "Dhall": CommentMarks(line=["--"], block=[("{-", "-}")], nests=True, quotes=_DOUBLE),
    "Elm": CommentMarks(line=["--"], block=[("{-", "-}")], nests=True),
    "Elvish": CommentMarks(line=["#"], quotes=_EITHER),
    "Erlang": CommentMarks(line=["%"]),
    "F*": CommentMarks(line=["//"], block=[("(*", "*)")], quotes=_DOUBLE),
    "Forth": CommentMarks(line=["\\"], block=[("( ", ")")]),
    "FreeMarker": CommentMarks(block=[("<#--", "-->")]),
    "Futhark": CommentMarks(line=["--"]),
    "GDScript": CommentMarks(line=["#"], quotes=['"""', '"', "'"]),
    "GLSL": CommentMarks(line=["//"], block=_AS_IN_C, quotes=_DOUBLE),
    "Gherkin": CommentMarks(line=["#"]),
    "Gleam": CommentMarks(line=["//"], quotes=_DOUBLE),
    "GraphQL": CommentMarks(line=["#"], quotes=['"""', '"']),
    "HCL": CommentMarks(line=["#", "//"], block=_AS_IN_C, quotes=_DOUBLE),
    "HLSL": CommentMarks(line=["//"], block=_AS_IN_C, quotes=_DOUBLE),
    "HTML+ERB": CommentMarks(block=[("<!--", "-->")], quotes=_EITHER),
    "HTML+Razor": CommentMarks(block=[("<!--", "-->"), ("@*", "*@")]),
    "Handlebars": CommentMarks(block=[("<!--", "-->"), ("{{!", "}}")], quotes=_EITHER),
    "Haxe": CommentMarks(line=["//"], block=_AS_IN_C, quotes=_EITHER),
    "INI": CommentMarks(line=[";", "#"]),
    "Idris": CommentMarks(line=["--"], block=[("{-", "-}")], nests=True, quotes=['"""', '"']),
    "Isabelle": CommentMarks(
        line=["--"], block=[("{*", "*}"), ("(*", "*)"), ("\u2039", "\u203a"), ("\\<open>", "\\<close>")]
    ),
    "Jsonnet": CommentMarks(line=["//", "#"], block=_AS_IN_C, quotes=_EITHER),
    "LLVM": CommentMarks(line=[";"], quotes=_EITHER),
    "Lean 4": CommentMarks(line=["--"], block=[("/-", "-/")], nests=True),
    "Linker Script": CommentMarks(line=["//"], block=_AS_IN_C, quotes=_DOUBLE),
    "Liquid": CommentMarks(block=[("<!--", "-->"), ("{% comment %}", "{% endcomment %}")], quotes=_EITHER),
    "LiveScript": CommentMarks(line=["#"], block=_AS_IN_C, quotes=_EITHER),
    "Logtalk": CommentMarks(line=["%"], block=_AS_IN_C, quotes=_DOUBLE),
    "Meson": CommentMarks(line=["#"], quotes=["'''", "'"]),
    "MoonScript": CommentMarks(line=["--"], quotes=_EITHER),
    "Mustache": CommentMarks(block=[("{{!", "}}")], quotes=_EITHER),
    "Nim": CommentMarks(line=["#"], quotes=['"""', '"']),
    "Nix": CommentMarks(line=["#"], block=_AS_IN_C, quotes=_DOUBLE),
    "OCaml": CommentMarks(block=[("(*", "*)")], quotes=_DOUBLE),
    "Odin": CommentMarks(line=["//"], block=_AS_IN_C, quotes=_EITHER),
    "Org": CommentMarks(line=["# "]),
    "Pony": CommentMarks(line=["//"], block=_AS_IN_C, quotes=['"""', '"']),
    "PostCSS": CommentMarks(line=["//"], block=_AS_IN_C, quotes=_EITHER),
    "Processing": CommentMarks(line=["//"], block=_AS_IN_C, quotes=_DOUBLE),
    "Prolog": CommentMarks(line=["%"], block=_AS_IN_C, quotes=_DOUBLE),
    "Protocol Buffer": CommentMarks(line=["//"], block=_AS_IN_C, quotes=_EITHER),
    "Pug": CommentMarks(line=["//"]),
    "PureScript": CommentMarks(line=["--"], block=[("{-", "-}")], nests=True),
    "QML": CommentMarks(line=["//"], block=_AS_IN_C, quotes=_EITHER),
    "R": CommentMarks(line=["#"]),
    "RPM Spec": CommentMarks(line=["#"]),
    "Raku": CommentMarks(line=["#"], block=[("=begin", "=end")], quotes=_EITHER),
    "Ren'Py": CommentMarks(line=["#"], quotes=['"', "'", "`"]),
    "Rocq Prover": CommentMarks(block=[("(*", "*)")], quotes=_DOUBLE),
    "SWIG": CommentMarks(line=["//"], block=_AS_IN_C, nests=True, quotes=_DOUBLE),
    "Solidity": CommentMarks(line=["//"], block=_AS_IN_C, quotes=_DOUBLE),
    "Stan": CommentMarks(line=["//", "#"], block=_AS_IN_C, quotes=_DOUBLE),
    "Standard ML": CommentMarks(block=[("(*", "*)")], quotes=_DOUBLE),
    "Stylus": CommentMarks(line=["//"], block=_AS_IN_C, quotes=_EITHER),
    "SystemVerilog": CommentMarks(line=["//"], block=_AS_IN_C, quotes=_DOUBLE),
    "TOML": CommentMarks(line=["#"], quotes=['"""', "'''", '"', "'"]),
    "Tcl": CommentMarks(line=["#"], quotes=_EITHER),
    "Tcsh": CommentMarks(line=["#"]),
    "TeX": CommentMarks(line=["%"]),
    "Thrift": CommentMarks(line=["#", "//"], block=_AS_IN_C, quotes=_EITHER),
    "Twig": CommentMarks(block=[("<!--", "-->"), ("{#", "#}")], quotes=_EITHER),
    "VBA": CommentMarks(line=["'"]),
    "VBScript": CommentMarks(line=["'", "REM"]),
    "VHDL": CommentMarks(line=["--"]),
    "Vala": CommentMarks(line=["//"], block=_AS_IN_C, quotes=_DOUBLE),
    "Verilog": CommentMarks(line=["//"], block=_AS_IN_C, quotes=_DOUBLE),
    "Vim Script": CommentMarks(line=['"'], quotes=_EITHER),
    "Visual Basic": CommentMarks(line=["'"], quotes=_DOUBLE),
    "Visual Basic 6.0": CommentMarks(line=["'"]),
    "WebAssembly": CommentMarks(line=[";;"], quotes=_EITHER),
    "Wolfram Language": CommentMarks(block=[("(*", "*)")], quotes=_DOUBLE),
    "Xtend": CommentMarks(line=["//"], block=_AS_IN_C, quotes=["'''", '"', "'"]),
    "Zig": CommentMarks(line=["//"], quotes=_DOUBLE),
    "edn": CommentMarks(line=[";"]),
    "fish": CommentMarks(line=["#"], quotes=_EITHER),
}
