"""Which kinds of core pass a test such as `ASCEND_IS_AIC`. A mixed kernel is one text for both of its kinds."""

from kernlint.analyzer.hardware import CORE_KINDS
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.values import Value

Cores = frozenset[str]
ANY_CORE: Cores = frozenset(CORE_KINDS)
_BY_NAMES = {
    frozenset(names): frozenset({name})
    for name, kind in CORE_KINDS.items()
    for names in ([f"ASCEND_IS_{kind.constant}"], ["g_coreType", kind.constant])
}


def cores_named(names: list[str]) -> Cores | None:
    """The kind that a test's one name, or the two sides of a comparison, stand for."""
    return _BY_NAMES.get(frozenset(names))


def cores_passing(condition: Value, holds: bool) -> Cores:
    """Those on which a condition can come out as `holds`."""
    test = condition.bare
    op = test.op
    if op is Opcode.SYMBOL:
        named = cores_named([test.name])
    elif op is Opcode.NOT:
        return cores_passing(test.args[0], not holds)
    elif op is Opcode.AND or op is Opcode.OR:
        first, second = (cores_passing(each, holds) for each in test.args)
        return first & second if holds == (op is Opcode.AND) else first | second
    elif (op is Opcode.EQ or op is Opcode.NE) and test.args[0].bare.op is Opcode.SYMBOL:
        named = cores_named([each.bare.name for each in test.args])
        holds = holds == (op is Opcode.EQ)
    else:
        return ANY_CORE
    return ANY_CORE if named is None else named if holds else ANY_CORE - named
