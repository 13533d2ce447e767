"""Describes calls of the vendor's API: what each reads and writes, and on which pipe."""

from __future__ import annotations

from kernlint.analyzer.ascend import api
from kernlint.analyzer.ascend.api import ApiCall, Masking, MemoryExtent, OpKind, Returns, Role, Trait
from kernlint.analyzer.ascend.ir.events import Copy, Op
from kernlint.analyzer.ascend.ir.objects import Cell, Held, Memory, Object, Ref
from kernlint.analyzer.ascend.tracing.expressions import Expressions, advanced, scalar
from kernlint.analyzer.ascend.tracing.names import core_value
from kernlint.analyzer.ascend.tracing.other_units import cube_call, is_on_the_cube_side, matmul_call
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.declarations import Global
from kernlint.analyzer.cpp.types import ARITHMETIC, UNKNOWN_TYPE, Type, size_of
from kernlint.analyzer.hardware import Pipe
from kernlint.analyzer.symbolic.arithmetic import CPP
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.scalars import UINT32
from kernlint.analyzer.symbolic.values import LOADED, ONE, OPAQUE, ZERO, Value, cast, constant, unknown

_BLOCK = constant(api.BLOCK_BYTES)
NOTHING = unknown()
_MADE_REGISTERS = {Returns.MASK: Type("MaskReg"), Returns.ADDRESS_REGISTER: Type("AddrReg")}
_WITHOUT_REGISTER_ARGUMENTS = api.spellings_where(
    lambda call: call.returns in _MADE_REGISTERS or Trait.MEMORY_BARRIER in call.traits
)


def _arithmetic(helper: api.IntegerFormula, left: Value, right: Value, node: syntax.Node) -> Value:
    if helper.type is not None:
        left, right = cast(left, helper.type, node), cast(right, helper.type, node)
    result = CPP.binary(helper.op, left, right, node)
    return CPP.binary(Opcode.MUL, result, right, node) if helper.aligns else result


def vendor_call(tracer: Expressions, op: Op, qualified: bool) -> Held:
    """Complete and emit an operation that names no function of the project. Returns the call's value."""
    registers = [arg for arg in op.args if type(arg) is Object and arg.kind in api.REGISTER_KINDS]
    if registers and qualified and op.receiver is None:
        _register_operation(tracer, op, registers)
        return finish(tracer, op)
    call = api.call_named(op.name)
    result = _without_effect(tracer, op, call)
    if result is not None:
        return result
    if op.receiver is not None:
        _method(tracer, op, call.kind)
    elif call.kind in api.SYNC_KINDS:
        op.kind = call.kind
    elif op.name in _WITHOUT_REGISTER_ARGUMENTS:
        _register_operation(tracer, op, registers)
    elif call.kind is OpKind.MATMUL:
        matmul_call(op)
    elif call.kind is OpKind.CUBE or (Trait.COPIES in call.traits and is_on_the_cube_side(op)):
        cube_call(tracer, op, call)
    elif Trait.COPIES in call.traits and len(op.args) > 2:
        _copy(tracer, op, call)
    elif qualified and call.kind is not OpKind.OTHER:
        _compute(op, call)
        if call.operands[-1:] == (Role.SCALAR_RESULT,) and op.cells:
            tracer.overwrite(op.cells[-1], op.node, LOADED)
    if op.kind is OpKind.UNKNOWN and call.kind is OpKind.OTHER:
        op.kind = OpKind.OTHER
    return finish(tracer, op)


def finish(tracer: Expressions, op: Op) -> Held:
    if op.kind is OpKind.UNKNOWN or op.kind is OpKind.THREADS:
        for held in (op.receiver, *op.args):
            tracer.escape(held)
    if op.result is None and op.pipe is not None:
        op.result = NOTHING
    elif op.result is None:
        scalars = tuple(arg for arg in op.args if isinstance(arg, Value))
        if op.api.returns is Returns.PURE:
            op.result = Value(Opcode.CALL, scalars, None, op.node, " ".join([op.name, *op.modes]))
        else:
            op.result = Value(Opcode.UNKNOWN, scalars, None, op.node, op.name, traits=OPAQUE | tracer.loop_traits)
    tracer.emit(op)
    return op.result


