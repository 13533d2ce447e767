"""Macros are written out and parsed, since the host's checks pass them statements. Also runs statements."""

from __future__ import annotations

import re

from kernlint.analyzer.ascend.host.files import LOGGING, MACRO_NAME, HostFile, HostSymbols
from kernlint.analyzer.ascend.host.tracing.control import NotReadable
from kernlint.analyzer.ascend.host.tracing.functions import HostFunctions
from kernlint.analyzer.ascend.ir.objects import Cell, Held
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.call_graph import assigns_outside
from kernlint.analyzer.cpp.declarations import Function, Outline
from kernlint.analyzer.cpp.expansion import substituted
from kernlint.analyzer.cpp.syntax import Name, Stmt
from kernlint.analyzer.cpp.tokens import Invocation, Tokens
from kernlint.analyzer.source import Source
from kernlint.analyzer.symbolic.values import unknown

_STRINGIFIED = re.compile(rb"(?<!#)#\s*\w+")
_DEEPEST_EXPANSION = 16
_ASSIGNMENT = re.compile(r"\+\+|--|(?:[-+*/%&|^]|<<|>>)?=")
_BEFORE_WHOLE, _AFTER_WHOLE = ("(", ",", "=", "[", "{", "return"), (")", ",", ";", "]", "}")


class HostMacros(HostFunctions):
    def __init__(self, symbols: HostSymbols) -> None:
        super().__init__(symbols)
        self._depth = 0

    def run(self, node: Stmt) -> bool:
        if isinstance(node, syntax.Declaration):
            self.tick()
            for variable in node.variables:
                self.declare(variable)
            return True
        if isinstance(node, syntax.JumpStmt):
            return self.jump(node, self.returned(node.value) if node.value else None)
        if isinstance(node, syntax.LoopStmt):
            return self.run_loop(node)
        if not isinstance(node, syntax.ExprStmt):
            return super().run(node)
        self.tick()
        name = node.expr.callee if isinstance(node.expr, syntax.CallExpr) else node.expr
        if not isinstance(name, Name) or not self.is_macro(name):
            self.evaluate(node.expr)
            return True
        if (body := self._written_out(name)) is None:
            return self.run(self._anything(name))
        self._depth += 1
        goes_on = all(map(self.run, body.statements))
        self._depth -= 1
        return goes_on

    def is_macro(self, name: Name) -> bool:
        """A name in capitals that nothing declares is taken for one from a header that cannot be seen."""
        if name.scope or name.name in self.frame.names:
            return False
        definitions = self.symbols.macro(name.name, name.file.source.path)
        if not definitions and not MACRO_NAME.fullmatch(name.name):
            return False
        if self._use(name)[1] is None:
            return any(each.parameters is None for each in definitions)
        return bool(definitions) or not self.symbols.named(name.name)

    def expand(self, node: Name) -> Cell | Held | None:
        if not self.is_macro(node):
            return None
        body = self._written_out(node)
        statements = [each for each in body.statements if type(each) is not Stmt] if body else []
        if body is not None and not statements:
            return unknown(node)
        if len(statements) != 1 or not isinstance(statements[0], syntax.ExprStmt):
            return self.unsupported(self._opaque(node))
        expression, (tokens, use) = statements[0].expr, self._use(node)
        at = tokens.index_at(node.start)
        after = tokens[(tokens.partner(at + 1) or at) + 1 if use is not None else at + 1]
        is_whole = tokens[at - 1] in _BEFORE_WHOLE and after in _AFTER_WHOLE
        is_bare = statements[0].start == expression.start and isinstance(expression, syntax.Binary | syntax.Conditional)
        if is_bare and not is_whole:
            raise NotReadable(f"`{node.name}` on line {node.span.line} lacks parentheses around its body")
        self._depth += 1
        place = self.place(expression)
        self._depth -= 1
        return place

    def written_arguments(self, name: Name) -> list[str] | None:
        """Those of a name in capitals may be missing from the syntax tree."""
        tokens, use = self._use(name)
        return list(map(tokens.spelling, use.arguments)) if use else None

    def _use(self, name: Name) -> tuple[Tokens, Invocation | None]:
        assert isinstance(name.file, HostFile)
        tokens = name.file.written
        return tokens, tokens.invocation(tokens.index_at(name.start))

    def _written_out(self, name: Name) -> syntax.Block | None:
        """None unless the macro has one meaning in every build, and that parses."""
        if self._depth > _DEEPEST_EXPANSION:
            raise NotReadable(f"`{name.name}` expands without end")
        if name not in self.symbols.expansions:
            definitions, arguments = self.symbols.macro(name.name, name.file.source.path), self.written_arguments(name)
            text = None
            if LOGGING.fullmatch(name.name) and not any(b"return" in each.body for each in definitions):
                text = None if self._may_assign(Tokens(",".join(arguments or ()))) else b""
            elif len(definitions) == 1 and not definitions[0].overridable:
                parameters, body = definitions[0].parameters, _STRINGIFIED.sub(b'""', definitions[0].body)
                text = substituted(Tokens(body), parameters, arguments or []) if parameters else body
                if parameters is None and arguments is not None:
                    text += f"({', '.join(arguments)})".encode("latin-1")
            self.symbols.expansions[name] = None if text is None else parsed_at(name, text)
        return self.symbols.expansions[name]

    def _may_assign(self, logged: Tokens) -> bool:
        """Whether a log's arguments, which the log level decides to evaluate or not, change a variable."""
        called = (each for at, word in enumerate(logged) if logged[at + 1] == "(" for each in self.symbols.named(word))
        definitions = (each for each in called if isinstance(each, Function) and each.is_definition)
        return any(map(_ASSIGNMENT.fullmatch, logged.distinct)) or any(map(assigns_outside, definitions))

    def _opaque(self, name: Name) -> syntax.Unsupported:
        """With the variables that the macro's arguments and definitions name."""
        definitions = self.symbols.macro(name.name, name.file.source.path)
        texts = [*(self.written_arguments(name) or ()), *(each.body.decode("latin-1") for each in definitions)]
        words = sorted({word for text in texts for word in Tokens(text) if word in self.frame.names})
        names = tuple(Name(name.file, name.start, name.end, word) for word in words)
        return syntax.Unsupported(name.file, name.start, name.end, names)

    def _anything(self, name: Name) -> Stmt:
        """What a macro that cannot be written out may do as a statement: change what it names, and return."""
        where = name.file, name.start, name.end
        leave = syntax.JumpStmt(*where, "return", syntax.Expr(*where))
        return syntax.If(*where, "if", self._opaque(name), leave, None)


def parsed_at(place: syntax.Node, text: bytes) -> syntax.Block | None:
    """Some statements, as if they stood on a node's line. Their offsets are not those of its file."""
    if not text.strip():
        return syntax.Block(place.file, place.start, place.end, ())
    assert isinstance(place.file, HostFile)
    known = place.file.expansions
    if (place.start, text) not in known:
        known[place.start, text] = _parsed(place, text)
    return known[place.start, text]


def _parsed(place: syntax.Node, text: bytes) -> syntax.Block | None:
    data = b"\n" * (place.span.line - 1) + b"void f(){" + b" ".join(text.splitlines()) + b";}"
    file = HostFile(Source(place.file.source.path, data))
    functions = [] if file.root.has_error else Outline(file).functions
    is_readable = len(functions) == 1 and file.is_readable(0, len(data), functions[0].body.block)
    return functions[0].body.block if is_readable else None
