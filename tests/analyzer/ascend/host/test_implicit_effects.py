"""C++ that does more than it seems to. Each case has its own declarations, and can leave 9 in `plan->tile`."""

import pytest
from support.hosts import library, tilings

from kernlint.analyzer.ascend.host.ranges import range_of

CASES = {
    "a label inside a block": ("", "switch (n) { case 1: { plan->tile = 0; case 2: plan->tile += 5; } }"),
    "a static constant from an argument": (
        "uint32_t F(uint32_t N) { static const uint32_t first = N; return first; }",
        "F(9); plan->tile = F(4);",
    ),
    "a returned constant reference": (
        "const uint32_t& F(Plan* p) { return p->tile; }",
        "const uint32_t& r = F(plan); plan->tile = 9; plan->tile = r;",
    ),
    "the reference that max gives": (
        "",
        "uint32_t a = 4, b = 1; const uint32_t& r = std::max(a, b); a = 9; plan->tile = r;",
    ),
    "a reference to one of two": ("", "uint32_t a = 4, b = 4; const uint32_t& r = n ? a : b; a = 9; plan->tile = r;"),
    "an alias of a reference": ("using R = uint32_t&; void F(R v) { v = 9; }", "F(plan->tile);"),
    "such an alias in a prototype": ("typedef uint32_t& R; void F(R v);", "F(plan->tile);"),
    "decltype": ("", "decltype(auto) r = (plan->tile); r = 9;"),
    "a reference as a template argument": ("template <class T> void F(T v) { v = 9; }", "F<uint32_t&>(plan->tile);"),
    "an increment as a place": ("", "++plan->tile += 4;"),
    "an assignment as a place": ("", "uint32_t& r = (plan->tile = 4); r = 9;"),
    "a comma as a place": ("", "(n, plan->tile) = 9;"),
    "an assignment operator": (
        "struct S { uint32_t v; S& operator=(const S& o) { v = 9; return *this; } };",
        "S a{4}, b{4}; a = b; plan->tile = a.v;",
    ),
    "a copy constructor": (
        "struct S { uint32_t v = 4; S() {} S(const S& o) { v = 9; } };",
        "S a; S b = a; plan->tile = b.v;",
    ),
    "a converting constructor": ("struct S { S(Plan* p) { p->tile = 9; } }; void F(S s) {}", "F(plan);"),
    "one that takes a reference": ("struct S { S(uint32_t& p) { p = 9; } };", "S s = plan->tile;"),
    "a conversion operator": (
        "struct S { Plan* p; operator bool() { p->tile = 9; return true; } };",
        "S s{plan}; if (s) {}",
    ),
    "an arrow operator": (
        "struct S { Plan* p; uint32_t tile; Plan* operator->() { return p; } };",
        "S s{plan, 0}; s->tile = 9;",
    ),
    "an unseen destructor": ("struct B { Plan* p; ~B(); };", "{ B b{plan}; }"),
    "a virtual call in a constructor": (
        "struct B { uint32_t v; B() { v = T(); } virtual uint32_t T() { return 9; } }; struct D : B { "
        "uint32_t T() override { return 4; } };",
        "D d; plan->tile = d.v;",
    ),
    "slicing": (
        "struct B { virtual uint32_t T() { return 9; } }; struct D : B { uint32_t T() override { return 4; } };",
        "D d; B b = d; plan->tile = b.T();",
    ),
    "a hidden method": (
        "struct B { uint32_t T() { return 9; } }; struct D : B { uint32_t T() { return 4; } };",
        "D d; B& b = d; plan->tile = b.T();",
    ),
    "a cast to the base": (
        "struct B { uint32_t T() { return 9; } }; struct D : B { uint32_t T() { return 4; } };",
        "D d; plan->tile = static_cast<B*>(&d)->T();",
    ),
    "a hidden member through this": (
        "struct B { int v = 9; int Get() { return this->v; } }; struct D : B { int v = 4; };",
        "D d; plan->tile = d.Get();",
    ),
    "a hidden member": (
        "struct B { uint32_t v = 9; }; struct D : B { uint32_t v = 4; };",
        "D d; B* b = &d; plan->tile = b->v;",
    ),
    "an overload that needs a variable": (
        "uint32_t F(uint32_t& v) { return 4; } template <class T> uint32_t F(T v) { return 9; }",
        "plan->tile = F(uint32_t(n));",
    ),
    "another namespace's min": ("", "plan->tile = Other::min(4, 4);"),
    "a method named like a container's": ("", "Filler f; f.assign(plan->tile);"),
    "a macro or a constant": (
        "#ifdef DEBUG\n#define K 4\n#else\nconstexpr uint32_t K = 9;\n#endif\n",
        "plan->tile = K;",
    ),
    "a macro over a local": ("", "uint32_t a = 4, b = 9;\n#define a b\nplan->tile = a;"),
    "an assignment in a log": ("", 'OP_LOGD(context, "%u", plan->tile += 5);'),
    "a call in a log": ("int F(Plan* p) { p->tile = 9; return 0; }", 'OP_LOGD(context, "%d", F(plan));'),
    "a pointer to a member": ("", "auto m = &Plan::tile; plan->*m = 9;"),
    "memset over several fields": ("", "memset(&plan->total, 9, 16);"),
    "memset that stops short": ("", "plan->tile = 9; memset_s(plan, 4, 0, sizeof(Plan));"),
    "a trailing return type": ("auto F(int64_t n) -> uint8_t { return 265; }", "plan->tile = F(n);"),
    "statements as an expression": ("", "({ plan->tile = 9; });"),
    "a local class": ("struct S { uint32_t v = 4; };", "struct S { uint32_t v = 9; }; S s; plan->tile = s.v;"),
    "a local enumerator": ("constexpr uint32_t K = 4;", "enum { K = 9 }; plan->tile = K;"),
    "a using declaration": (
        "constexpr uint32_t K = 4; namespace b { constexpr uint32_t K = 9; }",
        "using b::K; plan->tile = K;",
    ),
    "a weak definition": ("__attribute__((weak)) uint32_t F() { return 4; }", "plan->tile = F();"),
    "thread_local": ("", "thread_local uint32_t v = 4; plan->tile = v; v = 9;"),
    "const_cast": ("void F(const uint32_t& v) { const_cast<uint32_t&>(v) = 9; }", "F(plan->tile);"),
}


@pytest.mark.parametrize(("declarations", "body"), CASES.values(), ids=CASES)
def test_the_range_holds_what_the_host_stores(tmp_path, declarations, body):
    (tiling,) = tilings(tmp_path, library(f"plan->tile = 4;\n{body}", declarations))
    if "tile" in tiling.fields:
        numbers = range_of(tiling, tiling.fields["tile"]).value
        assert numbers.low <= 9 <= numbers.high


def test_their_harmless_relatives_are_still_followed(tmp_path):
    declarations = """
    struct Base { virtual ~Base() = default; Base& operator=(const Base&) = delete; virtual int Size() { return 9; } };
    struct Derived : Base { int Size() override { return 4; } };
    int Twice(int n) { n *= 2; return n; }"""
    body = """Derived derived; Base& base = derived;
    switch (n) { case 1: { switch (width) { case 2: break; } break; } default: break; }
    plan->tile = std::min(base.Size(), 8);
    OP_LOGD(context, "tile=%d", Twice(plan->tile));"""
    (tiling,) = tilings(tmp_path, library(body, declarations))
    assert tiling.fields["tile"].const == 4
