#include "core/gm_buffer.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <tuple>
#include <vector>

#include "core/core_state.h"
#include "core/elements.h"
#include "core/excerpt.h"
#include "core/settings.h"

namespace kl {
namespace {

constexpr uint64_t kChunkBytes = 4096;

uint64_t Mix(uint64_t value)  // the finaliser of SplitMix64
{
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
    value = (value ^ value >> 27) * 0x94d049bb133111eb;
    return value ^ value >> 31;
}

// Keeps several chains, which the processor works on side by side.
uint64_t Digest(uint64_t digest, const uint8_t* data, uint64_t bytes)
{
    const auto step = [](uint64_t chain, uint64_t word) { return Mix(chain + word + 0x9e3779b97f4a7c15); };
    uint64_t chains[4] = {}, words[4];
    const auto take = [&] {
        chains[0] = step(chains[0], words[0]), chains[1] = step(chains[1], words[1]);
        chains[2] = step(chains[2], words[2]), chains[3] = step(chains[3], words[3]);
    };
    for (; bytes >= sizeof words; data += sizeof words, bytes -= sizeof words) {
        std::memcpy(words, data, sizeof words);
        take();
    }
    std::memset(words, 0, sizeof words);
    std::memcpy(words, data, bytes);
    take();
    for (const uint64_t chain : chains) digest = step(digest, chain);
    return digest;
}

// The values of the kinds that the run asks for, in the order of `Special` in values.py.
std::vector<double> SpecialValues(Type type)
{
    struct Limits {
        double smallest, normal, largest;
    };
    const Limits limits = type == Type::F16    ? Limits{0x1p-24, 0x1p-14, 65504}
                          : type == Type::BF16 ? Limits{0x1p-133, FLT_MIN, 0x1.fep127}
                          : type == Type::F32  ? Limits{FLT_TRUE_MIN, FLT_MIN, FLT_MAX}
                                               : Limits{DBL_TRUE_MIN, DBL_MIN, DBL_MAX};
    const std::vector<double> kinds[] = {
        {0.0},
        {-0.0},
        {limits.smallest, -limits.smallest, limits.normal * 0.75, limits.normal * -0.75},
        {limits.largest, -limits.largest},
        {INFINITY, -INFINITY},
        {NAN},
    };
    // Of these, the types of one byte all have only a zero.
    const size_t count = !is_float(type) ? 0 : size_of(type) == 1 ? 1 : std::size(kinds);
    std::vector<double> values;
    for (size_t kind = 0; kind < count; kind++) {
        for (size_t i = 0; i < 4 && settings().special >> kind & 1; i++) {
            values.push_back(kinds[kind][i % kinds[kind].size()]);
        }
    }
    return values;
}

constexpr uint64_t kManyStores = 1 << 20;

// Diverged SIMT threads leave a record for each element. To bound memory, neighbours from one call take one's line.
void Join(std::map<uint64_t, Store>& stores)
{
    for (auto kept = stores.begin(), next = std::next(kept); next != stores.end();) {
        Store &a = kept->second, &b = next->second;
        if (a.end == next->first && a.pipe == Pipe::Vector &&
            std::tie(a.pipe, a.stamp, a.core, a.kernel, a.atomic, a.taint) ==
                std::tie(b.pipe, b.stamp, b.core, b.kernel, b.atomic, b.taint)) {
            a.end = b.end;
            a.number = std::max(a.number, b.number);
            next = stores.erase(next);
        } else {
            kept = next++;
        }
    }
}

}  // namespace

// Unset integers may be indices or counts, so they stay small.
Range DefaultRange(Type type)
{
    if (is_float(type)) return {settings().low, settings().high};
    return {0, type == Type::Bool || size_of(type) >= 4 ? 2.0 : 8.0};
}

GmBuffer::GmBuffer(uint32_t number, uint64_t bytes, uintptr_t hint)
    : index(number), size(bytes), label(Format("GM buffer %u", number)), memory_(readable(), 0, hint)
{
}

bool GmBuffer::sparse() const
{
    return size > (IsExcerpt() ? kExcerptSparseBytes : settings().maxOperations ? kBoundedSparseBytes : kSparseBytes);
}

void GmBuffer::Randomize(Type type, Range range)
{
    type_ = type;
    seeded_ = range;
    if (!sparse()) Seed(0, size);
}

void GmBuffer::Seed(uint64_t start, uint64_t end)
{
    const uint64_t stream = Mix(Mix(settings().seed) + index + 1), step = size_of(*type_);
    const double grid = is_float(*type_) ? settings().step : 0;
    const std::vector<double> special = SpecialValues(*type_);
    const auto valueAt = [stream, low = seeded_->low, width = seeded_->high - seeded_->low](uint64_t offset) {
        return low + static_cast<double>(static_cast<int64_t>(Mix(stream + offset) >> 11)) * 0x1p-53 * width;
    };
    const auto store = [bytes = data(), type = *type_](uint64_t offset, double value) {
        // The commonest type is spared the way through `long double`.
        if (const float narrow = value; type == Type::F32) return void(std::memcpy(bytes + offset, &narrow, sizeof narrow));
        StoreElement(type, bytes + offset, value);
    };
    for (uint64_t offset = start; offset + step <= end; offset += step) {
        const uint64_t lot = special.empty() ? 0 : Mix(~stream + offset);
        if (!special.empty() && (lot >> 11) * 0x1p-53 < settings().specialShare && offset / step != settings().spared) {
            store(offset, special[lot % special.size()]);
            continue;
        }
        const double value = valueAt(offset);
        store(offset, grid > 0 ? std::round(value / grid) * grid + 0.0 : value);
    }
}

// The host's allocation has no type, so the decision waits for the kernel's first read.
void GmBuffer::DecideOnSeeding(Type type)
{
    if (internal || keepsValues || type == Type::Opaque || is_complex(type) || (seeded_ && sparse())) return;
    const bool replace = settings().varyInputs && is_float(type) && !seeded_;
    const bool unset = settings().fillUnset && !seeded_ && (sparse() || CombinedFlags(data(), size) == 0);
    if (!replace && !unset) return;
    Randomize(type, DefaultRange(type));
    if (settings().captureBytes) digestBefore_ = Snapshot("before");
}

void GmBuffer::Prepare(uint64_t start, uint64_t end, Type type, bool reading)
{
    if (!touched_ && reading) DecideOnSeeding(type);
    touched_ = true;
    reach = std::max(reach, end);
    if (reading && !read_) {
        firstReader_ = core().operation;
        firstReadingCore_ = core().index;
    }
    read_ |= reading;
    if (!type_) type_ = type;
    if (!seeded_ || !sparse()) return;
    for (uint64_t chunk = start / kChunkBytes; chunk * kChunkBytes < end; chunk++) {
        if (seededChunks_.insert(chunk).second) Seed(chunk * kChunkBytes, std::min(size, (chunk + 1) * kChunkBytes));
    }
}

void StoreMap::Forget(uint64_t start, uint64_t end)
{
    for (const uint64_t edge : {start, end}) {
        auto next = stores_.lower_bound(edge);
        if (next == stores_.begin()) continue;
        Store& straddling = std::prev(next)->second;
        if (straddling.end <= edge) continue;
        stores_.emplace_hint(next, edge, straddling);
        straddling.end = edge;
    }
    stores_.erase(stores_.lower_bound(start), stores_.lower_bound(end));
}

void StoreMap::Remember(uint64_t start, const Store& store)
{
    Forget(start, store.end);
    const auto next = stores_.lower_bound(start);
    if (next != stores_.begin()) {
        Store& last = std::prev(next)->second;
        const bool sameWork = store.pipe == Pipe::Scalar ? last.number + 1 == store.number : last.stamp == store.stamp;
        if (last.end == start && sameWork && last.author == store.author && last.core == store.core &&
            last.kernel == store.kernel && last.undefined == store.undefined) {
            last = store;
            return;
        }
    }
    stores_.emplace_hint(next, start, store);
    static uint64_t threadStores = 0;
    if (store.pipe == Pipe::Vector && ++threadStores % kManyStores == 0 && stores_.size() > kManyStores / 2) Join(stores_);
}

void GmBuffer::NoteHostWrite(uint64_t start, uint64_t end)
{
    writtenByHost_ = true;
    stores.Forget(start, end);
    beneathAtomics.Forget(start, end);
}

// Stores through a raw pointer are not remembered, so the buffer must also still be blank.
void GmBuffer::ReportReadOfNothing() const
{
    if (!read_ || hostSeesDirectly || writtenByHost_ || !stores.empty() || sparse() || CombinedFlags(data(), size))
        return;
    const std::string message = "reads " + label + ", which neither the host nor any kernel has written";
    ReportAt(firstReader_, Fault::Uninitialized, message, firstReadingCore_, launch.index);
}

void GmBuffer::ReportTaint(uint64_t start, uint64_t end) const
{
    const Taint* previous = nullptr;
    stores.ForEach(start, end, [&](uint64_t from, uint64_t to, const Store& store) {
        if (store.taint == nullptr || store.taint == previous) return;
        previous = store.taint;
        const std::string where = Format("bytes %llu to %llu of %s", static_cast<unsigned long long>(from),
                                         static_cast<unsigned long long>(to), label.c_str());
        ReportAt(store.taint->author, store.taint->kind, store.taint->message + where, store.core, store.kernel);
    });
}

std::string GmBuffer::Snapshot(const char* moment) const
{
    if (internal) return "";
    uint64_t digest = size;
    if (sparse()) {
        // Neighbours are joined, so that it does not depend on how the stores were split.
        uint64_t first = 0, last = 0;
        const auto take = [&] { digest = Digest(Mix(Mix(digest + first) + last), data() + first, last - first); };
        stores.ForEach(0, size, [&](uint64_t start, uint64_t end, const Store&) {
            if (start != last) take(), first = start;
            last = end;
        });
        take();
    } else {
        digest = Digest(digest, data(), size);
    }
    if (!sparse() && size <= *settings().captureBytes) {
        const std::string path = settings().reportFolder + Format("/%u.%u.%s", launch.index, index, moment);
        if (std::FILE* file = std::fopen(path.c_str(), "wb")) {
            std::fwrite(data(), 1, size, file);
            std::fclose(file);
        }
    }
    return Format("%016llx", static_cast<unsigned long long>(digest));
}

// One after the other, in the order of their addresses.
void GmBuffer::SaveStoredBytes() const
{
    const std::string path = settings().reportFolder + Format("/%u.%u.stored", launch.index, index);
    if (std::FILE* file = std::fopen(path.c_str(), "wb")) {
        stores.ForEach(0, size, [&](uint64_t start, uint64_t end, const Store& store) {
            if (store.kernel == launch.index) std::fwrite(data() + start, 1, end - start, file);
        });
        std::fclose(file);
    }
}

void GmBuffer::BeginLaunch()
{
    read_ = false;
    if (settings().captureBytes) digestBefore_ = Snapshot("before");
}

void GmBuffer::EndLaunch() const
{
    if (hostSeesDirectly && !internal) ReportTaint(0, size);
    if (!settings().captureBytes) return;
    uint64_t runStart = 0, runEnd = 0;
    AuthorId runAuthor = 0;
    const auto writeRun = [&] {
        if (runEnd) Record("write").At(author(runAuthor).site).Number("start", runStart).Number("end", runEnd).Write();
    };
    stores.ForEach(0, size, [&](uint64_t start, uint64_t end, const Store& store) {
        if (store.kernel != launch.index) return;
        if (start != runEnd || store.author != runAuthor) {
            writeRun();
            runStart = start;
            runAuthor = store.author;
        }
        runEnd = end;
    });
    writeRun();
    if (IsExcerpt() && runEnd && !internal) SaveStoredBytes();
    Record("buffer")
        .Number("index", index)
        .Number("size", size)
        .Text("type", type_ ? NameOf(*type_) : "")
        .Number("read", read_)
        .Number("reach", reach)
        .Number("varied", seeded_.has_value())
        .Number("internal", internal)
        .Text("before", digestBefore_)
        .Text("after", Snapshot("after"))
        .Write();
}

}  // namespace kl
