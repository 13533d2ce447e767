"""Traces one function by itself, either for any caller or under each set of template arguments that is in use."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice, product
from pathlib import Path

from kernlint.analyzer.ascend.api import Trait
from kernlint.analyzer.ascend.ir.events import Arm, Branch, Call, Loop, Op, Region
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.ir.objects import Object, Ref
from kernlint.analyzer.ascend.tracing.calls import Tracer
from kernlint.analyzer.ascend.tracing.roots import trace_alone
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.build.folders import host_folder
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.declarations import Function, TemplateParameter
from kernlint.analyzer.cpp.types import ARITHMETIC, Type
from kernlint.analyzer.dependencies import matching
from kernlint.analyzer.languages import CPP_SUFFIXES
from kernlint.analyzer.source import SourceError
from kernlint.analyzer.symbolic.evaluation import Evaluation
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.values import Value, constant

Arguments = Mapping[str, str | int]
"""Template arguments by parameter name: the name of a type, or a number."""

_USUAL_TYPES = ("float", "half", "bfloat16_t", "int32_t")
_REGISTERED_TYPES = {
    "FLOAT": "float",
    "FLOAT16": "half",
    "BF16": "bfloat16_t",
    **{f"{sign}INT{bits}": f"{sign.lower()}int{bits}_t" for sign in ("", "U") for bits in (32, 64, 16, 8)},
}
_USUAL_SIZE = 64
_MAX_TRIED = 96
_WORD = re.compile(r"[A-Za-z_]\w*")


class InstanceTracer(Tracer):
    """Binds the template parameters that no caller does. `on_entry` sees the variables as `watched` begins."""

    def __init__(self, unit: TracedUnit, arguments: Arguments) -> None:
        super().__init__(unit.symbols)
        self._arguments = arguments
        self.watched: syntax.Block | None = None
        self.on_entry: Callable[[], None] = lambda: None

    def bind_template(self, parameters: Sequence[TemplateParameter], args: Sequence[Type | Value] | None) -> None:
        if args is None:
            given = (self._arguments.get(parameter.name, parameter.name) for parameter in parameters)
            args = [Type(argument) if isinstance(argument, str) else constant(argument) for argument in given]
        super().bind_template(parameters, args)

    def _block(self, node: syntax.Block, scoped: bool = True) -> bool:
        if node is self.watched:
            self.on_entry()
        return super()._block(node, scoped)


def trace_instance(unit: TracedUnit, function: Function, arguments: Arguments | None = None) -> Kernel:
    return Kernel(unit, *trace_alone(InstanceTracer(unit, arguments or {}), function))


def function_at(unit: TracedUnit, offset: int) -> Function | None:
    return next((each for each in unit.symbols.outline.functions if each.start <= offset < each.extent.end), None)


def region_of(kernel: Kernel, node: syntax.Node) -> Region | None:
    """The trace of a loop, of a `__VEC_SCOPE__` block, or of the traced function's body."""
    if isinstance(kernel.subject, Function) and node is kernel.subject.body.block:
        return next((event for event in kernel.root.events if isinstance(event, Call)), None)
    regions = (event for event in kernel.events if isinstance(event, Region) and not isinstance(event, Arm))
    return next((region for region in regions if region.node is node), None)


def template_parameters(unit: TracedUnit, function: Function) -> tuple[TemplateParameter, ...]:
    """The template parameters of a function's class, followed by the function's own."""
    owner = unit.symbols.owner(function)
    return (*(owner.template if owner else ()), *function.template)


@dataclass(frozen=True)
class Instantiation:
    arguments: Arguments
    """Only those that matter to the code asked about."""
    region: Region
    guessed: bool
    """Whether nothing in the project says which types are used."""

    @property
    def label(self) -> str:
        return ", ".join(f"{name} = {argument}" for name, argument in self.arguments.items())


def instances(unit: TracedUnit, function: Function, node: syntax.Node) -> list[Instantiation]:
    """The versions of a loop or block that template arguments give, each once."""
    generic = region_of(trace_instance(unit, function), node)
    if generic is None:
        return []
    around = generic.vector_region or generic
    mentioned = _mentioned([*around.walk(), *(guard.parent for guard in generic.guards)])
    parameters = [parameter for parameter in template_parameters(unit, function) if parameter.name in mentioned]
    calls = [event for kernel in unit.kernels for event in kernel.events if isinstance(event, Call)]
    calls = [call for call in calls if call.function is function]
    known = {each.name: _types_in_use(unit, function, each, calls) for each in parameters if each.type is None}
    choices: list[Sequence[str | int]] = [
        _values_to_try(each, generic, calls) if each.type else known[each.name] or _USUAL_TYPES for each in parameters
    ]
    found: dict[object, Instantiation] = {}
    for picked in sorted(islice(product(*choices), 40 * _MAX_TRIED), key=lambda pick: len(set(pick)))[:_MAX_TRIED]:
        arguments = {parameter.name: choice for parameter, choice in zip(parameters, picked, strict=True)}
        region = region_of(trace_instance(unit, function, arguments), node)
        if region is not None and all(map(_is_well_typed, (region.vector_region or region).ops())):
            signature = tuple((op.node, *map(_element, op.args)) for op in region.ops())
            found.setdefault(signature, Instantiation(arguments, region, not all(known.values())))
    return list(found.values())


