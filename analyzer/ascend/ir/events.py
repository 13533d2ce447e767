"""A kernel's execution tree: its operations inside loops, branches and followed calls."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from kernlint.analyzer.ascend.api import (
    ApiCall,
    Masking,
    MemoryExtent,
    OpKind,
    Role,
    Trait,
    call_named,
    matmul_call_named,
    register_call_named,
)
from kernlint.analyzer.ascend.ir.cores import ANY_CORE, Cores, cores_passing
from kernlint.analyzer.ascend.ir.objects import Cell, Held, Memory, Object, Ref
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.declarations import Function
from kernlint.analyzer.cpp.types import Type
from kernlint.analyzer.hardware import PIPES, Pipe
from kernlint.analyzer.source import Span
from kernlint.analyzer.symbolic.normal_form import Atom, polynomial_of, slope
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.polynomials import Polynomial
from kernlint.analyzer.symbolic.scalars import BOOL
from kernlint.analyzer.symbolic.values import Carried, Value


@dataclass(slots=True)
class _Surroundings:
    """Worked out once for a region, and shared by all its events."""

    regions: tuple[Region, ...]
    loops: list[Loop]
    guards: list[Arm]
    call: Call | None
    vector_region: Region | None
    cores: Cores


_NOWHERE = _Surroundings((), [], [], None, None, ANY_CORE)


class Event:
    """Something that happens at `node`. A function that is called twice gives its events twice."""

    __slots__ = ("node", "order", "parent")

    def __init__(self, node: syntax.Node) -> None:
        self.node = node
        self.parent: Region | None = None
        self.order = 0
        """Grows in program order."""

    def __repr__(self) -> str:
        return f"{type(self).__name__}{self.span!r}"

    @property
    def span(self) -> Span:
        return self.node.span

    @property
    def _around(self) -> _Surroundings:
        parent = self.parent
        return _NOWHERE if parent is None else parent.inside or parent.describe_inside()

    def ancestors(self) -> Iterator[Region]:
        """Innermost first."""
        return iter(self._around.regions)

    def is_inside(self, region: Region) -> bool:
        parent = self.parent
        return parent is not None and region in (parent.inside or parent.describe_inside()).regions

    @property
    def loops(self) -> list[Loop]:
        """The loops around it, through calls, innermost first."""
        parent = self.parent
        return [] if parent is None else (parent.inside or parent.describe_inside()).loops

    @property
    def guards(self) -> list[Arm]:
        """The undecided branch arms around it, innermost first. Earlier `Jump`s may skip it too."""
        return self._around.guards

    @property
    def may_be_left_out(self) -> bool:
        """Whether an `#if` or `if constexpr` that the model cannot decide may keep it from being compiled."""
        return any(isinstance(region, Branch) and region.is_compile_time for region in self.ancestors())

    @property
    def call(self) -> Call | None:
        """The call of the function that it is written in."""
        return self._around.call

    @property
    def vector_region(self) -> Region | None:
        """The `__VEC_SCOPE__` block or `__simd_vf__` call around it."""
        return self._around.vector_region

    @property
    def cores(self) -> Cores:
        """The kinds of core that the arms around it let through. Earlier `Jump`s may keep out more."""
        return self._around.cores

    def span_in(self, path: Path) -> Span | None:
        """Its own span if it lies in that file, or else the span of the nearest call there that leads to it."""
        events = (self, *(region for region in self.ancestors() if isinstance(region, Call)))
        return next((event.span for event in events if event.node.file.source.path == path), None)

    def span_of_fault(self, path: Path, *context: Event) -> Span | None:
        """Like `span_in`, but None if the whole fault lies in one call into a header: that header reports it."""
        span = self.span_in(path)
        is_self_contained = self.span.path != path and all(other.span_in(path) == span for other in context)
        return None if is_self_contained else span


class Region(Event):
    """Events in order. A plain `Region` is the root, a `__VEC_SCOPE__` block, or `do … while (0)`."""

    __slots__ = ("_all", "_ops", "events", "inside", "is_vector")

    def __init__(self, node: syntax.Node, is_vector: bool = False) -> None:
        self.node, self.parent, self.order = node, None, 0
        self.events: list[Event] = []
        self.is_vector = is_vector
        self.inside: _Surroundings | None = None
        self._all: list[Event] | None = None
        self._ops: list[Op] | None = None

    def release(self) -> None:
        """Lets go of what is inside, all of which refers back to this region."""
        self.events.clear()
        self.inside = self._all = self._ops = None

    def describe_inside(self) -> _Surroundings:
        around = self._around
        self.inside = _Surroundings(
            (self, *around.regions),
            [self, *around.loops] if isinstance(self, Loop) else around.loops,
            [self, *around.guards] if isinstance(self, Arm) else around.guards,
            self if isinstance(self, Call) else around.call,
            self if self.is_vector else around.vector_region,
            around.cores & cores_passing(self.condition, self.taken) if isinstance(self, Arm) else around.cores,
        )
        return self.inside

    def walk(self) -> Iterator[Event]:
        """Everything inside, in program order. The answer is kept, so ask only once the region is traced."""
        if self._all is None:
            self._all = []
            _gather(self, self._all)
        return iter(self._all)

    def ops(self, *kinds: OpKind) -> list[Op]:
        if self._ops is None:
            self._ops = [event for event in self.walk() if type(event) is Op]
        if len(kinds) == 1:
            (kind,) = kinds
            return [op for op in self._ops if op.kind is kind]
        wanted = frozenset(kinds)
        return [op for op in self._ops if op.kind in wanted] if kinds else self._ops.copy()


def _gather(region: Region, found: list[Event]) -> None:
    for event in region.events:
        found.append(event)
        if type(event) is not Op and isinstance(event, Region):
            _gather(event, found)


class Call(Region):
    """A followed call. `function` is None for a macro or lambda."""

    __slots__ = ("bindings", "certain", "function", "this")

    def __init__(self, node: syntax.Node, function: Function | None, this: Object | None, is_vector: bool) -> None:
        super().__init__(node, is_vector)
        self.function = function
        self.this = this
        self.bindings: dict[str, Held | Type] = {}
        """Parameters and template parameters, as they were on entry."""
        self.certain = True
        """False if another overload or specialisation fitted as well."""


class Arm(Region):
    """The events that run when `condition` is `taken`."""

    __slots__ = ("condition", "constraints", "taken")

    def __init__(self, node: syntax.Node, condition: Value, taken: bool) -> None:
        super().__init__(node)
        self.condition = condition
        self.taken = taken
        self.constraints: Any = None
        """A cache that belongs to `conditions.Guards`."""


class Branch(Region):
    """A condition that the model cannot decide. Its events are its two arms; a decided one leaves no trace."""

    __slots__ = ("condition",)

    def __init__(self, node: syntax.Node, condition: Value) -> None:
        super().__init__(node)
        self.condition = condition

    @property
    def is_compile_time(self) -> bool:
        return isinstance(self.node, syntax.If) and self.node.kind in ("constexpr", "directive")


class Loop(Region):
    """A loop, with one symbolic pass as its events."""

    node: syntax.LoopStmt

    def __init__(self, node: syntax.LoopStmt, iteration: Value) -> None:
        super().__init__(node)
        self.iteration = iteration
        """0 in the first pass, 1 in the second, and so on."""
        self.condition: Value | None = None
        self.carried: dict[Cell, Carried] = {}
        """Scalars, and offsets of pointers, that one pass hands to the next."""
        self.following: dict[Carried, Value] = {}
        """What each of those is at the end of a pass."""
        self.carried_memories: dict[Memory, tuple[Memory, Memory]] = {}
        """For a tensor that passes give another buffer: what it is before the loop, and at the end of a pass."""
        self.counter: Carried | None = None
        self.trips: Value | None = None
        """The number of passes, unless a jump ends the loop early. Known if a counter steps evenly to a fixed bound."""

    @property
    def header(self) -> Span:
        return self.node.header

    @cached_property
    def most_trips(self) -> int | None:
        """The trip count if it is constant, or its limit if it is a remainder such as `n % k` or `n - n / k * k`."""
        if self.trips is None or self.trips.bare.type is BOOL:
            return None if self.trips is None else 1
        trips = polynomial_of(self.trips)
        for atom in trips.atoms():
            if atom.op in (Opcode.DIV, Opcode.MOD) and len(atom.operands) == 2:
                (total, unit), whole = atom.operands, Polynomial.of(atom)
                if unit.constant and trips == (whole if atom.op is Opcode.MOD else total - whole * unit):
                    return unit.constant - 1
                rounded_up = (trips + whole).atom
                if rounded_up and rounded_up.op is Opcode.CEIL_DIV and rounded_up.operands == atom.operands:
                    return 1
        return trips.constant

    @property
    def may_repeat(self) -> bool:
        return self.most_trips is None or self.most_trips > 1

    @property
    def jumps(self) -> list[Jump]:
        """The jumps that cut a pass short."""
        inside = (event for event in self.walk() if isinstance(event, Jump))
        return [jump for jump in inside if jump.target is None or not jump.target.is_inside(self)]

    def changes(self, value: Value) -> bool:
        """Whether a value computed inside this loop may differ between passes."""
        return bool(value.traits & self.iteration.traits)

    def stride(self, value: Value) -> Polynomial[Atom] | None:
        """How much a value computed inside this loop grows with each pass; None if not evenly."""
        return slope(polynomial_of(value), self.iteration)


class Jump(Event):
    """`return`, `break`, `continue` or `goto`. `target` is the call or loop that it leaves."""

    __slots__ = ("target",)
    node: syntax.JumpStmt

    def __init__(self, node: syntax.JumpStmt, target: Region | None) -> None:
        super().__init__(node)
        self.target = target


@dataclass(slots=True)
class Copy:
    """The shape of a copy between GM and UB, in bytes. Gaps run from the end of one row to the start of the next."""

    gm: Ref
    ub: Ref
    rows: Value
    row_bytes: Value
    gm_gap: Value
    ub_gap: Value
    count: Value | None = None
    """The element count of `DataCopy(dst, src, count)`, whose length rounds down to 32 bytes."""
    padding: dict[str, Value] = field(default_factory=dict)


@lru_cache(maxsize=256)
def _event_pipes(name: str) -> tuple[str, str] | None:
    pipes = name.replace("PIPE_", "").split("_")
    return (pipes[0], pipes[1]) if len(pipes) == 2 and pipes[0] in PIPES and pipes[1] in PIPES else None


class Op(Event):
    """One call of the vendor's API, or a scalar access to memory."""

    __slots__ = (
        "args", "cells", "copy", "kind", "mask", "name", "pipe", "reads", "receiver", "result", "sources", "spelling",
        "targets", "template_args", "writes",
    )  # fmt: skip

    def __init__(self, node: syntax.Node, kind: OpKind, name: str, args: tuple[Held, ...] = ()) -> None:
        self.node, self.parent, self.order = node, None, 0
        self.kind = kind
        self.name = name
        """For a register call, its current name in place of an old one."""
        self.spelling = name
        """As written."""
        self.args = args
        self.cells: tuple[Cell | None, ...] = ()
        """For each argument, the variable that it names."""
        self.template_args: tuple[Type | Value, ...] = ()
        self.receiver: Held | None = None
        self.result: Held | None = None
        self.pipe: Pipe | None = None
        self.reads: tuple[Ref, ...] = ()
        self.writes: tuple[Ref, ...] = ()
        self.sources: tuple[Object, ...] = ()
        """Registers read, the mask included."""
        self.targets: tuple[Object, ...] = ()
        """Registers written."""
        self.mask: Object | None = None
        self.copy: Copy | None = None
        """None for a copy whose form is not modelled."""

    @property
    def api(self) -> ApiCall:
        """Its entry in the API table."""
        if self.kind is OpKind.REGISTER:
            return register_call_named(self.name)
        return matmul_call_named(self.name) if self.kind is OpKind.MATMUL else call_named(self.name)

    def has(self, trait: Trait) -> bool:
        return trait in self.api.traits

    @property
    def inputs(self) -> tuple[Ref, ...]:
        """What it reads, without its scratch tensor, which follows the sources."""
        roles = self.api.operands
        return self.reads[: roles.count(Role.SOURCE)] if Role.SCRATCH in roles else self.reads

    @property
    def element_count(self) -> Value | None:
        """How many elements a tensor call writes, if it is in the short form whose last argument says so."""
        is_short = self.kind is OpKind.COMPUTE and self.api.extent is MemoryExtent.COUNT and len(self.args) <= 4
        return self.args[-1] if is_short and isinstance(self.args[-1], Value) else None

    @property
    def is_lanewise(self) -> bool:
        """Whether each element that a tensor call writes comes from the same element of each source."""
        call = self.api
        if self.kind is not OpKind.COMPUTE or Trait.SMALL_SCRATCH in call.traits:
            return self.kind is OpKind.COMPUTE
        is_counted = call.masking is Masking.PER_REPEAT and call.operands[-1:] == (Role.COUNT,)
        is_plain = Trait.VECTOR_ONLY in call.traits and call.traits.isdisjoint((Trait.REDUCES, Trait.GATHERS))
        return is_plain and (is_counted or (Trait.COPIES in call.traits and isinstance(self.args[-1], Value)))

    @property
    def is_old_style_transfer(self) -> bool:
        """Whether it loads or stores a register under one of the `DataCopy…` names."""
        return self.spelling != self.name and Role.POINTER in self.api.operands

    @property
    def modes(self) -> list[str]:
        """The names among its template arguments: `MERGING`, `MTE2_V`, `PIPE_ALL`, `SUM`, `float`."""
        args = self.template_args
        return [arg.bare.name if isinstance(arg, Value) else arg.name for arg in args] if args else []

    @property
    def event(self) -> tuple[str, str] | None:
        """A flag's source and destination pipes, such as `("MTE2", "V")`."""
        names = self.modes[:1] or [arg.bare.name for arg in self.args[:2] if isinstance(arg, Value)]
        return _event_pipes("_".join(names))

    @property
    def barrier_pipe(self) -> str | None:
        """`ALL`, `V`, `MTE2` and so on."""
        names = self.modes[:1] or [arg.bare.name for arg in self.args[:1] if isinstance(arg, Value)]
        pipe = names[0].removeprefix("PIPE_") if names and names[0].startswith("PIPE_") else None
        return pipe if pipe == "ALL" or pipe in PIPES else None

    def argument(self, index: int) -> syntax.Node:
        """An argument as written; the whole operation if it has none there."""
        return (
            self.node.args[index]
            if isinstance(self.node, syntax.CallExpr) and index < len(self.node.args)
            else self.node
        )
