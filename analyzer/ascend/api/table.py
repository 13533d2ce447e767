"""Looks calls up by spelling, and derives the sets of names that are needed before a call has been traced."""

from collections.abc import Callable, Iterable

from kernlint.analyzer.ascend.api.control_calls import ATOMIC_UPDATE_FAMILIES, CONTROL_CALLS, METHODS
from kernlint.analyzer.ascend.api.cube_calls import CUBE_CALLS, MATMUL_METHODS
from kernlint.analyzer.ascend.api.entry import ApiCall, OpKind, Returns, Role, Trait
from kernlint.analyzer.ascend.api.register_calls import REGISTER_CALLS
from kernlint.analyzer.ascend.api.scalar_calls import SCALAR_CALLS
from kernlint.analyzer.ascend.api.simt_calls import SIMT_CALLS
from kernlint.analyzer.ascend.api.tensor_calls import TENSOR_CALLS

_FUNCTIONS = (*TENSOR_CALLS, *CONTROL_CALLS, *CUBE_CALLS, *SIMT_CALLS)
ENTRIES = (*_FUNCTIONS, *REGISTER_CALLS, *METHODS, *SCALAR_CALLS)
UNLISTED = ApiCall("")
"""The entry of every call that the table lacks. It has no traits."""
QUEUE_KINDS = (OpKind.ALLOC, OpKind.ENQUEUE, OpKind.DEQUEUE, OpKind.FREE)
SYNC_KINDS = (OpKind.SET_FLAG, OpKind.WAIT_FLAG, OpKind.BARRIER, OpKind.SYNC_CORES)
OPAQUE_KINDS = (OpKind.UNKNOWN, OpKind.CUBE, OpKind.MATMUL, OpKind.THREADS)
"""The operations of which it is not known where in their tensors they read and write, or when."""


def _by_spelling(entries: Iterable[ApiCall]) -> dict[str, ApiCall]:
    return {spelling: entry for entry in entries for spelling in entry.spellings}


def _is_store(entry: ApiCall) -> bool:
    return entry.operands[:1] == (Role.POINTER,)


# One name may be three calls, as `Max` is. The arguments decide which.
_CALLS = _by_spelling((*_FUNCTIONS, *METHODS))
_MATMUL_CALLS = _by_spelling(each for each in (*MATMUL_METHODS, *CUBE_CALLS) if each.kind is OpKind.MATMUL)
_SCALAR_CALLS = _by_spelling(SCALAR_CALLS)
_REGISTER_STORES = _by_spelling(filter(_is_store, REGISTER_CALLS))
_REGISTER_CALLS = _REGISTER_STORES | _by_spelling(entry for entry in REGISTER_CALLS if not _is_store(entry))


def call_named(spelling: str) -> ApiCall:
    """A tensor call, a control call or a method."""
    return _CALLS.get(spelling, UNLISTED)


def register_call_named(spelling: str, storing: bool = False) -> ApiCall:
    return (storing and _REGISTER_STORES.get(spelling)) or _REGISTER_CALLS.get(spelling, UNLISTED)


def matmul_call_named(spelling: str) -> ApiCall:
    return _MATMUL_CALLS.get(spelling, UNLISTED)


def scalar_call_named(spelling: str) -> ApiCall:
    return _SCALAR_CALLS.get(spelling, UNLISTED)


def spellings_where(test: Callable[[ApiCall], bool], entries: Iterable[ApiCall] = ENTRIES) -> frozenset[str]:
    return frozenset(spelling for entry in entries if test(entry) for spelling in entry.spellings)


def spellings_with(trait: Trait) -> frozenset[str]:
    """For code that reads text or syntax. In a trace, ask the operation: `op.has(trait)`."""
    return spellings_where(lambda entry: trait in entry.traits)


def is_builtin_atomic(spelling: str) -> bool:
    return Trait.ATOMIC_UPDATE in call_named(spelling).traits or spelling.startswith(ATOMIC_UPDATE_FAMILIES)


def _returning(result: Returns) -> frozenset[str]:
    return spellings_where(lambda entry: entry.returns is result, SCALAR_CALLS)


CORE_FUNCTIONS = _returning(Returns.CORE_INDEX)
TRANSPARENT_CALLS = _returning(Returns.FIRST_ARGUMENT)
IGNORED_CALLS = _returning(Returns.NOTHING)
VECTOR_FUNCTION_LAUNCHERS = spellings_with(Trait.LAUNCHES)
ALLOCATING_METHODS = spellings_where(lambda entry: entry.kind is OpKind.INIT_BUFFER, METHODS)
KNOWN_FUNCTIONS = frozenset().union(
    spellings_where(lambda entry: entry.kind not in (OpKind.UNKNOWN, OpKind.CUBE), (*_FUNCTIONS, *REGISTER_CALLS)),
    _SCALAR_CALLS.keys() - TRANSPARENT_CALLS - IGNORED_CALLS,
)
"""The names that are taken for the vendor's functions even without a namespace.

Those of the cube unit are not among them, since many a kernel has a `LoadData` or a `Fill` of its own.
"""
