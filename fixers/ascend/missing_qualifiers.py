"""Adds a qualifier that the vendor's compiler needs, and that means nothing to the host's."""

from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.declarations import Function, Global
from kernlint.analyzer.cpp.includes import includers
from kernlint.analyzer.cpp.tokens import Tokens
from kernlint.analyzer.edits import Edit
from kernlint.analyzer.findings import Finding
from kernlint.fixers.registry import Candidate, Refusal, fixer
from kernlint.verifier.ascend import repair_verifier


@fixer("lost-address-space")
def add_gm(finding: Finding[tuple[syntax.TypeName, ...]], unit: TracedUnit) -> list[Candidate]:
    edits = [Edit.insert(unit.source, kind.start, "__gm__ ") for kind in finding.subject]
    return [Candidate("add `__gm__` to the cast", edits, repair_verifier([finding.span]))]


@fixer("host-call-in-kernel")
def add_aicore(finding: Finding[Function], unit: TracedUnit) -> list[Candidate]:
    function = finding.subject
    name, file = function.name, function.file
    if file is not unit.file or includers(unit.project, unit.source.path, unit.options.include_paths):
        raise Refusal(f"other files can see `{name}`, and may call it on the host")
    if not name.isidentifier():
        raise Refusal(f"host code may use `{name}` without naming it")
    words = Tokens(function.extent.text).distinct
    outside = (each for word in words for each in unit.symbols.named(word) if isinstance(each, Global))
    if "double" in words or any(not each.variable.type.const for each in outside):
        raise Refusal(f"`{name}` uses a variable or type that the device may lack")
    if len(unit.symbols.named(name)) > 1:
        raise Refusal(f"`{name}` is declared more than once")
    if function.body.called or b"::" in file.code[function.span.end : function.extent.end]:
        raise Refusal(f"`{name}` uses other code, which may not exist on the device")
    users = [function.extent, *(each.extent for each in unit.functions if "__host__" not in each.head_words)]
    for use in (file.span(start, start) for start in map(file.tokens.start, file.tokens.find(name))):
        if not any(each.contains(use) for each in users):
            raise Refusal(f"host code uses `{name}` too, on line {use.line}")
    if any(name.encode() in macro.body for macros in unit.symbols.macros.values() for macro in macros):
        raise Refusal(f"a macro names `{name}`, and host code may use it")
    edit = Edit.insert(unit.source, function.specifiers_start, "__aicore__ ")
    return [Candidate(f"declare `{name}` as `__aicore__`", [edit], repair_verifier([finding.span]))]
