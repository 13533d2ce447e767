"""Tells the offsets that grow with a whole tensor from those that the kernel's own code keeps small."""

from collections import Counter
from collections.abc import Callable, Iterator
from copy import copy
from functools import cached_property
from math import prod

from kernlint.analyzer.ascend.analyses.offset_widths import NarrowOffset, narrow_offsets
from kernlint.analyzer.ascend.api import OPAQUE_KINDS, OpKind, Returns, scalar_call_named
from kernlint.analyzer.ascend.ir.buffers import exclusive
from kernlint.analyzer.ascend.ir.conditions import is_compile_time
from kernlint.analyzer.ascend.ir.events import Op
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.ir.objects import Memory, Ref
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.types import size_of
from kernlint.analyzer.symbolic.normal_form import Atom, polynomial_of, slope
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.overflow import equal
from kernlint.analyzer.symbolic.polynomials import Monomial, Polynomial, factors_of
from kernlint.analyzer.symbolic.values import Carried, Value, walk_all

_LIMIT = 1 << 31
_MOST_CORES = 128
_MOST_IN_UB = 1 << 17
_MOST_BLOCKS_IN_UB = 1 << 13
_ADDRESSING = (OpKind.BIND, OpKind.LOAD, OpKind.STORE, OpKind.GET_VALUE, OpKind.SET_VALUE, *OPAQUE_KINDS)
_QUOTIENTS = (Opcode.DIV, Opcode.CEIL_DIV)


