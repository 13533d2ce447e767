"""Folds the last four chunks of each row in straight-line code, so that a short row enters no inner loop at all.

Rows of fewer chunks cannot take that form. The loop over rows is therefore written twice, and one of the two runs.
"""

from __future__ import annotations

from kernlint.analyzer.ascend.analyses import registers
from kernlint.analyzer.ascend.api import Combine, MemoryExtent, Trait
from kernlint.analyzer.ascend.ir.events import Loop
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.tokens import Tokens
from kernlint.analyzer.edits import Edit
from kernlint.analyzer.symbolic.opcodes import DIVISIONS, Opcode
from kernlint.analyzer.symbolic.scalars import UINT16
from kernlint.analyzer.symbolic.values import Value, walk_all
from kernlint.fixers.ascend.formulas import formula
from kernlint.fixers.ascend.reduction.folding import WIDTH, PairwiseFolder
from kernlint.fixers.ascend.reduction.passes import PassRange, Replacement, Rewrite, placed, pragma_lines
from kernlint.fixers.ascend.reduction.site import ReductionLoop
from kernlint.fixers.ascend.writing import copied, operand, qualifier, words
from kernlint.fixers.registry import Refusal
from kernlint.verifier.claims import JOIN

_MAX_ROW_STATEMENTS = 16


def fold_rows(site: ReductionLoop) -> Rewrite:
    folder = PairwiseFolder(site)
    passes, chunks = folder.passes, folder.chunks
    rows, bound = _row_loop(site)
    if not folder.walks_a_row:
        raise Refusal("the loop does not walk along a row")
    count = _before_rows(site, rows, passes.count, passes.preamble)
    fits = f"({count} >= {WIDTH})"
    if chunks is not None and not chunks.counted:
        fits += f" * {chunks.only_last_is_partial(count, _before_rows(site, rows, chunks.left, []))}"
    folder.declare_terms()
    long_rows = passes.constant(("long", "rows"), f"{fits} * {operand(bound.text)}")
    short_rows = passes.constant(("short", "rows"), f"{operand(bound.text)} - {long_rows}")
    leading = passes.constant(("leading", "chunks"), f"{count} - {WIDTH}")
    groups = passes.constant(("group", "count"), f"{leading} / {WIDTH}")
    rest = passes.constant(("rest", "count"), f"{leading} % {WIDTH}")

    singles = PassRange(passes.names.fresh("rest"), rest, done=formula(groups) * WIDTH)
    loops = folder.groups(groups)
    loops += passes.loop(
        singles, passes.copies(singles, lambda _: folder.unmasked, folder.mask_statements, folder.plain)
    )
    clear = _movable_zero(folder)
    last = _last_chunks(folder, leading, starts_sum=clear is not None)
    inner = [*last, *loops] if clear else [*loops, *last]
    indent = site.file.source.indent_at(site.node.start)
    edits: list[Replacement] = [
        (bound.start, bound.end, long_rows),
        (site.file.pragmas_start(site.node.start), site.node.end, f"\n{indent}".join(inner) + JOIN),
        *([(clear.start, clear.end, "")] if clear else []),
    ]
    lines = [
        "// Rows of four or more chunks are combined pairwise, and shorter ones by the second loop.",
        "// Choosing by trip count keeps both hardware loops, which a branch would not.",
        *passes.preamble,
        *copied(site.file, rows.start, rows.end, None, edits, comments=False),
    ]
    lines += [*pragma_lines(rows), "for"]
    return Rewrite(
        f"fold the chunks of each row pairwise into `{site.name}`",
        [
            placed(site, lines, rows, rows.start + len("for")),
            Edit.replace(bound.span, short_rows),
            Edit.insert(site.file.source, site.node.end, JOIN),
        ],
    )


def _row_loop(site: ReductionLoop) -> tuple[syntax.LoopStmt, syntax.Expr]:
    """The short hardware loop directly around the site, and its bound."""
    outer = site.loop.parent
    if (
        not isinstance(outer, Loop)
        or outer.node.body is not site.block
        or not outer.is_inside(registers.function_of(site.loop))
    ):
        raise Refusal("the loop is not directly inside a loop over rows")
    node, counter, test = outer.node, outer.counter, outer.node.condition
    irregular = any(isinstance(each, syntax.JumpStmt | syntax.Lambda) for each in node.body.walk())
    size = sum(isinstance(each, syntax.ExprStmt | syntax.Declaration) for each in node.body.walk())
    has_directives = any(each.keyword != "pragma" for each in site.file.directives_in(node.start, node.end))
    if irregular or size > _MAX_ROW_STATEMENTS or has_directives:
        raise Refusal("the loop over rows is too long to write twice")
    blocks = (each for each in site.function.body.block.walk() if isinstance(each, syntax.Block))
    plain = (
        counter and counter.type is UINT16 and counter.args[0].const == 0 and counter.step and counter.step.const == 1
    )
    declared = isinstance(node.init, syntax.Declaration) and len(node.init.variables) == 1
    declared &= any(node in block.statements for block in blocks)
    if not (plain and declared and counter and outer.trips and isinstance(test, syntax.Binary)):
        raise Refusal("the loop over rows is not a hardware loop")
    if test.op != "<" or test.left.text != counter.name or not (outer.trips.is_unsigned or outer.trips.exceeds(0)):
        raise Refusal("the loop over rows is not a hardware loop")
    values = [site.loop.trips, *(count.args[0] for count in site.loop.carried.values() if _is_mask_count(site, count))]
    if any(value is None or outer.changes(value) for value in values):
        raise Refusal("the rows differ in length")
    if any(_may_divide_by_zero(site, node, value) for value in filter(None, values)):
        raise Refusal("the row length is a quotient, and may not exist if there are no rows")
    if any(variable.type.reference for variable in site.function.body.locals if node.span.contains(variable.span)):
        raise Refusal("the loop over rows declares a reference")
    return node, test.right


