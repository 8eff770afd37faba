import sys

import pytest

import repomine as rm
from repomine.code.syntax import GRAMMARS, _grammar
from repomine.studies import syntax
from tests.repos import Repository

PRINTS = '(call function: (identifier) @_name (#match? @_name "^print$")) @print (lambda) @lambda'
SOURCES = {
    "C": ("a.h", "int f(void);"),
    "C#": ("a.cs", "class A { int P { get; } }"),
    "C++": ("a.cpp", "template <class T> T f();"),
    "Go": ("a.go", "package a\n"),
    "Java": ("A.java", "class A {}"),
    "JavaScript": ("a.jsx", "const a = <b/>;"),
    "Kotlin": ("a.kt", "fun f() = 1\n"),
    "PHP": ("a.php", "<p><?php echo $a; ?></p>"),
    "Python": ("A.PY", "\ufeffdef f(): pass"),
    "Ruby": ("a.rb", "def f; end"),
    "Rust": ("a.rs", "fn f() {}"),
    "Scala": ("a.scala", "object A"),
    "Shell": ("a.sh", "echo $a"),
    "Swift": ("a.swift", "func f() {}"),
    "TypeScript": ("a.ts", "const a = <number>b;"),
}


def test_matches_over_history(tmp_path, mine):
    repo = Repository(tmp_path / "repo")
    repo.commit({"a.py": "# print(1)\nprinter(1)\n", "a.js": "print(1)"})
    repo.commit(
        {"a.py": b"x = '\xe9'\nif x:\n  print(lambda: 1,\n 2)\n", "b.py": "print(1)\ndef (", "c.py": "\0"}
    )
    (tmp_path / "query.scm").write_text(PRINTS)
    tables = mine(syntax.study(rm.repos(repo), "python", str(tmp_path / "query.scm"), "commit", matches=True))
    counts = [(row["capture"], row["matches"]) for row in tables["syntax"]]
    assert counts == [(None, 0), ("lambda", 1), ("print", 2)]
    columns = ("path", "capture", "line", "column", "end_line", "text", "syntax_errors")
    assert [tuple(row[name] for name in columns) for row in tables["matches"]] == [
        ("a.py", "print", 3, 3, 4, "print(lambda: 1,\n 2)", False),
        ("a.py", "lambda", 3, 9, 3, "lambda: 1", False),
        ("b.py", "print", 1, 1, 1, "print(1)", True),
    ]
    assert [row["path"] for row in tables["failures"]] == ["c.py"]


@pytest.mark.parametrize("language", GRAMMARS)
def test_each_grammar_parses_its_language(language):
    found = list(syntax.captures(rm.Query(language, "(_) @node"), rm.Blob(*SOURCES[language])))
    assert len(found) > 1
    assert not found[0].syntax_errors


@pytest.mark.parametrize(
    ("predicate", "expected"),
    [
        ('#match? @a "^[[:upper:]]+$"', "AB"),
        ('#not-match? @a "[[:digit:]_]"', "AB Éa ab"),
        (r'#match? @a "^\\p{Lu}"', "AB Éa"),
        ('#match? @a "^[a-z&&[^a]]"', "b_1"),
        (r'#match? @a "\\x{c9}a\\z"', "Éa"),
        ('.match? @a "^a(?i)B"', "ab"),
        ("#eq? @a ab", "ab"),
        ('#not-eq? @a "Éa"', "AB ab b_1"),
        ('#any-of? @a "AB" "ab" ; "b_1" )\n', "AB ab"),
        ('#not-any-of? @a "AB" "ab"', "Éa b_1"),
        ('#not-eq? @a "(#is? \\" ;"', "AB Éa ab b_1"),
        ('#set! kind "name"', "AB Éa ab b_1"),
    ],
)
def test_predicates_mean_what_they_mean_to_tree_sitter(predicate, expected):
    query = rm.Query("python", f"; é (#is? a)\n(lambda) @other ((identifier) @a ({predicate})) (call) @other")
    found = syntax.captures(query, rm.Blob("a.py", "AB, Éa, ab, b_1"))
    assert " ".join(capture.text for capture in found) == expected


