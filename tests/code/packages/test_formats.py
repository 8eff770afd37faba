import json
import random
from typing import get_args

import pytest

from repomine.code.packages.entries import MAX_BYTES, Dependency, DependencyScope, Malformed
from tests.code.packages.declarations import declared, read

NPM = """{
  "name": "app",
  "dependencies": {"react": "^18.2.0", "old": "npm:@scope/real@1", "//": ["a comment"], "any": ""},
  "devDependencies": {"jest": "29"},
  "peerDependencies": {"vue": ">=3"},
  "optionalDependencies": {"fsevents": "*"},
  "scripts": {"test": "jest"}
}"""
REQUIREMENTS = """\
# Pinned
-r base.txt
--index-url https://index.example/simple
Flask_Login[extra] >= 0.6, < 1 ; python_version < "3.12"  # why
requests==2.31.0 \\
    --hash=sha256:00 \\
    --hash=sha256:11

numpy
lib @ https://files.example/lib.zip#sha1=00
-e git+https://git.example/a/b.git@v1#egg=My_Tool
-e .
./wheels/fast_io-1.0-py3-none-any.whl
"""
PYPROJECT = """
[build-system]
requires = ["hatchling"]
[project]
dependencies = ["Click>=8"]
optional-dependencies.yaml = ["PyYAML"]
[dependency-groups]
test = ["pytest", {include-group = "lint"}]
[tool.poetry.dependencies]
python = "^3.9"
Django = "^4"
redis = {version = "5", optional = true}
numpy = [{version = "1", python = "<3.9"}, {version = "2", python = ">=3.9"}]
[tool.poetry.group.docs.dependencies]
sphinx = {git = "https://git.example/sphinx"}
"""
CARGO = """
[dependencies]
serde = {version = "1", features = ["derive"]}
json = {package = "serde_json", version = "1.0", optional = true}
log.workspace = true
[dev-dependencies]
proptest = "1"
[target.'cfg(unix)'.build-dependencies]
cc = "1"
[workspace.dependencies]
log = "0.4"
"""
GO = """module example.com/app // the module

go 1.22
require example.com/one v1.0.0
require ()
require(
\t// a comment
\t"example.com/two/v2" v2.1.0 // indirect
\texample.com/three v0.3.0 // indirectly useful
)
replace (
\texample.com/one v1.0.0 => ../one
)
exclude example.com/four v4.0.0
retract [v1.0.0, v1.1.0]
"""
POM = """<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <parent><groupId>org.app</groupId><artifactId>parent</artifactId><version>7</version></parent>
  <properties><base>4.13</base><junit.version>${base}.2</junit.version></properties>
  <dependencyManagement><dependencies>
    <dependency><groupId>org.bom</groupId><artifactId>bom</artifactId><version>${outer}</version></dependency>
  </dependencies></dependencyManagement>
  <dependencies>
    <dependency>
      <groupId>${project.groupId}</groupId><artifactId> core </artifactId>
      <version>${project.version}</version>
      <exclusions><exclusion><groupId>no</groupId><artifactId>no</artifactId></exclusion></exclusions>
    </dependency>
    <!-- <dependency><groupId>no</groupId><artifactId>no</artifactId></dependency> -->
    <dependency>
      <groupId>junit</groupId><artifactId>junit</artifactId>
      <version>${junit.version}</version><scope>test</scope>
    </dependency>
  </dependencies>
  <profiles><profile><dependencies>
    <dependency><groupId>org.db</groupId><artifactId>h2</artifactId><optional>true</optional></dependency>
  </dependencies></profile></profiles>
</project>
"""
GEMFILE = """source "https://gems.example" # gem "commented"
rails = "~> 7.1"
gem "rails", rails, ">= 7.1.2", require: false
gem('pg', ENV["PG"]) if ENV["DB"] == "it's"
gem "fork", :git => "https://git.example/fork",
  :branch => "main"
=begin
gem "documented"
=end
group :development, :test do
  if RUBY_VERSION =~ /^3'/
    gem "debug", platforms: %i[mri mingw]
  end
  platforms(:ruby) { gem "rspec", ["> 1", "< 4"] }
end
group :db, optional: true do gem "redis" end
gem "pry", group: [:test]; gem "puma", groups: %i[development production]
"""
GEMSPEC = """Gem::Specification.new do |s|
  s.name = "shop"
  s.description = <<~TEXT
    It's (not code:
    s.add_dependency "prose"
  TEXT
  s.files = `git ls-files`.split($/).reject { |f| f.match(%r{^(test|it's)/}) }
  if s.respond_to? :specification_version then
    s.add_runtime_dependency(%q<rack>.freeze, [">= 2".freeze, "< 4"])
  else
    s.add_dependency(%q<rack>, [">= 2", "< 4"])
  end
  s.add_dependency "shop-core", Shop::VERSION
  s.add_development_dependency 'rake'
end
"""
CSPROJ = """<?xml version="1.0" encoding="UTF-8"?>
<Project xmlns="http://schemas.microsoft.com/developer/msbuild/2003">
  <PropertyGroup><Log>3.1</Log><Log Condition="'$(CI)' == 'true'">9</Log></PropertyGroup>
  <ItemGroup>
    <PackageReference Include="Serilog;Serilog.Sinks.File" version="$(log).0" />
    <PackageReference Include="MinVer">
      <Version>4</Version><PrivateAssets>All</PrivateAssets>
    </PackageReference>
    <PackageReference Remove="Other" />
    <ProjectReference Include="../Core/Core.csproj" />
  </ItemGroup>
  <Choose><When Condition="a"><ItemGroup>
    <PackageReference Include="Old" Version="$(Unknown)" />
  </ItemGroup></When></Choose>
</Project>
"""
PACKAGES_CONFIG = """<packages>
  <package id="NLog" version="4.5" />
  <package id="Fody" version="6" developmentDependency="true" />
</packages>
"""
COMPOSER = """{
  "require": {"php": ">=8.1", "ext-json": "*", "PSR/Log": "^3", "php-di/php-di": "7"},
  "require-dev": {"phpunit/phpunit": "^10"},
  "suggest": {"aws/sdk": "To send logs"}
}"""
PIPFILE = """[[source]]
name = "index"
[packages]
Flask_Login = "*"
requests = {version = ">=2", extras = ["socks"]}
e1839a8 = {path = ".", editable = true}
[dev-packages]
pytest = "==8"
[gpu]
torch = "*"
[requires]
python_version = "3.12"
"""
GRADLE_CATALOG = """[versions]
ok-http = {strictly = "4.1"}
[libraries]
okhttp = {module = "com.ok:okhttp", version.ref = "ok-http"}
okio = "com.ok:okio:3"
bare = {group = "com.ok", name = "bare"}
[plugins]
dokka = "org.dokka:2"
"""
PNPM = """packages: [packages/*]
catalog:
  "@types/node": 20.10  # Not the number 20.1.
catalogs:
  old:
    react: npm:preact@^10
"""
SAMPLES = {
    "Gemfile": GEMFILE,
    "shop.gemspec": GEMSPEC,
    "Shop.csproj": CSPROJ,
    "packages.config": PACKAGES_CONFIG,
    "composer.json": COMPOSER,
    "Pipfile": PIPFILE,
    "libs.versions.toml": GRADLE_CATALOG,
    "pnpm-workspace.yaml": PNPM,
    "package.json": NPM,
    "requirements.txt": REQUIREMENTS,
    "pyproject.toml": PYPROJECT,
    "Cargo.toml": CARGO,
    "go.mod": GO,
    "pom.xml": POM,
}
EXPECTED = {
    "Gemfile": [
        ("rails", "~> 7.1, >= 7.1.2", "runtime"),
        ("pg", '#{ENV["PG"]}', "runtime"),
        ("fork", "https://git.example/fork", "runtime"),
        ("debug", None, "development"),
        ("rspec", "> 1, < 4", "development"),
        ("redis", None, "optional"),
        ("pry", None, "development"),
        ("puma", None, "runtime"),
    ],
    "shop.gemspec": [
        ("rack", ">= 2, < 4", "runtime"),
        ("shop-core", "#{Shop::VERSION}", "runtime"),
        ("rake", None, "development"),
    ],
    "Shop.csproj": [
        ("Serilog", "3.1.0", "runtime"),
        ("Serilog.Sinks.File", "3.1.0", "runtime"),
        ("MinVer", "4", "build"),
        ("Old", "$(Unknown)", "runtime"),
    ],
    "packages.config": [("NLog", "4.5", "runtime"), ("Fody", "6", "build")],
    "composer.json": [
        ("psr/log", "^3", "runtime"),
        ("php-di/php-di", "7", "runtime"),
        ("phpunit/phpunit", "^10", "development"),
    ],
    "Pipfile": [
        ("flask-login", "*", "runtime"),
        ("requests", ">=2", "runtime"),
        (None, ".", "runtime"),
        ("pytest", "==8", "development"),
        ("torch", "*", "optional"),
    ],
    "libs.versions.toml": [
        ("com.ok:okhttp", "4.1", "managed"),
        ("com.ok:okio", "3", "managed"),
        ("com.ok:bare", None, "managed"),
    ],
    "pnpm-workspace.yaml": [("@types/node", "20.10", "managed"), ("preact", "^10", "managed")],
    "package.json": [
        ("react", "^18.2.0", "runtime"),
        ("@scope/real", "1", "runtime"),
        ("any", None, "runtime"),
        ("jest", "29", "development"),
        ("fsevents", "*", "optional"),
        ("vue", ">=3", "peer"),
    ],
    "requirements.txt": [
        ("flask-login", "<1,>=0.6", "runtime"),
        ("requests", "==2.31.0", "runtime"),
        ("numpy", None, "runtime"),
        ("lib", "https://files.example/lib.zip#sha1=00", "runtime"),
        ("my-tool", "git+https://git.example/a/b.git@v1#egg=My_Tool", "runtime"),
        (None, ".", "runtime"),
        ("fast-io", "./wheels/fast_io-1.0-py3-none-any.whl", "runtime"),
    ],
    "pyproject.toml": [
        ("click", ">=8", "runtime"),
        ("pyyaml", None, "optional"),
        ("pytest", None, "development"),
        ("hatchling", None, "build"),
        ("django", "^4", "runtime"),
        ("redis", "5", "optional"),
        ("numpy", "1", "runtime"),
        ("numpy", "2", "runtime"),
        ("sphinx", "https://git.example/sphinx", "development"),
    ],
    "Cargo.toml": [
        ("serde", "1", "runtime"),
        ("serde_json", "1.0", "optional"),
        ("log", "0.4", "runtime"),
        ("proptest", "1", "development"),
        ("cc", "1", "build"),
        ("log", "0.4", "managed"),
    ],
    "go.mod": [
        ("example.com/one", "../one", "runtime"),
        ("example.com/two/v2", "v2.1.0", "indirect"),
        ("example.com/three", "v0.3.0", "runtime"),
    ],
    "pom.xml": [
        ("org.app:core", "7", "runtime"),
        ("junit:junit", "4.13.2", "development"),
        ("org.bom:bom", "${outer}", "managed"),
        ("org.db:h2", None, "optional"),
    ],
}


