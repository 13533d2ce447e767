"""Holds a file's compute calls to the API table, for the chips that may run them."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from kernlint.analyzer.ascend.api import OpKind, Trait
from kernlint.analyzer.ascend.ir.events import Call, Op
from kernlint.analyzer.ascend.ir.objects import Object, Ref
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.types import Type
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.values import Value
from kernlint.analyzer.targets import ASCEND910B, ASCEND950, Target

_DOCUMENTED = (ASCEND910B, ASCEND950)

Objection = Callable[[Op, Target], str | None]
"""What a chip has against a call, if anything."""


class Breach(NamedTuple):
    op: Op
    message: str
    chips: tuple[Target, ...]
    """Those that object."""


def breaches(unit: TracedUnit, objection: Objection) -> Iterator[Breach]:
    """One for each call in this file that every chip objects to, or the one chip that the call is built for."""
    reported = set()
    for op in unit.shared(_own_calls):
        older, newer = objection(op, ASCEND910B), objection(op, ASCEND950)
        message = newer or older
        if message is None or op.node in reported or not _is_surely_called(op):
            continue
        chips = _DOCUMENTED if older and newer else (ASCEND910B if older else ASCEND950,)
        built_for = None if op.may_be_left_out else unit.shared(_only_chip)
        if built_for is not None and built_for in chips:
            message, chips = f"on {built_for.name}, {objection(op, built_for)}", (built_for,)
        elif len(chips) == 1:
            continue
        reported.add(op.node)
        yield Breach(op, message, chips)


def element_types(op: Op) -> list[str]:
    """Those of a call's tensors or data registers, in order. One that is not known is `?`."""
    if op.kind is OpKind.COMPUTE:
        names = [arg.element.name for arg in op.args if type(arg) is Ref]
    else:
        registers = (at for at, arg in enumerate(op.args) if type(arg) is Object and arg.kind == "register")
        names = [_register_element(op, at) for at in registers]
    return ["int4x2_t" if name == "int4b_t" else name for name in names]


def enumerator(op: Op, index: int) -> str | None:
    """The name of an argument such as `RoundMode::CAST_RINT`, also through a variable."""
    arg = op.args[index] if index < len(op.args) else None
    return arg.bare.name if isinstance(arg, Value) and arg.bare.op is Opcode.SYMBOL else None


def _own_calls(unit: TracedUnit) -> list[Op]:
    ops = (op for kernel in unit.kernels for op in kernel.ops(OpKind.COMPUTE, OpKind.REGISTER))
    return [op for op in ops if op.node.file is unit.file and op.api.name and not op.has(Trait.COPIES)]


def _register_element(op: Op, index: int) -> str:
    """Kernels cast registers freely, and a trace follows the register, so only its own declaration is believed."""
    register, written, function = op.args[index], op.argument(index), op.call.function if op.call else None
    assert isinstance(register, Object)
    is_named = isinstance(written, syntax.Name) and written.name == register.name
    is_local = function is not None and register.node in function.body.locals
    element = register.type.args[0] if register.type.args else None
    return element.name if is_named and is_local and isinstance(element, Type) else "?"


def _is_surely_called(op: Op) -> bool:
    return all(region.certain for region in op.ancestors() if isinstance(region, Call))


def _only_chip(unit: TracedUnit) -> Target | None:
    """The documented chip whose instruction set is the only one that this file is built for."""
    architectures = {chip.architecture for chip in unit.chips}
    return next((chip for chip in _DOCUMENTED if architectures == {chip.architecture}), None)
