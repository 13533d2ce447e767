// Splits a product among cores, and each core's share into the blocks that fit the cube unit's memories.
//
// Kernels often lean on the toolkit's habits, so this keeps the ones that show: as many cores as it may, even shares,
// and columns split first until they are 256 wide.
#include <tuple>

#include "kernlint/tiling_api/matmul.h"

using namespace matmul_tiling;

namespace kl::host {
namespace {

constexpr int64_t kFractal = 16, kBestWidth = 256, kBestArea = 128 * 256, kSumBytes = 4, kScaledDepth = 64;
constexpr int64_t kTinyArea = 64 * 64, kTinyDepth = 128;

int64_t Parts(int64_t whole, int64_t part) { return (whole + part - 1) / part; }
int64_t Up(int64_t value, int64_t unit) { return Parts(value, unit) * unit; }
int64_t Or(int64_t stated, int64_t usual) { return stated > 0 ? stated : usual; }

int64_t BitsOf(DataType type)
{
    if (type == DataType::DT_BFLOAT16) return 16;
#define KL_BITS_CASE(name, number, bits) \
    if (int(type) == number) return bits;
    KL_DATA_TYPES(KL_BITS_CASE)
    return 0;
}

// One axis of the product.
struct Axis {
    int64_t whole, stated, most, least, unit, base;
    bool needsFractals;

