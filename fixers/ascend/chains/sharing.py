"""Spells a helper's steps alike on every way through a chain, so that its formula is still written once."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Hashable, Sequence
from dataclasses import replace

from kernlint.analyzer.ascend.api import Trait
from kernlint.analyzer.cpp.types import ARITHMETIC
from kernlint.analyzer.source import Span
from kernlint.fixers.ascend.chains.dataflow import Dataflow
from kernlint.fixers.ascend.chains.element_types import Binding
from kernlint.fixers.ascend.chains.schedule import Action, Line
from kernlint.fixers.ascend.chains.scopes import Alias, stem_of
from kernlint.fixers.ascend.chains.values import Operand, Scalar
from kernlint.fixers.ascend.writing import operand


def shared_helpers(flows: Sequence[Dataflow]) -> set[Span]:
    """Those that the arms of an `if constexpr` each call for themselves."""
    calls: dict[Span, dict[object, set[tuple[int, ...]]]] = defaultdict(lambda: defaultdict(set))
    for flow in flows:
        for step in flow.path.steps:
            scope = step.scope
            while scope.caller:
                calls[scope.function.span][flow.path.truths].add(scope.position)
                scope = scope.caller
    return {helper for helper, ways in calls.items() if len(set(map(frozenset, ways.values()))) > 1}


class Spelling:
    """For one way. Without `shared` helpers, it changes nothing."""

    def __init__(self, flow: Dataflow, bindings: Sequence[Binding], widest: str, shared: Collection[Span]) -> None:
        self._shared = shared
        self._has_one_loop = not any(op.has(Trait.REDUCES) for op in flow.forms)
        kinds = {kind for each in bindings for kind in each if shared and kind not in ARITHMETIC}
        self._kinds = {
            kind: widest
            for kind in kinds
            if all(each.get(kind) == each.get(widest, widest) for each in bindings) and kind != widest
        }
        texts: dict[Alias, set[str]] = defaultdict(set)
        for tensor in flow.operands:
            if alias := self._alias(tensor):
                texts[alias].add(tensor.text)
        # A register that stands for two tensors could lose a value that is still needed.
        self._single = {alias for alias, found in texts.items() if len(found) == 1}
        known = ((each.text, self._alias(each)) for each in reversed(flow.operands))
        self._by_text = {text: alias for text, alias in known if alias in self._single}

    def _alias(self, tensor: Operand) -> Alias | None:
        return next((each for each in tensor.aliases if each.helper in self._shared), None)

    def kind(self, kind: str) -> str:
        """`float` for `T`, on a way that only `float` takes."""
        return self._kinds.get(kind, kind)

    def scalar(self, scalar: Scalar) -> Scalar:
        text = re.sub(r"(?<=static_cast<)\w+(?=>)", lambda found: self.kind(found[0]), scalar.text)
        if (kind := self.kind(scalar.kind)) == scalar.kind and text == scalar.text:
            return scalar
        is_cast = text.startswith(f"static_cast<{kind}>(") and operand(text) == text
        is_literal = kind == "float" and re.fullmatch(r"-?[\d.]+f", text) is not None
        return replace(scalar, text=text, kind=kind, has_that_type=is_cast or is_literal)

    def tensor(self, tensor: Operand) -> tuple[Hashable, str, str]:
        """What identifies its register, its stem and its name."""
        own = self._alias(tensor)
        if alias := own if own in self._single else self._by_text.get(tensor.text):
            return alias, stem_of(alias.name), alias.name
        return tensor.variable or tensor.text, tensor.stem, tensor.name

    def is_shared(self, line: Line) -> bool:
        """Whether it loads a tensor for a shared helper, which on another way a cast fills."""
        is_load = line.action is Action.LOAD and line.tensor is not None and self._alias(line.tensor) is not None
        return is_load and self._has_one_loop

    def in_order(self, loop: Sequence[Line]) -> list[Line]:
        """Such loads come first, like those casts. Nothing in the only loop has written what they read."""
        return sorted(loop, key=lambda each: not self.is_shared(each))
