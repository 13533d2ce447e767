"""What the symbols and tiling fields in an entry point's trace stand for in one launch."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from kernlint.analyzer.ascend.host.queries import DATA_TYPES
from kernlint.analyzer.ascend.tracing.calls import Tracer
from kernlint.analyzer.ascend.tuning.chip_ranges import is_core_count
from kernlint.analyzer.build.tiling_structs import ANY_TILING
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.lower_statements import lower_fragment
from kernlint.analyzer.cpp.types import ARITHMETIC, Type
from kernlint.analyzer.symbolic.evaluation import Evaluation
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.scalars import Number
from kernlint.analyzer.symbolic.values import Value
from kernlint.launches.cases import Case
from kernlint.launches.dtypes import DTYPES, dtype_numbered
from kernlint.launches.hosts import Tiling
from kernlint.simulator.building.runtime import chip_macros
from kernlint.simulator.operators.hosted import HostedOperator
from kernlint.verifier.program.reaching.routes import EntryTrace

_DEFINED = re.compile(r"\bdefined\s*(?:\(\s*(\w+)\s*\)|(\w+))")
_IS_DEFINED = "KL_DEFINED_"
_SET_BY_THE_BUILD = ("__DAV_", "__CCE_", "__NPU_")
_BITS = {each.cpp: each.bits for each in DTYPES}
_TRACING_BUDGET = 1 << 30


class _Member(NamedTuple):
    name: str
    kind: Type
    length: int | None
    """1 unless it is an array; None if that is not known."""


class _Layout(NamedTuple):
    """As far as it is known. `size` is None if that is not to its end."""

    fields: dict[str, tuple[int, Type]]
    size: int | None
    alignment: int


class Numbers:
    """These only guide a search, so a wrong one costs no more than a case that is not found."""

    def __init__(self, operator: HostedOperator, trace: EntryTrace) -> None:
        self._operator, self._trace = operator, trace
        self._tracer = Tracer(trace.unit.symbols)
        file = trace.unit.file
        self._tracer.begin(syntax.Node(file, 0, 0), _TRACING_BUDGET)
        self._layouts: dict[Type, _Layout] = {}
        self._directives: dict[str, Value | None] = {}

    def of_chip(self) -> Evaluation:
        return self._of_words(chip_macros(self._operator.chip), None)

    def of_build(self, case: Case, tiling: Tiling) -> Evaluation:
        """What the chip, the types and the tiling key settle."""
        words = {**chip_macros(self._operator.chip), **self._operator.defines(case)}
        for kernel in self._trace.kernels:
            for parameter, argument in zip(kernel.kernel.subject.template, tiling.key_arguments, strict=False):
                dtype = dtype_numbered(argument) if parameter.type is None else None
                words[parameter.name] = dtype.cpp if dtype else str(argument)
        return self._of_words({**words, "TILING_KEY_VAR": str(tiling.key)}, tiling.key)

    def _of_words(self, words: Mapping[str, str], key: int | None) -> Evaluation:
        def given(value: Value) -> Number | None:
            if value.op is Opcode.CALL and value.name == "TILING_KEY_IS" and len(value.args) == 1:
                return None if None in (key, wanted := build(value.args[0])) else int(key == wanted)
            if value.op is Opcode.SYMBOL and value.name.startswith("#if "):
                return None if (test := self._directive(value.name)) is None else build(test)
            return _symbol(value.name, words) if value.op is Opcode.SYMBOL else None

        build = Evaluation(given)
        return build

    def of_core(self, build: Evaluation, tiling: Tiling, core: int, iteration: int | None = None) -> Evaluation:
        def given(value: Value) -> Number | None:
            if value in self._trace.fields:
                return self._field(*self._trace.fields[value], tiling)
            if value.op is Opcode.CORE:
                return core
            if value.op is Opcode.ITERATION:
                return iteration
            return tiling.cores if is_core_count(value) else build(value)

        return Evaluation(given)

    def _directive(self, name: str) -> Value | None:
        if name not in self._directives:
            text = _DEFINED.sub(lambda found: _IS_DEFINED + (found[1] or found[2]), name.removeprefix("#if "))
            node = lower_fragment(self._trace.unit.file, text.encode(), 0)
            test = self._tracer.evaluate(node.expr) if isinstance(node, syntax.ExprStmt) else None
            self._directives[name] = test if isinstance(test, Value) else None
        return self._directives[name]

    def _field(self, kind: Type, name: str, tiling: Tiling) -> Number | None:
        if kind.name == ANY_TILING:
            kind = Type(self._operator.definition.struct_for(tiling.key))
        layout = self._layout(kind)
        # Another size means another structure, or one that is packed.
        if name not in layout.fields or (layout.size is not None and abs(layout.size - len(tiling.data)) >= 8):
            return None
        offset, own = layout.fields[name]
        data = tiling.data[offset : offset + (own.size or 0)]
        if own.scalar is None or len(data) != own.size:
            return None
        if own.scalar.is_float:
            return struct.unpack("<f", data)[0] if own.size == 4 else None
        return int.from_bytes(data, "little", signed=own.scalar.low < 0)

    def _layout(self, kind: Type) -> _Layout:
        if kind.is_arithmetic and kind.size:
            return _Layout({"": (0, kind)}, kind.size, kind.size)
        if kind not in self._layouts:
            self._layouts[kind] = _Layout({}, None, 1)
            self._layouts[kind] = self._laid_out(kind)
        return self._layouts[kind]

    def _laid_out(self, kind: Type) -> _Layout:
        fields: dict[str, tuple[int, Type]] = {}
        end, alignment = 0, 1 if kind.record else 8
        for member in self._members(kind):
            inner = self._layout(member.kind)
            start = end + -end % inner.alignment
            for name, (offset, own) in inner.fields.items():
                fields[".".join(filter(None, (member.name, name)))] = start + offset, own
            if inner.size is None or member.length is None:
                return _Layout(fields, None, alignment)
            end, alignment = start + inner.size * member.length, max(alignment, inner.alignment)
        return _Layout(fields, end + -end % alignment if fields else None, alignment)

    def _members(self, kind: Type) -> Iterator[_Member]:
        tracer = self._tracer
        if kind.record is None:
            for field in self._operator.definition.structs.get(kind.name, ()):
                yield _Member(field.name, ARITHMETIC.get(field.type) or Type(field.type), field.length or 1)
            return
        classes, has_unseen_base = tracer.classes_of(kind)
        for index, each in [] if has_unseen_base else reversed(list(enumerate(classes))):
            for variable in (member.variable for member in each.record.members if not member.variable.static):
                with tracer.inside(tracer.class_frame(classes[index:])):
                    own, sizes = tracer.resolve_type(variable.type), list(map(tracer.evaluate, variable.dimensions))
                length = sizes[0].integer if len(sizes) == 1 and isinstance(sizes[0], Value) else None
                yield _Member(variable.name, own, length if sizes else 1)


def _symbol(name: str, words: Mapping[str, str]) -> int | None:
    if name.startswith(_IS_DEFINED):
        macro = name.removeprefix(_IS_DEFINED)
        return int(macro in words) if macro in words or macro.startswith(_SET_BY_THE_BUILD) else None
    if name.startswith("sizeof("):
        bits = _BITS.get(words.get(name[7:-1], ""))
        return bits and max(1, bits // 8)
    if name.startswith("is_same<"):
        sides = [words.get(each, each) for each in name[8:-1].split(", ")]
        return int(sides[0] == sides[1]) if len(sides) == 2 and all(each in _BITS for each in sides) else None
    if name in DATA_TYPES:
        return DATA_TYPES[name].number
    return int(words[name]) if words.get(name, "").isdecimal() else None
