import random
import subprocess

import pytest

from repomine.git.attribute_rules import AttributeRules

WANTED = {"x", "y"}
NAMES = ["a", "b", "ab", "a.c", "A", "a b", "é", "1", "[a]", "-", "]", "!a", "#a"]
PIECES = [
    "a",
    "b",
    "*",
    "*",
    "?",
    ".c",
    "[ab]",
    "[!a]",
    "[a-b]",
    "[]a]",
    "[a-]",
    "[[:digit:]]",
    "[[:upper:]b]",
]
ODD_NAMES = [
    "**",
    "**",
    "**",
    "***",
    "é",
    "??",
    "\\[a]",
    "[a",
    "\\!a",
    "!a",
    "\\#a",
    "[[:no:]]",
    "a\\",
    "[b-a]",
]
WORDS = ["x", "-x", "!x", "x=false", "x=", "y=1", "y", "-y=2", "m", "-m", "m=1", "!m", "n", "z", "b@d", "#"]


def by_git(folder, files, paths):
    subprocess.run(["git", "init", "-q", "--template=", folder], check=True)
    for place, content in files.items():
        (folder / place.decode()).mkdir(parents=True, exist_ok=True)
        (folder / place.decode() / ".gitattributes").write_bytes(content)
    command = ["git", "-C", folder, "-c", "core.ignoreCase=false", "check-attr", "-z", "--stdin", *WANTED]
    answer = subprocess.run(command, input=b"\0".join(paths), capture_output=True, check=True).stdout
    fields = answer.decode().split("\0")[:-1]
    found = {path: {} for path in paths}
    for path, name, state in zip(fields[::3], fields[1::3], fields[2::3], strict=True):
        if state != "unspecified":
            found[path.encode()][name] = {"set": True, "unset": False}.get(state, state)
    return found


def random_pattern(chance):
    def name():
        if chance.random() < 0.3:
            return chance.choice(ODD_NAMES)
        # What `a**/b` means has changed between releases of git.
        return "".join(chance.choices(PIECES, k=chance.randint(1, 2))).replace("**", "*")

    if chance.random() < 0.15:
        return chance.choice(["[attr]m", "[attr]n", '"a b"', '"\\303\\251"', '"a', '"a/a b"', "a/b", "/a"])
    names = [name() for _ in range(chance.choice([1, 1, 2, 2, 3, 4]))]
    return chance.choice(["", "", "/"]) + "/".join(names) + chance.choice([""] * 9 + ["/"])


def random_file(chance):
    lines = [[random_pattern(chance), *chance.choices(WORDS, k=chance.randint(1, 3))] for _ in range(14)]
    indent = chance.choice(["", " "])
    text = "".join(
        indent + chance.choice(" \t").join(words) + chance.choice(["\n", "\r\n"]) for words in lines
    )
    return (chance.choice(["", "\ufeff"]) + text).encode()


@pytest.mark.parametrize("seed", range(40))
def test_random_files_say_what_they_say_to_git(tmp_path, seed):
    chance = random.Random(seed)
    files = {folder: random_file(chance) for folder in (b"", b"a/", b"a/b/", b"[a]/")}
    names = NAMES + ["a", "b"] * 4
    paths = list({"/".join(chance.choices(names, k=chance.randint(1, 5))).encode() for _ in range(200)})
    rules = AttributeRules(files, WANTED)
    assert {path: rules.of(path) for path in paths} == by_git(tmp_path, files, paths)


def test_a_pattern_full_of_stars_does_not_backtrack():
    rules = AttributeRules({b"": b"*a" * 200 + b"b x\n" + b"**/a/" * 100 + b"b y\n"}, WANTED)
    assert rules.of(b"a/" * 250 + b"a" * 250) == {}
    assert rules.of(b"a/" * 250 + b"b") == {"y": True}


def test_only_the_lines_that_bear_on_the_wanted_attributes_are_summarised():
    def summary(content):
        return AttributeRules({b"": content}, WANTED).summary()

    assert summary(b"* text=auto\n") == ""
    assert summary(b"a x\n") == summary(b"# Ours.\n* text=auto\na x\n")
    assert summary(b"[attr]m x\na m\n") != summary(b"[attr]m -x\na m\n")
    assert summary(b"a/* x\n* -x\n") != summary(b"* -x\na/* x\n")
