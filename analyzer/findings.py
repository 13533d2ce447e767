"""What a rule reports."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Generic, Self, TypeVar, cast

from kernlint.analyzer.source import Span
from kernlint.analyzer.symbolic.facts import Fact, Guessed

if TYPE_CHECKING:
    import typing_extensions

    Subject_co = typing_extensions.TypeVar("Subject_co", covariant=True, default=object)
else:
    Subject_co = TypeVar("Subject_co", covariant=True)  # Python 3.11 has no defaults for type variables.

SUPPRESSION_MARKERS = (b"kernlint:", b"noqa", b"NOLINT")
"""A comment that silences findings has one of these."""


@dataclass(frozen=True)
class Finding(Generic[Subject_co]):
    """One problem. `span` lies in the file being linted; related spans may lie in its headers."""

    span: Span
    message: str
    related: Sequence[tuple[Span, str]] = ()
    help: str = ""
    subject: Subject_co = field(default=cast("Subject_co", None), compare=False)
    """The model object that the rule's fixer works from. A finding without one is never given to a fixer."""
    variant: str = ""
    """Which form of the problem this is, where a rule has several; `--statistics` counts each apart."""
    is_pedantic: bool = False
    """Whether it is shown only where a pedantic rule would be, though its rule is on by default."""
    origin: Span | None = None
    """Where the fault is written. If that is a header which shows it by itself, its callers are not reported."""
    rule: str = ""
    """Filled in by the runner."""
    assumption: str = ""
    """Set by `assuming`."""
    suppressed: Collection[Span] = field(default=(), compare=False)
    """The rule's findings in the file that are suppressed, baselined or not asked for.

    Filled in for a fixer, which may take on several at once.
    """

    def assuming(self, guess: Guessed[object]) -> Finding[None]:
        """This finding as one that rests on a guess: it is at most a warning, says what it assumes, and has no fix."""
        message = f"{self.message}, assuming that {guess.assumption}"
        return replace(cast("Finding[None]", self), message=message, subject=None, assumption=guess.assumption)

    def relevant_if(self, *facts: Fact[object] | None) -> Self:
        """Like `assuming`, but the guesses only say whether the problem occurs: the fix is right either way."""
        assumed = " and ".join(dict.fromkeys(fact.assumption for fact in facts if isinstance(fact, Guessed)))
        return (
            replace(self, message=f"{self.message}, assuming that {assumed}", assumption=assumed) if assumed else self
        )
