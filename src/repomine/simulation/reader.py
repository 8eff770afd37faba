"""Reads and checks scenarios. Every error names the key, or the line and the column."""

import copy
import csv
import difflib
import graphlib
import io
import re
import tomllib
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from repomine.errors import UsageError
from repomine.simulation import scenario as format_
from repomine.simulation.scenario import MAX_WORKERS, JobRow, Scenario

SHIPPED = Path(__file__).parent / "scenarios"
_COLUMNS = set(JobRow.__struct_fields__) - {"features"}


def shipped() -> dict[str, Path]:
    return {path.stem: path for path in sorted(SHIPPED.glob("*.toml"))}


def load(source: str | Path | Mapping[str, Any], settings: Mapping[str, Any] | None = None) -> Scenario:
    """Read a TOML file, a shipped scenario or a mapping with the same keys.

    `settings` override keys: `{"noise.sd": 0.1, "workers.fast.count": 4, "workers.slots": 2}`.
    """
    if isinstance(source, Mapping):
        where, folder = "the scenario", Path()
        data = {key: value if key == "jobs" else copy.deepcopy(value) for key, value in source.items()}
    else:
        path = Path(source) if Path(source).is_file() else shipped().get(str(source), Path(source))
        where, folder = str(source), path.parent
        if not path.exists():
            raise UsageError(f"there is no scenario {source}; `repomine scenario` lists the shipped ones")
        try:
            data = tomllib.loads(_text(path))
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise UsageError(f"{where} is not TOML: {error}") from None
    for key, value in (settings or {}).items():
        _set(data, key.split("."), value, key)
    if isinstance(data.get("jobs"), str | Path):
        if not (folder / data["jobs"]).exists():
            raise UsageError(f"{where}: `jobs` names {folder / data['jobs']}, which does not exist")
        data["jobs"] = _read_jobs(folder / data["jobs"])
    try:
        scenario = msgspec.convert(data, Scenario)
        _check(scenario)
    except ValueError as error:
        raise UsageError(f"{where}: {_explain(error)}") from None
    return scenario


def setting(text: str) -> tuple[str, Any]:
    """Read `KEY=VALUE`, where the value is TOML or else plain text."""
    key, equals, value = (part.strip() for part in text.partition("="))
    if not key or not equals:
        raise UsageError(f"--set takes KEY=VALUE, not {text!r}")
    try:
        return key, tomllib.loads(f"v = {value.lower() if value.lower() in ('true', 'false') else value}")[
            "v"
        ]
    except tomllib.TOMLDecodeError:
        return key, value


def _set(node: Any, path: list[str], value: Any, key: str) -> None:
    head, *rest = path
    if isinstance(node, list) and all(isinstance(item, dict) for item in node):
        if not rest or head in format_.Workers.__struct_fields__:
            for item in node:
                _set(item, path, value, key)
            return
        chosen = [item for index, item in enumerate(node) if head in (item.get("name"), str(index))]
        if not chosen:
            names = ", ".join(str(item.get("name", index)) for index, item in enumerate(node))
            raise UsageError(f"cannot set `{key}`: there is no {head!r} among {names}")
        _set(chosen[0], rest, value, key)
    elif not isinstance(node, dict):
        raise UsageError(f"cannot set `{key}`: what holds `{head}` is not a table")
    elif rest:
        _set(node.setdefault(head, {}), rest, value, key)
    else:
        node[head] = copy.deepcopy(value)


def _explain(error: ValueError) -> str:
    what, _, where = str(error).partition(" - at `$.")
    if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", what):
        tables = [kind for kind in vars(format_).values() if hasattr(kind, "__struct_fields__")]
        keys = sorted({key for table in tables for key in table.__struct_fields__})
        what = f"unknown key `{unknown[1]}`"
        for near in difflib.get_close_matches(unknown[1].lower(), keys, 1):
            what += ", which belongs in another table" if near == unknown[1] else f" (did you mean `{near}`?)"
    what = what.replace("Object missing required field", "missing key").replace(" | null", "")
    return f"`{where}: {what[0].lower()}{what[1:]}" if where else what


def _text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None


