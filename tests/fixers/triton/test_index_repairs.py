"""The small repairs of an index, through the command and the launcher."""

import shutil

import pytest
from support.command import FIXTURES, findings
from support.launchers import needs_torch
from support.triton_kernels import IMPORTS

from kernlint.analyzer.languages import Language
from kernlint.analyzer.project import Project
from kernlint.fixers.registry import Refusal, fixer_for
from kernlint.linting.discovery import discover
from kernlint.linting.file import lint_file
from kernlint.settings.config import Configuration

REPAIRS = {
    "where-guarded-load": "mask=live & (at != 0)",
    "wrong-grid-step": "height, tl.num_programs(0))",
    "mask-axis-mismatch": "width + col[None, :]",
    "half-applied-stride": "tl.cast(first, tl.int64) * stride + lane * stride",
    "assumed-contiguous": "rows.reshape(-1, width).contiguous()",
}


@needs_torch
def test_each_repair_is_verified_and_applied(tmp_path):
    for name in REPAIRS:
        shutil.copy(FIXTURES / f"cases/triton-faults/{name}.bad.py", tmp_path / f"{name.replace('-', '_')}.py")
    assert findings("--no-cache", "-j1", "--fix", tmp_path) == []
    for name, text in REPAIRS.items():
        assert text in (tmp_path / f"{name.replace('-', '_')}.py").read_text()


@pytest.mark.parametrize(
    ("rule", "body", "reason"),
    [
        ("where-guarded-load", "v = tl.load(x + i - 1); tl.store(x + i, tl.where(i > 0, v, 0))", "not written inside"),
        (
            "wrong-grid-step",
            "step = n // tl.num_programs(0)\n    for k in range(tl.program_id(0), n, step): tl.store(x + k, step)",
            "has other uses",
        ),
        (
            "mask-axis-mismatch",
            "j = tl.arange(0, 8); c = j[:, None]\n    tl.store(x + i[:, None] * n + c, c // 2, mask=j[None, :] < n)",
            "also reaches",
        ),
        (
            "half-applied-stride",
            "s = tl.program_id(0) * 16; p = x + s\n    tl.store(p + i * stride, 0, mask=s + i < n)",
            "outside the access",
        ),
        (
            "assumed-contiguous",
            "tl.store(x + i, 0)\ndef run(t):\n    t = t.reshape(-1, 16)\n    k[(1,)](t, 1, t.stride(0))",
            "may write",
        ),
    ],
)
def test_refusals(tmp_path, rule, body, reason):
    path = tmp_path / "kernel.py"
    path.write_text(f"{IMPORTS}@triton.jit\ndef k(x, n, stride):\n    i = tl.arange(0, 16)\n    {body}\n")
    [job] = discover([path], Configuration(flags={"select": [rule]}))
    linted = lint_file(job, Project(job.root))
    [finding] = linted.findings.values()
    with pytest.raises(Refusal, match=reason):
        fixer_for(rule, Language.TRITON)(finding, linted.model)
