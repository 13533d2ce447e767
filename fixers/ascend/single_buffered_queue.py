"""Double buffering."""

from __future__ import annotations

from typing import TYPE_CHECKING

from kernlint.fixers.registry import Candidate, fixer

if TYPE_CHECKING:
    from kernlint.analyzer.ascend.streams import Stream
    from kernlint.analyzer.ascend.unit import Unit
    from kernlint.analyzer.findings import Finding


@fixer("single-buffered-queue")
def fix(finding: Finding, unit: Unit) -> list[Candidate]:
    """All the loop's queues if they can be had, or else fewer: the tiles, one direction, the reported queue alone."""
    from kernlint.fixers.ascend.more_buffers import deepen, with_side_streams

    main: list[Stream] = finding.subject
    first = main[0]
    one_way = [stream for stream in main if stream.copy.kind is first.copy.kind]
    choices = (with_side_streams(main), main, one_way, [first])
    return deepen(unit, [(streams, 2) for streams in choices], most=1)