def _element(op: Op, default: Type = UNKNOWN_TYPE) -> Type:
    last = op.template_args[-1] if op.template_args else None
    return last if isinstance(last, Type) and last.name not in api.UB_POSITIONS else default


def _without_effect(tracer: Expressions, op: Op, call: ApiCall) -> Held | None:
    """The value of a call that leaves no operation of its own."""
    args, node, receiver = op.args, op.node, op.receiver
    assert isinstance(node, syntax.Expr)
    if isinstance(receiver, Ref):
        if call.returns is Returns.POINTER:
            pointer = Ref(receiver.memory, receiver.offset, receiver.element, is_pointer=True)
            pointer = advanced(pointer, scalar(args[0])) if args else pointer
            # A local tensor's address is an integer, so what is added to it counts bytes.
            is_integer = receiver.memory.space == "ubuf"
            return Ref(pointer.memory, pointer.offset, Type("uint8_t"), is_pointer=True) if is_integer else pointer
        if call.returns is Returns.SAME_MEMORY:
            return Ref(receiver.memory, receiver.offset, _element(op))
        if call.kind in (OpKind.GET_VALUE, OpKind.SET_VALUE) and args:
            return tracer.access(call.kind, advanced(receiver, scalar(args[0])), node, args)
        if call.returns is Returns.METADATA:
            return unknown(node)
    function = api.scalar_call_named(op.name)
    return None if function is api.UNLISTED else _scalar_call(op, function)


def _scalar_call(op: Op, call: ApiCall) -> Held | None:
    if call.constant is not None:
        return constant(call.constant, UINT32, op.node)
    if call.returns in (Returns.CORE_INDEX, Returns.CORE_COUNT):
        return core_value(op.name, op.node)
    if call.returns is Returns.PIPE:
        return Object("pipe", f"{op.name}()", Type("TPipe"), 0)
    if call.returns is Returns.WORKSPACE:
        return Ref(Memory("gm", "workspace", is_workspace=True), ZERO, ARITHMETIC["uint8_t"], is_pointer=True)
    scalars = tuple(arg for arg in op.args if isinstance(arg, Value))
    if op.receiver is not None or len(scalars) != len(op.args):
        return None
    if call.formula is not None and len(scalars) == 2:
        return _arithmetic(call.formula, scalars[0], scalars[1], op.node)
    return Value(Opcode.CALL, scalars, None, op.node, op.name) if call.returns is Returns.PURE else None


def _method(tracer: Expressions, op: Op, kind: OpKind) -> None:
    """Gives a method call the kind that the table lists for its name, if its object and arguments fit."""
    receiver, args = op.receiver, op.args
    if kind is OpKind.INIT_BUFFER and len(args) > 1 and isinstance(args[0], Object):
        op.kind = OpKind.INIT_BUFFER
        if args[0].kind == "buffer":
            args[0].memory = None  # Each call takes new memory, and earlier tensors keep theirs.
            tracer.buffers_placed += 1
    elif isinstance(receiver, Object) and receiver.kind == "pipe" and kind is OpKind.RESET:
        op.kind = OpKind.RESET
    elif isinstance(receiver, Object) and receiver.kind in ("queue", "buffer"):
        _buffer_method(tracer, op, kind, receiver)
    elif isinstance(receiver, Object) and receiver.kind == "matmul":
        matmul_call(op)
    elif isinstance(receiver, Ref) and kind is OpKind.BIND and args:
        target = args[0] if isinstance(args[0], Ref) else Ref(receiver.memory, scalar(args[0]), receiver.element)
        target.memory.space = target.memory.space or "gm"
        op.kind, op.result = OpKind.BIND, Ref(target.memory, target.offset, receiver.element)


