"""Variables that can be rolled back, and the tree being built."""

from __future__ import annotations

from dataclasses import dataclass, field

from kernlint.analyzer.ascend.ir.events import Event, Op, Region
from kernlint.analyzer.ascend.ir.objects import Cell, ClassInstance, Held, Memory, Object, Ref
from kernlint.analyzer.ascend.ir.sightings import Sightings
from kernlint.analyzer.cpp.symbols import Symbols
from kernlint.analyzer.cpp.syntax import Node
from kernlint.analyzer.cpp.types import Type
from kernlint.analyzer.symbolic.arithmetic import CPP
from kernlint.analyzer.symbolic.values import FIRST_LOOP, Value, unknown

_MAX_ALTERNATIVES = 16


class OutOfBudget(Exception):
    """The trace has grown far past the size of its source."""


@dataclass(slots=True)
class Exit:
    """A jump out of a region, and the variables as they were then."""

    condition: Value
    changes: dict[Cell, Held]
    value: Held | None


@dataclass(slots=True)
class JumpTarget:
    """Where jumps arrive: the end of a call, or of a loop's pass."""

    region: Region
    mark: int
    exits: list[Exit] = field(default_factory=list)


@dataclass(slots=True)
class Frame:
    """What names mean at one place."""

    namespace: tuple[str, ...]
    names: dict[str, Cell | Type]
    this: Object | None = None
    classes: tuple[ClassInstance, ...] = ()
    returns: JumpTarget | None = None
    breaks: JumpTarget | None = None
    found: dict[Node, Cell] = field(default_factory=dict)
    """The constants that names have turned out to mean. Frames of one namespace, class and object share it."""


class TraceState:
    def __init__(self, symbols: Symbols) -> None:
        self.symbols = symbols
        self.frame = Frame((), {})
        self.region = Region(Node(symbols.outline.file, 0, 0))
        self.clock = 1
        self.deadline = 0
        self.op_count = 0
        self.buffers_placed = 0
        self.loop_traits = 0
        self.trail: list[tuple[Cell, Held, int]] = []
        """Each store: the cell, its earlier value, and when it had last been read."""
        self.regions: list[Region] = []
        self.owners: list[Object] = []
        """The objects that a member or a memory may refer back to."""
        self.sightings = Sightings()

    def release(self) -> None:
        """Takes the traces apart, so that they are freed without the garbage collector. The tracer is then spent."""
        for region in self.regions:
            region.release()
        for owner in self.owners:
            owner.fields.clear()
            owner.memory = None
        vars(self).clear()

    @property
    def next_loop_trait(self) -> int:
        return self.loop_traits + FIRST_LOOP

    def tick(self) -> None:
        self.clock += 1
        if self.clock > self.deadline:
            raise OutOfBudget

    def emit(self, event: Event) -> None:
        self.clock += 1
        event.parent, event.order = self.region, self.clock
        self.region.events.append(event)
        self.op_count += type(event) is Op

    def start_tree(self, root: Region) -> None:
        self.regions.append(root)
        self.region = root

    def enter(self, region: Region) -> None:
        self.clock += 1
        region.parent, region.order = self.region, self.clock
        self.region.events.append(region)
        self.regions.append(region)
        self.region = region

    def leave(self, keep: bool = True) -> None:
        assert self.region.parent is not None
        self.region = self.region.parent
        if not keep:
            self.region.events.pop()

    def store(self, cell: Cell, value: Held) -> None:
        self.trail.append((cell, cell.value, cell.last_read))
        cell.value = value

    def changes_since(self, mark: int, born_before: int) -> dict[Cell, Held]:
        if mark == len(self.trail):
            return {}
        return {cell: cell.value for cell, _, _ in self.trail[mark:] if cell.born < born_before}

    def undo(self, mark: int) -> None:
        trail = self.trail
        while len(trail) > mark:
            cell, value, last_read = trail.pop()
            cell.value, cell.last_read = value, last_read

    def join(self, condition: Value, then: dict[Cell, Held], otherwise: dict[Cell, Held]) -> dict[Cell, Held]:
        """The variables after either of two paths. Call it with both undone."""
        for cell in then.keys() ^ otherwise.keys():
            cell.last_read = self.clock
        return {
            cell: either(condition, then.get(cell, cell.value), otherwise.get(cell, cell.value))
            for cell in {**then, **otherwise}
        }

    def store_all(self, changes: dict[Cell, Held]) -> None:
        for cell, value in changes.items():
            self.store(cell, value)


def either(condition: Value, then: Held, otherwise: Held, node: Node | None = None) -> Held:
    if then is otherwise:
        return then
    if isinstance(then, Value) and isinstance(otherwise, Value):
        return CPP.select(condition, then, otherwise, node)
    if isinstance(then, Ref) and isinstance(otherwise, Ref):
        offset = CPP.select(condition, then.offset, otherwise.offset)
        return Ref(either_memory(then.memory, otherwise.memory), offset, then.element, then.is_pointer)
    for side in (then, otherwise):
        if isinstance(side, Object):
            side.escaped = True
    if isinstance(then, Object) and isinstance(otherwise, Object):
        made = Object(then.kind, then.name, then.type, then.born, then.node, classes=then.classes, escaped=True)
        made.picked_by = condition.traits | then.picked_by | otherwise.picked_by
        return made
    return unknown(node, traits=condition.traits)


def either_memory(first: Memory, second: Memory) -> Memory:
    if first is second:
        return first
    alternatives = tuple(dict.fromkeys(first.candidates + second.candidates))
    if len(alternatives) > _MAX_ALTERNATIVES:
        alternatives = ()
    return Memory(first.space or second.space, first.name, alternatives=alternatives)
