"""The element types with which a chain is built, which may be a template's or an operator's."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product
from math import prod

from kernlint.analyzer.ascend.analyses.chains import mode_of
from kernlint.analyzer.ascend.api import Trait
from kernlint.analyzer.ascend.api.element_types import DOCUMENTED
from kernlint.analyzer.ascend.host.queries import element_type
from kernlint.analyzer.ascend.ir.events import Call, Op
from kernlint.analyzer.ascend.ir.translation_unit import TranslationUnit
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.declarations import TypeAlias
from kernlint.analyzer.cpp.includes import includers
from kernlint.analyzer.cpp.tokens import mentions
from kernlint.analyzer.cpp.types import ARITHMETIC, Type
from kernlint.analyzer.symbolic.evaluation import Evaluation
from kernlint.analyzer.symbolic.values import Value
from kernlint.analyzer.targets import ASCEND950
from kernlint.fixers.ascend.chains.dataflow import Dataflow
from kernlint.fixers.ascend.chains.scopes import around
from kernlint.fixers.ascend.chains.values import Operand
from kernlint.fixers.registry import Refusal

_MOST_COMBINATIONS = 1000
_QUESTION = re.compile(r"sizeof\((.+)\)|is_same<(.+), (.+)>")

Binding = Mapping[str, str]
"""For each type as the chain spells it, the one that it stands for."""


def size_of(name: str) -> int:
    return (ARITHMETIC[name].size if name in ARITHMETIC else None) or 0


def bindings_of(flow: Dataflow) -> list[Binding]:
    """All with which the original compiles and works. Refuses if registers cannot do the same for one of them."""
    elements = {each.kind: each.ref.element for each in flow.operands if not each.holds_bits}
    unknown = {str(each): each for each in elements.values() if each.name not in DOCUMENTED}
    own = {str(elements[kind]): types for kind, types in _specialised(flow) if kind in elements}
    choices = [sorted(set(_candidates(kind, flow)) - own.get(name, set())) for name, kind in unknown.items()]
    if prod(map(len, choices)) > _MOST_COMBINATIONS:
        raise Refusal("the chain has too many element types that are not known")
    if any(kind not in DOCUMENTED for kind in elements):
        _check_is_not_built_for_more(flow)
    found: list[Binding] = []
    for chosen in (dict(zip(unknown, names, strict=True)) for names in product(*choices)):
        binding = {kind: chosen.get(str(each), each.name) for kind, each in elements.items()}
        if _is_built(flow.path.guards, chosen) and all(_works(op, flow, binding) for op in flow.forms):
            _check(flow, binding)
            found.append(binding)
    return found


def widest(bindings: Sequence[Binding]) -> str:
    """The type whose lanes hold every other's elements."""
    kinds = sorted({kind for each in bindings for kind in each}, key=lambda kind: (kind not in DOCUMENTED, kind))
    for kind in kinds:
        if all(size_of(each.get(kind, kind)) == max(map(size_of, each.values())) for each in bindings):
            return kind
    raise Refusal("which of the chain's types is the widest depends on the instance")


def _candidates(kind: Type, flow: Dataflow) -> Iterable[str]:
    launched = flow.path.run.launched
    entry = launched.kernel.subject
    if declared := launched.types_of(kind, flow.counted[0].op):
        return declared
    parameters = [each.name for each in entry.template] if launched.kernel.is_entry_point else []
    if kind.name not in parameters:
        return DOCUMENTED
    if launched.tensors and all(tensor.types for tensor in launched.tensors):
        return {element_type(each) for tensor in launched.tensors for each in tensor.types}
    return _launched_with(entry.name, parameters.index(kind.name), launched.kernel.unit) or DOCUMENTED


def _specialised(flow: Dataflow) -> Iterator[tuple[str, set[str]]]:
    """A class's one template parameter, and the types for which the chain's method is defined anew."""
    run = flow.path.run
    function = run.call.function
    if function is not None and len(function.owner_args) == 1:
        twins = (each for each in run.launched.kernel.unit.symbols.twins(function) if each.is_definition)
        yield function.owner_args[0], {kind for each in twins for kind in each.owner_args if kind in DOCUMENTED}


