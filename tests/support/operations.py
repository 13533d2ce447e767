"""Runs many small uses of the Ascend C API in one simulated program, to compare each with numpy."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.launches.model import Launch, Origin
from kernlint.simulator.results import Status
from kernlint.simulator.run import run_launch
from kernlint.simulator.settings import RunSettings

SLOT = 2048
UNTOUCHED = 0x5A

_CPP_TYPES = {"float16": "half", "float32": "float"}
_PROGRAM = """
#include "tikicpulib.h"
using namespace AscendC;
using Bytes = LocalTensor<uint8_t>;
constexpr uint32_t SLOT = %(slot)d;
%(cases)s
void (*const CASES[])(Bytes*) = {%(names)s};

void Kernel(uint8_t* data, uint8_t* result, int index)
{
    TPipe pipe;
    TBuf<TPosition::VECCALC> buffers[5];
    Bytes slots[5];
    GlobalTensor<uint8_t> in, out;
    in.SetGlobalBuffer(data);
    out.SetGlobalBuffer(result);
    for (int i = 0; i < 5; i++) {
        pipe.InitBuffer(buffers[i], SLOT);
        slots[i] = buffers[i].Get<uint8_t>();
        if (i < 4) DataCopy(slots[i], in[i * SLOT], SLOT);
    }
    PipeBarrier<PIPE_ALL>();
    CASES[index](slots);
    SetMaskNorm();
    PipeBarrier<PIPE_ALL>();
    DataCopy(out, slots[0], SLOT, {"results", index + 1u});  // a line reports each kind of fault only once
}

int main()
{
    FILE* inputs = fopen("inputs.bin", "rb");
    for (int index = 0; index < %(count)d; index++) {
        auto* data = static_cast<uint8_t*>(GmAlloc(4 * SLOT));
        auto* result = static_cast<uint8_t*>(GmAlloc(SLOT));
        uint8_t read[4 * SLOT];
        if (fread(read, 1, sizeof read, inputs) != sizeof read) return 1;
        memcpy(data, read, sizeof read);
        ICPU_RUN_KF(Kernel, 1, data, result, index);
        int used = SLOT;
        while (used > 0 && result[used - 1] == %(untouched)d) used--;
        for (int i = 0; i < used; i++) printf("%%02x", result[i]);
        printf("\\n");
        GmFree(data);
        GmFree(result);
    }
}
"""


@dataclass(frozen=True)
class Case:
    """`code` reads the tensors `a`, `b` and `c` and writes `out`. `fresh` is a tensor that nothing has written."""

    name: str
    code: str
    inputs: tuple[np.ndarray, ...]
    expected: np.ndarray
    """The start of `out`. Its masked elements, and everything after it, must be left untouched."""
    ulps: int = 0
    faults: tuple[str, ...] = ()
    types: dict[str, str] = field(default_factory=dict)
    """C++ element types that numpy lacks, by tensor."""

    def source(self, index, in_registers):
        arrays = {"out": self.expected, **dict(zip("abc", self.inputs, strict=False)), "fresh": self.expected}
        lines = []
        for name, array in arrays.items():
            element = self.types.get(name) or _CPP_TYPES.get(array.dtype.name, f"{array.dtype.name}_t")
            tensor = f"slots[{['out', 'a', 'b', 'c', 'fresh'].index(name)}].ReinterpretCast<{element}>()"
            lines.append(f"auto {name} = {f'({element}*){tensor}.GetPhyAddr()' if in_registers else tensor};")
        code = f"using namespace Reg; __VEC_SCOPE__ {{ {self.code} }}" if in_registers else self.code
        return f"void Case{index}(Bytes* slots) {{ {' '.join(lines)} {code} }}"

    def check(self, outcome):
        data, faults = outcome
        assert sorted({str(fault.kind) for fault in faults}) == sorted(self.faults), faults
        if self.faults:
            return
        actual = np.frombuffer(data.ljust(SLOT, bytes([UNTOUCHED])), self.expected.dtype)
        expected = np.frombuffer(bytes([UNTOUCHED]) * SLOT, self.expected.dtype).copy()
        written = np.flatnonzero(~np.ma.getmaskarray(self.expected).ravel())
        expected[written] = np.ma.getdata(self.expected).ravel()[written]
        if self.ulps:
            np.testing.assert_allclose(actual, expected, rtol=self.ulps * np.finfo(actual.dtype).eps)
        else:
            np.testing.assert_array_equal(actual, expected)


def only(values, written):
    """`values`, of which only the `written` ones may change the output."""
    return np.ma.array(values, mask=~np.asarray(written, bool))


def run_cases(cases, target, folder: Path, in_registers=False):
    """Each case's output and faults, by name."""
    assert len({case.name for case in cases}) == len(cases)
    slots = ([bytes([UNTOUCHED]) * SLOT, *(array.tobytes() for array in case.inputs), b"", b"", b""] for case in cases)
    inputs = folder / "inputs.bin"
    inputs.write_bytes(b"".join(data.ljust(SLOT, b"\0")[:SLOT] for case in slots for data in case[:4]))
    text = _PROGRAM % {
        "slot": SLOT,
        "untouched": UNTOUCHED,
        "count": len(cases),
        "cases": "\n".join(case.source(index, in_registers) for index, case in enumerate(cases)),
        "names": ", ".join(f"Case{index}" for index in range(len(cases))),
    }
    launch = Launch("cases", Origin.HARNESS, folder / "cases.cpp", text, data_files={"inputs.bin": inputs})
    run = run_launch(launch, Project(folder), Options(), RunSettings(target=target))
    assert (run.status, run.exit_code) == (Status.OK, 0), f"{run.reason}\n{run.stderr}"
    return {
        case.name: (bytes.fromhex(line), [fault for fault in run.faults if fault.kernel_index == index])
        for index, (case, line) in enumerate(zip(cases, run.stdout.splitlines(), strict=True))
    }


def noise(dtype, count, seed, low=-8, high=8):
    return np.random.default_rng(seed).uniform(low, high, count).astype(dtype)


def tree_sum(values):
    """Adds neighbours pairwise along the last axis, in the array's own precision."""
    while values.shape[-1] > 1:
        if values.shape[-1] % 2:
            values = np.concatenate([values, np.zeros_like(values[..., :1])], axis=-1)
        values = values[..., 0::2] + values[..., 1::2]
    return values[..., 0]


def with_index(value, index):
    """A value followed by an index in the same number of bits."""
    return np.array([value, np.array(index, f"u{value.itemsize}").view(value.dtype)])
