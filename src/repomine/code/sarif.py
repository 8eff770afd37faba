"""The findings in a SARIF 2.1.0 log. Section numbers are those of the OASIS standard."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple
from urllib.parse import unquote

import msgspec

MAX_BYTES = 1 << 30


@dataclass
class Finding:
    """One warning of a linter about a file.

    rule: the name of the rule that gave it.
    level: SARIF's `error`, `warning`, `note` or `none`.
    line, column: where it starts, counted from 1.
    message: its text.
    """

    rule: str | None
    level: str
    line: int | None
    column: int | None
    message: str


@dataclass
class ProjectFinding(Finding):
    """A `Finding` about a whole project.

    path: the file that it is about, if any.
    """

    path: str | None


class SarifError(ValueError):
    """The log cannot be read, or says that the tool did not finish."""


class _Node(msgspec.Struct, rename="camel", frozen=True, gc=False):
    pass


class _Message(_Node, frozen=True):
    text: str | None = None
    id: str = ""
    arguments: tuple[str, ...] = ()


class _Address(_Node, frozen=True):
    uri: str | None = None
    uri_base_id: str | None = None
    index: int = -1


class _Region(_Node, frozen=True):
    start_line: int | None = None
    start_column: int | None = None


class _Physical(_Node, frozen=True):
    artifact_location: _Address = _Address()
    region: _Region = _Region()


class _Location(_Node, frozen=True):
    physical_location: _Physical = _Physical()


class _Settings(_Node, frozen=True):
    level: str | None = None


class _Rule(_Node, frozen=True):
    id: str | None = None
    guid: str | None = None
    default_configuration: _Settings = _Settings()
    message_strings: dict[str, _Message] = {}


class _Reference(_Node, frozen=True):
    id: str | None = None
    index: int = -1
    guid: str | None = None
    tool_component: "_Reference | None" = None


class _Suppression(_Node, frozen=True):
    status: str = "accepted"


class _Provenance(_Node, frozen=True):
    invocation_index: int = -1


class _Result(_Node, frozen=True):
    rule_id: str | None = None
    rule_index: int = -1
    rule: _Reference = _Reference()
    kind: str = "fail"
    level: str | None = None
    message: _Message = _Message()
    locations: list[_Location] | None = None
    suppressions: list[_Suppression] | None = None
    baseline_state: str | None = None
    provenance: _Provenance = _Provenance()


class _Component(_Node, frozen=True):
    guid: str | None = None
    rules: list[_Rule] | None = None
    global_message_strings: dict[str, _Message] = {}


class _Tool(_Node, frozen=True):
    driver: _Component = _Component()
    extensions: tuple[_Component, ...] = ()


class _Notification(_Node, frozen=True):
    level: str = "warning"
    message: _Message = _Message()


class _Override(_Node, frozen=True):
    descriptor: _Reference = _Reference()
    configuration: _Settings = _Settings()


class _Invocation(_Node, frozen=True):
    rule_configuration_overrides: tuple[_Override, ...] = ()
    execution_successful: bool = True
    tool_execution_notifications: tuple[_Notification, ...] = ()
    tool_configuration_notifications: tuple[_Notification, ...] = ()


class _Artifact(_Node, frozen=True):
    location: _Address = _Address()


class _Run(_Node, frozen=True):
    tool: _Tool = _Tool()
    results: list[_Result] | None = None
    invocations: tuple[_Invocation, ...] = ()
    artifacts: tuple[_Artifact, ...] = ()
    original_uri_base_ids: dict[str, _Address] = {}


class _Log(_Node, frozen=True):
    runs: list[_Run]


def findings(log: bytes, folder: str) -> list[tuple[str | None, Finding]]:
    """Each finding, with its file's path relative to `folder`, where the tool ran."""
    try:
        runs = msgspec.json.decode(log.decode("utf-8-sig", "replace"), type=_Log).runs
    except (msgspec.DecodeError, RecursionError) as error:
        raise SarifError(f"its output is not SARIF 2.1.0 ({error})") from None
    if not runs:
        raise SarifError("its log holds no run")
    return [found for run in runs for found in _findings(run, folder)]


