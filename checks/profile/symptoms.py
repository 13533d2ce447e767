"""The table from symptom to remedy. The thresholds are starting points: judge each remedy by total time alone."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum

from kernlint.analyzer.profile.model import Metric, ProfiledPipe
from kernlint.checks.profile.conditions import Condition
from kernlint.checks.profile.figures import IDLE, Figures

IMBALANCED = 1.3
SEVERELY_IMBALANCED = 2.0
SPILLING = 0.30
TINY_TRANSFER_BYTES = 2048
MANY_TRANSFERS = 8


class Stage(IntEnum):
    """The order in which to act on symptoms, since an earlier problem distorts the figures of the later ones."""

    CORES = 1
    WORKLOAD = 2
    VECTOR_FUNCTIONS = 3
    CACHE = 4
    PIPES = 5


@dataclass(frozen=True)
class Guard:
    """Rules a symptom out when it is known to hold."""

    condition: Condition
    reason: str
    grey: bool = False
    """The figure lies between two thresholds: the reader is told, but given no advice."""


@dataclass(frozen=True)
class Symptom:
    name: str
    stage: Stage
    title: str
    shown_by: Condition
    remedy: str
    rule: str | None = None
    guards: tuple[Guard, ...] = ()
    caution: str = ""
    """What would rule the remedy out, and only the source can show."""
    pipe: ProfiledPipe | None = None
    distorts: bool = False
    """Later advice is provisional until this is mended."""


def symptoms(figures: Figures) -> list[Symptom]:
    """Within one pipe, the order is its own work, then its overlap, then its bandwidth."""
    return [
        *whole_kernel(figures),
        *_vector_functions(figures),
        *_vector_pipe(figures),
        *_loads(figures),
        *_stores(figures),
        *_queue_depth(figures),
        *_scalar_pipe(figures),
    ]


def whole_kernel(f: Figures) -> list[Symptom]:
    idle = (f.peak < 0.5) & (f.compute < IDLE)
    for pipe in (ProfiledPipe.MTE2, ProfiledPipe.MTE3):
        if pipe in f.kernel.overlaps:
            idle &= f.overlap(pipe) < 0.1
    severe = (f[Metric.IMBALANCE] > SEVERELY_IMBALANCED).holds
    return [
        Symptom(
            "core-imbalance",
            Stage.CORES,
            "the cores are severely imbalanced" if severe else "the cores are imbalanced",
            f[Metric.IMBALANCE] > (SEVERELY_IMBALANCED if severe else IMBALANCED),
            "split the work evenly in the tiling, and spread the remainder over the cores",
            distorts=True,
        ),
        Symptom(
            "too-little-work",
            Stage.WORKLOAD,
            "there is too little work to judge",
            idle,
            "profile a larger shape",
            distorts=True,
        ),
        Symptom(
            "data-cache-refills",
            Stage.CACHE,
            "the scalar unit waits for its data cache",
            f[Metric.DCACHE_REFILL_SHARE] > 0.1,
            "read tiling data into locals once, and copy tables to UB instead of reading GM value by value",
        ),
    ]


def _vector_functions(f: Figures) -> list[Symptom]:
    fragmented = (f[Metric.CALL_OVERHEAD] > 0.15) | (f[Metric.CALLS_PER_CORE] > 8)
    linear_sum = (f[Metric.ADDS_PER_LANE_SUM] >= 4) & (f[Metric.LANE_SUMS] > 0) & (f[Metric.INSTRUCTIONS_PER_CALL] > 4)
    stalls = f[Metric.STALL_RATIO]
    return [
        Symptom(
            "short-vector-calls",
            Stage.VECTOR_FUNCTIONS,
            "a vector function is called many times",
            fragmented,
            "move the loop inside the function; an argument read per row becomes a broadcast load",
            "fragmented-vf-call",
            caution="state is carried between calls, or each call works on a freshly loaded tile",
        ),
        Symptom(
            "accumulator-stalls",
            Stage.VECTOR_FUNCTIONS,
            "vector instructions wait for the previous result",
            (stalls >= 0.1) | (f[Metric.STALLS_PER_CALL] > 10),
            "use four accumulators, or two for 3 to 7 steps; `#pragma unroll` does not help",
            "serial-accumulator",
            (
                Guard(fragmented, "short vector calls explain the stalls"),
                Guard(f[Metric.UB_TRAFFIC] >= 1.0, "UB traffic explains the stalls"),
                Guard(f[Metric.STORES_PER_ACCUMULATION] > 0.5, "results are stored, not accumulated"),
                Guard(linear_sum, "the chain ends in a lane reduction, so a pairwise fold applies instead"),
                Guard((stalls >= 0.1) & (stalls <= 0.2), "the stalls are too mild to blame on one chain", grey=True),
            ),
        ),
        Symptom(
            "sequential-row-sum",
            Stage.VECTOR_FUNCTIONS,
            "a row's chunks are added in sequence before the lane reduction",
            linear_sum,
            "add the chunks pairwise, merging the partial one",
            "linear-sum-fold",
            caution="the sum runs across rows, or is already folded",
        ),
    ]


def _vector_pipe(f: Figures) -> list[Symptom]:
    idle = (Guard(f.busy(ProfiledPipe.VECTOR) < IDLE, "the vector pipe is idle"),)
    starved = f[Metric.EXECUTE_IPC] < 1.2
    return [
        Symptom(
            "ub-traffic",
            Stage.PIPES,
            "the vector pipe moves as much through UB as it computes",
            (f[Metric.UB_TRAFFIC] >= 1.0) | (f.ratio(Metric.LOAD_STORE_IPC, Metric.EXECUTE_IPC) >= 0.7),
            "keep the whole chain of operations in registers; converting half of it can be slower",
            "ub-round-trip",
            idle,
            "the compiler already fuses the chain, or there is only one operation",
            ProfiledPipe.VECTOR,
        ),
        Symptom(
            "serial-streams",
            Stage.PIPES,
            "the vector pipe seldom issues two instructions at once",
            starved,
            "if there are independent streams, interleave them, each with its own temporaries",
            "serialized-streams",
            idle,
            "the streams are short enough for the out-of-order window to overlap them",
            ProfiledPipe.VECTOR,
        ),
        Symptom(
            "dependent-chain",
            Stage.PIPES,
            "the vector pipe may be following one dependent chain",
            starved,
            "if the chain passes through UB, keep it in registers",
            "ub-round-trip",
            idle,
            pipe=ProfiledPipe.VECTOR,
        ),
    ]


def _tiny(f: Figures, size: Metric, count: Metric) -> Condition:
    return (f[size] < TINY_TRANSFER_BYTES) & (f[count] >= MANY_TRANSFERS)


def _loads(f: Figures) -> list[Symptom]:
    overlap, busy = f.overlap(ProfiledPipe.MTE2), f.busy(ProfiledPipe.MTE2)
    return [
        Symptom(
            "loads-not-overlapped",
            Stage.PIPES,
            "loading and computing take turns",
            (overlap < 0.05) & f.dominant(ProfiledPipe.MTE2) & f.vector_work,
            "give the streamed input two buffers",
            "single-buffered-queue",
            caution="it has two already: then look for under 3 iterations, a misordered queue, or a shallow one",
            pipe=ProfiledPipe.MTE2,
        ),
        Symptom(
            "loads-partly-overlapped",
            Stage.PIPES,
            "loads overlap computing only in part",
            (overlap >= 0.05) & (overlap <= 0.6) & f.dominant(ProfiledPipe.MTE2) & f.vector_work,
            "load more rows an iteration: (UB - fixed bytes) / bytes a row over all buffers",
            "per-row-load",
            (
                Guard(busy >= 0.8, "the load pipe is already saturated"),
                Guard(busy >= 0.7, "the load pipe is nearly saturated, so larger loads may gain little", grey=True),
            ),
            "UB is full, or under 3 iterations would remain",
            ProfiledPipe.MTE2,
        ),
        Symptom(
            "tiny-loads",
            Stage.PIPES,
            "loads are tiny",
            _tiny(f, Metric.BYTES_PER_LOAD, Metric.LOADS_PER_CORE),
            "load a batch of rows in one copy",
            "per-row-load",
            (Guard(busy < IDLE, "the load pipe is idle"),),
            "the rows are scattered in GM",
            ProfiledPipe.MTE2,
        ),
    ]


def _stores(f: Figures) -> list[Symptom]:
    high = (f.busy(ProfiledPipe.MTE3) >= 0.5) | f.dominant(ProfiledPipe.MTE3, within=0.8)
    tiny = _tiny(f, Metric.BYTES_PER_STORE, Metric.STORES_PER_CORE) & (f.busy(ProfiledPipe.MTE3) >= IDLE)
    return [
        Symptom(
            "stores-not-overlapped",
            Stage.PIPES,
            "storing and computing take turns",
            (f.overlap(ProfiledPipe.MTE3) < 0.3) & (f.exposed(ProfiledPipe.MTE3) >= IDLE) & f.vector_work,
            "give the streamed output two buffers",
            "single-buffered-queue",
            caution="it has two already",
            pipe=ProfiledPipe.MTE3,
        ),
        Symptom(
            "store-traffic",
            Stage.PIPES,
            "the store pipe is busy",
            high,
            "if a result is stored to GM and loaded straight back, fuse its consumer",
            "gm-round-trip",
            caution="another core reads the result",
            pipe=ProfiledPipe.MTE3,
        ),
        Symptom(
            "frequent-stores",
            Stage.PIPES,
            "stores are tiny" if tiny.holds else "the store pipe may be busy with one store a row",
            tiny if tiny.holds else high,
            "collect the rows in UB and store them once",
            "per-row-store",
            caution="the destination is scattered, or UB has no room",
            pipe=ProfiledPipe.MTE3,
        ),
    ]


def _queue_depth(f: Figures) -> list[Symptom]:
    if f.dominant(ProfiledPipe.MTE3).holds:
        pipe, tiny = ProfiledPipe.MTE3, _tiny(f, Metric.BYTES_PER_STORE, Metric.STORES_PER_CORE)
    else:
        pipe, tiny = ProfiledPipe.MTE2, _tiny(f, Metric.BYTES_PER_LOAD, Metric.LOADS_PER_CORE)
    return [
        Symptom(
            "copy-bound",
            Stage.PIPES,
            "a copy pipe sets the pace",
            f.dominant(pipe),
            "with two buffers and spare UB, try 4 to 8; gains level off past 6",
            "shallow-queue",
            (
                Guard(f[Metric.IMBALANCE] > IMBALANCED, "the cores are imbalanced"),
                Guard(f[Metric.SPILL_RATIO] >= SPILLING, "the scalar unit is spilling"),
                Guard(tiny, "the transfers are tiny, so batching them comes first"),
            ),
            pipe=pipe,
        )
    ]


def _scalar_pipe(f: Figures) -> list[Symptom]:
    spilling, dominant = f[Metric.SPILL_RATIO] >= SPILLING, f.dominant(ProfiledPipe.SCALAR)
    guards = (
        Guard(spilling, "spills explain the scalar time"),
        Guard(f.back_pressure, "the scalar pipe is only waiting for the vector pipe"),
    )
    return [
        Symptom(
            "scalar-spills",
            Stage.PIPES,
            "the scalar unit spends its time loading and storing",
            spilling,
            "pass large structs by reference, copy hot members to locals, and shorten live ranges",
            "scalar-spill-risk",
            (Guard(f.busy(ProfiledPipe.SCALAR) < IDLE, "the scalar pipe is idle"),),
            "the absolute counts fell since the last profile",
            ProfiledPipe.SCALAR,
        ),
        Symptom(
            "scalar-set-up",
            Stage.PIPES,
            "scalar set-up is not hidden behind vector work",
            (f.overlap(ProfiledPipe.SCALAR) <= 0.5) & dominant & f.vector_work,
            "use larger tiles, and unroll short fixed loops",
            "per-row-load",
            guards,
            pipe=ProfiledPipe.SCALAR,
        ),
        Symptom(
            "scalar-addressing",
            Stage.PIPES,
            "the scalar pipe sets the pace",
            dominant,
            "if an address is computed from an index for each element, read GM directly from SIMT",
            "scalar-gather-loop",
            guards,
            "the rows are long and contiguous",
            ProfiledPipe.SCALAR,
        ),
        Symptom(
            "scalar-scan",
            Stage.PIPES,
            "the scalar pipe may be scanning",
            dominant,
            "if a loop carries the previous element, compare neighbours independently, as SIMT",
            "serial-scalar-scan",
            guards,
            pipe=ProfiledPipe.SCALAR,
        ),
    ]
