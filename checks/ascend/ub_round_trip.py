"""A chain of tensor operations passes each result through UB.

## Why it matters
Every step stores its result and the next loads it, so loads and stores outnumber the arithmetic. One vector function
keeps the chain in registers. Move all of it: half a chain can be slower. With `--cce-simd-vf-fusion` the compiler may
save some of this by itself; the [timing model](../timing.md) assumes that it saves the calls but not the traffic.

## Example
```cpp
__aicore__ inline void Step(GlobalTensor<float> gm, LocalTensor<float> a, LocalTensor<float> b, uint32_t n)
{
    for (uint32_t row = 0; row < n; row++) {
        Muls(b, a[row * 64], -1.0f, 64);
        Exp(b, b, 64);
        Adds(b, b, 1.0f, 64);
        Div(a[row * 64], a[row * 64], b, 64);
    }
}
```
Use instead:
```cpp
__simd_vf__ inline void Step(__ubuf__ float* x, __ubuf__ float* k, uint16_t n)
{
    Reg::RegTensor<float> v, t;
    Reg::MaskReg all = Reg::CreateMask<float>();
    for (uint16_t i = 0; i < n; ++i) {
        Reg::LoadAlign(v, x + i * 64);
        Reg::Muls(t, v, -1.0f, all);
        Reg::Exp(t, t, all);
        Reg::Adds(t, t, 1.0f, all);
        Reg::Div(v, v, t, all);
        Reg::StoreAlign(x + i * 64, v, all);
    }
}
```

## Fix
Writes one `__simd_vf__` function for the whole chain, and stores only what is read later. The chain may run through
helpers and `if constexpr`, and may hold:

| Steps | Become |
|---|---|
| Arithmetic, bit operations, `Exp`, `Ln`, `Sqrt`, roundings | The instructions that the vendor's library uses |
| `Cast` between types of 1, 2 and 4 bytes | A cast in the lanes of the widest type |
| `Duplicate` | A register that is filled before the loop |
| `Compare` and `Select` | A mask register |
| `ReduceSum` of `float`, `ReduceMax`, `ReduceMin` | An accumulator. What needs the result goes into a further loop |
| Arithmetic on such a result, with a count of 1 or after `GetValue` | Instructions between the loops |

Results keep their bits, except that a sum is added in another order. With `exact-floats = true` a chain ends at a sum.

It is refused if a step has no register form (`Tanh`, a call with strides), if [nothing proves](../proofs.md) that the
steps have one count or that their operands are the same or apart, if a comparison's bits are needed in UB, or if the
code is also built for another chip.

A formula that both arms of an `if constexpr` call is written once. If other code still needs a helper of five steps or
more, the fix is refused, since the formula would then stand twice. Equal chains without comments share one function.

| What only the chain needed | Becomes |
|---|---|
| Variables, constants, helpers, scratch buffers | Deleted, with their comments and their rows in a comment's table |
| Scratch that another arm of an `if constexpr` still uses | Set up and fetched only for that arm |
| What a step's comment says of buffers, alignment or barriers | Deleted. The rest moves with the step |
| Its share in the host's divisor of UB | [Taken out](../tuning.md#after-a-chain), or else named in the report |

A set-up that is now for one arm joins a neighbouring block with the same condition. The host keeps its comments and
gains one line. The report lists the lines of comments that may no longer hold: those that name something deleted, or
explain changed declarations, set-up or numbers.

## Not reported
Chains of fewer than three operations, and chips other than the 950, which have no vector registers. A loop, a branch
at run time or a copy ends a chain. A helper that holds one, or takes tensors from a queue, has chains of its own.

Some chains are reported only where pedantic rules are, or if the rule is selected by name:
- Those of three operations or of a single register's length, and those in which no value goes through three.
- Those that set up a table of indices or weights, or that run 20 times less often than other vector work.
- Those that have a step with no register form, several counts, or another chip.
"""

from collections.abc import Iterator

from kernlint.analyzer.ascend.analyses.chains import Chain, chains_of
from kernlint.analyzer.ascend.analyses.side_work import is_dwarfed, makes_a_table
from kernlint.analyzer.ascend.api import VECTOR_BYTES, OpKind
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.build.chips import other_chip
from kernlint.analyzer.findings import Finding
from kernlint.analyzer.source import Span
from kernlint.analyzer.targets import ASCEND950
from kernlint.checks.registry import Group, rule

_SHORTEST_CHAIN = 3
_SHORTEST_THAT_PAYS = 4


@rule("ub-round-trip", Group.PERF, targets=("ascend950",))
def check(unit: TracedUnit) -> Iterator[Finding[Chain]]:
    chains = {each: kernel for kernel in unit.kernels for each in chains_of(kernel) if each.length >= _SHORTEST_CHAIN}
    reported: list[Span] = []
    # Instances of a template may see more or less of one chain.
    for chain in sorted(chains, key=lambda each: -len(each.steps)):
        first, last = (each.span for each in chain.ends)
        if first.path != unit.source.path or any(each.start < last.end and first.start < each.end for each in reported):
            continue
        reported.append(Span(first.source, first.start, last.end))
        steps = chain.steps
        runs = ((each.steps, kernel) for each, kernel in chains.items() if each.ends[0].span == first)
        is_minor = not _pays(chain) or all(makes_a_table(*run) or is_dwarfed(run[0], OpKind.COMPUTE) for run in runs)
        yield Finding(
            first,
            f"{chain.length} operations, from `{steps[0].name}` to `{steps[-1].name}`, pass results through UB",
            related=[(steps[-1].span, "the chain ends here")],
            help="compute the whole chain in one vector function",
            subject=chain,
            is_pedantic=is_minor or other_chip(unit.source, unit.project, ASCEND950) is not None,
        )


def _pays(chain: Chain) -> bool:
    count = chain.count
    if count is None or chain.is_interrupted or chain.length < _SHORTEST_THAT_PAYS or chain.depth < _SHORTEST_CHAIN:
        return False
    return count.integer is None or count.integer * (chain.steps[0].writes[0].element.size or 4) > VECTOR_BYTES
