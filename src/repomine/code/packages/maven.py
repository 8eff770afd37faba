"""Maven's `pom.xml`: the dependencies that a POM declares, with the values that Maven would give them.

A value is looked up in layers, the first of which wins: the POM's active profiles, the POM itself, and
then the same of each parent that the repository holds. The dependencies of a profile that is not active are
read too, with the values that they would have under `mvn -P` with that profile.
"""

import posixpath
import re
from collections import ChainMap, defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import NamedTuple
from xml.etree.ElementTree import Element

from repomine.code.packages import markup
from repomine.code.packages.entries import DefinedPackage, Dependency, Entries, Malformed

MAX_VALUE = 4096
"""Characters of a value, once properties are put in."""
MAX_PARENTS = 32
MAX_LOOKUPS = 1_000_000
"""Of properties, for one POM. Each profile has its own values, so their number can far exceed its size."""

_MAX_ROUNDS = 16
"""Of putting in properties, which refer to one another, at worst in a circle."""
_PROPERTY = re.compile(r"\$\{(?P<name>[^${}]*)\}")
_PROPERTY_OR_RANGE = re.compile(r"[$\[(]")
_OUR_SCOPES = {"test": "development", "provided": "peer"}


class _Coordinates(NamedTuple):
    group: str
    artifact: str
    version: str


class _DependencyKey(NamedTuple):
    """What makes two entries the same dependency."""

    group: str
    artifact: str
    type: str
    classifier: str


class _PomEntry(NamedTuple):
    """A `<dependency>` as it is written, before properties are put in."""

    key: _DependencyKey
    version: str
    scope: str
    optional: str

    @classmethod
    def of(cls, element: Element) -> "_PomEntry":
        key = _DependencyKey(
            group=_text_at(element, "groupId"),
            artifact=_text_at(element, "artifactId"),
            type=_text_at(element, "type") or "jar",
            classifier=_text_at(element, "classifier"),
        )
        return cls(
            key=key,
            version=_text_at(element, "version"),
            scope=_text_at(element, "scope"),
            optional=_text_at(element, "optional"),
        )


class _Layer:
    """A project or a profile, or several of which the last wins."""

    def __init__(self, *parts: Element) -> None:
        def elements(path: str) -> list[Element]:
            return [element for part in parts for element in part.iterfind(path)]

        self.properties = _texts_by_tag(elements("properties/*"))
        self.dependencies = list(map(_PomEntry.of, elements("dependencies/dependency")))
        self.managed = list(map(_PomEntry.of, elements("dependencyManagement/dependencies/dependency")))
        self.managed_by_key = {entry.key: entry for entry in self.managed}
        # Only keys that hold a property must be worked out again for each module that inherits them.
        self.managed_with_properties = [entry for entry in self.managed if "${" in "".join(entry.key)]


class _PomProfile(NamedTuple):
    name: str
    layer: _Layer
    is_active: bool


class _Pom:
    def __init__(self, project: Element) -> None:
        self.model = _model(project)
        self.coordinates = self._coordinates("")
        self.parent_coordinates = self._coordinates("parent.")

        profiles = project.findall("profiles/profile")
        unconditional = [profile for profile in profiles if _is_unconditional(profile)]
        active = unconditional or [profile for profile in profiles if _is_default(profile)]
        self.base = _Layer(project)
        self.active = _Layer(*active)
        self._has_unconditional = bool(unconditional)

        active_set = set(active)
        self.profiles = [
            _PomProfile(name=_text_at(profile, "id"), layer=_Layer(profile), is_active=profile in active_set)
            for profile in profiles
        ]
        self.profile_named = {profile.name: profile.layer for profile in self.profiles if profile.name}

    def layers(self, profile: _Layer | None) -> list[_Layer]:
        """When `mvn -P` switches on this profile, or none. Doing so switches off the default ones."""
        if profile is None:
            return [self.active, self.base]
        if self._has_unconditional:
            return [profile, self.active, self.base]
        return [profile, self.base]

    def _coordinates(self, prefix: str) -> _Coordinates:
        return _Coordinates(
            group=self.model.get(prefix + "groupId", ""),
            artifact=self.model.get(prefix + "artifactId", ""),
            version=self.model.get(prefix + "version", ""),
        )


