"""Loads, stores and atomics, and the argument that each one addresses."""

from __future__ import annotations

from dataclasses import dataclass

from kernlint.analyzer.triton.ir.values import CallSite, DependsOn, Trace, TritonOp, TritonValue, memoized

_BLOCK_POINTERS = frozenset({"make_block_ptr", "advance", "make_tensor_descriptor"})
_SAME_MEMORY = _BLOCK_POINTERS | {"reshape", "broadcast_to", "expand_dims"}


@dataclass(frozen=True, eq=False)
class PointerAccess:
    site: CallSite
    kind: str
    """`load`, `store`, or an atomic such as `atomic_add`."""
    pointer: TritonValue
    mask: TritonValue | None
    stored: TritonValue | None
    other: TritonValue | None

    @property
    def call(self) -> TritonValue:
        return self.site.call

    @property
    def tensors(self) -> frozenset[str]:
        return tensors_of(self.pointer)

    @property
    def tensor_label(self) -> str:
        return min(self.tensors, default=self.pointer.label)


def accesses_in(trace: Trace) -> list[PointerAccess]:
    found = []
    for site in trace.sites:
        call, kind = site.call, site.call.callee
        pointer = call.argument(0, "pointer")
        if pointer is None:
            continue
        if kind == "load":
            found.append(PointerAccess(site, kind, pointer, call.argument(1, "mask"), None, call.argument(2, "other")))
        elif kind == "store" or kind.startswith("atomic_"):
            mask = None if kind == "atomic_cas" else call.argument(2, "mask")
            found.append(PointerAccess(site, kind, pointer, mask, call.argument(1, "value", "val"), None))
    return found


@memoized
def tensors_of(pointer: TritonValue) -> frozenset[str]:
    """The parameters that a pointer may point into; empty if unknown."""
    op, args = pointer.op, pointer.args
    if op == TritonOp.PARAM:
        is_pointer = pointer.origin & DependsOn.ARGUMENT and pointer not in pointer.trace.used_as_numbers
        return frozenset({pointer.data} if is_pointer else ())
    if op == TritonOp.ADD:
        return tensors_of(args[0]) or tensors_of(args[1])
    if op in (TritonOp.SUB, TritonOp.VIEW, TritonOp.CAST, TritonOp.CARRIED, TritonOp.RESULT) or (
        pointer.callee in _SAME_MEMORY and args
    ):
        return tensors_of(pointer.argument(0, "base") or args[0])
    if op == TritonOp.CHOICE or (pointer.callee == "where" and len(args) == 3):
        return tensors_of(args[1]) | tensors_of(args[2])
    return frozenset()


def is_block_pointer(pointer: TritonValue) -> bool:
    while pointer.op in (TritonOp.CARRIED, TritonOp.RESULT):
        pointer = pointer.args[0]
    return pointer.callee in _BLOCK_POINTERS
