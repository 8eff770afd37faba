import pickle
import random
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple

import pytest

import repomine as rm
from repomine.code.functions import by_tree, reparsing, walk
from repomine.code.functions.language_tables import GRAMMARS

# For each language a file, and its functions as `name first-last complexity`.
SAMPLES = {
    "a.js": (
        "export const add = (\n  a,\n  b = 1,\n) => a ?? b;\n"
        "class A {\n  get size() { return a ? <p>Don't</p> : 2 }\n  x = () => 1\n}\n"
        "module.exports = { run: function () { items.map((x) => x && 1) } };\n"
        "it('adds', () => {\n  switch (a) { case 1: case 2: default: }\n});\n",
        'add 1-4 3; get size 6-6 2; x 7-7 1; module.exports.run 9-9 1; run.map() 9-9 2; it("adds") 10-12 3',
    ),
    "a.ts": (
        "interface I {\n  (a: A): B\n  <U>(b: U): U\n  c: C\n}\nfunction over(a: string): void;\n"
        "abstract class A {\n  @Get()\n  async m<T>(a?: T, b = 1): Promise<T> { return <T>a || b }\n"
        "  abstract z(): void\n}\n",
        "m 9-9 3",
    ),
    "a.py": (
        "class A:\n    @cache\n    def m(self):\n        def inner():\n            return 1 if a else 2\n"
        "        return [lambda: x or y for x in z]\n\n\nasync def g():\n    'Doc.'\n",
        "m 3-6 3; m.inner 4-5 2; g 9-10 1",
    ),
    "A.java": (
        "class A {\n  @Test\n  static <T> List<? extends T>\n  m() {\n    run(() -> a && b);\n"
        "    new Task() { void run() { if (a) {} } };\n  }\n  interface I { void z(); }\n}\n",
        "A::m 3-7 2; Task::run 6-6 2",
    ),
    "a.go": (
        "package a\nvar rootCmd = &Command{\n\tRun: func(c *C) {\n\t},\n}\nfunc (c *C) M() {\n"
        "\tg := func() { for {} }\n\tdefer func() {}()\n}\nfunc external()\n",
        "rootCmd.Run 3-4 1; M 6-9 1; g 7-7 2; M.defer 8-8 1",
    ),
    "a.rb": (
        "def a\n  $'\nend\ndef self.b(x)\n  x ||= ?a\n  q <<~SQL\n    def c\n  SQL\nend\n"
        "it 'adds' do\n  x if y\nend\n",
        'a 1-3 1; self.b 4-9 2; it("adds") 10-12 2',
    ),
    "a.rs": (
        "#[test]\nfn a<T>() where T: ?Sized {\n  match b()? { 1 => c(|| 1), _ => 3 }\n}\n"
        "trait T { fn z(); }\ncfg_unix! {\n  fn b() { if a {} }\n}\n",
        "a 2-4 3; b 7-7 2",
    ),
    "a.cs": (
        "record R(int A);\nclass A {\n  int P { get { return a?.b; } set; }\n  int Q => 1;\n"
        "#if X\n  void M(int? a) { int L() => 2; }\n#else\n  void N() {}\n#endif\n}\n",
        "A::P.get 3-3 2; A::Q.get 4-4 1; A::M 6-6 1; A::L 6-6 1; A::N 8-8 1",
    ),
    "a.kt": (
        "class A {\n  class B\n  private constructor(\n    internal val a: Int,\n  ) {\n"
        "    fun m() = a ?: b.map { 1 }\n"
        "  }\n  val p: Int\n    get() = 1\n}\n",
        "m 6-6 2; p.get 9-9 1",
    ),
    "a.php": (
        "<?php\nclass A {\n  #[Route]\n  function m(?int $a) { f(function () { if ($a) {} }); }\n}\n"
        "Route::get('/', function () {});\n",
        'A::m 4-4 2; get("/") 6-6 1',
    ),
    "a.swift": (
        "struct A {\n  func m() { guard a, b else { return } }\n  var p: Int { 1 }\n"
        "  var q: Int {\n    get { 1 }\n  }\n  var r = 1\n}\n",
        "m 2-2 3; p 3-3 1; q.get 5-5 1",
    ),
    "a.scala": (
        "object A:\n  def m(a: Int) =\n    a match\n      case 1 => b && c\n\n  /** Doc. */\n  def n = 1\n"
        "  def z: Int\n",
        "m 2-4 3; n 7-7 1",
    ),
}


