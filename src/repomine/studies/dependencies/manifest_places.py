"""What the place of a dependency file says about it: its role, and whether only developers need it.

A folder of tests holds two kinds of dependency file. One at its top lists what the tests need. One further
down belongs to a little project that the tests work on, and is a fixture. In .NET and Gradle, though, tests
are projects of their own, each in its folder.
"""

import posixpath
from collections.abc import Callable
from typing import NamedTuple

from repomine.code import roles

_TOOL_FOLDERS = (
    "bench/",
    "benches/",
    "[Bb]enchmark/",
    "[Bb]enchmarks/",
    "*[-.][Bb]enchmarks/",
    "fuzz/",
    "xtask/",
    "[Ss]nippets/",
    "vendor-bin/",
    "/.github/",
    "/hack/",
    "/internal/tools/",
    "/tools/",
    "/scripts/",
    "/site/",
    "/website/",
)
_TEST_PROJECTS = ("*proj", "packages.config", "*.props", "*.targets", "build.gradle*", "**/requirements/*")

_Matcher = Callable[[str], bool]


class ManifestPlace(NamedTuple):
    role: str
    is_for_developers: bool = False
    """Whether the file is part of the project, but of nothing that its users install."""


class ManifestPlaces:
    def __init__(self, matcher: Callable[[tuple[str, ...]], _Matcher]) -> None:
        self._is_vendored = matcher((roles.IS_VENDORED,))
        self._is_fixture = matcher(roles.FIXTURES)
        self._is_example = matcher(roles.EXAMPLES)
        self._is_documentation = matcher((roles.IS_DOCUMENTATION,))
        self._is_test = matcher(roles.TESTS)
        self._is_test_project = matcher(_TEST_PROJECTS)
        self._is_tool = matcher(_TOOL_FOLDERS)

    def of(self, path: str) -> ManifestPlace:
        folder, name = posixpath.split(path)
        one_level_up = posixpath.join(posixpath.dirname(folder), name)
        if self._is_vendored(path):
            return ManifestPlace("vendored")
        if self._is_fixture(path):
            return ManifestPlace("fixture")
        if self._is_example(path):
            return ManifestPlace("example")
        if self._is_in_tests(one_level_up) and not self._is_test_project(path):
            return ManifestPlace("fixture")
        if self._is_documentation(path):
            return ManifestPlace("docs", is_for_developers=True)
        return ManifestPlace("project", is_for_developers=self._is_in_tests(path) or self._is_tool(path))

    def _is_in_tests(self, path: str) -> bool:
        """By its folders alone, since `test_requirements.txt` is no test."""
        return self._is_test(posixpath.join(posixpath.dirname(path), "file"))
