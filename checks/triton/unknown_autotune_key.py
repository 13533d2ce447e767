"""A tuner names an argument that the kernel does not have.

## Why it matters
Recent versions of Triton ignore such a `key`, so the configuration that won for the first size is kept for all others.
Older versions raise an error on import. In `restore_value` or `reset_to_zero`, the name raises one while tuning.

## Example
```python
import triton
import triton.language as tl

@triton.autotune([triton.Config({"BLOCK": 64}), triton.Config({"BLOCK": 512})], key=["hidden"])
@triton.jit
def clear(x, width, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x + i, 0.0, mask=i < width)
```
Use instead:
```python
import triton
import triton.language as tl

@triton.autotune([triton.Config({"BLOCK": 64}), triton.Config({"BLOCK": 512})], key=["width"])
@triton.jit
def clear(x, width, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x + i, 0.0, mask=i < width)
```

## Not reported
Lists that are computed at run time.
"""

from collections.abc import Iterator
from difflib import get_close_matches

from kernlint.analyzer.findings import Finding
from kernlint.analyzer.triton.model import TritonFile
from kernlint.checks.registry import Group, rule

_LISTS = {"key": 1, "reset_to_zero": 3, "restore_value": 4}


@rule("unknown-autotune-key", Group.CORRECTNESS)
def check(file: TritonFile) -> Iterator[Finding]:
    for kernel in file.functions:
        for option, position in _LISTS.items():
            for entry in (kernel.tuner.entries(option, position) if kernel.tuner else None) or ():
                if entry.name and entry.name not in kernel.parameter_names:
                    similar = get_close_matches(entry.name, kernel.parameter_names, n=1)
                    effect = "it is not tuned again when that changes" if option == "key" else f"`{option}` fails"
                    yield Finding(
                        entry.span,
                        f"`{kernel.name}` has no parameter `{entry.name}`, so {effect}",
                        help=f"write `{similar[0]}`, or remove the entry"
                        if similar
                        else "name a parameter, or remove the entry",
                    )