class OffsetSizes:
    """What a kernel's own code says about how large the factors of an offset get."""

    def __init__(self, kernel: Kernel, limit_of: Callable[[Value], int | None], *, asks_host: bool = False) -> None:
        """`limit_of` gives what else is known of how large a value gets.

        With `asks_host`, a core's index times its share counts even in a class, where the share may be a small table's.
        """
        self._kernel, self._limit_of, self._asks_host = kernel, limit_of, asks_host
        self.addresses = [(op, ref) for op in kernel.ops(*_ADDRESSING) for ref in _gm_addresses(op)]

    def with_limits(self, limit_of: Callable[[Value], int | None], *, asks_host: bool = False) -> "OffsetSizes":
        """It keeps what has been worked out, none of which depends on the limits."""
        other = copy(self)
        other._limit_of, other._asks_host = limit_of, asks_host
        return other

    def narrow_offsets(self) -> Iterator[NarrowOffset]:
        return narrow_offsets(self._kernel, self.addresses, self.can_overflow)

    @cached_property
    def _trips(self) -> dict[Value, Value | None]:
        return {loop.iteration: loop.trips for loop in self._kernel.loops}

    @cached_property
    def _lengths_in_ub(self) -> set[Polynomial[Atom]]:
        lengths = [allocation.size for allocation in self._kernel.allocations]
        for op in self._kernel.ops(OpKind.LOAD, OpKind.STORE):
            lengths += (op.copy.rows, op.copy.row_bytes) if op.copy else ()
        return set(map(polynomial_of, lengths))

    @cached_property
    def _fitting_ub(self) -> set[Atom]:
        return {atom for length in self._lengths_in_ub for atom in _bounded_by(length)}

    @cached_property
    def _products_in_ub(self) -> list[Counter[Atom]]:
        """The largest first."""
        copies = (op.copy for op in self._kernel.ops(OpKind.LOAD, OpKind.STORE) if op.copy)
        lengths = self._lengths_in_ub | {polynomial_of(each.rows) * polynomial_of(each.row_bytes) for each in copies}
        products = (Counter(_run_time_factors(term)) for length in lengths for term in _terms_within(length))
        return sorted((each for each in products if each.total() > 1), key=lambda each: (-each.total(), repr(each)))

    def _most_of(self, factors: list[Atom]) -> int:
        """Factors whose product fits UB count once."""
        counted = (self._trips.get(atom.value) for atom in factors)
        extents = Counter(
            (trips and polynomial_of(trips).atom) or atom for atom, trips in zip(factors, counted, strict=True)
        )
        joint = (prod(map(self._most, (extents - each).elements())) for each in self._products_in_ub if each <= extents)
        return min([prod(map(self._most, factors)), *(_MOST_IN_UB * each for each in joint)])

    def is_within_a_share(self, offset: NarrowOffset) -> bool:
        """Whether it counts from the start of this core's share, so that it wraps only when one share is that large."""
        address = offset.address
        if _grows_with_the_core(polynomial_of(offset.value), set()) or offset.use.kind is OpKind.BIND:
            return False
        terms = polynomial_of(address.offset).terms
        starts = (term for term in terms if _grows_with_the_core(Polynomial({term: 1}), set()))
        return any(self._most_of(_run_time_factors(term)) > _MOST_CORES * _MOST_IN_UB for term in starts)

    def positions_in(self, value: Value) -> set[Value]:
        """The cores, passes and indices from data that a value grows with."""
        parts = [part.iteration if isinstance(part, Carried) else part for part in value.walk() if part.const is None]
        return {part for part in parts if part.op in (Opcode.CORE, Opcode.LOAD) or part in self._trips}

    def sizes_in(self, value: Value) -> set[Value]:
        """All that a value is computed from, with the trip counts of its loops."""
        trips = (self._trips.get(each) for each in self.positions_in(value))
        steps = (part.step for part in value.walk() if isinstance(part, Carried))
        return set(walk_all([value, *filter(None, (*trips, *steps))]))

    @cached_property
    def _filling_ub(self) -> set[Value]:
        """The iterations of loops that copy each pass to or from another place in UB."""
        copies = ((op, op.copy) for op in self._kernel.ops(OpKind.LOAD, OpKind.STORE) if op.copy)
        strides = (
            (loop, loop.stride(each.ub.offset)) for op, each in copies if each.ub.offset.traits for loop in op.loops
        )
        return {loop.iteration for loop, stride in strides if stride is not None and stride != 0}

    @cached_property
    def _terms(self) -> set[frozenset[Atom]]:
        terms = (term for _, address in self.addresses for term in polynomial_of(address.offset).terms)
        return {frozenset(_run_time_factors(term)) for term in terms}

    def can_overflow(self, value: Value, address: Ref) -> bool:
        """Whether some term of a value is a position within a whole tensor, with nothing to keep it small."""
        if address.memory in self._scratch or not self._sees_whole_address(address):
            return False
        if (value.op is Opcode.MUL and any(map(_is_a_remainder, value.args))) or self._is_a_column(value, address):
            return False
        # Tiling fields are sized by a host that may know them to be small; more factors make that unlikely.
        is_within_a_share = address.offset.is_per_core and not value.is_per_core
        least_factors = 2 if self._kernel.is_entry_point and not is_within_a_share else 3
        for term, factor in polynomial_of(value).terms.items():
            factors = self._without_divisors(_run_time_factors(term))
            # An index from data is one wherever it was read.
            if factor <= 0 or any(atom.value.is_opaque and atom.op is not Opcode.LOAD for atom in factors):
                continue
            if self._multiplies_arguments(factors):
                return True
            if not any(map(self._is_position, factors)):
                continue
            if value.bits == 16 and len(factors) > 1 and any(self._most(atom) >= _LIMIT for atom in factors):
                return True  # Even a count of rows gets that large.
            if factor * self._most_of(factors) <= _LIMIT or self._counts_rows(term) or _is_minor(term, address):
                continue
            was_wide = value.op is not Opcode.MUL and not is_within_a_share and self._has_64_bit_extent(factors, factor)
            is_a_start = any(map(_starts_a_share, factors))
            if self._asks_host and not self._kernel.is_entry_point:
                is_a_start |= any(atom.op is Opcode.CORE for atom in factors)
            if len(factors) + was_wide + is_a_start >= least_factors:
                return True
        return False

    def _is_a_column(self, value: Value, address: Ref) -> bool:
        """Whether a loop that leaves the value alone already steps through the whole length that was bound."""
        if not (lengths := self._bound_lengths.get(address.memory)):
            return False
        for row in self.positions_in(address.offset) - self.positions_in(value):
            rows, stride = self._trips.get(row), slope(polynomial_of(address.offset), row)
            if rows and stride is not None and stride.constant is None and stride * polynomial_of(rows) in lengths:
                return not rows.is_exactly(1)
        return False

    @cached_property
    def _bound_lengths(self) -> dict[Memory, set[Polynomial[Atom]]]:
        found: dict[Memory, set[Polynomial[Atom]]] = {}
        for op, bound in self.addresses:
            count = op.args[1] if op.kind is OpKind.BIND and len(op.args) > 1 else None
            if isinstance(count, Value) and not bound.offset.is_per_core:
                found.setdefault(bound.memory, set()).add(polynomial_of(count) * polynomial_of(size_of(bound.element)))
        return found

    def _multiplies_arguments(self, factors: list[Atom]) -> bool:
        """Whether two factors are scalars that any caller may pass to the entry point, and that nothing bounds."""
        return sum(self._kernel.is_launch_argument(atom.value) and self._most(atom) >= _LIMIT for atom in factors) > 1

    def _sees_whole_address(self, address: Ref) -> bool:
        """A helper on its own may be handed a small tensor, or a part of one."""
        return self._kernel.is_entry_point or address.memory in self._bound

    @cached_property
    def _bound(self) -> set[Memory]:
        return {address.memory for op, address in self.addresses if op.kind is OpKind.BIND}

    @cached_property
    def _scratch(self) -> set[Memory]:
        """The workspace, and memory that is used like one: carved into tensors, or written and then read back."""
        found = {address.memory for _, address in self.addresses if address.memory.is_workspace}
        first: dict[tuple[Memory, bool], tuple[Op, Ref]] = {}
        for op, address in self.addresses:
            earlier, start = first.setdefault((address.memory, op.kind is OpKind.BIND), (op, address))
            if op.kind is OpKind.BIND:
                is_scratch = _bound_tensor(op) != _bound_tensor(earlier) and not equal(address.offset, start.offset)
            else:
                is_scratch = (earlier.kind, op.kind) == (OpKind.STORE, OpKind.LOAD)
            if is_scratch and not exclusive(earlier, op):
                found.add(address.memory)
        return found

    def _is_position(self, atom: Atom) -> bool:
        """Whether a factor picks a place (a core, a pass, an index from data) rather than gives an extent."""
        if atom.op in (Opcode.SELECT, Opcode.MIN, Opcode.MAX, Opcode.MOD):
            return _starts_a_share(atom)
        if atom.op is Opcode.DIV:
            return atom.value.is_per_core
        return atom.op in (Opcode.CORE, Opcode.LOAD) or atom.value in self._trips

    def _has_64_bit_extent(self, factors: list[Atom], factor: int) -> bool:
        """Whether a term is a multiple of a size that its author declared with 64 bits."""
        extents = (
            self._trips.get(atom.value, atom.value) for atom in factors if atom.op not in (Opcode.CORE, Opcode.LOAD)
        )
        return (len(factors) > 1 or factor > 1) and any(extent is not None and extent.bits == 64 for extent in extents)

    def _counts_rows(self, term: Monomial[Atom]) -> bool:
        """An index that another address multiplies by a row's length is not where the range runs out."""
        factors = frozenset(_run_time_factors(term))
        return any(factors < other for other in self._terms)

    def _without_divisors(self, factors: list[Atom]) -> list[Atom]:
        """`total / tile` passes of `tile` elements, like `total / cores` on each core, come to no more than `total`."""
        for atom in list(factors):
            extent = self._trips.get(atom.value)
            for quotient in polynomial_of(extent).atoms() if extent is not None else [atom]:
                if quotient.op in _QUOTIENTS and not any(map(_is_64_bit_size, quotient.operands[0].atoms())):
                    divisors = set(quotient.operands[1].atoms())
                    is_shared_out = extent is None and bool(divisors)
                    factors = [
                        other
                        for other in factors
                        if other not in divisors and not (is_shared_out and other.op is Opcode.CORE)
                    ]
        return factors

    def _most(self, atom: Atom) -> int:
        value = atom.value
        if value in self._filling_ub:
            return _MOST_BLOCKS_IN_UB
        if value in self._trips:
            trips = self._trips[value]
            single = polynomial_of(trips).atom if trips is not None else None
            return self._most(single) if single else (trips is not None and self._limit_of(trips)) or _LIMIT
        counts_cores = atom.op is Opcode.CALL and scalar_call_named(value.name).returns is Returns.CORE_COUNT
        if atom.op is Opcode.CORE or counts_cores:
            return _MOST_CORES
        if atom.op in (*_QUOTIENTS, Opcode.MOD) and atom.operands and (dividend := atom.operands[0].atom) is not None:
            return self._most(dividend)
        if atom in self._fitting_ub:
            return min(self._limit_of(value) or _MOST_IN_UB, _MOST_IN_UB)
        return self._limit_of(value) or 1 << min(value.bits or 32, 31)


