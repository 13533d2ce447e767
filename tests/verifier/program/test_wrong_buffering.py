"""Deliberately wrong rewrites, put before the judges that the buffering fixers attach. None may be verified."""

from dataclasses import replace

import pytest
from support.streams import DOUBLED, HOST_TILED, ONE_SHAPE, SCALE, after, before, edited, program

from kernlint.analyzer.ascend import analyze
from kernlint.analyzer.edits import apply_edits
from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.checks.ascend import shallow_queue, single_buffered_queue
from kernlint.fixers.ascend import shallow_queue as deepening
from kernlint.fixers.ascend import single_buffered_queue as doubling
from kernlint.fixers.ascend.buffer_guard import BufferGuard
from kernlint.verifier.change import Change

MULS = "Muls(y, x, 4.0f, count);"
ORIGINALS = {
    "double": (SCALE, single_buffered_queue, doubling),
    "guard": (edited(HOST_TILED, ONE_SHAPE), single_buffered_queue, doubling),
    "deepen": (edited(SCALE, DOUBLED, ("TILE = 2048", "TILE = 512")), shallow_queue, deepening),
}
NO_HAND_OVER = [("inQueue_.EnQue(x);", "held_ = x;"), ("inQueue_.DeQue<float>()", "held_")]
HELD = after("TPipe pipe_;", "LocalTensor<float> held_;")
WRONG = {
    "dropped tail": ("double", [("offset < length_;", "offset + TILE <= length_;")], "only the original writes it"),
    "first tile skipped": ("double", [("offset = 0;", "offset = TILE;")], "element 0 of buffer 1"),
    "buffers halved but not the tile": ("double", [("2, TILE * sizeof", "2, TILE / 2 * sizeof")], "out-of-bounds"),
    "overflow": ("double", [("2, TILE * sizeof", "2, 8 * TILE * sizeof")], "ub-overflow"),
    "no event after the load": ("double", [*NO_HAND_OVER, HELD], "race"),
    "input freed before it is read": (
        "double",
        [("        inQueue_.FreeTensor(x);\n", ""), before(MULS, "inQueue_.FreeTensor(x);")],
        "new fault",
    ),
    "output never freed": ("double", [("outQueue_.FreeTensor(y);", "")], "deadlock"),
    "prefetch past the queue's depth": (
        "double",
        [before("        for (uint32_t offset", "CopyIn(0, length_ < TILE ? length_ : TILE);")],
        "queue-misuse",
    ),
    "tail rounded up over its neighbours": (
        "double",
        [("DataCopyPad(yGm_[offset], y, copy)", "DataCopy(yGm_[offset], y, (count + 7) / 8 * 8)")],
        "new fault",
    ),
    "tail rounded down": (
        "double",
        [("DataCopyPad(yGm_[offset], y, copy)", "DataCopy(yGm_[offset], y, count)")],
        "arguments 65537",
    ),
    "misaligned half of a buffer": ("double", [(MULS, "Muls(y, x[1], 4.0f, count - 1);")], "misaligned"),
    "wrong only for large negative inputs": ("double", [after(MULS, "Maxs(y, y, -4.0f, count);")], "inputs in [-4"),
    "last bit changed": ("double", [(MULS, "Muls(y, x, 4.0000005f, count);")], "instead of"),
    "does not compile": ("double", [("inQueue_, 2,", "inQueue_, 2,,")], "does not compile"),
    "guard forgets the output": ("guard", [("= 2 * tile_ *", "= tile_ *")], "the guard allows"),
    "guard forgets the second buffer": ("guard", [("(2 * streamBytes", "(streamBytes")], "the guard allows"),
    "guard falls back on no buffer": ("guard", [("? 2 : 1", "? 2 : 0")], "the queue has no buffers"),
    "deeper than UB": ("deepen", [("Queue_, 3, TILE", "Queue_, 8, 8 * TILE")], "ub-overflow"),
    "deeper but shorter": ("deepen", [("3, TILE * sizeof", "3, TILE * 2 / 3 * sizeof")], "out-of-bounds"),
    "deeper with no event": ("deepen", [*NO_HAND_OVER, HELD], "race"),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("wrong")


def verify(folder, kind, mistakes):
    text, rule, fixer = ORIGINALS[kind]
    path, project = program(folder, text, f"{kind}.asc"), Project(folder)
    unit = analyze(project.source(path), project, Options(target=None))
    candidate = fixer.fix(next(rule.check(unit)), unit)[0]
    contents = {path: edited(apply_edits(candidate.edits)[path].decode(), *mistakes).encode()}
    return candidate.verify(Change(project, contents, Options()))


@pytest.mark.parametrize("name", WRONG)
def test_wrong_rewrite_is_refuted(name, folder, monkeypatch):
    kind, mistakes, symptom = WRONG[name]
    if kind == "guard":
        # The mistake goes into the writer, so that the run of the other arm has it too.
        write, (mistake,), mistakes = BufferGuard.edits, mistakes, []

        def write_wrongly(guard, limit):
            first, *rest = write(guard, limit)
            return [replace(first, replacement=edited(first.replacement.decode(), mistake).encode()), *rest]

        monkeypatch.setattr(BufferGuard, "edits", write_wrongly)
        monkeypatch.setattr("kernlint.fixers.ascend.more_buffers.check_guard", lambda *_: None)
    evidence = verify(folder, kind, mistakes)
    assert evidence.verdict == "refuted", evidence
    assert symptom in " ".join((evidence.reason, *evidence.notes))


def test_the_unspoiled_rewrite_is_verified(folder):
    assert verify(folder, "double", []).verdict == "verified"
