"""The tiling structure that a kernel's parameter stands for, as an argument of a drafted `[[launch]]`."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp.declarations import Record, TypeAlias
from kernlint.analyzer.cpp.syntax import Variable
from kernlint.analyzer.cpp.tokens import Tokens
from kernlint.analyzer.cpp.types import ARITHMETIC, SCALARS

_DEEPEST = 4


def placeholder(kind: str) -> str:
    """Not 0, which kernels divide by."""
    return "false" if kind == "bool" else "1.0" if kind in SCALARS and SCALARS[kind].is_float else "1"


class TilingDraft:
    """`code` is the kernel's, with its headers. `generated` defines the structures that the vendor's build would."""

    def __init__(self, unit: TracedUnit, code: Tokens, generated: str) -> None:
        self._symbols = unit.symbols
        self._code = Tokens(b"\n".join((code.data, *(each[0].body for each in unit.symbols.macros.values()))))
        self._generated = {name for keyword, name in pairwise(Tokens(generated)) if keyword == "struct"}

    def table(self, parameter: Variable, record: Record | None) -> str | None:
        """None if the parameter is no structure. `record` is the one that its type names."""
        code = self._code
        reads = (each for each in code.invocations("GET_TILING_DATA") if code[each.close - 1] == parameter.name)
        variable = next((code[each.name + 2] for each in reads), None)
        names = [*(self._default_structs() if variable else ()), *self._structs_of(parameter.name)]
        named = map(self._record, names)
        if record := record or next(filter(None, named), None):
            declared = self._declared(record) if record.name in self._generated else ""
            return _table("::".join((*record.namespace, record.name)), self._fields(record, 0), declared)
        if variable is None:
            return None
        # Nothing here defines it, so its fields are those that the kernel reads.
        uses = code.find(variable)
        fields = dict.fromkeys(code[index + 2] for index in uses if code[index + 1] in (".", "->"))
        marks = (index - 1 - code[index - 1].startswith("__restrict") for index in uses)
        structs = (code[mark - 1] for mark in marks if code[mark] in ("&", "*") and code[mark - 1].isidentifier())
        declared = ", ".join(f'{field} = "uint32"' for field in fields or ["unused"])
        return _table(next(structs, "Tiling"), ", ".join(f"{field} = 1" for field in fields), declared)

    def _default_structs(self) -> Iterator[str]:
        code = self._code
        yield from code.first_arguments("REGISTER_TILING_DEFAULT")
        yield from (code[index + 2] for index in code.find("KlTilingData") if code[index + 1] == "=")

    def _structs_of(self, parameter: str) -> Iterator[str]:
        """Those that a macro reads the parameter as, and then those that it is cast to."""
        code = self._code
        macros = (
            text for text in code.distinct if text.startswith("GET_TILING_DATA") and text.endswith("_WITH_STRUCT")
        )
        for read in code.invocations(*macros):
            if len(read.arguments) == 3 and code.spelling(read.arguments[2]) == parameter:
                yield code.spelling(read.arguments[0])
        for use in code.find(parameter):
            closer = use - 1 - (code[use - 1] == "(")
            if code[closer] in (")", ">") and code[closer - 1] == "*":
                yield code[closer - 2]

    def _record(self, name: str, depth: int = 0) -> Record | None:
        for declared in self._symbols.named(name.rpartition("::")[2]):
            if isinstance(declared, Record) and not declared.template:
                return declared
            if isinstance(declared, TypeAlias) and depth < _DEEPEST:
                return self._record(declared.type.name, depth + 1)
        return None

    def _fields(self, record: Record, depth: int) -> str:
        bases = (self._record(base.name) for base in record.bases if depth < _DEEPEST)
        fields = [self._fields(base, depth + 1) for base in bases if base]
        for variable in (member.variable for member in record.members):
            if variable.static or variable.type.const or variable.type.pointer:
                continue
            if inner := self._record(variable.type.name):
                is_plain = depth < _DEEPEST and record.name not in self._generated
                value = f"{{ {self._fields(inner, depth + 1)} }}" if is_plain else ""
            else:
                value = placeholder(ARITHMETIC[variable.type.name].name) if variable.type.name in ARITHMETIC else ""
            if value:
                fields.append(
                    f"{variable.name} = {'[' * len(variable.dimensions)}{value}{']' * len(variable.dimensions)}"
                )
        return ", ".join(filter(None, fields))

    def _declared(self, record: Record) -> str:
        variables = (member.variable for member in record.members if member.variable.type.name in ARITHMETIC)
        return ", ".join(
            f'{each.name} = "{ARITHMETIC[each.type.name].name}{"".join(f"[{size.text}]" for size in each.dimensions)}"'
            for each in variables
        )


def _table(struct: str, fields: str, declared: str) -> str:
    return f'{{ tiling = "{struct}", fields = {{ {fields} }}' + (
        f", declare = {{ {declared} }} }}" if declared else " }"
    )