def _buffer_method(tracer: Expressions, op: Op, kind: OpKind, owner: Object) -> None:
    space = owner.space
    if kind is OpKind.GET:
        owner.memory = owner.memory or Memory(space, owner.name, owner)
        offset = scalar(op.args[1]) if len(op.args) > 1 else ZERO
        op.kind, op.result = kind, Ref(owner.memory, offset, _element(op))
    elif kind in api.QUEUE_KINDS:
        op.kind = kind
        if kind in (OpKind.ALLOC, OpKind.DEQUEUE):
            in_place = op.args[0] if op.args and isinstance(op.args[0], Ref) else None
            element = _element(op, in_place.element if in_place else UNKNOWN_TYPE)
            op.result = Ref(Memory(space, owner.name, owner, kind), ZERO, element)
            if in_place and op.cells[0]:
                tracer.store(op.cells[0], op.result)


def _compute(op: Op, call: ApiCall) -> None:
    tensors = tuple(arg for arg in op.args if isinstance(arg, Ref))
    if tensors and tensors[0] is op.args[0] and all(tensor.memory.space == "ubuf" for tensor in tensors):
        op.kind, op.pipe = OpKind.COMPUTE, Pipe.V
        op.writes = tensors[: call.destinations]
        op.reads = tensors if Role.UPDATED in call.operands else tensors[len(op.writes) :]


def _copy(tracer: Expressions, op: Op, call: ApiCall) -> None:
    target, source, shape = op.args[:3]
    if not isinstance(target, Ref) or not isinstance(source, Ref):
        return
    spaces = (target.memory.space, source.memory.space)
    if spaces not in (("ubuf", "gm"), ("gm", "ubuf")):
        _compute(op, call)
        return
    loading = spaces[0] == "ubuf"
    op.kind, op.pipe = (OpKind.LOAD, Pipe.MTE2) if loading else (OpKind.STORE, Pipe.MTE3)
    op.writes, op.reads = (target,), (source,)
    ub, gm = (target, source) if loading else (source, target)
    written = op.argument(2)
    if isinstance(shape, Value) and call.extent is MemoryExtent.BLOCKS and len(op.args) == 3:
        if shape.type is not None or not _may_be_a_structure(tracer, op.cells[2], written):
            op.copy = Copy(gm, ub, ONE, CPP.binary(Opcode.MUL, shape, size_of(target.element)), ZERO, ZERO, count=shape)
    elif isinstance(shape, Object) and (shape.kind == "params" or (shape.kind == "array" and len(shape.fields) < 6)):
        rows, length, source_gap, target_gap = _fields(tracer, shape, api.COPY_FIELDS[:4]).values()
        ub_gap, gm_gap = (target_gap, source_gap) if loading else (source_gap, target_gap)
        if call.extent is MemoryExtent.BLOCKS:
            length, gm_gap = CPP.binary(Opcode.MUL, length, _BLOCK), CPP.binary(Opcode.MUL, gm_gap, _BLOCK)
        op.copy = Copy(gm, ub, rows, length, gm_gap, CPP.binary(Opcode.MUL, ub_gap, _BLOCK))
        if len(op.args) > 3 and isinstance(op.args[3], Object):
            op.copy.padding = _fields(tracer, op.args[3], api.PAD_FIELDS)


def _may_be_a_structure(tracer: Expressions, cell: Cell | None, written: syntax.Node) -> bool:
    """Whether an argument has a type that the project does not declare, as the vendor's `Nd2NzParams` is."""
    if cell is None:
        return isinstance(written, syntax.Braces)
    is_parameter = cell.declaration is not None and cell.declaration.type.name in tracer.frame.names
    return cell.type is not UNKNOWN_TYPE and cell.type.name != "auto" and not is_parameter


