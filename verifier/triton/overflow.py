"""Verifies a widened offset on launches that reach past 2**31 elements. Virtual tensors make that cheap."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from kernlint.analyzer.triton.analyses.offsets import NarrowProduct, factors_in
from kernlint.analyzer.triton.ir.accesses import tensors_of
from kernlint.analyzer.triton.ir.values import DependsOn, TritonOp, arithmetic_inputs, parameters_in
from kernlint.simulator.triton.protocol import Interpret, LaunchSpec, TensorSpec
from kernlint.verifier.change import Change
from kernlint.verifier.evidence import Evidence, Verdict
from kernlint.verifier.triton.launches import generate
from kernlint.verifier.triton.pair import KernelPair, describe, verify_in_triton
from kernlint.verifier.triton.roles import Roles, arguments_to_reach

_HALF_RANGE = 2**30


def verify_widening(found: NarrowProduct, change: Change) -> Evidence:
    def verify(runs: KernelPair) -> Evidence:
        small = generate(Roles(found.kernel), arguments_to_reach(found.access.site.conditions))
        small = replace(small, may_stop_early=True)
        trials = [(Interpret("before", launch), Interpret("after", launch)) for launch in _huge_launches(found, small)]
        runs.run([step for trial in trials for step in trial], [small])
        line = runs.before.line_of(found.product)
        if line not in runs[Interpret("after", small)].lines:
            return Evidence(Verdict.UNVERIFIED, "no generated launch reached the product")
        shown = []
        for before, after in trials:
            old, new = (runs[step].wrapped.get(str(line), 0) for step in (before, after))
            # Another product on the line may still overflow; it has a finding of its own.
            if not runs[after].error and new < old * 0.9 and runs[after].farthest >= 2**31:
                reach = f"reaching element {runs[after].farthest:,}"
                shown.append(f"{describe(after.launch)}: {old} overflows before, {new} after, {reach}")
        if not shown:
            return Evidence(Verdict.UNVERIFIED, "no generated launch took the offset past 2**31")
        reason = "in Triton's interpreter the product no longer overflows, and small offsets give the same results"
        return Evidence(Verdict.VERIFIED, reason, (*shown, f"{describe(small)}: identical"))

    return verify_in_triton(change, found.kernel, verify)


def _huge_launches(found: NarrowProduct, small: LaunchSpec) -> list[LaunchSpec]:
    """Launches with a huge stride, huge loaded indices or huge program ids, whichever the product depends on."""
    roles = Roles(found.kernel)
    integers = {name for name, value in small.arguments.items() if type(value) is int} - roles.tiles
    scales = parameters_in(*(factor for factor in factors_in(found.product) if not factor.origin & DependsOn.INDEX))
    divisors = parameters_in(
        *(value.args[1] for value in found.kernel.trace.by_key if value.op in (TritonOp.FLOOR_DIV, TritonOp.MOD))
    )
    masked_by = parameters_in(*(value for bound in roles.bounds for value in bound.values_in(bound.limit)))
    sizes = {name for name in roles.sizes & integers if name in masked_by or not found.kernel.is_constexpr(name)}
    limits = sizes - scales - (divisors - masked_by)

    def launch(changes: dict[str, Any], limit: int, first_program: int) -> LaunchSpec:
        arguments = small.arguments | dict.fromkeys(limits, limit) | changes
        return replace(small, arguments=arguments, first_program=first_program)

    launches = []
    for name in sorted(scales & integers)[:1]:
        launches += [
            launch({name: _HALF_RANGE}, 1024, 3),
            replace(launch({name: _HALF_RANGE}, 1024, 0), grid=small.grid),
        ]
    loads = [value for value in arithmetic_inputs(found.index) if value.op is TritonOp.LOAD]
    if tensors := {tensor for load in loads for tensor in tensors_of(load.args[0])}:
        huge = {name: TensorSpec(name, roles.dtype(name), _HALF_RANGE) for name in tensors}
        launches.append(launch(huge, 2**31 - 1, 0))
    if found.index.origin & DependsOn.PROGRAM:
        launches.append(launch({}, 2**40, _HALF_RANGE // 8 + 1))
    return launches