class Reactor:
    """A repository's POMs, by path."""

    def __init__(self) -> None:
        self._poms: dict[str, _Pom | Malformed] = {}
        self._paths: defaultdict[_Coordinates, set[str]] = defaultdict(set)
        self._users: defaultdict[str | _Coordinates, set[str]] = defaultdict(set)
        """The POMs that sought an ancestor at a path, or by its coordinates."""

    def replace(self, path: str, data: Callable[[], bytes] | None) -> set[str]:
        """Add, change or remove a POM. Gives those that may inherit from it, and so must be read again."""
        users = self._users.pop(path, set())
        old = self._poms.pop(path, None)
        if isinstance(old, _Pom):
            self._paths[old.coordinates].remove(path)
            users |= self._users.pop(old.coordinates, set())
        if data is None:
            return users
        try:
            new = _Pom(_project(data()))
        except ValueError as error:
            self._poms[path] = Malformed(str(error))
            return users
        self._poms[path] = new
        self._paths[new.coordinates].add(path)
        return users | self._users.pop(new.coordinates, set())

    def read(self, path: str) -> Entries:
        own = self._poms[path]
        if isinstance(own, Malformed):
            raise own
        ancestors = self._ancestors(path, own)
        lookups = _LookupLimit()
        usual = _EffectivePom(own, ancestors, None, lookups)
        yield usual.defined(own.coordinates)
        yield from usual.entries(own.base)
        for profile in own.profiles:
            effective = usual if profile.is_active else _EffectivePom(own, ancestors, profile, lookups)
            yield from effective.entries(profile.layer)

    def _ancestors(self, path: str, own: _Pom) -> list[_Pom]:
        """The nearest first, as far as the repository holds them and they form no circle."""
        ancestors: list[_Pom] = []
        seen = {path}
        found = self._parent(path, own, user=path)
        while found:
            parent_path, parent = found
            if parent_path in seen:
                break
            if len(ancestors) >= MAX_PARENTS:
                raise Malformed(f"it has more than the limit of {MAX_PARENTS} parents")
            seen.add(parent_path)
            ancestors.append(parent)
            found = self._parent(parent_path, parent, user=path)
        return ancestors

    def _parent(self, path: str, child: _Pom, user: str) -> tuple[str, _Pom] | None:
        """The POM at the `relativePath` if it is the one meant, or else the only one with its coordinates."""
        wanted = child.parent_coordinates
        if not wanted.group or not wanted.artifact:
            return None
        relative = child.model.get("parent.relativePath", "..").replace("\\", "/")
        near = posixpath.join(posixpath.dirname(path), relative)
        places = [posixpath.normpath(near), posixpath.normpath(posixpath.join(near, "pom.xml"))]

        self._users[wanted].add(user)
        for place in places:
            self._users[place].add(user)

        if len(self._paths[wanted]) == 1:
            places += self._paths[wanted]
        for place in places:
            candidate = self._poms.get(place)
            if place != path and isinstance(candidate, _Pom) and _may_mean(wanted, candidate.coordinates):
                return place, candidate
        return None


class _LookupLimit:
    """Counts the properties that are put in for one POM, under all of its profiles."""

    def __init__(self) -> None:
        self._count = 0

    def count_one(self) -> None:
        self._count += 1
        if self._count > MAX_LOOKUPS:
            raise Malformed(f"its properties are used more than the limit of {MAX_LOOKUPS:,} times")


