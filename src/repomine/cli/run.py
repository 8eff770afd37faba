"""`repomine run`."""

import argparse
import sys
from pathlib import Path
from typing import Any

from repomine.cli import flags, mining, report
from repomine.errors import UsageError
from repomine.studies import BUILT_IN, Study, report_of


def main(parser: argparse.ArgumentParser, argv: list[str]) -> int:
    _add_arguments(parser)
    study = _named_study(parser, argv)
    _add_options_of(study, parser)
    parsed = parser.parse_intermixed_args(argv)
    assert study  # Without one, the help was shown.

    from repomine.sources.notes import say, silenced

    values = flags.given(parsed, study.flags)
    out = parsed.out or f"{study.name}-results"
    with silenced(parsed.quiet):
        if not study.own_path and Path(study.name, "__init__.py").is_file():
            say(f"{study.name} is the built-in study. To run the folder of that name, write ./{study.name}")
        tables = study.tables(mining.repos(parsed), values)
        if parsed.commits is not None:
            study.check_reads_commits(tables)
    label = parsed.study if study.own_path else study.name
    if parsed.explain:
        _explain(parsed, tables, out, label, values)
        return 0
    results = mining.mine(parsed, tables, out, format=parsed.format, study=label, options=values)
    if parsed.open or study.always_reports:
        path = _write_report(out, parsed.quiet)
        if parsed.open:
            report.show(path)
    return 1 if results.failures_to_retry else 0


def _add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "repomine run STUDY SOURCE... [options] [the study's options]"
    parser.epilog = "The same command resumes a run that was stopped, or brings a finished one up to date."
    add = parser.add_argument
    add("study", metavar="STUDY", help=f"a Python file or folder, or one of {', '.join(BUILT_IN)}")
    add("--out", metavar="DIR", help="the folder for the tables (default: STUDY-results)")
    add("--format", default="parquet", metavar="FORMAT", help="parquet (the default), jsonl or csv")
    mining.add_arguments(parser)


def _named_study(parser: argparse.ArgumentParser, argv: list[str]) -> Study | None:
    """The study decides which flags there are, so it is read first. None where help is asked without one."""
    if argv and not argv[0].startswith("-"):
        return Study(argv[0])
    if "-h" in argv or "--help" in argv:
        return None
    known, _ = parser.parse_known_intermixed_args(argv)
    return Study(known.study)


def _add_options_of(study: Study | None, parser: argparse.ArgumentParser) -> None:
    """A study's own flag wins over one of these three."""
    taken = {flag.spelling for flag in study.flags} if study else set()
    parser.set_defaults(open=False, commits=None, explain=False)
    if "--commits" not in taken:
        mining.add_commits(parser)
    if "--open" not in taken:
        parser.add_argument(
            "--open", action="store_true", help="write the report, and show it in your browser"
        )
    if "--explain" not in taken:
        parser.add_argument(
            "--explain",
            action="store_true",
            help="show the steps, and what would be fetched and reused; mine nothing",
        )
    if study:
        parser.description = study.description.replace("%", "%%") or parser.description
        flags.add(parser, study.name, study.flags)


def _explain(parsed: argparse.Namespace, tables: Any, out: str, study: str, options: dict[str, Any]) -> None:
    from repomine.runtime.explaining.explanation import explain
    from repomine.runtime.run.settings import Settings

    settings = Settings(format=parsed.format, **mining.settings(parsed))
    text = explain(tables, Path(out).expanduser(), settings, study, options)
    can_draw = "─".encode(sys.stdout.encoding or "utf-8", "ignore")
    print(text if can_draw else text.translate(str.maketrans("├└│─", "+`|-")))


def _write_report(folder: str, quiet: bool) -> Path:
    try:
        written = report_of(folder, quiet=quiet)
    except UsageError as error:  # Its advice is about the options of the other command.
        raise UsageError(
            f"the tables are written, but not their page. `repomine report` says: {error}"
        ) from None
    if not quiet:
        print("", *written.findings, "", f"The report is {written.path}", sep="\n")
    return written.path
