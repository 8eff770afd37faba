import pytest

from tests.repos import Repository


@pytest.fixture
def changed(tmp_path, opened):
    def functions(name, before, after):
        repo = Repository(tmp_path / "repo")
        repo.commit({name: before})
        repo.commit({name: after})
        (change,) = opened(repo.path).commit("main").changes()
        return change.functions

    return functions


def test_a_closure_above_another_does_not_take_its_identity(changed):
    old = "func B() {\n\tg := func(a int) {\n\t\tprint(a)\n\t}\n\tg(1)\n}\n"
    new = "func A() {\n\tf := func(a int) {\n\t\texit(0)\n\t}\n\tf()\n}\n\n" + old.replace("(a)", "(a + 1)")
    found = [
        (change.status, change.after.line, change.before and change.before.line)
        for change in changed("a.go", old, new)
    ]
    assert found == [("added", 1, None), ("added", 2, None), ("modified", 8, 1), ("modified", 9, 2)]


def test_namesakes_and_a_new_name(changed):
    kind = "class {}:\n    def __init__(self):\n        self.x = 1\n        self.{} = 2\n\n\n".format
    total = "def {}(items):\n    n = 0\n    for item in items:\n        n += item.size\n    return n\n"
    before = kind("A", "a") + kind("B", "b") + total.format("total") + "def gone():\n    exit(3)\n"
    after = kind("B", "c") + total.format("size") + "def new(x):\n    print(x)\n"
    assert [
        (change.status, change.function, change.before and change.before.line)
        for change in changed("a.py", before, after)
    ] == [
        ("modified", "__init__", 8),
        ("renamed", "size", 13),
        ("added", "new", None),
        ("deleted", "__init__", 2),
        ("deleted", "gone", 18),
    ]


BLOCK = "def f(a):\n    if a:\n        g(a, 'x y')\n        h()\n"


@pytest.mark.parametrize(
    ("name", "before", "after", "cosmetic"),
    [
        ("a.py", BLOCK, "def f( a ):\n  '''Doc.'''\n  if a:  # why\n\n    g(a,\n 'x y')\n    h()\n", True),
        ("a.py", BLOCK, BLOCK.replace("\n", "\r\n"), True),
        ("a.py", BLOCK, BLOCK.replace("        h", "    h"), False),
        ("a.py", BLOCK, BLOCK.replace("x y", "x  y"), False),
        ("a.py", BLOCK, "@cache\n" + BLOCK, False),
        ("a.c", "int f() { return 1; }\n", "int f()\n{ /* one */\n  return 1; // only\n}\n", True),
        ("a.c", 'int f() { g("//a"); }\n', 'int f() { g("//b"); }\n', False),
        ("a.php", "<?php\nfunction f() { g(1); }\n", "<?php\nfunction f() { g(2); }\n", False),
        ("a.js", "function f() { g(`a b`); }\n", "function f() { g(`a  b`); }\n", False),
        ("a.py", "def f():\n    g('# a')\n", "def f():\n    g('# b')\n", False),
        ("a.py", "def f(): g()\n", "def f():\n    g()\n", True),
        ("a.c", "int\nf() {}\n", "long\nf() {}\n", False),
        ("a.lua", "function f()\n  g(1)\nend\n", "function f()\n  g(2)\nend\n", False),
        ("a.lua", "function f()\n  g(1)\nend\n", "function f()\n  g(1) -- one\nend\n", True),
        (
            "a.gd",
            "extends A\nfunc f():\n\tif a:\n\t\tg()\n\t\th()\n",
            "extends A\nfunc f():\n\tif a:\n\t\tg()\n\th()\n",
            False,
        ),
        ("a.cs", "class A {\n[Auth(1)]\nvoid F() {}\n}", "class A {\n[Auth(2)]\nvoid F() {}\n}", False),
        ("a.rs", "#[get(1)]\n// Why.\nfn f() {}\n", "#[get(2)]\n// Why.\nfn f() {}\n", False),
        ("a.rs", "#[get(1)]\n// Why.\nfn f() {}\n", "#[get(1)]\nfn f() {}\n", True),
        ("a.ts", "class A {\n@Get(1)\nf() {}\n}", "class A {\n@Get(2)\nf() {}\n}", False),
        ("a.ts", "const f: A =\n  () => 1", "export const f: A =\n  () => 1", False),
        ("a.js", "function f() { return a }", "function f() { return\na }", False),
        ("a.js", "function f() { g(`${a}`) }", "function f() { g(`${ a }`) }", True),
        ("a.jsx", "function f() { g(<p>a b</p>) }", "function f() { g(<p>a\n b</p>) }", True),
        ("a.rb", "def f\n  <<~A\n  #{a}\n  A\nend\n", "def f\n  <<~A\n  #{b}\n  A\nend\n", False),
        ("A.java", "class A { char f() { return 'n'; } }", "class A { char f() { return '\\n'; } }", False),
        ("a.cs", 'class A { void F() => G(@"a b"); }', 'class A { void F() => G(@"a  b"); }', False),
        ("a.go", "package a\nfunc f() { g() }\n", "package a\nfunc f() {\n\tg()\n\n}\n", True),
        ("a.rb", "def f = <<~A\n  a\nA\n", "def f = <<~A\n  b\nA\n", False),
        (
            "a.rb",
            "class C\n  def f = <<~A\n  a\n  A\nend\n",
            "class C\n  def f = <<~A\n  b\n  A\nend\n",
            False,
        ),
        ("a.kt", "fun f() = a?.b\n", "fun f() = a.b\n", False),
        ("a.scala", "def f = g(1)\n", "def f =\n  g(1)\n", True),
        ("a.rb", "def f\n  g 1\nend\n", "def f\n    g 1 # one\nend\n", True),
    ],
)
def test_cosmetic(changed, name, before, after, cosmetic):
    (change,) = changed(name, before, after)
    assert (change.status, change.cosmetic) == ("modified", cosmetic)
    assert change.before.source in before
    assert change.after.source in after
    assert change.before.source != change.after.source


def test_a_function_is_untouched_by_other_code_on_its_line(changed):
    found = changed(
        "a.js", "function f(){return 1}function g(){return 2}", "function f(){return 1}function g(){}"
    )
    assert [change.function for change in found] == ["g"]


def test_a_callback_is_not_renamed_with_the_function_around_it(changed):
    before = "function total(items) {\n  return items.map((item) => item.size * item.count).length;\n}\n"
    found = changed("a.js", before, before.replace("total", "size").replace("*", "+"))
    assert [(change.status, change.function) for change in found] == [
        ("renamed", "size"),
        ("modified", "size.map()"),
    ]
