"""For each rule, a function from a random generator to a program that the rule is likely to report."""

from functools import partial

from support.generated.families import (
    barriers,
    chains,
    core_guards,
    dispatch_loops,
    element_loops,
    idle_work,
    offsets,
    reductions,
    row_copies,
    streams,
    tail_masks,
    threads,
    tilings,
    vector_calls,
)

FAMILIES = {
    "single-buffered-queue": partial(streams.generate, buffers=1),
    "shallow-queue": partial(streams.generate, buffers=2),
    "small-tile": partial(tilings.generate, few="bytes"),
    "idle-cores": partial(tilings.generate, few="cores"),
    "per-row-store": partial(row_copies.generate, batched="store"),
    "per-row-load": partial(row_copies.generate, batched="load"),
    "fragmented-vf-call": vector_calls.generate,
    "ub-round-trip": chains.generate,
    "serial-accumulator": partial(reductions.generate, sums_lanes=False),
    "linear-sum-fold": partial(reductions.generate, sums_lanes=True),
    "scalar-element-loop": element_loops.generate,
    "scalar-gather-loop": threads.gather,
    "serial-scalar-scan": threads.scan,
    "core-guard-off-by-one": core_guards.generate,
    "narrow-gm-offset": offsets.generate,
    "zeroed-accumulator": tail_masks.generate,
    "barrier-in-stream": barriers.with_barriers,
    "missing-pipe-sync": barriers.with_a_race,
    "loop-invariant-load": idle_work.invariant_load,
    "dead-vector-op": idle_work.dead_result,
    "dispatch-loop-arguments": dispatch_loops.generate,
}
