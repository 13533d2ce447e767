"""Numbers as profilers write them and as spreadsheets save them again."""

import math
import re
import unicodedata
from collections.abc import Iterable

from kernlint.analyzer.profile.model import ProfileError

LARGEST = 1e18
"""Above any count or time, and low enough that products of figures stay finite."""

_SMALLEST = 1e-18
_MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "--", "\N{EN DASH}", "\N{EM DASH}"})
_ONE_GROUP = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_FRACTION = re.compile(r"[\d., ]*\d([.,])\d+%?")
_GROUPED = {mark: re.compile(rf"\d{{1,3}}(?:[{mark}' ]\d{{3}})+(?![\d])") for mark in ".,"}


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark that these cells show. `1,234` and `1.234` show nothing: they could be thousands."""
    votes = {".": 0, ",": 0}
    for cell in map(str.strip, cells):
        match = _FRACTION.fullmatch(cell)
        if match and cell.count(match.group(1)) == 1 and not _ONE_GROUP.fullmatch(cell):
            votes[match.group(1)] += 1
    return max(votes, key=votes.__getitem__) if any(votes.values()) else None


def parse_number(text: str, mark: str | None = ".") -> float | None:
    """A count, time or share; None for a missing value. Raises `ValueError` with the cause."""
    text = unicodedata.normalize("NFKC", text).strip().lstrip("'=").strip('" \t').replace("\N{MINUS SIGN}", "-")
    if text.casefold() in _MISSING:
        return None
    scale = 100 if text.endswith("%") else 1
    text = text.removesuffix("%").rstrip()
    if _ONE_GROUP.fullmatch(text):
        if mark is None and "," in text:
            raise ValueError("could be a decimal or thousands; write it with a decimal point")
        mark = mark or "."
    else:
        mark = decimal_mark([text]) or mark or "."
    if grouped := _GROUPED["." if mark == "," else ","].match(text):
        text = re.sub(r"\D", "", grouped.group()) + text[grouped.end() :]
    try:
        value = float(text.replace(mark, "."))
    except ValueError:
        raise ValueError("is not a number") from None
    return _in_range(value / scale)


def json_number(value: object, name: str) -> float | None:
    """Raises `ProfileError`, which names the field."""
    try:
        if value is None or isinstance(value, str):
            return parse_number(value or "", None)
        if isinstance(value, bool) or not isinstance(value, int | float):
            raise ValueError("is not a number")
        return _in_range(value)
    except ValueError as error:
        raise ProfileError(f"`{name}` holds {value!r:.40}, which {error}") from None


def _in_range(value: float) -> float | None:
    if value < 0:
        raise ValueError("is negative")
    if value > LARGEST:
        raise ValueError("is too large")
    if math.isnan(value):
        return None
    return float(value) if value >= _SMALLEST else 0.0
