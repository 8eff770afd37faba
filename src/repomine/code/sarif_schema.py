"""The parts of a SARIF 2.1.0 log that repomine reads, with the defaults that the standard gives them.

An index of -1 means that none is given. msgspec skips all other properties without building them.
"""

import msgspec


class SarifObject(msgspec.Struct, rename="camel", frozen=True, gc=False):
    pass


class SarifMessage(SarifObject, frozen=True):
    text: str | None = None
    id: str = ""
    arguments: tuple[str, ...] = ()


class ArtifactLocation(SarifObject, frozen=True):
    uri: str | None = None
    uri_base_id: str | None = None
    index: int = -1


class SarifRegion(SarifObject, frozen=True):
    start_line: int | None = None
    start_column: int | None = None


class PhysicalLocation(SarifObject, frozen=True):
    artifact_location: ArtifactLocation = ArtifactLocation()
    region: SarifRegion = SarifRegion()


class SarifLocation(SarifObject, frozen=True):
    physical_location: PhysicalLocation = PhysicalLocation()


class RuleConfiguration(SarifObject, frozen=True):
    level: str | None = None


class SarifRule(SarifObject, frozen=True):
    id: str | None = None
    guid: str | None = None
    default_configuration: RuleConfiguration = RuleConfiguration()
    message_strings: dict[str, SarifMessage] = {}


class SarifReference(SarifObject, frozen=True):
    """To a rule, or to the component of the tool that defines one."""

    id: str | None = None
    index: int = -1
    guid: str | None = None
    tool_component: "SarifReference | None" = None


class Suppression(SarifObject, frozen=True):
    status: str = "accepted"


class ResultProvenance(SarifObject, frozen=True):
    invocation_index: int = -1


class SarifResult(SarifObject, frozen=True):
    rule_id: str | None = None
    rule_index: int = -1
    rule: SarifReference = SarifReference()
    kind: str = "fail"
    level: str | None = None
    message: SarifMessage = SarifMessage()
    locations: list[SarifLocation] | None = None
    suppressions: list[Suppression] | None = None
    baseline_state: str | None = None
    provenance: ResultProvenance = ResultProvenance()


class ToolComponent(SarifObject, frozen=True):
    guid: str | None = None
    rules: list[SarifRule] | None = None
    global_message_strings: dict[str, SarifMessage] = {}


class SarifTool(SarifObject, frozen=True):
    driver: ToolComponent = ToolComponent()
    extensions: tuple[ToolComponent, ...] = ()


class SarifNotification(SarifObject, frozen=True):
    level: str = "warning"
    message: SarifMessage = SarifMessage()


class ConfigurationOverride(SarifObject, frozen=True):
    descriptor: SarifReference = SarifReference()
    configuration: RuleConfiguration = RuleConfiguration()


class SarifInvocation(SarifObject, frozen=True):
    rule_configuration_overrides: tuple[ConfigurationOverride, ...] = ()
    execution_successful: bool = True
    tool_execution_notifications: tuple[SarifNotification, ...] = ()
    tool_configuration_notifications: tuple[SarifNotification, ...] = ()


class SarifArtifact(SarifObject, frozen=True):
    location: ArtifactLocation = ArtifactLocation()


class SarifRun(SarifObject, frozen=True):
    tool: SarifTool = SarifTool()
    results: list[SarifResult] | None = None
    invocations: tuple[SarifInvocation, ...] = ()
    artifacts: tuple[SarifArtifact, ...] = ()
    original_uri_base_ids: dict[str, ArtifactLocation] = {}


class SarifLog(SarifObject, frozen=True):
    runs: list[SarifRun]
