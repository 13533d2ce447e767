"""Loading a project, the stand-ins for a device, the search for inputs, and what the interpreter computes."""

import json
import subprocess
import sys
import time

import numpy as np
import pytest
from support.launchers import kinds, needs_torch, sim, write

from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.simulator import spawning
from kernlint.simulator.triton import worker
from kernlint.simulator.triton.outcomes import Ending, RunOptions
from kernlint.simulator.triton.runner import TritonRunner

pytestmark = needs_torch

COPY = """
@triton.jit
def copy_kernel(x, y, count, SPAN: tl.constexpr):
    at = tl.program_id(0) * SPAN + tl.arange(0, SPAN)
    tl.store(y + at, tl.load(x + at, mask=at < count) * 2, mask=at < count)

def doubled(x):
    y = torch.empty(x.shape, dtype=x.dtype, device=x.device)
    copy_kernel[(triton.cdiv(x.numel(), 32),)](x, y, x.numel(), SPAN=32)
    return y
"""


def runner_for(path, *inputs):
    return TritonRunner(path, Project(path.parent), Options(inputs=inputs))


def only_run(path, *inputs):
    runner = runner_for(path, *inputs)
    [case] = runner.cases().cases
    return runner.run(case)


def test_the_interpreter_means_what_the_compiler_does(tmp_path):
    text = """
    from triton.language.extra.libdevice import tanh

    @triton.jit
    def times(a, b):
        return a * b

    @triton.jit
    def kernel(x, half, out, count):
        at = tl.arange(0, 8)
        values = tl.load(x + at)
        tl.store(out + at, tl.where(at > 1 and at < 4, 1.0, 0.0))
        tl.store(out + 8 + at, tanh(values))
        tl.store(out + 16 + at, tl.associative_scan(values, 0, times, reverse=True))
        tl.store(out + 24 + at, tl.sort(values))
        tl.store(out + 32 + at, -tl.load(half + at) + tl.load(half + at) * 3)
        tl.store(out + 40 + at, tl.argmax(values, 0) + tl.zeros([8], tl.int32))
        for step in range(count):
            tl.atomic_add(out + 48 + at // 4, step.to(tl.float32))

    def run(x, half):
        out = torch.zeros(7, 8, device="cuda")
        kernel[(1,)](x, half, out, 3)
        return out
    """
    outcome = only_run(write(tmp_path / "kernel.py", text), "x=float32[8]", "half=bfloat16[8]:1.5,-2")
    assert outcome.is_clean and outcome.launches[0].is_compiled, outcome.reason
    x = outcome.tensors["x"].array()
    expected = [
        [0, 0, 1, 1, 0, 0, 0, 0],
        np.tanh(x),
        np.cumprod(x[::-1])[::-1],
        np.sort(x),
        [3, -4] * 4,
        [x.argmax()] * 8,
        [12, 12, 0, 0, 0, 0, 0, 0],
    ]
    np.testing.assert_allclose(outcome.tensors["return"].array(), expected, rtol=1e-5)


def test_what_cannot_be_imported_is_left_out(tmp_path):
    write(tmp_path / "ops/__init__.py", "import a_library_that_is_absent\nSPAN = 16\n", "")
    text = """
    import torch_npu
    from a_library_that_is_absent import Logger, tuner
    from . import SPAN

    LOG = Logger()
    CORES = triton.runtime.driver.active.utils.get_device_properties(torch.npu.current_device())["num_vectorcore"]

    @tuner(configs=[triton.Config({"SPAN": SPAN}), triton.Config({"SPAN": 3 * SPAN})], key=[])
    @triton.jit
    def fill_kernel(y, SPAN: tl.constexpr):
        tl.store(y + tl.program_id(0) * SPAN + tl.arange(0, SPAN), 1.0)

    def fill(x: Logger):
        assert x.device.type == "npu" and x.is_npu
        y = torch.empty(CORES * SPAN, device="npu")
        fill_kernel[(CORES,)](y, multibuffer=True)
        return y

    def logged(z):
        LOG.write(fill(z))
    """
    path = write(tmp_path / "ops/fill.py", text)
    outcome = only_run(path, "x=float32[1]")
    assert outcome.is_clean and outcome.tensors["return"].array().tolist() == [1] * 640
    assert "runs without `@tuner`" in outcome.notes[0]
    outcome = only_run(path, "z=float32[1]")
    assert outcome.ending is Ending.NOT_RUN and "No module named 'a_library_that_is_absent'" in outcome.reason


def test_inputs_are_tried_until_every_kernel_runs_forwards_and_backwards(tmp_path):
    text = """
    @triton.jit
    def pick_kernel(table, picks, out, WIDTH: tl.constexpr):
        at = tl.arange(0, WIDTH)
        tl.store(out + tl.program_id(0) * WIDTH + at, tl.load(table + tl.load(picks + tl.program_id(0)) * WIDTH + at))

    class Pick(torch.autograd.Function):
        @staticmethod
        def forward(ctx, table, which, how):
            assert table.dim() == 3 and table.is_cuda
            assert which.dim() == 1
            assert which.dtype == torch.int32
            if how != "rows":
                raise ValueError(how)
            out = table.new_empty((which.numel(), table.shape[-1]))
            pick_kernel[(which.numel(),)](table, which, out, table.shape[-1])
            ctx.shape = table.shape
            return out

        @staticmethod
        def backward(ctx, gradient):
            return doubled(gradient).expand(ctx.shape), None, None
    """
    path = write(tmp_path / "pick.py", text)
    path.write_text(path.read_text() + COPY)
    runner = runner_for(path)
    found = runner.cases()
    [case] = found.cases
    assert not found.obstacles and case.arguments["how"] == "rows"
    outcome = runner.run(case)
    assert outcome.is_clean and outcome.ran("pick_kernel") and outcome.ran("copy_kernel")
    assert "table.grad" in outcome.tensors


