"""A `SetFlag` has no `WaitFlag` to match it, or the other way round, or it raises a flag that a queue is using.

## Why it matters
A flag is one bit for each event and id. A wait for a flag that nothing raises blocks its pipe until the kernel times
out. Raising a flag twice without a wait is undefined and can hang, and a flag left raised lets the next kernel's wait
through too early. Before the 950, a queue raises flags too: from `EnQue` to `DeQue` it holds the lowest free ID of its
event, so a literal `EVENT_ID0` there raises that flag a second time.

## Example
```cpp
__global__ __aicore__ void step()
{
    SetFlag<HardEvent::MTE2_V>(EVENT_ID0);
    WaitFlag<HardEvent::MTE2_V>(EVENT_ID1);
}
```
Use instead:
```cpp
__global__ __aicore__ void step()
{
    SetFlag<HardEvent::MTE2_V>(EVENT_ID0);
    WaitFlag<HardEvent::MTE2_V>(EVENT_ID0);
}
```

## Not reported
Flags raised a pass ahead and drained after the loop; a loop that only drains a counted number of flags; calls under
conditions that may go together; helpers whose caller may hold the partner; kernels that call code which cannot be
followed; a path of the kind of core that lacks the flag's pipes; and flags between cores, which are `stuck-core-sync`.
"""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from kernlint.analyzer.ascend.analyses.accesses import QUEUE_PIPES
from kernlint.analyzer.ascend.analyses.balance import Balance, PathSum, jumps_by_target
from kernlint.analyzer.ascend.analyses.whole_kernels import is_whole, unseen_code
from kernlint.analyzer.ascend.api import OpKind, Trait
from kernlint.analyzer.ascend.ir.buffers import Queue
from kernlint.analyzer.ascend.ir.conditions import Guards, leaves_before
from kernlint.analyzer.ascend.ir.events import Loop, Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.findings import Finding
from kernlint.analyzer.hardware import CHIP_DATA, CORE_KINDS
from kernlint.analyzer.symbolic.values import Value
from kernlint.checks.registry import Group, rule

_RAISED = {
    "no-partner": "`{}` is raised, but nothing waits for it",
    "other-id": "`{}` is raised with an id that nothing waits for",
    "in-loop": "a pass can raise `{}` more often than it waits for it",
    "left-over": "`{}` is still raised when the kernel ends",
    "queued": "`{}` is raised with an id that an enqueued tensor is using",
}
_AWAITED = {
    "no-partner": "nothing raises `{}`, so this wait never ends",
    "other-id": "nothing raises `{}` with this id, so this wait never ends",
    "unprimed": "nothing has raised `{}` before this wait, so it never ends",
    "in-loop": "a pass can wait for `{}` more often than it raises it",
    "left-over": "`{}` is awaited more often than it is raised, so a wait never ends",
}
_PAIR_THEM = "give each `SetFlag` one `WaitFlag` with the same event and id, on every path"
_WEIGHTS = {OpKind.SET_FLAG: 1, OpKind.WAIT_FLAG: -1}


class _FlagFault(NamedTuple):
    kind: Literal["no-partner", "other-id", "unprimed", "in-loop", "left-over", "queued"]
    op: Op
    loop: Loop | None = None

    @property
    def event(self) -> str:
        return "_".join(self.op.event or ())


@rule("unpaired-flag", Group.CORRECTNESS)
def check(unit: TracedUnit) -> Iterator[Finding]:
    for fault in (fault for kernel in unit.kernels for fault in (*_flag_faults(kernel), *_clashes(kernel))):
        if span := fault.op.span_in(unit.source.path):
            yield Finding(
                span,
                (_RAISED if fault.op.kind is OpKind.SET_FLAG else _AWAITED)[fault.kind].format(fault.event),
                related=[(fault.loop.header, "in this loop")] if fault.loop else [],
                help="take the id from `FetchEventID`" if fault.kind == "queued" else _PAIR_THEM,
                variant=fault.kind,
                origin=fault.op.span,
            )


def _flag_faults(kernel: Kernel) -> Iterator[_FlagFault]:
    by_event: dict[tuple[str, str] | None, list[Op]] = {}
    for op in kernel.ops(*_WEIGHTS):
        by_event.setdefault(op.event, []).append(op)
    if not by_event or None in by_event or not kernel.complete or any(unseen_code(kernel)):
        return
    guards, jumps, whole = Guards(), jumps_by_target(kernel.events), is_whole(kernel)
    for ops in by_event.values():
        if _are_adjacent_pairs(ops):
            continue
        if whole and len({op.kind for op in ops}) == 1:
            yield _FlagFault("no-partner", ops[0])
        elif whole and (stray := _with_an_id_of_its_own(ops)):
            yield _FlagFault("other-id", stray)
        elif whole or len({op.kind for op in ops}) == 2:
            if whole and _waits_before_any_raising(ops, guards):
                yield _FlagFault("unprimed", ops[0])
                continue
            balance = Balance(kernel.root, {op: _WEIGHTS[op.kind] for op in ops}, jumps, guards)
            yield from list(_in_loops(balance)) or (_left_over(balance) if whole else ())


