"""The machines that kernels are written for."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cache

from kernlint.analyzer.hardware import CHIP_DATA
from kernlint.analyzer.source import Source, SourceError

KIB = 1024


@dataclass(frozen=True)
class Target:
    name: str
    family: str
    ub_bytes: int = 0
    """The part of the unified buffer that a kernel can count on."""
    whole_ub_bytes: int = 0
    """With the scratch space of the vendor's APIs, which a kernel that calls none of them can allocate."""
    cores: int = 0
    """Vector cores."""
    architecture: int = 0
    """`__NPU_ARCH__`."""
    soc_version: str = ""
    """One of its products, as builds and the runtime spell it."""
    borrows: Target | None = None

    @property
    def model(self) -> Target:
        """The chip whose timing, API set and ordering rules the simulator uses for this one."""
        return self.borrows or self

    @property
    def host_ub_bytes(self) -> int:
        """What the host's platform query answers."""
        return self.whole_ub_bytes - (CHIP_DATA[self.name].reserved_bytes if self.name in CHIP_DATA else 0)

    @property
    def caveat(self) -> str:
        """What a report must say about a run for this chip; empty if it has a model of its own."""
        if self.borrows is None:
            return ""
        return (
            f"{self.name} (dav-{self.architecture}) is not simulated itself: it runs on the {self.borrows.name} model, "
            "with its own core count and UB size"
        )


@cache
def _chip(name: str) -> Target:
    chip = CHIP_DATA[name]
    cores = chip.cores.get("vector") or chip.cores["joint"]
    borrows = None if chip.runs_as == name else _chip(chip.runs_as)
    sizes = (chip.safe_ub_bytes, chip.capacity("UB"))
    return Target(name, "ascend", *sizes, cores, chip.architecture, chip.product, borrows)


CHIPS = tuple(_chip(name) for name, chip in CHIP_DATA.items() if chip.runs_as)
"""The targets that the simulator runs."""
KL3 = Target("kl3", "kl3")
CUDA = Target("cuda", "cuda")
SATURN_OPU = Target("saturn-opu", "riscv")

CHIP_NAMES = ", ".join(chip.name for chip in CHIPS)
TARGETS = {target.name: target for target in (*CHIPS, KL3, CUDA, SATURN_OPU)}
ASCEND950 = TARGETS["ascend950"]
ASCEND910B = TARGETS["ascend910b"]
ASCEND910_93 = TARGETS["ascend910_93"]
ASCEND310B = TARGETS["ascend310b"]
ASCEND310P = TARGETS["ascend310p"]

_COMMENT = re.compile(rb"kernlint:[ \t]*target[ \t]*=[ \t]*([\w-]+)")
_SPELLINGS = {
    ASCEND950: r"ascend(950|910_95)\w*|dav[-_](3510|c310)([-_]\w+)?",
    ASCEND910B: r"ascend910b([\dx][\w-]*)?|dav[-_](2201|c220)([-_]\w+)?",
    ASCEND910_93: r"ascend910(_93\w*|c)",
    ASCEND310B: r"ascend310b\w*|dav[-_](3002|m300)([-_]\w+)?",
    ASCEND310P: r"ascend310p\w*|dav[-_](2002|m200)([-_]\w+)?",
}


def chip_named(name: str) -> Target | None:
    """The chip that a build's spelling means: `Ascend910B1`, `ascend910_95`, `dav-2201`. None if we do not know it."""
    return next((chip for chip, pattern in _SPELLINGS.items() if re.fullmatch(pattern, name, re.IGNORECASE)), None)


def declared_target(source: Source) -> Target | None:
    """The target that a `kernlint: target=NAME` comment names."""
    match = _COMMENT.search(source.data)
    if match is None:
        return None
    name = match.group(1).decode()
    if name not in TARGETS:
        raise SourceError(f"unknown target `{name}`; choose from {', '.join(TARGETS)}", match.start(1))
    return TARGETS[name]
