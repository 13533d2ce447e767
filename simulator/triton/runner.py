"""Runs the kernels of one Python file through their launchers, in the confined worker."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property
from importlib import metadata
from itertools import count
from pathlib import Path
from typing import Any

from kernlint.analyzer.dependencies import depend_on
from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.analyzer.targets import declared_target
from kernlint.analyzer.triton.model import TritonFile
from kernlint.launches.model import Origin
from kernlint.launches.triton import sweep
from kernlint.launches.triton.cases import LauncherCase
from kernlint.launches.triton.launchers import FileLaunchers
from kernlint.launches.triton.requests import starting_cases
from kernlint.launches.triton.search import Found
from kernlint.simulator.confine import DEFAULT_LIMITS, Limits
from kernlint.simulator.triton.outcomes import Ending, Outcome, RunOptions
from kernlint.simulator.triton.worker import Job, WorkerFailure, perform

_SUPPORTED = ((3, 4), (3, 9))
_PLAIN_RUN = RunOptions()
_views = count()


@cache
def _version(package: str) -> tuple[int, ...] | None:
    try:
        return tuple(int(part) for part in metadata.version(package).split(".")[:2])
    except (metadata.PackageNotFoundError, ValueError):
        return None


def missing_library() -> str:
    """Why no launcher can run here, if none can."""
    if missing := [name for name in ("Triton", "torch") if _version(name.lower()) is None]:
        return f"running a launcher needs {' and '.join(missing)}: pip install torch 'triton>=3.4,<3.10'"
    if not _SUPPORTED[0] <= (version := _version("triton") or ()) <= _SUPPORTED[1]:
        return f"Triton {'.'.join(map(str, version))} is installed, and kernlint runs on 3.4 to 3.9"
    return ""


class TritonRunner:
    """`project`'s overlay hides the disk. Raises `SourceError` for a file that cannot be read or parsed."""

    def __init__(self, path: Path, project: Project, options: Options, limits: Limits = DEFAULT_LIMITS) -> None:
        self.path, self.project, self.options, self._limits = path, project, options, limits
        source = project.source(path)
        self._file = TritonFile(source, project, replace(options, target=declared_target(source) or options.target))
        self._spent = [0.0]

    def changed(self, project: Project) -> TritonRunner:
        """For another version of the files, with the same cases and the same account of CPU time."""
        other = copy.copy(self)
        other.project = project
        return other

    @property
    def cpu_seconds(self) -> float:
        return self._spent[0]

    @property
    def triton_version(self) -> str:
        return metadata.version("triton")

    @property
    def has_block_pointers(self) -> bool:
        return (_version("triton") or ()) < (3, 9)

    @cached_property
    def launchers(self) -> FileLaunchers:
        return FileLaunchers(self._file)

    def cases(self, kernel: str | None = None, *, name: str | None = None, seconds: float = 10) -> Found:
        """For one kernel or all, and for the launcher or case of one `name` or all. Raises `LaunchError`.

        What the user left open is tried for up to `seconds` of CPU time.
        """
        starts = starting_cases(self.launchers, self.project, self.options, name)
        recorded = [case.launcher.name for case in starts if case.origin is Origin.RECORDING]
        kernels = [kernel] if kernel else list(dict.fromkeys((*self.launchers.kernels, *recorded)))
        starts = [case for case in starts if any(each in case.launcher.kernels for each in kernels)]
        open_cases = [case for case in starts if case.tried or case.origin is Origin.TRIED]
        found = Found([case for case in starts if case not in open_cases])
        paths = dict.fromkeys(case.launcher.path for case in open_cases)
        for path in paths:
            here = [case for case in open_cases if case.launcher.path == path]
            wanted = [each for each in kernels if any(each in case.launcher.kernels for case in here)]
            result = self._perform(path, "find", (here, wanted, seconds / len(paths)), seconds)
            if isinstance(result, WorkerFailure):
                result = Found([], dict.fromkeys(wanted, str(result)))
            found.cases += result.cases
            found.obstacles.update(result.obstacles)
        if not any(case.origin.is_stated for case in starts) and name is None:
            unreached = (each for each in kernels if not any(each in case.launcher.kernels for case in starts))
            found.obstacles.update(dict.fromkeys(unreached, "no function that launches it was found"))
        return found

    def variations(self, case: LauncherCase, outcome: Outcome | None = None) -> list[sweep.Variation]:
        """The outcome of the case tells which tiles its kernels use."""
        launches = outcome.launches if outcome else ()
        numbers = {value for launch in launches for value in launch.arguments.values() if type(value) is int}
        return sweep.variations(case, numbers)

    def run(self, case: LauncherCase, options: RunOptions = _PLAIN_RUN) -> Outcome:
        return self.run_all([case], options)[0]

    def run_all(self, cases: Sequence[LauncherCase], options: RunOptions = _PLAIN_RUN) -> list[Outcome]:
        """Cases of one launcher, one after the other in one process: each finds the module as the last left it."""
        if not cases:
            return []
        result = self._perform(cases[0].launcher.path, "run", (cases, options), options.seconds * len(cases))
        if isinstance(result, WorkerFailure):
            return [Outcome(Ending.NOT_RUN, str(result)) for _ in cases]
        for file in result[-1].files:
            depend_on(Path(file))
        return list(result)

    def _perform(self, path: Path, job: str, arguments: tuple[Any, ...], seconds: float) -> Any:
        if reason := missing_library():
            return WorkerFailure(reason)
        project, target = self.project, self._file.target
        packages: list[Path] = []
        while project.exists(path.parents[len(packages)] / "__init__.py") and len(packages) + 1 < len(path.parents):
            packages.append(path.parents[len(packages)])
        parts = [package.name for package in packages[::-1]] + [path.stem] * (path.stem != "__init__")
        roots = (path.parents[len(packages)], project.root / "src", project.root)
        overlay = ((file, text) for file, text in project.overlay.items() if file != path and file.suffix == ".py")
        request = Job(
            job,
            arguments,
            seconds,
            path,
            ".".join(part.replace(".", "_") for part in parts),
            project.source(path).data,
            tuple(dict.fromkeys(root for root in roots if root.is_dir())),
            tuple(sorted(overlay)),
            project.shared(TritonRunner, lambda: next(_views)),
            target.family if target else "cuda",
            target.whole_ub_bytes if target and target.family == "ascend" else 0,
        )
        result, spent = perform(request, self._limits)
        self._spent[0] += spent
        return result
