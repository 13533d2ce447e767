#include <algorithm>
#include "register/op_def_registry.h"
#include "softsign_tiling.h"
#include "tiling/platform/platform_ascendc.h"

namespace optiling {
constexpr uint64_t TILE = 2048;

static ge::graphStatus Tile(gert::TilingContext* context)
{
    platform_ascendc::PlatformAscendC chip(context->GetPlatformInfo());
    uint64_t total = context->GetInputShape(0)->GetStorageShape().GetShapeSize();
    uint64_t tiles = (total + TILE - 1) / TILE;
    uint64_t cores = std::clamp<uint64_t>(tiles, 1, chip.GetCoreNumAiv());
    SoftsignTiling tiling;
    tiling.set_total(total);
    tiling.set_share((tiles + cores - 1) / cores * TILE);
    tiling.set_tile(TILE);
    tiling.SaveToBuffer(context->GetRawTilingData()->GetData(), context->GetRawTilingData()->GetCapacity());
    context->GetRawTilingData()->SetDataSize(tiling.GetDataSize());
    context->SetBlockDim(cores);
    return ge::GRAPH_SUCCESS;
}
}

namespace ops {
static ge::graphStatus InferShape(gert::InferShapeContext* context)
{
    *context->GetOutputShape(0) = *context->GetInputShape(0);
    return ge::GRAPH_SUCCESS;
}

class Softsign : public OpDef {
public:
    explicit Softsign(const char* name) : OpDef(name)
    {
        Input("x").ParamType(REQUIRED).DataType({ge::DT_FLOAT, ge::DT_FLOAT16}).Format({ge::FORMAT_ND, ge::FORMAT_ND});
        Output("y").ParamType(REQUIRED).DataType({ge::DT_FLOAT, ge::DT_FLOAT16}).Format({ge::FORMAT_ND, ge::FORMAT_ND});
        SetInferShape(InferShape);
        AICore().SetTiling(optiling::Tile).AddConfig("ascend910b");
    }
};
OP_ADD(Softsign);
}