def test_an_overlay_hides_the_disk_and_the_run_is_confined(tmp_path):
    path = write(tmp_path / "copy.py", COPY)
    before = runner_for(path, "x=float32[40]")
    [case] = before.cases().cases

    def run(old, new, **options):
        project = before.project.with_changes({path: path.read_bytes().replace(old, new)})
        return before.changed(project).run(case, RunOptions(**options))

    outcome = run(b"* 2", b"* 4")
    assert (outcome.tensors["return"].array() == 2 * before.run(case).tensors["return"].array()).all()
    assert run(b"return y", b"open(__file__ + '.new', 'w')").ending is Ending.REJECTED
    assert not (tmp_path / "copy.py.new").exists()
    assert run(b"return y", b"while True: pass", seconds=0.2).ending is Ending.TOO_LONG
    assert "crashed" in run(b"return y", b"import os; os.abort()").reason
    assert before.run(case).is_clean and before.cpu_seconds > 0


def test_launches_are_recorded_with_no_gpu_and_replayed(tmp_path, capsys):
    path = write(tmp_path / "copying.py", COPY)
    test = """
    from copying import doubled

    def test_doubling():
        for count in (40, 40, 64):
            x = torch.randn(count, device="cuda")
            torch.testing.assert_close(doubled(x), 2 * x)
        doubled(torch.arange(12).cuda()[2::2])
    """
    write(tmp_path / "test_copying.py", test)
    (tmp_path / "pytest.ini").write_text("[pytest]\n")
    command = [sys.executable, "-m", "pytest", "-p", "kernlint.pytest_plugin", "--kernlint-record", "-q"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0 and "recorded 3 Triton launches" in done.stdout, done.stdout + done.stderr
    recording = json.loads((tmp_path / "kernlint-launches.json").read_text())
    passed = {"tensor": "int64[5]@2:2,4,6,8,10", "storage": 0, "offset": 2, "storage_bytes": 96}
    assert recording["version"] == 1 and recording["launches"][2]["arguments"]["x"] == passed

    path.write_text(path.read_text().replace("x + at, mask=at < count", "x + at"))
    assert sim(capsys, path, "--launch copy_kernel#2")[0] == 0
    assert kinds(sim(capsys, path, "--launch copy_kernel#1")[1]) == ["out-of-bounds"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{", "not valid JSON"),
        ('{"version": 2, "launches": []}', "has version 2, and this kernlint reads 1"),
        ('{"version": 1, "launches": [{"file": "copying.py", "kernel": "copy_kernel"}]}', "launch 1 has no 'grid'"),
    ],
)
def test_a_recording_that_cannot_be_read(tmp_path, capsys, text, message):
    (tmp_path / "kernlint-launches.json").write_text(text)
    code, _, errors = sim(capsys, write(tmp_path / "copying.py", COPY))
    assert code == 2 and "kernlint-launches.json" in errors and message in errors


def test_a_method_runs_on_an_object_that_is_made_for_it(tmp_path, capsys):
    text = """
    @triton.jit
    def scale_kernel(x, weight, y, count, SPAN: tl.constexpr):
        at = tl.arange(0, SPAN)
        tl.store(y + at, tl.load(x + at, mask=at < count) * tl.load(weight + at, mask=at < count), mask=at < count)

    class Scale(torch.nn.Module):
        def __init__(self, dim):
            super().__init__()
            self.weight = torch.nn.Parameter(torch.empty(dim))

        def _launch(self, x, y):
            scale_kernel[(1,)](x, self.weight, y, x.shape[-1], 64)

        def forward(self, x):
            assert x.dtype == self.weight.dtype
            y = torch.empty_like(x)
            self._launch(x, y)
            return y
    """
    path = write(tmp_path / "layer.py", text)
    runner = runner_for(path, "x=float16[20]")
    [case] = runner.cases().cases
    assert case.flags == "--launch Scale.forward --input 'x=float16[20]' --attr dim=20" and runner.run(case).is_clean
    code, report, _ = sim(capsys, path, "--input x=float16[20] --attr dim=12")
    assert (code, kinds(report)) == (1, ["out-of-bounds"])


def test_a_program_on_each_multiprocessor_runs_to_its_end(tmp_path, capsys):
    text = """
    @triton.jit
    def kernel(x, y):
        total = 0.0
        for _ in range(20):
            total += tl.load(x)
        if tl.program_id(0) != 60:
            tl.store(y + tl.program_id(0), total)

    def run(x):
        y = x.new_empty(torch.cuda.get_device_properties(0).multi_processor_count)
        kernel[(len(y),)](x, y)
        return y
    """
    assert kinds(sim(capsys, write(tmp_path / "kernel.py", text))[1]) == ["unwritten-output"]


def test_a_worker_that_was_killed_between_jobs_is_replaced(tmp_path):
    path = write(tmp_path / "kernel.py", COPY)
    assert only_run(path, "x=float32[8]").is_clean
    spawning.stop_server()
    for each in worker._workers.values():
        each._thread.join(30)
    assert only_run(path, "x=float32[9]").is_clean


def test_the_worker_stops_when_it_is_idle(tmp_path, monkeypatch):
    monkeypatch.setattr(worker, "_IDLE_SECONDS", 0.2)
    assert only_run(write(tmp_path / "kernel.py", COPY), "x=float32[8]").is_clean
    deadline = time.monotonic() + 30
    while worker._workers and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not worker._workers
