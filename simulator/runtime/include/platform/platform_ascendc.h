// Stands in for the host's description of the chip, from which tiling code sizes its buffers.
#pragma once
#include <cstdint>

namespace platform_ascendc {

enum class CoreMemType { L0_A, L0_B, L0_C, L1, L2, UB, HBM };
enum class SocVersion {
    ASCEND910, ASCEND910B, ASCEND310P, ASCEND310B, ASCEND950, ASCEND910_95 = ASCEND950, ASCEND910_93 = 12,
};

class PlatformAscendC {
public:
    uint32_t GetCoreNumAiv() const;
    uint32_t GetCoreNumAic() const { return GetCoreNumAiv() / 2; }
    uint32_t GetCoreNum() const { return GetCoreNumAiv(); }
    uint32_t GetVecRegLen() const { return 256; }
    uint32_t GetLibApiWorkSpaceSize() const { return 16 << 20; }
    void GetCoreMemSize(CoreMemType memory, uint64_t& bytes) const;
    SocVersion GetSocVersion() const;
};

struct PlatformAscendCManager {
    static PlatformAscendC* GetInstance(const char* chip = nullptr);
};

}  // namespace platform_ascendc
