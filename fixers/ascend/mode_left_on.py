"""Resets a mode at the end of an entry point, where nothing of the kernel can depend on it any more."""

from kernlint.analyzer.ascend.api import Trait
from kernlint.analyzer.ascend.ir.events import Jump, Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp.declarations import Function
from kernlint.analyzer.edits import Edit
from kernlint.analyzer.findings import Finding
from kernlint.fixers.ascend.writing import qualifier
from kernlint.fixers.registry import Candidate, Refusal, fixer
from kernlint.verifier.ascend import repair_verifier


@fixer("atomic-left-on")
@fixer("counter-mask-left-on")
def fix(finding: Finding[tuple[Kernel, Op]], unit: TracedUnit) -> list[Candidate]:
    kernel, switch = finding.subject
    entry = kernel.subject
    if not isinstance(entry, Function):
        raise Refusal(f"the entry point that runs `{kernel.name}` is in another file")
    for jump in (each for each in kernel.events if isinstance(each, Jump) and each.order > switch.order):
        if jump.target is None or jump.target.parent is kernel.root:
            raise Refusal(f"the `{jump.node.kind}` on line {jump.span.line} would skip a reset at the end")
    block, code = entry.body.block, unit.source.data
    if any(statement.text.startswith("return") for statement in block.statements):
        raise Refusal("the entry point ends with a `return`")
    # The name that every release of the toolkit has.
    reset = "SetAtomicNone" if switch.has(Trait.ATOMICS_ON) else "SetMaskNorm"
    is_beside = any(getattr(statement, "expr", None) is switch.node for statement in block.statements)
    namespace = qualifier(switch.node) if is_beside else "AscendC::"
    # The mask register would still hold the count.
    calls = [f"{namespace}{each}();" for each in (reset, *["ResetMask"] * (not switch.has(Trait.ATOMICS_ON)))]
    closing, first = block.end - 1, block.statements[0].span
    line_start = code.rfind(b"\n", 0, closing) + 1
    if code[line_start:closing].strip():
        edit = Edit.insert(unit.source, closing, "".join(f"{call} " for call in calls))
    else:
        indent = unit.source.indent_at(first.start)
        edit = Edit.insert(unit.source, line_start, "".join(f"{indent}{call}\n" for call in calls))
    return [Candidate(f"end `{entry.name}` with `{reset}`", [edit], repair_verifier([finding.span]))]
