"""Has a host that fills UB with its tiles leave room for a rewrite's buffers."""

from __future__ import annotations

from dataclasses import replace

from kernlint.analyzer.ascend.analyses.element_loops import element_loops
from kernlint.analyzer.ascend.host.files import VENDOR_HEADER
from kernlint.analyzer.ascend.host.queries import is_ub_size
from kernlint.analyzer.ascend.ir.events import Loop
from kernlint.analyzer.ascend.tuning.tiled import Tiled, tiled_kernels
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.edits import Edit
from kernlint.analyzer.source import Span
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.targets import KIB
from kernlint.fixers.ascend.elements.rewrite import Rewrite, passes_of
from kernlint.fixers.ascend.elements.scratch import NoRoom
from kernlint.fixers.ascend.tuning.settings import Setting
from kernlint.fixers.ascend.writing import operand, with_parentheses
from kernlint.fixers.registry import Candidate, Refusal
from kernlint.verifier.ascend import tuning_verifier


def with_smaller_tiles(unit: TracedUnit, loop: Loop, lack: NoRoom) -> Candidate:
    """The rewrite is worked out anew for the changed host. Raises `Refusal`."""
    launches = tiled_kernels(unit)
    rooms = sorted({room for each in launches for room in _rooms(each)}, key=lambda each: (each.path, each.start))
    if not rooms or any(each.path in (VENDOR_HEADER, unit.source.path) for each in rooms):
        raise lack
    kibs = -(-(max(each.tiling.chip.whole_ub_bytes for each in launches) - lack.limit + lack.wanted) // KIB)
    title = f"keep {kibs} KiB of UB out of the tiles at {rooms[0].path.name}:{rooms[0].line}"
    setting = Setting(
        unit, launches, title, [edit for each in rooms for edit in _reserving(each, kibs)], [], shrinks=True
    )
    try:
        proofs, changed = setting.proofs, setting.rewritten
        found = (
            each for own in changed.kernels for each in element_loops(own) if each.loop.node.start == loop.node.start
        )
        if (same := next((each for each in found if each.loop.span.path == loop.span.path), None)) is None:
            raise Refusal("the loop could not be found again")
        rewrite = Rewrite(changed, same.loop, same.kernel)
        candidate = rewrite.candidate()
        if rewrite.reorders_sums or rewrite.tests_for_room:
            raise Refusal("that is not enough" if rewrite.tests_for_room else "a sum would depend on their size")
    except Refusal as refusal:
        raise Refusal(f"{lack}; the host's tiles cannot be made smaller: {refusal}") from None
    own = [Edit(unit.file.span(each.span.start, each.span.end), each.replacement) for each in candidate.edits]
    title, retiling = f"{candidate.title}, and {title}", setting.retiling(own)
    verify = tuning_verifier(
        [loop.span], [replace(retiling, title=title, notes=(*retiling.notes, *rewrite.notes))], [passes_of(loop)]
    )
    return Candidate(title, [*setting.edits, *own], verify, proofs=[*candidate.proofs, *proofs])


def _rooms(tiled: Tiled) -> list[Span]:
    """The bytes that the host divides among the kernel's buffers, as it writes them."""
    found = []
    for value in tiled.origins(each.size for each in tiled.kernel.allocations):
        if value.op is Opcode.DIV and isinstance(value.node, syntax.Binary):
            sources = tiled.origins(value.args[:1])
            is_ub = any(map(is_ub_size, sources))
            if is_ub and not any(each.op is Opcode.DIV and each.const is None for each in sources):
                found.append(value.node.file.span(*with_parentheses(value.node.left)))
    return found


def _reserving(room: Span, kibs: int) -> list[Edit]:
    source, line = room.source, room.source.line_span(room.line)
    note = f"{source.indent_at(room.start)}// The kernel's vector calls need {kibs} KiB of UB beside the tiles.\n"
    is_in_macro = source.data[: line.start].rstrip().endswith(b"\\")
    less = Edit.replace(room, f"({operand(room.text)} - {kibs} * 1024)")
    return [less] if is_in_macro else [Edit.insert(source, line.start, note), less]
