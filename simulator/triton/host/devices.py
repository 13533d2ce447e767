"""Makes CPU torch and Triton answer as a machine with one accelerator would. Tensors stay in the host's memory."""

from __future__ import annotations

import functools
import multiprocessing
import sys
import threading
from collections.abc import Callable
from contextlib import nullcontext
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType, SimpleNamespace
from typing import Any

import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.language.extra import libdevice

from kernlint.simulator.triton.host.tensors import note_allocation
from kernlint.simulator.triton.interpreting.memory import regions
from kernlint.simulator.triton.interpreting.state import state

_FACTORIES = (
    "empty empty_like empty_strided empty_permuted zeros zeros_like ones ones_like full full_like arange linspace "
    "logspace eye rand rand_like randn randn_like randint randint_like randperm tensor as_tensor asarray "
    "scalar_tensor normal tril_indices triu_indices hann_window hamming_window sparse_coo_tensor sparse_csr_tensor"
)
_METHODS = "to new_empty new_empty_strided new_zeros new_ones new_full new_tensor"
_CORES = {"cuda": 132, "npu": 40}
_MEMORY = 80 << 30


class _Generator:
    """A device's generator is a seed and an offset, which launchers read and pass to their kernels."""

    def __init__(self) -> None:
        self.manual_seed(0)

    def manual_seed(self, seed: int) -> None:
        self._state = torch.tensor([seed, 0]).view(torch.uint8)

    def get_state(self) -> Any:
        return self._state.clone()

    def set_state(self, new: Any) -> None:
        self._state = new.clone()

    def initial_seed(self) -> int:
        return int(self._state.view(torch.int64)[0])


class _Inert(nullcontext[None]):
    """A stream, an event or a choice of device."""

    cuda_stream = npu_stream = 0

    def __init__(self, *_: Any, **__: Any) -> None:
        super().__init__()

    def record(self, *_: Any) -> None:
        """Everything has happened already."""

    synchronize = wait = wait_stream = wait_event = record_event = record


def install_driver(device: str = "cuda") -> None:
    cores = _CORES[device]
    properties = {
        "multiprocessor_count": cores, "max_shared_mem": 232_448, "max_num_regs": 65_536, "warpSize": 32,
        "sm_clock_rate": 1_980_000, "mem_clock_rate": 2_619_000, "mem_bus_width": 5120,
        "num_vectorcore": cores, "num_aicore": cores // 2,
    }  # fmt: skip
    driver = SimpleNamespace(
        get_current_device=lambda: 0,
        get_current_stream=lambda device=0: 0,
        get_current_target=lambda: GPUTarget("cuda", 90, 32),
        get_active_torch_device=lambda: torch.device(device, 0),
        get_device_interface=lambda: getattr(torch, device),
        get_benchmarker=lambda: _time_once,
        utils=SimpleNamespace(get_device_properties=lambda index=0: properties),
    )
    triton.runtime.driver.set_active(driver)


def _time_once(call: Callable[[], Any], *_: Any, quantiles: Any = None, **__: Any) -> Any:
    call()
    return [1.0] * len(quantiles) if quantiles else 1.0


def install(device: str, ub_bytes: int = 0) -> None:
    """`device` is `cuda` or `npu`."""
    install_driver(device)
    triton.testing.do_bench = triton.testing.do_bench_cudagraph = _time_once
    if device == "npu":
        _add_npu(ub_bytes)
    vars(getattr(torch, device)).update(_queries(device))
    here = torch.device(device, 0)
    tensor: Any = torch.Tensor
    for owner, names in ((torch, _FACTORIES), (tensor, _METHODS)):
        for name in names.split():
            setattr(owner, name, _on_host(name, getattr(owner, name)))
    tensor.device = property(lambda self: torch.device("meta") if self.is_meta else here)
    tensor.is_cpu, tensor.get_device = False, lambda self: 0
    setattr(tensor, f"is_{device}", True)
    for name in (device, "pin_memory"):
        setattr(tensor, name, lambda self, *_, **__: self)
    tensor.record_stream = lambda *_: None
    tensor.stride = _noting_strides(tensor.stride)
    vars(torch)["set_default_device"] = lambda _: None
    # These need shared memory that can be written, and there is only one process.
    vars(multiprocessing).update(Lock=threading.Lock, RLock=threading.RLock)


