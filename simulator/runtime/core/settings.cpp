#include "core/settings.h"

#include <cstdlib>

#include "kernlint/core.h"

namespace kl {
namespace {

std::optional<uint64_t> Count(const char* name)
{
    const char* text = std::getenv(name);
    return text ? std::optional(std::strtoull(text, nullptr, 10)) : std::nullopt;
}

double Real(const char* name, double fallback)
{
    const char* text = std::getenv(name);
    return text ? std::strtod(text, nullptr) : fallback;
}

Settings Read()
{
    const char* folder = std::getenv("KERNLINT_REPORT");
    Settings read;
    read.reportFolder = folder ? folder : "";
    read.architecture = static_cast<int>(Count("KERNLINT_ARCHITECTURE").value_or(3510));
    read.borrowsModel = Count("KERNLINT_BORROWS_MODEL").value_or(0);
    read.cores = Count("KERNLINT_CORES").value_or(64);
    read.ubBytes = Count("KERNLINT_UB_BYTES").value_or(248 * 1024);
    read.wholeUbBytes = Count("KERNLINT_WHOLE_UB_BYTES").value_or(read.ubBytes);
    read.stuckSeconds = Count("KERNLINT_STUCK_SECONDS").value_or(UINT64_MAX);
    read.autoSync = Count("KERNLINT_AUTO_SYNC").value_or(1);
    read.fillUnset = Count("KERNLINT_FILL_UNSET").value_or(0);
    read.varyInputs = Count("KERNLINT_SEED").has_value();
    read.seed = Count("KERNLINT_SEED").value_or(0);
    read.low = Real("KERNLINT_LOW", -1);
    read.high = Real("KERNLINT_HIGH", 1);
    read.step = Real("KERNLINT_STEP", 0);
    read.special = Count("KERNLINT_SPECIAL").value_or(0);
    read.specialShare = Real("KERNLINT_SPECIAL_SHARE", 0);
    read.spared = Count("KERNLINT_SPARED");
    const char* overrides = std::getenv("KERNLINT_OVERRIDES");
    read.overrides = overrides ? overrides : "";
    read.room = Count("KERNLINT_ROOM").value_or(1);
    read.orderlessSums = Count("KERNLINT_ORDERLESS_SUMS").value_or(0);
    read.maxOperations = Count("KERNLINT_MAX_OPERATIONS");
    read.captureBytes = Count("KERNLINT_CAPTURE_BYTES");
    read.maxStoresPerCore = Count("KERNLINT_MAX_STORES");
    read.maxKernels = Count("KERNLINT_MAX_KERNELS");
    return read;
}

}  // namespace

const Settings& settings()
{
    static const Settings& read = *new Settings(Read());  // outlives the program's static destructors
    return read;
}

int Architecture() { return settings().architecture; }
bool BorrowsModel() { return settings().borrowsModel; }

}  // namespace kl
