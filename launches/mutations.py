"""Small changes to a case that may get it past the check at which a host rejected it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from typing import TypeVar

from kernlint.launches.cases import AttributeValue, Case, Shape, Tensor, Tensors
from kernlint.launches.hosts import Answer, Definition, Port, Presence
from kernlint.launches.signatures import with_signature

USUAL_SHAPES: dict[int, Shape] = {
    2: (48, 256),
    1: (16384,),
    4: (6, 16, 24, 32),
    3: (6, 24, 128),
    5: (6, 16, 10, 24, 32),
}
"""By rank, in the order to try. Rows are whole blocks, and extents differ, so that a comparison tells which it saw."""

AXIS_NAMES = ("axis", "axes", "dim")

_MOST_DIMENSIONS = 8
LARGEST_EXTENT = 1 << 31
_LONGEST_LIST = 16
_NEAR_COMPARISONS = 4
_SMALL_NUMBERS = (1, 0, -1, 2, 3, 4, 8, 16, 32, 64)
_FORMATS = {3: ("NCL",), 4: ("NCHW", "NHWC"), 5: ("NCDHW", "NDHWC")}

_T = TypeVar("_T")
Slot = tuple[str, int]
"""One dimension of a named tensor."""


def related_shapes(lead: Shape) -> list[Shape]:
    """The shapes that a second tensor usually has beside the first."""
    shapes = (lead, lead[-1:], (1,), lead[1:2], lead[:-1], (*lead[:-1], 1), lead[:1], lead[::-1][:2])
    return [shape for shape in dict.fromkeys(shapes) if shape or not lead]


class Mutations:
    """Only of what `given` leaves open."""

    def __init__(self, definition: Definition, given: Case, signatures: Sequence[int], words: Sequence[str]) -> None:
        self._definition = definition
        self._given = given
        self._signatures = signatures
        self._words = words
        self._attributes = [each for each in definition.attributes if each.name not in given.attributes]

    def after(self, case: Case, answer: Answer) -> Iterator[Case]:
        """The likeliest to help first."""
        free = self.free(case, answer)
        yield from self._with_values(case, [name for name in free if name in answer.values_read], only_missing=True)
        differing = answer.unequal
        for left, right in differing[:_NEAR_COMPARISONS]:
            yield from self._replacing(case, free, left, right)
            yield from self._replacing(case, free, right, left)
        for left, right in differing[:1]:
            yield from self._moving(case, free, left, right)
        yield from self.blind(case, free)
        for left, right in differing[_NEAR_COMPARISONS:]:
            yield from self._replacing(case, free, left, right)
            yield from self._replacing(case, free, right, left)

    def blind(self, case: Case, free: dict[str, Tensor] | None = None) -> Iterator[Case]:
        """Changes that need no hint from the host."""
        free = self.free(case, Answer(None)) if free is None else free
        lead = _lead(case)
        yield from self._with_values(case, [name for name, tensor in free.items() if tensor.values])
        for attribute in sorted(self._attributes, key=lambda each: each.default is not None):
            yield from (case.with_attribute(attribute.name, value) for value in self._guesses(attribute.kind, lead))
        for name in free:
            yield from (case.reshaped({name: shape}) for shape in (*related_shapes(lead), ()))
        yield from (other for length in (1, 2, 3, 4) for other in self._with_list_lengths(case, length))
        for port in self._definition.inputs:
            if port.presence is Presence.OPTIONAL and port.name in free:
                yield replace(case, inputs={**case.inputs, port.name: ()})
        for layout in _FORMATS.get(len(lead), ()):
            yield _with_format(case, len(lead), layout)
        yield from (with_signature(self._definition, case, row) for row in self._signatures)
        for extent in dict.fromkeys(extent for tensor in free.values() for extent in tensor.shape):
            yield from (with_extent(case, _slots(free, extent), new) for new in (1, 2, 3, 4, 2 * extent))

    def _with_list_lengths(self, case: Case, length: int) -> Iterator[Case]:
        """The outputs' lists alone, then all of them."""

        def changed(ports: Sequence[Port], tensors: Tensors, given: Tensors) -> Tensors:
            lists = (port.name for port in ports if port.presence is Presence.LIST and port.name not in given)
            return {**tensors, **{name: tensors[name][:1] * length for name in lists}}

        case = replace(case, outputs=changed(self._definition.outputs, case.outputs, self._given.outputs))
        yield case
        yield replace(case, inputs=changed(self._definition.inputs, case.inputs, self._given.inputs))

    def free(self, case: Case, answer: Answer) -> dict[str, Tensor]:
        """One tensor stands for a list. An inferred output follows the inputs."""
        outputs = {name: group for name, group in case.outputs.items() if name not in answer.inferred}
        fixed = {*self._given.inputs, *self._given.outputs}
        return {name: group[0] for name, group in {**outputs, **case.inputs}.items() if group and name not in fixed}

    def _replacing(self, case: Case, free: dict[str, Tensor], old: int, new: int) -> Iterator[Case]:
        """The host compared `old` with `new`, so whatever in the case is `old` becomes `new`."""
        slots = _slots(free, old)
        if slots and 0 < new < LARGEST_EXTENT:
            groups = [slots, *([slot] for slot in slots)]
            groups += map(list, combinations(slots, 2)) if len(slots) <= 5 else ()
            groups += ([other for other in slots if other != slot] for slot in slots[:6])
            yield from (with_extent(case, group, new) for group in groups)
            yield from (with_extent(case, slots, near) for near in (new + 1, new - 1) if near > 0)
        if 0 < new <= _LONGEST_LIST and old in map(len, (*case.inputs.values(), *case.outputs.values())):
            yield from self._with_list_lengths(case, new)
        ranked = [name for name, tensor in free.items() if len(tensor.shape) == old]
        if ranked and 0 <= new <= _MOST_DIMENSIONS:
            for shape in _of_rank(_lead(case), new):
                yield from (case.reshaped({name: shape}) for name in ranked)
                yield case.reshaped(dict.fromkeys(ranked, shape))
        for name, tensor in free.items():
            if tensor.count == old and 0 < new < LARGEST_EXTENT:
                like = [other.shape for other in case.tensors if other.count == new]
                yield from (case.reshaped({name: shape}) for shape in (*like[:1], (new,)))
            if old in tensor.values and abs(new) < LARGEST_EXTENT:
                yield from (_holding(case, name, values) for values in _with_item(tensor.values, old, new))
        for attribute in self._attributes if abs(new) < LARGEST_EXTENT else ():
            value = case.attributes[attribute.name]
            if attribute.kind == "int" and value == old:
                yield from (case.with_attribute(attribute.name, each) for each in (new, new - 1, new + 1))
            elif isinstance(value, tuple):
                if len(value) == old and 0 <= new <= 2 * _MOST_DIMENSIONS:
                    yield case.with_attribute(attribute.name, ((value or (1,)) * new)[:new])
                yield from (case.with_attribute(attribute.name, each) for each in _with_item(value, old, new))

    def _moving(self, case: Case, free: dict[str, Tensor], left: int, right: int) -> Iterator[Case]:
        """What was compared may be computed from an extent: a sum, a product or a quotient."""
        for extent in dict.fromkeys(extent for tensor in free.values() for extent in tensor.shape):
            slots = _slots(free, extent)
            for old, new in ((left, right), (right, left)):
                scaled = extent * new // old if old and extent * new % old == 0 else 0
                for moved in (extent + new - old, scaled, extent + 2 * (new - old)):
                    if 0 < moved < LARGEST_EXTENT:
                        yield from (with_extent(case, group, moved) for group in (slots, slots[:1], slots[-1:]))

    def _with_values(self, case: Case, names: list[str], *, only_missing: bool = False) -> Iterator[Case]:
        """For the inputs whose contents the host reads: axes, shapes, permutations, paddings."""
        names = [name for name in names if name in case.inputs and not (only_missing and case.inputs[name][0].values)]
        lead = _lead(case)
        for values in _lists(lead) if names else ():
            together = case
            for name in names:
                yield _holding(case, name, values)
                together = _holding(together, name, values)
            yield together
        for name in names:
            paddings = _holding(case, name, (1,) * 2 * len(lead))
            yield paddings.reshaped({name: (len(lead), 2)})

    def _guesses(self, kind: str, lead: Shape) -> Sequence[AttributeValue]:
        guesses: dict[str, Sequence[AttributeValue]] = {
            "bool": (True, False),
            "int": (*_SMALL_NUMBERS, *lead),
            "float": (1.0, 0.0, 2.0, 0.1),
            "string": self._words,
            "int[]": _lists(lead),
            "float[]": [(1.0,) * length for length in range(5)],
        }
        return guesses.get(kind, ())


