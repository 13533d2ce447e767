"""Plans one variant of a loop: a version for each outcome of the conditions that its passes share."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from kernlint.analyzer.ascend.api import BLOCK_BYTES
from kernlint.analyzer.targets import Target
from kernlint.fixers.ascend.elements.algebra import Algebra
from kernlint.fixers.ascend.elements.facts import Facts
from kernlint.fixers.ascend.elements.lifting import Lifter, Undecided
from kernlint.fixers.ascend.elements.passes import Pass
from kernlint.fixers.ascend.elements.placing import Version, place
from kernlint.fixers.ascend.elements.streams import Stream
from kernlint.fixers.ascend.writing import operand
from kernlint.fixers.registry import Refusal

_MOST_CONDITIONS = 3
_STRIDE_BITS = 30
"""A copy holds the bytes between two rows in 32 bits."""


@dataclass(frozen=True)
class Fork:
    condition: str
    then: Fork | Version
    otherwise: Fork | Version


@dataclass(frozen=True)
class Plan:
    one: Pass
    tree: Fork | Version
    facts: Facts
    guards: list[str]
    """Tests of alignment, of strides and of room. Where one fails, the scalar loop runs."""

    @property
    def versions(self) -> list[Version]:
        return list(_leaves(self.tree))


def plan(one: Pass, facts: Facts, chips: Sequence[Target]) -> Plan:
    rows = _rows_in_ub(one)
    if not all(map(facts.is_aligned, [each for each in rows if each in one.stores] or rows)) and (rest := one.peel()):
        one, facts = rest, facts.after(rest)
    unaligned = [each for each in _rows_in_ub(one) if not facts.is_aligned(each)]
    shifted = [each for each in unaligned if each not in one.stores and facts.is_mostly_unaligned(each)]
    gathered = [*shifted, *(each for each in one.types if each.stride)]
    tree = _tree(one, facts, chips, {}, gathered)
    if not any(version.calls or version.copies or version.renamed for version in _leaves(tree)):
        raise Refusal("the loop changes nothing")
    guards = []
    for stream, kind in one.types.items():
        if stream.in_gm:
            Algebra(chips).require("DataCopyPad", kind)
            guards += _stride_tests(stream, facts)
        elif stream in gathered or stream in unaligned:
            if (stream.first.isdigit() and stream not in gathered) or not facts.has_aligned_tensor(stream):
                raise Refusal(f"nothing proves that `{stream.tensor}` starts on a 32-byte boundary")
            if stream not in gathered:
                guards.append(f"{operand(stream.first)} * sizeof({kind.name}) % {BLOCK_BYTES} == 0")
    return Plan(one, tree, facts, list(dict.fromkeys(guards)))


def _rows_in_ub(one: Pass) -> list[Stream]:
    return [each for each in one.types if not each.in_gm and each.stride is None]


def _stride_tests(stream: Stream, facts: Facts) -> list[str]:
    if stream.stride is None or facts.has_stride_up_to(stream, 1 << _STRIDE_BITS):
        return []
    return [f"{operand(stream.stride.text)} > 0", f"{operand(stream.stride.text)} <= (1 << {_STRIDE_BITS})"]


def _tree(
    one: Pass, facts: Facts, chips: Sequence[Target], decided: Mapping[str, bool], gathered: list[Stream]
) -> Fork | Version:
    algebra = Algebra(chips)
    lifter = Lifter(one, algebra, decided, gathered)
    try:
        stores, reductions = lifter.stores(), lifter.reductions()
    except Undecided as open_test:
        if len(decided) == _MOST_CONDITIONS:
            raise Refusal(f"over {_MOST_CONDITIONS} settings choose what the loop does") from None
        text = open_test.condition
        return Fork(text, *(_tree(one, facts, chips, {**decided, text: holds}, gathered) for holds in (True, False)))
    return place(stores, reductions, algebra, facts.freedoms)


def _leaves(tree: Fork | Version) -> Iterator[Version]:
    if isinstance(tree, Version):
        yield tree
    else:
        yield from _leaves(tree.then)
        yield from _leaves(tree.otherwise)
