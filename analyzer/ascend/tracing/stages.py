"""The order in which an entry point would call a kernel class's methods, told from what they do and not their names."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from kernlint.analyzer.ascend import api
from kernlint.analyzer.ascend.api import OpKind
from kernlint.analyzer.ascend.ir.kernel import Stages
from kernlint.analyzer.cpp.call_graph import names_called, reached_from
from kernlint.analyzer.cpp.declarations import Function, Record
from kernlint.analyzer.cpp.symbols import Symbols

_WORK = (OpKind.COMPUTE, OpKind.CUBE, OpKind.SET_VALUE, *api.QUEUE_KINDS, *api.SYNC_KINDS)
_CLAIMS_MEMORY = api.spellings_where(lambda call: call.kind in (OpKind.INIT_BUFFER, OpKind.BIND))
_INTEGER_HELPERS = api.spellings_where(lambda call: call.formula is not None)
_DOES_WORK = (api.spellings_where(lambda call: call.kind in _WORK) - _INTEGER_HELPERS) | api.VECTOR_FUNCTION_LAUNCHERS


class _Method(NamedTuple):
    function: Function
    sets_up: bool
    reached: list[Function]
    size: int
    """The number of calls in the methods that it may run."""


def stages_of(symbols: Symbols, records: Sequence[Record], methods: Sequence[Function]) -> Stages:
    """`records` are the class and its bases, and `methods` are the class's own."""
    constructors = [method for method in methods if method.name == records[0].name]
    starts = [_described(symbols, records, method) for method in _uncalled(methods, methods)]
    set_up = [each for each in starts if each.sets_up]
    work = [each for each in starts if not each.sets_up]
    if len(records) > 1:
        inherited = [method for base in records[1:] for method in symbols.methods(base)]
        inherited = [method for method in inherited if method.is_definition and not method.has_error]
        hidden = {method.name for method in methods}
        free = [method for method in _uncalled(inherited, [*inherited, *methods]) if method.name not in hidden]
        offered = [_described(symbols, records, method) for method in free]
        if not any(names_called(each.reached) & _CLAIMS_MEMORY for each in set_up):
            set_up[:0] = [each for each in offered if each.sets_up and names_called(each.reached) & _CLAIMS_MEMORY][:1]
        main = max((each for each in offered if not each.sets_up), key=lambda each: each.size, default=None)
        if main and (not work or any(each.function in main.reached for each in work)):
            work = [main, *(each for each in work if each.function not in main.reached)]
    # Beside the main method, much smaller ones are dead or serve derived classes. They get traces of their own.
    largest = max((each.size for each in work), default=0)
    chosen = [each.function for each in work if 2 * each.size >= largest]
    return Stages([*constructors, *(each.function for each in set_up)], chosen, len(chosen) == len(work))


def _uncalled(methods: Sequence[Function], callers: Sequence[Function]) -> list[Function]:
    called = {name for caller in callers for name in caller.body.called if name != caller.name}
    special = (method for method in methods if method.name.lstrip("~") in method.namespace[-1:])
    called.update(method.name for method in special)
    return [method for method in methods if method.name not in called]


def _described(symbols: Symbols, records: Sequence[Record], method: Function) -> _Method:
    """A method sets up if it claims memory or assigns members. If it also works, it must be given what to set up."""
    reached = reached_from(symbols, [method], records)
    own = [each for each in reached if symbols.owner(each) in records]
    called = names_called(reached)
    claims = not called.isdisjoint(_CLAIMS_MEMORY)
    takes_address = any(each.type.pointer or each.type.name == "GM_ADDR" for each in method.parameters)
    is_given = takes_address or (claims and bool(method.parameters))
    prepares = claims or any(each.body.assigned_outside for each in own)
    sets_up = prepares and (is_given or called.isdisjoint(_DOES_WORK))
    return _Method(method, sets_up, reached, sum(len(each.body.calls) + 1 for each in own))
