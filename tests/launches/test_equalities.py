"""Solving for the extents that a real host demands."""

from support.operators import SOFTSIGN, copied

from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.launches.cases import Case
from kernlint.launches.equalities import solve
from kernlint.launches.search import Search
from kernlint.simulator.operators.host import build_host

HOST = "op_host/softsign.cpp"
TYPES = ".DataType({ge::DT_FLOAT, ge::DT_FLOAT16}).Format({ge::FORMAT_ND, ge::FORMAT_ND})"
CHECKS = """
    auto x = context->GetInputShape(0)->GetStorageShape(), w = context->GetInputShape(1)->GetStorageShape();
    if (x.GetDim(1) != w.GetDim(0) || w.GetDim(1) != w.GetDim(2)) return ge::GRAPH_FAILED;
    if (x.GetDim(0) != 2 || w.GetDim(0) != 5 || x.GetDim(2) != 22 || w.GetDim(2) != 11) return ge::GRAPH_FAILED;
    SoftsignTiling tiling;
"""


def test_extents_that_must_be_equal_take_a_demanded_value_together(tmp_path):
    weights = (HOST, 'Output("y")', f'Input("w").ParamType(REQUIRED){TYPES};\nOutput("y")')
    copied(SOFTSIGN, tmp_path, (HOST, "SoftsignTiling tiling;", CHECKS), weights)
    host = build_host(tmp_path, Project(tmp_path), Options(), "ascend910b")
    start = Search(host, Case()).plainest().reshaped({"x": (8, 8, 8), "w": (8, 8, 8)})
    case, answer = solve(start, ["x", "w"], host.answer)
    assert answer.tiling
    assert [case.inputs[name][0].shape for name in "xw"] == [(2, 5, 22), (5, 11, 11)]
