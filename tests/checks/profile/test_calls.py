"""Readings of synthetic per-call times."""

import pytest
from support.profiles import advised

from kernlint.analyzer.profile.model import KernelProfile, Profile, ProfileFormat
from kernlint.checks.profile.calls import diagnose_profile
from kernlint.checks.profile.comparison import SpeedChange, compare


def timings(*cases, baseline=()):
    return Profile(
        [KernelProfile("k", ProfileFormat.CALL_TIMINGS, str(n), times, baseline) for n, times in enumerate(cases)]
    )


@pytest.mark.parametrize(
    ("times", "advice", "compiled_once", "undecided"),
    [
        ([900_000, 120, 125], [], True, False),
        ([60_000, 20_000, 20_000], [], True, False),
        ([50_000, 20_000, 20_000], [], False, True),
        ([11_000, 10_000, 10_000], ["loads-every-call"], False, False),
        ([11_000, 9_900, 9_900], [], False, False),
        ([20_000, 20_000], [], False, True),
    ],
)
def test_first_call_against_the_rest(times, advice, compiled_once, undecided):
    [diagnosis] = diagnose_profile(timings(times))
    assert advised(diagnosis) == advice
    assert any("one compile" in note for note in diagnosis.notes) == compiled_once
    assert bool(diagnosis.undecided) == undecided


@pytest.mark.parametrize(
    ("levels", "degenerate"),
    [([64, 128, 64.5, 127], True), ([64, 128, 64, 100], False), ([64, 64, 64, 64], False), ([64, 128, 64], False)],
)
def test_two_constants_a_factor_of_two_apart(levels, degenerate):
    profile = timings(*([level] * 3 for level in levels))
    assert advised(diagnose_profile(profile)[0]) == (["degenerate-timer"] if degenerate else [])
    assert compare(profile, profile)[0].outcome is (SpeedChange.UNKNOWN if degenerate else SpeedChange.TIE)


@pytest.mark.parametrize(("baseline", "drifted"), [(270, True), (205, False)])
def test_a_drifting_baseline_is_not_our_change(baseline, drifted):
    [change] = compare(timings([100], baseline=[200]), timings([101], baseline=[baseline]))
    assert change.outcome is SpeedChange.TIE
    assert any("baseline drifted from 200 to 270 us while" in note for note in change.notes) == drifted
