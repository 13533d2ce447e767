"""Combines the verdicts of several judges."""

from dataclasses import replace

from kernlint.verifier.evidence import Evidence, Verdict


def merged(program: Evidence, harness: Evidence) -> Evidence:
    """A refutation from either stands. Otherwise a real launch decides, if one showed anything."""
    if harness.verdict is Verdict.REFUTED or (
        program.verdict is Verdict.UNVERIFIED and harness.verdict is not Verdict.UNVERIFIED and not program.vetoes
    ):
        decides, other, label = harness, program, "whole program"
    else:
        decides, other, label = program, harness, "region harness"
    notes = (*decides.notes, *(other.notes if other.verdict is decides.verdict else ()))
    return replace(
        decides,
        launches=(*program.launches, *harness.launches),
        notes=tuple(dict.fromkeys((*notes, f"{label}: {other.verdict}: {other.reason}"))),
        inputs=tuple({*program.inputs, *harness.inputs}),
        cacheable=program.cacheable and harness.cacheable,
    )
