"""Tells the tuner to undo its trial runs."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from kernlint.analyzer.findings import Finding
from kernlint.analyzer.triton.api import MEASURES
from kernlint.analyzer.triton.ir.values import DependsOn, TritonOp, TritonValue
from kernlint.analyzer.triton.launches import KernelLaunch
from kernlint.analyzer.triton.model import TritonFile
from kernlint.checks.triton.autotune_mutates_input import UnprotectedTuning
from kernlint.fixers.registry import Candidate, Refusal, fixer
from kernlint.fixers.triton.proving.exactness import trips_around
from kernlint.fixers.triton.proving.preconditions import Preconditions
from kernlint.fixers.triton.proving.tensors import is_fresh
from kernlint.fixers.triton.rewriting import quote_in, rewrite, with_listed
from kernlint.verifier.triton.tuning import verify_tuning

if TYPE_CHECKING:
    import libcst as cst

_ZEROS = frozenset({"zeros", "zeros_like", "new_zeros"})


@fixer("autotune-mutates-input")
def restore_tuned(finding: Finding[UnprotectedTuning], file: TritonFile) -> Sequence[Candidate]:
    tuning = finding.subject
    kernel, tuner = tuning.kernel, tuning.kernel.tuner
    assert tuner
    options: dict[tuple[str, int], list[str]] = {}
    facts = Preconditions(kernel)
    for mutation in tuning.mutations:
        name = mutation.tensor
        _require_restorable(facts, name)
        is_zero = facts.launches and not facts.unseen and all(_starts_at_zero(each, name) for each in facts.launches)
        if is_zero and mutation.access.kind == "atomic_add":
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


def _require_restorable(facts: Preconditions, name: str) -> None:
    """Where a flag turns the update off, a launcher may pass None, a number or one of its inputs in its place."""
    writes = [each for each in facts.kernel.accesses if each.stored and each.tensors == {name}]
    writes = [each for each in writes if not any(map(_may_be_left_out, trips_around(each.call)))]
    parameter = facts.kernel.parameters[name]
    if any(user.callee == "advance" and user.args[0] is parameter for user in parameter.users):
        raise Refusal(f"`{name}` is a descriptor, and the tuner restores only tensors")
    flags = [[each for each in write.site.conditions if not _varies(each[0])] for write in writes]
    arms = {(tests[0][0].key, tests[0][1]) for tests in flags if len(tests) == 1}
    is_always_written = [] in flags or any((key, not holds) in arms for key, holds in arms)
    is_cast = any(user.op is TritonOp.CAST for user in parameter.users)
    if (is_cast or not is_always_written) and not facts.always_passed(name, is_fresh):
        raise facts.refusal(f"`{name}` is a tensor that may be written at every launch, as the tuner would do")


def _may_be_left_out(trip: TritonValue) -> bool:
    """A loop that is unrolled no times is not compiled."""
    return "static_range" in ast.unparse(trip.node) and not all(each.number is not None for each in trip.args)


def _varies(test: TritonValue) -> bool:
    """Whether no part of a test is decided at compile time."""
    is_logic = test.op in (TritonOp.AND, TritonOp.OR, TritonOp.NOT)
    return all(map(_varies, test.args)) if is_logic else bool(test.origin & DependsOn.INDEX)


def _starts_at_zero(launch: KernelLaunch, name: str) -> bool:
    """Whether a tensor of zeros is allocated for this one launch, and nothing can write to it first."""
    tensor, call = launch.arguments.get(name), launch.site.call
    if tensor is None or not is_fresh(tensor) or tensor.callee not in _ZEROS:
        return False
    around = _repeated_around(call)
    if _repeated_around(tensor) != around:
        return False
    nodes = list(ast.walk(around[0]))
    targets = [
        each for node in nodes if isinstance(node, ast.Assign) and node.value is tensor.node for each in node.targets
    ]
    if len(targets) != 1 or not isinstance(targets[0], ast.Name):
        return False
    measured = {node.value for node in nodes if isinstance(node, ast.Attribute) and node.attr in MEASURES}
    mentions = (node for node in nodes if isinstance(node, ast.Name) and node.id == targets[0].id)
    # Its assignment, and its place among the arguments.
    return sum(node not in measured and call.module.span(node).start < call.span.end for node in mentions) == 2


def _repeated_around(value: TritonValue) -> list[ast.AST]:
    """The functions and loops that hold a value. Each may run again without what lies outside it."""
    span, kinds = value.span, (ast.FunctionDef, ast.Lambda, ast.For, ast.While)
    holders = [(node, value.module.span(node)) for node in ast.walk(value.module.tree) if isinstance(node, kinds)]
    return [node for node, outer in holders if outer.start <= span.start < outer.end]
