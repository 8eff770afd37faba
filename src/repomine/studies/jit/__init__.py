"""Data for just-in-time defect prediction: the metrics of Kamei and others (2013), labelled by SZZ."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from math import log2

import repomine as rm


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


def label(
    options: rm.CommitOptions,
    corrections: rm.Corrections,
    latest: bool,
    repo: rm.Repo,
    traces: rm.Ordered[rm.ExperienceTrace],
    suspects: rm.Ordered[rm.Suspect],
) -> Iterator[ChangeMetrics]:
    fixes, fixed = {gap.commit for gap in suspects.gaps}, dict[str, datetime | None]()
    for suspect in suspects.rows():
        fixes.add(suspect.commit)
        if (origin := suspect.introduced_by) and (suspect.is_latest or not latest):
            fixed[origin] = min(filter(None, (fixed.get(origin), suspect.time)), default=None)
    people = repo.people(corrections, **options.scope)
    for it in rm.experiences(repo, options, traces, people):
        folders = {edit.path.rpartition("/")[0] for edit in it.edits}
        subsystems = {folder.partition("/")[0] for folder in folders}
        la, ld = sum(edit.added for edit in it.edits), sum(edit.deleted for edit in it.edits)
        shares = [churn / (la + ld) for edit in it.edits if (churn := edit.added + edit.deleted)]
        yield ChangeMetrics(
            *(it.commit, it.time, len(subsystems), len(folders), len(it.edits)),
            entropy=sum(share * log2(1 / share) for share in shares),
            la=la,
            ld=ld,
            fix=it.commit in fixes,
            **{name: getattr(it, name) for name in ("lt", "ndev", "age", "nuc", "exp", "rexp", "sexp")},
            buggy=it.commit in fixed,
            fixed_time=fixed.get(it.commit),
            person=it.person.id,
            incomplete=it.incomplete or bool(suspects.gaps),
        )


def study(
    repos: rm.Repos,
    fixes: tuple[str, ...] = (),
    bug_label: tuple[str, ...] = (),
    latest: bool = False,
    ignore_whitespace: bool = False,
    options: rm.CommitOptions = rm.CommitOptions(),
    identities: rm.PeopleOptions = rm.PeopleOptions(),
) -> rm.Tables:
    """For each commit, Kamei's fourteen metrics and whether a later fix blames it.

    fixes: the fixing commits, as for szz: ids, a file that lists them, or `issues`.
    bug_label: a label or an issue type that marks bugs, as for szz.
    message: without --fixes, the fixes are the commits whose message matches this, or else has the word fix.
    latest: let each fix blame only the latest of its suspects (R-SZZ).
    ignore_whitespace: look through commits that changed only a line's white space.
    """
    anyones = replace(options, author=None, skip_bots=False, sample=None)
    listed = rm.choose_fixes(repos, fixes, bug_label, anyones)
    suspects = rm.suspects(repos, anyones, listed, ignore_whitespace=ignore_whitespace)
    rows = replace(options, message=None)  # The message chooses the fixes.
    task = partial(label, rows, identities.corrections(), latest)
    return {"jit": repos.in_order(task, traces=rm.trace_experience(repos, rows), suspects=suspects)}