def _findings(run: _Run, folder: str) -> Iterator[tuple[str | None, Finding]]:
    for invocation in run.invocations:
        notes = invocation.tool_execution_notifications + invocation.tool_configuration_notifications
        errors = [_text(note.message, _Rule(), run.tool.driver) for note in notes if note.level == "error"]
        if errors or not invocation.execution_successful:  # 3.20.21: the results are not complete.
            raise SarifError(
                f"it reports that it did not finish: {'; '.join(errors)[:500] or 'no cause given'}"
            )
    if run.results is None:  # 3.14.23: a tool that ran and found nothing gives an empty list.
        raise SarifError("its log has no list of results")
    rules = _Rules(run.tool)
    overrides = {
        (number, rules.find(override.descriptor).key): override.configuration.level
        for number, invocation in enumerate(run.invocations)
        for override in invocation.rule_configuration_overrides
    }
    path_of = cache(partial(_path, run, folder))
    for result in run.results:
        suppressed = any(entry.status == "accepted" for entry in result.suppressions or ())
        if suppressed or result.kind in ("pass", "notApplicable") or result.baseline_state == "absent":
            continue
        name, index = result.rule_id or result.rule.id, max(result.rule_index, result.rule.index)
        known = rules.find(msgspec.structs.replace(result.rule, id=name, index=index))
        # 3.27.10 and 3.48.6: a result is of the only invocation, or of the one that it names.
        number = 0 if len(run.invocations) == 1 else result.provenance.invocation_index
        configured = overrides.get((number, known.key)) or known.rule.default_configuration.level
        usual = configured or "warning" if result.kind == "fail" else "none"
        place = result.locations[0].physical_location if result.locations else _Physical()
        line, column = (
            number if number and 0 < number < 1 << 31 else None
            for number in (place.region.start_line, place.region.start_column)
        )
        message = _text(result.message, known.rule, known.component)
        finding = Finding(name or known.rule.id, result.level or usual, line, column, message)
        yield path_of(place.artifact_location), finding


class _Known(NamedTuple):
    rule: _Rule
    component: _Component

    @property
    def key(self) -> tuple[int, str | None]:
        return id(self.component), self.rule.id


class _Rules:
    """Finds the rule that a reference means (3.52.3). Many tools give only an id, so that counts too."""

    def __init__(self, tool: _Tool) -> None:
        self._tool = tool
        components = (*tool.extensions, tool.driver)
        self._components = {component.guid: component for component in components if component.guid}
        self._named: dict[tuple[int | None, str], _Known] = {
            (owner, name): _Known(rule, component)
            for component in components
            for rule in component.rules or ()
            for name in filter(None, (rule.id, rule.guid))
            for owner in (id(component), None)
        }

    def find(self, reference: _Reference) -> _Known:
        component = self._component(reference.tool_component or _Reference())
        if component.rules and 0 <= reference.index < len(component.rules):
            return _Known(component.rules[reference.index], component)
        owner, name = id(component) if reference.tool_component else None, reference.id or ""
        for key in (reference.guid or "", name, name.rpartition("/")[0]):  # 3.27.5: `A/sub` is a case of `A`.
            if known := self._named.get((owner, key)):
                return known
        return _Known(_Rule(id=reference.id), component)

    def _component(self, reference: _Reference) -> _Component:
        """3.54.2"""
        if reference.index < 0:
            return self._components.get(reference.guid or "", self._tool.driver)
        extensions = self._tool.extensions
        return extensions[reference.index] if reference.index < len(extensions) else _Component()


def _text(message: _Message, rule: _Rule, component: _Component) -> str:
    """3.11.7"""
    stored = rule.message_strings.get(message.id) or component.global_message_strings.get(message.id)
    text = message.text or (stored and stored.text) or message.id
    if not message.arguments:  # Tools that use no arguments do not escape braces either.
        return text
    values = {"{{": "{", "}}": "}"} | {f"{{{at}}}": value for at, value in enumerate(message.arguments)}
    return re.sub(r"\{\{|\}\}|\{\d+\}", lambda match: values.get(match[0], match[0]), text)


def _path(run: _Run, folder: str, address: _Address) -> str | None:
    if address.uri is None and 0 <= address.index < len(run.artifacts):
        address = run.artifacts[address.index].location
    if not (uri := address.uri):
        return None
    for _ in range(16):  # Bases build on one another, at worst in a circle.
        if uri.startswith(("/", "file:")) or address.uri_base_id not in run.original_uri_base_ids:
            break
        address = run.original_uri_base_ids[address.uri_base_id]
        uri = posixpath.join(address.uri or "", uri)
    path = unquote(re.sub(r"^file:(//(localhost)?)?", "", uri), errors="backslashreplace")
    return posixpath.normpath(posixpath.join(folder, path)).removeprefix(f"{folder}/")
