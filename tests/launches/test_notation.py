"""Cases as users write them."""

import pytest

from kernlint.launches.hosts import Attribute, Definition
from kernlint.launches.model import LaunchError
from kernlint.launches.notation import named_tensor, read_case, tensor_text

KINDS = {"flag": "bool", "axis": "int", "scale": "float", "mode": "string", "pads": "int[]", "pairs": "int[][]"}
DEFINITION = Definition("Op", (), (), tuple(Attribute(*pair) for pair in KINDS.items()))


@pytest.mark.parametrize(
    ("written", "printed"),
    [
        ("half[ 3, 4 ]", "float16[3,4]"),
        ("float[]", "float32[]"),
        ("bfloat16[0,2]@nchw", "bfloat16[0,2]@NCHW"),
        ("int32[9]:-3..20", "int32[9]:-3..20"),
        ("float32[2]:0.5..1.5", "float32[2]:0.5..1.5"),
        ("int64[2]:9007199254740993,-1", "int64[2]:9007199254740993,-1"),
    ],
)
def test_a_tensor_prints_as_it_is_read(written, printed):
    _, tensor = named_tensor(f"x={written}")
    assert tensor_text(tensor) == printed
    assert named_tensor(f"x={printed}") == ("x", tensor)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("float32[3]", "expected NAME="),
        ("x=real[3]", "unknown type"),
        ("x=float32[3.5]", "whole number"),
        ("x=float32[9999999,9999999]", "2^40 elements"),
        ("x=int32[3]:9..1", "the low one first"),
        ("x=int32[3]:few", "comes a range"),
    ],
)
def test_a_bad_tensor_is_named(text, cause):
    with pytest.raises(LaunchError) as caught:
        named_tensor(text)
    assert text in str(caught.value)
    assert cause in str(caught.value)


def test_attributes_take_their_declared_types():
    given = ["flag=True", "axis=-1", "scale=2", "mode=1", "pads=(1, 2)", "pairs=[[1,2],[3]]"]
    values = read_case(DEFINITION, (), given).attributes.values()
    assert repr(list(values)) == "[True, -1, 2.0, '1', (1, 2), ((1, 2), (3,))]"


@pytest.mark.parametrize("text", ["axis=1.5", "axis=nan", "flag=2", "pads=a"])
def test_an_attribute_of_another_type_is_refused(text):
    with pytest.raises(LaunchError, match="is of type"):
        read_case(DEFINITION, (), [text])
