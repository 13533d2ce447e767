"""Finds the functions that a file calls only from code which a constant turns off."""

from __future__ import annotations

import re
from collections.abc import Iterator

from kernlint.analyzer.ascend.ir.translation_unit import TranslationUnit
from kernlint.analyzer.ascend.tracing.calls import Tracer
from kernlint.analyzer.ascend.tracing.state import Frame
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.declarations import Function
from kernlint.analyzer.source import Span
from kernlint.analyzer.symbolic.values import Value

_PLAIN = (syntax.Name, syntax.Number, syntax.Binary)


class Switches:
    """Only constants outside functions and classes count: another file may choose other template arguments."""

    def __init__(self, unit: TranslationUnit, tracer: Tracer) -> None:
        self._unit, self._tracer = unit, tracer
        self._is_off: dict[Function, bool] = {}

    def turn_off(self, place: Span) -> bool:
        function = next((each for each in self._unit.functions if each.extent.contains(place)), None)
        if function is None:
            return False
        if function not in self._is_off:
            self._is_off[function] = False
            # A function that its file never names is there for other files.
            uses = [] if "__global__" in self._unit.symbols.specifiers(function) else self._uses(function)
            self._is_off[function] = bool(uses) and all(map(self.turn_off, uses))
        return self._is_off[function] or any(arm.contains(place) for arm in self._skipped_arms(function, place))

    def _uses(self, function: Function) -> list[Span]:
        """Going by words, so that a use in a function that does not parse counts too."""
        file = self._unit.file
        heads = [each.span for each in self._unit.symbols.named(function.name) if isinstance(each, Function)]
        words = re.finditer(rb"\b%b\b" % re.escape(function.name.encode()), file.code)
        named = (file.span(*word.span()) for word in words)
        return [span for span in named if not any(head.contains(span) for head in heads)]

    def _skipped_arms(self, function: Function, place: Span) -> Iterator[Span]:
        pending: list[syntax.Stmt | None] = [function.body.block]
        while pending:
            node = pending.pop()
            if node is None or not node.start <= place.start < node.end:
                continue
            if isinstance(node, syntax.Block):
                pending += node.statements
            elif isinstance(node, syntax.LoopStmt):
                pending.append(node.body)
            elif isinstance(node, syntax.If):
                pending += (node.then, node.otherwise)
                holds = self._truth(node.condition, function)
                if holds is not None and (skipped := node.otherwise if holds else node.then):
                    yield skipped.span

    def _truth(self, test: syntax.Expr, function: Function) -> bool | None:
        if isinstance(test, syntax.Unary) and test.op == "!":
            inner = self._truth(test.operand, function)
            return None if inner is None else not inner
        if isinstance(test, syntax.Binary) and test.op in ("&&", "||"):
            sides, deciding = {self._truth(each, function) for each in (test.left, test.right)}, test.op == "||"
            return deciding if deciding in sides else None if None in sides else not deciding
        own = {each.name for each in (*function.parameters, *function.body.locals)}
        own.update(each.name for each in function.template)
        parts = list(test.walk())
        if any(type(each) not in _PLAIN or (isinstance(each, syntax.Name) and each.name in own) for each in parts):
            return None
        with self._tracer.inside(Frame(function.namespace, {})):
            value = self._tracer.evaluate(test)
        return bool(value.const) if isinstance(value, Value) and value.const is not None else None
