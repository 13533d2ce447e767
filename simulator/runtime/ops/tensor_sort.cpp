// Sorting and merging.
#include <cmath>
#include <cstring>
#include <numeric>

#include "kernlint/tensor_ops/sort.h"
#include "ops/tensor_scratch.h"

namespace kl::tensor {
namespace {

constexpr size_t kRecordBytes = 8, kIndexBytes = 4;

struct MergedCounts {
    uint16_t taken[4] = {};
};

// NaN is above everything.
bool above(float a, float b) { return a > b || (std::isnan(a) && !std::isnan(b)); }

template <class Key, class Above>
std::vector<uint32_t> order_by(const Input& values, size_t count, size_t run, bool descending, Above is_above)
{
    std::vector<Key> keys(count);
    widen(keys.data(), values, count);
    std::vector<uint32_t> order(count);
    std::iota(order.begin(), order.end(), 0);
    for (size_t start = 0; start < count; start += run) {
        std::stable_sort(&order[start], &order[start] + run, [&](uint32_t a, uint32_t b) {
            return descending ? is_above(keys[a], keys[b]) : is_above(keys[b], keys[a]);
        });
    }
    return order;
}

std::vector<uint32_t> sorted_order(const Input& values, size_t count, size_t run, bool descending)
{
    if (is_float(values.type)) return order_by<float>(values, count, run, descending, above);
    return order_by<int64_t>(values, count, run, descending, [&](int64_t a, int64_t b) {
        return values.type == Type::U64 ? uint64_t(a) > uint64_t(b) : a > b;
    });
}

// One pass sorts runs of 32, and each further pass merges four runs.
void charge_sort(Type type, size_t count, size_t run)
{
    for (size_t sorted = 8; sorted < std::max<size_t>(run, 32); sorted *= 4)
        charge(trace::Op::Sort, type, count * kRecordBytes);
}

Buffer permuted(const Operand& src, const std::vector<uint32_t>& order)
{
    const size_t size = element_size(src);
    const Buffer source(src, 0, order.size() * size);
    Buffer result(order.size() * size);
    for (size_t i = 0; i < order.size(); i++) copy_bytes(result.at(i * size), source.as(src.type).from(order[i]), size);
    return result;
}

size_t merge_once(const Operand& dst, const Operand (&lists)[4], const AscendC::MrgSort4Info& info, size_t offset)
{
    Buffer records[4], merged;
    uint16_t* taken = PerCore<MergedCounts>().taken;
    for (int i = 0; i < 4; i++) {
        taken[i] = 0;
        if (info.validBit >> i & 1) records[i] = Buffer(lists[i], offset, info.elementLengths[i] * kRecordBytes);
    }
    for (;;) {
        int best = -1;
        float best_score = 0;
        for (int i = 0; i < 4; i++) {
            if (taken[i] * kRecordBytes == records[i].data.size()) continue;
            float score;
            widen(&score, {dst.type, records[i].at(taken[i] * kRecordBytes)}, 1);
            if (best < 0 || above(score, best_score)) best = i, best_score = score;
        }
        if (best < 0) break;
        const Bytes record = records[best].at(taken[best]++ * kRecordBytes);
        merged.data.insert(merged.data.end(), record.data, record.data + kRecordBytes);
        merged.undefined.insert(merged.undefined.end(), record.undefined, record.undefined + kRecordBytes);
        if (info.ifExhaustedSuspension && taken[best] == info.elementLengths[best]) break;
    }
    for (int i = 0; i < 4; i++) {
        if (taken[i] == 0) continue;
        RequireAligned(lists[i].ub.address, "src", kRecordBytes);
        require_apart({dst, offset + merged.data.size()}, {lists[i], offset + taken[i] * kRecordBytes});
    }
    merged.store(dst, offset);
    return merged.data.size();
}

}  // namespace

void sort_records(const char* name, const Operand& dst, const Operand& scores, const Operand& indices, uint32_t count,
                  uint32_t run, const UbRef& scratch, Site site)
{
    const Composite steps;
    begin_aligned(name, {&dst, &scores, &indices}, site).require_repeats(count / 32);
    const size_t size = element_size(scores);
    const std::vector<uint32_t> order = sorted_order(Buffer(scores, 0, count * size).as(scores.type), count, run, true);
    const Buffer sorted_scores = permuted(scores, order), sorted_indices = permuted(indices, order);
    Buffer records(count * kRecordBytes);
    for (size_t i = 0; i < count; i++) {
        copy_bytes(records.at(i * kRecordBytes), sorted_scores.as(scores.type).from(i), size);
        copy_bytes(records.at(i * kRecordBytes + kIndexBytes), sorted_indices.as(Type::U32).from(i), kIndexBytes);
    }
    records.store(dst);
    // Merging goes back and forth between the destination and the scratch tensor.
    if (run > 32 && Limits::of_tensor_call().demands(Limit::WritesScratch))
        spoil_scratch(scratch, count * kRecordBytes, {dst, count * kRecordBytes});
    charge_sort(scores.type, count, run);
}

void merge_records(const Operand& dst, const Operand (&lists)[4], const AscendC::MrgSort4Info& info, Site site)
{
    begin_aligned("MrgSort", {&dst}, site);
    size_t bytes = 0;
    for (unsigned repeat = 0; repeat < info.repeatTimes; repeat++) bytes += merge_once(dst, lists, info, bytes);
    charge(trace::Op::Sort, dst.type, bytes);
}

const uint16_t* merged_counts() { return PerCore<MergedCounts>().taken; }

void split_records(const Operand& scores, const Operand& indices, const Operand& src, uint32_t count, Site site)
{
    const Composite steps;
    begin_aligned("Extract", {&scores, &src}, site);
    const size_t size = element_size(scores);
    const Buffer records(src, 0, count * kRecordBytes);
    Buffer values(count * size), positions(count * kIndexBytes);
    for (size_t i = 0; i < count; i++) {
        copy_bytes(values.at(i * size), records.as(Type::U64).from(i), size);
        copy_bytes(positions.at(i * kIndexBytes), records.as(Type::U32).from(2 * i + 1), kIndexBytes);
    }
    values.store(scores);
    positions.store(indices);
    charge(trace::Op::Shuffle, src.type, count * kRecordBytes);
}

void sort_values(const Operand& dst, const Operand& dst_indices, const Operand& src, const Operand& src_indices,
                 uint32_t count, bool descending, Site site)
{
    const Composite steps;
    begin_aligned("Sort", {&dst, &src}, site);
    if (count == 0) return;
    const std::vector<uint32_t> order =
        sorted_order(Buffer(src, 0, count * element_size(src)).as(src.type), count, count, descending);
    permuted(src, order).store(dst);
    if (src_indices.kind != Operand::Kind::Absent) {
        permuted(src_indices, order).store(dst_indices);
    } else if (dst_indices.kind != Operand::Kind::Absent) {
        Buffer positions(count * kIndexBytes);
        std::copy_n(reinterpret_cast<const uint8_t*>(order.data()), positions.data.size(), positions.data.data());
        positions.store(dst_indices);
    }
    charge_sort(src.type, count, count);
}

void top_k(const Ranking& job, Site site)
{
    const Composite steps;
    begin_aligned("TopK", {&job.values, &job.src, &job.indices, &job.src_indices}, site);
    const auto [rows, pitch, length] = job.shape;
    if (job.k < 1 || job.k > length || length > pitch || pitch % 32)
        return Report(Fault::InvalidArgument,
                      "needs 1 <= k <= n <= inner, and inner a multiple of 32, but is given %d, %d and %d", job.k,
                      length, pitch);
    const size_t size = element_size(job.src), k = size_t(job.k);
    const auto padded = [&](size_t bytes) {
        return job.packed ? bytes : (bytes + kBlockBytes - 1) / kBlockBytes * kBlockBytes;
    };
    for (size_t row = 0; row < size_t(rows); row++) {
        const Buffer source(job.src, row * pitch * size, length * size);
        const std::vector<uint32_t> order = sorted_order(source.as(job.src.type), length, length, job.largest);
        const bool finished = job.finished.kind != Operand::Kind::Absent && *ReadUb(job.finished.ub, row, 1).data;
        Buffer values(k * size), indices(k * kIndexBytes);
        for (size_t i = 0; i < k; i++) {
            copy_bytes(values.at(i * size), source.as(job.src.type).from(order[i]), size);
            const Bytes index = indices.at(i * kIndexBytes);
            const uint32_t position = finished ? uint32_t(length) : order[i];
            if (finished || job.src_indices.kind == Operand::Kind::Absent) {
                std::memcpy(index.data, &position, kIndexBytes);
            } else {
                const size_t given = (job.packed ? row * pitch : 0) + position;
                copy_bytes(index, {Type::U8, ReadUb(job.src_indices.ub, given * kIndexBytes, kIndexBytes)},
                           kIndexBytes);
            }
        }
        values.store(job.values, row * padded(k * size));
        indices.store(job.indices, row * padded(k * kIndexBytes));
    }
    use_scratch(job.scratch, pitch * size, {job.values, k * size}, {{job.src, pitch * size}});
    charge_sort(job.src.type, size_t(rows) * pitch, pitch);
}

}  // namespace kl::tensor