def _queries(device: str) -> dict[str, Any]:
    name, cores = "NVIDIA H100" if device == "cuda" else "Ascend910B4", _CORES[device]
    properties = SimpleNamespace(
        name=name, major=9, minor=0, multi_processor_count=cores, total_memory=_MEMORY, L2_cache_size=50 << 20,
        warp_size=32, max_threads_per_multi_processor=2048, max_threads_per_block=1024, regs_per_multiprocessor=65_536,
        shared_memory_per_block=49_152, shared_memory_per_block_optin=232_448, shared_memory_per_multiprocessor=233_472,
        vector_core_num=cores, cube_core_num=cores // 2, gcnArchName=name,
    )  # fmt: skip
    answers = {
        "is_available": True, "is_bf16_supported": True, "is_current_stream_capturing": False, "device_count": 1,
        "current_device": 0, "get_device_properties": properties, "get_device_name": name,
        "get_device_capability": (9, 0), "mem_get_info": (_MEMORY, _MEMORY), "memory_allocated": 0,
        **dict.fromkeys(("synchronize", "set_device", "empty_cache", "init", "manual_seed", "manual_seed_all")),
    }  # fmt: skip
    return {
        **{query: functools.partial(_answer, answer) for query, answer in answers.items()},
        **dict.fromkeys(("device", "device_of", "_DeviceGuard", "stream", "Stream", "Event", "current_stream"), _Inert),
        "default_generators": (_Generator(),),
    }


def _answer(answer: Any, *_: Any, **__: Any) -> Any:
    return answer


def _add_npu(ub_bytes: int) -> None:
    package, npu = ModuleType("torch_npu"), ModuleType("torch_npu.npu")
    vars(package).update(npu=npu, __version__=torch.__version__, __path__=[], __spec__=ModuleSpec("torch_npu", None))
    vars(npu).update(_is_in_bad_fork=lambda: False, get_amp_supported_dtype=lambda: [torch.float16, torch.bfloat16])
    torch.utils.rename_privateuse1_backend("npu")
    # torch's C++ side would ask a registered backend for streams, so it is only an attribute.
    vars(torch)["npu"] = npu
    sys.modules.update({"torch_npu": package, "torch_npu.npu": npu, "torch.npu": npu})
    # Ascend's Triton keeps these in `tl.math`.
    for name in ("tanh", "pow", "atan", "tan", "log1p", "expm1", "isnan", "isinf", "rint"):
        vars(triton.language.math).setdefault(name, getattr(libdevice, name))
    # Projects also ask the vendor's toolkit, or transformers, which chip there is.
    figures = {"UB_SIZE": ub_bytes, "CORE_NUM": _CORES["npu"] // 2, "VECTOR_CORE_NUM": _CORES["npu"]}
    _add_module("tbe.common.platform", get_soc_spec=figures.__getitem__, set_current_compile_soc_info=lambda *_: None)
    if find_spec("transformers") is None:
        _add_module("transformers.utils", is_torch_npu_available=lambda: True)


def _add_module(name: str, **contents: Any) -> None:
    module = sys.modules[name] = ModuleType(name)
    vars(module).update(contents, __path__=[], __spec__=ModuleSpec(name, None))
    if "." in name:
        parent, _, own = name.rpartition(".")
        _add_module(parent, **{own: module})


def _on_host(name: str, function: Any) -> Any:
    def host(device: Any) -> Any:
        return device if device is None or str(device) == "meta" else "cpu"

    @functools.wraps(function)
    def call(*arguments: Any, **named: Any) -> Any:
        named.pop("pin_memory", None)
        if "device" in named:
            named["device"] = host(named["device"])
        if name == "to" and len(arguments) > 1 and isinstance(arguments[1], str | int | torch.device):
            arguments = (arguments[0], host(arguments[1]), *arguments[2:])
        result = function(*arguments, **named)
        if "empty" in name or "zeros" in name:
            note_allocation(result, "empty" if "empty" in name else "zeros")
        return result

    return call


def _noting_strides(stride: Any) -> Any:
    def call(tensor: Any, *arguments: Any, **named: Any) -> Any:
        result = stride(tensor, *arguments, **named)
        is_ours = sys._getframe(1).f_globals.get("__name__", "").startswith(("kernlint.", "torch."))
        if not is_ours and (region := regions.get(tensor.untyped_storage()._cdata)):
            state.outcome.strides_read.add(region.source)
        return result

    return call
