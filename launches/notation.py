"""Cases as users write them: `x=float16[64,128]` and `axis=-1`."""

from __future__ import annotations

import math
import re
import shlex
from collections.abc import Iterable, Iterator
from typing import Any

from kernlint.launches.cases import AttributeValue, Case, Tensor
from kernlint.launches.dtypes import DTYPES, dtype_named
from kernlint.launches.hosts import Definition, Presence
from kernlint.launches.model import LaunchError

_TENSOR = re.compile(r"\s*(\w+)\s*\[([^\]]*)\]\s*(?:@([\w,]+))?\s*(?::(.+))?")
_MOST_DIMENSIONS = 8
_MOST_ELEMENTS = 1 << 40
_BOOLEANS = {"true": True, "false": False, "1": True, "0": False}


def named_tensor(text: str) -> tuple[str, Tensor]:
    """From `NAME=DTYPE[D0,D1]`, then perhaps `@FORMAT` or `@STRIDE0,STRIDE1`, then perhaps `:LOW..HIGH` or `:V0,V1`."""
    name, _, rest = text.partition("=")
    match = _TENSOR.fullmatch(rest)
    if not name.strip() or match is None:
        raise LaunchError(f"input `{text}`: expected NAME=DTYPE[D0,D1,...], such as x=float16[64,128]")
    dtype = dtype_named(match[1])
    if dtype is None:
        raise LaunchError(f"input `{text}`: unknown type; choose from {', '.join(each.name for each in DTYPES)}")
    extents = [each.strip() for each in match[2].split(",") if each.strip()]
    if not all(each.isdecimal() and len(each) < 20 for each in extents):
        raise LaunchError(f"input `{text}`: each extent must be a whole number")
    shape = tuple(map(int, extents))
    if len(shape) > _MOST_DIMENSIONS or math.prod(filter(None, shape)) > _MOST_ELEMENTS:
        raise LaunchError(f"input `{text}`: a tensor has at most {_MOST_DIMENSIONS} dimensions and 2^40 elements")
    low, is_range, high = (match[4] or "").partition("..")
    try:
        span = (_number(low), _number(high)) if is_range else None
        values = tuple(map(_number, low.split(","))) if low and not is_range else ()
    except ValueError:
        raise LaunchError(f"input `{text}`: after `:` comes a range such as 0..64, or values such as 2,3") from None
    if span and not -math.inf < span[0] <= span[1] < math.inf:
        raise LaunchError(f"input `{text}`: a range has two finite ends, the low one first")
    layout = match[3] or ""
    if not layout[:1].isdecimal():
        return name.strip(), Tensor(dtype, shape, layout.upper(), span, values)
    steps = layout.split(",")
    if len(steps) != len(shape) or not all(each.isdecimal() and int(each[:20]) <= _MOST_ELEMENTS for each in steps):
        raise LaunchError(f"input `{text}`: after `@` comes one stride for each dimension, at most 2^40")
    return name.strip(), Tensor(dtype, shape, "", span, values, tuple(map(int, steps)))


def read_case(definition: Definition, inputs: Iterable[str], attributes: Iterable[str]) -> Case:
    """What was given, which may be only part of a case. A format that is not given is empty."""
    ports = {port.name: port for port in (*definition.outputs, *definition.inputs)}
    tensors: dict[str, tuple[Tensor, ...]] = {}
    for name, tensor in map(named_tensor, inputs):
        if name not in ports:
            known = ", ".join(port.name for port in definition.inputs) or "none"
            raise LaunchError(f"{definition.name} has no input `{name}`; it has {known}")
        if tensor.strides:
            raise LaunchError(f"input `{name}`: an operator's tensors are contiguous, and take no strides")
        if name in tensors and ports[name].presence is not Presence.LIST:
            raise LaunchError(f"`{name}` is given twice, but {definition.name} takes one tensor there")
        tensors[name] = (*tensors.get(name, ()), tensor)
    return Case(
        {port.name: tensors[port.name] for port in definition.inputs if port.name in tensors},
        {port.name: tensors[port.name] for port in definition.outputs if port.name in tensors},
        dict(_attribute(definition, text) for text in attributes),
    )


def converted(value: Any, kind: str) -> AttributeValue:
    """A Python value as an attribute of some kind. Raises `ValueError`."""
    if kind.endswith("[]"):
        return tuple(converted(each, kind[:-2]) for each in (value if isinstance(value, list | tuple) else [value]))
    if kind == "string":
        return str(value)
    if kind == "bool" and str(value).lower() in _BOOLEANS:
        return _BOOLEANS[str(value).lower()]
    number = value if isinstance(value, int | float) else _number(str(value))
    if kind == "float":
        return float(number)
    if kind == "int" and abs(number) <= 1 << 63 and number == int(number):
        return int(number)
    raise ValueError(value)


def flags(case: Case, definition: Definition, outputs: Iterable[str] = ()) -> str:
    """To paste into a shell. Of the outputs, only those named; of the attributes, those that are not the default."""
    shown = {**{name: case.outputs[name] for name in outputs}, **case.inputs}
    in_order = (name for name in dict.fromkeys((*case.inputs, *case.outputs)) if name in shown)
    words = [("--input", f"{name}={tensor_text(tensor)}") for name in in_order for tensor in shown[name]]
    defaults = {each.name: each.default for each in definition.attributes}
    changed = ((name, value) for name, value in case.attributes.items() if value != defaults.get(name))
    words += [("--attr", f"{name}={value_text(value)}") for name, value in changed]
    return " ".join(f"{flag} {shlex.quote(text)}" for flag, text in words)


def tensor_text(tensor: Tensor) -> str:
    text = f"{tensor.dtype.name}[{','.join(map(str, tensor.shape))}]"
    text += f"@{tensor.format}" if tensor.format not in ("", "ND") else ""
    text += f"@{','.join(map(str, tensor.strides))}" if tensor.strides else ""
    if tensor.values:
        return f"{text}:{','.join(map(str, tensor.values))}"
    return f"{text}:{tensor.range[0]}..{tensor.range[1]}" if tensor.range else text


def value_text(value: object) -> str:
    if isinstance(value, list | tuple):
        return f"[{','.join(map(value_text, value))}]"
    return str(value).lower() if isinstance(value, bool) else str(value)


def _number(text: str) -> float:
    return int(text) if re.fullmatch(r"\s*[-+]?\d{1,20}\s*", text) else float(text)


def _attribute(definition: Definition, text: str) -> tuple[str, AttributeValue]:
    name, has_value, value = text.partition("=")
    kinds = {each.name: each.kind for each in definition.attributes}
    if not has_value:
        raise LaunchError(f"attribute `{text}`: expected NAME=VALUE")
    if name not in kinds:
        raise LaunchError(f"{definition.name} has no attribute `{name}`; it has {', '.join(kinds) or 'none'}")
    try:
        return name, converted(_split(value, kinds[name].count("[]")), kinds[name])
    except ValueError:
        raise LaunchError(f"attribute `{name}` is of type {kinds[name]}, which `{value}` is not") from None


def _split(text: str, depth: int) -> Any:
    if depth == 0:
        return text
    items: Iterator[str] = iter(
        re.findall(r"\[([^\[\]]*)\]", text) if depth > 1 else filter(None, re.split(r"[\s,\[\]()]+", text))
    )
    return [_split(item, depth - 1) for item in items]
