"""Describes calls of the vendor's API: what each reads and writes, and on which pipe."""

from __future__ import annotations

from kernlint.analyzer.ascend import api
from kernlint.analyzer.ascend.api import OpKind
from kernlint.analyzer.ascend.ir.events import Copy, Op
from kernlint.analyzer.ascend.ir.objects import Cell, Held, Memory, Object, Ref
from kernlint.analyzer.ascend.tracing.expressions import Expressions, advanced, scalar
from kernlint.analyzer.ascend.tracing.names import core_value
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.types import ARITHMETIC, UNKNOWN_TYPE, Type, size_of
from kernlint.analyzer.hardware import Pipe
from kernlint.analyzer.symbolic.arithmetic import CPP
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.scalars import UINT32
from kernlint.analyzer.symbolic.values import LOADED, ONE, OPAQUE, ZERO, Value, cast, constant, unknown

_BLOCK = constant(api.BLOCK_BYTES)
_NOTHING = unknown()
_REGISTER_TYPES = {"mask": Type("MaskReg"), "address": Type("AddrReg")}


def _arithmetic(helper: api.Helper, left: Value, right: Value, node: syntax.Node) -> Value:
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
    result = _without_effect(tracer, op)
    if result is not None:
        return result
    if op.receiver is not None:
        _method(tracer, op)
    elif op.name in api.SYNC_FUNCTIONS:
        op.kind = api.SYNC_FUNCTIONS[op.name]
    elif op.name in api.REGISTER_MAKERS or op.name in ("LocalMemBar", "mem_bar"):
        _register_operation(tracer, op, registers)
    elif op.name in api.COPY_FUNCTIONS and len(op.args) > 2:
        _copy(tracer, op)
    elif qualified:
        _compute(op)
        if op.name in api.SCALAR_OUTPUTS and op.cells:
            tracer.overwrite(op.cells[api.SCALAR_OUTPUTS[op.name]], op.node, LOADED)
    if op.kind is OpKind.UNKNOWN and op.name in api.OTHER_FUNCTIONS:
        op.kind = OpKind.OTHER
    return finish(tracer, op)


def finish(tracer: Expressions, op: Op) -> Held:
    if op.kind is OpKind.UNKNOWN:
        for held in (op.receiver, *op.args):
            tracer.escape(held)
    if op.result is None and op.pipe is not None:
        op.result = _NOTHING
    elif op.result is None:
        scalars = tuple(arg for arg in op.args if isinstance(arg, Value))
        # Two fetches of one event give the same id; anything else may differ from call to call.
        if op.name == "FetchEventID":
            op.result = Value(Opcode.CALL, scalars, None, op.node, " ".join([op.name, *op.modes]))
        else:
            op.result = Value(Opcode.UNKNOWN, scalars, None, op.node, op.name, traits=OPAQUE | tracer.loop_traits)
    tracer.emit(op)
    return op.result


def _element(op: Op, default: Type = UNKNOWN_TYPE) -> Type:
    last = op.template_args[-1] if op.template_args else None
    return last if isinstance(last, Type) and last.name not in api.UB_POSITIONS else default


