"""Each kind of refactoring, and what only looks like one, in histories whose answers are known."""

import pytest

import repomine as rm
from repomine.code.functions import pairing
from repomine.studies.refactorings import extractions
from tests.report.reading import Report

COLUMNS = ("kind", "old_function", "function", "detail")


def work(seed, indent="    "):
    return "".join(f"{indent}x{seed}_{n} = load{seed}(items, {seed}{n})\n" for n in range(4))


def function(name, body, parameters="items"):
    return f"def {name}({parameters}):\n{body}\n"


def in_class(name, *functions):
    return f"class {name}:\n" + "".join(f"    {line}\n" for line in "".join(functions).splitlines())


@pytest.fixture
def study(repo, mine):
    def run(name="refactorings", out="out", **options):
        return mine(rm.study(name, rm.repos(repo), **options), out, debug=True)

    return run


@pytest.fixture
def found(repo, study):
    def between(*versions, columns=COLUMNS, **options):
        for files in versions:
            repo.commit({"a.py": files} if isinstance(files, str) else files)
        tables = study(**options)
        assert not tables["failures"]
        return [tuple(row[column] for column in columns) for row in tables["refactorings"]]

    return between


# A function with the places NAME, PARAMETERS and BODY, a parameter, and what stands around the functions.
BRACES = "{\nBODY}\n"
LANGUAGES = {
    "a.c": ("void NAME(PARAMETERS)\n" + BRACES, "int {}", "{}"),
    "a.cpp": ("void NAME(PARAMETERS) " + BRACES, "int {}", "{}"),
    "a.cs": ("void NAME(PARAMETERS) " + BRACES, "int {}", "class A {{\n{}}}\n"),
    "a.go": ("func NAME(PARAMETERS) " + BRACES, "{} int", "package a\n{}"),
    "a.java": ("void NAME(PARAMETERS) " + BRACES, "int {}", "class A {{\n{}}}\n"),
    "a.js": ("const NAME = (PARAMETERS) => " + BRACES, "{}", "{}"),
    "a.kt": ("fun NAME(PARAMETERS) " + BRACES, "{}: Int", "{}"),
    "a.lua": ("function NAME(PARAMETERS)\nBODYend\n", "{}", "{}"),
    "a.php": ("function NAME(PARAMETERS) " + BRACES, "${}", "<?php\n{}"),
    "a.py": ("def NAME(PARAMETERS):\nBODY", "{}", "{}"),
    "a.rb": ("def NAME(PARAMETERS)\nBODYend\n", "{}", "{}"),
    "a.rs": ("fn NAME(PARAMETERS) " + BRACES, "{}: i32", "{}"),
    "a.scala": ("def NAME(PARAMETERS): Unit = " + BRACES, "{}: Int", "object A {{\n{}}}\n"),
    "a.swift": ("func NAME(PARAMETERS) " + BRACES, "{}: Int", "{}"),
    "a.ts": ("function NAME(PARAMETERS): void " + BRACES, "{}: number", "{}"),
    "a.zig": ("fn NAME(PARAMETERS) void " + BRACES, "{}: i32", "{}"),
}


@pytest.mark.parametrize("path", LANGUAGES)
def test_each_kind_in_each_language(path, found):
    form, parameter, around = LANGUAGES[path]
    sigil = "$" if path == "a.php" else ""
    end = "" if path in ("a.go", "a.kt", "a.lua", "a.py", "a.rb", "a.scala", "a.swift") else ";"

    def declared(name, calls, parameters=("size",)):
        body = "".join(f"    {call}({sigil}{parameters[0]}, {len(call)}){end}\n" for call in calls.split())
        listed = ", ".join(map(parameter.format, parameters))
        return form.replace("NAME", name).replace("PARAMETERS", listed).replace("BODY", body)

    whole = declared("run", "start measure compare report stop")
    split = declared("run", "start check stop") + declared("check", "measure compare report")
    calls = "unlock fill flush close lock"
    renamed = declared("store", calls, ("length",))
    versions = [
        whole + declared("save", calls),
        split + declared("save", calls),
        whole + declared("save", calls),
        whole + declared("store", calls),
        whole + declared("store", calls, ("size", "mode")),
        whole + declared("store", calls, ("length", "mode")),
        whole + renamed,
    ]
    commits = [{path: around.format(version)} for version in versions]
    commits.append({path: around.format(whole), f"b/{path}": around.format(renamed)})
    rows = [
        (kind, old.removeprefix("A::"), new.removeprefix("A::"), detail and detail.replace("$", ""))
        for kind, old, new, detail in found(*commits)
    ]
    assert rows == [
        ("extract function", "run", "check", None),
        ("inline function", "check", "run", None),
        ("rename function", "save", "store", None),
        ("add parameter", "store", "store", "mode"),
        ("rename parameter", "store", "store", "size -> length"),
        ("remove parameter", "store", "store", "mode"),
        ("move function", "store", "store", None),
    ]


