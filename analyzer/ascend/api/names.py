"""The vendor's types, constants and specifiers: the names that are not calls."""

from kernlint.analyzer.hardware import ALIGNMENTS, CORE_KINDS, PIPES, positions_in


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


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

SIMT_SPECIFIERS = _words("__simt_vf__ __simt_callee__")
VECTOR_ONLY_KERNEL_TYPES = _words("KERNEL_TYPE_AIV_ONLY KERNEL_TYPE_MIX_AIV_1_0")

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
    "MmadParams": "params",
}
TENSOR_SPACES = {"LocalTensor": "ubuf", "GlobalTensor": "gm"}
REGISTER_KINDS = _words("register mask address unalign")
UB_POSITIONS = positions_in("UB")
CUBE_SPACES = {"cbuf": "L1", "ca": "L0A", "cb": "L0B", "cc": "L0C", "biasbuf": "BIAS", "fbuf": "FIXBUF"}
"""The address spaces of a cube core, with the memory that each stands for."""
POSITION_SPACES = {
    position: space for space, memory in (*CUBE_SPACES.items(), ("ubuf", "UB")) for position in positions_in(memory)
}
COPY_FIELDS = ("blockCount", "blockLen", "srcStride", "dstStride", "rsv")
PAD_FIELDS = ("isPad", "leftPadding", "rightPadding", "paddingValue")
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
_ENUMERATORS |= {"g_coreType", *(kind.constant for kind in CORE_KINDS.values())}
CORE_VARIABLES = {"block_idx": "GetBlockIdx", "block_num": "GetBlockNum"}
CORE_KIND_TESTS = _words("ASCEND_IS_AIV ASCEND_IS_AIC")
SAME_TYPE_TRAITS = _words("is_same is_same_v IsSameType IsSameTypeV")


def is_constant(name: str) -> bool:
    """Whether an unqualified name is one of the vendor's constants, enumerators or built-in variables."""
    return any(name in names for names in (CONSTANTS, _ENUMERATORS, CORE_VARIABLES, CORE_KIND_TESTS))
