"""Finds the loops whose passes keep a buffer, or take more out of a queue than they put in."""

from collections.abc import Iterator

from kernlint.analyzer.ascend.analyses.balance import Balance, JumpsByTarget, PathSum
from kernlint.analyzer.ascend.analyses.queues.fault import QueueFault
from kernlint.analyzer.ascend.analyses.whole_kernels import has_heirs
from kernlint.analyzer.ascend.api import OpKind
from kernlint.analyzer.ascend.ir.buffers import Queue
from kernlint.analyzer.ascend.ir.conditions import Constraint, Guards
from kernlint.analyzer.ascend.ir.events import Arm, Jump, Loop, Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.ir.objects import Ref
from kernlint.analyzer.symbolic.guesses import assume
from kernlint.analyzer.symbolic.normal_form import polynomial_of
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.ranges import upper_bound
from kernlint.analyzer.symbolic.values import Carried

HELD = {OpKind.ALLOC: 1, OpKind.FREE: -1}
QUEUED = {OpKind.ENQUEUE: 1, OpKind.DEQUEUE: -1}


def kept_buffers(
    kernel: Kernel, queue: Queue, calls: list[Op], jumps: JumpsByTarget, guards: Guards
) -> Iterator[QueueFault]:
    weights = {op: HELD[op.kind] for op in calls if op.kind in HELD}
    if not any(op.kind is OpKind.ALLOC and op.loops for op in weights):
        return
    balance = Balance(kernel.root, weights, jumps, guards)
    for loop, paths in balance.one_sided(+1):
        if balance.can_make_up(+1, besides=loop) or _has_a_buffer_for_each_pass(queue, loop):
            continue
        if any(
            op.receiver is not None and not isinstance(op.receiver, Ref)
            for op in loop.ops(OpKind.RESET, OpKind.UNKNOWN)
        ):
            continue
        freed_later = any(op.kind is OpKind.FREE and not op.is_inside(loop) and op.order > loop.order for op in weights)
        for path in paths:
            taken = [step for step in path.steps if isinstance(step, Op) and step.kind is OpKind.ALLOC][-1]
            jump = _skipping_jump(path, taken, weights)
            is_occasional = jump is None and any(constraint.varies_in(loop) for constraint in path.constraints)
            if path.is_confined_to_an_end(loop) and (freed_later or jump is None):
                continue
            if _may_be_ruled_out(kernel, loop, path, taken, balance.passes[loop]):
                continue
            if (is_occasional and freed_later) or _is_latched(taken):
                continue
            if any(op.kind is OpKind.FREE for op in weights) or not has_heirs(kernel):
                arms = (each for each in loop.walk() if isinstance(each, Arm) and not taken.is_inside(each))
                chosen = tuple(arm for arm in arms if guards.of_arm(arm) <= path.constraints)
                yield QueueFault("kept", queue, jump or taken, taken, chosen)


def _is_latched(taken: Op) -> bool:
    """Whether a buffer is taken under a test of a variable that the same arm then changes, as `if (!held)` is."""
    for arm in taken.guards:
        tested = [part for part in arm.condition.walk() if isinstance(part, Carried) and part.step is None]
        ends = (loop.following[each] for loop in arm.loops for each in tested if each in loop.following)
        if any(part.op is Opcode.SELECT and part.args[0] is arm.condition for end in ends for part in end.walk()):
            return True
    return False


def _may_be_ruled_out(kernel: Kernel, loop: Loop, path: PathSum, taken: Op, paths: list[PathSum]) -> bool:
    """Whether a buffer is kept only under settings, or in a state, that the kernel may never be in."""
    if any(constraint.is_compile_time or _is_empty_tile(constraint) for constraint in path.constraints):
        return True
    for sound in (other for other in paths if other.net == 0 and taken in other.steps):
        deciding = [constraint for constraint in path.constraints if constraint.opposite in sound.constraints]
        if any(constraint.is_about_state for constraint in deciding):
            return True
        if deciding and not kernel.is_entry_point and not any(constraint.varies_in(loop) for constraint in deciding):
            return True
    return False


def _is_empty_tile(constraint: Constraint) -> bool:
    """Whether a condition is a defensive test for an empty tile. A count of tiles that rounds up never gives one."""
    atoms = list(constraint.difference.atoms())
    is_length = len(atoms) == 1 and atoms[0].op in (Opcode.SELECT, Opcode.MIN) and not atoms[0].value.is_loaded
    return is_length and constraint.op is Opcode.EQ and constraint.holds and constraint.difference.constant_term == 0


def _has_a_buffer_for_each_pass(queue: Queue, loop: Loop) -> bool:
    most = assume(upper_bound(loop.trips)) if loop.trips is not None else None
    counts = [allocation.count for allocation in queue.allocations]
    if loop.trips is not None and any(polynomial_of(count) == polynomial_of(loop.trips) for count in counts):
        return True
    return most is not None and not all(count.integer is not None and count.integer < most for count in counts)


def _skipping_jump(path: PathSum, taken: Op, weights: dict[Op, int]) -> Jump | None:
    """The last jump on a path that skips a `FreeTensor`."""
    frees = [op for op in weights if op.kind is OpKind.FREE]
    for jump in (step for step in reversed(path.steps) if isinstance(step, Jump) and step.order > taken.order):
        if jump.target is not None and any(op.order > jump.order and op.is_inside(jump.target) for op in frees):
            return jump
    return None


def never_enqueued(kernel: Kernel, queue: Queue, calls: list[Op]) -> Iterator[QueueFault]:
    first = {op.kind: op for op in reversed(calls)}
    is_lacking = OpKind.ENQUEUE not in first and OpKind.DEQUEUE in first and OpKind.ALLOC in first
    if is_lacking and _sees_every_call(kernel, queue):
        yield QueueFault("empty", queue, first[OpKind.DEQUEUE], first[OpKind.ALLOC])


def _sees_every_call(kernel: Kernel, queue: Queue) -> bool:
    """A class that offers several steps, or has heirs, may leave the `EnQue` to its user."""
    is_one_step = len(kernel.stages.work) < 2 and kernel.stages.has_all_work
    return bool(queue.allocations) and is_one_step and not has_heirs(kernel)


def run_empty(
    kernel: Kernel, queue: Queue, calls: list[Op], jumps: JumpsByTarget, guards: Guards
) -> Iterator[QueueFault]:
    weights = {op: QUEUED[op.kind] for op in calls if op.kind in QUEUED}
    loops = {op.loops[0] for op in weights if op.loops}
    if not any(sum(weight for op, weight in weights.items() if op.is_inside(loop)) < 0 for loop in loops):
        return
    balance = Balance(kernel.root, weights, jumps, guards)
    for loop, paths in balance.one_sided(-1):
        before = [op for op in weights if op.order < loop.order]
        if len(paths) < len(balance.passes[loop]) or any(op.loops != loop.loops for op in before):
            continue
        waiting = sum(op.kind is OpKind.ENQUEUE for op in before)
        steps = [step for step in paths[0].steps if isinstance(step, Op)]
        # Several tensors that wait may be just one for each pass.
        for step in steps * min(2, loop.most_trips or 2) if waiting < 2 else ():
            waiting += weights[step]
            if waiting < 0 and not balance.can_make_up(-1, besides=loop) and _sees_every_call(kernel, queue):
                yield QueueFault("drained", queue, step, loop)
                break
