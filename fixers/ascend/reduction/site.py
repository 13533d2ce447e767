"""The loop to rewrite, and the preconditions that all its rewrites share."""

from __future__ import annotations

from functools import cached_property

from kernlint.analyzer.ascend.analyses import registers
from kernlint.analyzer.ascend.analyses.accumulators import Accumulation, accumulation_in
from kernlint.analyzer.ascend.analyses.instances import function_at, region_of, trace_instance
from kernlint.analyzer.ascend.api import Combine, OpKind, Trait
from kernlint.analyzer.ascend.host.launched import LaunchedKernel
from kernlint.analyzer.ascend.ir.events import Branch, Call, Loop, Op
from kernlint.analyzer.ascend.ir.objects import Object, Ref
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.printer import Printer
from kernlint.analyzer.cpp.tokens import Tokens
from kernlint.analyzer.cpp.types import ARITHMETIC, Type
from kernlint.analyzer.source import Span
from kernlint.analyzer.symbolic.values import Value
from kernlint.fixers.ascend.proving.prover import Prover
from kernlint.fixers.ascend.users import files_using
from kernlint.fixers.ascend.writing import qualifier, words
from kernlint.fixers.registry import Proof, Refusal

_NARROW_FLOATS = ("half", "bfloat16_t")


class ReductionLoop:
    """The loop, traced with no template argument bound, so that what holds here holds for every caller."""

    def __init__(self, reported: Accumulation, unit: TracedUnit) -> None:
        self.unit, self._reported = unit, reported
        self.proofs: list[Proof] = []
        self.file = unit.file
        self.printer = Printer.following(unit.file.code)
        self.node = reported.loop.node
        function = function_at(unit, self.node.start)
        loop = region_of(trace_instance(unit, function), self.node) if function else None
        if function is None or not isinstance(loop, Loop):
            raise Refusal("the loop is written in a macro")
        chain = accumulation_in(loop)
        if chain is None:
            raise Refusal("under other template arguments the loop is not a plain reduction")
        self.function = function
        self.loop = loop
        self.chain = chain
        self.name = chain.name
        self.update = chain.updates[0]
        self.api = qualifier(self.update.node) if self.update.call is loop.call else self._api_in_function()
        self._check_text()
        self._check_body()
        self._check_parameters_differ()
        self.declaration = self.plain_variable(chain.register)
        self.reorders_floats = self._check_number_type()

    def _api_in_function(self) -> str:
        written = (op for op in registers.function_of(self.loop).ops(OpKind.REGISTER) if op.call is self.loop.call)
        return qualifier(next(written, self.update).node)

    def _check_text(self) -> None:
        start, end = self.node.start, self.node.end
        if self.file.directives_in(start, end):
            raise Refusal("the loop holds a preprocessor line")
        if self.file.hides_code_in(self.function.start, self.function.extent.end):
            raise Refusal("the function has an `#if` arm that could not be analysed")
        local = {variable.name for variable in (*self.function.body.locals, *self.function.parameters)}
        macros = self.unit.symbols.macros
        for word, _, _ in words(self.file, start, end):
            for macro in macros.get(word, ()):
                used = Tokens(macro.body).distinct.difference(macro.parameters or ())
                if used & {*local, "##", ";"}:
                    raise Refusal(f"the macro `{word}` hides part of the loop")
        inner = [variable for variable in self.function.body.locals if self.node.body.span.contains(variable.span)]
        for variable in inner:
            earlier = words(self.file, start, variable.start)
            if variable.static or (variable in self.body_locals and any(w == variable.name for w, _, _ in earlier)):
                raise Refusal(f"`{variable.name}` means more than one thing in the loop")

    def _check_body(self) -> None:
        for event in self.loop.walk():
            if isinstance(event, Op) and event.kind is OpKind.UNKNOWN and registers.registers_of(event)[0]:
                raise Refusal(f"the loop calls `{event.spelling}`, whose definition kernlint cannot see")
            if isinstance(event, Op) and _chooses_a_register(event):
                raise Refusal(f"line {event.span.line} chooses a register with `?:`")
            if isinstance(event, Op) and event.has(Trait.MEMORY_BARRIER):
                raise Refusal("the loop's passes wait for each other at a `LocalMemBar`")
            if isinstance(event, Call) and event.function is None and not _is_macro(event, self.unit):
                raise Refusal("the loop calls a lambda")
            if isinstance(event, Call) and not event.certain:
                raise Refusal(f"the loop calls `{event.span.text.split('(')[0]}`, which has several definitions")
            if isinstance(event, Branch) and not event.is_compile_time and self.loop.changes(event.condition):
                raise Refusal("the loop branches at run time, so its passes cannot overlap")
        written = (self.chain.written_in_loop(op).span for op in self.loop.ops(OpKind.REGISTER))
        if not all(map(self.node.body.span.contains, written)):
            raise Refusal("the loop's header has side effects")
        calls = [self.chain.written_in_loop(step).node for step in self.chain.steps]
        passed = (arg for call in calls if isinstance(call, syntax.CallExpr) for arg in call.args)
        recast = any(isinstance(arg, syntax.Cast) and self.mentions(arg, self.name) for arg in passed)
        if recast and not all(map(self.is_direct, self.chain.updates)):
            raise Refusal(f"a helper updates `{self.name}` as another type")
        if not all(self.mentions(call, self.name) for call in calls):
            raise Refusal(f"the loop updates `{self.name}` under another name")

    def _check_parameters_differ(self) -> None:
        """Traced by itself, a function takes each of its references for a register of its own."""
        names = [each.name for each in self.function.parameters if each.type.reference]
        for loop, _ in self._runs if len(names) > 1 else ():
            given = loop.call.bindings if loop.call else {}
            for written in {target for op in loop.ops() for target in op.targets}:
                if len(same := [name for name in names if given.get(name) is written]) > 1:
                    raise Refusal(f"a caller passes one register as both `{same[0]}` and `{same[1]}`")

    def _check_number_type(self) -> bool:
        """Whether a float sum is reordered."""
        if Combine.ADD not in self.chain.operations:
            return False
        if not (kinds := self.types):
            raise Refusal(f"nothing shows the type of `{self.name}`, and a sum in `half` may not be reordered")
        if not self.chain.element.is_arithmetic:
            self.proofs.append(Proof.of(f"`{self.name}` is only ever {' or '.join(sorted(kinds))}", self._callers))
        if narrow := sorted(kinds.intersection(_NARROW_FLOATS)):
            raise Refusal(f"a sum in `{narrow[0]}` can overflow in one order and not in another; add in `float`")
        reorders = not all(Type(kind).is_integer for kind in kinds)
        if reorders and self.unit.options.exact_floats:
            raise Refusal("it would reorder a float sum, and `exact-floats` is set")
        return reorders

    @cached_property
    def types(self) -> set[str]:
        """Those of the accumulator in every kernel of the project that runs the loop. Empty if one is not known."""
        if self.chain.element.is_arithmetic:
            return {self.chain.element.name}
        kinds: set[str] = set()
        for loop, launched in self._runs:
            chain = accumulation_in(loop)
            if chain is None or (Combine.ADD in self.chain.operations and Combine.ADD not in chain.operations):
                continue
            found = {chain.element.name} if chain.element.is_arithmetic else launched.types_of(chain.element, loop)
            if not found:
                return set()
            kinds |= found
        return kinds

    @cached_property
    def _runs(self) -> list[tuple[Loop, LaunchedKernel]]:
        unit, prover = self.unit, Prover(self.unit)
        kernel = unit.kernel_of(self._reported.loop)
        others = [] if prover.launches_reaching(self._reported.loop) else files_using([unit.source.path], unit)[1:]
        users = [
            each
            for path in others
            for each in TracedUnit(unit.project.source(path), unit.project, unit.options).kernels
        ]
        runs = prover.runs_of(self._reported.loop, kernel, users)
        # A template that is traced by itself says nothing of its uses.
        return [run for run in runs if run[1].kernel.unit is not unit or run[1].kernel.is_entry_point] or runs

    @property
    def _callers(self) -> list[Span]:
        return [loop.call.span for loop, _ in self._runs if loop.call]

    def plain_variable(self, register: Object) -> syntax.Variable:
        variable = register.node
        own = isinstance(variable, syntax.Variable) and self.function.extent.contains(variable.span)
        if not isinstance(variable, syntax.Variable) or not own or register.parent or variable.type.name == "auto":
            raise Refusal(f"`{register.name}` is not a plain register variable of this function")
        return variable

    def mentions(self, node: syntax.Node, name: str) -> bool:
        return any(word == name for word, _, _ in words(self.file, node.start, node.end))

    def is_needed_after(self, register: Object) -> bool:
        return register.node in self.function.parameters or registers.is_read_after(self.loop, register)

    def require_registers(self, extra: int, masks: int = 0) -> None:
        live = [register.kind for register in registers.live_in(self.loop)]
        for kind, added in (("register", extra), ("mask", masks)):
            if added and live.count(kind) + added > (limit := registers.MAX_REGISTERS[kind]):
                what = "vector" if kind == "register" else kind
                raise Refusal(f"it would need {live.count(kind) + added} {what} registers, and the chip has {limit}")

    @cached_property
    def statements(self) -> tuple[syntax.Stmt, ...]:
        body = self.node.body
        return body.statements if isinstance(body, syntax.Block) else (body,)

    @cached_property
    def body_locals(self) -> list[syntax.Variable]:
        declarations = (statement for statement in self.statements if isinstance(statement, syntax.Declaration))
        return [variable for declaration in declarations for variable in declaration.variables]

    def statement_of(self, op: Op) -> syntax.Stmt:
        span = self.chain.written_in_loop(op).span
        return next(statement for statement in self.statements if statement.span.contains(span))

    def ops_of(self, statement: syntax.Stmt) -> list[Op]:
        return [op for op in self.loop.ops() if statement.span.contains(self.chain.written_in_loop(op).span)]

    def is_direct(self, op: Op) -> bool:
        """Whether an operation is written in the loop's function, and not in a helper."""
        return op.call is self.loop.call

    @cached_property
    def block(self) -> syntax.Block | None:
        """The block that the loop is a statement of."""
        blocks = (node for node in self.function.body.block.walk() if isinstance(node, syntax.Block))
        return next((block for block in blocks if self.node in block.statements), None)

    @cached_property
    def start(self) -> tuple[Op, syntax.Stmt] | None:
        """The `Duplicate` of a scalar that gives the accumulator its start value, in the loop's own block."""
        op = registers.last_writer(self.loop, self.chain.register)
        if op is None or not op.has(Trait.FILLS) or not self.is_direct(op) or self.block is None:
            return None
        if isinstance(op.args[1], Object) or registers.merges(op):
            return None
        found = (each for each in self.block.statements if isinstance(each, syntax.ExprStmt) and each.expr is op.node)
        return next(((op, statement) for statement in found), None)

    def has_steady_mask(self, update: Op) -> bool:
        """Whether an update's mask is the same in every pass."""
        mask = self.chain.mask_of(update)
        made = registers.writers(self.loop, mask) if mask else []
        same = len(made) == 1 and made[0].has(Trait.FIXED_MASK) and mask not in registers.inherited(self.loop.events)
        return mask is not None and (not made or same)

    def full_mask(self, element: Type) -> str | None:
        """A mask in scope at the loop that has every lane of `element` on."""
        for op in reversed(registers.function_of(self.loop).ops(OpKind.REGISTER)):
            makes_mask = op.has(Trait.FIXED_MASK) or op.has(Trait.COUNTS_DOWN)
            mask = op.targets[0] if makes_mask and op.order < self.loop.order else None
            made_for = registers.lane_type(op)
            if mask is None or made_for is None or made_for.size != element.size:
                continue
            unchanged = not registers.writers(self.loop, mask)
            if unchanged and self._is_visible(mask) and registers.covers_all_lanes(mask, self.loop, element):
                return mask.name
        return None

    def _is_visible(self, register: Object) -> bool:
        declared = register.node
        if not isinstance(declared, syntax.Variable) or not self.function.extent.contains(declared.span):
            return False
        blocks = [node for node in self.function.body.block.walk() if isinstance(node, syntax.Block)]
        around = [block for block in blocks if block.span.contains(declared.span)]
        rivals = [each for each in self.function.body.locals if each.name == declared.name]
        shadowed = any(declared.start < each.start < self.node.end for each in rivals)
        return not shadowed and all(block.span.contains(self.node.span) for block in around)

    @cached_property
    def element_text(self) -> str:
        """The accumulator's element type, as this function can spell it."""
        written = self.update.argument(0)
        kind = written.type if isinstance(written, syntax.Cast) and self.is_direct(self.update) else None
        kind = kind or self.declaration.type
        traits = [*(each.text for each in (kind.template_args or ())[1:]), *map(str, self.chain.register.type.args[1:])]
        if any("One" not in each for each in traits):
            raise Refusal(f"`{self.name}` may be a pair of registers")
        if not kind.template_args and self.chain.element.name not in ARITHMETIC:
            raise Refusal(f"the element type of `{self.name}` is not known")
        return kind.template_args[0].text if kind.template_args else self.chain.element.name

    @property
    def worthwhile_trips(self) -> int:
        """Enough passes to pay for entering a second hardware loop, given what each can save."""
        return 16 if all(chain - issue >= 1 for chain, issue in self.chain.cycles_by_path) else 32

    @cached_property
    def most_trips(self) -> int | None:
        """The largest trip count that any caller or host gives, if all are known."""
        bounds = self.unit.options.bounds
        limits: list[int | None] = []
        for loop, launched in self._runs:
            chain = accumulation_in(loop)
            limits.append((chain and chain.most_trips(bounds)) or launched.most_trips(loop))
        own = self.chain.most_trips(bounds)
        return own if None in limits or not limits else max(filter(None, limits), default=own)


def _chooses_a_register(op: Op) -> bool:
    written = op.node.args if isinstance(op.node, syntax.CallExpr) else ()
    chosen = (held for held, arg in zip(op.args, written, strict=False) if isinstance(arg, syntax.Conditional))
    return not all(isinstance(each, Ref) or (isinstance(each, Value) and each.type) for each in chosen)


def _is_macro(call: Call, unit: TracedUnit) -> bool:
    name = call.node.callee if isinstance(call.node, syntax.CallExpr) else call.node
    return isinstance(name, syntax.Name) and name.name in unit.symbols.macros
