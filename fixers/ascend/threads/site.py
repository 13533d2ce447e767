"""A loop that threads are to run: its text, every time that a kernel runs it, and the accesses in it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

from kernlint.analyzer.ascend.analyses.element_loops import ends_early, is_on_a_cube_core
from kernlint.analyzer.ascend.analyses.element_streams import SCALAR_ACCESSES, address_of
from kernlint.analyzer.ascend.api import BLOCK_BYTES, OpKind
from kernlint.analyzer.ascend.ir.events import Branch, Call, Loop, Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.ir.objects import Ref
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.symbolic.scalars import DOUBLE
from kernlint.analyzer.symbolic.values import Value, walk_all
from kernlint.analyzer.targets import ASCEND950
from kernlint.fixers.ascend.chains.scopes import Scope
from kernlint.fixers.ascend.chains.site import check_only_for_the_950
from kernlint.fixers.ascend.elements.reading import Reading, read
from kernlint.fixers.ascend.elements.variants import context_of
from kernlint.fixers.ascend.ordering.events import open_flags
from kernlint.fixers.ascend.proving.prover import Prover
from kernlint.fixers.ascend.proving.whole_runs import whole_runs
from kernlint.fixers.ascend.writing import with_parentheses
from kernlint.fixers.registry import Refusal

COPIES = (OpKind.LOAD, OpKind.STORE)
_WITH_CUBE_CORES = re.compile(r"__mix__\s*\(\s*[^0\s]|_AIC_")
Place = tuple[int, int]
"""What identifies a node across traces, which may each have parsed the file."""


def place_of(node: syntax.Node) -> Place:
    return node.start, node.end


def spelled(node: syntax.Node) -> str:
    """On one line, without comments."""
    return " ".join(node.file.code[slice(*with_parentheses(node))].decode(errors="replace").split())


@dataclass(frozen=True, eq=False)
class Access:
    """A `GetValue`, `SetValue` or `t(i)`, or one side of a copy."""

    call: syntax.CallExpr
    tensor: syntax.Expr
    offsets: tuple[syntax.Expr, ...]
    """The `a` and `b` of `tensor[a][b]`."""
    ops: tuple[Op, ...]
    """From every run. For a copy, each stands for this side alone."""

    @property
    def name(self) -> str:
        return spelled(self.tensor).removeprefix("this->")

    @property
    def refs(self) -> list[Ref]:
        return list(map(address_of, self.ops))

    @property
    def in_gm(self) -> bool:
        return self.refs[0].memory.space == "gm"

    @property
    def writes(self) -> bool:
        return bool(self.ops[0].writes)

    @property
    def is_copy(self) -> bool:
        return self.ops[0].kind in COPIES

    def op_in(self, run: Loop) -> Op | None:
        return next((op for op in self.ops if op.is_inside(run)), None)


class Site:
    def __init__(self, unit: TracedUnit, kernel: Kernel, loop: Loop) -> None:
        self.unit, self.kernel, self.loop, self.node = unit, kernel, loop, loop.node
        if unit.chips != [ASCEND950]:
            raise Refusal(
                "only the 950 has SIMT threads; if the file is built for it alone, set the target `ascend950`"
            )
        check_only_for_the_950(unit, "SIMT threads")
        if loop.call is None or loop.call.function is None or loop.node.file is not unit.file:
            raise Refusal("the loop is inside a macro or lambda, or in another file")
        if any(each.keyword != "pragma" for each in unit.file.directives_in(loop.node.start, loop.node.end)):
            raise Refusal("the loop holds preprocessor lines")
        self.function, self.scope, self.prover = loop.call.function, Scope(loop.call, unit.symbols), Prover(unit)
        self._launched = whole_runs(self.prover, loop)
        self.runs = [(run, launched.kernel) for run, launched in self._launched]
        for run, each in self.runs:
            _check_work(run, each)
        for member in (each for each in self.node.walk() if isinstance(each, syntax.Member)):
            if member.base.text == "this" and self.scope.declaration(member.member.name, member.start):
                raise Refusal(f"`{member.member.name}` means more than one thing in the loop")

    @cached_property
    def readings(self) -> list[Reading]:
        """The loop for any arguments of its function, once for each combination of types."""
        runs = {context_of(run, launched): (run, launched) for run, launched in self._launched}
        found = [read(run, launched.kernel.unit.symbols, {}) for run, launched in runs.values()]
        if not any(found):
            raise Refusal("the loop is not compiled with any type that it may get")
        return [each for each in found if each]

    @cached_property
    def accesses(self) -> list[Access]:
        by_side: dict[tuple[Place, int], list[Op]] = {}
        for op in (op for run, _ in self.runs for op in run.ops(*SCALAR_ACCESSES, *COPIES)):
            for side, each in enumerate(_sides(op)):
                by_side.setdefault((place_of(op.node), side), []).append(each)
        calls = {place_of(each): each for each in self.node.walk() if isinstance(each, syntax.CallExpr)}
        found = []
        for (place, side), ops in by_side.items():
            call = calls.get(place)
            spaces = {address_of(op).memory.space for op in ops}
            if call is None or address_of(ops[0]).is_pointer or spaces not in ({"gm"}, {"ubuf"}):
                raise Refusal(f"line {ops[0].span.line} does not access a tensor in UB or GM")
            is_method = isinstance(call.callee, syntax.Member) and call.callee.base.text != "this"
            tensor = call.args[side] if ops[0].kind in COPIES else call.callee
            tensor = tensor.base if is_method and isinstance(tensor, syntax.Member) and _is_named(ops[0]) else tensor
            offsets: list[syntax.Expr] = []
            while isinstance(tensor, syntax.Index) and not self._is_an_array(tensor.base):
                offsets.insert(0, tensor.index)
                tensor = tensor.base
            found.append(Access(call, tensor, tuple(offsets), tuple(ops)))
        return found

    def _is_an_array(self, node: syntax.Expr) -> bool:
        variable = self.scope.variable(node)
        return variable is not None and bool(variable.dimensions or variable.type.pointer)

    def accesses_at(self, call: syntax.Node) -> list[Access]:
        return [each for each in self.accesses if each.call is call]

    def declaration(self, name: syntax.Name) -> syntax.Variable | None:
        """The parameter or local that a name means."""
        return None if name.scope else self.scope.declaration(name.name, name.start)

    def is_inside(self, node: syntax.Node) -> bool:
        return self.node.start <= node.start < self.node.end

    def ops_in(self, statement: syntax.Node) -> list[Op]:
        """Those that a part of the loop's text leads to, in every run."""
        found = []
        for run, _ in self.runs:
            for op in run.ops():
                own = next(each for each in (op, *op.ancestors()) if each.call is run.call)
                found += [op] * (statement.start <= own.node.start < statement.end)
        return found

    def everywhere(self, test: Callable[[Loop], object]) -> bool:
        return all(test(run) for run, _ in self.runs)


