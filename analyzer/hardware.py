"""Reads `hardware.json`: the pipes, memories and kinds of core of the Ascend chips, and each chip's sizes.

The analyzer and the simulator both take them from here, and `make generated` writes them into the runtime's headers.
The file is JSON because every start reads it, and Python takes longer to load its TOML parser than to parse it.
"""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import ClassVar, NamedTuple

_DATA = json.loads(Path(__file__).with_name("hardware.json").read_bytes())


class Pipe(str):
    """A queue of instructions that runs beside the others. There is one object for each, equal to its name."""

    S: ClassVar["Pipe"]
    V: ClassVar["Pipe"]
    MTE2: ClassVar["Pipe"]
    MTE3: ClassVar["Pipe"]

    code: int
    """The value of `PIPE_<name>`."""
    profiled_as: str


class Route(NamedTuple):
    """The way that a queue's buffers take between two positions."""

    source: str
    destination: str
    producer: str
    """The pipe that fills the buffers."""
    consumer: str
    queue: str = ""
    """The position with which a `TQue` names this route. A `TQueBind` names both ends."""


class CoreKind(NamedTuple):
    """A joint core, which the older chips have, holds both a cube unit and a vector unit."""

    constant: str
    """What `g_coreType` is compared with."""
    code: int
    pipes: Sequence[str]
    memories: Sequence[str]


class BufferPosition(NamedTuple):
    """A value of `TPosition`."""

    memory: str | None
    """Where it lies on the 910B and the 950. None if the vendor does not say."""
    aliases: Sequence[str] = ()


class Limits(NamedTuple):
    """What the 910B and the 950 have in common."""

    event_ids: int
    """For each pair of pipes."""
    pipe_buffers: int
    """In one `TPipe`."""
    default_pool_buffers: int
    """In a `TBufPool` that names no other number."""
    cross_core_flags: int
    cross_core_flag_count: int
    """How often a cross-core flag can be set before it is waited for."""
    copy_rows: int
    """The largest `blockCount`."""
    copy_row_bytes: int
    """The largest `blockLen` of `DataCopyExtParams`."""
    copy_ub_gap: int
    """In blocks."""
    copy_padding_bytes: int
    """On each side of a row."""
    cache_line_bytes: int
    """Of the data cache, through which a core's scalar unit reaches GM."""
    data_cache_bytes: int
    reserved_ub_bytes: int
    """UB goes on this far past what is safe. The vendor keeps that part, but a tensor can be placed there."""


class Chip(NamedTuple):
    architecture: int
    """`__NPU_ARCH__`."""
    series: str
    """What the host's platform query calls it."""
    reported_as: str
    """Its `SocVersion`. As in the toolkit, that of the 910_93 is the 910B's."""
    capacities_kib: Mapping[str, int]
    """Of each core's memories, and of the L2 cache that they share."""
    runs_as: str = ""
    """The chip whose model the simulator uses. Empty for one that only host code can be asked about."""
    product: str = ""
    """One of its products, as builds spell it."""
    cores: Mapping[str, int] = MappingProxyType({})
    """By kind."""
    safe_ub_kib: int = 0
    """UB without the scratch space of the vendor's APIs."""
    reserved_bytes: int = 0
    """The part of UB, and of L1, that the host's platform query leaves out."""
    mutex_ids: int = 0
    """Where there are any, each buffer of a queue takes one. Elsewhere queues use event IDs."""

    def capacity(self, memory: str) -> int:
        return self.capacities_kib[memory] * 1024

    @property
    def safe_ub_bytes(self) -> int:
        return self.safe_ub_kib * 1024


def _pipe(name: str, code: int, profiled_as: str) -> Pipe:
    pipe = Pipe(name)
    pipe.code, pipe.profiled_as = code, profiled_as
    setattr(Pipe, name, pipe)
    return pipe


PIPES: dict[str, Pipe] = {name: _pipe(name, **fields) for name, fields in _DATA["pipes"].items()}
ALL_PIPES_CODE: int = _DATA["all_pipes_code"]
ALIGNMENTS: dict[str, int] = {name: fields["alignment"] for name, fields in _DATA["memories"].items()}
"""In bytes, for each memory in the order of the vendor's `Hardware`."""
POSITIONS: dict[str, BufferPosition] = {name: BufferPosition(**fields) for name, fields in _DATA["positions"].items()}
"""In the order of the vendor's `TPosition`."""
ROUTES = tuple(Route(**fields) for fields in _DATA["routes"])
CORE_KINDS: dict[str, CoreKind] = {name: CoreKind(**fields) for name, fields in _DATA["core_kinds"].items()}
LIMITS = Limits(**_DATA["limits"])
CHIP_DATA: dict[str, Chip] = {name: Chip(**fields) for name, fields in _DATA["chips"].items()}


def positions_in(memory: str) -> frozenset[str]:
    """With their aliases."""
    places = ((name, place) for name, place in POSITIONS.items() if place.memory == memory)
    return frozenset(spelling for name, place in places for spelling in (name, *place.aliases))
