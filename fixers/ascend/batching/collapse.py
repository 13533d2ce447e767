"""A loop that only copies rows between their places in GM and in UB becomes one copy."""

from kernlint.analyzer.ascend.analyses.row_copies import RowCopy
from kernlint.analyzer.ascend.api import BLOCK_BYTES
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.printer import Printer
from kernlint.analyzer.edits import Edit
from kernlint.analyzer.source import Span
from kernlint.analyzer.symbolic.normal_form import polynomial_of
from kernlint.fixers.ascend.batching.call_site import MOST_ROWS, CopySite, comments_in, fills_whole_blocks, flat
from kernlint.fixers.ascend.row_loop import RowLoop
from kernlint.fixers.ascend.writing import Names, operand
from kernlint.fixers.registry import Refusal


def collapse(found: RowCopy, unit: TracedUnit) -> list[Edit]:
    """Keeps the loop, but makes each pass copy as many rows as one copy can take."""
    loop, element = found.loop, found.copy.ub.element
    if loop.events != [found.op]:
        raise Refusal("the loop does more than copy, or copies through a helper")
    rows, site = RowLoop(loop), CopySite(found, unit)
    gap = _ub_gap(found, rounds_down=site.rounds_down)
    node, counter = loop.node, rows.counter
    if node.update is None or getattr(node.condition, "op", "") != "<":
        raise Refusal("the loop is not of the form `for (…; row < rows; …)`")
    if loop.counter is None or (loop.counter.bits or 0) < 16:
        raise Refusal(f"`{counter}` may be too narrow to step by {MOST_ROWS}")
    if not element.is_arithmetic and not (loop.call and element.name in loop.call.bindings):
        raise Refusal("the rows' element type has no name here")
    names, printer = Names(unit), Printer.following(unit.file.code)
    most, batch = names.constant("max", "copy", "rows"), names.fresh("batch", "rows")
    left = f"{operand(flat(rows.bound))} - {counter}"
    lines = [
        f"uint32_t {batch} = {left} < {most} ? {left} : {most};",
        *site.batched(site.gm, site.ub, batch, element.name, str(gap), names.fresh("batch", "params")),
    ]
    lines[:0] = comments_in(site.statement)
    source = unit.source
    if isinstance(node.body, syntax.Block):
        body = Edit.replace(site.statement.span, printer.render(lines, source.indent_at(site.statement.start)))
    else:
        opening, *rest = printer.block("", lines)
        text = "\n".join((opening, source.indent_at(node.start) + printer.render(rest, source.indent_at(node.start))))
        body = Edit.replace(Span(source, node.header.end, node.end), text)
    return [
        site.before_loop([f"constexpr {loop.counter.type} {most} = {MOST_ROWS};"]),
        Edit.replace(node.update.span, f"{counter} += {most}"),
        body,
        *(
            Edit.replace(step.span, f"{rows.times(name, batch)} * {operand(flat(step))}")
            for name, step in rows.steps.items()
        ),
    ]


def _ub_gap(found: RowCopy, *, rounds_down: bool) -> int:
    pitch, length = found.ub_stride, polynomial_of(found.copy.row_bytes)
    assert pitch is not None
    if pitch == length or (fills_whole_blocks(pitch, length) and not rounds_down):
        return 0
    if pitch.constant is None or length.constant is None or pitch.constant < length.constant:
        raise Refusal("nothing shows that rows lie a whole number of blocks apart in UB, without overlapping")
    copied = length.constant - length.constant % BLOCK_BYTES * rounds_down
    return (pitch.constant - copied) // BLOCK_BYTES
