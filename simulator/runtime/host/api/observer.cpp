#include "host/api/observer.h"

#include <algorithm>
#include <cstdarg>
#include <cstdio>

#include "kernlint/error_log.h"

namespace kl::host {
namespace {

constexpr size_t kSites = 256;
constexpr size_t kMaxSwitchCases = 16;
constexpr uintptr_t kGrain = 4;  // no two calls are closer

// The latest comparison at one place in the code, so that a loop leaves only its last.
struct Site {
    uint64_t time;
    int64_t left, right;
};

// All of this is constant-initialised, because the operator's static constructors may run before ours.
int pauses = 0;
bool errorLogged = false;
uintptr_t codeStart = 0, grains = 0;
std::vector<bool>*isWatched, *wasReached;
Site sites[kSites];
uint64_t now = 0;

bool Watched(const void* caller, uintptr_t& grain)
{
    grain = (reinterpret_cast<uintptr_t>(caller) - codeStart) / kGrain;
    return grain < grains && !pauses && (*isWatched)[grain];
}

void Compared(const void* caller, int64_t left, int64_t right, size_t arm = 0)
{
    uintptr_t grain;
    if (Watched(caller, grain) && !errorLogged) sites[(grain + arm) % kSites] = {++now, left, right};
}

void Log(const std::string& message)
{
    if (!errorLogged) observed().firstError = message;
    errorLogged = true;
}

void Note(std::set<int>& indices, const Side& side, const void* part)
{
    if (const int index = side.IndexOf(part); index >= 0 && !pauses) indices.insert(index);
}

}  // namespace

Observations& observed()
{
    static Observations observations;
    return observations;
}

void NoteShapeRead(const void* part)
{
    Observations& seen = observed();
    if (!seen.node) return;
    Note(seen.inputShapesRead, seen.node->inputs, part);
    if (!seen.inferring) Note(seen.outputShapesRead, seen.node->outputs, part);
}

void NoteShapeWritten(const void* part)
{
    Observations& seen = observed();
    if (seen.node) Note(seen.outputShapesWritten, seen.node->outputs, part);
}

void* NoteValuesRead(const void* part)
{
    Observations& seen = observed();
    const int index = seen.node ? seen.node->inputs.IndexOf(part) : -1;
    if (index < 0) return nullptr;
    seen.valuesRead.insert(index);
    return seen.valuesOf ? seen.valuesOf(index) : nullptr;
}

void WatchFunctions(const char* listFile, const void* origin)
{
    std::vector<std::pair<long, long>> functions;
    FILE* file = std::fopen(listFile, "r");
    for (long start, end; file && std::fscanf(file, "%ld %ld", &start, &end) == 2;) functions.emplace_back(start, end);
    if (functions.empty()) return;
    const long first = functions.front().first;
    const size_t count = (functions.back().second - first) / kGrain + 1;
    isWatched = new std::vector<bool>(count);
    wasReached = new std::vector<bool>(count);
    for (auto [start, end] : functions) {
        std::fill(isWatched->begin() + (start - first) / kGrain, isWatched->begin() + (end - first) / kGrain, true);
    }
    codeStart = reinterpret_cast<uintptr_t>(origin) + first;
    grains = count;
}

void StartStage()
{
    std::fill(sites, sites + kSites, Site{});
    errorLogged = false;
    observed().firstError.clear();
}

std::vector<std::pair<int64_t, int64_t>> LatestComparisons(size_t count)
{
    std::sort(sites, sites + kSites, [](const Site& a, const Site& b) { return a.time > b.time; });
    std::vector<std::pair<int64_t, int64_t>> latest;
    for (const Site& site : sites) {
        const std::pair operands(site.left, site.right);
        if (site.time == 0 || latest.size() == count) break;
        if (std::find(latest.begin(), latest.end(), operands) == latest.end()) latest.push_back(operands);
    }
    return latest;
}

ErrorLog::ErrorLog() { pauses++; }
ErrorLog::~ErrorLog() { pauses--; }

void ErrorLog::Print(const char* format, ...)
{
    char text[400];
    va_list arguments;
    va_start(arguments, format);
    std::vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    Log(text);
}

void ErrorLog::Expected(const char* what, const std::string& name, const std::string& given, const std::string& expected)
{
    Log("the " + std::string(what) + " of " + name + " is " + given + ", and should be " + expected);
}

void ErrorLog::Because(const char* what, const std::string& name, const std::string& given, const std::string& reason)
{
    Log(reason + " (" + what + " of " + name + ": " + given + ")");
}

}  // namespace kl::host

// What -fsanitize-coverage=trace-pc,trace-cmp calls.
#define KL_TRACE(name, Type) \
    void __sanitizer_cov_trace_##name(Type a, Type b) { kl::host::Compared(__builtin_return_address(0), a, b); }

extern "C" {

void __sanitizer_cov_trace_pc()
{
    using namespace kl::host;
    uintptr_t grain;
    if (!Watched(__builtin_return_address(0), grain) || (*wasReached)[grain]) return;
    (*wasReached)[grain] = true;
    observed().blocks++;
    auto& bits = observed().blockBits;
    bits[grain % bits.size()] |= 1 << grain / bits.size() % 8;
}

// `cases` holds their number, the value's width in bits, and then each case.
void __sanitizer_cov_trace_switch(uint64_t value, const uint64_t* cases)
{
    const int spare = 64 - cases[1];
    const auto extended = [&](uint64_t bits) { return int64_t(bits << spare) >> spare; };
    for (size_t i = 0; i < std::min<size_t>(cases[0], kl::host::kMaxSwitchCases); i++) {
        kl::host::Compared(__builtin_return_address(0), extended(cases[i + 2]), extended(value), i);
    }
}

KL_TRACE(cmp2, int16_t)
KL_TRACE(cmp4, int32_t)
KL_TRACE(cmp8, int64_t)
KL_TRACE(const_cmp2, int16_t)
KL_TRACE(const_cmp4, int32_t)
KL_TRACE(const_cmp8, int64_t)

// Flags and floats say nothing about extents.
void __sanitizer_cov_trace_cmp1(int8_t, int8_t) {}
void __sanitizer_cov_trace_const_cmp1(int8_t, int8_t) {}
void __sanitizer_cov_trace_cmpf(float, float) {}
void __sanitizer_cov_trace_cmpd(double, double) {}

}
