"""Rules register themselves: a file in a language's folder is a rule, and its docstring is the rule's page."""

import pkgutil
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import StrEnum
from functools import cache
from importlib import import_module
from typing import Any, TypeVar

from kernlint.analyzer.findings import Finding
from kernlint.analyzer.languages import Language

Check = Callable[[Any], Iterable[Finding]]
_C = TypeVar("_C", bound=Check)


class Group(StrEnum):
    CORRECTNESS = "correctness"
    PERF = "perf"
    HAZARD = "hazard"
    PEDANTIC = "pedantic"


@dataclass(frozen=True)
class Rule:
    name: str
    group: Group
    language: Language
    check: Check
    page: str
    targets: tuple[str, ...]
    """The targets that the rule is limited to; empty means any, an unknown one included."""

    @property
    def summary(self) -> str:
        return self.page.partition("\n")[0]


_rules: dict[str, Rule] = {}


def rule(name: str, group: Group, *, targets: tuple[str, ...] = ()) -> Callable[[_C], _C]:
    """Register a check, which receives its language's model of one file."""

    def register(check: _C) -> _C:
        language = Language(check.__module__.split(".")[-2])
        page = (sys.modules[check.__module__].__doc__ or "").strip()
        _rules[name] = Rule(name, group, language, check, page, targets)
        return check

    return register


@cache
def rules_of(language: Language) -> tuple[Rule, ...]:
    package = import_module(f"kernlint.checks.{language}")
    for module in pkgutil.iter_modules(package.__path__):
        import_module(f"{package.__name__}.{module.name}")
    return tuple(rule for _, rule in sorted(_rules.items()) if rule.language is language)


def all_rules() -> dict[str, Rule]:
    return dict(sorted((rule.name, rule) for language in Language for rule in rules_of(language)))
