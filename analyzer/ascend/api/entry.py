"""What an entry of the API table can say about a call."""

from collections.abc import Mapping
from enum import StrEnum, auto
from functools import cache
from types import MappingProxyType
from typing import NamedTuple

from kernlint.analyzer.ascend.api.conversions import ConversionsByArchitecture
from kernlint.analyzer.ascend.api.element_types import DOCUMENTED, TypesByArchitecture
from kernlint.analyzer.ascend.api.limits import Limit, LimitsByArchitecture
from kernlint.analyzer.hardware import Pipe
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.scalars import ScalarType
from kernlint.analyzer.targets import Target


class OpKind(StrEnum):
    """What an operation does."""

    INIT_BUFFER = "init-buffer"
    RESET = "reset"
    ALLOC = "alloc"
    ENQUEUE = "enqueue"
    DEQUEUE = "dequeue"
    FREE = "free"
    GET = "get"
    BIND = "bind"
    """`SetGlobalBuffer`."""
    LOAD = "load"
    STORE = "store"
    COMPUTE = "compute"
    """A tensor-level vector call, or a copy within UB."""
    REGISTER = "register"
    GET_VALUE = "get-value"
    SET_VALUE = "set-value"
    SET_FLAG = "set-flag"
    WAIT_FLAG = "wait-flag"
    BARRIER = "barrier"
    SYNC_CORES = "sync-cores"
    CUBE = "cube"
    """A call that computes in a cube core's memories, or copies to or from them."""
    MATMUL = "matmul"
    """A method of a `Matmul` object, or the macro that registers one."""
    THREADS = "threads"
    """The start of a SIMT function, which runs on the vector pipe."""
    OTHER = "other"
    """A vendor call that touches no tensor: event ids, atomic and mask modes."""
    UNKNOWN = "unknown"
    """A call or macro that the model could not follow. It may do anything to its arguments."""


class Role(StrEnum):
    """What a call does with one of its arguments."""

    DESTINATION = "dst"
    """A tensor or register that is written."""
    UPDATED = "dst+"
    """A destination that is read first."""
    SOURCE = "src"
    SCRATCH = "scratch"
    """A tensor whose contents mean nothing before the call or after it."""
    POINTER = "pointer"
    """Where in UB a register is loaded from or stored to."""
    CARRY = "carry"
    """The register in which an unaligned load or store keeps the bytes that are left over."""
    MASK = "mask"
    SCALAR = "scalar"
    SCALAR_RESULT = "scalar-result"
    COUNT = "count"
    """A number of elements."""
    OTHER = "other"
    """A mode, a number of repeats, or a structure of parameters."""


class MemoryExtent(StrEnum):
    """How much memory a call touches."""

    UNKNOWN = auto()
    COUNT = auto()
    """In its short form, it writes one element for each that its last argument counts."""
    BLOCKS = auto()
    """Rows of whole 32-byte blocks. A length in elements is rounded down."""
    BYTES = auto()
    """Rows of any number of bytes."""
    REGISTER = auto()
    """At most a register's worth, at the pointer."""
    STREAM = auto()
    """The next bytes of a run that need not be aligned. The call moves the pointer on, unless told not to."""
    INDEXED = auto()
    """Wherever a register of indices points."""


class Masking(StrEnum):
    """How a call's lanes are masked, and what becomes of the destination's other lanes."""

    NONE = auto()
    PER_REPEAT = auto()
    """A tensor call with a long form, in which one mask applies to every repeat."""
    ZEROING = auto()
    ZEROING_OR_MERGING = auto()
    """They are kept if the call names `MaskMergeMode::MERGING`."""
    MERGING = auto()


