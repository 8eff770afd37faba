"""The kinds of dependency file, by their names: which ecosystem each belongs to, and what reads it."""

import posixpath
import re
from collections.abc import Callable
from fnmatch import translate
from functools import lru_cache
from typing import NamedTuple

from repomine.code.packages import (
    cargo,
    composer,
    go,
    gradle,
    gradle_catalog,
    maven,
    npm,
    nuget,
    pypi,
    rubygems,
    setup_cfg,
    setup_py,
)
from repomine.code.packages.entries import Entries, Include, Unread, decoded
from repomine.code.packages.neighbours import Neighbours


class ManifestInput(NamedTuple):
    """All that a reader may need."""

    path: str
    data: bytes
    neighbours: Neighbours
    include: Include
    poms: maven.Reactor


class ManifestFormat(NamedTuple):
    ecosystem: str
    names: tuple[str, ...]
    """Patterns for the name of a file."""
    read: Callable[[ManifestInput], Entries]


def _not_read(ecosystem: str, tool: str, *names: str, sign: str = "") -> ManifestFormat:
    """A well-known kind without a reader must not pass for a project without dependencies.

    sign: where other tools use the name too, a word that a file of this kind holds.
    """

    def read(file: ManifestInput) -> Entries:
        if sign in decoded(file.data):
            yield Unread(f"repomine has no reader for the dependency files of {tool}")

    return ManifestFormat(ecosystem, names, read)


REQUIREMENTS = ManifestFormat("pypi", (), lambda file: pypi.requirements(file.path, file.data, file.include))
"""Its files are told by their whole paths, or by being included."""
_REQUIREMENTS_GLOBS = ("requirements*.txt", "*[-_.]requirements.txt", "**/requirements/*.txt")
_MSBUILD_NAMES = (*(f"*{ending}" for ending in nuget.PROJECT_ENDINGS), "*.props", "*.targets")

_FORMATS = (
    ManifestFormat("npm", ("package.json",), lambda file: npm.read(file.data, file.neighbours)),
    ManifestFormat("npm", ("pnpm-workspace.yaml", ".yarnrc.yml"), lambda file: npm.read_catalogs(file.data)),
    ManifestFormat(
        "pypi", ("pyproject.toml",), lambda file: pypi.pyproject(file.data, file.include, file.neighbours)
    ),
    ManifestFormat("pypi", ("setup.py",), lambda file: setup_py.read(file.data)),
    ManifestFormat("pypi", ("setup.cfg",), lambda file: setup_cfg.read(file.data, file.include)),
    ManifestFormat("pypi", ("Pipfile",), lambda file: pypi.pipfile(file.data)),
    ManifestFormat("cargo", ("Cargo.toml",), lambda file: cargo.read(file.data, file.neighbours)),
    ManifestFormat("go", ("go.mod",), lambda file: go.read(file.data)),
    ManifestFormat("maven", ("pom.xml",), lambda file: file.poms.read(file.path)),
    ManifestFormat(
        "maven", ("*.gradle", "*.gradle.kts"), lambda file: gradle.read(file.data, file.neighbours)
    ),
    ManifestFormat("maven", ("*.versions.toml",), lambda file: gradle_catalog.read(file.data)),
    ManifestFormat(
        "rubygems",
        (*rubygems.GEMFILES, "*.gemfile"),
        lambda file: rubygems.gemfile(file.data, file.neighbours),
    ),
    ManifestFormat("rubygems", ("*.gemspec",), lambda file: rubygems.gemspec(file.data, file.path)),
    ManifestFormat("nuget", _MSBUILD_NAMES, lambda file: nuget.project(file.data, file.neighbours)),
    ManifestFormat("nuget", ("packages.config",), lambda file: nuget.packages_config(file.data)),
    ManifestFormat("composer", ("composer.json",), lambda file: composer.read(file.data)),
    _not_read("maven", "sbt", "build.sbt"),
    _not_read("maven", "Mill", "build.mill"),
    _not_read("maven", "Ivy", "ivy.xml"),
    _not_read("maven", "Clojure", "project.clj", "deps.edn"),
    _not_read("maven", "Bazel", "MODULE.bazel"),
    _not_read("nuget", "Paket", "paket.dependencies"),
    _not_read("go", "Go before modules", "Gopkg.toml", "glide.yaml", "Godeps.json"),
    _not_read("npm", "Bower", "bower.json"),
    _not_read("npm", "Deno", "deno.json", "deno.jsonc", sign="import"),
    _not_read("pypi", "Conda", "environment.yml", "environment.yaml", "pixi.toml", sign="dependencies"),
    _not_read("swift", "Swift", "Package.swift", "Cartfile"),
    _not_read("swift", "CocoaPods", "Podfile", "*.podspec"),
    _not_read("pub", "Dart", "pubspec.yaml"),
    _not_read("hex", "Elixir, Erlang and Gleam", "mix.exs", "rebar.config", "gleam.toml"),
    _not_read("hackage", "Haskell", "*.cabal"),
    _not_read("conan", "Conan", "conanfile.txt", "conanfile.py"),
    _not_read("vcpkg", "vcpkg", "vcpkg.json"),
    _not_read("cran", "R", "DESCRIPTION", sign="Package:"),
    _not_read("cpan", "Perl", "cpanfile", "Makefile.PL", "Build.PL"),
    _not_read("julia", "Julia", "Project.toml", sign="deps]"),
    _not_read("opam", "OCaml", "*.opam"),
    _not_read("luarocks", "Lua", "*.rockspec"),
    _not_read("shards", "Crystal", "shard.yml"),
    _not_read("nimble", "Nim", "*.nimble"),
    _not_read("zig", "Zig", "build.zig.zon"),
    _not_read("elm", "Elm", "elm.json"),
)
GLOBS = (*(name for kind in _FORMATS for name in kind.names), *_REQUIREMENTS_GLOBS)

_NAME = re.compile(
    "|".join(
        f"(?P<format{place}>{'|'.join(map(translate, kind.names))})" for place, kind in enumerate(_FORMATS)
    )
)


@lru_cache(1 << 16)
def format_of(path: str) -> ManifestFormat:
    """A file with none of the known names is a requirements file, if it is a dependency file at all."""
    found = _NAME.match(posixpath.basename(path))
    if found and found.lastgroup:
        return _FORMATS[int(found.lastgroup.removeprefix("format"))]
    return REQUIREMENTS