def _lead(case: Case) -> Shape:
    return max((tensor.shape for tensor in case.tensors if not tensor.values), key=len, default=USUAL_SHAPES[2])


def _lists(lead: Shape) -> list[tuple[int, ...]]:
    rank = len(lead)
    lists = [(1,), (0,), lead, tuple(range(rank))[::-1], (1,) * rank, (0,) * rank, (-1,), (2,), lead[-1:], (4,)]
    lists += [(number,) * length for length in (2, 3, 4, 6, 2 * rank) for number in (1, 0, 2)]
    lists += [lead[2:], (1, 1, *(2,) * (rank - 2))]
    return [each for each in dict.fromkeys(lists) if each]


def _of_rank(lead: Shape, rank: int) -> list[Shape]:
    if rank == 1:
        return [(extent,) for extent in dict.fromkeys((*lead[::-1], 1))]
    usual = USUAL_SHAPES.get(rank, (*(2,) * (rank - 5), *USUAL_SHAPES[5])[:rank])
    parts = (lead[len(lead) - rank :], lead[:rank]) if rank <= len(lead) else ()
    return list(dict.fromkeys((*parts, usual)))


def _slots(free: dict[str, Tensor], extent: int) -> list[Slot]:
    return [(name, index) for name, tensor in free.items() for index, each in enumerate(tensor.shape) if each == extent]


def with_extent(case: Case, slots: Sequence[Slot], new: int) -> Case:
    def changed(name: str, tensor: Tensor) -> Tensor:
        shape = tuple(new if (name, index) in slots else each for index, each in enumerate(tensor.shape))
        return tensor if shape == tensor.shape else replace(tensor, shape=shape)

    return case.mapped(changed)


def _with_format(case: Case, rank: int, layout: str) -> Case:
    return case.mapped(lambda _, tensor: replace(tensor, format=layout) if len(tensor.shape) == rank else tensor)


def _holding(case: Case, name: str, values: tuple[float, ...]) -> Case:
    return case.mapped(
        lambda own, tensor: replace(tensor, shape=(len(values),), values=values) if own == name else tensor
    )


def _with_item(items: tuple[_T, ...], old: int, new: int) -> Iterator[tuple[_T | int, ...]]:
    if old in items:
        yield tuple(new if each == old else each for each in items)
        for place in (index for index, each in enumerate(items) if each == old):
            yield tuple(new if index == place else each for index, each in enumerate(items))
