"""Small Triton kernels to vary in tests, and what a fixer makes of one."""

from kernlint.analyzer.edits import apply_edits
from kernlint.analyzer.languages import Language
from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.checks.runner import check_file
from kernlint.fixers.registry import Refusal, fixer_for

IMPORTS = "import triton\nimport triton.language as tl\n\n"

UNMASKED = """\
@triton.jit
def add(x, y, n, B: tl.constexpr):
    i = tl.program_id(0) * B + tl.arange(0, B)
    live = i < n
    tl.store(x + i, tl.load(x + i, mask=live) + tl.load(y + i), mask=live)
"""

CONSTANT_COUNT = """\
@triton.jit
def fill(x, n: tl.constexpr, B: tl.constexpr):
    i = tl.program_id(0) * B + tl.arange(0, B)
    tl.store(x + i, 1.0, mask=i < n)
"""

LAUNCH_FILL = """\
def launch(x):
    fill[(8,)](x, x.numel(), B=512)
"""


def write_tree(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text.encode() if isinstance(text, str) else text)
    (root / ".git").mkdir(exist_ok=True)


def outcome_for(path, rule):
    """`no finding`, `refused: why`, or the rewritten file."""
    checked = check_file(path, Project(path.parent), Options(), lambda each: each.name == rule)
    if not checked.findings:
        return "no finding"
    try:
        [candidate] = fixer_for(rule, Language.TRITON)(checked.findings[0], checked.model)
    except Refusal as refusal:
        return f"refused: {refusal}"
    return apply_edits(candidate.edits)[path].decode()
