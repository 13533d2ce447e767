"""Whether two accesses to GM can touch the same bytes."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from kernlint.analyzer.ascend.api import OpKind, Trait
from kernlint.analyzer.ascend.ir.events import Call, Loop, Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.ir.objects import Held, Memory, Object, Ref
from kernlint.analyzer.build.folders import host_folder
from kernlint.analyzer.cpp.declarations import Function
from kernlint.analyzer.cpp.types import size_of
from kernlint.analyzer.symbolic.opcodes import CONVERSIONS, Opcode
from kernlint.analyzer.symbolic.solver import Term, Terms, any_of
from kernlint.analyzer.symbolic.values import ZERO, Value
from kernlint.fixers.ascend.proving.prover import Obligation
from kernlint.fixers.ascend.proving.scene import Scene
from kernlint.launches.aliasing import Sharing, sharing_of

_Origin = Memory | Held
"""A buffer, or the `ListTensorDesc` that gave its address."""


class Bytes(NamedTuple):
    start: Term
    length: Term

    def is_apart_from(self, other: Bytes) -> Term:
        is_empty = any_of(self.length <= 0, other.length <= 0)
        return any_of(is_empty, self.start + self.length <= other.start, other.start + other.length <= self.start)


def gm_of(op: Op) -> Ref | None:
    return next((ref for ref in op.writes + op.reads if ref.memory.space == "gm"), None)


class GmAccesses:
    """Those of one trace. Unless a launch shows otherwise, two arguments are one address or lie apart."""

    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel

    def may_meet(self, first: Op, second: Op) -> bool:
        """Whether some launch may give both one buffer."""
        one, other = gm_of(first), gm_of(second)
        assert one is not None and other is not None
        return any(self._may_share(a, b) for a in self._origins(one) for b in self._origins(other))

    def apart(self, claim: str, first: Op, second: Op, loop: Loop | None) -> Obligation | None:
        """That `second` misses what `first` touched, in a later pass of `loop` if one is given.

        None if they are in buffers that no launch shares.
        """
        one, other = gm_of(first), gm_of(second)
        assert one is not None and other is not None
        if not self.may_meet(first, second):
            return None
        bases = [_base(one), _base(other)] if one.memory is not other.memory else [ZERO, ZERO]

        def goal(scene: Scene) -> Term:
            now, later = scene.at(first), scene.in_later_pass(loop, second) if loop else scene.at(second)
            return _row(first, bases[0], now, scene).is_apart_from(_row(second, bases[1], later, scene))

        is_known = not self._may_be_shifted(one, other) and all(map(_has_extent, (first, second)))
        return Obligation(claim, (first, second), goal if is_known and not self._has_copy_modes else Scene.never)

    @cached_property
    def _has_copy_modes(self) -> bool:
        """They make a copy reach further than its arguments say."""
        return any(op.has(Trait.COPY_MODE) for op in self._kernel.ops(OpKind.OTHER))

    def _may_share(self, one: _Origin, other: _Origin) -> bool:
        if not isinstance(one, Memory) or not isinstance(other, Memory):
            is_known = all(not isinstance(each, Memory) or self._position(each) is not None for each in (one, other))
            return one is other or not (is_known and self._parameters) or bool(self._sharing.same)
        if one is other or (one.is_workspace and other.is_workspace):
            return True
        first, second = self._position(one), self._position(other)
        if first is None or second is None or first == second:
            return True
        return (min(first, second), max(first, second)) in self._sharing.same

    def _origins(self, ref: Ref) -> list[_Origin]:
        """An address that was read from a list of tensors belongs to that list: its memory, or its `ListTensorDesc`."""
        parts = set(_base(ref).walk())
        found: list[_Origin] = []
        for op in (each for each in self._address_readers if each.result in parts):
            listed = op.receiver.bare if isinstance(op.receiver, Value) else op.receiver
            if listed and op.has(Trait.READS_TENSOR_LIST):
                found.append(listed)
            elif self._is_operator:  # Elsewhere a table may hold any address.
                found += _memories_given(op)
        return found or [*self._buffers(ref)]

    def _buffers(self, ref: Ref) -> Sequence[Memory]:
        """A set-up that returns early leaves a tensor without an address, which a right launch then never uses."""
        memories = ref.memory.candidates
        return [each for each in memories if not each.is_unset or self._may_be_set_unseen(each)] or memories

    def _may_be_set_unseen(self, memory: Memory) -> bool:
        given = (each for op in self._kernel.ops(OpKind.UNKNOWN) for each in (op.receiver, *op.args))
        return any(
            memory in each.memory.candidates if isinstance(each, Ref) else each.kind not in ("params", "pipe")
            for each in given
            if isinstance(each, Ref | Object)
        )

    @property
    def _is_operator(self) -> bool:
        return host_folder(self._kernel.unit.source.path) is not None

    @cached_property
    def _address_readers(self) -> list[Op]:
        return self._kernel.ops(OpKind.GET_VALUE, OpKind.UNKNOWN, OpKind.OTHER)

    def _position(self, memory: Memory) -> int | None:
        """Among the entry point's parameters."""
        if memory.is_workspace:
            return next((at for each, at in self._parameters.items() if each.name == self._workspace_name), None)
        return self._parameters.get(memory)

    @cached_property
    def _workspace_name(self) -> str | None:
        """An operator's last two parameters are its workspace and its tiling data."""
        names = [each.name for each in self._parameters]
        return names[-2] if len(names) > 2 else None

    @cached_property
    def _parameters(self) -> dict[Memory, int]:
        entry, call = self._kernel.subject, next(iter(self._kernel.root.events), None)
        if not self._kernel.is_entry_point or not isinstance(entry, Function) or not isinstance(call, Call):
            return {}
        bound = ((at, call.bindings.get(each.name)) for at, each in enumerate(entry.parameters))
        return {held.memory: at for at, held in bound if isinstance(held, Ref)}

    @cached_property
    def _sharing(self) -> Sharing:
        assert isinstance(self._kernel.subject, Function)
        return sharing_of(self._kernel.subject, self._kernel.unit)

    def _may_be_shifted(self, one: Ref, other: Ref) -> bool:
        """Whether the two offsets may count from different places in one buffer."""
        if one.memory is other.memory:
            return False
        positions = [{self._position(each) for each in self._buffers(ref)} for ref in (one, other)]
        pairs = {(min(a, b), max(a, b)) for a in positions[0] for b in positions[1] if a is not None and b is not None}
        is_in_workspace = one.memory.is_workspace != other.memory.is_workspace
        is_from_anywhere = None in positions[0] | positions[1] and self._kernel.is_entry_point and not self._is_operator
        return is_in_workspace or is_from_anywhere or (bool(pairs) and not pairs.isdisjoint(self._sharing.shifted))


