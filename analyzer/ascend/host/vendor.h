// The part of the vendor's host API that is plain C++, written from its documented behaviour. It is read, never compiled.
// A project's own definition of any of these takes precedence.

#define OP_CHECK_IF(condition, log, action) if (condition) { log; action; }
#define OP_TILING_CHECK(condition, log, action) if (condition) { log; action; }
#define OP_CHECK_NULL_WITH_CONTEXT(context, pointer) if ((pointer) == nullptr) { return ge::GRAPH_FAILED; }
#define OPS_CHECK_NULL_WITH_CONTEXT(context, pointer) if ((pointer) == nullptr) { return ge::GRAPH_FAILED; }
#define ASCENDC_TPL_SEL_PARAM(context, ...) (context)->SetTilingKey(GET_TPL_TILING_KEY(__VA_ARGS__))
#define likely(condition) (condition)
#define unlikely(condition) (condition)

constexpr int32_t EOK = 0;
constexpr int32_t INT16_MAX = 0x7fff, UINT16_MAX = 0xffff, INT32_MAX = 0x7fffffff, INT_MAX = 0x7fffffff;
constexpr uint32_t UINT32_MAX = 0xffffffff, UINT_MAX = 0xffffffff;
constexpr int64_t INT64_MAX = 0x7fffffffffffffff;
constexpr uint64_t UINT64_MAX = 0xffffffffffffffff;

enum class NpuArch { DAV_1001 = 1001, DAV_2002 = 2002, DAV_2201 = 2201, DAV_3002 = 3002, DAV_3003 = 3003,
                     DAV_3102 = 3102, DAV_3113 = 3113, DAV_3510 = 3510, DAV_5102 = 5102, DAV_RESV = 0xffff };

namespace platform_ascendc {
enum class SocVersion { ASCEND910, ASCEND910B, ASCEND310P, ASCEND310B, ASCEND950, ASCEND910_95 = 4, ASCEND910_93 = 13,
                        KIRINX90 = 21, KIRIN9030 };
}

namespace ge {
using graphStatus = uint32_t;
using Status = uint32_t;
using Format = int32_t;
constexpr graphStatus GRAPH_SUCCESS = 0, SUCCESS = 0, GRAPH_FAILED = 0xffffffff, FAILED = 0xffffffff;
constexpr graphStatus GRAPH_PARAM_INVALID = 50331649;
using DataType = int32_t;
constexpr DataType DT_UNDEFINED = 28;

namespace TypeUtils {
bool GetDataTypeLength(DataType type, uint32_t& length)
{
    if (GetSizeByDataType(type) < 0) return false;
    length = GetSizeByDataType(type);
    return true;
}
}
}

namespace Ops::Base {
template <class T> T FloorDiv(T a, T b) { return b == 0 ? a : a / b; }
template <class T> T FloorAlign(T a, T unit) { return unit == 0 ? 0 : a / unit * unit; }
template <class T> T CeilDiv(T a, T b)
{
    return b == 0 ? a : a < 0 || b < 0 ? a / b + (a % b != 0 && (a < 0) == (b < 0)) : __rounded_up_quotient(a, b);
}
// The real one saturates, which no size of a tensor reaches.
template <class T> T CeilAlign(T a, T unit) { return CeilDiv(a, unit) * unit; }

const gert::Shape& EnsureNotScalar(const gert::Shape& shape) { return shape.IsScalar() ? gert::Shape{1} : shape; }
uint32_t GetAivCoreNum(const void* context) { return context->GetPlatformInfo()->GetCoreNumAiv(); }
uint32_t GetAicCoreNum(const void* context) { return context->GetPlatformInfo()->GetCoreNumAic(); }
uint32_t GetWorkspaceSize(const void* context) { return context->GetPlatformInfo()->GetLibApiWorkSpaceSize(); }
uint32_t GetUbBlockSize(const void* context) { return 32; }
uint32_t GetVRegSize(const void* context) { return 256; }
uint32_t GetCacheLineSize(const void* context);
uint32_t GetSectorCacheLineSize(const void* context);
uint32_t GetNddmaDcacheSize(const void* context);
uint32_t GetSimtMaxThreadNum(const void* context);
uint32_t GetSimtMaxDCacheSize(const void* context);
uint32_t GetUbSize(const void* context)
{
    uint64_t bytes;
    context->GetPlatformInfo()->GetCoreMemSize(CoreMemType::UB, bytes);
    return bytes;
}
bool IsRegbaseSocVersion(const void* context) { return context->GetPlatformInfo()->GetCurNpuArch() == NpuArch::DAV_3510; }

class TilingBaseClass {
public:
    TilingBaseClass(gert::TilingContext* context) : context_(context) {}
    ge::graphStatus DoTiling()
    {
        ge::graphStatus status = GetShapeAttrsInfo();
        if (status != ge::GRAPH_SUCCESS) return status;
        if ((status = GetPlatformInfo()) != ge::GRAPH_SUCCESS) return status;
        if (!IsCapable()) return ge::GRAPH_PARAM_INVALID;
        if ((status = DoOpTiling()) != ge::GRAPH_SUCCESS) return status;
        if ((status = DoLibApiTiling()) != ge::GRAPH_SUCCESS) return status;
        if ((status = GetWorkspaceSize()) != ge::GRAPH_SUCCESS) return status;
        if ((status = PostTiling()) != ge::GRAPH_SUCCESS) return status;
        context_->SetTilingKey(GetTilingKey());
        DumpTilingInfo();
        return ge::GRAPH_SUCCESS;
    }
    virtual void Reset(gert::TilingContext* context) { context_ = context; }
    virtual ge::graphStatus GetShapeAttrsInfo();
    virtual ge::graphStatus GetPlatformInfo();
    virtual bool IsCapable();
    virtual ge::graphStatus DoOpTiling();
    virtual ge::graphStatus DoLibApiTiling();
    virtual ge::graphStatus GetWorkspaceSize();
    virtual ge::graphStatus PostTiling();
    virtual uint64_t GetTilingKey() const;
    virtual void DumpTilingInfo() {}

    gert::TilingContext* context_;
    uint32_t blockDim_ = 0;
    uint64_t workspaceSize_ = 0;
    uint64_t tilingKey_ = 0;
};
}