def values_in(loop: Loop) -> set[Value]:
    """All that a pass's addresses, stores and tests are made from, and what it hands on in other variables."""
    ops = loop.ops()
    values = [*(ref.offset for op in ops for ref in op.reads + op.writes), *(arg for op in ops for arg in op.args)]
    values += (each.condition for each in loop.walk() if isinstance(each, Branch))
    used = set(walk_all(each for each in values if isinstance(each, Value)))
    for carried, last in loop.following.items():
        used.update(each for each in last.walk() if each is not carried)
    return used


def only_waits(op: Op) -> bool:
    """A thread does one thing after another, and the barriers around the threads order the rest."""
    is_id = op.kind is OpKind.OTHER and op.event is not None and not op.api.traits
    return is_id or op.kind in (OpKind.SET_FLAG, OpKind.WAIT_FLAG, OpKind.BARRIER)


def copied_elements(op: Op) -> int | None:
    """How many elements a copy moves, if that is all it does."""
    copy, size = op.copy, op.writes[0].element.size if op.writes else op.reads[0].element.size
    length = copy.row_bytes.integer if copy and copy.rows.is_exactly(1) else None
    if copy is None or not length or not size or length % size or copy.gm.element != copy.ub.element:
        return None
    fills_blocks = length % BLOCK_BYTES == 0 and all(each.const == 0 for each in copy.padding.values())
    return length // size if fills_blocks or (op.kind is OpKind.STORE and copy.count is None) else None


def _is_named(op: Op) -> bool:
    """False for `t(i)`, where a member in front of the parentheses is the tensor itself."""
    callee = op.node.callee if isinstance(op.node, syntax.CallExpr) else None
    return isinstance(callee, syntax.Member) and callee.member.name in (op.name, *op.api.aliases)


def _sides(op: Op) -> Iterator[Op]:
    if op.kind not in COPIES:
        yield op
        return
    for writes, reads in ((op.writes, ()), ((), op.reads)):
        side = Op(op.node, op.kind, op.name, op.args)
        side.parent, side.order, side.copy, side.writes, side.reads = op.parent, op.order, op.copy, writes, reads
        yield side


def _may_start_cube_cores(kernel: Kernel) -> bool:
    text = kernel.subject.extent.text
    return bool(kernel.ops(OpKind.CUBE, OpKind.MATMUL)) or _WITH_CUBE_CORES.search(text) is not None


def _check_work(run: Loop, kernel: Kernel) -> None:
    if is_on_a_cube_core(run, kernel):
        raise Refusal(f"`{kernel.name}` runs the loop on a cube core, which has no threads")
    in_ub = any(ref.memory.space == "ubuf" for op in run.ops() for ref in op.reads + op.writes)
    if "cube" in run.cores and not in_ub and _may_start_cube_cores(kernel):
        raise Refusal(f"`{kernel.name}` may run the loop on its cube cores too, which have no threads")
    if ends_early(run):
        raise Refusal("the loop may end early, so each pass depends on all before it")
    if any(isinstance(each, Loop) for each in run.walk()):
        raise Refusal("the loop holds another loop")
    for op in run.ops():
        if op.kind in (*SCALAR_ACCESSES, *COPIES) and op.call is not run.call:
            helper = next(each for each in op.ancestors() if isinstance(each, Call) and each.call is run.call)
            raise Refusal(f"what line {helper.span.line} calls accesses memory, and threads cannot call it")
        if op.kind in COPIES and copied_elements(op) is None:
            raise Refusal(f"the copy on line {op.span.line} pads its row, or its length is not constant")
        if op.kind not in (*SCALAR_ACCESSES, *COPIES, OpKind.GET) and not only_waits(op):
            raise Refusal(f"threads cannot call `{op.spelling}`, as line {op.span.line} does")
    if any(each.type is DOUBLE and run.changes(each) for each in values_in(run)):
        raise Refusal("threads have no `double`")
    if flag := next((op for op in open_flags(kernel, run) if op.is_inside(run)), None):
        raise Refusal(f"the flag on line {flag.span.line} has its partner outside the pass")
