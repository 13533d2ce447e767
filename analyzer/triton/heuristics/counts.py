"""Which sizes change from call to call, and how large they get."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum

from kernlint.analyzer.symbolic.facts import Guessed
from kernlint.analyzer.triton.analyses.divisions import division_of
from kernlint.analyzer.triton.analyses.shapes import dimension, is_allocation, is_flat, is_piece, stride_of
from kernlint.analyzer.triton.api import ELEMENT_COUNTS
from kernlint.analyzer.triton.heuristics.names import FIXED_WORDS, STRIDES, names_a_model_constant, words
from kernlint.analyzer.triton.ir.values import COMPARISONS, TritonOp, TritonValue, inputs
from kernlint.analyzer.triton.launches import HostCode
from kernlint.analyzer.triton.model import JitFunction

_TOKEN_WORDS = frozenset({"token", "tokens", "ntokens", "seqlen", "seqlens"})
_BATCH_WORDS = frozenset({"batch", "batches", "bs", "bsz", "req", "reqs", "requests", "seqs", "sequences"})
_NOT_A_COUNT = frozenset({"id", "ids", "idx", "index", "indices", "cu", "offset", "per", "ptr", "is", "has", "use"})
_FIXED_LETTERS = frozenset("CDEHKVWcdehkvw")
_PER_SEQUENCE = frozenset({"cu", "lens", "seqlens"})
_OFFSET_TABLES = frozenset({"cu", "offsets", "indptr", "loc", "starts"})
_WEIGHTS = frozenset({"w", "W", "b", "B", "mat2"})
_ACTIVATIONS = frozenset({"hidden", "feature", "features"})
"""As a size each of these is fixed, but a tensor of that name has a row for each token."""
_SEQUENCE_AXES = frozenset({"T", "s", "seq"})
_RESHAPES = frozenset({"flatten", "ravel", "view", "reshape", "contiguous"})
_MAX_CALLER_DEPTH = 2


class CountKind(StrEnum):
    ELEMENTS = "an element count"
    ROWS = "a leading dimension"
    TOKENS = "a token count"
    BATCH = "a batch size"


_LARGE_BUT_ORDINARY = {CountKind.ELEMENTS: 2**27, CountKind.ROWS: 2**17, CountKind.TOKENS: 2**17, CountKind.BATCH: 1}
"""A token count covers the whole batch, so the batch size does not multiply it."""
_FLATTENED_BATCH = 2**13
_REQUESTS = frozenset({"cu", "lens", "seqlens", "req", "reqs", "requests", "seqs", "sequences"})
_VOCABULARY = 2**18
_SMALL_SIZE = 16


@dataclass(frozen=True)
class Count:
    """Where a varying size comes from."""

    kind: CountKind
    value: TritonValue


def _kind_named(name: str) -> CountKind | None:
    """The kind of count that a name announces."""
    parts = words(name)
    if parts & FIXED_WORDS or parts & _NOT_A_COUNT:
        return None
    if parts & _TOKEN_WORDS or (parts & {"seq", "sequence"} and parts & {"len", "length"}):
        return CountKind.TOKENS
    return CountKind.BATCH if parts & _BATCH_WORDS else None


def _is_whole_or_leading_shape(value: TritonValue) -> bool:
    """`x.shape` or `x.shape[:-1]`."""
    if value.op is TritonOp.ITEM and value.args[1].text == ":-1":
        value = value.args[0]
    return value.op is TritonOp.ATTRIBUTE and value.data == "shape"


def _as_guess(count: Count | None) -> Guessed[Count] | None:
    return None if count is None else Guessed(count, f"`{count.value.label}` changes from call to call")


def own_count(value: TritonValue) -> Guessed[Count] | None:
    """The count that a value is by itself, without arithmetic."""
    return _as_guess(_own_count(value))


def _own_count(value: TritonValue) -> Count | None:
    if value.op is TritonOp.CONST or value.name in _FIXED_LETTERS or names_a_model_constant(value.name):
        return None
    named = _kind_named(value.name)
    measured: CountKind | None = None
    tensor = value.args[0] if value.args else value
    if place := dimension(value):
        tensor, axis = place
        if axis == 0:
            has_rows = is_flat(tensor) or "total" in words(value.name) or value.name == "T"
            measured = CountKind.ROWS if has_rows and not _counts_sequences(value) else CountKind.BATCH
        else:
            measured = CountKind.TOKENS if value.name in _SEQUENCE_AXES else named
    elif value.callee in ELEMENT_COUNTS:
        measured = CountKind.ELEMENTS
    elif value.callee == "prod" and value.args and _is_whole_or_leading_shape(tensor):
        measured = CountKind.ELEMENTS if tensor.op is TritonOp.ATTRIBUTE else CountKind.ROWS
    elif (
        value.op is TritonOp.FLOOR_DIV
        and tensor.callee == "numel"
        and (width := dimension(value.args[1]))
        and width[1] == -1
    ):
        tensor, measured = width[0], CountKind.ROWS
    elif value.callee == "len" and _is_tensor(tensor):
        measured = CountKind.ROWS if is_flat(tensor) else CountKind.BATCH
    elif value.callee == "len" or (
        value.op is TritonOp.PARAM and not any(user.op is TritonOp.ATTRIBUTE for user in value.users)
    ):
        measured = named
    elif value.op is TritonOp.ATTRIBUTE and "config" not in value.label and tensor.name != "self":
        measured = _kind_named(value.data)
    if measured is None or is_piece(tensor) or (not named and _belongs_to_the_model(tensor, measured)):
        return None
    return Count(CountKind.BATCH if words(tensor.name) & _PER_SEQUENCE else named or measured, value)


def _counts_sequences(first: TritonValue) -> bool:
    """Whether a first dimension is named as a batch, or the second as a sequence."""
    seconds = (user for user in first.trace.values if dimension(user) and user.args[0].key == first.args[0].key)
    names = [second.name for second in seconds if second.args[1].number == 1]
    return first.name == "B" or any(
        name in ("T", "S", "L", "seq") or _kind_named(name) == CountKind.TOKENS for name in names
    )


def packed_sequences(value: TritonValue) -> Guessed[Count] | None:
    """One less than the length of a table of offsets, as in `len(cu_seqlens) - 1`."""
    if value.op is not TritonOp.SUB or value.args[1].number != 1:
        return None
    length = value.args[0]
    place = dimension(length)
    table = place[0] if place else length.args[0] if length.callee in ("len", *ELEMENT_COUNTS) and length.args else None
    return _as_guess(Count(CountKind.BATCH, value)) if table and words(table.label) & _OFFSET_TABLES else None


def _is_tensor(value: TritonValue) -> bool:
    """Whether the argument of `len` is a tensor, rather than a list or a shape."""
    if value.callee in _RESHAPES and value.args:
        return not names_a_model_constant(value.args[0].name)
    uses = (user.callee or user.data for user in value.users)
    return value.op is TritonOp.PARAM and any(use in ("()", "dtype", "device", "stride", "empty_like") for use in uses)


def _belongs_to_the_model(tensor: TritonValue, measured: CountKind) -> bool:
    is_matrix_operand = tensor.name in _WEIGHTS and (measured != CountKind.ELEMENTS or tensor.name.lower() != "b")
    return is_matrix_operand or bool((words(tensor.name) - _ACTIVATIONS) & FIXED_WORDS)


class VaryingCounts:
    """Which host values change from call to call. It follows them back through arithmetic and through callers."""

    def __init__(self, host: HostCode) -> None:
        self._host = host
        self._counts: dict[tuple[TritonValue, int], Count | None] = {}

    def count_in(self, value: TritonValue) -> Guessed[Count] | None:
        """The varying size that a value grows with; None if it seems fixed, capped or bucketed, or is unknown."""
        return _as_guess(self._count_in(value, 0))

    def passed_for(self, kernel: JitFunction, parameter: str) -> Guessed[Count] | None:
        """The same for a kernel's parameter, at the first launch where there is one."""
        return _as_guess(next(filter(None, (self._count_in(value, 0) for value in kernel.arguments(parameter))), None))

    def _count_in(self, value: TritonValue, depth: int) -> Count | None:
        if (value, depth) not in self._counts:
            self._counts[value, depth] = self._find_count(value, depth)
        return self._counts[value, depth]

    def _find_count(self, value: TritonValue, depth: int) -> Count | None:
        if value.op is TritonOp.PARAM and depth < _MAX_CALLER_DEPTH and (passed := self._host.passed_for(value)):
            if all(argument.op is TritonOp.CONST for argument in passed):
                return None
            if not names_a_model_constant(value.name) and (count := self._first(passed, depth + 1)):
                return count
        if count := _own_count(value):
            return count
        if division := division_of(value):
            return None if self._count_in(division[1], depth) else self._count_in(division[0], depth)
        if value.op is TritonOp.CHOICE:
            return None if is_cap(value) else self._first(list(value.args[1:]), depth)
        if value.op in (TritonOp.ADD, TritonOp.SUB, TritonOp.MUL) or value.callee in ("int", "maximum"):
            return self._first(list(value.args), depth)
        return None

    def _first(self, values: list[TritonValue], depth: int) -> Count | None:
        counts = [count for value in values if (count := self._count_in(value, depth))]
        return min(counts, key=lambda count: count.kind == CountKind.BATCH, default=None)


