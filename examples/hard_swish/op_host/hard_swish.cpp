#include "register/op_def_registry.h"
#include "hard_swish_tiling.h"
#include "tiling/platform/platform_ascendc.h"

namespace optiling {
constexpr uint32_t CORES = 8;
constexpr uint32_t TILE = 256;

static ge::graphStatus Tile(gert::TilingContext* context)
{
    uint64_t total = context->GetInputShape(0)->GetStorageShape().GetShapeSize();
    HardSwishTiling tiling;
    tiling.set_total(total);
    tiling.set_share(((total + CORES - 1) / CORES + 127) / 128 * 128);
    tiling.set_tile(TILE);
    tiling.SaveToBuffer(context->GetRawTilingData()->GetData(), context->GetRawTilingData()->GetCapacity());
    context->GetRawTilingData()->SetDataSize(tiling.GetDataSize());
    context->SetBlockDim(CORES);
    return ge::GRAPH_SUCCESS;
}
}

namespace ops {
static ge::graphStatus InferShape(gert::InferShapeContext* context)
{
    *context->GetOutputShape(0) = *context->GetInputShape(0);
    return ge::GRAPH_SUCCESS;
}

class HardSwish : public OpDef {
public:
    explicit HardSwish(const char* name) : OpDef(name)
    {
        Input("x").ParamType(REQUIRED).DataType({ge::DT_FLOAT}).Format({ge::FORMAT_ND});
        Output("y").ParamType(REQUIRED).DataType({ge::DT_FLOAT}).Format({ge::FORMAT_ND});
        SetInferShape(InferShape);
        AICore().SetTiling(optiling::Tile).AddConfig("ascend910b");
    }
};
OP_ADD(HardSwish);
}
