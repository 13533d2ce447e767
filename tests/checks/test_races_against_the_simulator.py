"""`missing-pipe-sync` and the simulator's race check judge the same generated kernels."""

import random
from bisect import bisect_right

from support.simulating import simulate

from kernlint.analyzer.ascend import analyze
from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.analyzer.targets import ASCEND950
from kernlint.checks.registry import all_rules
from kernlint.simulator.results import FaultKind, Status

KERNELS = 150
PIPES = ("MTE2", "V", "MTE3")

HEAD = """#include "acl/acl.h"
#include "kernel_operator.h"
using namespace AscendC;
template <HardEvent EVENT> __aicore__ inline void Order() { SetFlag<EVENT>(EVENT_ID7); WaitFlag<EVENT>(EVENT_ID7); }
"""
SET_UP = """TPipe pipe; TBuf<TPosition::VECCALC> first, second;
TQue<TPosition::VECIN, 1> in; TQue<TPosition::VECOUT, 1> out;
pipe.InitBuffer(first, 256); pipe.InitBuffer(second, 256); pipe.InitBuffer(in, {}, 256); pipe.InitBuffer(out, {}, 256);
GlobalTensor<float> x, y; x.SetGlobalBuffer((__gm__ float*)from); y.SetGlobalBuffer((__gm__ float*)to);
LocalTensor<float> a = first.Get<float>(), b = second.Get<float>();
Duplicate(a, 1.0f, 64); Duplicate(b, 2.0f, 64); PipeBarrier<PIPE_ALL>();"""


def step(chance, slot):
    """A piece of work, with the pipe on which it uses `a` or `b`. Stores never meet in GM."""
    buffer, other = chance.choice("ab"), chance.choice("ab")
    place = f"[(i * 8 + {slot}) * 64]"
    through_in = f"auto t = in.AllocTensor<float>(); DataCopy(t, x{place}, 64); in.EnQue(t); t = in.DeQue<float>();"
    through_out = f"out.EnQue(t); t = out.DeQue<float>(); DataCopy(y{place}, t, 64); out.FreeTensor(t);"
    return chance.choice(
        [
            ("MTE2", f"DataCopy({buffer}, x{place}, 64);"),
            ("MTE3", f"DataCopy(y{place}, {buffer}, 64);"),
            ("V", f"Adds({buffer}, {other}, 1.0f, 64);"),
            ("V", f"{{ {through_in} Adds({buffer}, t, 1.0f, 64); in.FreeTensor(t); }}"),
            ("V", f"{{ auto t = out.AllocTensor<float>(); Adds(t, {buffer}, 1.0f, 64); {through_out} }}"),
        ]
    )


def ordering(chance, source, destination):
    """Mostly the right one, else a wrong one or none."""
    if chance.random() < 0.45:
        source, destination = chance.choice(PIPES), chance.choice(PIPES)
    if source == destination:
        return f"PipeBarrier<PIPE_{source}>();"
    return chance.choice([f"Order<HardEvent::{source}_{destination}>();"] * 5 + ["PipeBarrier<PIPE_ALL>();"])


def kernel(chance, name):
    steps = [step(chance, slot) for slot in range(chance.randint(2, 5))]
    body = []
    for (pipe, work), (following, _) in zip(steps, [*steps[1:], steps[0]], strict=True):
        body += (work, ordering(chance, pipe, following))
    around = chance.choice(["for (uint32_t i = 0; i < passes; i++) {", "{ const uint32_t i = 0;"])
    head = f"__global__ __aicore__ __vector__ void {name}(GM_ADDR from, GM_ADDR to, uint32_t passes) {{"
    return [head, *SET_UP.format(chance.randint(1, 2), chance.randint(1, 2)).splitlines(), around, *body, "}}"]


def program(seed):
    """Its text, and the line on which each kernel starts."""
    chance, lines, starts = random.Random(seed), HEAD.splitlines(), []
    for number in range(KERNELS):
        starts.append(len(lines) + 1)
        lines += kernel(chance, f"Kernel{number}")
    lines.append("int main() { static float ones[4096]; void *x, *y;")
    lines += (f"aclrtMalloc(&{name}, sizeof ones, ACL_MEM_MALLOC_HUGE_FIRST);" for name in "xy")
    lines.append("aclrtMemcpy(x, sizeof ones, ones, sizeof ones, ACL_MEMCPY_HOST_TO_DEVICE);")
    lines += (f"Kernel{number}<<<1, nullptr, nullptr>>>((uint8_t*)x, (uint8_t*)y, 4);" for number in range(KERNELS))
    return "\n".join([*lines, "}"]), starts


def test_the_rule_reports_only_real_races_and_misses_only_the_stated_kinds(tmp_path):
    text, starts = program(seed=7)
    path = tmp_path / "races.asc"
    path.write_text(text)
    project, options = Project(tmp_path), Options(target=ASCEND950)

    run = simulate(path, options, timed=False)
    findings = all_rules()["missing-pipe-sync"].check(analyze(project.source(path), project, options))

    assert run.status is Status.OK, run.reason
    assert {fault.kind for fault in run.faults} == {FaultKind.RACE}
    simulated = {bisect_right(starts, fault.line) - 1 for fault in run.faults}
    reported = {bisect_right(starts, finding.span.line) - 1 for finding in findings}
    assert KERNELS // 5 < len(simulated) < KERNELS * 4 // 5
    assert reported <= simulated
    assert len(reported) >= 0.9 * len(simulated)
    lines, ends = text.splitlines(), [*starts[1:], None]
    for number in simulated - reported:
        # The rule's page names what it leaves out.
        code = "\n".join(lines[starts[number] - 1 : ends[number] and ends[number] - 1])
        messages = [fault.message for fault in run.faults if bisect_right(starts, fault.line) - 1 == number]
        is_on_one_pipe = "for (" in code and all("no PipeBarrier" in message for message in messages)
        assert is_on_one_pipe or ", 2, 256)" in code, (code, messages)
