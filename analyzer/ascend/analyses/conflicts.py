"""Decides whether two accesses that nothing orders can meet: at one address, and on one path."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

from kernlint.analyzer.ascend.analyses.accesses import Access, overlap
from kernlint.analyzer.ascend.analyses.pipe_order import Slot
from kernlint.analyzer.ascend.api import OpKind, Trait
from kernlint.analyzer.ascend.ir.buffers import exclusive
from kernlint.analyzer.ascend.ir.conditions import Constraint, Guards, constraint_of, contradict, edge_of, leaves_before
from kernlint.analyzer.ascend.ir.events import Arm, Loop, Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.ir.objects import Memory, Object, Ref
from kernlint.analyzer.hardware import Pipe
from kernlint.analyzer.symbolic.normal_form import polynomial_of, slope
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.overflow import equal
from kernlint.analyzer.symbolic.ranges import Ranges
from kernlint.analyzer.symbolic.values import Carried, Value


class PassesApart(NamedTuple):
    loop: Loop
    passes: int


class Conflicts:
    def __init__(self, kernel: Kernel, guards: Guards) -> None:
        self._kernel, self._guards = kernel, guards
        self.alternating: set[Loop] = set()
        """The loops seen to use two parts of a buffer by turns, whose accesses meet only two passes apart."""

    @cached_property
    def _has_atomics(self) -> bool:
        return any(op.has(Trait.ATOMIC_MODE) for op in self._kernel.ops(OpKind.OTHER))

    def can_meet(self, earlier: Access, later: Access, buffer: Slot | Memory, apart: PassesApart | None) -> bool:
        if earlier.pipe is later.pipe and (apart is not None or not self._are_rival_copies(earlier, later)):
            return False
        if not overlap(earlier, later) or (apart and not self._meets_a_later_pass(earlier, later, buffer, apart)):
            return False
        return self._share_a_path(earlier, later) and not leaves_before(earlier.op, later.op)

    def skips_the_first_pass(self, op: Op, loop: Loop) -> bool:
        """Only in an arm that orders nothing, since the replay takes every arm's events as made in every pass."""
        return any(
            all(each.kind in (OpKind.LOAD, OpKind.STORE) or each.has(Trait.VECTOR_ONLY) for each in arm.ops())
            for arm in op.guards
            if arm.is_inside(loop) and any(_fails_at_first(each, loop) for each in self._guards.of_arm(arm))
        )

    def _share_a_path(self, earlier: Access, later: Access) -> bool:
        """Whether one is made whenever the other is. Unrelated conditions do not count: they may be exclusive."""
        if self._guards.nested(earlier.op, later.op):
            return True
        ours, theirs = self._guards.of(earlier.op), self._guards.of(later.op)
        if contradict(ours | theirs, ours | theirs):
            return False
        return self._needed_for(earlier) <= theirs or self._needed_for(later) <= ours

    def _needed_for(self, access: Access) -> frozenset[Constraint]:
        """The conditions around an access, but for those that only choose between two ways to make it."""
        needed = self._guards.of(access.op)
        for arm in access.op.guards:
            if _other_arm_does_as_much(arm, access):
                needed -= self._guards.of_arm(arm)
        return needed

    def _are_rival_copies(self, earlier: Access, later: Access) -> bool:
        if earlier.op.node is later.op.node or (later.pipe is Pipe.MTE3 and self._has_atomics):
            return False
        return earlier.writes and later.writes and earlier.op.guards == later.op.guards

    def _meets_a_later_pass(self, earlier: Access, later: Access, buffer: Slot | Memory, apart: PassesApart) -> bool:
        """Whether an address means the same in both passes, and the first access is made in most passes."""
        loop = apart.loop
        if not (isinstance(buffer, Slot) or _is_fixed(buffer)):
            return False
        if loop.changes(earlier.ref.offset):
            if not _alternates(earlier.ref.offset, loop, set()):
                return False
            self.alternating.add(loop)
            if apart.passes != 2:
                return False
        tested = frozenset[Constraint]().union(*map(self._guards.of_arm, earlier.op.guards))
        varying = (each for each in self._needed_for(earlier) if each.varies_in(loop))
        is_usual = all(_may_hold_before_the_last_pass(each, loop, is_an_exit=each not in tested) for each in varying)
        return is_usual and not _refills_a_constant(later, loop)


