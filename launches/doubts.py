"""The ways in which a case that we made from another may have stopped being a valid call.

Most hosts check little, so that one accepts a case proves nothing. Each doubt is a clause for the user, and is worded
alike for all the cases that depart from their base in the same way.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping
from itertools import combinations, permutations
from math import prod

from kernlint.launches.cases import AttributeValue, Case, Shape

_LARGEST_RECORD = 4
"""Rows as short as this are usually points, boxes or pairs."""
_HOLDS_A_SHAPE = re.compile(r"shape|(in|out)put_?size", re.IGNORECASE)
_NOT_A_SIZE = re.compile(r"ax[ie]s|dim|perm|type|mode|format|seed|version", re.IGNORECASE)
_A_DIVISOR = re.compile(r"group|split|head|block|chunk|factor|ratio", re.IGNORECASE)


def has_empty_outputs(case: Case) -> bool:
    outputs = [tensor for group in case.outputs.values() for tensor in group]
    return bool(outputs) and not any(tensor.count for tensor in outputs)


def type_doubts(base: Case, case: Case) -> Iterator[str]:
    stating = [name for name in case.attributes if "type" in name.lower()]
    for before, after in ((base.inputs, case.inputs), (base.outputs, case.outputs)):
        for name in (name for name in before if before[name] and after[name]):
            old, new = before[name][0], after[name][0]
            if old.format != new.format:
                yield f"`{name}` may need another shape as {new.format}"
            if stating and after is case.outputs and old.dtype != new.dtype:
                yield f"`{stating[0]}` may not agree with a {new.dtype.name} `{name}`"


def shape_doubts(base: Case, case: Case, derived: Collection[str]) -> Iterator[str]:
    """The shapes of the `derived` tensors are inferred or measured, and so always fit."""
    old, new = _shapes(base, derived), _shapes(case, derived)
    old = {name: shape for name, shape in old.items() if name in new}
    if ranked := [name for name in old if len(old[name]) != len(new[name])]:
        yield f"`{ranked[0]}` may need {len(old[ranked[0]])} dimensions, not {len(new[ranked[0]])}"
        return
    for name, shape in old.items():
        if 0 in new[name]:
            yield f"`{name}` may have to hold something"
        tensors = base.inputs.get(name) or base.outputs.get(name)
        layout = tensors[0].format if tensors else ""
        for axis in range(len(shape))[-2 if "FRACTAL" in layout else -1 :]:
            is_fixed = "FRACTAL" in layout or "C0" in layout or (axis > 0 and shape[axis] <= _LARGEST_RECORD)
            if is_fixed and new[name][axis] != shape[axis]:
                yield f"axis {axis} of `{name}` may have to be {shape[axis]}"
    yield from _broken_proportions(old, new)
    if lead := max(old, key=lambda name: prod(old[name]), default=""):
        yield from _unfit_attributes(base, case, lead, old[lead], new[lead])


def _shapes(case: Case, derived: Collection[str]) -> dict[str, Shape]:
    """With the constants and attributes that hold one. One tensor stands for a list."""
    tensors = {name: group[0] for name, group in {**case.outputs, **case.inputs}.items() if group}
    shapes = {name: tensor.shape for name, tensor in tensors.items() if name not in derived}
    lists = {name: tuple(map(int, each.values)) for name, each in tensors.items() if each.dtype.is_integer}
    lists |= {name: _numbers(value) for name, value in case.attributes.items()}
    return shapes | {name: numbers for name, numbers in lists.items() if numbers and _HOLDS_A_SHAPE.search(name)}


def _broken_proportions(old: Mapping[str, Shape], new: Mapping[str, Shape]) -> Iterator[str]:
    """Equal extents stay equal, but an operator may also need one to be half of another, or a product of others."""
    for one, other in combinations(old, 2):
        for axis in range(-min(len(old[one]), len(old[other])), 0):
            first, second = old[one][axis], old[other][axis]
            is_own = min(first, second) > 1 and first not in old[other] and second not in old[one]
            if is_own and (change := new[one][axis] * second - new[other][axis] * first):
                yield f"axis {axis} of `{one}` may be too {'long' if change > 0 else 'short'} for `{other}`"
    for flat, full in permutations(old, 2):
        spans = [slice(*ends) for ends in combinations(range(len(old[full]) + 1), 2)]
        for axis, extent in enumerate(old[flat]):
            span = next((each for each in spans if prod(old[full][each]) == extent), None)
            if span and extent > 1 and extent not in old[full] and new[flat][axis] != prod(new[full][span]):
                yield f"axis {axis} of `{flat}` may have to be a product of the extents of `{full}`"


def _unfit_attributes(base: Case, case: Case, lead: str, old: Shape, new: Shape) -> Iterator[str]:
    for name in (name for name in base.attributes if not _NOT_A_SIZE.search(name)):
        for before, after in zip(_numbers(base.attributes[name]), _numbers(case.attributes[name]), strict=False):
            for axis in range(len(old)) if before > 1 and after > 1 else ():
                if before <= old[axis] and after > new[axis]:
                    yield f"`{name}` may be too large for axis {axis} of `{lead}`"
                elif _A_DIVISOR.search(name) and old[axis] % before == 0 and new[axis] % after:
                    yield f"`{name}` may have to divide axis {axis} of `{lead}`"


def _numbers(value: AttributeValue) -> Shape:
    return tuple(each for each in (value if isinstance(value, tuple) else (value,)) if type(each) is int)