def listed(name, source):
    return "; ".join(
        f"{function.function} {function.line}-{function.end_line} {function.complexity}"
        for function in rm.Blob(name, source).functions
    )


def reading(name, source):
    try:
        functions = rm.Blob(name, source).functions
    except rm.UnreadableCode as error:
        return str(error)
    return [(astuple(function), function.text, function._declared.code) for function in functions]


def versions(name, count):
    """Each is a small edit of the sample, and many have syntax errors."""
    luck = random.Random(1)
    source, _ = SAMPLES[name]
    for _ in range(count):
        parts = re.findall(r"\w+|\s+|.", source * 3 if name not in ("a.php", "a.go") else source)
        for _ in range(luck.randrange(3)):
            parts[luck.randrange(len(parts))] = luck.choice([*parts, "", "\n\n", "other"])
        yield "".join(parts)


@pytest.mark.parametrize("name", SAMPLES)
def test_names_lines_and_complexities(name):
    source, expected = SAMPLES[name]
    assert listed(name, source) == expected
    assert listed(name, "\ufeff" + source.replace("\n", "\r\n")) == expected
    assert listed(name, source.replace("\n", "\r")) == expected


@pytest.mark.parametrize("name", SAMPLES)
def test_no_result_depends_on_the_versions_before(name):
    sources = list(versions(name, 40))
    in_order = [reading(name, source) for source in sources]
    assert sum(1 for found in in_order if isinstance(found, list)) > 10
    for source, found in zip(sources, in_order, strict=True):
        by_tree.forget()
        assert reading(name, source) == found, source


def test_threads_get_what_one_thread_gets():
    sources = list(versions("a.js", 60))
    alone = [reading("a.js", source) for source in sources]
    by_tree.forget()
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda source: reading("a.js", source), sources)) == alone


def test_only_what_changed_is_measured_again(monkeypatch):
    parts = [f"def f{number}(a):\n    return a + {number}\n" for number in range(100)]
    assert len(rm.Blob("a.py", "".join(parts)).functions) == 100
    measured = []
    real = walk._name_of

    def noted(grammar, path):
        measured.append(path[0].text)
        return real(grammar, path)

    monkeypatch.setattr(walk, "_name_of", noted)
    parts[20] = "def other():\n\n    pass\n"
    assert rm.Blob("a.py", "".join(parts)).functions[-1].line == 200
    assert measured == [b"def other():\n\n    pass"]


@pytest.mark.parametrize("language", GRAMMARS)
def test_the_kinds_in_a_table_are_the_grammars(language):
    grammar = GRAMMARS[language]
    dialects = (
        [grammar, GRAMMARS["JavaScript"], GRAMMARS["TypeScript"]] if "Script" in language else [grammar]
    )
    known = set()
    for dialect in map(reparsing.language_of, dialects):
        known.update(map(dialect.node_kind_for_id, range(dialect.node_kind_count)))
    tables = [table for table in vars(grammar).values() if isinstance(table, dict | frozenset)]
    assert {kind.strip("'") for table in tables for kind in table} - known == set()


def test_the_reader_follows_the_language():
    assert listed("stubs.pyi", "def f(): ...\n") == "f 1-1 1"
    assert listed("notes.txt", "def f(): ...\n") == ""
    assert listed("tool", "#!/usr/bin/python\ndef f(): ...\n") == "f 2-2 1"
    assert listed("f.m", "function y = f(x)\n% int g() { }\ny = 2 * x;\nend\n") == ""
    assert listed("flow.js", "function f<T>(a: T): { b: T } {\n  return a;\n}\n") == "f 1-3 1"


def test_the_figures_leave_out_comments_attributes_and_inner_functions():
    source = 'class A:\n  @d(1)\n  def f(a,\n   *b):\n    "Doc."\n    # Why.\n\n'
    source += '    def g(): pass\n    return "x y"\n'
    outer, _ = rm.Blob("a.py", source).functions
    assert outer == rm.Function(
        function="f",
        signature="A.f(a, *b)",
        line=3,
        end_line=9,
        nloc=3,
        complexity=1,
        tokens=11,
        parameters=2,
    )
    assert (outer.top_line, outer.owner, outer.own_name) == (2, "A", "f")


