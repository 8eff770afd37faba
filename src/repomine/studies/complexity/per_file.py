"""One figure of complexity for each file, beside its language, its length and its role."""

from collections.abc import Iterator
from dataclasses import dataclass

import repomine as rm


@dataclass
class FileComplexity:
    language: str
    lines: int | None
    complexity: int | None
    is_test: bool
    is_vendored: bool
    is_generated: bool
    decisions: int | None


@rm.task(version=rm.FUNCTIONS_VERSION)
def measure_file(file: rm.File) -> Iterator[FileComplexity]:
    """Nobody simplifies vendored or generated files by hand, so those get no complexity."""
    is_vendored = file.is_vendored
    is_generated = file.is_generated
    complexity = None if is_vendored or is_generated else rm.file_complexity(file)
    yield FileComplexity(
        language=file.language,
        lines=None if file.is_binary else file.lines,
        complexity=complexity,
        is_test=file.is_test,
        is_vendored=is_vendored,
        is_generated=is_generated,
        decisions=complexity and complexity - len(file.functions),
    )
