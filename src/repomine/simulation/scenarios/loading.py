"""Loads scenarios, and puts them on other workers. Every error names the key, or the line and the column."""

import copy
import difflib
import os
import re
import tomllib
from collections import Counter
from collections.abc import Mapping
from itertools import chain, cycle, islice, zip_longest
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from repomine.errors import UsageError
from repomine.simulation.scenarios import schema
from repomine.simulation.scenarios.consistency import check, checked_names
from repomine.simulation.scenarios.generator import generated
from repomine.simulation.scenarios.job_list import read_jobs
from repomine.simulation.scenarios.overrides import override
from repomine.simulation.scenarios.schema import MAX_WORKERS, Scenario, Workers

SHIPPED = Path(__file__).parent
MAX_TOML_MIB = 64

ScenarioSource = str | Path | Mapping[str, Any] | Scenario


def shipped() -> dict[str, Path]:
    return {path.stem: path for path in sorted(SHIPPED.glob("*.toml"))}


def load(source: ScenarioSource, settings: Mapping[str, Any] | None = None) -> Scenario:
    """Read a TOML file, a shipped scenario, a mapping with the same keys, or a scenario to be changed.

    `settings` override keys: `{"noise.sd": 0.1, "workers.fast.count": 4, "workers.slots": 2}`.
    """
    name = "the scenario"
    folder = Path()
    if isinstance(source, Scenario | Mapping):
        document = _own_copy(source)
    else:
        path = _locate(source)
        name = str(source)
        folder = path.parent
        document = _read_toml(path)
    for key, value in (settings or {}).items():
        override(document, key, value)
        if key == "jobs":  # Typed in a shell, so it is relative to there, and replaces any other jobs.
            folder = Path()
            document.pop("generate", None)
            document.pop("arrivals", None)
    try:
        return _build(document, folder)
    except ValueError as error:
        raise UsageError(f"{name}: {_explain(error)}") from None


def caption(source: str | Path) -> str:
    """The comment on the first line of a scenario's file, if it has one."""
    first_line, _, _ = _locate(source).read_text(encoding="utf-8-sig").partition("\n")
    return first_line.lstrip("#").strip() if first_line.startswith("#") else ""


def _own_copy(source: Scenario | Mapping[str, Any]) -> dict[str, Any]:
    """Tables that overrides may change. The jobs are not copied, as there may be millions."""
    if isinstance(source, Scenario):
        return {**msgspec.to_builtins(replace(source, jobs=[])), "jobs": source.jobs}
    return {key: value if key == "jobs" else copy.deepcopy(value) for key, value in source.items()}


def _locate(source: str | Path) -> Path:
    """A user's file comes before a shipped scenario of the same name."""
    path = Path(source)
    if not os.path.isfile(source):
        path = shipped().get(str(source), path)
    if not os.path.exists(path):
        raise UsageError(f"there is no scenario {source}; `repomine scenario` lists the shipped ones")
    return path


def _build(document: dict[str, Any], folder: Path) -> Scenario:
    """`folder` is where a file of jobs is looked for."""
    job_file = None
    if isinstance(document.get("jobs"), str | Path):
        job_file = folder / document.pop("jobs")
    scenario = msgspec.convert(document, Scenario, strict=False)
    if job_file is not None:
        if not os.path.exists(job_file):
            raise ValueError(f"`jobs` names {job_file}, which does not exist")
        features = {feature for kind in scenario.workers for feature in kind.work}
        scenario.jobs = read_jobs(job_file, features)
    if scenario.generate and not (scenario.jobs or scenario.arrivals):
        scenario.jobs = generated(scenario.generate)
        scenario.generate = None
    check(scenario)
    return scenario


def resized(scenario: Scenario, count: int) -> Scenario:
    """The scenario on `count` workers, taken from its kinds in turn. Those that are added have no clones."""
    if not 0 < count <= MAX_WORKERS:
        raise UsageError(f"a cluster has from 1 to {MAX_WORKERS:,} workers, not {count}")
    # Kinds of 1, 3 and 1 workers take their turns as 0 1 2 1 1, and then again.
    rounds = zip_longest(*([index] * kind.count for index, kind in enumerate(scenario.workers)))
    turns = (index for index in chain.from_iterable(rounds) if index is not None)
    wanted = Counter(islice(cycle(turns), count))
    kinds = []
    for index, kind in enumerate(scenario.workers):
        kept = replace(kind, count=min(kind.count, wanted[index]))
        added = replace(kind, name=f"{kind.name}+", count=wanted[index] - kind.count, cached=[])
        kinds += [kept, added]
    return _with_workers(scenario, [kind for kind in kinds if kind.count > 0])


class _WorkersFile(msgspec.Struct):
    workers: list[Workers]


def moved(scenario: Scenario, path: Path) -> Scenario:
    """The scenario on the `[[workers]]` of another file."""
    try:
        cluster = msgspec.convert(_read_toml(path), _WorkersFile, strict=False)
        return _with_workers(scenario, cluster.workers, str(path))
    except ValueError as error:
        raise UsageError(f"{path}: {_explain(error)}") from None


def _with_workers(scenario: Scenario, kinds: list[Workers], where: str = "the scenario") -> Scenario:
    """A job that was bound to workers which are all gone may now run anywhere."""
    try:
        names = checked_names(kinds)
        jobs = [
            replace(job, only_on=None) if job.only_on and names.isdisjoint(job.only_on) else job
            for job in scenario.jobs
        ]
        changed = replace(scenario, workers=kinds, jobs=jobs)
        check(changed)
    except ValueError as error:
        raise UsageError(f"{where}: {error}") from None
    return changed


def _explain(error: ValueError) -> str:
    """msgspec's message in the words of a TOML file, with the key first.

    "Expected `int` >= 1 - at `$.workers[0].slots`" becomes "`workers[0].slots`: expected `int` >= 1".
    """
    problem, _, key = str(error).partition(" - at `$.")
    unknown = re.fullmatch(r"Object contains unknown field `(.*)`", problem)
    if unknown:
        problem = _explain_unknown(unknown[1])
    problem = problem.replace("Object missing required field", "missing key").replace(" | null", "")
    if not key:
        return problem
    return f"`{key}: {problem[0].lower()}{problem[1:]}"


def _explain_unknown(key: str) -> str:
    tables = [member for member in vars(schema).values() if hasattr(member, "__struct_fields__")]
    known_keys = sorted({field for table in tables for field in table.__struct_fields__})
    similar = difflib.get_close_matches(key.lower(), known_keys, n=1)
    if not similar:
        return f"unknown key `{key}`"
    if similar[0] == key:
        return f"unknown key `{key}`, which belongs in another table"
    return f"unknown key `{key}` (did you mean `{similar[0]}`?)"


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_TOML_MIB * 2**20:
            raise UsageError(f"{path} is larger than {MAX_TOML_MIB} MiB; keep the jobs in a CSV file")
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not a scenario in TOML: {error}") from None
