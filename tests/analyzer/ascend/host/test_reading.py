"""What is read from each shape of host code."""

import pytest
from support.hosts import GENERATED_DATA, generated, library, tilings, written

from kernlint.analyzer.ascend import dump
from kernlint.analyzer.ascend.host.queries import is_known
from kernlint.analyzer.ascend.host.ranges import range_of
from kernlint.analyzer.ascend.host.reading import stores_of, tilings_of
from kernlint.analyzer.dependencies import recording_reads
from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.analyzer.targets import ASCEND910B, ASCEND950

ANY = (0, 2**32 - 1)
TEMPLATES = """
struct Base : Ops::Base::TilingBaseClass {
    using TilingBaseClass::TilingBaseClass;
    ge::graphStatus GetShapeAttrsInfo() override { return ge::GRAPH_SUCCESS; }
    ge::graphStatus GetPlatformInfo() override { return ge::GRAPH_SUCCESS; }
    ge::graphStatus DoLibApiTiling() override { return ge::GRAPH_SUCCESS; }
    ge::graphStatus GetWorkspaceSize() override { return ge::GRAPH_SUCCESS; }
    ge::graphStatus PostTiling() override { return ge::GRAPH_SUCCESS; }
    ge::graphStatus DoOpTiling() override { context_->GetTilingData<Plan>()->tile = Size(); return ge::GRAPH_SUCCESS; }
    bool IsCapable() override { return true; }
    virtual uint32_t Size() { return 64; }
    uint64_t GetTilingKey() const override { return 1; }
};
struct Large : Base {
    explicit Large(gert::TilingContext* context) : Base(context) {}
    uint32_t Size() override { return 512; }
    uint64_t GetTilingKey() const override { return 2; }
};
REGISTER_TILING_TEMPLATE("Twice", Large, 1);
REGISTER_OPS_TILING_TEMPLATE(Twice, Base, 2);
"""


def bounds(tiling, name="tile"):
    return tuple(range_of(tiling, tiling.fields[name]).value)


def test_generated_style_gives_fields_their_types_and_lines(tmp_path):
    (tiling,) = tilings(tmp_path, generated("plan.set_total(n);\nplan.set_tile((1ll << 32) + 5);"))
    assert [(name, value.type.name, value.const) for name, value in tiling.fields.items()] == [
        ("total", "uint64_t", None),
        ("tile", "uint32_t", 5),
        ("limit", "uint32_t", 0),
    ]
    assert tiling.fields["total"].bare.name == "GetShapeSize"
    assert [span.text for span in stores_of(tiling.fields["total"])] == ["plan.set_total(n)"]
    assert (tiling.structure.name, tiling.cores.const, is_known(tiling.key)) == ("Plan", 8, False)


def test_only_what_was_set_before_saving_counts(tmp_path):
    files = generated("plan.set_tile(16);")
    files["op_host/twice.cpp"] = files["op_host/twice.cpp"].replace(
        "return ge::GRAPH_S", "plan.set_tile(32); return ge::GRAPH_S"
    )
    assert bounds(*tilings(tmp_path, files)) == (16, 16)


def test_nested_generated_structures(tmp_path):
    files = generated("plan.inner.set_rows(7);")
    inner = "BEGIN_TILING_DATA_DEF(Inner)\nTILING_DATA_FIELD_DEF(int32_t, rows);\nEND_TILING_DATA_DEF;\n"
    more = "TILING_DATA_FIELD_DEF_ARR(int32_t, 4, list);\nTILING_DATA_FIELD_DEF_STRUCT(Inner, inner);\nEND"
    files["op_host/plan.h"] = GENERATED_DATA.replace("END", more).replace("BEGIN", inner + "BEGIN")
    (tiling,) = tilings(tmp_path, files)
    assert (list(tiling.fields)[2:], bounds(tiling, "inner.rows")) == (["limit", "inner.rows"], (7, 7))


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("plan->tile = ub / 1024;", (184, 192)),
        ("plan->tile = 4096 / width;", (1024, 2048)),
        ("plan->tile = std::min<int64_t>(n, 100);", (0, 100)),
        ("plan->tile = n; if (n > 100 || n == 0) return ge::GRAPH_FAILED;", (1, 100)),
        ('OP_CHECK_IF(n >= 100, OP_LOGE(context, "large"), return ge::GRAPH_FAILED); plan->tile = n;', (0, 99)),
        ("if (width != 4) return ge::GRAPH_FAILED; plan->tile = 4096 / width;", (1024, 1024)),
        ("if (n > 9) { plan->tile = 4; return ge::GRAPH_SUCCESS; } plan->tile = 2;", (2, 4)),
        ("memset_s(plan, sizeof(Plan), 0, sizeof(Plan));", (0, 0)),
        ("Plan own{1, 2, 3}; memcpy_s(context->GetRawTilingData()->GetData(), 99, &own, sizeof(own));", (2, 2)),
        ("*plan = Plan{1, 2, 3};", (2, 2)),
        ("static const uint32_t SIZES[] = {3, 5}; plan->tile = SIZES[width / 4];", (3, 5)),
        ("\n#ifdef WIDE\nplan->tile = 8;\n#else\nplan->tile = 4;\n#endif\n", (4, 8)),
        ("plan->tile = 4; std::vector<int> v; v.push_back(n); v[0] = 1; Log(n);", (4, 4)),
        ("", ANY),
        ("if (n > 9) plan->tile = 4;", ANY),
        ("if (uint32_t(n) > 100) return ge::GRAPH_FAILED; plan->tile = n >> 32;", (0, 2**31 - 1)),
        ("plan->tile = std::min<int64_t>(n - 1, 100);", ANY),
    ],
)
def test_ranges(tmp_path, body, expected):
    assert bounds(*tilings(tmp_path, library(body))) == expected


