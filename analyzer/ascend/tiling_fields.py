"""The widths of values made from tiling structs that the build generates out of the host's macros."""

from __future__ import annotations

import re
from functools import cached_property

from kernlint.analyzer.ascend.unit import Unit
from kernlint.analyzer.build.folders import host_folder
from kernlint.analyzer.source import SourceError
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.values import Value

_FIELD = re.compile(rb"TILING_DATA_FIELD_DEF\s*\(\s*u?int(\d+)_t\s*,\s*(\w+)\s*\)")


class Widths:
    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        self._known: dict[Value, int | None] = {}

    def of(self, value: Value) -> int | None:
        """In bits; None where neither the kernel nor the host says."""
        if value.type is not None:
            return value.bits
        if value not in self._known:
            self._known[value] = self._derived(value)
        return self._known[value]

    def _derived(self, value: Value) -> int | None:
        if value.op is Opcode.FIELD:
            return self._declared.get(value.name)
        widths = (
            [self.of(arg) for arg in value.args]
            if value.op in (Opcode.ADD, Opcode.SUB, Opcode.MUL, Opcode.DIV, Opcode.MOD)
            else [None]
        )
        return 64 if 64 in widths else None if None in widths else max(32, *filter(None, widths))

    @cached_property
    def _declared(self) -> dict[str, int]:
        """Where several structs have a field of one name, the widest counts."""
        host, fields = host_folder(self._unit.source.path), dict[str, int]()
        for path in sorted(host.rglob("*.h")) if host else ():
            try:
                found = _FIELD.findall(self._unit.project.source(path).data)
            except SourceError:
                continue
            for bits, name in found:
                fields[name.decode()] = max(int(bits), fields.get(name.decode(), 0))
        return fields
