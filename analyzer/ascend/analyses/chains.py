"""Finds chains of element-wise tensor calls, in which each hands its result to a later one through UB."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from kernlint.analyzer.ascend.api import OPAQUE_KINDS, MemoryExtent, OpKind, Returns, Role, Trait
from kernlint.analyzer.ascend.api.register_forms import REGISTER_FORMS, Argument, RegisterForm
from kernlint.analyzer.ascend.ir.buffers import exclusive
from kernlint.analyzer.ascend.ir.events import Arm, Branch, Call, Event, Op, Region
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.ir.objects import Memory, Ref
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.types import ARITHMETIC
from kernlint.analyzer.symbolic.normal_form import polynomial_of
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.values import Value

_BOOKKEEPING = (OpKind.GET, OpKind.ALLOC, OpKind.DEQUEUE, OpKind.ENQUEUE, OpKind.FREE)
_LIMITS = ("numeric_limits", "NumericLimits")


@dataclass(eq=False)
class Chain:
    steps: list[Op]
    """In program order. Those in both arms of an `if constexpr` are among them."""
    is_interrupted: bool
    """Whether code that the model cannot follow stands between them."""
    depth: int
    """The most steps that a value goes through."""

    @cached_property
    def home(self) -> Call:
        """The innermost call of a function that holds every step."""
        calls = (each for each in self.steps[0].ancestors() if isinstance(each, Call) and each.function)
        return next(call for call in calls if self.steps[-1].is_inside(call))

    @property
    def length(self) -> int:
        """The most steps that one instance makes."""
        return _most_steps([op.guards[::-1] for op in self.steps])

    @property
    def ends(self) -> tuple[Event, Event]:
        """The first and the last step, or the calls in `home` that lead to them."""
        return written_in(self.home, self.steps[0]), written_in(self.home, self.steps[-1])

    @property
    def count(self) -> Value | None:
        """The last step's count, if each step has a register form, and a count that is this one or is made from it."""
        counts = [count_of(op, form) for op in self.steps if (form := register_form(op))]
        full = [each for each in counts if not each.is_exactly(1)]
        if not full or len(counts) < len(self.steps):
            return None
        last = full[-1]
        alike = (polynomial_of(each) == polynomial_of(last) or last.bare in each.walk() for each in full)
        return last if all(alike) else None


def _most_steps(ways: list[list[Arm]]) -> int:
    """Each step is given by the arms around it, outermost first."""
    branches: dict[object, dict[Arm, list[list[Arm]]]] = {}
    for arm, *inner in filter(None, ways):
        branches.setdefault(arm.parent, {}).setdefault(arm, []).append(inner)
    return ways.count([]) + sum(max(map(_most_steps, arms.values())) for arms in branches.values())


def written_in(call: Call, event: Event) -> Event:
    return next(each for each in (event, *event.ancestors()) if each.call is call)


def register_form(op: Op) -> RegisterForm | None:
    """How a vector function does the same, unless a template argument may choose another algorithm."""
    elements = {str(each.element) for each in op.args if isinstance(each, Ref)}
    if op.kind is not OpKind.COMPUTE or not elements.union(ARITHMETIC).issuperset(map(str, op.template_args)):
        return None
    return next((form for form in REGISTER_FORMS.get(op.api.name, ()) if _fits(op, form)), None)


def _fits(op: Op, form: RegisterForm) -> bool:
    if len(op.args) != 1 + len(form.arguments):
        return False
    for role, held in zip(form.arguments, op.args[1:], strict=True):
        if not isinstance(held, Ref if role.is_tensor else Value):
            return False
        if isinstance(held, Value) and role is Argument.FALSE and not held.is_exactly(0):
            return False
        is_named = isinstance(held, Value) and held.bare.op is Opcode.SYMBOL
        if role is Argument.MODE and not (is_named and mode_of(op, form).isupper()):
            return False
    return not form.needs_mode or mode_of(op, form) == form.needs_mode


def count_of(op: Op, form: RegisterForm) -> Value:
    count = op.args[1 + form.arguments.index(Argument.COUNT)]
    assert isinstance(count, Value)
    return count


def mode_of(op: Op, form: RegisterForm) -> str:
    mode = op.args[1 + form.arguments.index(Argument.MODE)] if Argument.MODE in form.arguments else None
    return mode.bare.name if isinstance(mode, Value) else ""


def is_scalar_wait(op: Op) -> bool:
    """A flag between the vector and the scalar pipe."""
    return op.kind in (OpKind.SET_FLAG, OpKind.WAIT_FLAG) and set(op.event or ()) == {"V", "S"}


def is_limit(op: Op) -> bool:
    """A constant such as `std::numeric_limits<float>::infinity()`."""
    callee = op.node.callee if isinstance(op.node, syntax.CallExpr) and not op.args else None
    return isinstance(callee, syntax.Name) and any(each.name in _LIMITS for each in callee.scope)


def _is_unseen(op: Op) -> bool:
    return op.kind in OPAQUE_KINDS and op.api.returns is not Returns.PURE and not is_limit(op)


