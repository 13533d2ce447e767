"""GM offsets that are computed, or kept, in 32 bits although they grow with the size of a tensor."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cached_property
from math import prod
from typing import NamedTuple

from kernlint.analyzer.ascend.api import Kind
from kernlint.analyzer.ascend.conditions import is_compile_time
from kernlint.analyzer.ascend.events import Op
from kernlint.analyzer.ascend.kernel import Kernel
from kernlint.analyzer.ascend.objects import Memory, Ref
from kernlint.analyzer.ascend.tiling_fields import Widths
from kernlint.analyzer.cpp.declarations import Function
from kernlint.analyzer.cpp.syntax import Node
from kernlint.analyzer.symbolic.guesses import assume
from kernlint.analyzer.symbolic.normal_form import Atom, polynomial_of
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.polynomials import Monomial, Polynomial, factors_of
from kernlint.analyzer.symbolic.ranges import upper_bound
from kernlint.analyzer.symbolic.values import Carried, Value

_LIMIT = 1 << 31
_MOST_CORES = 128
_MOST_IN_UB = 1 << 17
_MOST_BLOCKS_IN_UB = 1 << 13
_ADDRESSING = (Kind.BIND, Kind.LOAD, Kind.STORE, Kind.GET_VALUE, Kind.SET_VALUE, Kind.UNKNOWN)
_QUOTIENTS = (Opcode.DIV, Opcode.CEIL_DIV)


class NarrowOffset(NamedTuple):
    value: Value
    """A 32-bit product, or the 32-bit variable or cast that takes a 64-bit one."""
    use: Op
    holders: tuple[Value, ...]
    """The 32-bit variables and casts that it passes through on its way to the address."""

    @property
    def is_product(self) -> bool:
        return self.value.op is Opcode.MUL


def narrow_offsets(kernel: Kernel) -> Iterator[NarrowOffset]:
    sizes = _Sizes(kernel)
    following = {carried: value for loop in kernel.loops for carried, value in loop.following.items()}
    seen: set[Value] = set()
    for op, address in sizes.addresses:
        pending: list[tuple[Value, tuple[Value, ...]]] = [(address.offset, ())]
        while pending:
            value, holders = pending.pop()
            if value.const is not None or value in seen:
                continue
            seen.add(value)
            if value.node is not None and _is_narrow(value, sizes.widths) and sizes.can_overflow(value, address):
                yield NarrowOffset(value, op, holders)
                continue
            holders = (
                (*holders, value) if value.op in (Opcode.VAR, Opcode.CAST) and value.bits not in (None, 64) else holders
            )
            pending += ((part, holders) for part in _summands(value, following))


def _summands(value: Value, following: Mapping[Carried, Value]) -> tuple[Value, ...]:
    """The values whose size carries over into this one's."""
    if isinstance(value, Carried) and value in following:
        return value.args[0], following[value]
    if value.op is Opcode.SELECT:
        return value.args[1:]
    return (
        value.args
        if value.op in (Opcode.VAR, Opcode.CAST, Opcode.ADD, Opcode.MUL, Opcode.AFTER)
        else value.args[: value.op is Opcode.SUB]
    )


def _is_narrow(value: Value, widths: Widths) -> bool:
    if value.op is Opcode.MUL:
        return widths.of(value) == 32
    return value.op in (Opcode.VAR, Opcode.CAST) and value.bits not in (None, 64) and widths.of(value.args[0]) == 64


