// Functions on raw pointers that are internal to the vendor's library, but that operators call.
#pragma once

#include "arithmetic.h"
#include "kernlint/copy.h"

namespace kl::tensor {

template <class T>
LocalTensor<T> at(const T* pointer)
{
    return LocalTensor<T>(TensorAt(pointer));
}

template <class T>
AscendC::GlobalTensor<T> in_gm(T* pointer)
{
    AscendC::GlobalTensor<T> tensor;
    tensor.SetGlobalBuffer(pointer);
    return tensor;
}

}  // namespace kl::tensor

namespace AscendC {

template <class T>
void DuplicateImpl(T* dst, const PrimT<T>& value, int32_t count, KL_SITE)
{
    Duplicate(kl::tensor::at(dst), value, count, site);
}

template <class T, class Params, class Padding>
void DataCopyPadGm2UBImpl(T* dst, T* src, const Params& params, const Padding& padding, uint8_t /* cache mode */ = 0,
                          KL_SITE)
{
    DataCopyPad(kl::tensor::at(dst), kl::tensor::in_gm(src), params, padding, site);
}

template <class T, class Params>
void DataCopyPadUB2GMImpl(T* dst, T* src, const Params& params, uint8_t /* cache mode */ = 0, KL_SITE)
{
    DataCopyPad(kl::tensor::in_gm(dst), kl::tensor::at(src), params, site);
}

}  // namespace AscendC
