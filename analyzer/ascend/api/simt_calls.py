"""The calls that start SIMT threads, and those that the threads make."""

from kernlint.analyzer.ascend.api.entry import ApiCall, OpKind, Returns, Trait
from kernlint.analyzer.hardware import Pipe

SIMT_CALLS = (
    # It also starts a vector function, which is followed like any other call.
    ApiCall("asc_vf_call", traits=frozenset({Trait.LAUNCHES}), aliases=("VF_CALL",), pipe=Pipe.V),
    ApiCall("asc_syncthreads", OpKind.OTHER, aliases=("ThreadBarrier",)),
    ApiCall("asc_threadfence", OpKind.OTHER, aliases=("ThreadFence",)),
    ApiCall("asc_threadfence_block", OpKind.OTHER),
    # Each thread has its own answer.
    *(ApiCall(name, OpKind.OTHER) for name in ("GetThreadIdx", "GetThreadNum")),
    ApiCall("UintDiv", OpKind.OTHER, returns=Returns.PURE),
)
