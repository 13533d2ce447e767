"""What the host's tiling proves for double buffering and for guards against idle cores."""

import pytest
from support.hosts import ENTRY, KERNEL_CLASS, generated, library, written

import kernlint
from kernlint.analyzer.ascend import analyze
from kernlint.analyzer.dependencies import recording_reads
from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.checks.ascend import core_guard_off_by_one

SINGLE, GUARD = "single-buffered-queue", "core-guard-off-by-one"
HEADER, KERNEL = "op_kernel/twice.h", "op_kernel/twice.cpp"
SMALL = "plan.set_total(n); plan.set_tile(2048);"
SHARES = "plan.set_limit((n + 1023) / 1024);"


def attempt(root, files, rule=SINGLE):
    result = kernlint.fix(written(root, files) / HEADER, select=[rule], verify=False, unsafe=True)
    return result.fixes[0], next(iter(result.contents.values()), b"").decode()


def with_entry(files, old, new):
    assert old in files[KERNEL]
    return files | {KERNEL: files[KERNEL].replace(old, new)}


def loose(files):
    return files | {HEADER: files[HEADER].replace(">= limit_", "> limit_")}


@pytest.mark.parametrize(
    "files",
    [
        generated(SMALL),
        generated("plan.set_tile(40000 / width);"),
        generated("plan.set_tile(ub / 5 / width);"),
        generated("if (n > 8192) return ge::GRAPH_FAILED; plan.set_tile(n);"),
        library("plan->tile = std::min<int64_t>(n, 8192);"),
        with_entry(
            generated("plan.set_tile(40000 / width); context->SetTilingKey(width);"),
            "KernelTwice<DTYPE_X> op;\n    op.Init(x, y, plan);\n    op.Process();",
            "if (TILING_KEY_IS(2)) { KernelTwice<half> op; op.Init(x, y, plan); op.Process(); }\n"
            "else if (TILING_KEY_IS(4)) { KernelTwice<float> op; op.Init(x, y, plan); op.Process(); }",
        ),
    ],
)
def test_a_tile_that_the_host_bounds_needs_no_guard(tmp_path, files):
    assert attempt(tmp_path, files)[1] == files[HEADER].replace("_, 1, tile_", "_, 2, tile_")


def test_a_host_that_fills_ub_with_tiles_that_must_stay_is_refused_at_its_line(tmp_path):
    files = generated("uint32_t bytes = ub / 2;\nplan.set_tile(bytes / width);")
    fix, fixed = attempt(tmp_path, with_entry(files, "op.Process();", "op.Process(); SyncAll();"))
    assert not fixed
    assert "at least 376,832 bytes of UB" in fix.refusal
    assert "`tile_ * sizeof(T) + tile_ * sizeof(T)` more bytes" in fix.refusal
    assert "twice/op_host/twice.cpp:19" in fix.refusal


@pytest.mark.parametrize(
    ("files", "tile"),
    [
        (generated("plan.set_tile(std::min<uint64_t>(n, ub / 2 / width));"), "ub / 4 / width"),
        (with_entry(generated("plan.set_tile(40000 / width);"), "DTYPE_X", "float"), "20000 / width"),
    ],
    ids=["only some shapes fill UB", "a wider type than the host's"],
)
def test_a_tile_that_may_be_too_large_is_made_smaller(tmp_path, files, tile):
    assert tile in attempt(tmp_path, files)[1]


def test_a_guard_leaves_what_the_host_keeps_free(tmp_path):
    files = generated("plan.set_tile(std::min<uint64_t>(n, (ub - 16 * 1024) / 2 / width));")
    fixed = attempt(tmp_path, with_entry(files, "op.Process();", "op.Process(); SyncAll();"))[1]
    assert "ubLimit = 168 * 1024" in fixed
    assert "the 16384 bytes that the host's tiling keeps free" in fixed


