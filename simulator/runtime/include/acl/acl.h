// Stands in for the host runtime. There is one device, and everything on a stream happens at once.
#pragma once
#include <cstddef>
#include <cstdint>

using aclError = int;
using aclrtStream = void*;
using aclrtContext = void*;
using aclrtEvent = void*;
using aclFloat16 = uint16_t;

constexpr aclError ACL_SUCCESS = 0;
constexpr aclError ACL_ERROR_NONE = 0;
constexpr aclError ACL_ERROR_INVALID_PARAM = 100000;
constexpr aclError ACL_ERROR_REPEAT_INITIALIZE = 100002;
constexpr aclError ACL_ERROR_BAD_ALLOC = 200000;
constexpr aclError ACL_ERROR_FAILURE = 500000;

constexpr uint32_t ACL_EVENT_SYNC = 1;
constexpr uint32_t ACL_EVENT_CAPTURE_STREAM_PROGRESS = 2;
constexpr uint32_t ACL_EVENT_TIME_LINE = 8;
constexpr uint32_t ACL_STREAM_FAST_LAUNCH = 1;
constexpr uint32_t ACL_STREAM_FAST_SYNC = 2;

enum aclrtMemMallocPolicy {
    ACL_MEM_MALLOC_HUGE_FIRST,
    ACL_MEM_MALLOC_HUGE_ONLY,
    ACL_MEM_MALLOC_NORMAL_ONLY,
    ACL_MEM_MALLOC_HUGE_FIRST_P2P,
    ACL_MEM_MALLOC_HUGE_ONLY_P2P,
    ACL_MEM_MALLOC_NORMAL_ONLY_P2P,
    ACL_MEM_TYPE_LOW_BAND_WIDTH = 0x100,
    ACL_MEM_TYPE_HIGH_BAND_WIDTH = 0x1000,
};
enum aclrtLastErrLevel { ACL_RT_THREAD_LEVEL };
enum aclrtMemcpyKind {
    ACL_MEMCPY_HOST_TO_HOST,
    ACL_MEMCPY_HOST_TO_DEVICE,
    ACL_MEMCPY_DEVICE_TO_HOST,
    ACL_MEMCPY_DEVICE_TO_DEVICE,
    ACL_MEMCPY_DEFAULT,
};
enum aclrtRunMode { ACL_DEVICE, ACL_HOST };
enum aclrtDevAttr {
    ACL_DEV_ATTR_AICORE_CORE_NUM = 101,
    ACL_DEV_ATTR_CUBE_CORE_NUM,
    ACL_DEV_ATTR_VECTOR_CORE_NUM = 201
};
enum aclDataType {
    ACL_DT_UNDEFINED = -1,
    ACL_FLOAT,
    ACL_FLOAT16,
    ACL_INT8,
    ACL_INT32,
    ACL_UINT8,
    ACL_INT16 = 6,
    ACL_UINT16,
    ACL_UINT32,
    ACL_INT64,
    ACL_UINT64,
    ACL_DOUBLE,
    ACL_BOOL,
    ACL_BF16 = 27,
};
enum aclFormat { ACL_FORMAT_UNDEFINED = -1, ACL_FORMAT_NCHW, ACL_FORMAT_NHWC, ACL_FORMAT_ND };

aclError aclrtMalloc(void** address, size_t bytes, aclrtMemMallocPolicy policy);
aclError aclrtFree(void* address);
aclError aclrtMallocHost(void** address, size_t bytes);
aclError aclrtFreeHost(void* address);
aclError aclrtMemcpy(void* to, size_t capacity, const void* from, size_t bytes, aclrtMemcpyKind kind);
aclError aclrtMemset(void* to, size_t capacity, int32_t value, size_t bytes);
aclError aclrtGetDeviceInfo(uint32_t device, aclrtDevAttr attribute, int64_t* value);
const char* aclrtGetSocName();
float aclFloat16ToFloat(aclFloat16 value);
aclFloat16 aclFloatToFloat16(float value);

