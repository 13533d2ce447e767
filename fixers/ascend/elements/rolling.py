"""Rewrites an unrolled loop together with the loop that finishes it, as if that loop made all the passes."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from kernlint.analyzer.ascend.analyses.element_loops import element_loops
from kernlint.analyzer.ascend.analyses.unrolled_loops import parts_of, unrolled_before
from kernlint.analyzer.ascend.ir.events import Loop
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.symbols import Symbols
from kernlint.analyzer.cpp.types import ARITHMETIC
from kernlint.analyzer.edits import Edit
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.solver import Term, all_of
from kernlint.fixers.ascend.elements.rewrite import Rewrite
from kernlint.fixers.ascend.proving.prover import Obligation, Prover
from kernlint.fixers.ascend.proving.scene import Scene
from kernlint.fixers.ascend.statements import may_name, statement_around
from kernlint.fixers.ascend.writing import uses_name, words
from kernlint.fixers.registry import Candidate, Refusal


def rolled(unit: TracedUnit, unrolled: Loop, rest: Loop, kernel: Kernel) -> Candidate:
    proofs = Prover(unit).require(rest, kernel, _makes_the_same_passes)
    file, source = unit.file, unit.source
    opening = _Opening(unrolled, rest, unit.symbols)
    start, totals = opening.start, [each.encode() for each in opening.totals]
    if any(each.keyword != "pragma" for each in file.directives_in(start, rest.node.end)):
        raise Refusal("the loops hold preprocessor lines")
    # All that follows the header's start keeps its offset and its line.
    inside = file.code.index(b"(", rest.node.start) + 1
    indent = source.indent_at(rest.node.start).encode()
    breaks = re.findall(rb"\r?\n", source.data[start:inside])
    blank = b"".join([*totals, *breaks, indent, b"for (", opening.setting])
    text = source.data[:start] + blank.rjust(inside - start) + source.data[inside:]
    changed = unit.with_changes({source.path: text})
    found = (each for own in changed.kernels for each in element_loops(own) if each.loop.node.end == rest.node.end)
    if len(text) != len(source.data) or (whole := next(found, None)) is None:
        raise Refusal("the loops could not be joined")
    candidate = Rewrite(changed, whole.loop, whole.kernel).candidate(timed=unrolled)
    *set_up, calls = candidate.edits
    edits = [Edit(file.span(each.span.start, each.span.end), each.replacement) for each in set_up]
    line = source.line_starts[source.line_number(start) - 1]
    if source.data[line:start].strip() or not breaks:
        raise Refusal("the unrolled loop shares its line with other code")
    declared = b"".join(indent + each + breaks[0] for each in totals)
    edits.append(Edit(file.span(line, rest.node.end), declared + indent + calls.replacement))
    retired = [file.span(start, rest.node.start)]
    return replace(candidate, edits=edits, proofs=[*proofs, *candidate.proofs], retired=retired)


def _makes_the_same_passes(rest: Loop, _: Kernel) -> Iterator[Obligation]:
    claim = f"the unrolled loop takes only elements that the loop on line {rest.span.line} would"
    unrolled, test = unrolled_before(rest), rest.condition.bare if rest.condition else None
    if unrolled is None or test is None or test.op is not Opcode.LT or test.args[0].bare is not rest.counter:
        yield Obligation(claim, [rest], Scene.never)
        return
    counter = next(unrolled.carried[cell] for cell, each in rest.carried.items() if each is rest.counter)

    def goal(scene: Scene) -> Term:
        assert counter.step is not None
        terms = scene.at(unrolled.ops()[0])
        first, step = terms.number(counter), terms.number(counter.step)
        scene.problem.assume(first == terms.number(counter.args[0]) + step * terms.number(unrolled.iteration))
        return all_of(first >= 0, first + step <= terms.number(test.args[1]))

    yield Obligation(claim, [unrolled, rest], goal)


class _Opening:
    """The statements before the rest's loop that go: the unrolled loop, and declarations that only the two need."""

    def __init__(self, unrolled: Loop, rest: Loop, symbols: Symbols) -> None:
        node, file, found = unrolled.node, unrolled.node.file, statement_around(unrolled)
        statements = found[1].statements if found else ()
        if node not in statements or rest.node not in statements or rest.counter is None:
            raise Refusal("other code stands between the unrolled loop and its rest")
        if isinstance(node.init, syntax.Declaration):
            raise Refusal("the unrolled loop declares a variable that its rest does not see")
        at, end = statements.index(node), statements.index(rest.node)
        self._symbols, self._before, self._after = symbols, statements[:at], statements[end + 1 :]
        self._node, self._rest = node, rest
        self.totals = self._totals(unrolled, statements[at + 1 : end])
        """The declarations of sums whose parts are gone."""
        first, setting = self._earliest(rest.counter.name)
        self.start = file.pragmas_start(first.start)
        self.setting = b" ".join(file.code[setting.start : setting.end].split()).rstrip(b";") if setting else b""
        """What sets the counter."""

    def _totals(self, unrolled: Loop, between: Sequence[syntax.Stmt]) -> list[str]:
        sums = {cell.declaration: each for cell, each in self._rest.carried.items() if each.step is None}
        found = []
        for statement in between:
            variables = statement.variables if isinstance(statement, syntax.Declaration) else ()
            if len(variables) != 1 or (total := variables[0]) not in sums or total.value is None or total.static:
                raise Refusal("other code stands between the unrolled loop and its rest")
            names = [each.name for each in parts_of(sums[total], unrolled) if each]
            written = [each for each in total.value.walk() if not (isinstance(each, syntax.Binary) and each.op == "+")]
            if sorted(each.text for each in written) != sorted(names) or total.type.reference:
                raise Refusal(f"`{total.name}` is more than the sum of its parts")
            kept = [name for name in names if not self._starts_at_zero(name)]
            found.append(f"{total.type.text} {total.name} = {' + '.join(kept) or '0.0f'};")
        return found

    def _starts_at_zero(self, part: str) -> bool:
        """Raises `Refusal` unless the part is of no use to other code."""
        declared = [each for one in self._before if isinstance(one, syntax.Declaration) for each in one.variables]
        own = next((each for each in declared if each.name == part and _is_plain(each)), None)
        earlier = (each for each in (*self._before, *declared) if own and each.start > own.start)
        users = [*earlier, *filter(None, [self._node.init]), self._rest.node, *self._after]
        if own is None or self._is_named(part, users):
            raise Refusal(f"`{part}` may be used after the loop")
        return isinstance(own.value, syntax.Number) and not own.value.value and own.type.name == "float"

    def _earliest(self, counter: str) -> tuple[syntax.Stmt, syntax.Stmt | None]:
        first: syntax.Stmt = self._node
        setting, needed = self._node.init, " ".join(self.totals)
        for statement in reversed(self._before):
            variables = statement.variables if isinstance(statement, syntax.Declaration) else ()
            users = [self._rest.node, *filter(None, [setting]), *self._after]
            if (
                [each.name for each in variables] == [counter]
                and not setting
                and not self._is_named(counter, self._after)
            ):
                setting = statement
            elif (
                not variables
                or not all(map(_is_plain, variables))
                or any(uses_name(needed, each.name) or self._is_named(each.name, users) for each in variables)
            ):
                break
            first = statement
        return first, setting

    def _is_named(self, name: str, code: Sequence[syntax.Node]) -> bool:
        spelled = {word for each in code for word, _, _ in words(each.file, each.start, each.end)}
        return name in spelled or may_name(spelled, name, self._symbols)


def _is_plain(variable: syntax.Variable) -> bool:
    """A number of its own, which nothing but arithmetic gives its value."""
    kind, parts = variable.type, variable.value.walk() if variable.value else ()
    has_effects = any(isinstance(each, syntax.CallExpr | syntax.Assign | syntax.Unsupported) for each in parts)
    return kind.name in ARITHMETIC and not (kind.reference or kind.pointer or variable.static or has_effects)
