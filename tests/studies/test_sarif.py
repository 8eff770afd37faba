import copy
import json
import random

import pytest

from repomine.studies.warnings.sarif import Finding, SarifError, findings


def at(**artifact):
    """The `locations` of a result in line 3 and column 2 of this artifact."""
    region = {"startLine": 3, "startColumn": 2}
    return [{"physicalLocation": {"artifactLocation": artifact, "region": region}}]


RUN = {
    "tool": {
        "driver": {
            "rules": [
                {"id": "A", "defaultConfiguration": {"level": "error"}},
                {"id": "B", "messageStrings": {"m": {"text": "{{{0}}} is {1}"}}},
            ]
        },
        "extensions": [{"rules": [{"id": "X", "defaultConfiguration": {"level": "note"}}]}],
    },
    "originalUriBaseIds": {"ROOT": {"uri": "file:///checkout/"}, "SRC": {"uri": "src/", "uriBaseId": "ROOT"}},
    "artifacts": [{"location": {"uri": "listed.c"}}],
    "invocations": [
        {"executionSuccessful": True, "toolExecutionNotifications": [{"message": {"text": "slow"}}]}
    ],
    "results": [
        {"ruleId": "A", "message": {"text": "{0}"}, "locations": at(uri="file:///checkout/a%20b/%C3%A9.c")},
        {"ruleIndex": 1, "message": {"id": "m", "arguments": ["x", "y"]}, "locations": at(index=0)},
        {"rule": {"index": 0, "toolComponent": {"index": 0}}, "locations": at(uri="b.c", uriBaseId="SRC")},
        {"ruleId": "A", "level": "note", "locations": at(uri="./c.c", uriBaseId="%SRCROOT%")},
        {"ruleId": "A", "kind": "review", "locations": at(uri="file:/elsewhere/d.c")},
        {"ruleId": "C", "suppressions": [{"kind": "external", "status": "rejected"}]},
        {"ruleId": "A", "suppressions": [{"kind": "inSource"}]},
        {"ruleId": "A", "kind": "pass"},
        {"ruleId": "A", "baselineState": "absent"},
    ],
}


def read(*runs):
    return findings(json.dumps({"version": "2.1.0", "runs": runs}).encode("utf-8-sig"), "/checkout")


def test_rules_levels_messages_and_places_as_the_standard_defines_them():
    assert read(RUN, {"results": []}) == [
        ("a b/é.c", Finding(rule="A", level="error", line=3, column=2, message="{0}")),
        ("listed.c", Finding(rule="B", level="warning", line=3, column=2, message="{x} is y")),
        ("src/b.c", Finding(rule="X", level="note", line=3, column=2, message="")),
        ("c.c", Finding(rule="A", level="note", line=3, column=2, message="")),
        ("/elsewhere/d.c", Finding(rule="A", level="none", line=3, column=2, message="")),
        (None, Finding(rule="C", level="warning", line=None, column=None, message="")),
    ]


def invocation_with(*overrides):
    entries = [{"descriptor": rule, "configuration": configuration} for rule, configuration in overrides]
    return {"ruleConfigurationOverrides": entries}


def test_an_invocation_overrides_the_levels_of_its_own_results():
    extensions_rule = {"index": 0, "toolComponent": {"guid": "g"}}
    tool = {
        "driver": {
            "rules": [{"id": "A", "defaultConfiguration": {"level": "error"}}, {"id": "B", "guid": "b"}]
        },
        "extensions": [{"guid": "g", "rules": [{"id": "B"}]}],
    }
    invocation = invocation_with(
        ({"index": 0}, {"enabled": True}),
        ({"guid": "b"}, {"level": "note"}),
        (extensions_rule, {"level": "error"}),
        ({"id": "unlisted"}, {"level": "none"}),
    )
    cases = [
        ({"ruleId": "A"}, "error"),
        ({"ruleId": "B"}, "note"),
        ({"ruleId": "B/case"}, "note"),
        ({"ruleIndex": 1}, "note"),
        ({"ruleId": "B", "level": "warning"}, "warning"),
        ({"rule": extensions_rule}, "error"),
        ({"ruleId": "unlisted"}, "none"),
        ({"ruleId": "other"}, "warning"),
    ]

    def levels(invocations, results):
        run = {"tool": tool, "invocations": invocations, "results": results}
        return [finding.level for _, finding in read(run)]

    assert levels([invocation], [result for result, _ in cases]) == [level for _, level in cases]
    results = [{"ruleId": "B", "provenance": {"invocationIndex": index}} for index in (0, 1, -1)]
    assert levels([{}, invocation], results) == ["warning", "note", "warning"]


def test_a_message_comes_from_its_rule_or_else_from_the_rules_component():
    def component(name, *rules):
        return {"globalMessageStrings": {"m": {"text": name + " {0}"}}, "rules": rules}

    tool = {
        "driver": component(
            "driver", {"id": "A", "messageStrings": {"m": {"text": "rule {0}"}}}, {"id": "B"}
        ),
        "extensions": [component("extension", {"id": "C"})],
    }
    results = [{"ruleId": rule, "message": {"id": "m", "arguments": ["x"]}} for rule in "ABCD"]
    messages = [finding.message for _, finding in read({"tool": tool, "results": results})]
    assert messages == ["rule x", "driver x", "extension x", "driver x"]


@pytest.mark.parametrize(
    ("run", "cause"),
    [
        ({}, "no list of results"),
        ({"results": [], "invocations": [{"executionSuccessful": False}]}, "did not finish"),
        (
            {
                "invocations": [
                    {"toolExecutionNotifications": [{"level": "error", "message": {"text": "OOM"}}]}
                ]
            },
            "OOM",
        ),
        ({"results": [{"ruleId": 7}]}, "ruleId"),
    ],
)
def test_an_unfinished_analysis_is_not_a_clean_one(run, cause):
    with pytest.raises(SarifError, match=cause):
        read(run)


@pytest.mark.parametrize("log", [b"", b"a.py:1: unused", b"[]", b"{}", b'{"runs": []}', b'{"a":' * 100_000])
def test_other_output_is_refused(log):
    with pytest.raises(SarifError):
        findings(log, "/checkout")


ODD_VALUES = [None, -5, 0, 9, 1 << 70, 1.5, True, "", "SRC", "%ff", "\ud800", "{9}", "file:", [], {}, [{}]]


def replace_a_value(container, chance):
    """Somewhere in nested dicts and lists, more likely deep than near the top."""
    keys = list(container) if isinstance(container, dict) else range(len(container))
    key = chance.choice(keys)
    value = container[key]
    if isinstance(value, dict | list) and value and chance.random() < 0.85:
        replace_a_value(value, chance)
    else:
        container[key] = chance.choice(ODD_VALUES)


def test_damaged_logs_give_findings_or_a_reason():
    chance = random.Random(1)
    outcomes = set()
    for _ in range(1500):
        run = copy.deepcopy(RUN)
        replace_a_value(run, chance)
        try:
            found = read(run)
        except SarifError:
            outcomes.add("refused")
            continue
        outcomes.add("read")
        for path, finding in found:
            assert path is None or path.encode()
            assert finding.line is None or 0 < finding.line < 1 << 31
    assert outcomes == {"read", "refused"}