    int64_t Share(int64_t parts) const
    {
        if (stated > 0) return stated;
        int64_t share = Parts(whole, parts);
        if (parts > 1 && (needsFractals || whole % parts)) share = Up(share, kFractal);
        return Up(std::min(std::max(share, least), Or(most, INT32_MAX)), Or(unit, 1));
    }
    bool HoldsBase(int64_t share, int64_t fractal) const { return base <= Up(share, fractal); }
    bool IsEven(int64_t share) const { return whole % share == 0 && share % Or(base, 1) == 0; }
};

struct Grid {
    int64_t m = 0, n = 0, cores = 0;
};

Grid BestGrid(const Axis& rows, const Axis& columns, int64_t cores, int64_t columnFractal, bool holdsBase)
{
    const bool isNarrow = columns.whole < kBestWidth;
    const int64_t mostColumns = Parts(columns.whole, isNarrow ? kFractal : kBestWidth);
    const auto rank = [&](const Grid& grid) {
        // Stated limits may ask for more shares than there are cores.
        const int64_t use = grid.cores <= cores ? grid.cores : -grid.cores;
        return std::tuple(use, rows.IsEven(grid.m) && columns.IsEven(grid.n), isNarrow ? -grid.n : -grid.m - grid.n,
                          -grid.m);
    };
    Grid best;
    for (int64_t across = 1; across <= std::min(cores, mostColumns); across++) {
        if (columns.whole % kBestWidth == 0 && mostColumns % across) continue;
        for (int64_t down = 1; down <= std::min(cores / across, Parts(rows.whole, kFractal)); down++) {
            Grid grid{rows.Share(down), columns.Share(across)};
            grid.cores = Parts(rows.whole, grid.m) * Parts(columns.whole, grid.n);
            if (holdsBase && !(rows.HoldsBase(grid.m, kFractal) && columns.HoldsBase(grid.n, columnFractal))) continue;
            if (!best.cores || rank(grid) > rank(best)) best = grid;
        }
    }
    return best;
}

bool SplitAmongCores(const MatmulRequest& asked, Extents shape, int64_t depthUnit, TCubeTiling& tiling)
{
    const bool fractals = asked.a.format == CubeFormat::NZ || asked.b.format == CubeFormat::NZ ||
                          asked.c.format == CubeFormat::NZ || asked.c.format == CubeFormat::ND_ALIGN;
    // A matrix that the kernel puts in L1 is there whole.
    const int64_t singleM = Or(asked.single.m, asked.a.position == TPosition::TSCM ? shape.m : -1);
    const int64_t singleN = Or(asked.single.n, asked.b.position == TPosition::TSCM ? shape.n : -1);
    const int64_t columnFractal = std::max(kFractal, depthUnit);
    const Axis rows{shape.m,      singleM, asked.mostSingle.m, asked.leastSingle.m, asked.singleUnit.m,
                    asked.base.m, fractals};
    const int64_t columnUnit = Or(asked.singleUnit.n, fractals || BitsOf(asked.b.type) < 8 ? columnFractal : 1);
    const Axis columns{shape.n,
                       singleN,
                       asked.mostSingle.n,
                       asked.leastSingle.n,
                       shape.n > columnUnit && asked.cores > 1 ? columnUnit : asked.singleUnit.n,
                       asked.base.n,
                       fractals};
    const bool isTiny = shape.m * shape.n <= kTinyArea && shape.k <= kTinyDepth && asked.cores > 2;
    const int64_t cores = isTiny ? 1 : asked.cores;
    const Grid grid = BestGrid(rows, columns, cores, columnFractal, true);
    // The toolkit splits first, and then refuses a fixed block that is larger than a share.
    if (grid.cores * 2 <= BestGrid(rows, columns, cores, columnFractal, false).cores) return false;

    int64_t depth = Or(asked.single.k, shape.k);
    if (asked.splitsK && asked.single.k <= 0 && cores > grid.cores) {
        const int64_t share = Up(Parts(shape.k, cores / grid.cores), Or(asked.singleUnit.k, kTinyDepth));
        depth = std::min(std::max(share, asked.leastSingle.k), shape.k);
    }
    tiling.singleCoreM = grid.m;
    tiling.singleCoreN = grid.n;
    tiling.singleCoreK = depth;
    tiling.usedCoreNum = asked.cores == 1 ? 1 : grid.cores * (asked.splitsK ? Parts(shape.k, depth) : 1);
    return true;
}

int64_t Block(int64_t stated, int64_t share, int64_t room, int64_t most, int64_t least, int64_t unit)
{
    if (stated > 0) return stated;
    return std::max(std::min({Up(share, unit), room / unit * unit, Up(Or(most, room), unit)}),
                    Up(Or(least, unit), unit));
}

bool SplitIntoBlocks(const MatmulRequest& asked, int64_t depthUnit, TCubeTiling& tiling)
{
    const PlatformInfo& chip = asked.chip;
    const int64_t bits = BitsOf(asked.a.type), outputBits = Or(BitsOf(asked.c.type), 32);
    int64_t area = std::min<int64_t>(kBestArea, chip.l0CSize / kSumBytes);
    const bool endsInUb = asked.c.position >= TPosition::VECIN && asked.c.position <= TPosition::VECCALC;
    if (endsInUb) area = std::min<int64_t>(area, chip.ubSize * 8 / outputBits);
    const int64_t n = Block(asked.base.n, tiling.singleCoreN, std::min(kBestWidth, area / Or(asked.base.m, kFractal)),
                            asked.mostBase.n, asked.leastBase.n, kFractal);
    const int64_t m = Block(asked.base.m, tiling.singleCoreM, std::min(kBestWidth, area / n), asked.mostBase.m,
                            asked.leastBase.m, kFractal);
    const int64_t deepest = std::min<int64_t>(chip.l0ASize / m, chip.l0BSize / n) * 8 / bits;
    const int64_t k =
        Block(asked.base.k <= deepest ? asked.base.k : -1, tiling.singleCoreK, deepest / 2, asked.mostBase.k,
              asked.leastBase.k, asked.hasScales ? kScaledDepth : std::max(kFractal, depthUnit));
    const int64_t biasBytes = tiling.isBias * n * kSumBytes, stepBytes = (m + n) * k * bits / 8;
    const int64_t stepsInL1 = (int64_t(chip.l1Size) - biasBytes) / stepBytes, steps = Parts(tiling.singleCoreK, k);
    if (m * n * kSumBytes > int64_t(chip.l0CSize) || k > deepest || stepsInL1 < 1) return false;

    const int64_t copies = steps > stepsInL1 && stepsInL1 > 1 ? 2 : 1;
    tiling.baseM = m;
    tiling.baseN = n;
    tiling.baseK = k;
    tiling.stepM = tiling.stepN = 1;
    tiling.stepKa = tiling.stepKb = std::min(steps, stepsInL1 / copies);
    tiling.depthA1 = tiling.depthB1 = tiling.stepKa * copies;
    tiling.dbL0A = tiling.dbL0B = 2 * k <= deepest ? 2 : 1;
    tiling.dbL0C = 1;
    tiling.shareL1Size = tiling.depthA1 * stepBytes + biasBytes;
    tiling.shareL0CSize = m * n * kSumBytes;
    tiling.batchM = tiling.batchN = tiling.singleBatchM = tiling.singleBatchN = 1;
    tiling.mxTypePara = asked.hasScales ? 0x01010101 : 0;
    return true;
}

}  // namespace

bool TileMatmul(const MatmulRequest& asked, TCubeTiling& tiling)
{
    tiling = asked.stated;
    const Extents shape{Or(asked.shape.m, tiling.M), Or(asked.shape.n, tiling.N), Or(asked.shape.k, tiling.Ka)};
    const int64_t bits = BitsOf(asked.a.type);
    const bool isEmpty =
        !asked.shape.m || !asked.shape.n || !asked.shape.k || std::min({shape.m, shape.n, shape.k}) <= 0;
    if (isEmpty || asked.cores < 1 || !bits || !BitsOf(asked.b.type)) return false;
    tiling.M = Or(tiling.M, shape.m);
    tiling.N = Or(tiling.N, shape.n);
    tiling.Ka = Or(tiling.Ka, shape.k);
    tiling.Kb = Or(tiling.Kb, shape.k);
    const int64_t depthUnit = C0_BYTE_SIZE * 8 / bits;
    return SplitAmongCores(asked, shape, depthUnit, tiling) && SplitIntoBlocks(asked, depthUnit, tiling);
}

}  // namespace kl::host

