"""Names that mean one thing in a helper, and another in the class or namespace of the function that calls it."""

from __future__ import annotations

from collections.abc import Iterable

from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.declarations import Function
from kernlint.analyzer.cpp.symbols import Symbols
from kernlint.analyzer.cpp.tokens import Tokens
from kernlint.fixers.registry import Refusal


def in_full(name: str, helper: Function, home: Function, symbols: Symbols) -> str:
    """With its namespace, if it is no member and `home` may see another of that name, or none."""
    meant = symbols.find(name, (), helper.namespace)
    if helper.namespace == home.namespace or not meant or any(map(symbols.owner, meant)):
        return name
    if symbols.members_named(name) and symbols.owner(helper):
        raise Refusal(f"`{name}` in `{helper.name}` may be a member of a base")
    is_the_same = symbols.find(name, (), home.namespace) == meant and not symbols.members_named(name)
    return name if is_the_same else "::".join(["", *filter(None, meant[0].namespace), name])


def check_same_member(name: str, helper: Function, home: Function, symbols: Symbols) -> None:
    """Raises `Refusal` if a derived class hides a member that its base's method names."""
    owners, own = symbols.members_named(name), symbols.owner(home)
    if own in owners and len(owners) > 1 and symbols.owner(helper) not in (None, own):
        raise Refusal(f"`{name}` means something else in `{helper.name}` than in its caller")


def argument_of_base(name: str, helper: Function, caller: Function, symbols: Symbols) -> syntax.Node | None:
    """What the caller's class gives for a template parameter of its base. None for any other name."""
    base, derived = symbols.owner(helper), symbols.owner(caller)
    parameters = [each.name for each in base.template] if base and base is not derived else []
    if base is None or name not in parameters:
        return None
    given = next((each.template_args or () for each in derived.bases if each.name == base.name), ()) if derived else ()
    if parameters.index(name) >= len(given):
        raise Refusal(f"`{name}` of `{base.name}` has no name in the caller of `{helper.name}`")
    return given[parameters.index(name)]


def hidden_by_macros(names: Iterable[str], symbols: Symbols) -> list[str]:
    """The names in the bodies of the macros among some names. A rewrite cannot change them."""
    found = list(names)
    count = len(found)
    for name in found:
        for macro in symbols.macros.get(name, ()):
            inner = (each for each in Tokens(macro.body) if each.isidentifier())
            found += [each for each in dict.fromkeys(inner) if each not in (*found, *(macro.parameters or ()))]
    return found[count:]
