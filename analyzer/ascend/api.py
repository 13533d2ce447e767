"""The vendor's API, as far as the model needs it."""

from enum import StrEnum
from typing import NamedTuple

from kernlint.analyzer.hardware import ALIGNMENTS, PIPES, positions_in
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.scalars import INT32, UINT32, ScalarType


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


class OpKind(StrEnum):
    """What an operation does."""

    INIT_BUFFER = "init-buffer"
    RESET = "reset"
    ALLOC = "alloc"
    ENQUEUE = "enqueue"
    DEQUEUE = "dequeue"
    FREE = "free"
    GET = "get"
    BIND = "bind"
    """`SetGlobalBuffer`."""
    LOAD = "load"
    STORE = "store"
    COMPUTE = "compute"
    """A tensor-level vector call, or a copy within UB."""
    REGISTER = "register"
    GET_VALUE = "get-value"
    SET_VALUE = "set-value"
    SET_FLAG = "set-flag"
    WAIT_FLAG = "wait-flag"
    BARRIER = "barrier"
    SYNC_CORES = "sync-cores"
    OTHER = "other"
    """A vendor call that touches no tensor: event ids, atomic and mask modes."""
    UNKNOWN = "unknown"
    """A call or macro that the model could not follow. It may do anything to its arguments."""


class Helper(NamedTuple):
    """What a function of two integers computes."""

    op: Opcode
    aligns: bool = False
    """Whether it multiplies the quotient by the divisor again."""
    type: ScalarType | None = None
    """That of its parameters. None for a template."""


VECTOR_BYTES = 256
BLOCK_BYTES = ALIGNMENTS["UB"]
MAX_BUFFERS_PER_POSITION = 8
MAX_BUFFERS = 63

VENDOR_NAMESPACES = _words("AscendC Reg MicroAPI")
DEVICE_SPECIFIERS = _words(
    "__aicore__ aicore __global__ __simd_vf__ __simd_callee__ __simt_vf__ __simt_callee__ __host_aicore__ "
    "AICORE CATLASS_DEVICE CATLASS_GLOBAL ACT_DEVICE"
)
FORCE_INLINE_SPECIFIERS = _words("always_inline __always_inline__ __forceinline__ __force_inline__ __forceinline")
VECTOR_FUNCTION_LAUNCHERS = _words("asc_vf_call VF_CALL")

OBJECT_KINDS = {
    "TPipe": "pipe",
    "TBufPool": "pipe",
    "TQue": "queue",
    "TQueBind": "queue",
    "TBuf": "buffer",
    "RegTensor": "register",
    "MaskReg": "mask",
    "AddrReg": "address",
    "UnalignReg": "unalign",
    "UnalignRegForLoad": "unalign",
    "UnalignRegForStore": "unalign",
    "DataCopyParams": "params",
    "DataCopyExtParams": "params",
    "DataCopyPadParams": "params",
    "DataCopyPadExtParams": "params",
}
TENSOR_SPACES = {"LocalTensor": "ubuf", "GlobalTensor": "gm"}
REGISTER_KINDS = _words("register mask address unalign")
UB_POSITIONS = positions_in("UB")
COPY_FIELDS = ("blockCount", "blockLen", "srcStride", "dstStride", "rsv")
PAD_FIELDS = ("isPad", "leftPadding", "rightPadding", "paddingValue")
COPY_FIELD_TYPES = {
    "DataCopyParams": dict.fromkeys(COPY_FIELDS[:4], "uint16_t"),
    "DataCopyExtParams": {"blockCount": "uint16_t", "blockLen": "uint32_t"},  # The strides' types differ by chip.
}
FIELD_ALIASES = {"srcGap": "srcStride", "dstGap": "dstStride"}

