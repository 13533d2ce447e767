"""An operator's own host code, compiled against the stand-ins and run in the confined child."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from threading import Event

from kernlint.analyzer.build.host_sources import HostSources
from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.analyzer.targets import CHIP_NAMES, Target, chip_named
from kernlint.launches.cases import Case
from kernlint.launches.hosts import Answer
from kernlint.simulator.building.host_link import Linked
from kernlint.simulator.building.host_objects import HostCompiler
from kernlint.simulator.building.store import cached, digest
from kernlint.simulator.confine import MIB, Ending, Limits, run_confined, scratch_folder
from kernlint.simulator.operators.host_build import HostBuild
from kernlint.simulator.operators.host_cases import read_answer, write_case
from kernlint.simulator.operators.host_definition import Json, read_definition
from kernlint.simulator.results import SimulationError, Status
from kernlint.simulator.run_cache import RunCache

_LIMITS = Limits(file_bytes=256 * MIB)
_DESCRIBING_LIMITS = replace(_LIMITS, seconds=30)
_STATUS_OF = {Ending.TIMEOUT: Status.TIMEOUT, Ending.MEMORY: Status.MEMORY, Ending.CANCELLED: Status.CANCELLED}


def build_host(
    folder: Path,
    project: Project,
    options: Options,
    chip: str,
    cancel: Event | None = None,
    notify: Callable[[str], None] = lambda _: None,
    name: str = "",
    cache: RunCache | None = None,
) -> BuiltHost:
    """`folder` holds `op_host`. If that defines several operators, `name` or else the folder's own name picks one.

    Raises `SimulationError`.
    """
    target = chip_named(chip)
    if target is None:
        raise SimulationError(Status.NOT_SIMULATED, f"the chip `{chip}` is not simulated; choose from {CHIP_NAMES}")
    sources = HostSources(folder, project, target)
    build = HostBuild(HostCompiler(project, options, sources.include_paths, cancel, notify), sources)
    for path in sources.own():
        build.add(path)
    return BuiltHost(build, target, options.cores or target.cores, name or folder.name, cache)


class BuiltHost:
    """A `Host`."""

    def __init__(self, build: HostBuild, chip: Target, cores: int, name: str, cache: RunCache | None = None) -> None:
        self._cache = cache
        self.build = build
        self.chip = chip
        self.cores = cores
        self._linked = build.link("answering")
        self.identity = digest(self._linked.folder.name, repr((chip, cores)), name)
        """Changes whenever an answer could."""
        self.sources = list({each.path: each for unit in build.units.values() for each in unit.sources}.values())
        self.notes = [f"{path.name} was left out: {error}" for path, error in build.left_out.items()]
        description = self._describe()
        operator = self._choose(description["operators"], name)
        self.definition = read_definition(description, operator, chip)
        self._shape_leaders = {} if operator["infers"] else _shape_leaders(operator)

    def answer(self, cases: Sequence[Case], *, infer: bool = True, explore: bool = False) -> list[Answer]:
        leaders = self._shape_leaders if infer else {}
        cases = [_with_followed_shapes(case, leaders) for case in cases]
        lines = "".join(write_case(case, self.definition) for case in cases)
        switches = (str(int(each)) for each in (infer, explore))
        arguments = ["answer", self.definition.name, str(self._linked.functions), "input", *switches]
        results = self._results(arguments, lines) if cases else []
        if len(results) != len(cases):
            raise SimulationError(Status.CRASH, f"the host code gave {len(results)} answers to {len(cases)} cases")
        answers = [read_answer(result, case, self.definition) for result, case in zip(results, cases, strict=True)]
        return [_with_inferred(answer, case, leaders) for answer, case in zip(answers, cases, strict=True)]

    def _results(self, arguments: Sequence[str], lines: str) -> list[Json]:
        def run() -> list[Json]:
            return self.run(self._linked, arguments, lines)

        def is_repeatable(results: list[Json]) -> bool:
            # A failure may be a time-out, and a full disk cuts the results short.
            return len(results) == lines.count("\n") and not any("failure" in result for result in results)

        if self._cache is None:
            return run()
        name = f"answers-{digest(self.identity, *arguments, lines)}"
        return self._cache.fetch(name, run, is_repeatable, self.build.compiler.cancel)

    def run(self, linked: Linked, arguments: Sequence[str], text: str = "", limits: Limits = _LIMITS) -> list[Json]:
        """The lines of JSON that a host program writes, given `text` in the file `input`."""
        environment = {
            "KERNLINT_CHIP": self.chip.name,
            "KERNLINT_CORES": str(self.cores),
            "KERNLINT_HOST_UB_BYTES": str(self.chip.host_ub_bytes),
        }
        with scratch_folder() as scratch:
            (scratch / "input").write_text(text, encoding="utf-8")
            (scratch / "results").touch()
            command: list[str | Path] = [linked.program, *arguments]
            outcome = run_confined(command, scratch, env=environment, limits=limits, cancel=self.build.compiler.cancel)
            if outcome.exit_code != 0:
                said = "".join(f": {line}" for line in outcome.stderr.strip().splitlines()[-1:])
                status = _STATUS_OF.get(outcome.ending, Status.CRASH)
                raise SimulationError(status, f"the host code {outcome.reason}{said}", outcome.stderr)
            return [
                json.loads(line.decode(errors="replace")) for line in (scratch / "results").read_bytes().splitlines()
            ]

    def _describe(self) -> Json:
        def make(scratch: Path) -> Path:
            (result,) = self.run(self._linked, ["describe"], limits=_DESCRIBING_LIMITS)
            (scratch / "description").write_text(json.dumps(result["description"]))
            return scratch / "description"

        description: Json = json.loads(
            cached(f"host-{self.identity}.json", make, self.build.compiler.cancel).read_text()
        )
        return description

    def _choose(self, operators: Sequence[Json], name: str) -> Json:
        named = [each for each in operators if each["name"].lower() == name.replace("_", "").lower()]
        operator = next(iter(named or operators), None)
        if operator is not None and operator["hasTiling"]:
            return operator
        for path, error in self.build.left_out.items():
            if "infer" not in path.name:
                raise error
        problem = f"no tiling function for {operator['name']} on {self.chip.name}" if operator else "no `OP_ADD`"
        raise SimulationError(Status.BUILD_ERROR, f"op_host has {problem}")


def _shape_leaders(operator: Json) -> dict[str, str]:
    """The outputs that `Follow` gives the shape of an input, which is all the inference that some operators have."""
    return {output["name"]: output["shapeOf"] for output in operator["outputs"] if "shapeOf" in output}


def _with_followed_shapes(case: Case, leaders: dict[str, str]) -> Case:
    followed = {
        name: tuple(replace(tensor, shape=case.inputs[leader][0].shape) for tensor in case.outputs.get(name, ()))
        for name, leader in leaders.items()
        if case.inputs.get(leader)
    }
    return replace(case, outputs={**case.outputs, **followed}) if followed else case


def _with_inferred(answer: Answer, case: Case, leaders: dict[str, str]) -> Answer:
    if not leaders:
        return answer
    inferred = {name: tuple(tensor.shape for tensor in case.outputs.get(name, ())) for name in leaders}
    return replace(answer, inferred=inferred, shapes_read=answer.shapes_read | set(leaders.values()))
