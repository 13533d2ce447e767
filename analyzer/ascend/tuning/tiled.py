"""A kernel together with the host that launches it: its tiles, its cores, and which value comes from which."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import inf, prod

from kernlint.analyzer.ascend.api import OpKind
from kernlint.analyzer.ascend.host.entry_tracing import Fields
from kernlint.analyzer.ascend.host.launched import LaunchedKernel, launches_of, stored_in
from kernlint.analyzer.ascend.host.ranges import cases_of
from kernlint.analyzer.ascend.host.reading import HostTiling
from kernlint.analyzer.ascend.ir.buffers import Allocation
from kernlint.analyzer.ascend.ir.events import Call, Loop, Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.ir.objects import Object, Ref
from kernlint.analyzer.ascend.ir.translation_unit import TranslationUnit
from kernlint.analyzer.ascend.tuning.chip_ranges import ChipRanges, is_core_count
from kernlint.analyzer.ascend.tuning.programs import only_launch
from kernlint.analyzer.build.folders import host_folder
from kernlint.analyzer.project import Project
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.values import Carried, Value
from kernlint.analyzer.targets import ASCEND950

_LISTS = ("params", "array")


@dataclass(eq=False)
class Tiled:
    """A program's `tiling` has only its core count, since its arguments are in the trace."""

    kernel: Kernel
    tiling: HostTiling
    fields: Fields
    callers: Sequence[Call] = ()
    """In a program, the calls from the launch back to `main()`."""

    @property
    def project(self) -> Project:
        return self.kernel.unit.project

    @cached_property
    def cases(self) -> list[ChipRanges]:
        return [ChipRanges(self.tiling, each.types, self.fields, self.kernel.subject) for each in cases_of(self.tiling)]

    @cached_property
    def tiles(self) -> list[Op]:
        """The copies that move on through GM with the passes of a loop."""
        copies = ((op, op.copy.gm.offset) for op in self.kernel.ops(OpKind.LOAD, OpKind.STORE) if op.copy)
        return [op for op, offset in copies if any(each.changes(offset) for each in op.loops)]

    def allocations_of(self, ref: Ref) -> list[Allocation]:
        owners = {each.owner for each in ref.memory.candidates}
        return [each for each in self.kernel.allocations if each.buffer in owners]

    def tile_bytes(self, case: ChipRanges) -> float:
        """The most that one of the `tiles` can move. 0 if none is reached."""

        def most(op: Op) -> float:
            assert op.copy is not None
            room = max((case.of(each.size).high for each in self.allocations_of(op.copy.ub)), default=inf)
            return min(room, max(1, case.of(op.copy.rows).high) * case.of(op.copy.row_bytes).high)

        return max((most(op) for op in self.tiles if case.may_reach(op)), default=0)

    def passes(self, case: ChipRanges) -> float:
        """The most tiles that one copy can move on a core."""

        def trips(loop: Loop) -> float:
            return inf if loop.trips is None else max(1, case.of(loop.trips).high)

        return max((prod(map(trips, op.loops)) for op in self.tiles if case.may_reach(op)), default=0)

    @property
    def most_cores(self) -> float:
        return max(case.of(self.tiling.cores).high for case in self.cases)

    def sources(self, value: Value) -> Sequence[Value]:
        """What a number is computed from, on through the host. An address and a condition only choose a number."""
        if (stored := stored_in(self.tiling, self.fields, value)) is not None:
            return (stored,)
        if is_core_count(value):
            return (self.tiling.cores,)
        if isinstance(value, Carried):
            return (*value.args, value.iteration, *filter(None, [value.step or self._following.get(value)]))
        return () if value.op is Opcode.LOAD else value.args[value.op is Opcode.SELECT :]

    def origins(self, values: Iterable[Value], *, with_conditions: bool = False) -> list[Value]:
        """Some values and all their sources."""
        found = list(dict.fromkeys(values))
        seen = set(found)
        for value in found:
            for source in (*self.sources(value), *(value.args if with_conditions else ())):
                if source not in seen:
                    seen.add(source)
                    found.append(source)
        return found

    def results(self, values: Iterable[Value]) -> set[Value]:
        """Some values and all that have them among their origins."""
        found = set(values)
        pending = list(found)
        while pending:
            fresh = [each for each in self.users[pending.pop()] if each not in found]
            found.update(fresh)
            pending += fresh
        return found

    @cached_property
    def values(self) -> list[Value]:
        """All that decide what the kernel does."""
        kernel = self.kernel
        roots = [self.tiling.cores, self.tiling.key, *(each for op in kernel.ops() for each in numbers_of(op))]
        roots += (each.condition for each in kernel.branches)
        roots += (value for loop in kernel.loops for value in (loop.condition, loop.trips) if value)
        return self.origins(roots, with_conditions=True)

    @cached_property
    def users(self) -> dict[Value, list[Value]]:
        found: dict[Value, list[Value]] = defaultdict(list)
        for value in self.values:
            for source in self.sources(value):
                found[source].append(value)
        return found

    @cached_property
    def _following(self) -> dict[Carried, Value]:
        return {carried: value for loop in self.kernel.loops for carried, value in loop.following.items()}


def scalars_of(op: Op) -> Iterator[Value]:
    """Its arguments that are numbers, and the members of those that are structures of parameters."""
    if op.copy is not None:
        yield from (op.copy.rows, op.copy.row_bytes, op.copy.gm_gap, op.copy.ub_gap)
    for arg in op.args:
        held = [cell.value for cell in arg.fields.values()] if isinstance(arg, Object) and arg.kind in _LISTS else [arg]
        yield from (each for each in held if isinstance(each, Value))


def numbers_of(op: Op) -> Iterator[Value]:
    yield from scalars_of(op)
    yield from (each.offset for each in (*op.reads, *op.writes, *op.args) if isinstance(each, Ref))


def hosted(launches: Iterable[LaunchedKernel]) -> list[Tiled]:
    """Empty unless each of them is traced to its end and has a host that could be read."""
    found = []
    for each in launches:
        tilings = each.tilings if each.kernel.complete and each.fields else []
        if not tilings or any(tiling.structure is None for tiling in tilings):
            return []
        found += [Tiled(each.kernel, tiling, each.fields) for tiling in tilings]
    return [each for each in found if each.cases]


def tiled_kernels(unit: TranslationUnit) -> list[Tiled]:
    """The launches of a file's code by its operator's host, or by its own `main()`."""
    if b"<<<" not in unit.file.code:
        return hosted(launches_of(unit)) if host_folder(unit.source.path) else []
    if (launch := only_launch(unit)) is None:
        return []
    kernel, cores, callers = launch
    return [Tiled(kernel, HostTiling("main", chip, (), cores=cores), {}, callers) for chip in unit.chips or [ASCEND950]]
