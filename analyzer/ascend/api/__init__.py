"""The table of the vendor's API. One entry says all that is known about a call, and no other file lists API names.

`entry.py` defines the fields, the `*_calls.py` files hold the entries, and `table.py` looks them up.
"""

from kernlint.analyzer.ascend.api.entry import (
    ApiCall,
    Combine,
    Extent,
    IntegerFormula,
    Masking,
    OpKind,
    Returns,
    Role,
    Trait,
)
from kernlint.analyzer.ascend.api.names import (
    BLOCK_BYTES,
    CONSTANTS,
    COPY_FIELD_TYPES,
    COPY_FIELDS,
    CORE_KIND_TESTS,
    CORE_VARIABLES,
    DEVICE_SPECIFIERS,
    FIELD_ALIASES,
    FORCE_INLINE_SPECIFIERS,
    MAX_BUFFERS,
    MAX_BUFFERS_PER_POSITION,
    OBJECT_KINDS,
    PAD_FIELDS,
    REGISTER_KINDS,
    SAME_TYPE_TRAITS,
    TENSOR_SPACES,
    UB_POSITIONS,
    VECTOR_BYTES,
    VENDOR_NAMESPACES,
    is_constant,
)
from kernlint.analyzer.ascend.api.table import (
    ADDING_WORDS,
    ALLOCATING_METHODS,
    CORE_FUNCTIONS,
    ENTRIES,
    IGNORED_CALLS,
    KNOWN_FUNCTIONS,
    QUEUE_KINDS,
    SYNC_KINDS,
    TRANSPARENT_CALLS,
    UNLISTED,
    VECTOR_FUNCTION_LAUNCHERS,
    call_named,
    is_builtin_atomic,
    register_call_named,
    scalar_call_named,
    spellings_where,
    spellings_with,
)

__all__ = [
    "ADDING_WORDS", "ALLOCATING_METHODS", "BLOCK_BYTES", "CONSTANTS", "COPY_FIELDS", "COPY_FIELD_TYPES",
    "CORE_FUNCTIONS", "CORE_KIND_TESTS", "CORE_VARIABLES", "DEVICE_SPECIFIERS", "ENTRIES", "FIELD_ALIASES",
    "FORCE_INLINE_SPECIFIERS", "IGNORED_CALLS", "KNOWN_FUNCTIONS", "MAX_BUFFERS", "MAX_BUFFERS_PER_POSITION",
    "OBJECT_KINDS", "PAD_FIELDS", "QUEUE_KINDS", "REGISTER_KINDS", "SAME_TYPE_TRAITS", "SYNC_KINDS", "TENSOR_SPACES",
    "TRANSPARENT_CALLS", "UB_POSITIONS", "UNLISTED", "VECTOR_BYTES", "VECTOR_FUNCTION_LAUNCHERS", "VENDOR_NAMESPACES",
    "ApiCall", "Combine", "Extent", "IntegerFormula", "Masking", "OpKind", "Returns", "Role", "Trait", "call_named",
    "is_builtin_atomic", "is_constant", "register_call_named", "scalar_call_named", "spellings_where", "spellings_with",
]  # fmt: skip
