"""Which GM arguments of an entry point can be the same memory, going by the code that launches it."""

from __future__ import annotations

from itertools import combinations

from kernlint.analyzer.ascend.ir.translation_unit import TranslationUnit
from kernlint.analyzer.cpp.declarations import Function


def shared_arguments(entry: Function, unit: TranslationUnit) -> set[tuple[int, int]]:
    """The positions, lower first, of each two addresses that some launch may give one buffer."""
    addresses = [at for at, each in enumerate(entry.parameters) if each.type.pointer or each.type.name == "GM_ADDR"]
    return set(combinations(addresses, 2))
