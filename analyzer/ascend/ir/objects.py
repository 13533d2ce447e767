"""What variables hold besides scalars: objects, and references into memory."""

from __future__ import annotations

from dataclasses import dataclass, field

from kernlint.analyzer.ascend.api import POSITION_SPACES, REGISTER_KINDS, UB_POSITIONS, OpKind
from kernlint.analyzer.cpp.declarations import Record
from kernlint.analyzer.cpp.syntax import Lambda, Node, Variable
from kernlint.analyzer.cpp.types import Type
from kernlint.analyzer.symbolic.values import Value


@dataclass(slots=True, eq=False, repr=False)
class Memory:
    """One allocation. Every `AllocTensor` and `DeQue` makes a new one; a `TBuf` and a GM pointer keep theirs."""

    space: str | None
    """`gm`, `ubuf`, one of `CUBE_SPACES`, `ssbuf`, `local` at a position that is not known, or None."""
    name: str
    owner: Object | None = None
    """The queue or `TBuf`. None for a parameter, and for anything whose origin is not known."""
    origin: OpKind | None = None
    """`ALLOC` or `DEQUEUE`, for a tensor that a queue gave."""
    alternatives: tuple[Memory, ...] = ()
    """What it may be, where that depends on the path taken."""
    is_workspace: bool = False
    """Whether it came from `GetUserWorkspace`."""
    is_placed: bool = False
    """Whether it is a tensor that was given its address. Offsets in it then count from the start of UB."""
    is_unset: bool = False
    """Whether it is a tensor that the trace saw declared, and that has not been given a buffer."""
    end: Value | None = None
    """For one that `is_placed`, the address after its last element."""

    def __repr__(self) -> str:
        return f"<{self.space} {self.name}>"

    @property
    def candidates(self) -> tuple[Memory, ...]:
        return self.alternatives or (self,)


@dataclass(slots=True, eq=False)
class Ref:
    """A tensor or a pointer."""

    memory: Memory
    offset: Value
    """In bytes. For an unbound `T` it is a multiple of the symbol `sizeof(T)`."""
    element: Type
    is_pointer: bool = False


@dataclass(slots=True, eq=False, repr=False)
class Cell:
    """A variable, member or array element. A reference shares its target's cell."""

    name: str
    type: Type
    value: Held
    born: int
    declaration: Variable | None = None
    last_read: int = 0

    def __repr__(self) -> str:
        return f"<variable {self.name}>"


@dataclass(slots=True, eq=False)
class ClassInstance:
    """A class with its template arguments, and the constants evaluated under them."""

    record: Record
    bindings: dict[str, Cell | Type]
    constants: dict[str, Cell] = field(default_factory=dict)


@dataclass(slots=True, eq=False, repr=False)
class Object:
    """Anything with an identity. A pointer to an object is the object."""

    kind: str
    """One of `api.OBJECT_KINDS`' values, `matmul`, `record`, `array`, `lambda`, or `unknown`."""
    name: str
    type: Type
    born: int
    node: Node | None = None
    """Its declaration."""
    parent: Object | None = None
    """The object or array that it is part of."""
    fields: dict[str, Cell] = field(default_factory=dict)
    classes: tuple[ClassInstance, ...] = ()
    """Its class, then its bases."""
    has_unseen_base: bool = False
    constructed: bool = False
    """Whether the trace saw it made. Otherwise its members start out unknown."""
    escaped: bool = False
    """Whether code that the model could not follow may have used it."""
    picked_by: int = 0
    """If it stands for one of several objects, the traits of the condition or index that says which."""
    memory: Memory | None = None
    closure: tuple[Lambda, dict[str, Cell | Type]] | None = None

    def __repr__(self) -> str:
        return f"<{self.kind} {self.name}>"

    @property
    def is_register(self) -> bool:
        return self.kind in REGISTER_KINDS

    @property
    def is_tracked(self) -> bool:
        """Whether the trace holds every use: it has not escaped, and is not one of an array."""
        return not self.escaped and (self.parent is None or (self.parent.kind != "array" and self.parent.is_tracked))

    @property
    def positions(self) -> tuple[str, ...]:
        """`("VECIN",)` for a `TQue` or `TBuf`, two for a `TQueBind`."""
        count = 2 if self.type.name == "TQueBind" else 1
        args = self.type.args[:count]
        return tuple(arg.bare.name if isinstance(arg, Value) else arg.name for arg in args) or ("VECCALC",)

    @property
    def in_ub(self) -> bool:
        return all(position in UB_POSITIONS or position == "GM" for position in self.positions)

    @property
    def space(self) -> str:
        """Where its buffers lie. One that leads from a position to another holds them where the vendor's does."""
        if self.in_ub:
            return "ubuf"
        spaces = [POSITION_SPACES.get(position, "local") for position in self.positions if position != "GM"]
        return "cc" if "cc" in spaces else spaces[-1]


Held = Value | Ref | Object
