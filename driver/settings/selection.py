"""Which rules are on."""

from __future__ import annotations

import pkgutil
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from importlib import import_module

from kernlint.analyzer.languages import Language
from kernlint.checks.registry import Group
from kernlint.errors import UsageError, did_you_mean

ALL = "ALL"
UNCHECKED_CODE = "unchecked-code"
UNUSED_SUPPRESSION = "unused-suppression"
NOTICES = {
    UNCHECKED_CODE: """\
Kernel code could not be analysed, so no rule has looked at it.

The message says why. Most often a function does not parse: it has a syntax error, a stray character such as a
no-break space, or a macro that stands for part of a statement. Mend that, or ignore this like any rule.
""",
    UNUSED_SUPPRESSION: """\
A suppression comment names a rule that does not exist, or one that ran and reports nothing there.

Remove the comment, or correct the name. Left in place, it would hide the next real finding on that line.
""",
}
"""The pages of what can be selected and ignored like a rule, but is reported by the driver."""


@cache
def rule_names() -> frozenset[str]:
    """The names, taken from the rules' files, because importing the rules would load every parser."""
    folders = [folder for language in Language for folder in import_module(f"kernlint.checks.{language}").__path__]
    return frozenset(module.name.replace("_", "-") for module in pkgutil.iter_modules(folders))


def checked_selectors(selectors: Iterable[str]) -> tuple[str, ...]:
    """Rule names, group names or `ALL`. Raises `UsageError` for anything else."""
    known = {ALL, *NOTICES, *map(str, Group), *rule_names()}
    checked = tuple(ALL if selector == "all" else selector for selector in selectors)
    for selector in checked:
        if selector not in known:
            hint = did_you_mean(selector, known) or "; `kernlint rule` lists the rules"
            raise UsageError(f"unknown rule `{selector}`{hint}")
    return checked


@dataclass(frozen=True)
class Layer:
    """What one configuration file, or the command line, says. `select` discards the layers below."""

    select: tuple[str, ...] | None = None
    extend: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()


def is_selected(layers: Iterable[Layer], name: str, group: str, *, default: bool) -> bool:
    """Within a layer a rule's name beats its group, which beats `ALL`; on a tie, ignoring wins."""
    selected = default
    for layer in layers:
        if layer.select is not None:
            selected = False
        for selector in (ALL, group, name):
            if selector in layer.ignore:
                selected = False
            elif selector in layer.extend or selector in (layer.select or ()):
                selected = True
    return selected
