"""The findings in a SARIF 2.1.0 log. Section numbers are those of the OASIS standard."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial
from urllib.parse import unquote

import msgspec

MAX_BYTES = 1 << 30


@dataclass
class Finding:
    rule: str | None
    level: str
    line: int | None
    column: int | None
    message: str


@dataclass
class Placed(Finding):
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
    default_configuration: _Settings = _Settings()
    message_strings: dict[str, _Message] = {}


class _Reference(_Node, frozen=True):
    id: str | None = None
    index: int = -1
    tool_component: "_Reference | None" = None


class _Suppression(_Node, frozen=True):
    status: str = "accepted"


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


class _Component(_Node, frozen=True):
    rules: list[_Rule] | None = None


class _Tool(_Node, frozen=True):
    driver: _Component = _Component()
    extensions: tuple[_Component, ...] = ()


class _Notification(_Node, frozen=True):
    level: str = "warning"
    message: _Message = _Message()


class _Invocation(_Node, frozen=True):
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
        errors = [note.message.text or note.message.id for note in notes if note.level == "error"]
        if errors or not invocation.execution_successful:  # 3.20.21: the results are not complete.
            raise SarifError(
                f"it reports that it did not finish: {'; '.join(errors)[:500] or 'no cause given'}"
            )
    if run.results is None:  # 3.14.23: a tool that ran and found nothing gives an empty list.
        raise SarifError("its log has no list of results")
    components = (*run.tool.extensions, run.tool.driver)
    by_id = {rule.id: rule for component in components for rule in component.rules or () if rule.id}
    path_of = cache(partial(_path, run, folder))
    for result in run.results:
        suppressed = any(entry.status == "accepted" for entry in result.suppressions or ())
        if suppressed or result.kind in ("pass", "notApplicable") or result.baseline_state == "absent":
            continue
        name = result.rule_id or result.rule.id
        rule = _indexed_rule(run.tool, result) or by_id.get(name or "") or _Rule()
        usual = rule.default_configuration.level or "warning" if result.kind == "fail" else "none"
        place = result.locations[0].physical_location if result.locations else _Physical()
        line, column = (
            number if number and 0 < number < 1 << 31 else None
            for number in (place.region.start_line, place.region.start_column)
        )
        finding = Finding(name or rule.id, result.level or usual, line, column, _text(result.message, rule))
        yield path_of(place.artifact_location), finding


def _indexed_rule(tool: _Tool, result: _Result) -> _Rule | None:
    component = tool.driver
    if owner := result.rule.tool_component:
        component = tool.extensions[owner.index] if 0 <= owner.index < len(tool.extensions) else _Component()
    index, rules = max(result.rule_index, result.rule.index), component.rules or []
    return rules[index] if 0 <= index < len(rules) else None


def _text(message: _Message, rule: _Rule) -> str:
    text = message.text or rule.message_strings.get(message.id, _Message()).text or message.id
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
