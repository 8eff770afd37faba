"""Decides in a slot which stored answer serves an item, and gives new answers their basis.

Of the answers whose basis holds, the newest serves. If a kept task has only others, the item is *outdated*:
asking again is then for the user to decide. An answer that was given for another repository's name, or by
another task of this workflow, is no answer to this call at all.
"""

import sys
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

import msgspec

from repomine import masking
from repomine.model.pin_facts import REPO, SHALLOW, PinFact
from repomine.reuse.basis import Basis, Premise, States
from repomine.reuse.kept import Kept, Verifier, as_fact
from repomine.reuse.result_store import basis_id
from repomine.reuse.shelves import Shelf
from repomine.reuse.slow.requests_and_replies import Answer, Settle

CODE = Premise("task")
COLUMNS = Premise("columns")
PYTHON = Premise("python")


class _Verdict(NamedTuple):
    changed: list[Premise]
    facts: frozenset[PinFact]
    inputs: States
    """As they are now."""


class AnswerChooser:
    """For one task in one job."""

    def __init__(self, shelf: Shelf, verifier: Verifier) -> None:
        self._verifier = verifier
        self._keeping = shelf.keeping
        self._verdicts: dict[bytes, _Verdict | None] = {}
        self._own: States = {}
        if self._keeping:
            self._own = {
                CODE: self._keeping.code,
                COLUMNS: self._keeping.columns,
                PYTHON: repr(sys.version_info[:2]),
            }

    def choose(self, found: Iterable[Answer], settle: Settle) -> dict[bytes, Kept]:
        """The results by item. What the desk must know of the choice is noted in `settle`."""
        by_item: dict[bytes, list[tuple[Answer, _Verdict]]] = defaultdict(list)
        for answer in found:
            if answer.basis not in self._verdicts:
                self._verdicts[answer.basis] = self._verdict(answer.basis)
            verdict = self._verdicts[answer.basis]
            if verdict:
                by_item[answer.item].append((answer, verdict))
        chosen = {}
        for item, candidates in by_item.items():
            answer, verdict = max(candidates, key=lambda candidate: self._merit(*candidate))
            changes = list(map(str, verdict.changed))
            if not self._serves(answer, verdict):
                if self._keeping:
                    settle.outdated[item] = changes
                continue
            if changes:
                settle.waived[basis_id(answer.basis)] = changes
            if self._keeping:
                settle.used.append(answer)
            self._verifier.recorder.adopt(verdict.inputs)
            chosen[item] = Kept(msgspec.msgpack.decode(answer.value), verdict.facts)
        return chosen

    def answer(self, item: bytes, value: Any, facts: Iterable[PinFact]) -> Answer:
        """That of a call which has just ended."""
        verifier = self._verifier
        states = dict(verifier.recorder.read)
        if self._keeping:  # A new key buys the same answers.
            states = {premise: state for premise, state in states.items() if not _is_secret(premise)}
        else:
            facts = {SHALLOW, *facts}
        states |= {Premise(*fact): verifier.state_of(Premise(*fact)) for fact in facts}
        basis = Basis.of(dict(sorted((states | self._own).items())), verifier.salt)
        return Answer(item, msgspec.msgpack.encode(basis), _without_secrets(value))

    def _merit(self, answer: Answer, verdict: _Verdict) -> tuple[bool, bool, int]:
        return not verdict.changed, self._serves(answer, verdict), answer.time

    def _serves(self, answer: Answer, verdict: _Verdict) -> bool:
        if not verdict.changed:
            return True
        if not self._keeping or COLUMNS in verdict.changed:
            return False
        return self._keeping.keeps_rows or basis_id(answer.basis) in self._keeping.waived

    def _verdict(self, data: bytes) -> _Verdict | None:
        """None for the basis of another call."""
        verifier = self._verifier
        basis = msgspec.msgpack.decode(data, type=Basis)
        own = {
            premise: state for premise, state in basis.states.items() if premise in (CODE, COLUMNS, PYTHON)
        }
        others = {premise: state for premise, state in basis.states.items() if premise not in own}
        changed = Basis(basis.salt, own).changed(lambda premise: self._own.get(premise, ""))
        if CODE in changed and self._keeping:
            code = Basis(basis.salt, {CODE: own[CODE]})
            if any(code.holds({CODE: other}.__getitem__) for other in self._keeping.other_codes):
                return None
        if CODE in changed and PYTHON in changed:  # Each Python compiles the same code in its own way.
            changed.remove(CODE)
        changed += verifier.changed(Basis(basis.salt, others))
        if Premise(*REPO) in changed:
            return None
        return _Verdict(
            changed=changed,
            facts=frozenset(filter(None, map(as_fact, others))),
            inputs={premise: verifier.state_of(premise) for premise in others if not as_fact(premise)},
        )


def _is_secret(premise: Premise) -> bool:
    return premise.kind == "variable" and masking.is_secret_variable(premise.text)


def _without_secrets(value: Any) -> bytes:
    """Encode it, masked as a table's rows are."""
    encoded = msgspec.msgpack.encode(value)
    secrets = [secret for secret in masking.in_json() if secret in encoded]
    if not secrets:
        return encoded

    def masked(part: Any) -> Any:
        if isinstance(part, str):
            for secret in secrets:
                part = part.replace(secret.decode(), masking.MASK)
        elif isinstance(part, list):
            return list(map(masked, part))
        elif isinstance(part, dict):
            return {masked(key): masked(inner) for key, inner in part.items()}
        return part

    return msgspec.msgpack.encode(masked(msgspec.msgpack.decode(encoded)))