def chains_of(kernel: Kernel) -> Iterator[Chain]:
    """A loop, a branch at run time, a copy, or a call that moves elements about ends a chain."""
    run: list[Op] = []
    for op in (*_in_line(kernel.root), None):
        if op is not None and (_is_step(op, kernel) or _reads_no_lane(op, run) or _is_unseen(op)):
            run.append(op)
        elif op is None or not _is_passive(op):
            yield from _linked(run)
            run = []


def _in_line(region: Region) -> Iterator[Op | None]:
    """Operations in program order, with None wherever control may go elsewhere."""
    for event in region.events:
        if isinstance(event, Op):
            yield event
        elif not isinstance(event, Region) or event.is_vector:
            yield None
        elif isinstance(event, Call) and not any(
            isinstance(each, Call) and each.function for each in event.ancestors()
        ):
            yield from (*_in_line(event), None)  # Nothing says that a class's methods are called in this order.
        elif isinstance(event, Call) and event.function and event.ops(OpKind.COMPUTE):
            inside = list(_in_line(event))
            is_stage = any(each is None or _ends_a_helpers_chain(each) for each in inside)
            yield from (None, *inside, None) if is_stage else inside
        elif isinstance(event, Call) or _is_constexpr(region if isinstance(event, Arm) else event):
            yield from _in_line(event)
        else:
            yield from (None, *_in_line(event), None)


def _ends_a_helpers_chain(op: Op) -> bool:
    """A helper that does more than compute is a stage of its own, and has its own chains."""
    return op.kind in (OpKind.LOAD, OpKind.STORE) or (op.kind in _BOOKKEEPING and op.kind is not OpKind.GET)


def _is_constexpr(region: Region) -> bool:
    return isinstance(region, Branch) and isinstance(region.node, syntax.If) and region.node.kind == "constexpr"


def _is_step(op: Op, kernel: Kernel) -> bool:
    if op.kind is not OpKind.COMPUTE:
        return False
    if op.has(Trait.REDUCES):
        form = register_form(op)
        keeps_its_order = op.has(Trait.ADDS) and kernel.unit.options.exact_floats
        return form is not None and op.writes[0].element.name in form.types and not keeps_its_order
    is_function = op.has(Trait.SMALL_SCRATCH) or op.api.operands == (Role.DESTINATION, Role.SOURCE, Role.COUNT)
    return is_function or op.api.extent is MemoryExtent.COUNT or register_form(op) is not None


def _is_passive(op: Op) -> bool:
    if op.kind is OpKind.BARRIER:
        return op.barrier_pipe in ("V", "ALL")
    return op.kind in _BOOKKEEPING or is_scalar_wait(op) or op.api.returns is Returns.PURE or is_limit(op)


def _reads_no_lane(op: Op, earlier: list[Op]) -> bool:
    """Whether it reads a scalar that is all of a step's result, or that no step has written."""
    return op.kind is OpKind.GET_VALUE and all(map(_gives_one_value, _writers(op.reads[0], op, earlier)))


def _gives_one_value(op: Op) -> bool:
    form = register_form(op)
    return op.has(Trait.REDUCES) or (form is not None and count_of(op, form).is_exactly(1))


def _writers(ref: Ref, reader: Op, earlier: list[Op]) -> Iterator[Op]:
    """The steps whose result may be what is read."""
    memories: set[Memory] = set(ref.memory.candidates)
    for op in reversed(earlier):
        if not op.writes or memories.isdisjoint(op.writes[0].memory.candidates) or exclusive(op, reader):
            continue
        if op.writes[0].offset is ref.offset or polynomial_of(op.writes[0].offset) == polynomial_of(ref.offset):
            yield op
            if all(map(reader.is_inside, op.guards)):
                return


def _linked(run: list[Op]) -> Iterator[Chain]:
    """Whatever stands between two linked steps belongs to their chain."""
    scalars = {op.result: op for op in run if op.kind is OpKind.GET_VALUE}
    position = {op: index for index, op in enumerate(run)}
    spans: list[tuple[int, int]] = []
    depths: dict[Op, int] = {}
    for index, op in enumerate(run):
        if op.kind is not OpKind.COMPUTE:
            continue
        loaded = (part for arg in op.args if isinstance(arg, Value) and arg.is_loaded for part in arg.walk())
        readers = (op, *(scalars[each] for each in loaded if each in scalars))
        writers = [each for by in readers for ref in by.reads for each in _writers(ref, by, run[: position[by]])]
        depths[op] = 1 + max((depths.get(each, 0) for each in writers), default=0)
        first = min((position[each] for each in writers), default=index)
        while spans and spans[-1][1] >= first:
            first = min(first, spans.pop()[0])
        spans.append((first, index))
    for ops in (run[first : last + 1] for first, last in spans if first < last):
        steps = [op for op in ops if op.kind is OpKind.COMPUTE]
        yield Chain(steps, any(map(_is_unseen, ops)), max(depths[op] for op in steps))
