"""What a rule reports."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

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
    assumption: str = ""
    """Set by `assuming`."""

    def assuming(self, guess: Guessed[object]) -> Finding:
        """This finding as one that rests on a guess: it is at most a warning, says what it assumes, and has no fix."""
        message = f"{self.message}, assuming that {guess.assumption}"
        return replace(self, message=message, subject=None, assumption=guess.assumption)

    def relevant_if(self, *facts: Fact[object] | None) -> Self:
        """Like `assuming`, but the guesses only say whether the problem occurs: the fix is right either way."""
        assumed = " and ".join(dict.fromkeys(fact.assumption for fact in facts if isinstance(fact, Guessed)))
        return (
            replace(self, message=f"{self.message}, assuming that {assumed}", assumption=assumed) if assumed else self
        )
