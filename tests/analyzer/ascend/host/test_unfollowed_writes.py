"""Each way in which a field can change behind the reader's back. All start from `plan->tile = 4`."""

import pytest
from support.hosts import library, tilings

from kernlint.analyzer.ascend.host.ranges import range_of

DECLARATIONS = """
void Unseen(void*); void Touch(); void Take(uint32_t&); void Give(gert::TilingContext*); uint32_t* Find();
uint32_t shared = 4;
void FILL(Plan* plan, std::vector<int> all) { plan->tile = all[0]; }
struct Holder { Plan* plan; void Change(); uint32_t& Tile() { return plan->tile; } };
struct Restorer { Plan* plan; ~Restorer() { plan->tile = 9; } };
struct Other { uint32_t first, second, third; };
union Both { uint32_t a; uint32_t b; };
struct Bits { uint32_t low : 4; };
void Jumps(Plan* plan, int64_t n) { if (n) goto end; plan->tile = 9; end: return; }
void Recurse(Plan* plan, int64_t n) { if (n) Recurse(plan, n - 1); else plan->tile = 9; }
void Pick(Plan* plan, int16_t n) { plan->tile = 4; }
void Pick(Plan* plan, uint16_t n) { plan->tile = 9; }
uint32_t Count() { static uint32_t calls = 3; return ++calls; }
#ifdef WIDE
constexpr uint32_t SIZE = 9;
#define SET(p) p->tile = 9
#else
constexpr uint32_t SIZE = 4;
#define SET(p) p->tile = 4
#endif
#ifndef ROWS
#define ROWS 4
#endif
#define SUM 3 + 1
"""
CHANGES = {
    "the structure escapes": "Unseen(plan);",
    "it escaped earlier": "Unseen(plan); plan->tile = 4; Touch();",
    "it escapes late in a loop": "for (int i = 0; i < n; i++) { plan->tile = 4; Touch(); "
    "if (i) return 0; Unseen(plan); } plan->tile = 4;",
    "the field is passed by reference": "Take(plan->tile);",
    "its address is kept": "Unseen(&plan->tile); plan->tile = 4; *Find() = 9;",
    "the context escapes": "Give(context);",
    "the raw data escapes": "Unseen(context->GetRawTilingData()->GetData());",
    "an undeclared function": "Undeclared(plan);",
    "an object holds it": "Holder holder{plan}; holder.Change();",
    "a returned reference": "Holder holder{plan}; holder.Tile() = 9;",
    "a container holds it": "std::vector<Plan*> all; all.push_back(plan); all[0]->tile = 9;",
    "an array holds it": "Plan* all[] = {plan}; all[0]->tile = 9;",
    "a lambda escapes": "auto change = [&] { plan->tile = 9; }; Apply(change);",
    "one of two pointers": "Plan own; Plan* either = n ? plan : &own; either->tile = 9;",
    "one of two variables": "uint32_t own = 0; (n ? plan->tile : own) = 9;",
    "pointer arithmetic": "uint32_t* words = reinterpret_cast<uint32_t*>(plan); *(words + 2) = 9;",
    "another structure over it": "context->GetTilingData<Other>()->third = 9;",
    "a partial copy": "uint64_t zeros[2] = {}; memcpy_s(plan, 16, zeros, 12);",
    "a loop": "for (int64_t i = 0; i < n; i++) plan->tile += 5;",
    "a return in a later pass": "for (int64_t i = 0;; i++) { if (i == n) return 0; plan->tile = 9; } plan->tile = 4;",
    "a range over pointers": "for (Plan* each : {plan}) each->tile = 9;",
    "a destructor": "{ Restorer restorer{plan}; }",
    "a stream": "std::istringstream in(text); in >> plan->tile;",
    "a method named like a shape's": "Unknown other; other.GetShape(plan->tile);",
    "a function in capitals": "FILL(plan, {9});",
    "a reference into a container": "std::vector<int> v(1); int& e = v[0]; if (e != 4) return 1; "
    "v[0] = 9; plan->tile = e;",
    "comparisons that look like a template": "int a = 1; if (a < 0 || n > -1) plan->tile = 9;",
    "goto": "Jumps(plan, n);",
    "recursion": "Recurse(plan, n);",
    "an unclear overload": "Pick(plan, Undeclared());",
    "try": "try { plan->tile = 9; } catch (...) {}",
    "a declaration in a condition": "if (auto set = (plan->tile = 9)) {}",
    "a structured binding": "auto& [total, tile, limit] = *plan; tile = 9;",
    "a global": "shared = 4; Touch(); plan->tile = shared;",
    "a static local": "plan->tile = Count();",
    "a union": "Both both; both.a = 4; both.b = 9; plan->tile = both.a;",
    "a bit field": "Bits bits; bits.low = 25; plan->tile = bits.low;",
    "a constant that #if chooses": "plan->tile = SIZE;",
    "a macro that #if chooses": "SET(plan);",
    "a macro that a flag may replace": "plan->tile = ROWS;",
    "a macro without parentheses": "plan->tile = 2 * SUM + 2;",
    "an unseen macro may return": "plan->tile = 9; LEAVE_IF(n); plan->tile = 4;",
    "#if inside an expression": "plan->tile = 9\n#ifdef SMALL\n- 5\n#endif\n;",
    "a changed shape": "auto shape = context->GetInputShape(0)->GetStorageShape(); if (shape.GetDim(0) != 4) return 1; "
    "shape[0] = 9; plan->tile = shape.GetDim(0);",
    "reserved UB": "chip.ReserveLocalMemory(size); chip.GetCoreMemSize(CoreMemType::UB, ub); plan->tile = ub / 20000;",
}


def may_be_nine(tiling):
    if "tile" not in tiling.fields:
        return True
    numbers = range_of(tiling, tiling.fields["tile"]).value
    return numbers.low < 9 <= numbers.high


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_the_field_is_not_taken_for_unchanged(tmp_path, change):
    assert any(map(may_be_nine, tilings(tmp_path, library(f"plan->tile = 4;\n{change}", DECLARATIONS))))


def test_the_declarations_alone_change_nothing(tmp_path):
    (tiling,) = tilings(tmp_path, library("Touch(); plan->tile = 4; Touch();", DECLARATIONS))
    assert (tiling.fields["tile"].const, tiling.cores.const) == (4, 8)


def test_an_escaped_context_may_get_another_core_count(tmp_path):
    (tiling,) = tilings(tmp_path, library("Give(context);", DECLARATIONS))
    assert tiling.cores.const is None


def test_a_second_registration_is_another_tiling(tmp_path):
    files = library("plan->tile = 4;")
    files["op_host/other_tiling.cpp"] = library("plan->tile = 9;")["op_host/twice_tiling.cpp"]
    assert sorted(each.fields["tile"].const for each in tilings(tmp_path, files)) == [4, 9]
