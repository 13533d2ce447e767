"""Comparisons of measured figures with thresholds. Each is true, false or unknown."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

Relation = Literal["<", "<=", ">", ">="]

_TESTS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_OPPOSITE: dict[Relation, Relation] = {"<": ">=", "<=": ">", ">": "<=", ">=": "<"}
_DIGITS = 9
"""Figures are rounded to this many places, so that float error in a derived one cannot cross a threshold."""


def format_number(value: float) -> str:
    return f"{value:,.0f}" if value >= 1000 else f"{value:.3g}"


@dataclass(frozen=True)
class Figure:
    """A named value, known exactly, known to lie between `low` and `high`, or unknown."""

    name: str
    low: float | None
    high: float | None

    @staticmethod
    def exact(name: str, value: float | None) -> Figure:
        return Figure(name, value, value)

    def __str__(self) -> str:
        if self.low is None or self.high is None:
            return f"{self.name} is not in the profile"
        low, high = format_number(self.low), format_number(self.high)
        return f"{self.name} = {low}" if low == high else f"{self.name} = {low} to {high}"

    def __lt__(self, threshold: float) -> ThresholdTest:
        return ThresholdTest(self, "<", threshold)

    def __le__(self, threshold: float) -> ThresholdTest:
        return ThresholdTest(self, "<=", threshold)

    def __gt__(self, threshold: float) -> ThresholdTest:
        return ThresholdTest(self, ">", threshold)

    def __ge__(self, threshold: float) -> ThresholdTest:
        return ThresholdTest(self, ">=", threshold)


class Condition:
    """Combine with `&`, `|` and `~`, in three-valued logic."""

    @property
    def holds(self) -> bool | None:
        raise NotImplementedError

    def grounds(self) -> Iterator[ThresholdTest]:
        """The comparisons that decide `holds`, or those that leave it unknown."""
        raise NotImplementedError

    def __invert__(self) -> Condition:
        raise NotImplementedError

    def __and__(self, other: Condition) -> Condition:
        return _Junction((self, other), decided_by=False)

    def __or__(self, other: Condition) -> Condition:
        return _Junction((self, other), decided_by=True)


@dataclass(frozen=True)
class ThresholdTest(Condition):
    figure: Figure
    relation: Relation
    threshold: float

    @property
    def holds(self) -> bool | None:
        if self.figure.low is None or self.figure.high is None:
            return None
        test, threshold = _TESTS[self.relation], round(self.threshold, _DIGITS)
        at_low, at_high = (bool(test(round(end, _DIGITS), threshold)) for end in (self.figure.low, self.figure.high))
        return at_low if at_low == at_high else None

    def grounds(self) -> Iterator[ThresholdTest]:
        yield self

    def __invert__(self) -> ThresholdTest:
        return ThresholdTest(self.figure, _OPPOSITE[self.relation], self.threshold)

    def __str__(self) -> str:
        if self.figure.low is None:
            return str(self.figure)
        return f"{self.figure} (threshold {self.relation} {format_number(self.threshold)})"


@dataclass(frozen=True)
class _Junction(Condition):
    parts: Sequence[Condition]
    decided_by: bool
    """The value of one part that settles the whole: True for "or", False for "and"."""

    @property
    def holds(self) -> bool | None:
        values = [part.holds for part in self.parts]
        if self.decided_by in values:
            return self.decided_by
        return None if None in values else not self.decided_by

    def grounds(self) -> Iterator[ThresholdTest]:
        holds = self.holds
        for part in self.parts:
            if part.holds is holds:
                yield from part.grounds()

    def __invert__(self) -> Condition:
        return _Junction([~part for part in self.parts], not self.decided_by)
