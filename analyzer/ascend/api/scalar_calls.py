"""The calls that only give a value, and leave no operation in a trace."""

from kernlint.analyzer.ascend.api.entry import ApiCall, IntegerFormula, Returns
from kernlint.analyzer.ascend.api.names import BLOCK_BYTES, VECTOR_BYTES
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.scalars import INT32, UINT32


def _each(names: str, returns: Returns) -> list[ApiCall]:
    return [ApiCall(name, returns=returns) for name in names.split()]


SCALAR_CALLS = (
    ApiCall("GetVecLen", aliases=("GetVRegSize",), constant=VECTOR_BYTES),
    ApiCall("GetDataBlockSizeInBytes", aliases=("GetUbBlockSize",), constant=BLOCK_BYTES),
    ApiCall("GetBlockIdx", aliases=("get_block_idx",), returns=Returns.CORE_INDEX),
    ApiCall("GetSubBlockIdx", aliases=("get_subblockid",), returns=Returns.CORE_INDEX),
    ApiCall("GetBlockNum", aliases=("get_block_num",), returns=Returns.CORE_COUNT),
    *_each("GetTaskRation GetSubBlockNum", Returns.CORE_COUNT),
    ApiCall("GetTPipePtr", returns=Returns.PIPE),
    ApiCall("GetUserWorkspace", returns=Returns.WORKSPACE),
    # The toolkit's helpers, whose headers are never in a project. If a project defines the name, its body is followed.
    ApiCall("CeilDivision", formula=IntegerFormula(Opcode.CEIL_DIV, type=INT32)),
    ApiCall("DivCeil", formula=IntegerFormula(Opcode.CEIL_DIV, type=UINT32)),
    ApiCall("AlignUp", formula=IntegerFormula(Opcode.CEIL_DIV, aligns=True, type=UINT32)),
    ApiCall("CeilDiv", aliases=("Ceil",), formula=IntegerFormula(Opcode.CEIL_DIV)),
    ApiCall("CeilAlign", aliases=("Aligned",), formula=IntegerFormula(Opcode.CEIL_DIV, aligns=True)),
    ApiCall("FloorDiv", formula=IntegerFormula(Opcode.DIV)),
    ApiCall("FloorAlign", formula=IntegerFormula(Opcode.DIV, aligns=True)),
    ApiCall("min", aliases=("Min",), formula=IntegerFormula(Opcode.MIN)),
    ApiCall("max", aliases=("Max",), formula=IntegerFormula(Opcode.MAX)),
    *_each("TILING_KEY_IS ToFloat ToBfloat16 ScalarCast sqrt abs fabsf expf dim3 Dim3", Returns.PURE),
    *_each("ScalarCountLeadingZero ScalarGetCountOfValue ScalarGetSFFValue GetSysWorkSpacePtr", Returns.PURE),
    # Those that the tracer sees through or skips
    *_each("likely unlikely __builtin_expect forward move", Returns.FIRST_ARGUMENT),
    *_each("ASSERT ASCENDC_ASSERT ascendc_assert assert printf PRINTF DumpTensor ASC_OP_LOGD", Returns.NOTHING),
    *_each("KERNEL_TASK_TYPE_DEFAULT KERNEL_TASK_TYPE", Returns.NOTHING),
    *_each("REGISTER_TILING_DEFAULT REGISTER_TILING_FOR_TILINGKEY REGISTER_NONE_TILING", Returns.NOTHING),
    *_each("GET_TILING_DATA GET_TILING_DATA_WITH_STRUCT GET_TILING_DATA_MEMBER", Returns.NOTHING),
)
