"""Vector code is rewritten beside SIMT threads, the cube unit and `Matmul`, and leaves them the UB that they take."""

import pytest
from support import hosts
from support.streams import DOUBLED, SCALE, after, before, edited, program

import kernlint

MULS = "Muls(y, x, 4.0f, count);"
FUNCTION = "__simt_vf__ inline void Four(__ubuf__ float* x, __ubuf__ float* y) { y[threadIdx.x] = 4 * x[threadIdx.x]; }"
START = "asc_vf_call<Four>(dim3(64), (__ubuf__ float*)x.GetPhyAddr(), (__ubuf__ float*)y.GetPhyAddr());"
WITH_THREADS = edited(SCALE, before("class Scale", FUNCTION), after(MULS, START))
PRODUCT = """using Whole = MatmulType<TPosition::GM, CubeFormat::ND, float>;
    Matmul<Whole, Whole, Whole> product_;"""
REGISTERED = "REGIST_MATMUL_OBJ(&pipe_, GetSysWorkSpacePtr(), product_);"
WITH_MATMUL = edited(SCALE, after("TPipe pipe_;", PRODUCT), after("length_ = length;", REGISTERED))
LOOP = "        for (uint32_t offset = 0;"


def doubled(path, **options):
    """The queues that get a second buffer, or the refusal."""
    result = kernlint.fix(path, select=["single-buffered-queue"], verify=False, unsafe=True, **options)
    return result.fixes[0].refusal or next(iter(result.contents.values())).decode()


@pytest.mark.parametrize(
    ("tile", "declared", "buffers"),
    [(2048, "nullptr", 2), (9000, "nullptr", 1), (9000, "200 * 1024", 2), (15000, "248 * 1024", 1), (12000, "0", 0)],
)
def test_threads_keep_the_cache_that_the_launch_leaves_them(tmp_path, tile, declared, buffers):
    text = edited(WITH_THREADS, ("TILE = 2048", f"TILE = {tile}"), ("<<<1, nullptr,", f"<<<1, {declared},"))
    assert doubled(program(tmp_path, text)).count("Queue_, 2,") == buffers


@pytest.mark.parametrize(("declared", "limit"), [("", 120), ("context->SetLocalMemorySize(ub - 65536);", 184)])
def test_an_operators_host_declares_its_ub(tmp_path, declared, limit):
    files = hosts.library(f"plan->total = n; plan->tile = n; plan->limit = 8; {declared}")
    header = edited(
        files["op_kernel/twice.h"], before("template <class T>", FUNCTION), after("Add(y, x, x, tile_);", START)
    )
    folder = hosts.written(tmp_path, files | {"op_kernel/twice.h": header})
    assert f"leaves {248 - limit} KiB" in doubled(folder / "op_kernel/twice.h", target="ascend950")


def test_a_matmul_on_gm_takes_no_ub(tmp_path):
    text = edited(WITH_MATMUL, before(LOOP, "product_.SetTensorA(xGm_); product_.IterateAll(xGm_); product_.End();"))
    assert doubled(program(tmp_path, text)) == edited(text, DOUBLED)


def test_a_matmul_that_reads_ub_may_take_scratch(tmp_path):
    text = edited(WITH_MATMUL, after(MULS, "product_.SetTensorA(y);"))
    assert "`SetTensorA` on line 48 may take its scratch space" in doubled(program(tmp_path, text))


def test_the_cube_cores_buffers_do_not_count(tmp_path):
    cube = """if ASCEND_IS_AIC {
            TBuf<TPosition::A1> left;
            pipe_.InitBuffer(left, 400 * 1024);
            DataCopy(left.Get<float>(), xGm_, 1024);
            return;
        }"""
    text = edited(SCALE, before(LOOP, cube), ("__vector__", "__mix__(1, 2)"))
    assert doubled(program(tmp_path, text)) == edited(text, DOUBLED)
