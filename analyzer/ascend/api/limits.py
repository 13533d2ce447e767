"""What a chip demands of a compute call beyond its element types.

They follow the vendor's documents, but leave out what its own operators rely on and its library gets right: most math
functions work in place, whatever their pages say.
"""

from collections.abc import Mapping
from enum import IntFlag, auto

from kernlint.analyzer.ascend.api.element_types import DAV_910B, DAV_950


class Limit(IntFlag):
    NONE = 0

    # Overlap
    IN_STEP = auto()
    """No repeat may read what an earlier one wrote, and the destination may not start inside a source's repeat."""
    NOT_IN_PLACE = auto()
    FLOATS_NOT_IN_PLACE = auto()
    """On `float` it keeps intermediate results in its destination. Other types are converted into scratch first."""

    # Counts
    BYTE_REPEATS = auto()
    """Its number of repeats has 8 bits."""
    WHOLE_REPEATS = auto()
    """It drops the elements after the last multiple of 256 bytes."""
    BLOCK_ROWS = auto()
    """The rows of a matrix must be whole 32-byte blocks."""
    HALF_WORD_LANES = auto()
    """On 32-bit tensors it counts 16-bit lanes, and has no form with a mask."""

    # Forms
    INTEGERS_ONLY_EQUAL = auto()
    MASKS_B16_B32 = auto()
    """Its form with a mask takes only real types of 16 and 32 bits."""
    SCALAR_LAST = auto()
    """Its scalar comes last, and cannot be a tensor."""
    NO_COUNT_FORM = auto()

    # Memory that is not an operand's
    WRITES_SCRATCH = auto()
    """It overwrites its scratch tensor, or the UB that is left if it is given none."""
    SCRATCH_APART = auto()
    """Its scratch tensor may not overlap an operand."""
    WRITES_TOP_OF_UB = auto()
    """It passes a value through the UB above what is safe to allocate."""


LimitsByArchitecture = Mapping[int, Limit]


def limited(both: Limit = Limit.NONE, on_910b: Limit = Limit.NONE, on_950: Limit = Limit.NONE) -> LimitsByArchitecture:
    return {DAV_910B: both | on_910b, DAV_950: both | on_950}
