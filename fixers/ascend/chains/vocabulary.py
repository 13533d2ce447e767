"""The names in a generated vector function, and what its caller passes for them."""

from __future__ import annotations

import re
from collections.abc import Collection, Hashable

from kernlint.analyzer.ascend.api import SAME_TYPE_TRAITS
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp.declarations import Function, Global
from kernlint.analyzer.cpp.tokens import Tokens
from kernlint.analyzer.cpp.types import ARITHMETIC
from kernlint.fixers.ascend.chains.dataflow import Operand, Scalar
from kernlint.fixers.ascend.writing import Names, operand

_TYPE_WORDS = {"float": "Fp32", "half": "Fp16", "bfloat16_t": "Bf16"}
_VIEW = re.compile(r"\.(?:template )?ReinterpretCast<\w+>\(\)$")
"""It leaves the address as it is."""
_STARTS_WITH_MASK = re.compile(r"mask_?[A-Z0-9]|mask_[a-z]")
_IN_TYPE_TESTS = SAME_TYPE_TRAITS | {"std", "Std", "AscendC", "value", "sizeof"}


class _LocalNames(Names):
    """A free function may use the names of members and of other functions' locals."""

    def _is_free(self, name: str) -> bool:
        hidden = (each for each in self._symbols.named(name) if not self._symbols.owner(each))
        return (
            name not in self._taken and name not in self._symbols.macros and name not in ARITHMETIC and not any(hidden)
        )


class Vocabulary:
    """One for all paths of a chain. `position` is where the function will stand in the file."""

    def __init__(self, unit: TracedUnit, home: Function, position: int, kinds: Collection[str], is_qualified: bool):
        self._unit, self._home, self._position, self._kinds = unit, home, position, kinds
        self._names = _LocalNames(unit, unit.file.span(0, 0))
        self._named: dict[Hashable, str] = {}
        self._stems: set[tuple[str, ...]] = set()
        self.vendor = "AscendC::" * is_qualified
        self.space = self.vendor + ("MicroAPI::" if unit.file.tokens.find("MicroAPI") else "Reg::")
        self.templates: dict[str, str] = {}
        """Each template parameter's declaration, and its argument; likewise the next two."""
        self.pointers: dict[str, str] = {}
        self.scalars: dict[str, str] = {}
        self.constants: dict[str, None] = {}
        self.registers: dict[str, list[str]] = {}
        """By their type."""

    def name(self, *words: str) -> str:
        """The same for the same words."""
        if words not in self._named:
            self._named[words] = self._names.fresh(*words)
        return self._named[words]

    def type(self, kind: str) -> str:
        if kind in ARITHMETIC:
            return kind
        if ("type", kind) not in self._named:
            keeps_its_name = (
                kind.isidentifier() and not kind.startswith("DTYPE_") and kind not in self._unit.symbols.macros
            )
            name = (
                kind
                if keeps_its_name
                else self._names.numbered("T", 1)
                if "T" in self._kinds
                else self._names.fresh("T")
            )
            self._named["type", kind] = name
            self.templates[f"typename {name}"] = kind
        return self._named["type", kind]

    def pointer(self, tensor: Operand) -> str:
        if ("pointer", tensor.text) not in self._named:
            name = self._named["pointer", tensor.text] = self._fresh(tensor.stem, tensor.kind, "addr")
            text = tensor.text if "?" in tensor.text else _VIEW.sub("", tensor.text)
            whole = text if "?" not in text and (text.endswith("]") or ".template " in text) else operand(text)
            self.pointers[f"__ubuf__ {self.type(tensor.kind)}* {name}"] = (
                f"(__ubuf__ {tensor.kind}*){whole}.GetPhyAddr()"
            )
        return self._named["pointer", tensor.text]

    def register(self, key: Hashable, stem: str, kind: str | None, suffix: str = "reg") -> str:
        """Without a `kind`, it is a mask."""
        if (key, kind) not in self._named:
            plain = stem.removesuffix("Mask").removesuffix("_mask")
            words = [stem] if _STARTS_WITH_MASK.match(stem) else ["chosen" if stem == "mask" else plain, "mask"]
            name = self._fresh(stem, kind, suffix) if kind else self._names.fresh(*words)
            self._named[key, kind] = name
            self.registers.setdefault(f"RegTensor<{self.type(kind)}>" if kind else "MaskReg", []).append(name)
        return self._named[key, kind]

    def _fresh(self, stem: str, kind: str, suffix: str) -> str:
        """One tensor may be seen with two types."""
        has_other_type = (
            any(each[:2] == (stem, suffix) for each in self._stems) and (stem, suffix, kind) not in self._stems
        )
        self._stems.add((stem, suffix, kind))
        word = _TYPE_WORDS.get(kind, kind.removesuffix("_t") if kind in ARITHMETIC else "raw")
        return self._names.fresh(stem, *[word] * has_other_type, suffix)

    def scalar(self, scalar: Scalar) -> str:
        """A constant stands in the function, and anything else is passed to it."""
        if self._can_stand_inside(scalar.text, {"static_cast"}):
            return scalar.text if scalar.has_that_type else f"static_cast<{self.type(scalar.kind)}>({scalar.text})"
        if scalar not in self._named:
            name = self._named[scalar] = self._names.fresh(scalar.stem)
            self.scalars[f"{self.type(scalar.kind)} {name}"] = scalar.text
        return self._named[scalar]

    def condition(self, text: str) -> str:
        if self._can_stand_inside(text, _IN_TYPE_TESTS):
            return text
        if text.startswith("!") and text[1:].isidentifier():
            return f"!{self.condition(text[1:])}"
        if ("condition", text) not in self._named:
            is_name = text.isidentifier() and text not in self._unit.symbols.macros
            name = self._named["condition", text] = (
                self._names.fresh(text) if is_name else self._names.constant("variant")
            )
            self.templates[f"bool {name}"] = operand(text)
        return self._named["condition", text]

    def constant(self, kind: str, value: str, *words: str) -> str:
        name = self.name(*words)
        self.constants[f"static constexpr {self.space}{kind} {name} = {{{value}}};"] = None
        return name

    def _can_stand_inside(self, text: str, known: Collection[str]) -> bool:
        names = [each for each in Tokens(text) if each.isidentifier() and each not in known and each not in ARITHMETIC]
        if not all(each in self._kinds or self._is_constant(each) for each in names):
            return False
        return all(self.type(each) == each for each in names if each in self._kinds)

    def _is_constant(self, name: str) -> bool:
        home, symbols = self._home, self._unit.symbols
        variables = (*home.parameters, *home.body.locals)
        if any(each.name == name for each in variables) or any(each.name == name for each in home.template):
            return False
        found = symbols.named(name)
        if len(found) != 1 or not isinstance(only := found[0], Global) or symbols.owner(only):
            return False
        is_earlier = only.span.path != self._unit.source.path or only.span.start < self._position
        is_visible = home.namespace[: len(only.namespace)] == only.namespace
        return is_earlier and is_visible and b"constexpr" in only.variable.head
