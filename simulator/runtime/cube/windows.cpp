// The 3D form of LoadData. Each row of its matrix is one position of a filter on an image that is stored as C1 H W C0.
#include <cstring>

#include "core/ub.h"
#include "cube/fractals.h"

namespace kl::cube {
namespace {

class Windows {
public:
    Windows(const Operand& from, const LoadData3DShape& shape)
        : from_(from),
          shape_(shape),
          set_(registers()),
          image_(set_.images[shape.fMatrixCtrl]),
          filterW_(shape.filterW + 256 * shape.filterSizeW),
          filterH_(shape.filterH + 256 * shape.filterSizeH),
          across_(Positions(image_.width + image_.pads[0] + image_.pads[1], filterW_, shape.dilationFilterW,
                            shape.strideW)),
          down_(Positions(image_.height + image_.pads[2] + image_.pads[3], filterH_, shape.dilationFilterH,
                          shape.strideH)),
          rowsEach_(Groups(shape.mExtension, kFractalRows)),
          columnsEach_(Groups(shape.kExtension, RowLength(from.type)))
    {
    }

    bool IsEmpty() const { return !(image_.width && image_.height && shape_.channelSize && filterW_ && filterH_); }
    // In fractals, with all the repeats.
    uint32_t rows() const { return rowsEach_ * (set_.repeats.repeatMode == 0 ? set_.repeats.repeatTime : 1); }
    uint32_t columns() const { return columnsEach_ * (set_.repeats.repeatMode == 0 ? 1 : set_.repeats.repeatTime); }

    // What lies outside the matrix is undefined.
    void Gather(uint32_t row, uint32_t column, Fractal& fractal) const
    {
        Poison(fractal.data, kFractalBytes);
        std::memset(fractal.undefined, kNeverWritten, kFractalBytes);
        const int64_t stride = set_.repeats.repeatStride, taps = filterW_ * filterH_, length = RowLength(from_.type);
        const int64_t first = shape_.mStartPt + (row / rowsEach_ * stride + row % rowsEach_) * kFractalRows;
        const int64_t piece = shape_.kStartPt / length + column / columnsEach_ * stride + column % columnsEach_;
        const int64_t plane = piece / taps, tap = piece % taps;
        if (row >= rows() || column >= columns() || plane * length >= shape_.channelSize) return;
        const int64_t wanted = std::min<int64_t>(kFractalRows, shape_.mExtension - row % rowsEach_ * kFractalRows);
        for (int64_t line = 0; line < wanted && first + line < across_ * down_; line++) {
            const int64_t y =
                (first + line) / across_ * shape_.strideH + tap / filterW_ * shape_.dilationFilterH - image_.pads[2];
            const int64_t x =
                (first + line) % across_ * shape_.strideW + tap % filterW_ * shape_.dilationFilterW - image_.pads[0];
            const Bytes to{fractal.data + line * kBlockBytes, fractal.undefined + line * kBlockBytes};
            const bool isInside = x >= 0 && x < image_.width && y >= 0 && y < image_.height;
            isInside ? Fetch((plane * image_.height + y) * image_.width + x, to) : Pad(to);
        }
    }

private:
    static int64_t Positions(int64_t extent, int64_t filter, int64_t dilation, int64_t stride)
    {
        const int64_t room = extent - (filter - 1) * dilation - 1;
        return room < 0 ? 0 : room / std::max<int64_t>(stride, 1) + 1;
    }

    // Past the boundary, addresses start again at the bottom of L1.
    void Fetch(int64_t block, Bytes to) const
    {
        const int64_t offset = block * kBlockBytes, address = from_.local.address + offset;
        const Bytes read = set_.boundary && address >= set_.boundary
                               ? ReadUb(At(TPosition::A1, address % set_.boundary), 0, kBlockBytes)
                               : ReadUb(from_.local, offset, kBlockBytes);
        std::memcpy(to.data, read.data, kBlockBytes);
        std::memcpy(to.undefined, read.undefined, kBlockBytes);
    }

    void Pad(Bytes to) const
    {
        const uint32_t size = size_of(from_.type);
        for (uint32_t at = 0; at < kBlockBytes; at += size) std::memcpy(to.data + at, &set_.padding.bits, size);
        std::memset(to.undefined, 0, kBlockBytes);
    }

