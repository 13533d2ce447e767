"""Ties the tiling fields that a kernel reads to what its operator's host stores in them.

Only a trace from an entry point shows that a value is a field, and that the kernel has not assigned it. So the entry
points are traced again here, into the classes of every file.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from math import inf
from pathlib import Path
from typing import NamedTuple

from kernlint.analyzer.ascend.host.entry_tracing import EntryTraces, Fields, InstanceTracer, entry_points
from kernlint.analyzer.ascend.host.files import VENDOR_HEADER, HostFile
from kernlint.analyzer.ascend.host.instances import template_arguments
from kernlint.analyzer.ascend.host.queries import DataType, element_type
from kernlint.analyzer.ascend.host.ranges import TilingRanges, cases_of
from kernlint.analyzer.ascend.host.reading import HostTiling, stores_of, tilings_of
from kernlint.analyzer.ascend.host.registrations import DeclaredTensor, registered
from kernlint.analyzer.ascend.ir.events import Event, Loop
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.ir.translation_unit import TranslationUnit
from kernlint.analyzer.ascend.tracing.roots import trace_alone
from kernlint.analyzer.build.chips import served_chips
from kernlint.analyzer.build.folders import host_folder
from kernlint.analyzer.build.host_sources import HostSources
from kernlint.analyzer.build.tiling_structs import ANY_TILING
from kernlint.analyzer.cpp.declarations import Declared, Function
from kernlint.analyzer.cpp.includes import include_closure, lexed
from kernlint.analyzer.cpp.types import Type, is_element_size
from kernlint.analyzer.project import Project
from kernlint.analyzer.source import SourceError, Span
from kernlint.analyzer.symbolic.normal_form import polynomial_of
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.ranges import POSITIVE, Range
from kernlint.analyzer.symbolic.values import Value
from kernlint.analyzer.targets import ASCEND950

_MOST_USEFUL_TRIPS = 1024
_MOST_INSTANCES = 16
_PLAIN_TYPES = frozenset(
    {"float", "half", "bfloat16_t", *(f"{sign}int{8 << n}_t" for sign in ("", "u") for n in range(4))}
)
"""Those that have one name each."""


class StoredField(NamedTuple):
    tiling: HostTiling
    value: Value

    @property
    def stores(self) -> list[Span]:
        return stores_of(self.value)

    @property
    def is_core_count(self) -> bool:
        """Whether it is the number of cores that are launched, unless that overflows."""
        return polynomial_of(self.value) == polynomial_of(self.tiling.cores)

    @property
    def rounds_up(self) -> bool:
        """Whether on every path it is a quotient that rounds up, or such a quotient kept within limits."""
        return _rounds_up(self.value)


def _rounds_up(value: Value) -> bool:
    value, atom = value.bare, polynomial_of(value).atom
    op, sides = atom.op if atom else None, value.args[-2:]
    if op is Opcode.CEIL_DIV:
        return True
    if value.op not in (Opcode.SELECT, Opcode.MIN, Opcode.MAX):
        return False
    # The vendor's `CeilDiv` treats a divisor of 0 and negative numbers apart.
    if op is Opcode.MIN or (value.span is not None and value.span.path == VENDOR_HEADER):
        return any(map(_rounds_up, sides))
    return any(map(_rounds_up, sides)) and all(side.const == 1 or _rounds_up(side) for side in sides)


class LaunchRanges(TilingRanges):
    """Ranges of a kernel's values, in the launches of one tiling with one combination of types."""

    def __init__(
        self, tiling: HostTiling, types: Mapping[DeclaredTensor, DataType], fields: Fields, entry: Declared
    ) -> None:
        super().__init__(tiling, types)
        self._fields, self._entry = fields, entry
        self._arguments, named = template_arguments(entry, TilingRanges(tiling, types))
        self._types = {f"DTYPE_{tensor.name.upper()}": kind for tensor, kind in types.items()} | named
        self._sizes = {f"sizeof({name})": kind.size for name, kind in self._types.items()}

    def of(self, value: Value) -> Range:
        if (stored := stored_in(self.tiling, self._fields, value)) is not None:
            return self.of(stored)
        if value.op is Opcode.SYMBOL and is_element_size(value):
            size = self._sizes.get(value.name)
            return Range(size, size) if size else POSITIVE
        if value.op is Opcode.SYMBOL and value.const is None and (known := self._symbol(value.name)):
            return known
        if value.op is Opcode.CALL and value.name == "TILING_KEY_IS" and len(value.args) == 1:
            both = self.of(self.tiling.key).intersection(self.of(value.args[0]))
            return Range(0, int(both.low <= both.high))
        return super().of(value)

    def _symbol(self, name: str) -> Range | None:
        if not name.startswith("is_same<"):
            return self._arguments.get(name)
        sides = [element_type(self._types[each]) if each in self._types else each for each in name[8:-1].split(", ")]
        is_same = int(sides[0] == sides[-1])
        return Range(is_same, is_same) if len(sides) == 2 and _PLAIN_TYPES.issuperset(sides) else None

    def may_have(self, types: Mapping[str, str]) -> bool:
        return all(element_type(self._types[name]) == kind for name, kind in types.items() if name in self._types)

    def is_declared(self, value: Value) -> bool:
        return value in self._limits

    def may_reach(self, event: Event) -> bool:
        return all(self.truth(arm.condition) is not (not arm.taken) for arm in event.guards)


