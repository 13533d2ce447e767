"""The search for a case that reaches the rewritten lines, on an operator whose usual case takes the plainest path."""

import pytest
from support.command import FIXTURES
from support.operators import copied

from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.analyzer.source import Span
from kernlint.verifier.ascend import CountedLoop, Measure, speed_verifier
from kernlint.verifier.change import Change
from kernlint.verifier.lines import Lines
from kernlint.verifier.program.operators import OperatorLaunches

CHOICES = """auto& shape = context->GetInputShape(0)->GetStorageShape();
    const int64_t columns = shape.GetDim(shape.GetDimNum() - 1), mode = *context->GetAttrs()->GetInt(0);
    const bool isHalf = context->GetInputDesc(0)->GetDataType() == ge::DT_FLOAT16;
    context->SetTilingKey(100 + 10 * (mode == 37) + (columns > 30000));
    tiling.set_tile(isHalf && columns < 5 ? 1024 : 4096);"""
ARMS = """#define RUN(Kernel, ...) do { Kernel<__VA_ARGS__> op; op.Init(x, y, data); op.Process(); } while (0)
    if (TILING_KEY_IS(111)) Arm111();
    if (TILING_KEY_IS(7)) Arm7();
#if defined(__CCE_AICORE__) && __CCE_AICORE__ == 200
    Arm200();
#endif
    if (data.total % 2 == 1 && data.total % 4 == 2) Arm12();
    RUN(KernelLeak, DTYPE_X);"""
TYPES = ".DataType({ge::DT_FLOAT}).Format({ge::FORMAT_ND})"
MORE_TYPES = ".DataType({ge::DT_FLOAT, ge::DT_FLOAT16}).Format({ge::FORMAT_ND, ge::FORMAT_ND})"
LOOP = "for (uint32_t i = 0; i < count; i++) {  // expect: scalar-element-loop"
NARROW = "if (tile_ == 1024) for (uint32_t i = 0; i < count; i++) y.SetValue(i, x.GetValue(i));"


@pytest.fixture(scope="module")
def operator(tmp_path_factory):
    folder = copied(FIXTURES / "cases" / "operators" / "leak", tmp_path_factory.mktemp("paths") / "leak")
    host, kernel = folder / "op_host" / "leak.cpp", folder / "op_kernel" / "leak.cpp"
    attribute = 'this->Attr("mode").AttrType(OPTIONAL).Int(0);\n        this->SetInferShape'
    text = host.read_text().replace("tiling.set_tile(4096);", CHOICES).replace(TYPES, MORE_TYPES)
    host.write_text(text.replace("this->SetInferShape", attribute))
    text = kernel.read_text()
    scalar = text[text.index(LOOP) : text.index("        outQueue_.EnQue")]
    text = text.replace(scalar, f"{NARROW}\n        else Adds(y, x, T(0), count);\n")
    head, _, _ = text.partition('extern "C"')
    entry = text[len(head) : text.index("    KernelLeak<DTYPE_X> op;")]
    others = "".join(
        f"__aicore__ inline void Arm{n}()\n{{\n    PipeBarrier<PIPE_ALL>();  // {n}\n}}\n" for n in (111, 7, 200, 12, 0)
    )
    (folder / "op_kernel" / "leak.h").write_text(head + others)
    kernel.write_text(f'#include "leak.h"\n{entry}{ARMS}\n}}\n')
    project = Project(folder)
    return project, project.source(folder / "op_kernel" / "leak.h")


def span_of(source, text):
    start = source.data.index(text.encode())
    return Span(source, start, start + len(text))


def search_for(operator, text, loops=()):
    project, source = operator
    launches = OperatorLaunches(Change(project, {}, Options()))
    launches.of(source.path)
    (search,) = launches.searches(Lines.of(span_of(source, text)), loops)
    return search, [next(plans).case for plans in search.builds()]


def test_a_key_that_takes_an_attribute_and_a_long_row_is_found(operator):
    _, cases = search_for(operator, "// 111")
    assert cases
    assert all(case.attributes["mode"] == 37 and case.tensors[0].shape[-1] > 30000 for case in cases)


def test_a_case_is_grown_until_a_loop_has_its_passes(operator):
    copy = span_of(operator[1], "DataCopyPad(yGm_[offset], y, copy)")
    _, (case, *_) = search_for(operator, copy.text, [CountedLoop((copy,))])
    tile = 1024 if case.tensors[0].dtype.bits == 16 and case.tensors[0].shape[-1] < 5 else 4096
    count = case.tensors[0].count
    assert count / min(48, -(-count // 4096)) > 2 * tile


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("// 7", "dead for ascend910b, where no launch makes `TILING_KEY_IS(7)` true"),
        ("// 200", "dead for ascend910b, where no launch makes `#if defined(__CCE_AICORE__) && __CCE_AICORE__ == 200`"),
        ("// 12", "cases that the host accepted for ascend910b makes `data.total % 2 == 1 && data.total % 4 == 2`"),
        ("// 0", "the kernel's entry point never calls them"),
    ],
)
def test_no_kernel_is_run_for_lines_that_cannot_be_reached(operator, text, reason):
    search, cases = search_for(operator, text)
    assert not cases
    assert reason in search.obstacle()


def test_a_rewrite_behind_a_tiling_field_is_judged_on_a_case_that_sets_it(operator):
    project, source = operator
    loop = span_of(source, NARROW.removeprefix("if (tile_ == 1024) "))
    contents = {source.path: source.data.replace(loop.text.encode(), b"Muls(y, x, T(2), count);")}
    evidence = speed_verifier([loop], measure=Measure.KERNEL, repeated=[loop])(Change(project, contents, Options()))
    assert evidence.verdict == "refuted", evidence.reason
    assert "x=float16[" in evidence.reason