CONSTANTS = {
    "ONE_BLK_SIZE": 32,
    "ONE_REPEAT_BYTE_SIZE": 256,
    "VECTOR_REG_WIDTH": 256,
    "DEFAULT_BLK_NUM": 8,
    "DEFAULT_REPEAT_STRIDE": 8,
    "MAX_REPEAT_TIMES": 255,
}
_ENUMERATORS = frozenset({*(f"PIPE_{pipe}" for pipe in (*PIPES, "ALL")), *(f"EVENT_ID{n}" for n in range(8))})
_ENUMERATORS |= _words("g_coreType AIC AIV")
CONSTANT_FUNCTIONS = {"GetVecLen": 256, "GetVRegSize": 256, "GetDataBlockSizeInBytes": 32, "GetUbBlockSize": 32}
CORE_FUNCTIONS = _words("GetBlockIdx get_block_idx GetSubBlockIdx get_subblockid")
CORE_COUNT_FUNCTIONS = _words("GetBlockNum get_block_num GetTaskRation GetSubBlockNum")
CORE_VARIABLES = {"block_idx": "GetBlockIdx", "block_num": "GetBlockNum"}
CORE_KIND_TESTS = _words("ASCEND_IS_AIV ASCEND_IS_AIC")
SAME_TYPE_TRAITS = _words("is_same is_same_v IsSameType IsSameTypeV")
# The toolkit's own, whose headers are never in a project. Where a project defines the name, its body is followed.
ARITHMETIC_HELPERS = {
    "CeilDivision": Helper(Opcode.CEIL_DIV, type=INT32),
    "DivCeil": Helper(Opcode.CEIL_DIV, type=UINT32),
    "AlignUp": Helper(Opcode.CEIL_DIV, aligns=True, type=UINT32),
    **dict.fromkeys(("CeilDiv", "Ceil"), Helper(Opcode.CEIL_DIV)),
    **dict.fromkeys(("CeilAlign", "Aligned"), Helper(Opcode.CEIL_DIV, aligns=True)),
    "FloorDiv": Helper(Opcode.DIV),
    "FloorAlign": Helper(Opcode.DIV, aligns=True),
    **dict.fromkeys(("min", "Min"), Helper(Opcode.MIN)),
    **dict.fromkeys(("max", "Max"), Helper(Opcode.MAX)),
}

QUEUE_METHODS = {
    "AllocTensor": OpKind.ALLOC,
    "EnQue": OpKind.ENQUEUE,
    "DeQue": OpKind.DEQUEUE,
    "FreeTensor": OpKind.FREE,
}
SYNC_FUNCTIONS = {
    **dict.fromkeys(("SetFlag", "set_flag"), OpKind.SET_FLAG),
    **dict.fromkeys(("WaitFlag", "wait_flag"), OpKind.WAIT_FLAG),
    **dict.fromkeys(("PipeBarrier", "pipe_barrier"), OpKind.BARRIER),
    **dict.fromkeys(("SyncAll", "CrossCoreSetFlag", "CrossCoreWaitFlag", "IBSet", "IBWait"), OpKind.SYNC_CORES),
}
COPY_FUNCTIONS = _words("DataCopy DataCopyPad")
OTHER_FUNCTIONS = _words(
    "FetchEventID AllocEventID ReleaseEventID FreeAllEvent SetAtomicAdd SetAtomicMax SetAtomicMin SetAtomicNone "
    "SetAtomicType DisableDmaAtomic SetMaskCount SetMaskNorm SetVectorMask ResetMask SetLoopModePara "
    "ResetLoopModePara SetPadValue SetCtrlSpr GetCtrlSpr ClearSpr GetSpr SetDeqScale DataCacheCleanAndInvalid "
    "DataSyncBarrier SetSysWorkspace SetSysWorkSpace SetL2CacheHint dsb dcci"
)
IGNORED_CALLS = _words(
    "ASSERT ASCENDC_ASSERT ascendc_assert assert printf PRINTF KERNEL_TASK_TYPE_DEFAULT KERNEL_TASK_TYPE "
    "REGISTER_TILING_DEFAULT REGISTER_TILING_FOR_TILINGKEY REGISTER_NONE_TILING GET_TILING_DATA "
    "GET_TILING_DATA_WITH_STRUCT GET_TILING_DATA_MEMBER DumpTensor ASC_OP_LOGD"
)
TRANSPARENT_CALLS = _words("likely unlikely __builtin_expect forward move")
PURE_FUNCTIONS = _words(
    "TILING_KEY_IS ToFloat ToBfloat16 ScalarCast sqrt abs fabsf expf ScalarCountLeadingZero ScalarGetCountOfValue "
    "ScalarGetSFFValue dim3 Dim3"
)
TENSOR_FUNCTIONS = _words(
    "Abs Add AddRelu Adds And ArithProgression Axpy BlockReduceMax BlockReduceMin BlockReduceSum Brcb BroadCast "
    "Broadcast Cast CastDeq Ceil ClampMax ClampMin Compare CompareScalar Compares Concat Copy Cos CreateVecIndex "
    "CumSum Div Divs Duplicate Erf Exp Extract FasterGelu Floor FusedMulAdd Gather GatherMask Gatherb Gelu LeakyRelu "
    "Ln Log Max Maxs Mean Min Mins MrgSort Mul MulAddDst Muls Neg Not Or PairReduceSum Power Reciprocal ReduceMax "
    "ReduceMin ReduceSum Relu RepeatReduceSum Round Rsqrt Scatter Select ShiftLeft ShiftRight Sigmoid Sign Silu Sin "
    "SoftMax Sort Sort32 Sqrt Sub Subs Sum Tanh TransDataTo5HD Transpose WholeReduceMax WholeReduceMin "
    "WholeReduceSum Xor"
)
# Those that write one element for each that their last argument counts.
COUNTED_FUNCTIONS = _words(
    "Abs Add AddRelu Adds And Axpy Cast Div Divs Duplicate Exp FusedMulAdd LeakyRelu Ln Max Maxs Min Mins Mul "
    "MulAddDst Muls Neg Not Or Reciprocal Relu Rsqrt ShiftLeft ShiftRight Sqrt Sub Subs"
)
# The other tensor calls are routines that, on some chip, use the scalar pipe and synchronise with it.
PURELY_VECTOR_FUNCTIONS = COUNTED_FUNCTIONS | _words(
    "BlockReduceMax BlockReduceMin BlockReduceSum Brcb Compare CompareScalar Compares Copy DataCopy Gather Gatherb "
    "PairReduceSum RepeatReduceSum Select Sort32 Transpose WholeReduceMax WholeReduceMin WholeReduceSum "
    "Ceil Cos Erf FasterGelu Floor Gelu Log Round Sigmoid Sign Silu Sin Tanh Xor"
)
ATOMIC_UPDATES = _words("AtomicAdd AtomicSub AtomicMin AtomicMax AtomicCas AtomicExch AtomicAnd AtomicOr AtomicXor")
ATOMIC_UPDATE_FAMILIES = (
    "asc_atomic_", "__atomic_fetch_", "__atomic_exchange", "__atomic_compare_", "__sync_fetch_", "__sync_val_",
    "__sync_bool_", "__sync_lock_", *(f"__sync_{name}_and_" for name in ("add", "sub", "or", "and", "xor")),
)  # fmt: skip
SCALAR_OUTPUTS = {"GatherMask": -1}
"""The argument in which a function returns a scalar."""
ALLOCATING_METHODS = _words("InitBuffer InitBufPool")
L1_FILLS = _words("InitConstValue")
ELEMENTWISE_FUNCTIONS = _words("Abs Add Adds Axpy Cast Div Exp Ln Max Maxs Min Mins Mul Muls Relu Rsqrt Sqrt Sub")
REGISTER_MAKERS = {"CreateMask": "mask", "UpdateMask": "mask", "MoveMask": "mask", "CreateAddrReg": "address"}
READS_DESTINATION = _words("MulAddDst MulDstAdd FusedMulAdd Axpy")
TWO_DESTINATIONS = _words(
    "Interleave DeInterleave MaskInterleave MaskDeInterleave Mull AddC SubC AddCarryOut SubCarryOut"
)

