"""Turns what a pass computes for one element into expressions over all of them."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from kernlint.analyzer.ascend.api import Combine
from kernlint.analyzer.ascend.api.scalar_forms import (
    APPROXIMATED,
    CONVERTING_FUNCTIONS,
    FLOAT_CONSTANTS,
    FUNCTION_FORMS,
    OPERATOR_FORMS,
    REDUCTION_FORMS,
)
from kernlint.analyzer.cpp.types import SCALARS
from kernlint.analyzer.symbolic.opcodes import COMPARISONS, CONVERSIONS, MIRRORED, ORDERINGS, SHIFTS, Opcode
from kernlint.analyzer.symbolic.scalars import BOOL, DOUBLE, FLOAT, HALF, INT32, ScalarType
from kernlint.analyzer.symbolic.values import Carried, Value, without_copies
from kernlint.fixers.ascend.elements.algebra import Algebra
from kernlint.fixers.ascend.elements.lanes import Elements, Lanes, Scalar, narrowed, number
from kernlint.fixers.ascend.elements.passes import Pass
from kernlint.fixers.ascend.elements.streams import Stream
from kernlint.fixers.registry import Refusal

POSITION = "\1"
"""In a scalar's text, where the counter's value for the first element of a call goes."""


@dataclass
class Undecided(Exception):
    """The passes share a condition, so the rewrite tests it once and has a version for each outcome."""

    condition: str


@dataclass(frozen=True)
class Reduction:
    variable: str
    combine: Combine
    terms: Lanes
    update: str = ""
    """For an extremum: the author's own choice between the variable and a term, which stands as `{0}`."""


