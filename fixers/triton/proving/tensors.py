"""Where a launcher's tensors come from, and whether they can change their shape."""

from __future__ import annotations

import ast

from kernlint.analyzer.triton.api import DTYPE_METHODS, ELEMENT_COUNTS, MEASURES
from kernlint.analyzer.triton.every_launch import StrictHost
from kernlint.analyzer.triton.ir.values import TritonOp, TritonValue
from kernlint.analyzer.triton.modules import Module, dotted

HIGHEST_RANK = 4
"""Up to this rank, a proof knows how counts and strides follow from extents."""
FILLED = frozenset({"empty", "zeros", "ones", "full", "rand", "randn"})
COPIES = frozenset({"contiguous", "clone", "detach", "cuda", "npu", "cpu", "zero_", "fill_", "requires_grad_"})
CONVERTS = frozenset({"to", "type", "type_as", *DTYPE_METHODS})
RESHAPES = frozenset({"view", "reshape", "flatten", "ravel"})
REORDERS = frozenset({"t", "transpose", "permute", "movedim", "squeeze", "unsqueeze"})
VIEWS = RESHAPES | REORDERS | {"view_as", "reshape_as", "detach"}

_CHANGE_THE_SHAPE = frozenset({"resize_", "resize_as_", "set_", "swap_tensors", *(f"{name}_" for name in REORDERS)})
_REACH_THE_STORAGE = frozenset({"as_strided", "as_strided_", "_base", "storage", "untyped_storage"})
_OF_A_TENSOR = frozenset({"shape", "dtype", "device", "stride", "empty_like", "zeros_like", *ELEMENT_COUNTS})
_MOST_FUNCTIONS = 40
_MOST_CALLERS = 3


def is_fresh(tensor: TritonValue) -> bool:
    """Whether torch allocates it here, with no memory around it."""
    call, kind = tensor.node, tensor.callee.removeprefix("new_").removesuffix("_like")
    if tensor.op is not TritonOp.CALL or not isinstance(call, ast.Call) or kind not in FILLED:
        return False
    name = tensor.trace.resolver.symbol(tensor.module, dotted(call.func) or "", follow=False).name
    return (tensor.callee.startswith("new_") or name.startswith("torch.")) and not {"out", "**"} & set(tensor.keywords)


def only_measures(use: TritonValue) -> bool:
    """Whether a use of a tensor has nothing to do with its elements."""
    return use.data in MEASURES or is_fresh(use)


def is_tensor(value: TritonValue) -> bool:
    return is_fresh(value) or any(user.data in _OF_A_TENSOR and user.args[0] is value for user in value.users)


def is_whole(host: StrictHost, tensor: TritonValue, callers: int = _MOST_CALLERS) -> bool:
    """Whether it is an allocation or an argument, reshaped or copied at most, in its launcher and in the callers seen.

    What lies past the end of anything else, such as a slice, may be the launcher's to use.
    """
    if tensor.op is TritonOp.CHOICE:
        return all(is_whole(host, arm, callers) for arm in tensor.args[1:])
    if tensor.op is TritonOp.PARAM:
        passed = host.passed_for(tensor)
        are_whole = all(each.is_none or (callers > 0 and is_whole(host, each, callers - 1)) for each in passed)
        return are_whole and not host.is_handed_on(tensor.trace)
    if tensor.op is TritonOp.CALL and tensor.callee in VIEWS | COPIES | CONVERTS and tensor.positional:
        return tensor.callee == "clone" or is_whole(host, tensor.args[0], callers)
    return is_fresh(tensor)


def may_reshape_in_place(value: TritonValue) -> bool:
    """Whether the function that holds a value, or one that it names, changes any tensor's shape or uses its storage."""
    answers = value.trace.memos.setdefault(may_reshape_in_place, {})
    if not answers:
        first = value.trace.values[0]
        [function] = first.module.functions_at([first.span.start])
        answers[0] = function is not None and _reshapes_in_place(value, [(first.module, function)])
    return bool(answers[0])


def _reshapes_in_place(value: TritonValue, pending: list[tuple[Module, ast.FunctionDef]]) -> bool:
    resolver = value.trace.resolver
    for module, function in pending:
        for node in ast.walk(function):
            if isinstance(node, ast.Attribute):
                is_replaced = node.attr == "data" and isinstance(node.ctx, ast.Store)
                if is_replaced or node.attr in _CHANGE_THE_SHAPE | _REACH_THE_STORAGE:
                    return True
            if isinstance(node, ast.Call) and (name := dotted(node.func)):
                symbol = resolver.symbol(module, name)
                # torch resizes the tensor that it is given as `out`.
                if symbol.name.startswith("torch.") and any(each.arg == "out" for each in node.keywords):
                    return True
                called = [(module, each) for each in module.outer_functions if name.endswith(f".{each.name}")]
                if symbol.module and isinstance(symbol.node, ast.FunctionDef):
                    called = [(symbol.module, symbol.node)]
                pending += [each for each in called if each not in pending]
        if len(pending) > _MOST_FUNCTIONS:
            return True
    return False
