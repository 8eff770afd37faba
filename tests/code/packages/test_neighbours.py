"""Declarations that take their names, versions or scopes from other files."""

import json

import pytest

from repomine.code.packages import Unread
from tests.code.packages.declarations import declared, read

CATALOG = """[versions]
ksp = "2.3"
[libraries]
ksp = {module = "g:ksp", version.ref = "ksp"}
ksp-api = "g:api:1"
test_bom = "g:bom:5"
[bundles]
all = ["ksp", "ksp-api"]
"""
CONSTANTS = """object Libs {
  const val okio = "g:okio:${Versions.okio}"
  object Auto {
    private const val version = "1.0"
    val processor: String = "g:auto:$version"
  }
}"""
BUILD = {
    "gradle/libs.versions.toml": CATALOG,
    "tools.toml": CATALOG,
    "settings.gradle.kts": 'versionCatalogs { create("tools") { from(files("tools.toml")) } }',
    "buildSrc/src/main/kotlin/Dependencies.kt": CONSTANTS,
    "buildSrc/src/main/kotlin/Versions.kt": 'object Versions { const val okio = "3" }',
}


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("api(libs.ksp)", [("g:ksp", "2.3", "runtime")]),
        ("testImplementation libs.ksp.api", [("g:api", "1", "development")]),
        ("api(rootProject.libs.ksp.asProvider().get())", [("g:ksp", "2.3", "runtime")]),
        ("api(libs.bundles.all)", [("g:ksp", "2.3", "runtime"), ("g:api", "1", "runtime")]),
        ("api(platform(libs.test.bom))", [("g:bom", "5", "managed")]),
        ('add("api", libs.findLibrary("ksp-api").get())', [("g:api", "1", "runtime")]),
        ('api("a:b:${libs.versions.ksp.get()}")', [("a:b", "2.3", "runtime")]),
        ("api(tools.ksp)", [("g:ksp", "2.3", "runtime")]),
        ("api(Libs.okio)", [("g:okio", "3", "runtime")]),
        ("kapt(Libs.Auto.processor)", [("g:auto", "1.0", "build")]),
        ("api(sourceSets.main.output)", []),
        ("val version = given\n ?: libs.versions.ksp.get()", []),
        ("api(libs.absent)", ["'api(libs.absent)' is not a plain declaration, and Gradle is never run"]),
    ],
)
def test_gradle_catalogs_and_constants(statement, expected):
    assert read("app/build.gradle.kts", f"dependencies {{ {statement} }}", BUILD) == expected


CATALOGS = {"catalog": {"a": "1"}, "catalogs": {"old": {"b": "2"}}}


@pytest.mark.parametrize(
    ("path", "document"),
    [
        ("pnpm-workspace.yaml", CATALOGS),
        (".yarnrc.yml", CATALOGS),
        ("package.json", {"workspaces": CATALOGS}),
        ("package.json", {"workspaces": ["*"], **CATALOGS}),
    ],
)
def test_catalogs_of_pnpm_yarn_and_bun(path, document):
    member = json.dumps({"dependencies": {"a": "catalog:", "b": "catalog:old", "c": "catalog:"}})
    assert read("app/package.json", member, {path: json.dumps(document)}) == [
        ("a", "1", "runtime"),
        ("b", "2", "runtime"),
        "dependencies: no catalog 'default' has a version of 'c'",
        ("c", "catalog:", "runtime"),
    ]


def msbuild(*parts):
    return f"<Project>{''.join(parts)}</Project>"


def items(*elements, condition=""):
    return f'<ItemGroup Condition="{condition}">{"".join(f"<{text} />" for text in elements)}</ItemGroup>'


def test_central_versions_through_imports():
    above = "$([MSBuild]::GetPathOfFileAbove('Directory.Packages.props', '$(MSBuildThisFileDirectory)..'))"
    others = {
        "Directory.Build.props": msbuild(
            r'<Import Project="$(MSBuildThisFileDirectory)eng\Versions.props" />'
        ),
        "eng/Versions.props": msbuild("<PropertyGroup><Shared>8.0</Shared></PropertyGroup>"),
        "Directory.Packages.props": msbuild(
            items('PackageVersion Include="a" Version="$(Shared)"', 'PackageVersion Include="B" Version="1"'),
            items('PackageVersion Update="A" Version="9.0"', condition="net9"),
        ),
        "src/Directory.Packages.props": msbuild(
            f'<Import Project="{above}" />', items('PackageVersion Update="B" Version="2"')
        ),
    }
    project = msbuild(
        items(*(f'PackageReference Include="{name}"' for name in "ABC")),
        items(
            'PackageReference Include="A"',
            'PackageReference Include="B" VersionOverride="3"',
            condition="net9",
        ),
    )
    requirements = [row.requirement for row in read("src/App/App.csproj", project, others)]
    assert requirements == ["8.0", "2", None, "9.0", "3"]


def test_a_dotnet_test_project_needs_nothing_at_run_time():
    project = msbuild(
        items('PackageReference Include="Moq"', 'PackageReference Include="Microsoft.NET.Test.Sdk"')
    )
    assert {row.scope for row in read("Checks.csproj", project)} == {"development"}


def test_a_props_file_of_another_tool_is_none_of_ours():
    assert read("database.props", "user=ann\n") == []


def test_go_replace():
    text = """require (
        a v1
        b v1
        c v1
    )
    replace a => a v2
    replace a v1 => fork v3
    replace b v0 => b v9
    replace c => c v4
    replace d
    """
    assert read("go.mod", text) == [
        ("fork", "v3", "runtime"),
        ("b", "v1", "runtime"),
        ("c", "v4", "runtime"),
        "line 10: 'replace d' is not a directive of go.mod",
    ]


def test_the_gemfile_of_a_gem_is_for_its_developers():
    assert read("Gemfile", "gem 'rake'\ngemspec") == [("rake", None, "development")]


def test_a_gemfile_evaluates_others():
    text = """group :test do
      eval_gemfile "shared/gems"
    end
    eval_gemfile "local" if File.exist?("local")
    eval_gemfile "absent"
    %w[a b].each { |name| gem name }
    """
    row, absent, computed = read("Gemfile", text, {"shared/gems": "gem 'rspec'\neval_gemfile 'gems'"})
    assert row == ("rspec", None, "development")
    assert "absent" in absent
    assert "gem name" in computed


def test_dynamic_dependencies_are_never_a_silent_nothing():
    text = 'project.dynamic = ["version", "dependencies"]'
    (problem,) = declared("pyproject.toml", text)
    assert isinstance(problem, Unread)
    assert read("pyproject.toml", text, {"setup.py": ""}) == []


@pytest.mark.parametrize("name", ["build.sbt", "Package.swift", "pubspec.yaml", "a.cabal", "conanfile.txt"])
def test_a_known_kind_without_a_reader_is_unread(name):
    (problem,) = declared(name, "anything")
    assert isinstance(problem, Unread)
