"""Double buffering and deeper queues: what is written, and each reason to refuse."""

import re

import pytest
from support.streams import DOUBLED, HOST_TILED, ONE_SHAPE, SCALE, after, before, edited, program

import kernlint

SINGLE = ["single-buffered-queue"]
OUT_BUFFER = "pipe_.InitBuffer(outQueue_, 1, TILE * sizeof(float));"
TILED_OUT_BUFFER = "pipe_.InitBuffer(outQueue_, 1, tile_ * sizeof(float));"
MEMBERS = "TPipe pipe_;"
SCRATCH = after(MEMBERS, "TBuf<TPosition::VECCALC> scratch_;")
MULS = "Muls(y, x, 4.0f, count);"
LOOP = "        for (uint32_t offset = 0;"
UNKNOWN_CHIP = ("// kernlint: target=ascend950\n", "")


def attempt(path, **options):
    """The first fix and the text that it leaves, without running anything."""
    result = kernlint.fix(path, select=SINGLE, verify=False, unsafe=True, **options)
    return result.fixes[0], next(iter(result.contents.values()), b"").decode()


def test_edits_the_calls_and_never_the_shared_constant(tmp_path):
    text = edited(SCALE, ("Queue_, 1,", "Queue_, BUFFERS,"), before("constexpr uint32_t", "constexpr int BUFFERS = 1;"))
    _, fixed = attempt(program(tmp_path, text))
    assert fixed == text.replace("Queue_, BUFFERS,", "Queue_, 2,")


def test_leaves_a_queue_that_is_filled_once(tmp_path):
    weights = "auto w = weights_.AllocTensor<float>(); DataCopy(w, xGm_, 64); weights_.EnQue(w);"
    text = edited(
        SCALE,
        after(MEMBERS, "TQue<TPosition::VECIN, 1> weights_;"),
        after(OUT_BUFFER, "pipe_.InitBuffer(weights_, 1, 4096);"),
        before(LOOP, weights),
    )
    assert attempt(program(tmp_path, text))[1] == edited(text, DOUBLED)


def test_doubles_only_the_input_when_both_do_not_fit(tmp_path):
    _, fixed = attempt(program(tmp_path, edited(SCALE, ("TILE = 2048", "TILE = 18000"))))
    assert "(inQueue_, 2," in fixed
    assert "(outQueue_, 1," in fixed


def test_one_round_in_place_is_doubled(tmp_path):
    text = edited(SCALE, ("xGm_[offset]", "yGm_[offset]"))
    assert attempt(program(tmp_path, text))[1] == edited(text, DOUBLED)


def test_declared_bounds_prove_the_fit(tmp_path):
    (tmp_path / "kernlint.toml").write_text("bounds = { tile = 8192 }\n")
    assert attempt(program(tmp_path, HOST_TILED))[1] == edited(HOST_TILED, DOUBLED)


def test_bounds_that_are_too_large_still_get_a_guard(tmp_path):
    (tmp_path / "kernlint.toml").write_text("bounds = { tile = 31744 }\n")
    assert "(inQueue_, bufferCount," in attempt(program(tmp_path, HOST_TILED))[1]


def test_guard_counts_later_buffers_and_spells_out_their_locals(tmp_path):
    later = "const uint32_t words = tile_ + 8;\npipe_.InitBuffer(scratch_, words * sizeof(float));"
    _, fixed = attempt(program(tmp_path, edited(HOST_TILED, SCRATCH, after(TILED_OUT_BUFFER, later))))
    assert "otherBytes = (tile_ + 8) * sizeof(float);" in fixed
    assert "(2 * streamBytes + otherBytes <= ubLimit) ? 2 : 1;" in fixed


def test_calls_move_below_a_size_that_is_computed_after_them(tmp_path):
    later = "uint32_t words = tile_;\nif (words < 64) { words = 64; }\npipe_.InitBuffer(scratch_, words * 4);"
    _, fixed = attempt(program(tmp_path, edited(HOST_TILED, SCRATCH, after(TILED_OUT_BUFFER, later))))
    assert re.search(
        r"scratch_, words.*otherBytes = words \* 4;.*inQueue_, bufferCount[^\n]*// expect", fixed, re.DOTALL
    )


