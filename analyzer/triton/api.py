"""Spellings of Triton and of the libraries that launchers use."""

import re

LAUNCH = re.compile(rb"\][ \t]*\(")
"""The middle of `kernel[grid](...)`."""

LIBRARIES = ("triton.", "torch.", "math.", "numpy.")
INFINITY = frozenset({"math.inf", "torch.inf", "numpy.inf"})
TUNERS = ("autotune", "libtuner")
PASS_ARGUMENTS_ON = (*TUNERS, "jit", "heuristics", "libentry")
"""Decorators that hand a kernel the arguments of its launch."""

REDUCTIONS = frozenset({"sum", "max", "min", "argmax", "argmin", "dot", "softmax", "prod"})
HINTS = frozenset({"multiple_of", "max_contiguous", "max_constancy"})
"""These return their first argument."""
ASSERTIONS = frozenset({"static_assert", "device_assert", "assume"})
CEILING_DIVISIONS = frozenset({"cdiv", "ceil_div", "ceildiv", "div_up"})
"""As libraries spell it. A function of the project counts by what it computes."""

ALLOCATIONS = frozenset({"empty", "zeros", "ones", "full", "arange", "pad"})
CHANGE_A_CONTAINER = frozenset({"append", "insert", "extend", "pop", "remove", "reverse", "sort", "clear", "update"})
ELEMENT_COUNTS = ("numel", "nelement")
SIZE_CALLS = frozenset({*ELEMENT_COUNTS, "stride", "len", "dim"})
MEASURES = SIZE_CALLS | {"shape", "size", "ndim", "dtype", "device", "element_size"}
"""What can be asked of a tensor without touching its elements."""
KEEPS_DTYPE = frozenset({"contiguous", "view", "reshape", "flatten", "clone", "cuda", "npu", "squeeze", "unsqueeze"})
DTYPE_METHODS = {
    "bool": "bool", "byte": "uint8", "char": "int8", "short": "int16", "int": "int32", "long": "int64",
    "half": "float16", "bfloat16": "bfloat16", "float": "float32", "double": "float64",
}  # fmt: skip
