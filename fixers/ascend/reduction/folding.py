"""Combines the terms of four passes pairwise, so that the accumulator is updated once for the four."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from kernlint.analyzer.ascend.analyses import registers
from kernlint.analyzer.ascend.analyses.registers import ShrinkingMask
from kernlint.analyzer.ascend.api import VECTOR_BYTES, OpKind, Trait
from kernlint.analyzer.ascend.ir.events import Call
from kernlint.analyzer.ascend.ir.objects import Object
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.call_graph import assigns_outside, reached_from
from kernlint.analyzer.cpp.declarations import Global
from kernlint.analyzer.cpp.types import Type, size_of
from kernlint.analyzer.symbolic.arithmetic import CPP
from kernlint.analyzer.symbolic.normal_form import polynomial_of
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.overflow import obligations
from kernlint.analyzer.symbolic.ranges import Bounds
from kernlint.analyzer.symbolic.values import Value, constant
from kernlint.fixers.ascend.formulas import formula, spelled
from kernlint.fixers.ascend.reduction.passes import LoopSplitter, PassRange, Rewrite, without_merging, written_type
from kernlint.fixers.ascend.reduction.site import ReductionLoop
from kernlint.fixers.ascend.reduction.unrolling import pairs
from kernlint.fixers.ascend.writing import copied, words
from kernlint.fixers.registry import Refusal

WIDTH = 4


def fold(site: ReductionLoop, *, guarded: bool = False) -> Rewrite:
    """Whole groups are folded, and the loop as written takes the passes that are left; all, if `guarded` and few."""
    folder = PairwiseFolder(site)
    passes, chunks = folder.passes, folder.chunks
    count = passes.count
    tests = [f"({count} >= {site.worthwhile_trips})"] if guarded else []
    groups = f"{count} / {WIDTH}"
    if chunks is not None and chunks.counted:
        groups = f"{chunks.left} / {chunks.lanes} / {WIDTH}"
    elif chunks is not None:
        tests = [*(tests or [f"({count} > 0)"]), chunks.only_last_is_partial(count)]
        groups = f"({count} - 1) / {WIDTH}"
    folder.declare_terms()
    groups = passes.constant(("group", "count"), " * ".join([*tests, f"({groups})"]) if tests else groups)
    done = formula(groups) * WIDTH
    rest = passes.constant(("rest", "count"), f"{count} - {spelled(done)}" if tests or chunks else f"{count} % {WIDTH}")
    lines = folder.groups(groups, passes.take_vector_declarations())
    if chunks is not None:
        lines.append(f"{chunks.left} -= {spelled(done)} * {chunks.lanes};")
    lines += passes.original(PassRange(passes.names.fresh("rest"), rest, done=done))
    what = "whole chunks pairwise and unmasked" if chunks else "passes pairwise"
    comment = f"Combine four {what}, so that only one step in four waits for the last."
    if guarded:
        passes.preamble.insert(0, f"// Fewer than {site.worthwhile_trips} passes do not pay for the extra loop.")
    title = f"fold four passes pairwise before each update of `{site.name}`"
    return passes.finish(f"{title}, from {site.worthwhile_trips} passes up" if guarded else title, comment, lines)


def fold_to_the_end(site: ReductionLoop) -> Rewrite:
    """The odd chunks go first, so that the partial one ends a group: a row of four chunks enters one loop only."""
    folder = PairwiseFolder(site)
    passes, chunks = folder.passes, folder.chunks
    if chunks is None or not folder.walks_a_row or chunks.is_count_reused:
        raise Refusal("the loop does not walk along one row")
    folder.declare_terms()
    count = passes.count
    whole = f"{count} / {WIDTH}" if chunks.counted else f"{chunks.only_last_is_partial(count)} * ({count} / {WIDTH})"
    groups = passes.constant(("group", "count"), whole)
    rest = passes.constant(("rest", "count"), f"{count} - {groups} * {WIDTH}")
    lines = passes.original(PassRange(passes.names.fresh("rest"), rest))
    main, left = (
        PassRange(passes.names.fresh("group"), groups, WIDTH, formula(rest)),
        passes.names.fresh("last", "lanes"),
    )
    body = [f"uint32_t {left} = {chunks.left} - ({main.variable} * {WIDTH} + {WIDTH - 1}) * {chunks.lanes};"]
    body += folder.ending_masked(main, {chunks.left: left})
    body += [*folder.combine(*folder.terms[::2]), *folder.combine(site.name, folder.terms[0])]
    lines += passes.loop(main, body)
    comment = "The odd chunks go first. The others are combined in fours, of which only the last needs its mask."
    return passes.finish(f"fold the chunks of the row in fours into `{site.name}`", comment, lines)


@dataclass(frozen=True)
class Chunks:
    """A loop that walks along a row under `mask = UpdateMask(left)`. The strings are C++."""

    statement: syntax.Stmt
    mask: str
    full_mask: str
    left: str
    lanes: str
    counted: bool
    """Whether the loop provably makes one pass for each chunk of `left`."""
    covers_update: bool
    """Whether the updates use that mask, and a whole chunk's covers all their lanes."""
    is_count_reused: bool
    """Whether what the loop leaves in `left` may be read again."""

    def only_last_is_partial(self, count: str, left: str = "") -> str:
        """The run-time test for a loop that is not `counted`."""
        return f"({left or self.left} / {self.lanes} + 1 >= {count})"


