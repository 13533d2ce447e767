"""Takes `tl.constexpr` off a count that changes from call to call."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from functools import partial

from kernlint.analyzer.findings import Finding
from kernlint.analyzer.triton.model import TritonFile
from kernlint.analyzer.triton.specialization import VaryingConstant, constant_product
from kernlint.fixers.registry import Candidate, Refusal, fixer
from kernlint.fixers.triton.rewriting import without_annotation
from kernlint.verifier.triton.variants import verify_fewer_variants


@fixer("varying-constexpr")
def runtime_argument(finding: Finding, file: TritonFile) -> Sequence[Candidate]:
    found: VaryingConstant = finding.subject
    kernel, node = found.kernel, found.parameter.node
    assert isinstance(node, ast.arg)
    if product := constant_product(found.parameter):
        raise Refusal(f"`{product.text}` is exact as a constant, and could overflow 32 bits at run time")
    if any(kernel.node in other.trace.helpers for other in file.kernels):
        raise Refusal(f"`{kernel.name}` is also called by another kernel")
    edit = without_annotation(file.module, kernel.node, node)
    verify = partial(verify_fewer_variants, kernel, [node.arg])
    return [Candidate(f"make `{node.arg}` a run-time argument", [edit], verify)]
