"""Expressions over whole tensors, built only of calls that the chips have and that give the scalar code's bits."""

from __future__ import annotations

from collections.abc import Sequence
from math import copysign, isfinite

from kernlint.analyzer.ascend.api import BLOCK_BYTES, NO_ROUNDING, TO_NEAREST, call_named
from kernlint.analyzer.ascend.api.scalar_forms import OPERATOR_FORMS
from kernlint.analyzer.symbolic.opcodes import MIRRORED, SHIFTS, Opcode
from kernlint.analyzer.symbolic.scalars import (
    BFLOAT16,
    BOOL,
    FLOAT,
    HALF,
    INT8,
    INT16,
    INT32,
    UINT8,
    UINT32,
    ScalarType,
)
from kernlint.analyzer.targets import ASCEND910B, Target
from kernlint.fixers.ascend.elements.lanes import (
    BITS,
    HOLDS,
    OFFSETS,
    Elements,
    Lanes,
    Scalar,
    Step,
    Widened,
    is_exact,
    narrowed,
    number,
)
from kernlint.fixers.ascend.elements.spelling import converted
from kernlint.fixers.ascend.writing import operand
from kernlint.fixers.registry import Refusal

_WHOLE_IN_A_FLOAT = 1 << 24
_POWERS_OF_TWO = frozenset(2.0**exponent for exponent in range(-6, 7))
_MODULAR = (Opcode.ADD, Opcode.SUB, Opcode.MUL)
"""The low bits of their result follow from those of their operands."""


