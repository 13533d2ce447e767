from dataclasses import replace

import pytest

from kernlint.launches.cases import Case, Tensor
from kernlint.launches.doubts import shape_doubts, type_doubts
from kernlint.launches.dtypes import DTYPES
from kernlint.launches.sweep import resized

FLOAT, HALF, INT = (next(each for each in DTYPES if each.name == name) for name in ("float32", "float16", "int32"))


def case(attributes=None, **inputs):
    tensors = {name: (each if isinstance(each, Tensor) else Tensor(FLOAT, each),) for name, each in inputs.items()}
    return Case(tensors, {}, attributes or {})


@pytest.mark.parametrize(
    ("base", "new", "doubt"),
    [
        (case(x=(8, 64), dy=(8, 32)), {32: 33}, "axis -1 of `x` may be too short for `dy`"),
        (case(x=(6, 16, 128), mean=(96,)), {6: 7}, "axis 0 of `mean` may have to be a product of the extents of `x`"),
        (case(boxes=(100, 4)), {4: 5}, "axis 1 of `boxes` may have to be 4"),
        (case(x=Tensor(FLOAT, (2, 3, 5, 5, 16), "NC1HWC0")), {16: 17}, "axis 4 of `x` may have to be 16"),
        (case({"num_groups": 4}, x=(3, 64)), {64: 65}, "`num_groups` may have to divide axis 1 of `x`"),
        (case({"k": 5}, x=(3, 64)), {64: 2}, "`k` may be too large for axis 1 of `x`"),
        (
            case(input_shape=Tensor(INT, (2,), values=(7, 6)), grad=(7, 5)),
            {5: 9},
            "axis -1 of `input_shape` may be too short for `grad`",
        ),
    ],
)
def test_a_relation_that_resizing_breaks_is_doubted(base, new, doubt):
    assert doubt in shape_doubts(base, resized(base, new), ())


@pytest.mark.parametrize(
    ("base", "new"),
    [
        (case(x=(48, 256), gamma=(256,), mean=(48, 1)), {48: 7, 256: 1001}),
        (case(x=(8, 64), dy=(8, 32)), {8: 3}),
        (case({"axis": 2, "dst_type": 27}, x=(6, 24, 128)), {6: 1, 24: 1, 128: 1}),
        (case({"size": 64}, x=(3, 64)), {64: 9}),
    ],
)
def test_resizing_that_keeps_every_relation_is_not_doubted(base, new):
    assert list(shape_doubts(base, resized(base, new), ())) == []


def test_a_derived_shape_always_fits():
    base = case(x=(8, 64), y=(8, 32))
    assert list(shape_doubts(base, resized(base, {64: 65}), {"y"})) == []


def test_an_output_may_not_change_its_type_without_the_attribute_that_states_it():
    base = replace(case({"dst_type": 0}, x=(8,)), outputs={"y": (Tensor(FLOAT, (8,)),)})
    other = replace(base, outputs={"y": (Tensor(HALF, (8,)),)})
    assert list(type_doubts(base, other)) == ["`dst_type` may not agree with a float16 `y`"]
    assert list(type_doubts(replace(base, attributes={}), replace(other, attributes={}))) == []
