"""NuGet's packages, in MSBuild's project files and in the older `packages.config`.

A project gets its properties and central versions from the files that MSBuild would load, in that order:
the nearest `Directory.Build.props` and `Directory.Packages.props`, the project itself, and the nearest
`Directory.Build.targets`, each with what it imports. Conditions are not judged. Every reference counts, and
a value under a condition is taken only where there is no other. MSBuild's names ignore letter case.
"""

import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree.ElementTree import Element

from repomine.code.packages import markup
from repomine.code.packages.entries import DefinedPackage, Dependency, Entries, Malformed, Unread, decoded
from repomine.code.packages.neighbours import Neighbours, beside, folders_above

PROJECT_ENDINGS = (".csproj", ".fsproj", ".vbproj")
MAX_VALUE = 4096
"""Characters of a value, once properties are put in."""

_PROPERTY = re.compile(r"\$\((?P<name>[\w.-]++)\)")
_THIS_FOLDER = re.compile(r"\$\(MSBuildThisFileDirectory\)", re.IGNORECASE)
_FILE_ABOVE = re.compile(r"Get(?:Path|DirectoryName)OfFileAbove", re.IGNORECASE)
_IMPORTED_NAME = re.compile(r"(?<![\w.-])[\w.-]+\.(?:props|targets)\b")
_ITEM_KINDS = ("packagereference", "packageversion", "globalpackagereference")
_TEST_RUNNERS = (
    "microsoft.net.test.sdk",
    "xunit.runner.visualstudio",
    "nunit3testadapter",
    "mstest",
    "benchmarkdotnet",
)
"""A project that refers to one of these is a test or a benchmark."""


class _MSBuildStep(NamedTuple):
    """A property, an import or an item about a package."""

    kind: str
    """`property`, `import` or one of `_ITEM_KINDS`."""
    values: dict[str, str]
    """By their names in lower case: a property's `name` and `value`, or else the attributes and children."""
    condition: str


def project(data: bytes, neighbours: Neighbours) -> Entries:
    """Of a project, or of a file that projects import. A reference has a row only where it is written."""
    path = neighbours.path
    is_project = path.endswith(PROJECT_ENDINGS)
    if not is_project and "<Package" not in decoded(data).replace("<GlobalPackage", "<Package"):
        return  # Other tools use the endings .props and .targets too.
    steps = _steps(data)
    evaluation = _MSBuildEvaluation(neighbours, steps)
    if is_project:
        name = evaluation.value("packageid") or evaluation.value("assemblyname") or "$(MSBuildProjectName)"
        yield DefinedPackage(ecosystem="nuget", package=evaluation.resolved(name))

    items = [step for step in steps if step.kind in _ITEM_KINDS]
    is_test = evaluation.value("istestproject").lower() == "true" or any(
        item.kind == "packagereference" and item.values.get("include", "").lower() in _TEST_RUNNERS
        for item in items
    )
    for item in items:
        written = item.values.get("versionoverride") or item.values.get("version")
        if "include" not in item.values and not written:
            continue  # It removes a reference, or updates something else than its version.
        for name in evaluation.names(item):
            if not re.fullmatch(r"[\w.-]+", name):
                yield Unread(f"the name {name[:100]!r} is computed, and MSBuild is never run")
                continue
            version = evaluation.resolved(written or evaluation.central_version(name, item.condition))
            scope = _scope(item, is_test)
            yield Dependency(ecosystem="nuget", package=name, requirement=version or None, scope=scope)


def packages_config(data: bytes) -> Entries:
    for element in markup.parse(data).iter("package"):
        name = element.get("id")
        if not name:
            yield Malformed("a <package> lacks its id")
            continue
        scope = "build" if element.get("developmentDependency", "").lower() == "true" else "runtime"
        yield Dependency(
            ecosystem="nuget", package=name, requirement=element.get("version") or None, scope=scope
        )


def _scope(item: _MSBuildStep, is_test: bool) -> str:
    if item.kind == "packageversion" or "include" not in item.values:
        return "managed"
    if is_test:
        return "development"
    # A private package does not reach the project's users. Analysers and build tools are marked so.
    if item.kind == "globalpackagereference" or item.values.get("privateassets", "").lower() == "all":
        return "build"
    return "runtime"