def _without_effect(tracer: Expressions, op: Op) -> Held | None:
    """The value of a call that leaves no operation of its own."""
    name, args, node, receiver = op.name, op.args, op.node, op.receiver
    assert isinstance(node, syntax.Expr)
    if isinstance(receiver, Ref):
        if name == "GetPhyAddr":
            pointer = Ref(receiver.memory, receiver.offset, receiver.element, is_pointer=True)
            return advanced(pointer, scalar(args[0])) if args else pointer
        if name == "ReinterpretCast":
            return Ref(receiver.memory, receiver.offset, _element(op))
        if name in ("GetValue", "SetValue", "operator()") and args:
            kind = OpKind.SET_VALUE if name == "SetValue" else OpKind.GET_VALUE
            return tracer.access(kind, advanced(receiver, scalar(args[0])), node, args)
        if name in ("SetSize", "SetShapeInfo", "SetBufferLen", "SetUserTag", "GetSize", "GetLength"):
            return unknown(node)
    if name in api.CONSTANT_FUNCTIONS:
        return constant(api.CONSTANT_FUNCTIONS[name], UINT32, node)
    if name in api.CORE_FUNCTIONS or name in api.CORE_COUNT_FUNCTIONS:
        return core_value(name, node)
    if name == "GetTPipePtr":
        return Object("pipe", "GetTPipePtr()", Type("TPipe"), 0)
    if name == "GetUserWorkspace":
        return Ref(Memory("gm", "workspace", is_workspace=True), ZERO, ARITHMETIC["uint8_t"], is_pointer=True)
    if receiver is not None or not (name in api.ARITHMETIC_HELPERS or name in api.PURE_FUNCTIONS):
        return None
    scalars = tuple(arg for arg in args if isinstance(arg, Value))
    if name in api.ARITHMETIC_HELPERS and len(scalars) == len(args) == 2:
        return _arithmetic(api.ARITHMETIC_HELPERS[name], scalars[0], scalars[1], node)
    if name in api.PURE_FUNCTIONS and len(scalars) == len(args):
        return Value(Opcode.CALL, scalars, None, node, name)
    return None


def _method(tracer: Expressions, op: Op) -> None:
    receiver, name, args = op.receiver, op.name, op.args
    if name in api.ALLOCATING_METHODS and len(args) > 1 and isinstance(args[0], Object):
        op.kind = OpKind.INIT_BUFFER
    elif isinstance(receiver, Object) and receiver.kind == "pipe" and name in ("Reset", "Destroy"):
        op.kind = OpKind.RESET
    elif isinstance(receiver, Object) and receiver.kind in ("queue", "buffer"):
        _buffer_method(tracer, op, receiver)
    elif isinstance(receiver, Ref) and name == "SetGlobalBuffer" and args:
        target = args[0] if isinstance(args[0], Ref) else Ref(receiver.memory, scalar(args[0]), receiver.element)
        target.memory.space = target.memory.space or "gm"
        op.kind, op.result = OpKind.BIND, Ref(target.memory, target.offset, receiver.element)


def _buffer_method(tracer: Expressions, op: Op, owner: Object) -> None:
    space = "ubuf" if owner.in_ub else "cube"
    if op.name in ("Get", "GetWithOffset"):
        owner.memory = owner.memory or Memory(space, owner.name, owner)
        offset = scalar(op.args[1]) if len(op.args) > 1 else ZERO
        op.kind, op.result = OpKind.GET, Ref(owner.memory, offset, _element(op))
    elif op.name in api.QUEUE_METHODS:
        op.kind = api.QUEUE_METHODS[op.name]
        if op.kind in (OpKind.ALLOC, OpKind.DEQUEUE):
            in_place = op.args[0] if op.args and isinstance(op.args[0], Ref) else None
            element = _element(op, in_place.element if in_place else UNKNOWN_TYPE)
            op.result = Ref(Memory(space, owner.name, owner, op.kind), ZERO, element)
            if in_place and op.cells[0]:
                tracer.store(op.cells[0], op.result)


def _compute(op: Op) -> None:
    tensors = [arg for arg in op.args if isinstance(arg, Ref)]
    if tensors and tensors[0] is op.args[0] and all(tensor.memory.space == "ubuf" for tensor in tensors):
        op.kind, op.pipe = OpKind.COMPUTE, Pipe.V
        op.writes = (tensors[0],)
        op.reads = tuple(tensors if op.name in api.READS_DESTINATION else tensors[1:])