@pytest.mark.parametrize("name", SAMPLES)
def test_each_format_however_it_was_saved(name):
    text = SAMPLES[name]
    assert read(name, text) == EXPECTED[name]
    assert read(name, "\ufeff" + text.replace("\n", "\r\n")) == EXPECTED[name]
    assert read(name, text.replace("UTF-8", "UTF-16").encode("utf-16")) == EXPECTED[name]
    assert read(name, text.rstrip()) == EXPECTED[name]


@pytest.mark.parametrize(
    ("name", "scope"),
    [
        ("requirements-dev.txt", "development"),
        ("test_requirements.txt", "development"),
        ("docs.txt", "development"),
        ("requirements-build.txt", "build"),
        ("requirements-docker.txt", "runtime"),
        ("requirements-latest.txt", "runtime"),
        ("docs/requirements.txt", "development"),
        ("pkg/Tests/unit/requirements.txt", "development"),
        ("requirements/testing.txt", "development"),
        ("requirements/development.txt", "development"),
        ("requirementsDev.txt", "development"),
        ("requirements_test3.txt", "development"),
        (".ci/requirements.txt", "development"),
        (".travis-lowest-requirements.txt", "development"),
        ("requirements-devices.txt", "runtime"),
        ("doctor/testimony/requirements-city.txt", "runtime"),
        ("requirements/constraints.txt", "managed"),
    ],
)
def test_a_list_for_developers_is_known_by_its_name(name, scope):
    assert read(name, "a") == [("a", None, scope)]


