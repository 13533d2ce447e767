"""What per-call times of Triton kernels say, and the diagnosis of a whole profile."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import median

from kernlint.analyzer.profile.model import KernelProfile, Profile, ProfileFormat, quotient
from kernlint.checks.profile.conditions import Condition, Figure, format_number
from kernlint.checks.profile.diagnosis import Diagnosis, diagnose
from kernlint.checks.profile.symptoms.symptom import Guard, Symptom

LOAD_US = 10_000
"""Loading a compiled kernel takes 10 to 30 ms."""
COMPILED_ONCE = 3.0
ABOUT_EQUAL = 2.0
MIN_CALLS = 3
MIN_CASES = 4
TIMER_JITTER = 0.02


def diagnose_profile(profile: Profile) -> list[Diagnosis]:
    """One diagnosis for each kernel. The timer is judged on all the cases of a benchmark together."""
    timer = _degenerate_timer([kernel for kernel in profile.kernels if kernel.origin is ProfileFormat.CALL_TIMINGS])
    return [
        _diagnose_calls(kernel, timer) if kernel.origin is ProfileFormat.CALL_TIMINGS else diagnose(kernel)
        for kernel in profile.kernels
    ]


def _diagnose_calls(kernel: KernelProfile, timer: Condition) -> Diagnosis:
    diagnosis = Diagnosis(kernel)
    diagnosis.consider(
        Symptom(
            "degenerate-timer",
            "every case sits on one of two constants a factor of 2 apart, so the timer has degenerated",
            timer,
            "discard this run and measure again",
            distorts=True,
        )
    )
    if diagnosis.advice:
        return diagnosis
    times = kernel.durations_us
    steady = median(times[1:]) if len(times) >= MIN_CALLS else None
    first = Figure.exact("first_call / median", quotient(times[0], steady) if times else None)
    slow = Figure.exact("median_us", kernel.duration_us if steady is None else steady) >= LOAD_US
    diagnosis.consider(
        Symptom(
            "loads-every-call",
            "every call takes about as long as the first, and long enough to load a kernel",
            slow & (first < COMPILED_ONCE),
            "take run-time arguments off the key: list them in `do_not_specialize`, and do not make them constexpr",
            "missing-do-not-specialize",
            (
                Guard(
                    slow & (first > ABOUT_EQUAL) & (first < COMPILED_ONCE),
                    "the first call is only a little slower",
                    grey=True,
                ),
            ),
            "the kernel itself needs this long; on KL3, look for `strided-dma-access`",
        )
    )
    if steady and (first >= COMPILED_ONCE).holds:
        diagnosis.notes.append(
            f"one compile, then steady, which is normal: the first call took {format_number(times[0])} us "
            f"and the median of the rest is {format_number(steady)} us"
        )
    return diagnosis


def _degenerate_timer(kernels: Sequence[KernelProfile]) -> Condition:
    times = [kernel.duration_us for kernel in kernels if kernel.duration_us]
    lowest = min(times, default=1.0)
    # Cases that all take the same time are merely bound by launch overhead.
    doubled = sum(time > 1.5 * lowest for time in times)
    distance = max((min(abs(time / lowest - 1), abs(time / lowest / 2 - 1)) for time in times), default=0.0)
    return (
        (Figure.exact("distance_from_two_levels", distance) <= TIMER_JITTER)
        & (Figure.exact("cases", len(times)) >= MIN_CASES)
        & (Figure.exact("cases_on_upper_level", doubled) >= 1)
    )
