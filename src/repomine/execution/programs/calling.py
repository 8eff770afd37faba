"""A slot's programs, from one job to the next. After any fault, a program is started anew."""

import signal
import sys
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from repomine.execution.calls import Made, ProgramError, UnusableProgramError
from repomine.execution.context import Watch
from repomine.execution.programs import items, traces
from repomine.execution.programs.answers import AnswerReader, BadAnswerError
from repomine.execution.programs.process import LONGEST_ANSWER, EndedError, OverflowingError, ProgramProcess
from repomine.formatting import clipped, printable
from repomine.git.redaction import redact
from repomine.model.access import Access
from repomine.reuse.inputs.recorder import Recorder
from repomine.workflow.command_words import MissingCodeError, locate
from repomine.workflow.commands import SERIAL, TREE
from repomine.workflow.tasks import Command, Task

_LONGEST_QUOTE = 200
_SUSPICIOUS_SECONDS = 10
"""For how long a first answer may take before the user is told of the usual cause."""


def problem_with(tasks: Iterable[Task], study: str, refuse_doubt: bool = False) -> str | None:
    """Why a command among these cannot run on this machine. `study` is the study's folder."""
    for task in tasks:
        if task.command:
            try:
                locate(task.command.words, study, refuse_doubt)
            except MissingCodeError as error:
                return _cannot_start(task.name, str(error))
    return None


class Programs:
    """With `shows_errors`, what the programs write to standard error is passed on to ours."""

    def __init__(
        self, watch: Watch, recorder: Recorder, study: str, folder: Path, shows_errors: bool
    ) -> None:
        self.watch = watch
        self.recorder = recorder
        self.study = study
        self.folder = folder
        self.shows_errors = shows_errors
        self._programs: dict[Command, _Program] = {}

    def close(self) -> None:
        for program in self._programs.values():
            program.close()

    def function(self, task: Task, access: Access) -> Callable[[Any], list[Made]]:
        """It gives all that the task makes of one item, or raises `ProgramError`."""
        command = task.command
        assert command
        if command not in self._programs:
            self._programs[command] = _Program(command, AnswerReader(task.kinds[0]), self)
        program = self._programs[command]
        tell = items.teller(command, access)

        def without_tree(item: Any) -> list[Made]:
            return program.call(tell(item))

        def with_tree(item: Any) -> list[Made]:
            with items.checkout(item, access) or nullcontext() as folder:
                return program.call(tell(item) | {TREE: str(folder) if folder else None})

        return with_tree if command.tree else without_tree


class _Program:
    def __init__(self, command: Command, reader: AnswerReader, slot: Programs) -> None:
        self._command = command
        self._reader = reader
        self._slot = slot
        self._process: ProgramProcess | None = None
        self._has_started = False
        self._has_answered = False
        self._items = 0

    def close(self) -> None:
        if self._process:
            self._process.dismiss()
            self._process = None

    def call(self, values: dict[str, Any]) -> list[Made]:
        self._items += 1
        serial = None
        if self._command.numbered:
            serial = self._items
            values[SERIAL] = serial
        line = items.as_line(values)
        try:
            return self._exchange(self._ready(), line, serial)
        except BaseException:
            self._kill()
            raise

    def _kill(self) -> None:
        if self._process:
            self._process.kill()
            self._process = None

    def _ready(self) -> ProgramProcess:
        if self._process and self._process.status is None:
            return self._process
        self._kill()  # If it has ended between two items, neither is to blame.
        try:
            process = self._start()
        except ProgramError as error:
            if self._has_started:
                raise ProgramError(f"the program could not be started again: {error}") from None
            raise UnusableProgramError(_cannot_start(self._command.name, str(error))) from None
        self._has_started = True
        self._slot.watch.progressed()  # Its start is not the first item's time.
        return process

    def _start(self) -> ProgramProcess:
        slot = self._slot
        try:
            words, code = locate(self._command.words, slot.study)
            arguments = [word for word in words[1:] if word not in code]  # The code counts once.
            slot.recorder.note_program([words[0], *arguments], code)
            process = ProgramProcess(words, slot.folder, self._waiting)
        except MissingCodeError as error:
            raise ProgramError(str(error)) from None
        except OSError as error:
            raise ProgramError(f"{self._command.words[0]}: {error.strerror}") from None
        self._process = process
        try:
            process.await_start()
        except EndedError:
            printed = f"; it printed {_quoted(process.output)}" if process.output else ""
            raise self._fault(process, f"it {_ending(process)} before it read an item{printed}") from None
        except OverflowingError:
            raise self._fault(
                process, f"it only writes, and reads no item: {_quoted(process.output)}"
            ) from None
        if process.output.strip():
            self._notice("banner", f"printed {_quoted(process.output)} as it started, which is ignored.")
        return process

    def _exchange(self, process: ProgramProcess, line: bytes, serial: int | None) -> list[Made]:
        try:
            process.ask(line)
            self._has_answered = True
            process.await_reading()
        except EndedError:
            ending = _ending(process)
            if process.status != 0 or not process.output:  # A program may take one item and leave.
                printed = (
                    f" after it wrote {_quoted(process.output)}" if process.output else " without an answer"
                )
                raise self._fault(process, f"the program {ending}{printed}") from None
        except OverflowingError:
            problem = f"is longer than {LONGEST_ANSWER >> 20} MiB: {_quoted(process.output)}"
            raise self._fault(process, f"the program's answer {problem}") from None
        answer = bytes(process.output).strip()
        try:
            if b"\n" in answer:
                raise BadAnswerError("has more than one line")
            made = self._reader.read(answer, serial)
        except BadAnswerError as error:
            problem = printable(clipped(redact(str(error)), _LONGEST_QUOTE))
            raise self._fault(process, f"the program's answer {problem}: {_quoted(answer)}") from None
        self._errors_of(process)
        return made

    def _fault(self, process: ProgramProcess, reason: str) -> ProgramError:
        return ProgramError(reason + traces.last_words(self._errors_of(process)))

    def _errors_of(self, process: ProgramProcess) -> bytes:
        errors = process.take_errors()
        if errors and self._slot.shows_errors:
            sys.stderr.write(printable(redact(errors.decode(errors="backslashreplace"))))
        return errors

    def _waiting(self, seconds: float) -> None:
        if seconds > _SUSPICIOUS_SECONDS and not self._has_answered:
            advice = "It must read line by line, and flush its output after each answer."
            self._notice("silence", f"has given no answer for {_SUSPICIOUS_SECONDS} s. {advice}")

    def _notice(self, topic: str, text: str) -> None:
        name = self._command.name
        self._slot.watch.notice(f"{name} {topic}", f"The program of the task {name} {text}")


def _cannot_start(name: str, reason: str) -> str:
    return redact(f"the command {name} cannot be started: {reason}")


def _ending(process: ProgramProcess) -> str:
    process.await_end()
    status = process.status
    if status is None:
        return "closed its output"
    if status >= 0:
        return f"ended with status {status}"
    return f"was ended by signal {-status} ({signal.strsignal(-status)})"


def _quoted(output: bytes | bytearray) -> str:
    """Its start, on one line."""
    text = redact(output[: traces.READ_BYTES].decode(errors="backslashreplace")).strip()
    cut = text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}…"
    return "`" + printable(cut).replace("\n", "\\n") + "`"
