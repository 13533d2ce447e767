"""Cross-compiles reductions before and after the fix, and runs both under qemu: `pytest -m qemu tests/riscv_qemu`.

qemu does not hang, so this checks the values and the opcodes, not that the hang is gone.
"""

import os
import re
import shutil
import subprocess
from fractions import Fraction
from itertools import product
from pathlib import Path

import pytest
from support.command import FIXTURES, findings, kernlint

from kernlint.analyzer.riscv.opcodes import BY_MNEMONIC

pytestmark = pytest.mark.qemu

CLANG = os.environ.get("RISCV_CLANG", "clang-19")
REDUCTION = re.compile(r"\bvfw?red\w+\.vs")
SCALARS = {16: "_Float16", 32: "float", 64: "double"}

PRELUDE = """\
// kernlint: target=saturn-opu
#include <riscv_vector.h>
#include <stdio.h>

static const unsigned char bits[64] = {0xb5, 0x6e, 0x01, 0xf0, 0x9b, 0x00, 0xff, 0x37, 0x52, 0xc4};
static const size_t lengths[] = {1, 2, 3, 7, 16, 33, 1000};

/* Inexact values, so that a sum in another order shows. */
static double input(int i) { return (i * 37 % 101 - 60) / 7.0; }
"""
CASE = """
static void case_{number}(size_t vl)
{{
    {lane} x[256];
    {total} out[64];
    for (int i = 0; i < 256; i++) x[i] = ({lane})input(i + (int)vl);
    vfloat{width}{group}_t vector = __riscv_vle{width}_v_f{width}{group}(x, vl);
    vfloat{wide}m1_t start = __riscv_vfmv_v_f_f{wide}m1(-2.5, 64), tail = __riscv_vfmv_v_f_f{wide}m1(42, 64);
    vbool{ratio}_t mask = __riscv_vlm_v_b{ratio}(bits, vl);
    __riscv_vse{wide}_v_f{wide}m1(out, {name}({arguments}, vl), 2);
    printf("{number} %zu %a %a\\n", vl, (double)out[0], {second});
}}
"""


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return done.stdout


def compile_for_riscv(*arguments):
    for tool in (CLANG, "qemu-riscv64"):
        assert shutil.which(tool), f"`{tool}` is missing; see docs/saturn.md"
    return run(CLANG, "--target=riscv64-linux-gnu", "-march=rv64gcv_zvfh", *arguments)


def results(program, vlen):
    return run("qemu-riscv64", "-cpu", f"rv64,v=true,Zfh=true,vlen={vlen},vext_spec=v1.0", program).splitlines()


def build(source, *flags):
    program = source.with_suffix("")
    compile_for_riscv("-static", "-fuse-ld=lld", *flags, source, "-o", program)
    return program


def every_form():
    """Each opcode with each policy, over element widths and register groups; a third are overloaded calls."""
    stems = ("vfredusum", "vfredosum", "vfredmax", "vfredmin", "vfwredusum", "vfwredosum")
    types = ((32, "m1"), (32, "mf2"), (32, "m8"), (16, "m2"), (64, "m4"))
    cases = []
    for stem, policy, (width, group) in product(stems, ("", "_m", "_tu", "_tum"), types):
        wide = width * 2 if stem.startswith("vfw") else width
        if wide > 64:
            continue
        explicit = f"__riscv_{stem}_vs_f{width}{group}_f{wide}m1{policy}"
        overloaded = f"__riscv_{stem}{policy.removesuffix('_m')}"
        cases.append(
            CASE.format(
                number=len(cases),
                lane=SCALARS[width],
                total=SCALARS[wide],
                width=width,
                wide=wide,
                group=group,
                ratio=width / Fraction(group.replace("mf", "1/").removeprefix("m")),
                name=explicit if len(cases) % 3 else overloaded,
                arguments="mask, " * policy.endswith("m") + "tail, " * ("tu" in policy) + "vector, start",
                second="(double)out[1]" if "tu" in policy else "0.0",
            )
        )
    calls = "".join(f"        case_{number}(lengths[i]);\n" for number in range(len(cases)))
    return f"{PRELUDE}{''.join(cases)}\nint main(void)\n{{\n    for (int i = 0; i < 7; i++) {{\n{calls}    }}\n}}\n"


def fixed_copy(source):
    copy = Path(shutil.copy(source, source.with_stem("after")))
    done = kernlint(copy, "--fix", "--unsafe-fixes", "--no-cache", "--isolated")
    assert done.returncode == 0, done.stdout + done.stderr
    return copy


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    before = tmp_path_factory.mktemp("forms") / "before.c"
    before.write_text(every_form())
    return before, fixed_copy(before)


def test_every_form_gives_the_same_values(sources):
    before, after = (build(source, "-O1") for source in sources)
    for vlen in (128, 512):
        expected = results(before, vlen)
        assert len(expected) == 112 * 7
        assert len({line.split()[2] for line in expected}) > 100
        # qemu adds in lane order for unordered sums too, so the two agree bit for bit.
        assert results(after, vlen) == expected


def test_fast_math_does_not_bring_a_reduction_back(sources):
    before, after = (compile_for_riscv("-O2", "-ffast-math", "-S", source, "-o", "-") for source in sources)
    assert len(set(REDUCTION.findall(before))) == 6
    assert not REDUCTION.findall(after)


def test_the_helpers_are_also_cpp(sources):
    compile_for_riscv("-x", "c++", "-Wall", "-Wno-unused-variable", "-Werror", "-fsyntax-only", sources[1])


def test_strip_mined_sum(tmp_path):
    source = tmp_path / "sums.c"
    main = 'int main(void) { float x[99]; for (int i = 0; i < 99; i++) x[i] = i; printf("%g", total(x, 99)); }\n'
    source.write_text(f"{(FIXTURES / 'cases/hazards/rvv_sums.c').read_text()}#include <stdio.h>\n{main}")
    assert results(build(fixed_copy(source), "-O2", "-ffast-math"), 128) == ["4851"]


def test_encodings_agree_with_the_assembler(tmp_path):
    operands = {"vs": "v8, v2, v3", "vi": "v8, v2, 3", "vf": "v8, v2, fa0", "v": "v8, v2"}
    named, raw = tmp_path / "named.s", tmp_path / "raw.s"
    named.write_text("".join(f"{name} {operands[name.partition('.')[2]]}\n" for name in BY_MNEMONIC))
    compile_for_riscv("-c", named, "-o", tmp_path / "named.o")
    # The text section follows the 64-byte ELF header.
    text = (tmp_path / "named.o").read_bytes()[64 : 64 + 4 * len(BY_MNEMONIC)]
    raw.write_text("".join(f".word {int.from_bytes(text[i : i + 4], 'little'):#x}\n" for i in range(0, len(text), 4)))
    found = findings(raw, "--target=saturn-opu", "--select=rvv-float-reduction,rvv-suspect-opcode", "--no-cache")
    assert [entry["message"].split("`")[3] for entry in found] == [opcode.mnemonic for opcode in BY_MNEMONIC.values()]
