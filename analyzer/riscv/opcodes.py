"""The instructions that hang, or may hang, on the Saturn vector unit."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum

from kernlint.analyzer.source import Span

OP_V = 0x57

_FIXED_BITS = 0xFC00707F
"""funct6, funct3 and the major opcode: everything but the registers and the mask bit."""
_VS1_BITS = 0x000F8000


class OpcodeStatus(StrEnum):
    CONFIRMED = "confirmed"
    SUSPECTED = "suspected"
    NOT_PROBED = "not probed"


@dataclass(frozen=True)
class RiscvOpcode:
    mnemonic: str
    status: OpcodeStatus
    bits: int
    mask: int = _FIXED_BITS

    @property
    def stem(self) -> str:
        return self.mnemonic.partition(".")[0]

    @property
    def is_reduction(self) -> bool:
        return self.mnemonic.endswith(".vs")

    @property
    def label(self) -> str:
        return f"{self.mnemonic} ({self.status})"


_OPCODES = (
    RiscvOpcode("vfredusum.vs", OpcodeStatus.CONFIRMED, 0x04001057),
    RiscvOpcode("vfredmin.vs", OpcodeStatus.SUSPECTED, 0x14001057),
    RiscvOpcode("vfredmax.vs", OpcodeStatus.SUSPECTED, 0x1C001057),
    RiscvOpcode("vfwredusum.vs", OpcodeStatus.SUSPECTED, 0xC4001057),
    RiscvOpcode("vfredosum.vs", OpcodeStatus.NOT_PROBED, 0x0C001057),
    RiscvOpcode("vfwredosum.vs", OpcodeStatus.NOT_PROBED, 0xCC001057),
    RiscvOpcode("vrgather.vi", OpcodeStatus.SUSPECTED, 0x30003057),
    RiscvOpcode("vfslide1down.vf", OpcodeStatus.SUSPECTED, 0x3C005057),
    RiscvOpcode("vfsqrt.v", OpcodeStatus.SUSPECTED, 0x4C001057, _FIXED_BITS | _VS1_BITS),
)

BY_MNEMONIC = {opcode.mnemonic: opcode for opcode in _OPCODES}
BY_MNEMONIC |= {"vfredsum.vs": BY_MNEMONIC["vfredusum.vs"], "vfwredsum.vs": BY_MNEMONIC["vfwredusum.vs"]}


def decode(word: int) -> RiscvOpcode | None:
    return next((opcode for opcode in _OPCODES if word >> 32 == 0 and word & opcode.mask == opcode.bits), None)


class Spelling(StrEnum):
    INTRINSIC = "intrinsic"
    BUILTIN = "builtin"
    MNEMONIC = "mnemonic"
    ENCODING = "encoding"


@dataclass(frozen=True)
class Use:
    opcode: RiscvOpcode
    span: Span
    spelling: Spelling

    @property
    def description(self) -> str:
        """The instruction, and how this place spells it if that is not obvious."""
        mnemonic = f"`{self.opcode.mnemonic}`"
        if self.span.text.lower() == self.opcode.mnemonic:
            return mnemonic
        verb = {Spelling.ENCODING: "encodes", Spelling.MNEMONIC: "is"}.get(self.spelling, "emits")
        return f"`{' '.join(self.span.text.split())}` {verb} {mnemonic}, which"
