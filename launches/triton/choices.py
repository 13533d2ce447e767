"""The values that are tried for a launcher's open parameters.

A choice is one index for each *knob*: the parameters, and the rank, sizes and type that all open tensors share. So one
step can change every tensor at once and keep them alike.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from math import prod
from typing import Any, NamedTuple

from kernlint.launches.cases import Shape, Tensor
from kernlint.launches.dtypes import DType, dtype_named
from kernlint.launches.model import Origin
from kernlint.launches.triton.cases import Argument, LauncherCase, Parameter, Role

Choice = tuple[int, ...]

_MOST_ELEMENTS = 1 << 22
_DEFAULT: Any = object()
_SHARED: Any = object()
_FORMS: dict[str, Callable[[Shape], Shape]] = {
    "same": lambda s: s,
    "last": lambda s: s[-1:],
    "first": lambda s: s[:1],
    "rows": lambda s: s[:-1],
    "one": lambda s: (1,),
    "scalar": lambda s: (),
    "matrix": lambda s: (*s[-1:], *s[-1:]),
    "inner": lambda s: s[1:],
    "more": lambda s: (*s[:1], *s),
    "transposed": lambda s: (*s[:-2], *s[-2:][::-1]),
    "column": lambda s: (*s[:-1], 1),
    "row": lambda s: (1, *s[1:]),
    "channel": lambda s: (*s[:1], 1, *s[2:]),
    "ends": lambda s: (sum(s[:1]) + 1,),
    "flat": lambda s: (prod(s),),
    "flat rows": lambda s: (prod(s[:-1]),),
    "pairs": lambda s: (*s[:-1], 2),
    "triples": lambda s: (*s[:-1], 3),
    "half": lambda s: (*s[:-1], max(sum(s[-1:]) // 2, 1)),
    "double": lambda s: (*s[:-1], 2 * sum(s[-1:])),
    "longer": lambda s: (*s[:1], *(each + 1 for each in s[1:2]), *s[2:]),
    **{f"rank {rank}": partial(lambda rank, s: s[-1:] * rank, rank) for rank in (3, 4, 5)},
    "stacked": lambda s: (prod(s[-2:]), *s[-1:]),
    "small window": lambda s: (*s[:2], *(3 for _ in s[2:])),
    "pooled": lambda s: (*s[:2], *(max(each // 2, 1) for each in s[2:])),
    "padded": lambda s: (*s[:2], *(each + 2 for each in s[2:])),
}
_VECTOR_NAMES = re.compile(r"(?i)(.*_)?(w|weight|bias|gamma|beta|mean|var|rstd|invstd|scale|vec\d?|zero_point)")
_INDEX_NAMES = re.compile(
    r"(?i)(.*_)?(ind(ex|ices)|idx|ids?|targets?|labels?|offsets?|lens?|lengths|seqlens?|pivots)(_.*)?"
)
_MASK_NAMES = re.compile(r"(?i)(.*_)?(mask|cond|condition)")
_BLAMING = (
    ("type", r"type|float|fp\d|\bint\d"),
    *((each, r"shape|dim\b|\b\dD\b|rank") for each in ("rank", "vectors")),
)
_OTHER_TYPES = ("int64", "int32", "bool", "float32", "float16", "uint8", "int8", "complex64", "float8_e4m3fn")
_SHARED_TYPES = ("float32", "float16", "bfloat16", "int32", "int64", "float64", "bool", "complex64", "int8")


class _Sized(NamedTuple):
    """A value that depends on the shared shape."""

    make: Callable[[Shape], Argument]


def _type(name: str) -> DType:
    dtype = dtype_named(name)
    assert dtype is not None
    return dtype


class Choices:
    def __init__(self, start: LauncherCase) -> None:
        self.start = start
        launcher, self._explores = start.launcher, start.origin is Origin.TRIED
        self._open = [each for each in launcher.parameters if each.name in start.tried or self._explores]
        self._given = max(start.tensors.values(), key=lambda tensor: tensor.count, default=None)
        self.knobs: dict[tuple[str, str], Sequence[Any]] = {}
        """By parameter and aspect. The shared knobs belong to the parameter ``."""
        if self._given is None:
            sizes = [None, 1, *sorted({number + step for number in launcher.numbers[-8:] for step in (0, 8)})]
            self.knobs["", "rank"] = (2, 1, 3, 4, 5)
            self.knobs["", "extent"] = (4, 16, 64, 2, 32, 128)
            self.knobs["", "type"] = tuple(map(_type, _SHARED_TYPES))
            self.knobs["", "last"] = tuple(dict.fromkeys((*sizes, 1024, 5000, 40_000, 300_000)))
            self.knobs["", "first"] = (None, 1, 300, 5000)
        self.knobs["", "vectors"] = (True, False)
        for parameter in self._open:
            name, values = parameter.name, self._values(parameter)
            self.knobs[name, "value"] = values
            if Role.TENSOR in values or Role.TENSORS in values:
                is_index, is_mask = _INDEX_NAMES.fullmatch(name), _MASK_NAMES.fullmatch(name)
                forms = ["vector"] * bool(_VECTOR_NAMES.fullmatch(name) and parameter is not self._open[0])
                types = [_type("int64" if is_index else "bool")] * bool(is_index or is_mask)
                self.knobs[name, "form"] = tuple(dict.fromkeys((*forms, *_FORMS)))
                self.knobs[name, "type"] = tuple(dict.fromkeys((*types, _SHARED, *map(_type, _OTHER_TYPES))))
                self.knobs[name, "fill"] = ("any", "ones", "rising", "spaced")

    @property
    def first(self) -> Choice:
        return (0,) * len(self.knobs)

    def neighbours(self, choice: Choice, blamed: frozenset[str]) -> Iterator[Choice]:
        """One knob turned. The likelier values come first, and sooner for the parameters that an error names."""
        picked = self._picked(choice)
        steps, text = [], " ".join(blamed)
        aspects = [aspect for aspect, pattern in _BLAMING if re.search(pattern, text)]
        for at, ((name, aspect), values) in enumerate(self.knobs.items()):
            if name and aspect != "value" and picked[name, "value"] not in (Role.TENSOR, Role.TENSORS):
                continue
            weight = (0.25 if name in blamed else 0.5 if not name else 1) * (3 if aspect == "fill" else 1)
            weight /= 4 if aspect in aspects else 1
            steps += [(weight * (index + 1), at, index) for index in range(len(values)) if index != choice[at]]
        return ((*choice[:at], index, *choice[at + 1 :]) for _, at, index in sorted(steps))

    def _picked(self, choice: Choice) -> dict[tuple[str, str], Any]:
        return {knob: values[index] for (knob, values), index in zip(self.knobs.items(), choice, strict=True)}

    def case(self, choice: Choice) -> LauncherCase | None:
        picked = self._picked(choice)
        if self._given:
            shape, dtype = self._given.shape, self._given.dtype if self._given.dtype.is_float else _type("float32")
        else:
            extents, dtype = [picked["", "extent"]] * picked["", "rank"], picked["", "type"]
            extents[0] = picked["", "first"] or extents[0]
            shape = (*extents[:-1], picked["", "last"] or extents[-1])
        chosen: dict[str, Argument] = {}
        for name in (parameter.name for parameter in self._open):
            value = picked[name, "value"]
            if value in (Role.TENSOR, Role.TENSORS):
                own = dtype if picked[name, "type"] is _SHARED else picked[name, "type"]
                form = _FORMS.get(picked[name, "form"]) or _FORMS["last" if picked["", "vectors"] else "same"]
                tensor = _filled(Tensor(own, form(shape), ""), picked[name, "fill"], shape)
                if tensor.count > _MOST_ELEMENTS:
                    return None
                value = tensor if value is Role.TENSOR else (tensor, tensor)
            if value is not _DEFAULT:
                chosen[name] = value.make(shape) if isinstance(value, _Sized) else value
        arguments = {**self.start.arguments, **chosen}
        ordered = {each.name: arguments[each.name] for each in self.start.launcher.parameters if each.name in arguments}
        return replace(self.start, arguments=ordered, tried=frozenset(chosen))

    def _values(self, parameter: Parameter) -> list[Any]:
        roles = parameter.roles
        if not roles or (roles[0] is not Role.TENSOR and not parameter.is_optional):
            roles = tuple(dict.fromkeys((*roles, Role.TENSOR, Role.INTEGER, Role.FLOAT, Role.INTEGERS, Role.WORD)))
        groups = [self._of_role(role, parameter) for role in roles]
        # The best two of each role, and then the rest of each.
        values = [*groups[0][:4], *(each for group in groups[1:] for each in group[:2]), None]
        values += (
            each
            for role, group in zip(roles, groups, strict=True)
            if role in parameter.roles or not parameter.roles
            for each in group
        )
        distinct = {(type(each), each): each for each in values}
        return [_DEFAULT] * parameter.is_optional + list(distinct.values())

    def _of_role(self, role: Role, parameter: Parameter) -> list[Any]:
        numbers = [each for each in parameter.constants if not isinstance(each, str)]
        if role is Role.INTEGER:
            is_named = re.fullmatch(r"(?i)(n|num|block)_.*|.*_?(size|count|len|length)|[nmkc]", parameter.name)
            is_size = is_named or parameter.is_for_constructor
            return [
                *_SIZES[: bool(is_size)],
                1,
                0,
                2,
                *_SIZES,
                -1,
                *(each for each in numbers if type(each) is int),
                3,
                16,
                64,
                2000,
            ]
        if role is Role.WORD:
            return [
                *(each for each in parameter.constants if isinstance(each, str)),
                *self.start.launcher.words[:12],
            ] or [""]
        if role is Role.FLOAT:
            return [1e-5 if "eps" in parameter.name else 0.5, *map(float, numbers), 0.0, 1.0, 2.0, float("inf")]
        if role is Role.INTEGERS:
            is_step = re.search("pad|stride|dilation", parameter.name)
            return [*(_STEPS if is_step else _SHAPES), *(_SHAPES if is_step else _STEPS)]
        if role is Role.DTYPE:
            return [_type(name) for name in ("float32", "float16", "int64", "float64")]
        return [False, True] if role is Role.FLAG else [None] if role is Role.NOTHING else [role]


def _filled(tensor: Tensor, fill: str, shape: Shape) -> Tensor:
    if fill == "any" or not tensor.shape:
        return tensor
    if fill == "ones" or not tensor.dtype.is_integer:
        return replace(tensor, values=(1,)) if not tensor.dtype.is_float else replace(tensor, range=(0.25, 0.75))
    length = min(tensor.shape[-1], 64)
    step = max(sum(shape[:1]) // max(length - 1, 1), 1) if fill == "spaced" else 1
    return replace(tensor, values=tuple(range(0, length * step, step)))


_SIZES = [_Sized(lambda s: sum(s[-1:])), _Sized(lambda s: sum(s[:1])), _Sized(lambda s: prod(s[2:])), _Sized(prod)]
_SHAPES = [
    _Sized(lambda s: s),
    _Sized(lambda s: s[2:]),
    _Sized(lambda s: s[-1:]),
    _Sized(lambda s: (2,) * len(s[2:])),
    _Sized(lambda s: tuple(2 * each for each in s[2:])),
    _Sized(lambda s: tuple(range(len(s)))[::-1]),
    _Sized(lambda s: (2, *s)),
]
_STEPS = [
    _Sized(lambda s: (1,) * len(s[2:])),
    _Sized(lambda s: (1,) * 2 * len(s[2:])),
    _Sized(lambda s: (0,) * len(s[2:])),
    _Sized(lambda s: (1,) * len(s)),
    *((each,) * count for each in (1, 0) for count in (1, 2, 3, 4, 6)),
    (True, True, True),
]
