"""Traces a kernel with the host's own expressions in its tiling fields, where one of them is a plain remainder."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from kernlint.analyzer.ascend.api import DEVICE_SPECIFIERS
from kernlint.analyzer.ascend.ir.events import Call
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.ir.objects import ClassInstance, Held, Object
from kernlint.analyzer.ascend.ir.translation_unit import TranslationUnit
from kernlint.analyzer.ascend.tracing.calls import Arguments, Tracer
from kernlint.analyzer.ascend.tracing.roots import trace_all, trace_alone
from kernlint.analyzer.build.folders import host_folder
from kernlint.analyzer.build.tiling_structs import ANY_TILING
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.declarations import Function
from kernlint.analyzer.cpp.symbols import Symbols
from kernlint.analyzer.cpp.types import Type
from kernlint.analyzer.languages import CPP_SUFFIXES
from kernlint.analyzer.project import Project
from kernlint.analyzer.source import Source, SourceError, as_bytes
from kernlint.analyzer.symbolic.normal_form import polynomial_of
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.values import Value, unknown, walk_all

_REMAINDER = re.compile(
    rb"% [^;?=\"{}]*[;}]|%[\w(][^;?=\"{}]*[;}]| & \([^;?=]*- 1\)\)?;|- [^;?=\n]*/ [^;?=\n]*\* [^;?=\n]*;"
)
_TARGET = re.compile(rb"\bset_(\w+)\s*\([^=?]*\Z|(\w+)\s*=[^=?]*\Z")
_COPY = re.compile(rb"\b(?:set_(\w+)\s*\(|(\w++)\s*=)\s*(?:static_cast<\w+>\(|\(\w+\))?(?:[\w.>-]+[.>])?(\w+)\)*;")

Stored = Mapping[tuple[str, str], Value]
"""By structure and field, or by entry point and parameter."""


def with_host_remainders(
    unit: TranslationUnit, wanted: set[str], is_remainder: Callable[[Value], bool]
) -> Iterator[Kernel]:
    """Reading a host is slow, so it is read only if its text may put a remainder into one of the `wanted` fields."""
    for stored in (*_from_included_code(unit), *_from_the_operator(unit, wanted, is_remainder)):
        if any(name in wanted and is_remainder(value.bare) for (_, name), value in stored.items()):
            tracer = _InformedTracer(unit, stored)
            yield from (Kernel(unit, *trace) for trace in trace_all(tracer, unit.functions))
            tracer.release()


def _remainder_names(source: Source) -> set[bytes]:
    """What is assigned a remainder without a condition, or a copy of one, and is never compared with 0."""
    data, names = source.data, set[bytes]()
    for match in _REMAINDER.finditer(data):
        start = max(data.rfind(each, 0, match.start()) for each in (b";", b"{"))
        if target := _TARGET.search(data, start + 1, match.start()):
            names.add(target[1] or target[2])
    names = {name for name in names if not re.search(rb"%b\)? *(?:[=!]= *0|> *0|\?)" % name, data)}
    copies = _COPY.findall(data) if names else []
    return names | {setter or field for setter, field, copied in copies if copied in names}


def _remainders_under(host: Path, project: Project) -> set[bytes]:
    names: set[bytes] = set()
    for path in project.files_under(host):
        if path.name.endswith(CPP_SUFFIXES) and "op_api" not in path.parts:
            with suppress(SourceError):
                names |= project.derived(path, "host.remainders", _remainder_names)
    return names


def _from_the_operator(
    unit: TranslationUnit, wanted: set[str], is_remainder: Callable[[Value], bool]
) -> Iterator[Stored]:
    if (host := host_folder(unit.source.path)) is None:
        return
    names = unit.project.remembered((_remainders_under, host), partial(_remainders_under, host, unit.project))
    if names.isdisjoint(map(as_bytes, wanted)):
        return
    from kernlint.analyzer.ascend.host.launched import tilings_for

    tilings = sorted(tilings_for(unit), key=lambda each: (each.chip.name, each.name))
    by_structure = {each.structure.name: each for each in tilings if each.structure}
    for name, tiling in sorted(by_structure.items()):
        # Which of several tilings serves this kernel is not known. A check may turn whole tiles away.
        is_alone = sum(each.structure is not None and each.structure.name == name for each in tilings) == len(
            {each.chip for each in tilings}
        )
        checked = {polynomial_of(part) for part in walk_all(tiling.checks.known) if is_remainder(part)}
        fields = {field: value for field, value in tiling.fields.items() if polynomial_of(value) not in checked}
        owners = (name, ANY_TILING) if len(by_structure) == 1 else (name,)
        if is_alone:
            yield {(owner, field): value for owner in owners for field, value in fields.items()}


def _from_included_code(unit: TranslationUnit) -> Iterator[Stored]:
    """What each host function beside the kernel leaves in structures, or passes to an entry point."""
    for outline in unit.symbols.outlines if unit.functions else ():
        for function in outline.functions if b"%" in outline.file.code or outline is unit.symbols.outline else ():
            has_remainder = _REMAINDER.search(outline.file.code, function.start, function.node.end_byte)
            if has_remainder and not function.has_error and _is_host_code(function, unit):
                tracer = _HostTracer(unit.symbols)
                trace_alone(tracer, function)
                for owner in dict.fromkeys(tracer.owners):
                    fields = owner.fields.items() if owner.kind == "record" else ()
                    tracer.note(owner.type.name, {name: cell.value for name, cell in fields})
                yield tracer.stored
                tracer.release()


def _is_host_code(function: Function, unit: TranslationUnit) -> bool:
    return DEVICE_SPECIFIERS.isdisjoint(unit.symbols.specifiers(function))


class _HostTracer(Tracer):
    """Notes fields before a call such as `aclrtMemcpy` is given their structure, and makes them unknown."""

    def __init__(self, symbols: Symbols) -> None:
        super().__init__(symbols)
        self.stored: dict[tuple[str, str], Value] = {}

    def note(self, owner: str, values: Mapping[str, Held]) -> None:
        for name, value in values.items():
            if isinstance(value, Value) and value.bare.op not in (Opcode.UNKNOWN, Opcode.INPUT):
                self.stored[owner, name] = value

    def overwrite_members(self, owner: Object, node: syntax.Node) -> None:
        self.note(owner.type.name, {name: cell.value for name, cell in owner.fields.items()})
        super().overwrite_members(owner, node)

    def follow(
        self,
        call: Call,
        args: Arguments | None,
        classes: tuple[ClassInstance, ...],
        template_args: Sequence[Type | Value] | None,
    ) -> Held:
        function = call.function
        if function is None or args is None or "__global__" not in self.symbols.specifiers(function):
            return super().follow(call, args, classes, template_args)
        self.note(function.name, {each.name: value for each, value in zip(function.parameters, args[0], strict=False)})
        return unknown(call.node)


class _InformedTracer(Tracer):
    def __init__(self, unit: TranslationUnit, stored: Stored) -> None:
        super().__init__(unit.symbols)
        self._stored = stored
        self._parameters: dict[syntax.Node | None, Value] = {
            each: stored[function.name, each.name]
            for function in unit.functions
            for each in function.parameters
            if (function.name, each.name) in stored
        }

    def fresh(self, kind: Type, name: str, node: syntax.Node | None, parent: Object | None = None) -> Held:
        made = super().fresh(kind, name, node, parent)
        given = self._stored.get((parent.type.name, name)) if parent else self._parameters.get(node)
        return given if given is not None and isinstance(made, Value) else made
