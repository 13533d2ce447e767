"""Takes `tl.constexpr` off a count that changes from call to call."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from functools import partial

from kernlint.analyzer.findings import Finding
from kernlint.analyzer.triton.analyses.bounds import conjuncts
from kernlint.analyzer.triton.analyses.specialization import NeedlessConstant, compile_time_values
from kernlint.analyzer.triton.ir.affine import polynomial
from kernlint.analyzer.triton.ir.values import DependsOn, TritonOp, TritonValue, operands, reachable
from kernlint.analyzer.triton.model import TritonFile
from kernlint.fixers.registry import Candidate, fixer
from kernlint.fixers.triton.proving.constants import require_same_at_run_time
from kernlint.fixers.triton.proving.preconditions import Preconditions
from kernlint.fixers.triton.rewriting import without_annotation
from kernlint.verifier.triton.variants import ALIGNED_SIZE, verify_fewer_variants


@fixer("varying-constexpr")
def runtime_argument(finding: Finding[NeedlessConstant], file: TritonFile) -> Sequence[Candidate]:
    found = finding.subject
    kernel, node = found.kernel, found.parameter.node
    assert isinstance(node, ast.arg)
    facts = Preconditions(kernel)
    require_same_at_run_time(facts, found.parameter)
    edit = without_annotation(file.module, kernel.node, node)
    verify = partial(verify_fewer_variants, kernel, [node.arg], _sizes_that_may_narrow(facts, found.parameter))
    return [facts.candidate(f"make `{node.arg}` a run-time argument", [edit], verify)]


def _sizes_that_may_narrow(facts: Preconditions, parameter: TritonValue) -> list[int]:
    """Values at which a constant may allow wider loads than an argument does, and which a launcher can pass.

    Of an argument Triton knows only whether 16 divides it. Where a multiple of 2 or 4 loses, one of 8 does too.
    """
    accesses = facts.kernel.accesses
    masks = (part for each in accesses if each.mask for part, _, _ in conjuncts(each.mask))
    roots = [*(each.pointer for each in accesses), *(part for part in masks if part.origin & DependsOn.LANES)]
    if parameter not in reachable(roots, _sources_of_alignment):
        return []

    def can_be(size: int, modulus: int) -> bool:
        return not facts.holds(lambda scene: scene.number(parameter) % modulus != size % modulus)

    derived = [value for value in compile_time_values(parameter) if value is not parameter]
    sizes = [ALIGNED_SIZE + unit for unit in (8, 4, 2) if can_be(unit, 2 * unit)][:1]
    # `n - 1` is aligned where `n` is odd.
    shifts = {polynomial(value).constant_term % 16 for value in derived} - {0}
    sizes += (ALIGNED_SIZE - shift for shift in sorted(shifts) if can_be(-shift, 16))
    return [*sizes, ALIGNED_SIZE] if derived or not sizes else sizes


def _sources_of_alignment(value: TritonValue) -> tuple[TritonValue, ...]:
    """Where a loop ends, and what a load is given, has no bearing on what divides their values."""
    return () if value.op is TritonOp.LOAD else value.args[::2] if value.op is TritonOp.TRIP else operands(value)
