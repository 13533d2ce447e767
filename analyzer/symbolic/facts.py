"""How well something is known. Only a proved fact may be the precondition of a rewrite.

A model's plain answers, such as a `Value` or a `Range`, are proved. An answer that may be anything less is a `Fact`.
Only `Proved` has a `value`, so mypy rejects code that reads a fact without checking which kind it is.
"""

from dataclasses import dataclass
from typing import Generic, NoReturn, TypeVar

T_co = TypeVar("T_co", covariant=True)


@dataclass(frozen=True, slots=True)
class Proved(Generic[T_co]):
    """It follows from the source and the declared `bounds`, for every launch."""

    value: T_co


@dataclass(frozen=True, slots=True)
class Observed(Generic[T_co]):
    """It held in some runs."""

    seen: T_co
    runs: int


@dataclass(frozen=True, slots=True)
class Guessed(Generic[T_co]):
    """It comes from a name or a habit. A rule reads it with `guesses.assume`, which no fixer may import."""

    _sealed: T_co
    assumption: str
    """Completes "assuming that ..."."""

    def __bool__(self) -> NoReturn:
        raise TypeError("a guess is neither true nor false")


Fact = Proved[T_co] | Observed[T_co] | Guessed[T_co]


def proved(fact: Fact[T_co] | None) -> T_co | None:
    """What is proved, or None."""
    return fact.value if isinstance(fact, Proved) else None
