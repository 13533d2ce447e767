// Stands in for the host's description of the chip, from which tiling code sizes its buffers.
#pragma once
#include <cstdint>

namespace fe {
class PlatFormInfos;
}

enum class NpuArch : uint32_t {
    DAV_1001 = 1001, DAV_2002 = 2002, DAV_2102 = 2102, DAV_2201 = 2201, DAV_3002 = 3002, DAV_3003 = 3003,
    DAV_3004 = 3004, DAV_3102 = 3102, DAV_3113 = 3113, DAV_3505 = 3505, DAV_3510 = 3510, DAV_5102 = 5102,
    DAV_RESV = 0xffff,
};

namespace platform_ascendc {

enum class CoreMemType { L0_A, L0_B, L0_C, L1, L2, UB, HBM, FB, BT, RESERVED };
enum class ReservedSize { RESERVED_SIZE_8K, RESERVED_SIZE_16K, RESERVED_SIZE_32K };
enum class SocVersion {
    ASCEND910, ASCEND910B, ASCEND310P, ASCEND310B, ASCEND950, ASCEND910_55, ASCEND910_95 = ASCEND950, AS31XM1,
    ASCEND031, ASCEND035, ASCEND310, ASCEND610, ASCEND610Lite, ASCEND910_93, BS9SX1A, BS9SX2A, HI3796CV300CS,
    HI3796CV300ES, MC61AM21A, MC62, MC62CM12A = MC62, SD3403, KIRINX90, KIRIN9030, MC32DM11A, ASCEND350,
    RESERVED_VERSION = 99999,
};

class PlatformAscendC {
public:
    explicit PlatformAscendC(fe::PlatFormInfos* chip) : chip_(chip) {}

    uint32_t GetCoreNum() const;
    uint32_t GetCoreNumAic() const;
    uint32_t GetCoreNumAiv() const;
    uint32_t GetCoreNumVector() const;
    uint32_t CalcTschBlockDim(uint32_t slices, uint32_t cubeCores, uint32_t vectorCores) const;
    uint32_t CalcTschNumBlocks(uint32_t slices, uint32_t cubeCores, uint32_t vectorCores) const;
    uint32_t GetVecRegLen() const;
    uint32_t GetLibApiWorkSpaceSize() const;
    uint32_t GetResCubeGroupWorkSpaceSize() const { return 1 << 20; }
    uint32_t GetResGroupBarrierWorkSpaceSize() const { return 1 << 20; }
    void GetCoreMemSize(const CoreMemType& memory, uint64_t& bytes) const;
    void ReserveLocalMemory(ReservedSize size);
    SocVersion GetSocVersion() const;
    NpuArch GetCurNpuArch() const;

private:
    fe::PlatFormInfos* chip_;
    uint32_t reservedBytes_ = 0;
};

struct PlatformAscendCManager {
    static PlatformAscendC* GetInstance(const char* chip = nullptr);
};

}  // namespace platform_ascendc
