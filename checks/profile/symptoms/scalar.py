"""Symptoms of the scalar pipe."""

from kernlint.analyzer.profile.model import Metric, ProfiledPipe
from kernlint.checks.profile.conditions import Condition
from kernlint.checks.profile.figures import IDLE, Figures
from kernlint.checks.profile.symptoms.symptom import Guard, Rank, Symptom

SPILLING = 0.30
FEW_ELEMENTS = 32


def works_by_element(f: Figures) -> Condition:
    """Whether the scalar pipe does the kernel's work itself, and does not merely issue it."""
    busy = f.busy(ProfiledPipe.SCALAR)
    if Metric.ELEMENT_ACCESSES in f.kernel.metrics:
        # Each copy may come with a few reads of a reduction's result.
        copies = f.kernel.metrics.get(Metric.LOADS_PER_CORE, 0)
        return (f[Metric.ELEMENT_ACCESSES] >= max(FEW_ELEMENTS, 8 * copies)) & f.dominant(ProfiledPipe.SCALAR)
    return (busy >= max(0.5, 3 * f.busiest_besides(ProfiledPipe.SCALAR))) & (f.compute < 0.5) & ~f.short


def scalar_symptoms(f: Figures) -> list[Symptom]:
    spilling, dominant = f[Metric.SPILL_RATIO] >= SPILLING, f.dominant(ProfiledPipe.SCALAR)
    guards = (
        Guard(spilling, "spills explain the scalar time"),
        Guard(f.back_pressure, "the scalar pipe is only waiting for the vector pipe"),
    )
    by_element = works_by_element(f)
    no_elements = Guard(f[Metric.ELEMENT_ACCESSES] < FEW_ELEMENTS, "few elements are read or written one by one")
    simt_rank = Rank.USUAL if by_element.holds else Rank.LAST_RESORT
    return [
        Symptom(
            "element-by-element",
            "the scalar pipe does the work, one element at a time",
            by_element,
            "replace loops of `GetValue` and `SetValue` with vector calls, or with a copy",
            "scalar-element-loop",
            guards[1:],
            "the time goes to index arithmetic or polling",
            f.relief(ProfiledPipe.SCALAR, 0.95),
        ),
        Symptom(
            "scalar-spills",
            "the scalar unit spends its time loading and storing",
            spilling,
            "pass large structs by reference, copy hot members to locals, and shorten live ranges",
            "scalar-spill-risk",
            (Guard(f.busy(ProfiledPipe.SCALAR) < IDLE, "the scalar pipe is idle"),),
            "the absolute counts fell since the last profile",
            f.relief(ProfiledPipe.SCALAR, min(spilling.figure.low or 0, 0.9)) if f.kernel.vector_core else None,
        ),
        Symptom(
            "data-cache-refills",
            "the scalar unit waits for its data cache",
            f[Metric.DCACHE_REFILL_SHARE] > 0.1,
            "read tiling data into locals once, and copy tables to UB instead of reading GM value by value",
            saves=f[Metric.DCACHE_REFILL_SHARE].low,
        ),
        Symptom(
            "scalar-set-up",
            "scalar set-up is not hidden behind vector work",
            (f.overlap(ProfiledPipe.SCALAR) <= 0.5) & dominant & f.vector_work,
            "use larger tiles, and unroll short fixed loops",
            "small-tile",
            (*guards, Guard(f.short & (f[Metric.LOADS_PER_CORE] < 3), "the set-up is paid only once")),
            saves=f.relief(ProfiledPipe.SCALAR, 0.4),
            other_rules=("per-row-load",),
        ),
        Symptom(
            "scalar-addressing",
            "the scalar pipe sets the pace",
            dominant,
            "if an address is computed from an index for each element, read GM directly from SIMT",
            "scalar-gather-loop",
            (*guards, no_elements),
            "the rows are long and contiguous",
            f.relief(ProfiledPipe.SCALAR, 0.8),
            simt_rank,
            needs_registers=True,
        ),
        Symptom(
            "scalar-scan",
            "the scalar pipe may be scanning",
            dominant,
            "if a loop carries the previous element, compare neighbours independently, as SIMT",
            "serial-scalar-scan",
            (*guards, no_elements),
            saves=f.relief(ProfiledPipe.SCALAR, 0.8),
            rank=simt_rank,
            needs_registers=True,
        ),
    ]
