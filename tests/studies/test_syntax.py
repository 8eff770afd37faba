import sys

import pytest

import repomine as rm
from repomine.studies import syntax
from repomine.workflow.syntax import GRAMMARS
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
    assert [tuple(row.values())[3:] for row in tables["matches"]] == [
        ("a.py", "print", 3, 3, 4, "print(lambda: 1,\n 2)", False),
        ("a.py", "lambda", 3, 9, 3, "lambda: 1", False),
        ("b.py", "print", 1, 1, 1, "print(1)", True),
    ]
    assert not tables["failures"]


@pytest.mark.parametrize("language", GRAMMARS)
def test_each_grammar_parses_its_language(language):
    found = list(syntax.captures(rm.Query(language, "(_) @node"), rm.Blob(*SOURCES[language])))
    assert len(found) > 1 and not found[0].syntax_errors


def test_typescript_with_and_without_jsx():
    file = rm.Blob("a.tsx", "const a: number = <b/>;")
    for text in ("(type_annotation) @type", "(jsx_self_closing_element) @tag"):
        (found,) = syntax.captures(rm.Query("typescript", text), file)
        assert not found.syntax_errors
    assert rm.Blob("a.txt", "text").syntax is None


@pytest.mark.parametrize(
    ("language", "text", "cause"),
    [
        ("cobol", "(a) @a", "no grammar for 'cobol'; there are C, "),
        ("python", "(method) @a", "Invalid node type.*method"),
        ("python", "(call)", "captures nothing"),
        ("python", '((call) @a (#lua-match? @a "b"))', "#lua-match"),
        ("python", "absent.scm", "cannot read the query file"),
    ],
)
def test_a_wrong_query_is_refused_before_the_run(language, text, cause):
    with pytest.raises(rm.UsageError, match=cause):
        syntax.study(rm.repos(), language, text)


def test_a_missing_extra_names_the_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "tree_sitter", None)
    with pytest.raises(rm.UsageError, match=r"pip install 'repomine\[syntax\]'"):
        _ = rm.Blob("a.py", "").syntax
