"""What a rule reports."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from kernlint.analyzer.source import Span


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
