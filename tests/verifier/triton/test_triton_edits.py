"""`kernlint verify` on Triton files. It is called in this process, which keeps one worker for all tests."""

import json
import subprocess

import pytest
from support.launchers import needs_torch
from support.triton_kernels import IMPORTS, write_tree

from kernlint.commands.verify import main

pytestmark = needs_torch

SUMS = f"""{IMPORTS}@triton.jit
def sums(x, y, n, scale, B: tl.constexpr):
    total = tl.zeros([B], tl.float32)
    for start in range(0, n, B):
        i = start + tl.arange(0, B)
        total += tl.load(x + tl.program_id(0) * n + i, mask=i < n, other=0.0)
    tl.store(y + tl.program_id(0), tl.sum(total) * scale)

def launch(x, scale=2.0):
    rows, n = x.shape
    x, y = x.contiguous(), x.new_empty(rows)
    if rows > 10**9:
        scale = 1.0
    sums[(rows,)](x, y, n, scale, B=64)
    return y
"""
QUICK = "verify-seconds = 3\n"
INPUT = ("--input", "x=float32[3,100]")


@pytest.fixture
def verify(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        code = main(["--output-format", "json", "--no-cache", *arguments])
        result = json.loads(capsys.readouterr().out)
        return code, result["verdict"], " ".join((result["reason"], *result["notes"]))

    return run


@pytest.mark.parametrize(
    ("old", "new", "flags", "code", "said"),
    [
        ("tl.sum(total) * scale", "scale * tl.sum(total)", ("--target", "cuda"), 0, "the same results"),
        ("B=64", "B=32", INPUT, 1, "within rounding errors"),
        ("B=64", "B=32", (*INPUT, "--rtol", "1e-3", "--atol", "1e-3"), 0, "within the tolerance"),
        ("* scale", "* 2", (*INPUT, "--attr", "scale=3.0"), 1, "`return[0]` is"),
        (", mask=i < n, other=0.0", "", INPUT, 1, "out-of-bounds on line 9"),
        ("x.contiguous()", "x", INPUT, 1, "@200,2"),
        ("i < n", "i < n - (n == 777)", INPUT, 1, "777"),
        ("scale = 1.0", "scale = 3.0", INPUT, 2, "reached line 16 of the new version"),
        ("def launch", "def run", INPUT, 2, "no launcher `launch`"),
    ],
)
def test_an_edit_is_judged_through_the_launcher(verify, tmp_path, old, new, flags, code, said):
    write_tree(tmp_path, {"old.py": SUMS, "new.py": SUMS.replace(old, new), "kernlint.toml": QUICK * (code != 1)})
    result = verify("old.py", "new.py", *flags)
    assert (result[0], said in result[2]) == (code, True), result


def test_a_repair_in_the_working_tree_is_judged_by_the_reference(verify, tmp_path):
    reference = "def reference(x, scale):\n    return x.sum(1) * scale\n"
    write_tree(tmp_path, {"k.py": SUMS.replace("* scale", "+ scale"), "right.py": reference, "kernlint.toml": QUICK})
    for command in ("init", "add .", "-c user.name=a -c user.email=a@b commit -m first"):
        subprocess.run(["git", *command.split()], check=True, capture_output=True)
    flags = ("--base", "HEAD", *INPUT, "--reference", "right.py")
    (tmp_path / "k.py").write_text(SUMS)
    assert verify(*flags)[:2] == (0, "verified")
    (tmp_path / "k.py").write_text(SUMS.replace("* scale", "- scale"))
    assert verify(*flags)[:2] == (2, "unverified")
