#include <cstdlib>

#include "chips.h"
#include "platform/platform_ascendc.h"
#include "platform/platform_info.h"

namespace {

using kernlint::hardware::Chip, kernlint::hardware::kChips;
using platform_ascendc::SocVersion;

constexpr uint64_t kKib = 1024, kMib = 1024 * kKib;

std::string Text(fe::PlatFormInfos* chip, const char* label, const char* key)
{
    std::string value;
    chip->GetPlatformRes(label, key, value);
    return value;
}

// Null if a test has made the tables up.
const Chip* ChipOf(fe::PlatFormInfos* tables)
{
    const std::string series = Text(tables, "version", "Short_SoC_version");
    for (const Chip& chip : kChips) {
        if (chip.series == series) return &chip;
    }
    return nullptr;
}

uint64_t Number(fe::PlatFormInfos* chip, const char* label, const char* key)
{
    return std::strtoull(Text(chip, label, key).c_str(), nullptr, 10);
}

uint32_t Cores(fe::PlatFormInfos* chip, const char* keyIfSeparate)
{
    const bool separate = Text(chip, "SoCInfo", "core_type_list") == "CubeCore,VectorCore";
    return Number(chip, "SoCInfo", separate ? keyIfSeparate : "ai_core_cnt");
}

}  // namespace

fe::PlatFormInfos kl::host::DescribeChip(const std::string& name, uint32_t cores, uint64_t ubBytes)
{
    using std::to_string;
    fe::PlatFormInfos tables;
    for (const Chip& chip : kChips) {
        if (chip.name != name) continue;
        const std::string cubeCores = to_string(chip.separateCubeCores ? (cores + 1) / 2 : cores);
        tables.SetPlatformRes("version", {{"SoC_version", chip.series},
                                          {"Short_SoC_version", chip.series},
                                          {"NpuArch", to_string(chip.architecture)}});
        tables.SetPlatformRes("SoCInfo", {{"core_type_list", chip.separateCubeCores ? "CubeCore,VectorCore" : "AiCore"},
                                          {"ai_core_cnt", cubeCores},
                                          {"cube_core_cnt", cubeCores},
                                          {"vector_core_cnt", to_string(chip.separateCubeCores ? cores : 0)},
                                          {"l2_size", to_string(chip.l2)}});
        tables.SetPlatformRes("AICoreSpec", {{"ub_size", to_string(ubBytes + chip.reservedBytes)},
                                             {"ubblock_size", "32"},
                                             {"vector_reg_width", "256"},
                                             {"l1_size", to_string(chip.l1)},
                                             {"l0_a_size", to_string(chip.l0a)},
                                             {"l0_b_size", to_string(chip.l0b)},
                                             {"l0_c_size", to_string(chip.l0c)}});
    }
    tables.SetCoreNum(cores);
    return tables;
}

// From the environment, because static constructors may ask.
fe::PlatFormInfos& kl::host::ThisChip()
{
    const auto setting = [](const char* name, const char* usual) { return getenv(name) ? getenv(name) : usual; };
    static fe::PlatFormInfos chip = DescribeChip(setting("KERNLINT_CHIP", "ascend950"), atoi(setting("KERNLINT_CORES", "64")),
                                                 atoll(setting("KERNLINT_HOST_UB_BYTES", "253952")));
    return chip;
}

