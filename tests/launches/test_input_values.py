from kernlint.launches.cases import Case, Tensor
from kernlint.launches.dtypes import dtype_named
from kernlint.launches.values import IndexPattern, with_index_pattern, with_plain_floats


def test_group_sizes_share_all_rows_of_the_largest_input_evenly():
    rows, groups = Tensor(dtype_named("float32"), (2, 7, 64)), Tensor(dtype_named("int64"), (4,), range=(0, 2))
    case = with_index_pattern(Case({"x": (rows,), "groups": (groups,)}), ["groups"], IndexPattern.GROUP_SIZES)
    assert [(each.range, each.values) for each in case.tensors] == [(None, ()), (None, (3, 3, 4, 4))]


def test_odd_floats_of_a_test_give_way_to_seeded_ones():
    given = [{"range": (-3e38, 3e38)}, {"values": (0.0,)}, {"range": (0.5, 2.0)}]
    case = Case({"x": tuple(Tensor(dtype_named("float32"), (8,), **each) for each in given)})
    assert [(each.range, each.values) for each in with_plain_floats(case).tensors] == [
        (None, ()),
        (None, ()),
        ((0.5, 2.0), ()),
    ]