namespace kl {

template <typename T, typename Value>
aclError Answer(T* result, Value value)
{
    if (result == nullptr) return ACL_ERROR_INVALID_PARAM;
    *result = value;
    return ACL_SUCCESS;
}

inline aclError NewHandle(void** handle)
{
    static char anything;
    return Answer(handle, &anything);
}

}  // namespace kl

inline aclError aclrtMemcpyAsync(void* to, size_t capacity, const void* from, size_t bytes, aclrtMemcpyKind kind,
                                 aclrtStream)
{
    return aclrtMemcpy(to, capacity, from, bytes, kind);
}
inline aclError aclrtMemsetAsync(void* to, size_t capacity, int32_t value, size_t bytes, aclrtStream)
{
    return aclrtMemset(to, capacity, value, bytes);
}

inline aclError aclrtMallocAlign32(void** address, size_t bytes, aclrtMemMallocPolicy policy)
{
    return aclrtMalloc(address, (bytes + 31) / 32 * 32, policy);
}

inline aclError aclInit(const char*) { return ACL_SUCCESS; }
inline aclError aclFinalize() { return ACL_SUCCESS; }
inline const char* aclGetRecentErrMsg() { return ""; }
inline aclError aclrtGetLastError(aclrtLastErrLevel) { return ACL_SUCCESS; }
inline aclError aclrtPeekAtLastError(aclrtLastErrLevel) { return ACL_SUCCESS; }
inline aclError aclrtSetDevice(int32_t) { return ACL_SUCCESS; }
inline aclError aclrtResetDevice(int32_t) { return ACL_SUCCESS; }
inline aclError aclrtResetDeviceForce(int32_t) { return ACL_SUCCESS; }
inline aclError aclrtGetDevice(int32_t* device) { return kl::Answer(device, 0); }
inline aclError aclrtGetDeviceCount(uint32_t* count) { return kl::Answer(count, 1); }
inline aclError aclrtGetRunMode(aclrtRunMode* mode) { return kl::Answer(mode, ACL_HOST); }
inline aclError aclrtSynchronizeDevice() { return ACL_SUCCESS; }
inline aclError aclrtCreateContext(aclrtContext* context, int32_t) { return kl::NewHandle(context); }
inline aclError aclrtSetCurrentContext(aclrtContext) { return ACL_SUCCESS; }
inline aclError aclrtGetCurrentContext(aclrtContext* context) { return kl::NewHandle(context); }
inline aclError aclrtDestroyContext(aclrtContext) { return ACL_SUCCESS; }
inline aclError aclrtCreateStream(aclrtStream* stream) { return kl::NewHandle(stream); }
inline aclError aclrtCreateStreamWithConfig(aclrtStream* stream, uint32_t, uint32_t) { return kl::NewHandle(stream); }
inline aclError aclrtSynchronizeStream(aclrtStream) { return ACL_SUCCESS; }
inline aclError aclrtSynchronizeStreamWithTimeout(aclrtStream, int32_t) { return ACL_SUCCESS; }
inline aclError aclrtDestroyStream(aclrtStream) { return ACL_SUCCESS; }
inline aclError aclrtCreateEvent(aclrtEvent* event) { return kl::NewHandle(event); }
inline aclError aclrtCreateEventWithFlag(aclrtEvent* event, uint32_t) { return kl::NewHandle(event); }
inline aclError aclrtCreateEventExWithFlag(aclrtEvent* event, uint32_t) { return kl::NewHandle(event); }
inline aclError aclrtResetEvent(aclrtEvent, aclrtStream) { return ACL_SUCCESS; }
inline aclError aclrtRecordEvent(aclrtEvent, aclrtStream) { return ACL_SUCCESS; }
inline aclError aclrtSynchronizeEvent(aclrtEvent) { return ACL_SUCCESS; }
inline aclError aclrtStreamWaitEvent(aclrtStream, aclrtEvent) { return ACL_SUCCESS; }
inline aclError aclrtEventElapsedTime(float* milliseconds, aclrtEvent, aclrtEvent)
{
    return kl::Answer(milliseconds, 0.0f);
}
inline aclError aclrtDestroyEvent(aclrtEvent) { return ACL_SUCCESS; }
