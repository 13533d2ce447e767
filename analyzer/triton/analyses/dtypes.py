"""The element types of a kernel's tensors, as far as its launchers show them."""

from __future__ import annotations

from kernlint.analyzer.triton.api import DTYPE_METHODS, KEEPS_DTYPE
from kernlint.analyzer.triton.ir.accesses import tensors_of
from kernlint.analyzer.triton.ir.values import TritonOp, TritonValue, alternatives, dtype_name, inputs
from kernlint.analyzer.triton.launches import KernelLaunch
from kernlint.analyzer.triton.model import JitFunction


def tensor_dtype(kernel: JitFunction, name: str) -> str | None:
    """The element type that every launch is seen to pass."""
    found = {_host_dtype(launch.arguments[name], launch) for launch in kernel.launches if name in launch.arguments}
    return found.pop() if len(found) == 1 else None


def _host_dtype(tensor: TritonValue, launch: KernelLaunch) -> str | None:
    while True:
        for test in inputs(*tensor.trace.assertions):
            subject = test.args[0] if test.op in (TritonOp.EQ, TritonOp.IS) else test
            if (
                subject.op is TritonOp.ATTRIBUTE
                and subject.data == "dtype"
                and subject.args[0] is tensor
                and test in launch.checks
            ):
                return dtype_name(test.args[1])
        if tensor.callee not in KEEPS_DTYPE or len(tensor.args) == 0 or any(map(dtype_name, tensor.args)):
            break
        tensor = tensor.args[0]
    if tensor.op is not TritonOp.CALL:
        return None
    by_method = DTYPE_METHODS.get(tensor.callee)
    return by_method or next(filter(None, map(dtype_name, tensor.args)), None)


def named_dtypes(kernel: JitFunction, dtype: TritonValue | None) -> set[str]:
    """The types that an expression is seen to name: itself, at a launch, or as a tensor's element type."""
    if dtype is None:
        return set()
    if dtype.op is TritonOp.ATTRIBUTE and dtype.data == "element_ty" and dtype.args[0].op is TritonOp.ATTRIBUTE:
        names = [tensor_dtype(kernel, tensor) for tensor in tensors_of(dtype.args[0].args[0])]
    else:
        passed = kernel.arguments(dtype.data) if dtype.op is TritonOp.PARAM else [dtype]
        names = [dtype_name(option) for value in passed for option in alternatives(value)]
    return set(filter(None, names))
