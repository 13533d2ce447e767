"""The one way to read a guess. It is for rules: the import test keeps it out of reach of fixers and the verifier."""

from typing import TypeVar

from kernlint.analyzer.symbolic.facts import Fact, Observed, Proved

_T = TypeVar("_T")


def assume(fact: Fact[_T] | None) -> _T | None:
    """A fact of any kind, taken as true. If a finding then rests on a guess, pass that to `Finding.assuming`."""
    if fact is None:
        return None
    return fact.value if isinstance(fact, Proved) else fact.seen if isinstance(fact, Observed) else fact._sealed