class Algebra:
    def __init__(self, chips: Sequence[Target]) -> None:
        self._chips = chips
        self._steps: dict[object, Step] = {}
        self._sources: dict[Step, tuple[Opcode, Lanes, Lanes]] = {}
        self._halves: dict[Lanes, Lanes] = {}

    def has(self, call: str, kind: ScalarType) -> bool:
        return self._lacking(call, kind) is None

    def _lacking(self, call: str, kind: ScalarType) -> Target | None:
        """Of a chip that the documents leave out, only arithmetic on floats is expected."""
        answers = ((chip, call_named(call).accepts(chip, kind.name)) for chip in self._chips)
        return next((chip for chip, yes in answers if not (kind in (HALF, FLOAT) if yes is None else yes)), None)

    def require(self, call: str, kind: ScalarType) -> None:
        if chip := self._lacking(call, kind):
            raise Refusal(f"{chip.name} has no `{call}` of `{kind.name}`")

    def step(
        self, call: str, kind: ScalarType, *args: Lanes, mode: str = "", viewed_as: ScalarType | None = None
    ) -> Step:
        made = tuple(map(self.made, args))
        return self._steps.setdefault((call, kind, made, mode, viewed_as), Step(call, made, kind, mode, viewed_as))

    def apply(self, call: str, kind: ScalarType, *args: Lanes) -> Step:
        self.require(call, kind)
        return self.step(call, kind, *args)

    def made(self, value: Lanes) -> Lanes:
        return self._cast(self.made(value.source), value.type) if isinstance(value, Widened) else value

    def tensor(self, value: Lanes) -> Lanes:
        if isinstance(value, Scalar) and value.type.bits == 8 and not self.has("Duplicate", value.type):
            return self.small_integers(self._as_half(value), value.type)
        return self.apply("Duplicate", value.type, value) if isinstance(value, Scalar) else self.made(value)

    def copy(self, value: Lanes) -> Step:
        """Unlike `DataCopy`, it leaves the rest of the last block alone. Integers keep every bit of a NaN too."""
        kind = value.type
        if kind.bits <= 8:
            return self._cast(self._cast(value, HALF), kind)
        whole = {16: INT16, 32: INT32}.get(kind.bits, kind)
        if kind in (HALF, FLOAT) and not self.has("Adds", whole):
            return self.step("Muls", kind, value, number(1, kind))
        self.require("Adds", whole)
        return self.step("Adds", kind, value, number(0, whole), viewed_as=None if kind is whole else whole)

    def gathered(self, source: Elements) -> Step:
        """The elements side by side, from where a copy has put them or from anywhere in a tensor of UB."""
        stream, kind, stride = source.stream, source.type, source.stream.stride
        self.require("Gather", kind)
        is_for_the_910b = all(chip.architecture == ASCEND910B.architecture for chip in self._chips)
        if kind.bits < (16 if stream.in_gm or is_for_the_910b else 32):
            raise Refusal(f"`Gather` of `{kind}` may not reach all of `{stream.tensor}`")
        size = f"sizeof({kind.name})"
        step = converted(f"{operand(stride.text)} * {size}" if stride and stride.text != "1" else size, INT32)
        step = str(BLOCK_BYTES) if stream.is_spread(is_load=True) else "-" * bool(stride and stride.is_backward) + step
        positions = self.apply("CreateVecIndex", OFFSETS, number(0, INT32))
        offsets = self.apply("Muls", OFFSETS, positions, Scalar(step, INT32))
        indices = ("0", "0") if stream.in_gm else (stream.first, stream.current)
        first, current = ("0" if each == "0" else f"{operand(each)} * {size}" for each in indices)
        if not stream.in_gm and stride and (stride.is_backward or (stride.const or 0) <= 0):
            # No offset may be negative.
            start = Scalar(converted(first, INT32), INT32, in_chunks=converted(current, INT32))
            offsets, first, current = self.apply("Adds", OFFSETS, offsets, start), "0", "0"
        return self.step("Gather", kind, source, offsets, Scalar(first, UINT32, in_chunks=current))

    def convert(self, value: Lanes, kind: ScalarType) -> Lanes:
        if (same := narrowed(value, kind)) is not None and (not isinstance(value, Scalar) or value.type is kind):
            return same
        is_wider = value.type in HOLDS.get(kind, ())
        if isinstance(value, Scalar):
            const = value.const if is_exact(value.const, kind) else None
            source = value.origin or value
            is_back = source.type is kind
            return (
                source if is_back else Scalar(converted(source.text, kind), kind, const, source if is_wider else None)
            )
        if is_wider:
            return Widened(value.source if isinstance(value, Widened) else value, kind)
        if isinstance(value, Widened):
            return self.convert(value.source, kind)
        if isinstance(value, Step) and value in self._sources and (kind, value.type) in ((HALF, FLOAT), (INT16, INT32)):
            # A float has over twice the digits of a half, so rounding twice gives what rounding once does.
            op, left, right = self._sources[value]
            bits = right.const if isinstance(right, Scalar) else None
            is_too_far = op in SHIFTS and (bits is None or bits >= kind.bits)
            if not is_too_far and (a := narrowed(left, kind)) and (b := narrowed(right, kind)):
                return self.arithmetic(op, a, b)
            if kind is INT16 and op in _MODULAR:
                return self.arithmetic(op, self.convert(left, kind), self.convert(right, kind))
        if not kind.is_float:
            raise Refusal(f"`Cast` saturates where a scalar conversion of `{value.type}` to `{kind}` does not")
        return self._cast(value if value.type is FLOAT or kind is FLOAT else self.convert(value, FLOAT), kind)

    def _cast(self, value: Lanes, kind: ScalarType) -> Step:
        source = value.type
        if source.bits <= 8 and kind is not HALF:
            return self._cast(self._cast(value, HALF), kind)
        if source is INT16 and kind is INT32:
            return self._cast(self._cast(value, FLOAT), kind)
        names = [UINT8.name if each is BOOL else each.name for each in (source, kind)]
        modes = {NO_ROUNDING, TO_NEAREST}
        for chip in self._chips:
            known = call_named("Cast").round_modes(chip, *names)
            modes &= ({NO_ROUNDING} if {source, kind} == {HALF, FLOAT} else set()) if known is None else known
            if not modes:
                raise Refusal(f"{chip.name} has no `Cast` from `{source}` to `{kind}`")
        rounds = source not in HOLDS.get(kind, ()) and TO_NEAREST in modes
        mode = TO_NEAREST if rounds or NO_ROUNDING not in modes else NO_ROUNDING
        return self.step("Cast", kind, value, mode=f"RoundMode::{mode}")

    def small_integers(self, halves: Lanes, kind: ScalarType) -> Step:
        """For numbers that are known to fit 8 bits."""
        made = self._cast(self.tensor(halves), kind)
        self._halves[made] = halves
        return made

    def _as_half(self, value: Lanes) -> Lanes:
        """For 8-bit integers. A scalar goes by way of `float`."""
        return self._halves.get(value) or self.convert(self.convert(value, FLOAT), HALF)

    def arithmetic(self, op: Opcode, left: Lanes, right: Lanes) -> Lanes:
        kind = left.type
        if isinstance(left, Scalar) and isinstance(right, Scalar):
            return Scalar(f"{operand(left.text)} {op.value} {operand(right.text)}", kind)
        if kind is BFLOAT16 and not self.has("Add", kind):
            return self.convert(self.arithmetic(op, *(self.convert(each, FLOAT) for each in (left, right))), kind)
        made = self._arithmetic(op, left, right)
        self._sources[made] = op, left, right
        return made

    def _arithmetic(self, op: Opcode, left: Lanes, right: Lanes) -> Step:
        kind, forms = left.type, OPERATOR_FORMS[op]
        if op is Opcode.SUB and isinstance(right, Scalar):
            return self._arithmetic(Opcode.ADD, left, self.negated(right))
        if op is Opcode.SUB and isinstance(left, Scalar):
            return self._arithmetic(Opcode.ADD, self.negated(right), left)
        if op is Opcode.DIV and kind.is_float and isinstance(right, Scalar) and abs(right.const or 0) in _POWERS_OF_TWO:
            return self._arithmetic(Opcode.MUL, left, number(1 / (right.const or 1), kind))
        if isinstance(left, Scalar) and forms.of_tensors and forms.with_scalar:
            left, right = right, left
        if isinstance(right, Scalar) and forms.with_scalar:
            return self.apply(forms.with_scalar, kind, left, right)
        if not forms.of_tensors or (op is Opcode.DIV and not kind.is_float):
            raise Refusal(f"there is no vector form of this `{op.value}`")
        return self.apply(forms.of_tensors, kind, self.tensor(left), self.tensor(right))

    def negated(self, value: Lanes) -> Lanes:
        if not isinstance(value, Scalar):
            return self.arithmetic(Opcode.MUL, value, number(-1, value.type))
        if value.type is FLOAT or value.type is INT32:
            return Scalar(f"-{operand(value.text)}", value.type)
        wide = self.convert(value, FLOAT if value.type.is_float else INT32)
        assert isinstance(wide, Scalar)
        return Scalar(converted(f"-{operand(wide.text)}", value.type), value.type)

    def choose(self, op: Opcode, left: Lanes, right: Lanes, then: Lanes, otherwise: Lanes) -> Lanes:
        """`left op right ? then : otherwise`."""
        if then == otherwise:
            return then
        if op is Opcode.NE:
            return self.choose(Opcode.EQ, left, right, otherwise, then)
        if isinstance(left, Scalar) and isinstance(right, Scalar):
            raise Refusal(f"the loop tests an element that it has just set to `{left.text}`")
        if isinstance(left, Scalar):
            return self.choose(MIRRORED.get(op, op), right, left, then, otherwise)
        if op is not Opcode.EQ and (short := self._without_comparison(op, left, right, then, otherwise)):
            return short
        kind, bits = then.type, self._compare(op, left, right)
        if kind in (INT8, UINT8) and not self.has("Select", kind):
            halves = (self._as_half(each) for each in (then, otherwise))
            return self.small_integers(self.choose(op, left, right, *halves), kind)
        if kind is BFLOAT16 and not self.has("Select", kind):
            return self.convert(
                self.choose(op, left, right, *(self.convert(v, FLOAT) for v in (then, otherwise))), kind
            )
        view = None if self.has("Select", kind) else {16: HALF, 32: FLOAT}.get(kind.bits)
        self.require("Select", view or kind)
        otherwise = self.tensor(otherwise) if view else otherwise
        mode = "VSEL_TENSOR_SCALAR_MODE" if isinstance(otherwise, Scalar) else "VSEL_TENSOR_TENSOR_MODE"
        return self.step("Select", kind, bits, self.tensor(then), otherwise, mode=f"SELMODE::{mode}", viewed_as=view)

    def _without_comparison(self, op: Opcode, value: Lanes, limit: Lanes, then: Lanes, other: Lanes) -> Lanes | None:
        """`Max`, `Min` and `Relu` hand on every NaN and order the zeros, so they fit few conditions on floats."""
        kind, is_above = value.type, op in (Opcode.GT, Opcode.GE)
        const = limit.const if isinstance(limit, Scalar) else None
        if {then, other} == {value, limit}:
            keeps_nan = other == value and bool(const) and isfinite(const or 0)
            extreme = Opcode.MAX if is_above == (then == value) else Opcode.MIN
            is_there = self.has(OPERATOR_FORMS[extreme].of_tensors, kind)
            return self.arithmetic(extreme, value, limit) if is_there and (keeps_nan or not kind.is_float) else None
        kept, scaled = (then, other) if is_above else (other, then)
        source = self._sources.get(scaled) if isinstance(scaled, Step) else None
        if const == 0 and kept == value and source and source[0] is Opcode.MUL and value in source[1:]:
            slope = source[2] if source[1] == value else source[1]
            if isinstance(slope, Scalar) and self.has("LeakyRelu", kind):
                keeps_zeros = slope.const is not None and copysign(1, slope.const) > 0 and isfinite(slope.const)
                return self.apply("LeakyRelu", kind, value, slope) if keeps_zeros or op is Opcode.LT else None
        return None

    def _compare(self, op: Opcode, left: Lanes, right: Lanes) -> Step:
        for kind in (HALF, FLOAT):
            if (a := narrowed(left, kind)) and (b := narrowed(right, kind)):
                left, right = a, b
                break
        const = right.const if isinstance(right, Scalar) else None
        if left.type in HOLDS[FLOAT] and left.type is not HALF:
            kind = HALF if left.type.bits <= 8 else FLOAT
            left, right = self.convert(left, kind), self.convert(right, kind)
        elif left.type is INT32 and op is not Opcode.EQ and not self.has("Select", INT32):
            # Rounding keeps an integer on its side of a number that has exact neighbours.
            if const is None or abs(const) >= _WHOLE_IN_A_FLOAT:
                raise Refusal("the 910B compares `int32_t` only for equality")
            left, right = self.convert(left, FLOAT), self.convert(right, FLOAT)
        call = "CompareScalar" if isinstance(right, Scalar) else "Compare"
        self.require(call, left.type)
        return self.step(call, BITS, left, right, mode=f"CMPMODE::{op.name}")
