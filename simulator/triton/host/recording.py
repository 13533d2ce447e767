"""Notes each launch in a process that runs a project's tests, on its own device or on the stand-in."""

from __future__ import annotations

import inspect
import json
import math
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
import triton
import triton.language as tl
from triton.runtime.interpreter import InterpretedFunction
from triton.runtime.jit import JITFunction

from kernlint.analyzer.targets import ASCEND910B
from kernlint.launches.cases import Tensor
from kernlint.launches.dtypes import dtype_named
from kernlint.launches.model import LaunchError
from kernlint.launches.notation import tensor_text
from kernlint.launches.triton.recordings import FILE_NAME, read_launches, recording_text
from kernlint.simulator.triton.outcomes import RunOptions, Stage

_MOST_FOR_A_KERNEL = 32
_MOST_LISTED_VALUES = 4096


class _Unrecordable(Exception):
    """Names the argument."""


class Recorder:
    def __init__(self, root: Path, device: str) -> None:
        """Raises `LaunchError` if there is a file that it must not overwrite."""
        self.path, self._root = root / FILE_NAME, root.resolve()
        try:
            self._earlier = read_launches(self.path, self.path.read_bytes()) if self.path.exists() else []
        except OSError as error:
            raise LaunchError(f"{self.path}: {error.strerror}") from None
        self.launches: list[dict[str, Any]] = []
        self.notes: dict[str, None] = {}
        self._seen: set[str] = set()
        self._counts: Counter[tuple[str, str]] = Counter()
        self._family = ""
        """Of the stand-in, if there is one."""
        if not (torch.accelerator.is_available() or triton.knobs.runtime.interpret):
            from kernlint.simulator.triton.host import devices, launching

            devices.install(device, ASCEND910B.whole_ub_bytes)
            launching.install()
            self._family = "ascend" if device == "npu" else "cuda"
            self.forget_tensors()
        for kind in (JITFunction, InterpretedFunction):
            kind.run = self._watching(kind.run)

    def forget_tensors(self) -> None:
        """The stand-in holds every tensor that it has seen."""
        if self._family:
            from kernlint.simulator.triton.interpreting.memory import regions
            from kernlint.simulator.triton.interpreting.state import state

            regions.clear()
            state.begin(RunOptions(compiles=Stage.NONE, most_programs=1 << 62), self._family, 0)

    def _watching(self, run: Any) -> Any:
        def watched(jit: Any, /, *values: Any, grid: Any, warmup: bool, **named: Any) -> Any:
            try:
                if not warmup:
                    self._note(jit.fn, values, named, grid)
            except _Unrecordable as error:
                self.notes[f"a launch of `{jit.fn.__name__}` is not recorded: {error}"] = None
            return run(jit, *values, grid=grid, warmup=warmup, **named)

        return watched

    def _note(self, function: Any, values: tuple[Any, ...], named: dict[str, Any], grid: Any) -> None:
        file = Path(function.__code__.co_filename).resolve()
        if self._root not in file.parents or "site-packages" in file.relative_to(self._root).parts:
            return
        place = file.relative_to(self._root).as_posix(), function.__name__
        if self._counts[place] >= _MOST_FOR_A_KERNEL:
            return
        if function.__qualname__ != function.__name__:
            raise _Unrecordable("it is not defined at the top of its module")
        signature = inspect.signature(function)
        try:
            bound = signature.bind(*values, **{k: v for k, v in named.items() if k in signature.parameters})
        except TypeError:
            return  # Triton is about to say what is wrong.
        bound.apply_defaults()
        storages: dict[int, int] = {}
        arguments = {name: _described(name, value, storages) for name, value in bound.arguments.items()}
        sizes = [int(size) for size in (grid(bound.arguments) if callable(grid) else grid)]
        self.add({"file": place[0], "kernel": place[1], "grid": sizes, "arguments": arguments})

    def add(self, launch: dict[str, Any]) -> None:
        key, place = json.dumps(launch), (launch["file"], launch["kernel"])
        if key not in self._seen and self._counts[place] < _MOST_FOR_A_KERNEL:
            self._seen.add(key)
            self._counts[place] += 1
            self.launches.append(launch)

    def text(self) -> str:
        """A kernel that these tests did not launch keeps its earlier launches."""
        kept = [each for each in self._earlier if (each.get("file"), each.get("kernel")) not in self._counts]
        launches = sorted((*kept, *self.launches), key=lambda each: (str(each.get("file")), str(each.get("kernel"))))
        return recording_text(launches)


def _described(name: str, value: Any, storages: dict[int, int]) -> Any:
    value = value.value if isinstance(value, tl.constexpr) else value
    if isinstance(value, torch.Tensor):
        storage = value.untyped_storage()
        return {
            "tensor": tensor_text(_tensor(name, value)),
            "storage": storages.setdefault(storage.data_ptr(), len(storages)),
            "offset": value.storage_offset(),
            "storage_bytes": storage.nbytes(),
        }
    if isinstance(value, tuple) and not hasattr(value, "_fields"):
        return [_described(name, each, storages) for each in value]
    if isinstance(value, tl.dtype):
        return {"module": "triton.language", "name": repr(value).rpartition(".")[2]}
    if isinstance(value, JITFunction | InterpretedFunction):
        return {"module": value.fn.__module__, "name": value.fn.__name__}
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    raise _Unrecordable(f"`{name}` is a {type(value).__name__}")


def _tensor(name: str, tensor: Any) -> Tensor:
    """Integers may be indices or lengths, so their values are kept, or else their range. Floats are not."""
    dtype = dtype_named(str(tensor.dtype).removeprefix("torch."))
    if dtype is None:
        raise _Unrecordable(f"`{name}` holds {tensor.dtype}")
    spec = Tensor(dtype, tuple(tensor.shape), "")
    spec = spec if tensor.stride() == spec.dense_strides else replace(spec, strides=tensor.stride())
    is_capturing = torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing()
    if not spec.count or is_capturing or not (dtype.is_integer or dtype.name == "bool"):
        return spec
    numbers = tensor.detach().reshape(-1).to(torch.int64)
    low, high = int(numbers.min()), int(numbers.max())
    if low == high or spec.count <= _MOST_LISTED_VALUES:
        return replace(spec, values=(low,) if low == high else tuple(numbers.tolist()))
    return replace(spec, range=(low, high + 1))
