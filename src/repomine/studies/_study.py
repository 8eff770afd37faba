"""A study, whether built in or a user's: its flags, its tables and its page."""

import difflib
import importlib
import inspect
import os
import re
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

import repomine
from repomine.errors import UsageError
from repomine.masking import masked_options
from repomine.studies._flags import REQUIRED, arguments, distinct, flags_of
from repomine.studies._loading import BUILT_IN, load, noting_reads

if TYPE_CHECKING:
    from repomine.report.kit.drawing import Page
    from repomine.workflow.streams import Aggregated, Sql, Stream


class Study:
    """A module with a function `study(repos, ...)`, given by a built-in name or by its path."""

    def __init__(self, given: str | os.PathLike[str]) -> None:
        self.own_path: Path | None = None
        """The user's file or folder."""
        self.files_read: list[str] = []
        """Those that it opened while it was loaded or gave its tables."""
        if isinstance(given, str) and given.lower() in BUILT_IN:
            self.name = given.lower()
            self._module = importlib.import_module(f"repomine.studies.{self.name}")
        else:
            self.own_path = _existing(Path(given).expanduser())
            self.name = self.own_path.resolve().name if self.own_path.is_dir() else self.own_path.stem
            with self._own_errors(), noting_reads(self.files_read):
                self._module = load(self.own_path)
        function = getattr(self._module, "study", None)
        if not callable(function):
            raise UsageError(f"{given} must define `def study(repos: rm.Repos) -> rm.Tables`")
        self.function: Callable[..., Any] = function
        with self._own_errors():
            self._parameters = flags_of(function)
        self.flags = distinct(self._parameters)

    @property
    def description(self) -> str:
        """The docstring, up to the help of the first flag."""
        return re.split(r"\n(?=\w+: )", inspect.getdoc(self.function) or "")[0].strip()

    @property
    def source(self) -> Path:
        """The file or folder that holds all of it."""
        file = Path(str(self._module.__file__))
        return file.parent if file.name == "__init__.py" else file

    @property
    def always_reports(self) -> bool:
        """With `REPORT = True`, a study has `repomine run` write the report without being asked."""
        return getattr(self._module, "REPORT", False) is True

    @property
    def stated_tables(self) -> dict[str, list[str]]:
        """A study that cannot be built without an input or a tool states its columns in `TABLES`."""
        return {name: columns.split() for name, columns in getattr(self._module, "TABLES", {}).items()}

    @property
    def is_built_in(self) -> bool:
        return self.own_path is None

    @property
    def has_page(self) -> bool:
        """Asking does not import a folder's `page.py`."""
        return self._has_page_beside_it or (self.source / "page.py").is_file()

    @property
    def source_options(self) -> Sequence[str]:
        """The flags that find further repositories, which its page's module lists in `SOURCE_OPTIONS`."""
        return getattr(self._page_module(), "SOURCE_OPTIONS", ()) if self.has_page else ()

    def check_reads_commits(self, tables: Any) -> None:
        """Raise if a list of commits would make no difference to the tables that it gave."""
        from repomine.workflow import plan as planning
        from repomine.workflow.options import CommitOptions

        if any(flag.group and issubclass(flag.group.kind, CommitOptions) for flag in self.flags):
            return
        plan, _ = planning.make(tables)
        if not plan.reads_commits:
            raise UsageError(
                f"with these options {self.name} reads no single commits, so it cannot keep to a list. "
                "To mine the list's repositories, give the file as a source"
            )

    def draw(self, report: "Page") -> None:
        with self._own_errors():
            self._page_module().page(report)

    def tables(self, repos: Any, values: Mapping[str, Any]) -> Any:
        from repomine.results import makers
        from repomine.workflow.streams import Aggregated, Sql, Stream

        masked_options({flag.name: flag.default for flag in self.flags if flag.default is not REQUIRED})
        masked_options(values)
        with self._own_errors(), noting_reads(self.files_read):
            tables = self.function(repos, **arguments(self._parameters, values))
        if isinstance(tables, Mapping):  # The plan refuses whatever else a study may return.
            given = {
                name: table for name, table in tables.items() if isinstance(table, Stream | Aggregated | Sql)
            }
            inputs = (self.source, repos, repr(sorted(values.items())))
            makers.remember(makers.StudyCall(self, inputs, choice=self._choice(values)), given)
        return tables

    def _choice(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """A user's own flag may have one of these names and another meaning."""
        from repomine.results.manifest import CHOOSING
        from repomine.workflow.options import PathOptions

        choice: dict[str, Any] = {}
        for flag in self.flags:
            value = values.get(flag.name, flag.default)
            is_shared = self.is_built_in or (flag.group and issubclass(flag.group.kind, PathOptions))
            if not (flag.name in CHOOSING and is_shared and value):
                continue
            if flag.name in ("author", "message") or value is True:
                choice[flag.name] = True
            else:
                choice[flag.name] = list(map(str, value)) if flag.collection else str(value)
        return choice

    @property
    def _has_page_beside_it(self) -> bool:
        """A task of that name is no page."""
        page = getattr(self._module, "page", None)
        return callable(page) and not inspect.isgeneratorfunction(page)

    def _page_module(self) -> ModuleType:
        if self._has_page_beside_it:
            return self._module
        return importlib.import_module(f"{self._module.__name__}.page")

    @contextmanager
    def _own_errors(self) -> Iterator[None]:
        """Show a traceback for a mistake in the user's code, without our frames."""
        try:
            yield
        except Exception as error:
            if self.own_path is None:
                raise
            ours = (repomine.__path__[0] + os.sep, "<frozen", importlib.__file__)
            frames = traceback.extract_tb(error.__traceback__)
            frames[:] = [frame for frame in frames if not frame.filename.startswith(ours)]
            if isinstance(error, UsageError):
                place = f"{Path(frames[-1].filename).name}, line {frames[-1].lineno}: " if frames else ""
                raise UsageError(f"{place}{error}") from None
            told = "".join([*frames.format(), *traceback.format_exception_only(error)]).rstrip()
            raise UsageError(f"{self.own_path} has a mistake:\n{told}") from None


def study(
    name: str | os.PathLike[str], repos: Any, /, **options: Any
) -> "dict[str, Stream | Aggregated | Sql]":
    """Give the tables of a built-in study, or of the one in a Python file or folder, to run or to build on.

    repos: a stream of repositories, what `rm.commits` gave, or anything that `rm.repos` takes.
    options: the study's flags, with `_` for `-`.
    """
    from repomine.workflow import streams

    found = Study(name)
    flags = {flag.name: flag for flag in found.flags}
    for option in options:
        if option not in flags:
            known = ", ".join(flags) or "none"
            raise UsageError(
                f"{found.name} has no option {option}{_suggestion(option, flags)}; it has {known}"
            )
    missing = [flag.name for flag in found.flags if flag.default is REQUIRED and flag.name not in options]
    if missing:
        raise UsageError(f"{found.name} needs a value for {' and '.join(missing)}")
    values = {option: flags[option].read(value) for option, value in options.items()}
    if isinstance(repos, streams.Commits):
        listed = streams.repos_of_list(repos)
        tables = dict(found.tables(listed, values))
        found.check_reads_commits(tables)
        return tables
    if not isinstance(repos, streams.Repos):
        repos = streams.repos(repos)
    return dict(found.tables(repos, values))


def _existing(path: Path) -> Path:
    if path.name == "__init__.py":
        path = path.parent
    if path.is_file() or (path / "__init__.py").is_file():
        return path
    reason = " (that folder has no __init__.py)" if path.is_dir() else _suggestion(str(path), BUILT_IN)
    raise UsageError(
        f"there is no study {path}{reason}: give a Python file or folder, or one of {', '.join(BUILT_IN)}"
    )


def _suggestion(word: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(word, known, n=1)
    return f" (did you mean {close[0]}?)" if close else ""
