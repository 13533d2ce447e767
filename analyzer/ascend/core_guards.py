"""Tests that keep idle cores out, but compare the core's index with a count as if it were the last index."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from kernlint.analyzer.ascend.conditions import fact_of
from kernlint.analyzer.ascend.events import Arm, Branch, Call, Jump
from kernlint.analyzer.ascend.kernel import Kernel
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.symbolic.normal_form import Atom, polynomial_of
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.polynomials import Polynomial
from kernlint.analyzer.symbolic.values import Value, walk_all

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_INDEX_WORDS = frozenset({"last", "idx", "index", "id", "end", "final", "highest", "top", "start", "begin", "first"})
_PART_WORDS = frozenset({"former", "tail", "head", "front", "full", "big", "remain", "rem"})
_COUNT_WORDS = frozenset({"n", "num", "number", "count", "cnt", "dim", "total"})
_WORKING_WORDS = frozenset({"used", "active", "busy", "working", "needed", "live"})
_PLURAL = re.compile(r"[a-z]{2,}[^aiosu]s")


class LooseGuard(NamedTuple):
    node: syntax.Binary
    """The comparison that lets core number `limit` through."""
    limit: syntax.Expr

    @property
    def strict_operator(self) -> str:
        return {">": ">=", "<": "<=", "<=": "<", ">=": ">"}[self.node.op]


def loose_guards(kernel: Kernel) -> Iterator[LooseGuard]:
    for branch in kernel.branches:
        if branch.condition.is_per_core and not branch.loops:
            for arm in branch.events:
                if isinstance(arm, Arm) and _is_idle(arm, branch):
                    for guard, count, gap in _inclusive_tests(arm.condition, arm.taken):
                        if (_is_count(count) or _singles_out(kernel, gap + 1)) and not _singles_out(kernel, gap):
                            yield guard


def _singles_out(kernel: Kernel, gap: Polynomial[Atom]) -> bool:
    """Whether the core for which `gap` is 0 gets a job of its own, as the last working core often does."""
    roots = [branch.condition for branch in kernel.branches]
    roots += (loop.trips for loop in kernel.loops if loop.trips is not None)
    roots += (op.copy.row_bytes for op in kernel.ops() if op.copy)
    facts = (fact_of(part) for part in walk_all(roots) if part.op in (Opcode.EQ, Opcode.NE) and part.is_per_core)
    return any(fact.op is Opcode.EQ and fact.difference in (gap, gap * -1) for fact in facts)


def _is_idle(arm: Arm, branch: Branch) -> bool:
    """Whether a core that takes this arm does no more in its function."""
    if arm.events:
        last = arm.events[-1]
        if not isinstance(last, Jump) or last.node.kind != "return":
            return False
        return last.node.value is None or last.node.value.text == "false"
    function = branch.parent
    return isinstance(function, Call) and function.events[-1] is branch and bool(branch.ops())


def _inclusive_tests(condition: Value, holds: bool) -> Iterator[tuple[LooseGuard, Value, Polynomial[Atom]]]:
    test = condition.bare
    if test.op is Opcode.NOT:
        yield from _inclusive_tests(test.args[0], not holds)
    elif test.op is (Opcode.OR if holds else Opcode.AND):
        yield from (found for part in test.args for found in _inclusive_tests(part, holds))
    elif test.op in ((Opcode.GT, Opcode.LT) if holds else (Opcode.LE, Opcode.GE)) and isinstance(
        node := test.node, syntax.Binary
    ):
        core, count = test.args if test.op in (Opcode.GT, Opcode.LE) else test.args[::-1]
        if core.bare.op is Opcode.CORE and not count.is_per_core:
            yield (
                LooseGuard(node, node.right if count is test.args[1] else node.left),
                count,
                polynomial_of(core) - polynomial_of(count),
            )


def _is_count(value: Value) -> bool:
    """By how it is computed or, for what comes from the host, by its name."""
    words = {word.lower() for word in _WORD.findall(value.name)}
    if words & (_INDEX_WORDS | _PART_WORDS):
        return False
    if value.op in (Opcode.VAR, Opcode.CAST):
        inner = value.args[0]
        is_named_only = inner.bare.op in (Opcode.INPUT, Opcode.FIELD, Opcode.CONST) and _name_a_count(words)
        return _is_count(inner) or (is_named_only and not _is_index(inner))
    if value.op in (Opcode.INPUT, Opcode.FIELD, Opcode.SYMBOL):
        return _name_a_count(words)
    atom = polynomial_of(value).atom
    if value.op in (Opcode.SELECT, Opcode.MIN):
        return any(map(_is_count, value.args[-2:]))
    return atom is not None and atom.op is Opcode.CEIL_DIV


def _name_a_count(words: set[str]) -> bool:
    """`coreNum`, `busyCores`, or how many `parts` there are."""
    return bool(words & (_COUNT_WORDS | _WORKING_WORDS)) or any(map(_PLURAL.fullmatch, words))


def _is_index(value: Value) -> bool:
    return any(word.lower() in _INDEX_WORDS for part in value.walk() for word in _WORD.findall(part.name))
