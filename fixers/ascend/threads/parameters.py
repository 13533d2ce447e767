"""The parameters through which a SIMT function gets what its loop named: tensors, scalars, types and constants."""

from __future__ import annotations

import re
from collections.abc import Collection

from kernlint.analyzer.ascend.ir.objects import Held, Ref
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.declarations import Declared, Global, TypeAlias
from kernlint.analyzer.cpp.types import ARITHMETIC, UNKNOWN_TYPE
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.values import Value
from kernlint.fixers.ascend.chains.leftovers import place_for
from kernlint.fixers.ascend.statements import named_by_macros
from kernlint.fixers.ascend.threads.site import Access, Site, spelled, values_in
from kernlint.fixers.ascend.writing import operand, words
from kernlint.fixers.registry import Refusal

_BUILT_IN = ("threadIdx", "blockIdx", "blockDim", "gridDim", "warpSize")
_KEYWORDS = (
    "and auto bool break case char class const continue default delete do double else enum explicit export false float "
    "for friend half if inline int long namespace new not operator or private public register return short signed "
    "static struct switch template this true try type union unsigned using virtual void while xor"
)
_MAY_BE_NULL = rb"\b%b\s*(?:[=!]=\s*(?:nullptr|NULL)|=[^;]*\?)"
_BRINGS_IN_NAMES = re.compile(r"\busing\s+(?!namespace\s+AscendC\b)[\w\s:]+;")


