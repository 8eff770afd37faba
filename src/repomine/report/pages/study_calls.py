"""Which study's page draws which of a run's tables, as its manifest records it."""

from collections import Counter
from collections.abc import Callable, Set
from dataclasses import dataclass, field

from repomine.report.kit.drawing import Drawing, Page
from repomine.report.kit.sheets import Workbook
from repomine.results.makers import Drawer
from repomine.results.manifest import Maker, Manifest

FindBuiltIn = Callable[[str], Drawer | None]
_WITHOUT_MAKERS = ("0.1.", "0.2.")
"""Releases whose manifests name only the study that the command ran."""


@dataclass
class StudyTables:
    """The tables of a run that one call of a study gave."""

    study: str
    call: int = 0
    built_in: bool = False
    has_page: bool = True
    tables: dict[str, str] = field(default_factory=dict)
    """From the study's names to the run's."""
    suffix: str = ""
    """What tells its headings from those of another call of the study."""
    depth: int = 0
    """How many studies lie around it."""

    def drawn(self, study: Drawer, book: Workbook, repository: str | None, described: Set[str]) -> Drawing:
        drawing = Drawing()
        study.draw(Page(book, repository, drawing, self.study, self.tables, described, self.suffix))
        return drawing


def study_calls(manifest: Manifest, find_built_in: FindBuiltIn) -> list[StudyTables]:
    """A study comes before those that it builds on."""
    calls: dict[tuple[str, bool, int], StudyTables] = {}
    for name, table in manifest.tables.items():
        makers = table.made_by or _makers_in_earlier_releases(manifest, name, find_built_in)
        for depth, maker in enumerate(reversed(makers)):
            new = StudyTables(maker.study, maker.call, maker.built_in, maker.has_page)
            call = calls.setdefault((maker.study, maker.built_in, maker.call), new)
            call.tables.setdefault(maker.table, name)
            call.depth = max(call.depth, depth)
    # A study's tables show under the headings of the one around it, so only calls side by side can clash.
    namesakes = Counter((call.study, call.built_in, call.depth) for call in calls.values())
    for call in calls.values():
        if namesakes[call.study, call.built_in, call.depth] > 1:
            call.suffix = f" ({next(iter(call.tables.values()))})"
    return sorted(calls.values(), key=lambda call: call.depth)


def _makers_in_earlier_releases(manifest: Manifest, table: str, find_built_in: FindBuiltIn) -> list[Maker]:
    if table == "failures" or not manifest.repomine.startswith(_WITHOUT_MAKERS):
        return []
    study = find_built_in((manifest.study or "").lower())
    return [Maker(study.name, table, built_in=True)] if study else []
