"""Products that are computed in 32 bits on their way into an address."""

from __future__ import annotations

from collections.abc import Container, Iterator
from dataclasses import dataclass
from enum import Enum, auto

from kernlint.analyzer.triton.accesses import Access, is_block_pointer
from kernlint.analyzer.triton.kernels import Kernel
from kernlint.analyzer.triton.lanes import lanes
from kernlint.analyzer.triton.sizes import is_stride, merges_dimensions, words
from kernlint.analyzer.triton.values import From, Op, Value, arithmetic_inputs, bare, operands, reachable
from kernlint.analyzer.triton.widths import INT32_MAX, Ranges, Widths

_ADDITIVE = frozenset({"+", "-", Op.VIEW, Op.CARRIED, Op.RESULT})
_LARGE_CONSTANT = 4096
_MAX_LAUNCHES = 4


class Risk(Enum):
    KNOWN_LARGE = auto()
    LATE_CAST = auto()
    LOADED_INDEX = auto()
    HALF_WIDENED = auto()
    """The address is 64 bits wide along another axis, but not along the tensor's first."""
    ANY_SHAPE = auto()
    """The launcher folds a tensor of any rank into a few extents, and the product spans them all."""
    PROGRAM_INDEX = auto()
    """Nothing says that the tensor is large."""


@dataclass(frozen=True)
class NarrowProduct:
    kernel: Kernel
    product: Value
    index: Value
    """The factor that grows."""
    access: Access
    risk: Risk
    cast: Value | None
    largest: int
    """0 if unknown."""


def narrow_products(kernel: Kernel, risks: Container[Risk]) -> list[NarrowProduct]:
    search = _Search(kernel, risks)
    for access in filter(search.may_concern, kernel.accesses):
        if _tests_the_range([test for test, _ in access.site.conditions]):
            continue
        pointer = access.pointer
        while is_block_pointer(pointer) and pointer.args:
            pointer = pointer.argument(0, "base") or pointer.args[0]
        search.visit(pointer, access)
    return [] if search.found and _is_kept_small(kernel) else search.found


def _is_kept_small(kernel: Kernel) -> bool:
    """Whether every launch comes after a test against the range of 32 bits."""
    return bool(kernel.launches) and all(_tests_the_range(launch.checks) for launch in kernel.launches)


def _tests_the_range(tests: list[Value]) -> bool:
    return any(
        value.number in (INT32_MAX, INT32_MAX + 1) or (value.op == Op.EXTERN and "int32" in value.data)
        for value in arithmetic_inputs(*tests)
    )


def _known_ranges(kernel: Kernel) -> list[Ranges]:
    """One for each launch that may say how large an offset gets: through `bounds`, or through a literal size."""
    file = kernel.file
    launches = kernel.launches if file.options.bounds or file.host.is_launched_here(kernel.name) else []
    if file.options.bounds:
        return [Ranges(kernel, launch) for launch in launches[:_MAX_LAUNCHES]] or [Ranges(kernel, None)]
    ranges = [Ranges(kernel, launch) for launch in launches[:_MAX_LAUNCHES]]
    return [known for known in ranges if known.bounds_the_grid]


def factors_of(product: Value) -> list[Value]:
    parts = reachable([product], lambda part: part.args if part.op in ("*", Op.VIEW) else ())
    return [part for part in parts if part.op not in ("*", Op.VIEW)]


