"""How many rows a batch may hold, given the UB that is left."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from kernlint.analyzer.ascend.analyses.budget import Budget, largest
from kernlint.analyzer.ascend.api import BLOCK_BYTES, OpKind
from kernlint.analyzer.ascend.host.declared_ub import reserved_bytes
from kernlint.analyzer.ascend.ir.buffers import Allocation, whole_blocks
from kernlint.analyzer.ascend.ir.events import Call, Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.call_graph import assigns_outside, definitions, reached_from
from kernlint.analyzer.cpp.symbols import Symbols
from kernlint.analyzer.symbolic.normal_form import polynomial_of
from kernlint.fixers.ascend.batching.call_site import flat
from kernlint.fixers.ascend.batching.extents import narrow_slot
from kernlint.fixers.ascend.batching.row_buffer import RowBuffer
from kernlint.fixers.ascend.buffer_guard import check_safe_to_hoist
from kernlint.fixers.ascend.proving.prover import Obligation, Prover
from kernlint.fixers.ascend.proving.scene import Scene
from kernlint.fixers.ascend.proving.ub_fit import fits
from kernlint.fixers.ascend.users import Place, other_ub_use, place
from kernlint.fixers.ascend.writing import factor, operand
from kernlint.fixers.registry import Proof, Refusal

BATCH_BYTES = 16 * 1024
"""Copies of this size reach the pipe's full speed; larger batches only delay the other pipes."""

_ROWS_TO_TRY = (64, 16)
_SHORT_ROW = BATCH_BYTES // min(_ROWS_TO_TRY)


@dataclass(frozen=True)
class BatchSize:
    rows: int
    doubles: bool
    """Whether a queue with one buffer gets a second, so that one batch is copied while the next is worked on."""
    others: str | None = None
    """If set, `rows` is halved at run time until the batch fits in `limit` beside these many bytes."""
    limit: int = 0
    slot: int | None = None
    """If set, the buffer stays as it is, and holds as many slots of these bytes as fit, up to `rows`."""
    longest: int | None = None
    """If set, rows that take more bytes than this go one at a time."""
    proofs: Sequence[Proof] = ()

    @property
    def is_set_at_run_time(self) -> bool:
        """Then a row of over `BATCH_BYTES` goes alone."""
        return self.others is not None or self.longest is not None

    def describe(self) -> str:
        return f"{'up to ' * (self.is_set_at_run_time or self.slot is not None)}{self.rows} rows"


def batch_sizes(runs: Sequence[Sequence[RowBuffer]]) -> list[BatchSize]:
    """For each run of the loop, the buffers that hold a batch together. They are of one size and count."""
    slots, group = {narrow_slot(each) for run in runs for each in run}, runs[0]
    row_buffer, places = group[0], [place(each.allocation) for each in group]
    if len(slots) == 1 and (slot := slots.pop()):
        return [BatchSize(rows, doubles=False, slot=slot) for rows in _ROWS_TO_TRY]
    users, bounds = row_buffer.users, row_buffer.unit.options.bounds
    budgets = [
        _budget(kernel, each, places)
        for kernel in users.kernels
        for each in kernel.allocations
        if place(each) == places[0]
    ]
    if reason := next(filter(None, (budget.blind_spot for budget in budgets)), None) or other_ub_use(users):
        raise Refusal(f"the kernel's UB use cannot be added up: {reason}")
    limit = users.ub_limit - max(reserved_bytes(budget) for budget in budgets)
    doubled = [replace(budget, counts=dict.fromkeys(budget.anchors, 2)) for budget in budgets]
    may_double = row_buffer.alloc is not None and not any(each.other_calls for each in group)
    may_double = may_double and all(
        budget.anchors[0].count.is_exactly(1) and budget.excess_buffers(bounds) is None for budget in doubled
    )
    for choice in [doubled] * may_double + [budgets]:
        if (most := min(_rows_that_fit(budget, limit, bounds) for budget in choice)) > 1:
            break
    fixed = [BatchSize(rows, choice is doubled) for rows in sorted({min(most, each) for each in _ROWS_TO_TRY})[::-1]]
    is_constant = all(each.bytes is not None for budget in budgets for each in budget.allocations)
    if is_constant and most < 2:
        raise Refusal(f"no second row fits in the {limit:,} bytes of UB that the kernel may use")
    if is_constant or most >= min(_ROWS_TO_TRY):
        return fixed
    # A bound may lie far above the sizes that are launched, so the real ones decide wherever they can be written.
    try:
        others = _shared_other_bytes(budgets)
    except Refusal:
        if most >= 2:
            return fixed
        if short := _for_short_rows(row_buffer, places, limit):
            return [short]
        raise
    return [BatchSize(rows, may_double, others, limit) for rows in _ROWS_TO_TRY]


def _budget(kernel: Kernel, first: Allocation, places: Collection[Place]) -> Budget:
    anchors = (each for each in first.peers if place(each) in places and each.op.call is first.op.call)
    return Budget(kernel, sorted({first, *anchors}, key=lambda each: each.op.order))


