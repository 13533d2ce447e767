"""Which values of a launcher are surely one object.

Equal keys only say that two are spelled alike. `jobs.pop()` gives another tensor each time, and `state.buffer` may
have been assigned in between.
"""

from __future__ import annotations

from collections.abc import Collection, Hashable

from kernlint.analyzer.triton.api import LIBRARIES
from kernlint.analyzer.triton.ir.values import TritonOp, TritonValue
from kernlint.fixers.triton.proving.tensors import may_reshape_in_place

_FIXED_ATTRIBUTES = frozenset({"shape", "ndim", "dtype", "device", "is_floating_point"})


class Identities:
    """`repeatable` are the calls that give the same result for the same arguments."""

    def __init__(self, repeatable: Collection[str]) -> None:
        self._repeatable = repeatable
        self._known: dict[TritonValue, int] = {}
        self._numbered: dict[Hashable, int] = {}

    def of(self, value: TritonValue) -> int:
        if value.op is TritonOp.GLOBAL and not value.data.startswith(LIBRARIES):
            # All mentions of a global are one value.
            return self._numbered.setdefault(object(), len(self._numbered))
        if value not in self._known:
            parts = (value.trace, value.key, *map(self.of, value.args)) if self._repeats(value) else value
            self._known[value] = self._numbered.setdefault(parts, len(self._numbered))
        return self._known[value]

    def _repeats(self, value: TritonValue) -> bool:
        if value.op is TritonOp.OPAQUE or may_reshape_in_place(value):
            return False
        if value.op is TritonOp.ATTRIBUTE:
            return value.data in _FIXED_ATTRIBUTES
        if value.op is TritonOp.ITEM:
            return value.args[0].data in ("shape", "stride")
        return not value.callee or (value.op is TritonOp.CALL and value.callee in self._repeatable)
