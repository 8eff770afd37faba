"""Notes what tasks read and write while they run, from Python's audit events.

An input counts once a call has succeeded after it was read, since only then can a row depend on it. From
then on it counts for every result of this process, because a task may have kept what it read.

What tasks write is never an input. Python tells of its own writes. A program or compiled code does not, so
a path that is handed to one is looked at again when the call ends. If it has changed, it was an output.
"""

import glob
import os
import sys
import threading
import time
from collections.abc import Callable, Iterable
from importlib.machinery import ModuleSpec
from typing import Any

from msgspec import Struct

from repomine.reuse.basis import ABSENT, InputKind, Premise, States
from repomine.reuse.code.own import is_own
from repomine.reuse.inputs import command_lines, exempt, hooks, states
from repomine.reuse.inputs.askers import STANDARD_LIBRARY, Asker, asker_of
from repomine.reuse.inputs.outputs import Outputs
from repomine.reuse.places import Places

Report = Callable[[States, list[Premise]], None]
"""Takes the states of new inputs, and new outputs."""

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT
_NO_DESCRIPTOR = -1
"""What an audit event has in place of a folder's descriptor, for a path from the working folder."""
_CLOCK_LAG = 20_000_000
"""Nanoseconds by which a file system's clock may lag."""
_DUCKDB_FILES = (".duckdb", ".ddb", ".db")

# The functions and modules of the standard library by which an event is told from others of its name:
_GLOBBING = {"glob", "rglob", "_select_from"}
_TESTS_PRESENCE = {"exists", "lexists", "isfile", "isdir", "islink", "is_file", "is_dir", "is_symlink"}
_TESTS_IN_PASSING = {"realpath", "resolve", "makedirs", "mkdir", "ismount", "samefile", "walk", "tempfile"}
_READS_VARIABLES = {"os", "posixpath", "collections.abc", "get", "getenv", "__contains__", "expandvars"}


class Expected(Struct, frozen=True):
    """What a workflow's code says of its inputs, before it runs."""

    declared: tuple[Premise, ...] = ()
    """They count even while they are absent."""
    named: tuple[Premise, ...] = ()
    """The code names them, and may read them where no hook sees it. They count if they are there."""
    path_words: frozenset[str] | None = None
    """Its texts, if it uses a library. A relative path that has one of them may be meant for that library."""