def _for_short_rows(row_buffer: RowBuffer, places: Collection[Place], limit: int) -> BatchSize | None:
    """Where the other buffers follow the row's length too, a short row proves that there is room."""
    rows, set_up = min(_ROWS_TO_TRY), row_buffer.allocation.op

    def state(op: Op, kernel: Kernel) -> Iterator[Obligation]:
        first = next((each for each in kernel.allocations if each.op is op), None)
        if first is None or not first.count.integer:
            yield Obligation("the number of buffers is known", [op], Scene.never)
            return
        budget = _budget(kernel, first, places)
        counts = dict.fromkeys(budget.anchors, rows * first.count.integer)
        if not all(each.op.is_inside(arm) for each in budget.anchors for arm in op.guards):
            yield Obligation("the buffers are set up together", [op], Scene.never)
        yield from fits(replace(budget, counts=counts), limit, op, where_at_most=_SHORT_ROW)

    prover = Prover(row_buffer.unit, by_type=True)
    outcome = prover.decide(set_up, row_buffer.found.kernel, state, row_buffer.users.kernels)
    if outcome.open or not outcome.proofs:
        return None
    return BatchSize(rows, doubles=False, longest=_SHORT_ROW, proofs=outcome.proofs)


def _shared_other_bytes(budgets: Sequence[Budget]) -> str:
    sums = {_other_bytes(budget) for budget in budgets}
    if len(sums) > 1:
        raise Refusal("the kernels that share this code allocate different things beside it")
    return sums.pop()


def _rows_that_fit(budget: Budget, limit: int, bounds: Mapping[str, int]) -> int:
    """How many rows fit in the UB that is left. 0 if some size has no bound."""
    own = budget.anchors[0]
    total, row = budget.most_bytes(bounds), largest(own.size, bounds)
    count = budget.counts.get(own) or largest(own.count, bounds)
    if total is None or not row or not count:
        return 0
    each_row = len(budget.anchors) * count * whole_blocks(row)
    return min(1 + (limit - total) // each_row, max(2, BATCH_BYTES // whole_blocks(row)))


def _other_bytes(budget: Budget) -> str:
    """What the kernel's other buffers take at most, as an expression that holds at the queue's `InitBuffer`."""
    own = budget.anchors[0]
    others = [each for each in budget.allocations if each not in budget.anchors]
    terms = [_bytes_at(each, own, budget.kernel.unit.symbols) for each in others if each.bytes is None]
    fixed = sum(each.bytes or 0 for each in others)
    return " + ".join([*terms, str(fixed)] if fixed or not terms else terms)


def _bytes_at(other: Allocation, own: Allocation, symbols: Symbols) -> str:
    call, node = own.op.call, other.op.node
    if call is None or call.function is None or other.op.call is not call or not isinstance(node, syntax.CallExpr):
        raise Refusal(f"the size of `{other.buffer.name}` is not known where `{own.buffer.name}` is set up")
    check_safe_to_hoist(other, call.function, own.op.node.start)
    used = {each.name for arg in node.args[1:] for each in arg.walk() if isinstance(each, syntax.Name)}
    getters = reached_from(symbols, (each for name in sorted(used) for each in definitions(symbols, name)))
    used |= {each.name for getter in getters for each in getter.body.block.walk() if isinstance(each, syntax.Name)}
    first, last = sorted((node.start, own.op.node.start))
    helpers = {event.node for event in call.walk() if isinstance(event, Call)} | {
        op.node for op in call.ops(OpKind.UNKNOWN)
    }
    for each in call.function.body.block.walk():
        changed = {each.name} if isinstance(each, syntax.Variable) else set()
        if isinstance(each, syntax.Assign):
            changed = {name.name for name in each.target.walk() if isinstance(name, syntax.Name)}
        between = first < each.start < last
        out_of_scope = isinstance(each, syntax.Variable) and other.op.guards != own.op.guards
        calls_out = between and (
            _assigns(each, symbols) or (isinstance(each, syntax.ExprStmt) and each.expr in helpers)
        )
        if calls_out or (changed & used and (between or out_of_scope)):
            raise Refusal(f"the size of `{other.buffer.name}` may differ where `{own.buffer.name}` is set up")
    size = factor(flat(node.args[-1]))
    if not polynomial_of(other.size).is_multiple_of(BLOCK_BYTES):
        size = f"({size} + {BLOCK_BYTES - 1})"
    return size if other.count.is_exactly(1) else f"{operand(flat(node.args[1]))} * {size}"


def _assigns(node: syntax.Node, symbols: Symbols) -> bool:
    """Whether it calls a function that may change a member or an argument."""
    callee = node.callee if isinstance(node, syntax.CallExpr) else None
    called = callee.member if isinstance(callee, syntax.Member) else callee
    functions = definitions(symbols, called.name) if isinstance(called, syntax.Name) else []
    return any(map(assigns_outside, reached_from(symbols, functions)))