def test_guard_avoids_names_in_use_and_keeps_line_ends(tmp_path):
    path = program(tmp_path, "")
    path.write_bytes(edited(HOST_TILED, after("tile_ = tile;", "int bufferCount = 0;")).replace("\n", "\r\n").encode())
    _, fixed = attempt(path)
    assert "(inQueue_, bufferCount2," in fixed
    assert fixed.count("\n") == fixed.count("\r\n")


def test_both_arms_of_a_guard_are_run_and_its_reach_is_given(tmp_path):
    (fix,) = kernlint.fix(program(tmp_path, edited(HOST_TILED, ONE_SHAPE)), select=SINGLE).fixes
    assert fix.status == "verified"
    assert any("other arm" in launch for launch in fix.evidence.launches)
    assert any("`tile` = 15,864" in note for note in fix.evidence.notes)


def test_a_loop_of_one_pass_verifies_nothing(tmp_path):
    (fix,) = kernlint.fix(program(tmp_path, edited(SCALE, (ONE_SHAPE[0], "100"))), select=SINGLE).fixes
    assert (fix.status, fix.applied) == ("unverified", False)
    assert "at most 1 pass" in fix.evidence.reason


def test_the_simulator_picks_the_depth(tmp_path):
    text = edited(SCALE, DOUBLED, ONE_SHAPE, ("TILE = 2048", "TILE = 512"))
    result = kernlint.fix(program(tmp_path, text), select=["shallow-queue"])
    (fix,) = result.fixes
    assert fix.status == "verified"
    assert len(fix.alternatives) == 3
    assert all(fix.evidence.cycles_after <= other.cycles_after for _, other in fix.alternatives)
    assert re.search(rb"\(inQueue_, [3468],", *result.contents.values())


OVERLAPPING_STORES = {
    "always": ("yGm_[offset], y", "yGm_[0], y"),
    "on some shapes": ("yGm_[offset], y", "yGm_[length_ % 2 ? 0 : offset], y"),
    "for several passes": ("yGm_[offset], y", "yGm_[offset / (2 * TILE) * TILE], y"),
    "by a step that is an argument": ("yGm_[offset], y, copy", "yGm_[offset / TILE * (length_ % 7)], y, copy"),
}


@pytest.mark.parametrize("edit", OVERLAPPING_STORES.values(), ids=OVERLAPPING_STORES)
def test_stores_that_may_overlap_keep_their_order(edit, tmp_path):
    path = program(tmp_path, edited(SCALE, edit))
    (fixed,) = kernlint.fix(path, select=SINGLE, verify=False, unsafe=True).contents.values()
    assert re.search(rb"PipeBarrier<PIPE_MTE3>\(\);.*\n +DataCopyPad\(yGm_", fixed) or b"(outQueue_, 1," in fixed


def test_a_barrier_is_qualified_where_only_single_names_are_brought_in(tmp_path):
    text = edited(SCALE, OVERLAPPING_STORES["always"], ("using namespace AscendC;", "using AscendC::DataCopyPad;"))
    assert "AscendC::PipeBarrier<PIPE_MTE3>();" in attempt(program(tmp_path, text))[1]


@pytest.mark.parametrize(
    ("other", "is_doubled"),
    [
        ("Abs(s, x, TILE);", True),
        ("Abs(s, x, count);", True),
        ("Add(s, s, x, TILE);", False),
        ("Abs(s, x, 8);", False),
        ("Abs(s[8], x, TILE);", False),
        ("for (uint32_t j = 0; j < count % 2; j++) { Abs(s, x, TILE); }", False),
    ],
)
def test_stale_lanes_may_pass_through_scratch_that_every_arm_overwrites(tmp_path, other, is_doubled):
    arms = f"if (count % 3) {{ Muls(s, x, 2.0f, TILE); }} else {{ {other} }}"
    work = f"auto s = scratch_.Get<float>(); {arms} Muls(y, s, 4.0f, count);"
    text = edited(SCALE, SCRATCH, after(OUT_BUFFER, "pipe_.InitBuffer(scratch_, 8192);"), (MULS, work))
    assert ("(inQueue_, 2," in attempt(program(tmp_path, text))[1]) == is_doubled


