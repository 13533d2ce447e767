"""Takes `tl.constexpr` off a count that changes from call to call."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from functools import partial

from kernlint.analyzer.findings import Finding
from kernlint.analyzer.triton.analyses.specialization import NeedlessConstant, compile_time_values
from kernlint.analyzer.triton.ir.values import TritonOp, TritonValue
from kernlint.analyzer.triton.model import TritonFile
from kernlint.fixers.registry import Candidate, Refusal, fixer
from kernlint.fixers.triton.rewriting import without_annotation
from kernlint.verifier.triton.variants import verify_fewer_variants


@fixer("varying-constexpr")
def runtime_argument(finding: Finding[NeedlessConstant], file: TritonFile) -> Sequence[Candidate]:
    found = finding.subject
    kernel, node = found.kernel, found.parameter.node
    assert isinstance(node, ast.arg)
    if product := _constant_product(found.parameter):
        raise Refusal(f"`{product.text}` is exact as a constant, and could overflow 32 bits at run time")
    if any(kernel.node in other.trace.helpers for other in file.kernels):
        raise Refusal(f"`{kernel.name}` is also called by another kernel")
    edit = without_annotation(file.module, kernel.node, node)
    verify = partial(verify_fewer_variants, kernel, [node.arg])
    return [Candidate(f"make `{node.arg}` a run-time argument", [edit], verify)]


def _constant_product(parameter: TritonValue) -> TritonValue | None:
    """A product with another constant, which Python computes exactly and a kernel in 32 bits."""
    values = compile_time_values(parameter)
    return next(
        (value for value in values if value.op in (TritonOp.MUL, TritonOp.SHL) and not _is_rounding(value)), None
    )


def _is_rounding(product: TritonValue) -> bool:
    """`n // tile * tile` is no larger than `n`, give or take a tile."""
    pairs = (product.args, product.args[::-1])
    return any((a.op is TritonOp.FLOOR_DIV or a.callee == "cdiv") and a.args[-1].key == b.key for a, b in pairs)