class _Search:
    def __init__(self, kernel: Kernel, risks: Container[Risk]) -> None:
        self.kernel = kernel
        self._risks = risks
        self.widths = Widths(kernel)
        # Whoever casts a product to 64 bits believes that its factors are narrower.
        self._widths_under_a_cast = Widths(kernel, unknown_load=32)
        self.found: list[NarrowProduct] = []
        self._seen: set[Value] = set()
        self._ranges = _known_ranges(kernel)
        casts = [value for value in kernel.trace.by_key if value.op == Op.CAST and value.data in ("int64", "uint64")]
        self._widens = any(cast.args[0].op != Op.PROGRAM for cast in casts)
        is_launched_here = kernel.file.host.is_launched_here(kernel.name)
        passed = [item for launch in kernel.launches for item in launch.arguments.items()] if is_launched_here else []
        self._merged_extents = {name for name, value in passed if merges_dimensions(value)}
        self._may_be_large = bool(self._ranges or self._merged_extents or (casts and is_launched_here))

    def may_concern(self, access: Access) -> bool:
        return self._widens or self._may_be_wanted(access.pointer, None)

    def visit(self, address: Value, access: Access) -> None:
        """`cast` is a widening cast above the value; `scaled` says that a wide product lies above it."""
        pending: list[tuple[Value, Value | None, bool]] = [(address, None, False)]
        while pending:
            value, cast, scaled = pending.pop()
            if value in self._seen or not value.origin & From.INDEX:
                continue
            self._seen.add(value)
            if parts := _summands(value):
                pending += [(part, cast, scaled) for part in parts]
            elif value.op == Op.CAST and self.widths.of(value) == 64:
                pending.append((value.args[0], value, scaled))
            elif value.op == "*" and self._may_be_wanted(value, cast) and self._is_narrow(value, cast):
                self._classify(value, access, cast, scaled)
            elif value.op == "*":
                pending += [(part, None, True) for part in value.args]

    def _is_narrow(self, product: Value, cast: Value | None) -> bool:
        is_cast_at_once = cast is not None and cast.args[0] is product
        return (self._widths_under_a_cast if is_cast_at_once else self.widths).of(product) == 32

    def _may_be_wanted(self, value: Value, cast: Value | None) -> bool:
        """A quick screen, which spares most kernels the search for their launches."""
        return bool(cast or self._may_be_large or value.origin & From.MEMORY or Risk.PROGRAM_INDEX in self._risks)

    def _classify(self, product: Value, access: Access, cast: Value | None, scaled: bool) -> None:
        factors = factors_of(product)
        indices = [factor for factor in factors if factor.origin & From.INDEX]
        scales = [factor for factor in factors if not factor.origin & From.INDEX]
        growing = [index for index in indices if _grows_with(index, (Op.PROGRAM, Op.COUNTER, Op.LOAD))]
        if not growing:
            return
        largest = max((self._largest(ranges, product, scales) or 0 for ranges in self._ranges), default=0)
        loaded = next((index for index in indices if _grows_with(index, (Op.LOAD,))), None)
        # A quotient, such as a group or batch number, tends to index something much smaller than the data.
        is_plain = not (scaled or cast or loaded or any(bare(index).op == "//" for index in growing))
        if largest > INT32_MAX:
            risk = Risk.KNOWN_LARGE
        elif largest or (cast and not loaded and self._counts_rows(scales)):
            return
        elif cast and (any(map(self._is_stride, scales)) or (not scaled and self._spans_a_tensor(growing, scales))):
            risk = Risk.LATE_CAST
        elif loaded and not scaled and _selects_rows(loaded, access) and any(map(self._is_stride, scales)):
            risk = Risk.LOADED_INDEX
        elif is_plain and self._is_half_widened(access, scales):
            risk = Risk.HALF_WIDENED
        elif is_plain and self._spans_any_shape(scales):
            risk = Risk.ANY_SHAPE
        elif not (scaled or cast) and (_grows_with(product, (Op.PROGRAM,)) or any(map(is_stride, scales))):
            risk = Risk.PROGRAM_INDEX
        else:
            return
        if risk in self._risks:
            self.found.append(NarrowProduct(self.kernel, product, loaded or growing[0], access, risk, cast, largest))

    def _largest(self, ranges: Ranges, product: Value, scales: list[Value]) -> int | None:
        # An argument that does not fit in 32 bits arrives in 64, and widens the product.
        if any((ranges.largest(scale) or 0) > INT32_MAX for scale in scales):
            return None
        return ranges.largest(product)

    def _is_half_widened(self, access: Access, scales: list[Value]) -> bool:
        if not self._may_be_large or not any(map(self._is_first_stride, scales)):
            return False
        products = (term for term in reachable([access.pointer], _summands) if term.op == "*")
        return any(self.widths.of(term) == 64 and any(map(is_stride, factors_of(term))) for term in products)

    def _is_first_stride(self, scale: Value) -> bool:
        passed = self.kernel.arguments(scale.data) if scale.op == Op.PARAM else []
        return bool(passed) and all(is_stride(value) and value.args and value.args[-1].number == 0 for value in passed)

    def _spans_any_shape(self, scales: list[Value]) -> bool:
        extents = [scale.data for scale in scales if scale.op == Op.PARAM and scale.origin & From.ARGUMENT]
        return len(extents) > 1 and not self._merged_extents.isdisjoint(extents)

    def _counts_rows(self, scales: list[Value]) -> bool:
        """In a kernel that is given strides, one plain size steps through a small tensor of per-row statistics."""
        is_size = len(scales) == 1 and scales[0].origin == From.ARGUMENT and not is_stride(scales[0])
        return is_size and any(map(is_stride, self.kernel.parameters.values()))

    def _spans_a_tensor(self, indices: list[Value], scales: list[Value]) -> bool:
        """Whether this is the flat index of a one-dimensional grid, rather than a row or column number."""
        axes = {value.data for value in self.kernel.trace.by_key if value.op == Op.PROGRAM}
        is_flat = len(axes) == 1 and all(bare(index).op in (Op.PROGRAM, Op.LOAD) for index in indices)
        return is_flat and any(scale.op != Op.CONST or (scale.number or 0) >= 64 for scale in scales)

    def _is_stride(self, scale: Value) -> bool:
        """Whether one step can skip many elements."""
        if scale.op != Op.PARAM:
            return (scale.number or 0) >= _LARGE_CONSTANT
        passed = self.kernel.arguments(scale.data)
        if passed and all(value.number is not None for value in passed):
            return any((value.number or 0) >= _LARGE_CONSTANT for value in passed)
        if passed and all(map(_is_inner_stride, passed)):
            return False
        parts = words(scale.data)
        is_row_length = not self.kernel.is_constexpr(scale.data) and not parts & {"h", "hg", "hv", "heads", "groups"}
        return bool(is_stride(scale) or any(map(is_stride, passed)) or is_row_length or parts & {"hidden", "vocab"})


