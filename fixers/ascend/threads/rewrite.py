"""Puts the rewrite together: a SIMT function in front of the loop's class or function, and its call."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping

from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.printer import Printer
from kernlint.analyzer.edits import Edit
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.values import Value, walk_all
from kernlint.fixers.ascend.chains.leftovers import place_for
from kernlint.fixers.ascend.statements import has_braces, statement_around
from kernlint.fixers.ascend.threads.body import Body
from kernlint.fixers.ascend.threads.carried import Neighbour, assigned_in
from kernlint.fixers.ascend.threads.header import THREADS, Header
from kernlint.fixers.ascend.threads.memory import changing_tensors, check_ordering, require_independent_passes
from kernlint.fixers.ascend.threads.parameters import Parameters
from kernlint.fixers.ascend.threads.room import cache_room, require_guarded
from kernlint.fixers.ascend.threads.site import Site, spelled
from kernlint.fixers.ascend.threads.stores import shared_stores
from kernlint.fixers.ascend.writing import (
    Names,
    copied,
    in_place_of,
    operand,
    rewritten,
    uses_the_vendors_namespace,
    with_parentheses,
)
from kernlint.fixers.registry import Candidate, Refusal
from kernlint.verifier.ascend import CountedLoop, Measure, speed_verifier

_BARRIER = re.compile(r"(?:AscendC::)?PipeBarrier<PIPE_ALL>\(\);")
Spell = Callable[[syntax.Expr, Mapping[str, str]], str]


def candidate(site: Site) -> Candidate:
    rewrite = _Rewrite(site)
    name, function, call = rewrite.name, rewrite.function(), rewrite.call()
    read_again = site.accesses if rewrite.stores.rising else [each.read for each in rewrite.neighbours.values()]
    proofs = require_independent_passes(site, rewrite.stores.settled, [each for each in read_again if not each.writes])
    check_ordering(site)
    room = cache_room(site)
    source, node, printer = site.unit.source, site.node, rewrite.printer
    if room.flag:
        call = printer.choice([(f"if ({room.flag})", call)], copied(node.file, node.start, node.end, comments=False))
    around = statement_around(site.loop)
    if around is None or around[0] is not node or not has_braces(around[1]):
        call = ["{", *printer.indented(call), "}"]
    indent = source.indent_at(rewrite.place)
    edits = [
        Edit.insert(source, rewrite.place, f"{printer.render(function, indent)}\n\n{indent}"),
        in_place_of(node, node.end, printer.render(call, source.indent_at(node.start))),
        *room.edits,
    ]
    proofs += require_guarded(site, edits, name, room.limit) if room.flag else ()
    notes = ["on a device, a thread's float division may differ from scalar code in the last bit"] * _divides(site)
    verify = speed_verifier(
        [node.span],
        measure=Measure.KERNEL,
        repeated=[CountedLoop(tuple(each.call.span for each in site.accesses))],
        notes=[*notes, *room.notes],
        saves_each_pass=True,
    )
    title = f"share the loop over `{rewrite.header.name}` among {THREADS} SIMT threads, in `{name}`"
    proofs = list(dict.fromkeys([*proofs, *rewrite.stores.proofs, *room.proofs]))
    return Candidate(title, edits, verify, proofs=proofs)


def _divides(site: Site) -> bool:
    ops = (op for each in site.accesses for op in each.ops)
    values = walk_all(arg for op in ops for arg in op.args if isinstance(arg, Value))
    return any(each.op is Opcode.DIV and each.is_float and site.loop.changes(each) for each in values)


class _Rewrite:
    def __init__(self, site: Site) -> None:
        unit = site.unit
        self._site, self.header, self.printer = site, Header(site), Printer.following(unit.file.code)
        if not any(each.writes for each in site.accesses):
            raise Refusal("the loop stores nothing, and threads cannot hand back a variable")
        self.place = place_for(site.function, unit)
        is_open = uses_the_vendors_namespace(unit, self.place) or "AscendC" in site.function.namespace[:1]
        self._prefix = "" if is_open else "AscendC::"
        self._simt = f"{self._prefix}Simt::"
        assigned, self.stores = assigned_in(site, self.header), shared_stores(site)
        self._temporaries, self.neighbours = assigned.temporaries, assigned.neighbours
        atomic = {each.store.name for each in self.stores.additions}
        self._parameters = Parameters(site, changing_tensors(site) - atomic)
        self._body = Body(site, self.header, assigned, self.stores, self._parameters, self._simt)
        counter = self.header.counter
        self._kind = self._parameters.type_of(
            syntax.Name(counter.file, counter.start, counter.end, counter.name), counter
        )
        # Headers that do not see each other may be included together.
        owner = None if b"__global__" in unit.source.data else unit.symbols.owner(site.function)
        parts = [owner.name, site.function.name] if owner else [site.function.name]
        is_snake_case = "_" in site.function.name and site.function.name.islower()
        self.name = Names(unit).like("_".join([*parts, "simt"]) if is_snake_case else "".join([*parts, "Simt"]))

    def _spell(self, node: syntax.Expr) -> str:
        """In the function's loop header, where the counter's own name stands for its first value."""
        is_counter = node is self.header.start and not self.header.has_start
        return self._parameters.scalar(node, first_value=True) if is_counter else self._body.text(node)

    def function(self) -> list[str]:
        simt, parameters, printer = self._simt, self._parameters, self.printer
        spare = parameters.fresh("next")
        head, first = self.header.thread_loop(
            self._spell, self._kind, f"{simt}GetThreadIdx()", f"{simt}GetThreadNum()", spare
        )
        first += self._declarations()
        if self.stores.rising:
            lines = [
                "// Where passes store to one element, the last one's value stays, and that is the largest.",
                *printer.block(head, [*first, *self._body.lines("AtomicExch")]),
                f"{simt}ThreadBarrier();",
                *printer.block(head, [*first, *self._body.lines("AtomicMax")]),
            ]
        else:
            lines = printer.block(head, [*first, *self._body.lines()])
        template = [f"template <{', '.join(parameters.templates)}>"] * bool(parameters.templates)
        listed = ", ".join([*parameters.pointers, *parameters.scalars])
        signature = f"__simt_vf__ LAUNCH_BOUND({THREADS}) inline void {self.name}({listed})"
        return [*self._body.helpers.lines, *template, signature, "{", *printer.indented(lines), "}"]

    def _declarations(self) -> Iterator[str]:
        header, parameters = self.header, self._parameters
        for outer, (name, node) in self._body.locals.items():
            kind, neighbour = parameters.type_of(node), self.neighbours.get(outer)
            if neighbour is None:
                yield f"{kind} {name};"
                continue
            before = f"{header.name} - {operand(self._spell(header.step))}"
            element = self._element(neighbour, before, self._body.text)
            element = f"static_cast<{kind}>({element})" if neighbour.is_converted else element
            is_first = f"{header.name} == {operand(header.first(self._spell, self._kind))}"
            yield f"{kind} {name} = {is_first} ? {parameters.scalar(node, first_value=True)} : {element};"

    def _element(self, neighbour: Neighbour, counter: str, spell: Spell) -> str:
        """What is read when the counter has another value. Variables on the way stand for their definitions."""

        def text(node: syntax.Expr) -> str:
            renames = {self.header.name: counter}
            for name in (each for each in node.walk() if isinstance(each, syntax.Name)):
                variable = self._site.declaration(name)
                is_inner = variable is not None and self._site.is_inside(variable) and name.name != self.header.name
                if name.name in self._body.locals or (is_inner and name.name in self._site.node.assigned):
                    raise Refusal(f"the index of the previous element depends on `{name.name}`, which the loop assigns")
                if is_inner and variable and variable.value and not isinstance(variable.value, syntax.Braces):
                    kind, value = variable.type.name, text(variable.value)
                    renames[name.name] = value if kind == "auto" else f"static_cast<{kind}>({value})"
                elif is_inner:
                    raise Refusal(f"the index of the previous element depends on `{name.name}`")
            return spell(node, renames)

        return text(neighbour.read.call)

    def call(self) -> list[str]:
        """Ask for the function first, since that gathers the arguments."""
        header, parameters, simt = self.header, self._parameters, self._simt
        template = f"<{', '.join(parameters.templates.values())}>" * bool(parameters.templates)
        given = [f"{simt}Dim3{{{THREADS}, 1, 1}}", *parameters.pointers.values(), *parameters.scalars.values()]
        barrier = f"{self._prefix}PipeBarrier<PIPE_ALL>();"
        before, after = ([] if each and _BARRIER.fullmatch(each.text) else [barrier] for each in self._beside())
        kept = []
        for name, neighbour in self.neighbours.items():
            if neighbour.is_used_later:
                element = self._element(neighbour, header.last(self._kind), _outside)
                kept.append(f"{spelled(self._body.locals[name][1])} = {element};")
        lines = [*before, f"{simt}VF_CALL<{self.name}{template}>({', '.join(given)});", *after, *kept]
        # From a start past the limit, a thread's first step could wrap round.
        is_tested = not header.is_never_empty and (bool(kept) or header.first_number is None)
        return self.printer.block(f"if ({header.has_passes(self._kind)})", lines) if is_tested else lines

    def _beside(self) -> tuple[syntax.Stmt | None, syntax.Stmt | None]:
        around = statement_around(self._site.loop)
        if around is None or around[0] is not self._site.node:
            return None, None
        statements = (None, *around[1].statements, None)
        at = statements.index(around[0])
        return statements[at - 1], statements[at + 1]


def _outside(node: syntax.Expr, renames: Mapping[str, str]) -> str:
    return " ".join(rewritten(node.file, *with_parentheses(node), renames, comments=False).split())
