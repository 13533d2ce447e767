"""Queue calls in the form that their queue's depth rules out. The vendor's headers assert this when compiled."""

from collections.abc import Iterator

from kernlint.analyzer.ascend.api import OpKind
from kernlint.analyzer.ascend.dialect.violation import Violation, in_device_builds
from kernlint.analyzer.ascend.ir.events import Op
from kernlint.analyzer.ascend.ir.objects import Object
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.symbolic.values import Value


def wrong_queue_forms(unit: TracedUnit) -> Iterator[Violation]:
    ops = (op for kernel in unit.kernels for kind in (OpKind.ALLOC, OpKind.DEQUEUE) for op in kernel.ops(kind))
    return in_device_builds(unit, filter(None, (_violation(unit, op) for op in ops)))


def _violation(unit: TracedUnit, op: Op) -> Violation | None:
    queue, is_in_place = op.receiver, bool(op.args)
    if not isinstance(queue, Object) or queue.kind != "queue":
        return None
    given = queue.type.args[2 if queue.type.name == "TQueBind" else 1 :]
    depth = given[0].integer if given and isinstance(given[0], Value) else None
    if depth is None or (depth == 0) == is_in_place or (span := op.span_in(unit.source.path)) is None:
        return None
    if op.may_be_left_out:
        return None
    return Violation(
        "a queue call of the wrong form",
        span,
        f"`{queue.name}` has depth {depth}, so `{op.spelling}` must {'return' if is_in_place else 'take'} the tensor",
        f"give the queue a depth of {int(not is_in_place)}, or use the other form",
    )