def _launched_with(entry: str, index: int, unit: TranslationUnit) -> set[str]:
    """One template argument of an entry point, if only its own file names it, each time with a plain type."""
    tokens, found = unit.file.tokens, set[str]()
    if includers(unit.project, unit.source.path, unit.options.include_paths) or unit.file.lexed.dropped:
        return set()
    if any(mentions(macro.body, entry) for each in unit.symbols.macros.values() for macro in each):
        return set()
    definitions = {each.span.start for each in unit.symbols.named(entry)}
    for name in (each for each in tokens.find(entry) if tokens.start(each) not in definitions):
        leading = tokens.within(range(name + 1, name + 2 * index + 4))
        if leading[:1] != ["<"] or set(leading[2:-1:2]) - {","} or leading[-1][0] not in ",>":
            return set()
        declared = unit.symbols.named(leading[-2])
        aliases = {each.type.text if isinstance(each, TypeAlias) else "" for each in declared}
        found |= {ARITHMETIC[each].name if each in ARITHMETIC else "" for each in aliases or {leading[-2]}}
    return set() if "" in found else found


def _check_is_not_built_for_more(flow: Dataflow) -> None:
    """Behind a plain `if`, a tensor call compiles for types that never run it. A register call may not."""
    event = flow.path.run.events[0]
    for inner in (event, *(each for each in event.ancestors() if isinstance(each, Call))):
        function = inner.call.function if inner.call else None
        undecided = {arm.parent.node.start for arm in inner.guards if arm.parent}
        for outer in around(function.body.block, inner.node.start, inner.node.end) if function else ():
            is_plain = isinstance(outer, syntax.If) and outer.kind == "if" and outer.start not in undecided
            if isinstance(outer, syntax.If) and is_plain and not outer.condition.span.contains(inner.span):
                raise Refusal(
                    f"the `if` on line {outer.span.line} is not `constexpr`, so other types compile the chain"
                )


def _is_built(guards: Sequence[tuple[Value, bool]], chosen: Binding) -> bool:
    def given(leaf: Value) -> int | None:
        question = _QUESTION.fullmatch(leaf.name)
        types = [chosen.get(each, each) for each in question.groups() if each] if question else []
        if not types or not DOCUMENTED.issuperset(types):
            return None
        return int(types[0] == types[1]) if len(types) == 2 else size_of(types[0]) or None

    answer = Evaluation(given)
    return all(answer(condition) is None or bool(answer(condition)) == truth for condition, truth in guards)


def _types_of(op: Op, flow: Dataflow, binding: Binding) -> list[str]:
    """Of its sources, then of its destination."""
    return [binding[each.kind] for each in flow.operands if each.op is op and not each.holds_bits]


def _works(op: Op, flow: Dataflow, binding: Binding) -> bool:
    types = _types_of(op, flow, binding)
    if len(set(types)) == 1:
        return op.api.accepts(ASCEND950, types[0]) is not False
    modes = op.api.round_modes(ASCEND950, types[0], types[-1]) or frozenset()
    return mode_of(op, flow.forms[op]) in modes if op.has(Trait.CONVERTS) else bool(modes)


def _check(flow: Dataflow, binding: Binding) -> None:
    for write in flow.writes:
        op, types = write.step.op, _types_of(write.step.op, flow, binding)
        where = f"`{op.spelling}` on line {op.span.line}"
        if other := next((each for each in types if each not in flow.forms[op].types), None):
            raise Refusal(f"{where} may get `{other}`, for which it has no register form")
        if len(set(types)) > 1 and not op.has(Trait.CONVERTS):
            raise Refusal(f"{where} mixes element types")
        if op.has(Trait.CONVERTS) and write.result.call and not write.result.call.round_modes(ASCEND950, *types):
            is_rounding = {write.result.kind, write.result.source_kind} == {"float"}
            if not is_rounding or "NONE" in write.result.mode:
                raise Refusal(f"{where} may convert `{types[0]}` to `{types[1]}`, which no one instruction does")
        if op.has(Trait.REDUCES) and size_of(types[0]) < max(map(size_of, binding.values())):
            raise Refusal(f"{where} reduces a narrower type than the chain's widest")
        for result in write.result.walk():
            kind = binding.get(result.source_kind, result.source_kind)
            if result.call and result.call.accepts(ASCEND950, kind) is False:
                raise Refusal(f"the register form of `{result.call.name}` does not take `{kind}`")
    for read, written in _handed_over(flow):
        if size_of(binding[read.kind]) != size_of(binding[written.kind]):
            raise Refusal(
                f"line {read.op.span.line} reads `{read.text}` in elements of another size than it was written in"
            )


def _handed_over(flow: Dataflow) -> Iterator[tuple[Operand, Operand]]:
    for read in flow.reads:
        if read.producer and read.tensor.op in flow.forms and not read.tensor.holds_bits:
            yield read.tensor, read.producer.tensor
