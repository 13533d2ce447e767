"""Kernels with an unbounded loop in a function that takes many arguments."""

from support.generated.kernel import Kernel, block

_SPECIFIERS = ("__aicore__", "__aicore__ inline", "static __aicore__", "__aicore__ static inline", "inline __aicore__")


def generate(random):
    kernel = Kernel(random, ("float", "int32_t"))
    host = kernel.host
    host.setting("jobs", (20, 3, 7), (0, 1, -1))
    host.setting("step", (1, 2, 3), (0,))
    host.tensors("128", host.sharing())
    weights = [f"w{number}" for number in range(kernel.pick(5, 6, 8))]
    job = [
        *block("if (at >= jobs || xGm.GetValue(at) == 12345)", ["return;"]),
        f"yGm.SetValue(at * step, xGm.GetValue(at) + {' + '.join(weights)});",
    ]
    lines = ["int32_t at = 0;", *block(kernel.pick("while (true)", "for (;;)", "while (1)"), [*job, "at++;"])]
    parameters = ["GlobalTensor<T>& xGm", "GlobalTensor<T>& yGm", "int32_t jobs", "int32_t step"]
    head = (
        f"{kernel.pick(*_SPECIFIERS)} void Serve({', '.join([*parameters, *(f'int32_t {each}' for each in weights)])})"
    )
    kernel.function(head, lines, is_template=kernel.chance(0.3))
    arguments = [host.field("jobs", "int32_t"), host.field("step", "int32_t"), *map(str, range(len(weights)))]
    kernel.body = [f"Serve(xGm, yGm, {', '.join(arguments)});"]
    return kernel.program(edits_scalars=True)
