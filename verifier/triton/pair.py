"""Runs a Triton kernel before and after a rewrite, in a confined process."""

from __future__ import annotations

import json
import math
import os
import pickle
import re
import sys
from collections.abc import Callable, Sequence
from importlib import metadata

from kernlint.analyzer.triton.model import JitFunction, TritonFile
from kernlint.simulator.building.store import digest
from kernlint.simulator.confine import Limits, run_confined, scratch_folder
from kernlint.simulator.results import SimulationError
from kernlint.simulator.triton import protocol
from kernlint.simulator.triton.extraction import extract
from kernlint.simulator.triton.protocol import Compile, Interpret, LaunchSpec, Result, Step
from kernlint.verifier.change import Change
from kernlint.verifier.evidence import EarlyVerdict, Evidence, Verdict

OLDEST, NEWEST = (3, 4), (3, 9)
"""The child uses private hooks, so releases outside this range are not trusted."""
_LIMITS = Limits(seconds=300)
_TOLERANCE = 2e-3


def verify_in_triton(
    change: Change, kernel: JitFunction, verify: Callable[[KernelPair], Evidence], tile: int | None = None
) -> Evidence:
    try:
        _require_triton()
        return verify(KernelPair(change, kernel, tile))
    except EarlyVerdict as early:
        return early.evidence


def _require_triton() -> None:
    try:
        version = metadata.version("triton")
    except metadata.PackageNotFoundError:
        reason = "Triton is not installed; `pip install 'kernlint[triton]'` lets this fix be run, with no GPU"
        raise EarlyVerdict(Verdict.UNVERIFIED, reason, cacheable=False) from None
    if not OLDEST <= tuple(map(int, re.findall(r"\d+", version)[:2])) <= NEWEST:
        supported = " to ".join(".".join(map(str, release)) for release in (OLDEST, NEWEST))
        raise EarlyVerdict(Verdict.UNVERIFIED, f"Triton {version} is not supported; {supported} are", cacheable=False)


class KernelPair:
    def __init__(self, change: Change, kernel: JitFunction, literal_tile: int | None) -> None:
        path, project = kernel.module.source.path, change.before.with_changes(change.contents)
        index = kernel.file.functions.index(kernel)
        self.rewritten = TritonFile(project.source(path), project, change.options).functions[index]
        original = TritonFile(change.before.source(path), change.before, change.options).functions[index]
        self.before, self.after = extract(original, literal_tile), extract(self.rewritten, literal_tile)
        self._change = change
        self._results: dict[str, Result] = {}

    def __getitem__(self, step: Step) -> Result:
        return self._results[repr(step)]

    def run(self, steps: Sequence[Step], unchanged: Sequence[LaunchSpec]) -> None:
        """Run `steps`, and require the rewrite to compile and to change nothing on the `unchanged` launches."""
        compiles = Compile("before", unchanged[0]), Compile("after", unchanged[0])
        pairs = [(Interpret("before", launch), Interpret("after", launch)) for launch in unchanged]
        unique = {repr(step): step for step in (*compiles, *(step for pair in pairs for step in pair), *steps)}
        self._results = dict(zip(unique, self._cached(list(unique.values())), strict=True))
        self.require_both(*compiles, "compile")
        for before, after in pairs:
            self.require_both(before, after, "run")
            if not any(math.isfinite(value) for values in self[before].written.values() for value in values.values()):
                raise EarlyVerdict(
                    Verdict.UNVERIFIED, f"the kernel wrote no finite value with {describe(before.launch)}"
                )
            if difference := first_difference(self[before], self[after], exact=True):
                raise EarlyVerdict(Verdict.REFUTED, f"with {describe(before.launch)}, {difference}")

    def require_both(self, before: Step, after: Step, verb: str) -> None:
        if error := self[before].error:
            raise EarlyVerdict(Verdict.UNVERIFIED, f"the original does not {verb} on generated arguments: {error}")
        if error := self[after].error:
            raise EarlyVerdict(Verdict.REFUTED, f"the rewritten kernel does not {verb}: {error}")

    def _cached(self, steps: list[Step]) -> list[Result]:
        """Runs through the cache.

        Results with an error are not kept, as the cause may be local, such as a missing `ptxas`.
        """
        installed = [metadata.version(name) for name in ("triton", "numpy")]
        key = digest(self.before.text, self.after.text, repr((self.before.name, steps, sys.executable, installed)))
        try:
            return self._change.runs.fetch(
                f"triton-{key}",
                lambda: self._in_child(steps),
                lambda results: not any(result.error for result in results),
                self._change.cancelled,
            )
        except SimulationError as error:
            raise EarlyVerdict(Verdict.UNVERIFIED, str(error), cacheable=False) from None

    def _in_child(self, steps: list[Step]) -> list[Result]:
        with scratch_folder() as scratch:
            (scratch / "before.py").write_text(self.before.text, encoding="utf-8")
            (scratch / "after.py").write_text(self.after.text, encoding="utf-8")
            (scratch / protocol.REQUEST_FILE).write_bytes(pickle.dumps((self.before.name, steps)))
            environment = {"PYTHONPATH": os.pathsep.join(filter(os.path.isabs, sys.path)), "OPENBLAS_NUM_THREADS": "1"}
            command = [sys.executable, "-m", "kernlint.simulator.triton.child"]
            outcome = run_confined(command, scratch, env=environment, limits=_LIMITS, cancel=self._change.cancelled)
            try:
                # JSON, not pickle: the child has run the user's kernel.
                return [Result(**fields) for fields in json.loads((scratch / protocol.ANSWER_FILE).read_bytes())]
            except (OSError, ValueError, TypeError):
                detail = "".join(f": {line}" for line in outcome.stderr.strip().splitlines()[-1:])
                raise EarlyVerdict(Verdict.UNVERIFIED, f"Triton {outcome.reason}{detail}", cacheable=False) from None


def differences(expected: Result, actual: Result, *, exact: bool = False) -> dict[str, str]:
    """For each tensor that differs, its first such element. Inexact leaves room for sums in another order."""
    found = {}
    for tensor, wanted in expected.written.items():
        got = actual.written.get(tensor, {})
        scale = max((abs(value) for value in wanted.values() if math.isfinite(value)), default=0)
        slack = 0 if exact else _TOLERANCE * scale
        for element in wanted | got:
            old, new = wanted.get(element), got.get(element)
            if old is None or new is None or not (old == new or abs(old - new) <= slack or (old != old and new != new)):
                found[tensor] = f"`{tensor}[{element}]` is {_shown(new)}, not {_shown(old)}"
                break
    return found


def first_difference(expected: Result, actual: Result, *, exact: bool = False) -> str | None:
    return next(iter(differences(expected, actual, exact=exact).values()), None)


def _shown(value: float | None) -> str:
    return "untouched" if value is None else f"{value:.6g}"


def describe(launch: LaunchSpec) -> str:
    sizes = [f"{name}={value}" for name, value in launch.arguments.items() if type(value) is int]
    shown = sizes if len(sizes) <= 8 else [*sizes[:4], "...", *sizes[-3:]]
    return ", ".join([*shown, f"grid {'x'.join(map(str, launch.grid))}"])