def test_a_row_has_its_commit_and_both_places(repo, study):
    other = function("other", work(2) + work(3))
    repo.commit({"a.py": function("f", work(1)) + other})
    repo.commit({"a.py": other, "b.py": in_class("B", function("g", work(1), "self, items"))})
    rename, move = study()["refactorings"]
    assert " ".join(move) == "repo commit time kind path function old_path old_function detail"
    assert move["commit"] == repo.commits[1]
    assert list(move.values())[3:] == ["move function", "b.py", "g", "a.py", "f", "(top level) -> B"]
    assert rename["kind"] == "rename function"


def test_a_function_that_goes_along_with_its_file_or_class_has_not_moved(found):
    methods = [function("f", work(1)), function("g", work(2))]
    rest = function("rest", work(3) + work(4) + work(5))
    java = "class {0} {{\n  {0}(int a) {{\n    first(a);\n    second(a);\n  }}\n}}\n"
    assert not found(
        {"a.py": in_class("A", *methods) + rest, "A.java": java.format("A")},
        {"a.py": in_class("B", *methods) + rest, "A.java": None, "B.java": java.format("B")},
        {"a.py": None, "b.py": in_class("B", *methods) + rest},
        {"b.py": rest, "c.py": in_class("B", *methods)},
    )


def test_a_function_moves_between_wrapped_modules_but_not_with_its_object(found):
    def module(*parts):
        return "module.exports = function (chart) {\n" + "".join(parts) + "};\n"

    def script(head, seed, end="\n"):
        return f"{head}(items) {{\n{work(seed)}}}{end}"

    kept = script("function kept", 1) + work(5) + work(6)
    moved = script("function moved", 2)
    members = script("one: function", 3, ",\n") + script("two: function", 4)
    assert found(
        {"a.js": module(kept, moved, f"var easing = {{\n{members}}};\n")},
        {"a.js": module(kept), "b.js": module(moved), "c.js": f"var effects = {{\n{members}}};\n"},
    ) == [("move function", "moved", "moved", None)]


def test_a_function_can_take_the_name_that_another_gives_up(found):
    before = function("load", work(1)) + function("load_new", work(2))
    after = function("load_old", work(1)) + function("load", work(2))
    assert found(before, after) == [
        ("rename function", "load", "load_old", None),
        ("rename function", "load_new", "load", None),
    ]


def test_new_code_and_copies_are_not_extractions(found):
    caller = function("f", work(1) + work(2))
    assert not found(
        caller,
        caller + function("copy", work(1)),
        function("f", work(1) + "    fresh(items)\n")
        + function("copy", work(1))
        + function("fresh", work(7)),
        function("f", '    log("uncalled")\n') + function("copy", work(1)) + function("uncalled", work(1)),
    )


def test_an_extraction_has_a_row_for_each_source_and_may_be_an_expression(found):
    test = "    if {}:\n        stop()\n"
    condition = "user.age > LIMIT and not user.is_banned"

    def callers(text):
        return function("f", work(1) + test.format(text)) + function("g", test.format(text) + work(2))

    helper = function("allowed", f"    return {condition}\n".replace("user", "person"), "person")
    assert found(callers(condition), callers("allowed(user)") + helper) == [
        ("extract function", "f", "allowed", None),
        ("extract function", "g", "allowed", None),
    ]


