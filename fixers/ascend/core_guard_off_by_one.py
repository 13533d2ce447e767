"""Makes a guard for idle cores keep out the first of them too."""

from kernlint.analyzer.ascend.api import OpKind
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.build.folders import host_folder
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.includes import includers
from kernlint.analyzer.cpp.syntax import TOGGLED_STRICTNESS
from kernlint.analyzer.edits import Edit
from kernlint.analyzer.findings import Finding
from kernlint.fixers.ascend.users import is_test
from kernlint.fixers.registry import Candidate, Refusal, fixer
from kernlint.verifier.ascend import repair_verifier


@fixer("core-guard-off-by-one")
def fix(finding: Finding[tuple[syntax.Binary, bool]], unit: TracedUnit) -> list[Candidate]:
    node, rests_on_host = finding.subject
    operator = TOGGLED_STRICTNESS[node.op]
    if op := next((op for kernel in unit.kernels for op in kernel.ops(OpKind.SYNC_CORES)), None):
        raise Refusal(f"other cores may wait for this one in `{op.spelling}` on line {op.span.line}")
    if rests_on_host:
        for path in includers(unit.project, unit.source.path, unit.options.include_paths):
            if host_folder(path) != host_folder(unit.source.path) and not is_test(path, unit.project):
                raise Refusal(f"{path.name} includes this file too, and its limit may mean something else")
    # Comments are blank in `code`, so this is the operator itself.
    start = node.file.code.index(node.op.encode(), node.left.end, node.right.start)
    edit = Edit.replace(node.file.span(start, start + len(node.op)), operator)
    return [Candidate(f"compare with `{operator}`", [edit], repair_verifier([node.span]))]
