"""Deliberately wrong unrolls and folds. The region harness must object to each, and on the right ground."""

import pytest
from support.reductions import HEAD, Reduction, unit_of

from kernlint.analyzer.ascend.analyses.accumulators import serial_chains
from kernlint.analyzer.edits import apply_edits
from kernlint.analyzer.options import Options
from kernlint.fixers.ascend.reduction.folding import fold
from kernlint.fixers.ascend.reduction.halving import halve
from kernlint.fixers.ascend.reduction.rows import fold_rows
from kernlint.fixers.ascend.reduction.site import ReductionLoop
from kernlint.fixers.ascend.reduction.unrolling import unroll
from kernlint.verifier.change import Change
from kernlint.verifier.claims import JOIN, LoopRewrites
from kernlint.verifier.region.loops import verify_loop

R = "AscendC::Reg::"
MERGING = f"<float, {R}MaskMergeMode::MERGING>"


def four(site):
    return unroll(site, 4)


def guarded(site):
    return fold(site, guarded=True)


# For each kernel: the rewrite, the fault, and the text that is replaced to make it.
WRONG = {
    Reduction(start="3"): [
        (four, "a dropped tail", "restCount = rows % 4", "restCount = 0"),
        (four, "a tail that is one short", "restCount = rows % 4", "restCount = rows % 4 == 3 ? 2 : rows % 4"),
        (four, "a tail that starts again at row 0", "groupCount * 4 + rest", "rest"),
        (four, "a start value counted twice", "Duplicate(acc1, -0.0f)", "Duplicate(acc1, 3.0f)"),
        (four, "an accumulator never set", f"{R}Duplicate(acc2, -0.0f);", ""),
        (four, "an accumulator left out", f"{R}Add(acc2, acc2, acc3, all);", ""),
        (four, "a row read twice", "(r + 3) * pitch", "(r + 2) * pitch"),
        (four, "a group too many", "groupCount = rows / 4", "groupCount = (rows + 3) / 4"),
        (four, "a misaligned pitch", "(r + 1) * pitch", "(r + 1) * pitch + 1"),
        (four, "a name that does not exist", "Add(acc, acc, acc1, all)", "Add(acc, acc, acc9, all)"),
        (four, "a maximum for a sum", "Add(acc, acc, acc1, all)", "Max(acc, acc, acc1, all)"),
        (fold, "a term added twice", "Add(x, x, x1, mask)", "Add(x, x1, x1, mask)"),
        (fold, "a start value overwritten", "Add(acc, acc, x, mask);\n        }", "Move(acc, x);\n        }"),
        (guarded, "a tail that ignores the threshold", "restCount = rows - groupCount * 4", "restCount = rows % 4"),
        (fold, "a result that is not stored", "StoreAlign(dst + c * LANES, acc, mask)", "StoreAlign(dst, acc, mask)"),
    ],
    Reduction(operation="Max", start="loaded", addressing="register"): [
        (four, "zero as the start of a maximum", "Move(acc1, acc)", "Duplicate(acc1, 0.0f)"),
        (four, "an address register not rescaled", "(group, pitch * 4)", "(group, pitch)"),
        (four, "a tail without its offset", " + groupCount * 4 * pitch", ""),
        (halve, "the middle term dropped", "pairCount = rows - secondHalf", "pairCount = secondHalf"),
        (halve, "a term past the end", "secondHalf * pitch", "pairCount * pitch"),
        (fold, "a minimum among the maxima", "Max(x2, x2, x3, mask)", "Min(x2, x2, x3, mask)"),
    ],
    Reduction(direction="rows"): [
        (four, "a zeroing mask", f"Add{MERGING}(acc3,", "Add(acc3,"),
        (four, "one mask for two chunks", "x, mask3)", "x, mask2)"),
        (four, "a merge of zeroed lanes", "Add(acc, acc, acc1, all)", "Adds(acc, acc1, 0.0f, all)"),
        (fold, "a partial chunk taken for whole", "left / LANES / 4", "chunks / 4"),
        (fold, "a mask count not advanced", "left -= groupCount * 4 * LANES;", ""),
        (fold_rows, "a zeroing mask on the partial chunk", f"Add{MERGING}(x2,", "Add(x2,"),
        (fold_rows, "padding added in", f"Add{MERGING}(x2, x2, x3, mask)", "Add(x2, x2, x3, all)"),
        (fold_rows, "a fixed four-chunk fold on short rows", "(chunks >= 4) * rows", "(chunks >= 3) * rows"),
        (fold_rows, "a fixed four-chunk fold on long rows", "groupCount = leadingChunks / 4", "groupCount = 0"),
        (fold_rows, "short rows dropped", "shortRows = rows - longRows", "shortRows = 0"),
        (fold_rows, "a chunk that is absent", "uint32_t left = cols;", f"uint32_t left = cols; {R}LoadAlign(y, src);"),
    ],
    Reduction(direction="rows", stored="int32_t", addressing="moving", own_chunk_count=False, start="-2"): [
        (four, "a pointer moved too far", "(x, next, LANES)", "(x, next, 2 * LANES)"),
        (fold, "a count that is trusted to match", " * (left / LANES + 1 >= chunks)", ""),
        (fold_rows, "an integer sum off by one", "static_cast<int32_t>(-2)", "static_cast<int32_t>(-1)"),
    ],
}


@pytest.mark.parametrize("kernel", WRONG, ids=lambda kernel: f"{kernel.operation}-{kernel.direction}-{kernel.stored}")
def test_no_wrong_rewrite_passes(tmp_path, kernel):
    unit = unit_of(tmp_path, HEAD + kernel.text, bounds={"cols": 1 << 16})
    site, path = ReductionLoop(serial_chains(unit)[0], unit), unit.source.path
    right = {rewriter: apply_edits(rewriter(site).marked)[path].decode() for rewriter, *_ in WRONG[kernel]}
    versions = {rewriter.__name__: text for rewriter, text in right.items()}
    for rewriter, fault, old, new in WRONG[kernel]:
        assert old in right[rewriter], fault
        versions[fault] = right[rewriter].replace(old, new, 1)
    encoded = [text.encode() for text in versions.values()]
    rereading = [text for text in encoded if b"secondHalf" in text]
    trial = LoopRewrites(site.node.span, site.name, site.reorders_floats, None, encoded, rereading)

    def judged(name):
        return verify_loop(trial, Change(unit.project, {path: versions[name].replace(JOIN, "").encode()}, Options()))

    for rewriter in right:
        assert judged(rewriter.__name__).verdict in ("verified", "no-gain")
    for _, fault, _, _ in WRONG[kernel]:
        evidence = judged(fault)
        assert evidence.verdict == ("unverified" if fault == "a chunk that is absent" else "refuted"), (fault, evidence)
        assert ("does not build" in evidence.reason) == (fault == "a name that does not exist"), (fault, evidence)
