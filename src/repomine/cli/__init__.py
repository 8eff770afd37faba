"""The `repomine` command.

Each subcommand is the module of its name, with `main(parser, argv) -> int`. Only the one that is
called gets imported, which keeps start-up short.
"""

import argparse
import atexit
import gc
import importlib
import io
import os
import sys
from collections.abc import Sequence
from types import TracebackType

from repomine.errors import RunError, UsageError

COMMANDS = {
    "run": "mine repositories with a built-in study or your own workflow",
    "studies": "list the built-in studies with their options and columns",
    "sql": "answer an SQL query by mining the tables that it names",
    "query": "run SQL on the tables of runs, also while they are going",
    "report": "draw a run or a simulation as one HTML file",
    "export": "write a run as a replication package",
    "reproduce": "mine a replication package again, and compare the tables",
    "mailmap": "write the identities that the study people joined as a mailmap",
    "cache": "list or prune the cached clones and results",
    "cluster": "start a cluster, or show its workers",
    "worker": "join this machine to a cluster",
    "simulate": "compare scheduling policies on a scenario, or replay a real run",
    "scenario": "list the shipped scenarios, or generate one",
    "policies": "list the scheduling policies",
}
_OWN_PACKAGES = ("__main__", "runpy", "repomine")
"""Those whose frames lead up to a task."""


def main(argv: Sequence[str] | None = None) -> int:
    """Exit with 0 when all went well, 1 when some of the work failed, 2 for a wrong call."""
    if argv is None and sys.getfilesystemencoding() == "ascii" and "utf8" not in sys._xoptions:
        _restart_with_utf8()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # As on stderr: the terminal may know only ASCII.
    if argv is None:
        argv = sys.argv[1:]
        _hasten(argv)
        if "--debug" in argv:
            sys.excepthook = _show_from_the_task
    parser = _top_parser()
    if argv and argv[0].isalpha() and argv[0] not in COMMANDS:
        from repomine.studies import BUILT_IN

        if argv[0] in BUILT_IN:
            parser.error(f"{argv[0]} is a study, so write: repomine run {argv[0]} SOURCE...")
    chosen = parser.parse_args(argv[:1])
    if chosen.version:
        from repomine import __version__

        print(f"repomine {__version__}")
        return 0
    if chosen.command is None:
        parser.print_help(sys.stderr)
        return 2
    return _run(chosen.command, list(argv[1:]))


def _restart_with_utf8() -> None:
    """In an ASCII locale, Python can neither read other letters in arguments nor write them in files' names.

    Child processes need the same mode, while the terminal stays as it is.
    """
    environment = {"PYTHONIOENCODING": "ascii", **os.environ, "PYTHONUTF8": "1"}
    os.execve(sys.executable, [sys.executable, "-Xutf8", *sys.orig_argv[1:]], environment)


def _top_parser() -> argparse.ArgumentParser:
    commands = "\n".join(f"  {name:<10}{summary}" for name, summary in COMMANDS.items())
    parser = argparse.ArgumentParser(
        prog="repomine",
        usage="repomine COMMAND ...",
        description=f"Mine the history of many Git repositories.\n\ncommands:\n{commands}",
        epilog="Start with:  repomine run overview pallets/flask --open\n"
        "More help:   repomine COMMAND --help",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("command", nargs="?", choices=COMMANDS, metavar="COMMAND", help=argparse.SUPPRESS)
    parser.add_argument("--version", action="store_true", help="show the version and exit")
    return parser


def _run(command: str, argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog=f"repomine {command}", description=COMMANDS[command], allow_abbrev=False
    )
    try:
        module = importlib.import_module(f"repomine.cli.{command}")
        return int(module.main(parser, argv))
    except (UsageError, RunError) as error:
        from repomine.masking import masked

        print(masked(f"repomine: {error}"), file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # The reader, such as `head`, has seen enough. Keep Python's last flush quiet too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0


def _show_from_the_task(kind: type[BaseException], error: BaseException, whole: TracebackType | None) -> None:
    """Leave out our own frames before a task's. Its error is known by the note on where it was raised."""
    shown = whole
    frame = whole if hasattr(error, "__notes__") else None
    while frame:
        package, _, _ = frame.tb_frame.f_globals.get("__name__", "").partition(".")
        if package not in _OWN_PACKAGES:
            shown = frame
            error.__traceback__ = frame
            break
        frame = frame.tb_next
    sys.__excepthook__(kind, error, shown)


def _hasten(argv: list[str]) -> None:
    """Cut the fixed cost of a process that is the command's own."""
    gc.set_threshold(150_000, 20, 20)  # Imports make many objects, and free none.
    atexit.register(gc.freeze)  # Nor need the last collection look at them.
    mines = len(argv) > 1 and argv[0] in ("run", "sql")
    if mines and {"-h", "--help", "--debug", "--cluster", "--explain"}.isdisjoint(argv):
        from repomine.studies import BUILT_IN

        if argv[0] == "sql" or argv[1] in BUILT_IN:
            from repomine.runtime.worker import spares

            os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy's idle threads spin on each core.
            if argv[0] == "run":  # The slots then share its imports.
                importlib.import_module(f"repomine.studies.{argv[1]}")
            spares.fork(2)
