"""What callers are likely to pass: which sizes, layouts, types and values."""

from __future__ import annotations

import re

from kernlint.analyzer.symbolic.facts import Guessed
from kernlint.analyzer.triton.analyses.offsets import is_innermost
from kernlint.analyzer.triton.analyses.shapes import dimension, is_allocation
from kernlint.analyzer.triton.heuristics.names import words
from kernlint.analyzer.triton.ir.values import TritonOp, TritonValue, alternatives, inputs
from kernlint.analyzer.triton.model import JitFunction

_EVENNESS = frozenset(
    {"even", "divisible", "aligned", "align", "full", "exact", "mask", "masked", "masking", "pad", "padded"}
    | {"padding", "tail", "boundary", "bounds", "check", "remainder", "ragged", "uneven", "fast", "last"}
)
_ATTENTION = frozenset({"head", "heads", "nheads", "kv", "rope", "rotary", "attn", "att"})
_WEIGHTS = frozenset({"weight", "weights", "qweight", "w", "experts"})
_VOCABULARY = frozenset({"v", "vocab", "classes"})
_IDENTIFIER = re.compile(r"\w+")
_STATES_A_MULTIPLE = re.compile(
    r"(?:is|are|be|assumes?) (?:always )?(?:an? )?(?:evenly )?(?:multiples? of|divisible by)"
)
_HEDGES = re.compile(r"\b(?:not|if|when|unless|whether|may|might)\b|n't", re.IGNORECASE)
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


def is_not_a_power_of_two(kernel: JitFunction, name: str, size: TritonValue) -> Guessed[bool]:
    """A kernel that steps through heads or a cache serves models whose heads it was written for."""
    own = {name, *(each.name for each in inputs(size) if each.op is not TritonOp.PARAM)}
    values = (*kernel.trace.values, *size.trace.values)
    is_attention = any(words(value.name) & _ATTENTION for value in values if value.name not in own)
    return Guessed(not is_attention, f"`{size.label}` can be any size, such as 96")


def may_not_be_one(kernel: JitFunction, stride: TritonValue) -> Guessed[bool]:
    """Code that follows tables of offsets into packed or paged buffers allocates those itself, with dense rows."""
    is_dense = bool(kernel.index_tensors) and is_innermost(kernel, stride)
    return Guessed(not is_dense, f"`{stride.label}` can be other than 1")


def may_be_ragged(kernel: JitFunction, limit: TritonValue) -> list[Guessed[bool]]:
    """Not if a comment calls it a multiple, or if it is a size of the weights in a matrix product."""
    if limit.op is not TritonOp.PARAM:
        return []
    passed = kernel.arguments(limit.data)
    names = {limit.data, *(each.name for each in passed)}
    texts = [kernel.module.text(kernel.node)]
    texts += (each.module.text(f) for each in passed for f in each.module.functions_at([each.span.start]) if f)
    lines = (line for text in texts for line in text.splitlines())
    stated = [line for line in lines if _STATES_A_MULTIPLE.search(line) and not _HEDGES.search(line)]
    doubts = [not names.isdisjoint(_IDENTIFIER.findall(line)) for line in stated]
    places = [place for each in passed if (place := dimension(each))]
    if passed and len(places) == len(passed) and any(call.callee == "dot" for call in kernel.trace.calls):
        is_vocabulary = any(words(name) & _VOCABULARY for name in names)
        doubts.append(not is_vocabulary and all(words(tensor.name) & _WEIGHTS for tensor, _ in places))
    return [Guessed(not doubt, f"`{limit.data}` need not be a multiple of the tile") for doubt in doubts]


def may_be_strided(tensor: TritonValue) -> Guessed[bool]:
    return Guessed(True, f"callers can pass `{tensor.label}` in any layout")


def may_differ_in_type(first: str, second: str) -> Guessed[bool]:
    return Guessed(True, f"{first} and {second} can differ")


def usual_element_bytes(tensor: str) -> Guessed[int]:
    return Guessed(2, f"an element of `{tensor}` has at least 2 bytes")
