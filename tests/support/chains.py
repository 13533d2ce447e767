"""A small operator with a host, whose kernel has a chain and scratch buffers."""

import re
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples" / "hard_swish"
KERNEL_NAME, HOST_NAME = "op_kernel/hard_swish.cpp", "op_host/hard_swish.cpp"
FORMULA = """
    // Ramps up, and scales the input by that.
    template <typename U>
    __aicore__ inline void Gate(LocalTensor<U> to, LocalTensor<U> from, uint32_t n)
    {
        LocalTensor<U> ramp = rampBuf_.template Get<U>();
        Muls(ramp, from, static_cast<U>(0.25f), n);
        Adds(ramp, ramp, static_cast<U>(0.5f), n);
        Maxs(ramp, ramp, static_cast<U>(0), n);
        Mins(ramp, ramp, static_cast<U>(1), n);
        Mul(to, ramp, from, n);
    }
"""
SHARED = """if constexpr (NARROW) {
            LocalTensor<float> wide = wideBuf_.template Get<float>();
            Cast(wide, x, RoundMode::CAST_NONE, count);
            Gate<float>(wide, wide, count);
            Cast(y, wide, RoundMode::CAST_RINT, count);
        } else {
            Gate<T>(y, x, count);
        }"""
ONE_ARM = """LocalTensor<float> ramp = rampBuf_.template Get<float>();
        if constexpr (NARROW) {
            LocalTensor<float> wide = wideBuf_.template Get<float>();
            // Clear the buffer first.
            Duplicate(wide, 0.0f, count);

            Cast(wide, x, RoundMode::CAST_NONE, count);
            Exp(ramp, wide, count);
            Mul(wide, ramp, wide, count);
            Cast(y, wide, RoundMode::CAST_RINT, count);
        } else {
            Tanh(ramp, x, count);
            Mul(y, ramp, x, count);
        }"""
SET_UP = """wideBytes_ = tile_ * sizeof(float);
        pipe_.InitBuffer(rampBuf_, tile_ * sizeof(float));
        pipe_.InitBuffer(wideBuf_, wideBytes_);
        pipe_.InitBuffer(inQueue_"""
BUDGET = """uint64_t ub = 0;
    platform_ascendc::PlatformAscendC(context->GetPlatformInfo()).GetCoreMemSize(platform_ascendc::CoreMemType::UB, ub);
    uint64_t size = context->GetInputDesc(0)->GetDataType() == ge::DT_FLOAT ? 4 : 2;
    // UB for an element:
    //   two queues, rampBuf and wideBuf = 2 * size + 8
    uint64_t bytes = DIVISOR;
    tiling.set_tile(ub / bytes / 128 * 128);"""


def operator(steps, helpers="", divisor="2 * size + 2 * sizeof(float)"):
    files = {name: (EXAMPLE / name).read_text() for name in (KERNEL_NAME, HOST_NAME, "op_host/hard_swish_tiling.h")}
    kernel = re.sub(r"Muls\(y, x.*Mul\(y, y, x, count\);", steps, files[KERNEL_NAME], flags=re.DOTALL)
    kernel = kernel.replace("private:", f"private:\n    static constexpr bool NARROW = sizeof(T) == 2;\n{helpers}")
    members = "    TBuf<TPosition::VECCALC> rampBuf_, wideBuf_;\n    uint32_t wideBytes_;\n    uint64_t length_;"
    kernel = kernel.replace("pipe_.InitBuffer(inQueue_", SET_UP).replace("    uint64_t length_;", members)
    table = "// UB:\n//   inQueue   a tile\n//   wideBuf   a tile of floats,\n//             for halves\n"
    table += "// Compute uses inQueue + rampBuf(fp32) + outQueue\n"
    host = files[HOST_NAME].replace("tiling.set_tile(TILE);", BUDGET.replace("DIVISOR", divisor))
    host = host.replace("{ge::DT_FLOAT}", "{ge::DT_FLOAT, ge::DT_FLOAT16}").replace("ascend910b", "ascend950")
    host = host.replace("{ge::FORMAT_ND}", "{ge::FORMAT_ND, ge::FORMAT_ND}")
    return files | {KERNEL_NAME: table + kernel, HOST_NAME: host}
