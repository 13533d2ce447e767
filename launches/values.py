"""The values that generated launches hold: the sets of floats that every verifier uses, scalars, and valid integers."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, Flag, auto
from math import gcd, prod
from random import Random

from kernlint.launches.cases import AttributeValue, Case, Tensor
from kernlint.launches.hosts import Definition, Port

_LARGEST_PLAIN = 100
_DATA_RANGE = (1, 12)
"""Never a divisor of 0, and products of two still fit a byte."""
_LONGEST_SEQUENCE = 1 << 16
_BLOCK_ELEMENTS = 32


class Special(Flag):
    """Kinds of float that random numbers never hit. The runtime knows them by these bits."""

    ZERO = auto()
    MINUS_ZERO = auto()
    SUBNORMAL = auto()
    LARGEST = auto()
    INFINITY = auto()
    NAN = auto()

    def __str__(self) -> str:
        names = ("0", "-0", "subnormals", "the largest finite", "infinities", "NaN")
        return ", ".join(name for kind, name in zip(Special, names, strict=True) if kind in self)


@dataclass(frozen=True)
class VariedInputs:
    """Seeded floats, spread evenly over [low, high)."""

    seed: int = 1
    low: float = -1.0
    high: float = 1.0
    step: float = 0.0
    """If set, values are rounded to its multiples."""
    special: Special = Special(0)  # noqa: RUF009 - immutable
    share: float = 0.0
    """Of the elements that hold a special value instead."""
    spared: int | None = None
    """The index of an element that never does."""

    def __str__(self) -> str:
        if self.share == 1:
            return f"inputs of {self.special}" + ("" if self.spared is None else f" but for element {self.spared}")
        text = f"inputs in [{self.low:g}, {self.high:g})" + (f" in steps of {self.step:g}" if self.step else "")
        return f"{text} with {self.special}" if self.special else text


MIXED_SIGNS = VariedInputs(1)
NEGATIVE = VariedInputs(2, -4.0, -0.25)
POSITIVE = VariedInputs(3, 0.25, 4.0)
WIDE = VariedInputs(5, -1000.0, 1000.0)
EXACT = VariedInputs(4, step=0.25)
"""Small multiples of 1/4, and their products, add up exactly in any order."""

SIGN_SETS = (MIXED_SIGNS, NEGATIVE, POSITIVE)
"""A lane that is wrongly zero wins a maximum only among negative values, and a minimum only among positive ones."""
BEYOND_ONE_SETS = (VariedInputs(8, -3.0, -1.0), VariedInputs(9, 1.0, 3.0))
"""The same for a lane that wrongly holds -1 or 1, as padding often does."""
EXACT_SIGN_SETS = (EXACT, VariedInputs(6, -1.75, -0.25, 0.25), VariedInputs(7, 0.25, 1.75, 0.25))

_TINY = Special.ZERO | Special.MINUS_ZERO | Special.SUBNORMAL
ZEROS = VariedInputs(10, special=Special.ZERO, share=1)
ANY_SPECIAL = VariedInputs(11, special=~Special(0), share=1 / 16)
ANY_BUT_LARGEST = replace(ANY_SPECIAL, special=~Special.LARGEST)
"""Sums of these overflow in no order."""
SPECIAL_SETS = (
    VariedInputs(12, special=_TINY, share=1 / 4),
    VariedInputs(13, special=_TINY, share=1),
    VariedInputs(14, special=Special.LARGEST, share=1 / 32),
    VariedInputs(15, special=Special.INFINITY, share=1 / 128),
    VariedInputs(16, special=Special.NAN, share=1 / 128),
    ZEROS,
)
"""The kinds apart, since one NaN in a row hides what a reduction makes of the others."""
EXTREME_RANGES = (VariedInputs(17, 0.0, 0.0), VariedInputs(18, -1e-38, 1e-38), VariedInputs(19, -3e38, 3e38))
"""The nearest to those that a plain range gives."""
LONE_SETS = tuple(
    replace(ZEROS, seed=20 + index, low=size / 4, high=size, spared=index)
    for index, size in enumerate((1.0, -1.0, 3.0, 1e-3, 100.0, -7.0))
)
"""One term with all its bits among zeros, whose sum no order changes."""

_SHORT_FLOATS = (2.75, -0.625, 0.0, 1.0)


def other_floats(value: float, *, exact_sums: bool = False) -> list[float]:
    """For a scalar argument, the likeliest to show a fault first. With `exact_sums`, none spoils `EXACT`."""
    return [each for each in (*_SHORT_FLOATS, *([] if exact_sums else [0.3, 1000.1])) if each != value]


def other_attribute_values(value: AttributeValue, words: Collection[str]) -> list[AttributeValue]:
    """For the operator's host to accept or reject. `words` are the strings in its code."""
    others: Iterable[AttributeValue]
    if isinstance(value, bool):
        others = [not value]
    elif isinstance(value, float):
        others = other_floats(value)
    elif isinstance(value, int):
        others = (value + 1, value - 1, 0, 1, -1, 2, 3, 2 * value)
    elif isinstance(value, str):
        others = words
    else:
        changed = ((at, new) for at, old in enumerate(value) for new in other_attribute_values(old, words)[:2])
        others = [(*value[:at], new, *value[at + 1 :]) for at, new in changed]
    distinct: dict[AttributeValue, None] = dict.fromkeys(others)
    return [each for each in distinct if each != value]


