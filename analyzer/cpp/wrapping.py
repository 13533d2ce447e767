"""Breaks a long line of C++ after its arguments and operators, at the loosest places that make it fit."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from kernlint.analyzer.cpp.tokens import Tokens

_LOOSEST_FIRST = ("= += -= *= /= %= &= |= ^=", "? :", "||", "&&", "| ^ &", "== != < <= > >=", "<<", "+ -", "* / %")
_OPERATOR_COSTS = {text: 4 + 3 * rank for rank, texts in enumerate(_LOOSEST_FIRST) for text in texts.split()}
_SEPARATOR_COSTS = {";": 0, ",": 2}
_OPENER_COST = 6
_BRACKET_COST = 40
"""For each bracket around a break. It exceeds every operator's, and three outweigh one more line."""
_TEMPLATE_COST = 120
_LINE_COST = 100
_OVERFLOW_COST = 1000
"""For each character beyond the width."""
_SHORTEST_HEAD = 8
_TAB_WIDTH = 4
_WHOLE_LINE = -1


class _Break(NamedTuple):
    end: int
    """Of the line before it."""
    start: int
    """Of the line after it."""
    groups: tuple[int, ...]
    """The brackets around it, outermost first, each as its opener's index."""
    cost: int


class _LineBreaks(NamedTuple):
    cost: int
    lines: tuple[str, ...]


def wrap(line: str, step: str, width: int) -> list[str]:
    """A continuation is indented by one `step` for each bracket around it that holds a break."""
    if _width(line) <= width:
        return [line]
    indent = line[: len(line) - len(line.lstrip())]
    # With one byte for each character, the tokens' offsets index the line.
    breaks = _breaks(Tokens(line.encode("latin-1", errors="replace")))
    useful = [each for each in breaks if each.end > len(indent + step) + _SHORTEST_HEAD]
    places = [_Break(0, len(indent), (), 0), *useful, _Break(len(line), len(line), (), 0)]
    # For each place, and each set of open brackets that hold a break, the cheapest way to end a line there.
    plans: list[dict[tuple[int, ...], _LineBreaks]] = [{} for _ in places]
    plans[0][()] = _LineBreaks(0, ())
    for first, place in enumerate(places[:-1]):
        for broken, plan in plans[first].items():
            for last in range(first + 1, len(places)):
                following = places[last]
                text = indent + step * len(broken) + line[place.start : following.end]
                excess = max(0, _width(text) - width)
                if excess and last > first + 1:
                    break
                cost = plan.cost + _LINE_COST + following.cost + excess * _OVERFLOW_COST
                groups = (*(group for group in broken if group in following.groups[:-1]), *following.groups[-1:])
                # Later plans win a tie, which fills the earlier lines.
                if groups not in plans[last] or cost <= plans[last][groups].cost:
                    plans[last][groups] = _LineBreaks(cost, (*plan.lines, text))
    return list(plans[-1][()].lines)


def _width(text: str) -> int:
    return len(text.expandtabs(_TAB_WIDTH))


def _breaks(tokens: Tokens) -> Iterator[_Break]:
    groups = [_WHOLE_LINE]
    closers: dict[int, int] = {}
    for index in range(len(tokens) - 1):
        text, cost = tokens[index], None
        follows_closely = index > 0 and tokens.touches_next(index - 1)
        if closers.get(groups[-1]) == index:
            groups.pop()
        elif text in ("(", "[", "{"):
            groups.append(index)
            closers[index] = tokens.partner(index) or len(tokens)
            is_list = text == "{" or (text == "(" and follows_closely and tokens[index - 1] not in ("(", "!"))
            cost = _OPENER_COST if is_list and closers[index] > index + 1 else None
        elif text == "<" and follows_closely and (closer := tokens.template_partner(index)):
            groups.append(index)
            closers[index] = closer
        elif text in _SEPARATOR_COSTS:
            cost = _SEPARATOR_COSTS[text]
        elif not follows_closely and not tokens.touches_next(index):
            cost = _OPERATOR_COSTS.get(text)
        if cost is not None and tokens[index + 1] not in (")", "}", ";") and tokens[index + 1].isprintable():
            cost += sum(_TEMPLATE_COST if tokens[group] == "<" else _BRACKET_COST for group in groups[1:])
            yield _Break(tokens.end(index), tokens.start(index + 1), tuple(groups), cost)
