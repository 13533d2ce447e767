"""Matching synthetic profiles to source, and what they say about a finding."""

import pytest
from support.profiles import FIXTURES, summary

from kernlint.analyzer.profile.model import KernelProfile, LineTime, Profile, ProfileFormat
from kernlint.analyzer.profile.summary import from_summary
from kernlint.analyzer.project import Project
from kernlint.checks.profile.guide import ProfileAssessment, ProfileGuide
from kernlint.checks.profile.matching import source_names

TWO_KERNELS = """\
namespace ops {
template <class T> class Norm {
    void Init() { buffers(); }
    void Run();
};
template <class T> void Norm<T>::Run()
{
    work();
}
}
__simd_vf__ inline void Helper() { step(); }  // Norm
extern "C" __global__ __aicore__ void row_norm(GM_ADDR x) { ops::Norm<float> op; op.Run(); }
__global__ __aicore__ void other(GM_ADDR x) { asc_vf_call<Helper>(); }
"""


def assess(tmp_path, kernels, line=3, rule="single-buffered-queue", name="k.cpp", files=None):
    for path, text in (files or {name: TWO_KERNELS}).items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text)
    project = Project(tmp_path)
    return ProfileGuide(Profile(kernels)).assess(rule, project.source(tmp_path / name), line, project)


def timed(name, *durations):
    return KernelProfile(name, ProfileFormat.LAUNCH_TABLE, durations_us=durations, launches=len(durations))


@pytest.mark.parametrize(
    "profiled",
    [
        "row_norm",
        "RowNorm",
        "_Z8row_normPh",
        "_ZN3ops8row_normIfEEvPh",
        "void ops::row_norm<float>(unsigned char*)",
        "row_norm_0_mix_aiv",
        "RowNorm_0123456789abcdef0123456789abcdef_high_performance_10",
        "aclnnRowNormV2_RowNormAiCore_RowNorm",
        "Default/network/RowNorm",
    ],
)
def test_profilers_names_for_one_kernel(profiled):
    assert "rownorm" in source_names(profiled)
    assert "norm" not in source_names(profiled)


@pytest.mark.parametrize(("line", "time"), [(3, 30), (8, 30), (12, 30), (11, 7), (13, 7)])
def test_a_line_belongs_to_the_kernels_that_reach_it(tmp_path, line, time):
    assert assess(tmp_path, [timed("RowNorm", 10, 90, 10), timed("other", 7)], line).time_us == time


def test_a_header_belongs_to_the_kernels_that_include_it(tmp_path):
    files = {
        "op/arch/impl.h": "class Impl {\n void Run() {}\n};\n",
        "op/arch/all.h": '#include "impl.h"\n',
        "op/entry.cpp": '#include "arch/all.h"\n__global__ void row_norm() { DISPATCH(); }\n',
        "op/second.cpp": "__global__ void other() {}\n",
    }
    assert (
        assess(tmp_path, [timed("RowNorm", 4), timed("other", 7)], 2, name="op/arch/impl.h", files=files).time_us == 4
    )


def test_macros_and_operator_folders_lead_to_the_kernel(tmp_path):
    files = {
        "op/impl.h": "class Impl {\n void Run() {}\n};\n",
        "op/k.cpp": '#include "impl.h"\n#define RUN() \\\n do { Impl().Run(); } while (0)\n'
        "__global__ void row_norm() { RUN(); }\n__global__ void other() {}\n",
        "row_norm/op_kernel/lone.h": "class Lone {\n void Run() {}\n};\n",
    }
    for name in ("op/impl.h", "row_norm/op_kernel/lone.h"):
        assert assess(tmp_path, [timed("RowNorm", 4), timed("other", 7)], 2, name=name, files=files).time_us == 4


def test_another_kernels_profile_says_nothing(tmp_path):
    assert assess(tmp_path, [from_summary(summary(name="elsewhere"))]) == ProfileAssessment()


def test_hot_lines_match_by_the_longest_common_tail(tmp_path):
    kernel = KernelProfile("kernel", ProfileFormat.MSPROF_SIMULATOR, lines=[LineTime("/build/add/k.cpp", 3, 1.5)])
    files = {"add/k.cpp": TWO_KERNELS, "mul/k.cpp": TWO_KERNELS}
    assert assess(tmp_path, [kernel], name="add/k.cpp", files=files).time_us == 1.5
    assert assess(tmp_path, [kernel], name="mul/k.cpp", files=files) == ProfileAssessment()


def test_triton_calls_support_the_rule_in_the_slow_kernel_only(tmp_path):
    path = tmp_path / "k.py"
    path.write_text("@triton.jit\ndef fill_kernel(n):\n    pass\n\n@triton.jit(\n)\ndef copy_kernel(n):\n    pass\n")
    guide, project = ProfileGuide.load(FIXTURES / "synthetic_calls.csv"), Project(tmp_path)
    shown = [guide.assess("varying-constexpr", project.source(path), line, project).shown for line in (2, 5, 7)]
    assert shown == [False, True, True]


@pytest.mark.parametrize(
    ("rule", "figures", "reason"),
    [
        ("single-buffered-queue", {"mte2": 0.02, "mte3": 0.01}, "idle"),
        ("single-buffered-queue", {"mte2": 0.8, "mte2_overlap": 0.8}, "already overlap"),
        ("single-buffered-queue", {"mte2": 0.5, "simd": 0.4, "mte2_overlap": 0}, None),
        ("single-buffered-queue", {"mte2": 0.5, "simd": 0.01, "mte2_overlap": 0}, None),
        ("serial-accumulator", {"stall": 0.15}, "too mild"),
        ("serial-accumulator", {"stall": 0.4, "ub_traffic": 1.5}, "UB traffic"),
        ("serial-accumulator", {"stall": 0.01}, "symptom is absent"),
        ("serial-accumulator", {"stall": None, "mte2": 0.98}, "saturated"),
        ("serial-accumulator", {"stall": None}, None),
        ("serial-accumulator", {"stall": 0.01, "imbalance": 3}, None),
        ("linear-sum-fold", {"adds": 0, "stores": 0}, None),
        ("narrow-gm-offset", {"mte2": 0.98}, None),
    ],
)
def test_only_a_figure_that_argues_against_a_fix_holds_it_back(tmp_path, rule, figures, reason):
    hold_back = assess(tmp_path, [from_summary(summary(**figures))], rule=rule).hold_back
    assert reason in hold_back if reason else hold_back is None


def test_one_shape_that_could_gain_keeps_the_fix(tmp_path):
    kernels = [from_summary(summary(name="row_norm", stall=stall)) for stall in (0.01, 0.4)]
    assessment = assess(tmp_path, kernels, rule="serial-accumulator")
    assert (assessment.shown, assessment.hold_back) == (True, None)
    assert "vf_stall_ratio = 0.4 (threshold > 0.2)" in assessment.evidence[-1]
