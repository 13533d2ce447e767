"""Finds conversions that may change a number, which a rewrite must not drop or look through."""

from collections.abc import Iterable, Iterator

from kernlint.analyzer.symbolic.normal_form import polynomial_of
from kernlint.analyzer.symbolic.opcodes import CONVERSIONS, Opcode
from kernlint.analyzer.symbolic.ranges import Bounds, Ranges
from kernlint.analyzer.symbolic.values import Carried, Value, walk_all
from kernlint.fixers.registry import Refusal


def lossy_conversions(values: Iterable[Value], bounds: Bounds) -> Iterator[Value]:
    """Those that drop a fraction, or that cut an integer to under 32 bits although it is not proved to fit."""
    ranges = Ranges(bounds)
    for value in walk_all(values):
        if value.op in CONVERSIONS and value.type not in (None, value.args[0].type) and not value.is_float:
            (given,) = value.args
            is_short = (value.bits or 0) < 32 and value.const is None
            if given.is_float or (is_short and not ranges.fits(given, value.type)):
                yield value


def lossy_conversion_refusal(conversion: Value) -> Refusal:
    holder = f"`{conversion.name}`" if conversion.name else "a cast"
    place = f" on line {conversion.span.line}" if conversion.span else ""
    advice = "" if conversion.args[0].is_float else "; declare `bounds` if it always fits"
    return Refusal(f"{holder}{place} converts to `{conversion.type}`, which may change the number{advice}")


def may_be_negative(value: Value) -> bool:
    """Whether any part of a sum may be."""
    terms = polynomial_of(value).terms
    atoms = (atom.value for atom in polynomial_of(value).atoms() if atom.op is not Opcode.ITERATION)
    return any(factor < 0 for factor in terms.values()) or any(Ranges().of(each).low < 0 for each in atoms)


def start_as_held(counter: Carried, text: str, bound: Value | None = None) -> str:
    """A counter's first value, with a cast if the counter's type may change it, or how it compares with the bound."""
    if counter.type is None or not counter.args[0].args:
        return text
    start = counter.args[0].args[0]
    pairs = ((start, bound), (bound, start)) if bound and start.type is not counter.type else ()
    compares_alike = not any(one.is_unsigned and Ranges().of(other).low < 0 for one, other in pairs)
    return text if compares_alike and Ranges().fits(start, counter.type) else f"static_cast<{counter.type}>({text})"
