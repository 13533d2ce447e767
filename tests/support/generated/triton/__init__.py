"""For each Triton rule with a fixer, a function from a random generator to a kernel, its launcher and hidden calls.

A twist is a kernel that is right as it stands, or for which the obvious rewrite is wrong.
"""

from functools import partial

from support.generated.triton import counts, masks, offsets, paddings, tuners

TRITON_FAMILIES = {
    "unmasked-tail": masks.generate,
    "reduction-padding": paddings.generate,
    "autotune-mutates-input": tuners.generate,
    "int32-offset-overflow": partial(offsets.generate, by_program=False),
    "int32-program-offset": partial(offsets.generate, by_program=True),
    "varying-constexpr": partial(counts.generate, is_constant=True),
    "missing-do-not-specialize": partial(counts.generate, is_constant=False, target="ascend910b"),
    "specialized-count": partial(counts.generate, is_constant=False),
}
