"""Names a vector function after the code that calls it."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence

from kernlint.analyzer.ascend.api import Trait
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp.declarations import Function
from kernlint.analyzer.cpp.tokens import Tokens
from kernlint.fixers.ascend.chains.plan import Plan
from kernlint.fixers.ascend.chains.site import Site
from kernlint.fixers.ascend.chains.vocabulary import TYPE_WORDS, capital
from kernlint.fixers.ascend.writing import Names

_OF_ANY_CLASS = re.compile(r"^Kernel(?=[A-Z])|(?<=[a-zA-Z0-9])Kernel$")
_OF_ANY_METHOD = re.compile(r"^(?:[Cc]ompute|[Pp]rocess)_?(?![a-z])|^Core(?![a-z])|(?:Core|Impl)$")
_NAMES_A_TYPE = re.compile(r"[Ff]p?(?:16|32)|[Ff]loat|[Hh]alf|[Cc]ast")


def function_name(site: Site, plan: Plan, unit: TracedUnit) -> str:
    """`GeluVF` for `KernelGelu::Compute`, and `GeluFp32VF` if that has another chain for other types."""
    home = site.function.name
    # Headers that do not see each other may be included together.
    owner = None if b"__global__" in unit.source.data else unit.symbols.owner(site.function)
    words = [_OF_ANY_CLASS.sub("", owner.name), _OF_ANY_METHOD.sub("", home)] if owner else [home]
    words += _types_word(plan) if site.choices and not _NAMES_A_TYPE.search(home) else ()
    suffix = "Vf" if re.search(rb"[a-z]Vf\b", unit.file.code) else "VF"
    result = plan.flows[0].writes[-1].tensor.stem
    names = Names(unit)

    def spelled(*more: str) -> str:
        parts = list(dict.fromkeys(filter(None, (*words, *more))))
        if not home.islower() or "_" not in home:
            return "".join([parts[0], *(capital(word) for each in parts[1:] for word in each.split("_")), suffix])
        return "_".join(re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", each).lower() for each in (*parts, "vf"))

    return name if (name := names.like(spelled())) == spelled() else names.like(spelled(result))


def twin_of(lines: Sequence[str], own: Collection[str], home: Function, place: int, unit: TracedUnit) -> str | None:
    """A function above `place` that differs from a new one only in the names that it declares, which are `own`."""
    if any("//" in line for line in lines):
        return None
    new, tokens = list(Tokens(" ".join(lines).replace("__simd_vf__", ""))), unit.file.tokens
    for function in unit.functions:
        start, end, space = function.extent.start, function.extent.end, function.namespace
        is_in_sight = function.file is unit.file and end <= place and home.namespace[: len(space)] == space
        if not is_in_sight or unit.symbols.owner(function) or unit.file.directives_in(start, place):
            continue
        old = [each for each in tokens.within(tokens.between(start, end)) if each != "__simd_vf__"]
        pairs = set(zip(new, old, strict=False))
        is_alike = len(new) == len(old) and all(ours == theirs or ours in own for ours, theirs in pairs)
        is_only_one = len(unit.symbols.named(function.name)) == 1 and "__simd_vf__" in unit.symbols.specifiers(function)
        if is_alike and is_only_one and len(pairs) == len(set(new)) == len(set(old)):
            return function.name
    return None


def _types_word(plan: Plan) -> Iterator[str]:
    types = {kind for found in plan.bindings.values() for each in found for kind in each.values()}
    if len(narrow := types - {"float"} or types) == 1 and min(narrow) in TYPE_WORDS:
        yield capital(TYPE_WORDS[min(narrow)])
    elif any(op.has(Trait.CONVERTS) for flow in plan.flows for op in flow.forms):
        yield "Cast"