@dataclass
class LaunchedKernel:
    """An entry point's whole trace, with what the host can hand it."""

    kernel: Kernel
    fields: Fields
    user: TranslationUnit
    """The file that is asked about, whose folder may narrow down the chips."""
    types: Mapping[str, str] = field(default_factory=dict)
    """What the trace takes some macros and template parameters for."""
    ignores_direct_launches: bool = False
    """A file that launches its kernel may pass other data than the host makes. Then nothing here is a proof."""
    shared: Kernel | None = None
    """The same trace, as every file that asks has it. It keeps the answers that need no look at the project."""

    @cached_property
    def tilings(self) -> list[HostTiling]:
        """Together they describe every launch. Empty if that cannot be said. Only this reads the host's code."""
        return _tilings(self.kernel.unit, self.kernel.name, self.user, self.ignores_direct_launches)

    @cached_property
    def cases(self) -> list[LaunchRanges]:
        cases = (case for each in self.tilings for case in cases_of(each))
        found = [LaunchRanges(case.tiling, case.types, self.fields, self.kernel.subject) for case in cases]
        return [each for each in found if each.may_have(self.types)] or found

    def types_of(self, kind: Type, event: Event) -> set[str]:
        """What a `DTYPE_X` stands for, in the launches that may reach an event. Empty if that is not known."""
        if not kind.name.startswith("DTYPE_") or not self.tensors:
            return set()
        rows = [case.types for case in self.cases if case.may_reach(event)] if self.fields else []
        for tensor in (each for each in self.tensors if f"DTYPE_{each.name.upper()}" == kind.name):
            found = [row[tensor] for row in rows] if rows and all(tensor in row for row in rows) else tensor.types
            return {element_type(each) for each in found}
        return set()

    def by_type(self, effort: int) -> list[LaunchedKernel]:
        """A trace for each combination of types that the operator may be compiled with, or else only this one."""
        unit, entry = self.kernel.unit, self.kernel.subject
        assert isinstance(entry, Function)
        # A type among the template's arguments is one that the definition declares for some tensor.
        declared = sorted({element_type(kind) for each in self.tensors for kind in each.types})
        parameters = [each.name for each in entry.template if each.type is None]
        given = [dict(zip(parameters, each, strict=True)) for each in product(declared, repeat=len(parameters))]
        rows = [macros | each for macros in self.declared_types() for each in given]
        if not rows or len(rows) > _MOST_INSTANCES:
            return [self]
        found = []
        for row in rows:
            tracer = InstanceTracer(unit.symbols, entry, effort, row)
            kernel = Kernel(unit, *trace_alone(tracer, entry))
            found.append(LaunchedKernel(kernel, {} if tracer.is_reinterpreted else tracer.fields, self.user, row))
        return found

    def declared_types(self) -> list[dict[str, str]]:
        """What each `DTYPE_X` stands for, in every combination that the operator is compiled with."""
        typed = {f"DTYPE_{each.name.upper()}": each.types for each in self.tensors if each.types}
        rows = zip(*typed.values(), strict=True) if len(set(map(len, typed.values()))) == 1 else ()
        return [dict(zip(typed, map(element_type, row), strict=True)) for row in dict.fromkeys(rows)]

    @cached_property
    def tensors(self) -> list[DeclaredTensor]:
        host, unit = host_folder(self.kernel.unit.source.path), self.kernel.unit
        sources = HostSources(host.parent, unit.project, unit.target or ASCEND950) if host else None
        return registered(sources, unit.project, self.kernel.name).tensors if sources else []

    def most_trips(self, loop: Loop) -> int | None:
        """The most passes that the host lets a loop make, if its type is not the only limit."""
        if loop.trips is None or self.fields.keys().isdisjoint(loop.trips.walk()):
            return None
        most = max((case.of(loop.trips).high for case in self.cases if case.may_reach(loop)), default=inf)
        return int(most) if most < _MOST_USEFUL_TRIPS else None

    def stored(self, value: Value) -> list[StoredField]:
        """For each tiling, what it stores in the field that a value is. Empty unless all tilings store it."""
        # A kernel that reads several structures has tilings that lack the field, and a host that is slow to read.
        if value not in self.fields or len({kind.name for kind, _ in self.fields.values()}) > 1:
            return []
        found = [StoredField(each, held) for each in self.tilings if (held := stored_in(each, self.fields, value))]
        return found if len(found) == len(self.tilings) else []