@pytest.mark.parametrize(("named", "is_doubled"), [("float", True), ("half", False)])
def test_a_test_of_a_type_gives_its_size(tmp_path, named, is_doubled):
    fill = "Duplicate(y.ReinterpretCast<DTYPE_Y>(), 1, count);"
    text = edited(SCALE, (MULS, f"if constexpr (std::is_same_v<DTYPE_Y, {named}>) {{ {fill} }} else {{ {MULS} }}"))
    assert ("(outQueue_, 2," in attempt(program(tmp_path, text))[1]) == is_doubled


FOR_HALVES = "if constexpr (std::is_same_v<DTYPE_X, half>) { {free} }"


@pytest.mark.parametrize(
    ("arm", "rest", "is_doubled"),
    [
        ("if (count % 3) { {free} return; }", "", True),
        (FOR_HALVES, "if constexpr (std::is_same_v<DTYPE_X, float>)", True),
        ("if constexpr (WIDE) { {free} }", "if constexpr (!WIDE)", True),
        ("if (count % 3) { {free} if (count % 5) { return; } }", "", False),
        (FOR_HALVES, "if constexpr (std::is_same_v<DTYPE_Y, float>)", False),
    ],
)
def test_a_tensor_may_be_freed_early_on_a_way_that_uses_it_no_more(tmp_path, arm, rest, is_doubled):
    early = arm.replace("{free}", "outQueue_.EnQue(y); inQueue_.FreeTensor(x);")
    text = edited(SCALE, (MULS, f"{MULS} {early} {rest} {{ Add(y, y, x, count); }}"))
    assert ("(inQueue_, 2," in attempt(program(tmp_path, text))[1]) == is_doubled


@pytest.mark.parametrize(
    ("place", "is_doubled"), [("inQueue_.EnQue(x);", True), ("inQueue_.AllocTensor<float>();", False)]
)
def test_the_events_that_are_left_go_to_the_loads_that_can_start_early(tmp_path, place, is_doubled):
    use = "second_.EnQue(w); w = second_.DeQue<float>(); second_.FreeTensor(w);"
    text = edited(
        SCALE,
        after(MEMBERS, "TQue<TPosition::VECIN, 1> second_, more_;"),
        after(OUT_BUFFER, "pipe_.InitBuffer(second_, 1, 8192); pipe_.InitBuffer(more_, 5, 32);"),
        after("inQueue_.EnQue(x);", f"DataCopy(w, xGm_[offset], TILE); {use}"),
        after(place, "auto w = second_.AllocTensor<float>();"),
    )
    fix, fixed = attempt(program(tmp_path, text))
    assert (fix.title == "give `inQueue_`, `outQueue_` 2 buffers") == is_doubled
    assert "(second_, 2," not in fixed


STAGES = "for (int j = 0; j < 2; j++) { if (j == %d) gain_.FreeTensor(h); if (j == %d) Add(y, y, h, 8); }"


@pytest.mark.parametrize(
    ("use", "is_doubled"),
    [(STAGES % (1, 0), True), (STAGES % (0, 1), False), ("gain_.FreeTensor(h); Add(y, y, g, 8);", False)],
)
def test_a_tensor_that_is_used_after_its_return_relies_on_the_other_queues(tmp_path, use, is_doubled):
    load = "auto g = gain_.AllocTensor<float>(); DataCopy(g, xGm_, 8); gain_.EnQue(g); auto h = gain_.DeQue<float>();"
    text = edited(
        SCALE,
        after(MEMBERS, "TQue<TPosition::VECIN, 1> gain_;"),
        after(OUT_BUFFER, "pipe_.InitBuffer(gain_, 1, 32);"),
        after(MULS, load + use),
    )
    assert ("(inQueue_, 2," in attempt(program(tmp_path, text))[1]) == is_doubled


def test_a_structure_may_be_larger_than_any_element(tmp_path):
    text = edited(
        SCALE,
        after("TILE = 2048;", "struct Record { float values[TILE + 8]; };"),
        ("TILE * sizeof(float));", "2 * TILE * sizeof(float));"),
        (MULS, "Duplicate(y, 1.0f, 2 * TILE); " + MULS),
        before("DataCopyPad(yGm_[offset], y, copy);", "copy.blockLen = sizeof(Record);"),
    )
    fixed = attempt(program(tmp_path, text))[1]
    assert "(outQueue_, 2," not in fixed or "PipeBarrier<PIPE_MTE3>" in fixed


