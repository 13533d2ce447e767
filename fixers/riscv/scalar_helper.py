"""The C text of a stand-in for one reduction intrinsic. It also compiles as C++."""

from dataclasses import dataclass
from fractions import Fraction

from kernlint.analyzer.riscv.intrinsics import Signature
from kernlint.analyzer.riscv.opcodes import RiscvOpcode

_SCALARS = {16: "_Float16", 32: "float", 64: "double"}
_HAS_TYPE = {
    16: "defined(__riscv_zvfh)",
    32: "defined(__riscv_vector)",
    64: "defined(__riscv_v_elen_fp) && __riscv_v_elen_fp >= 64",
}
_VECTORS_OFF = """\
#if __riscv_xlen == 64 && (__clang_major__ >= 18 || __GNUC__ >= 14)
__attribute__((target("arch=rv64gc")))
#endif
"""
_DEFINITION = """\
#if {condition} && !defined({guard})
#define {guard}
#include <riscv_vector.h>
/* Float vector reductions hang the Saturn vector unit. `volatile` keeps this loop from becoming one again. */
{attribute}__attribute__((noinline, unused))
static {total} {name}_lanes({lane_parameters})
{{
    volatile {total} total = start;
    for (size_t i = 0; i < count; i++) {{
{skip}        {lane} lane;
        __builtin_memcpy(&lane, (const char*)lanes + i * sizeof lane, sizeof lane);
        total = {step};
    }}
    return total;
}}

__attribute__((unused))
static inline {result} {name}({parameters})
{{
    size_t count = __riscv_vsetvl_e{width}{group}(vl);
    {total} total = {name}_lanes({lane_arguments});
    return __riscv_vfmv_s_f_f{total_width}m1_tu({tail}, total, count);
}}
#endif
"""


@dataclass(frozen=True)
class ScalarHelper:
    opcode: RiscvOpcode
    signature: Signature

    @property
    def _widens(self) -> bool:
        return self.opcode.stem.startswith("vfw")

    @property
    def _operation(self) -> str:
        return self.opcode.stem[-3:]

    @property
    def name(self) -> str:
        """Ordered and unordered sums share a helper: lane order is right for both."""
        call = self.signature
        policy = "tu" * call.keeps_tail + "m" * call.masked
        return f"scalar_{'wide_' * self._widens}{self._operation}_f{call.width}{call.group}_{policy}".rstrip("_")

    @property
    def guard(self) -> str:
        return f"{self.name.upper()}_DEFINED"

    def definition(self) -> str:
        call = self.signature
        total_width = call.width * 2 if self._widens else call.width
        total, result = _SCALARS[total_width], f"vfloat{total_width}m1_t"
        parameters = [f"vfloat{call.width}{call.group}_t vector", f"{result} start", "size_t vl"]
        lane_parameters = ["const void* lanes", "size_t count", f"{total} start"]
        lane_arguments = ["&vector", "count", f"__riscv_vfmv_f_s_f{total_width}m1_f{total_width}(start)"]
        if call.keeps_tail:
            parameters.insert(0, f"{result} tail")
        if call.masked:
            registers = Fraction(call.group.replace("mf", "1/").removeprefix("m"))
            parameters.insert(0, f"vbool{call.width / registers}_t mask")
            lane_parameters.insert(0, "const unsigned char* mask")
            lane_arguments.insert(0, "(const unsigned char*)&mask")
        return _DEFINITION.format(
            name=self.name,
            guard=self.guard,
            condition=_HAS_TYPE[16 if call.width == 16 else total_width],
            # Plain rv64gc has no half-precision arithmetic.
            attribute="" if call.width == 16 else _VECTORS_OFF,
            lane=_SCALARS[call.width],
            width=call.width,
            group=call.group,
            total=total,
            total_width=total_width,
            result=result,
            parameters=", ".join(parameters),
            lane_parameters=", ".join(lane_parameters),
            lane_arguments=", ".join(lane_arguments),
            skip="        if (!(mask[i / 8] >> i % 8 & 1)) continue;\n" * call.masked,
            step=self._step(total_width),
            tail="tail" if call.keeps_tail else "start",
        )

    def _step(self, width: int) -> str:
        if self._operation == "sum":
            return "total + lane"
        return f"__builtin_f{self._operation}{'' if width == 64 else 'f'}(total, lane)"
