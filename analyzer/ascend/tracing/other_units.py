"""Describes the work that a kernel gives to the cube unit, to a `Matmul` object and to SIMT threads."""

from __future__ import annotations

from collections.abc import Sequence

from kernlint.analyzer.ascend import api
from kernlint.analyzer.ascend.api import ApiCall, OpKind, Role, Trait
from kernlint.analyzer.ascend.api.cube_calls import COPY_PIPES, UNIT_FLAG
from kernlint.analyzer.ascend.ir.events import Op
from kernlint.analyzer.ascend.ir.objects import Object, Ref
from kernlint.analyzer.ascend.tracing.expressions import Expressions, scalar
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.declarations import Function
from kernlint.analyzer.cpp.types import Type
from kernlint.analyzer.hardware import Pipe


def is_on_the_cube_side(op: Op) -> bool:
    """Whether a copy's source or destination lies in a cube core's memory."""
    return any(isinstance(arg, Ref) and arg.memory.space in api.CUBE_SPACES for arg in op.args[:2])


def cube_call(tracer: Expressions, op: Op, call: ApiCall) -> None:
    """The pipe stays None where it depends on the chip, or on a position that is not known."""
    target, source = (arg.memory.space if isinstance(arg, Ref) else None for arg in (*op.args, None, None)[:2])
    if len(op.args) <= len(call.operands[:2]) or (call.operands == (Role.DESTINATION,) and target == "gm"):
        return  # Another function of that name.
    if call.operands == (Role.DESTINATION,):
        op.pipe = COPY_PIPES.get(("cbuf", target), call.pipe)
    elif Trait.COPIES in call.traits or source == "gm":
        op.pipe = COPY_PIPES.get((source, target))
    else:
        op.pipe = call.pipe
    op.kind = OpKind.CUBE
    op.writes = tuple(arg for arg in op.args[:1] if isinstance(arg, Ref))
    op.reads = tuple(arg for arg in op.args[1:] if isinstance(arg, Ref))
    if Trait.TAKES_UNIT_FLAG in call.traits and _may_set_unit_flag(tracer, op):
        op.template_args += (Type(UNIT_FLAG),)


def _may_set_unit_flag(tracer: Expressions, op: Op) -> bool:
    settings = op.args[-1]
    if not isinstance(settings, Object) or settings.kind != "params":
        return True
    cell = tracer.member(settings, UNIT_FLAG)
    cell.last_read = tracer.clock
    return scalar(cell.value).const != 0


def matmul_call(op: Op) -> None:
    call = api.matmul_call_named(op.name)
    if call is not api.UNLISTED:
        tensors = tuple(arg for arg in op.args if isinstance(arg, Ref))
        is_read = call.operands[:1] == (Role.SOURCE,)
        op.kind, op.reads, op.writes = OpKind.MATMUL, tensors if is_read else (), () if is_read else tensors


def threads_call(op: Op, functions: Sequence[Function]) -> None:
    """It writes the pointers that its function is seen to store through, and is taken to read the others.

    The threads' own work is traced apart, since it has nothing to do with the scalar unit that starts them.
    """
    op.kind, op.pipe = OpKind.THREADS, Pipe.V
    stored = set.intersection(*map(_stored_through, functions))
    pointers = [(at, arg) for at, arg in enumerate(op.args[1:]) if isinstance(arg, Ref)]
    op.reads = tuple(arg for at, arg in pointers if at not in stored)
    op.writes = tuple(arg for at, arg in pointers if at in stored)


def _stored_through(function: Function) -> set[int]:
    """The positions of the parameters `p` for which the body has `p[…] = …`, or an atomic update of `p`."""
    names = set()
    for node in function.body.block.walk():
        target: syntax.Node | None = None
        if type(node) is syntax.Assign and type(node.target) is syntax.Index:
            target = node.target.base
        elif type(node) is syntax.CallExpr and isinstance(node.callee, syntax.Name) and node.args:
            target = _pointer_in(node.args[0]) if api.is_builtin_atomic(node.callee.name) else None
        if isinstance(target, syntax.Name):
            names.add(target.name)
    return {at for at, each in enumerate(function.parameters) if each.name in names}


def _pointer_in(address: syntax.Expr) -> syntax.Expr:
    """The `p` of `p + i` and `&p[i]`."""
    if isinstance(address, syntax.Binary):
        return _pointer_in(address.left)
    if isinstance(address, syntax.Unary) and isinstance(address.operand, syntax.Index):
        return address.operand.base
    return address