DIRECT_LAUNCH = "void Run(GM_ADDR x, GM_ADDR data) { twice<<<8, nullptr, nullptr>>>(x, x, x, data); }\n"
OPEN = {
    "no bound": generated("plan.set_tile(n);"),
    "the host's structure escapes": generated(SMALL + "Adjust(plan);"),
    "the kernel assigns the field": with_entry(generated(SMALL), "KernelTwice", "plan.tile = plan.total; KernelTwice"),
    "the kernel's structure escapes": with_entry(generated(SMALL), "KernelTwice", "Adjust(plan); KernelTwice"),
    "other bytes are read": with_entry(generated(SMALL), "plan, tiling)", "plan, tiling + 64)"),
    "another structure is stored": library("context->GetTilingData<Other>()->tile = 8;", "struct Other { int tile; };"),
    "a use that is not followed": with_entry(
        generated(SMALL),
        "op.Process();\n}",
        "op.Process();\n}\n__global__ __aicore__ void more() { RUN(KernelTwice); }",
    ),
    "the kernel writes words": with_entry(generated(SMALL), "KernelTwice", "((int*)&plan)[2] = 1 << 20; KernelTwice"),
    "the kernel writes GM": with_entry(generated(SMALL), "GET_", "((__gm__ int*)tiling)[2] = 1 << 20; GET_"),
    "another layout on the device": library(
        "plan->tile = 8;",
        data="struct Plan {\n#ifdef __CCE_AICORE__\nint pad;\n#endif\nuint32_t tile, limit; uint64_t total; };",
    ),
    "a direct launch": generated(SMALL) | {KERNEL: ENTRY + DIRECT_LAUNCH},
    "a direct launch by an includer": generated(SMALL)
    | {"op_kernel/run.cpp": '#include "twice.cpp"\n' + DIRECT_LAUNCH},
    "a second entry point": generated(SMALL) | {KERNEL: ENTRY + ENTRY.partition("\n")[2].replace("twice", "other")},
    "a registration in a macro": library("plan->tile = 8;")
    | {
        "op_host/more_tiling.cpp": library("plan->tile = n;")["op_host/twice_tiling.cpp"].replace(
            "IMPL_OP_OPTILING(Twice).Tiling(Tile)", "#define ADD(op) IMPL_OP_OPTILING(op).Tiling(Tile)\nADD(Twice)"
        )
    },
    "a second registration": library("plan->tile = 8;")
    | {"op_host/more_tiling.cpp": library("plan->tile = n;")["op_host/twice_tiling.cpp"]},
}


@pytest.mark.parametrize("files", OPEN.values(), ids=OPEN)
def test_what_the_host_leaves_open_is_never_doubled_outright(tmp_path, files):
    fix, fixed = attempt(tmp_path, files)
    assert "(in_, 2," not in fixed
    assert "(in_, bufferCount," in fixed or "cannot be added up" in fix.refusal


def test_another_operator_that_includes_the_class_must_fit_too(tmp_path):
    other = generated("plan.set_tile(n);") | {KERNEL: ENTRY.replace("twice.h", "../../twice/op_kernel/twice.h")}
    del other[HEADER]
    written(tmp_path, other, "other")
    assert "(in_, bufferCount," in attempt(tmp_path, generated(SMALL))[1]


def guards(root, files):
    project = Project(root)
    return list(core_guard_off_by_one.check(analyze(project.source(written(root, files) / HEADER), project, Options())))


@pytest.mark.parametrize(
    "body",
    [
        SHARES,
        "plan.set_limit(Ops::Base::CeilDiv<int64_t>(n, ub));",
        "plan.set_limit(std::max<int64_t>(1, std::min<int64_t>((n + 31) / 32, 8)));",
    ],
)
def test_a_limit_that_the_host_rounds_up_is_an_error_with_a_fix(tmp_path, body):
    (finding,) = guards(tmp_path, loose(generated(body)))
    assert (finding.assumption, finding.related[0][0].text) == ("", body.rstrip(";"))
    assert attempt(tmp_path, loose(generated(body)), GUARD)[1] == KERNEL_CLASS


@pytest.mark.parametrize(
    "files",
    [
        generated("plan.set_limit(n / 1024);"),
        generated("plan.set_limit((n + 1023) / 1024 - 1);"),
        generated("plan.set_limit(width == 2 ? (n + 1023) / 1024 : n / 1024);"),
        generated(SHARES + "Adjust(plan);"),
        with_entry(generated(SHARES), "KernelTwice", "plan.limit -= 1; KernelTwice"),
    ],
)
def test_any_other_limit_is_at_most_a_guess(tmp_path, files):
    assert guards(tmp_path, loose(files)) == []
    renamed = {name: text.replace("limit", "usedCoreNum") for name, text in loose(files).items()}
    assert [bool(finding.assumption) for finding in guards(tmp_path, renamed)] == [True]


def test_an_exact_launch_has_no_idle_core(tmp_path):
    assert guards(tmp_path, loose(generated(SHARES + "context->SetBlockDim(plan.get_limit());"))) == []


def test_the_guard_is_not_changed_for_another_operator(tmp_path):
    written(tmp_path, {KERNEL: ENTRY.replace("twice.h", "../../twice/op_kernel/twice.h")}, "other")
    assert "its limit may mean something else" in attempt(tmp_path, loose(generated(SHARES)), GUARD)[0].refusal


def test_the_host_is_read_only_for_a_candidate(tmp_path):
    def reads_host(files):
        folder, project = written(tmp_path, files), Project(tmp_path)
        with recording_reads() as reads:
            list(core_guard_off_by_one.check(analyze(project.source(folder / HEADER), project, Options())))
        return folder / "op_host" / "twice_tiling.cpp" in reads

    assert [reads_host(library("")), reads_host(loose(library("")))] == [False, True]
