"""A kernel steps through a tensor one element at a time, and its launcher does not make it contiguous.

## Why it matters
`reshape` and `flatten` return a view when they can, so the last axis keeps its stride. A kernel that
is told only the stride of the rows then reads the wrong elements of `x.t()` or `x[:, ::2]`. The same goes for a
transposed tensor that is passed with no strides at all, and for an argument that is walked as `numel()` elements in a
row although another launcher of the file makes it contiguous first.

## Example
```python
import triton
import triton.language as tl

@triton.jit
def first(x, out, stride, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(x + tl.program_id(0) * stride + i))

def launch(x, out):
    x = x.reshape(-1, 64)
    first[(1,)](x, out, x.stride(0), BLOCK=64)
```
Use instead:
```python
import triton
import triton.language as tl

@triton.jit
def first(x, out, stride, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(x + tl.program_id(0) * stride + i))

def launch(x, out):
    x = x.reshape(-1, 64).contiguous()
    first[(1,)](x, out, x.stride(0), BLOCK=64)
```

## Not reported
Other tensors that are passed as they came, for which `kernlint sim --sweep` tries several layouts; launchers whose
decorator or caller may prepare the tensor; tensors whose layout is tested, or whose last stride is read; a `view`,
which rejects most other layouts.

## Fix
Calls `.contiguous()` on a reshaped tensor that is only read. Verified through the launcher: a strided input now gives
what its contiguous copy gives.
"""

from collections.abc import Iterator

from kernlint.analyzer.findings import Finding
from kernlint.analyzer.triton.analyses.guards import is_guarded
from kernlint.analyzer.triton.analyses.repairs import StridedView
from kernlint.analyzer.triton.analyses.shapes import stride_of
from kernlint.analyzer.triton.api import ELEMENT_COUNTS
from kernlint.analyzer.triton.heuristics.callers import may_be_strided
from kernlint.analyzer.triton.ir import affine
from kernlint.analyzer.triton.ir.accesses import PointerAccess
from kernlint.analyzer.triton.ir.affine import polynomial
from kernlint.analyzer.triton.ir.values import TritonOp, TritonValue, alternatives, dtype_name, inputs, reachable
from kernlint.analyzer.triton.launches import KernelLaunch
from kernlint.analyzer.triton.model import TritonFile
from kernlint.analyzer.triton.modules import dotted
from kernlint.checks.registry import Group, rule

_RESHAPES = frozenset({"reshape", "view", "flatten"})
_TRANSPOSES = frozenset({"t", "T", "mT", "transpose"})


@rule("assumed-contiguous", Group.CORRECTNESS)
def check(file: TritonFile) -> Iterator[Finding]:
    reported: set[TritonValue] = set()
    for kernel in file.kernels:
        for launch in kernel.launches if kernel.is_launched_here else ():
            for name, passed in launch.arguments.items():
                tensor = _unconverted(passed)
                origin = _strided_origin(file, launch, tensor)
                access = (
                    next((each for each in kernel.accesses if _has_unit_step(each, name)), None) if origin else None
                )
                if origin and access and tensor not in reported:
                    reported.add(tensor)
                    yield Finding(
                        (launch.site.call.args[0] if tensor is origin else tensor).span,
                        f"`{tensor.label}` need not be contiguous, but `{kernel.name}` takes its last stride for 1",
                        related=[(access.call.span, "addressed here")],
                        help="call `.contiguous()` on it, or pass the stride",
                        subject=None if tensor is origin else StridedView(kernel, access, tensor, name),
                    ).relevant_if(may_be_strided(origin))


def _unconverted(tensor: TritonValue) -> TritonValue:
    """`x`, after `if ...: x = x.to(torch.int64)`."""
    kept = [arm for arm in alternatives(tensor) if not (arm.callee == "to" and arm.args[0] in alternatives(tensor))]
    return kept[0] if len(kept) == 1 else tensor


def _has_unit_step(access: PointerAccess, name: str) -> bool:
    address = polynomial(access.pointer)
    return access.tensors == {name} and any(address.coefficient(atom) == 1 for atom in affine.lane_atoms(address))


def _strided_origin(file: TritonFile, launch: KernelLaunch, tensor: TritonValue) -> TritonValue | None:
    """The launcher's parameter that the tensor is, or is a view of, if nothing settles its layout."""
    is_view = tensor.op in (TritonOp.CALL, TritonOp.ATTRIBUTE) and tensor.data in _RESHAPES | _TRANSPOSES
    if not launch.is_spelled_out or not (is_view or tensor.op is TritonOp.PARAM) or any(map(dtype_name, tensor.args)):
        return None
    views = list(reachable([tensor], lambda view: view.args[:1] if view.callee in _RESHAPES or view is tensor else ()))
    origin, keys = views[-1], {view.key for view in views}
    axes = [place[1] for each in tensor.trace.values if (place := stride_of(each)) and place[0].key in keys]
    if origin.op is not TritonOp.PARAM or any(axis != 0 for axis in axes):
        return None
    if not (is_view and tensor.data in _TRANSPOSES):
        is_reshaped = is_view and bool(axes) and tensor.data != "view"
        is_suspect = is_reshaped or (not is_view and not axes and _is_the_odd_one_out(file, launch, tensor))
        if not is_suspect or _may_be_prepared(file, origin):
            return None
    is_tested = any(_tests_layout(test, keys) for test in inputs(*tensor.trace.tests))
    return None if is_tested or is_guarded(file.host, launch, views, _tests_layout) else origin


def _tests_layout(test: TritonValue, keys: set[int]) -> bool:
    return test.callee in ("is_contiguous", "stride") and bool(test.args) and test.args[0].key in keys


def _is_the_odd_one_out(file: TritonFile, launch: KernelLaunch, tensor: TritonValue) -> bool:
    """Whether it is walked as `numel()` elements in a row, in a file that makes a tensor of its name contiguous."""
    counts = [user for user in tensor.users if user.callee in ELEMENT_COUNTS and user in launch.arguments.values()]
    # An output that copies the layout is walked in the same order, and a helper may test the layout.
    helpers = [user for user in tensor.users if user.op is TritonOp.EXTERN and user.callee != "()"]
    if not counts or helpers or any(user.callee.endswith("_like") for user in tensor.users):
        return False
    return f"{tensor.data} = {tensor.data}.contiguous()".encode() in file.source.data


def _may_be_prepared(file: TritonFile, parameter: TritonValue) -> bool:
    """By a decorator, or by a caller."""
    functions = [file.host.function_of(each.trace) for each in (parameter, *file.host.passed_for(parameter))]
    if any(each is None or any(dotted(node) != "staticmethod" for node in each.decorator_list) for each in functions):
        return True
    passed = map(_unconverted, file.host.passed_for(parameter))
    return any(each.op is not TritonOp.PARAM or _is_asked_for_its_layout(each) for each in passed)


def _is_asked_for_its_layout(tensor: TritonValue) -> bool:
    return any(_tests_layout(user, {tensor.key}) for user in tensor.users)
