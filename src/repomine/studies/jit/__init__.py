"""Data for just-in-time defect prediction: the metrics of Kamei and others (2013), labelled by SZZ."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from math import log2

import repomine as rm

from .ancestors import subsystem
from .experience import ExperienceTrace, experiences, trace_experience


@dataclass
class ChangeMetrics:
    commit: str
    time: datetime | None
    ns: int
    nd: int
    nf: int
    entropy: float
    la: int
    ld: int
    lt: int
    fix: bool
    ndev: int
    age: float | None
    nuc: int
    exp: int
    rexp: float
    sexp: int
    buggy: bool
    fixed_time: datetime | None
    person: str
    incomplete: bool
    name: str


def measure(
    options: rm.CommitOptions,
    corrections: rm.Corrections,
    is_listed: bool,
    repo: rm.Repo,
    traces: rm.Ordered[ExperienceTrace],
) -> Iterator[ChangeMetrics | rm.Failure]:
    """The rows without their labels. They need no blame, so the two are worked out side by side."""
    if is_listed and not options.first_parent:
        for merge in repo.commits(**options.filters):
            if merge.is_merge:
                reason = "a merge has metrics only with --first-parent, where it stands for its branch"
                yield rm.Failure(reason, commit=merge.id, lasting=True)

    people = repo.people(corrections, **options.scope)
    for experience in experiences(repo, options, traces, people):
        edits = experience.edits
        yield ChangeMetrics(
            commit=experience.commit,
            time=experience.time,
            ns=len({subsystem(edit.path) for edit in edits}),
            nd=len({edit.path.rpartition("/")[0] for edit in edits}),
            nf=len(edits),
            entropy=entropy([edit.added + edit.deleted for edit in edits]),
            la=sum(edit.added for edit in edits),
            ld=sum(edit.deleted for edit in edits),
            lt=experience.lt,
            fix=False,
            ndev=experience.ndev,
            age=experience.age,
            nuc=experience.nuc,
            exp=experience.exp,
            rexp=experience.rexp,
            sexp=experience.sexp,
            buggy=False,
            fixed_time=None,
            person=experience.person.id,
            incomplete=experience.incomplete,
            name=experience.person.name,
        )


def label(
    latest: bool, repo: rm.Repo, measured: rm.Ordered[ChangeMetrics], suspects: rm.Ordered[rm.Suspect]
) -> Iterator[ChangeMetrics]:
    fixes = {gap.commit for gap in suspects.gaps}
    fixed_times: dict[str, datetime | None] = {}
    for suspect in suspects.rows():
        fixes.add(suspect.commit)
        origin = suspect.introduced_by
        if origin and (suspect.is_latest or not latest):
            known_times = filter(None, (fixed_times.get(origin), suspect.time))
            fixed_times[origin] = min(known_times, default=None)

    for row in measured.rows():
        row.fix = row.commit in fixes
        row.buggy = row.commit in fixed_times
        row.fixed_time = fixed_times.get(row.commit)
        row.incomplete |= bool(suspects.gaps)
        yield row


def entropy(changed_lines: list[int]) -> float:
    """How evenly a commit's lines are spread over its files, in bits."""
    total = sum(changed_lines)
    shares = [lines / total for lines in changed_lines if lines]
    return sum(share * log2(1 / share) for share in shares)


def study(
    repos: rm.Repos,
    fixes: tuple[str, ...] = (),
    bug_label: tuple[str, ...] = (),
    latest: bool = False,
    ignore_whitespace: bool = False,
    options: rm.CommitOptions = rm.CommitOptions(),
    identities: rm.PeopleOptions = rm.PeopleOptions(),
    tests: bool = False,
    plain: bool = False,
    reference: tuple[str, ...] = (),
) -> rm.Tables:
    """For each commit, Kamei's fourteen metrics and whether a later fix blames it.

    fixes: the fixing commits, as for szz: ids, a file that lists them, or `issues`.
    bug_label: a label or an issue type that marks bugs, as for szz.
    message: without --fixes, the fixes are the commits whose message matches this, or else tells of a fix.
    latest: let each fix blame only the latest of its suspects (R-SZZ).
    ignore_whitespace: with --plain, still look through commits that changed only a line's white space.
    tests: take evidence from tests too.
    plain: blame the last commit that touched a line, even if it only moved it or changed its white space.
    reference: a regular expression for the project's own way to name an issue, as for szz.
    """
    fix_options = replace(options, author=None, skip_bots=False, sample=None, seed=None)
    listed = rm.choose_fixes(repos, fixes, bug_label, fix_options, forms=reference)
    suspects = rm.suspects(
        repos,
        fix_options,
        listed,
        ignore_whitespace=ignore_whitespace,
        tests=tests,
        plain=plain,
        forms=reference,
        beyond_list=True,
    )
    row_options = replace(options, message=None)  # The message chooses the fixes.
    measured = repos.in_order(
        partial(measure, row_options, identities.corrections(), repos.is_listed),
        traces=trace_experience(repos, row_options),
    )
    return {"jit": repos.in_order(partial(label, latest), measured=measured, suspects=suspects)}
