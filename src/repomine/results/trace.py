"""A run's trace: what its controller heard, and when. Each invocation of the run adds one file."""

import re
import time
from collections.abc import Iterator
from pathlib import Path

import msgspec

from repomine.errors import UsageError
from repomine.scheduling import events as ev

FORMAT = 1


class _Header(msgspec.Struct):
    format: int
    policy: str = ""
    started: float = 0.0
    divisible: bool = False


class TraceWriter:
    """Writes the next `RUN_DIR/.repomine/trace-N.jsonl`: a header, then `[seconds, event]` on each line."""

    def __init__(self, run_dir: Path, policy: str, divisible: bool = False) -> None:
        """`divisible` says that the workflow walks histories, which more slots would split into more jobs."""
        folder = run_dir / ".repomine"
        folder.mkdir(parents=True, exist_ok=True)
        self.path = folder / f"trace-{max(_numbered(run_dir), default=0) + 1}.jsonl"
        self._file = self.path.open("xb")
        self._encode = msgspec.json.Encoder().encode
        header = _Header(format=FORMAT, policy=policy, started=time.time(), divisible=divisible)
        self._file.write(self._encode(header) + b"\n")
        self.flush()

    def write(self, event: ev.Event, now: float) -> None:
        """`now` is in seconds since the start. A policy's notes and timers, and progress, are left out."""
        if not isinstance(event, ev.Heard | ev.Woke | ev.Receiving):
            self._file.write(self._encode((round(now, 6), event)) + b"\n")

    def flush(self) -> None:
        self._file.flush()

    def close(self) -> None:
        self._file.close()


class Trace:
    """One invocation. Iterating reads its `(seconds since the start, event)` pairs from the disk."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            with path.open("rb") as file:
                header = msgspec.json.decode(file.readline(), type=_Header)
        except (OSError, msgspec.DecodeError) as error:
            raise UsageError(f"{path} is not a trace: {error}") from None
        if header.format != FORMAT:
            raise UsageError(f"{path} has format {header.format}, and this repomine reads format {FORMAT}")
        self.policy = header.policy
        self.started = header.started
        self.divisible = header.divisible

    def __iter__(self) -> Iterator[tuple[float, ev.Event]]:
        decode = msgspec.json.Decoder(tuple[float, ev.Event]).decode
        with self.path.open("rb") as file:
            file.readline()  # The header.
            for number, line in enumerate(file, start=2):
                if not line.endswith(b"\n"):  # cut short by a kill
                    return
                try:
                    yield decode(line)
                except (msgspec.DecodeError, UnicodeDecodeError) as error:
                    raise UsageError(f"{self.path} is damaged at line {number}: {error}") from None


def read_traces(run_dir: Path) -> list[Trace]:
    """A run's invocations, oldest first. One that was killed before it wrote anything is left out."""
    return [Trace(path) for _, path in sorted(_numbered(run_dir).items()) if path.stat().st_size]


def _numbered(run_dir: Path) -> dict[int, Path]:
    paths = {}
    for path in (run_dir / ".repomine").glob("trace-*.jsonl"):
        match = re.fullmatch(r"trace-(\d+)", path.stem)
        if match:
            paths[int(match[1])] = path
    return paths
