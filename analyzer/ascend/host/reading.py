"""What each of an operator's tiling functions hands to the kernel."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from kernlint.analyzer.ascend.host.assumptions import Assumptions, arms_of
from kernlint.analyzer.ascend.host.files import HostSymbols
from kernlint.analyzer.ascend.host.registrations import DeclaredTensor, Mention, Registration, registered
from kernlint.analyzer.ascend.host.tracing.control import NotReadable
from kernlint.analyzer.ascend.host.tracing.framework import HostTracer
from kernlint.analyzer.ascend.host.tracing.functions import Operand
from kernlint.analyzer.ascend.host.tracing.memory import is_storage
from kernlint.analyzer.ascend.ir.objects import Object
from kernlint.analyzer.ascend.tracing.expressions import scalar
from kernlint.analyzer.ascend.tracing.state import OutOfBudget
from kernlint.analyzer.build.host_sources import HostSources
from kernlint.analyzer.cpp.declarations import Declared, Function, Record
from kernlint.analyzer.cpp.syntax import Expr
from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.analyzer.source import SourceError, Span
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.values import Value, constant, unknown
from kernlint.analyzer.targets import Target

_BUDGET = 100_000
_ROUNDS = 3
"""Of looking for the files that define what the code read so far calls."""


@dataclass(frozen=True, eq=False)
class HostTiling:
    """One way in which the host can succeed. Every launch on `chip` is described by one of an operator's.

    The values are computed from `queries.Query`s. Any other leaf stands for something that was not followed.
    """

    name: str
    """Of the function, and of the registered template that it runs."""
    chip: Target
    tensors: Sequence[DeclaredTensor]
    structure: Record | None = None
    """None if it is not known what the kernel is given."""
    fields: Mapping[str, Value] = field(default_factory=dict)
    """Converted to their types. A nested one is `outer.inner`. Arrays are left out."""
    cores: Value = field(default_factory=unknown)
    key: Value = field(default_factory=unknown)
    checks: Assumptions = field(default_factory=lambda: Assumptions({}))
    """Conditions that hold whenever it succeeds."""
    problem: str = ""
    """Why nothing is known of it, if so."""
    declared_ub: Value = field(default_factory=unknown)
    """In bytes. SIMT threads take their cache from the rest."""


def stores_of(value: Value) -> list[Span]:
    """Where a field, the core count or the key may get its value. Inside a macro, only file and line are right."""
    arms = [value]
    for arm in arms:
        arms += [each for each in arm.args[1:] if arm.op is Opcode.SELECT and each not in arms]
    return [arm.span for arm in arms if arm.op is Opcode.VAR and arm.span]


def tilings_of(folder: Path, stem: str, chip: Target, project: Project, options: Options) -> list[HostTiling]:
    """`folder` holds `op_host`, and `stem` names the kernel's file. Empty if no tiling function is registered."""

    def read() -> list[HostTiling]:
        try:
            return _read(HostSources(folder, project, chip), stem, chip, project, options)
        except SourceError as error:
            return [HostTiling(stem, chip, (), problem=str(error))]

    return project.remembered((HostTiling, folder, stem, chip, repr(options)), read)


def _read(sources: HostSources, stem: str, chip: Target, project: Project, options: Options) -> list[HostTiling]:
    found = registered(sources, project, stem)
    mentions = [*(each.function for each in found.functions), *found.templates]
    units = list(dict.fromkeys(each.path for each in mentions))
    tilings: list[HostTiling] = []
    finished: _Finished = {}
    for _ in range(_ROUNDS if found.functions else 0):
        symbols = HostSymbols(project, units, [*sources.include_paths, *options.include_paths], options)
        reader = _TilingReader(symbols, chip, found.tensors, finished)
        tilings = [tiling for each in found.functions for tiling in reader.read(each, found.templates)]
        definers = sources.definers(sorted(reader.missing), symbols.paths) if reader.missing else {}
        if not (more := [path for paths in definers.values() for path in paths if path not in units]):
            break
        units += dict.fromkeys(more)
    return tilings


_Finished = dict[tuple[Registration, Mention | None], tuple[list[HostTiling], bool]]
"""The readings that lacked no definition, which a later round need not repeat, and whether each used its template."""


