import random
from collections import Counter
from types import SimpleNamespace

import pytest

import repomine as rm
from repomine.code import language_names
from repomine.code.comment_marks import MARKS
from repomine.code.comments import code_lines, line_kinds

# A line that starts with + is code, one with = is a docstring, and one with - is neither.
CASES = {
    "a.c": [
        "+#define N 9",
        "+#include <a.h>",
        "+*p = 0;",
        "-/* a",
        "-b = 1;",
        "- * c */",
        "+x; // d",
        "-// e",
    ],
    "a.py": ["+#!/bin/python", "-# a", "-  ", '="""doc', "=# in a string", '="""', "+*a, b = c", "+x  # d"],
    "a.js": ["+s = `", "+// in a template", "+`;", "-// a", "+/* b */ c()", "+r = /\\/*/;", "+d()"],
    "a.rs": ["-/// doc", "+#[derive(A)]", "-/* a /* nested */", "-still */", "+struct S;"],
    "a.java": ["-/**", "- * doc", "- */", '+String s = "/*";', "+int a"],
    "a.cpp": ['+s = R"x(', '+// )" in a string', '+)x";', "+n = 1'000; c = '\"';", "-// a"],
    "a.cs": ['+s = @"\\', '+// ""in a string', '+";', "-/// a"],
    "a.go": ["+s := `\\", "+// in a string", "+`", "-// a"],
    "a.kt": ['+s = """\\', "+// in a string", '+"""', "-/* a /* b */", "-c */"],
    "a.ts": ["+s = `${f(`/*`)}`;", "+a = b / c; /* d", "-e */", "+r = /[/*'`]/;", "-// f"],
    "b.rs": ["+fn f<'a>(s: &'a str) {", "-// it's", '+r#"a"', "+// in a string", "+\"#; '\"';", "-// a"],
    "a.php": ["+<?php", "-/** doc */", "-# a", "+echo 1;"],
    "a.sh": ["+cat <<END", "+# in a document", "+END", "-# a"],
    "a.rb": ["-=begin", "-a", "-=end", "+b = 1"],
    "a.sql": ["--- a", "+SELECT 1"],
    "a.html": ["-<!-- a", "-b -->", "+<p>c</p>"],
    "b.py": ["+def f():", '=    r"""a \\""" b', '=    """  # c', '+    x = """', "+    # d", '+    """'],
    "c.py": ["+f(", '+    """', "+    a", '+    """', "+)", "='''b'''", "+'c'", "-# it's"],
    "b.c": ['+s = "a\\', "+// in a string\\", '+";', "-/*/ a", "-*/", "+b;"],
    "b.go": ["+//go:build linux", "-// go: on", "+/*", "+#include <a.h>", "+*/", '+import "C"', "-/* a */"],
    "a.tsx": ["+a = <b>/*</b>;", "+c = <p>", "+  image/* files", "+</p>;", "+// @ts-ignore", "-// d"],
    "a.pl": ["-# a", "+%opt = ($#b);", "+print <l/*.pm>;", "+<<'E';", "+# c", "+E", "-=pod", "-d", "-=cut"],
    "b.php": ["+# text", "+<?php", "+#[A]", "-// a", "+?>", "+// text"],
    "b.sh": ["+echo $# $((1<<n)) \\'", "-# it's", "+a='", "+# b", "+'"],
    "a.hs": ["+{-# LANGUAGE A #-}", "-{- a {- b -}", "-c -}", "+--> d", "--- e"],
    "a.lua": ["---[=[ a ]]", "-b ]=]", "+s = [[", "+-- c", "+]]"],
    "a.f": ["-C     a", "+      CALL B", "+!$OMP END"],
    "a.ex": ['=@doc """', "=a", '="""', "-# b", "+def c"],
    "a.css": ["+a { b: url(//c/*.png) }", "+d {}", "-/* e */"],
    "a.erl": ["-% a", '+b("%").'],
    "a.ml": ["-(* a", "-b *)", "+let c = 1"],
    "a.abap": ["-* a", "+b = c", "+  * d.", '-" e'],
    "a.proto": ["-/* a", "-b */", '+c = "/*";', "+d"],
    "a.tf": ["+a = <<-EOT", "+rm /tmp/*", "+# b", "+EOT", '+c = "${f("d/*")}"', "+e = 1", "-# f"],
    "a.nix": ["+a = ''", "+rm /tmp/* ''${b}", "+# c", "+'';", '+d = "${f "/*"}";', "+e = 1;", "-# f"],
    "b.kt": ['+a = "${f("b/*") { "${g("/*")}" }}"', "+c()", '+d = "${\'"\'}" /* e', "-f */"],
    "a.groovy": ['+a = "${f("b/*")}"', "+c()"],
    "a.dart": ["+a = '${f('b/*')}';", "+c(r'${'); /* d", "-e */"],
    "b.cs": ['+a = $"{{{f("b/*")}";', '+c("{"); /* d', "-e */"],
    "a.scala": ['+a = s"${f("b/*")}"', '+c("${") /* d', "-e */"],
    "a.swift": ['+a = "\\(f("b/*"))"', "+c()"],
    "b.rb": ["+a = <<~sql", "+# b", "+sql", "-# c"],
    "a.md": ["+# Title", "-", "+* item"],
    "a.unknown": ["+# a", "+// b", "-\t"],
}
MARK_OF_KIND = {"code": "+", "docstring": "=", "comment": "-", "blank": "-"}


