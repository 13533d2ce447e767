"""Turns a scalar that each row fetches with `GetValue` into a broadcast load inside the vector function."""

from __future__ import annotations

from dataclasses import dataclass

from kernlint.analyzer.ascend.analyses.fragments import FragmentedCall
from kernlint.analyzer.ascend.api import OpKind
from kernlint.analyzer.ascend.ir.events import Call, Op
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.syntax import Expr, Variable
from kernlint.analyzer.cpp.types import Type
from kernlint.analyzer.hardware import Pipe
from kernlint.fixers.ascend.row_loop import Linear, RowLoop
from kernlint.fixers.ascend.writing import operand, register_namespace
from kernlint.fixers.registry import Refusal


@dataclass(frozen=True)
class Broadcast:
    register: str
    element: str
    bits: int
    address: Linear
    uses: list[tuple[int, int, str]]
    """Replacements that make the parameter's users take a register."""
    load_call: Op
    """A load of the same function, whose spelling is followed."""

    def load(self, address: str) -> list[str]:
        space = register_namespace(self.load_call.node)
        spelling = "DataCopy" if self.load_call.is_old_style_transfer else "LoadAlign"
        mode = f"{space}LoadDist::DIST_BRC_B{self.bits}"
        return [
            f"{space}RegTensor<{self.element}> {self.register};",
            f"{space}{spelling}<{self.element}, {mode}>({self.register}, {address});",
        ]


def broadcast_for(
    found: FragmentedCall, rows: RowLoop, parameter: Variable, written: Expr, unit: TracedUnit
) -> Broadcast | None:
    """The broadcast load that can replace an argument. None if the argument is not a `GetValue`."""
    node = rows.resolved(written)
    fetch = next((op for op in found.scalars if op.node is node), None)
    if fetch is None:
        return None
    source = fetch.reads[0]
    if not isinstance(node, syntax.CallExpr) or source.memory.space != "ubuf":
        raise Refusal(f"`{parameter.name}` is not read from a tensor in UB")
    element = source.element
    if element.name != _type_of(parameter, found) or element.size not in (2, 4):
        raise Refusal(f"`{parameter.name}` and its tensor do not have one known element type of 2 or 4 bytes")
    while isinstance(written, syntax.Name) and (local := rows.locals[written.name]).value:
        if local.type.name not in ("auto", element.name, parameter.type.name):
            raise Refusal(f"`{local.name}` converts the scalar to another type")
        written = local.value
    _check_vector_pipe_may_read(fetch, unit)
    tensor = rows.split(node.callee.base if isinstance(node.callee, syntax.Member) else node.callee)
    index = rows.split(node.args[0])
    if tensor.stride:
        raise Refusal(f"`{parameter.name}` comes from another tensor for each row")
    base = f"(__ubuf__ {element}*){operand(tensor.base)}.GetPhyAddr()" + (
        f" + {operand(index.base)}" if index.base else ""
    )
    ops = found.function.ops()
    model = next((op for op in ops if op.reads), ops[0])
    uses = _uses(found, parameter, element.name)
    return Broadcast(parameter.name, parameter.type.name, 8 * element.size, Linear(base, index.stride), uses, model)


def _type_of(parameter: Variable, found: FragmentedCall) -> str:
    """A template's `T` counts as the type that it is given only if the caller is no template itself."""
    call, caller = found.function, found.loop.call
    is_settled = caller and caller.function and not caller.function.template
    is_settled = is_settled and not (caller and caller.this and any(each.bindings for each in caller.this.classes))
    given = call.bindings.get(parameter.type.name) if is_settled and isinstance(call, Call) else None
    return given.name if isinstance(given, Type) else parameter.type.name


def _check_vector_pipe_may_read(fetch: Op, unit: TracedUnit) -> None:
    """Refuses unless the vector pipe waits for whatever writes the tensor, as the scalar unit did."""
    memory = fetch.reads[0].memory
    kernel = next(kernel for kernel in unit.kernels if fetch.is_inside(kernel.root))
    pipes = {op.pipe for op in kernel.ops() for ref in op.writes if memory in ref.memory.candidates}
    owner = memory.owner
    from_queue = memory.origin is OpKind.DEQUEUE and owner is not None and owner.positions == ("VECIN",)
    if owner is None or not owner.is_tracked or pipes - {Pipe.V} or not (from_queue or pipes):
        raise Refusal(f"nothing shows that the vector pipe waits for what is written to `{memory.name}`")


def _uses(found: FragmentedCall, parameter: Variable, element: str) -> list[tuple[int, int, str]]:
    call = found.function
    assert isinstance(call, Call) and call.function is not None
    mentions: set[syntax.Node] = {
        each
        for each in call.function.body.block.walk()
        if isinstance(each, syntax.Name) and each.name == parameter.name
    }
    changes = []
    for op in call.ops():
        callee = op.node.callee if isinstance(op.node, syntax.CallExpr) else None
        plain = isinstance(callee, syntax.Name) and callee.template_args is None and op.api.vector_form
        if callee and plain and op.argument(2) in mentions and op.targets[0].type.element.name == element:
            mentions.remove(op.argument(2))
            changes.append((callee.end - len(op.name), callee.end, op.api.vector_form))
    if mentions:
        raise Refusal(f"`{parameter.name}` is used other than as the scalar of `Muls`, `Adds`, `Maxs` or `Mins`")
    return changes