def other_integers(given: Sequence[int]) -> Iterator[tuple[str, list[int]]]:
    """For a tensor that may hold indices, lengths or flags, each with its description. None exceeds the given ones."""
    random, count, largest = Random(0), len(given), max(1, *given)
    # Lengths are often whole blocks.
    unit = gcd(*given, _BLOCK_ELEMENTS) if any(given) else 1
    falling = [each // unit * (count - index) // count * unit for index, each in enumerate(given)]
    others = {
        "in equal pairs": [given[index // 2] for index in range(count)],
        "falling towards 0": falling,
        "at random": [random.randint(0, largest // unit) * unit for _ in given],
        "0 in places": [random.choice((0, each)) for each in given],
    }
    return ((label, values) for label, values in others.items() if values != list(given))


class IndexPattern(Enum):
    """For a kernel that needs more of its indices than a range: that they are not 0, ascend, or split its rows."""

    ZEROS = auto()
    ONES = auto()
    RISING = auto()
    GROUP_ENDS = auto()
    GROUP_SIZES = auto()


def index_inputs(definition: Definition, case: Case, *, even_ranged: bool = False) -> list[str]:
    """The integer inputs that look like indices, counts or masks, and whose values the case leaves open."""
    ports = (port for port in definition.inputs if _is_open(case, port, even_ranged=even_ranged))
    return [port.name for port in ports if not _is_data(definition, port)]


def with_integer_ranges(definition: Definition, case: Case) -> Case:
    """An index is below every extent of the tensors that it may point into, so it is valid along any axis."""
    indices = index_inputs(definition, case)
    data = [port.name for port in definition.inputs if _is_open(case, port) and port.name not in indices]
    others = [group for name, group in case.inputs.items() if group and name not in indices and not group[0].values]
    indexed = max((group[0] for group in others), key=_count, default=None)
    extents = [*(indexed.shape if indexed else ())]
    extents += (extent for group in case.outputs.values() for tensor in group for extent in tensor.shape if extent > 1)
    bound = max(1, min(extents, default=2))

    def ranged(name: str, tensor: Tensor) -> Tensor:
        if name in indices:
            return replace(tensor, range=(0, 2 if tensor.dtype.bits == 8 else bound))
        return replace(tensor, range=_DATA_RANGE) if name in data else tensor

    return case.mapped(ranged)


def with_plain_floats(case: Case) -> Case:
    """A test's own may be one number throughout, or so large that every result overflows."""

    def plain(_: str, tensor: Tensor) -> Tensor:
        given = tensor.values or tensor.range or ()
        is_odd = not all(abs(each) <= _LARGEST_PLAIN for each in given) or len(set(given)) == 1 < tensor.count
        return replace(tensor, range=None, values=()) if tensor.dtype.is_float and is_odd else tensor

    return case.mapped(plain)


def with_index_pattern(case: Case, names: Collection[str], pattern: IndexPattern) -> Case:
    largest = max((tensor for group in case.inputs.values() for tensor in group), key=_count, default=None)
    rows = largest.shape[0] if largest and largest.shape else 1
    all_rows = prod(largest.shape[:-1]) if largest else 1

    def values(length: int) -> Iterable[int]:
        if pattern is IndexPattern.GROUP_ENDS:
            return (rows * number // length for number in range(1, length + 1))
        if pattern is IndexPattern.GROUP_SIZES:
            return ((all_rows + number) // length for number in range(length))
        return range(length) if pattern is IndexPattern.RISING else [int(pattern is IndexPattern.ONES)]

    def filled(name: str, tensor: Tensor) -> Tensor:
        length = max(1, min(tensor.count, _LONGEST_SEQUENCE))
        return replace(tensor, range=None, values=tuple(values(length))) if name in names else tensor

    return case.mapped(filled)


def _count(tensor: Tensor) -> int:
    return tensor.count


def _is_open(case: Case, port: Port, *, even_ranged: bool = False) -> bool:
    unlisted = (tensor for tensor in case.inputs[port.name] if tensor.dtype.is_integer and not tensor.values)
    return any(even_ranged or not tensor.range for tensor in unlisted)


def _is_data(definition: Definition, port: Port) -> bool:
    """It could as well hold floats, or it is of the result's type in an operator on integers alone."""
    if any(dtype and dtype.is_float for dtype in port.dtypes):
        return True
    return all(each.dtypes == port.dtypes for each in (definition.inputs[0], *definition.outputs[:1]))
