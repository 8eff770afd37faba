import pytest

import repomine as rm
from repomine.studies.dependencies.only import wanted_packages

REQUIREMENTS = """# Pinned
--index-url https://index.example
flask[async] >= 2, < 3 ; python_version > "3"  # why
-e .
click==8 \\
    --hash=sha256:00
-r more.txt
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_requirements_file_with_what_it_includes(tmp_path, encoding):
    (tmp_path / "list.txt").write_text(REQUIREMENTS, encoding)
    (tmp_path / "more.txt").write_text("six\n-r list.txt")
    assert wanted_packages(tmp_path / "list.txt") == ["flask", "click", "six"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("list.txt", "flask==2.0\nclick"),
        ("list.txt", "package\nflask==2.0\nclick"),
        ("list.txt", "package\tversion\nflask\t>=2\nclick\t==8"),
        ("list.csv", "package,why\nflask==2.0,web\nclick,commands"),
    ],
)
def test_versions_in_a_list_are_ignored(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert wanted_packages(tmp_path / name) == ["flask", "click"]


@pytest.mark.parametrize(
    ("text", "cause"), [("a==1\nb c", "line 2"), ("-r absent.txt", "cannot read"), ("-e .", "no package")]
)
def test_a_bad_requirements_file_is_refused(tmp_path, text, cause):
    (tmp_path / "list.txt").write_text(text)
    with pytest.raises(rm.UsageError, match=cause):
        wanted_packages(tmp_path / "list.txt")
