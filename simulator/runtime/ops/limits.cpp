#include "ops/limits.h"

#include <array>
#include <cstdarg>
#include <cstdio>
#include <iterator>
#include <string>
#include <unordered_map>

namespace kl {
namespace {

static_assert(std::size(table::kTypeNames) == size_t(Type::Opaque));
static_assert(std::size(table::kModeNames) == size_t(RoundMode::CAST_HYBRID) + 1);

constexpr table::Call kAnything{"", 0, false, true, ~0u, 0, 0, 0};
// A chip that runs on another's model has calls of its own, but its counts are no wider.
constexpr table::Call kAnyWithByteRepeats{"", 0, false, true, ~0u, uint32_t(Limit::ByteRepeats), 0, 0};

const table::Call* search(const char* name, bool on_registers)
{
    const std::string word = std::string(" ") + name + " ";
    for (const table::Call& call : table::kCalls) {
        if (call.architecture != Architecture() || call.on_registers != on_registers) continue;
        if ((std::string(" ") + call.spellings + " ").find(word) == std::string::npos) continue;
        if (!BorrowsModel()) return &call;
        return call.limits & uint32_t(Limit::ByteRepeats) ? &kAnyWithByteRepeats : &kAnything;
    }
    return &kAnything;
}

template <size_t count>
std::string listed(const char* const (&names)[count], uint32_t chosen)
{
    std::string text;
    for (size_t i = 0; i < count; i++) {
        if (chosen >> i & 1) text.append(text.empty() ? "" : chosen >> i == 1 ? " or " : ", ").append(names[i]);
    }
    return text;
}

}  // namespace

// Names are literals, so an address stands for one.
Limits::Limits(const char* name, bool on_registers)
{
    static auto& found = *new std::array<std::unordered_map<const char*, const table::Call*>, 2>;
    const table::Call*& call = found[on_registers][name];
    if (call == nullptr) call = search(name, on_registers);
    call_ = call;
}

void Limits::require_type(Type type) const
{
    if (call_->types == 0) return report_lacking("does not exist");
    if (type == Type::Opaque || call_->types >> int(type) & 1) return;
    report_lacking("takes %s, and not %s,", listed(table::kTypeNames, call_->types).c_str(), name_of(type));
}

void Limits::require_conversion(Type to, Type from, RoundMode mode) const
{
    if (call_->conversions == 0 || to == Type::Opaque || from == Type::Opaque) return;
    for (unsigned i = 0; i < call_->conversions; i++) {
        const table::Conversion& pair = table::kConversions[call_->first_conversion + i];
        if (Type(pair.from) != from || Type(pair.to) != to) continue;
        if (mode > RoundMode::CAST_HYBRID || pair.modes >> int(mode) & 1) return;
        return report_lacking("from %s to %s takes %s, and does nothing with %s,", name_of(from), name_of(to),
                              listed(table::kModeNames, pair.modes).c_str(), table::kModeNames[int(mode)]);
    }
    report_lacking("has no instruction from %s to %s", name_of(from), name_of(to));
}

void Limits::require_merging() const
{
    if (!call_->may_merge) report_lacking("has no MERGING mode");
}

void Limits::require_repeats(int64_t repeats) const
{
    if (repeats <= UINT8_MAX || !demands(Limit::ByteRepeats)) return;
    Report(Fault::InvalidArgument, "is given %lld repeats, but takes at most %d: the device does %d",
           static_cast<long long>(repeats), UINT8_MAX, uint8_t(repeats));
}

void Limits::require_block_rows(size_t rows, size_t row_bytes) const
{
    if (rows > 1 && row_bytes % kBlockBytes && demands(Limit::BlockRows))
        report_lacking("needs rows of whole 32-byte blocks, and not of %zu bytes,", row_bytes);
}

const char* name_of(Type type) { return type == Type::Opaque ? "this type" : table::kTypeNames[int(type)]; }

void report_lacking(const char* format, ...)
{
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    std::vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    is_refused() = true;
    Report(Fault::InvalidArgument, "%s on %s", text, Architecture() == 2201 ? "ascend910b" : "ascend950");
}

}  // namespace kl
