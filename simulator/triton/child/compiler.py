"""Triton's real cache and compiler, aimed at a GPU that is not there."""

from __future__ import annotations

import re
from importlib import import_module
from typing import Any
from unittest.mock import patch

import triton
from triton.backends.compiler import GPUTarget
from triton.backends.nvidia.compiler import CUDABackend

from kernlint.simulator.triton.protocol import Result

_GLOBAL_ACCESS = re.compile(r"\b(?:ld|st)\.global[\w.:]*?(?:\.v(\d))?\.[bfsu](\d+)\s")


class _AbsentDevice:
    def get_current_device(self) -> int:
        return 0

    def get_current_stream(self, device: int) -> int:
        return 0

    def get_current_target(self) -> Any:
        return GPUTarget("cuda", 90, 32)


class _Reached(BaseException):
    """Stops the compiler at a stage, with that stage's input."""


def prepare() -> None:
    triton.runtime.driver.set_active(_AbsentDevice())
    # Hashing Triton's own installation takes a second, and only names a disk cache that starts empty here.
    for name in ("triton.runtime.cache", "triton.compiler.compiler"):
        module = import_module(name)
        if hasattr(module, "triton_key"):
            patch.object(module, "triton_key", lambda: "").start()


def count_keys(kernel: Any, launches: list[dict[str, Any]]) -> Result:
    keys = set()

    def record(key: str, **_: Any) -> bool:
        keys.add(key)
        return True

    with patch.object(triton.knobs.runtime, "jit_cache_hook", record):
        for arguments in launches:
            kernel.run(grid=(1,), warmup=True, **arguments)
    return Result(keys=len(keys))


def compile_kernel(kernel: Any, arguments: dict[str, Any], *, to_ptx: bool) -> Result:
    """Runs the front end, which checks types and shapes, or everything up to PTX."""

    def stop(code: Any, *_: Any) -> None:
        raise _Reached(code if to_ptx else "")

    try:
        with patch.object(CUDABackend, "make_cubin" if to_ptx else "make_ttir", staticmethod(stop)):
            kernel.run(grid=(1,), warmup=True, **arguments)
    except _Reached as reached:
        found = _GLOBAL_ACCESS.findall(reached.args[0])
        return Result(access_bits=sorted({int(count or 1) * int(bits) for count, bits in found}))
    return Result(error="the compiler did not run")