@pytest.mark.parametrize(
    ("pattern", "lines"),
    [
        ('(list (integer)* @_n (#eq? @_n "1"))', [1, 3]),
        ('(list (integer)* @_n (#any-eq? @_n "1"))', [1]),
        ('(list ((integer) @_n ","?)+ (#any-match? @_n "3"))', [2]),
        ('(list ((integer) @_n ","?)+ (#match? @_n "3"))', []),
        ('(list ((integer) @_n ","?)+ (#any-not-eq? @_n "2"))', [1, 2]),
        ("(pair key: (_) @_k value: (_) @_v (#eq? @_k @_v))", [4]),
        ("(pair key: (_) @_k value: (_) @_v (#not-eq? @_k @_v))", [5]),
    ],
)
def test_predicates_on_several_nodes(pattern, lines):
    file = rm.Blob("a.py", "[1]\n[2, 3]\n[]\n{a: a}\n{a: b}")
    assert [found.line for found in syntax.captures(rm.Query("python", f"{pattern} @all"), file)] == lines


def test_typescript_with_and_without_jsx():
    file = rm.Blob("a.tsx", "const a: number = <b/>;")
    for text in ("(type_annotation) @type", "(jsx_self_closing_element) @tag"):
        (found,) = syntax.captures(rm.Query("typescript", text), file)
        assert not found.syntax_errors
    assert rm.Blob("a.txt", "text").syntax is None


def test_a_pattern_for_one_dialect_does_not_cost_the_others_their_files(tmp_path, mine):
    repo = Repository(tmp_path / "repo")
    repo.commit({"a.tsx": "const a: number = <b/>;", "b.ts": "const a: number = <number>b;"})
    for name, pattern in {"tag": "(jsx_self_closing_element)", "cast": "(type_assertion)"}.items():
        query = f"{pattern} @{name} (type_annotation) @type"
        tables = mine(syntax.study(rm.repos(repo), "typescript", query, "tip"), name)
        assert {row["capture"]: row["matches"] for row in tables["syntax"]} == {name: 1, "type": 2}
        assert not tables["failures"]


@pytest.mark.parametrize(
    ("language", "text", "cause"),
    [
        ("cobol", "(a) @a", "no grammar for 'cobol'; there are C, "),
        ("python", "(method) @a", "Invalid node type.*method"),
        ("python", "(call)", "captures nothing"),
        ("python", '((call) @a (#lua-match? @a "b"))', "#lua-match"),
        ("python", "((identifier) @a (#is-not? local))", "#is-not"),
        ("python", '((identifier) @a (#is? @a "local"))', r"#is\?"),
        ("python", '((comment) @a (#strip! @a "#"))', "#strip!"),
        ("python", '((call) @a ( ; why\n #contains? @a "b"))', "#contains"),
        ("python", '(identifier) @a (#eq? @a "b")', "outside the pattern"),
        ("python", "(call) @a ((identifier) @b (#eq? @b @a))", "@a .*outside the pattern"),
        ("python", "((call) @a (#eq? @a))", "takes a capture and"),
        ("python", "((call) @a (#match? @a @a))", "takes a capture and"),
        ("python", '((call) @a (#any-of? "b" @a))', "takes a capture and"),
        ("python", '((call) @a (#match? @a "(?!b)"))', "look-around"),
        ("python", '((call) @a (#match? @a "("))', "unclosed group"),
        ("python", "absent.scm", "cannot read the query file"),
    ],
)
def test_a_wrong_query_is_refused_before_the_run(language, text, cause):
    with pytest.raises(rm.UsageError, match=cause):
        syntax.study(rm.repos(), language, text)


def test_a_missing_extra_names_the_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "tree_sitter_c", None)
    _grammar.cache_clear()
    with pytest.raises(rm.UsageError, match=r"pip install 'repomine\[syntax\]'"):
        _ = rm.Blob("a.c", "").syntax
