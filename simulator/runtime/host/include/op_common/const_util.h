// Stands in for the operator library's readers of constant inputs.
#pragma once
#include "op_common/shape_util.h"

namespace Ops::Base {

using namespace ge;

template <class Element, class T>
bool GetValueToInteger(const gert::Tensor* tensor, T& value)
{
    const Element* elements = tensor->GetData<Element>();
    if (!elements || tensor->GetSize() == 0) return false;
    value = static_cast<T>(*elements);
    return true;
}

template <class Element>
bool GetValueToShape(const gert::Tensor* tensor, gert::Shape& shape)
{
    const Element* elements = tensor->GetData<Element>();
    if (!elements) return false;
    shape.SetScalar();
    for (int64_t i = 0; i < tensor->GetShapeSize(); i++) shape.AppendDim(elements[i]);
    return true;
}

template <class Context, class T>
bool GetConstInt(const Context* context, int64_t index, T& value)
{
    std::vector<int64_t> values;
    if (!kl::host::ReadIntegers(context->GetInputTensor(index), values) || values.empty()) return false;
    value = static_cast<T>(values[0]);
    return true;
}

template <class Context>
bool GetConstIntToShape(const Context* context, int64_t index, gert::Shape& shape)
{
    std::vector<int64_t> values;
    if (!kl::host::ReadIntegers(context->GetInputTensor(index), values)) return false;
    shape.SetScalar();
    for (int64_t extent : values) shape.AppendDim(extent);
    return true;
}

}  // namespace Ops::Base