def test_source_has_decorators_and_its_own_line_ends():
    source = (
        "x = f(\r\n    1\r\n)\r\n@a\r\n@b(\r\n    2,\r\n)\r\ndef f():\r\n    pass\r\ng(\r\n)\r\ndef h(): pass"
    )
    assert [function.source for function in rm.Blob("a.py", source).functions] == [
        "@a\r\n@b(\r\n    2,\r\n)\r\ndef f():\r\n    pass\r\n",
        "def h(): pass",
    ]


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("a.js", "const f = (a, b = 1) => { x.g(a); // i()\n h(b) }"),
        ("a.ts", "class A { @D() f(private a: A, ...b: B[]) { x.g(a); h<T>(b) } }"),
        ("a.py", "@d()\ndef f(a: int, *b: int):\n    'Doc.'\n    x.g(a)\n    h(b)\n"),
        ("A.java", "class A { @D(1) void f(final A a, B... b) { x.g(a); h(b); } }"),
        ("a.go", "package a\nfunc (r R) f(a, b int) (c int) {\n\tx.g(a)\n\th(b)\n}\n"),
        ("a.rb", "def f(a, b: 1)\n  x.g a\n  h(b)\nend\n"),
        ("a.rs", "m! { #[d] fn f(mut a: A, b: B) { x::g::<T>(a); h!(b) } }"),
        ("a.cs", "class A { B f(ref A a, params B[] b) { x?.g(a); h<T>(b); } }"),
        ("a.kt", "fun f(a: A = z, vararg b: B) {\n  x.g(a)\n  h(b)\n}\n"),
        ("a.php", "<?php function f(A $a, ...$b) { $x->g($a); h($b); }"),
        ("a.swift", "func f(_ a: A, to b: B) {\n  x.g(a)\n  h(b)\n}\n"),
        ("a.scala", "def f[T](a: A)(b: B) = {\n  x.g(a)\n  h(b)\n}\n"),
    ],
)
def test_outline(name, source):
    (function,) = rm.Blob(name, source).functions
    parameters, calls, statements = pickle.loads(pickle.dumps(function)).outline
    assert [parameter.lstrip("$") for parameter in parameters] == ["a", "b"]
    assert function.parameters == 2
    assert calls == ("g", "h")
    first, second = statements
    assert "g" in first
    assert second[0] == "h"


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("a.js", "function f() {\n  if (a) {\n}\nfunction g() {}\n"),
        ("a.rb", "def f\n  if a\nend\ndef g\nend\n"),
        ("a.py", "def f(:\n    x = (\ndef g():\n    pass\n"),
        ("A.java", "class A {\n  void f() {\n  void g() {}\n}\n"),
        (
            "a.cs",
            "class A {\n#if X\n void M(int a)\n#else\n void M()\n#endif\n {}\n"
            "#if Y\n#else\n void N() {}\n#endif\n}",
        ),
    ],
)
def test_a_file_in_which_the_parser_loses_its_way_is_refused(name, source):
    with pytest.raises(rm.UnreadableCode, match=r"at line \d"):
        listed(name, source)


def test_an_error_within_a_statement_hides_no_function():
    assert listed("a.go", "package a\nfunc f() {\n\tx := 1 2\n}\nfunc g() {\n}\n") == "f 2-4 1; g 5-6 1"


def test_a_parser_that_takes_too_long_is_stopped(monkeypatch):
    source = "def f():\n" + "    x = 1\n" * 4000
    with monkeypatch.context() as patch:
        patch.setattr(reparsing, "_SECONDS", -1)
        with pytest.raises(TimeoutError, match="did not come to an end"):
            listed("late.py", source)
    assert listed("a.py", "def g(): pass") == "g 1-1 1"


def test_deep_trees():
    assert listed("a.py", "def f():\n    return " + "a or " * 5000 + "b\n") == "f 1-2 5001"
    assert len(rm.Blob("a.js", "x = " + "{a: () => 1, b: " * 3000 + "1" + "}" * 3000).functions) == 3000
    assert len(rm.Blob("a.js", "a=>" * walk.DEEPEST + "1").functions) == walk.DEEPEST
    with pytest.raises(rm.UnreadableCode, match="nested more than"):
        listed("a.js", "a=>" * (walk.DEEPEST + 1) + "1")


def test_a_long_run_of_comments_keeps_the_lines():
    source = "def f():\n    a\n" + "    # if\n" * 1000 + "    b\ndef g(): pass\n"
    assert listed("a.py", source) == "f 1-1003 1; g 1004-1004 1"
    assert rm.Blob("a.py", source).functions[0].nloc == 3
