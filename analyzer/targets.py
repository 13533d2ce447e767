"""The machines that kernels are written for."""

import re
from dataclasses import dataclass

from kernlint.analyzer.source import Source, SourceError

KIB = 1024


@dataclass(frozen=True)
class Target:
    name: str
    family: str
    ub_bytes: int = 0
    """The part of the unified buffer that a kernel may allocate."""


ASCEND950 = Target("ascend950", "ascend", 248 * KIB)
ASCEND910B = Target("ascend910b", "ascend", 184 * KIB)
KL3 = Target("kl3", "kl3")
CUDA = Target("cuda", "cuda")
SATURN_OPU = Target("saturn-opu", "riscv")

TARGETS = {target.name: target for target in (ASCEND950, ASCEND910B, KL3, CUDA, SATURN_OPU)}

_COMMENT = re.compile(rb"kernlint:[ \t]*target[ \t]*=[ \t]*([\w-]+)")


def declared_target(source: Source) -> Target | None:
    """The target that a `kernlint: target=NAME` comment names."""
    match = _COMMENT.search(source.data)
    if match is None:
        return None
    name = match.group(1).decode()
    if name not in TARGETS:
        raise SourceError(f"unknown target `{name}`; choose from {', '.join(TARGETS)}", match.start(1))
    return TARGETS[name]