class Parameters:
    def __init__(self, site: Site, changing: Collection[str]) -> None:
        """`changing` are the tensors that threads must read from GM itself."""
        self._site, self._changing, self._symbols = site, changing, site.unit.symbols
        self.templates: dict[str, str] = {}
        self.pointers: dict[str, str] = {}
        self.scalars: dict[str, str] = {}
        """Each has the declarations, with their arguments."""
        self._names: dict[str, str] = {}
        self._taken = {name for name, _, _ in words(site.node.file, site.node.start, site.node.end)}
        if hidden := [
            each.name for each in site.function.body.locals if each.name in _BUILT_IN and site.is_inside(each)
        ]:
            raise Refusal(f"`{hidden[0]}` means something else to a thread")
        self._check_names_mean_the_same()
        self._taken.update(_BUILT_IN, _KEYWORDS.split())
        function, record = site.function, self._symbols.owner(site.function)
        if record and function.owner_args and function.owner_args != tuple(each.name for each in record.template):
            raise Refusal(f"`{function.name}` has other names for the template's parameters than its class")
        declared = (*function.template, *(record.template if record else ()))
        aliases = (each.name for each in function.body.aliases)
        self._of_templates = {*function.owner_args, *aliases, *(each.name for each in declared)}

    def _check_names_mean_the_same(self) -> None:
        """The function stands further up than the loop."""
        site, file = self._site, self._site.node.file
        between = file.directives_in(place_for(site.function, site.unit), site.node.start)
        if any(each.keyword in ("define", "undef") for each in between) and self._taken & self._symbols.macros.keys():
            raise Refusal("a macro in the loop may mean something else in front of its class or function")
        if _BRINGS_IN_NAMES.search(file.code[site.function.extent.start : site.node.start].decode(errors="replace")):
            raise Refusal(f"a `using` in `{site.function.name}` brings in names that threads would not see")

    def is_given_at_run_time(self, node: syntax.Expr) -> bool:
        return any(spelled(each) in self._names for each in node.walk())

    def fresh(self, stem: str, suffix: str = "") -> str:
        stem = stem.strip("_") or "value"
        name, number = stem if self._is_free(stem) else stem + suffix, 2
        while not self._is_free(name):
            name, number = f"{stem}{suffix}{number}", number + 1
        self._taken.add(name)
        return name

    def _is_free(self, name: str) -> bool:
        return name not in self._taken and name not in self._symbols.macros and name not in self._of_templates

    def _named(self, node: syntax.Expr) -> str:
        """A plain name stays as it is."""
        text = spelled(node).removeprefix("this->")
        is_kept = isinstance(node, syntax.Name) and not node.scope and text not in _BUILT_IN and text[-1] != "_"
        stem = self._site.scope.stem(node) if isinstance(node, syntax.CallExpr | syntax.Index) else ""
        last = node.member.name if isinstance(node, syntax.Member) else getattr(node, "name", "")
        return text if is_kept else self.fresh(stem or last, "Value" * (last in _BUILT_IN))

    def type(self, name: str) -> str:
        """A type as the loop spells it. One that only its class or function knows becomes a template parameter."""
        if name == "double":
            raise Refusal("threads have no `double`")
        found = self._symbols.named(name)
        is_alias = bool(found) and all(isinstance(each, TypeAlias) for each in found)
        if any(each.parameters is not None for each in self._symbols.macros.get(name, ())):
            raise Refusal(f"the macro `{name}` names what threads may not see")
        if name in self._of_templates or (is_alias and any(map(self._is_member, found))):
            self.templates[f"typename {name}"] = name
        elif not (is_alias or name in ARITHMETIC or name in self._symbols.macros or name.startswith("DTYPE_")):
            raise Refusal(f"threads cannot hold a `{name}`")
        return name

    def _is_member(self, declared: Declared) -> bool:
        return self._symbols.owner(declared) is not None

    def element(self, access: Access) -> str:
        written = self._site.scope.element(access.tensor, access.refs[0])
        if written in ARITHMETIC and any(each.element != ARITHMETIC[written] for each in access.refs):
            raise Refusal(f"the element type of `{access.name}` has no name here")
        return self.type(written)

    def pointer(self, access: Access, element: str = "") -> str:
        key = spelled(access.tensor)
        if key not in self._names:
            self._require_fixed(access.tensor)
            name = self._names[key] = self._named(access.tensor)
            kind = f"{'__gm__' if access.in_gm else '__ubuf__'} {element or self.element(access)}*"
            is_volatile = access.name in self._changing
            self.pointers[f"{'volatile ' * is_volatile}{kind} {name}"] = f"({kind}){operand(key)}.GetPhyAddr()"
        return self._names[key]

    def _require_fixed(self, node: syntax.Expr) -> None:
        for name in (each for each in node.walk() if isinstance(each, syntax.Name)):
            variable = self._site.declaration(name)
            if name.name in self._site.node.assigned or (variable and self._site.is_inside(variable)):
                raise Refusal(f"`{spelled(node)}` may be another one in each pass")

    def _require_an_object(self, node: syntax.Expr) -> None:
        """The call reads it even where the loop would not have."""
        pointers = re.findall(r"(\w+)\s*->", spelled(node).removeprefix("this->"))
        unseen = (each for run, _ in self._site.runs for each in values_in(run) if each.op is Opcode.FIELD)
        is_chosen = any(re.search(_MAY_BE_NULL % each.encode(), node.file.code) for each in pointers)
        if is_chosen or (pointers and any(each.span == node.span for each in unseen)):
            raise Refusal(f"`{spelled(node)}` would be read before the loop, and its pointer may be null")

    def scalar(self, node: syntax.Expr, first_value: bool = False) -> str:
        """Something that is the same in all passes, or the `first_value` of a variable that the loop assigns."""
        key = spelled(node) + " at first" * first_value
        if key not in self._names:
            if not first_value and isinstance(node, syntax.Name) and (name := self._constant(node)):
                return name
            if first_value:
                name = self.fresh(f"first{(stem := self._site.scope.stem(node))[:1].upper()}{stem[1:]}")
            else:
                self._require_fixed(node)
                self._require_an_object(node)
                name = self._named(node)
            self._names[key] = name
            self.scalars[f"{self.type_of(node)} {name}"] = spelled(node)
        return self._names[key]

    def _constant(self, node: syntax.Name) -> str | None:
        """What needs no parameter, or one of the template."""
        name, variable = node.name, self._site.declaration(node)
        found = [each for each in self._symbols.named(name) if isinstance(each, Global)]
        if name in self._symbols.macros and variable is None:
            inner = (each for each in named_by_macros([name], self._symbols) if each.isidentifier())
            if not all(each in ARITHMETIC or each in self._symbols.macros or each == "sizeof" for each in inner):
                raise Refusal(f"the macro `{name}` names what threads may not see")
            return name
        if variable is None and name not in self._of_templates and found and not any(map(self._is_member, found)):
            is_fixed = all(each.variable.type.const or each.ordinal is not None for each in found)
            return spelled(node) if is_fixed and not node.template_args else None
        declared = [variable] if variable else [each.variable for each in found]
        is_known = bool(declared) and all(b"constexpr" in each.head and not each.dimensions for each in declared)
        is_whole = all(
            each.type.name == "bool" or ARITHMETIC.get(each.type.name, UNKNOWN_TYPE).is_integer for each in declared
        )
        if not node.scope and ((is_known and is_whole) or (variable is None and name in self._of_templates)):
            self.templates[f"auto {name}"] = name
            return name
        return None

    def type_of(self, node: syntax.Expr, variable: syntax.Variable | None = None) -> str:
        variable = variable or self._site.scope.variable(node)
        if variable and (variable.dimensions or variable.type.pointer or (variable.type.reference and variable.value)):
            raise Refusal(f"threads cannot be given `{spelled(node)}`")
        if variable and variable.type.name != "auto" and (not variable.type.scope or variable.type.name in ARITHMETIC):
            return self.type(variable.type.name)
        held = [each for reading in self._site.readings for each in self._held(reading.spellings, node)]
        cells = (cell for reading in self._site.readings for cell in reading.assigned if cell.name == spelled(node))
        kinds = {each.type if isinstance(each, Value) else None for each in (*held, *(cell.value for cell in cells))}
        if len(kinds) != 1 or (kind := kinds.pop()) is None or any(isinstance(each, Ref) for each in held):
            raise Refusal(f"the type of `{spelled(node)}` is not known")
        return self.type(kind.name)

    @staticmethod
    def _held(spellings: dict[Held, str], node: syntax.Expr) -> list[Held]:
        return [held for held, text in spellings.items() if text == spelled(node)]
