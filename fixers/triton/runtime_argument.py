"""Takes `tl.constexpr` off a count that changes from call to call."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from functools import partial

from kernlint.analyzer.findings import Finding
from kernlint.analyzer.triton.analyses.specialization import NeedlessConstant
from kernlint.analyzer.triton.model import TritonFile
from kernlint.fixers.registry import Candidate, Refusal, fixer
from kernlint.fixers.triton.proving.constants import require_same_at_run_time
from kernlint.fixers.triton.proving.preconditions import Preconditions
from kernlint.fixers.triton.rewriting import without_annotation
from kernlint.verifier.triton.variants import verify_fewer_variants


@fixer("varying-constexpr")
def runtime_argument(finding: Finding[NeedlessConstant], file: TritonFile) -> Sequence[Candidate]:
    found = finding.subject
    kernel, node = found.kernel, found.parameter.node
    assert isinstance(node, ast.arg)
    if any(kernel.node in other.trace.helpers for other in file.kernels):
        raise Refusal(f"`{kernel.name}` is also called by another kernel")
    facts = Preconditions(kernel)
    require_same_at_run_time(facts, found.parameter)
    edit = without_annotation(file.module, kernel.node, node)
    verify = partial(verify_fewer_variants, kernel, [node.arg])
    return [facts.candidate(f"make `{node.arg}` a run-time argument", [edit], verify)]
