// y = x * clamp(x / 6 + 1 / 2, 0, 1), as a first version often is: a few cores, small tiles and one buffer.
#include "kernel_operator.h"
using namespace AscendC;

template <typename T>
class KernelHardSwish {
public:
    __aicore__ inline void Init(GM_ADDR x, GM_ADDR y, const HardSwishTiling& tiling)
    {
        uint64_t start = GetBlockIdx() * tiling.share;
        uint64_t left = start < tiling.total ? tiling.total - start : 0;
        length_ = left < tiling.share ? left : tiling.share;
        tile_ = tiling.tile;
        xGm_.SetGlobalBuffer((__gm__ T*)x + start, length_);
        yGm_.SetGlobalBuffer((__gm__ T*)y + start, length_);
        pipe_.InitBuffer(inQueue_, 1, tile_ * sizeof(T));
        pipe_.InitBuffer(outQueue_, 1, tile_ * sizeof(T));
    }

    __aicore__ inline void Process()
    {
        for (uint64_t done = 0; done < length_; done += tile_) {
            uint32_t count = length_ - done < tile_ ? length_ - done : tile_;
            CopyIn(done, count);
            Compute(count);
            CopyOut(done, count);
        }
    }

private:
    __aicore__ inline void CopyIn(uint64_t offset, uint32_t count)
    {
        LocalTensor<T> x = inQueue_.template AllocTensor<T>();
        DataCopyExtParams copy{1, static_cast<uint32_t>(count * sizeof(T)), 0, 0, 0};
        DataCopyPad(x, xGm_[offset], copy, DataCopyPadExtParams<T>{false, 0, 0, 0});
        inQueue_.EnQue(x);
    }

    __aicore__ inline void Compute(uint32_t count)
    {
        LocalTensor<T> x = inQueue_.template DeQue<T>();
        LocalTensor<T> y = outQueue_.template AllocTensor<T>();
        Muls(y, x, static_cast<T>(1.0f / 6), count);
        Adds(y, y, static_cast<T>(0.5f), count);
        Maxs(y, y, static_cast<T>(0), count);
        Mins(y, y, static_cast<T>(1), count);
        Mul(y, y, x, count);
        outQueue_.EnQue(y);
        inQueue_.FreeTensor(x);
    }

    __aicore__ inline void CopyOut(uint64_t offset, uint32_t count)
    {
        LocalTensor<T> y = outQueue_.template DeQue<T>();
        DataCopyExtParams copy{1, static_cast<uint32_t>(count * sizeof(T)), 0, 0, 0};
        DataCopyPad(yGm_[offset], y, copy);
        outQueue_.FreeTensor(y);
    }

    TPipe pipe_;
    TQue<TPosition::VECIN, 1> inQueue_;
    TQue<TPosition::VECOUT, 1> outQueue_;
    GlobalTensor<T> xGm_, yGm_;
    uint64_t length_;
    uint32_t tile_;
};

extern "C" __global__ __aicore__ void hard_swish(GM_ADDR x, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling)
{
    GET_TILING_DATA(data, tiling);
    KernelHardSwish<DTYPE_X> op;
    op.Init(x, y, data);
    op.Process();
}