namespace fe {

bool PlatFormInfos::GetPlatformRes(const std::string& label, const std::string& key, std::string& value)
{
    const auto table = tables_.find(label);
    if (table == tables_.end() || !table->second.count(key)) return false;
    value = table->second[key];
    return true;
}

bool PlatFormInfos::GetPlatformRes(const std::string& label, Table& table)
{
    if (tables_.count(label)) table = tables_[label];
    return tables_.count(label);
}

bool PlatFormInfos::GetPlatformResWithLock(const std::string& label, const std::string& key, std::string& value)
{
    return GetPlatformRes(label, key, value);
}

bool PlatFormInfos::GetPlatformResWithLock(const std::string& label, Table& table)
{
    return GetPlatformRes(label, table);
}

void PlatFormInfos::SetPlatformRes(const std::string& label, const Table& table) { tables_[label] = table; }
void PlatFormInfos::SetCoreNumByCoreType(const std::string& type) { cores_ = GetCoreNumByType(type); }

uint32_t PlatFormInfos::GetCoreNumByType(const std::string& type)
{
    return Number(this, "SoCInfo", type == "VectorCore" ? "vector_core_cnt" : "ai_core_cnt");
}

void PlatFormInfos::GetLocalMemSize(const LocalMemType& memory, uint64_t& bytes)
{
    constexpr const char* kKeys[] = {"l0_a_size", "l0_b_size", "l0_c_size", "l1_size", "l2_size", "ub_size", "memory_size"};
    const bool shared = memory == LocalMemType::L2 || memory == LocalMemType::HBM;
    bytes = memory < LocalMemType::RESERVED ? Number(this, shared ? "SoCInfo" : "AICoreSpec", kKeys[int(memory)]) : 0;
}

PlatformInfoManager& PlatformInfoManager::Instance()
{
    static PlatformInfoManager manager;
    return manager;
}

uint32_t PlatformInfoManager::GetPlatformInfoWithOutSocVersion(PlatformInfo& info, OptionalInfo& options)
{
    PlatFormInfos* chip = &kl::host::ThisChip();
    const auto size = [&](const char* key) { return Number(chip, "AICoreSpec", key); };
    info.str_info.short_soc_version = options.soc_version = Text(chip, "version", "Short_SoC_version");
    options.ai_core_num = chip->GetCoreNumByType("AiCore");
    info.soc_info = {options.ai_core_num, chip->GetCoreNumByType("VectorCore"), Number(chip, "SoCInfo", "l2_size")};
    info.ai_core_spec = {size("ub_size"), size("l1_size"), size("l0_a_size"), size("l0_b_size"), size("l0_c_size")};
    return 0;
}

uint32_t PlatformInfoManager::GetPlatformInfoWithOutSocVersion(PlatFormInfos& chip, OptionalInfos&)
{
    chip = kl::host::ThisChip();
    return 0;
}

}  // namespace fe

namespace platform_ascendc {

uint32_t PlatformAscendC::GetCoreNum() const { return chip_->GetCoreNum(); }
uint32_t PlatformAscendC::GetCoreNumAic() const { return Cores(chip_, "cube_core_cnt"); }
uint32_t PlatformAscendC::GetCoreNumAiv() const { return Cores(chip_, "vector_core_cnt"); }
uint32_t PlatformAscendC::GetVecRegLen() const { return Number(chip_, "AICoreSpec", "vector_reg_width"); }
void PlatformAscendC::ReserveLocalMemory(ReservedSize size) { reservedBytes_ = 8 * kKib << int(size); }

uint32_t PlatformAscendC::GetCoreNumVector() const
{
    return GetSocVersion() == SocVersion::ASCEND310P ? chip_->GetCoreNumByType("VectorCore") : 0;
}

uint32_t PlatformAscendC::CalcTschNumBlocks(uint32_t slices, uint32_t cubeCores, uint32_t vectorCores) const
{
    const uint32_t perBlock = cubeCores && vectorCores >= cubeCores ? vectorCores / cubeCores : 1;
    const uint32_t blocks = (slices + perBlock - 1) / perBlock;
    return perBlock == 2 && blocks > cubeCores ? 0 : blocks;
}

uint32_t PlatformAscendC::CalcTschBlockDim(uint32_t slices, uint32_t cubeCores, uint32_t vectorCores) const
{
    return CalcTschNumBlocks(slices, cubeCores, vectorCores);
}

uint32_t PlatformAscendC::GetLibApiWorkSpaceSize() const
{
    const NpuArch architecture = GetCurNpuArch();
    if (architecture == NpuArch::DAV_RESV) return UINT32_MAX;
    return architecture == NpuArch::DAV_2201 || architecture == NpuArch::DAV_3510 ? 16 * kMib : 2 * kMib;
}

void PlatformAscendC::GetCoreMemSize(const CoreMemType& memory, uint64_t& bytes) const
{
    chip_->GetLocalMemSize(fe::LocalMemType(memory), bytes);
    if (memory == CoreMemType::FB) bytes = Number(chip_, "AICoreSpec", "fb0_size");
    if (memory == CoreMemType::BT) bytes = Number(chip_, "AICoreSpec", "bt_size");
    if (memory == CoreMemType::UB) bytes -= reservedBytes_;
    const Chip* chip = ChipOf(chip_);
    if (chip != nullptr && (memory == CoreMemType::UB || memory == CoreMemType::L1)) bytes -= chip->reservedBytes;
}

SocVersion PlatformAscendC::GetSocVersion() const
{
    const Chip* chip = ChipOf(chip_);
    return chip != nullptr ? chip->version : SocVersion::RESERVED_VERSION;
}

NpuArch PlatformAscendC::GetCurNpuArch() const
{
    const uint64_t number = Number(chip_, "version", "NpuArch");
    return number ? NpuArch(number) : NpuArch::DAV_RESV;
}

PlatformAscendC* PlatformAscendCManager::GetInstance(const char*)
{
    static PlatformAscendC platform(&kl::host::ThisChip());
    return &platform;
}

}  // namespace platform_ascendc
