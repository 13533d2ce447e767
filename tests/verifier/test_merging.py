"""Which of several verdicts on one change decides."""

import pytest

from kernlint.verifier.evidence import Evidence, Verdict
from kernlint.verifier.merging import merge


def evidence(name):
    return Evidence(Verdict.UNVERIFIED if name == "veto" else Verdict(name), name, vetoes=name == "veto")


@pytest.mark.parametrize(
    ("names", "same_code", "disjoint"),
    [
        ("verified veto refuted", "refuted", "refuted"),
        ("verified veto", "veto", "veto"),
        ("unverified verified", "verified", "unverified"),
        ("unverified no-gain", "no-gain", "unverified"),
        ("no-gain verified", "no-gain", "verified"),
        ("verified no-gain", "verified", "verified"),
    ],
)
def test_precedence(names, same_code, disjoint):
    parts = [("", evidence(name)) for name in names.split()]
    assert merge(parts).reason == same_code
    assert merge(parts, disjoint=True).reason == disjoint


def test_the_result_rests_on_every_part():
    first = Evidence(Verdict.VERIFIED, "faster", ("one",), 100, 50, ("a note",))
    second = Evidence(Verdict.UNVERIFIED, "timed out", ("two",), cacheable=False)
    notes = ("a note", "whole program: unverified: timed out")
    expected = Evidence(Verdict.VERIFIED, "faster", ("one", "two"), 100, 50, notes, cacheable=False)
    assert merge([("region harness", first), ("whole program", second)]) == expected