class _Sizes:
    """What a kernel's own code says about how large the factors of an offset get."""

    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self.widths = Widths(kernel.unit)
        self.addresses = [(op, ref) for op in kernel.ops(*_ADDRESSING) for ref in _gm_addresses(op)]

    @cached_property
    def _trips(self) -> dict[Value, Value | None]:
        return {loop.iteration: loop.trips for loop in self._kernel.loops}

    @cached_property
    def _fitting_ub(self) -> set[Atom]:
        lengths = [allocation.size for allocation in self._kernel.allocations]
        for op in self._kernel.ops(Kind.LOAD, Kind.STORE):
            lengths += (op.copy.rows, op.copy.row_bytes) if op.copy else ()
        return {atom for length in lengths for atom in _bounded_by(polynomial_of(length))}

    @cached_property
    def _filling_ub(self) -> set[Value]:
        """The iterations of loops that copy each pass to or from another place in UB."""
        copies = ((op, op.copy) for op in self._kernel.ops(Kind.LOAD, Kind.STORE) if op.copy)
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
        if "workspace" in address.memory.name.lower() or not self._sees_whole_address(address):
            return False
        # Tiling fields are sized by a host that may know them to be small; more factors make that unlikely.
        is_within_a_share = address.offset.is_per_core and not value.is_per_core
        least_factors = 2 if self._kernel.is_entry_point and not is_within_a_share else 3
        for term, factor in polynomial_of(value).terms.items():
            factors = self._without_divisors(_run_time_factors(term))
            if factor <= 0 or any(atom.value.is_opaque for atom in factors):
                continue
            if self._multiplies_arguments(factors):
                return True
            if not any(map(self._is_position, factors)):
                continue
            if factor * prod(map(self._most, factors)) <= _LIMIT or self._counts_rows(term) or _is_minor(term, address):
                continue
            was_wide = value.op is not Opcode.MUL and not is_within_a_share and self._has_64_bit_extent(factors, factor)
            if len(factors) + was_wide >= least_factors:
                return True
        return False

    def _multiplies_arguments(self, factors: list[Atom]) -> bool:
        """Whether two factors are scalars that any caller may pass to the entry point, and that nothing bounds."""
        return sum(atom.value.node in self._arguments and self._most(atom) >= _LIMIT for atom in factors) > 1

    @cached_property
    def _arguments(self) -> set[Node]:
        subject = self._kernel.subject
        return set(subject.parameters) if isinstance(subject, Function) and self._kernel.is_entry_point else set()

    def _sees_whole_address(self, address: Ref) -> bool:
        """A helper on its own may be handed a small tensor, or a part of one."""
        return self._kernel.is_entry_point or address.memory in self._bound

    @cached_property
    def _bound(self) -> set[Memory]:
        return {address.memory for op, address in self.addresses if op.kind is Kind.BIND}

    def _is_position(self, atom: Atom) -> bool:
        """Whether a factor picks a place (a core, a pass, an index from data) rather than gives an extent."""
        if atom.op in (Opcode.SELECT, Opcode.MIN, Opcode.MAX, Opcode.MOD):
            return False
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
            return self._most(single) if single else (trips is not None and assume(upper_bound(trips))) or _LIMIT
        if atom.op is Opcode.CORE or value.name.startswith("GetBlockNum"):
            return _MOST_CORES
        if atom.op in (*_QUOTIENTS, Opcode.MOD) and atom.operands and (dividend := atom.operands[0].atom) is not None:
            return self._most(dividend)
        if atom in self._fitting_ub:
            return _MOST_IN_UB
        return assume(upper_bound(value)) or 1 << min(value.bits or 32, 31)


def _gm_addresses(op: Op) -> Iterator[Ref]:
    held = (op.result,) if op.kind is Kind.BIND else op.args if op.kind is Kind.UNKNOWN else op.reads + op.writes
    return (ref for ref in held if isinstance(ref, Ref) and ref.memory.space == "gm")


def _is_64_bit_size(atom: Atom) -> bool:
    return atom.value.bits == 64 and atom.op is not Opcode.CORE


def _is_minor(term: Monomial[Atom], address: Ref) -> bool:
    """Whether another term of the address has more factors, so that this one is a place along an inner axis."""
    degree = len(_run_time_factors(term))
    return any(len(_run_time_factors(other)) > degree for other in polynomial_of(address.offset).terms)


def _run_time_factors(term: Monomial[Atom]) -> list[Atom]:
    return [atom for atom in factors_of(term) if not is_compile_time(atom)]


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