class _TilingReader:
    def __init__(
        self, symbols: HostSymbols, chip: Target, tensors: Sequence[DeclaredTensor], finished: _Finished
    ) -> None:
        self._symbols, self._chip, self._tensors, self._finished = symbols, chip, tensors, finished
        self.missing: set[str] = set()

    def read(self, registration: Registration, templates: Sequence[Mention]) -> Iterator[HostTiling]:
        """A function that asks the registry of templates is read once for each."""
        for template in templates if templates else (None,):
            done = self._finished.get((registration, template))
            tilings, uses_template = done or self._read_with(registration, template)
            yield from tilings
            if not uses_template:
                return

    def _read_with(self, registration: Registration, template: Mention | None) -> tuple[list[HostTiling], bool]:
        records = [each for each in self._meant(template) if isinstance(each, Record)] if template else []
        tracer = HostTracer(self._symbols, self._chip, records[0] if len(records) == 1 else None)
        try:
            status, problem = self._run(tracer, registration), ""
        except (NotReadable, OutOfBudget) as error:
            status, problem = unknown(), str(error) or "it is too large to follow"
        self.missing |= tracer.missing
        name = registration.function.spelling
        name += f" with {template.spelling}" if template and tracer.asked_for_template else ""
        tilings = []
        if problem:
            tilings = [HostTiling(name, self._chip, self._tensors, problem=problem)]
        elif not status.const:
            tracer.assume(status, False)
            tilings = list(self._outcomes(tracer, name))
        if not problem and not tracer.missing:
            self._finished[registration, template] = tilings, tracer.asked_for_template
        uses_template = tracer.asked_for_template
        tracer.release()
        return tilings, uses_template

    def _meant(self, mention: Mention) -> list[Declared]:
        *scope, name = mention.spelling.removeprefix("&").removeprefix("::").split("::")
        visible = self._symbols.visible_from(mention.path)
        named = [
            each
            for each in self._symbols.named(name)
            if each.namespace[len(each.namespace) - len(scope) :] == tuple(scope)
        ]
        found = [each for each in named if each.span.path in visible]
        is_defined = any(not isinstance(each, Function) or each.is_definition for each in found)
        return found if is_defined else named

    def _run(self, tracer: HostTracer, registration: Registration) -> Value:
        file = self._symbols.outlines[0].file
        start, status = Expr(file, 0, 0), unknown()
        tracer.begin(start, _BUDGET)
        for mention in filter(None, (registration.parser, registration.function)):
            if mention is registration.function and registration.parser:
                tracer.assume(status, False)
            context = [Operand(tracer.address_of(tracer.context))]
            result = tracer.call_function(start, self._meant(mention), context)
            status = scalar(tracer.read(result, start))
        return status

    def _outcomes(self, tracer: HostTracer, name: str) -> Iterator[HostTiling]:
        """One for each structure that the kernel may be given."""
        data, mark = tracer.assumptions.settled(scalar(tracer.data.value)), len(tracer.trail)
        addresses = dict.fromkeys(arm.const or None for arm in arms_of(data))
        for address in addresses:
            structure = tracer.target_of(constant(address)) if address else None
            if len(addresses) > 1:
                for condition, taken in _only_way(data, address):
                    tracer.assume(condition, taken)
            checks = tracer.assumptions
            given = (scalar(tracer.context.fields[each].value) for each in ("cores", "key", "ub"))
            cores, key, ub = map(checks.settled, given)
            if isinstance(structure, Object) and not _has_one_layout(structure):
                structure = None
            record = structure.type.record if isinstance(structure, Object) else None
            fields = dict(_fields(structure, checks)) if isinstance(structure, Object) else {}
            yield HostTiling(name, self._chip, self._tensors, record, fields, cores, key, checks, declared_ub=ub)
            tracer.undo(mark)


def _only_way(data: Value, address: object) -> Iterator[tuple[Value, bool]]:
    """The outermost choices that must go one way for `data` to be `address`."""
    while (data := data.bare).op is Opcode.SELECT:
        then, otherwise = (any((arm.const or None) == address for arm in arms_of(side)) for side in data.args[1:])
        if then == otherwise:
            return
        yield data.args[0], then
        data = data.args[1 if then else 2]


def _has_one_layout(structure: Object) -> bool:
    """With an `#if` among the members, the kernel's build may place them differently."""
    records = (each.record for each in structure.classes)
    inner = (cell.value for cell in structure.fields.values() if isinstance(cell.value, Object))
    is_conditional = any(each.file.conditionals_in(each.extent.start, each.extent.end) for each in records)
    return not is_conditional and all(map(_has_one_layout, inner))


def _fields(structure: Object, checks: Assumptions, prefix: str = "") -> Iterator[tuple[str, Value]]:
    for name, cell in structure.fields.items():
        if isinstance(cell.value, Object):
            yield from _fields(cell.value, checks, f"{prefix}{name}.")
        elif cell.type.is_arithmetic and not is_storage(cell.value):
            yield prefix + name, checks.settled(scalar(cell.value))
