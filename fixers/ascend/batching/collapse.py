"""A loop that only copies rows between their places in GM and in UB becomes one strided copy."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from kernlint.analyzer.ascend.analyses.row_copies import RowCopy
from kernlint.analyzer.ascend.api import BLOCK_BYTES
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.printer import Printer
from kernlint.analyzer.cpp.tokens import Tokens
from kernlint.analyzer.edits import Edit
from kernlint.analyzer.source import Span
from kernlint.analyzer.symbolic.normal_form import polynomial_of
from kernlint.fixers.ascend.batching.call_site import MOST_ROWS, Gaps, flat
from kernlint.fixers.ascend.batching.copy_loop import CopyLoop
from kernlint.fixers.ascend.batching.first_row import FirstRow
from kernlint.fixers.ascend.batching.gaps import GapFacts
from kernlint.fixers.ascend.batching.pitches import pitch_of
from kernlint.fixers.ascend.every_run import agreed
from kernlint.fixers.ascend.proving.prover import Prover
from kernlint.fixers.ascend.row_loop import step_count
from kernlint.fixers.ascend.statements import comments_in
from kernlint.fixers.ascend.writing import Names, copied, factor, in_place_of, operand, uses_name
from kernlint.fixers.registry import Proof, Refusal


class _Known(NamedTuple):
    """What holds in every run of the loop."""

    adjoin_in_gm: bool
    adjoin_in_ub: bool
    fit_in_gm: bool
    fit_in_ub: bool
    fit_one_copy: bool


def collapse(runs: Sequence[RowCopy], unit: TracedUnit, prover: Prover) -> tuple[list[Edit], list[Proof]]:
    """The loop goes if one copy surely takes all its rows. Otherwise each pass copies as many as it can."""
    is_general = not all(polynomial_of(each.copy.row_bytes).is_multiple_of(BLOCK_BYTES) for each in runs)
    loops = [CopyLoop(each, unit, is_general=is_general) for each in runs]
    facts = GapFacts(runs[0], prover)
    in_gm, in_ub = facts.adjoin_in_gm(), facts.adjoin_in_ub()
    fit = in_gm or facts.fit_in_gm(), in_ub or facts.fit_in_ub()
    is_one_row = in_gm and in_ub and loops[0].site.counts_elements
    known = _Known(in_gm, in_ub, *fit, all(fit) and (is_one_row or facts.are_few()))
    if known.fit_one_copy:
        is_entered = all(each.loop.trips is not None and each.loop.trips.exceeds(0) for each in runs)
        with suppress(Refusal):
            return agreed(_Collapse(each, known, unit).without_loop(is_entered) for each in loops), facts.proofs
    return agreed(_Collapse(each, known, unit).in_batches() for each in loops), facts.proofs


class _Collapse:
    def __init__(self, rows: CopyLoop, known: _Known, unit: TracedUnit) -> None:
        self._rows, self._site, self._known, self._unit = rows, rows.site, known, unit
        self._printer = Printer.following(unit.file.code)
        self._names = Names(unit, rows.node.span)
        self._params = rows.own_parameters
        first = self._params or rows.site.statement
        self._replaced = Span(unit.source, first.start, rows.site.statement.end)

    def without_loop(self, is_entered: bool) -> list[Edit]:
        rows, site, node = self._rows, self._site, self._rows.node
        site.check_loop_stands_alone(declares=True)
        if rows.comparison != "<":
            raise Refusal("the loop's bound is not the number of rows")
        first, body = FirstRow(rows), node.body
        outside = set(Tokens(rows.function.extent.text.replace(node.text, "", 1)).distinct)
        keeps_block = not is_entered or not outside.isdisjoint(rows.locals)
        if not keeps_block:
            self._names = Names(self._unit, rows.function.extent)
        copy, _, gaps = self._tested_gaps()
        copy += self._copy(site.gm_as(first.text), first.text(site.ub_argument), flat(rows.bound), gaps)
        if any(uses_name(line, name) for line in copy for name in first.zeros):
            raise Refusal("the copy needs the row")
        indent = self._unit.source.indent_at(site.statement.start)
        replacements = [(each.start, each.end, text) for each, text in first.changed.items()]
        replacements.append((self._replaced.start, self._replaced.end, f"\n{indent}".join(copy)))
        start, end = rows.statements[0].start, rows.statements[-1].end
        if isinstance(body, syntax.Block) and len(comments_in(body)) > sum(
            start <= at < end for at, _ in node.file.lexed.comments
        ):
            raise Refusal("the loop's comments would be lost")
        lines = [each for each in copied(node.file, start, end, replacements=replacements) if each.strip()]
        if keeps_block:
            lines = self._printer.block(f"if ({operand(flat(rows.bound))} > 0)", lines)
        return [in_place_of(node, node.end, self._printer.render(lines, self._unit.source.indent_at(node.start)))]

    def in_batches(self) -> list[Edit]:
        rows, site, node, source = self._rows, self._site, self._rows.node, self._unit.source
        batch, most, kind = self._names.fresh("batch", "rows"), self._names.fresh("max", "rows"), rows.counter.type
        lines, tests, gaps = self._tested_gaps()
        limit = [f"constexpr {flat(kind)} {most} = {MOST_ROWS};  // The limit of blockCount."]
        if tests:
            limit = [
                f"// A copy takes up to {MOST_ROWS} rows, or one if they overlap, which makes a gap wrap.",
                f"const {flat(kind)} {most} = {' && '.join(tests)} ? {MOST_ROWS} : 1;",
            ]
        lines += [
            *limit,
            f"{batch} = {rows.rows_left} < {most} ? {rows.rows_left} : {most};",
            *self._copy(site.gm, site.ub, batch, gaps),
        ]
        if isinstance(node.body, syntax.Block):
            body = Edit.replace(self._replaced, self._printer.render(lines, source.indent_at(self._replaced.start)))
        else:
            opening, *rest = self._printer.block("", lines)
            indent = source.indent_at(node.start)
            text = f"{opening}\n{indent}{self._printer.render(rest, indent)}"
            body = Edit.replace(Span(source, node.header.end, node.end), text)
        assert node.init is not None
        declared = node.init.start + len(node.file.code[node.init.start : node.init.end].rstrip(b"; \t\r\n"))
        return [
            Edit.insert(source, declared, f", {batch} = {rows.counter.name if kind.name == 'auto' else 0}"),
            Edit.replace(rows.update.span, f"{rows.counter.name} += {batch}"),
            body,
            *(
                Edit.replace(step.span, f"{step_count(rows.found.loop, name, batch)} * {operand(flat(step))}")
                for name, step in rows.steps.items()
            ),
        ]

    def _gap_bytes(self) -> tuple[str, str]:
        """In UB and in GM, as unsigned expressions of 64 bits. Empty where the rows adjoin."""
        rows, copy, known = self._rows, self._rows.found.copy, self._known
        moved = factor(self._site.moved(rows.element))
        padded = " - ".join((moved, *self._site.padding(rows.element)))
        return (
            "" if known.adjoin_in_ub else f"{pitch_of(copy.ub, rows)} - {padded}",
            "" if known.adjoin_in_gm else f"{pitch_of(copy.gm, rows)} - {moved}",
        )

    def _tested_gaps(self) -> tuple[list[str], list[str], Gaps]:
        """The gaps' declarations, and tests for those not proved to fit. A copy of one row ignores its gaps."""
        lines, tests, written = [], [], []
        sides = (("ub", self._known.fit_in_ub, "UINT16_MAX"), ("gm", self._known.fit_in_gm, "INT32_MAX"))
        for gap, (side, fits, limit) in zip(self._gap_bytes(), sides, strict=True):
            name = gap and self._names.fresh(side, "gap")
            written.append(name)
            lines += [f"const uint64_t {name} = {gap};"] * bool(gap)
            tests += [f"{name} <= {limit}"] * (not fits)
        ub_gap, gm_gap = written
        in_blocks = f"static_cast<uint16_t>({ub_gap} / {BLOCK_BYTES})" if ub_gap else "0"
        return lines, tests, Gaps(in_blocks, gm_gap or "0")

    def _copy(self, gm: str, ub: str, count: str, gaps: Gaps) -> list[str]:
        name = self._params.variables[0].name if self._params else self._names.fresh("batch", "params")
        replaced = syntax.Node(self._rows.node.file, self._replaced.start, self._replaced.end)
        return [*comments_in(replaced), *self._site.batched(gm, ub, count, self._rows.element, gaps, name)]
