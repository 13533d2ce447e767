"""Symptoms of the load and store pipes: copies that are too small, and copies that nothing overlaps."""

from kernlint.analyzer.profile.model import Metric, ProfiledPipe
from kernlint.checks.profile.conditions import Condition, Figure
from kernlint.checks.profile.figures import IDLE, Figures
from kernlint.checks.profile.symptoms.scalar import SPILLING
from kernlint.checks.profile.symptoms.symptom import Guard, Rank, Symptom

IMBALANCED = 1.3
TINY_TRANSFER_BYTES = 2048
SMALL_TILE_BYTES = 4096
MANY_TRANSFERS = 8

_LATENCY_BYTES = 16384
"""About what a core could move during one copy's latency."""
_SLOW_GBPS = 8.0
"""The rate of 2 KiB copies that wait for each other. A core's even share of GM is over three times this."""
_LOAD, _STORE = ProfiledPipe.MTE2, ProfiledPipe.MTE3
_METRICS = {
    _LOAD: (Metric.BYTES_PER_LOAD, Metric.LOADS_PER_CORE, Metric.LOAD_RATE),
    _STORE: (Metric.BYTES_PER_STORE, Metric.STORES_PER_CORE, Metric.STORE_RATE),
}


def copy_symptoms(f: Figures) -> list[Symptom]:
    return [*_sizes(f), *_overlaps(f), *_traffic(f)]


def tiny(f: Figures, pipe: ProfiledPipe, *, or_small: bool = False) -> Condition:
    size, count, rate = _METRICS[pipe]
    if size not in f.kernel.metrics and rate in f.kernel.metrics:
        # One or two copies are slow too, so the pipe must have been busy for the latencies of several.
        busy_us = Figure.exact(f"{pipe}_time_us", f.share(pipe) * (f.duration.low or 0))
        return (f[rate] < _SLOW_GBPS) & (busy_us >= 2)
    return (f[size] <= SMALL_TILE_BYTES if or_small else f[size] < TINY_TRANSFER_BYTES) & (f[count] >= MANY_TRANSFERS)


def _latency_part(f: Figures, pipe: ProfiledPipe) -> float:
    """How much of a pipe's time larger copies could save."""
    size = f.kernel.metrics.get(_METRICS[pipe][0], TINY_TRANSFER_BYTES)
    return _LATENCY_BYTES / (_LATENCY_BYTES + size)


def _sizes(f: Figures) -> list[Symptom]:
    small = tiny(f, _LOAD, or_small=True) & tiny(f, _STORE, or_small=True)
    per_pass = min(max(f.share(_LOAD, _STORE), f.share(ProfiledPipe.SCALAR)), 1 - f.share(ProfiledPipe.VECTOR))
    copying = Figure.exact("copy_utilisation", f.share(_LOAD, _STORE) if f.kernel.vector_core else None)
    tiny_stores = tiny(f, _STORE) & (f.busy(_STORE) >= IDLE)
    tile_saving = per_pass * max(_latency_part(f, _LOAD), _latency_part(f, _STORE))
    return [
        Symptom(
            "small-tiles",
            "the tiles are so small that the cost of each pass outweighs its work",
            small,
            "use larger tiles, or several rows a pass: 16 KiB a copy or more, as far as UB allows",
            "small-tile",
            (Guard(copying < 4 * IDLE, "the copy pipes are mostly idle"),),
            "UB is full, or the data is scattered in GM",
            tile_saving,
            other_rules=("per-row-load", "per-row-store"),
        ),
        Symptom(
            "tiny-loads",
            "loads are tiny",
            tiny(f, _LOAD),
            "load a batch of rows in one copy, or use larger tiles",
            "per-row-load",
            (Guard(f.busy(_LOAD) < IDLE, "the load pipe is idle"),),
            "the rows are scattered in GM",
            f.relief(_LOAD, _latency_part(f, _LOAD)),
            other_rules=("small-tile",),
        ),
        Symptom(
            "frequent-stores",
            "stores are tiny" if tiny_stores.holds else "the store pipe may be busy with one store a row",
            tiny_stores if tiny_stores.holds else _stores_are_busy(f),
            "collect the rows in UB and store them once",
            "per-row-store",
            caution="the destination is scattered, or UB has no room",
            saves=f.relief(_STORE, _latency_part(f, _STORE) if tiny_stores.holds else 0.25),
            rank=Rank.USUAL if tiny_stores.holds else Rank.LAST_RESORT,
        ),
    ]


def _stores_are_busy(f: Figures) -> Condition:
    return (f.busy(_STORE) >= 0.5) | f.dominant(_STORE, within=0.8)


