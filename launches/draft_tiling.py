"""The tiling structure that a kernel's parameter stands for, as an argument of a drafted `[[launch]]`."""

from __future__ import annotations

import re

from kernlint.analyzer.ascend.unit import Unit
from kernlint.analyzer.cpp.declarations import Record, TypeAlias
from kernlint.analyzer.cpp.syntax import Variable
from kernlint.analyzer.cpp.types import ARITHMETIC, FLOAT_BYTES

_DEEPEST = 4


def placeholder(kind: str) -> str:
    """Not 0, which kernels divide by."""
    return "false" if kind == "bool" else "1.0" if kind in FLOAT_BYTES else "1"


class TilingDraft:
    """`code` is the kernel's, with its headers. `generated` defines the structures that the vendor's build would."""

    def __init__(self, unit: Unit, code: str, generated: str) -> None:
        self._symbols = unit.symbols
        self._code = code + "".join(each[0].body.decode(errors="replace") for each in unit.symbols.macros.values())
        self._generated = set(re.findall(r"\bstruct (\w+) \{", generated))

    def table(self, parameter: Variable, record: Record | None) -> str | None:
        """None if the parameter is no structure. `record` is the one that its type names."""
        name = re.escape(parameter.name)
        read = re.search(rf"\bGET_TILING_DATA\s*\(\s*(\w+)\s*,\s*{name}\s*\)", self._code)
        patterns = [
            rf"\bGET_TILING_DATA\w*_WITH_STRUCT\s*\(\s*([\w:]+)\s*,\s*\w+\s*,\s*{name}\s*\)",
            rf"[(<][\w\s]*?([\w:]+)\s*\*\s*[)>]\s*\(?\s*{name}\b",
        ]
        if read:
            patterns[:0] = [r"\bREGISTER_TILING_DEFAULT\s*\(\s*([\w:]+)", r"\busing KlTilingData = (\w+)"]
        named = (self._record(each) for pattern in patterns for each in re.findall(pattern, self._code))
        if record := record or next(filter(None, named), None):
            declared = self._declared(record) if record.name in self._generated else ""
            return _table("::".join((*record.namespace, record.name)), self._fields(record, 0), declared)
        if read is None:
            return None
        # Nothing here defines it, so its fields are those that the kernel reads.
        fields = dict.fromkeys(re.findall(rf"\b{read[1]}\s*(?:\.|->)\s*(\w+)", self._code))
        struct = re.search(rf"\b(\w+)\s*[&*]\s*(?:__restrict\w*\s+)?{read[1]}\b", self._code)
        declared = ", ".join(f'{field} = "uint32"' for field in fields or ["unused"])
        return _table(struct[1] if struct else "Tiling", ", ".join(f"{field} = 1" for field in fields), declared)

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
