"""A comparison in words, for both the command and the report: the scenario, the policies, and why one won.

A run lasts as long as each of its slots is there, and `SlotTime` divides that time without remainder. So the
gap between two policies is exactly the sum of their differences in those parts, and the largest are the
reasons. In a stream the run's length says little, and the reason is how long a batch waits.
"""

import inspect

from msgspec.structs import asdict

from repomine.formatting import count, duration, enumerated, figure, size
from repomine.scheduling import catalog
from repomine.scheduling.policies.combined import Combined
from repomine.scheduling.policy import Policy
from repomine.simulation.findings import Comparison, PolicyResult
from repomine.simulation.scenarios.schema import Scenario, Workers

_WORTH_TELLING = 0.15
"""A part is a reason if it makes up this share of the gap."""
_PARTS = {
    "working": "at work on the same jobs",
    "fetching": "fetching",
    "discarded": "on copies that were thrown away",
    "waiting": "waiting for a clone or a job",
    "done": "idle after its worker's last job",
    "absent": "away from the cluster",
}


def of_scenario(scenario: Scenario, with_workers: bool) -> str:
    sentences = [_jobs(scenario)]
    if with_workers:
        kinds = [kind for kind in scenario.workers if kind.count]
        sentences.append(f"They run on {enumerated([_workers(kind) for kind in kinds])}.")
    if scenario.controllers > 1:
        sentences.append(f"{scenario.controllers:,} independent controllers place them.")
    if scenario.stragglers and scenario.stragglers.share:
        stragglers = scenario.stragglers
        sentences.append(
            f"{100 * stragglers.share:g}% of all tries take {stragglers.slowdown:g} times as long."
        )
    unknown = []
    if not scenario.sizes_known and any(job.resource for job in scenario.jobs):
        unknown.append("the repositories' sizes")
    if not scenario.speeds_known:
        unknown.append("the workers' speeds")
    if unknown:
        sentences.append(f"No policy is told {' or '.join(unknown)}.")
    return " ".join(sentences)


def _jobs(scenario: Scenario) -> str:
    arrivals = scenario.arrivals
    if arrivals:
        batches = count(arrivals.batches, "batch", "batches")
        jobs = count(arrivals.job_count() // arrivals.batches, "job")
        return (
            f"Jobs arrive at random, in {batches} of {jobs}, and would fill {arrivals.load:.0%} of the slots."
        )
    sizes = {job.resource: job.bytes for job in scenario.jobs if job.resource}
    text = f"The scenario has {count(len(scenario.jobs), 'job')}"
    if sizes:
        text += f" on {count(len(sizes), 'repository', 'repositories')} of {size(sum(sizes.values()))} in all"
    last_arrival = max(job.at for job in scenario.jobs)
    if last_arrival:
        text += f", which arrive over {duration(last_arrival)}"
    return f"{text}."


def _workers(kind: Workers) -> str:
    """Such as `3 workers called normal (2 slots, fetching 40 MB/s, dies at 2 min 30 s)`."""
    facts = [count(kind.slots, "slot")]
    if kind.fetch_rate:
        facts.append(f"fetching {size(kind.fetch_rate)}/s")
    if kind.work_rate:
        facts.append(f"mining {size(kind.work_rate * kind.speed)}/s")
    elif kind.speed != 1:
        facts.append(f"speed {kind.speed:.2g}")
    for feature, seconds_each in kind.work.items():
        if feature != "seconds" and seconds_each:
            facts.append(f"{figure(kind.speed / seconds_each)} {feature} a second")
    if kind.joins:
        facts.append(f"joins at {duration(kind.joins)}")
    if kind.drift:
        facts.append(f"changes speed at {duration(kind.drift[0].at)}")
    if kind.dies is not None:
        facts.append(f"dies at {duration(kind.dies)}")
    if kind.rejoins is not None:
        facts.append(f"is back at {duration(kind.rejoins)}")
    return f"{count(kind.count, 'worker')} called {kind.name} ({', '.join(facts)})"


def of_policy(spec: str | Policy) -> str:
    """The first paragraph of its own docstring, and of its add-ons'."""
    policy = catalog.policy(spec)
    parts = policy.parts if isinstance(policy, Combined) else (policy,)
    openings = [inspect.cleandoc(type(part).__doc__ or "").partition("\n\n")[0] for part in parts]
    return " ".join(" ".join(openings).split())


def reasons(comparison: Comparison) -> list[str]:
    """Why the fastest row beat the nearest one that it clearly beat, and the slowest."""
    measure = "latency_mean" if comparison.stream else "makespan"
    rows = [row for row in comparison.rows if row.slot_time and getattr(row, measure) is not None]
    if len(rows) < 2:
        return []
    best, *others = sorted(rows, key=lambda row: getattr(row, measure))

    def is_clearly_behind(row: PolicyResult) -> bool:
        chance = row.errors.get(measure, 0) + best.errors.get(measure, 0)
        return bool(
            getattr(row, measure) - getattr(best, measure) > max(chance, getattr(best, measure) / 200)
        )

    beaten = list(filter(is_clearly_behind, others))
    if not beaten:
        return ["The differences are too small, beside those between the seeds, to have a reason."]
    if len(beaten) > 2:
        beaten = [beaten[0], beaten[-1]]
    explain = _by_waits if comparison.stream else _by_slot_time
    return [explain(best, row) for row in beaten]


def _by_slot_time(best: PolicyResult, row: PolicyResult) -> str:
    assert best.slot_time
    assert row.slot_time
    gap = row.makespan - best.makespan
    best_parts = asdict(best.slot_time)
    excess = {part: seconds - best_parts[part] for part, seconds in asdict(row.slot_time).items()}
    largest = sorted(excess, key=excess.__getitem__, reverse=True)
    told = [part for part in largest[:3] if excess[part] >= _WORTH_TELLING * gap]
    spent = enumerated([f"{duration(excess[part])} more {_PARTS[part]}" for part in told])
    text = (
        f"{best.label} ends {duration(gap)} before {row.label}, under which the average slot spends {spent}."
    )
    least = largest[-1]
    if -excess[least] >= _WORTH_TELLING * gap:
        text = f"{text.removesuffix('.')}, though {duration(-excess[least])} less {_PARTS[least]}."
    if "done" in told and row.last_worker:
        text += f" The others wait for the worker {row.last_worker}."
    if "working" in told and row.cluster == best.cluster:
        text += " More of the work runs where it is slow."
    if best.bytes_fetched and row.bytes_fetched > 1.1 * best.bytes_fetched:
        text += f" It fetches {size(row.bytes_fetched)}, against {size(best.bytes_fetched)}."
    return text


def _by_waits(best: PolicyResult, row: PolicyResult) -> str:
    def delay(of: PolicyResult) -> str:
        return duration(max(0.0, (of.latency_mean or 0.0) - of.service))

    text = (
        f"A batch needs {duration(best.service)} with the cluster to itself. Queues, messages and slow tries "
        f"add {delay(best)} under {best.label}, and {delay(row)} under {row.label}"
    )
    if row.utilisation > 1.05 * best.utilisation:
        return f"{text}, which keeps the slots {row.utilisation:.0%} busy, against {best.utilisation:.0%}."
    return f"{text}, although its slots are idle {1 - row.utilisation:.0%} of the time."