def _in_turns(f: Figures) -> tuple[Condition, float]:
    """Whether the pipes' busy times add up to about the whole, and what running them side by side would save."""
    total = f.share(_LOAD, _STORE, ProfiledPipe.VECTOR, ProfiledPipe.SIMT)
    saving = max(0.0, min(total, 1) - f.busiest_besides())
    # Beside a cube core, a vector core also waits for that.
    known = ProfiledPipe.VECTOR in f.kernel.vector_core and not f.kernel.cube_core
    turns = (Figure.exact("mte2 + vector + mte3", total if known else None) <= 1.3) & (
        Figure.exact("share_that_overlap_could_hide", saving if known else None) >= 0.1
    )
    if _LOAD in f.kernel.overlaps and f.vector_work.holds:
        turns &= f.overlap(_LOAD) < 0.05
    return turns, saving


def _overlaps(f: Figures) -> list[Symptom]:
    overlap, busy = f.overlap(_LOAD), f.busy(_LOAD)
    turns, saving = _in_turns(f)
    few_tiles = f[Metric.LOADS_PER_CORE] < 3
    one_pass = Guard(few_tiles & f.short, "a core has too little work to cut into tiles")
    cut = "cut each core's work into 3 or more tiles, and " if few_tiles.holds else ""
    # Overlap hides at most the shorter pipes, while larger copies shorten them all.
    is_first = turns.holds and not any((tiny(f, pipe) & f.dominant(pipe, within=0.8)).holds for pipe in _METRICS)
    rank = Rank.FIRST if is_first else Rank.USUAL
    return [
        Symptom(
            "loads-not-overlapped",
            "loading and computing take turns",
            (overlap < 0.05) & f.dominant(_LOAD) & f.vector_work,
            f"{cut}give the streamed input two buffers",
            "single-buffered-queue",
            (one_pass,),
            "it has two already: then look for under 3 iterations, a misordered queue, or a shallow one",
            saving,
            rank,
        ),
        Symptom(
            "pipes-take-turns",
            "the pipes take turns",
            turns,
            f"{cut}give each streamed input and output two buffers",
            "single-buffered-queue",
            (one_pass,),
            "they have two already: then a barrier may be in the loop, or GM's bandwidth is used up",
            saving,
            rank,
        ),
        Symptom(
            "loads-partly-overlapped",
            "loads overlap computing only in part",
            (overlap >= 0.05) & (overlap <= 0.6) & f.dominant(_LOAD) & f.vector_work,
            "load more rows an iteration: (UB - fixed bytes) / bytes a row over all buffers",
            "per-row-load",
            (
                Guard(busy >= 0.8, "the load pipe is already saturated"),
                Guard(busy >= 0.7, "the load pipe is nearly saturated, so larger loads may gain little", grey=True),
            ),
            "UB is full, or under 3 iterations would remain",
            min(f.slack, f.share(_LOAD) * _latency_part(f, _LOAD)) / 2,
        ),
        Symptom(
            "stores-not-overlapped",
            "storing and computing take turns",
            (f.overlap(_STORE) < 0.3) & (f.exposed(_STORE) >= IDLE) & f.vector_work,
            f"{cut}give the streamed output two buffers",
            "single-buffered-queue",
            (one_pass,),
            "it has two already",
            min(f.exposed(_STORE).low or 0, f.share(ProfiledPipe.VECTOR), saving),
            Rank.LAST_RESORT if tiny(f, _STORE).holds else Rank.USUAL,
        ),
    ]


def _traffic(f: Figures) -> list[Symptom]:
    pipe = _STORE if f.dominant(_STORE).holds else _LOAD
    return [
        Symptom(
            "copy-bound",
            "a copy pipe sets the pace",
            f.dominant(pipe),
            "with two buffers and spare UB, try larger tiles or 4 to 8 buffers; gains level off past 6",
            "shallow-queue",
            (
                Guard(f[Metric.IMBALANCE] > IMBALANCED, "the cores are imbalanced"),
                Guard(f[Metric.SPILL_RATIO] >= SPILLING, "the scalar unit is spilling"),
                Guard(tiny(f, pipe), "the transfers are tiny, so batching them comes first"),
            ),
            "the copies already run at the bandwidth of GM",
            f.relief(pipe, 0.3),
            Rank.LAST_RESORT,
        ),
        Symptom(
            "store-traffic",
            "the store pipe is busy",
            _stores_are_busy(f),
            "if a result is stored to GM and loaded straight back, fuse its consumer",
            "gm-round-trip",
            caution="another core reads the result",
            saves=f.relief(_STORE, 0.25),
            rank=Rank.LAST_RESORT,
        ),
    ]
