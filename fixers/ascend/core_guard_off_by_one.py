"""Makes a guard for idle cores keep out the first of them too."""

from kernlint.analyzer.ascend.api import OpKind
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.syntax import TOGGLED_STRICTNESS
from kernlint.analyzer.edits import Edit
from kernlint.analyzer.findings import Finding
from kernlint.fixers.registry import Candidate, Refusal, fixer
from kernlint.verifier.ascend import repair_verifier


@fixer("core-guard-off-by-one")
def fix(finding: Finding[syntax.Binary], unit: TracedUnit) -> list[Candidate]:
    node = finding.subject
    operator = TOGGLED_STRICTNESS[node.op]
    if op := next((op for kernel in unit.kernels for op in kernel.ops(OpKind.SYNC_CORES)), None):
        raise Refusal(f"other cores may wait for this one in `{op.spelling}` on line {op.span.line}")
    # Comments are blank in `code`, so this is the operator itself.
    start = node.file.code.index(node.op.encode(), node.left.end, node.right.start)
    edit = Edit.replace(node.file.span(start, start + len(node.op)), operator)
    return [Candidate(f"compare with `{operator}`", [edit], repair_verifier([node.span]))]
