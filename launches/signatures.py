"""The combinations of types and formats that an operator declares. A signature is an index into each port's lists."""

from __future__ import annotations

from dataclasses import replace

from kernlint.launches.cases import Case, Tensors
from kernlint.launches.dtypes import DTYPES
from kernlint.launches.hosts import Definition, Port

_PLAIN_FORMATS = ("ND", "NCHW", "NCDHW", "NHWC", "NDHWC", "NCL")


def signatures(definition: Definition, case: Case | None = None) -> list[int]:
    """Those that a kernel can be built for and that agree with the case's tensors, the most usual first."""
    ports = (*definition.inputs, *definition.outputs)
    count = min((len(port.dtypes) for port in ports), default=0)
    usable = (row for row in range(count) if all(port.dtypes[row] for port in ports))
    agreeing = (row for row in usable if case is None or _agrees(definition, case, row))

    def rarity(row: int) -> tuple[int, list[int]]:
        unusual_formats = sum(_format(port, row) not in _PLAIN_FORMATS for port in ports)
        return unusual_formats, [DTYPES.index(dtype) for port in ports if (dtype := port.dtypes[row])]

    return sorted(agreeing, key=rarity)


def covering_signatures(definition: Definition, first: int) -> list[int]:
    """`first`, and enough others to give each port each of its types."""
    ports = (*definition.inputs, *definition.outputs)
    chosen, seen = [], set[object]()
    for row in (first, *signatures(definition)):
        pairs = {(port.name, port.dtypes[row]) for port in ports}
        if not pairs <= seen:
            chosen.append(row)
            seen |= pairs
    return chosen


def with_signature(definition: Definition, case: Case, row: int) -> Case:
    def retyped(ports: tuple[Port, ...], tensors: Tensors) -> Tensors:
        changed = dict(tensors)
        for port in ports:
            dtype, layout = port.dtypes[row], _format(port, row)
            assert dtype is not None
            # ND stands for any plain layout, and some hosts ask which.
            changed[port.name] = tuple(
                replace(each, dtype=dtype, format=each.format if each.format and layout == "ND" else layout)
                for each in tensors.get(port.name, ())
            )
        return changed

    return replace(
        case, inputs=retyped(definition.inputs, case.inputs), outputs=retyped(definition.outputs, case.outputs)
    )


def describe(definition: Definition, row: int) -> str:
    return " ".join(f"{port.name}={port.dtypes[row]}" for port in definition.inputs or definition.outputs)


def _format(port: Port, row: int) -> str:
    return port.formats[row] if row < len(port.formats) else "ND"


def _agrees(definition: Definition, case: Case, row: int) -> bool:
    sides = ((definition.inputs, case.inputs), (definition.outputs, case.outputs))
    return all(
        tensor.dtype == port.dtypes[row]
        and (
            tensor.format in ("", _format(port, row))
            or (_format(port, row) == "ND" and tensor.format in _PLAIN_FORMATS)
        )
        for ports, tensors in sides
        for port in ports
        for tensor in tensors.get(port.name, ())
    )
