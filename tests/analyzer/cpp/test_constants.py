import random
import subprocess

from support.ascend import probes, trace, unit_of

from kernlint.analyzer.options import Options

TYPES = ["int", "unsigned", "int64_t", "uint64_t", "uint16_t", "int8_t", "size_t", "bool"]
LITERALS = ["0", "1", "3", "-7", "32", "255", "010", "0x7fffffff", "0xffffffff", "4'096u", "5ull", "3000000000", "9L"]


def expression(chance, depth):
    if depth == 0:
        return chance.choice([*LITERALS, "sizeof(uint16_t)", "true"])
    a, b, c = (expression(chance, chance.randrange(depth)) for _ in range(3))
    return chance.choice(
        [
            f"({a} {chance.choice(['+', '-', '*', '&', '|', '^', '<=', '>=', '==', '&&', '||'])} {b})",
            f"({a} {chance.choice('+-*')} {b})",
            f"({a} {chance.choice('/%')} {chance.choice(['3', '-5', '32u', '7LL'])})",
            f"({a} {chance.choice(['<<', '>>'])} {chance.randrange(20)})",
            f"({chance.choice('-~!+')} {a})",
            f"({a} ? {b} : {c})",
            f"static_cast<{chance.choice(TYPES)}>({a})",
            f"(({chance.choice(TYPES)}){a})",
        ]
    )


def test_constants_fold_as_the_compiler_does(tmp_path):
    chance = random.Random(3)
    body = "\n".join(f"Probe((int64_t)({expression(chance, 4)}));" for _ in range(600))
    program = tmp_path / "host.cpp"
    program.write_text(
        '#include <cstdint>\n#include <cstdio>\nvoid Probe(long long v) { printf("%lld\\n", v); }\n'
        f"int main() {{\n{body}\n}}"
    )
    subprocess.run(["c++", "-std=c++20", "-w", "-fwrapv", program, "-o", tmp_path / "host"], check=True)
    expected = subprocess.run([tmp_path / "host"], capture_output=True, text=True, check=True).stdout.split()
    folded = [str(value.const) for value in probes(trace(tmp_path, body))]
    assert list(zip(body.splitlines(), folded, strict=True)) == list(zip(body.splitlines(), expected, strict=True))


def test_constants_come_through_headers_scopes_macros_and_templates(tmp_path):
    header = """
        #define TWICE(x) ((x) * 2)
        namespace one { constexpr int COUNT = 1; }
        namespace two { constexpr int COUNT = 2; enum class Mode { A = 5, B }; }
        template <typename T, int N = 3> struct Traits { static constexpr int BYTES = N * sizeof(T); };
    """
    body = "Probe(COUNT); Probe(one::COUNT); Probe(TWICE(COUNT + 1)); Probe(Mode::B); Probe(Traits<half>::BYTES);"
    kernel = trace(tmp_path, body, '#include "sizes.h"\nusing namespace two;', {"elsewhere/sizes.h": header})
    assert [value.const for value in probes(kernel)] == [2, 1, 6, 6, 6]


def test_a_constant_that_depends_on_the_build_is_unknown(tmp_path):
    before = """
        #if FAST
        constexpr int COUNT = 2;
        #else
        constexpr int COUNT = 1;
        #endif
        #ifndef DEPTH
        #define DEPTH 1
        #endif
    """
    assert [value.const for value in probes(trace(tmp_path, "Probe(COUNT); Probe(DEPTH);", before))] == [None, None]


def test_a_configured_define_settles_it(tmp_path):
    text = "#ifndef DEPTH\n#define DEPTH 1\n#endif\n__aicore__ void f() { Probe(DEPTH); Probe(sizeof(DTYPE_X)); }"
    (kernel,) = unit_of(tmp_path, text, options=Options(defines={"DEPTH": "4", "DTYPE_X": "half"})).kernels
    assert [value.const for value in probes(kernel)] == [4, 2]


def test_macros_that_double_at_each_level_end(tmp_path):
    before = "#define M0 n\n" + "".join(f"#define M{n + 1} (M{n} + M{n})\n" for n in range(60))
    assert probes(trace(tmp_path, "Probe(M60);", before))[0].is_opaque


def test_cycles_of_includes_macros_constants_and_types_end(tmp_path):
    header = '#include "a.h"\n#define A B\n#define B A\n#define F(x) F(x)\n'
    header += "constexpr int C = D, D = C;\nusing P = Q; using Q = P;"
    before = '#include "a.h"\nstruct S : S { S inner; };'
    others = {"a.h": '#include "b.h"', "b.h": header}
    kernel = trace(tmp_path, "P p; S s; Probe(A); Probe(F(1)); Probe(C);", before, others)
    assert [value.const for value in probes(kernel)] == [None] * 3
