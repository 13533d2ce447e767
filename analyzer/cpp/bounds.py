"""How large a size can get. Sizes are taken to be at least zero."""

from __future__ import annotations

from collections.abc import Mapping

from kernlint.analyzer.cpp.values import Value


def upper_bound(value: Value, declared: Mapping[str, int]) -> int | None:
    """The largest that `value` can be, given bounds on variables and tiling fields by name."""
    return _Bounds(declared).of(value)


class _Bounds:
    def __init__(self, declared: Mapping[str, int]) -> None:
        self._declared = declared
        self._known: dict[Value, int | None] = {}

    def of(self, value: Value) -> int | None:
        if value.const is not None:
            return value.integer
        if value not in self._known:
            limits = (self._declared.get(value.name), self._derived(value))
            self._known[value] = min((limit for limit in limits if limit is not None), default=None)
        return self._known[value]

    def _derived(self, value: Value) -> int | None:
        op = value.op
        if op in ("var", "cast"):
            return self.of(value.args[0])
        if op == "select":
            atom = value.polynomial.atom
            op = "min" if atom is not None and atom.op == "min" else "max"
        elif len(value.args) != 2:
            return None
        left, right = self.of(value.args[-2]), self.of(value.args[-1])
        exact = value.args[-1].integer
        if op in ("min", "%", "&"):
            limits = (left, right - 1 if op == "%" and right else right)
            return min((limit for limit in limits if limit is not None and limit >= 0), default=None)
        if left is None:
            return None
        if op == "-":
            return left - (exact or 0)
        if op in ("/", "ceildiv"):
            return left if not exact or exact < 0 else left // exact if op == "/" else -(-left // exact)
        if op in ("<<", ">>") and exact is not None and 0 <= exact < 64:
            return left << exact if op == "<<" else left >> exact
        return None if right is None else {"+": left + right, "*": left * right, "max": max(left, right)}.get(op)
