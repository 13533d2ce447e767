// Stands in for the toolkit's description of a chip: tables of text, by label and key.
#pragma once
#include <cstdint>
#include <map>
#include <string>

namespace fe {

enum class LocalMemType { L0_A, L0_B, L0_C, L1, L2, UB, HBM, RESERVED };

class PlatFormInfos {
public:
    using Table = std::map<std::string, std::string>;

    bool Init() { return true; }
    bool GetPlatformRes(const std::string& label, const std::string& key, std::string& value);
    bool GetPlatformRes(const std::string& label, Table& table);
    bool GetPlatformResWithLock(const std::string& label, const std::string& key, std::string& value);
    bool GetPlatformResWithLock(const std::string& label, Table& table);
    void SetPlatformRes(const std::string& label, const Table& table);
    void SetPlatformResWithLock(const std::string& label, const Table& table) { SetPlatformRes(label, table); }

    uint32_t GetCoreNum() const { return cores_; }
    uint32_t GetCoreNumWithLock() const { return cores_; }
    uint32_t GetCoreNumByType(const std::string& type);
    void SetCoreNum(uint32_t cores) { cores_ = cores; }
    void SetCoreNumByCoreType(const std::string& type);
    void GetLocalMemSize(const LocalMemType& memory, uint64_t& bytes);

private:
    std::map<std::string, Table> tables_;
    uint32_t cores_ = 0;
};

}  // namespace fe

namespace kl::host {

// `ubBytes` is what PlatformAscendC is to answer.
fe::PlatFormInfos DescribeChip(const std::string& name, uint32_t cores, uint64_t ubBytes);
// The chip that this process simulates.
fe::PlatFormInfos& ThisChip();

}  // namespace kl::host
