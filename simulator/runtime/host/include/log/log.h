// Stands in for the operator library's logging. As on a device by default, only errors are evaluated.
#pragma once
#include <unistd.h>

#include <string>
#include <vector>

#include "kernlint/error_log.h"
#include "kernlint/host_tensor.h"

#define DLOG_DEBUG 0
#define DLOG_INFO 1
#define DLOG_WARN 2
#define DLOG_ERROR 3
constexpr int32_t OP_MODULE_ID = 63;
inline int32_t CheckLogLevel(int32_t, int32_t level) { return level >= DLOG_ERROR; }

namespace Ops::Base {

std::string ToString(ge::DataType type);
std::string ToString(ge::Format format);
std::string ToString(const gert::Shape& shape);
std::string ToString(const std::vector<const gert::Shape*>& shapes);

inline const char* GetSafeStr(const char* text) { return text; }
inline const char* GetSafeStr(const std::string& text) { return text.c_str(); }
inline std::string GetOpInfo(const std::string& name) { return name; }
inline std::string GetOpInfo(const char* name) { return name ? name : "nil"; }
template <class Context>
auto GetOpInfo(Context context) -> decltype(std::string(context->GetNodeName()))
{
    return context ? context->GetNodeName() : "nil";
}

}  // namespace Ops::Base

#ifndef likely
#define likely(condition) (condition)
#define unlikely(condition) (condition)
#endif

#define OP_CHECK_IF(condition, log, action) \
    do { \
        if (condition) { \
            log; \
            action; \
        } \
    } while (0)
#define OP_CHECK_NULL_WITH_CONTEXT(context, pointer) \
    OP_CHECK_IF((pointer) == nullptr, KL_LOG_ERROR(Print("%s is null", #pointer)), return ge::GRAPH_FAILED)

#define OP_LOGD(...) ((void)0)
#define OP_LOGI(...) ((void)0)
#define OP_LOGW(...) ((void)0)
#define OP_LOGE(op, ...) KL_LOG_ERROR(Print(__VA_ARGS__))
#define D_OP_LOGD OP_LOGD
#define D_OP_LOGI OP_LOGI
#define D_OP_LOGW OP_LOGW
#define D_OP_LOGE OP_LOGE
#define OP_LOGE_WITHOUT_REPORT OP_LOGE
#define OP_LOGE_LIBOPAPI_REPORT OP_LOGE
#define REPORT_INNER_ERR_MSG OP_LOGE
#define REPORT_PREDEFINED_ERR_MSG(code, ...) KL_LOG_ERROR(Print("error %s", code))

#define KL_LOG_EXPECTED(what, ...) KL_LOG_ERROR(Expected(what, __VA_ARGS__))
#define KL_LOG_BECAUSE(what, ...) KL_LOG_ERROR(Because(what, __VA_ARGS__))
#define OP_LOGE_WITH_INVALID_ATTR(op, ...) KL_LOG_EXPECTED("value", __VA_ARGS__)
#define OP_LOGE_WITH_INVALID_ATTR_SIZE(op, ...) KL_LOG_EXPECTED("length", __VA_ARGS__)
#define OP_LOGE_WITH_INVALID_INPUT_FORMAT(op, ...) KL_LOG_EXPECTED("format", __VA_ARGS__)
#define OP_LOGE_WITH_INVALID_INPUT_DTYPE(op, ...) KL_LOG_EXPECTED("type", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPE(op, ...) KL_LOG_EXPECTED("shape", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPEDIM(op, ...) KL_LOG_EXPECTED("rank", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPESIZE(op, ...) KL_LOG_EXPECTED("size", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_FORMAT(op, ...) KL_LOG_EXPECTED("format", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_DTYPE(op, ...) KL_LOG_EXPECTED("type", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_VALUE(op, ...) KL_LOG_EXPECTED("value", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_LISTSIZE(op, ...) KL_LOG_EXPECTED("length", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_STRIDE(op, ...) KL_LOG_EXPECTED("stride", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPE_WITH_REASON(op, ...) KL_LOG_BECAUSE("shape", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPES_WITH_REASON(op, ...) KL_LOG_BECAUSE("shapes", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPEDIM_WITH_REASON(op, ...) KL_LOG_BECAUSE("rank", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPEDIMS_WITH_REASON(op, ...) KL_LOG_BECAUSE("ranks", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPESIZE_WITH_REASON(op, ...) KL_LOG_BECAUSE("size", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPESIZES_WITH_REASON(op, ...) KL_LOG_BECAUSE("sizes", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_FORMAT_WITH_REASON(op, ...) KL_LOG_BECAUSE("format", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_FORMATS_WITH_REASON(op, ...) KL_LOG_BECAUSE("formats", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_DTYPE_WITH_REASON(op, ...) KL_LOG_BECAUSE("type", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_DTYPES_WITH_REASON(op, ...) KL_LOG_BECAUSE("types", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_VALUE_WITH_REASON(op, ...) KL_LOG_BECAUSE("value", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_VALUES_WITH_REASON(op, ...) KL_LOG_BECAUSE("values", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_TENSORNUMS_WITH_REASON(op, ...) KL_LOG_BECAUSE("counts", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_LISTSIZE_WITH_REASON(op, ...) KL_LOG_BECAUSE("length", __VA_ARGS__)
#define OP_LOGE_WITH_INVALID_INPUT(op, name) KL_LOG_BECAUSE("value", name, "empty", "it is required")
#define OP_LOGE_WITH_INVALID_INPUT_SHAPE(op, index, ...) \
    KL_LOG_EXPECTED("shape", "input " + std::to_string(index), __VA_ARGS__)
#define OP_LOGE_WITH_INVALID_INPUT_SHAPESIZE(op, index, ...) \
    KL_LOG_EXPECTED("size", "input " + std::to_string(index), __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_TENSORNUM(op, name, given, expected) \
    KL_LOG_EXPECTED("count", name, std::to_string(given), expected)
#define OP_LOGE_FOR_INVALID_ARGUMENT_WITH_REASON(op, name, reason) KL_LOG_BECAUSE("value", name, "invalid", reason)
#define OP_LOGE_FOR_INVALID_CONFIG(op, file, ...) KL_LOG_EXPECTED("setting", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_CONFIG_WITH_REASON(op, file, ...) KL_LOG_BECAUSE("setting", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_CONFIGS_WITH_REASON(op, file, ...) KL_LOG_BECAUSE("settings", __VA_ARGS__)
