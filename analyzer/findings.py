"""What a rule reports."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from kernlint.analyzer.source import Span
from kernlint.analyzer.symbolic.facts import Fact, Guessed


@dataclass(frozen=True)
class Finding:
    """One problem. `span` lies in the file being linted; related spans may lie in its headers."""

    span: Span
    message: str
    related: Sequence[tuple[Span, str]] = ()
    help: str = ""
    subject: Any = field(default=None, compare=False)
    """The model object that the rule's fixer works from. None means that this finding has no fix."""
    variant: str = ""
    """Which form of the problem this is, where a rule has several; `--statistics` counts each apart."""
    rule: str = ""
    """Filled in by the runner."""
    assumptions: tuple[str, ...] = ()
    """The guesses that it rests on. With any, it is a warning at most, and its message lists them."""

    def assuming(self, *facts: Fact[object] | None) -> Finding:
        """This finding, resting on those of the facts that are guessed."""
        guessed = (fact.assumption for fact in facts if isinstance(fact, Guessed))
        return replace(self, assumptions=tuple(dict.fromkeys((*self.assumptions, *guessed))))
