import random
import re
from pathlib import Path

import pytest
from support.command import FIXTURES

from kernlint.analyzer.cpp.declarations import Outline
from kernlint.analyzer.cpp.directives import lex
from kernlint.analyzer.cpp.masking import mask_dialect, mask_macro_arguments, mask_macros
from kernlint.analyzer.cpp.parsing import ParsedFile
from kernlint.analyzer.source import Source

PIECES = [
    *b"__aicore__ __gm__ __attribute__(( __VEC_SCOPE__ <<< >>> [aicore] LAUNCH_BOUND( alignas(".split(),
    *b"->* template using".split(),
    *b"( ) { } , ; = < > ' \" \\ /* */ // R\"x( )x\" 1'000 if IS_AIV KEY_IS(1) struct class void x ={} else".split(),
    *(b"\n#if 0\n", b"\n#if A\n", b"\n#else\n", b"\n#elif B\n", b"\n#endif\n", b"\n#define M(a) \\\n", b'\n#include "'),
    *(b" ", b" ", b" ", b"\t", b"\n", b"\r\n", b"\r", b"\xef\xbb\xbf", "中文😀".encode(), b"\xd6\xd0"),
]  # fmt: skip


def line_ends(data):
    return [match.start() for match in re.finditer(rb"[\r\n]", data)]


def parse(text):
    return ParsedFile(Source(Path("kernel.h"), text.encode()))


def test_masking_keeps_length_and_lines():
    chance = random.Random(1)
    for _ in range(4000):
        data = b"".join(chance.choices(PIECES, k=chance.randint(1, 30)))
        masked = mask_macro_arguments(mask_macros(mask_dialect(lex(data).code)), lambda start, end: True)
        assert (len(masked), line_ends(masked)) == (len(data), line_ends(data)), data


def test_a_damaged_kernel_is_outlined_without_a_crash():
    chance = random.Random(2)
    original = (FIXTURES / "cases/fixes/scale.asc").read_bytes()
    survivors = 0
    for _ in range(150):
        start = chance.randrange(len(original))
        data = original[:start] + chance.choice(PIECES) + original[start + chance.randrange(40) :]
        functions = Outline(ParsedFile(Source(Path("kernel.asc"), data))).functions
        survivors += sum(len(function.body.block.statements) > 0 for function in functions if not function.has_error)
    assert survivors > 150 * 3


@pytest.mark.parametrize(
    "text",
    [
        "void f() { if ASCEND_IS_AIV { g(); } if TILING_KEY_IS(1) { g(); } }",
        "void f() { if ASCEND_IS_AIV\n{ g(); } }",
        "void f() { Kernel<<<1, nullptr, stream>>>(x); }",
        "void f() { queue.template EnQue(x); g(a, ); }",
        "__simt_vf__ LAUNCH_BOUND(512) inline void f(__gm__ int* __restrict x) {}",
        "using A = DTYPE_OF(T, 0);\nvoid f(Shape shape = {}) {}",
        "KERNEL_API void f() {}",
        "device_fn void f() {}",
        "TEMPLATE_HEADER\nclass K { FORCE_INLINE uint32_t f() { return 1; } };",
        "void f() {\n    DECLARE(unsigned int, <4>)\n    g();\n}",
        "#if A\nvoid f(int a) {\n#else\nvoid f() {\n#endif\n}",
        "#if 0\nnot C++ at all\n#endif\nvoid f() { g(\"// no comment\", '\"', 1'000); }",
        '\ufeffvoid f() { g(R"(raw " /* )"); }',
    ],
)
def test_the_dialect_parses(text):
    file = parse(text)
    assert not file.root.has_error
    assert [function.name for function in Outline(file).functions] == ["f"]


def test_an_arm_that_cannot_be_parsed_beside_its_sibling_is_known_to_be_hidden():
    text = "void f() { g(\n#if A\n1\n#else\n2\n#endif\n); }\nvoid h() {}"
    file = parse(text)
    assert file.hides_code_in(0, text.index("void h"))
    assert not file.hides_code_in(text.index("void h"), len(text))


def test_a_half_typed_statement_hides_only_its_own_function():
    statement = b"int extra = (1 + 2) * 3;"
    for length in range(len(b"int e"), len(statement)):
        text = b"""struct Rows {
            void Before() { Use("}"); }
            void Edited(int n) {
                for (int i = 0; i < n; i++) {
                    %b
                    for (int j = 0; j < n; j++) { Use(i, j); }
                }
            }
            void After() const { Use(1); }
        };
        void Last() { Use(2); }"""
        outline = Outline(ParsedFile(Source(Path("k.cpp"), text % statement[:length])))
        found = [(each.namespace, each.name, each.has_error) for each in outline.functions]
        methods = [(("Rows",), name, name == "Edited") for name in ("Before", "Edited", "After")]
        assert found == [*methods, ((), "Last", False)], statement[:length]