def stored_in(tiling: HostTiling, fields: Fields, value: Value) -> Value | None:
    """What the host stores in the field that a value is. None if it is no field, or is read from another structure."""
    if value not in fields or (record := tiling.structure) is None:
        return None
    kind, name = fields[value]
    if kind.record is not None:
        is_same = (kind.record.span.path, kind.record.span.start) == (record.span.path, record.span.start)
    else:
        is_generated = isinstance(record.file, HostFile) and record.name in record.file.generated
        is_same = is_generated and kind.name in (ANY_TILING, record.name)
    stored = tiling.fields.get(name) if is_same else None
    return stored if stored is not None and value.type in (stored.type, None) else None


def _tilings(
    unit: TranslationUnit, entry: str, user: TranslationUnit, ignores_direct: bool = False
) -> list[HostTiling]:
    host = host_folder(unit.source.path)
    chips = served_chips(unit.source.path, user.source.path, unit.project, unit.options.target)
    # The framework launches one entry point of a file. Who fills the data of another is not known.
    is_other = len({each.name for each in entry_points(unit)}) > 1 and entry != unit.source.path.stem
    if host is None or is_other or (not ignores_direct and launches_directly(unit.project, unit.source.path)):
        return []
    found = [tilings_of(host.parent, entry, chip, unit.project, unit.options) for chip in chips]
    # Many hosts leave the data unset for an empty input, and launch no core.
    launching = (tiling for each in found for tiling in each if tiling.structure or not tiling.cores.is_exactly(0))
    return list(launching) if all(found) else []


def launches_of(unit: TranslationUnit) -> list[LaunchedKernel]:
    """The entry points of a file's own operator that include the file, or stand in it."""
    return list(each_launch_of(unit))


def each_launch_of(unit: TranslationUnit) -> Iterator[LaunchedKernel]:
    """Those of `launches_of`, traced only as they are asked for."""
    return (launched for each in _with_includers(unit) for launched in _traced_once(each, unit))


def _traced_once(unit: TranslationUnit, user: TranslationUnit) -> list[LaunchedKernel]:
    """An operator's headers share its entry points, and those have the longest traces."""
    if unit is user:
        traces = EntryTraces(unit)
        unit.releases.append(traces.release)
    else:
        traces = unit.project.remembered((EntryTraces, unit.source.path, repr(unit.options)), lambda: EntryTraces(unit))
    return [
        LaunchedKernel(replace(kernel, unit=unit), fields, user, shared=kernel) for kernel, fields in traces.kernels
    ]


def tilings_for(unit: TranslationUnit) -> set[HostTiling]:
    """Those of `launches_of`, without the cost of tracing the entry points."""
    entries = ((each, entry.name) for each in _with_includers(unit) for entry in entry_points(each))
    return {tiling for each, name in entries for tiling in _tilings(each, name, unit)}


def _with_includers(unit: TranslationUnit) -> list[TranslationUnit]:
    project, host, own = unit.project, host_folder(unit.source.path), unit.source.path
    files = project.files_under(host.with_name("op_kernel")) if host else ()
    paths = (path for path in files if path.name.endswith((".cpp", ".cc")) and path != own)
    try:
        users = (path for path in paths if own in include_closure(project, path, unit.options.include_paths))
        return [unit, *(TranslationUnit(project.source(path), project, unit.options) for path in users)]
    except SourceError:
        return []  # Linting that file reports it.


def launched_kernels(unit: TranslationUnit, user: TranslationUnit, effort: int = 1) -> Iterator[LaunchedKernel]:
    """One for each entry point that `unit` defines. A trace may grow `effort` times as long as one for linting."""
    return (LaunchedKernel(kernel, fields, user) for kernel, fields in EntryTraces(unit, effort).kernels)


def launches_directly(project: Project, path: Path) -> bool:
    """Whether a file starts a kernel itself, with data that no tiling function made."""
    code = lexed(project, path).code
    return b"<<<" in code or b"ICPU_RUN_KF" in code or b"ACLRT_LAUNCH_KERNEL" in code
