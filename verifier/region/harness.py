"""Builds one program from the versions of a region, and runs the original against any one of the others."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Lock
from zlib import crc32

from kernlint.analyzer.ascend.analyses.instances import Instantiation
from kernlint.analyzer.ascend.ir.objects import Held, Ref
from kernlint.analyzer.source import Source
from kernlint.analyzer.symbolic.evaluation import Evaluation
from kernlint.analyzer.symbolic.values import Value
from kernlint.analyzer.targets import ASCEND950
from kernlint.launches.model import Launch, Origin
from kernlint.launches.values import VariedInputs
from kernlint.simulator.building.mirror import quoted
from kernlint.simulator.results import Fault, KernelRun, Run, Status
from kernlint.simulator.run import run_launch
from kernlint.simulator.settings import RunSettings
from kernlint.verifier.region.errors import HarnessError
from kernlint.verifier.region.layout import Footprint, RegionLayout, signed_offset, usual
from kernlint.verifier.region.shapes import RegionShape
from kernlint.verifier.region.standalone import RegionVersion

MAX_INSTANCES = 8

_RUNTIME = Path(__file__).with_name("harness.h")


@dataclass(frozen=True)
class CaseResult:
    """One shape with one set of values, in both versions."""

    shape: RegionShape
    values: VariedInputs
    passes: int
    informative: bool
    difference: str
    small: bool
    """Whether the differences are no more than rounding might make."""
    cycles: tuple[float, float]
    loads: tuple[int, int]

    @property
    def inputs(self) -> str:
        sizes = ", ".join(f"{name} = {size}" for name, size in sorted(self.shape.setting.items()))
        return f"{self.values}{' and ' if sizes else ''}{sizes}"


@dataclass(frozen=True)
class HarnessComparison:
    instance: Instantiation
    outcomes: Sequence[CaseResult]
    old_faults: Sequence[Fault]
    new_faults: Sequence[Fault]
    rewritten: KernelRun | None
    failure: str = ""
    """Why the rewritten version did not run to the end."""


class Harness:
    """`versions[0]` is the original. With `accumulator`, the versions are probed where that loop ends."""

    def __init__(
        self,
        versions: Sequence[RegionVersion],
        instances: Sequence[Instantiation],
        *,
        accumulator: str = "",
        reorders: bool = False,
        renamed: Mapping[str, str] | None = None,
    ) -> None:
        self.versions = versions
        self.instances = dict(enumerate(instances))
        self.shapes: dict[int, list[RegionShape]] = {}
        self.unbuilt: dict[int, str] = {}
        """The versions that do not compile, though the original does."""
        self._accumulator = accumulator
        self._reorders = reorders
        self._renamed = renamed or {}
        self._layouts: dict[tuple[int, int], RegionLayout] = {}
        self._text = ""
        self._quoted: dict[Path, Source] = {}
        self._lock = Lock()

    def layout(self, version: int, number: int) -> RegionLayout:
        with self._lock:
            if (version, number) not in self._layouts:
                traced = self.versions[version].traced(self.instances[number].arguments)
                self._layouts[version, number] = RegionLayout(traced, self._renamed if version else {})
            return self._layouts[version, number]

    def build(self, settings: RunSettings) -> None:
        """Leaves out the template arguments that the original does not compile with, and then broken versions."""
        while True:
            self._text = self._program()
            run = self._run((), settings)
            if run.status is Status.OK:
                return
            if run.depends_on_machine:
                raise HarnessError(run.reason, cacheable=False)
            wrong = {int(number) for number in re.findall(r"/kl_version0-(\d+)", run.stderr)}
            blamed = {int(number) for number in re.findall(r"(?:kl_|/)version(\d+)", run.stderr)} - self.unbuilt.keys()
            if wrong and wrong < self.instances.keys():
                self.instances = {number: each for number, each in self.instances.items() if number not in wrong}
            elif blamed and 0 not in blamed and max(blamed) < len(self.versions):
                self.unbuilt |= dict.fromkeys(blamed, run.reason)
            else:
                raise HarnessError(f"the region does not build on its own: {run.reason}")

    def _program(self) -> str:
        arguments = {number: instance.arguments for number, instance in self.instances.items()}
        includes = sorted(self.versions[0].excerpt.toolkit_includes())
        parts = [_RUNTIME.read_text(), *(f'#include "{name}"\n' for name in includes)]
        entries: list[str] = []
        for index, version in enumerate(self.versions):
            namespace = f"kl_version{index}"
            parts.append("" if index in self.unbuilt else self._relabelled(version.text(namespace, arguments), index))
            entries += ("nullptr" if index in self.unbuilt else version.entry(namespace, n) for n in arguments)
        parts.append(
            f"const kl::region::Version kl_versions[] = {{{', '.join(entries)}}};\n"
            "int main(int argc, char** argv) { return argc > 1 ? kl::region::Main(kl_versions, argc, argv) : 0; }\n"
        )
        return "".join(parts)

    def path_in(self, version: int, source: Source) -> Path:
        """A changed file goes by a path of its own, so that its lines are told from the original's."""
        original = self.versions[0].unit.project
        unchanged = original.exists(source.path) and original.source(source.path).data == source.data
        return source.path if unchanged else source.path.parent / f"version{version}" / source.path.name

    def _relabelled(self, text: str, version: int) -> str:
        for source in self.versions[version].excerpt.sources:
            path = self.path_in(version, source)
            self._quoted[path] = Source(path, source.data)
            text = text.replace(os.fsdecode(quoted(source.path)), os.fsdecode(quoted(path)))
        return text

    def _run(self, args: Sequence[str], settings: RunSettings) -> Run:
        unit = self.versions[0].unit
        place = unit.source.path.with_name("region-harness.cpp")
        launch = Launch(
            "region harness", Origin.HARNESS, place, self._text, tuple(args), quoted=tuple(self._quoted.values())
        )
        return run_launch(launch, unit.project, unit.options, replace(settings, target=ASCEND950))

    def compare(
        self, version: int, number: int, value_sets: Sequence[VariedInputs], settings: RunSettings
    ) -> HarnessComparison:
        layouts = (self.layout(0, number), self.layout(version, number))
        cases: list[tuple[RegionShape, VariedInputs, Footprint]] = []
        for shape in self.shapes[number]:
            footprint = layouts[0].footprint(shape.setting)
            cases += ((shape, values, footprint) for values in value_sets)
        column = list(self.instances).index(number)
        chosen = (column, version * len(self.instances) + column, int(bool(self._accumulator)), int(self._reorders))
        run = self._run([*map(str, chosen), *(_encoded(layouts, *case) for case in cases)], settings)
        if run.depends_on_machine:
            raise HarnessError(run.reason, cacheable=False)
        instance = self.instances[number]
        old, new = ([fault for fault in run.faults if fault.kernel_index == side] for side in (0, 1))
        lines = [line.split(" ", 4) for line in run.stdout.splitlines() if line.startswith("case ")]
        if run.status is not Status.OK or len(lines) != len(cases):
            if not run.kernels or not run.kernels[0].complete or run.status is Status.NOT_SIMULATED:
                raise HarnessError(run.reason or "the original did not run to its end")
            return HarnessComparison(instance, (), old, new, None, run.reason or "it did not run to its end")
        costs = [_costs(kernel, len(cases)) for kernel in run.kernels]
        outcomes = []
        for index, ((shape, values, footprint), (_, passes, informative, small, text)) in enumerate(
            zip(cases, lines, strict=True)
        ):
            (before, loaded), (after, loads) = costs[0][index], costs[1][index]
            difference = self._described(text, footprint)
            # What the probe counted beats what the model expected.
            shape = replace(shape, trips=int(passes)) if self._accumulator else shape
            outcomes.append(
                CaseResult(
                    shape,
                    values,
                    int(passes),
                    informative == "1",
                    difference,
                    small == "1",
                    (before, after),
                    (loaded, loads),
                )
            )
        return HarnessComparison(instance, outcomes, old, new, run.kernels[1])

    def _described(self, text: str, footprint: Footprint) -> str:
        if not text.strip():
            return ""
        what, index, before, after = text.split()
        if what == "results":
            return "the loop is not reached equally often"
        if what == "lane":
            register = f"`{self._accumulator}`" if self._accumulator else "a register that is handed back"
            return f"lane {index} of {register} is {after}, not {before}"
        name, (start, _, origin) = list(footprint.place().items())[int(what.removeprefix("buffer"))]
        return f"the element at byte {int(index) + start - origin} of `{name}` is {after}, not {before}"


