"""Runs a built program once, confined, with its data files and scripts."""

from __future__ import annotations

import hashlib
import os
import shlex
import shutil
import site
import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from kernlint.analyzer.dependencies import depend_on
from kernlint.analyzer.options import Options
from kernlint.analyzer.source import Source
from kernlint.analyzer.targets import Target
from kernlint.launches.model import Launch, Origin
from kernlint.launches.overrides import Alias, Cores, Override, Patch
from kernlint.launches.scripts import Script
from kernlint.simulator import timing
from kernlint.simulator.building import calls
from kernlint.simulator.building.program import Built
from kernlint.simulator.building.store import digest, folder_stamps
from kernlint.simulator.confine import MIB, Ending, ProcessResult, run_confined
from kernlint.simulator.printed_failures import printed_failure
from kernlint.simulator.records import Records
from kernlint.simulator.results import Line, Run, SimulationError, Status
from kernlint.simulator.scripts import script_environment
from kernlint.simulator.settings import RunSettings
from kernlint.simulator.timing.machine import load_machine

_STUCK_SHARE = 0.05
"""The share of the time limit that a kernel may spend between two API calls."""
_STATUS_OF = {
    Ending.EXITED: Status.OK,
    Ending.TIMEOUT: Status.TIMEOUT,
    Ending.MEMORY: Status.MEMORY,
    Ending.CANCELLED: Status.CANCELLED,
}
_LOADER_FAILURE = 127


def execution_key(launch: Launch, options: Options, settings: RunSettings) -> str:
    """A digest of everything but the program itself that can change the result of an `Execution`."""
    import resource

    unlabelled = replace(launch, name="", origin=Origin.MAIN, notes=(), reference="")
    # The program and `call` already stand for these.
    unlabelled = replace(unlabelled, quoted=(), case=None, unsized=frozenset())
    # A run that reaches the time limit is never cached, so any limit serves for the others.
    limits = replace(settings.limits, seconds=0)
    settings = replace(settings, limits=limits, cancel=None, on_progress=None, cache=None, needs_details=None)
    process_limits = [resource.getrlimit(kind) for kind in (resource.RLIMIT_AS, resource.RLIMIT_STACK)]
    parts = [repr((unlabelled, settings, options.defines, options.auto_sync, options.cores, options.clock_ghz))]
    parts.append(repr(process_limits))
    if files := _data_files(launch):
        # Data files include scripts, whose results depend on what is installed.
        packages = folder_stamps((*site.getsitepackages(), site.getusersitepackages()))
        parts.append(repr((sys.executable, packages, script_environment(), os.environ.get("PATH"))))
        parts += (part for source in files.values() for part in _content_digests(source))
    return digest(*parts)


def _data_files(launch: Launch) -> dict[str, Path]:
    return {**launch.data_files, **(calls.data_files(launch.call) if launch.call else {})}


def _content_digests(path: Path) -> Iterator[str]:
    depend_on(path)
    yield str(path)
    if path.is_dir():
        for inner in sorted(path.iterdir()):
            yield from _content_digests(inner)
    elif path.is_file():
        with path.open("rb") as file:
            yield hashlib.file_digest(file, "sha256").hexdigest()


