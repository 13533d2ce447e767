"""Tells the tuner to undo its trial runs."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from kernlint.analyzer.findings import Finding
from kernlint.analyzer.triton.ir.values import alternatives
from kernlint.analyzer.triton.model import TritonFile
from kernlint.checks.triton.autotune_mutates_input import UnprotectedTuning
from kernlint.fixers.registry import Candidate, Refusal, fixer
from kernlint.fixers.triton.rewriting import quote_in, rewrite, with_listed
from kernlint.verifier.triton.tuning import verify_tuning

if TYPE_CHECKING:
    import libcst as cst


@fixer("autotune-mutates-input")
def restore_tuned(finding: Finding[UnprotectedTuning], file: TritonFile) -> Sequence[Candidate]:
    tuning = finding.subject
    kernel, tuner = tuning.kernel, tuning.kernel.tuner
    assert tuner
    options: dict[tuple[str, int], list[str]] = {}
    for mutation in tuning.mutations:
        if any(option.is_none for value in kernel.arguments(mutation.tensor) for option in alternatives(value)):
            raise Refusal(f"`{mutation.tensor}` may be None, which most releases of the tuner cannot restore")
        option = ("reset_to_zero", 3) if mutation.starts_at_zero else ("restore_value", 4)
        options.setdefault(option, []).append(mutation.tensor)

    def change(decorator: cst.BaseExpression) -> cst.BaseExpression:
        for (option, position), names in options.items():
            decorator = with_listed(decorator, option, position, names, quote_in(file.module, tuner.node))
        return decorator

    title = ", and ".join(f"list `{'`, `'.join(names)}` in `{option}`" for (option, _), names in options.items())
    return [Candidate(title, [rewrite(file.module, tuner.node, change)], partial(verify_tuning, tuning))]
