"""`repomine run`."""

import argparse

from repomine.cli import flags, mining, report
from repomine.errors import UsageError
from repomine.studies import BUILT_IN, Study


def main(parser: argparse.ArgumentParser, argv: list[str]) -> int:
    parser.usage = "repomine run STUDY SOURCE... [options] [the study's options]"
    parser.epilog = "The same command resumes a run that was stopped, or brings a finished one up to date."
    parser.add_argument("study", metavar="STUDY", help=f"a Python file, or one of {', '.join(BUILT_IN)}")
    add = parser.add_argument
    add("--out", metavar="DIR", help="the folder for the tables (default: STUDY-results)")
    add("--format", default="parquet", metavar="FORMAT", help="parquet (the default), jsonl or csv")
    mining.add_arguments(parser)
    study = None
    if argv and not argv[0].startswith("-"):
        study = Study(argv[0])
    elif not {"-h", "--help"} & set(argv):
        study = Study(parser.parse_known_intermixed_args(argv)[0].study)
    parser.set_defaults(open=False)
    if not (study and any(flag.spelling == "--open" for flag in study.flags)):
        add("--open", action="store_true", help="write the report, and show it in your browser")
    if study:
        parser.description = study.description.replace("%", "%%") or parser.description
        flags.add(parser, study.name, study.flags)
    parsed = parser.parse_intermixed_args(argv)
    assert study

    from repomine.sources.notes import silenced
    from repomine.workflow.streams import repos

    values = flags.given(parsed, study.flags)
    parsed.out = parsed.out or f"{study.name}-results"
    with silenced(parsed.quiet):
        tables = study.tables(repos(*parsed.sources), values)
    results = mining.mine(
        parsed,
        tables,
        parsed.out,
        format=parsed.format,
        study=parsed.study if parsed.study not in BUILT_IN else study.name,
        options=values,
    )
    if parsed.open or parsed.study.lower() == "overview":
        _report(parsed)
    return 1 if results.failures_to_retry else 0


def _report(parsed: argparse.Namespace) -> None:
    from repomine.report.writing import write

    try:
        path, findings = write(parsed.out, quiet=parsed.quiet)
    except UsageError as error:  # Its advice is about the options of the other command.
        raise UsageError(
            f"the tables are written, but not their page. `repomine report` says: {error}"
        ) from None
    if not parsed.quiet:
        print("", *findings, "", f"The report is {path}", sep="\n")
    if parsed.open:
        report.show(path)
