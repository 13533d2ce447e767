"""Names the numbers and addresses that a run's kernels were launched with."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kernlint.analyzer.ascend import analyze
from kernlint.analyzer.ascend.ir.translation_unit import TranslationUnit
from kernlint.analyzer.cpp.declarations import Function
from kernlint.analyzer.cpp.includes import tokenized
from kernlint.analyzer.cpp.tokens import Tokens
from kernlint.analyzer.cpp.types import ARITHMETIC
from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.analyzer.source import SourceError
from kernlint.launches.calls import StructValue
from kernlint.launches.dtypes import DType, dtype_named
from kernlint.launches.model import Launch
from kernlint.launches.overrides import Patch
from kernlint.launches.structures import Place, Structures
from kernlint.simulator.results import GmBuffer, KernelRun, PassedArgument, Run

_FLOAT_FORMATS = {"float16": "<e", "float32": "<f", "float64": "<d", "bfloat16": "<f"}
_MOST_RAW_BYTES = 64
"""Integers in GM, and all that a raw pointer reads, count as scalars up to this size, and as a tensor beyond it."""
_PADDING_BYTES = 32
_MOST_TABLE_BYTES = 8192
"""Of a longer tensor of integers only the start is varied."""


@dataclass(frozen=True)
class Scalar:
    """An argument, or a field of one."""

    name: str
    kernel: str
    position: int
    offset: int
    dtype: DType | None
    """None if it cannot be found in the argument's bytes."""
    data: bytes

    @property
    def last_name(self) -> str:
        """The field's own, without an index."""
        return re.sub(r"\[\d+\]", "", self.name).rpartition(".")[2]

    @property
    def is_float(self) -> bool:
        return self.dtype is not None and self.dtype.is_float

    @property
    def value(self) -> float:
        assert self.dtype is not None
        if not self.is_float:
            return int.from_bytes(self.data, "little", signed=self.dtype.limits[0] < 0)
        form = _FLOAT_FORMATS[self.dtype.name]
        return float(struct.unpack(form, self.data.rjust(struct.calcsize(form), b"\0"))[0])

    def patch(self, value: float) -> Patch | None:
        """None if its type cannot hold the value."""
        assert self.dtype is not None
        if self.is_float:
            data = struct.pack(_FLOAT_FORMATS[self.dtype.name], value)[-len(self.data) :]
        elif self.dtype.limits[0] <= value <= self.dtype.limits[1]:
            data = int(value).to_bytes(len(self.data), "little", signed=value < 0)
        else:
            return None
        return Patch(self.kernel, self.position, self.offset, self.data, data)


@dataclass(frozen=True)
class Table:
    """An input of integers, such as indices or lengths."""

    name: str
    kernel: str
    position: int
    dtype: DType
    data: bytes

    @property
    def values(self) -> list[int]:
        return list(map(int, np.frombuffer(self.data, self.dtype.name)))

    def patch(self, values: Sequence[int]) -> Patch:
        return Patch(self.kernel, self.position, 0, self.data, np.array(values, self.dtype.name).tobytes())


