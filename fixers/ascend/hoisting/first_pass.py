"""A loop may make no pass, and its load may then have nothing to read."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from kernlint.analyzer.ascend.analyses.registers import is_read_after
from kernlint.analyzer.ascend.host.launched import LaunchedKernel
from kernlint.analyzer.ascend.ir.events import Loop, Op
from kernlint.analyzer.ascend.ir.objects import Ref
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.types import size_of
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.solver import Term, all_of
from kernlint.analyzer.symbolic.values import Value
from kernlint.fixers.ascend.hoisting.variables import has_side_effects
from kernlint.fixers.ascend.proving.prover import Obligation, Prover
from kernlint.fixers.ascend.proving.scene import Scene
from kernlint.fixers.ascend.writing import rewritten, with_parentheses
from kernlint.fixers.registry import Proof, Refusal

_FLIPPED = {"<": ">", "<=": ">=", "!=": "!="}
_DIVISIONS = (Opcode.DIV, Opcode.MOD, Opcode.CEIL_DIV)


def makes_a_pass(loop: Loop, launched: LaunchedKernel, prover: Prover) -> Proof | None:
    def goal(scene: Scene) -> Term:
        terms, counter = scene.at(loop), loop.counter
        assert counter is not None and loop.condition is not None
        scene.problem.assume(terms.number(loop.iteration) == 0, terms.number(counter) == terms.number(counter.args[0]))
        return terms.truth(loop.condition)

    return prover.proof_in(launched, Obligation(f"the loop on line {loop.span.line} makes a pass", [loop], goal))


def is_harmless(loads: Sequence[Op], loop: Loop, launched: LaunchedKernel, prover: Prover) -> list[Proof] | None:
    """That register loads may run even if the loop does not: they stay in their buffers, and nothing sees them."""
    proofs = []
    for load in loads:
        source = load.reads[0]
        sizes = [each.size for each in launched.kernel.allocations if each.buffer is source.memory.owner]
        divisions = (each for each in source.offset.walk() if each.op in _DIVISIONS and each.span)
        divides = any(loop.span.contains(each.span) for each in divisions if each.span and not each.args[1].const)
        # Other loads must be aligned too.
        is_placed = source.offset.is_exactly(0) or any("BRC" in mode for mode in load.modes)
        if len(sizes) != 1 or divides or not is_placed or is_read_after(loop, load.targets[0]):
            return None
        goal = partial(_is_within, loop, source, sizes[0])
        claim = f"line {load.span.line} reads within `{source.memory.name}` even if the loop makes no pass"
        proof = prover.proof_in(launched, Obligation(claim, [load], None if source.offset.is_exactly(0) else goal))
        if proof is None:
            return None
        proofs.append(proof)
    return proofs


def _is_within(loop: Loop, source: Ref, size: Value, scene: Scene) -> Term:
    terms = scene.at(loop)
    start = terms.offset(source.offset)
    return all_of(start >= 0, start + terms.number(size_of(source.element)) <= terms.offset(size))


def entry_test(loop: Loop, unit: TracedUnit) -> str:
    """The loop's condition before its first pass."""
    node, test, counter = loop.node, loop.node.condition, loop.counter
    assert test is not None and counter is not None
    variables = node.init.variables if isinstance(node.init, syntax.Declaration) else ()
    start = variables[0].value if len(variables) == 1 else None
    is_plain = start is not None and not isinstance(start, syntax.Braces) and not has_side_effects(start, unit.symbols)
    if has_side_effects(test, unit.symbols) or (node.init is not None and node.init.text.strip("; ") and not is_plain):
        raise Refusal("the loop may make no pass, and its header is too involved to test that first")
    written = rewritten(test.file, *with_parentheses(test), comments=False)
    if start is None:
        return written
    variable, first = variables[0], rewritten(start.file, *with_parentheses(start), comments=False)
    given = counter.args[0].args[0] if counter.args[0].args else counter.args[0]
    if not isinstance(start, syntax.Number) and (given.type is None or given.type is not counter.type):
        first = f"static_cast<{variable.type.text}>({first})" if variable.type.name != "auto" else first
    is_usual = isinstance(test, syntax.Binary) and test.op in _FLIPPED and test.left.text == variable.name
    if is_usual and isinstance(test, syntax.Binary) and isinstance(start, syntax.Number):
        return f"{written.partition(test.op)[2].strip()} {_FLIPPED[test.op]} {first}"
    return rewritten(test.file, *with_parentheses(test), {variable.name: first}, comments=False)
