"""The many ways to write a count, and a scalar loop that goes round that often."""

from typing import NamedTuple

from support.generated.kernel import block

PLAIN = ("up",) * 4
EVERY_FORM = (*PLAIN, "while", "from one", "down", "left", "in twos", "unequal", "range")


class Count(NamedTuple):
    text: str
    kind: str


def count_of(kernel, name):
    """Hands the host's `name` to the kernel. Only a signed field can show a negative one."""
    host = kernel.host
    kind = kernel.pick("uint32_t", "uint32_t", "int32_t", "int64_t", "uint16_t", "uint64_t", "difference")
    if kind == "difference":
        host.setting("begin", (5, 0), (2**32 - 3,))
        end = host.field("end", "uint32_t", f"begin + Larger({name}, 0)")
        return Count(f"({end} - {host.field('begin', 'uint32_t')})", "uint32_t")
    return Count(host.field(name, kind, f"Larger({name}, 0)" if kind.startswith("u") else name), kind)


def loop(kernel, count, body, forms=EVERY_FORM):
    """A loop in whose passes `i` takes each value below the count."""
    total, own = count
    kind = kernel.pick(own, own, "int64_t" if own != "uint64_t" else own, "uint32_t" if own[0] == "u" else "int32_t")
    form = kernel.pick(*forms)
    if form == "while":
        return [f"{kind} i = 0;", *block(f"while ({total} > i)", [*body, "i += 1;"])]
    if form == "from one":
        return block(f"for ({kind} nth = 1; nth <= {total}; ++nth)", [f"const {kind} i = nth - 1;", *body])
    if form == "down":
        return block(f"for (int64_t i = static_cast<int64_t>({total}) - 1; i >= 0; i--)", body)
    if form == "left":
        return [f"{kind} i = 0;", *block(f"for ({own} left = {total}; left > 0; left--)", [*body, "i++;"])]
    if form == "in twos":
        head = f"for ({kind} twice = 4; twice < 2 * {total} + 4; twice += 2)"
        return [f"{kind} i = 0;", *block(head, [*body, "i++;"])]
    if form == "range":
        kernel.host.setting("skipped", (0, 1, 3), (500,))
        return block(f"for ({kind} i = {kernel.host.field('skipped', own)}; i < {total}; i++)", body)
    test = "!=" if form == "unequal" and own[0] == "u" else "<"
    return block(f"for ({kind} i = 0; i {test} {total}; {kernel.pick('i++', '++i')})", body)