class PairwiseFolder:
    """Writes the passes of a group into `width` registers, and combines those with the update's own statements."""

    def __init__(self, site: ReductionLoop, width: int = WIDTH) -> None:
        self.site = site
        self.updates = site.chain.updates
        self.statements = list(dict.fromkeys(map(site.statement_of, site.chain.steps)))
        """The update's, and its commit's if that is written apart."""
        self.term = self._term()
        site.require_registers(width - 1)
        self.passes = LoopSplitter(site)
        self.terms = [self.term.name, *self.passes.names.series(self.term.name, width - 1)]
        shrinking = self._shrinking_mask()
        self.chunks = self._chunks(shrinking) if shrinking else None
        if self.chunks is None and not all(map(site.has_steady_mask, self.updates)):
            raise Refusal("the mask changes between passes in a way that cannot be followed")
        self.unmasked = {self.chunks.mask: self.chunks.full_mask} if self.chunks else {}
        self.mask_statements = [self.chunks.statement] if self.chunks else []
        self.zeroing = without_merging(site, self.updates)
        self.plain = self.zeroing if self.chunks and self.chunks.covers_update else []

    def _term(self) -> Object:
        """The register that each pass adds. The update's statement must be able to combine any two registers."""
        site, register = self.site, self.site.chain.register
        if any(update.api.operation is None for update in self.updates):
            raise Refusal(f"`{site.update.spelling}` has no separate term to fold")
        terms = {arg for update in self.updates for arg in update.args[1:3] if arg is not register}
        term = terms.pop()
        if terms or not isinstance(term, Object) or not self._stands_alone(term):
            raise Refusal(f"the update of `{site.name}` is not a statement of its own")
        site.plain_variable(term)
        if str(term.type.element) != str(register.type.element):
            raise Refusal(f"`{term.name}` has another type than `{site.name}`")
        later = [op for op in registers.writers(site.loop, term) if op.order > site.update.order]
        aliased = any(
            v.type.reference and v.value and site.mentions(v.value, term.name) for v in site.function.body.locals
        )
        if later or aliased or site.is_needed_after(term) or term in registers.inherited(site.loop.events):
            raise Refusal(f"`{term.name}` is also used outside its pass")
        return term

    def _stands_alone(self, term: Object) -> bool:
        site, (first, *others) = self.site, self.statements
        if any(sum(op in self.updates for op in path) > 1 for path in registers.paths(site.loop.events)):
            return False
        if others and not (len(self.updates) == 1 and site.is_direct(site.update)):
            return False
        nodes = (node for statement in self.statements for node in statement.walk())
        calls = (each for op in self.updates for each in op.ancestors() if isinstance(each, Call))
        helpers = (each.function for each in calls if each.function and each.is_inside(site.loop))
        return (
            not any(map(assigns_outside, reached_from(site.unit.symbols, helpers)))
            and [op for statement in self.statements for op in site.ops_of(statement)] == site.chain.steps
            and site.mentions(first, term.name)
            and not isinstance(first, syntax.Declaration)
            and not any(isinstance(node, syntax.Assign) for node in nodes)
        )

    def _shrinking_mask(self) -> ShrinkingMask | None:
        """The loop's one `UpdateMask`, if whole chunks can do without it."""
        site = self.site
        makers = [op for op in site.loop.ops(OpKind.REGISTER) if op.has(Trait.COUNTS_DOWN)]
        found = registers.shrinking_mask(site.loop, makers[0].targets[0]) if len(makers) == 1 else None
        if found is None or not isinstance(found.maker.argument(0), syntax.Name):
            return None
        maker, mask, statement = found.maker, found.maker.targets[0], site.statement_of(found.maker)
        others = [each for each in site.statements if each is not statement]
        simple = not isinstance(statement, syntax.Declaration) or len(statement.variables) == 1
        apart = mask.node in site.body_locals and not isinstance(statement, syntax.Declaration)
        if not simple or apart or site.ops_of(statement) != [maker] or site.is_needed_after(mask):
            return None
        if any(site.mentions(other, maker.argument(0).text) for other in others):
            return None
        if registers.lane_type(maker) is None or any("One" not in mode for mode in maker.modes[1:]):
            return None
        followed = all(site.chain.mask_of(each) is mask or site.has_steady_mask(each) for each in self.updates)
        return found if followed else None

    def _chunks(self, shrinking: ShrinkingMask) -> Chunks:
        site, maker = self.site, shrinking.maker
        element, mask, own = registers.lane_type(maker), maker.targets[0], site.chain.element
        assert element is not None
        spelling = written_type(maker)
        chunk_count = CPP.binary(
            Opcode.CEIL_DIV, shrinking.left.args[0], CPP.binary(Opcode.DIV, constant(VECTOR_BYTES), size_of(element))
        )
        same_lanes = (element.size or str(element)) == (own.size or str(own))
        return Chunks(
            site.statement_of(maker),
            mask.name,
            self.passes.full_mask(element, spelling),
            maker.argument(0).text,
            self._lanes(element, spelling),
            _is_always(site.loop.trips, chunk_count, site.unit.options.bounds),
            same_lanes and all(site.chain.mask_of(update) is mask for update in self.updates),
            self._is_count_reused(shrinking),
        )

    def _is_count_reused(self, shrinking: ShrinkingMask) -> bool:
        site, name = self.site, shrinking.maker.argument(0).text
        variables = [each for each in (*site.function.body.locals, *site.function.parameters) if each.name == name]
        if not variables or any(each.type.reference or each.static for each in variables):
            return True
        # Within the loops around it, any earlier line may run again.
        around = [loop for loop in site.function.body.loops if loop.span.contains(site.node.span)]
        declared_outside = any(not loop.span.contains(variables[0].span) for loop in around if loop is not site.node)
        later = words(site.file, site.node.end, site.function.extent.end)
        return len(variables) > 1 or declared_outside or any(word == name for word, _, _ in later)

    @property
    def merges_chunks(self) -> bool:
        return self.chunks is not None and self.chunks.covers_update and all(map(self.site.chain.merges, self.updates))

    @property
    def walks_a_row(self) -> bool:
        """Whether a partial chunk, if there is one, leaves the other lanes of the accumulator as they were."""
        if self.chunks is None:
            return self.site.chain.is_row_sum
        return self.merges_chunks or all(map(self.site.has_steady_mask, self.updates))

    def _lanes(self, element: Type, spelling: str) -> str:
        """The lanes in a register, by a constant that the loop already uses if there is one."""
        site = self.site
        count = VECTOR_BYTES // element.size if element.size else None
        local = {variable.name for variable in (*site.function.body.locals, *site.function.parameters)}
        values = [
            arg if isinstance(arg, Value) else getattr(arg, "offset", None) for op in site.loop.ops() for arg in op.args
        ]
        for part in (part for value in values if value for part in value.walk()):
            named = part.op is Opcode.VAR and count and part.const == count and part.name not in local
            if (
                named
                and site.mentions(site.node, part.name)
                and all(isinstance(each, Global) for each in site.unit.symbols.named(part.name))
            ):
                return part.name
        return str(count) if count else f"(AscendC::VECTOR_REG_WIDTH / sizeof({spelling}))"

    def declare_terms(self) -> None:
        if self.term.name not in (variable.name for variable in self.site.body_locals):
            self.passes.declare_registers(self.site.plain_variable(self.term), self.terms[1:])

    def combine(self, into: str, other: str, *, masked: bool = False) -> list[str]:
        """The update as written, on two other registers. It merges only where lanes outside its mask matter."""
        site, statements, edits = self.site, self.statements, []
        renames = {site.name: into, self.term.name: other, **({} if masked else self.unmasked)}
        if not masked and (into != site.name or (self.chunks and self.chunks.covers_update)):
            temporary = site.update.argument(0)
            edits = [(temporary.start, temporary.end, into)] if len(statements) > 1 else self.zeroing
            statements = statements[:1]
        return [
            line
            for statement in statements
            for line in copied(site.file, statement.start, statement.end, renames, edits, comments=False)
        ]

    def ending_masked(self, pass_range: PassRange, renames: Mapping[str, str]) -> list[str]:
        """Four passes of which the last may be a partial chunk, combined as far as the first and third terms."""
        first, second, third, last = self.terms
        body = self.passes.copies(
            pass_range,
            lambda number: {**(self.unmasked if number < WIDTH - 1 else renames), self.term.name: self.terms[number]},
            self.statements,
            only_last=self.chunks.statement if self.chunks else None,
        )
        return [*body, *self.combine(first, second), *self.combine(third, last, masked=self.merges_chunks)]

    def groups(self, count: str, opening: Sequence[str] = ()) -> list[str]:
        """The loop over groups of four passes. Any chunks among them must be whole."""
        main = PassRange(self.passes.names.fresh("group"), count, WIDTH)
        without: Sequence[syntax.Stmt] = [*self.statements, *self.mask_statements]
        body = self.passes.copies(main, lambda number: {**self.unmasked, self.term.name: self.terms[number]}, without)
        for into, other in (*pairs(self.terms), (self.site.name, self.terms[0])):
            body += self.combine(into, other)
        return self.passes.loop(main, [*opening, *body])


def _is_always(trips: Value | None, count: Value, bounds: Bounds) -> bool:
    """Whether two values are the same formula, and neither can overflow or be cut short by a conversion."""
    if trips is None or polynomial_of(trips) != polynomial_of(count):
        return False
    return not obligations(trips, bounds) and not obligations(count, bounds)
