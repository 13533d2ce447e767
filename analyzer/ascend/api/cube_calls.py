"""The calls that run on a cube core, and the methods of a `Matmul` object, which hands its work to one."""

from kernlint.analyzer.ascend.api.entry import ApiCall, OpKind, Trait, roles
from kernlint.analyzer.hardware import PIPES, Pipe

_M, _MTE1, _FIX = PIPES["M"], PIPES["MTE1"], PIPES["FIX"]
_RUNS = Trait.RUNS_MATMUL


def _each(names: str, kind: OpKind, operands: str = "", pipe: Pipe | None = None, *traits: Trait) -> list[ApiCall]:
    return [ApiCall(name, kind, roles(operands), frozenset(traits), pipe=pipe) for name in names.split()]


CUBE_CALLS = (
    # From GM they run on MTE2, as every copy does.
    *_each("LoadData LoadDataWithTranspose LoadDataWithStride LoadDataWithSparse", OpKind.CUBE, "dst src", _MTE1),
    *_each("Mmad MmadMx MmadWithSparse", OpKind.CUBE, "dst src src", _M, Trait.TAKES_UNIT_FLAG),
    *_each("Fixpipe", OpKind.CUBE, "dst src", _FIX),
    # In L0A and L0B it runs on MTE1.
    ApiCall("InitConstValue", OpKind.CUBE, roles("dst"), frozenset({Trait.FILLS}), ("Fill",), pipe=Pipe.MTE2),
    # Settings for later calls
    *_each("SetFmatrix SetLoadDataRepeat SetLoadDataRepeatWithStride", OpKind.OTHER),
    *_each("SetLoadDataBoundary SetLoadDataPaddingValue", OpKind.OTHER),
    *_each("SetHF32Mode SetHF32TransMode SetMMLayoutTransform SetMMColumnMajor SetMMRowMajor", OpKind.OTHER),
    *_each("SetFixpipeNz2ndFlag SetFixpipePreQuantFlag SetFixPipeConfig SetFixPipeClipRelu", OpKind.OTHER),
    *_each("REGIST_MATMUL_OBJ REGIST_MATMUL_OBJ_STATIC", OpKind.MATMUL, "", None, _RUNS),
)

MATMUL_METHODS = (
    *_each("SetTensorA SetTensorB SetTensorScaleA SetTensorScaleB SetBias SetQuantVector", OpKind.MATMUL, "src"),
    *_each("SetAntiQuantVector", OpKind.MATMUL, "src src"),
    *_each("SetSparseIndex", OpKind.MATMUL, "src"),
    *_each("SetWorkspace SetLocalWorkspace", OpKind.MATMUL, "scratch"),
    *_each("SetOrgShape SetSingleShape SetTail SetBatchNum SetHF32 SetSubBlockIdx", OpKind.MATMUL),
    *_each("SetQuantScalar SetAntiQuantScalar DisableBias ClearBias SetUserDefInfo SetSelfDefineData", OpKind.MATMUL),
    *_each("IterateAll IterateBatch GetTensorC GetBatchTensorC GetBatchC", OpKind.MATMUL, "dst", None, _RUNS),
    *_each("Init Iterate IterateNBatch End", OpKind.MATMUL, "", None, _RUNS),
    *_each("WaitIterateAll WaitIterateBatch WaitGetTensorC AsyncGetTensorC", OpKind.MATMUL, "", None, _RUNS),
)  # fmt: skip
"""Their names are common ones, so they are looked up only for an object that is known to be a `Matmul`."""

MATMUL_CLASSES = frozenset({"Matmul", "MatmulImpl"})
PLAIN_MATMUL_ARGUMENTS = range(3, 6)
"""The types of its matrices, and its configuration. Further template arguments bring the user's code into its calls."""
MMAD_FIELDS = ("m", "n", "k", "unitFlag", "cmatrixSource", "cmatrixInitVal")
UNIT_FLAG = "unitFlag"

COPY_PIPES: dict[tuple[str | None, str | None], Pipe] = {
    **{("gm", target): Pipe.MTE2 for target in ("cbuf", "ca", "cb")},
    **{("cbuf", target): _MTE1 for target in ("ca", "cb", "biasbuf")},
    **{("cc", target): _FIX for target in ("gm", "cbuf")},
    ("cbuf", "fbuf"): _FIX,
    ("cbuf", "gm"): Pipe.MTE3,
}
"""By the spaces of source and destination. The pipe between UB and a cube core's memories depends on the chip."""
CUBE_QUEUE_PIPES = {
    **dict.fromkeys(("A1", "B1", "C1"), ("MTE2", "MTE1")),
    **dict.fromkeys(("A2", "B2", "C2"), ("MTE1", "M")),
    "CO1": ("M", "FIX"),
}
"""By a queue's position, the pipe that fills its buffers and the one that reads them."""
