// Stands in for the operator library's helpers for shapes, constant inputs and common shape inference.
#pragma once
#include "kernlint/contexts.h"
#include "log/log.h"

namespace Ops::Base {

void SetUnknownRank(gert::Shape& shape);
bool IsUnknownRank(const gert::Shape& shape);
void SetUnknownShape(int64_t rank, gert::Shape& shape);
bool IsUnknownShape(const gert::Shape& shape);

template <class Rank, class Axis>
bool CheckAxisBounds(Rank rank, Axis axis)
{
    return rank == 0 ? axis == 0 : -int64_t(rank) <= int64_t(axis) && int64_t(axis) < int64_t(rank);
}

bool BroadcastShape(const gert::Shape* a, const gert::Shape* b, gert::Shape* result);
bool BroadcastShape(const std::vector<const gert::Shape*>& shapes, gert::Shape* result);
ge::graphStatus InferShape4Broadcast(gert::InferShapeContext* context);
ge::graphStatus InferShape4Broadcast(gert::InferShapeContext* context, size_t inputs);
ge::graphStatus InferShape4Elewise(gert::InferShapeContext* context);
ge::graphStatus InferShape4Reduce(gert::InferShapeContext* context);

}  // namespace Ops::Base

namespace kl::host {

ge::graphStatus ReduceShape(const gert::Shape& shape, const std::vector<int64_t>& axes, bool keep, gert::Shape& result);
// False, with an error in the log, unless the tensor holds 32-bit or 64-bit integers that the host can see.
bool ReadIntegers(const gert::Tensor* tensor, std::vector<int64_t>& values);

}  // namespace kl::host
