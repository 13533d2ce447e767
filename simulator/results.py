"""What a simulated run reports."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from kernlint.analyzer.targets import Target
    from kernlint.simulator.timing import LaunchTiming


class Status(StrEnum):
    OK = "ok"
    """The program ran to its end. It may still have faults or a failing exit code."""
    NO_COMPILER = "no-compiler"
    UNKNOWN_API = "unknown-api"
    NOT_SIMULATED = "not-simulated"
    BUILD_ERROR = "build-error"
    TIMEOUT = "timeout"
    CRASH = "crash"
    MEMORY = "memory"
    CANCELLED = "cancelled"
    REJECTED = "rejected"
    """The operator's host refused the case."""

    @property
    def has_run(self) -> bool:
        """Whether the user's code started, so that any failure is the code's and not the build's."""
        return self in (Status.OK, Status.TIMEOUT, Status.CRASH, Status.MEMORY)

    @property
    def is_machine_failure(self) -> bool:
        """Whether the same launch might succeed on another machine, or at another time."""
        return self in (Status.NO_COMPILER, Status.TIMEOUT, Status.MEMORY, Status.CANCELLED)


class SimulationError(Exception):
    """Why a launch could not be built or run."""

    def __init__(self, status: Status, reason: str, details: str = "") -> None:
        super().__init__(reason)
        self.status = status
        self.details = details
        self.depends_on_machine = status.is_machine_failure or status is Status.BUILD_ERROR
        """A failed build counts as the machine's fault unless the compiler's output shows otherwise."""


class UnusableReference(Exception):
    """A Python reference cannot be loaded. The message names its file and the cause."""


class FaultKind(StrEnum):
    OUT_OF_BOUNDS = "out-of-bounds"
    MISALIGNED = "misaligned"
    UNINITIALIZED = "uninitialized"
    UB_OVERFLOW = "ub-overflow"
    QUEUE_MISUSE = "queue-misuse"
    DEADLOCK = "deadlock"
    UNPAIRED_FLAG = "unpaired-flag"
    RACE = "race"
    CORE_OVERLAP = "core-overlap"
    INVALID_ARGUMENT = "invalid-argument"
    ASSERTION = "assertion"
    STALE_CACHE = "stale-cache"
    MODE_LEFT_ON = "mode-left-on"
    UNWRITTEN_OUTPUT = "unwritten-output"
    WRONG_RESULT = "wrong-result"
    HOST_FAILURE = "host-failure"
    CRASH = "crash"
    COMPILE_ERROR = "compile-error"
    """The vendor's compiler would reject the line. It is read from the source, and no run reports it. For a Triton
    kernel, Triton's own compiler does reject it. The kinds below are Triton's alone."""
    OFFSET_OVERFLOW = "offset-overflow"
    GRID_LIMIT = "grid-limit"
    PADDING = "padding"
    NOT_A_NUMBER = "not-a-number"
    LAYOUT_DEPENDENT = "layout-dependent"
    TUNING_DEPENDENT = "tuning-dependent"


ORDERING_FAULTS = (
    FaultKind.RACE,
    FaultKind.QUEUE_MISUSE,
    FaultKind.UNPAIRED_FLAG,
    FaultKind.STALE_CACHE,
    FaultKind.MODE_LEFT_ON,
)
"""Operations run in program order all the same, so these say nothing about a case's shapes."""


class Line(NamedTuple):
    """A 1-based line of a real file, as the overlay had it."""

    path: Path
    number: int


@dataclass(frozen=True)
class Fault:
    """The first occurrence of one kind of fault on one line."""

    kind: FaultKind
    message: str
    path: Path
    line: int
    core: int = 0
    kernel_index: int = 0
    """Counts the program's kernel launches from 0."""

    @property
    def identity(self) -> tuple[FaultKind, Path, int]:
        """The same in every run that shows it."""
        return self.kind, self.path, self.line


class Write(NamedTuple):
    """A range of a GM buffer, end exclusive, and the line that last wrote it."""

    start: int
    end: int
    line: Line


@dataclass(frozen=True)
class GmBuffer:
    """One allocation that was live during a kernel launch."""

    index: int
    """Counts the program's allocations from 0."""
    size: int
    element_type: str
    """What the kernel first accessed it as, such as "float" or "int32"; empty if it did not."""
    was_read: bool
    varied: bool
    """Whether the simulator filled it with seeded values."""
    digest_before: str
    digest_after: str
    """Of every byte, except that a buffer of over 1 GiB is known by its written bytes and their places."""
    before: bytes | None
    after: bytes | None
    """None for a buffer larger than `RunSettings.capture_bytes`."""
    writes: tuple[Write, ...]
    """In address order. Stores through a raw `__gm__` pointer change the bytes but are not listed."""
    internal: bool = False
    """Known to be a workspace or tiling data, so neither an input nor an output."""
    reach: int = 0
    """The end of the furthest access so far. Accesses through a raw pointer are not seen."""
    places: tuple[tuple[int, int], ...] = ()
    """In an excerpt, the ranges that were stored to. The size, contents and `writes` are of these alone, end to end."""

    @property
    def is_written_output(self) -> bool:
        """A workspace does not count."""
        return not self.internal and (bool(self.writes) or self.digest_before != self.digest_after)

    def last_writer(self, offset: int) -> Line | None:
        return next((write.line for write in self.writes if write.start <= offset < write.end), None)