def _memories_given(op: Op) -> list[Memory]:
    refs = (each for each in (op.receiver, *op.args) if isinstance(each, Ref))
    return [memory for ref in refs for memory in ref.memory.candidates if memory.space == "gm"]


def _base(ref: Ref) -> Value:
    """The address from which an offset counts, if it came as a number. Otherwise the memory itself starts at 0."""
    value = ref.offset
    while value.op in (Opcode.ADD, Opcode.SUB, *CONVERSIONS):
        value = value.args[0]
    return value if value.is_loaded or value.is_opaque else ZERO


def _has_extent(op: Op) -> bool:
    return op.copy is not None or op.kind in (OpKind.GET_VALUE, OpKind.SET_VALUE)


def _row(op: Op, base: Value, terms: Terms, scene: Scene) -> Bytes:
    """Any one of a copy's rows."""
    ref = gm_of(op)
    assert ref is not None
    start = terms.offset(ref.offset) - terms.offset(base)
    if op.copy is None:
        return Bytes(start, terms.number(size_of(ref.element)))
    length = terms.offset(op.copy.row_bytes)
    if not op.copy.rows.is_exactly(1):
        start += scene.index_below(terms.number(op.copy.rows)) * (length + terms.offset(op.copy.gm_gap))
    return Bytes(start, length)