def _element(held: object) -> str:
    return str(held.element if isinstance(held, Ref) else held.type.element if isinstance(held, Object) else "")


def _mentioned(events: Sequence[object]) -> set[str]:
    texts: list[str] = []
    for event in events:
        values: list[object] = [event.condition] if isinstance(event, Branch | Loop) else []
        if isinstance(event, Op):
            values = [*event.template_args, *(arg.offset if isinstance(arg, Ref) else arg for arg in event.args)]
            texts += (*map(_element, event.args), *(str(arg) for arg in event.template_args if isinstance(arg, Type)))
        for value in values:
            texts += (
                (part.name for part in value.walk() if part.op is Opcode.SYMBOL) if isinstance(value, Value) else ()
            )
    return set(_WORD.findall(" ".join(texts)))


def _is_well_typed(op: Op) -> bool:
    """False if the types must be a wrong guess: they make a cast to the same type, or a load of the wrong width."""
    if any(isinstance(op.argument(index), syntax.Cast) for index in range(len(op.args))):
        return True
    types = [ARITHMETIC.get(_element(arg)) for arg in op.args[:2]]
    if len(types) < 2 or types[0] is None or types[1] is None:
        return True
    if op.has(Trait.CONVERTS):
        return types[0] != types[1]
    widths = (re.fullmatch(r"DIST_(?:UNPACK|BRC)_B(\d+)", mode) for mode in op.modes)
    return all(int(width[1]) == 8 * (types[1].size or 0) for width in widths if width)


def _values_to_try(parameter: TemplateParameter, region: Region, calls: Sequence[Call]) -> list[int]:
    assert parameter.type is not None
    if parameter.type.name == "bool":
        return [0, 1]
    bound = (call.bindings.get(parameter.name) for call in calls)
    values = [held.integer for held in bound if isinstance(held, Value)]
    for event in (*(region.vector_region or region).walk(), *region.guards):
        for test in event.condition.walk() if isinstance(event, Arm) else ():
            if test.op in (Opcode.EQ, Opcode.NE) and any(side.bare.name == parameter.name for side in test.args):
                values += (
                    number + step for side in test.args if (number := side.integer) is not None for step in (0, 1)
                )
    return [value for value in dict.fromkeys(values) if value is not None] or [
        _USUAL_SIZE if parameter.type.name in ARITHMETIC else 1
    ]


def _types_in_use(
    unit: TracedUnit, function: Function, parameter: TemplateParameter, calls: Sequence[Call]
) -> list[str]:
    """The types that calls here, the files beside this one, or the operator's definition give a parameter."""
    found: list[str] = []
    for call in calls:
        bound = str(call.bindings.get(parameter.name, parameter.name))
        if bound in ARITHMETIC:
            found.append(bound)
        else:
            named = list(_instantiated_with(unit, function, parameter))
            kinds = [ARITHMETIC[name].name for name in named if name in ARITHMETIC]
            if len(kinds) < len(named) or not named:
                kinds += _registered_types(unit)
            found += (kind for kind in kinds if _may_reach(call, bound, kind))
    return list(dict.fromkeys(found))


def _may_reach(call: Call, parameter: str, kind: str) -> bool:
    def decided(leaf: Value) -> int | None:
        if leaf.name == f"sizeof({parameter})":
            return ARITHMETIC[kind].size
        pair = re.fullmatch(r"is_same<(\w+), (\w+)>", leaf.name)
        return int(kind in pair.groups()) if pair and parameter in pair.groups() else None

    outcomes = ((Evaluation(decided)(guard.condition), guard.taken) for guard in call.guards)
    return all(outcome is None or bool(outcome) == taken for outcome, taken in outcomes)


def _instantiated_with(unit: TracedUnit, function: Function, parameter: TemplateParameter) -> Iterator[str]:
    owner = unit.symbols.owner(function)
    template = function if owner is None or any(parameter is own for own in function.template) else owner
    position = [each.name for each in template.template].index(parameter.name)
    use = re.compile(rb"\b%b\s*<([\w\s:,]+)>(?!\s*::)" % re.escape(template.name.encode()))
    path = unit.source.path
    folders = {path.parent, *(folder for folder in path.parents if folder.name == "op_kernel")}
    for text in _texts(unit, [file for folder in sorted(folders) for file in matching(folder, "*")]):
        for listed in use.findall(text):
            yield from (name.strip().decode() for name in listed.split(b",")[position : position + 1])


def _registered_types(unit: TracedUnit) -> list[str]:
    host = host_folder(unit.source.path)
    text = b"".join(_texts(unit, matching(host, "*_def.cpp") if host else []))
    named = {name.decode() for name in re.findall(rb"\bDT_(\w+)", text)}
    return [kind for name, kind in _REGISTERED_TYPES.items() if name in named]


def _texts(unit: TracedUnit, paths: Sequence[Path]) -> Iterator[bytes]:
    for path in paths:
        try:
            if path.suffix in CPP_SUFFIXES:
                yield unit.project.source(path).data
        except SourceError:
            continue
