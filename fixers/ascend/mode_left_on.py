"""Resets a mode at the end of an entry point, where nothing of the kernel can depend on it any more."""

from kernlint.analyzer.ascend.api import Trait
from kernlint.analyzer.ascend.ir.events import Jump, Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp.declarations import Function
from kernlint.analyzer.edits import Edit
from kernlint.analyzer.findings import Finding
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
    is_qualified = "::" in switch.node.text.partition("(")[0] or switch.call is not kernel.root.events[0]
    call = f"{'AscendC::' * is_qualified}{reset}();"
    closing, first = block.end - 1, block.statements[0].span
    line_start = code.rfind(b"\n", 0, closing) + 1
    if code[line_start:closing].strip():
        edit = Edit.insert(unit.source, closing, f"{call} ")
    else:
        line = unit.source.line_span(first.line).text
        edit = Edit.insert(unit.source, line_start, f"{line[: len(line) - len(line.lstrip())]}{call}\n")
    return [Candidate(f"end `{entry.name}` with `{reset}`", [edit], repair_verifier([finding.span]))]
