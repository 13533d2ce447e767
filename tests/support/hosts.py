"""Small operators whose host code a test supplies."""

from kernlint.analyzer.ascend.host.reading import tilings_of
from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.analyzer.targets import ASCEND910B

GENERATED_DATA = """#include "register/tilingdata_base.h"
namespace optiling {
BEGIN_TILING_DATA_DEF(Plan)
TILING_DATA_FIELD_DEF(uint64_t, total);
TILING_DATA_FIELD_DEF(uint32_t, tile);
TILING_DATA_FIELD_DEF(uint32_t, limit);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(Twice, Plan)
}
"""
PLAIN_DATA = "#pragma once\nstruct Plan { uint64_t total; uint32_t tile; uint32_t limit; };\n"
_DEFINITION = """namespace ops {
class Twice : public OpDef {
public:
    explicit Twice(const char* name) : OpDef(name)
    {
        Input("x").ParamType(REQUIRED).DataType({ge::DT_FLOAT, ge::DT_FLOAT16}).Format({ge::FORMAT_ND, ge::FORMAT_ND});
        Output("y").ParamType(REQUIRED).DataType({ge::DT_FLOAT, ge::DT_FLOAT16}).Format({ge::FORMAT_ND, ge::FORMAT_ND});
        Attr("step").AttrType(OPTIONAL).Int(3);
        AICore()%s.AddConfig("ascend910b");
    }
};
OP_ADD(Twice);
}
"""
_INCLUDES = """#include <algorithm>
#include "log/log.h"
#include "register/op_def_registry.h"
#include "register/op_impl_registry.h"
#include "tiling/platform/platform_ascendc.h"
#include "util/math_util.h"
"""
_INPUTS = """platform_ascendc::PlatformAscendC chip(context->GetPlatformInfo());
uint64_t ub = 0;
chip.GetCoreMemSize(platform_ascendc::CoreMemType::UB, ub);
int64_t n = context->GetInputShape(0)->GetStorageShape().GetShapeSize();
uint32_t width = ge::GetSizeByDataType(context->GetInputDesc(0)->GetDataType());
context->SetBlockDim(8);"""
KERNEL_CLASS = """#include "kernel_operator.h"
using namespace AscendC;
template <class T>
class KernelTwice {
public:
    __aicore__ inline void Init(GM_ADDR x, GM_ADDR y, const Plan& plan)
    {
        total_ = plan.total;
        tile_ = plan.tile;
        limit_ = plan.limit;
        xGm_.SetGlobalBuffer((__gm__ T*)x);
        yGm_.SetGlobalBuffer((__gm__ T*)y);
        pipe_.InitBuffer(in_, 1, tile_ * sizeof(T));
        pipe_.InitBuffer(out_, 1, tile_ * sizeof(T));
    }
    __aicore__ inline void Process()
    {
        if (GetBlockIdx() >= limit_) {
            return;
        }
        for (uint64_t done = 0; done < total_; done += tile_) {
            LocalTensor<T> x = in_.template AllocTensor<T>();
            DataCopy(x, xGm_[done], tile_);
            in_.EnQue(x);
            x = in_.template DeQue<T>();
            LocalTensor<T> y = out_.template AllocTensor<T>();
            Add(y, x, x, tile_);
            out_.EnQue(y);
            in_.FreeTensor(x);
            y = out_.template DeQue<T>();
            DataCopy(yGm_[done], y, tile_);
            out_.FreeTensor(y);
        }
    }
private:
    TPipe pipe_;
    TQue<TPosition::VECIN, 1> in_;
    TQue<TPosition::VECOUT, 1> out_;
    GlobalTensor<T> xGm_, yGm_;
    uint64_t total_;
    uint32_t tile_, limit_;
};
"""
ENTRY = """#include "twice.h"
extern "C" __global__ __aicore__ void twice(GM_ADDR x, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling)
{
    GET_TILING_DATA(plan, tiling);
    KernelTwice<DTYPE_X> op;
    op.Init(x, y, plan);
    op.Process();
}
"""


def generated(body, before=""):
    """The files of an operator whose tiling function runs `body` on `Plan plan`, and then saves that."""
    host = f"""{_INCLUDES}#include "plan.h"
namespace optiling {{
{before}
static ge::graphStatus Tile(gert::TilingContext* context)
{{
{_INPUTS}
Plan plan;
{body}
plan.SaveToBuffer(context->GetRawTilingData()->GetData(), context->GetRawTilingData()->GetCapacity());
context->GetRawTilingData()->SetDataSize(plan.GetDataSize());
return ge::GRAPH_SUCCESS;
}}
}}
{_DEFINITION % ".SetTiling(optiling::Tile)"}"""
    kernel = {"op_kernel/twice.h": KERNEL_CLASS, "op_kernel/twice.cpp": ENTRY}
    return {"op_host/twice.cpp": host, "op_host/plan.h": GENERATED_DATA, **kernel}


def library(body, before="", registration="", data=PLAIN_DATA):
    """Likewise, with `Plan* plan` pointing into the context."""
    host = f"""{_INCLUDES}#include "../op_kernel/plan.h"
namespace optiling {{
{before}
static ge::graphStatus Tile(gert::TilingContext* context)
{{
{_INPUTS}
Plan* plan = context->GetTilingData<Plan>();
{body}
return ge::GRAPH_SUCCESS;
}}
IMPL_OP_OPTILING(Twice).Tiling(Tile){registration};
}}
"""
    return {
        "op_host/twice_tiling.cpp": host,
        "op_host/twice_def.cpp": '#include "register/op_def_registry.h"\n' + _DEFINITION % "",
        "op_kernel/plan.h": data,
        "op_kernel/twice.h": '#include "plan.h"\n' + KERNEL_CLASS,
        "op_kernel/twice.cpp": ENTRY.replace("GET_TILING_DATA(", "GET_TILING_DATA_WITH_STRUCT(Plan, "),
    }


def written(root, files, name="twice"):
    """The operator's folder."""
    (root / "kernlint.toml").touch()
    for path, text in files.items():
        (root / name / path).parent.mkdir(parents=True, exist_ok=True)
        (root / name / path).write_text(text)
    return root / name


def tilings(root, files, chip=ASCEND910B):
    return tilings_of(written(root, files), "twice", chip, Project(root), Options())