namespace matmul_tiling {

MatmulApiTilingBase::MatmulApiTilingBase()
    : MatmulApiTilingBase(*platform_ascendc::PlatformAscendCManager::GetInstance())
{
}

MatmulApiTilingBase::MatmulApiTilingBase(const platform_ascendc::PlatformAscendC& platform)
{
    using platform_ascendc::CoreMemType;
    PlatformInfo& chip = request_.chip;
    chip.socVersion = platform.GetSocVersion();
    platform.GetCoreMemSize(CoreMemType::L1, chip.l1Size);
    platform.GetCoreMemSize(CoreMemType::L0_C, chip.l0CSize);
    platform.GetCoreMemSize(CoreMemType::UB, chip.ubSize);
    platform.GetCoreMemSize(CoreMemType::L0_A, chip.l0ASize);
    platform.GetCoreMemSize(CoreMemType::L0_B, chip.l0BSize);
}

int32_t MatmulApiTilingBase::SetOrgShape(int32_t m, int32_t n, int32_t ka, int32_t kb)
{
    TCubeTiling& to = request_.stated;
    std::tie(to.M, to.N, to.Ka, to.Kb) = std::tie(m, n, ka, kb);
    return 0;
}

#define KL_LAYOUT_SETTER(matrix, S, D) \
    int32_t MatmulApiTilingBase::Set##matrix##Layout(int32_t b, int32_t s, int32_t n, int32_t g, int32_t d) \
    { \
        TCubeTiling& to = request_.stated; \
        std::tie(to.matrix##LayoutInfoB, to.matrix##LayoutInfo##S, to.matrix##LayoutInfoN, to.matrix##LayoutInfoG, \
                 to.matrix##LayoutInfo##D) = std::tie(b, s, n, g, d); \
        return 0; \
    }
KL_LAYOUT_SETTER(A, S, D)
KL_LAYOUT_SETTER(B, S, D)
KL_LAYOUT_SETTER(C, S1, S2)

int32_t MatmulApiTilingBase::SetBatchInfoForNormal(int32_t batchA, int32_t batchB, int32_t m, int32_t n, int32_t k)
{
    SetALayout(batchA, m, 1, 1, k);
    SetBLayout(batchB, n, 1, 1, k);
    SetCLayout(std::max(batchA, batchB), m, 1, 1, n);
    return SetBatchNum(std::max(batchA, batchB));
}

int32_t MatmulApiTilingBase::SetFixSplit(int32_t m, int32_t n, int32_t k)
{
    const auto isWhole = [](int32_t extent) { return extent == -1 || (extent > 0 && extent % C0_SIZE == 0); };
    return isWhole(m) && isWhole(n) ? Set(request_.base, {m, n, isWhole(k) ? k : -1}) : -1;
}

int32_t MatmulApiTilingBase::SetSplitRange(int32_t mostM, int32_t mostN, int32_t mostK, int32_t leastM, int32_t leastN,
                                           int32_t leastK)
{
    request_.mostBase = {mostM, mostN, mostK};
    return Set(request_.leastBase, {leastM, leastN, leastK});
}

int32_t MatmulApiTilingBase::SetBufferSpace(int32_t l1, int32_t l0c, int32_t ub, int32_t biasTable)
{
    if (std::min({l1, l0c, ub, biasTable}) < -1) return -1;
    if (l1 != -1) request_.chip.l1Size = l1;
    if (l0c != -1) request_.chip.l0CSize = l0c;
    if (ub != -1) request_.chip.ubSize = ub;
    return 0;
}

bool MatmulApiTilingBase::Compute()
{
    if (kl::host::TileMatmul(request_, result_)) return true;
    result_ = {};
    return false;
}

int32_t MatmulApiTilingBase::CoresUsed(int32_t& cores, int32_t& alongM, int32_t& alongN) const
{
    if (!result_.usedCoreNum) return -1;
    cores = result_.usedCoreNum;
    alongM = kl::host::Parts(kl::host::Or(request_.shape.m, result_.M), result_.singleCoreM);
    alongN = kl::host::Parts(kl::host::Or(request_.shape.n, result_.N), result_.singleCoreN);
    return 0;
}

int32_t MultiCoreMatmulTiling::SetSingleRange(int32_t mostM, int32_t mostN, int32_t mostK, int32_t leastM,
                                              int32_t leastN, int32_t leastK)
{
    request_.mostSingle = {mostM, mostN, mostK};
    return Set(request_.leastSingle, {leastM, leastN, leastK});
}

int32_t MultiCoreMatmulTiling::GetSingleShape(int32_t& m, int32_t& n, int32_t& k) const
{
    std::tie(m, n, k) = std::tie(result_.singleCoreM, result_.singleCoreN, result_.singleCoreK);
    return result_.usedCoreNum ? 0 : -1;
}

}  // namespace matmul_tiling

int32_t MatmulGetTmpBufSize(optiling::TCubeTiling& tiling, SysTilingTempBufSize& sizes)
{
    sizes = {tiling.get_shareUbSize(), tiling.get_shareL1Size(), tiling.get_shareL0CSize()};
    return 0;
}

int32_t MatmulGetTmpBufSizeV2(TCubeTiling& tiling, SysTilingTempBufSize& sizes)
{
    sizes = {tiling.shareUbSize, tiling.shareL1Size, tiling.shareL0CSize};
    return 0;
}