class _EffectivePom:
    """A POM with what it inherits, when one profile is switched on or none is."""

    def __init__(
        self, own: _Pom, ancestors: list[_Pom], profile: _PomProfile | None, lookups: _LookupLimit
    ) -> None:
        self._model = own.model
        self._lookups = lookups
        self._layers = own.layers(profile.layer if profile else None)
        for ancestor in ancestors:
            namesake = ancestor.profile_named.get(profile.name) if profile else None
            self._layers += ancestor.layers(namesake)
        # A profile that needs a property of a default one is meant to be switched on beside it.
        last_resorts = [own.active, *(ancestor.active for ancestor in ancestors)]
        self._properties: Mapping[str, str] = ChainMap(
            *(layer.properties for layer in self._layers + last_resorts)
        )
        self._property = cache(self._find_property)
        self._managed_by_resolved_key = cache(self._resolve_managed_keys)

    def defined(self, coordinates: _Coordinates) -> DefinedPackage:
        package = self._resolved(f"{coordinates.group}:{coordinates.artifact}")
        return DefinedPackage(ecosystem="maven", package=package)

    def entries(self, layer: _Layer) -> Entries:
        # Of two entries for one dependency, Maven takes the last.
        last_by_key = {self._resolved_key(entry): entry for entry in layer.dependencies}
        for key, entry in last_by_key.items():
            managed = self._managed(key) or entry
            is_optional = self._resolved(entry.optional).lower() == "true"
            maven_scope = self._resolved(entry.scope or managed.scope)
            scope = _OUR_SCOPES.get(maven_scope, "optional" if is_optional else "runtime")
            yield self._dependency(key, entry.version or managed.version, scope)
        for entry in layer.managed:
            yield self._dependency(self._resolved_key(entry), entry.version, "managed")

    def _managed(self, key: _DependencyKey) -> _PomEntry | None:
        """The entry of the first `<dependencyManagement>` that has this dependency."""
        for layer in self._layers:
            entry = layer.managed_by_key.get(key) or self._managed_by_resolved_key(layer).get(key)
            if entry:
                return entry
        return None

    def _resolve_managed_keys(self, layer: _Layer) -> dict[_DependencyKey, _PomEntry]:
        return {self._resolved_key(entry): entry for entry in layer.managed_with_properties}

    def _dependency(self, key: _DependencyKey, version: str, scope: str) -> Dependency | Malformed:
        package = f"{key.group}:{key.artifact}"
        if not key.group or not key.artifact:
            return Malformed(f"a <dependency> lacks groupId or artifactId: {package}")
        requirement = self._resolved(version) or None
        return Dependency(ecosystem="maven", package=package, requirement=requirement, scope=scope)

    def _resolved_key(self, entry: _PomEntry) -> _DependencyKey:
        return _DependencyKey._make(map(self._resolved, entry.key))

    def _resolved(self, text: str) -> str:
        """With its properties put in. Those that are unknown stay as they are."""
        for _ in range(_MAX_ROUNDS):
            if len(text) > MAX_VALUE:
                raise Malformed(f"a value is longer than the limit of {MAX_VALUE:,} characters")
            if "${" not in text:
                break
            replaced = _PROPERTY.sub(self._replacement, text)
            if replaced == text:
                break
            text = replaced
        return text

    def _replacement(self, use: re.Match[str]) -> str:
        self._lookups.count_one()
        value = self._property(use["name"])
        if value is None:
            return use[0]
        return value[: MAX_VALUE + 1]  # That is enough to pass the limit.

    def _find_property(self, name: str) -> str | None:
        prefix, _, field = name.partition(".")
        if prefix in ("project", "pom") and field in self._model:
            return self._model[field]
        return self._properties.get(name, self._model.get(name))


def _project(data: bytes) -> Element:
    project = markup.parse(data)
    if project.tag.endswith(":project"):
        prefix = project.tag.removesuffix("project")
        for element in project.iter():
            element.tag = element.tag.removeprefix(prefix)
    if project.tag != "project":
        raise Malformed(f"the root element is <{project.tag[:100]}>, not <project>")
    return project


def _text_at(element: Element, path: str) -> str:
    return element.findtext(path, "").strip()


def _texts_by_tag(elements: Iterable[Element], prefix: str = "") -> dict[str, str]:
    return {prefix + element.tag: (element.text or "").strip() for element in elements}


def _model(project: Element) -> dict[str, str]:
    """The fields that `${project.NAME}` can name, such as `version` and `parent.groupId`."""
    model = _texts_by_tag(element for element in project if len(element) == 0)
    for section in ("parent", "prerequisites"):
        model |= _texts_by_tag(project.iterfind(f"{section}/*"), prefix=f"{section}.")
    for inherited in ("groupId", "version"):
        if inherited not in model and f"parent.{inherited}" in model:
            model[inherited] = model[f"parent.{inherited}"]
    return model


def _may_mean(wanted: _Coordinates, found: _Coordinates) -> bool:
    """Whether a `<parent>` can mean this POM. A version with a property or a range is not compared."""
    if wanted.group != found.group or wanted.artifact != found.artifact:
        return False
    if wanted.version in ("", found.version):
        return True
    return bool(_PROPERTY_OR_RANGE.search(wanted.version + found.version))


def _is_unconditional(profile: Element) -> bool:
    """Whether it is active unless a property is given."""
    conditions = {element.tag for element in profile.iterfind("activation/*")} - {"activeByDefault"}
    name = _text_at(profile, "activation/property/name")
    value = _text_at(profile, "activation/property/value")
    return conditions == {"property"} and (name.startswith("!") or value.startswith("!"))


def _is_default(profile: Element) -> bool:
    """Whether it is active unless another profile of its POM is."""
    return _text_at(profile, "activation/activeByDefault").lower() == "true"
