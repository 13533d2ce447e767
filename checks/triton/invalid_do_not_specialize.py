"""`do_not_specialize` lists something that it has no effect on.

## Why it matters
Triton ignores a name that is not a parameter, and compiles once for each value of a `tl.constexpr` whether it is
listed or not. The recompilation that the entry was meant to stop goes on.

## Example
```python
import triton
import triton.language as tl

@triton.jit(do_not_specialize=["count"])
def clear(x, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x + i, 0.0, mask=i < n)
```
Use instead:
```python
import triton
import triton.language as tl

@triton.jit(do_not_specialize=["n"])
def clear(x, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x + i, 0.0, mask=i < n)
```

## Not reported
Lists that are computed at run time; floats, which a wrapper such as `libentry` may key on.
"""

from collections.abc import Iterator
from difflib import get_close_matches

from kernlint.analyzer.findings import Finding
from kernlint.analyzer.triton.model import TritonFile
from kernlint.checks.registry import Group, rule


@rule("invalid-do-not-specialize", Group.PERF)
def check(file: TritonFile) -> Iterator[Finding]:
    for kernel in file.kernels if b"do_not_specialize" in file.source.data else ():
        for option in ("do_not_specialize", "do_not_specialize_on_alignment"):
            for entry in kernel.jit.entries(option) or ():
                if entry.name is None or entry.name not in kernel.parameters:
                    similar = get_close_matches(entry.name or "", kernel.parameter_names, n=1)
                    yield Finding(
                        entry.span,
                        f"`{kernel.name}` has no parameter `{entry.value.data}`, so `{option}` ignores the entry",
                        help=f"write `{similar[0]}`, or remove the entry" if similar else "remove the entry",
                    )
                elif kernel.is_constexpr(entry.name):
                    yield Finding(
                        entry.span,
                        f"`{entry.name}` is a `tl.constexpr`, so each value is compiled although `{option}` lists it",
                        related=[(kernel.parameters[entry.name].span, "declared here")],
                        help="remove the annotation, or the entry",
                    )