class Lifter:
    def __init__(self, one: Pass, algebra: Algebra, decided: Mapping[str, bool], gathered: Collection[Stream]) -> None:
        self._pass, self._algebra, self._decided, self._gathered = one, algebra, decided, gathered
        self._lifted: dict[Value, Lanes] = {}

    def stores(self) -> dict[Stream, Lanes]:
        found = {}
        for stream, value in self._pass.stores.items():
            old = self._elements(stream)
            if (new := self.converted(value, old.type)) != old:
                if stream.in_gm and self._may_skip(value, stream):
                    raise Refusal(f"only some elements of `{stream.tensor}` are stored, and a copy would store all")
                found[stream] = new
        return found

    def _elements(self, stream: Stream) -> Lanes:
        elements = Elements(stream, self._pass.types[stream])
        return self._algebra.gathered(elements) if stream in self._gathered else elements

    def _may_skip(self, value: Value, stream: Stream) -> bool:
        value = self._settled(value)
        is_choice = value.op is Opcode.SELECT and any(self._may_skip(each, stream) for each in value.args[1:])
        return is_choice or value is self._pass.unchanged(stream)

    def reductions(self) -> list[Reduction]:
        found = (self._reduction(carried, name) for carried, name in self._pass.running.items())
        return [each for each in found if each is not None]

    def _settled(self, value: Value) -> Value:
        """Without the choices that all passes make alike."""
        while value.op is Opcode.SELECT and not self._pass.spelling.varies(value.args[0]):
            arm = value.args[1 if self._holds(value.args[0]) else 2]
            if arm.type is not value.type:
                break
            value = arm
        return value

    def _holds(self, condition: Value) -> bool:
        if condition.const is not None:
            return bool(condition.const)
        if (text := self._pass.spelling.of(condition)) not in self._decided:
            raise Undecided(text)
        return self._decided[text]

    def _varies(self, value: Value) -> bool:
        return self._pass.spelling.varies(value)

    def lift(self, value: Value) -> Lanes:
        if value not in self._lifted:
            self._lifted[value] = self._lift(value)
        return self._lifted[value]

    def _lift(self, value: Value) -> Lanes:
        one, algebra, op = self._pass, self._algebra, value.op
        if not self._varies(value):
            kind = _type_of(value)
            return Scalar(one.spelling.of(value), kind, value.const if kind.bits != 16 or not kind.is_float else None)
        if value in one.forwarded:
            return self.lift(one.forwarded[value])
        if value in one.elements:
            return self._elements(one.elements[value])
        if value is one.loop.counter and value.bits == INT32.bits:
            if value.type is not INT32 and not (value.args[0].is_exactly(0) and any(not s.in_gm for s in one.types)):
                raise Refusal(f"`{value.name}` may not fit the `int32_t` in which the vector unit counts")
            return algebra.apply("CreateVecIndex", INT32, Scalar(f"static_cast<int32_t>({POSITION})", INT32))
        if value.type is BOOL and op not in CONVERSIONS and op is not Opcode.SELECT:
            return self.converted(value, BOOL)
        if op in CONVERSIONS:
            return self.converted(value.args[0], _type_of(value))
        if op is Opcode.CALL and value.name in CONVERTING_FUNCTIONS:
            return self.converted(value.args[0], _type_of(value))
        if op is Opcode.CALL and value.name in FUNCTION_FORMS:
            return self._function(value)
        return self._operator(value, _type_of(value))

    def _function(self, value: Value) -> Lanes:
        call, algebra, argument = FUNCTION_FORMS[value.name], self._algebra, self.lift(value.args[0])
        if argument.type is INT32 and value.name == "abs":
            return algebra.arithmetic(Opcode.MAX, argument, algebra.negated(argument))
        if not argument.type.is_float or (argument.type is DOUBLE and call in APPROXIMATED):
            raise Refusal(f"there is no vector form of `{value.name}` on `{argument.type}`")
        return algebra.apply(call, FLOAT, algebra.tensor(algebra.convert(argument, FLOAT)))

    def _operator(self, value: Value, kind: ScalarType) -> Lanes:
        algebra, op = self._algebra, value.op
        if op is Opcode.SELECT:
            return self._choice(value.args[0], value.args[1], value.args[2], kind)
        if op is Opcode.NEG:
            return algebra.negated(self.converted(value.args[0], kind))
        if op not in OPERATOR_FORMS or (op in SHIFTS and self._varies(value.args[1])):
            what = f"`{value.name}`, which one pass hands to the next" if op is Opcode.CARRIED else None
            raise Refusal(f"there is no vector form of {what or f'`{value.name or op.value}`'}")
        if kind is DOUBLE:
            raise Refusal(f"`{op.value}` is computed in `double`, which the vector unit lacks")
        left, right = (self.converted(each, kind) for each in value.args)
        if op in (Opcode.MAX, Opcode.MIN):  # As the standard library has them.
            ordered = (left, right) if op is Opcode.MAX else (right, left)
            return algebra.choose(Opcode.LT, *ordered, right, left)
        return algebra.arithmetic(op, left, right)

    def converted(self, value: Value, kind: ScalarType) -> Lanes:
        algebra, plain = self._algebra, without_copies(value)
        if not self._varies(value):
            return algebra.convert(self.lift(value), kind)
        while plain.op in CONVERSIONS and plain.type is kind:
            plain = without_copies(plain.args[0])
        is_test = plain.type is BOOL and plain.op is not Opcode.LOAD
        if is_test or (kind is BOOL and plain.type is not BOOL):
            small = HALF if kind.bits <= 8 else kind
            flags = self._chosen(plain, number(1, small), number(0, small))
            return flags if small is kind else algebra.small_integers(flags, kind)
        if plain.op is Opcode.SELECT and not any(map(self._varies, plain.args[1:])):
            arms = [self.lift(Value(Opcode.CAST, (each,), plain.type, const=each.const)) for each in plain.args[1:]]
            if kind.bits > 8:
                return self._chosen(plain.args[0], *(algebra.convert(each, kind) for each in arms))
            if all(isinstance(each.const, int) and kind.low <= each.const <= kind.high for each in plain.args[1:]):
                halves = (number(each.const or 0, HALF) for each in plain.args[1:])
                return algebra.small_integers(self._chosen(plain.args[0], *halves), kind)
        if plain.op is Opcode.SELECT and plain.type is INT32 and kind.wraps and kind.bits < INT32.bits:
            return self._choice(plain.args[0], plain.args[1], plain.args[2], kind)
        if plain.type is DOUBLE and kind is FLOAT and (single := self._in_floats(plain)):
            return single
        return algebra.convert(self.lift(plain), kind)

    def _in_floats(self, value: Value) -> Lanes | None:
        """One operation on floats gives the same result if it is done in `double` and then rounded."""
        if value.op is Opcode.SELECT:
            return self._choice(value.args[0], value.args[1], value.args[2], FLOAT)
        if value.op not in (Opcode.ADD, Opcode.SUB, Opcode.MUL, Opcode.DIV):
            return None
        left, right = (narrowed(self.converted(each, DOUBLE), FLOAT) for each in value.args)
        return self._algebra.arithmetic(value.op, left, right) if left and right else None

    def _choice(self, condition: Value, then: Value, otherwise: Value, kind: ScalarType) -> Lanes:
        if not self._varies(condition):
            return self.converted(then if self._holds(condition) else otherwise, kind)
        return self._chosen(condition, self.converted(then, kind), self.converted(otherwise, kind))

    def _chosen(self, condition: Value, then: Lanes, otherwise: Lanes) -> Lanes:
        test = without_copies(condition)
        if not self._varies(test):
            return then if self._holds(condition) else otherwise
        if test.op is Opcode.NOT:
            return self._chosen(test.args[0], otherwise, then)
        if test.op in CONVERSIONS and BOOL in (test.type, test.args[0].type):
            return self._chosen(test.args[0], then, otherwise)
        if test.op in (Opcode.AND, Opcode.OR):
            first, second = test.args
            is_or = test.op is Opcode.OR
            if not self._varies(first) and self._holds(first) == is_or:
                return then if is_or else otherwise
            inner = self._chosen(second, then, otherwise)
            return self._chosen(first, then, inner) if is_or else self._chosen(first, inner, otherwise)
        if test.op in COMPARISONS:
            kind = test.operand_type or _common_type(test)
            left, right = (self.converted(each, kind) for each in test.args)
            return self._algebra.choose(test.op, left, right, then, otherwise)
        value = self.lift(test)
        return self._algebra.choose(Opcode.NE, value, number(0, value.type), then, otherwise)

    def _reduction(self, carried: Carried, name: str) -> Reduction | None:
        last = self._plain(self._pass.loop.following[carried])
        if last is carried:
            return None
        kind = _type_of(carried)
        found = self._extremum(carried, name, last)
        if found is None:
            terms = self._terms(carried, last)
            if terms is None or carried.step is not None:
                raise Refusal(f"`{name}` is handed from one pass to the next, and is no sum or extremum of elements")
            if kind is not FLOAT and kind.is_float:
                raise Refusal(f"`{name}` is a sum in `{kind}`, whose value depends too much on the order")
            found = Reduction(name, Combine.ADD, self._algebra.tensor(terms))
        self._algebra.require(REDUCTION_FORMS[found.combine], kind)
        return found

    def _plain(self, value: Value) -> Value:
        while (plain := without_copies(self._settled(value))) is not value:
            value = plain
        return value

    def _terms(self, carried: Carried, value: Value) -> Lanes | None:
        """What `value` adds to the variable."""
        value, algebra, kind = self._plain(value), self._algebra, _type_of(carried)
        if value is carried:
            return number(0, kind)
        if value.type is not kind:
            return None
        if value.op is Opcode.SELECT:
            then, otherwise = (self._terms(carried, each) for each in value.args[1:])
            return self._chosen(value.args[0], then, otherwise) if then and otherwise else None
        if value.op not in (Opcode.ADD, Opcode.SUB):
            return None
        rest, term = value.args[::-1] if value.op is Opcode.ADD and carried in value.args[1].walk() else value.args
        if (earlier := self._terms(carried, rest)) is None:
            return None
        own = self.converted(term, kind)
        if self._plain(rest) is carried:
            return own if value.op is Opcode.ADD else algebra.negated(own)
        return algebra.arithmetic(value.op, earlier, own)

    def _extremum(self, carried: Carried, name: str, last: Value) -> Reduction | None:
        if last.op in (Opcode.MAX, Opcode.MIN):
            op, arms = Opcode.LT, last.args[::-1]
            sides = last.args if last.op is Opcode.MAX else arms
        elif last.op is Opcode.SELECT and (test := without_copies(last.args[0])).op in ORDERINGS:
            op, sides, arms = test.op, test.args, last.args[1:]
        else:
            return None
        if self._plain(sides[0]) is carried:
            op, sides = MIRRORED[op], sides[::-1]
        takes_term = self._plain(arms[1]) is carried
        if self._plain(sides[1]) is not carried or not (takes_term or self._plain(arms[0]) is carried):
            return None
        terms = self.lift(arms[0 if takes_term else 1])
        if terms != self.lift(sides[0]) or (exact := self._algebra.convert(terms, _type_of(carried))) is None:
            return None
        if narrowed(exact, terms.type) != terms:
            return None
        is_max = (op in (Opcode.GT, Opcode.GE)) == takes_term
        compared = f"static_cast<float>({{0}}) {op.value} static_cast<float>({name})"
        compared = compared if carried.type is HALF else f"{{0}} {op.value} {name}"
        update = f"{compared} ? {{0}} : {name}" if takes_term else f"{compared} ? {name} : {{0}}"
        return Reduction(name, Combine.MAX if is_max else Combine.MIN, self._algebra.tensor(exact), update)


def _type_of(value: Value) -> ScalarType:
    if value.op is Opcode.CALL and value.name in CONVERTING_FUNCTIONS:
        return SCALARS[CONVERTING_FUNCTIONS[value.name]]
    if value.type is not None:
        return value.type
    if value.name in FLOAT_CONSTANTS and not value.args:
        return FLOAT
    if value.op is Opcode.VAR or (value.op is Opcode.CALL and value.name in FUNCTION_FORMS):
        return _type_of(value.args[0])
    if value.op in (*OPERATOR_FORMS, Opcode.NEG, Opcode.SELECT):
        return _common_type(value)
    raise Refusal(f"the type of `{value.name or (value.span.text if value.span else 'a value')}` is not known")


def _common_type(value: Value) -> ScalarType:
    """The model leaves it open for a 16-bit float beside an integer. They meet as floats."""
    kinds = {_type_of(each) for each in value.args[-2:]}
    if len(kinds) > 1 and not any(each.is_float for each in kinds):
        raise Refusal("the loop mixes integers whose types are not known")
    return kinds.pop() if len(kinds) == 1 else DOUBLE if DOUBLE in kinds else FLOAT
