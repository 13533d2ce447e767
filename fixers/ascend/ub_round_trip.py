"""Replaces a chain of tensor calls by one vector function, which keeps its values in registers."""

from __future__ import annotations

from kernlint.analyzer.ascend.analyses.chains import Chain
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp.printer import Printer
from kernlint.analyzer.edits import Edit
from kernlint.analyzer.findings import Finding
from kernlint.analyzer.source import Span
from kernlint.fixers.ascend.chains.call_site import Surroundings, mentioned
from kernlint.fixers.ascend.chains.dead_code import DeadCode
from kernlint.fixers.ascend.chains.definition import definition
from kernlint.fixers.ascend.chains.element_types import widest
from kernlint.fixers.ascend.chains.function_text import Sections, Statements
from kernlint.fixers.ascend.chains.leftovers import comments_left, place_for, unused_helpers
from kernlint.fixers.ascend.chains.paths import Truths
from kernlint.fixers.ascend.chains.plan import Plan
from kernlint.fixers.ascend.chains.site import Site, site_of
from kernlint.fixers.ascend.chains.vocabulary import Vocabulary
from kernlint.fixers.ascend.proving.prover import Prover
from kernlint.fixers.ascend.writing import Names, margin_for, operand, qualifier, uses_the_vendors_namespace
from kernlint.fixers.registry import Candidate, Refusal, fixer
from kernlint.verifier.ascend import Measure, speed_verifier

_LONGEST_CALL = 108


@fixer("ub-round-trip")
def fix(finding: Finding[Chain], unit: TracedUnit) -> list[Candidate]:
    try:
        return [_candidate(finding.subject, unit, prover := Prover(unit))]
    except Refusal:
        # One trace for all types cannot tell which of them go together.
        if not any(each.declared_types() for each in prover.launches_reaching(finding.subject.ends[0])):
            raise
    return [_candidate(finding.subject, unit, Prover(unit, by_type=True))]


def _candidate(chain: Chain, unit: TracedUnit, prover: Prover) -> Candidate:
    site = site_of(chain, unit, prover)
    plan = Plan(site, prover)
    # Headers that do not see each other may be included together.
    owner = None if b"__global__" in unit.source.data else unit.symbols.owner(site.function)
    names, words = Names(unit), [*([owner.name] if owner else []), site.function.name]
    if (name := names.fresh(*words, "vf"))[-1].isdigit():
        name = names.fresh(*words, plan.flows[0].writes[-1].tensor.stem, "vf")  # A function's second chain.
    region, measure = _timed(site, plan)
    edits, dead = _edits(name, site, plan, unit)
    edits += dead
    verify = speed_verifier(
        [region], measure=measure, reorders_sums=plan.reorders_sums, saves_each_element=True, margin=margin_for(edits)
    )
    title = f"keep the chain's values in registers, in `{name}`"
    return Candidate(title, edits, verify, proofs=plan.proofs, retired=[*(each.span for each in dead), *_spent(plan)])


def _spent(plan: Plan) -> list[Span]:
    return [each for flow in plan.flows for each in flow.path.spent]


def _timed(site: Site, plan: Plan) -> tuple[Span, Measure]:
    """A run counts a helper's steps on the helper's own lines, so no one region then holds the chain."""
    if not any(flow.path.helpers for flow in plan.flows):
        return site.span, Measure.ELAPSED
    spans = [[op.span for op in flow.forms] for flow in plan.flows]
    return next((span for span in spans[0] if all(span in each for each in spans)), spans[0][0]), Measure.KERNEL


def _edits(name: str, site: Site, plan: Plan, unit: TracedUnit) -> tuple[list[Edit], list[Edit]]:
    """Those that move the chain, and those that remove what is then dead."""
    source, printer, place = unit.source, Printer.following(unit.file.code), place_for(site.function, unit)
    bindings = [each for found in plan.bindings.values() for each in found]
    is_qualified = any(qualifier(op.node) for op in plan.flows[0].forms)
    is_qualified |= not uses_the_vendors_namespace(unit, place)
    words = Vocabulary(unit, site.function, place, {kind for each in bindings for kind in each}, is_qualified)
    for reserved in ("count", "lanes", "repeats", "mask", "all", "i"):
        words.name(reserved)
    lane = widest(bindings)
    function = definition(name, _ways(plan, lane, words), lane, words, printer)
    call = _call(name, plan, words, printer, Names(unit, site.function.extent) if site.can_declare else None)
    lines = Surroundings(site, plan.flows).lines(call, unit)

    replaced = site.with_comments
    helpers = unused_helpers(site, (each for flow in plan.flows for each in flow.path.helpers), unit)
    lines[:0] = comments_left([replaced], [*function, *lines], _spent(plan), unit)
    function[:0] = comments_left(helpers, function, _spent(plan), unit)
    place = next((each.end for each in helpers if each.start <= place < each.end), place)
    indent = source.indent_at(place)
    edits = [
        Edit.insert(source, place, f"{printer.render(function, indent)}\n\n{indent}"),
        Edit.replace(replaced, printer.render(lines, source.indent_at(replaced.start))),
        *(Edit.replace(each, "") for each in helpers),
    ]
    return edits, DeadCode(site, [replaced, *helpers], mentioned(lines), mentioned(function), unit).edits()


def _ways(plan: Plan, lane: str, words: Vocabulary) -> dict[Truths, Sections]:
    ways: dict[Truths, Sections] = {}
    for flow in plan.flows:
        truths = flow.path.truths
        bindings = [each for other in plan.flows if other.path.truths == truths for each in plan.bindings[other]]
        sections = Statements(plan.stages[flow], flow.path.steps, bindings, lane, words).sections()
        if ways.setdefault(truths, sections) != sections:
            raise Refusal("the chain runs with several types or operands, which would each need another rewrite")
    return ways


def _call(name: str, plan: Plan, words: Vocabulary, printer: Printer, names: Names | None) -> list[str]:
    """With `names`, a call that would be hard to read gets its addresses from variables."""
    shared = (text for text in plan.flows[0].count_texts if all(text in each.count_texts for each in plan.flows))
    if (count := next(shared, None)) is None:
        raise Refusal("the arms of an `if constexpr` in the chain spell their counts differently")
    template = f"<{', '.join(words.templates.values())}>" * bool(words.templates)
    addresses, call = list(words.pointers.values()), []
    if names and len(name + template + ", ".join([*addresses, *words.scalars.values(), count])) > _LONGEST_CALL:
        variables = [names.like(each.split()[-1]) for each in words.pointers]
        call = [f"auto {variable} = {address};" for variable, address in zip(variables, addresses, strict=True)]
        addresses = variables
    call.append(f"{name}{template}({', '.join([*addresses, *words.scalars.values(), count])});")
    return printer.block(f"if ({operand(count)} > 0)", call) if plan.needs_elements else call