def _bound_tensor(bind: Op) -> str:
    return bind.node.callee.text if isinstance(bind.node, syntax.CallExpr) else ""


def _gm_addresses(op: Op) -> Iterator[Ref]:
    held = (op.result,) if op.kind is OpKind.BIND else op.args if op.kind in OPAQUE_KINDS else op.reads + op.writes
    return (ref for ref in held if isinstance(ref, Ref) and ref.memory.space == "gm")


def _is_64_bit_size(atom: Atom) -> bool:
    return atom.value.bits == 64 and atom.op is not Opcode.CORE


def _starts_a_share(atom: Atom) -> bool:
    """Whether every arm of a choice is the core's index times a share, as where the first cores get one more."""
    arms = atom.operands[1:] if atom.op is Opcode.SELECT else atom.operands if atom.op is Opcode.MIN else ()
    terms = ([_run_time_factors(term) for term, factor in arm.terms.items() if factor > 0] for arm in arms)
    return bool(arms) and all(
        any(len(term) > 1 and any(each.op is Opcode.CORE for each in term) for term in arm) for arm in terms
    )


def _grows_with_the_core(number: Polynomial[Atom], seen: set[Atom]) -> bool:
    """A length that the core's index only chooses, as where the first cores get longer tiles, does not."""
    atoms = {atom for atom in number.atoms() if atom.value.is_per_core} - seen
    seen |= atoms
    return any(
        atom.op is not Opcode.SELECT or any(_grows_with_the_core(arm, seen) for arm in atom.operands[1:])
        for atom in atoms
    )


