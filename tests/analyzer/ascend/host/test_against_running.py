"""What is read from host code equals what that code returns when it is compiled and run."""

import pytest
from support.command import FIXTURES
from support.host_comparison import accepted_cases, compare
from support.hosts import library, written
from support.operators import PICK_ROWS, SHIFT, SOFTSIGN

from kernlint.analyzer.ascend.host.queries import is_known
from kernlint.analyzer.ascend.host.reading import tilings_of
from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.analyzer.targets import ASCEND910B
from kernlint.simulator.operators.host import build_host

HELPERS = """
#define DOUBLED(x) (x * 2)
#define REQUIRE(test, action) do { if (!(test)) { action; } } while (0)
enum class Mode : uint8_t { A = 3, B };
struct Pair { int64_t a = 1, b = 2; };
struct Counter {
    explicit Counter(int64_t& total) : total_(total) { step_ = 5; }
    virtual int64_t Step() { return step_; }
    void Add() { total_ += Step(); }
    int64_t& total_;
    int64_t step_ = 1;
};
struct Faster : Counter {
    using Counter::Counter;
    int64_t Step() override { return step_ * 3 + Counter::step_; }
    int64_t step_ = 100;
};
static void ByValue(Pair pair) { pair.a = 9; }
static void ByPointer(Pair* pair, int64_t* out) { *out = pair->b++; }
static Pair Made(int64_t n) { Pair pair; if (n > 99) { pair.a = n; } return pair; }
static bool Bump(int64_t& count) { count++; return true; }
static int64_t Early(int64_t n) { do { if (n > 99) break; if (n > 0) return 1; } while (0); return 2; }
static int64_t Required(int64_t n) { REQUIRE(n % 2, return 7); return 8; }
static ge::graphStatus Fails(int64_t n, int64_t& out) { out = 1; if (n > 99) return 1; out = 2; return 0; }
template <class T> T Wrapped(T a, T b = 3) { return a - b; }
"""
PROGRAMS = [
    "Pair one; Pair two = one; two.a = n; ByValue(one); r = one.a * 1000 + two.a;",
    "Pair one{n}; ByPointer(&one, &r); r += one.b * one.a;",
    "int64_t* p = &r; r = 5; *p += n;",
    "r = Made(n).a + Made(1).b;",
    "n > 99 && Bump(r); n % 2 || Bump(r); n > 9 ? Bump(r) : false;",
    "int64_t k = n; auto copy = [k] { return k; }; auto live = [&]() -> uint8_t { return k; };"
    "k++; r = copy() + live();",
    "Faster counter(r); counter.Add(); Counter* base = &counter; base->Add();",
    "r = Early(n) * 10 + Required(n);",
    "Fails(n, r);",
    "r = (n < 9 || n >= 999) ? 5 : 6;",
    "r = DOUBLED(n + 1);",
    "r = Wrapped(uint32_t(width)) + Wrapped<int8_t>(n, 1);",
    "switch (width) { case 2: r = 1; case 4: r += 2; break; default: r = 9; }",
    "r = static_cast<int64_t>(n > 99 ? Mode::A : Mode::B);",
    "r = Ops::Base::CeilDiv<int64_t>(50 - n, 7) + Ops::Base::FloorAlign<int64_t>(n, 8);",
    "r = Ops::Base::CeilAlign<int64_t>(n, 32);",
    "r = *context->GetAttrs()->GetInt(0) * *context->GetAttrs()->GetAttrPointer<int64_t>(0);",
    "uint32_t size = 0; ge::TypeUtils::GetDataTypeLength(context->GetInputDesc(0)->GetDataType(), size);r = ub / size;",
    "const auto& shape = context->GetInputShape(0)->GetStorageShape(); r = shape[shape.GetDimNum() - 1];",
    "r = uint32_t(n * 0.9) + std::clamp<int64_t>(n, 9, chip.GetCoreNumAiv());",
]


def agreement_of(folder, root):
    project = Project(root)
    tilings = tilings_of(folder, folder.name, ASCEND910B, project, Options())
    host = build_host(folder, project, Options(), ASCEND910B.name)
    return tilings, compare(tilings, host, accepted_cases(host))


@pytest.mark.parametrize("folder", [SOFTSIGN, SHIFT, PICK_ROWS], ids=lambda folder: folder.name)
def test_the_projects_own_operators(folder):
    _, agreement = agreement_of(folder, folder)
    assert agreement.disagreements == []
    assert agreement.values >= 4 * agreement.cases > 0


def test_a_registry_of_its_own_is_not_followed_and_so_claims_nothing():
    root = FIXTURES / "hosts" / "library"
    (tiling,) = tilings_of(root / "rows" / "row_scale", "row_scale", ASCEND910B, Project(root), Options())
    assert (tiling.structure, is_known(tiling.cores)) == (None, False)


def test_the_cpp_that_hosts_use(tmp_path):
    data = f"struct Plan {{ int64_t {', '.join(f'f{index}' for index in range(len(PROGRAMS)))}; }};"
    body = "\n".join(f"{{ int64_t r = 0; {code} plan->f{index} = r; }}" for index, code in enumerate(PROGRAMS))
    (tiling,), agreement = agreement_of(written(tmp_path, library(body, HELPERS, data=data)), tmp_path)
    assert [code for code, value in zip(PROGRAMS, tiling.fields.values(), strict=True) if not is_known(value)] == []
    assert agreement.disagreements == []
    assert agreement.values == (len(PROGRAMS) + 1) * agreement.cases > 0


def test_a_wrong_reading_is_noticed(tmp_path):
    folder = written(tmp_path, library("plan->total = n; plan->tile = plan->limit = 1;"))
    tilings = tilings_of(folder, "twice", ASCEND910B, Project(tmp_path), Options())
    host = build_host(SOFTSIGN, Project(SOFTSIGN), Options(), ASCEND910B.name)
    assert any("cores is 1" in text for text in compare(tilings, host, accepted_cases(host)).disagreements)
