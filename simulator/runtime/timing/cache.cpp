#include "cache.h"

namespace kernlint::timing {

Cache::Traffic Cache::Touch(uint64_t address, uint64_t bytes, bool writes)
{
    Traffic traffic;
    Bits* bits = nullptr;
    for (uint64_t line = address / lineBytes_; line * lineBytes_ < address + bytes; line++) {
        if (bits == nullptr || line % 64 == 0) bits = &lines_[line / 64];
        const uint64_t bit = uint64_t{1} << line % 64;
        if (writes) bits->dirty |= bit;
        if (bits->present & bit) continue;
        bits->present |= bit;
        if (arrivals_.empty() || arrivals_.back().end != line) arrivals_.push_back({line, line});
        arrivals_.back().end++;
        held_++;
        traffic.filled += lineBytes_;
    }
    while (held_ > capacity_) traffic.writtenBack += EvictOldest() ? lineBytes_ : 0;
    return traffic;
}

void Cache::Clear()
{
    lines_.clear();
    arrivals_.clear();
    held_ = 0;
}

bool Cache::EvictOldest()
{
    const uint64_t line = arrivals_.front().first++, bit = uint64_t{1} << line % 64;
    if (arrivals_.front().first == arrivals_.front().end) arrivals_.pop_front();
    held_--;
    const auto entry = lines_.find(line / 64);
    Bits& bits = entry->second;
    const bool dirty = bits.dirty & bit;
    bits.dirty &= ~bit;
    bits.present &= ~bit;
    if (bits.present == 0) lines_.erase(entry);
    return dirty;
}

}  // namespace kernlint::timing