def _may_hold_before_the_last_pass(constraint: Constraint, loop: Loop, *, is_an_exit: bool) -> bool:
    """`is_an_exit` is for what holds once a `break`, `continue` or `return` was not taken: the usual way on."""
    if (edge := edge_of(constraint, loop)) is not None:
        return not edge.inside
    if constraint.is_about_state:
        return False
    if is_an_exit or all(atom.value.is_loaded for atom in constraint.difference.atoms() if loop.changes(atom.value)):
        return True
    if (growth := slope(constraint.difference, loop.iteration)) is None:
        return False
    if constraint.op is Opcode.EQ:
        return not constraint.holds
    return all((factor > 0) == constraint.holds for factor in growth.terms.values())


def _fails_at_first(constraint: Constraint, loop: Loop) -> bool:
    """As `i > 0` does, and `i >= start + 16` with an unsigned `start`."""
    if slope(constraint.difference, loop.iteration) in (None, 0):
        return False
    first = constraint.difference.without(lambda atom: atom.value is loop.iteration)
    if constraint.op is Opcode.EQ:
        return first.constant is not None and (first.constant == 0) != constraint.holds
    never_negative = first if constraint.holds else first * -1 - 1
    is_natural = all(Ranges().of(atom.value).low >= 0 for atom in first.atoms())
    return is_natural and all(factor >= 0 for factor in never_negative.terms.values())


def _other_arm_does_as_much(arm: Arm, access: Access) -> bool:
    """Whether it has the same pipe read or write the same place, as `DataCopyPad` does in the arm for a ragged tile."""
    assert arm.parent is not None
    others = (each for each in arm.parent.events if isinstance(each, Arm) and each is not arm)
    return any(
        ref.memory is access.ref.memory and equal(ref.offset, access.ref.offset)
        for other in others
        for op in other.ops()
        if op.pipe is access.pipe and op.guards[0] is other
        for ref in (op.writes if access.writes else op.reads)
    )


def _alternates(value: Value, loop: Loop, seen: set[Value]) -> bool:
    """Whether a value is the same in every second pass, as one made from `i % 2` or from a flag that flips is."""
    if not loop.changes(value) or value in seen:
        return True
    seen.add(value)
    if isinstance(value, Carried):
        return value in loop.following and _flips(value, loop.following[value])
    if _is_a_parity(value):
        stride = loop.stride(value.args[0])
        return (stride is not None and stride.constant is not None) or _alternates(value.args[0], loop, seen)
    is_computed = bool(value.args) and value.op not in (Opcode.LOAD, Opcode.UNKNOWN, Opcode.AFTER, Opcode.CALL)
    return is_computed and all(_alternates(each, loop, seen) for each in value.args)


def _is_a_parity(value: Value) -> bool:
    return (value.op, value.args[-1].const if value.args else None) in ((Opcode.MOD, 2), (Opcode.BIT_AND, 1))


def _flips(flag: Carried, following: Value) -> bool:
    """`1 - flag`, `!flag`, `flag ^ 1`, `(flag + 1) % 2` or `flag ? a : b`."""
    value = following.bare
    own = polynomial_of(flag)
    if _is_a_parity(value):
        return polynomial_of(value.args[0]) == own + 1
    if value.op in (Opcode.NOT, Opcode.BIT_XOR):
        return value.args[0].bare is flag and all(each.const is not None for each in value.args[1:])
    if value.op is Opcode.SELECT:
        is_tested = set(constraint_of(value.args[0]).difference.atoms()) == {own.atom}
        return is_tested and {each.const for each in value.args[1:]} == {0, 1}
    return (polynomial_of(value) + own).constant is not None


def _is_fixed(memory: Memory) -> bool:
    """Whether a tensor is the same memory in every pass, and not one of several that take turns."""
    return memory.owner is not None and memory.origin is None


def _refills_a_constant(access: Access, loop: Loop) -> bool:
    """Whether a write only puts back the value that is there, which is harmless to a store still reading it."""
    op, memory, offset = access.op, access.ref.memory, access.ref.offset
    if not op.has(Trait.FILLS) or any(
        loop.changes(value) for value in op.args[1:2] if not isinstance(value, Ref | Object)
    ):
        return False
    writers = (
        other for other in loop.ops() if any(ref.memory is memory and equal(ref.offset, offset) for ref in other.writes)
    )
    return all(other is op or exclusive(other, op) for other in writers)
