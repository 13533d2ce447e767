"""Finds conversions that may change a number, which a rewrite must not drop or look through."""

from collections.abc import Iterable, Iterator

from kernlint.analyzer.symbolic.opcodes import CONVERSIONS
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


def start_as_held(counter: Carried, text: str) -> str:
    """A counter's first value, with a cast if the counter's type may change it."""
    start = counter.args[0]
    is_kept = counter.type is None or not start.args or Ranges().fits(start.args[0], counter.type)
    return text if is_kept else f"static_cast<{counter.type}>({text})"