def _may_divide_by_zero(site: ReductionLoop, rows: syntax.LoopStmt, length: Value) -> bool:
    """Whether working a length out before the loop over rows could."""
    variables = (each for each in length.walk() if each.op is Opcode.VAR and each.span)
    own = (each for each in variables if each.span and site.function.extent.contains(each.span))
    before = set(walk_all(each for each in own if each.span and not rows.span.contains(each.span)))
    divisors = (each.args[1] for each in length.walk() if each.op in DIVISIONS and each not in before)
    return any(each.op is Opcode.INPUT for each in walk_all(divisors))


def _is_mask_count(site: ReductionLoop, value: Value) -> bool:
    return any(op.has(Trait.COUNTS_DOWN) and op.args[0] is value for op in site.loop.ops())


def _before_rows(site: ReductionLoop, rows: syntax.LoopStmt, text: str, declarations: list[str]) -> str:
    """`text` as it can be written before the loop over rows, where what each row sets does not exist yet."""
    assert site.block is not None
    per_row = {variable.name for variable in site.function.body.locals if rows.span.contains(variable.span)}
    per_row |= rows.assigned
    for statement in reversed(site.block.statements[: site.block.statements.index(site.node)]):
        if text in per_row and site.mentions(statement, text):
            given = _value_given(statement, text)
            if given is None or any(word in per_row for word, _, _ in words(site.file, given[1].start, given[1].end)):
                break
            return f"static_cast<{given[0]}>({given[1].text})"
    if per_row.intersection(Tokens("\n".join([text, *declarations]))):
        raise Refusal("the row length is worked out inside the loop over rows")
    return text


def _value_given(statement: syntax.Stmt, name: str) -> tuple[str, syntax.Expr] | None:
    """The type and the value that a statement gives a variable."""
    if isinstance(statement, syntax.Declaration):
        variable = next((each for each in statement.variables if each.name == name), None)
        if (
            variable
            and variable.value
            and variable.type.name != "auto"
            and not isinstance(variable.value, syntax.Braces)
        ):
            return variable.type.text, variable.value
    assigned = statement.expr if isinstance(statement, syntax.ExprStmt) else None
    if isinstance(assigned, syntax.Assign) and not assigned.op and assigned.target.text == name:
        return "uint32_t", assigned.value
    return None


def _movable_zero(folder: PairwiseFolder) -> syntax.Stmt | None:
    """The statement that clears a sum, if the last chunks may go first and take its place."""
    site, update = folder.site, folder.site.update
    if site.start is None or site.block is None or folder.updates != [update] or not site.is_direct(update):
        return None
    if site.chain.mask_of(update) is not update.mask:
        return None
    op, statement = site.start
    statements = site.block.statements
    between = statements[statements.index(statement) + 1 : statements.index(site.node)]
    states = [count for count in site.loop.carried.values() if count is not site.loop.counter]
    ordered = any(not _is_mask_count(site, count) for count in states) or (states and folder.chunks is None)
    ordered = ordered or any(each.writes or each.api.extent is MemoryExtent.STREAM for each in site.loop.ops())
    written = {target for each in site.loop.ops() for target in each.targets} - {site.chain.register}
    ordered = ordered or not written.isdisjoint(registers.inherited(site.loop.events))
    if ordered or any(site.mentions(other, site.name) for other in between) or any(map(site.is_needed_after, written)):
        return None
    clears = isinstance(op.args[1], Value) and op.args[1].const == 0
    casts = any(isinstance(update.argument(index), syntax.Cast) for index in range(3))
    return (
        statement
        if clears and update.api.operation is Combine.ADD and update.parent is site.loop and not casts
        else None
    )


def _last_chunks(folder: PairwiseFolder, leading: str, starts_sum: bool) -> list[str]:
    """The code for a row's last chunks. It is a block of its own, since it declares the same names as the loop."""
    site, passes, chunks = folder.site, folder.passes, folder.chunks
    first, third = folder.terms[::2]
    pass_range = PassRange("", "1", WIDTH, formula(leading))
    body = folder.ending_masked(pass_range, {})
    if starts_sum:
        mask = site.update.argument(3).text
        body.append(
            f"{qualifier(site.update.node)}Add({site.name}, {first}, {third}, {folder.unmasked.get(mask, mask)});"
        )
    else:
        body += [*folder.combine(first, third), *folder.combine(site.name, first)]
    lines = passes.loop(pass_range, body)
    if chunks is not None:
        lines.insert(0, f"{chunks.left} -= ({leading} + {WIDTH - 1}) * {chunks.lanes};")
    return ["{", *site.printer.indented(lines), "}"]
