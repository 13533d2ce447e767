"""The condition of a CMake `if`: true, false, or None where it cannot be decided."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable
from typing import Any

from kernlint.analyzer.build.cmake_values import UNKNOWN, Lookup, Word, is_false, items

Ask = Callable[[str, str], bool | None]
"""Answers a test of one operand that needs the project, such as `EXISTS path` or `TARGET name`."""

_UNARY = re.compile(r"DEFINED|EXISTS|TARGET|COMMAND|POLICY|TEST|IS_[A-Z]+")
_COMPARISON = re.compile(r"(STR|VERSION_|)(EQUAL|LESS|GREATER|LESS_EQUAL|GREATER_EQUAL)")
_ORDERS: dict[str, Callable[[Any, Any], bool]] = {
    "EQUAL": operator.eq,
    "LESS": operator.lt,
    "GREATER": operator.gt,
    "LESS_EQUAL": operator.le,
    "GREATER_EQUAL": operator.ge,
}
_NUMBER = re.compile(r"[-+]?\d+(\.\d*)?", re.ASCII)
_TRUE = frozenset({"ON", "YES", "TRUE", "Y"})
_LONGEST = 200


def holds(condition: list[Word], lookup: Lookup, ask: Ask) -> bool | None:
    if not 0 < len(condition) <= _LONGEST:
        return None if condition else False
    reader = _ConditionParser(condition, lookup, ask)
    try:
        truth = reader.chain()
    except (IndexError, re.error):
        return None
    return None if reader.left else truth


class _ConditionParser:
    def __init__(self, condition: list[Word], lookup: Lookup, ask: Ask) -> None:
        self.left = condition[::-1]
        self.lookup = lookup
        self.ask = ask

    def chain(self) -> bool | None:
        """CMake gives AND and OR the same precedence."""
        truth = self._term()
        while joint := self._take("AND|OR"):
            both, deciding = (truth, self._term()), joint == "OR"
            truth = deciding if deciding in both else None if None in both else not deciding
        return truth

    def _take(self, pattern: str | re.Pattern[str]) -> str | None:
        is_next = self.left and not self.left[-1].quoted and re.fullmatch(pattern, self.left[-1].text)
        return self.left.pop().text if is_next else None

    def _term(self) -> bool | None:
        if self._take("NOT"):
            truth = self._term()
            return None if truth is None else not truth
        if self._take(r"\("):
            truth = self.chain()
            return truth if self._take(r"\)") else None
        if test := self._take(_UNARY):
            return self._unary(test, self.left.pop().text)
        first = self.left.pop()
        if test := self._take(f"MATCHES|IN_LIST|{_COMPARISON.pattern}"):
            return self._binary(self._value(first), test, self.left.pop())
        return self._truth(first)

    def _unary(self, test: str, operand: str) -> bool | None:
        if UNKNOWN in operand or operand.startswith(("ENV{", "CACHE{")):
            return None
        if test != "DEFINED":
            return self.ask(test, operand)
        value = self.lookup(operand)
        return None if UNKNOWN in (value or "") else value is not None

    def _value(self, word: Word) -> str:
        """An unquoted word names a variable, if there is one."""
        value = None if word.quoted or UNKNOWN in word.text else self.lookup(word.text)
        return word.text if value is None else value

    def _truth(self, word: Word) -> bool | None:
        if UNKNOWN in word.text:
            return None
        if _NUMBER.fullmatch(word.text):
            return float(word.text) != 0
        if word.text.upper() in _TRUE or word.quoted or is_false(word.text):
            return word.text.upper() in _TRUE
        value = self.lookup(word.text) or ""
        return None if UNKNOWN in value else not is_false(value)

    def _binary(self, left: str, test: str, other: Word) -> bool | None:
        if test == "IN_LIST":
            right = self.lookup(other.text) or ""
        else:
            # A larger build may set any variable, but hardly one named `ascend950`.
            is_literal = test == "MATCHES" or (self._value(other) == UNKNOWN and not other.text.isupper())
            right = other.text if is_literal else self._value(other)
        if UNKNOWN in left + right + other.text:
            return None
        if (comparison := _COMPARISON.fullmatch(test)) is None:
            return left in items(right) if test == "IN_LIST" else re.search(right, left) is not None
        kind, order = comparison[1], _ORDERS[comparison[2]]
        if kind == "STR":
            return order(left, right)
        if kind == "VERSION_":
            return order(_version(left), _version(right))
        return bool(_NUMBER.fullmatch(left) and _NUMBER.fullmatch(right)) and order(float(left), float(right))


def _version(text: str) -> list[int]:
    return [*map(int, re.findall(r"[0-9]{1,9}", text)), 0, 0, 0, 0][:4]
