"""The edits that move one chain into its vector function."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from kernlint.analyzer.ascend.api import OBJECT_KINDS
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp.printer import Printer
from kernlint.analyzer.cpp.tokens import Tokens, mentions
from kernlint.analyzer.edits import Edit
from kernlint.fixers.ascend.chains.call_site import Surroundings, mentioned
from kernlint.fixers.ascend.chains.comments import pruned, spaced
from kernlint.fixers.ascend.chains.dead_code import remove_dead_code
from kernlint.fixers.ascend.chains.definition import Way, definition
from kernlint.fixers.ascend.chains.element_types import widest
from kernlint.fixers.ascend.chains.function_text import Statements
from kernlint.fixers.ascend.chains.leftovers import comments_left, place_for, unused_helpers
from kernlint.fixers.ascend.chains.naming import function_name, twin_of
from kernlint.fixers.ascend.chains.paths import Truths
from kernlint.fixers.ascend.chains.plan import Plan
from kernlint.fixers.ascend.chains.removals import Removals
from kernlint.fixers.ascend.chains.sharing import Spelling, shared_helpers
from kernlint.fixers.ascend.chains.site import Site
from kernlint.fixers.ascend.chains.stale_comments import Comments
from kernlint.fixers.ascend.chains.step_comments import on_fills
from kernlint.fixers.ascend.chains.vocabulary import Vocabulary
from kernlint.fixers.ascend.proving.prover import Prover
from kernlint.fixers.ascend.writing import operand, qualifier, uses_name, uses_the_vendors_namespace
from kernlint.fixers.registry import Refusal


class Rewrite:
    """Raises `Refusal`."""

    def __init__(self, site: Site, unit: TracedUnit, prover: Prover) -> None:
        self.site, self.plan, self._unit = site, Plan(site, prover), unit
        self.name = function_name(site, self.plan, unit)
        self._printer, self._place = Printer.following(unit.file.code), place_for(site.function, unit)
        self._words = self._vocabulary()
        self._function = self._definition()
        self._twin = twin_of(self._function, {self.name, *self._words.declared}, site.function, self._place, unit)
        self.name = self._twin or self.name
        self._lines = Surroundings(site, self.plan.flows).lines(self._call(), unit)
        self._helpers = unused_helpers(site, (each for flow in self.plan.flows for each in flow.path.helpers), unit)

        self.dead = dead = Removals(site, [site.with_comments, *self._helpers], mentioned(self._lines), unit)
        code = "\n".join(line.partition("//")[0] for line in self._function)
        remove_dead_code(self.dead, {each for each in Tokens(code).distinct if uses_name(code, each)} | self._qualified)
        self.lost_names = self.dead.names - mentioned(self._function) - self._words.renames.keys()
        """What the file will no longer have."""
        edits = [*self._moved(), *self.dead.edits()]
        self.comments = Comments(unit.source, edits, unit.project)
        living = [each for each in dead.members if each.type.name in OBJECT_KINDS and each.name not in dead.names]
        for buffer in living:
            if any(mentions(each.text.encode(), buffer.name) for each in dead.set_ups):
                self.comments.prune_remark(buffer.span.line, dead.names)
        self.comments.drop_rows(self.lost_names, dead.names)
        self.comments.prune_around(site.with_comments, dead.names, self.lost_names, [each.name for each in living])
        buffers = [each.name for each in dead.members if each.type.name in OBJECT_KINDS and each not in living]
        self.comments.drop_remarks(buffers, [each.name for each in living])
        self.edits = [*edits, *self.comments.edits()]

    @property
    def doubts(self) -> dict[Path, list[int]]:
        """The lines of the comments that stay and may now be false."""
        dead, chain = self.dead, self.site.function.extent
        changed = [each for each in (*dead.removed, *(edit.span for edit in dead.changed)) if not chain.contains(each)]
        return {self._unit.source.path: self.comments.in_doubt(self.lost_names, changed)}

    @property
    def repeated_steps(self) -> dict[str, int]:
        """For each helper that stays, how many of its steps the function has as well."""
        found: dict[str, set[int]] = {}
        for step in (each for flow in self.plan.flows for each in flow.path.steps if each.scope.caller):
            if not any(each.contains(step.op.span) for each in self._helpers):
                found.setdefault(step.scope.function.name, set()).add(step.op.span.start)
        return {name: len(steps) for name, steps in found.items()}

    @property
    def _qualified(self) -> set[str]:
        """The project's own names in the function, with or without a namespace."""
        return {each for each in mentioned(self._function) if self._unit.symbols.named(each)}

    def _vocabulary(self) -> Vocabulary:
        kinds = {kind for found in self.plan.bindings.values() for each in found for kind in each}
        is_qualified = any(qualifier(op.node) for op in self.plan.flows[0].forms)
        is_qualified |= not uses_the_vendors_namespace(self._unit, self._place)
        words = Vocabulary(self._unit, self.site.function, self._place, kinds, is_qualified)
        for reserved in ("count", "lanes", "repeats", "mask", "all", "i"):
            words.name(reserved)
        return words

    def _definition(self) -> list[str]:
        plan, ways = self.plan, dict[Truths, Way]()
        lane, shared = widest([each for found in plan.bindings.values() for each in found]), shared_helpers(plan.flows)
        for flow in plan.flows:
            truths = flow.path.truths
            bindings = [each for other in plan.flows if other.path.truths == truths for each in plan.bindings[other]]
            spelling = Spelling(flow, bindings, lane, shared)
            statements = Statements(plan.stages[flow], flow.path.steps, bindings, lane, self._words, spelling)
            way = Way(statements.sections(), statements.sizes())
            if ways.setdefault(truths, way) != way:
                raise Refusal("the chain runs with several types or operands, which would each need another rewrite")
        return definition(self.name, ways, lane, self._words, self._printer)

    def _call(self) -> list[str]:
        flows, words = self.plan.flows, self._words
        shared = (text for text in flows[0].count_texts if all(text in each.count_texts for each in flows))
        if (count := next(shared, None)) is None:
            raise Refusal("the arms of an `if constexpr` in the chain spell their counts differently")
        template = f"<{', '.join(words.templates.values())}>" * bool(words.templates)
        call = [f"{self.name}{template}({', '.join([*words.pointers.values(), *words.scalars.values(), count])});"]
        return self._printer.block(f"if ({operand(count)} > 0)", call) if self.plan.needs_elements else call

    def _moved(self) -> Iterator[Edit]:
        unit, printer, replaced, helpers = self._unit, self._printer, self.site.with_comments, self._helpers
        paths = [flow.path for flow in self.plan.flows]
        spent = {each.text.rstrip() for path in paths for each in path.spent}
        spent.update(text for path in paths for text in on_fills(path.steps))
        counts = {name for flow in self.plan.flows for name in mentioned(flow.every_count_text)}
        gone, renames = self.lost_names | counts, self._words.renames
        left = comments_left([replaced], [*self._function, *self._lines], spent, unit)
        definitions = [each for each in helpers if b"{" in unit.file.code[each.start : each.end]]
        heading = comments_left(definitions, self._function, spent, unit)
        function = spaced(pruned([*heading, *self._function], gone, renames))
        place = next((each.end for each in helpers if each.start <= self._place < each.end), self._place)
        indent = unit.source.indent_at(place)
        if not self._twin:
            yield Edit.insert(unit.source, place, f"{printer.render(function, indent)}\n\n{indent}")
        lines = [*pruned(left, gone, {}), *self._lines]
        yield Edit.replace(replaced, printer.render(lines, unit.source.indent_at(replaced.start)))
        yield from (Edit.replace(each, "") for each in helpers)