def test_functions_names_the_source_of_an_extracted_function(repo, study):
    repo.commit({"a.py": function("f", work(1) + work(2) + work(3))})
    caller = function("f", work(1) + "    near(items)\n    far(items)\n")
    repo.commit({"a.py": caller + function("near", work(2)), "b.py": function("far", work(3))})
    columns = ("function_id", "function", "status", "old_path", "old_function")
    assert [tuple(row[column] for column in columns) for row in study("functions")["functions"]] == [
        (1, "f", "added", None, None),
        (1, "f", "modified", None, None),
        (2, "near", "added", None, "f"),
        (3, "far", "added", "a.py", "f"),
    ]


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (("a, b", "use(a, b)"), ("b, a=1", "use(a, b)"), []),
        (("a, b", "a.open(b)"), ("y, x", "x.open(y)"), ["rename a -> x", "rename b -> y"]),
        (("path", "read(path)"), ("text", "path = find(text); read(path)"), ["remove path", "add text"]),
        (
            ("rate", "run(rate, rate)"),
            ("rate_in, rate_out", "run(rate_in, rate_out)"),
            ["remove rate", "add rate_in", "add rate_out"],
        ),
    ],
)
def test_parameters(before, after, expected, found):
    versions = [function("f", f"    {body}\n", parameters) for parameters, body in (before, after)]
    rows = found(*versions, columns=("kind", "detail"))
    assert [f"{kind.removesuffix(' parameter')} {detail}" for kind, detail in rows] == expected


def test_vendored_and_generated_files_count_only_on_request(found, study):
    def files(name):
        code = function(name, work(1))
        return {"vendor/a.py": code, "a_pb2.py": code + function("other", work(2))}

    assert not found(files("f"), files("g"))
    assert len(study(out="all", all_files=True)["refactorings"]) == 2


def test_a_merge_does_not_repeat_its_branch(repo, study):
    def code(first, second):
        return {"a.py": function(first, work(1)) + function(second, work(2))}

    base = repo.commit(code("f", "g"))
    side = repo.commit(code("f2", "g"))
    main = repo.commit(code("f", "g2"), parents=[base])
    merge = repo.commit(code("f2", "g2"), parents=[main, side])

    def renames(**options):
        return {row["function"]: row["commit"] for row in study(**options)["refactorings"]}

    assert renames() == {"f2": side, "g2": main}
    assert renames(out="line", first_parent=True) == {"f2": merge, "g2": main}


def test_an_unreadable_file_is_a_failure_and_the_rest_counts(repo, study):
    repo.commit({"a.py": function("f", work(1))})
    repo.commit({"a.py": function("g", work(1)), "b.py": function("h", work(2)).encode("utf-16")})
    tables = study()
    assert [row["function"] for row in tables["refactorings"]] == ["g"]
    assert [row["path"] for row in tables["failures"]] == ["b.py"]


def test_comparisons_grow_with_the_functions_and_not_with_their_square(found, monkeypatch):
    comparisons = []

    def count_calls(holder, name):
        real = getattr(holder, name)

        def counted(*arguments, **keywords):
            comparisons.append(name)
            return real(*arguments, **keywords)

        monkeypatch.setattr(holder, name, counted)

    count_calls(pairing, "_likeness")
    count_calls(extractions._LostStatements, "share_of")
    seeds = range(1, 201)
    before = "".join(function(f"f{n}", work(n)) for n in seeds)
    after = "".join(function(f"f{n}", f"    g{n}(items)\n") + function(f"g{n}", work(n)) for n in seeds)
    assert found(before, after) == [("extract function", f"f{n}", f"g{n}", None) for n in seeds]
    assert len(seeds) <= len(comparisons) <= 5 * len(seeds)


def test_the_page_counts_an_extracted_function_once(repo, tmp_path):
    repo.commit({"a.py": function("f", work(1) + work(2)) + function("g", work(1) + work(3))})
    call = "    both(items)\n"
    callers = function("f", call + work(2)) + function("g", call + work(3), "items, more")
    repo.commit({"a.py": callers + function("both", work(1))})
    rm.run(rm.study("refactorings", rm.repos(repo)), tmp_path / "out", debug=True, quiet=True)
    report = Report(tmp_path / "out")
    assert report.findings[0] == (
        "1 commit renamed 0 functions, moved 0, extracted 1 and inlined 0, and made 1 change to parameters."
    )
    assert "The path refactored most often was a.py, in 1 commit." in report.findings
    assert "Refactorings by kind" in report.charts
    assert "could not be drawn" not in report.text
