"""Reads what the runtime wrote about a run."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kernlint.simulator.results import (
    Fault,
    FaultKind,
    GmBuffer,
    KernelRun,
    Line,
    PassedArgument,
    Progress,
    TensorUse,
    UbBuffer,
    Write,
)

if TYPE_CHECKING:
    from kernlint.simulator.timing import LaunchTiming

_Record = dict[str, Any]


class Records:
    """The parsed records. A kernel's details precede its own record, and a buffer's writes precede the buffer's."""

    def __init__(self, folder: Path, timings: Sequence[LaunchTiming]) -> None:
        self.faults: list[Fault] = []
        self.kernels: list[KernelRun] = []
        self.tensors: dict[str, TensorUse] = {}
        self.not_simulated: tuple[str, Line] | None = None
        self.crash: tuple[int, Line] | None = None
        self.stuck: tuple[int, Line] | None = None
        """The core, and the last line that it is known to have run."""
        self._folder = folder
        self._timings = timings
        self._paths: dict[str, Path] = {}
        self._lines: Counter[Line] = Counter()
        self._ub: list[UbBuffer] = []
        self._buffers: list[GmBuffer] = []
        self._writes: list[Write] = []
        self._arguments: list[PassedArgument] = []
        self._progress: Progress | None = None
        with suppress(OSError), (folder / "records").open(encoding="utf-8", errors="surrogateescape") as lines:
            for line in lines:
                with suppress(ValueError, LookupError, TypeError):  # cut short, or scribbled on by the program
                    self._take(json.loads(line))

    def _line(self, record: _Record) -> Line:
        file = record["file"]
        if file not in self._paths:
            self._paths[file] = Path(file)
        return Line(self._paths[file], record["line"])

    def _take(self, record: _Record) -> None:
        match record["record"]:
            case "fault":
                kind = FaultKind(record["kind"])
                self.faults.append(
                    Fault(kind, record["message"], *self._line(record), record["core"], record["kernel"])
                )
            case "line":
                self._lines[self._line(record)] += record["runs"]
            case "ub":
                self._ub.append(UbBuffer(self._line(record), record["count"], record["size"]))
            case "write":
                self._writes.append(Write(record["start"], record["end"], self._line(record)))
            case "buffer":
                self._buffers.append(self._buffer(record))
                self._writes = []
            case "excerpt":
                ending = bool(record["ended"]), record["skipped"], bool(record["missed_an_end"])
                self._progress = Progress(record["core"], record["bytes"], record["work"], *ending)
            case "argument":
                contents = bytes.fromhex(record["contents"])
                self._arguments.append(PassedArgument(record["type"], contents, record.get("buffer")))
            case "kernel":
                self.kernels.append(self._kernel(record))
                self._lines, self._ub, self._buffers, self._arguments = Counter(), [], [], []
            case "tensor":
                unwritten = record.get("unwritten", 0), record.get("first_unwritten", 0)
                store = self._line(record) if "file" in record else None
                self.tensors[record["name"]] = TensorUse(record["index"], record["reach"], *unwritten, store)
            case "not-simulated":
                self.not_simulated = record["what"], self._line(record)
            case "stuck":
                self.stuck = record["core"], self._line(record)
            case "crash":
                self.crash = record["core"], self._line(record)

    def _buffer(self, record: _Record) -> GmBuffer:
        before, after = (self._folder / f"{len(self.kernels)}.{record['index']}.{end}" for end in ("before", "after"))
        buffer = GmBuffer(
            index=record["index"],
            size=record["size"],
            element_type=record["type"],
            was_read=bool(record["read"]),
            varied=bool(record["varied"]),
            digest_before=record["before"],
            digest_after=record["after"],
            before=before.read_bytes() if before.is_file() else None,
            after=after.read_bytes() if after.is_file() else None,
            writes=tuple(self._writes),
            internal=bool(record["internal"]),
            reach=record["reach"],
        )
        stored = after.with_suffix(".stored")
        return _cut_down(buffer, stored.read_bytes()) if stored.is_file() else buffer

    def _kernel(self, record: _Record) -> KernelRun:
        index = len(self.kernels)
        return KernelRun(
            name=record["name"],
            cores=record["cores"],
            complete=bool(record["complete"]),
            line_counts=dict(self._lines),
            ub_bytes=record["ub_bytes"],
            ub_buffers=tuple(self._ub),
            buffers=tuple(sorted(self._buffers, key=lambda buffer: buffer.index)),
            timing=self._timings[index] if index < len(self._timings) else None,
            arguments=tuple(self._arguments),
            shortened_a_copy=bool(record["shortened"]),
            progress=self._progress,
        )


def _cut_down(buffer: GmBuffer, stored: bytes) -> GmBuffer:
    places: list[tuple[int, int]] = []
    writes: list[Write] = []
    for start, end, line in buffer.writes:
        at = writes[-1].end if writes else 0
        writes.append(Write(at, at + end - start, line))
        places.append((places.pop()[0] if places and places[-1][1] == start else start, end))
    blank = bytes(len(stored))
    return replace(buffer, size=len(stored), before=blank, after=stored, writes=tuple(writes), places=tuple(places))
