"""Whether a load reads what a store wrote, in the same pass of a loop or in the next."""

from __future__ import annotations

from collections.abc import Hashable

from kernlint.analyzer.ascend.ir.conditions import Guards
from kernlint.analyzer.ascend.ir.events import Loop, Op
from kernlint.analyzer.cpp.types import is_element_size
from kernlint.analyzer.symbolic.evaluation import Evaluation, is_leaf
from kernlint.analyzer.symbolic.normal_form import polynomial_of
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.scalars import Number
from kernlint.analyzer.symbolic.values import Carried, Value

_SEEDS = (1009, -40009)
"""Inputs grow in one sample and shrink in the other, so that each side of a `min` is tried."""
_MOST_IN_FLIGHT = 2
"""A loop of more passes has waited for its first store by the time that it ends."""


def reads_back(store: Op, load: Op, across: Loop | None) -> bool:
    """The addresses are worked out for some arbitrary sizes, which sees through parities and flipped flags.

    `across` is the loop whose next pass makes the load. Loops that the two do not share are taken to make one pass.
    """
    apart = [
        loop
        for loop in {*store.loops, *load.loops}
        if loop is not across and not _holds_both(loop, store, load, across)
    ]
    if any((loop.most_trips or 0) > _MOST_IN_FLIGHT for loop in apart):
        return False
    if across and any(each.varies_in(across) for op in (store, load) for each in Guards().of(op)):
        return False
    outer = [loop for loop in load.loops if loop not in apart and loop is not across]
    for first, seed in enumerate(_SEEDS):
        inputs: dict[Hashable, int] = {}
        passes = dict.fromkeys(apart, 0) | dict.fromkeys(outer, 1)
        then, now = (_Sample(inputs, seed, passes | ({across: first + each} if across else {})) for each in (0, 1))
        written, read = then(store.writes[0].offset), now(load.reads[0].offset)
        length = store.copy.row_bytes.integer if store.copy else None
        if written is None or read is None or not 0 <= read - written < (length or 1):
            return False
    return True


def _holds_both(loop: Loop, store: Op, load: Op, across: Loop | None) -> bool:
    return store.is_inside(loop) and load.is_inside(loop) and not (across and loop.is_inside(across))


class _Sample(Evaluation):
    """Values in given passes of some loops. Each input has a number of its own, and data has none."""

    def __init__(self, inputs: dict[Hashable, int], seed: int, passes: dict[Loop, int]) -> None:
        super().__init__(lambda _: None)  # A method of its own here would make a cycle.
        self._inputs, self._seed, self._passes = inputs, seed, passes

    def _leaf(self, value: Value) -> Number | None:
        if value.op is Opcode.ITERATION:
            return next((number for loop, number in self._passes.items() if loop.iteration is value), None)
        if value.is_loaded or value.is_opaque or any(loop.changes(value) for loop in self._passes):
            return None
        if value.op is Opcode.CORE or is_element_size(value):
            return 2
        return self._inputs.setdefault(polynomial_of(value), abs(self._seed + 37 * len(self._inputs) ** 2))

    def _compute(self, value: Value) -> Number | None:
        if is_leaf(value):
            return self._leaf(value)
        if isinstance(value, Carried) and value.step is None:
            loop = next((loop for loop in self._passes if value in loop.following), None)
            if loop is None:
                return None
            if later := self._passes[loop]:
                return _Sample(self._inputs, self._seed, self._passes | {loop: later - 1})(loop.following[value])
        number = super()._compute(value)
        # Of two arbitrary sizes the first is often the smaller, and a stride of 0 would make all addresses meet.
        is_vanishing = number == 0 and value.op is Opcode.DIV and not value.traits
        return self._leaf(value) if is_vanishing else number
