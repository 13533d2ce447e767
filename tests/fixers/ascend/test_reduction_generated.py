"""Generated reductions are rewritten, then compared with their originals on shapes that no verifier ran."""

import random

from support.reductions import HEAD, RULES, Reduction, rewrites, unit_of

import kernlint
from kernlint.analyzer.ascend.analyses.accumulators import serial_chains
from kernlint.analyzer.ascend.analyses.vector_loops import obstacles
from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.launches.model import Launch, Origin
from kernlint.simulator.run import run_launch
from kernlint.simulator.settings import RunSettings
from kernlint.verifier.program.dialect import violations

# The data are small integers, so every order of a sum gives the same bits.
DRIVER = """
#include "acl/acl.h"
constexpr uint32_t SOURCE = 160 * 1024, RESULT = 40 * 1024;

template <typename T, typename R>
using Version = void (*)(T*, R*, uint16_t, uint32_t, uint32_t, uint16_t);

template <typename T, typename R>
__global__ __aicore__ void Run(Version<T, R> version, GM_ADDR x, GM_ADDR y, uint16_t rows, uint32_t cols)
{
    TPipe pipe;
    TBuf<TPosition::VECCALC> in, out;
    pipe.InitBuffer(in, SOURCE);
    pipe.InitBuffer(out, RESULT);
    const uint32_t lanes = 256 / sizeof(R), pitch = (cols + 15) / 16 * 16;
    GlobalTensor<T> xGm;
    GlobalTensor<R> yGm;
    xGm.SetGlobalBuffer((T*)x);
    yGm.SetGlobalBuffer((R*)y);
    DataCopy(in.Get<T>(), xGm, rows * pitch + 256);
    DataCopy(out.Get<R>(), yGm, RESULT / sizeof(R));
    PipeBarrier<PIPE_ALL>();
    version((T*)in.Get<T>().GetPhyAddr(), (R*)out.Get<R>().GetPhyAddr(), rows, cols, pitch, (cols + lanes - 1) / lanes);
    PipeBarrier<PIPE_ALL>();
    DataCopy(yGm, out.Get<R>(), RESULT / sizeof(R));
}

template <typename T>
const std::vector<T>& Numbers()
{
    static std::vector<T> numbers;
    static uint32_t state = 7;
    while (numbers.size() < SOURCE / sizeof(T)) {
        state = state * 1664525 + 1013904223;
        numbers.push_back(static_cast<T>(static_cast<float>(int(state >> 20) % 401 - 200)));
    }
    return numbers;
}

template <typename T, typename R>
void Compare(int number, std::vector<Version<T, R>> versions)
{
    uint8_t *x, *y;
    aclrtMalloc((void**)&x, SOURCE, ACL_MEM_MALLOC_HUGE_FIRST);
    aclrtMalloc((void**)&y, RESULT, ACL_MEM_MALLOC_HUGE_FIRST);
    aclrtMemcpy(x, SOURCE, Numbers<T>().data(), SOURCE, ACL_MEMCPY_HOST_TO_DEVICE);
    for (auto [rows, cols] : std::vector<std::pair<int, int>>{SHAPES}) {
        std::string expected, got(RESULT, 0);
        for (size_t index = 0; index < versions.size(); index++) {
            aclrtMemcpy(y, RESULT, Numbers<R>().data(), RESULT, ACL_MEMCPY_HOST_TO_DEVICE);
            Run<T, R><<<1, nullptr, nullptr>>>(versions[index], x, y, rows, cols);
            aclrtMemcpy(got.data(), RESULT, y, RESULT, ACL_MEMCPY_DEVICE_TO_HOST);
            if (index == 0) expected = got;
            else std::printf("%s %d %zu %d %d\\n", got == expected ? "same" : "DIFFERENT", number, index, rows, cols);
        }
    }
}
"""
# Neither 10, 13, 19, 22 nor 41 rows nor these widths are in the harness's sweep.
SHAPES = [
    (0, 70),
    (3, 0),
    (1, 1),
    (10, 193),
    (13, 256),
    (22, 385),
    (19, 601),
    (41, 130),
    (2, 1153),
    (3, 2431),
    (2, 2304),
]

RARER = [
    Reduction(direction="rows", commit="Move"),
    Reduction(start="3", commit="Select"),
    Reduction("Max", direction="rows", swapped=True, commit="Select"),
    Reduction("Min", start="loaded", helper="update", first_row=1, commit="Move"),
    Reduction("Max", addressing="byte-register"),
    Reduction(direction="rows", addressing="header"),
    Reduction(direction="rows", addressing="moving", start="3", skips_rows=True),
    Reduction(direction="zeroed-terms", addressing="register", own_chunk_count=False, skips_rows=True),
]


def differences(folder, families):
    """`families` pairs each kernel with its rewritten texts."""
    parts, calls = [HEAD], []
    for number, (kernel, texts) in enumerate(families):
        names = [f"k{number}_{index}" for index in range(len(texts) + 1)]
        for name, text in zip(names, [kernel.text, *texts], strict=True):
            parts.append(f"namespace {name} {{\n{text.removeprefix(HEAD)}}}\n")
        listed = ", ".join(f"{name}::Collapse" for name in names)
        calls.append(f"Compare<{kernel.stored}, {kernel.result}>({number}, {{{listed}}});")
    driver = DRIVER.replace("SHAPES", ", ".join(f"{{{rows}, {cols}}}" for rows, cols in SHAPES))
    path = folder / "all.asc"
    path.write_text("".join([*parts, driver, "int main() {\n", *calls, "}\n"]))
    run = run_launch(Launch("all", Origin.MAIN, path), Project(folder), Options(), RunSettings(timed=False))
    assert run.clean, (run.reason, run.faults, run.stderr[:3000])
    lines = run.stdout.splitlines()
    assert len(lines) == len(SHAPES) * sum(len(texts) for _, texts in families)
    return [(families[int(line.split()[1])][0], line) for line in lines if not line.startswith("same")]


def test_every_candidate_is_right_stays_a_hardware_loop_and_is_not_reported_again(tmp_path):
    draw = random.Random(4)
    families = []
    for kernel in (*(Reduction.draw(draw) for _ in range(24)), *RARER):
        texts = rewrites(unit_of(tmp_path, HEAD + kernel.text))
        assert len(texts) >= 2, kernel
        for text in texts.values():
            unit = unit_of(tmp_path, text)
            assert "// one term a pass" in text
            assert not serial_chains(unit), text
            assert not violations(unit.project, unit.source.path), text
            found = [each for traced in unit.kernels for loop in traced.loops for each in obstacles(loop)]
            assert len(found) == kernel.skips_rows, text
        families.append((kernel, list(texts.values())))
    assert differences(tmp_path, families) == []


def test_what_fix_writes_is_right_on_other_shapes(tmp_path):
    draw = random.Random(11)
    families = []
    for number, kernel in enumerate([Reduction(operation="MulAddDst"), *(Reduction.draw(draw) for _ in range(5))]):
        path = tmp_path / f"kernel{number}.h"
        path.write_text(HEAD + kernel.text)
        result = kernlint.fix(path, select=RULES, isolated=True)
        verdicts = [fix.evidence.verdict for fix in result.fixes]
        assert verdicts == ["verified"], (kernel, result.fixes[0].evidence)
        families += ((kernel, [text.decode()]) for text in result.contents.values())
    assert differences(tmp_path, families) == []