class LaunchedKernel:
    """One launch of a kernel in a run, with the entry point's source if that can be found."""

    def __init__(self, kernel: KernelRun, launch: Launch, run: Run, project: Project, options: Options) -> None:
        self.run = kernel
        self._call = launch.call
        self._is_tiled_by_host = launch.case is not None
        self.entry = _entry(kernel, run, project, options.extended(launch.defines, launch.include_paths))

    @cached_property
    def names(self) -> list[str]:
        declared = [each.name for each in self.entry[0].parameters] if self.entry else [""] * len(self.run.arguments)
        return [name or f"argument {position + 1}" for position, name in enumerate(declared)]

    def buffer(self, position: int) -> GmBuffer | None:
        return next((each for each in self.run.buffers if each.index == self.run.arguments[position].buffer), None)

    @cached_property
    def scalars(self) -> list[Scalar]:
        """None of an operator's, since they follow from its case."""
        found = []
        for position, argument in enumerate(() if self._is_tiled_by_host else self.run.arguments):
            for path, offset, dtype in self._places(position, argument):
                size = dtype.bits // 8 if dtype else 0
                data = argument.contents[offset : offset + size]
                is_known = dtype and 0 < size == len(data) and (dtype.name in _FLOAT_FORMATS or not dtype.is_float)
                name = self.names[position] + path
                found.append(Scalar(name, self.run.name, position, offset, dtype if is_known else None, data))
        return found

    @cached_property
    def tables(self) -> list[Table]:
        return [table for position in range(len(self.run.arguments)) if (table := self._table(position))]

    def _table(self, position: int) -> Table | None:
        buffer = self.buffer(position)
        dtype = dtype_named(buffer.element_type) if buffer else None
        if buffer is None or dtype is None or not dtype.is_integer or dtype.bits < 8:
            return None
        if not buffer.before or buffer.varied or buffer.digest_before != buffer.digest_after:
            return None
        size = dtype.bytes_for(min(buffer.size, _MOST_TABLE_BYTES) * 8 // dtype.bits)
        return Table(self.names[position], self.run.name, position, dtype, buffer.before[:size]) if size else None

    def _places(self, position: int, argument: PassedArgument) -> list[Place]:
        if dtype := dtype_named(argument.type):
            # A literal is signed even where the parameter is not.
            is_unsigned = dtype.name.startswith("int") and self._is_declared_unsigned(position)
            return [Place("", 0, dtype_named(f"u{dtype.name}") if is_unsigned else dtype)]
        if self.entry is None or not argument.contents:
            return []
        function, unit = self.entry
        structures = Structures(unit.symbols, self._call.structs if self._call else {})
        given = self._call.arguments[position] if self._call else None
        declared = function.parameters[position].type
        if isinstance(given, StructValue):
            return structures.layout(given.struct.rpartition("::")[2]).places
        if (buffer := self.buffer(position)) is None:
            return [] if declared.pointer else structures.layout(declared.name).places
        if (table := self._table(position)) and table.dtype.bits > 8 and buffer.size <= _MOST_RAW_BYTES:
            return _elements(table.dtype, len(table.data))
        # What else the API reads or anything writes is a tensor, and gets other values as a whole.
        is_tensor = buffer.element_type or buffer.digest_before != buffer.digest_after
        return [] if is_tensor else self._pointed_to(position, len(argument.contents), structures)

    def _is_declared_unsigned(self, position: int) -> bool:
        kind = ARITHMETIC.get(self.entry[0].parameters[position].type.name) if self.entry else None
        return kind is not None and kind.name.startswith("uint")

    def _pointed_to(self, position: int, size: int, structures: Structures) -> list[Place]:
        """By a type that is named beside the parameter, or else by any structure of the buffer's size."""
        assert self.entry is not None
        function, unit = self.entry
        lines = [Tokens(line) for line in function.body.block.text.splitlines()]
        beside = [word for line in lines if self.names[position] in line.distinct for word in line]
        for word in (function.parameters[position].type.name, *filter(str.isidentifier, beside)):
            layout = structures.layout(word)
            first = layout.places[0] if layout.places else None
            if first and first.dtype and first.path and (layout.size or 0) <= size:
                return layout.places
            if first and first.dtype and not first.path and first.dtype.bits > 8 and size <= _MOST_RAW_BYTES:
                return _elements(first.dtype, size)
        records = (record.name for outline in unit.symbols.outlines for record in outline.records)
        for word in (*(word for line in lines for word in line if word.isidentifier()), *records):
            layout = structures.layout(word)
            if layout.size and 0 <= size - layout.size < _PADDING_BYTES and all(each.path for each in layout.places):
                return layout.places
        return []


def _elements(dtype: DType, size: int) -> list[Place]:
    step = dtype.bits // 8
    return [Place(f"[{index}]", index * step, dtype) for index in range(size // step)]


def launched_kernels(launch: Launch, run: Run, project: Project, options: Options) -> Iterator[LaunchedKernel]:
    """Leaves out a launch that repeats an earlier one's numbers."""
    seen = set()
    for kernel in run.kernels:
        key = (kernel.name, kernel.cores, *(each.contents for each in kernel.arguments if each.buffer is None))
        if key not in seen:
            seen.add(key)
            yield LaunchedKernel(kernel, launch, run, project, options)


def _entry(kernel: KernelRun, run: Run, project: Project, options: Options) -> tuple[Function, TranslationUnit] | None:
    name = kernel.name.partition("<")[0].rpartition("::")[2].strip("( )")
    for path in sorted(run.files_read):
        with suppress(SourceError):
            is_named = name in tokenized(project, path).distinct
            unit = analyze(project.source(path), project, options) if is_named else None
            for function in unit.functions if unit else ():
                is_alike = function.name == name and len(function.parameters) == len(kernel.arguments)
                if unit and is_alike and "__global__" in unit.symbols.specifiers(function):
                    return function, unit
    return None