READS_BACK = r"stored in an earlier pass"
SEVEN_MORE = [after(MEMBERS, "TQue<TPosition::VECIN, 1> more_;"), after(OUT_BUFFER, "pipe_.InitBuffer(more_, 7, 32);")]
REFUSALS = {
    "too large for the smallest chip": (
        [UNKNOWN_CHIP, ("TILE = 2048", "TILE = 12288")],
        r"may use 120,832; the new buffers need 98,304 more bytes",
    ),
    "an #if arm fills UB": (
        [SCRATCH, after(OUT_BUFFER, "#if BIG\npipe_.InitBuffer(scratch_, 232 * 1024);\n#endif")],
        r"would take .* bytes",
    ),
    "fewer rows than a maximum reads": (
        [
            ("copy{1, static_cast<uint32_t>(count * sizeof(float)),", "copy{uint16_t(count / 64), 256,"),
            (MULS, "ReduceMax(y, x, y, TILE);"),
        ],
        r"left in `inQueue_`",
    ),
    "fewer repeats than a store takes": (
        [(MULS, "Abs(y, x, 64, count / 64, {1, 1, 8, 8});"), ("CopyOut(offset, count)", "CopyOut(offset, TILE)")],
        r"left in `outQueue_`",
    ),
    "ninth buffer at a position": (SEVEN_MORE, r"VECIN queues would have 9 buffers"),
    "padding cleared once": (
        [before(LOOP, "auto z = inQueue_.AllocTensor<float>(); Duplicate(z, 0.0f, TILE); inQueue_.FreeTensor(z);")],
        r"for later passes to inherit",
    ),
    "padding cleared in the first pass": (
        [
            after("inQueue_.AllocTensor<float>();", "if (offset == 0) { Duplicate(x, 0.0f, TILE); }"),
            (MULS, "Muls(y, x, 4.0f, TILE);"),
        ],
        r"needs nothing that line \d+ left in `inQueue_`",
    ),
    "sum kept across FreeTensor": ([(MULS, "Add(y, y, x, count); Muls(x, y, 2.0f, count);")], r"an earlier pass left"),
    "tensor used after FreeTensor": (
        [after("inQueue_.FreeTensor(x);", "Muls(y, x, 2.0f, count);")],
        r"after it was freed",
    ),
    "maximum over a stale tail": ([(MULS, "ReduceMax(y, x, y, TILE);")], r"left in `inQueue_` earlier"),
    "load of an earlier pass's store": ([("xGm_[offset]", "yGm_[offset - 2 * TILE]")], READS_BACK),
    "load of the output on some shapes": ([("xGm_[offset]", "length_ % 2 ? yGm_[0] : xGm_[offset]")], READS_BACK),
    "several rounds in place": (
        [("xGm_[offset]", "yGm_[offset]"), before(LOOP, "for (int round = 0; round < 4; round++)")],
        READS_BACK,
    ),
    "tensor kept from the first pass": (
        [
            after(MEMBERS, "LocalTensor<float> first_;"),
            (MULS, "if (count == TILE) first_ = x; Muls(y, first_, 4.0f, count);"),
        ],
        r"from an earlier pass",
    ),
    "local tensor kept from the first pass, after an early return": (
        [
            before(LOOP, "LocalTensor<float> first; if (length_ == 0) { return; }"),
            ("Compute(count);", "Compute(count, first);"),
            ("Compute(uint32_t count)", "Compute(uint32_t count, LocalTensor<float>& first)"),
            (MULS, "if (count == TILE) first = x; Muls(y, first, 4.0f, count);"),
        ],
        r"from an earlier pass",
    ),
    "load of the last pass's store": ([("xGm_[offset]", "yGm_[offset - TILE]")], READS_BACK),
    "TBuf refilled behind the queue": (
        [
            SCRATCH,
            after(OUT_BUFFER, "pipe_.InitBuffer(scratch_, 8192);"),
            before("        inQueue_.EnQue(x);", "DataCopy(scratch_.Get<float>(), xGm_[offset], 8);"),
        ],
        r"copies `scratch_`",
    ),
    "TQueConfig": ([("VECIN, 1>", "VECIN, 1, &config>")], r"TQueConfig"),
    "explicit address": (
        [after(MULS, "LocalTensor<float> top(TPosition::VECCALC, 16384, 64);")],
        r"UB that no `InitBuffer` allocates",
    ),
    "scratch from what is left": ([(MULS, "SoftMax(y, x, tiling);")], r"`SoftMax` on line \d+ may take its scratch"),
    "pool": ([(MEMBERS, "TBufPool<TPosition::VECCALC> pipe_;")], r"TBufPool"),
    "helper that cannot be followed": ([after(OUT_BUFFER, "elsewhere::Prepare(&pipe_);")], r"cannot be followed"),
}


