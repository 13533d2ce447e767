"""Replaces a reduction intrinsic by a function with the same arguments that reduces in scalar code."""

import re

from kernlint.analyzer.cpp.tokens import Tokens
from kernlint.analyzer.edits import Edit
from kernlint.analyzer.findings import Finding
from kernlint.analyzer.riscv import VectorCode
from kernlint.analyzer.riscv.c_text import CText
from kernlint.analyzer.riscv.intrinsics import SignatureError, signature_of
from kernlint.analyzer.riscv.opcodes import Use
from kernlint.fixers.registry import Candidate, Refusal, fixer
from kernlint.fixers.riscv.scalar_helper import ScalarHelper
from kernlint.verifier.evidence import Evidence, Verdict

_VECTOR_ARCHITECTURE = re.compile(r'"arch=.*(?:\+v|\+zve|gcv)')
_NO_EMULATOR = "no emulator reproduces the hang, so only a run on the device can show that it is gone"


@fixer("rvv-float-reduction")
def fix(finding: Finding[Use], code: VectorCode) -> list[Candidate]:
    use = finding.subject
    text = code.c_text
    assert text is not None, "only intrinsics have a fix"
    targets = Tokens(code.source.data).first_arguments("target", "target_clones", "target_version")
    if any(map(_VECTOR_ARCHITECTURE.match, targets)):
        raise Refusal("this file turns the vector extension on per function, so a helper would not have it")
    try:
        helper = ScalarHelper(use.opcode, signature_of(use, text))
    except SignatureError as error:
        raise Refusal(str(error)) from None
    reorders = use.opcode.stem.endswith("usum")
    if reorders and code.exact_floats:
        raise Refusal("summing in lane order may change low bits, and `exact-floats` is set")
    edits = [Edit.replace(use.span, helper.name), *_define(helper, text, use.span.start)]
    notes = ("the sum now runs in lane order, so low bits may change",) if reorders else ()
    evidence = Evidence(Verdict.UNVERIFIED, _NO_EMULATOR, notes=notes)
    title = f"replace `{use.opcode.mnemonic}` by the scalar `{helper.name}`"
    return [Candidate(title, edits, lambda _: evidence, unsafe=True, static_evidence=evidence)]


def _define(helper: ScalarHelper, text: CText, use: int) -> list[Edit]:
    """The helper goes at file scope, after the includes, where every build that compiles the use sees it."""
    arms = text.arms_at(use)

    def seen_by_use(outer: tuple[int, ...]) -> bool:
        return arms[: len(outer)] == outer

    earlier = [directive for directive in text.directives if directive.end <= use and directive.at_file_scope]
    for directive in earlier:
        words = text.code[directive.start : directive.end].split()
        if words == [b"#define", helper.guard.encode()] and seen_by_use(directive.arms[:-1]):
            return []
    if text.tokens.find(helper.name, f"{helper.name}_lanes") and not text.tokens.find(helper.guard):
        raise Refusal(f"the name `{helper.name}` is taken")
    last_include = max((directive.start for directive in earlier if directive.name == "include"), default=use)
    anchor = next((item for item in earlier if item.start >= last_include and seen_by_use(item.arms)), None)
    if anchor is not None:
        return [Edit.insert(text.source, anchor.end, f"\n{helper.definition()}")]
    return [Edit.insert(text.source, _after_leading_comments(text), f"{helper.definition()}\n")]


def _after_leading_comments(text: CText) -> int:
    """The start of the first line of code, or of the file if a comment runs into that line."""
    source = text.source
    top = source.line_starts[0]
    line = source.line_starts[source.line_number(len(text.code) - len(text.code[top:].lstrip())) - 1]
    return top if any(comment.start < line < comment.end for comment in text.comments) else line
