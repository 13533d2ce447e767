"""Double buffering."""

from __future__ import annotations

from typing import TYPE_CHECKING

from kernlint.fixers.registry import Candidate, fixer

if TYPE_CHECKING:
    from kernlint.analyzer.ascend.analyses.streams import Stream
    from kernlint.analyzer.ascend.unit import TracedUnit
    from kernlint.analyzer.findings import Finding


@fixer("single-buffered-queue")
def fix(finding: Finding[list[Stream]], unit: TracedUnit) -> list[Candidate]:
    """All the loop's queues if they can be had, or else fewer: the tiles, one direction, the reported queue alone."""
    from kernlint.fixers.ascend.more_buffers import deepen, with_side_streams
    from kernlint.fixers.ascend.one_buffer_hazards import reliance_on_one_buffer

    main = finding.subject
    first = main[0]
    one_way = [stream for stream in main if stream.copy.kind is first.copy.kind]
    safe = [stream for stream in main if reliance_on_one_buffer(stream) is None]
    choices = (with_side_streams(main), main, safe * (first in safe), one_way, [first])
    return deepen(unit, [(streams, 2) for streams in choices], most=1)
