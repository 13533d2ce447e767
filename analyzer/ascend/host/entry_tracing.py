"""Traces an entry point into the classes of every file, and notes which values are fields of the tiling data."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence

from kernlint.analyzer.ascend.ir.events import Region
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.ir.objects import Cell, Held, Object, Ref
from kernlint.analyzer.ascend.ir.translation_unit import TranslationUnit
from kernlint.analyzer.ascend.tracing.assuming import AssumingTracer
from kernlint.analyzer.ascend.tracing.calls import Tracer
from kernlint.analyzer.ascend.tracing.roots import trace_alone
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.declarations import Function, TemplateParameter
from kernlint.analyzer.cpp.symbols import Symbols
from kernlint.analyzer.cpp.types import Type
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.values import Value

Fields = Mapping[Value, tuple[Type, str]]
"""For a value in a kernel's trace: the structure that the tiling data was read as, and the field."""


def entry_points(unit: TranslationUnit) -> list[Function]:
    return [each for each in unit.functions if "__global__" in unit.symbols.specifiers(each)]


class EntryTraces:
    """One for each entry point that a file defines. It may grow `effort` times as long as one for linting."""

    def __init__(self, unit: TranslationUnit, effort: int = 1) -> None:
        self._tracers = {entry: _EntryTracer(unit.symbols, entry, effort) for entry in entry_points(unit)}
        self.kernels: list[tuple[Kernel, Fields]] = []
        for entry, tracer in self._tracers.items():
            kernel = Kernel(unit, *trace_alone(tracer, entry))
            self.kernels.append((kernel, {} if tracer.is_reinterpreted else tracer.fields))

    def release(self) -> None:
        """Frees them without the garbage collector. Nothing from them may be used."""
        for tracer, (kernel, _) in zip(self._tracers.values(), self.kernels, strict=True):
            kernel.release()
            tracer.release()


class _EntryTracer(Tracer):
    def __init__(self, symbols: Symbols, entry: Function, effort: int) -> None:
        super().__init__(symbols)
        self._effort = effort
        self.enters_other_files, self.most_objects = True, sys.maxsize
        self._argument_name = entry.parameters[-1].name if entry.parameters else None
        self._structures: dict[Object, tuple[Type, str]] = {}
        self.fields: dict[Value, tuple[Type, str]] = {}
        self.is_reinterpreted = False
        """Whether the data is also seen as plain numbers, through which a store would go unnoticed."""

    def begin(self, node: syntax.Node, budget: int) -> Region:
        return super().begin(node, budget * self._effort)

    def _declare_tiling(self, node: syntax.CallExpr, macro: str) -> None:
        super()._declare_tiling(node, macro)
        if macro in ("GET_TILING_DATA", "GET_TILING_DATA_WITH_STRUCT") and len(node.args) > 1:
            self._note(self.evaluate(node.args[-2]), self.evaluate(node.args[-1]))

    def cast(self, held: Held, kind: Type, node: syntax.Expr) -> Held:
        made = super().cast(held, kind, node)
        if kind.pointer and kind.element.is_arithmetic:
            self.is_reinterpreted |= self._is_argument(held) or (isinstance(held, Object) and held in self._structures)
        self._note(made, held)
        return made

    def _is_argument(self, address: Held) -> bool:
        return isinstance(address, Ref) and address.memory.name == self._argument_name

    def _note(self, structure: Held, address: Held) -> None:
        is_data = isinstance(address, Ref) and self._is_argument(address) and address.offset.const == 0
        if is_data and isinstance(structure, Object):
            self._structures[structure] = structure.type, ""

    def member(self, owner: Object, name: str) -> Cell:
        is_untouched = owner in self._structures and name not in owner.fields and owner.is_tracked
        cell = super().member(owner, name)
        if is_untouched:
            kind, prefix = self._structures[owner]
            if isinstance(cell.value, Object):
                self._structures[cell.value] = kind, f"{prefix}{name}."
            elif isinstance(cell.value, Value) and cell.value.op is Opcode.INPUT:
                self.fields[cell.value] = kind, prefix + name
        return cell


class InstanceTracer(_EntryTracer, AssumingTracer):
    """With given types for the `DTYPE_` macros and the entry point's template."""

    def __init__(self, symbols: Symbols, entry: Function, effort: int, types: Mapping[str, str]) -> None:
        super().__init__(symbols, entry, effort)
        self._template, self._types = entry.template, {name: Type(kind) for name, kind in types.items()}
        self.assumed = {name: kind for name, kind in self._types.items() if name.startswith("DTYPE_")}

    def bind_template(self, parameters: Sequence[TemplateParameter], args: Sequence[Type | Value] | None) -> None:
        super().bind_template(parameters, args)
        if parameters is self._template:
            self.frame.names |= {each.name: self._types[each.name] for each in parameters if each.type is None}