class Recorder:
    """Make it before loading a workflow. Nothing in the folder `scratch` is an input."""

    def __init__(
        self, report: Report, expected: Expected, places: Places, outputs: Iterable[Premise], scratch: str
    ) -> None:
        self.read: States = {}
        """The inputs that count, with their states."""
        self.changes = 0
        """How often `read` has changed."""
        self.outputs = Outputs(outputs)
        self._report = report
        self._places = places
        self._path_words = expected.path_words
        self._pending: States = {}
        self._missed: list[Premise] = []
        """What this call has only looked for."""
        self._signatures: dict[Premise, object] = {}
        self._handed_over: dict[str, object] = {}
        """The paths that this call gave to something which may read or write them, with their signatures."""
        self._held_open: dict[str, object] = {}
        """Those of them through which any later call may write as well."""
        self._not_yet_made: set[str] = set()
        """The arguments of this call's programs that named nothing."""
        self._spelled: set[str] = set()
        self._modules = {*sys.modules, *exempt.OUR_LIBRARIES}
        self._modules_loaded = len(sys.modules)
        self._call_began = 0
        """In nanoseconds, or 0 between calls."""
        self._home = os.getcwd()
        self._process = os.getpid()
        self._scratch = {scratch, os.path.realpath(scratch)}
        self._lock = threading.RLock()
        self._is_hearing = False
        self._expect(expected)
        self._handlers: dict[str, Callable[..., None]] = {
            "open": self._on_open,
            "os.remove": self._on_remove,
            "os.rename": self._on_rename,
            "os.mkdir": self._on_mkdir,
            "os.listdir": self._on_list,
            "os.scandir": self._on_list,
            "glob.glob/2": self._on_glob,
            "pathlib.Path.glob": self._on_path_glob,
            "pathlib.Path.rglob": self._on_path_rglob,
            "path tested": self._on_test,
            "path spelled": self._on_spelling,
            "sqlite3.connect": self._on_connect,
            "database written": self._wrote,
            "subprocess.Popen": self._on_popen,
            "os.posix_spawn": self._on_spawn,
            "os.system": self._on_system,
            "variable read": self._on_variable_read,
            "variable set": self._on_variable_set,
        }
        self._hooks = hooks.install(self._hear, spelled_paths=expected.path_words is not None)

    def close(self) -> None:
        self._hooks.close()

    def state_of(self, premise: Premise) -> str:
        return states.state_of(premise, self._places)

    def begin(self) -> None:
        self._call_began = time.time_ns()

    def end(self, succeeded: bool) -> None:
        self._call_began = 0
        self.settle(succeeded)

    def settle(self, succeeded: bool) -> None:
        """A call has ended, while others may go on."""
        with self._lock:
            if self._handed_over or self._held_open or self._not_yet_made:
                self._find_outputs()
            if not succeeded:
                # Supplying what a call lacked, or removing what stood in its way, changes no row.
                for premise in self._missed:
                    self._pending.pop(premise, None)
                    self._signatures.pop(premise, None)
            elif self._pending or len(sys.modules) != self._modules_loaded:
                self._note_modules()
                self.adopt(self._pending)
                self._pending = {}
            self._missed.clear()

    def adopt(self, found: States) -> None:
        """Count these inputs, as when a kept result was made with them."""
        news = {
            premise: state
            for premise, state in found.items()
            if self.read.get(premise) != state and not self.outputs.affect(premise)
        }
        if news:
            self.read |= news
            self.changes += 1
            self._report(news, [])

    def note_program(self, words: list[str], code: Iterable[str]) -> None:
        """A command's program is about to start. What matches `code` is an input even if it changes."""
        asker = Asker(is_library=False, through=frozenset())
        with self._lock:
            self._start(asker, words, "")
            for path in code:
                premise = self._premise("contents", path, asker)
                if premise:
                    self._note(premise)

    def _expect(self, expected: Expected) -> None:
        for premise in expected.declared:
            self._pending[premise] = self.state_of(premise)
        for premise in expected.named:
            state = self.state_of(premise)
            if state != ABSENT:
                self._pending[premise] = state
            if premise.kind == "file":
                self._watch(self._places.local(premise.text))

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in ("tempfile.mkdtemp", "tempfile.mkstemp"):
            self._on_temporary(os.fsdecode(arguments[0]))
        if not (self._call_began and event in self._handlers and os.getpid() == self._process):
            return
        with self._lock:
            if self._is_hearing:  # Our own reading is not the task's.
                return
            self._is_hearing = True
            try:
                asker = asker_of(sys._getframe())
                if asker:
                    self._handlers[event](asker, *arguments)
            finally:
                self._is_hearing = False

    # Files and folders

    def _on_temporary(self, path: str) -> None:
        if path not in self._scratch and os.path.dirname(path) not in self._scratch:
            self._scratch.update((path, os.path.realpath(path)))

    def _on_open(self, asker: Asker, path: Any, mode: Any, flags: int) -> None:
        if flags & _WRITING:
            self._wrote(asker, path)
        else:
            self._read_file(asker, path)

    def _on_remove(self, asker: Asker, path: Any, folder: int) -> None:
        if folder == _NO_DESCRIPTOR:
            self._wrote(asker, path)

    def _on_rename(self, asker: Asker, old: Any, new: Any, *folders: int) -> None:
        if set(folders) == {_NO_DESCRIPTOR}:
            self._wrote(asker, old)
            self._wrote(asker, new)

    def _on_mkdir(self, asker: Asker, path: Any, mode: int, folder: int) -> None:
        if folder == _NO_DESCRIPTOR and not os.path.exists(path):
            self._made("folder", path)

    def _on_list(self, asker: Asker, path: Any) -> None:
        if not asker.through & _GLOBBING:  # A glob depends only on what it matches.
            self._read_once("folder", "." if path is None else path, asker)

    def _on_glob(self, asker: Asker, pattern: Any, recursive: bool, root: Any, folder: int | None) -> None:
        if folder is None and "pathlib" not in asker.through:
            pattern = os.path.join(glob.escape(os.fsdecode(root or "")), os.fsdecode(pattern))
            self._read_once("pattern", pattern if recursive else pattern.replace("**", "*"), asker)

    def _on_path_glob(self, asker: Asker, folder: Any, pattern: Any) -> None:
        self._read_once("path pattern", os.path.join(glob.escape(str(folder)), pattern), asker)

    def _on_path_rglob(self, asker: Asker, folder: Any, pattern: Any) -> None:
        self._on_path_glob(asker, folder, os.path.join("**", pattern))

    def _on_test(self, asker: Asker, path: Any) -> None:
        if asker.through & (_GLOBBING | _TESTS_IN_PASSING):
            return
        self._read_once("presence", path, asker)
        if not (asker.is_library or asker.through & _TESTS_PRESENCE):
            self._read_file(asker, path)  # The task may use its size or its date.

    def _on_spelling(self, asker: Asker, path: Any) -> None:
        if not isinstance(path, str) or path in self._spelled:
            return
        if asker.through & (_TESTS_PRESENCE | _TESTS_IN_PASSING | _GLOBBING):
            return
        # Tasks also make `Path`s of the mined repository's files, whose names a file here may share.
        words = {*path.split(os.sep), os.path.splitext(path)[1], os.path.dirname(path), path} - {""}
        is_named = os.path.isabs(path) or not words.isdisjoint(self._path_words or ())
        if not is_named or self._is_scratch(path):
            return
        self._spelled.add(path)
        if os.path.isfile(path) or path.endswith(_DUCKDB_FILES):
            self._hand_over(asker, path)
        elif "*" in path and glob.glob(path, recursive=True):
            self._read_once("contents", path, asker)

    def _on_connect(self, asker: Asker, address: Any) -> None:
        """SQLite tells of its writes. Its file also changes when a reader writes back the log."""
        path = hooks.database_path(address)
        if os.path.isfile(path):
            self._read_file(asker, path, may_be_new=True)

    def _read_file(self, asker: Asker, path: Any, may_be_new: bool = False) -> None:
        premise = self._premise("file", path, asker)
        if premise is None:
            return
        path = os.fsdecode(path)
        signature = states.signature(path)
        if premise in self._signatures:
            if self._signatures[premise] == signature:
                return
        elif os.path.isdir(path):
            return
        elif signature and self._is_of_this_call(signature[0]) and not may_be_new:
            self._find_own_clone(path)
            return  # A program or a library has just written it.
        self._signatures[premise] = signature
        self._note(premise, path)

    def _read_once(self, kind: InputKind, path: Any, asker: Asker) -> None:
        premise = self._premise(kind, path, asker)
        if premise is None or premise in self._signatures:
            return
        path = os.fsdecode(path)
        if kind == "folder" and os.path.isdir(path) and self._is_of_this_call(os.stat(path).st_ctime_ns):
            return
        self._signatures[premise] = None
        self._note(premise, path)

    def _note(self, premise: Premise, path: str | None = None) -> None:
        if path is not None:
            self._find_own_clone(path)
        if self.outputs.affect(premise):
            return
        self._pending[premise] = self.state_of(premise)
        if self._pending[premise] == ABSENT or premise.kind == "presence":
            self._missed.append(premise)

    def _is_of_this_call(self, nanoseconds: int) -> bool:
        return nanoseconds > self._call_began - _CLOCK_LAG

    def _premise(self, kind: InputKind, path: Any, asker: Asker) -> Premise | None:
        spellings = self._spellings(path, asker.is_library)
        return Premise.of(kind, spellings[0]) if spellings else None

    def _spellings(self, given: Any, by_library: bool = False) -> list[str]:
        """How a path is recorded, and then its other name. None at all for one that cannot be an input."""
        if not isinstance(given, str | bytes | os.PathLike):
            return []
        path = os.fsdecode(given)
        if not path or "\0" in path:
            return []
        absolute = os.path.abspath(path)
        if exempt.is_exempt_path(absolute, by_library) or self._is_scratch(absolute):
            return []
        portable = self._places.portable(absolute)
        relative = os.path.relpath(absolute, self._home)
        # A relative path means another file when the next run starts in another folder.
        if os.path.isabs(path) or os.getcwd() != self._home:
            return [portable, relative]
        return [relative, portable]

    def _is_scratch(self, absolute: str) -> bool:
        while absolute and absolute not in self._scratch:
            absolute = absolute.rpartition(os.sep)[0]
        return bool(absolute)

    # Outputs

    def _wrote(self, asker: Asker, path: Any) -> None:
        self._made("file", path)

    def _made(self, kind: InputKind, path: Any) -> None:
        self._add_outputs([Premise.of(kind, spelling) for spelling in self._spellings(path)])

    def _add_outputs(self, outputs: list[Premise]) -> None:
        news = [output for output in outputs if self.outputs.add(output)]
        if not news:
            return
        made = Outputs(news)
        for premise in [premise for premise in (*self._pending, *self.read) if made.affect(premise)]:
            self._pending.pop(premise, None)
            if self.read.pop(premise, None) is not None:
                self.changes += 1
        self._report({}, news)

    def _hand_over(self, asker: Asker, path: str) -> None:
        if os.path.isfile(path):
            self._read_file(asker, path)
        self._watch(path)

    def _watch(self, path: str) -> None:
        watched = self._held_open if path.endswith(_DUCKDB_FILES) else self._handed_over
        watched.setdefault(os.path.abspath(path), states.signature(path))

    def _find_outputs(self) -> None:
        for path, signature in [*self._handed_over.items(), *self._held_open.items()]:
            if signature != states.signature(path):
                self._made("file", path)
                self._held_open.pop(path, None)
        for path in self._not_yet_made:
            if os.path.exists(path):
                self._made("contents" if os.path.isdir(path) else "file", path)
        self._handed_over.clear()
        self._not_yet_made.clear()

    def _find_own_clone(self, path: str) -> None:
        """A work tree that this call has checked out is the task's own, with its unchanged files too."""
        folder = os.path.abspath(path)
        while folder != os.sep and not os.path.isdir(f"{folder}/.git"):
            folder = os.path.dirname(folder)
        if any(f"{home}/".startswith(f"{folder.rstrip('/')}/") for home in (self._home, self._places.study)):
            return  # The study itself lives there.
        for mark in ("HEAD", "ORIG_HEAD"):
            signature = states.signature(f"{folder}/.git/{mark}")
            if signature and self._is_of_this_call(signature[0]):
                self._made("contents", folder)

    # Variables, programs and libraries

    def _on_variable_read(self, asker: Asker, name: str) -> None:
        is_standard_setting = bool(asker.through - _READS_VARIABLES)
        if not (is_standard_setting or exempt.is_exempt_variable(name, asker.is_library)):
            self._note_once(Premise.of("variable", name))

    def _on_variable_set(self, asker: Asker, name: str) -> None:
        self._add_outputs([Premise.of("variable", name)])

    def _on_popen(self, asker: Asker, program: Any, words: list[Any], folder: Any, _: Any) -> None:
        self._start(asker, [program, *words[1:]], os.fsdecode(folder or ""))

    def _on_spawn(self, asker: Asker, program: Any, words: list[Any], _: Any) -> None:
        self._start(asker, [program, *words[1:]], "")

    def _on_system(self, asker: Asker, script: Any) -> None:
        self._start(asker, ["sh", "-c", script], "")

    def _start(self, asker: Asker, command: list[Any], folder: str) -> None:
        mentioned = command_lines.mentions([os.fsdecode(word) for word in command])
        for program in mentioned.programs:
            if os.sep not in program:
                self._note_once(Premise.of("program", program))
            elif program != sys.executable:
                for path in self._spellings(os.path.join(folder, program))[:1]:
                    self._note_once(Premise.of("program", path if os.sep in path else f"./{path}"))
        for name in mentioned.variables:
            if not exempt.is_exempt_variable(name, asker.is_library):
                self._note_once(Premise.of("variable", name))
        for name in mentioned.libraries:
            self._note_once(Premise.of("library", name))
        for argument in mentioned.arguments:
            path = os.path.join(folder, argument)
            if os.path.isfile(path):
                self._hand_over(asker, path)
            elif not os.path.exists(path):
                self._not_yet_made.add(os.path.abspath(path))

    def _note_once(self, premise: Premise) -> None:
        if premise not in self.read and premise not in self._pending:
            self._note(premise)

    def _note_modules(self) -> None:
        """Libraries that have been imported, and own modules that were found on the disk."""
        self._modules_loaded = len(sys.modules)
        for name in sys.modules.keys() - self._modules:
            self._modules.add(name)
            spec = getattr(sys.modules[name], "__dict__", {}).get("__spec__")
            package = name.partition(".")[0]
            if spec is None or package in sys.stdlib_module_names or package in exempt.OUR_LIBRARIES:
                continue
            if not is_own(name):
                if _is_library(name, spec):
                    self._note_once(Premise.of("library", name))
            # Those that are in no file came with the workflow.
            elif spec.origin and hasattr(spec.loader, "get_data") and not self._is_scratch(spec.origin):
                self._note_once(Premise.of("file", self._places.portable(spec.origin)))


def _is_library(name: str, spec: ModuleSpec) -> bool:
    """Whether a new process would find it by this name, which a library may also give to its own part."""
    if "." in name or spec.name != name or str(spec.origin).startswith(STANDARD_LIBRARY):
        return False
    _, is_in_packages, place = str(spec.origin).rpartition("-packages/")
    return not is_in_packages or place.startswith(name)
