"""The Ascend C model: kernels as execution trees, with their queues, tensors, registers and symbolic values."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

from kernlint.analyzer.ascend.markers import holds_kernels

if TYPE_CHECKING:
    from kernlint.analyzer.ascend.unit import TracedUnit
    from kernlint.analyzer.options import Options
    from kernlint.analyzer.project import Project
    from kernlint.analyzer.source import Source

# Lowering and tracing recurse a few frames for each level of nesting, up to the stated limit.
_RECURSION_LIMIT = 10_000


def analyze(source: Source, project: Project, options: Options) -> TracedUnit | None:
    if not holds_kernels(source.data):
        return None
    from kernlint.analyzer.ascend.unit import TracedUnit

    sys.setrecursionlimit(max(sys.getrecursionlimit(), _RECURSION_LIMIT))
    return TracedUnit(source, project, options)
