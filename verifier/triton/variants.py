"""Verifies a rewrite that is meant to make Triton compile fewer variants of a kernel."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from kernlint.analyzer.triton.ir import affine
from kernlint.analyzer.triton.ir.values import TritonOp, parameters_in
from kernlint.analyzer.triton.model import JitFunction
from kernlint.launches.sizes import RAGGED_SIZE
from kernlint.simulator.triton.protocol import Compile, CountKeys, LaunchSpec
from kernlint.verifier.change import Change
from kernlint.verifier.evidence import Evidence, Verdict
from kernlint.verifier.triton.launches import generate
from kernlint.verifier.triton.pair import KernelPair, describe, verify_in_triton
from kernlint.verifier.triton.roles import Roles

_SIZES = range(1, 101)
_ALIGNED = 4096


def verify_fewer_variants(kernel: JitFunction, names: Sequence[str], change: Change) -> Evidence:
    def verify(runs: KernelPair) -> Evidence:
        roles = Roles(kernel)
        sizes = (RAGGED_SIZE, 64, 1)
        launches = [replace(generate(roles, dict.fromkeys(names, size)), may_stop_early=True) for size in sizes]
        first = launches[0]
        swept = tuple(replace(first, arguments=first.arguments | dict.fromkeys(names, size)) for size in _SIZES)
        keys = CountKeys("before", swept), CountKeys("after", swept)
        aligned = _aligned(roles, first, names)
        on_gpu = kernel.file.family in (None, "cuda")
        widths = (Compile("before", aligned, to_ptx=True), Compile("after", aligned, to_ptx=True)) if on_gpu else None
        # Triton makes a run-time 1 a constant again, which some code does not survive.
        at_one = Compile("after", launches[-1])
        runs.run([*keys, at_one, *(widths or ())], launches[:2])
        runs.require_both(*keys, "launch")
        if error := runs[at_one].error:
            return Evidence(Verdict.UNVERIFIED, f"the rewritten kernel does not compile at size 1: {error}")
        before, after = (runs[step].keys for step in keys)
        ran = tuple(f"{describe(launch)}: identical" for launch in launches[:2])
        if after >= before:
            return Evidence(Verdict.NO_GAIN, f"Triton keeps {after} variants either way", ran)
        notes = []
        if widths:
            runs.require_both(*widths, "compile to PTX")
            old, new = (runs[step].access_bits or [0] for step in widths)
            if new[-1] < old[-1] or new[0] < old[0]:
                reason = f"loads and stores narrow from {_bits(old)} to {_bits(new)} at size {_ALIGNED}"
                return Evidence(Verdict.NO_GAIN, reason, ran)
            notes.append(f"loads and stores stay at {_bits(new)} in PTX for sm_90 at size {_ALIGNED}")
        reason = f"Triton's cache keys for sizes 1 to {_SIZES[-1]} fall from {before} to {after}, with the same results"
        return Evidence(Verdict.VERIFIED, reason, ran, notes=tuple(notes))

    return verify_in_triton(change, kernel, verify)


def _bits(widths: list[int]) -> str:
    return f"{' and '.join(map(str, widths))} bits"


def _aligned(roles: Roles, launch: LaunchSpec, names: Sequence[str]) -> LaunchSpec:
    """The launch on which wide loads are possible: aligned sizes, unit inner strides and tiles of a real size."""
    kernel = roles.kernel
    arguments = launch.arguments | dict.fromkeys([*names, *roles.strides], _ALIGNED)
    limits = parameters_in(*(value for bound in roles.bounds for value in bound.values_in(bound.limit)))
    arguments |= dict.fromkeys(limits - roles.tiles - roles.tensors, _ALIGNED)
    for access in kernel.accesses:
        address = affine.polynomial(access.pointer)
        for atom in affine.lane_atoms(address):
            strides = affine.atoms_of(kernel.trace, affine.stride_along(address, atom)) if atom[1] == 0 else ()
            arguments |= {
                value.data: 1 for value in strides if value.op is TritonOp.PARAM and value.data in roles.strides
            }
    tiles = sorted(roles.tiles - limits)
    arguments |= dict.fromkeys(tiles, 1024 if len(tiles) == 1 else 32)
    return replace(launch, arguments=arguments)
