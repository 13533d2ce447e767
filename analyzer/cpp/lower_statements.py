"""tree-sitter nodes to `syntax` nodes: statements."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Callable
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.directives import DirectiveArm
from kernlint.analyzer.cpp.lower_expressions import ExpressionLowering, part
from kernlint.analyzer.cpp.macro_statements import with_semicolons
from kernlint.analyzer.cpp.masking import mask_dialect
from kernlint.analyzer.cpp.parsing import parse_text
from kernlint.analyzer.cpp.syntax import Block, Expr, Stmt, Variable

if TYPE_CHECKING:
    from tree_sitter import Node

    from kernlint.analyzer.cpp.parsing import ParsedFile


PASTE = "$$"
"""Stands for `##` in a template argument such as `HardEvent::a##_##b`, which then parses as one name."""
_PASTED_ARGUMENT = re.compile(rb"[<:]\w+(?:##\w+)+>")


def lower_fragment(file: ParsedFile, text: bytes, start: int) -> Stmt | None:
    """Parse a macro's body or an attribute's argument, found at `start`, as one statement."""
    prefix = b"void f(){"
    text = _PASTED_ARGUMENT.sub(lambda pasted: pasted[0].replace(b"##", PASTE.encode()), text)
    wrapped = prefix + mask_dialect(text) + b";}"
    root = parse_text(wrapped)
    if root.has_error:
        wrapped = prefix + with_semicolons(mask_dialect(text), text) + b";}"
        root = parse_text(wrapped)
    if root.has_error or not text.strip():
        return None
    block = Lowering(file, wrapped, start - len(prefix)).block(part(root.children[0], "body"))
    statements = [statement for statement in block.statements if type(statement) is not Stmt]
    return statements[0] if len(statements) == 1 else block


class Lowering(ExpressionLowering):
    def __init__(self, file: ParsedFile, text: bytes | None = None, shift: int = 0) -> None:
        super().__init__(file, text, shift)
        self.locals: list[Variable] = []
        self.aliases: list[syntax.Alias] = []
        self.loops: list[syntax.LoopStmt] = []

    def statement(self, node: Node) -> Stmt:
        lower: Callable[[Node], object] | None = getattr(self, "_" + node.type, None)
        if lower is None:
            return Stmt(*self.at(node))
        self.descend(node)
        result = lower(node)
        self.depth -= 1
        # Error recovery can leave a bare expression among the statements.
        return result if isinstance(result, Stmt) else syntax.ExprStmt(*self.at(node), self.unsupported(node))

    def block(self, node: Node) -> Block:
        file, start, end = self.at(node)
        statements = list(map(self.statement, node.named_children))
        if groups := file.conditionals_in(start, end):
            statements = self._nest_arms(statements, groups)
        vector_scope = b"__VEC_SCOPE__" in file.with_qualifiers(start, start)
        return Block(file, start, end, tuple(statements), vector_scope)

    _compound_statement = block

    def _nest_arms(self, statements: list[Stmt], groups: list[list[DirectiveArm]]) -> list[Stmt]:
        """Turn each `#if` group that holds whole statements of this block into an `If`."""
        for arms in reversed(groups):
            start, end = arms[0].start, arms[-1].end
            first, last = (bisect_left(statements, offset, key=attrgetter("start")) for offset in (start, end))
            inside = [index for index in range(first, last) if statements[index].end <= end]
            if not inside:
                continue
            chain: Stmt | None = None
            for arm in reversed(arms):
                held = tuple(statements[index] for index in inside if arm.start <= statements[index].start < arm.end)
                body = Block(self.file, arm.start, arm.end, held)
                condition = syntax.DirectiveCondition(self.file, arm.start, arm.start, arm.condition)
                chain = (
                    syntax.If(self.file, arm.start, end, "directive", condition, body, chain) if arm.condition else body
                )
            if chain is not None:
                statements[inside[0] : inside[-1] + 1] = [chain]
        return statements

    def _expression_statement(self, node: Node) -> Stmt:
        first = node.children[0]
        file, start, end = self.at(node)
        end -= file.code[end - 1 : end].isspace() and self.text is file.text  # The semicolon was not written.
        return syntax.ExprStmt(file, start, end, self.expression(first)) if first.is_named else Stmt(file, start, end)

    def _try_statement(self, node: Node) -> Stmt:
        return syntax.ExprStmt(*self.at(node), self.unsupported(node))

    # The grammar reads a macro without a semicolon, with the `if` after it, as a function.
    _function_definition = _try_statement

    def _declaration(self, node: Node) -> Stmt:
        variables = self.variables(node, local=True)
        self.locals += variables
        return syntax.Declaration(*self.at(node), tuple(variables))

    def alias(self, node: Node) -> Stmt:
        if node.type == "alias_declaration":
            return syntax.Alias(
                *self.at(node), self.spelling(part(node, "name")), self._type_descriptor(part(node, "type"))
            )
        declared = self.variables(node)
        return syntax.Alias(*self.at(node), declared[0].name, declared[0].type) if declared else Stmt(*self.at(node))

    def _alias_declaration(self, node: Node) -> Stmt:
        statement = self.alias(node)
        if isinstance(statement, syntax.Alias):
            self.aliases.append(statement)
        return statement

    _type_definition = _alias_declaration

    def _if_statement(self, node: Node) -> Stmt:
        condition = self.expression(part(node, "condition"))
        then = self.statement(part(node, "consequence"))
        alternative = node.child_by_field_name("alternative")
        otherwise = self.statement(alternative.children[-1]) if alternative else None
        constexpr = node.children[1].type == "constexpr"
        return syntax.If(*self.at(node), "constexpr" if constexpr else "if", condition, then, otherwise)

    def _loop(self, node: Node) -> Stmt:
        kind: Any = "range" if node.type == "for_range_loop" else node.children[0].type
        init: Stmt | None = None
        if kind == "range":
            init = syntax.Declaration(*self.at(node), tuple(self.variables(node, local=True)))
        elif first := node.child_by_field_name("initializer"):
            is_declaration = first.type == "declaration"
            init = self.statement(first) if is_declaration else syntax.ExprStmt(*self.at(first), self.expression(first))
        assigned_before, calls_before = len(self.assigned), len(self.calls)
        condition, update = (
            self.expression(child) if (child := node.child_by_field_name(field)) else None
            for field in ("condition", "update")
        )
        body = self.statement(part(node, "body"))
        assigned, calls = frozenset(self.assigned[assigned_before:]), self.calls[calls_before:]
        loop = syntax.LoopStmt(*self.at(node), kind, init, condition, update, body, assigned, calls)
        self.loops.append(loop)
        return loop

    _for_statement = _for_range_loop = _while_statement = _do_statement = _loop

    def _switch_statement(self, node: Node) -> Stmt:
        """A chain of `If`, inside a `do … while (0)` only where a `break` is left that would need one."""
        subject = self.expression(part(node, "condition"))
        chain: Stmt | None = None
        following: tuple[Stmt, ...] = ()
        cases: list[tuple[Expr | None, Block]] = []
        for case in reversed([child for child in part(node, "body").named_children if child.type == "case_statement"]):
            label = case.child_by_field_name("value")
            own, falls_through = _without_final_break(tuple(map(self.statement, case.named_children[bool(label) :])))
            following = own + following[:64] if falls_through else own
            cases.append((self.expression(label) if label else None, Block(*self.at(case), following)))
        for value, body in sorted(cases, key=lambda case: case[0] is not None):
            if value is None:
                chain = body
            else:
                matches = syntax.Binary(self.file, value.start, value.end, "==", subject, value)
                chain = syntax.If(*self.at(node), "switch", matches, body, chain)
        if chain is None:
            return Stmt(*self.at(node))
        if any(isinstance(item, syntax.JumpStmt) and item.kind == "break" for item in chain.walk()):
            never = syntax.Number(*self.at(node), 0, "bool")
            return syntax.LoopStmt(*self.at(node), "do", None, never, None, chain)
        return chain

    def _jump(self, node: Node) -> Stmt:
        kind: Any = node.children[0].type
        has_value = kind == "return" and node.named_child_count
        return syntax.JumpStmt(*self.at(node), kind, self.expression(node.named_children[0]) if has_value else None)

    _return_statement = _break_statement = _continue_statement = _goto_statement = _jump

    def _labeled_statement(self, node: Node) -> Stmt:
        return self.statement(node.children[-1])

    _attributed_statement = _labeled_statement

    def parameters(self, declarator: Node | None) -> tuple[Variable, ...]:
        listed = declarator.child_by_field_name("parameters") if declarator else None
        found = [variable for child in (listed.named_children if listed else ()) for variable in self.variables(child)]
        return () if len(found) == 1 and found[0].text == "void" else tuple(found)

    def _lambda_expression(self, node: Node) -> Expr:
        parameters = self.parameters(node.child_by_field_name("declarator"))
        return syntax.Lambda(*self.at(node), parameters, self.block(part(node, "body")))


def _without_final_break(statements: tuple[Stmt, ...]) -> tuple[tuple[Stmt, ...], bool]:
    """A case's statements, and whether control goes on into the next case."""
    last = statements[-1] if statements else None
    if isinstance(last, Block):
        inner, falls_through = _without_final_break(last.statements)
        return (*statements[:-1], Block(last.file, last.start, last.end, inner, last.vector_scope)), falls_through
    if isinstance(last, syntax.JumpStmt):
        return statements[:-1] if last.kind == "break" else statements, False
    return statements, True
