"""Which instance of an entry point's template a tiling key picks."""

from __future__ import annotations

from collections.abc import Iterator

from kernlint.analyzer.ascend.host.queries import DATA_TYPES, TEMPLATE_KEY, DataType
from kernlint.analyzer.ascend.host.ranges import TilingRanges
from kernlint.analyzer.cpp.declarations import Declared
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.ranges import Range
from kernlint.analyzer.symbolic.values import Value

_BY_NUMBER = {each.number: each for each in DATA_TYPES.values()}


def template_arguments(entry: Declared, ranges: TilingRanges) -> tuple[dict[str, Range], dict[str, DataType]]:
    """The numbers, and the types that are known. The framework passes the key's arguments on in their order."""
    keys = list(_keys(ranges.tiling.key, ranges)) if entry.template else []
    numbers, types = {}, {}
    if all(key.name == TEMPLATE_KEY and len(key.args) == len(entry.template) for key in keys):
        for index, parameter in enumerate(entry.template):
            given = [ranges.of(key.args[index]) for key in keys]
            low, high = min(each.low for each in given), max(each.high for each in given)
            if parameter.type is not None:
                numbers[parameter.name] = Range(low, high)
            elif low == high and low in _BY_NUMBER:
                types[parameter.name] = _BY_NUMBER[int(low)]
    return numbers, types


def _keys(key: Value, ranges: TilingRanges) -> Iterator[Value]:
    pending, seen = [key], set[Value]()
    while pending:
        if (key := pending.pop().bare).op is not Opcode.SELECT:
            yield key
        elif key not in seen:
            seen.add(key)
            taken = ranges.truth(key.args[0])
            pending += key.args[1:] if taken is None else [key.args[1 if taken else 2]]