def test_a_helpers_check_holds_only_if_its_status_is_tested(tmp_path):
    helper = """ge::graphStatus Limit(int64_t n, uint32_t& tile) {
        if (n > 100) return ge::GRAPH_FAILED;
        tile = n;
        return ge::GRAPH_SUCCESS;
    }"""
    start = "plan->tile = 999; auto status = Limit(n, plan->tile);"
    for test in ("status != ge::GRAPH_SUCCESS", "status == ge::GRAPH_FAILED"):
        (tiling,) = tilings(tmp_path, library(f"{start} if ({test}) return status;", helper))
        assert bounds(tiling) == (0, 100)
        assert ("n > 100", False) in [
            (test.span.text, holds) for test, holds in tiling.checks.known.items() if test.span
        ]
    assert bounds(*tilings(tmp_path, library(start, helper)))[1] >= 999


def test_compile_information_comes_from_the_parser(tmp_path):
    parser = """struct Info { uint64_t ub; };
    ge::graphStatus Parse(gert::TilingParseContext* context) {
        context->GetCompiledInfo<Info>()->ub = Ops::Base::GetUbSize(context);
        return ge::GRAPH_SUCCESS;
    }"""
    body = "plan->tile = reinterpret_cast<const Info*>(context->GetCompileInfo())->ub / 1024;"
    assert bounds(*tilings(tmp_path, library(body, parser, ".TilingParse<Info>(Parse)"))) == (184, 192)
    assert bounds(*tilings(tmp_path, library(body, parser))) == ANY


def test_each_registered_template_is_read(tmp_path):
    found = tilings(tmp_path, library("return TilingRegistry::GetInstance().DoTilingImpl(context);", TEMPLATES))
    assert [(each.name, bounds(each), each.key.const) for each in found] == [
        ("Tile with Large", (512, 512), 2),
        ("Tile with Base", (64, 64), 1),
    ]


def test_a_function_in_another_file_uses_that_files_constants(tmp_path):
    files = library("plan->tile = Size(); plan->limit = BASE;", "constexpr int BASE = 1;\nuint32_t Size();")
    files["op_host/sizes.cpp"] = "namespace optiling {\nconstexpr int BASE = 7;\nuint32_t Size() { return BASE; }\n}"
    (tiling,) = tilings(tmp_path, files)
    assert (bounds(tiling), bounds(tiling, "limit")) == ((7, 7), (1, 1))


def test_the_chip_decides(tmp_path):
    files = library("plan->tile = chip.GetCurNpuArch() == NpuArch::DAV_3510 ? ub / 1024 : 1;")
    assert [bounds(*tilings(tmp_path, files, chip)) for chip in (ASCEND950, ASCEND910B)] == [(248, 248), (1, 1)]


def test_every_reader_depends_on_the_hosts_files(tmp_path):
    folder, project = written(tmp_path, generated("")), Project(tmp_path)
    for _ in range(2):
        with recording_reads() as reads:
            tilings_of(folder, "twice", ASCEND910B, project, Options())
        assert {folder / "op_host", folder / "op_host/twice.cpp", folder / "op_host/plan.h"} <= reads


def test_dump_shows_what_was_read(tmp_path, capsys):
    files = generated("if (n > 64) return ge::GRAPH_FAILED;\nplan.set_tile(n * 2);")
    dump.main(written(tmp_path, files) / "op_kernel" / "twice.h")
    shown = capsys.readouterr().out
    assert "host optiling::Tile on ascend910b: Plan\n" in shown
    assert "19  requires not n > 64\n" in shown
    assert "20  tile: uint32_t in [0, 128] = (GetShapeSize(GetStorageShape(GetInputShape(0))) * 2)\n" in shown
