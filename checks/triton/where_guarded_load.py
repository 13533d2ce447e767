"""`tl.where` is meant to keep a load in bounds, but both of its arms are computed.

## Why it matters
`tl.where` is no branch. The load runs in every lane, so it reads before the start or past the end of the tensor, and
only then is the value thrown away. That faults when the tensor lies at the edge of an allocation.

## Example
```python
import triton
import triton.language as tl

@triton.jit
def previous(x, out, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    tl.store(out + i, tl.where(i > 0, tl.load(x + i - 1), 0))
```
Use instead:
```python
import triton
import triton.language as tl

@triton.jit
def previous(x, out, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(x + i - 1, mask=i > 0, other=0))
```

## Not reported
Conditions that do not describe the edge of the load's own index; indices that are clamped; loads whose mask, or an `if`
around them, already tests that edge. A whole tile with no mask is `unmasked-tail`.

## Fix
Adds the condition to the load's mask, which turns off only lanes that `tl.where` discards. Refused unless the load is
written inside the `tl.where` and has the condition's shape. Verified through the launcher, on its real tensors.
"""

from collections.abc import Iterator

from kernlint.analyzer.findings import Finding
from kernlint.analyzer.symbolic.polynomials import Polynomial
from kernlint.analyzer.triton.analyses.repairs import GuardedLoad
from kernlint.analyzer.triton.ir import affine
from kernlint.analyzer.triton.ir.accesses import PointerAccess
from kernlint.analyzer.triton.ir.affine import Atom, Offset, polynomial
from kernlint.analyzer.triton.ir.values import COMPARISONS, DependsOn, TritonOp, TritonValue, bare, inputs
from kernlint.analyzer.triton.model import JitFunction, TritonFile
from kernlint.checks.registry import Group, rule

_SIGNS = {TritonOp.GE: (1, 0), TritonOp.GT: (1, -1), TritonOp.LE: (-1, 0), TritonOp.LT: (-1, -1)}
"""`a OP b` holds where `sign * (a - b) + shift >= 0`."""
_ELEMENTWISE = frozenset({TritonOp.CAST, TritonOp.ADD, TritonOp.SUB, TritonOp.MUL, TritonOp.NEG})


@rule("where-guarded-load", Group.CORRECTNESS)
def check(file: TritonFile) -> Iterator[Finding]:
    for kernel in file.kernels:
        for access in kernel.accesses if any(call.callee == "where" for call in kernel.trace.calls) else ():
            guarded = _guarded(kernel, access) if access.kind == "load" else None
            if guarded and (edge := _crossed_edge(guarded)):
                yield Finding(
                    access.call.span,
                    f"this load reads {edge} of `{access.tensor_label}`: `where` discards the value only afterwards",
                    related=[(guarded.where.args[0].span, "this does not stop the load")],
                    help="put the condition in the load's `mask`",
                    subject=guarded,
                )


def _guarded(kernel: JitFunction, access: PointerAccess) -> GuardedLoad | None:
    value = access.call
    while len(value.users) == 1 and value.users[0].op in _ELEMENTWISE:
        value = value.users[0]
    where = value.users[0] if len(value.users) == 1 else None
    if not where or where.callee != "where" or len(where.positional) != 3 or where.args[0] is value:
        return None
    return GuardedLoad(kernel, access, where, where.args[1] is value)


