"""Stand-ins for the vendors' mathematical libraries, computed in double precision and rounded."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import triton.language as tl

from kernlint.simulator.triton.interpreting.lanes import derived, numpy_type, semantic

_SAME_IN_NUMPY = (
    "sin cos tan sinh cosh tanh exp exp2 expm1 log log2 log10 log1p sqrt cbrt floor ceil trunc rint hypot copysign "
    "fmod fmax fmin abs acos asin atan atan2 acosh asinh atanh"
)
_IN_TORCH = {
    "erf": "erf", "erfc": "erfc", "erfcx": "erfcx", "erfinv": "erfinv", "lgamma": "gammaln", "normcdf": "ndtr",
    "normcdfinv": "ndtri", "j0": "bessel_j0", "j1": "bessel_j1", "y0": "bessel_y0", "y1": "bessel_y1",
    "cyl_bessel_i0": "i0", "cyl_bessel_i1": "i1",
}  # fmt: skip


def _from_torch(name: str) -> Callable[[Any], Any]:
    return lambda x: getattr(torch.special, name)(torch.from_numpy(x)).numpy()


def _rounded(x: Any) -> Any:
    return np.trunc(x + np.copysign(0.5, x))


_REAL: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name, None) or getattr(np, f"arc{name[1:]}") for name in _SAME_IN_NUMPY.split()},
    **{name: _from_torch(other) for name, other in _IN_TORCH.items()},
    "pow": np.power,
    "div": np.divide,
    "divide": np.divide,
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "nearbyint": np.rint,
    "round": _rounded,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "rcp": lambda x: 1 / x,
    "exp10": lambda x: 10**x,
    "sinpi": lambda x: np.sin(np.pi * x),
    "cospi": lambda x: np.cos(np.pi * x),
    "fma": lambda x, y, z: x * y + z,
    "fdim": lambda x, y: np.maximum(x - y, 0),
    "remainder": lambda x, y: x - y * np.rint(x / y),
    "ldexp": lambda x, y: x * 2.0**y,
    "saturate": lambda x: np.clip(x, 0, 1),
    "relu": lambda x: np.maximum(x, 0),
}
_TYPED: dict[str, tuple[Callable[..., Any], Any]] = {
    "isnan": (np.isnan, tl.int1),
    "isinf": (np.isinf, tl.int1),
    "finitef": (np.isfinite, tl.int1),
    "isfinited": (np.isfinite, tl.int1),
    "signbit": (np.signbit, tl.int32),
    "llrint": (np.rint, tl.int64),
    "llround": (_rounded, tl.int64),
    "float2int_rn": (np.rint, tl.int32),
    "nextafter": (np.nextafter, None),
    "ffs": (lambda x: np.where(x, np.log2(np.abs((x & -x).astype(np.float64))) + 1, 0), tl.int32),
    "popc": (np.vectorize(lambda x: (int(x) % (1 << 8 * x.itemsize)).bit_count(), signature="()->()"), tl.int32),
}
"""These take their arguments as they are. With no type, the result has that of the first."""


def stand_in(name: str) -> Callable[..., Any]:
    """Rounding modes and fast variants count as the plain function."""
    base = name.removeprefix("fast_").removesuffix("f") if name.startswith("fast_") or name == "saturatef" else name
    base = base[:-3] if base[-3:] in ("_rn", "_rz", "_rd", "_ru") else base
    if name not in _TYPED and base not in _REAL:
        raise NotImplementedError(f"`libdevice.{name}` has no stand-in")

    def call(*arguments: Any) -> Any:
        values = [semantic.to_tensor(each) for each in arguments]
        widest = max(values, key=lambda each: (each.handle.data.ndim, each.handle.data.size, len(each.shape)))
        for value in values:
            widest = semantic.broadcast_impl_value(widest, value)[0]
        handles = [semantic.broadcast_impl_value(each, widest)[0].handle for each in values]
        function, dtype = _TYPED.get(name) or (_REAL[base], None)
        dtype = dtype or values[0].dtype
        data = function(*(each.data if name in _TYPED else each.data.astype(np.float64) for each in handles))
        result = derived(np.asarray(data).astype(numpy_type(dtype)), dtype, handles)
        return tl.tensor(result, widest.type.with_element_ty(dtype) if widest.type.is_block() else dtype)

    return call
