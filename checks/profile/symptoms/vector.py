"""Symptoms of the vector pipe, all of which are about its registers."""

from dataclasses import replace

from kernlint.analyzer.profile.model import Metric, ProfiledPipe
from kernlint.checks.profile.figures import IDLE, Figures
from kernlint.checks.profile.symptoms.symptom import Guard, Symptom


def vector_symptoms(f: Figures) -> list[Symptom]:
    return [replace(symptom, needs_registers=True) for symptom in (*_vector_functions(f), *_vector_pipe(f))]


def _vector_functions(f: Figures) -> list[Symptom]:
    fragmented = (f[Metric.CALL_OVERHEAD] > 0.15) | (f[Metric.CALLS_PER_CORE] > 8)
    linear_sum = (f[Metric.ADDS_PER_LANE_SUM] >= 4) & (f[Metric.LANE_SUMS] > 0) & (f[Metric.INSTRUCTIONS_PER_CALL] > 4)
    stalls = f[Metric.STALL_RATIO]
    return [
        Symptom(
            "short-vector-calls",
            "a vector function is called many times",
            fragmented,
            "move the loop inside the function; an argument read per row becomes a broadcast load",
            "fragmented-vf-call",
            caution="state is carried between calls, or each call works on a freshly loaded tile",
            saves=f.relief(ProfiledPipe.VECTOR, 0.5) + f.relief(ProfiledPipe.SCALAR, 0.5),
        ),
        Symptom(
            "accumulator-stalls",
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
            saves=f.relief(ProfiledPipe.VECTOR, max(stalls.low or 0, 0.25)),
        ),
        Symptom(
            "sequential-row-sum",
            "a row's chunks are added in sequence before the lane reduction",
            linear_sum,
            "add the chunks pairwise, merging the partial one",
            "linear-sum-fold",
            caution="the sum runs across rows, or is already folded",
            saves=f.relief(ProfiledPipe.VECTOR, 0.5),
        ),
    ]


def _vector_pipe(f: Figures) -> list[Symptom]:
    idle = (Guard(f.busy(ProfiledPipe.VECTOR) < IDLE, "the vector pipe is idle"),)
    starved = f[Metric.EXECUTE_IPC] < 1.2
    return [
        Symptom(
            "ub-traffic",
            "the vector pipe moves as much through UB as it computes",
            (f[Metric.UB_TRAFFIC] >= 1.0) | (f.ratio(Metric.LOAD_STORE_IPC, Metric.EXECUTE_IPC) >= 0.7),
            "keep the whole chain of operations in registers; converting half of it can be slower",
            "ub-round-trip",
            idle,
            "the compiler already fuses the chain, or there is only one operation",
            f.relief(ProfiledPipe.VECTOR, 0.25),
        ),
        Symptom(
            "serial-streams",
            "the vector pipe seldom issues two instructions at once",
            starved,
            "if there are independent streams, interleave them, each with its own temporaries",
            "serialized-streams",
            idle,
            "the streams are short enough for the out-of-order window to overlap them",
            f.relief(ProfiledPipe.VECTOR, 0.15),
        ),
        Symptom(
            "dependent-chain",
            "the vector pipe may be following one dependent chain",
            starved,
            "if the chain passes through UB, keep it in registers",
            "ub-round-trip",
            idle,
            saves=f.relief(ProfiledPipe.VECTOR, 0.15),
        ),
    ]
