"""Finds the flags and barriers that serve only a row's store, so that a batch needs them only once."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from kernlint.analyzer.ascend.api import OpKind, Returns
from kernlint.analyzer.ascend.ir.events import Call, Op
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.hardware import Pipe
from kernlint.analyzer.symbolic.normal_form import polynomial_of
from kernlint.analyzer.symbolic.values import Value
from kernlint.fixers.ascend.batching.row_buffer import RowBuffer


def waits_around(row_buffer: RowBuffer) -> tuple[list[syntax.Stmt], list[syntax.Stmt]]:
    """The waits to move with the store: those before it, and those after. One left in every pass is slow, but safe."""
    site = row_buffer.site
    function = site.event.call.function if site.event.call else None
    blocks = (each for each in (function.body.block.walk() if function else ()) if isinstance(each, syntax.Block))
    statements = next((each.statements for each in blocks if site.statement in each.statements), ())
    if not statements or _may_order_other_buffers(row_buffer):
        return [], []
    at = statements.index(site.statement)
    earlier = [each for each in statements[:at] if not isinstance(each, syntax.Declaration) or _ops(row_buffer, each)]
    return _pairs(row_buffer, reversed(earlier), before=True)[::-1], _pairs(
        row_buffer, statements[at + 1 :], before=False
    )


def _may_order_other_buffers(row_buffer: RowBuffer) -> bool:
    """Whether the store's waits may protect other buffers too, as order carries on from pipe to pipe."""
    store = row_buffer.found.op
    for op in row_buffer.found.loop.ops():
        writes_elsewhere = not all(map(row_buffer.owns, op.writes))
        if op is not store and (writes_elsewhere or (op.pipe is not None and op.order > store.order)):
            return True
    return False


def _ops(row_buffer: RowBuffer, statement: syntax.Stmt) -> list[Op]:
    """What a statement beside the store does, apart from fetching event IDs."""
    around = row_buffer.site.event.parent
    events = [each for each in (around.events if around else ()) if statement.span.contains(each.span)]
    inner = (each for event in events if not isinstance(event, Op) for each in getattr(event, "ops", list)())
    return [op for op in (*events, *inner) if isinstance(op, Op) and op.api.returns is not Returns.PURE]


def _pairs(row_buffer: RowBuffer, statements: Iterable[syntax.Stmt], *, before: bool) -> list[syntax.Stmt]:
    """The longest run of the first statements in which each flag is both set and waited for."""
    run: list[syntax.Stmt] = []
    complete = 0
    raised: Counter[object] = Counter()
    for statement in statements:
        ops = _ops(row_buffer, statement)
        is_call = isinstance(statement, syntax.ExprStmt) and isinstance(statement.expr, syntax.CallExpr)
        if not (is_call and ops and all(_serves_the_store(op, row_buffer, before=before) for op in ops)):
            break
        for op in ops:
            if op.kind is not OpKind.BARRIER:
                ids = tuple(polynomial_of(arg) if isinstance(arg, Value) else arg for arg in op.args)
                raised[op.event, ids] += 1 if op.kind is OpKind.SET_FLAG else -1
        run.append(statement)
        # Walking away from the store, a pair begins with its wait on one side and with its set on the other.
        if any(count > 0 if before else count < 0 for count in raised.values()):
            break
        complete = complete if any(raised.values()) else len(run)
    return run[:complete]


def _serves_the_store(op: Op, row_buffer: RowBuffer, *, before: bool) -> bool:
    if op.guards != row_buffer.found.op.guards or any(
        isinstance(each, Call) and each.function and each.function.body.assigned_outside
        for each in op.ancestors()
        if not row_buffer.found.op.is_inside(each)
    ):
        return False
    if op.kind is OpKind.BARRIER:
        return op.barrier_pipe in ("ALL", "MTE3")
    return op.kind in (OpKind.SET_FLAG, OpKind.WAIT_FLAG) and op.event is not None and op.event[before] == Pipe.MTE3
