"""Adds arguments to `do_not_specialize`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from kernlint.analyzer.findings import Finding
from kernlint.analyzer.triton.analyses.specialization import SpecializedArguments
from kernlint.analyzer.triton.model import TritonFile
from kernlint.fixers.registry import Candidate, Refusal, fixer
from kernlint.fixers.triton.proving.constants import require_same_at_one
from kernlint.fixers.triton.proving.preconditions import Preconditions
from kernlint.fixers.triton.rewriting import quote_in, rewrite, with_listed
from kernlint.verifier.evidence import Evidence, Verdict
from kernlint.verifier.triton.variants import ALIGNED_SIZE, verify_fewer_variants

_CANNOT_CHANGE_VALUES = Evidence(
    Verdict.VERIFIED,
    "by a static argument, with no run: the kernel never needs these arguments as constants, so no value can change",
)


@fixer("missing-do-not-specialize")
@fixer("specialized-count")
def do_not_specialize(finding: Finding[SpecializedArguments], file: TritonFile) -> Sequence[Candidate]:
    unlisted = finding.subject
    kernel, jit = unlisted.kernel, unlisted.kernel.jit
    facts = Preconditions(kernel)
    names, refusals = [], []
    for name in unlisted.names:
        try:
            require_same_at_one(facts, kernel.parameters[name])
            names.append(name)
        except Refusal as refusal:
            refusals.append(refusal)
    if not names:
        raise refusals[0]
    quote = quote_in(file.module, jit.node)
    edit = rewrite(file.module, jit.node, lambda old: with_listed(old, "do_not_specialize", None, names, quote))
    # On a GPU a run must show that no load narrows.
    needs_a_run = file.family in (None, "cuda")
    counts = [name for name in names if not any(name in access.tensors for access in kernel.accesses)]
    verify = partial(verify_fewer_variants, kernel, counts, [ALIGNED_SIZE])
    title = f"list {SpecializedArguments(kernel, names).label.replace(' or ', ' and ')} in `do_not_specialize`"
    return [Candidate(title, [edit], verify, static_evidence=None if needs_a_run else _CANNOT_CHANGE_VALUES)]
