import subprocess
import sys
from collections import Counter

import pytest
from identify.extensions import EXTENSIONS, NAMES
from pygments.lexers import get_all_lexers

import repomine as rm
from repomine.code import language_names, rare_languages
from repomine.code.languages import globs_of, language_of

LICENCE = "/*\n" + " * Permission is granted.\n" * 60 + " */\n"
MOST_USED = {
    "Assembly": "a.s a.asm",
    "Batchfile": "a.bat",
    "C": "a.c a.h",
    "C#": "a.cs",
    "C++": "a.cpp a.hxx",
    "CMake": "CMakeLists.txt a.cmake",
    "CSS": "a.css",
    "Clojure": "a.clj",
    "CoffeeScript": "a.coffee",
    "Dart": "a.dart",
    "Dockerfile": "Dockerfile Dockerfile.dev",
    "Elixir": "a.ex a.exs",
    "Erlang": "a.erl",
    "Go": "a.go",
    "Groovy": "a.groovy Jenkinsfile",
    "HCL": "a.tf",
    "HTML": "a.html",
    "Haskell": "a.hs",
    "Java": "a.java",
    "JavaScript": "a.js a.cjs",
    "Julia": "a.jl",
    "Kotlin": "a.kt",
    "Lua": "a.lua",
    "Makefile": "Makefile Makefile.am a.mk",
    "Nix": "a.nix",
    "OCaml": "a.ml",
    "Objective-C": "a.m",
    "PHP": "a.php",
    "Perl": "a.pl a.t",
    "PowerShell": "a.ps1",
    "Python": "a.py SConstruct",
    "R": "a.R",
    "Ruby": "a.rb Gemfile",
    "Rust": "a.rs",
    "SCSS": "a.scss",
    "SQL": "a.sql",
    "Scala": "a.scala a.sbt",
    "Shell": "a.sh a.zsh .bashrc",
    "Swift": "a.swift",
    "TypeScript": "a.ts a.mts",
}


@pytest.mark.parametrize(
    ("name", "content", "language", "is_source"),
    [
        ("A.PY", "", "Python", True),
        ("a.rs", "", "Rust", True),
        ("a.h", "int a;\n", "C", True),
        ("a.h", LICENCE + "namespace a {\n}\n", "C++", True),
        ("a.h", "@interface A\n@end\n", "Objective-C", True),
        ("a.m", "function y = f(x)\n% doubles\nend\n", "MATLAB", True),
        ("a.m", LICENCE + '#import "a.h"\n', "Objective-C", True),
        ("a.pl", "%opt = (a => 1);\n", "Perl", True),
        ("a.pl", "a(X) :- b(X).\n", "Prolog", True),
        ("a.ts", '<?xml version="1.0"?>\n<TS/>\n', "XML", False),
        ("tool", "#!/usr/bin/env python3\n", "Python", True),
        ("tool", "#! /usr/bin/python3.12 -u\r\n", "Python", True),
        ("tool", "#!/usr/bin/env -S A=1 node --harmony\n", "JavaScript", True),
        ("tool", "#!/usr/bin/env Rscript\n", "R", True),
        ("tool", "#!/bin/sh # it's é\n", "Shell", True),
        ("tool", "#!\n", "Other", False),
        ("install", "#!/bin/sh\n", "Shell", True),
        ("INSTALL", "Run make.\n", "Text", False),
        ("a.t", "#!/bin/sh\n", "Shell", True),
        ("a.v", "module a;\nendmodule\n", "Verilog", True),
        ("a.v", "Require Import A.\n", "Rocq Prover", True),
        ("a.app.src", "{application, a, []}.\n", "Erlang", True),
        ("a.inc", "<?php\n", "PHP", True),
        ("a.cls", "public class A {}\n", "Apex", True),
        ("a.cls", "\\ProvidesClass{a}\n", "TeX", False),
        ("config.h.in", "#undef A\n", "C", True),
        ("Cargo.lock", "", "TOML", False),
        ("a.csproj", "", "XML", False),
        ("a.unknown", '<?xml version="1.0"?>\n', "XML", False),
        ("a.mo", "\x12\0\0\0", "Other", False),
        ("a.inc", "\1\0\0\0<?php", "Other", False),
        ("Rakefile", "", "Ruby", True),
        ("a.nu", "export def main [] {\n}\n", "Nushell", True),
        ("a.zig", "", "Zig", True),
        ("a.vb", "", "Visual Basic", True),
        ("a.vue", "", "Vue", True),
        ("ls.1", ".TH LS 1\n", "Roff", False),
        ("CHANGES.md", "", "Markdown", False),
        ("a.csv", "a,b\n", "CSV", False),
        ("a.pike", "", "Pike", True),
        ("A.PRG", "", "xBase", True),
        ("a.ttl", "", "Turtle", False),
        ("Caddyfile", "", "Caddyfile", False),
        ("Makefile.frag", "", "Makefile", True),
        ("a.bb", "(ns a)\n", "Clojure", True),
        ("README.es", "Hola.\n", "Text", False),
        ("notes.be", "a\n", "Other", False),
        ("exports.def", "EXPORTS\n", "Other", False),
        ("a.sig", "a\n", "Other", False),
        ("notes", "a\n", "Other", False),
        ("a.png", "\0", "Other", False),
    ],
)
def test_a_name_and_the_first_bytes_tell_the_language(name, content, language, is_source):
    file = rm.Blob(name, content)
    assert (file.language, file.is_source) == (language, is_source)


@pytest.mark.parametrize(("language", "names"), MOST_USED.items())
def test_the_most_used_languages_have_linguists_names(language, names):
    for name in names.split():
        file = rm.Blob(name, "")
        assert (file.language, file.is_source) == (language, True), name


def test_no_ending_or_name_is_given_to_two_languages():
    tables = (
        language_names.COMMON_SOURCE,
        language_names.COMMON_PROSE_AND_DATA,
        language_names.SOURCE,
        language_names.PROSE_AND_DATA,
    )
    for group in (tables, [language_names.FILES]):
        words = Counter(word for table in group for words in table.values() for word in words.split())
        assert [word for word, count in words.items() if count > 1] == []


def test_every_listed_language_can_be_found():
    """Many have no ending of ours, and so depend on a tag of the library's."""
    names = [f"a.{ending}" for ending in EXTENSIONS] + list(NAMES)
    found = {rm.Blob(name, "").language for name in names} | set(language_names.FILES)
    found.update(language for signs in language_names.SIGNS.values() for language in signs)
    listed = language_names.SOURCE | language_names.PROSE_AND_DATA
    assert {language for language, endings in listed.items() if not endings} <= found


@pytest.mark.parametrize(
    ("language", "ending"), [("C++", "h"), ("C++", "hxx"), ("C", "h.in"), ("Ruby", "jbuilder"), ("Go", "go")]
)
def test_the_globs_of_a_language_cover_each_source_of_endings(language, ending):
    assert set(rm.extensions(ending)) <= set(globs_of(language))


def test_every_rare_language_can_be_found():
    names = [glob.replace("*", "a") for _, _, globs, _ in get_all_lexers(plugins=False) for glob in globs]
    found = {rm.Blob(name, "").language for name in names}
    assert set(rare_languages.SOURCE | rare_languages.PROSE_AND_DATA) <= found


def test_a_common_name_needs_neither_content_nor_a_library():
    assert language_of("a.py", pytest.fail) == "Python"
    script = "import sys, repomine as rm; rm.Blob('a.h', '').unreadable; rm.Blob('a.py', '').line_kinds; "
    script += "assert not {'identify', 'pygments'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
