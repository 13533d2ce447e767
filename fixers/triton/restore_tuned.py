"""Tells the tuner to undo its trial runs."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from kernlint.analyzer.findings import Finding
from kernlint.analyzer.triton.analyses.shapes import is_allocation
from kernlint.analyzer.triton.ir.values import DependsOn, TritonOp, TritonValue, alternatives
from kernlint.analyzer.triton.launches import KernelLaunch
from kernlint.analyzer.triton.model import TritonFile
from kernlint.checks.triton.autotune_mutates_input import Mutation, UnprotectedTuning
from kernlint.fixers.registry import Candidate, Refusal, fixer
from kernlint.fixers.triton.proving.preconditions import Preconditions
from kernlint.fixers.triton.rewriting import quote_in, rewrite, with_listed
from kernlint.verifier.triton.tuning import verify_tuning

if TYPE_CHECKING:
    import libcst as cst

_ZEROS = frozenset({"zeros", "zeros_like", "new_zeros"})
_MEASURES = frozenset({"shape", "size", "stride", "numel", "dim", "ndim", "dtype", "device", "element_size"})


@fixer("autotune-mutates-input")
def restore_tuned(finding: Finding[UnprotectedTuning], file: TritonFile) -> Sequence[Candidate]:
    tuning = finding.subject
    kernel, tuner = tuning.kernel, tuning.kernel.tuner
    assert tuner
    options: dict[tuple[str, int], list[str]] = {}
    facts = Preconditions(kernel)
    for mutation in tuning.mutations:
        name = mutation.tensor
        _require_a_tensor(facts, name)
        _require_no_placeholder(facts, mutation)
        is_fresh = facts.launches and not facts.unseen and all(_starts_at_zero(each, name) for each in facts.launches)
        if is_fresh and mutation.access.kind == "atomic_add":
            facts.proved(f"`{name}` is a new tensor of zeros at every launch", by_launchers=True)
            options.setdefault(("reset_to_zero", 3), []).append(name)
        elif tuner.option("post_hook", 6):
            raise Refusal("the tuner's `post_hook` takes the place of the code that restores values")
        else:
            options.setdefault(("restore_value", 4), []).append(name)

    def change(decorator: cst.BaseExpression) -> cst.BaseExpression:
        for (option, position), names in options.items():
            decorator = with_listed(decorator, option, position, names, quote_in(file.module, tuner.node))
        return decorator

    title = ", and ".join(f"list `{'`, `'.join(names)}` in `{option}`" for (option, _), names in options.items())
    return [facts.candidate(title, [rewrite(file.module, tuner.node, change)], partial(verify_tuning, kernel))]


def _require_a_tensor(facts: Preconditions, name: str) -> None:
    parameter = facts.kernel.parameters[name]
    if any(user.callee == "advance" and user.args[0] is parameter for user in parameter.users):
        raise Refusal(f"`{name}` is a descriptor, and the tuner restores only tensors")
    options = facts.passed(name)
    is_tested = any(user.op in (TritonOp.IS, TritonOp.IS_NOT) for user in parameter.users)
    if any(option.is_none for option in options) or is_tested:
        raise Refusal(f"`{name}` may be None, which most releases of the tuner cannot restore")
    if any(option.op is TritonOp.CONST or option.callee == "data_ptr" for option in options):
        raise Refusal(f"`{name}` may be a number, and the tuner restores only tensors")


def _require_no_placeholder(facts: Preconditions, mutation: Mutation) -> None:
    """Where a flag turns the update off, a launcher may pass one of its inputs, and restoring would write to that."""
    if all(test.origin & DependsOn.INDEX for test, _ in mutation.access.site.conditions):
        return
    written = {name for access in facts.kernel.accesses if access.stored for name in access.tensors}
    for launch in facts.launches:
        read = [value for name, value in launch.arguments.items() if name not in written]
        passed = launch.arguments.get(mutation.tensor)
        options = alternatives(passed) if passed else []
        for option in options:
            is_optional = len(options) > 1 or len(facts.launches) > 1
            if is_optional and option in read and not is_allocation(option):
                raise Refusal(f"`{option.label}` may only stand in for `{mutation.tensor}`, and must not be written")


def _starts_at_zero(launch: KernelLaunch, name: str) -> bool:
    """Whether a tensor of zeros is allocated for this one launch, and nothing can write to it first."""
    tensor, call = launch.arguments.get(name), launch.site.call
    if tensor is None or tensor.op is not TritonOp.CALL or tensor.callee not in _ZEROS or "out" in tensor.keywords:
        return False
    if tensor.module is not call.module or _repeated_around(tensor) != _repeated_around(call):
        return False
    module, start, end = call.module, tensor.span.end, call.span.start
    nodes = list(ast.walk(module.tree))
    targets = [
        each for node in nodes if isinstance(node, ast.Assign) and node.value is tensor.node for each in node.targets
    ]
    if len(targets) != 1 or not isinstance(targets[0], ast.Name):
        return False
    between = [node for node in nodes if isinstance(node, ast.expr) and start <= module.span(node).start < end]
    measured = {node.value for node in between if isinstance(node, ast.Attribute) and node.attr in _MEASURES}
    return not any(isinstance(node, ast.Name) and node.id == targets[0].id and node not in measured for node in between)


def _repeated_around(value: TritonValue) -> list[ast.AST]:
    """The functions and loops that hold a value. Each may run again without what lies outside it."""
    span, kinds = value.span, (ast.FunctionDef, ast.Lambda, ast.For, ast.While)
    holders = [(node, value.module.span(node)) for node in ast.walk(value.module.tree) if isinstance(node, kinds)]
    return [node for node, outer in holders if outer.start <= span.start < outer.end]
