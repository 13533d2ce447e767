"""Checks that the trace holds every use of a buffer. It reads the text, since a trace skips what it does not reach."""

from __future__ import annotations

from collections.abc import Sequence

from kernlint.analyzer.ascend.ir.events import Call, Event, Op
from kernlint.analyzer.cpp.declarations import Function
from kernlint.analyzer.cpp.tokens import Tokens, mentions
from kernlint.analyzer.source import Span
from kernlint.fixers.ascend.batching.row_buffer import RowBuffer
from kernlint.fixers.registry import Refusal


class SoleUse:
    def __init__(self, row_buffer: RowBuffer) -> None:
        self._row_buffer, self._unit, self._holder = row_buffer, row_buffer.unit, row_buffer.buffer.parent

    def check(self, calls: Sequence[Op]) -> None:
        """Refuses if the buffer has any use besides its declaration, its `InitBuffer`, `calls` and the other calls."""
        row_buffer = self._row_buffer
        self._check_helpers([*row_buffer.calls, row_buffer.site.event])
        traced = {op.node for op in (*calls, *row_buffer.other_calls)}
        self._expect(row_buffer.buffer.name, self._mentions(row_buffer.buffer.name), len(traced) + 2)
        if row_buffer.held:
            self._check_held(calls)

    def _expect(self, name: str, mentions: Sequence[int], count: int) -> None:
        if len(mentions) != count:
            raise Refusal(f"`{name}` is also used outside this loop")

    def _check_helpers(self, events: Sequence[Event]) -> list[Function]:
        """Refuses if other code calls the methods through which the loop reaches some events."""
        regions = {
            each for event in events for each in event.ancestors() if each.is_inside(self._row_buffer.found.loop)
        }
        helpers = [each for each in regions if isinstance(each, Call)]
        functions = []
        for helper in helpers:
            if helper.function is None or helper.this is None or helper.this is not self._holder:
                raise Refusal("the rows pass through a helper that is no method of the kernel's class")
            if not helper.certain:
                raise Refusal(f"`{helper.function.name}` is overloaded")
            sites = {each.node for each in helpers if each.function is helper.function}
            name, declared = helper.function.name, len(self._unit.symbols.twins(helper.function))
            self._expect(name, self._mentions(name), declared + len(sites))
            functions.append(helper.function)
        return functions

    def _check_held(self, calls: Sequence[Op]) -> None:
        """Refuses if code keeps a copy of the tensor variable from before the loop, since it will move from slot to
        slot.
        """
        row_buffer, name = self._row_buffer, self._row_buffer.held
        loop, taken = row_buffer.found.loop, calls[0]
        home = loop.call.function if loop.call else None
        if home is None or not name.isidentifier():
            raise Refusal(f"`{name}` is no plain variable")
        own = [each for each in (*home.parameters, *home.body.locals) if each.name == name]
        allowed = [loop.span, *(row_buffer.statement(op).span for op in calls)]
        if own:
            if len(own) > 1 or taken.call is not loop.call or own[0] in home.parameters:
                raise Refusal(f"`{name}` may not be the tensor from `{row_buffer.buffer.name}`")
            offsets, allowed = _offsets(name, home.extent, self._unit.file.tokens), [*allowed, own[0].span]
        else:
            classes = self._holder.classes[:1] if self._holder else ()
            members = [each.span for instance in classes for each in instance.record.members if each.name == name]
            if not members or (loop.call and loop.call.this is not self._holder):
                raise Refusal(f"`{name}` is neither a local of the loop's function nor a member of its class")
            users = [op for op in row_buffer.accesses if op.call and op.call.this is self._holder]
            offsets = self._mentions(name)
            allowed += [*members, *(each.extent for each in self._check_helpers(users))]
        self._expect(name, [at for at in offsets if not any(span.start <= at < span.end for span in allowed)], 0)

    def _mentions(self, name: str) -> list[int]:
        """Offsets in the class or function that the buffer belongs to. Any use from elsewhere is refused."""
        unit, extents = self._unit, self._extents()
        tokens = unit.file.tokens
        others = (each for each in self._row_buffer.users.units if each.source.path != unit.source.path)
        through_objects = (tokens.start(index) for index in tokens.find(name) if tokens[index - 1] in (".", "->"))
        bodies = (macro.body for macros in unit.file.lexed.macros.values() for macro in macros)
        if (
            any(mentions(code, name) for code in (*(each.file.code for each in others), *bodies))
            or any(self._holder and not any(each.start <= at < each.end for each in extents) for at in through_objects)
            or any(unit.file.hides_code_in(each.start, each.end) for each in extents)
        ):
            raise Refusal(f"`{name}` may be used by code outside its class, in a macro or under `#if`")
        return [at for extent in extents for at in _offsets(name, extent, tokens)]

    def _extents(self) -> list[Span]:
        unit, call = self._unit, self._row_buffer.allocation.op.call
        if self._holder is None:
            return [call.function.extent] if call and call.function else []
        # The class, and its bases as far as the one that declares the buffer.
        records = [each.record for each in self._holder.classes]
        name = self._row_buffer.buffer.name
        records = records[
            : next((at for at, each in enumerate(records) if any(m.name == name for m in each.members)), 0) + 1
        ]
        methods = ((record, method) for record in records for method in unit.symbols.methods(record))
        extents = [each.extent for each in records]
        extents += (method.extent for record, method in methods if not record.extent.contains(method.span))
        bases = {base.name for each in unit.symbols.outline.records if each not in records for base in each.bases}
        if any(each.name in bases for each in records) or any(each.path != unit.source.path for each in extents):
            raise Refusal(f"`{name}` is shared with other derived classes, or with code in another file")
        return extents


def _offsets(name: str, extent: Span, tokens: Tokens) -> list[int]:
    return [tokens.start(index) for index in tokens.between(extent.start, extent.end) if tokens[index] == name]