    const Operand& from_;
    const LoadData3DShape& shape_;
    const Registers& set_;
    const Registers::Image& image_;
    int64_t filterW_, filterH_, across_, down_;
    uint32_t rowsEach_, columnsEach_;
};

// How many fractals lie between those of the result that are neighbours down a column, and along a row.
struct Steps {
    int64_t down, along;
};

void WriteTransposed(const Operand& to, const Windows& windows, uint32_t usedColumns, Steps steps)
{
    const bool isWide = size_of(to.type) == 4;
    const uint32_t parts = FractalsInSquare(to.type), down = isWide ? 1 : parts, across = isWide ? 2 : 1;
    Fractal square[kLargestSquare], turned[kLargestSquare];
    for (uint32_t m = 0; m < Groups(windows.rows(), down); m++) {
        for (uint32_t k = 0; k < Groups(windows.columns(), across); k++) {
            for (uint32_t part = 0; part < parts; part++)
                windows.Gather(m * down + part * !isWide, k * across + part * isWide, square[part]);
            TransposeSquare(to.type, square, turned);
            for (uint32_t part = 0; part < parts; part++) {
                const uint32_t row = k * down + part * !isWide, column = m * across + part * isWide;
                if (column < usedColumns) WriteFractal(to, row * steps.down + column * steps.along, turned[part]);
            }
        }
    }
}

}  // namespace

LoadData3DShape Unpacked(const LoadData3DParamsV2Pro& params)
{
    const auto extent = [&](int field) { return static_cast<uint16_t>(params.extConfig >> 16 * field); };
    const auto filter = [&](int field) { return static_cast<uint8_t>(params.filterConfig >> 8 * field); };
    return {{},
            0,
            0,
            params.channelSize,
            extent(0),
            extent(1),
            extent(2),
            extent(3),
            filter(0),
            filter(1),
            filter(2),
            filter(3),
            filter(4),
            filter(5),
            params.enTranspose,
            params.enSmallK,
            params.filterSizeW,
            params.filterSizeH,
            params.fMatrixCtrl};
}

void LoadWindows(const Operand& to, const Operand& from, const LoadData3DShape& shape, bool takesStride, Site site)
{
    const Windows windows(from, shape);
    const uint32_t fractals = windows.IsEmpty() ? 0 : windows.rows() * windows.columns();
    if (!BeginLoad(takesStride ? "LoadDataWithStride" : "LoadData", to, from, fractals, site)) return;
    const uint32_t length = RowLength(from.type), rest = shape.channelSize % length;
    if (rest && rest * 2 <= length && rest % 4 == 0 && (rest & (rest - 1)) == 0) {
        NotSimulated("a 3D load whose last channels are packed", site);
    }
    if (fractals > 2 * hardware::CapacityOf(MemoryOf(to), Architecture()) / kFractalBytes) {
        return Report(Fault::OutOfBounds, "loads %u fractals, which is far more than %s holds", fractals,
                      hardware::kMemoryNames[int(MemoryOf(to))]);
    }
    const bool isRight = MemoryOf(to) == Hardware::L0B, transposes = isRight || shape.enTranspose;
    const uint32_t rows = transposes ? Groups(windows.columns() * length, kFractalRows) : windows.rows();
    const uint32_t columns = transposes ? Groups(windows.rows() * kFractalRows, length) : windows.columns();
    // The 910B's L0A is stored row by row. All the others are stored column by column.
    Steps steps{1, takesStride ? registers().repeats.dstStride : rows};
    if (Architecture() != 3510 && !isRight) steps = {columns, 1};
    if (transposes) {
        const bool repeatsRows = windows.rows() * kFractalRows >= shape.mExtension + kFractalRows;
        return WriteTransposed(to, windows, repeatsRows ? columns : Groups(shape.mExtension, length), steps);
    }
    Fractal fractal;
    for (uint32_t row = 0; row < rows; row++) {
        for (uint32_t column = 0; column < columns; column++) {
            windows.Gather(row, column, fractal);
            WriteFractal(to, row * steps.down + column * steps.along, fractal);
        }
    }
}

}  // namespace kl::cube
