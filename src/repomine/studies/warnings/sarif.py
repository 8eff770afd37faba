"""The findings in a SARIF 2.1.0 log. Section numbers are those of the OASIS standard.

A result seldom says everything itself. Its level may come from the invocation or from its rule, its message
from a template of the rule or the tool, and its path from a list of artifacts and a chain of base folders.
This module follows those references, and refuses a log whose tool did not finish.
"""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple
from urllib.parse import unquote

import msgspec

from repomine.code.sarif_schema import (
    ArtifactLocation,
    PhysicalLocation,
    SarifLog,
    SarifMessage,
    SarifReference,
    SarifResult,
    SarifRule,
    SarifRun,
    SarifTool,
    ToolComponent,
)

MAX_BYTES = 1 << 30
_MAX_BASES = 16
"""Base folders build on one another, at worst in a circle."""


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


class _FoundRule(NamedTuple):
    rule: SarifRule
    component: ToolComponent

    @property
    def key(self) -> tuple[int, str | None]:
        """Two components may each have a rule of one id."""
        return id(self.component), self.rule.id


class _ToolRules:
    """Finds the rule that a reference means (3.52.3). Many tools give only an id, so that counts too."""

    def __init__(self, tool: SarifTool) -> None:
        self._tool = tool
        components = (*tool.extensions, tool.driver)  # The driver comes last, so that its rules win.
        self._component_by_guid = {component.guid: component for component in components if component.guid}
        self._by_name: dict[tuple[int | None, str], _FoundRule] = {}
        """By a rule's id or GUID: within its component, and under None within any."""
        for component in components:
            for rule in component.rules or ():
                found = _FoundRule(rule, component)
                for name in (rule.id, rule.guid):
                    if name:
                        self._by_name[id(component), name] = found
                        self._by_name[None, name] = found

    def find(self, reference: SarifReference) -> _FoundRule:
        component = self._component(reference.tool_component)
        if component.rules and 0 <= reference.index < len(component.rules):
            return _FoundRule(component.rules[reference.index], component)
        within = id(component) if reference.tool_component else None
        rule_id = reference.id or ""
        general_id, _, _ = rule_id.rpartition("/")  # 3.27.5: `A/sub` is a case of `A`.
        for name in (reference.guid or "", rule_id, general_id):
            found = self._by_name.get((within, name))
            if found:
                return found
        return _FoundRule(SarifRule(id=reference.id), component)

    def _component(self, reference: SarifReference | None) -> ToolComponent:
        """3.54.2: an extension by its index, any component by its GUID, or else the driver."""
        if reference is None:
            return self._tool.driver
        if reference.index < 0:
            return self._component_by_guid.get(reference.guid or "", self._tool.driver)
        if reference.index < len(self._tool.extensions):
            return self._tool.extensions[reference.index]
        return ToolComponent()


class _Severities:
    """The level of each result of one run."""

    def __init__(self, run: SarifRun, rules: _ToolRules) -> None:
        self._has_one_invocation = len(run.invocations) == 1
        self._overrides = {
            (number, rules.find(override.descriptor).key): override.configuration.level
            for number, invocation in enumerate(run.invocations)
            for override in invocation.rule_configuration_overrides
        }

    def of(self, result: SarifResult, found: _FoundRule) -> str:
        if result.level:
            return result.level
        if result.kind != "fail":
            return "none"
        # 3.27.10 and 3.48.6: a result is of the only invocation, or of the one that it names.
        invocation = 0 if self._has_one_invocation else result.provenance.invocation_index
        overridden = self._overrides.get((invocation, found.key))
        return overridden or found.rule.default_configuration.level or "warning"


def findings(log: bytes, folder: str) -> list[tuple[str | None, Finding]]:
    """Each finding, with its file's path relative to `folder`, where the tool ran."""
    try:
        runs = msgspec.json.decode(log.decode("utf-8-sig", "replace"), type=SarifLog).runs
    except (msgspec.DecodeError, RecursionError) as error:
        raise SarifError(f"its output is not SARIF 2.1.0 ({error})") from None
    if not runs:
        raise SarifError("its log holds no run")
    return [found for run in runs for found in _findings(run, folder)]


def _findings(run: SarifRun, folder: str) -> Iterator[tuple[str | None, Finding]]:
    _check_finished(run)
    if run.results is None:  # 3.14.23: a tool that ran and found nothing gives an empty list.
        raise SarifError("its log has no list of results")
    rules = _ToolRules(run.tool)
    levels = _Severities(run, rules)
    path_of = cache(partial(_path, run, folder))
    for result in run.results:
        if not _is_reported(result):
            continue
        # A result can name its rule in properties of its own, or in a reference.
        rule_id = result.rule_id or result.rule.id
        rule_index = max(result.rule_index, result.rule.index)
        found = rules.find(msgspec.structs.replace(result.rule, id=rule_id, index=rule_index))
        place = result.locations[0].physical_location if result.locations else PhysicalLocation()
        finding = Finding(
            rule=rule_id or found.rule.id,
            level=levels.of(result, found),
            line=_position(place.region.start_line),
            column=_position(place.region.start_column),
            message=_text(result.message, found.rule, found.component),
        )
        yield path_of(place.artifact_location), finding


def _check_finished(run: SarifRun) -> None:
    """3.20.21: after an error of the tool's own, the results are not complete."""
    for invocation in run.invocations:
        notes = invocation.tool_execution_notifications + invocation.tool_configuration_notifications
        errors = [
            _text(note.message, SarifRule(), run.tool.driver) for note in notes if note.level == "error"
        ]
        if errors or not invocation.execution_successful:
            cause = "; ".join(errors)[:500] or "no cause given"
            raise SarifError(f"it reports that it did not finish: {cause}")


def _is_reported(result: SarifResult) -> bool:
    """A log also lists checks that passed, and warnings that are suppressed or gone."""
    if result.kind in ("pass", "notApplicable") or result.baseline_state == "absent":
        return False
    return not any(suppression.status == "accepted" for suppression in result.suppressions or ())


def _position(number: int | None) -> int | None:
    """A line or a column, or None if no file can have it."""
    if number is not None and 0 < number < 2**31:
        return number
    return None


def _text(message: SarifMessage, rule: SarifRule, component: ToolComponent) -> str:
    """3.11.7: its own text or a stored one, with its arguments put in for `{0}`, `{1}` and so on."""
    stored = rule.message_strings.get(message.id) or component.global_message_strings.get(message.id)
    text = message.text or (stored and stored.text) or message.id
    if not message.arguments:  # Tools that use no arguments do not escape braces either.
        return text
    replacements = {"{{": "{", "}}": "}"}
    for number, argument in enumerate(message.arguments):
        replacements[f"{{{number}}}"] = argument
    return re.sub(r"\{\{|\}\}|\{\d+\}", lambda match: replacements.get(match[0], match[0]), text)


def _path(run: SarifRun, folder: str, location: ArtifactLocation) -> str | None:
    if location.uri is None and 0 <= location.index < len(run.artifacts):
        location = run.artifacts[location.index].location
    uri = location.uri
    if not uri:
        return None
    for _ in range(_MAX_BASES):
        if uri.startswith(("/", "file:")) or location.uri_base_id not in run.original_uri_base_ids:
            break
        location = run.original_uri_base_ids[location.uri_base_id]
        uri = posixpath.join(location.uri or "", uri)
    path = unquote(re.sub(r"^file:(//(localhost)?)?", "", uri), errors="backslashreplace")
    absolute = posixpath.normpath(posixpath.join(folder, path))
    return absolute.removeprefix(f"{folder}/")
