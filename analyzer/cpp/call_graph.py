"""Which functions a function may lead to, going by the names that it calls."""

from collections.abc import Collection, Iterable

from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.declarations import Function, Record
from kernlint.analyzer.cpp.symbols import Symbols


def definitions(symbols: Symbols, name: str, records: Collection[Record] = ()) -> list[Function]:
    """Those of a name. If some are methods of `records`, only these."""
    found = [item for item in symbols.named(name) if isinstance(item, Function) and item.is_definition]
    found = [function for function in found if not function.has_error]
    return [function for function in found if symbols.owner(function) in records] or found


def reached_from(symbols: Symbols, starts: Iterable[Function], records: Collection[Record] = ()) -> list[Function]:
    """Some functions and all that they may call, directly or not."""
    reached, names = list(starts), set[str]()
    for function in reached:
        fresh = sorted(function.body.called - names)
        names.update(fresh)
        reached += (each for name in fresh for each in definitions(symbols, name, records) if each not in reached)
    return reached


def names_called(functions: Iterable[Function]) -> set[str]:
    return set[str]().union(*(function.body.called for function in functions))


def assigns_outside(function: Function) -> bool:
    """Whether its own statements may change anything but its copies and locals."""
    if function.has_error:
        return True
    variables = (*function.parameters, *function.body.locals)
    own = {each.name for each in variables if not (each.type.reference or each.type.pointer or each.static)}
    for target in (each.target for each in function.body.block.walk() if isinstance(each, syntax.Assign)):
        while isinstance(target, syntax.Member | syntax.Index):
            target = target.base
        if not isinstance(target, syntax.Name) or target.name not in own:
            return True
    return False
