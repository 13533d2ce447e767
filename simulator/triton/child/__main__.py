"""Carries out the verifier's steps on the two versions of a kernel, which lie in the working folder."""

from __future__ import annotations

import json
import pickle
import runpy
from pathlib import Path
from typing import Any

import triton.language as tl

from kernlint.simulator.triton import protocol
from kernlint.simulator.triton.child import compiler
from kernlint.simulator.triton.child.interpreter import InterpreterRun
from kernlint.simulator.triton.child.memory import VirtualMemory
from kernlint.simulator.triton.protocol import Compile, CountKeys, Interpret, LaunchSpec, Result, Step


class _KernelSession:
    def __init__(self, name: str) -> None:
        self._kernels = {
            version: runpy.run_path(str(Path(f"{version}.py").resolve()))[name] for version in ("before", "after")
        }
        self._memories: dict[str, VirtualMemory] = {}

    def perform(self, step: Step) -> Result:
        try:
            return self._perform(step)
        except Exception as error:
            return Result(error=_root_cause(error))

    def _perform(self, step: Step) -> Result:
        kernel, memory = self._kernels[step.version], VirtualMemory()
        if isinstance(step, CountKeys):
            return compiler.count_keys(kernel, [_arguments(launch, memory) for launch in step.launches])
        if step.launch.literal_tile:
            kernel.fn.__globals__[protocol.TILE_NAME] = tl.constexpr(step.launch.literal_tile)
        arguments = _arguments(step.launch, memory)
        if isinstance(step, Compile):
            return compiler.compile_kernel(kernel, arguments, to_ptx=step.to_ptx)
        self._memories[repr(step)] = memory
        bounds = self._memories[repr(step.bounds_from)] if step.bounds_from else None
        return InterpreterRun(kernel, step, memory, bounds).execute(arguments)


def _arguments(launch: LaunchSpec, memory: VirtualMemory) -> dict[str, Any]:
    def realised(value: Any) -> Any:
        if isinstance(value, protocol.TensorSpec):
            return memory.tensor(value)
        return getattr(tl, value.name) if isinstance(value, protocol.DtypeSpec) else value

    return {name: realised(value) for name, value in launch.arguments.items()}


def _root_cause(error: BaseException) -> str:
    while error.__cause__:
        error = error.__cause__
    lines = (getattr(error, "error_message", None) or str(error)).strip().splitlines()
    return lines[0][:200] if lines else type(error).__name__


def main() -> None:
    name, steps = pickle.loads(Path(protocol.REQUEST_FILE).read_bytes())
    compiler.prepare()
    session = _KernelSession(name)
    # The interpreter replaces parts of `triton.language` for good, so it goes last.
    order = sorted(range(len(steps)), key=lambda index: isinstance(steps[index], Interpret))
    first = session.perform(steps[0])
    # The first step compiles the original; if that fails, the rest can show nothing.
    results = {index: vars(first if first.error or index == 0 else session.perform(steps[index])) for index in order}
    Path(protocol.ANSWER_FILE).write_text(json.dumps([results[index] for index in range(len(steps))]))


if __name__ == "__main__":
    main()
