"""Spreads a loop's passes over several accumulators."""

from __future__ import annotations

from collections.abc import Sequence

from kernlint.analyzer.ascend.analyses import registers
from kernlint.analyzer.ascend.api import Combine, OpKind
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.symbolic.values import Value
from kernlint.fixers.ascend.formulas import formula, spelled
from kernlint.fixers.ascend.reduction.passes import LoopSplitter, PassRange, Rewrite
from kernlint.fixers.ascend.reduction.site import ReductionLoop
from kernlint.fixers.ascend.writing import copied
from kernlint.fixers.registry import Refusal


def unroll(site: ReductionLoop, width: int, *, guarded: bool = False) -> Rewrite:
    """The accumulators are combined under a full mask, so every lane ends up as the original leaves it."""
    chain, name = site.chain, site.name
    if len(chain.operations) > 1:
        raise Refusal(f"`{name}` is combined in different ways under different template arguments")
    for update in chain.updates:
        if not chain.merges(update) and not site.has_steady_mask(update):
            raise Refusal(f"the mask changes between passes, and `{update.spelling}` zeroes the lanes outside it")
    for path in registers.paths(site.loop.events):
        updates = [op for op in path if op in chain.updates]
        if len(set(map(chain.mask_of, updates))) > 1 and not all(map(chain.merges, updates)):
            raise Refusal(f"one update of `{name}` zeroes lanes that another uses")
    if any(site.mentions(statement, name) and not site.ops_of(statement) for statement in site.statements):
        raise Refusal(f"the loop uses `{name}` for more than the update")
    site.require_registers(width - 1)

    passes = LoopSplitter(site)
    count = passes.count
    accumulators = [name, *passes.names.series(name, width - 1)]
    passes.declare_registers(site.declaration, accumulators[1:])
    passes.preamble += (line for extra in accumulators[1:] for line in _start(site, extra))
    full = passes.full_mask(chain.element, site.element_text)
    opening = passes.take_vector_declarations() if guarded else []
    if guarded:
        passes.require_room_for_a_loop()
        is_long = passes.constant(("is", "long"), f"{count} >= {site.worthwhile_trips}")
        groups = passes.constant(("group", "count"), f"{is_long} * ({count} / {width})")
    else:
        groups = passes.constant(("group", "count"), f"{count} / {width}")
    done = formula(groups) * width
    rest = passes.constant(("rest", "count"), f"{count} - {spelled(done)}" if guarded else f"{count} % {width}")
    main = PassRange(passes.names.fresh("group"), groups, width)
    lines = passes.loop(main, passes.copies(main, lambda number: {name: accumulators[number]}))
    for into, other in pairs(accumulators):
        lines += _combine(site, into, other, full)
    title = f"use {width} accumulators for `{name}`"
    if guarded:
        once = site.printer.block(passes.header(PassRange(passes.names.fresh("once"), is_long)), [*opening, *lines])
        lines = ["// Short loops skip this. A branch would cost any hardware loop around it.", *once]
        title += f", from {site.worthwhile_trips} passes up"
    lines += passes.original(PassRange(passes.names.fresh("rest"), rest, done=done))
    comment = f"{width} independent accumulators, so that a pass does not wait for the one before it."
    return passes.finish(title, comment, lines)


def pairs(names: Sequence[str]) -> list[tuple[str, str]]:
    """The steps of a tree that leaves its result in the first name."""
    steps: list[tuple[str, str]] = []
    while len(names) > 1:
        steps += zip(names[::2], names[1::2], strict=True)
        names = names[::2]
    return steps


def _start(site: ReductionLoop, extra: str) -> list[str]:
    """Initialises an extra accumulator: with zero for a sum, and with the original's start value for a maximum or
    minimum.
    """
    summing = site.chain.operations == {Combine.ADD}
    if site.start is not None and site.block is not None:
        op, statement = site.start
        value = op.args[1].const if isinstance(op.args[1], Value) else None
        adjacent = site.block.statements.index(statement) + 1 == site.block.statements.index(site.node)
        adjacent &= not any(isinstance(each, syntax.Assign | syntax.CallExpr) for each in op.argument(1).walk())
        variables = (*site.function.body.locals, *site.function.parameters)
        is_fixed = value is not None and not any(site.mentions(op.argument(1), each.name) for each in variables)
        is_named = site.mentions(op.argument(0), site.name)
        if is_named and (adjacent or (is_fixed and op.mask is None)) and (not summing or value == 0):
            return copied(site.file, statement.start, statement.end, {site.name: extra}, comments=False)
    if not summing:
        old = any(op.is_old_style_transfer for op in site.loop.ops(OpKind.REGISTER))
        return [f"{site.api}{'Copy' if old else 'Move'}({extra}, {site.name});"]
    stored = site.declaration.type.template_args
    kind = stored[0].text if stored else site.element_text
    # Adding -0.0 changes nothing, not even the sign of a zero.
    zero = "-0.0f" if kind == site.element_text == "float" else f"static_cast<{kind}>(0)"
    return [f"{site.api}Duplicate({extra}, {zero});"]


def _combine(site: ReductionLoop, into: str, other: str, mask: str) -> list[str]:
    (operation,) = site.chain.operations
    update = site.update
    if not any(isinstance(each.argument(0), syntax.Cast) for each in site.chain.updates):
        return [f"{site.api}{operation}({into}, {into}, {other}, {mask});"]
    written = update.argument(0)
    if len(site.chain.updates) > 1 or not site.is_direct(update) or not isinstance(written, syntax.Cast):
        raise Refusal(f"`{site.name}` is updated as more than one type")
    first, second = (
        "".join(copied(site.file, written.start, written.end, {site.name: each})) for each in (into, other)
    )
    return [f"{site.api}{operation}({first}, {first}, {second}, {mask});"]
