// Stands in for the operator library's shape inference for reductions.
#pragma once
#include "op_common/shape_util.h"

namespace Ops::Base {

template <class T>
ge::graphStatus ReduceDimsWithKeepDims(const gert::Shape* shape, const T* axes, int32_t count, gert::Shape* result)
{
    return kl::host::ReduceShape(*shape, std::vector<int64_t>(axes, axes + count), true, *result);
}

template <class T>
ge::graphStatus ReduceDimsWithoutKeepDims(const gert::Shape* shape, const T* axes, int32_t count, gert::Shape* result)
{
    return kl::host::ReduceShape(*shape, std::vector<int64_t>(axes, axes + count), false, *result);
}

template <class T>
ge::graphStatus ReduceDims(const gert::Shape* shape, const gert::Tensor* axes, int32_t, bool keep, gert::Shape* result)
{
    std::vector<int64_t> values;
    return kl::host::ReadIntegers(axes, values) ? kl::host::ReduceShape(*shape, values, keep, *result) : ge::GRAPH_FAILED;
}

}  // namespace Ops::Base
