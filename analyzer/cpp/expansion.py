"""Writes out chosen macros, for code whose declarations they hide."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from kernlint.analyzer.cpp.directives import Macro, lex
from kernlint.analyzer.cpp.tokens import Tokens, spliced

_MOST_EXPANSIONS = 200


def with_macros_expanded(data: bytes, macros: Mapping[str, list[Macro]], word: str) -> bytes:
    """Expands each use of a macro that holds `word`, itself or through others. Lines do not keep their places."""
    bodies = {name: Tokens(definitions[0].body) for name, definitions in macros.items()}
    chosen: set[str] = set()
    while more := {name for name, body in bodies.items() if body.distinct & {word, *chosen}} - chosen:
        chosen |= more
    for _ in range(_MOST_EXPANSIONS if chosen else 0):
        code = Tokens(lex(data).code)
        if (use := next(iter(code.find(*chosen)), None)) is None:
            break
        parameters = macros[code[use]][0].parameters
        call = None if parameters is None else code.invocation(use)
        arguments = [code.spelling(each) for each in call.arguments] if call else []
        body = substituted(bodies[code[use]], parameters or (), arguments)
        data = data[: code.start(use)] + body + data[code.end(call.close if call else use) :]
    return data


def substituted(body: Tokens, parameters: Sequence[str], arguments: list[str]) -> bytes:
    values = dict(zip(parameters, arguments, strict=False))
    values["__VA_ARGS__"] = ", ".join(arguments[len(parameters) - 1 :])
    splices = [(body.start(at), body.end(at), values[body[at]].encode("latin-1")) for at in body.find(*values)]
    splices += [(body.end(at - 1), body.start(at + 1), b"") for at in body.find("##")]
    return spliced(body.data, splices)