def test_a_bad_entry_spares_its_neighbours():
    assert read("requirements.txt", "a\nnumpy=1.19=py38\nb") == [
        ("a", None, "runtime"),
        "line 2: 'numpy=1.19=py38' is not a requirement",
        ("b", None, "runtime"),
    ]
    assert read("package.json", '{"dependencies": {"a": 1, "b": "2"}}') == [
        "dependencies: the version of 'a' is not text",
        ("b", "2", "runtime"),
    ]


@pytest.mark.parametrize(
    ("line", "requirement"),
    [
        ("a>=1.20.*", ">=1.20.*"),
        ("a[b] (>= 3.6.*, != 3.7.*) ; os.name == 'posix'", "!=3.7.*,>=3.6.*"),
        ("a>=1.0<2.0", ">=1.0<2.0"),
        ("a>=1.0+cpu,", ">=1.0+cpu"),
        ("a>dev", ">dev"),
        ("a==1!2.0;", "==1!2.0"),
        ("a==${VERSION}", "==${VERSION}"),
        ("a===odd", "===odd"),
        ("a ~= 1.2; python_version >= '3'", "~=1.2"),
    ],
)
def test_specifiers_that_any_pip_took(line, requirement):
    assert read("requirements.txt", line) == [("a", requirement, "runtime")]
    assert read("pyproject.toml", f'project.dependencies = ["{line}"]') == [("a", requirement, "runtime")]