def _costs(kernel: KernelRun, count: int) -> list[tuple[float, int]]:
    """Each case's cycles and loads."""
    costs = [(0.0, 0)] * count
    for function in kernel.timing.vector_functions if kernel.timing else ():
        if function.call.path.name == "case":
            loads = sum(number for name, number in function.instructions.items() if name.startswith("load"))
            costs[function.call.line - 1] = (function.cycles, loads)
    return costs


def _encoded(layouts: Sequence[RegionLayout], shape: RegionShape, values: VariedInputs, footprint: Footprint) -> str:
    """A case, as `Parse` in harness.h reads it."""
    placed, setting = footprint.place(), shape.setting
    counted = layouts[0].names_in(*(loop.trips for loop in layouts[0].loops))
    indexed = layouts[0].names_in(*(access.offset for access in layouts[0].accesses))
    numbers: list[float] = [values.seed, values.low, values.high, values.step, max(footprint.bytes, 32), len(placed)]
    for name, (start, size, _) in placed.items():
        key = f"{name}[]"
        high = setting.get(key, usual(key)) if key in (*counted, *indexed) else -1
        numbers += (start, size, high if key in counted else 0, high)
    for layout in layouts:
        evaluate, inputs = layout.evaluation(setting), layout.traced.inputs
        numbers += (len(inputs), *(number for held in inputs for number in _input(held, layout, evaluate, placed)))
    return " ".join(map(str, numbers))


def _input(
    held: Held, layout: RegionLayout, evaluate: Evaluation, placed: Mapping[str, tuple[int, int, int]]
) -> tuple[float, int]:
    """A scalar, a pointer with its buffer's number, or the seed of a register."""
    if isinstance(held, Value):
        value = evaluate(held) or 0
        return signed_offset(value) if isinstance(value, int) else value, 0
    if not isinstance(held, Ref):
        return crc32(layout.original_name(held.name).encode()) % 1000, 0
    if (name := layout.buffer(held)) not in placed:
        raise HarnessError(f"the changed code uses a buffer, `{name}`, that the original does not")
    return placed[name][2] + signed_offset(evaluate(held.offset) or 0), list(placed).index(name)