class Returns(StrEnum):
    """The results that the model knows something about."""

    UNKNOWN = auto()
    MASK = "mask"
    ADDRESS_REGISTER = "address"
    POINTER = auto()
    """The address of the tensor that it is called on."""
    SAME_MEMORY = auto()
    """That tensor with another element type."""
    METADATA = auto()
    """It only reads or sets what a tensor says about itself."""
    PIPE = auto()
    WORKSPACE = auto()
    CORE_INDEX = auto()
    CORE_COUNT = auto()
    PURE = auto()
    """The same value for the same arguments."""
    FIRST_ARGUMENT = auto()
    NOTHING = auto()
    """A macro or debugging aid that the model skips."""


class Combine(StrEnum):
    """How partial results are put together. The value is the call that does it."""

    ADD = "Add"
    MAX = "Max"
    MIN = "Min"


class Trait(StrEnum):
    """What rules and fixers ask about a call, in place of its name."""

    # Arithmetic
    ACCUMULATES = auto()
    """Given its destination as a source, it builds up a result over the passes of a loop."""
    ADDS = auto()
    """It can form a sum, whose low bits depend on the order of the terms."""
    BASIC_ARITHMETIC = auto()
    """A common element-wise tensor call, which a vector function can do in registers."""
    BITWISE = auto()
    """Each bit of the result comes from the same bit of each source."""
    CONVERTS = auto()
    ROUNDS = auto()
    """To whole numbers of the same type."""
    FILLS = auto()
    """It writes one value everywhere."""
    PASSES_ON = auto()
    """Each lane of the result is the same lane of a source."""
    REDUCES = auto()
    REDUCES_ALL_LANES = auto()
    """To one value, and not to one for each block."""

    # Memory
    ALIGNED = auto()
    """Its operands in UB must start at a multiple of 32 bytes, unless a mode lifts that."""
    COPIES = auto()
    """Its kind and pipe depend on where its operands lie. The entry's are those of a copy within UB."""
    SPREADS = auto()
    """It fills a block with each element."""
    GATHERS = auto()
    """It may read its first source anywhere."""
    SCATTERS = auto()
    """It may write its destination anywhere."""
    WRITES_BITS = auto()
    """One for each element."""
    SMALL_SCRATCH = auto()
    """Without a scratch tensor it takes what UB has left, and works in pieces as small as that requires."""
    LARGE_SCRATCH = auto()
    """Without a scratch tensor it takes what UB has left, and may need much of it."""
    PLACES_IN_UB = auto()
    """It gives out UB that no `InitBuffer` allocates."""
    FILLS_GM = auto()
    """It fills GM through what UB has left."""
    MAKES_POOL = auto()
    READS_SIZE = auto()
    READS_TENSOR_LIST = auto()
    PRIMES_STREAM = auto()
    """It only fills the carry register for the unaligned loads that follow."""

    # Masks
    COUNTS_DOWN = auto()
    """It makes a mask from a count, and takes a register's worth of lanes off that count."""
    FIXED_MASK = auto()
    """It makes a mask from a pattern among its template arguments."""

    # Ordering and modes
    BARRIER = auto()
    MEMORY_BARRIER = auto()
    """It orders the accesses to UB within a vector function."""
    VECTOR_ONLY = auto()
    """Other tensor calls are routines that, on some chip, use the scalar pipe and synchronise with it."""
    ATOMIC_MODE = auto()
    """It changes whether or how stores to GM are atomic."""
    ATOMICS_ON = auto()
    ATOMICS_OFF = auto()
    ATOMIC_UPDATE = auto()
    """The scalar unit reads, changes and writes a word in one step."""
    SETS_MASK = auto()
    COUNTER_MASK_ON = auto()
    COUNTER_MASK_OFF = auto()
    RESERVES_EVENT = auto()
    """It takes an event ID away from the queues."""
    JOINS_CORES = auto()
    """It waits for all vector cores, and for the cube cores too if its first template argument is false."""
    RAISES_CORE_FLAG = auto()
    AWAITS_CORE_FLAG = auto()
    COPY_MODE = auto()
    """It changes what later copies do."""
    FLUSHES_CACHE = auto()
    AWAITS_VECTOR_UNIT = auto()
    """The scalar unit reads what a vector function has left in a special register."""
    TAKES_UNIT_FLAG = auto()
    """With one in its parameters, the hardware orders it against `Fixpipe` without an event."""
    RUNS_MATMUL = auto()
    """It starts a `Matmul` object's work or waits for it, with events of its own."""

    # Vector functions
    LAUNCHES = auto()
    """It runs the function that its first template argument names."""
    OUTSIDE_VECTOR_FUNCTIONS = auto()
    """The vendor's compiler rejects it inside one."""
    FOUND_BY_ARGUMENTS = auto()
    """Only the register API declares it, so without a namespace it is found through its arguments."""
    NO_INSTRUCTION = auto()
    """It only names a value, and is not run as an operation of its own."""
    SINGLE_ISSUE = auto()
    HALF_RATE_ON_INTEGERS = auto()


