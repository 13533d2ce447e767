"""Plans one variant of a loop: a version for each outcome of the conditions that its passes share."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from kernlint.analyzer.ascend.api import BLOCK_BYTES
from kernlint.analyzer.targets import Target
from kernlint.fixers.ascend.elements.facts import Facts
from kernlint.fixers.ascend.elements.lanes import Algebra
from kernlint.fixers.ascend.elements.lifting import Lifter, Undecided
from kernlint.fixers.ascend.elements.passes import Pass, Stream
from kernlint.fixers.ascend.elements.placing import Version, place
from kernlint.fixers.ascend.writing import operand
from kernlint.fixers.registry import Refusal

_MOST_CONDITIONS = 3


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
    """Tests of alignment and of room. Where one fails, the scalar loop runs."""

    @property
    def versions(self) -> list[Version]:
        return list(_leaves(self.tree))


def plan(one: Pass, facts: Facts, chips: Sequence[Target]) -> Plan:
    if not all(each.in_gm or facts.is_aligned(each) for each in one.types) and (rest := one.peel()):
        one, facts = rest, facts.after(rest)
    tree = _tree(one, facts, chips, {})
    if not any(version.calls or version.copies or version.renamed for version in _leaves(tree)):
        raise Refusal("the loop changes nothing")
    guards = []
    for stream, kind in one.types.items():
        if stream.in_gm:
            Algebra(chips).require("DataCopyPad", kind)
        elif not facts.is_aligned(stream):
            _check_guardable(stream, facts)
            guards.append(f"{operand(stream.first)} * sizeof({kind.name}) % {BLOCK_BYTES} == 0")
    return Plan(one, tree, facts, list(dict.fromkeys(guards)))


def _check_guardable(stream: Stream, facts: Facts) -> None:
    if stream.first.isdigit() or not facts.has_aligned_tensor(stream):
        raise Refusal(f"nothing proves that `{stream.tensor}` starts on a 32-byte boundary")


def _tree(one: Pass, facts: Facts, chips: Sequence[Target], decided: Mapping[str, bool]) -> Fork | Version:
    algebra = Algebra(chips)
    lifter = Lifter(one, algebra, decided)
    try:
        stores, reductions = lifter.stores(), lifter.reductions()
    except Undecided as open_test:
        if len(decided) == _MOST_CONDITIONS:
            raise Refusal(f"over {_MOST_CONDITIONS} settings choose what the loop does") from None
        text = open_test.condition
        return Fork(text, *(_tree(one, facts, chips, {**decided, text: holds}) for holds in (True, False)))
    return place(stores, reductions, algebra, facts.freedoms)


def _leaves(tree: Fork | Version) -> Iterator[Version]:
    if isinstance(tree, Version):
        yield tree
    else:
        yield from _leaves(tree.then)
        yield from _leaves(tree.otherwise)
