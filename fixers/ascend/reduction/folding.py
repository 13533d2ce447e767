"""Combines the terms of several passes pairwise, so that the accumulator is updated once for them all."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from kernlint.analyzer.ascend import registers
from kernlint.analyzer.ascend.api import VECTOR_BYTES, Kind
from kernlint.analyzer.ascend.objects import Object
from kernlint.analyzer.ascend.registers import ShrinkingMask
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.declarations import Global
from kernlint.analyzer.cpp.types import Type
from kernlint.analyzer.cpp.values import Value, binary, constant, size_of
from kernlint.analyzer.edits import Edit
from kernlint.fixers.ascend.reduction.passes import Passes, Rewrite, Stretch, times, without_merging
from kernlint.fixers.ascend.reduction.site import Site
from kernlint.fixers.ascend.reduction.unrolling import pairs
from kernlint.fixers.ascend.writing import copied, qualifier
from kernlint.fixers.registry import Refusal


def fold(site: Site, width: int) -> Rewrite:
    folder = _Folder(site, width)
    shrinking = folder.shrinking_mask()
    return folder.whole_chunks_first(shrinking) if shrinking else folder.every_pass_alike()


class _Folder:
    def __init__(self, site: Site, width: int) -> None:
        self.site = site
        self.width = width
        self.updates = site.chain.updates
        self.statement = site.statement_of(site.update)
        self.term = self._term()
        self.passes = Passes(site)
        self.terms = [self.term.name, *self.passes.names.series(self.term.name, self.width - 1)]
        self.title = f"fold {width} passes pairwise before each update of `{site.name}`"

    def _term(self) -> Object:
        """The register that each pass adds. The update's statement must be able to combine any two registers."""
        site, register = self.site, self.site.chain.register
        if any(update.name not in ("Add", "Max", "Min") for update in self.updates):
            raise Refusal(f"`{site.update.spelling}` has no separate term to fold")
        terms = {arg for update in self.updates for arg in update.args[1:3] if arg is not register}
        term = terms.pop()
        alone = all(sum(op in self.updates for op in path) <= 1 for path in registers.paths(site.loop.events))
        if terms or not isinstance(term, Object) or not alone or site.ops_of(self.statement) != self.updates:
            raise Refusal(f"the update of `{site.name}` is not a statement of its own")
        site.plain_variable(term)
        if not site.mentions(self.statement, term.name) or isinstance(self.statement, syntax.Declaration):
            raise Refusal(f"the update of `{site.name}` is not a statement of its own")
        if any(isinstance(node, syntax.Assign) for node in self.statement.walk()):
            raise Refusal(f"the update of `{site.name}` is not a statement of its own")
        later = [op for op in registers.writers(site.loop, term) if op.order > site.update.order]
        aliased = any(v.type.reference and v.value and v.value.text == term.name for v in site.function.body.locals)
        if later or aliased or site.is_needed_after(term) or term in registers.inherited(site.loop.events):
            raise Refusal(f"`{term.name}` is also used outside its pass")
        site.require_registers(self.width - 1)
        return term

    def _groups(self, count: str, renames: Mapping[str, str], without: Sequence[syntax.Stmt]) -> tuple[list[str], str]:
        """The loop over whole groups, and how many passes it covers."""
        site, passes, term = self.site, self.passes, self.term.name
        if term not in (variable.name for variable in site.body_locals):
            passes.declare_registers(site.plain_variable(self.term), self.terms[1:])
        groups = passes.constant(("group", "count"), f"{count} / {self.width}")
        main = Stretch(passes.names.fresh("group"), groups, self.width)
        body = passes.copies(main, lambda number: {**renames, term: self.terms[number]}, [self.statement, *without])
        zeroing = without_merging(site, self.updates)
        start, end = self.statement.start, self.statement.end
        for into, other in pairs(self.terms):
            body += copied(site.file, start, end, {**renames, site.name: into, term: other}, zeroing, comments=False)
        body += copied(site.file, start, end, renames, zeroing if self._all_full(renames) else (), comments=False)
        return passes.loop(main, body), times(groups, self.width)

    def _all_full(self, renames: Mapping[str, str]) -> bool:
        """Whether the updates' mask has been replaced by one that covers all their lanes."""
        masks = {update.mask for update in self.updates}
        makers = [
            op for mask in masks if mask and mask.name in renames for op in registers.writers(self.site.loop, mask)
        ]
        lanes, element = registers.lane_type(makers[0]) if makers else None, self.site.chain.element
        return len(masks) == 1 and lanes is not None and (lanes.size or str(lanes)) == (element.size or str(element))

    def every_pass_alike(self) -> Rewrite:
        site, passes = self.site, self.passes
        if not all(site.is_steady(update.mask) for update in self.updates):
            raise Refusal("the mask changes between passes in a way that cannot be followed")
        lines, done = self._groups(passes.count, {}, ())
        rest = passes.constant(("rest", "count"), f"{passes.count} % {self.width}")
        lines += passes.original(Stretch(passes.names.fresh("rest"), rest, done=done))
        comment = f"Combine the terms of {self.width} passes first, so that only one step in {self.width} waits for {site.name}."
        return passes.finish(self.title, comment, lines)

    def shrinking_mask(self) -> ShrinkingMask | None:
        """The loop's one `UpdateMask`, if whole chunks can do without it."""
        site = self.site
        makers = [op for op in site.loop.ops(Kind.REGISTER) if op.name == "UpdateMask"]
        found = registers.shrinking_mask(site.loop, makers[0].targets[0]) if len(makers) == 1 else None
        if found is None or not isinstance(found.maker.argument(0), syntax.Name):
            return None
        maker, mask, statement = found.maker, found.maker.targets[0], site.statement_of(found.maker)
        others = [each for each in site.statements if each is not statement]
        simple = not isinstance(statement, syntax.Declaration) or len(statement.variables) == 1
        if not simple or site.ops_of(statement) != [maker] or site.is_needed_after(mask):
            return None
        if any(site.mentions(other, maker.argument(0).text) for other in others):
            return None
        if registers.lane_type(maker) is None or any("One" not in mode for mode in maker.modes[1:]):
            return None
        return found if all(each.mask is mask or site.is_steady(each.mask) for each in self.updates) else None

    def whole_chunks_first(self, shrinking: ShrinkingMask) -> Rewrite:
        """Whole chunks run under a full mask. The loop as written then takes the partial chunk."""
        site, passes, maker = self.site, self.passes, shrinking.maker
        element = registers.lane_type(maker)
        assert element and isinstance(maker.node, syntax.Call) and isinstance(maker.node.callee, syntax.Name)
        spelling = (maker.node.callee.template_args or ())[0].text
        left, lanes = maker.argument(0).text, self._lanes(element, spelling)
        per_chunk = binary("/", constant(VECTOR_BYTES), size_of(element))
        exact = site.loop.trips is not None and site.loop.trips.equals(
            binary("ceildiv", shrinking.count.args[0], per_chunk)
        )
        if exact:
            whole = passes.constant(("whole", "chunks"), f"{left} / {lanes}")
        else:
            filled = passes.constant(("filled", "chunks"), f"{left} / {lanes}", "uint32_t")
            smaller = f"({filled} < {passes.count}) * {filled} + ({filled} >= {passes.count}) * {passes.count}"
            whole = passes.constant(("whole", "chunks"), smaller)
        partial = Stretch(
            passes.names.fresh("partial"),
            passes.constant(("partial", "chunks"), f"{passes.count} - {whole}"),
            done=whole,
        )
        renames = {maker.targets[0].name: passes.full_mask(element, spelling)}
        unmasked = [site.statement_of(maker)]
        lines, done = self._groups(whole, renames, unmasked)
        rest = Stretch(
            passes.names.fresh("rest"), passes.constant(("rest", "count"), f"{whole} % {self.width}"), done=done
        )
        zeroing = without_merging(site, self.updates) if self._all_full(renames) else []
        lines += passes.loop(rest, passes.copies(rest, lambda _: renames, unmasked, zeroing))
        passes.preamble.append(f"{left} -= {whole} * {lanes};")
        comment = "Whole chunks need no mask and are combined pairwise; only a partial chunk is masked."
        if exact and self._all_full(renames) and (start := self._movable_zero()):
            opening, removal = self._start_from_partial_chunk(partial, start)
            return passes.finish(self.title, comment, [*opening, *lines], [removal])
        return passes.finish(self.title, comment, [*lines, *passes.original(partial)])

    def _lanes(self, element: Type, spelling: str) -> str:
        """The lanes in a register, by a constant that the loop already uses if there is one."""
        site = self.site
        count = VECTOR_BYTES // element.size if element.size else None
        local = {variable.name for variable in (*site.function.body.locals, *site.function.parameters)}
        values = [
            arg if isinstance(arg, Value) else getattr(arg, "offset", None) for op in site.loop.ops() for arg in op.args
        ]
        for part in (part for value in values if value for part in value.walk()):
            named = part.op == "var" and count and part.const == count and part.name not in local
            if (
                named
                and site.mentions(site.node, part.name)
                and all(isinstance(each, Global) for each in site.unit.symbols.named(part.name))
            ):
                return part.name
        return str(count) if count else f"(AscendC::VECTOR_REG_WIDTH / sizeof({spelling}))"

    def _movable_zero(self) -> syntax.Stmt | None:
        """The statement that clears a sum, if the partial chunk may go first and take its place."""
        site, update = self.site, self.site.update
        if site.start is None or site.block is None or self.updates != [update] or not site.is_direct(update):
            return None
        op, statement = site.start
        clears = isinstance(op.args[1], Value) and op.args[1].const == 0 and op.mask is None
        between = site.block.statements[
            site.block.statements.index(statement) + 1 : site.block.statements.index(site.node)
        ]
        ordered = len(site.loop.carried) > 2 or any(op.writes or "UnAlign" in op.name for op in site.loop.ops())
        written = {target for op in site.loop.ops() for target in op.targets} - {site.chain.register}
        if not clears or ordered or update.name != "Add" or not registers.merges(update):
            return None
        if any(site.mentions(other, site.name) for other in between) or any(map(site.is_needed_after, written)):
            return None
        casts = any(isinstance(update.argument(index), syntax.Cast) for index in range(3))
        alone = site.file.source.line_span(statement.span.line).text.strip().startswith(statement.text)
        line_end = site.file.source.line_span(statement.span.line).end
        return statement if alone and not casts and not site.file.code[statement.end : line_end].strip() else None

    def _start_from_partial_chunk(self, partial: Stretch, clear: syntax.Stmt) -> tuple[list[str], Edit]:
        """`0 + x` under a zeroing mask does the work of the `Duplicate`, the addition and its select."""
        site, passes, update, source = self.site, self.passes, self.site.update, self.site.file.source
        assert update.mask is not None
        zero = "0.0f" if site.element_text == "float" else f"static_cast<{site.element_text}>(0)"
        start = f"{qualifier(update.node)}Adds({site.name}, {self.term.name}, {zero}, {update.mask.name})"
        aligned = Stretch(passes.names.fresh("once"), passes.constant(("no", "partial"), f"1 - {partial.count}"))
        lines = [
            "// One of the next two loops makes one pass. A branch would cost the hardware loop around them.",
            *site.layout.block(
                passes.header(aligned), [source.decode(clear.start, source.line_span(clear.span.line).end)]
            ),
            *passes.original(partial, [(update.node.start, update.node.end, start)]),
        ]
        line = site.file.span(source.line_starts[clear.span.line - 1], source.line_starts[clear.span.line])
        return lines, Edit(line, b"")
