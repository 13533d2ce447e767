"""Makes register instructions of a chain's steps, each of which takes the result of earlier ones."""

from __future__ import annotations

import re

from kernlint.analyzer.ascend.analyses.chains import count_of, mode_of, register_form
from kernlint.analyzer.ascend.api import OpKind, Role, Trait, register_call_named
from kernlint.analyzer.ascend.api.register_forms import (
    SCALAR_ARITHMETIC,
    SHIFTS,
    TAKING_A_REGISTER,
    Argument,
    Instruction,
    RegisterForm,
)
from kernlint.analyzer.ascend.ir.events import Op
from kernlint.analyzer.ascend.ir.objects import Ref
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.types import ARITHMETIC
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.overflow import equal
from kernlint.analyzer.symbolic.scalars import FLOAT
from kernlint.analyzer.symbolic.values import Value
from kernlint.fixers.ascend.chains.paths import Path, Step
from kernlint.fixers.ascend.chains.scopes import Scope
from kernlint.fixers.ascend.chains.values import Operand, Read, Result, Scalar, Write
from kernlint.fixers.registry import Refusal

_RESULTS = {
    Opcode.ADD: "total", Opcode.SUB: "difference", Opcode.MUL: "product", Opcode.DIV: "quotient",
    Opcode.NEG: "negated", Opcode.CALL: "root",
}  # fmt: skip
_OUTCOMES = {"*": "product", "/": "quotient", "+": "total", "-": "difference"}
_NUMBERS: dict[float, str] = {0: "zero", 0.5: "oneHalf", 1: "one", 2: "two", 3: "three", 4: "four", 6: "six"}