class IntegerFormula(NamedTuple):
    """What a function of two integers computes."""

    op: Opcode
    aligns: bool = False
    """Whether it multiplies the quotient by the divisor again."""
    type: ScalarType | None = None
    """That of its parameters. None for a template."""


class ApiCall(NamedTuple):
    """All that is known about one function, method or macro."""

    name: str
    kind: OpKind = OpKind.UNKNOWN
    """`UNKNOWN` if it leaves no operation that the model understands."""
    operands: tuple[Role, ...] = ()
    """The first arguments of its usual form."""
    traits: frozenset[Trait] = frozenset()
    aliases: tuple[str, ...] = ()
    """Its old names, and other spellings."""
    implied_modes: Mapping[str, str] = MappingProxyType({})
    """For an alias that says in its name what is now a template argument: `ReduceSum` is `Reduce<SUM>`."""
    pipe: Pipe | None = None
    extent: MemoryExtent = MemoryExtent.UNKNOWN
    masking: Masking = Masking.NONE
    types: TypesByArchitecture = MappingProxyType({})
    """The element types that its first source may have in any of its forms, or its destination if it has no source."""
    returns: Returns = Returns.UNKNOWN
    constant: int | None = None
    formula: IntegerFormula | None = None
    combines: Combine | None = None
    vector_form: str = ""
    """The call that takes a register in place of its scalar."""
    fused_form: str = ""
    """The call that also adds the product to the destination."""
    slots: int = 1
    """The cycles for which a register call holds one of the 950's execute slots."""
    latency: int = 0
    """For one that `combines`, the cycles until an instruction that needs its result can start."""
    conversions: ConversionsByArchitecture = MappingProxyType({})
    """If its destination's type may differ from its source's, the pairs that it takes."""
    limits: LimitsByArchitecture = MappingProxyType({})

    @property
    def spellings(self) -> tuple[str, ...]:
        return (self.name, *self.aliases, *self.implied_modes)

    @property
    def destinations(self) -> int:
        """How many of its first arguments it writes. Every vector call has at least one."""
        return self.operands.count(Role.DESTINATION) or 1

    @property
    def operation(self) -> Combine | None:
        """What it `combines` with, if that is all it does: `Add` has one, and `MulAddDst` has none."""
        return self.combines if self.combines == self.name else None

    def accepts(self, target: Target | None, element: str) -> bool | None:
        """Whether a chip has this call for an element type. None if the documents do not say, as for a `T`."""
        accepted = self.types.get(target.architecture) if target else None
        if accepted is None or (accepted and element not in DOCUMENTED):
            return None
        return element in accepted

    def demands(self, target: Target, limit: Limit) -> bool:
        return limit in self.limits.get(target.architecture, Limit.NONE)

    def round_modes(self, target: Target, source: str, destination: str) -> frozenset[str] | None:
        """Those with which a chip converts one type to another: empty if it cannot, None if that is not known."""
        pairs = self.conversions.get(target.architecture)
        if pairs is None or not DOCUMENTED.issuperset((source, destination)):
            return None
        return pairs.get((source, destination), frozenset())


@cache
def roles(words: str) -> tuple[Role, ...]:
    return tuple(map(Role, words.split()))