# Old register spellings, by the current name that operations are known under. Copies differ by direction.
REGISTER_RENAMES = {
    "mem_bar": "LocalMemBar",
    "DataCopyUnAlignPre": "LoadUnAlignPre",
    "DataCopyUnAlignPost": "StoreUnAlignPost",
    "DataCopyGather": "Gather",
    "DataCopyScatter": "Scatter",
    "GatherMask": "Squeeze",
    "Copy": "Move",
    "CompareScalar": "Compares",
    "Mula": "MulAddDst",
    "FusedMulDstAdd": "MulDstAdd",
    "FusedExpSub": "ExpSub",
    **{f"Mask{name}": name for name in ("And", "Or", "Xor", "Not")},
    **{f"Reduce{name}": "Reduce" for name in ("Sum", "Max", "Min")},
    **{f"Reduce{name}WithDataBlock": "ReduceDataBlock" for name in ("Sum", "Max", "Min")},
}
REGISTER_COPIES = {"DataCopy": ("LoadAlign", "StoreAlign"), "DataCopyUnAlign": ("LoadUnAlign", "StoreUnAlign")}
REGISTER_FUNCTIONS = _words(
    "LoadAlign StoreAlign LoadUnAlign StoreUnAlign Load Store Pack UnPack MaskPack MaskUnPack MaskSel MaskMov Arange "
    "Truncate ShiftLefts ShiftRights AbsSub MulsCast Prelu Unsqueeze GatherB Histograms LocalMemBar mem_bar"
)

KNOWN_FUNCTIONS = frozenset().union(
    CONSTANT_FUNCTIONS, CORE_FUNCTIONS, CORE_COUNT_FUNCTIONS, ARITHMETIC_HELPERS, SYNC_FUNCTIONS, COPY_FUNCTIONS,
    OTHER_FUNCTIONS, PURE_FUNCTIONS, TENSOR_FUNCTIONS, REGISTER_FUNCTIONS, REGISTER_MAKERS, REGISTER_RENAMES,
    REGISTER_RENAMES.values(), REGISTER_COPIES, READS_DESTINATION, TWO_DESTINATIONS,
    ("GetTPipePtr", "GetUserWorkspace"),
)  # fmt: skip


def is_constant(name: str) -> bool:
    """Whether an unqualified name is one of the vendor's constants, enumerators or built-in variables."""
    return any(name in names for names in (CONSTANTS, _ENUMERATORS, CORE_VARIABLES, CORE_KIND_TESTS))