class Dataflow:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.writes: list[Write] = []
        self.reads: list[Read] = []
        self.forms: dict[Op, RegisterForm] = {}
        self._elements: dict[Value, Result] = {}
        self._types = {"float": "float"}
        self._loads: dict[tuple[str, bool], Result] = {}
        self._fills: dict[Scalar, Result] = {}
        for step in (each for each in path.steps if each.op.kind is OpKind.COMPUTE):
            if (form := register_form(step.op)) is None:
                what = f"`{step.op.spelling}` on line {step.op.span.line}"
                raise Refusal(f"{what} has no register form as it is called here, and half a chain may be slower")
            self.forms[step.op] = form
        self.counted = [each for each in path.steps if each.op in self.forms and self._count(each.op) is not None]
        if not self.counted:
            raise Refusal("the chain works on single elements")
        for step in path.steps:
            self._add(step) if step.op in self.forms else self._read_element(step)

    @property
    def count(self) -> Value:
        """That of the last step. An earlier one may count further, as a comparison often does to fill its register."""
        return count_of(self.counted[-1].op, self.forms[self.counted[-1].op])

    @property
    def count_texts(self) -> list[str]:
        """How the steps spell that count, from the last one back."""
        written = ((each, 1 + self.forms[each.op].arguments.index(Argument.COUNT)) for each in reversed(self.counted))
        alike = ((step, at) for step, at in written if equal(count_of(step.op, self.forms[step.op]), self.count))
        return [step.scope.text(step.op.argument(at)) for step, at in alike]

    @property
    def every_count_text(self) -> list[str]:
        return [each.op.argument(1 + self.forms[each.op].arguments.index(Argument.COUNT)).text for each in self.counted]

    @property
    def operands(self) -> list[Operand]:
        return [each.tensor for side in (self.reads, self.writes) for each in side if each.tensor.op in self.forms]

    def _count(self, op: Op) -> Value | None:
        count = count_of(op, self.forms[op])
        return None if count.is_exactly(1) else count

    def _operand(self, step: Step, index: int, count: Value | None, holds_bits: bool = False) -> Operand:
        ref, written, scope = step.op.args[index], step.op.argument(index), step.scope
        assert isinstance(ref, Ref)
        if self._is_computed(ref.offset):
            raise self._on_the_scalar_unit(step)
        kind = "uint8_t" if holds_bits else scope.element(written, ref)
        stem = scope.stem(written) or "value"
        own = _in_one_arm(ref, scope.arm_of(written))
        names = scope.renamed(written), scope.name(written), scope.aliases(written)
        return Operand(step.op, own, scope.text(written), kind, stem, count, holds_bits, ref, *names)

    def _add(self, step: Step) -> None:
        op, form, count = step.op, self.forms[step.op], self._count(step.op)
        reduces, compares = op.has(Trait.REDUCES), op.has(Trait.WRITES_BITS)
        if count is None and (reduces or compares):
            raise Refusal(f"`{op.spelling}` on line {op.span.line} has another count than the chain")
        target = self._operand(step, 0, None if reduces else count, compares)
        tensors = {
            at: self._operand(step, at, None if role is Argument.FIRST_ELEMENT else count, role is Argument.BITS)
            for at, role in enumerate(form.arguments, 1)
            if role.is_tensor and role is not Argument.SCRATCH
        }
        self._types |= {each.kind: each.ref.element.name for each in (target, *tensors.values())}
        kinds = [each.kind for each in (*tensors.values(), target) if not each.holds_bits]
        kind = kinds[0] if op.has(Trait.CONVERTS) else next((each for each in kinds if each in ARITHMETIC), kinds[0])
        inputs: dict[str, Result | Scalar] = {"1": Scalar("1.0f", kind, "one", kind == "float")}
        for at, role in enumerate(form.arguments, 1):
            if at in tensors or role is Argument.SCALAR:
                is_shift = any(each.call in SHIFTS for each in form.instructions)
                found = self._read(tensors[at]) if at in tensors else self._scalar(step, at, kind, is_shift)
                inputs["abc"[len(inputs) - 1]] = found
        if any("d" in each.operands for each in form.instructions):
            inputs["d"] = self._read(self._operand(step, 0, count))
        result = None if form.instructions else self._in_register(inputs["a"])
        for each in form.instructions:
            result = inputs["r"] = self._instruction(each, inputs, kind, target.stem, step.position)
            result.tensor, result.mode = target, result.mode or mode_of(op, form)
            result.kind = kind if compares else target.kind
            result.is_uniform = reduces or (result.is_uniform and not compares)
        assert result is not None
        result.step = result.step or step
        self.writes.append(Write(step, target, result))

    def _instruction(
        self, made: Instruction, inputs: dict[str, Result | Scalar], kind: str, stem: str, position: tuple[int, ...]
    ) -> Result:
        call, args = register_call_named(made.call), [inputs[each] for each in made.operands]
        if Role.SCALAR in call.operands and isinstance(args[-1], Result):
            if not (name := call.vector_form or TAKING_A_REGISTER.get(call.name)):
                raise Refusal(f"`{call.name}` cannot take its scalar from a register")
            call = register_call_named(name)
        scalars = 1 if Role.SCALAR in call.operands else 0
        sources = [self._in_register(each) for each in args[: len(args) - scalars]]
        is_uniform = all(each.is_uniform for each in sources)
        return Result(call, [*sources, *args[len(sources) :]], kind, stem, position, is_uniform, None, made.mode, kind)

    def _in_register(self, value: Result | Scalar) -> Result:
        if isinstance(value, Result):
            return value
        if value not in self._fills:
            call = register_call_named("Duplicate")
            self._fills[value] = Result(call, [value], value.kind, value.stem, (), True, source_kind=value.kind)
        return self._fills[value]

    def _producer(self, tensor: Operand) -> Write | None:
        at = next((at for at in reversed(range(len(self.writes))) if self.writes[at].tensor.starts_with(tensor)), -1)
        producer = self.writes[at] if at >= 0 else None
        self.reads.append(Read(tensor, producer, self.writes[at + 1 :]))
        where = f"line {tensor.op.span.line}"
        if producer is None:
            return None
        if producer.tensor.holds_bits != tensor.holds_bits:
            raise Refusal(f"{where} mixes a comparison's bits with numbers")
        if tensor.count is None and not producer.result.is_uniform:
            raise Refusal(f"{where} reads one element of a result that would be spread over the loop")
        if tensor.count is not None and producer.tensor.count is None:
            raise Refusal(f"{where} reads more than line {producer.tensor.op.span.line} wrote")
        return producer

    def _read(self, tensor: Operand) -> Result:
        if producer := self._producer(tensor):
            return producer.result
        if tensor.holds_bits:
            raise Refusal(f"line {tensor.op.span.line} selects by bits that the chain does not compute")
        key = tensor.text, tensor.count is None
        return self._loads.setdefault(key, Result(None, (), tensor.kind, tensor.stem, (), key[1], tensor))

    def _read_element(self, step: Step) -> None:
        op, ref = step.op, step.op.reads[0]
        if ref.memory.space != "gm" and (producer := self._producer(Operand(op, ref, op.span.text, "", "", None))):
            if ref.element != producer.tensor.ref.element or not isinstance(op.result, Value):
                raise Refusal(f"line {op.span.line} reads a result as another type")
            self._elements[op.result] = producer.result
        elif op.guards != self.path.run.events[0].guards or step.scope.caller is not None:
            raise Refusal(f"the scalar read on line {op.span.line} cannot move in front of the chain")

    def _is_computed(self, value: Value) -> bool:
        return value.is_loaded and not self._elements.keys().isdisjoint(value.walk())

    def _scalar(self, step: Step, index: int, kind: str, is_shift: bool) -> Result | Scalar:
        value, written = step.op.args[index], step.op.argument(index)
        assert isinstance(value, Value)
        if not self._is_computed(value):
            return _given(value, written, step.scope, "int16_t" if is_shift else kind)
        result = self._computed(value, step, "")
        if self._types[result.kind] != self._types[kind]:
            raise self._on_the_scalar_unit(step)
        return result

    def _computed(self, value: Value, step: Step, stem: str) -> Result:
        """Arithmetic that the scalar unit does on a result."""
        if value in self._elements:
            return self._elements[value]
        node = value.node
        is_copy = value.op is Opcode.VAR or (value.op is Opcode.CAST and value.type is not None)
        if is_copy and value.type in (FLOAT, value.args[0].type):
            result = self._computed(value.args[0], step, value.name if value.op is Opcode.VAR else stem)
            if value.type is not FLOAT or self._types[result.kind] == "float":
                return result
        made = SCALAR_ARITHMETIC.get({Opcode.NEG: "negate", Opcode.CALL: value.name}.get(value.op, value.op.value))
        if made is None or len(value.args) != len(made.operands) or not isinstance(node, syntax.Expr):
            raise self._on_the_scalar_unit(step)
        sides = (node.left, node.right) if isinstance(node, syntax.Binary) else (node,)
        inputs: dict[str, Result | Scalar] = {}
        for letter, side, written in zip("ab", value.args, sides, strict=False):
            if self._is_computed(side):
                inputs[letter] = self._computed(side, step, "")
            elif (side.type is FLOAT or side.bits) and step.scope.function.extent.contains(written.span):
                inputs[letter] = _given(side, written, step.scope, "float")
            if letter not in inputs or self._types[inputs[letter].kind] != "float":
                raise self._on_the_scalar_unit(step)
        if isinstance(inputs["a"], Scalar) and Role.SCALAR in register_call_named(made.call).operands:
            inputs = {"a": inputs["b"], "b": inputs["a"]}
        position = (*step.scope.position, node.start, node.end)
        result = self._instruction(made, inputs, "float", stem or _RESULTS[value.op], position)
        self._elements[value] = result
        return result

    def _on_the_scalar_unit(self, step: Step) -> Refusal:
        return Refusal(f"line {step.op.span.line} takes a scalar that only the scalar unit can make of a result")


