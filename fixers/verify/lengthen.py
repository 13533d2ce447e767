"""Longer launches made from short unit tests. They keep the tile sizes, so each pass of a loop stays what it was."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from kernlint.analyzer.cpp.includes import lexed
from kernlint.fixers.verify.bench import Bench, Case
from kernlint.fixers.verify.claims import Workload
from kernlint.launches.model import Origin
from kernlint.simulator.results import Run

_FACTOR = 8


def longer_cases(bench: Bench, case: Case, run: Run, workload: Workload | None) -> Iterator[Case]:
    """Guesses, of which the caller keeps one that the original runs without a fault."""
    if case.launch.origin is not Origin.UNIT_TEST or workload is None:
        return
    many_cores = any(kernel.cores > 1 for kernel in run.kernels)
    overlay, fields = _with_more_work(bench, run, workload)
    if overlay:
        # Every buffer grows too. Two of the fields may multiply each other.
        longer = replace(case, rewrite=lambda _: overlay, derived=f"{_FACTOR} times its {', '.join(sorted(fields))}")
        for scale in (_FACTOR, _FACTOR**2)[: len(fields)]:
            yield replace(longer, gm_scale=scale)
        if many_cores:
            yield replace(longer, gm_scale=_FACTOR**2, cores=1, derived=f"{longer.derived}, on one core")
    if many_cores:
        yield replace(case, cores=1, derived="on one core")


def _with_more_work(bench: Bench, run: Run, workload: Workload) -> tuple[dict[Path, bytes], set[str]]:
    """The test's files with each `tiling->field = value;` of the workload multiplied, and those fields."""
    names = "|".join(map(re.escape, sorted(workload.names))).encode()
    assignment = re.compile(rb"(?:->|\.)\s*(%b)\s*=(?!=)([^;{}]+);" % names)
    project, overlay, fields = bench.change.before, {}, set()
    for path in run.files_read if names else ():
        code = lexed(project, path).code if project.exists(path) else b""
        data = bytearray(project.source(path).data) if b"ICPU_RUN_KF" in code else bytearray()
        for match in reversed(list(assignment.finditer(code))) if data else ():
            if not re.search(rb"(?:->|\.)\s*(?:%b)\b" % names, match[2]):
                data[match.start(2) : match.end(2)] = b" %d * (%b)" % (_FACTOR, match[2])
                overlay[path] = bytes(data)
                fields.add(match[1].decode())
    return overlay, fields
