// Computing on LocalTensors, and the scalar helpers that go with it.
#pragma once

#include "tensor_ops/addressable.h"
#include "tensor_ops/arithmetic.h"
#include "tensor_ops/configured.h"
#include "tensor_ops/internals.h"
#include "tensor_ops/math.h"
#include "tensor_ops/normalize.h"
#include "tensor_ops/operators.h"
#include "tensor_ops/quantize.h"
#include "tensor_ops/random.h"
#include "tensor_ops/rearrange.h"
#include "tensor_ops/reduce.h"
#include "tensor_ops/scalar.h"
#include "tensor_ops/select.h"
#include "tensor_ops/softmax.h"
#include "tensor_ops/sort.h"

#if __NPU_ARCH__ != 3510
#include "tensor_ops/instructions.h"
#endif
