"""Rewrites an unrolled sum together with the loop that finishes it, as if that loop made all the passes."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from kernlint.analyzer.ascend.analyses.element_loops import element_loops
from kernlint.analyzer.ascend.analyses.unrolled_loops import unrolled_before
from kernlint.analyzer.ascend.ir.events import Loop
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.symbols import Symbols
from kernlint.analyzer.edits import Edit
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.solver import Term, all_of
from kernlint.fixers.ascend.elements.rewrite import Rewrite
from kernlint.fixers.ascend.proving.prover import Obligation, Prover
from kernlint.fixers.ascend.proving.scene import Scene
from kernlint.fixers.ascend.statements import may_name, statement_around
from kernlint.fixers.ascend.writing import words
from kernlint.fixers.registry import Candidate, Refusal


def rolled(unit: TracedUnit, unrolled: Loop, rest: Loop, kernel: Kernel) -> Candidate:
    proofs = Prover(unit).require(rest, kernel, _makes_the_same_passes)
    file, source = unit.file, unit.source
    start, setting = _start(unrolled, rest, unit.symbols)
    if any(each.keyword != "pragma" for each in file.directives_in(start, rest.node.end)):
        raise Refusal("the loops hold preprocessor lines")
    # All that follows the header's start keeps its offset and its line.
    inside = file.code.index(b"(", rest.node.start) + 1
    indent = source.indent_at(rest.node.start).encode()
    blank = b"".join(re.findall(rb"\r?\n", source.data[start:inside])) + indent + b"for (" + setting
    text = source.data[:start] + blank.rjust(inside - start) + source.data[inside:]
    project = unit.project.with_changes({source.path: text})
    changed = type(unit)(project.source(source.path), project, unit.options)
    found = (each for own in changed.kernels for each in element_loops(own) if each.loop.node.end == rest.node.end)
    if len(text) != len(source.data) or (whole := next(found, None)) is None:
        raise Refusal("the loops could not be joined")
    candidate = Rewrite(changed, whole.loop, whole.kernel).candidate(timed=unrolled)
    *set_up, calls = candidate.edits
    edits = [Edit(file.span(each.span.start, each.span.end), each.replacement) for each in set_up]
    line = source.line_starts[source.line_number(start) - 1]
    if source.data[line:start].strip():
        raise Refusal("the unrolled loop shares its line with other code")
    edits.append(Edit(file.span(line, rest.node.end), indent + calls.replacement))
    retired = [file.span(start, rest.node.start)]
    return replace(candidate, edits=edits, proofs=[*proofs, *candidate.proofs], retired=retired)


def _makes_the_same_passes(rest: Loop, _: Kernel) -> Iterator[Obligation]:
    claim = f"the unrolled loop takes only elements that the loop on line {rest.span.line} would"
    unrolled, test = unrolled_before(rest), rest.condition.bare if rest.condition else None
    if unrolled is None or test is None or test.op is not Opcode.LT or test.args[0].bare is not rest.counter:
        yield Obligation(claim, [rest], Scene.never)
        return
    counter = next(each for each in unrolled.carried.values() if each.step is not None)

    def goal(scene: Scene) -> Term:
        assert counter.step is not None
        terms = scene.at(unrolled.ops()[0])
        first, step = terms.number(counter), terms.number(counter.step)
        scene.problem.assume(first == terms.number(counter.args[0]) + step * terms.number(unrolled.iteration))
        return all_of(first >= 0, first + step <= terms.number(test.args[1]))

    yield Obligation(claim, [unrolled, rest], goal)


def _start(unrolled: Loop, rest: Loop, symbols: Symbols) -> tuple[int, bytes]:
    """Where the code that goes begins, and what sets the counter. A declaration that only the loops need goes too."""
    node, file, found = unrolled.node, unrolled.node.file, statement_around(unrolled)
    statements = found[1].statements if found else ()
    at = statements.index(node) if node in statements else len(statements)
    if statements[at + 1 : at + 2] != (rest.node,):
        raise Refusal("other code stands between the unrolled loop and its rest")
    first: syntax.Stmt = node
    setting, earlier = node.init, statements[at - 1] if at else None
    if isinstance(setting, syntax.Declaration):
        raise Refusal("the unrolled loop declares a variable that its rest does not see")
    if setting is None and isinstance(earlier, syntax.Declaration) and rest.counter:
        name = rest.counter.name
        later = {word for each in statements[at + 2 :] for word, _, _ in words(file, each.start, each.end)}
        is_own = name not in later and not may_name(later, name, symbols)
        if [each.name for each in earlier.variables] == [name] and is_own:
            first = setting = earlier
    start = file.pragmas_start(first.start)
    return start, b" ".join(file.code[setting.start : setting.end].split()).rstrip(b";") if setting else b""