@pytest.mark.parametrize("line", ["a>=1 <2", "a=>1", "a==1 b==2", "a(>=1", "a[b c]>=1", "a>=1; nonsense"])
def test_specifiers_that_no_pip_took(line):
    assert read("requirements.txt", line) == [f"line 1: {line!r} is not a requirement"]


def test_toml_1_1():
    text = '[dependencies]\nserde = {\n  version = "\\x31", # why\n}'
    assert read("Cargo.toml", text) == [("serde", "1", "runtime")]


def test_poetry_annotates_the_standard_tables_and_fills_dynamic_ones():
    text = """
        project.optional-dependencies.color = ["rich>=13", "tqdm"]
        dependency-groups.Unit_Tests = ["pytest"]
        [tool.poetry]
        dependencies.Rich = {source = "private", optional = true}
        dependencies.tqdm = "4"
        group.unit-tests.dependencies.pytest = {source = "private"}
        group.docs.dependencies.rich = "14"
    """
    standard = [("rich", ">=13", "optional"), ("tqdm", None, "optional"), ("pytest", None, "development")]
    docs = ("rich", "14", "development")
    assert read("pyproject.toml", text) == [*standard, docs]
    dynamic = f'project.dynamic = ["dependencies"]{text}'
    assert read("pyproject.toml", dynamic) == [*standard, ("tqdm", "4", "runtime"), docs]


def test_a_crate_inherits_from_its_workspace():
    root = '[workspace.dependencies]\njson = {package = "serde_json", version = "1"}'
    member = "[dependencies]\njson = {workspace = true, optional = true}\n"
    others = {
        "Cargo.toml": root.replace("serde", "outer"),
        "w/Cargo.toml": root,
        "w/a/Cargo.toml": "[package]",
    }
    expected = [("serde_json", "1", "optional")]
    assert read("w/a/b/Cargo.toml", member, others) == expected
    assert read("c/Cargo.toml", member + '[package]\nworkspace = "../w"', others) == expected
    assert read("w/a/Cargo.toml", member, {"w/Cargo.toml": "["}) == [("json", None, "optional")]


def test_old_npm_lists():
    assert read("package.json", '{"dependencies": ["a@1", "b"], "devDependencies": null}') == [
        ("a", "1", "runtime"),
        ("b", None, "runtime"),
    ]


