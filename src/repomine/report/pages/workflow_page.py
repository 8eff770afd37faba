"""A run's workflow as a tree, with the items, the time and the failures of each step."""

from repomine import formatting
from repomine.formatting import count
from repomine.report import labels
from repomine.report.parts import Branch, Section, Tree
from repomine.results import workflow_record
from repomine.results.tables import Results
from repomine.results.workflow_record import StepFigures
from repomine.workflow.tree import Line

_WHOLE = (
    "The figures cover all the work behind these tables, also what was done before a resume or an update."
)
_SO_FAR = (
    "The figures cover all the work so far, also in repositories that are not finished, and what was done "
    "before a resume or an update. The tables have only the finished repositories."
)
_RULES = (
    "Work that a crash or a retry discarded does not count. Items are what a step gives, and a file counts "
    "once in each snapshot that has it. Time is summed over all slots. It includes storing and aggregating "
    "the step's items, and reading what no step has read before. It leaves out fetching ahead and SQL, and a "
    "result from the cache takes only the time to look it up."
)


def sections(results: Results) -> list[Section]:
    """None for a folder without the record, as those of earlier releases are."""
    record = workflow_record.read(results.files, results.manifest.finished)
    if record is None:
        return []
    figures = dict(enumerate(record.figures))
    total = sum(step.seconds for step in record.figures)
    branches = [
        _table(line, line.table, results) if line.table else _step(line, figures, total)
        for line in record.lines
    ]
    notes = [_SO_FAR if results.is_partial else _WHOLE, _RULES]
    if record.uncounted:
        notes.append(
            f"The rows that another release made of {labels.repositories(record.uncounted)} are not counted."
        )
    return [Section("The workflow", [Tree(branches, " ".join(notes))])]


def _step(line: Line, figures: dict[int, StepFigures], total_seconds: float) -> Branch:
    own = [figures[step] for step in line.steps if step in figures]
    seconds = sum(step.seconds for step in own)
    failures = sum(step.failures for step in own)
    return Branch(
        depth=line.depth,
        number=str(line.number or ""),
        text=line.text,
        detail=line.detail,
        items=count(figures[line.giver].items, "item") if line.giver in figures else "",
        time=_duration(seconds) if line.is_timed else "",
        share=seconds / total_seconds if line.is_timed and total_seconds > 0 else 0,
        failures=count(failures, "failure") if failures else "",
    )


def _table(line: Line, name: str, results: Results) -> Branch:
    entry = results.manifest.tables.get(name)
    return Branch(
        depth=line.depth,
        text=line.text,
        detail=line.detail,
        items=count(entry.rows, "row") if entry else "",
        failures="" if entry else "not written",
        is_leaf=True,
    )


def _duration(seconds: float) -> str:
    if seconds >= 10:
        return formatting.duration(seconds)
    return f"{seconds:.2f} s" if seconds >= 0.005 else "< 0.01 s"
