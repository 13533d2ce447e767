"""Changes to a case that a host accepts, which may take it down another of the host's paths."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice, zip_longest
from math import prod
from random import Random

from kernlint.launches.cases import AttributeValue, Case, Tensor
from kernlint.launches.hosts import Answer, Definition, Presence
from kernlint.launches.mutations import AXIS_NAMES, Mutations, related_shapes, with_extent
from kernlint.launches.signatures import signatures, with_signature
from kernlint.launches.sweep import extents, largest_tensor, resized
from kernlint.launches.values import other_attribute_values

_MOST_ELEMENTS = 1 << 27
_MOST_DRAWN = 400
_MOST_MET = 12
_FACTORS = (2, 4, 8, 16, 64, 256, 1024)
_SIZES = (12, 22)
"""The bits of a drawn case's elements."""
_LANES = 64
_OTHER_LAYOUT = {"NCHW": "NHWC", "NHWC": "NCHW", "NCDHW": "NDHWC", "NDHWC": "NCDHW"}


class Neighbours:
    """Extents that are equal stay equal, since hosts check too little to tell a valid case from any other."""

    def __init__(self, definition: Definition, words: Sequence[str]) -> None:
        self._definition = definition
        self._words = words
        self._signatures = signatures(definition)

    def of(self, case: Case, answer: Answer, seed: int) -> Iterator[Case]:
        """Changes of every kind in turn. Another seed gives others."""
        random = Random(f"{seed} {case.count}")
        defaults = {each.name: each.default for each in self._definition.attributes if each.default is not None}
        case = replace(case, attributes={**defaults, **case.attributes})
        listed = [
            [*self._other_inputs(case), *self._other_layouts(case)],
            list(self._other_attributes(case, answer)),
            self._other_types(case, random),
        ]
        for each in listed[:2]:
            random.shuffle(each)
        drawn = (
            (change(case, answer, random) for _ in range(_MOST_DRAWN))
            for change in (_scaled, _across_a_comparison, _proportioned)
        )
        for other in chain.from_iterable(zip_longest(*listed, *drawn)):
            if other is not None and _is_sensible(other):
                yield other

    def repaired(self, original: Case, case: Case, answer: Answer) -> Iterator[Case]:
        """For a neighbour that was rejected: further changes that keep what set it apart."""
        changed = {name: value for name, value in case.attributes.items() if value != original.attributes.get(name)}
        mutations = Mutations(self._definition, Case(attributes=changed), (), self._words)
        numbers = {each.dtype.number for group in case.outputs.values() for each in group}
        # An attribute that names an output's type changes with it.
        old = {each.dtype.number for group in original.outputs.values() for each in group} - numbers
        for name, value in case.attributes.items():
            if type(value) is int and value in old:
                yield from (case.with_attribute(name, number) for number in sorted(numbers))
        yield from (
            other for other in mutations.after(case, answer) if other.key != original.key and _is_sensible(other)
        )

    def _other_types(self, case: Case, random: Random) -> list[Case]:
        rows = random.sample(self._signatures, min(len(self._signatures), _MOST_DRAWN // 16))
        return [with_signature(self._definition, case, row) for row in rows]

    def _other_attributes(self, case: Case, answer: Answer) -> Iterator[Case]:
        for name, value in case.attributes.items():
            others = [] if isinstance(value, float) else other_attribute_values(value, self._words)
            # What the host may have compared it with.
            met = (sum(pair) - value for pair in answer.unequal if type(value) is int and value in pair)
            others += islice((each for each in met if abs(each) < _MOST_ELEMENTS), _MOST_MET)
            # Such as a group for each channel.
            others += extents(case) if type(value) is int and value > 0 else ()
            yield from (case.with_attribute(name, each) for each in dict.fromkeys(others))

    def _other_inputs(self, case: Case) -> Iterator[Case]:
        """An optional input left out or put in, and a small one along another axis of the largest."""
        given = [group[0] for group in case.inputs.values() if group]
        if not given:
            return
        lead = max(given, key=lambda tensor: tensor.count)
        row = next(iter(signatures(self._definition, case)), None)
        for port in self._definition.inputs if row is not None else ():
            assert row is not None
            group, dtype = case.inputs.get(port.name, ()), port.dtypes[row]
            if port.presence is Presence.OPTIONAL and group:
                yield replace(case, inputs={**case.inputs, port.name: ()})
            elif port.presence is Presence.OPTIONAL and dtype and not port.host_reads_values:
                shapes = dict.fromkeys((*(each.shape for each in given), *related_shapes(lead.shape)))
                yield from (replace(case, inputs={**case.inputs, port.name: (Tensor(dtype, each),)}) for each in shapes)
        small = {tensor.shape for tensor in given if tensor.count < lead.count and not tensor.values}
        for old in sorted(small):
            names = [name for name, group in case.inputs.items() if group and group[0].shape == old]
            for shape in dict.fromkeys((*related_shapes(lead.shape), *((each,) for each in lead.shape))):
                yield case.reshaped(dict.fromkeys(names, shape))

    def _other_layouts(self, case: Case) -> Iterator[Case]:
        """Channels last for channels first, or the reverse, in the tensors and the attributes alike."""
        words = (value for value in case.attributes.values() if isinstance(value, str))
        for old in dict.fromkeys((*words, *(each.format for each in case.tensors))):
            if old in _OTHER_LAYOUT:
                yield _relaid(case, old, _OTHER_LAYOUT[old])


def _is_sensible(case: Case) -> bool:
    """Many hosts take an axis that does not exist."""
    rank = max((len(each.shape) for each in case.tensors), default=0)
    named = (value for name, value in case.attributes.items() if name.lower() in AXIS_NAMES)
    axes = (each for value in named for each in (value if isinstance(value, tuple) else (value,)))
    return 0 < largest_tensor(case) <= _MOST_ELEMENTS and all(each in range(-rank, rank) for each in axes)


def _relaid(case: Case, old: str, new: str) -> Case:
    order = [old.index(letter) for letter in new]

    def tensor(_: str, each: Tensor) -> Tensor:
        if len(each.shape) != len(old):
            return each
        return replace(
            each, shape=tuple(each.shape[at] for at in order), format=new if each.format == old else each.format
        )

    def attribute(name: str, value: AttributeValue) -> AttributeValue:
        if isinstance(value, tuple) and len(value) == len(old) and "pad" not in name:
            return tuple(value[at] for at in order)
        return new if value == old else value

    return replace(
        case.mapped(tensor), attributes={name: attribute(name, each) for name, each in case.attributes.items()}
    )


def _scaled(case: Case, _: Answer, random: Random) -> Case | None:
    """One extent grows or shrinks. Half of the time another makes up for it."""
    sizes = extents(case)
    if not sizes or random.random() < 0.15:
        return _with_a_one_grown(case, random)
    extent, factor = random.choice(sizes), random.choice(_FACTORS) ** random.choice((1, -1))
    return _times(case, extent, factor, random) if random.random() < 0.9 else resized(case, {extent: extent + 1})


def _times(case: Case, extent: int, factor: float, random: Random) -> Case:
    new = {extent: max(1, round(extent * factor))}
    if (others := [each for each in extents(case) if each != extent]) and random.random() < 0.5:
        other = random.choice(others)
        new[other] = max(2, round(other / factor))
    return resized(case, new)


def _with_a_one_grown(case: Case, random: Random) -> Case | None:
    """In every tensor that is shaped like the largest."""
    lead = max((each.shape for each in case.tensors if not each.values), key=prod, default=())
    if not (axes := [axis for axis, extent in enumerate(lead) if extent == 1]):
        return None
    axis, tensors = random.choice(axes), {**case.outputs, **case.inputs}
    slots = [(name, axis) for name, group in tensors.items() if group and group[0].shape == lead]
    return with_extent(case, slots, random.choice(_FACTORS) + 1)


def _across_a_comparison(case: Case, answer: Answer, random: Random) -> Case | None:
    """Something that may be a factor of one side changes by as much as would turn the outcome."""
    pairs = [pair for pair in answer.unequal if min(pair) > 0 and max(pair) < _MOST_ELEMENTS]
    if not pairs:
        return None
    old, new = random.sample(random.choice(pairs), 2)
    numbers = [name for name, value in case.attributes.items() if type(value) is int or isinstance(value, tuple)]
    factor = (new / old) * random.choice((1, 1.1, 2.1) if new > old else (1, 0.9, 0.45))
    if numbers and random.random() < 0.25:
        name = random.choice(numbers)
        return case.with_attribute(name, _attribute_times(case.attributes[name], factor, random))
    sizes = extents(case)
    return _times(case, old if old in sizes else random.choice(sizes), factor, random) if sizes else None


def _attribute_times(value: AttributeValue, factor: float, random: Random) -> AttributeValue:
    if isinstance(value, tuple):
        return tuple(
            _attribute_times(each, factor, random) if each != 1 and random.random() < 0.7 else each for each in value
        )
    return max(1, round(value * factor)) if type(value) is int and value > 0 else value


def _proportioned(case: Case, _: Answer, random: Random) -> Case | None:
    """Other extents altogether. A small one may be one that the operator demands, and many paths need whole blocks."""
    sizes = [each for each in extents(case) if each > 8 or random.random() < 0.6]
    bits, weights = random.uniform(*_SIZES), [random.random() ** 3 for _ in sizes]
    new = {old: max(2, round(2 ** (bits * each / sum(weights)))) for old, each in zip(sizes, weights, strict=True)}
    if random.random() < 0.5:
        new = {old: each - each % _LANES or each for old, each in new.items()}
    return resized(case, new) if new else None
