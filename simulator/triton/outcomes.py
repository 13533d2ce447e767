"""What the confined worker is asked to do with a case, and what it answers."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING, Any, NamedTuple

from kernlint.launches.dtypes import load_into_numpy
from kernlint.launches.triton.cases import Argument
from kernlint.simulator.results import Fault, Line

if TYPE_CHECKING:
    from numpy.typing import NDArray


class Stage(StrEnum):
    """How far Triton's compiler takes each launch, for an sm_90 GPU."""

    NONE = "none"
    FRONT_END = "front-end"
    PTX = "ptx"


@dataclass(frozen=True)
class RunOptions:
    compiles: Stage = Stage.FRONT_END
    only_kernel: str = ""
    """If given, no other kernel is compiled, and no other's tuner makes trial runs."""
    traces_host: bool = False
    """Whether `Outcome.lines` also has the lines of the launcher's file that ran outside kernels."""
    executes: bool = True
    """If not, launches are only listed and compiled."""
    backward: bool = True
    """Whether an autograd function's backward pass follows its forward pass."""
    calls: int = 1
    """How often the launcher is called, on new inputs but with the module's state kept."""
    config: int = 0
    """Which configuration wins in each tuner, modulo their number."""
    benchmarks: bool = False
    """Whether a tuner really runs the kernel to time it, as it does on the first call for a key."""
    constants: Mapping[str, Mapping[str, Argument]] = field(default_factory=dict)
    """Replaces arguments, by kernel and parameter. A grid function sees the new values."""
    first_program: int = 0
    """Where program ids start on axis 0, to reach the far end of a huge grid."""
    is_reversed: bool = False
    """Programs run from the last to the first."""
    neutral_padding: frozenset[Line] = frozenset()
    """Reductions that leave their padded lanes out."""
    zeroes_empty: bool = False
    """Memory from `torch.empty` holds zeros, not garbage."""
    stops_at_fault: bool = False
    most_programs: int = 20_000
    """Of a longer grid only both ends run. Later launches then read what was never written, so they show no fault."""
    most_statements: float = math.inf
    """For a launch. The same holds for a grid that would take more, and a program is cut off there."""
    most_launches: float = math.inf
    reference: str = ""
    """`FILE:FUNCTION`, to fill `Outcome.expected`."""
    seconds: float = 20
    """Of CPU time."""


class Ending(StrEnum):
    RAN = "ran"
    """The launcher returned. There may be faults, or no launch."""
    REJECTED = "rejected"
    """It raised an exception, or an assertion in the kernel failed."""
    STOPPED = "stopped"
    """By a fault, such as a compile error."""
    NOT_RUN = "not run"
    """Something is missing here: a module, or a feature of the interpreter."""
    TOO_LONG = "too long"


class TensorData(NamedTuple):
    dtype: str
    shape: tuple[int, ...]
    data: bytes
    """The elements in row-major order, whatever the strides."""

    def array(self) -> NDArray[Any]:
        import numpy as np

        load_into_numpy(self.dtype)
        return np.frombuffer(self.data, np.dtype(self.dtype)).reshape(self.shape)


class PassedTensor(NamedTuple):
    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    storage: int
    """The same number for tensors that share memory, throughout a run."""
    source: str
    """The launcher's input whose memory this is, `empty` or `zeros` if it was so allocated in this call, or ``."""


@dataclass
class LaunchRecord:
    """One `kernel[grid](...)`."""

    kernel: str
    definition: Line
    site: Line
    grid: tuple[int, ...]
    arguments: dict[str, Any]
    """A `PassedTensor`, a number, None, a string, or a tuple of those. Constants from tuners are included."""
    cache_key: str
    """Launches with equal keys share a binary."""
    configs: int = 0
    """How many its tuner chooses from."""
    is_benchmark: bool = False
    is_compiled: bool = False
    compile_error: str = ""
    """A fault too, unless the device is not a GPU, or the kernel needs what this Triton lacks."""
    ptx: str = ""
    programs_run: int = 0


class Suspicion(NamedTuple):
    """It is a fault if the results change in a second run, which removes the cause."""

    fault: Fault
    tensor: str = ""


@dataclass
class Outcome:
    ending: Ending = Ending.RAN
    reason: str = ""
    tensors: dict[str, TensorData] = field(default_factory=dict)
    """At the end: inputs by name, `return`, `return[1]`, `x.grad`, and `global NAME`. None is over 256 MiB."""
    expected: dict[str, TensorData] = field(default_factory=dict)
    """What the reference returned: by position, as `0`, `1`, or by name."""
    reference_error: str = ""
    launches: list[LaunchRecord] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)
    suspicions: list[Suspicion] = field(default_factory=list)
    lines: set[Line] = field(default_factory=set)
    """The first lines of the statements that ran in jit functions."""
    functions: set[tuple[str, str]] = field(default_factory=set)
    """The file and name of each jit function that ran."""
    wrapped: dict[Line, int] = field(default_factory=dict)
    """How many operations on signed integers of up to 32 bits overflowed."""
    outside: dict[tuple[Line, str, str], int] = field(default_factory=dict)
    """How many elements were out of bounds, by line, kernel parameter, and `load` or `store`. Such loads give 0."""
    reach: dict[str, int] = field(default_factory=dict)
    """For each input that a kernel accessed, the end of the furthest access, in elements."""
    writers: dict[str, Line] = field(default_factory=dict)
    """The last store to each of `tensors`."""
    strides_read: set[str] = field(default_factory=set)
    """The inputs whose strides the launcher asked for."""
    is_complete: bool = True
    """Whether every program of every launch ran."""
    is_random: bool = False
    """Whether a kernel drew random numbers."""
    uses_atomics: bool = False
    notes: list[str] = field(default_factory=list)
    files: set[str] = field(default_factory=set)
    """The project's modules that were loaded."""

    @property
    def is_clean(self) -> bool:
        return self.ending is Ending.RAN and not self.faults

    def ran(self, kernel: str) -> bool:
        return any(name == kernel for _, name in self.functions)
