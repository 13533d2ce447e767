"""Kernels whose guard lets core number `used` through. In some, that core has work to do."""

from support.generated.kernel import Kernel, block, taken

_TWISTS = ("remainder", "other share", "head first", "clears padding", "from one", "capped")
_GUARDS = ("core > used", "used < core", "!(core <= used)", "core > used || $share == 0", "GetBlockIdx() > used")


def generate(random):
    kernel = Kernel(random)
    host, twist = kernel.host, kernel.twist(0.35, *_TWISTS)
    # Without a limit on its count, the extra core faults; with one, the loose guard is harmless.
    is_clipped = bool(twist) or kernel.chance(0.5)
    has_last_share = not is_clipped and kernel.chance(0.6)
    host.setting("share", (256, 64, 48))
    host.setting("whole", (3, 1, 2, 5), (0,))
    host.setting("rest", (0, 16, 32) if is_clipped or has_last_share else (0,))
    host.setting("idle", (2, 0, 0, 1) if is_clipped else (2, *[0] * 9))
    host.let("total", "whole * share + rest")
    host.let("needed", "(total + share - 1) / share")
    host.let("cores", f"Larger(needed + idle + {int(twist == 'from one')}, 1)")
    host.cores = "cores"
    host.tensors("(needed + 1) * share" if is_clipped else "Larger(total, 16)")
    kind = kernel.pick("uint32_t", "uint32_t", "int32_t", "int64_t", "uint64_t")
    total, share = host.field("total", kind), host.field("share", kind)

    first = f"const {kind} first = {'(core - 1)' if twist == 'from one' else 'core'} * {share};"
    left = f"{total} - first"
    length = f"{left} < {share} ? {left} : {share}"
    limit, is_from_host = _limit(kernel, kind, twist)
    if is_from_host or has_last_share:
        last = host.field("last", kind, "total - (needed - 1) * share")
        length = f"core == used - 1 && {length.partition(' ? ')[0]} ? {last} : {f'({length})' if is_clipped else share}"
    work = [
        *(taken("a", "buffer", "Get"), "DataCopy(a, xGm[first], n);", "PipeBarrier<PIPE_ALL>();"),
        *("Muls(a, a, (T)2, n);", "PipeBarrier<PIPE_ALL>();", "DataCopy(yGm[first], a, n);"),
    ]
    work = [f"const uint32_t n = {length};", *kernel.stage("Double", (f"{kind} first", "uint32_t n"), work)]
    expected = "i < total ? 2 * Number(i, 1, middle) : Number(i, 2, 0)"
    if is_clipped:
        work = block(f"if ({'core > 0 && ' * (twist == 'from one')}first < {total})", work)
    if twist == "clears padding":
        work[-1:] = ["} else {", taken("zeros", "buffer", "Get"), f"Duplicate(zeros, (T)0, {share});"]
        work += ("PipeBarrier<PIPE_ALL>();", f"DataCopy(yGm[first], zeros, {share});", "}")
        expected = f"i >= needed * share && cores > needed ? 0 : {expected}"
    kernel.members.append("TBuf<> buffer;")
    kernel.set_up.append(f"pipe.InitBuffer(buffer, {share} * sizeof(T));")
    kernel.body = [f"const {kind} core = GetBlockIdx();", f"const {kind} used = {limit};"]
    if kernel.chance(0.75):
        kernel.body += (*block(f"if ({kernel.pick(*_GUARDS)})", ["return;"]), first, *work)
    else:
        kernel.body += block(f"if ({kernel.pick('core <= used', 'used >= core')})", [first, *work])
    host.check = [f"for (int64_t i = 0; i < extent; i++) right &= Holds<T>(y, i, {expected});"]
    return kernel.program(edits_scalars=True)


def _limit(kernel, kind, twist):
    """The value of `used`, and whether the host computes it."""
    host = kernel.host
    if twist == "remainder":
        return host.field("coreNum", kind, "total / share"), True
    if twist == "other share":
        host.setting("wider", (0, 16, 32))
        nominal = host.field("nominal", kind, "share + wider")
        return f"($total + {nominal} - 1) / {nominal}", False
    if twist == "head first":
        return f"({host.field('body', kind, 'Larger(total - share, 0)')} + $share - 1) / $share", False
    rounded_up = "($total + $share - 1) / $share"
    if twist == "capped":
        most = host.field("lastCore", kind, "cores - 1")
        return f"{rounded_up} < {most} ? {rounded_up} : {most}", False
    if not twist and kernel.chance(0.15):
        return host.field("coreNum", kind, "needed"), True
    return rounded_up, False
