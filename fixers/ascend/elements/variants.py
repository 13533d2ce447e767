"""Reads a loop once for each combination of types that it is compiled with."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from kernlint.analyzer.ascend.analyses.element_streams import SCALAR_ACCESSES, address_of
from kernlint.analyzer.ascend.host.launched import LaunchedKernel
from kernlint.analyzer.ascend.ir.events import Loop
from kernlint.analyzer.cpp.types import ARITHMETIC, Type
from kernlint.fixers.ascend.elements.passes import Pass
from kernlint.fixers.ascend.elements.reading import read
from kernlint.fixers.registry import Refusal

_MOST_VARIANTS = 64
_USUAL = ("float", "half")


@dataclass
class Variant:
    types: dict[str, str]
    """What each template parameter or macro stands for, as the loop's function spells them."""
    one: Pass | None = None
    refusal: Refusal | None = None
    """Why it has no `one`, or no rewrite."""
    guessed: tuple[str, ...] = ()
    """For the one that stands for all unknown types: the names that the others make a guess about."""


def variants_of(runs: Sequence[tuple[Loop, LaunchedKernel]]) -> list[Variant]:
    found: dict[object, Variant | None] = {}
    for run, launched in runs:
        bound = run.call.bindings.items() if run.call else ()
        parameters = {name: held for name, held in bound if isinstance(held, Type) and held.record is None}
        elements = [address_of(op).element for op in run.ops(*SCALAR_ACCESSES)]
        for assumed, is_all in _assumptions([*parameters.values(), *elements], elements, launched):
            types = {name: assumed.get(kind.name, kind).name for name, kind in parameters.items()}
            bare = (each.name for each in elements if each.name in assumed and each not in parameters.values())
            types = {name: kind for name, kind in types.items() if kind in ARITHMETIC}
            types |= {name: assumed[name].name for name in bare}
            if (key := (tuple(types.items()), context_of(run, launched))) not in found:
                found[key] = _variant(types, run, launched, assumed)
            if not is_all:
                guessed = tuple(name for name in types if parameters.get(name, Type(name)).name in assumed)
                found[None] = Variant({}, None, Refusal("the types of the elements are not known"), guessed)
        if len({tuple(each.types.items()) for each in found.values() if each}) > _MOST_VARIANTS:
            raise Refusal(f"the loop is compiled with over {_MOST_VARIANTS} combinations of types")
    return [each for each in found.values() if each is not None]


def context_of(run: Loop, launched: LaunchedKernel) -> object:
    """What else decides which code a name in the loop stands for: classes as arguments, and the including file."""
    call = run.call
    classes = call.this.classes if call and call.this else ()
    bound = [*(call.bindings.values() if call else ()), *(held for each in classes for held in each.bindings.values())]
    kinds = (held for held in bound if isinstance(held, Type))
    return launched.kernel.unit.source.path, *(each.record for each in classes), *((str(k), k.record) for k in kinds)


def _variant(types: dict[str, str], run: Loop, launched: LaunchedKernel, assumed: Mapping[str, Type]) -> Variant | None:
    try:
        reading = read(run, launched.kernel.unit.symbols, assumed)
        return Variant(types, Pass(reading)) if reading else None
    except Refusal as refusal:
        return Variant(types, refusal=refusal)


def _assumptions(
    kinds: Sequence[Type], elements: Sequence[Type], launched: LaunchedKernel
) -> Iterator[tuple[dict[str, Type], bool]]:
    """Types for the names that a trace leaves open, and whether these are all that can occur."""
    unknown = {each.name for each in elements if each.name not in ARITHMETIC}
    is_open = unknown or any(each.name.startswith("DTYPE_") for each in kinds)
    rows = launched.declared_types() if is_open else []
    if not is_open or (rows and unknown <= rows[0].keys()):
        for row in rows or [{}]:
            yield {name: Type(kind) for name, kind in row.items()}, True
        return
    for kind in _USUAL:
        yield dict.fromkeys(unknown, ARITHMETIC[kind]), False