def _in_one_arm(ref: Ref, is_first: bool | None) -> Ref:
    """A tensor that each arm of an `if constexpr` gives another buffer."""
    memories = ref.memory.alternatives
    if is_first is None or len(memories) != 2 or not ref.offset.is_exactly(0):
        return ref
    return Ref(memories[not is_first], ref.offset, ref.element)


def _given(value: Value, written: syntax.Node, scope: Scope, kind: str) -> Scalar:
    is_cast = isinstance(written, syntax.Cast) and written.type.text == kind
    is_infinite = written.text.endswith("infinity()")
    stem = scope.stem(written) or ("negInf" if written.text[0] == "-" else "inf") * is_infinite
    stem = stem or _number_word(written)
    return Scalar(scope.text(written), kind, stem, is_cast or (value.type is not None and value.type.name == kind))


def _number_word(written: syntax.Node) -> str:
    """`negOne` for `T(-1)`, and `upperBound` for `GetUpperBound<T>()`."""
    while isinstance(written, syntax.Cast):
        written = written.operand
    if getter := re.fullmatch(r"(?:\w+::)*[Gg]et([A-Z])(\w+)(?:<[\w, ]*>)?\(\)", written.text):
        return getter[1].lower() + getter[2]
    parts = list(written.walk())
    numbers = [each.value for each in parts if isinstance(each, syntax.Number)]
    if len(numbers) != 1 or numbers[0] not in _NUMBERS or any(isinstance(each, syntax.Binary) for each in parts):
        return _OUTCOMES.get(written.op, "constant") if isinstance(written, syntax.Binary) else "constant"
    is_negative = any(isinstance(each, syntax.Unary) and each.op == "-" for each in parts)
    return f"neg{_NUMBERS[numbers[0]].capitalize()}" if is_negative else _NUMBERS[numbers[0]]
