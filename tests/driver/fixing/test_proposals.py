"""Seeded properties of the edit engine."""

from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kernlint.analyzer.edits import Edit, OverlappingEditsError, apply_edits
from kernlint.analyzer.source import Source, Span
from kernlint.fixing.proposals import original_offset
from kernlint.server.positions import Positions

PATH = Path("/kernel.cpp")
seeded = settings(derandomize=True, max_examples=150, deadline=None, database=None)
texts = st.lists(st.sampled_from(["a", "b ", "\n", "\r\n", "中", "😀", "\f", "\u2028"]), max_size=12).map("".join)
pieces = st.lists(
    st.tuples(st.binary(min_size=1, max_size=6), st.binary(max_size=6), st.binary(max_size=6)), min_size=1
)


def build(parts):
    """From (kept, old, new) pieces: the edits, and the bytes that they must give."""
    source = Source(PATH, b"".join(kept + old for kept, old, _ in parts))
    edits, offset = [], 0
    for kept, old, new in parts:
        offset += len(kept) + len(old)
        edits.append(Edit(Span(source, offset - len(old), offset), new))
    return edits, b"".join(kept + new for kept, _, new in parts)


@seeded
@given(pieces, st.randoms(use_true_random=False))
def test_edits_give_the_same_bytes_in_any_order_and_however_often_repeated(parts, random):
    edits, expected = build(parts)
    shuffled = [*edits, *random.sample(edits, random.randrange(len(edits) + 1))]
    random.shuffle(shuffled)
    assert apply_edits(shuffled) == {PATH: expected}


@seeded
@given(pieces)
def test_each_kept_byte_maps_back_to_itself(parts):
    edits, after = build(parts)
    origins = [original_offset(offset, edits) for offset in range(len(after))]
    kept = [(origin, byte) for origin, byte in zip(origins, after, strict=True) if origin is not None]
    assert bytes(byte for _, byte in kept) == b"".join(part[0] for part in parts)
    assert all(edits[0].span.source.data[origin] == byte for origin, byte in kept)


@seeded
@given(st.lists(st.integers(0, 20), min_size=4, max_size=4, unique=True).map(sorted), st.booleans())
def test_overlapping_edits_are_an_error(ends, nested):
    source = Source(PATH, bytes(20))
    a, b, c, d = ends
    spans = [(a, d), (b, c)] if nested else [(a, c), (b, d)]
    with pytest.raises(OverlappingEditsError):
        apply_edits(Edit(Span(source, *span), b"x") for span in spans)


@seeded
@given(texts, texts)
def test_the_edits_sent_to_an_editor_give_the_verified_text(before, after):
    source = Source(PATH, before.encode())

    def offset(position):
        return source.line_starts[position.line] + position.character

    data = source.data
    for edit in reversed(Positions("utf-8").edits(source, after.encode())):
        data = data[: offset(edit.range.start)] + edit.new_text.encode() + data[offset(edit.range.end) :]
    assert data == after.encode()
