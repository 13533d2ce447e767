"""The calls that manage buffers, order pipes and cores, or set modes."""

from kernlint.analyzer.ascend.api.entry import ApiCall, OpKind, Returns, Trait, roles
from kernlint.analyzer.hardware import Pipe


def _call(
    spellings: str, kind: OpKind, *traits: Trait, operands: str = "", returns: Returns = Returns.UNKNOWN
) -> ApiCall:
    name, *aliases = spellings.split(" or ")
    pipe = Pipe.S if kind in (OpKind.GET_VALUE, OpKind.SET_VALUE) else None
    return ApiCall(name, kind, roles(operands), frozenset(traits), tuple(aliases), pipe=pipe, returns=returns)


def _each(names: str, kind: OpKind, *traits: Trait, returns: Returns = Returns.UNKNOWN) -> list[ApiCall]:
    return [_call(name, kind, *traits, returns=returns) for name in names.split()]


_OUTSIDE = Trait.OUTSIDE_VECTOR_FUNCTIONS

METHODS = (
    # Of a `TPipe` or `TBufPool`
    _call("InitBuffer", OpKind.INIT_BUFFER, _OUTSIDE),
    _call("InitBufPool", OpKind.INIT_BUFFER, Trait.MAKES_POOL),
    *_each("Reset Destroy", OpKind.RESET),
    # Of a queue or `TBuf`
    _call("AllocTensor", OpKind.ALLOC, _OUTSIDE),
    _call("EnQue", OpKind.ENQUEUE, _OUTSIDE),
    _call("DeQue", OpKind.DEQUEUE, _OUTSIDE),
    _call("FreeTensor", OpKind.FREE, _OUTSIDE),
    _call("Get", OpKind.GET, operands="count"),
    _call("GetWithOffset", OpKind.GET, operands="count other"),
    # Of a tensor
    _call("SetGlobalBuffer", OpKind.BIND),
    _call("GetValue or operator()", OpKind.GET_VALUE),
    _call("SetValue", OpKind.SET_VALUE),
    _call("GetPhyAddr", OpKind.UNKNOWN, returns=Returns.POINTER),
    _call("ReinterpretCast", OpKind.UNKNOWN, returns=Returns.SAME_MEMORY),
    *_each("GetSize GetLength", OpKind.UNKNOWN, Trait.READS_SIZE, returns=Returns.METADATA),
    *_each("SetSize SetShapeInfo SetBufferLen SetUserTag", OpKind.UNKNOWN, returns=Returns.METADATA),
    # Of a `ListTensorDesc`
    _call("GetDataPtr", OpKind.UNKNOWN, Trait.READS_TENSOR_LIST),
)

CONTROL_CALLS = (
    # Ordering
    _call("SetFlag or set_flag", OpKind.SET_FLAG, _OUTSIDE),
    _call("WaitFlag or wait_flag", OpKind.WAIT_FLAG, _OUTSIDE),
    _call("PipeBarrier or pipe_barrier", OpKind.BARRIER, Trait.BARRIER, _OUTSIDE),
    _call("SyncAll", OpKind.SYNC_CORES, Trait.JOINS_CORES, _OUTSIDE),
    _call("CrossCoreSetFlag", OpKind.SYNC_CORES, Trait.RAISES_CORE_FLAG, _OUTSIDE),
    _call("CrossCoreWaitFlag", OpKind.SYNC_CORES, Trait.AWAITS_CORE_FLAG, _OUTSIDE),
    *_each("IBSet IBWait", OpKind.SYNC_CORES, _OUTSIDE),
    _call("DataSyncBarrier or dsb", OpKind.OTHER, Trait.BARRIER),
    _call("dmb", OpKind.UNKNOWN, Trait.BARRIER),
    _call("DataCacheCleanAndInvalid or dcci", OpKind.OTHER, Trait.FLUSHES_CACHE),
    _call("FetchEventID", OpKind.OTHER, returns=Returns.PURE),
    _call("AllocEventID", OpKind.OTHER, Trait.RESERVES_EVENT),
    *_each("ReleaseEventID FreeAllEvent", OpKind.OTHER),
    # Modes
    _call("SetAtomicAdd", OpKind.OTHER, Trait.ATOMIC_MODE, Trait.ATOMICS_ON, Trait.ADDS),
    *_each("SetAtomicMax SetAtomicMin", OpKind.OTHER, Trait.ATOMIC_MODE, Trait.ATOMICS_ON),
    _call("DisableDmaAtomic or SetAtomicNone", OpKind.OTHER, Trait.ATOMIC_MODE, Trait.ATOMICS_OFF),
    _call("SetAtomicType", OpKind.OTHER, Trait.ATOMIC_MODE),
    *_each("SetLoopModePara SetPadValue", OpKind.OTHER, Trait.COPY_MODE),
    *_each("ResetLoopModePara SetL2CacheHint SetDeqScale", OpKind.OTHER),
    _call("SetMaskCount", OpKind.OTHER, Trait.SETS_MASK, Trait.COUNTER_MASK_ON),
    _call("SetMaskNorm", OpKind.OTHER, Trait.SETS_MASK, Trait.COUNTER_MASK_OFF),
    *_each("SetVectorMask ResetMask", OpKind.OTHER, Trait.SETS_MASK),
    *_each("SetCtrlSpr GetCtrlSpr ClearSpr", OpKind.OTHER),
    _call("GetSpr", OpKind.OTHER, Trait.AWAITS_VECTOR_UNIT),
    _call("SetSysWorkspace or SetSysWorkSpace", OpKind.OTHER),
    # Those that the model does not follow, though rules look for them
    *_each("PopStackBuffer GetAbsAddr SetAddr LocalMemAllocator get_imm", OpKind.UNKNOWN, Trait.PLACES_IN_UB),
    *_each("InitGlobalMemory InitOutput", OpKind.UNKNOWN, Trait.FILLS_GM),
    *_each("AtomicAdd AtomicSub AtomicMin AtomicMax AtomicCas AtomicExch", OpKind.UNKNOWN, Trait.ATOMIC_UPDATE),
    *_each("AtomicAnd AtomicOr AtomicXor", OpKind.UNKNOWN, Trait.ATOMIC_UPDATE),
)

ATOMIC_UPDATE_FAMILIES = (
    "asc_atomic_", "__atomic_fetch_", "__atomic_exchange", "__atomic_compare_", "__sync_fetch_", "__sync_val_",
    "__sync_bool_", "__sync_lock_", *(f"__sync_{name}_and_" for name in ("add", "sub", "or", "and", "xor")),
)  # fmt: skip
"""The prefixes of the SIMT API's and the compiler's own atomic updates."""
