"""Small Triton kernels to vary in tests."""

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
