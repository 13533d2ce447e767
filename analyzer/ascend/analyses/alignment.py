"""Explicit alignment of local variables, followed through their types."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from kernlint.analyzer.ascend.ir.objects import ClassInstance
from kernlint.analyzer.ascend.tracing.state import Frame
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.declarations import Function, TypeAlias
from kernlint.analyzer.cpp.directives import Macro
from kernlint.analyzer.cpp.lower_statements import lower_fragment
from kernlint.analyzer.cpp.parsing import ParsedFile
from kernlint.analyzer.cpp.syntax import Expr, Variable
from kernlint.analyzer.cpp.types import ARITHMETIC, Type
from kernlint.analyzer.source import Source, Span
from kernlint.analyzer.symbolic.values import Value

_ALIGNMENT = re.compile(rb"\b(?:alignas|_Alignas|aligned|__aligned__)\s*\(((?:[^()]|\([^()]*\))+)\)")
# Apart, each starts with a literal, which the regex engine finds at memory speed.
_REQUESTS = (re.compile(rb"lignas\s*\("), re.compile(rb"aligned(?<![a-zA-Z]aligned)(?:__)?\s*\("))
_MACRO_USE = re.compile(rb"\b([A-Z_]\w+)(?=(?:\s*\(([^()]*)\))?)")
_STD_WRAPPERS = frozenset({"array", "pair", "tuple", "optional"})


@dataclass(frozen=True)
class Alignment:
    bytes: int
    origin: Span
    """Where it is asked for."""
    chain: tuple[Variable, ...] = ()
    """The members that lead there, outermost first."""


def aligned_locals(unit: TracedUnit) -> Iterator[tuple[Variable, Alignment]]:
    """Stack variables of device functions that have an explicit alignment, with the strictest one."""
    if not any(unit.project.derived(path, "ascend.aligned", _asks_for_alignment) for path in unit.symbols.paths):
        return
    search = _AlignmentSearch(unit)
    for function in unit.functions:
        with unit.tracer.inside(search.frame_of(function)):
            for alias in function.body.aliases:
                unit.tracer.frame.names[alias.name] = unit.tracer.resolve_type(alias.type)
            found = [(variable, search.of_variable(variable)) for variable in function.body.locals]
        yield from ((variable, alignment) for variable, alignment in found if alignment)


def _asks_for_alignment(source: Source) -> bool:
    return any(pattern.search(source.data) for pattern in _REQUESTS)


def _expanded(macro: Macro, arguments: bytes) -> bytes:
    given = dict(zip((name.encode() for name in macro.parameters or ()), arguments.split(b","), strict=False))
    return re.sub(rb"\w+", lambda word: given.get(word[0], word[0]), macro.body)


def _strictest(found: list[Alignment | None]) -> Alignment | None:
    return max(filter(None, found), key=lambda alignment: alignment.bytes, default=None)


class _AlignmentSearch:
    def __init__(self, unit: TracedUnit) -> None:
        self._tracer = unit.tracer
        self._symbols = unit.symbols
        self._of_types: dict[tuple[object, str], Alignment | None] = {}

    def frame_of(self, function: Function) -> Frame:
        record = self._symbols.owner(function)
        classes = self._tracer.classes_of(Type(record.name, record=record), generic=True)[0] if record else ()
        frame = self._tracer.class_frame(classes) if classes else Frame(function.namespace, {})
        frame.names.update({name: Type(name) for name in function.owner_args})
        with self._tracer.inside(frame):
            self._tracer.bind_template(function.template, None)
        return frame

    def of_variable(self, variable: Variable) -> Alignment | None:
        written, file = variable.type, variable.file
        if variable.static or written.pointer or written.reference or written.address_space:
            return None
        before = self._written(file, file.qualifiers_start(variable.statement_start), written.end)
        after = self._written(file, variable.start, _declarator_end(file, variable.end))
        if written.name in ARITHMETIC:
            return _strictest([before, after])
        made = variable.value if written.name == "auto" else None
        named = (
            made.type if isinstance(made, syntax.Braces) else made.callee if isinstance(made, syntax.CallExpr) else None
        )
        name = named if isinstance(named, syntax.Name) else written
        aliases = [item for item in self._tracer.declarations(name)[0] if isinstance(item, TypeAlias)]
        on_aliases = [self._written(alias.file, alias.span.start, alias.span.end) for alias in aliases[:1]]
        return _strictest([before, after, *on_aliases, self._of_type(self._tracer.resolve_type(name))])

    def _of_type(self, kind: Type) -> Alignment | None:
        key = (kind.record, str(kind))
        if key not in self._of_types and not kind.pointer:
            self._of_types[key] = None
            wrapped = kind.args if kind.record is None and kind.name in _STD_WRAPPERS else ()
            found = [self._of_type(arg) for arg in wrapped if isinstance(arg, Type)]
            self._of_types[key] = _strictest([*found, *map(self._of_class, self._tracer.classes_of(kind)[0])])
        return self._of_types.get(key)

    def _of_class(self, instance: ClassInstance) -> Alignment | None:
        record, file = instance.record, instance.record.file
        with self._tracer.inside(self._tracer.class_frame((instance,))):
            found = [
                self._written(file, record.extent.start, file.text.find(b"{", record.extent.start)),
                self._written(file, record.extent.end, _declarator_end(file, record.extent.end)),
            ]
            for member in record.members:
                if inner := self.of_variable(member.variable):
                    found.append(Alignment(inner.bytes, inner.origin, (member.variable, *inner.chain)))
        return _strictest(found)

    def _written(self, file: ParsedFile, start: int, end: int) -> Alignment | None:
        """The alignment that a stretch of a declaration asks for, directly or through a macro."""
        texts = [(file, start, file.code[start:end])]
        for use in _MACRO_USE.finditer(file.code, start, end):
            macros = self._symbols.macros.get(use[1].decode(), ())[:1]
            texts += ((file, start, _expanded(macro, use[2] or b"")) for macro in macros)
        found: list[Alignment | None] = []
        for home, offset, text in texts:
            for match in _ALIGNMENT.finditer(text):
                statement = lower_fragment(home, match.group(1), offset)
                size = self._requested(statement.expr) if isinstance(statement, syntax.ExprStmt) else None
                origin = (offset + match.start(), offset + match.end()) if text is texts[0][2] else (start, end)
                found.append(Alignment(size, file.span(*origin)) if size else None)
        return _strictest(found)

    def _requested(self, node: Expr) -> int | None:
        """The alignment that an operand of `alignas` asks for. The operand is a number or a type."""
        if isinstance(node, syntax.Name) and (alike := self._of_type(self._tracer.resolve_type(node))):
            return alike.bytes
        value = self._tracer.evaluate(node)
        return value.integer if isinstance(value, Value) else None


def _declarator_end(file: ParsedFile, start: int) -> int:
    match = re.compile(rb"[;,={(]").search(file.text, start)
    return match.start() if match else start
