"""What callers are likely to pass: which sizes, layouts, types and values."""

from __future__ import annotations

from kernlint.analyzer.symbolic.facts import Guessed
from kernlint.analyzer.triton.analyses.shapes import is_allocation
from kernlint.analyzer.triton.heuristics.names import words
from kernlint.analyzer.triton.ir.values import TritonValue, alternatives
from kernlint.analyzer.triton.model import JitFunction

_EVENNESS = frozenset(
    {"even", "divisible", "aligned", "align", "full", "exact", "mask", "masked", "masking", "pad", "padded"}
    | {"padding", "tail", "boundary", "bounds", "check", "remainder", "ragged", "uneven", "fast", "last"}
)
_PADDED = frozenset({"padded", "pad", "aligned"})
_NEVER_NEGATIVE = frozenset(
    {"count", "counts", "cnt", "len", "lens", "length", "lengths", "seqlens", "num", "size", "sizes", "flag", "flags"}
    | {"mask", "norm", "norms", "abs", "amax", "absmax", "idx", "index", "indices", "ids", "id", "offsets", "prob"}
    | {"probs", "hist", "scale", "scales", "pos", "positions", "tokens", "mid", "partial", "partials", "dist"}
)
_FLOAT_WORDS = frozenset({"eps", "epsilon", "scale", "alpha", "beta", "value", "val", "p", "fill"})


def is_float(name: str) -> Guessed[bool]:
    return Guessed(bool(words(name) & _FLOAT_WORDS), f"`{name}` is a float")


def leaves_tiles_ragged(flag: TritonValue) -> Guessed[bool]:
    return Guessed(not words(flag.name) & _EVENNESS, "no condition around it makes the tile whole")


def leaves_no_room(size: TritonValue) -> Guessed[bool]:
    return Guessed(not words(size.name) & _PADDED, "the tensor is not allocated in whole tiles")


def may_be_negative(kernel: JitFunction, tensor: str) -> Guessed[bool]:
    passed = [option for value in kernel.arguments(tensor) for option in alternatives(value)]
    # A scratch tensor holds what an earlier kernel left there, which is often a magnitude.
    is_computed = any(is_allocation(value) or value.callee == "abs" for value in passed)
    return Guessed(not is_computed and not words(tensor) & _NEVER_NEGATIVE, f"`{tensor}` can hold negative values")


def is_no_launch_option(keyword: str) -> Guessed[bool]:
    """Each backend has options of its own, and none is in capitals."""
    return Guessed(keyword.isupper(), f"`{keyword}` is no option of the backend")


def is_not_a_power_of_two(size: TritonValue) -> Guessed[bool]:
    return Guessed(True, f"`{size.label}` can be any size, such as 96")


def may_be_strided(tensor: TritonValue) -> Guessed[bool]:
    return Guessed(True, f"callers can pass `{tensor.label}` in any layout")


def may_differ_in_type(first: str, second: str) -> Guessed[bool]:
    return Guessed(True, f"{first} and {second} can differ")


def usual_element_bytes(tensor: str) -> Guessed[int]:
    return Guessed(2, f"an element of `{tensor}` has at least 2 bytes")
