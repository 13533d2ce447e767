"""Forces a dispatch loop inline."""

from kernlint.analyzer.ascend.analyses.alignment import aligned_locals
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp.declarations import Function
from kernlint.analyzer.edits import Edit
from kernlint.analyzer.findings import Finding
from kernlint.fixers.registry import Candidate, Refusal, fixer
from kernlint.verifier.evidence import Evidence, Verdict

_NEEDS_A_DEVICE = Evidence(
    Verdict.UNVERIFIED, "no host run shows this fault, so only a device can show that it is gone"
)


@fixer("dispatch-loop-arguments")
def fix(finding: Finding[Function], unit: TracedUnit) -> list[Candidate]:
    function = finding.subject
    specifiers = unit.symbols.specifiers(function)
    if specifiers & {"noinline", "__noinline__", "weak", "virtual", "extern"}:
        raise Refusal(f"`{function.name}` is declared to stay out of line")
    if function.name in function.body.called:
        raise Refusal(f"`{function.name}` calls itself")
    declared_elsewhere = any(twin.file is not function.file for twin in unit.symbols.twins(function))
    if declared_elsewhere and not specifiers & {"inline", "static"}:
        raise Refusal(f"a header declares `{function.name}`, so other files may need to link to it")
    for variable, alignment in aligned_locals(unit):
        if alignment.bytes >= 64:
            raise Refusal(
                f"inlining does not help while `{variable.name}` on line {variable.span.line} is over-aligned"
            )
    attribute = ("" if "inline" in specifiers else "inline ") + "__attribute__((always_inline)) "
    edit = Edit.insert(unit.source, function.specifiers_start, attribute)
    title = f"force `{function.name}` inline"
    return [Candidate(title, [edit], lambda _: _NEEDS_A_DEVICE, unsafe=True, static_evidence=_NEEDS_A_DEVICE)]