def is_cap(choice: TritonValue) -> bool:
    """`n if n < limit else limit`."""
    test, *arms = choice.args
    compared = {
        side.key
        for value in inputs(test)
        if value.op in COMPARISONS - {TritonOp.EQ, TritonOp.NE}
        for side in value.args
    }
    return any(arm.key in compared for arm in arms)


def is_fixed_constexpr(name: str) -> Guessed[bool]:
    return Guessed(names_a_model_constant(name) or name in ("C", "D", "H", "K"), f"`{name}` is a constant of the model")


def may_be_a_count(name: str) -> Guessed[bool]:
    is_other = "ptr" in words(name) or words(name) & STRIDES or names_a_model_constant(name)
    return Guessed(not is_other, f"`{name}` is a count")


def is_serving_count(name: str) -> Guessed[bool]:
    return Guessed(_kind_named(name) is not None, f"`{name}` counts tokens or requests")


def can_be_large(count: Count) -> Guessed[bool]:
    return Guessed(True, f"`{count.value.label}` can be that large")


def large_size(count: Count, on_ascend: bool) -> Guessed[int]:
    """What a count is on a large but ordinary input."""
    return Guessed(_large_size(count, on_ascend), f"`{count.value.label}` is of a usual size")


def _large_size(count: Count, on_ascend: bool) -> int:
    place = dimension(count.value)
    if place and count.kind == CountKind.ROWS and words(place[0].name) & {"ssm", "conv"}:
        # Recurrent state has a row for each request.
        return 1
    if count.kind == CountKind.ROWS and place and not is_flat(place[0]) and count.value.name != "T":
        return 1
    # By PyTorch's convention a leading `N` is the batch.
    is_batch = count.kind == CountKind.BATCH or (count.kind == CountKind.ROWS and place and count.value.name == "N")
    if count.kind == CountKind.ELEMENTS and count.value.args[0].op is TritonOp.ITEM:
        return _LARGE_BUT_ORDINARY[CountKind.ROWS]
    # Serving code flattens its requests, so the "batch" of a matrix may well be tokens.
    if is_batch and place and on_ascend and is_flat(place[0]):
        return 1 if (words(count.value.name) | words(place[0].name)) & _REQUESTS else _FLATTENED_BATCH
    return 1 if is_batch else _LARGE_BUT_ORDINARY[count.kind]


def small_size(value: TritonValue) -> Guessed[int]:
    return Guessed(_SMALL_SIZE, f"`{value.label}` is small")


def fixed_size(value: TritonValue) -> Guessed[int]:
    """What a size is that does not grow with the input."""
    return (
        Guessed(_VOCABULARY, f"`{value.name}` is a vocabulary") if "vocab" in words(value.name) else small_size(value)
    )


def is_the_workload(kernel: JitFunction, count: Count) -> Guessed[bool]:
    """Not the length of a flat table that sizes neither the grid nor a result, such as a list of stop tokens."""
    value = count.value
    place = dimension(value)
    table = place[0] if place else value.args[0] if value.callee == "len" and value.args else None
    is_work = table is None or count.kind != CountKind.ROWS or _kind_named(value.name) is not None
    for launch in kernel.launches if table else ():
        sizes = [launch.grid, *filter(is_allocation, launch.grid.trace.calls)]
        is_work |= launch.grid.trace is not value.trace or any(each is table for each in inputs(*sizes))
    axes = (place for each in value.trace.values if (place := dimension(each) or stride_of(each)))
    is_work |= any(tensor is table and axis != 0 for tensor, axis in axes)
    return Guessed(is_work, f"`{value.label}` changes from call to call")
