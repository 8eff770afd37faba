"""One figure of complexity for each file, beside its language, its length and its role."""

from collections.abc import Iterator
from dataclasses import dataclass

import repomine as rm
from repomine.code.functions.finding import complexities


@dataclass
class FileComplexity:
    language: str
    lines: int | None
    complexity: int | None
    is_test: bool
    is_vendored: bool
    is_generated: bool
    decisions: int | None
    """A function without a branch has the complexity 1, and no decision."""


@rm.task(version=rm.FUNCTIONS_VERSION)
def measure_file(file: rm.File) -> Iterator[FileComplexity]:
    """Nobody simplifies vendored or generated files by hand, so those get no complexity."""
    is_vendored = file.is_vendored
    is_generated = file.is_generated
    of_functions = [] if is_vendored or is_generated else complexities(file)
    yield FileComplexity(
        language=file.language,
        lines=None if file.is_binary else file.lines,
        complexity=sum(of_functions) if of_functions else None,
        is_test=file.is_test,
        is_vendored=is_vendored,
        is_generated=is_generated,
        decisions=sum(of_functions) - len(of_functions) if of_functions else None,
    )