def _clashes(kernel: Kernel) -> Iterator[_FlagFault]:
    """Flags with a literal id that are raised while as many tensors wait in queues of the same event."""
    literals = [(op, number) for op in kernel.ops(OpKind.SET_FLAG) if (number := _literal_id(op)) is not None]
    if not literals or not kernel.unit.chips or any(CHIP_DATA[chip.name].mutex_ids for chip in kernel.unit.chips):
        return
    if any(op.has(Trait.RESERVES_EVENT) for op in kernel.ops(OpKind.OTHER)):
        return
    guards = Guards()
    for flag, number in literals:
        queues = (queue for queue in kernel.queues if queue.object.is_tracked and _event_of(queue) == flag.event)
        if flag.event and sum(_is_holding(queue, flag, guards) for queue in queues) > number:
            yield _FlagFault("queued", flag)


def _event_of(queue: Queue) -> tuple[str, str] | None:
    return QUEUE_PIPES.get(queue.object.positions)


def _is_holding(queue: Queue, flag: Op, guards: Guards) -> bool:
    """Whether the queue's last call before a flag is an `EnQue` on its own route, which certainly ran."""
    earlier = [op for op in queue.ops_of(OpKind.ENQUEUE, OpKind.DEQUEUE) if op.order < flag.order]
    last = earlier[-1] if earlier else None
    if last is None or last.kind is not OpKind.ENQUEUE or len(last.template_args) > 1:
        return False
    is_one_stage = list(last.ancestors())[-2] is list(flag.ancestors())[-2]
    return is_one_stage and guards.nested(last, flag) and not leaves_before(last, flag)


def _identifier(op: Op) -> Value | None:
    return op.args[-1] if op.args and isinstance(op.args[-1], Value) else None


def _literal_id(op: Op) -> int | None:
    value = _identifier(op)
    if value is None or value.integer is not None:
        return value.integer if value else None
    digit = value.bare.name.removeprefix("EVENT_ID")
    return int(digit) if digit.isdigit() else None


def _are_adjacent_pairs(ops: list[Op]) -> bool:
    return len(ops) % 2 == 0 and all(
        (first.kind, second.kind, first.parent) == (OpKind.SET_FLAG, OpKind.WAIT_FLAG, second.parent)
        and second.order - first.order <= 2
        and _literal_id(first) == _literal_id(second)
        for first, second in zip(ops[::2], ops[1::2], strict=True)
    )


def _with_an_id_of_its_own(ops: list[Op]) -> Op | None:
    """A call whose id no partner uses. A wait is preferred, since that is where the kernel hangs."""
    used = {(op.kind, _literal_id(op)) for op in ops}
    if any(number is None for _, number in used):
        return None
    strays = [op for op in ops if not all((kind, _literal_id(op)) in used for kind in _WEIGHTS)]
    return min(strays, key=lambda op: _WEIGHTS[op.kind], default=None)


def _waits_before_any_raising(ops: list[Op], guards: Guards) -> bool:
    first = ops[0]
    is_put_off = any(constraint.varies_in(loop) for constraint in guards.of(first) for loop in first.loops)
    return first.kind is OpKind.WAIT_FLAG and not is_put_off and all(guards.nested(first, op) for op in ops[1:2])


def _in_loops(balance: Balance) -> Iterator[_FlagFault]:
    for sign in (1, -1):
        for loop, paths in balance.one_sided(sign):
            for path in paths:
                op = _unmatched(path, sign)
                identifier = _identifier(op)
                # A loop that only raises, or only waits, primes or drains one id in each pass.
                is_one_kind = len({each.kind for each in balance.weights if each.is_inside(loop)}) == 1
                if identifier is None or (is_one_kind and (loop.changes(identifier) or _settles_a_count(loop))):
                    continue
                if not (path.is_confined_to_an_end(loop) or _counts_passes(path, loop) or _is_elsewhere(path, op)):
                    yield _FlagFault("in-loop", op, loop)


def _is_elsewhere(path: PathSum, flag: Op) -> bool:
    """Whether a path is that of a kind of core which lacks the flag's pipes, and so skips the call."""
    homes = {name for name in ("cube", "vector") if set(flag.event or ()) <= set(CORE_KINDS[name].pipes)}
    return bool(homes) and not homes.intersection(*(each.cores for each in path.constraints))


def _settles_a_count(loop: Loop) -> bool:
    """Whether a loop does nothing but raise or await flags, as often as a number says that only a run knows."""
    is_counted = loop.trips is None or loop.trips.const is None
    return is_counted and all(op.kind in _WEIGHTS or op.kind is OpKind.OTHER for op in loop.ops())


def _counts_passes(path: PathSum, loop: Loop) -> bool:
    """State that the passes hand on, such as `first` or `issued < 2`, can confine a path to a few of them."""
    has_jump = not all(isinstance(step, Op) for step in path.steps)
    return any(
        constraint.varies_in(loop) and (constraint.is_about_state or not has_jump) for constraint in path.constraints
    )


def _left_over(balance: Balance) -> Iterator[_FlagFault]:
    paths = [path for path in balance.whole if any(isinstance(step, Op) for step in path.steps)]
    for sign in (1, -1):
        if paths and all(path.net is not None and path.net * sign > 0 for path in paths):
            yield _FlagFault("left-over", _unmatched(paths[0], sign))


def _unmatched(path: PathSum, sign: int) -> Op:
    """The call that is left over when each `WaitFlag` is paired with the nearest `SetFlag` before it."""
    raised: list[Op] = []
    waits: list[Op] = []
    for step in path.steps:
        if isinstance(step, Op) and step.kind is OpKind.SET_FLAG:
            raised.append(step)
        elif isinstance(step, Op) and raised:
            raised.pop()
        elif isinstance(step, Op):
            waits.append(step)
    left = raised if sign > 0 else waits
    return left[0] if left else next(step for step in path.steps if isinstance(step, Op))