def _copy(tracer: Expressions, op: Op) -> None:
    target, source, shape = op.args[:3]
    if not isinstance(target, Ref) or not isinstance(source, Ref):
        return
    spaces = (target.memory.space, source.memory.space)
    if spaces not in (("ubuf", "gm"), ("gm", "ubuf")):
        _compute(op)
        return
    loading = spaces[0] == "ubuf"
    op.kind, op.pipe = (OpKind.LOAD, Pipe.MTE2) if loading else (OpKind.STORE, Pipe.MTE3)
    op.writes, op.reads = (target,), (source,)
    ub, gm = (target, source) if loading else (source, target)
    written = op.argument(2)
    if isinstance(shape, Value) and op.name == "DataCopy" and len(op.args) == 3:
        if shape.type is not None or not _may_be_a_structure(tracer, op.cells[2], written):
            op.copy = Copy(gm, ub, ONE, CPP.binary(Opcode.MUL, shape, size_of(target.element)), ZERO, ZERO, count=shape)
    elif isinstance(shape, Object) and (shape.kind == "params" or (shape.kind == "array" and len(shape.fields) < 6)):
        rows, length, source_gap, target_gap = _fields(tracer, shape, api.COPY_FIELDS[:4]).values()
        ub_gap, gm_gap = (target_gap, source_gap) if loading else (source_gap, target_gap)
        if op.name == "DataCopy":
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
    op.kind, op.pipe = OpKind.REGISTER, Pipe.V
    args, spelling = op.args, op.spelling
    pointers = [index for index, arg in enumerate(args) if isinstance(arg, Ref)]
    storing = bool(args) and not isinstance(args[0], Object)
    op.name = (
        api.REGISTER_COPIES[spelling][storing]
        if spelling in api.REGISTER_COPIES
        else api.REGISTER_RENAMES.get(spelling, spelling)
    )
    if op.name.startswith("Reduce") and op.name != spelling:
        op.template_args += (Type(spelling[6:9].upper()),)
    if spelling in api.REGISTER_MAKERS:
        kind = api.REGISTER_MAKERS[spelling]
        op.result = made = Object(kind, spelling, _REGISTER_TYPES[kind], tracer.clock, op.node)
        op.targets = (made,)
        if spelling == "UpdateMask" and op.cells and op.cells[0]:
            _count_down(tracer, op, op.cells[0])
        return
    leading = pointers[0] if pointers else 2 if op.name in api.TWO_DESTINATIONS else 1
    written = 0 if storing else min(leading, len(registers))
    op.targets, sources = tuple(registers[:written]), registers[written:]
    for register in sources:
        if register.kind == "mask":
            op.mask = register
    keeps_lanes = "MERGING" in op.modes or (op.name == "Move" and op.mask is not None)
    if op.name in api.READS_DESTINATION or keeps_lanes:
        sources += op.targets
    if "UnAlign" in op.name and op.name != "LoadUnAlignPre":
        state = tuple(register for register in registers if register.kind == "unalign")
        op.targets, sources = tuple(dict.fromkeys(op.targets + state)), [*sources, *state]
    op.sources = tuple(dict.fromkeys(sources))
    if pointers:
        _access_memory(tracer, op, pointers[0], storing)


def _count_down(tracer: Expressions, op: Op, counter: Cell) -> None:
    """`UpdateMask(n)` takes a register's worth of lanes off `n`. That it stops at zero is not modelled."""
    first = op.template_args[0] if op.template_args else None
    lanes = CPP.binary(
        Opcode.DIV, constant(api.VECTOR_BYTES), size_of(first if isinstance(first, Type) else UNKNOWN_TYPE)
    )
    left = CPP.binary(Opcode.SUB, scalar(counter.value), lanes)
    tracer.store(counter, Value(Opcode.VAR, (left,), UINT32, op.node, counter.name))


def _access_memory(tracer: Expressions, op: Op, index: int, storing: bool) -> None:
    pointer, cell = op.args[index], op.cells[index]
    assert isinstance(pointer, Ref)
    op.reads, op.writes = ((), (pointer,)) if storing else ((pointer,), ())
    strides = [arg for arg in op.args[index:] if isinstance(arg, Value)]
    moves = "POST_MODE_UPDATE" in op.modes or ("UnAlign" in op.name and "POST_MODE_NORMAL" not in op.modes)
    if moves and strides and cell is not None:
        tracer.store(cell, advanced(pointer, strides[0] if len(strides) == 1 else unknown(op.node)))