NESTED_ENTITIES = "".join(f'<!ENTITY e{level + 1} "{f"&e{level};" * 10}">' for level in range(12))
GROWING_PROPERTY = (
    "<project><properties><a>" + "${a}" * 50 + "</a></properties>"
    "<dependencies><dependency><groupId>${a}</groupId></dependency></dependencies></project>"
)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("package.json", '{"dependencies": {"a": "1",}}', "line 1"),
        ("package.json", "[1]", "the document is not a table"),
        ("package.json", '{"dependencies": "a"}', "dependencies is not a table"),
        ("package.json", "[" * 200_000, "nested too deeply"),
        ("pyproject.toml", '[project]\ndependencies = "a"', "project.dependencies is not a list"),
        ("pyproject.toml", "project = 1", "project is not a table"),
        ("Cargo.toml", "[dependencies\n", "line 1"),
        ("Cargo.toml", "a." * 500_000 + "a = 1", "limit of 32 parts"),
        ("Cargo.toml", "x = {" + '"a" . ' * 500_000 + "a = 1}", "limit of 32 parts"),
        ("go.mod", "require (\n a v1\n", "not closed"),
        ("go.mod", "require a", "line 1"),
        ("pom.xml", "<project>", "line 1"),
        ("pom.xml", "<html/>", "not <project>"),
        ("pom.xml", '<?xml version="1.0" encoding="x-none"?><project/>', "unknown encoding"),
        ("pom.xml", f'<!DOCTYPE p [<!ENTITY e0 "ha">{NESTED_ENTITIES}]><project>&e12;</project>', "limit"),
        (
            "pom.xml",
            '<!DOCTYPE p [<!ENTITY e SYSTEM "other.xml">]><project>&e;</project>',
            "undefined entity",
        ),
        ("pom.xml", GROWING_PROPERTY, "limit of 4,096"),
        ("pom.xml", "<project>&unknown;</project>", "undefined entity"),
        ("pom.xml", '<!DOCTYPE p SYSTEM "a.dtd"><project>&unknown;</project>', "undefined entity"),
        ("pom.xml", f'<!DOCTYPE p [<!ENTITY e "{"x" * 9999}">]><project a="{"&e;" * 9999}"/>', "limit"),
        ("pom.xml", '<?xml version="1.0" encoding="zlib"?><project/>', "unknown encoding"),
        ("requirements.txt", "a\n" * MAX_BYTES, "limit of 4 MiB"),
    ],
    ids=lambda value: value[:24],
)
def test_a_malformed_file_names_the_cause(name, text, cause):
    (reason,) = read(name, text)
    assert cause in reason


PIECES = [
    *"{}[]()<>\"'=,.#\\/@$;\n\0\x85",
    "\\ud800",
    "null",
    "1",
    "true",
    "[]",
    "{}",
    "${",
    "-e ",
    "require ",
]


def damaged(text, chance):
    """With a few short stretches replaced by a piece of syntax, a random byte or another part of it."""
    data = bytearray(text.encode())
    for _ in range(chance.randint(1, 3)):
        target = chance.randrange(len(data))
        source = chance.randrange(len(data))
        candidates = [chance.choice(PIECES).encode(), chance.randbytes(1), data[source : source + 20]]
        replacement = chance.choice(candidates)
        length = chance.choice([0, 1, 8])
        data[target : target + length] = replacement
    return bytes(data)


@pytest.mark.parametrize("name", SAMPLES)
def test_damaged_files_give_rows_or_reasons(name):
    chance = random.Random(name)
    outcomes = set()
    for _ in range(500):
        for entry in declared(name, damaged(SAMPLES[name], chance)):
            outcomes.add(type(entry))
            if not isinstance(entry, Malformed):
                assert entry.scope in get_args(DependencyScope)
                assert all(value is None or value.encode() for value in (entry.package, entry.requirement))
    assert outcomes >= {Dependency, Malformed}


def test_any_shape_of_package_json():
    values = [None, 1, True, "", "a", "npm:", [], [1], [""], [{}], {}, {"": ""}, {"a": {}}, {"a": "npm:"}]
    for value in values:
        for document in (value, {"dependencies": value}):
            for entry in declared("package.json", json.dumps(document).encode()):
                assert isinstance(entry, Malformed) or entry.package != ""
