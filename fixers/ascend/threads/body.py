"""Writes a loop's body as a thread runs it. The author's text stays, but for accesses and for names from outside."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from kernlint.analyzer.ascend.api import OBJECT_KINDS, SAME_TYPE_TRAITS, OpKind, Returns, scalar_call_named
from kernlint.analyzer.ascend.api.scalar_forms import CONVERTING_FUNCTIONS
from kernlint.analyzer.ascend.tracing.expressions import scalar
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.declarations import Function
from kernlint.analyzer.cpp.printer import Printer
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.values import Value
from kernlint.fixers.ascend.statements import mentions
from kernlint.fixers.ascend.threads.carried import Assigned
from kernlint.fixers.ascend.threads.header import Header
from kernlint.fixers.ascend.threads.helpers import Helpers
from kernlint.fixers.ascend.threads.parameters import Parameters
from kernlint.fixers.ascend.threads.site import Access, Site, copied_elements, only_waits, spelled
from kernlint.fixers.ascend.threads.stores import Addition, SharedStores, compared_as
from kernlint.fixers.ascend.writing import copied, factor, operand, rewritten, with_parentheses
from kernlint.fixers.registry import Refusal

Change = tuple[int, int, str]
_GONE = "\0"


class Body:
    def __init__(
        self, site: Site, header: Header, assigned: Assigned, stores: SharedStores, parameters: Parameters, simt: str
    ) -> None:
        """`simt` is what stands in front of the names of the SIMT API."""
        self._site, self._header, self._assigned, self._stores = site, header, assigned, stores
        self._parameters, self._simt, self._printer = parameters, simt, Printer.following(site.unit.file.code)
        self.helpers = Helpers(site)
        self._atomic, self._element = "", ""
        self._dropped: list[syntax.Variable] = []
        self._renames: Mapping[str, str] = {}
        self.locals: dict[str, tuple[str, syntax.Expr]] = {}
        """For each variable from outside that the loop assigns: its name in a thread, and a place that names it."""
        for each in (each.target for each in site.node.body.walk() if isinstance(each, syntax.Assign)):
            name = spelled(each).removeprefix("this->")
            if name in (*assigned.temporaries, *assigned.neighbours) and name not in self.locals:
                is_plain = isinstance(each, syntax.Name) and name[-1] != "_"
                self.locals[name] = name if is_plain else parameters.fresh(name), each
        if hidden := {*assigned.temporaries, *assigned.neighbours} - self.locals.keys():
            raise Refusal(f"the loop assigns `{min(hidden)}` under another name")
        if twice := {each.name for each in site.function.body.locals if site.is_inside(each)} & self.locals.keys():
            raise Refusal(f"`{min(twice)}` means more than one thing in the loop")

    def lines(self, atomic: str = "") -> list[str]:
        """`atomic` is the call that makes the rising stores."""
        self._atomic, body = atomic, self._site.node.body
        changes = list(self._statement(body, ()))
        text = "\n".join(copied(body.file, body.start, body.end, replacements=changes, comments=True))
        lines = [line.replace(_GONE, "") for line in text.split("\n") if line.strip() != _GONE]
        if not isinstance(body, syntax.Block):
            return lines
        lines = "\n".join(lines).strip()[1:-1].strip("\n").rstrip().split("\n")
        indent = min(len(line) - len(line.lstrip()) for line in lines[len(lines) > 1 :] if line.strip())
        return [line[min(indent, len(line) - len(line.lstrip())) :].rstrip() for line in lines]

    def text(self, node: syntax.Expr, renames: Mapping[str, str] | None = None) -> str:
        """`renames` stand for variables of the loop."""
        if node.text in ("++", "--"):
            return "1"
        outer, self._renames = self._renames, self._renames if renames is None else renames
        changes = list(self._expression(node))
        self._renames = outer
        return " ".join(rewritten(node.file, *with_parentheses(node), None, changes, comments=False).split())

    def _statement(self, node: syntax.Stmt, block: tuple[syntax.Stmt, ...]) -> Iterator[Change]:
        addition = next((each for each in self._stores.additions if each.statement is node), None)
        if node in block and self._is_not_needed(node):
            self._dropped += node.variables if isinstance(node, syntax.Declaration) else ()
            yield node.start, node.end, _GONE
        elif addition:
            yield node.start, node.end, self._added(addition)
        elif isinstance(node, syntax.Block):
            yield from (change for each in node.statements for change in self._statement(each, node.statements))
        elif isinstance(node, syntax.If) and node.kind in ("if", "constexpr") and self._is_plain(node):
            yield from self._expression(node.condition)
            if node.kind == "constexpr" and self._parameters.is_given_at_run_time(node.condition):
                raise Refusal(f"the condition on line {node.span.line} would not be constant for a thread")
            yield from (change for each in (node.then, node.otherwise) if each for change in self._statement(each, ()))
        elif isinstance(node, syntax.Declaration):
            yield from (change for each in node.variables for change in self._variable(each))
        elif isinstance(node, syntax.ExprStmt):
            yield from self._effect(node)
        elif not (isinstance(node, syntax.JumpStmt) and node.kind == "continue") and node.text.strip() != ";":
            raise Refusal(f"threads cannot run the statement on line {node.span.line}")

    def _is_plain(self, node: syntax.If) -> bool:
        """An `if` may declare a variable, which the syntax tree does not show there."""
        return b";" not in node.file.code[node.start : node.then.start]

    def _is_not_needed(self, node: syntax.Stmt) -> bool:
        if node is self._header.stepping or any(node in each.steps for each in self._stores.additions):
            return True
        if isinstance(node, syntax.Declaration) and all(
            OBJECT_KINDS.get(v.type.name) == "params" for v in node.variables
        ):
            return not any(isinstance(each, syntax.Assign) for each in node.walk())
        expr = node.expr if isinstance(node, syntax.ExprStmt) else None
        if isinstance(expr, syntax.Assign) and not expr.op:
            # The next pass reads its neighbour for itself.
            name = spelled(expr.target).removeprefix("this->")
            is_last = name in self._assigned.neighbours and mentions(self._site.node.body, name)[-1] < node.end
            return is_last and not any(isinstance(each, syntax.Assign) for each in expr.value.walk())
        ops = self._site.ops_in(node) if isinstance(node, syntax.ExprStmt | syntax.Declaration) else []
        ops = ops if isinstance(node, syntax.ExprStmt) or all(op.kind is OpKind.OTHER for op in ops) else []
        return bool(ops) and all(map(only_waits, ops)) and not any(isinstance(e, syntax.Assign) for e in node.walk())

    def _variable(self, node: syntax.Variable) -> Iterator[Change]:
        if node.static or node.dimensions or node.type.pointer or node.type.reference:
            raise Refusal(f"threads cannot declare `{node.name}` as line {node.span.line} does")
        if node.type.name != "auto":
            self._type(node.type)
        items = node.value.items if isinstance(node.value, syntax.Braces) else (node.value,)
        yield from (change for each in items if each for change in self._expression(each))

    def _type(self, name: syntax.Name) -> None:
        is_plain = not name.template_args and all(each.name == "std" for each in name.scope)
        if not is_plain or (isinstance(name, syntax.TypeName) and (name.pointer or name.reference)):
            raise Refusal(f"threads cannot hold the type on line {name.span.line}")
        self._parameters.type(name.name)

    def _effect(self, node: syntax.ExprStmt) -> Iterator[Change]:
        expr = node.expr
        target = expr.target if isinstance(expr, syntax.Assign) else expr
        accesses = self._site.accesses_at(target)
        if accesses and accesses[0].is_copy:
            yield node.start, node.end, self._copy(*accesses)
        elif accesses and accesses[0] in self._stores.rising:
            store = accesses[0]
            value, kind = (
                self.text(expr.value if isinstance(expr, syntax.Assign) else store.call.args[-1]),
                self._kind(store),
            )
            is_own = all(
                isinstance(op.args[-1], Value) and op.args[-1].type is compared_as(op).type for op in store.ops
            )
            value = value if is_own else f"static_cast<{kind}>({value})"
            yield node.start, node.end, f"{self._simt}{self._atomic}(&{self._element_at(store)}, {value});"
        elif accesses and accesses[0].writes and not isinstance(expr, syntax.Assign):
            yield node.start, node.end, f"{self._element_at(accesses[0])} = {self.text(accesses[0].call.args[-1])};"
        elif isinstance(expr, syntax.Assign) and (accesses or self._is_own(target)):
            if spelled(target) == self._header.name:
                raise Refusal(f"line {node.span.line} changes the loop's counter")
            yield from self._expression(target)
            yield from self._expression(expr.value)
        else:
            raise Refusal(f"threads cannot run the statement on line {node.span.line}")

    def _is_own(self, node: syntax.Expr) -> bool:
        variable = self._site.declaration(node) if isinstance(node, syntax.Name) else None
        is_local = variable is not None and (self._site.is_inside(variable) or variable is self._header.counter)
        return is_local or spelled(node).removeprefix("this->") in self.locals

    def _kind(self, store: Access) -> str:
        return str(compared_as(store.ops[0]).type) if store in self._stores.rising else ""

    def _element_at(self, access: Access, index: str = "") -> str:
        pointer = self._parameters.pointer(access, self._kind(access))
        offsets = [self.text(each) for each in access.offsets]
        if not index:
            index, given = self.text(access.call.args[0]), [scalar(op.args[0]) for op in access.ops]
            index = self._renames.get(spelled(access.call.args[0]), index)
            # A tensor in UB takes only the low 32 bits of its index.
            is_cut = not access.in_gm and any(each.bits == 64 and each.is_loaded for each in given)
            if is_cut or any(each.is_float for each in given):
                index = f"static_cast<{'uint64_t' if access.in_gm else 'uint32_t'}>({index})"
        if offsets and index == "0":
            index = offsets.pop()
        if access.in_gm and offsets:  # Their sum could wrap in 32 bits.
            return f"({' + '.join([pointer, *map(factor, offsets)])})[{index}]"
        return f"{pointer}[{' + '.join(map(factor, [*offsets, index])) if offsets else index}]"

    def _added(self, addition: Addition) -> str:
        store, term = addition.store, self.text(addition.term)
        kind = self._parameters.element(store)
        is_own = isinstance(addition.term, syntax.Number) and addition.term.type == kind
        call = "AtomicSub" if addition.subtracts else "AtomicAdd"
        return f"{self._simt}{call}(&{self._element_at(store)}, {term if is_own else f'static_cast<{kind}>({term})'});"

    def _copy(self, target: Access, source: Access) -> str:
        counts = set(map(copied_elements, target.ops))
        if len(counts) > 1 or any(isinstance(each, syntax.Assign) for each in target.call.walk()):
            raise Refusal(f"the copy on line {target.call.span.line} does not always move as many elements")
        if counts == {1}:
            return f"{self._element_at(target, '0')} = {self._element_at(source, '0')};"
        k = self._element = self._element or self._parameters.fresh("j")
        line = f"{self._element_at(target, k)} = {self._element_at(source, k)};"
        lines = self._printer.block(f"for (uint32_t {k} = 0; {k} < {counts.pop()}; {k}++)", [line])
        return f"\n{target.call.file.source.indent_at(target.call.start)}".join(lines)

    def _expression(self, node: syntax.Expr) -> Iterator[Change]:
        parts: tuple[syntax.Expr, ...] = ()
        accesses = self._site.accesses_at(node)
        if accesses and not accesses[0].is_copy and len(accesses[0].call.args) == 1:
            yield *with_parentheses(node), self._element_at(accesses[0])
        elif isinstance(node, syntax.Name | syntax.Member) or _is_an_entry(node):
            yield *with_parentheses(node), self._name(node)
        elif isinstance(node, syntax.Number):
            self._parameters.type(node.type)
        elif isinstance(node, syntax.Binary) and node.op != ",":
            parts = node.left, node.right
        elif isinstance(node, syntax.Unary) and node.op not in "&*":
            parts = (node.operand,)
        elif isinstance(node, syntax.Conditional):
            parts = node.condition, node.then, node.otherwise
        elif isinstance(node, syntax.Cast):
            self._type(node.type)
            parts = (node.operand,)
        elif isinstance(node, syntax.SizeOf) and isinstance(node.operand, syntax.Name):
            self._type(node.operand)
        elif isinstance(node, syntax.CallExpr) and isinstance(node.callee, syntax.Name):
            yield from self._call(node, node.callee)
        else:
            raise Refusal(f"threads cannot compute `{spelled(node)}`")
        yield from (change for each in parts for change in self._expression(each))

    def _name(self, node: syntax.Expr) -> str:
        text = spelled(node)
        if isinstance(node, syntax.Name) and self._site.declaration(node) in self._dropped:
            raise Refusal(f"threads cannot compute `{text}`")
        if self._is_own(node):
            renamed = self._renames.get(text)
            return operand(renamed) if renamed else self.locals.get(text.removeprefix("this->"), (text,))[0]
        trait = node.scope[-1] if isinstance(node, syntax.Name) and node.name == "value" and node.scope else node
        if isinstance(trait, syntax.Name) and trait.name in SAME_TYPE_TRAITS:
            for each in trait.template_args or ():
                self._parameters.type(spelled(each))
            return text
        return self._parameters.scalar(node)

    def _call(self, node: syntax.CallExpr, callee: syntax.Name) -> Iterator[Change]:
        declared, call = self._site.unit.symbols.named(callee.name), scalar_call_named(callee.name)
        functions = [each for each in declared if isinstance(each, Function)]
        args = [self.text(each) for each in node.args]
        if self._site.declaration(callee):
            raise Refusal(f"threads cannot call `{callee.name}`")
        if functions:
            name = self.helpers.twin_of(functions, callee, self._parameters)
            yield *with_parentheses(node), f"{name}({', '.join(args)})"
        elif callee.name in CONVERTING_FUNCTIONS and len(args) == 1:
            yield *with_parentheses(node), f"static_cast<{CONVERTING_FUNCTIONS[callee.name]}>({args[0]})"
        elif call.returns in (Returns.CORE_INDEX, Returns.CORE_COUNT):
            yield *with_parentheses(node), self._parameters.scalar(node)
        elif (
            call.formula and call.formula.op in (Opcode.MIN, Opcode.MAX) and len(args) == 2 and not callee.template_args
        ):
            first, second = map(operand, args)
            test = f"{second} < {first}" if call.formula.op is Opcode.MIN else f"{first} < {second}"
            yield *with_parentheses(node), f"({test} ? {second} : {first})"
        elif len(args) == 1 and not callee.template_args and not call.name:
            try:
                self._type(callee)
            except Refusal:
                raise Refusal(f"threads cannot call `{callee.name}`") from None
            yield from self._expression(node.args[0])
        else:
            raise Refusal(f"threads cannot call `{callee.name}`")


def _is_an_entry(node: syntax.Expr) -> bool:
    """Of an array, at a fixed place."""
    return isinstance(node, syntax.Index) and isinstance(node.index, syntax.Number)