class TensorUse(NamedTuple):
    """What a launch did with one of an operator's tensors."""

    buffer: int
    """Its `GmBuffer.index`."""
    reach: int
    """The end of the furthest access, in bytes. Accesses through a raw pointer are not seen."""
    unwritten: int = 0
    """How many elements of an output were never stored to."""
    first_unwritten: int = 0
    nearest_store: Line | None = None


class PassedArgument(NamedTuple):
    """An argument as a kernel got it."""

    type: str
    """Of a number, as `GmBuffer.element_type` names it. An enumeration counts as `bool`."""
    contents: bytes
    """Its own bytes, or those that it points to if they are few enough to be a structure."""
    buffer: int | None = None
    """The `GmBuffer.index` that it points into."""


class UbBuffer(NamedTuple):
    """One `InitBuffer` call: `buffers` buffers of `size` bytes each, after rounding."""

    line: Line
    buffers: int
    size: int


class Progress(NamedTuple):
    """How far an excerpt got."""

    core: int
    stored: int
    work: int
    ended: bool
    skipped: int
    """Passes of loops."""
    missed_an_end: bool
    """The work of some loop may have ended among those."""


@dataclass(frozen=True)
class KernelRun:
    """One kernel launch."""

    name: str
    cores: int
    complete: bool
    """False if a core deadlocked or was stopped early."""
    line_counts: Mapping[Line, int]
    """How many API operations each line ran, over all cores."""
    ub_bytes: int
    """The most that one core had allocated."""
    ub_buffers: tuple[UbBuffer, ...]
    """The `InitBuffer` calls of the core that allocated most, in order."""
    buffers: tuple[GmBuffer, ...]
    """Empty unless `RunSettings.capture_bytes` is set."""
    timing: LaunchTiming | None = None
    arguments: tuple[PassedArgument, ...] = ()
    """Empty unless `RunSettings.capture_bytes` is set."""
    shortened_a_copy: bool = False
    """A `DataCopy` dropped the elements after its last whole block."""
    progress: Progress | None = None
    """Of an excerpt that got as far as it was meant to."""


@dataclass(frozen=True)
class Run:
    status: Status
    reason: str = ""
    """One line; empty when the status is OK, unless the program or its checker reports a failure."""
    exit_code: int | None = None
    stdout: str = ""
    stderr: str = ""
    """The program's, or the compiler's if it did not build."""
    faults: tuple[Fault, ...] = ()
    kernels: tuple[KernelRun, ...] = ()
    files_read: frozenset[Path] = field(default_factory=frozenset)
    """The user's files that the build may have included."""
    peak_memory_bytes: int = 0
    target: Target | None = None
    """The chip that was simulated; None if nothing ran."""
    tensors: Mapping[str, TensorUse] = field(default_factory=dict)
    """What the launch did with each of an operator's tensors, by name."""
    stopped_at: Line | None = None
    """The last line that a kernel is known to have run before it crashed or hung."""
    depends_on_machine: bool = False
    """Another attempt might end differently, so neither the run nor a verdict that rests on it may be cached."""
    seconds: float = field(default=0.0, compare=False)
    """The wall time of the program and its scripts, without the build."""

    @property
    def caveats(self) -> list[str]:
        return [self.target.caveat] if self.target and self.target.caveat else []

    @property
    def is_complete(self) -> bool:
        return all(kernel.complete or kernel.progress for kernel in self.kernels)

    @property
    def was_cut_short(self) -> bool:
        """Whether the simulator stopped a core that had done nothing wrong."""
        return not self.faults and not self.is_complete

    @property
    def clean(self) -> bool:
        """Whether it ran to the end, reported success and had no fault."""
        return self.status is Status.OK and self.exit_code == 0 and not self.faults

    def has_only(self, *kinds: FaultKind) -> bool:
        """Whether it has no fault of another kind."""
        return all(fault.kind in kinds for fault in self.faults)

    @property
    def timings(self) -> list[LaunchTiming]:
        return [kernel.timing for kernel in self.kernels if kernel.timing is not None]
