"""What the user asks an operator to be run on, by flags or in `[[launch]]` tables."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from kernlint.analyzer.options import Options
from kernlint.analyzer.targets import Target
from kernlint.launches.model import Origin


@dataclass(frozen=True)
class Request:
    """Still in the user's words, since only the operator's definition gives them a meaning."""

    origin: Origin = Origin.COMMAND_LINE
    inputs: tuple[str, ...] = ()
    attributes: tuple[str, ...] = ()
    reference: str = ""
    name: str = ""
    target: Target | None = None
    defines: Mapping[str, str] = field(default_factory=dict)
    include_paths: tuple[Path, ...] = ()
    entry: str = ""
    """The launcher in a Triton file."""

    @staticmethod
    def from_flags(options: Options) -> Request:
        return Request(inputs=options.inputs, attributes=options.attributes, reference=options.reference)

    @property
    def names_a_case(self) -> bool:
        return bool(self.inputs or self.attributes)