@pytest.mark.parametrize("line_break", ["\n", "\r\n"])
@pytest.mark.parametrize("name", CASES)
def test_only_comments_and_blank_lines_are_skipped(name, line_break):
    marks = [line[0] for line in CASES[name]]
    lines = {number: line[1:] for number, line in enumerate(CASES[name], 1)}
    file = rm.Blob(name, line_break.join(lines.values()))
    assert [MARK_OF_KIND[kind] for kind in file.line_kinds] == marks

    expected = [number for number, mark in enumerate(marks, 1) if mark != "-"]
    assert code_lines(file, lines) == expected
    asked_one_by_one = [number for number, line in lines.items() if code_lines(file, {number: line})]
    assert asked_one_by_one == expected


@pytest.mark.parametrize("ending", sorted({name.partition(".")[2] for name in CASES}))
def test_a_few_lines_are_judged_as_in_the_whole_file(ending):
    name = f"a.{ending}"
    chance = random.Random(name)
    pieces = [word for lines in CASES.values() for line in lines for word in line[1:].split()]
    pieces += ["\n", " ", "\n", "/*", "*/", "\n#", "\r"] * 30
    for _ in range(100):
        file = rm.Blob(name, "".join(chance.choices(pieces, k=60)))
        kinds = dict(enumerate(file.line_kinds, 1))
        assert len(kinds) == file.lines
        assert Counter(kinds.values()) == Counter(file.line_counts)

        lines = dict(enumerate(file.text.split("\n"), 1))
        asked = {number: lines[number] for number in kinds if chance.random() < 0.3}
        expected = [number for number in asked if kinds[number] in ("code", "docstring")]
        assert code_lines(file, asked) == expected


@pytest.mark.parametrize(
    ("name", "source", "expected"),
    [
        (
            "a.c",
            "/* a\r\n b */ /* c */\r\nx; // d\r\n",
            [(1, 2, "/* a\r\n b */", False), (2, 2, "/* c */", False), (3, 3, "// d", True)],
        ),
        (
            "a.py",
            '#!/bin/python\n"""# a\n"""  # b\nf"{c["#"]}"\n  # é',
            [(3, 3, "# b", True), (5, 5, "# é", False)],
        ),
        ("a.rb", 'a "#{b("#")}" # c\n', [(1, 1, "# c", True)]),
        ("a.sh", 'a "$(b " #")" # c\n', [(1, 1, "# c", True)]),
        ("a.md", "# Title\n", []),
        ("a.c", "\0// a\n", []),
    ],
)
def test_each_comment_is_listed(name, source, expected):
    assert rm.Blob(name, source).comments == [rm.CodeComment(*comment) for comment in expected]


def test_a_long_run_of_code_ends_in_the_right_place():
    """One match takes at most 999 tokens, and each of these lines has two."""
    for line_count in range(490, 510):
        file = rm.Blob("a.go", '"a"\n' * line_count + "//go:a\n// b\n")
        assert file.line_kinds[-2:] == ["code", "comment"]


def file_in(language, text):
    return SimpleNamespace(language=language, data=text.encode())


@pytest.mark.parametrize("language", MARKS)
def test_each_mark_makes_a_comment(language):
    comments = [f"{opening} a" for opening in MARKS[language].line]
    comments += [f"{opening} a\nb {closing}" for opening, closing in MARKS[language].block]
    for comment in comments:
        *inside, after = line_kinds(file_in(language, f"{comment}\nx\n"))
        assert (set(inside), after) == ({"comment"}, "code"), comment


def test_a_file_in_any_language_can_be_read():
    for language in language_names.SOURCE | language_names.PROSE_AND_DATA:
        assert line_kinds(file_in(language, "x\n\n")) == ["code", "blank"], language


def test_lines_are_counted_as_git_counts_them():
    file = rm.Blob("a.c", "\ufeff\n\nint a;\rint b;\f\n// c\nint d;\n")
    assert code_lines(file, {4: "// c", 5: "int d;"}) == [5]


@pytest.mark.parametrize("ending", ["c", "cs", "go", "js", "kt", "py", "rs", "sh", "pl", "php", "lua"])
def test_what_never_ends_is_read_once(ending):
    """A pattern that searched on from each of these would not finish."""
    openings = [
        "/* ",
        '\\"',
        '"""\\',
        "`${",
        "`${{",
        "=/[",
        'R"(',
        ' r#"',
        '"${',
        '"$(',
        '$"{',
        'f"{',
        "'\\",
        "a/*",
        "<<A\n",
        "[=",
        ">",
    ]
    for opening in openings:
        file = rm.Blob(f"a.{ending}", "x<?\n" + opening * 30_000)
        assert file.line_kinds[0] == "code"
