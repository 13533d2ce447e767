"""The stores that go through a core's data cache."""

from kernlint.analyzer.ascend.api import SIMT_SPECIFIERS, OpKind
from kernlint.analyzer.ascend.ir.events import Call, Op
from kernlint.analyzer.ascend.ir.kernel import Kernel


def scalar_stores(kernel: Kernel) -> list[Op]:
    """Those to GM. SIMT threads have a path of their own."""
    stores = (op for op in kernel.ops(OpKind.SET_VALUE) if op.writes and op.writes[0].memory.space == "gm")
    return [op for op in stores if not _is_simt(kernel, op)]


def _is_simt(kernel: Kernel, op: Op) -> bool:
    functions = (each.function for each in op.ancestors() if isinstance(each, Call) and each.function)
    return any(SIMT_SPECIFIERS & kernel.unit.symbols.specifiers(function) for function in functions)
