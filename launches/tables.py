"""Typed access to one table of a `[[launch]]`, with errors that say where and why."""

from __future__ import annotations

import difflib
import re
from collections.abc import Collection, Mapping
from typing import Any, TypeVar

from kernlint.launches.model import LaunchError

_T = TypeVar("_T")
_KINDS = {str: "a string", int: "an integer", list: "an array", dict: "a table"}

CPP_NAME = re.compile(r"(?:::)?[A-Za-z_][\w:]*(?:<[^;{}\n]*>)?", re.ASCII)


class Table:
    def __init__(self, values: Mapping[str, Any], place: str, keys: Collection[str]) -> None:
        self.values = values
        self.place = place
        for key in values:
            if key not in keys:
                close = difflib.get_close_matches(key, keys, n=1)
                hint = f"did you mean `{close[0]}`?" if close else f"choose from {', '.join(keys)}"
                raise self.error(f"unknown key `{key}`; {hint}")

    def error(self, problem: str) -> LaunchError:
        return LaunchError(f"{self.place}: {problem}")

    def get(self, key: str, kind: type[_T], default: _T | None = None) -> _T:
        """Without a default, the key is required."""
        value = self.values.get(key, default)
        if value is None:
            raise self.error(f"`{key}` is missing")
        if type(value) is not kind:
            raise self.error(f"`{key}` must be {_KINDS[kind]}, not {value!r}")
        return value

    def integer(self, key: str, low: int, high: int, default: int | None = None) -> int:
        value = self.get(key, int, default)
        if not low <= value <= high:
            raise self.error(f"`{key}` must be from {low} to {high}, not {value}")
        return value

    def cpp_name(self, key: str) -> str:
        name = self.get(key, str)
        if not CPP_NAME.fullmatch(name):
            raise self.error(f"`{key}` must be a C++ name, not {name!r}")
        return name

    def strings(self, key: str) -> tuple[str, ...]:
        """Numbers count as their text."""
        items = self.get(key, list, [])
        if not all(type(item) in (str, int, float) for item in items):
            raise self.error(f"`{key}` must hold only strings and numbers")
        return tuple(map(str, items))