def _is_a_remainder(value: Value) -> bool:
    """`i - i / n * n` is a position along an inner axis, as `i % n` is."""
    number = polynomial_of(value)
    quotients = (atom for atom in number.atoms() if atom.op is Opcode.DIV)
    return any(number == atom.operands[0] - Polynomial.of(atom) * atom.operands[1] for atom in quotients)


def _is_minor(term: Monomial[Atom], address: Ref) -> bool:
    """Whether a term is a position along an inner axis, which shows in another term having more factors."""
    degree = len(_run_time_factors(term))
    return any(len(_run_time_factors(other)) > degree for other in polynomial_of(address.offset).terms)


def _run_time_factors(term: Monomial[Atom]) -> list[Atom]:
    return [atom for atom in factors_of(term) if not is_compile_time(atom)]


def _terms_within(length: Polynomial[Atom]) -> Iterator[Monomial[Atom]]:
    """The products that cannot be much larger than a length is, also where it is rounded up."""
    if all(factor > 0 for term, factor in length.terms.items() if term):
        for term in length.terms:
            yield term
            for atom in (atom for atom, _ in term if atom.op in _QUOTIENTS):
                if all(map(is_compile_time, atom.operands[1].atoms())):
                    yield from _terms_within(atom.operands[0])


def _bounded_by(length: Polynomial[Atom]) -> Iterator[Atom]:
    """The atoms that cannot be much larger than a length is."""
    if all(factor > 0 for term, factor in length.terms.items() if term):
        for atom in length.atoms():
            yield atom
            parts = atom.operands[1:] if atom.op is Opcode.SELECT else atom.operands if atom.op is Opcode.MAX else ()
            if atom.op in _QUOTIENTS and all(map(is_compile_time, atom.operands[1].atoms())):
                parts = atom.operands[:1]
            for part in parts:
                yield from _bounded_by(part)
