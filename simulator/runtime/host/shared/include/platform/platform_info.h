// Stands in for the older description of the chip, which definitions and shape inference ask for.
#pragma once
#include "platform/platform_infos_def.h"

namespace fe {

struct PlatformInfo {
    struct {
        std::string short_soc_version;
    } str_info;
    struct {
        uint32_t ai_core_cnt, vector_core_cnt;
        uint64_t l2_size;
    } soc_info;
    struct {
        uint64_t ub_size, l1_size, l0_a_size, l0_b_size, l0_c_size;
    } ai_core_spec;
};

struct OptionalInfo {
    std::string soc_version;
    uint32_t ai_core_num;
};

struct OptionalInfos {
    bool Init() { return true; }
};

struct PlatformInfoManager {
    static PlatformInfoManager& Instance();
    uint32_t InitializePlatformInfo() { return 0; }
    uint32_t GetPlatformInfoWithOutSocVersion(PlatformInfo& chip, OptionalInfo& options);
    uint32_t GetPlatformInfoWithOutSocVersion(PlatFormInfos& chip, OptionalInfos& options);
};

}  // namespace fe
