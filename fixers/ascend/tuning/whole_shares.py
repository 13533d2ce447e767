"""Rounds each core's share up to whole blocks, which `DataCopy` needs and another core count would no longer give."""

from __future__ import annotations

from collections.abc import Iterator

from kernlint.analyzer.ascend.api import BLOCK_BYTES, OpKind
from kernlint.analyzer.ascend.ir.events import Copy
from kernlint.analyzer.ascend.tuning.knobs import Knob
from kernlint.analyzer.ascend.tuning.tiled import Tiled
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.types import size_of
from kernlint.analyzer.edits import Edit
from kernlint.analyzer.symbolic.normal_form import polynomial_of
from kernlint.analyzer.symbolic.opcodes import CONVERSIONS, DIVISIONS, Opcode
from kernlint.analyzer.symbolic.values import Value
from kernlint.fixers.ascend.writing import with_parentheses

_ROUNDINGS = frozenset({*DIVISIONS, Opcode.BIT_AND, Opcode.SHR})


def whole_shares(tiled: Tiled, knob: Knob) -> list[Edit]:
    """Empty unless the original loses elements wherever the rounding changes its share, with today's cores.

    That holds if the share counts elements, is rounded up once, and is copied by `DataCopy` just as it is.
    """
    changed = tiled.results(knob.literals_in(tiled))
    copies = [op.copy for op in tiled.kernel.ops(OpKind.STORE) if op.copy and op.copy.count in changed]
    for start, share in _starts(tiled):
        steps = _copies_of(share, tiled)
        quotient, later = steps[-1], tiled.results(steps[-1:])
        atom = polynomial_of(quotient).atom
        if not copies or quotient not in changed or atom is None or atom.op is not Opcode.CEIL_DIV:
            continue
        others = (each for each in changed - later if each.op in DIVISIONS and each.args[1] in changed)
        lengths = tiled.origins(each.row_bytes for each in copies)
        if any(others) or any(each.op in _ROUNDINGS and each in later and each is not quotient for each in lengths):
            continue
        sizes = {case.of(size_of(each.gm.element)) for case in tiled.cases for each in copies}
        written = next(filter(None, (_definition(each, tiled) for each in reversed(steps))), None)
        (low, high), *more = sizes
        if written and not more and low == high and all(_counts_elements(start, each) for each in copies):
            unit, source, (first, last) = BLOCK_BYTES // int(low), written.file.source, with_parentheses(written)
            return [Edit.insert(source, first, "("), Edit.insert(source, last, f" + {unit - 1}) / {unit} * {unit}")]
    return []


def _starts(tiled: Tiled) -> Iterator[tuple[Value, Value]]:
    """Each product of the core's index, with its other factor."""
    for each in tiled.values:
        for core, share in (each.args, each.args[::-1]) if each.op is Opcode.MUL else ():
            if core.bare.op is Opcode.CORE:
                yield each, share


def _copies_of(value: Value, tiled: Tiled) -> list[Value]:
    """Back through variables and tiling fields, to what computes it."""
    steps = [value]
    while (steps[-1].op in CONVERSIONS or steps[-1] in tiled.fields) and (sources := tiled.sources(steps[-1])):
        steps.append(sources[0])
    return steps


def _definition(value: Value, tiled: Tiled) -> syntax.Expr | None:
    """What is assigned to a variable, unless that code also runs for something else."""
    node = value.node
    if value.op is not Opcode.VAR or sum(each.op is Opcode.VAR and each.node is node for each in tiled.values) != 1:
        return None
    written = None
    if isinstance(node, syntax.Variable) or (isinstance(node, syntax.Assign) and not node.op):
        written = node.value
    elif isinstance(node, syntax.CallExpr) and len(node.args) == 1 and value in tiled.tiling.fields.values():
        written = node.args[0]
    is_tight = isinstance(written, syntax.CallExpr) or (isinstance(written, syntax.Binary) and written.op == "/")
    return written if is_tight else None


def _counts_elements(start: Value, copy: Copy) -> bool:
    """An idle core's tensor may be given another address, so the offset is a sum of choices."""
    wanted = (polynomial_of(start) * polynomial_of(size_of(copy.gm.element))).terms.items()
    parts = [copy.gm.offset]
    for part in parts:
        if part.op in (Opcode.ADD, Opcode.SELECT, *CONVERSIONS):
            parts += part.args[part.op is Opcode.SELECT :]
    return any(wanted <= polynomial_of(part).terms.items() for part in parts)
