"""The names in a generated vector function, and what its caller passes for them."""

from __future__ import annotations

import re
from collections.abc import Collection, Hashable

from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp.declarations import Function, Global
from kernlint.analyzer.cpp.tokens import Tokens
from kernlint.analyzer.cpp.types import ARITHMETIC
from kernlint.fixers.ascend.chains.arms import IN_TYPE_TESTS
from kernlint.fixers.ascend.chains.values import Operand, Scalar
from kernlint.fixers.ascend.writing import Names, operand

TYPE_WORDS = {"float": "fp32", "half": "fp16", "bfloat16_t": "bf16"}
_VIEW = re.compile(r"(\()?(.+)\.(?:template )?ReinterpretCast<\w+>\(\)(?(1)\))")
"""It leaves the address as it is."""


def capital(word: str) -> str:
    return word[:1].upper() + word[1:]


class _LocalNames(Names):
    """A free function may use the names of members and of other functions' locals."""

    def joined(self, stem: str, *words: str) -> str:
        """In the style of the stem, if that shows one, and else of the file."""
        is_snake = "_" in stem or (self._snake_case and stem.islower())
        return "_".join([stem, *words]) if is_snake else stem + "".join(map(capital, words))

    def first_of(self, *names: str) -> str:
        """The first that is free, or the last with a number."""
        return next(filter(None, map(self._claim, filter(None, names))), None) or self.numbered(names[-1], 2)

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
        self.renames: dict[str, str] = {}
        """The register that comments must name in place of a tensor."""
        self._pointed: dict[str, str] = {}

    @property
    def declared(self) -> set[str]:
        return set(self._named.values())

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
        """One parameter serves all views of a tensor."""
        view = None if "?" in tensor.text else _VIEW.fullmatch(tensor.text)
        text = view[2] if view and view[2].count("(") == view[2].count(")") else tensor.text
        if text not in self._pointed:
            name = self._named["pointer", text] = self._fresh(tensor.stem, tensor.kind, "addr")
            is_postfix = "?" not in text and text[0] != "*" and re.search(r"\]$|\]\.|\.template ", text)
            whole = text if is_postfix else operand(text)
            declaration, self._pointed[text] = f"__ubuf__ {self.type(tensor.kind)}* {name}", tensor.kind
            self.pointers[declaration] = f"(__ubuf__ {tensor.kind}*){whole}.GetPhyAddr()"
        cast = "" if self._pointed[text] == tensor.kind else f"(__ubuf__ {self.type(tensor.kind)}*)"
        return cast + self._named["pointer", text]

    def in_place_of(self, key: Hashable, stem: str, name: str, kind: str | None) -> str:
        """The register for a tensor keeps the tensor's `name`, unless that speaks of memory. No `kind` is a mask."""
        if (key, kind) not in self._named:
            is_plain = name == stem and name not in self._kinds
            if kind is None:
                own = stem if "mask" in stem.lower() else self._names.joined(stem, "mask")
                chosen = self._names.first_of(own, self._names.joined("cmp", "mask"))
            else:
                chosen = self._fresh(stem, kind, "reg", name * is_plain)
            self._declare(key, kind, chosen)
            if name:
                self.renames.setdefault(name, chosen)
        return self._named[key, kind]

    def register(self, key: Hashable, stem: str, kind: str, suffix: str = "reg") -> str:
        if (key, kind) not in self._named:
            self._declare(key, kind, self._fresh(stem, kind, suffix))
        return self._named[key, kind]

    def _declare(self, key: Hashable, kind: str | None, name: str) -> None:
        self._named[key, kind] = name
        self.registers.setdefault(f"RegTensor<{self.type(kind)}>" if kind else "MaskReg", []).append(name)

    def _fresh(self, stem: str, kind: str, suffix: str, plain: str = "") -> str:
        """One tensor may be seen with two types."""
        has_other_type = (
            any(each[:2] == (stem, suffix) for each in self._stems) and (stem, suffix, kind) not in self._stems
        )
        self._stems.add((stem, suffix, kind))
        word = TYPE_WORDS.get(kind, kind.removesuffix("_t") if kind in ARITHMETIC else "raw")
        return self._names.first_of(plain, self._names.joined(stem, *[word] * has_other_type, suffix))

    def scalar(self, scalar: Scalar) -> str:
        """A constant stands in the function, and anything else is passed to it."""
        if self._can_stand_inside(scalar.text, {"static_cast"}):
            return scalar.text if scalar.has_that_type else f"static_cast<{self.type(scalar.kind)}>({scalar.text})"
        if scalar not in self._named:
            name = self._named[scalar] = self._names.first_of(scalar.stem, self._names.joined(scalar.stem, "value"))
            self.scalars[f"{self.type(scalar.kind)} {name}"] = scalar.text
        return self._named[scalar]

    def condition(self, text: str) -> str:
        if self._can_stand_inside(text, IN_TYPE_TESTS):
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
