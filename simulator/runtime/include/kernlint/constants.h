// Sizes that the vendor's headers name and kernels use.
#pragma once
#include <cstdint>

#include "kernlint/hardware.h"

namespace AscendC {

constexpr uint16_t ONE_BLK_SIZE = 32;
constexpr uint16_t ONE_REPEAT_BYTE_SIZE = 256;
constexpr int32_t ONE_BYTE_BIT_SIZE = 8;
constexpr int32_t DEFAULT_BLOCK_SIZE = 256;
constexpr int32_t DEFAULT_C0_SIZE = 32;
constexpr int32_t BLOCK_CUBE = 16;
constexpr uint8_t MAX_REPEAT_TIMES = 255;
constexpr uint8_t B16_DATA_NUM_PER_BLOCK = 16;
constexpr uint8_t B32_DATA_NUM_PER_BLOCK = 8;
constexpr int32_t B16_DATA_NUM_PER_REPEAT = 128;
constexpr int32_t B32_DATA_NUM_PER_REPEAT = 64;
constexpr uint32_t ONE_BLOCK_SIZE = 32;
constexpr uint8_t ONE_BLK_HALF_NUM = 16;
constexpr uint8_t ONE_BLK_FLOAT_NUM = 8;
constexpr uint8_t ONE_REPEAT_HALF_SIZE = 128;
constexpr uint8_t ONE_REPEAT_FLOAT_SIZE = 64;
constexpr uint32_t BRCB_BROADCAST_NUMBER = 8;
constexpr uint16_t DEFAULT_DATA_COPY_STRIDE = 0;
constexpr uint32_t F32_INF = 0x7f800000;
constexpr uint32_t F32_NEG_INF = 0xff800000;
constexpr uint32_t TOTAL_UB_SIZE = kernlint::hardware::UbOf(__NPU_ARCH__).whole;
constexpr uint32_t TOTAL_VEC_LOCAL_SIZE = kernlint::hardware::UbOf(__NPU_ARCH__).safe;
constexpr uint32_t TMP_UB_OFFSET = TOTAL_VEC_LOCAL_SIZE;
constexpr uint32_t TMP_UB_SIZE = 8 * 1024;
constexpr uint32_t F32_NAN = 0x7fc00000;
constexpr uint8_t B8_BYTE_SIZE = 1, B16_BYTE_SIZE = 2, B32_BYTE_SIZE = 4, B64_BYTE_SIZE = 8;
constexpr uint32_t HALF_REPEAT_SIZE = 128, FLOAT_REPEAT_SIZE = 64;

constexpr uint32_t GetUBSizeInBytes() { return __NPU_ARCH__ == 3510 ? TOTAL_UB_SIZE : 0; }

}  // namespace AscendC