def _fields(tracer: Expressions, params: Object, names: tuple[str, ...]) -> dict[str, Value]:
    found = {}
    for index, name in enumerate(names):
        cell = tracer.member(params, f"[{index}]" if params.kind == "array" else name)
        cell.last_read = tracer.clock
        found[name] = scalar(cell.value)
    return found


def _register_operation(tracer: Expressions, op: Op, registers: list[Object]) -> None:
    args = op.args
    pointers = [index for index, arg in enumerate(args) if isinstance(arg, Ref)]
    storing = bool(args) and not isinstance(args[0], Object)
    call = api.register_call_named(op.spelling, storing)
    op.kind, op.pipe, op.name = OpKind.REGISTER, Pipe.V, call.name or op.spelling
    if op.spelling in call.implied_modes:
        op.template_args += (Type(call.implied_modes[op.spelling]),)
    if call.returns in _MADE_REGISTERS:
        op.result = made = Object(call.returns.value, op.name, _MADE_REGISTERS[call.returns], tracer.clock, op.node)
        op.targets = (made,)
        if Trait.COUNTS_DOWN in call.traits and op.cells and op.cells[0]:
            _count_down(tracer, op, op.cells[0])
        return
    written = 0 if storing else min(pointers[0] if pointers else call.destinations, len(registers))
    op.targets, sources = tuple(registers[:written]), registers[written:]
    for register in sources:
        if register.kind == "mask":
            op.mask = register
    # A mode that is a template's parameter may be either.
    may_merge = call.masking is Masking.ZEROING_OR_MERGING and op.modes[1:2] not in ([], ["ZEROING"])
    may_merge = may_merge or (Trait.CONVERTS in call.traits and _has_merging_trait(tracer, op))
    keeps_lanes = may_merge or "MERGING" in op.modes or (op.mask is not None and call.masking is Masking.MERGING)
    if keeps_lanes or Role.UPDATED in call.operands:
        sources += op.targets
    if Role.CARRY in call.operands and Trait.PRIMES_STREAM not in call.traits:
        state = tuple(register for register in registers if register.kind == "unalign")
        op.targets, sources = tuple(dict.fromkeys(op.targets + state)), [*sources, *state]
    op.sources = tuple(dict.fromkeys(sources))
    if pointers:
        _access_memory(tracer, op, call, pointers[0], storing)


def _has_merging_trait(tracer: Expressions, op: Op) -> bool:
    callee = op.node.callee if isinstance(op.node, syntax.CallExpr) else None
    names = [each.text for each in callee.template_args or ()][2:] if isinstance(callee, syntax.Name) else []
    traits = (each.variable.value for name in names for each in tracer.symbols.named(name) if isinstance(each, Global))
    return any(each is not None and "MERGING" in each.text for each in traits)


def _count_down(tracer: Expressions, op: Op, counter: Cell) -> None:
    """`UpdateMask(n)` takes a register's worth of lanes off `n`. That it stops at zero is not modelled."""
    first = op.template_args[0] if op.template_args else None
    lanes = CPP.binary(
        Opcode.DIV, constant(api.VECTOR_BYTES), size_of(first if isinstance(first, Type) else UNKNOWN_TYPE)
    )
    left = CPP.binary(Opcode.SUB, scalar(counter.value), lanes)
    tracer.store(counter, Value(Opcode.VAR, (left,), UINT32, op.node, counter.name))


def _access_memory(tracer: Expressions, op: Op, call: ApiCall, index: int, storing: bool) -> None:
    pointer, cell = op.args[index], op.cells[index]
    assert isinstance(pointer, Ref)
    op.reads, op.writes = ((), (pointer,)) if storing else ((pointer,), ())
    strides = [arg for arg in op.args[index:] if isinstance(arg, Value)]
    moves = "POST_MODE_UPDATE" in op.modes or (
        call.extent is MemoryExtent.STREAM and "POST_MODE_NORMAL" not in op.modes
    )
    if moves and strides and cell is not None:
        tracer.store(cell, advanced(pointer, strides[0] if len(strides) == 1 else unknown(op.node)))
