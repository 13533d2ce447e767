"""An operator whose host accepts only a shape that is too long to simulate."""

import pytest
from support.command import FIXTURES
from support.operators import copied

from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.analyzer.source import Span
from kernlint.verifier.ascend import Measure, speed_verifier
from kernlint.verifier.change import Change
from kernlint.verifier.program.pair import VersionPair
from kernlint.verifier.program.skipping import with_skips

ONE_SHAPE = """auto& shape = context->GetInputShape(0)->GetStorageShape();
    if (shape.GetDimNum() != 2 || shape.GetDim(0) != 8192 || shape.GetDim(1) != 16384) return ge::GRAPH_FAILED;
    LeakTiling tiling;"""


@pytest.fixture(scope="module")
def judge(tmp_path_factory):
    return judge_of(tmp_path_factory.mktemp("huge"))


def judge_of(place, *changes):
    edits = [
        *(("op_kernel/leak.cpp", *change) for change in changes),
        ("op_host/leak.cpp", "LeakTiling tiling;", ONE_SHAPE),
        ("op_kernel/leak.cpp", "value > 0 ? value + 1.0f : value * 0.25f", "value * 0.25f"),
    ]
    folder = copied(FIXTURES / "cases" / "operators" / "leak", place / "leak", *edits)
    project = Project(folder)
    source = project.source(folder / "op_kernel" / "leak.cpp")
    loop = Span(source, source.data.index(b"for (uint32_t i"), source.data.index(b"\n        outQueue_.EnQue"))

    def verify(code):
        contents = {source.path: source.data.replace(loop.text.encode(), code.encode())}
        return speed_verifier([loop], measure=Measure.KERNEL, repeated=[loop])(Change(project, contents, Options()))

    return verify


def test_the_verdict_says_that_only_a_part_ran(judge):
    evidence = judge("Muls(y, x, 0.25f, count);")
    assert evidence.verdict == "verified"
    assert "5 partial runs" in evidence.reason
    assert "in the part that was timed" in evidence.reason
    assert "each of its 48 cores ran to its end, but skipped the middle passes" in evidence.notes[1]
    assert evidence.gain_range is None


def test_a_wrong_rewrite_is_refuted_at_its_place_in_the_whole_output(judge):
    evidence = judge("Muls(y, x, 0.5f, count);")
    assert evidence.verdict == "refuted"
    assert f"element {24 * 2796208} of `y`" in evidence.reason


@pytest.mark.parametrize(
    ("condition", "element"),
    [("count < tile_", 682 * 4096), ("GetBlockIdx() == 47", 47 * 2796208)],
)
def test_a_rewrite_that_is_wrong_only_in_a_last_tile_or_on_the_last_core_is_refuted(judge, condition, element):
    evidence = judge(f"Muls(y, x, {condition} ? 0.5f : 0.25f, count);")
    assert evidence.verdict == "refuted"
    assert f"element {element} of `y`" in evidence.reason


def test_a_last_tile_is_compared_on_positive_inputs_where_others_give_only_nan(tmp_path):
    output = "LocalTensor<T> y = outQueue_.template AllocTensor<T>();"
    roots = "Adds(x, x, -1.0f, count); Sqrt(x, x, count);"
    evidence = judge_of(tmp_path, (output, output + roots))("Muls(y, x, count < tile_ ? 0.5f : 0.25f, count);")
    assert evidence.verdict == "refuted", evidence.reason


LOOP = "for (uint64_t done = 0; done < length_; done += tile_) {"


def test_a_loop_whose_work_ends_among_the_skipped_passes_leaves_the_rewrite_unverified(tmp_path):
    early_end = "for (uint64_t done = 0; done < 2 * length_; done += tile_) { if (done >= length_) break;"
    evidence = judge_of(tmp_path, (LOOP, early_end))("Muls(y, x, count < tile_ ? 0.5f : 0.25f, count);")
    assert evidence.verdict == "unverified"
    assert "the end of that work was not run" in evidence.reason


@pytest.mark.parametrize(
    ("header", "skips"),
    [
        (LOOP, True),
        ("uint64_t done = -uint64_t(tile_); for (int i = 0; i < 683; i++) { done += tile_;", False),
        ("uint64_t done = 0; for (; done < length_; done += tile_) {", False),
        ("for (uint64_t done = 0; done < length_; done += tile_--) {", False),
    ],
)
def test_only_a_loop_whose_header_places_each_pass_skips(tmp_path, header, skips):
    folder = copied(FIXTURES / "cases" / "operators" / "leak", tmp_path / "leak", ("op_kernel/leak.cpp", LOOP, header))
    project = Project(folder)
    source = project.source(folder / "op_kernel" / "leak.cpp")
    at = source.data.index(b"for (uint32_t i")
    versions = VersionPair(Change(project, {source.path: source.data.replace(b"0.25f", b".25f")}, Options()))
    marked = with_skips(versions, [Span(source, at, at + 200)], source.path).applied(project)
    assert marked.get(source.path, b"").count(b"Skips()") == skips