def _crossed_edge(guarded: GuardedLoad) -> str | None:
    access = guarded.access
    address, trace = polynomial(access.pointer), access.call.trace
    tests = [(access.mask, True)] if access.mask else []
    known = [part for test, holds in (*tests, *access.site.conditions) for part in _parts(test, holds)]
    for test, holds in _parts(guarded.where.args[0], guarded.is_kept_if):
        if _skips_a_marker(test, holds, address, known):
            return "outside the bounds"
        slack = _slack(test, holds)
        moving = [atom for atom in slack.atoms() if trace.by_key[atom[0]].origin & DependsOn.INDEX] if slack else []
        if not slack or not moving or any(_covers(*part, slack, moving[0]) for part in known):
            continue
        if slack.coefficient(moving[0]) is None:
            continue
        is_lower = all(factor > 0 for term, factor in slack.terms.items() if any(atom in moving for atom, _ in term))
        if is_lower:
            index = slack
            can_cross = any(factor < 0 for factor in slack.terms.values()) or _is_loaded(trace.by_key[moving[0][0]])
        else:
            limit = Polynomial({term: factor for term, factor in slack.terms.items() if term and factor > 0})
            index = limit - slack - 1
            is_size = limit.atom is not None and trace.by_key[limit.atom[0]].op is TritonOp.PARAM
            can_cross = is_size and (index.constant_term > 0 or not affine.lane_atoms(index))
        if can_cross and _steps_by(address, index, moving[0]):
            return "before the start" if is_lower else "past the end"
    return None


def _skips_a_marker(test: TritonValue, holds: bool, address: Offset, known: list[tuple[TritonValue, bool]]) -> bool:
    """`label != ignore_index`, for a loaded index that nothing else tests."""
    if test.op is not (TritonOp.NE if holds else TritonOp.EQ):
        return False
    index, marker = map(bare, test.args)
    is_marker = marker.op is TritonOp.PARAM or (marker.number or 0) < -1
    is_index = _is_loaded(index) and any(key == index.key for key, _ in address.atoms())
    return is_marker and is_index and index not in inputs(*(other for other, _ in known))


def _is_loaded(value: TritonValue) -> bool:
    return value.op is TritonOp.LOAD


def _steps_by(address: Offset, index: Offset, atom: Atom) -> bool:
    """Whether the address is the index times a stride, plus terms that have nothing in common with it."""
    for placed in {each for each in address.atoms() if each[0] == atom[0]}:
        moved = index + (Polynomial.of(placed) - Polynomial.of(atom)) * (index.coefficient(atom) or 0)
        whole, own = address.coefficient(placed), moved.coefficient(placed)
        stride = whole.divided_by(own) if whole and own else None
        if stride and all(factor > 0 for factor in stride.terms.values()) and affine.has_terms(address, moved * stride):
            return True
    return False


def _parts(test: TritonValue, holds: bool) -> list[tuple[TritonValue, bool]]:
    """The conditions that all hold, or fail, where the test does."""
    test = bare(test)
    if test.op in (TritonOp.NOT, TritonOp.INVERT):
        return _parts(test.args[0], not holds)
    if test.op is (TritonOp.AND if holds else TritonOp.OR):
        return [*_parts(test.args[0], holds), *_parts(test.args[1], holds)]
    return [(test, holds)]


def _slack(test: TritonValue, holds: bool) -> Offset | None:
    """What is at least 0 where the test has that outcome. `i != 0`, `i != -1` and `i != n - 1` are taken for edges."""
    if test.op not in COMPARISONS:
        return None
    left, right = sorted(test.args, key=lambda side: not side.origin & DependsOn.INDEX)
    if test.op in _SIGNS:
        sign, shift = _SIGNS[test.op]
        slack = (polynomial(test.args[0]) - polynomial(test.args[1])) * sign + shift
        return slack if holds else -slack - 1
    if holds != (test.op is TritonOp.NE):
        return None
    difference = polynomial(left) - polynomial(right)
    return (
        difference - 1
        if right.number in (0, -1)
        else -difference - 1
        if polynomial(right).constant_term == -1
        else None
    )


def _covers(test: TritonValue, holds: bool, slack: Offset, atom: Atom) -> bool:
    """Whether a condition that the load does obey may keep it within the same edge."""
    if not any(value.key == atom[0] for value in inputs(test)):
        return False
    own = _slack(test, holds)
    factors = [
        [factor for term, factor in total.terms.items() if any(each[0] == atom[0] for each, _ in term)]
        for total in (own or Polynomial({}), slack)
    ]
    if own is None or not factors[0]:
        return True
    if factors[0][0] * factors[1][0] < 0:
        return False
    return ((own - slack).constant or 0) <= 0