def _summands(value: Value) -> tuple[Value, ...]:
    if value.op == Op.CHOICE:
        return value.args[1:]
    return operands(value) if value.op in _ADDITIVE else ()


def _is_inner_stride(passed: Value) -> bool:
    """`x.stride(1)` or `x.stride(-1)`: an index along that axis stays within one slice of the tensor."""
    axis = passed.args[-1].number if passed.args else None
    return is_stride(passed) and axis is not None and (axis == -1 or axis > 0)


def _selects_rows(index: Value, access: Access) -> bool:
    """A page or a row is picked, as opposed to one coordinate of each element in a scatter."""
    return not lanes(index) or len(lanes(access.pointer)) > len(lanes(index))


def _grows_with(index: Value, sources: tuple[str, ...]) -> bool:
    """Whether the index follows such a source, with nothing like `%` on the way to keep it small."""
    return any(part.op in sources for part in _unbounded_parts(index))


def _unbounded_parts(index: Value) -> Iterator[Value]:
    def step(value: Value) -> tuple[Value, ...]:
        if value.op in ("+", "*", Op.VIEW, Op.CARRIED, Op.RESULT) or value.callee == "maximum":
            return value.args
        if value.op == Op.CHOICE or value.callee == "where":
            return value.args[1:]
        return value.args[:1] if value.op in ("-", "//", Op.CAST) else ()

    return reachable([index], step)