def _read_jobs(path: Path) -> list[JobRow]:
    """The header is the first line that names `bytes` or `seconds`. Unknown columns are features."""
    text = _text(path)
    found = re.search(r'(?im)^(?:.*[,;\t|])? *"?(?:bytes|seconds)"? *(?:[,;\t|].*)?$', text)
    if not found:
        raise UsageError(f"{path} needs a header with a column `bytes` or `seconds`, such as resource,bytes")
    above = text.count("\n", 0, found.start())
    lines = csv.reader(
        io.StringIO(text[found.start() :]), delimiter=max(",;\t|", key=found[0].count), skipinitialspace=True
    )
    jobs = []
    try:
        header = [name.strip().lower() for name in next(lines)]
        if twice := [name for name, count in Counter(header).items() if name and count > 1]:
            raise ValueError(f"the column `{twice[0]}` is there twice")
        for cells in lines:
            if any(cell.strip() for cell in cells[len(header) :]):
                raise ValueError("there are more cells than columns")
            if row := {
                key: cell.strip() for key, cell in zip(header, cells, strict=False) if key and cell.strip()
            }:
                jobs.append(_job(row))
    except (ValueError, csv.Error) as error:
        raise UsageError(f"{path}, line {above + lines.line_num}: {_explain(ValueError(error))}") from None
    return jobs


def _job(row: dict[str, str]) -> JobRow:
    if "bytes" not in row and "seconds" not in row:
        raise ValueError("a job needs `bytes` or `seconds`")
    fields: dict[str, Any] = {}
    for key, cell in row.items():
        if key in ("after", "only_on"):
            fields[key] = cell.split()
        elif key in _COLUMNS and key not in ("bytes", "seconds", "at"):
            fields[key] = cell
        else:
            try:
                number = float(cell)
            except ValueError:
                raise ValueError(f"`{key}` must be a plain number such as 1234.5, not {cell!r}") from None
            (fields if key in _COLUMNS else fields.setdefault("features", {}))[key] = number
    return msgspec.convert(fields, JobRow)


def _check(scenario: Scenario) -> None:
    if bool(scenario.jobs) == bool(scenario.arrivals):
        raise ValueError("give either `jobs`, with at least one job, or `arrivals`")
    if not 0 < sum(kind.count for kind in scenario.workers) <= MAX_WORKERS:
        raise ValueError(f"`workers` must count from 1 to {MAX_WORKERS:,} in all")
    names = Counter(name for kind in scenario.workers for name in kind.names())
    for name, count in names.most_common(1):
        if count > 1:
            raise ValueError(f"`workers.name`: two workers are called {name!r}")
    sizes: dict[str, float] = {}
    for job in scenario.jobs:
        if job.resource is not None and sizes.setdefault(job.resource, job.bytes) != job.bytes:
            raise ValueError(f"`jobs`: the resource {job.resource!r} has two different values of `bytes`")
        if job.only_on is not None and not any(name in names for name in job.only_on):
            raise ValueError(f"`jobs`: `only_on` names no worker: {' '.join(job.only_on)}")
    features = {"seconds"}.union(*(job.features for job in scenario.jobs if job.features))
    fetches = any(sizes.values())
    sized = any(job.bytes for job in scenario.jobs) and not any(job.seconds for job in scenario.jobs)
    for index, kind in enumerate(scenario.workers):
        if fetches and kind.fetch_rate is None:
            raise ValueError(f"`workers[{index}]`: missing key `fetch_rate`")
        if sized and kind.work_rate is None and not kind.work:
            raise ValueError(f"`workers[{index}]`: missing key `work_rate`")
        for key in kind.work.keys() - features:
            raise ValueError(f"`workers[{index}].work`: no job has the feature `{key}`")
        for key in set(kind.cached) - sizes.keys():
            raise ValueError(f"`workers[{index}].cached`: no job needs the resource {key!r}")
    if scenario.arrivals:
        _check_graph("arrivals.stages", [(stage.name, stage.after) for stage in scenario.arrivals.stages])
    else:
        _check_dependencies(scenario.jobs)


def _check_dependencies(jobs: list[JobRow]) -> None:
    """Names are local to a batch, so that a trace can use the same ones in each."""
    batches: dict[int | str | None, list[tuple[str, tuple[str, ...]]]] = {}
    for index, job in enumerate(jobs):
        if job.name or job.after or job.parent:
            before = job.after if job.parent is None else (*job.after, job.parent)
            batches.setdefault(job.batch, []).append((job.name or f"row {index + 1}", before))
    for nodes in batches.values():
        _check_graph("jobs", nodes)


def _check_graph(key: str, nodes: list[tuple[str, tuple[str, ...]]]) -> None:
    graph: dict[str, tuple[str, ...]] = {}
    for name, before in nodes:
        if name in graph:
            raise ValueError(f"`{key}`: the name {name!r} is used twice in one batch")
        graph[name] = before
    for name, before in nodes:
        for other in before:
            if other not in graph:
                raise ValueError(f"`{key}`: {name!r} waits for {other!r}, which is not in its batch")
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        raise ValueError(f"`{key}` has a cycle: {' -> '.join(error.args[1])}") from None
