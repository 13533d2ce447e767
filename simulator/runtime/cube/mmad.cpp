// Mmad. Both operands are fractals of 16 rows that run along k: rows of A, and columns of B.
#include <algorithm>
#include <cstring>

#include "core/copy_limits.h"
#include "core/core_state.h"
#include "core/elements.h"
#include "cube/access.h"
#include "cube/product.h"
#include "cube/unit_flags.h"
#include "kernlint/numbers/operation.h"

namespace kl::cube {
namespace {

constexpr uint32_t kLargestSide = 4095;
constexpr uint32_t kElementsAScale = 32;
constexpr int kHiFloat8Bit = 45;
// A product of fewer fractals can be overtaken by the next.
constexpr uint32_t kSelfOrderingFractals = 10;

// `k` values for each row, and whether any of them is undefined.
template <typename T>
struct Dense {
    uint32_t rows, k;
    std::vector<T> values = std::vector<T>(size_t{rows} * k + 2 * kBlockBytes);
    std::vector<uint8_t> undefined = std::vector<uint8_t>(rows);
};

// How many fractals lie between neighbours down a column, and along k.
struct Steps {
    uint32_t down, along;
};

template <typename T>
Dense<T> ReadFractals(const Operand& from, uint32_t rows, uint32_t k, Steps steps)
{
    Dense<T> dense{rows, k};
    const uint32_t length = RowLength(from.type);
    T values[2 * kFractalBytes];
    for (uint32_t top = 0; top < rows; top += kFractalRows) {
        for (uint32_t left = 0; left < k; left += length) {
            const size_t index = top / kFractalRows * steps.down + left / length * steps.along;
            const Bytes fractal = ReadUb(from.local, index * kFractalBytes, kFractalBytes);
            const uint32_t used = std::min(length, k - left);
            const bool isDefined = CombinedFlags(fractal.undefined, kFractalBytes) == 0;
            Widen(from.type, fractal.data, kFractalRows * length, values);
            for (uint32_t row = 0; row < kFractalRows; row++) {
                std::copy_n(values + row * length, used, &dense.values[size_t{top + row} * k + left]);
                if (isDefined) continue;
                dense.undefined[top + row] |=
                    CombinedFlags(fractal.undefined + row * kBlockBytes, Groups(used * BitsOf(from.type), 8));
            }
        }
    }
    return dense;
}

// A single row is stored as a plain vector.
template <typename T>
Dense<T> ReadVector(const Operand& from, uint32_t k)
{
    Dense<T> dense{1, k};
    const uint32_t bytes = Groups(k * BitsOf(from.type), 8);
    const Bytes row = ReadUb(from.local, 0, bytes);
    Widen(from.type, row.data, k, dense.values.data());
    dense.undefined[0] = CombinedFlags(row.undefined, bytes);
    return dense;
}

void Scale(Dense<float>& dense, const UbRef& matrix)
{
    const uint32_t pairs = Groups(dense.k, 2 * kElementsAScale), bands = Groups(dense.rows, kFractalRows);
    const bool isVector = dense.rows == 1;
    const Bytes scales =
        ReadUb(CompanionOf(matrix, kScaleRatio), 0, isVector ? 2 * pairs : bands * pairs * kBlockBytes);
    for (uint32_t row = 0; row < dense.rows; row++) {
        for (uint32_t group = 0; group * kElementsAScale < dense.k; group++) {
            const size_t at =
                isVector ? group
                         : (row / kFractalRows * pairs + group / 2) * kBlockBytes + row % kFractalRows * 2 + group % 2;
            float scale;
            Widen(Type::E8M0, scales.data + at, 1, &scale);
            dense.undefined[row] |= scales.undefined[at];
            const uint32_t end = std::min(dense.k, (group + 1) * kElementsAScale);
            for (uint32_t i = group * kElementsAScale; i < end; i++) dense.values[size_t{row} * dense.k + i] *= scale;
        }
    }
}

// Each pair of kept values came from a group of four. Two bits say where: from the group's first place, and its second.
Dense<int32_t> Spread(const Dense<int32_t>& kept, const UbRef& matrix, uint32_t k)
{
    Dense<int32_t> dense{kept.rows, k};
    dense.undefined = kept.undefined;
    const uint32_t bands = kept.rows / kFractalRows;
    const Bytes indices =
        ReadUb(CompanionOf(matrix, kIndexRatio), 0, bands * Groups(kept.k, kBlockBytes) * kFractalBytes / kIndexRatio);
    for (uint32_t row = 0; row < kept.rows; row++) {
        for (uint32_t i = 0; i < kept.k; i++) {
            const size_t at = (i / kBlockBytes * kept.rows + row) * kBlockBytes + i % kBlockBytes;
            const uint32_t place = i / 2 * 4 + i % 2 + (indices.data[at / 4] >> at % 4 * 2 & 3);
            dense.undefined[row] |= indices.undefined[at / 4];
            if (place < k) dense.values[size_t{row} * k + place] += kept.values[size_t{row} * kept.k + i];
        }
    }
    return dense;
}

struct Job {
    Product kind;
    Operand c, a, b;
    const MmadParams& params;
    enum { Zeros, Bias, Sums } start;
    UbRef bias;