class Execution:
    """One run of a built program in its scratch folder."""

    def __init__(self, launch: Launch, options: Options, settings: RunSettings, target: Target, scratch: Path) -> None:
        self.launch = launch
        self.options = options
        self.defines = {**options.defines, **launch.defines}
        self.settings = settings
        self.target = target
        self.machine = load_machine(target.name, options.cores, options.clock_ghz)
        if settings.excerpt and launch.call:
            self.machine = self.machine.shared_by(launch.call.cores)
        self.scratch = scratch
        # Deep enough that the `../..` of a build tree stays inside the scratch folder.
        self.folder = scratch / "project" / "build" / "out" / "tests" / "bin" / launch.folder
        self.report = scratch / "report"

    def run(self, built: Built, sources: list[Source]) -> Run:
        started = time.monotonic()
        self._lay_out()
        for script in self.launch.before:
            if (prepared := self._script(script)).exit_code != 0:
                raise _script_error(script, "makes the program's data", prepared)
        # A data script writes to where its build would put the program.
        made = sorted(self.folder.rglob("*.bin")) if self.launch.before else []
        home = made[0].parent if made else self.folder
        home = home.parent if made and home.name in ("input", "output") else home
        program = Path(shutil.copy(built.executable, home / "kernlint-program"))
        environment = {**self._runtime_environment(), **built.environment}
        if self.settings.timed:
            environment |= timing.prepare(
                self.scratch,
                self.machine,
                sources=sources,
                timeline=self.settings.timeline,
                fuses_calls=self.launch.fuses_calls,
                auto_sync=bool(self.options.auto_sync),
            )
        outcome = self._confined([program, *self.launch.args], environment)
        records = Records(self.report, timing.collect(self.scratch, self.machine) if self.settings.timed else [])
        status, reason = _status(outcome, records)
        if built.cube_failure and "a cube core's code" in reason:
            raise built.cube_failure
        depends_on_machine = status.is_machine_failure or self._machine_failed(outcome)
        can_be_checked = not (self.settings.changes_results or self.settings.max_kernels)
        if outcome.exit_code == 0 and status is Status.OK and can_be_checked:
            try:
                outcome, reason = self._checked(outcome)
            except SimulationError as error:
                status, reason, depends_on_machine = error.status, str(error), True
        return Run(
            status,
            reason,
            outcome.exit_code if status is Status.OK else None,
            outcome.stdout,
            outcome.stderr,
            tuple(records.faults),
            tuple(records.kernels),
            peak_memory_bytes=outcome.peak_memory_bytes,
            target=self.target,
            tensors=records.tensors,
            stopped_at=(records.crash or records.stuck or (0, None))[1],
            depends_on_machine=depends_on_machine,
            seconds=time.monotonic() - started,
        )

    def _machine_failed(self, outcome: ProcessResult) -> bool:
        """Whether the program could not start, was killed, or ran out of threads or disk."""
        return (
            outcome.ending in (Ending.NOT_STARTED, Ending.KILLED, Ending.OUTPUT)
            or outcome.exit_code == _LOADER_FAILURE
            or "std::system_error" in outcome.stderr
            or shutil.disk_usage(self.scratch).free < MIB
        )

    def _checked(self, outcome: ProcessResult) -> tuple[ProcessResult, str]:
        """Runs the checker scripts. Returns the result with their output added, and the reason if a check failed.

        A failure that is only printed counts, even if the exit status is 0.
        """
        if not self.launch.is_generated and (line := printed_failure(f"{outcome.stdout}\n{outcome.stderr}", False)):
            return replace(outcome, exit_code=1), f"the program reports a failure: {line}"
        for script in self.launch.after:
            checked = self._script(script)
            if checked.exit_code is None or "ModuleNotFoundError" in checked.stderr:
                raise _script_error(script, "checks the program's output", checked)
            outcome = replace(outcome, stdout=outcome.stdout + checked.stdout, stderr=outcome.stderr + checked.stderr)
            line = printed_failure(f"{checked.stdout}\n{checked.stderr}", True)
            if line or checked.exit_code:
                verdict = f"reports a failure: {line}" if line else checked.reason
                return replace(outcome, exit_code=checked.exit_code or 1), f"{Path(script.file).name} {verdict}"
        return outcome, ""

    def _script(self, script: Script) -> ProcessResult:
        file, *arguments = script.command(self.launch.args, self.defines)
        return self._confined([sys.executable, os.path.normpath(self.folder / file), *arguments], {}, script.folder)

    def _lay_out(self) -> None:
        scripts = (script.folder for script in (*self.launch.before, *self.launch.after))
        wanted = (Path(os.path.normpath(self.folder / name)) for name in (*self.launch.folders, *scripts))
        for folder in (self.folder, self.report, self.scratch / "tools", *wanted):
            if self.scratch in folder.parents:
                folder.mkdir(parents=True, exist_ok=True)
        call = self.launch.call
        if call:
            (self.folder / calls.ARGUMENTS_FILE).write_text(calls.arguments_text(call), encoding="utf-8")
        for name, source in _data_files(self.launch).items():
            copy = Path(os.path.normpath(self.folder / name))
            if self.scratch not in copy.parents:
                continue
            copy.parent.mkdir(parents=True, exist_ok=True)
            if source.is_dir():
                shutil.copytree(source, copy, copy_function=shutil.copyfile, dirs_exist_ok=True)
                for inner, _, _ in os.walk(copy):
                    Path(inner).chmod(0o700)
            else:
                shutil.copyfile(source, copy)
        # Data scripts need numpy, which this interpreter has.
        for name in ("python", "python3"):
            shim = self.scratch / "tools" / name
            shim.write_bytes(os.fsencode(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} "$@"\n'))
            shim.chmod(0o700)
        shutil.copyfile(Path(__file__).with_name("seed_scripts.py"), self.scratch / "tools" / "sitecustomize.py")

    def _runtime_environment(self) -> dict[str, str]:
        settings, target, inputs = self.settings, self.target, self.settings.inputs
        values = {
            "REPORT": self.report,
            "ARCHITECTURE": target.model.architecture,
            "BORROWS_MODEL": int(target.model.architecture != target.architecture),
            "CHIP": target.name,
            "CORES": self.machine.cores,
            "UB_BYTES": settings.ub_bytes or target.ub_bytes,
            "WHOLE_UB_BYTES": settings.ub_bytes or target.whole_ub_bytes,
            "HOST_UB_BYTES": settings.ub_bytes or target.host_ub_bytes,
            "AUTO_SYNC": int(bool(self.options.auto_sync)),
            "STUCK_SECONDS": max(2, round(settings.limits.seconds * _STUCK_SHARE)),
            "FILL_UNSET": int(self.launch.fill_unset_inputs),
            "CAPTURE_BYTES": settings.capture_bytes,
            "MAX_OPERATIONS": settings.max_operations,
            "MAX_STORES": settings.max_stores_per_core,
            "EXCERPT": settings.excerpt and " ".join(map(str, settings.excerpt)),
            "MAX_KERNELS": settings.max_kernels,
            "ORDERLESS_SUMS": int(settings.orderless_sums),
        }
        if inputs:
            values |= {"SEED": inputs.seed, "LOW": inputs.low, "HIGH": inputs.high, "STEP": inputs.step}
            values |= {"SPECIAL": inputs.special.value, "SPECIAL_SHARE": inputs.share, "SPARED": inputs.spared}
        if overrides := settings.overrides:
            values |= {"OVERRIDES": "\n".join(map(_override_line, overrides.changes)), "ROOM": overrides.room}
        return {f"KERNLINT_{name}": str(value) for name, value in values.items() if value is not None}

    def _confined(self, command: list[str | Path], environment: dict[str, str], folder: str = ".") -> ProcessResult:
        show = self.settings.on_progress
        tools = str(self.scratch / "tools")
        shared = {
            **script_environment(),
            "PATH": os.pathsep.join((tools, os.environ.get("PATH", os.defpath))),
            "PYTHONPATH": os.pathsep.join(filter(None, (tools, os.environ.get("PYTHONPATH")))),
        }
        return run_confined(
            command,
            self.scratch,
            env=shared | environment,
            cwd=self.folder / folder,
            limits=self.settings.limits,
            cancel=self.settings.cancel,
            on_tick=(lambda: show(timing.progress(self.scratch))) if show else None,
        )


def _override_line(change: Override) -> str:
    """As `Overrides` in overrides.cpp reads it."""
    match change:
        case Patch(_, position, offset, old, new):
            words = f"patch {position} {offset} x{old.hex()} x{new.hex()}"
        case Cores(_, given, cores):
            words = f"cores {given} {cores} x x"
        case Alias(_, position, shares):
            words = f"alias {position} {shares} x x"
    return f"{words} x{os.fsencode(change.kernel).hex()}"


def _script_error(script: Script, job: str, outcome: ProcessResult) -> SimulationError:
    status = _STATUS_OF.get(outcome.ending, Status.OK)
    reason = f"{Path(script.file).name}, which {job}, {outcome.reason}"
    reason += "".join(f": {line}" for line in outcome.stderr.splitlines()[-1:])
    return SimulationError(Status.BUILD_ERROR if status is Status.OK else status, reason, outcome.stderr)


def _place(line: Line) -> str:
    return f"{line.path.name}:{line.number}"


def _status(outcome: ProcessResult, records: Records) -> tuple[Status, str]:
    if records.not_simulated:
        what, line = records.not_simulated
        return Status.NOT_SIMULATED, f"{_place(line) + ': ' if line.number else ''}{what} is not simulated"
    if records.stuck:
        core, line = records.stuck
        return Status.TIMEOUT, f"the kernel seems to loop for ever, on core {core} after {_place(line)}"
    if outcome.ending is Ending.EXITED:
        return Status.OK, ""
    if "std::bad_alloc" in outcome.stderr:
        return Status.MEMORY, "the program asked for more memory than there is"
    if records.crash:
        core, line = records.crash
        return Status.CRASH, f"the kernel {outcome.reason}, on core {core} after {_place(line)}"
    return _STATUS_OF.get(outcome.ending, Status.CRASH), f"the program {outcome.reason}"