@pytest.mark.parametrize("trap", REFUSALS)
def test_refuses(trap, tmp_path):
    edits, reason = REFUSALS[trap]
    result = kernlint.fix(program(tmp_path, edited(SCALE, *edits)), select=SINGLE, verify=False, unsafe=True)
    refusals = [fix.refusal for fix in result.fixes if not fix.applied]
    assert any(re.search(reason, refusal) for refusal in refusals), result.fixes


def test_the_last_of_many_instantiations_must_fit_too(tmp_path):
    kernel = edited(SCALE, ("constexpr uint32_t TILE = 2048;", "template <uint32_t TILE>")).partition("__global__")[0]
    entry = (
        "__global__ __aicore__ void K{0}(GM_ADDR x, uint32_t n) {{ Scale<{0}> op; op.Init(x, x, n); op.Process(); }}\n"
    )
    small = kernel + "".join(map(entry.format, (256, 512, 1024, 2048)))
    assert attempt(program(tmp_path, small))[1] == edited(small, DOUBLED)
    assert "(inQueue_, 2," not in attempt(program(tmp_path, small + entry.format(30000)))[1]


USERS = {
    "derived class": """
        class Wide : public Scale {
        public:
            __aicore__ inline void Init(GM_ADDR x, GM_ADDR y, uint32_t n, TPipe* pipe)
            {
                Scale::Init(x, y, n, pipe);
                pipe->InitBuffer(table_, 230 * 1024);
            }
            TBuf<TPosition::VECCALC> table_;
        };""",
    "entry point": """
        __global__ __aicore__ void Entry(GM_ADDR x, GM_ADDR y, uint32_t n)
        {
            TPipe pipe;
            TBuf<TPosition::VECCALC> table;
            pipe.InitBuffer(table, 230 * 1024);
            Scale op;
            op.Init(x, y, n, &pipe);
            op.Process();
        }""",
}


@pytest.mark.parametrize("user", USERS)
def test_a_shared_header_must_fit_in_every_file_that_uses_it(user, tmp_path):
    header = edited(SCALE, ("uint32_t length)\n    {", "uint32_t length, TPipe* pipe)\n    {"), ("pipe_.", "pipe->"))
    path = program(tmp_path, edited(header, (MEMBERS, "")).partition("__global__")[0], "scale.h")
    assert attempt(path, target="ascend950")[0].applied
    (tmp_path / "user.cpp").write_text('#include "scale.h"\n' + USERS[user])
    fix, _ = attempt(path, target="ascend950")
    assert not fix.applied
    assert re.search("would take|same pipe", fix.refusal)


def test_room_in_one_arm_of_the_set_up_says_nothing_of_the_other(tmp_path):
    calls = f"{TILED_OUT_BUFFER.replace('outQ', 'inQ')}\n{TILED_OUT_BUFFER}\n"
    arms = f"if (tile_ <= 1024) {{\n{calls}}} else {{\n{calls}}}\n"
    text = re.sub(r"pipe_.InitBuffer\(inQueue_.*outQueue_, 1,[^\n]*\n", arms, HOST_TILED, count=1, flags=re.DOTALL)
    assert text.count("Queue_, 1,") == 4
    assert "Queue_, 2," not in attempt(program(tmp_path, text))[1].partition("} else {")[2]
