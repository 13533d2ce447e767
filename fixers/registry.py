"""Fixers register themselves under a rule's name, and turn its findings into candidates or a refusal."""

from __future__ import annotations

import pkgutil
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

from kernlint.analyzer.edits import Edit
from kernlint.analyzer.findings import Finding
from kernlint.analyzer.languages import Language
from kernlint.analyzer.source import Span
from kernlint.verifier.change import Verifier
from kernlint.verifier.evidence import Evidence


class Refusal(Exception):
    """A precondition does not hold. The message is the reason that the user reads."""


@dataclass(frozen=True)
class Proof:
    """A precondition that holds for every launch."""

    claim: str
    lines: tuple[tuple[Path, int], ...]
    """Those that it follows from."""

    @staticmethod
    def of(claim: str, grounds: Iterable[Span]) -> Proof:
        return Proof(claim, tuple(sorted({(span.path, span.line) for span in grounds})))


@dataclass(frozen=True)
class Candidate:
    title: str
    """Imperative, with this kernel's facts: "use 4 accumulators for `acc`"."""
    edits: Sequence[Edit]
    verify: Verifier
    """Runs in a worker thread, and never under `--no-verify`."""
    unsafe: bool = False
    """Applied only under `--unsafe-fixes`, whatever the verdict."""
    static_evidence: Evidence | None = None
    """A verdict that needs no run; `verify` is then not called."""
    proofs: Sequence[Proof] = ()
    retired: Sequence[Span] = ()
    """Code and lines of comments that go because nothing needs them any more. Only these comments may be lost."""
    optional: Sequence[Edit] = ()
    """Of comments in other files. They are left out where those may not be edited."""
    is_fallback: bool = False
    """It leaves something undone, so an alternative that is about as fast is preferred."""


Fixer = Callable[[Finding[Any], Any], Sequence[Candidate]]
"""Takes a finding and its file's model, and returns alternative rewrites or raises `Refusal`. It runs nothing.

The fastest verified alternative is applied; on a tie, the first.
"""

_F = TypeVar("_F", bound=Fixer)
_fixers: dict[str, Fixer] = {}


def fixer(rule_name: str) -> Callable[[_F], _F]:
    def register(function: _F) -> _F:
        _fixers[rule_name] = function
        return function

    return register


@cache
def _load(language: Language) -> None:
    package = import_module(f"kernlint.fixers.{language}")
    for module in pkgutil.iter_modules(package.__path__):
        import_module(f"{package.__name__}.{module.name}")


def fixer_for(rule_name: str, language: Language) -> Fixer | None:
    _load(language)
    return _fixers.get(rule_name)