class _MSBuildEvaluation:
    def __init__(self, neighbours: Neighbours, steps: list[_MSBuildStep]) -> None:
        self._neighbours = neighbours
        stem, _ = posixpath.splitext(posixpath.basename(neighbours.path))
        self._properties = {"msbuildprojectname": stem} if neighbours.path.endswith(PROJECT_ENDINGS) else {}
        self._central: dict[tuple[str, str], str] = {}
        """Versions by a package's name and a condition. The empty condition has the one to fall back on."""
        self._loaded = {neighbours.path}

        self._load_nearest("Directory.Build.props", above=neighbours.path)
        self._load_nearest("Directory.Packages.props", above=neighbours.path)
        self._follow(steps, neighbours.path)
        self._load_nearest("Directory.Build.targets", above=neighbours.path)

    def value(self, name: str) -> str:
        return self._properties.get(name, "")

    def resolved(self, text: str) -> str:
        """With its properties put in. Those that are unknown stay as they are."""
        if len(text) <= MAX_VALUE:
            text = _PROPERTY.sub(lambda use: self._properties.get(use["name"].lower(), use[0]), text)
        return text[:MAX_VALUE]

    def names(self, item: _MSBuildStep) -> list[str]:
        listed = self.resolved(item.values.get("include") or item.values.get("update", ""))
        return [name.strip() for name in listed.split(";") if name.strip()]

    def central_version(self, name: str, condition: str) -> str:
        return self._central.get((name.lower(), condition)) or self._central.get((name.lower(), ""), "")

    def _load_nearest(self, name: str, above: str) -> None:
        for folder in folders_above(above):
            path = posixpath.join(folder, name)
            if self._neighbours.exists(path):
                self._load(path)
                return

    def _load(self, path: str) -> None:
        if path not in self._loaded:
            self._loaded.add(path)
            self._follow(self._neighbours.at(path, _steps) or [], path)

    def _follow(self, steps: list[_MSBuildStep], path: str) -> None:
        for step in steps:
            if step.kind == "import":
                self._import(step.values.get("project", ""), path)
            elif step.kind == "property":
                name = step.values["name"]
                if not step.condition or name not in self._properties:
                    self._properties[name] = self.resolved(_with_folder(step.values["value"], path))
            elif "version" in step.values and (step.kind == "packageversion" or "update" in step.values):
                for name in self.names(step):
                    self._central[name.lower(), step.condition] = step.values["version"]
                    self._central.setdefault((name.lower(), ""), step.values["version"])

    def _import(self, written: str, path: str) -> None:
        if _FILE_ABOVE.search(written):
            named = _IMPORTED_NAME.search(written[:MAX_VALUE])
            name = named[0] if named else posixpath.basename(path)
            is_namesake = name == posixpath.basename(path)
            self._load_nearest(name, above=posixpath.dirname(path) if is_namesake else path)
            return
        target = self.resolved(_with_folder(written, path)).replace("\\", "/")
        if "$(" not in target:
            self._load(beside(path, target).lstrip("/"))


def _with_folder(text: str, path: str) -> str:
    """Puts in the folder of the file that the text stands in, with the repository's root as `/`."""
    folder = posixpath.join("/", posixpath.dirname(path), "")
    return _THIS_FOLDER.sub(lambda _: folder, text[:MAX_VALUE])


def _steps(data: bytes) -> list[_MSBuildStep]:
    root = markup.parse(data)
    if root.tag == "VisualStudioProject":  # From before MSBuild and NuGet.
        return []
    if root.tag != "Project":
        raise Malformed(f"the root element is <{root.tag[:100]}>, not <Project>")
    return list(_steps_in(root, condition=""))


def _steps_in(parent: Element, condition: str) -> Iterator[_MSBuildStep]:
    for element in parent:
        kind = element.tag.lower()
        own_condition = "".join(element.get("Condition", "").split()) or condition
        if parent.tag == "PropertyGroup":
            yield _MSBuildStep(
                "property", {"name": kind, "value": (element.text or "").strip()}, own_condition
            )
        elif kind == "import" or kind in _ITEM_KINDS:
            values = {name.lower(): value.strip() for name, value in element.items()}
            values |= {child.tag.lower(): (child.text or "").strip() for child in element}
            yield _MSBuildStep(kind, values, own_condition)
        elif kind == "otherwise":
            yield from _steps_in(element, condition="otherwise")
        elif kind != "target":  # A target runs after the packages were restored.
            yield from _steps_in(element, own_condition)