    uint32_t rows() const { return Groups(params.m, kFractalRows) * kFractalRows; }
    uint32_t strips() const { return Groups(params.n, kFractalRows); }
};

template <typename T>
std::pair<Dense<T>, Dense<T>> ReadOperands(const Job& job)
{
    const uint32_t k = job.params.k, length = RowLength(job.a.type);
    const bool is950 = Architecture() == 3510, isVector = job.params.m == 1 && !(is950 && job.params.disableGemv);
    const uint32_t aligned = job.params.kDirectionAlign ? std::max(length, kFractalRows) : length;
    const Steps steps = is950 ? Steps{1, job.rows() / kFractalRows} : Steps{Groups(k, aligned) * aligned / length, 1};
    Dense<T> a = isVector ? ReadVector<T>(job.a, k) : ReadFractals<T>(job.a, job.rows(), k, steps);
    Dense<T> b = ReadFractals<T>(job.b, job.strips() * kFractalRows, job.kind == Product::Sparse ? Groups(k, 2) : k,
                                 {1, job.strips()});
    if constexpr (std::is_same_v<T, float>) {
        if (job.kind == Product::Scaled) Scale(a, job.a.local), Scale(b, job.b.local);
        if (job.a.type == Type::F32 && registers().roundsToHf32) {
            for (auto* each : {&a.values, &b.values}) RoundToHf32(each->data(), each->size(), registers().hf32TiesToZero);
        }
    } else if (job.kind == Product::Sparse) {
        b = Spread(b, job.b.local, k);
    }
    return {std::move(a), std::move(b)};
}

// L0C holds strips of 16 columns, each of which is a plain matrix.
template <typename T>
void Compute(const Job& job)
{
    constexpr size_t rowBytes = kFractalRows * sizeof(T);
    const auto [a, b] = ReadOperands<T>(job);
    const uint8_t undefinedInA = CombinedFlags(a.undefined.data(), a.rows);
    std::vector<T> right(size_t{a.k} * kFractalRows);
    for (size_t strip = 0; strip < job.strips(); strip++) {
        const size_t offset = strip * job.rows() * rowBytes, bytes = a.rows * rowBytes;
        const Bytes sums = WriteUb(job.c.local, offset, bytes);
        if (job.start == Job::Zeros) {
            std::memset(sums.data, 0, bytes);
            std::memset(sums.undefined, 0, bytes);
        } else if (job.start == Job::Bias) {
            const Bytes bias = ReadUb(job.bias, strip * rowBytes, rowBytes);
            for (size_t at = 0; at < bytes; at += rowBytes) {
                std::memcpy(sums.data + at, bias.data, rowBytes);
                std::memcpy(sums.undefined + at, bias.undefined, rowBytes);
            }
        }
        const size_t first = strip * kFractalRows;
        for (size_t i = 0; i < a.k; i++) {
            for (size_t column = 0; column < kFractalRows; column++)
                right[i * kFractalRows + column] = b.values[(first + column) * a.k + i];
        }
        MultiplyAdd(a.values.data(), right.data(), reinterpret_cast<T*>(sums.data), a.rows, kFractalRows, a.k);
        if (!undefinedInA && !CombinedFlags(&b.undefined[first], kFractalRows)) continue;
        for (size_t at = 0; at < bytes; at++)
            sums.undefined[at] |= a.undefined[at / rowBytes] | b.undefined[first + at % rowBytes / sizeof(T)];
    }
}

bool RequireTypes(const Job& job)
{
    const Type a = job.a.type, b = job.b.type;
    const auto isFloat8 = [](Type type) { return type == Type::E4M3 || type == Type::E5M2; };
    const auto isFloat4 = [](Type type) { return type == Type::E2M1 || type == Type::E1M2; };
    const bool is950 = Architecture() == 3510, areFloat8 = isFloat8(a) && isFloat8(b);
    const bool isCommon = a == b && (a == Type::I8 || a == Type::F16 || a == Type::BF16 || a == Type::F32);
    const bool isTaken = job.kind == Product::Sparse ? !is950 && isCommon && a == Type::I8
                         : job.kind == Product::Scaled
                             ? is950 && (areFloat8 || (isFloat4(a) && isFloat4(b)))
                             : isCommon || (is950 ? areFloat8 || (a == b && a == Type::HiF8) : a == b && a == Type::I4);
    if (isTaken && job.c.type == (is_float(a) ? Type::F32 : Type::I32)) return true;
    Report(Fault::InvalidArgument, "does not multiply %s by %s into %s on this chip", NameOf(a), NameOf(b),
           NameOf(job.c.type));
    return false;
}

void CheckAgainstPrevious(const Job& job)
{
    struct Previous {
        uint32_t address = 0, stamp = 0;
        AuthorId author = 0;
    };
    Core& self = core();
    Previous& previous = PerCore<Previous>();
    if (job.start == Job::Sums && previous.address == job.c.local.address &&
        !self.ordering.IsComplete(Pipe::Cube, previous.stamp, Pipe::Cube)) {
        Report(Fault::Race,
               "adds to sums that %s may still be writing: a product of fewer than %u fractals needs a "
               "PipeBarrier<PIPE_M> after it",
               Describe(previous.author, self.operation).c_str(), kSelfOrderingFractals);
    }
    const bool isSmall = job.rows() / kFractalRows * job.strips() < kSelfOrderingFractals;
    previous = {job.c.local.address, isSmall ? self.stamp : 0, self.operation};
}

}  // namespace

void Multiply(Product kind, const Operand& c, const Operand& a, const Operand& b, const UbRef* bias,
              const MmadParams& params, Site site)
{
    if (launch.cubeCores == 0 && Begin(PIPE_S, "Mmad", site, false)) {
        return Report(Fault::InvalidArgument, "runs only on a cube core, and this kernel starts none");
    }
    if (!Begin(PIPE_M, "Mmad", site)) return;
    const bool fromTable = bias ? kl::MemoryOf(*bias) == Hardware::BIAS : params.cmatrixSource;
    const auto start = params.cmatrixInitVal && !params.isBias ? Job::Zeros : fromTable ? Job::Bias : Job::Sums;
    Job job{kind, c, a, b, params, start, bias ? *bias : At(TPosition::C2, 0)};
    if (a.type == Type::E4M3 && control_bits(kHiFloat8Bit, kHiFloat8Bit)) job.a.type = job.b.type = Type::HiF8;
    if (!RequireIn(c, "dst", {Hardware::L0C}) || !RequireIn(a, "fm", {Hardware::L0A}) ||
        !RequireIn(b, "filter", {Hardware::L0B}) || !RequireTypes(job) ||
        (bias && !RequireIn({c.type, *bias}, "bias", {Hardware::BIAS, Hardware::L0C})))
        return;
    if (!RequireRange("size m", params.m, 0, kLargestSide) || !RequireRange("size n", params.n, 0, kLargestSide) ||
        !RequireRange("size k", params.k, 0, kLargestSide) || !params.m || !params.n || !params.k)
        return;
    CheckAgainstPrevious(job);
    const uint32_t stripBytes = job.rows() * kFractalRows * sizeof(float);
    const UnitHandover handover(params.unitFlag, {c.local.address, stripBytes, stripBytes, job.strips()}, site);
    const uint32_t depth = Groups(params.k, RowLength(a.type) << (kind == Product::Sparse));
    const bool isFullFloat = a.type == Type::F32 && !registers().roundsToHf32;
    trace::Cube(isFullFloat ? trace::CubeOp::MultiplyFloat : trace::CubeOp::Multiply,
                uint64_t{job.rows() / kFractalRows} * job.strips() * depth, site);
    c.type == Type::F32 ? Compute<float>(job) : Compute<int32_t>(job);
}

}  // namespace kl::cube
