"""Which arguments of a kernel its launches may give one buffer."""

import pytest
from support.hosts import generated, written

from kernlint.analyzer.ascend.ir.translation_unit import TranslationUnit
from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.launches.aliasing import sharing_of

KERNEL = """__global__ __aicore__ void K(GM_ADDR x, GM_ADDR y, uint32_t n) {}
uint8_t* Fresh(size_t n) { void* p = nullptr; aclrtMalloc(&p, n, 0); return (uint8_t*)p; }
uint8_t* Either(bool first, uint8_t* a, uint8_t* b) { return first ? a : b; }
struct Buffer { Buffer(size_t n) { aclrtMalloc(&p, n, 0); } uint8_t* get(); void* p; };
"""
APART, SAME, SHIFTED = (set(), set()), ({(0, 1)}, set()), ({(0, 1)}, {(0, 1)})
TWO = "uint8_t *x = Fresh(8), *y = Fresh(8);"
HOSTS = {
    "two helpers' results": (f"{TWO} K<<<1>>>(x, y, 1);", APART),
    "two allocations": ("void *x, *y; aclrtMalloc(&x, 8, 0); aclrtMalloc((void**)&y, 8, 0); K<<<1>>>(x, y, 1);", APART),
    "two objects": ("Buffer x(8), y(8); K<<<1>>>(x.get(), y.get(), 1);", APART),
    "the launch macro": (f"{TWO} ACLRT_LAUNCH_KERNEL(K)(1, stream, x, y, 1);", APART),
    "one twice": (f"{TWO} K<<<1>>>(x, x, 1);", SAME),
    "a later launch": (f"{TWO} K<<<1>>>(x, y, 1); K<<<1>>>(y, y, 1);", SAME),
    "an assignment": (f"{TWO} if (argc > 1) y = x; K<<<1>>>(x, y, 1);", SAME),
    "a choice": (f"{TWO} K<<<1>>>(x, argc > 1 ? x : y, 1);", SAME),
    "an unknown source": (f"{TWO} K<<<1>>>(x, elsewhere::Get(), 1);", SHIFTED),
    "a helper's choice": (f"{TWO} K<<<1>>>(x, Either(argc > 1, x, y), 1);", SAME),
    "two views": (f"{TWO} uint8_t* later = x + 64; K<<<1>>>(x, later, 1);", SHIFTED),
    "an element's address": (f"{TWO} K<<<1>>>(&y[argc], y, 1);", SHIFTED),
    "no launch": ("", SAME),
}


def sharing(path, root):
    project = Project(root)
    unit = TranslationUnit(project.source(path), project, Options())
    return tuple(sharing_of(next(each for each in unit.functions if "__global__" in each.head_words), unit))


@pytest.mark.parametrize(("body", "expected"), HOSTS.values(), ids=HOSTS)
def test_main_shows_it(body, expected, tmp_path):
    (tmp_path / "k.asc").write_text(f"{KERNEL}int main(int argc, char**) {{ {body} }}")
    assert sharing(tmp_path / "k.asc", tmp_path) == expected


@pytest.mark.parametrize(("second", "expected"), [("y", APART), ("x", SAME)])
def test_a_wrapper_is_followed_to_its_caller_in_another_file(second, expected, tmp_path):
    (tmp_path / "k.cpp").write_text(KERNEL + "void Start(uint8_t* x, uint8_t* y) { K<<<1>>>(x, y, 1); }")
    allocations = "void *x, *y; aclrtMalloc(&x, 8, 0); aclrtMalloc(&y, 8, 0);"
    (tmp_path / "main.cpp").write_text(f"int main() {{ {allocations} Start(x, {second}); }}")
    assert sharing(tmp_path / "k.cpp", tmp_path) == expected


@pytest.mark.parametrize(("output", "expected"), [("y", APART), ("x", SAME)])
def test_an_operator_is_in_place_if_its_definition_says_so(output, expected, tmp_path):
    files = {name: text.replace('Output("y")', f'Output("{output}")') for name, text in generated("").items()}
    assert sharing(written(tmp_path, files) / "op_kernel/twice.cpp", tmp_path) == expected
