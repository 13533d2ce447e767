"""The vendor's host API and the standard library: the context, tiling data, shapes, attributes and the chip."""

from __future__ import annotations

from collections.abc import Hashable

from kernlint.analyzer.ascend.host import queries
from kernlint.analyzer.ascend.host.assumptions import arms_of
from kernlint.analyzer.ascend.host.files import HostFile, HostSymbols
from kernlint.analyzer.ascend.host.queries import ANSWERS, SHAPE, STORAGE, Query, is_handle
from kernlint.analyzer.ascend.host.tracing.control import NotReadable
from kernlint.analyzer.ascend.host.tracing.functions import Operand
from kernlint.analyzer.ascend.host.tracing.macros import HostMacros
from kernlint.analyzer.ascend.host.tracing.memory import FRAMEWORK, Untracked, is_storage
from kernlint.analyzer.ascend.host.tracing.operands import CONTAINERS
from kernlint.analyzer.ascend.ir.objects import Cell, Held, Object
from kernlint.analyzer.ascend.tracing.expressions import scalar
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.declarations import Function, Record, TypeAlias
from kernlint.analyzer.cpp.syntax import Expr, Name
from kernlint.analyzer.cpp.types import ARITHMETIC, UNKNOWN_TYPE, Type, size_of
from kernlint.analyzer.symbolic.arithmetic import CPP
from kernlint.analyzer.symbolic.opcodes import Opcode
from kernlint.analyzer.symbolic.scalars import BOOL, UINT32, UINT64, ScalarType
from kernlint.analyzer.symbolic.values import ZERO, Value, constant, unknown, without_copies
from kernlint.analyzer.targets import Target

_POINTER = Type("void", pointer=1)
_SETTERS = {"SetBlockDim": "cores", "SetSimdNumBlocks": "cores", "SetTilingKey": "key"}
_SETTERS |= {"SetLocalMemorySize": "ub", "SetDynUBufSize": "ub"}
_GETTERS = {"GetBlockDim": "cores", "GetTilingKey": "key"}
_EXTREMES = {"min": Opcode.MIN, "max": Opcode.MAX, "__rounded_up_quotient": Opcode.CEIL_DIV}
_TAKE_AN_INDEX = ("GetDim", "GetAttrPointer", *queries.POINTEES)
_SOC_VERSIONS = {"ascend910b": 1, "ascend310p": 2, "ascend310b": 3, "ascend950": 4}
_READERS = (
    # Functions and constructors.
    "abs fabs ceil floor round sqrt pow log log2 exp isnan isinf isfinite gcd lcm min max lowest epsilon infinity "
    "__builtin_clz __builtin_clzl __builtin_clzll __builtin_popcountll __builtin_ctzll printf fprintf fflush strcmp "
    "strncmp strlen to_string ToString Shape2String DataTypeToSerialString FormatToSerialString GetPrimaryFormat "
    "GetSizeInBytes IsFloatEqual LastPow2 CheckLogLevel string vector set map unordered_map unordered_set array pair "
    "make_pair make_tuple Shape PlatformAscendC GetInstance "
    # Methods of the context.
    "GetNodeName GetNodeType SetDataSize GetDataSize SetScheduleMode SetNeedAtomic "
    "SetAicpuBlockDim GetCompiledJson GetData CalcTschBlockDim"
)
_OF_CONTAINERS = (
    "size empty length count find begin end cbegin cend at front back c_str str data push_back emplace_back insert "
    "resize reserve clear assign append"
)
_CONTAINER_METHODS = frozenset(_OF_CONTAINERS.split())
_ONLY_READ = frozenset(_READERS.split()) | _CONTAINER_METHODS
_MAY_BE_CONTAINERS = CONTAINERS | {"set", "unordered_set", "auto", UNKNOWN_TYPE.name}


class HostTracer(HostMacros):
    """Runs one tiling function. `template` is the class that a registry of templates is taken to choose."""

    def __init__(self, symbols: HostSymbols, chip: Target, template: Record | None) -> None:
        super().__init__(symbols)
        self._chip, self._template = chip, template
        self.asked_for_template = False
        self._queries: dict[Hashable, Query] = {}
        self._has_reserved_ub = False
        self._compile_info: Object | None = None
        self._buffer = self._framework_object(data=Cell("data", _POINTER, ZERO, 1))
        self.data = self._buffer.fields["data"]
        """The address of the structure that the kernel will be given: 0 before there is one, or else unknown."""
        self.context = self._framework_object(
            cores=Cell("cores", ARITHMETIC["uint32_t"], unknown(kind=UINT32), 1),
            key=Cell("key", ARITHMETIC["uint64_t"], unknown(kind=UINT64), 1),
            ub=Cell("ub", ARITHMETIC["uint32_t"], constant(0, UINT32), 1),
            buffer=Cell("buffer", _POINTER, self.address_of(self._buffer), 1),
        )

    @staticmethod
    def _framework_object(**fields: Cell) -> Object:
        return Object(FRAMEWORK, "context", UNKNOWN_TYPE, 1, fields=fields)

    def only_reads(self, name: str) -> bool:
        return name in _ONLY_READ

    def ask(self, name: str, args: tuple[Value, ...], node: syntax.Node, kind: ScalarType | None = None) -> Value:
        """The same question gives the same value, so that a check of one answer holds for the next."""
        key = (
            name,
            kind,
            *((each.const, each.type is BOOL) if each.const is not None else without_copies(each) for each in args),
        )
        if name == "GetAttrPointer":
            key += (args[-1].type,)
        if key not in self._queries:
            self._queries[key] = Query(name, args, kind or ANSWERS[name].type, node)
        return self._queries[key]

    def ask_of(self, handle: Value, name: str, args: tuple[Value, ...], node: syntax.Node) -> Value:
        handle = self.assumptions.settled(handle).bare
        if handle.op is Opcode.SELECT and is_handle(handle):
            sides = [self.ask_of(arm, name, args, node) for arm in handle.args[1:] if arm.const != 0]
            return CPP.select(handle.args[0], sides[0], sides[1]) if len(sides) == 2 else sides[0]
        if handle.name == SHAPE and isinstance(handle, Query) and [each.const for each in handle.args] == [1]:
            is_one = name in ("GetDimNum", "GetShapeSize") or (name == "GetDim" and args[0].const == 0)
            return constant(1, ANSWERS[name].type) if is_one else self.ask(name, (handle, *args), node)
        if not is_handle(handle) or is_storage(handle) or (handle.name == SHAPE and isinstance(handle, Query)):
            return unknown(node, None if ANSWERS[name].is_handle else ANSWERS[name].type)
        return self.ask(name, (handle, *args), node)

    def invoke(self, node: syntax.CallExpr) -> Cell | Held:
        callee = node.callee
        if isinstance(callee, syntax.Member):
            return self._method(node, callee)
        if not isinstance(callee, Name):
            return self._indirect(node, self.evaluate(callee))
        if callee.name == queries.TEMPLATE_KEY:
            return self.ask(callee.name, tuple(scalar(arg.value) for arg in self.arguments(node.args)), node)
        if (expanded := self.expand(callee)) is not None:
            return expanded
        if not node.args and self.written_arguments(callee):
            raise NotReadable(f"`{callee.name}` on line {node.span.line} was taken for a macro")
        local = None if callee.scope else self.frame.names.get(callee.name)
        found, classes = self.declarations(callee)
        is_type = callee.name in ARITHMETIC or (not found and callee.name in self.symbols.enumerations)
        is_constructor = bool(classes) and classes[0].record.name == callee.name
        if (
            is_type
            or is_constructor
            or isinstance(local, Type)
            or any(isinstance(each, Record | TypeAlias) for each in found)
        ):
            return self.build(
                self.resolve_type(callee), syntax.Braces(node.file, node.start, node.end, None, node.args)
            )
        if local is not None or (found and not isinstance(found[0], Function)):
            return self._indirect(node, self.evaluate(callee))
        this = self.frame.this
        if this and classes and any(each.record is classes[0].record for each in this.classes):
            return self.call_method(node, callee, this, classes)
        args = self.arguments(node.args)
        if found:
            return self.call_function(node, found, args, None, classes, self.template_arguments(callee))
        if (result := self._library(node, callee, args)) is not None:
            return result
        self.escape(this if this and this.has_unseen_base else None)
        return self.not_followed(node, args)

    def _indirect(self, node: syntax.CallExpr, callee: Held) -> Cell | Held:
        if isinstance(callee, Object) and callee.closure:
            return self.call_lambda(node, callee)
        return self.not_followed(node, [Operand(callee), *self.arguments(node.args)])

    def _library(self, node: syntax.CallExpr, callee: Name, args: list[Operand]) -> Cell | Held | None:
        name, numbers = callee.name, [scalar(arg.value) for arg in args]
        if name in ("min", "max", "clamp") and args and any(each.name != "std" for each in callee.scope):
            return None
        if name in ("move", "forward") and len(args) == 1:
            return args[0].cell or args[0].value
        if (name in _EXTREMES and len(args) == 2) or (name == "clamp" and len(args) == 3):
            if kinds := [each for each in self.template_arguments(callee) if isinstance(each, Type)]:
                numbers = [scalar(self.cast(each, kinds[0], node)) for each in numbers]
            first = CPP.binary(_EXTREMES.get(name, Opcode.MAX), numbers[0], numbers[1], node)
            return CPP.binary(Opcode.MIN, first, numbers[2], node) if name == "clamp" else first
        if name == "max" and not args and callee.scope and callee.scope[-1].name == "numeric_limits":
            kind = self.qualifier_type(callee).first_argument
            return (
                constant(int(kind.scalar.high), kind.scalar, node) if kind.scalar and kind.is_integer else unknown(node)
            )
        if name == queries.TYPE_SIZE and len(args) == 1:
            return self.ask(name, (numbers[0],), node)
        if name in ("memset_s", "memset", "memcpy_s", "memcpy") and len(args) == 3 + name.endswith("_s"):
            count = numbers[-1]
            if name == "memset_s" and numbers[1].bare.name not in (count.bare.name, "GetCapacity"):
                count = unknown(node)  # The call may stop short.
            return self._copy_bytes(node, name, numbers[0], numbers[-2], count)
        if name == SHAPE:
            return self.build(Type(SHAPE), syntax.Braces(node.file, node.start, node.end, None, node.args))
        return self._read_only(node, args) if name in _ONLY_READ else None

    def _read_only(self, node: syntax.CallExpr, args: list[Operand]) -> Value:
        for arg in args:
            self.escape(arg.value)  # A container may keep a pointer.
        return unknown(node)

    def _copy_bytes(self, node: syntax.CallExpr, name: str, to: Value, source: Value, count: Value) -> Value:
        target, origin = self.target_of(to), self.target_of(source)
        if isinstance(target, Cell) and not is_storage(target.value):
            size = target.type.size
            if size and (count.const is None or count.const > size):
                raise NotReadable(f"`{name}` on line {node.span.line} may write past `{target.name}`")
        whole = origin if "cpy" in name else target
        is_whole = isinstance(whole, Object) and whole.kind == "record" and count.bare.name == size_of(whole.type).name
        if is_whole and isinstance(origin, Object) and target is self._buffer:
            self._save(origin, node)
        elif is_whole and isinstance(target, Object) and source.const == 0:
            self.zero(Cell("", target.type, target, 0), node)
        elif not is_storage(to):
            self.escape(to)
            self.clobber(node)
        return ZERO if name.endswith("_s") else to

    # Methods

    def _method(self, node: syntax.CallExpr, callee: syntax.Member) -> Cell | Held:
        name = callee.member
        if name.name == "DoTilingImpl" and isinstance(callee.base, syntax.CallExpr) and node.args:
            return self._run_template(node)
        place = self.place(callee.base)
        held = self.read(place, callee.base)
        static = place.type.record if isinstance(place, Cell) else None
        if (target := self.target_of(held)) is not None:
            place, held = target, target if isinstance(target, Object) else self.read(target, callee.base)
        if isinstance(held, Object) and held.kind == "record":
            if (result := self._generated(node, name.name, held)) is not None:
                return result
            if not name.scope:
                self.refuse_if_hidden(held, name.name)
            names = (name.scope[-1].name if name.scope else static.name if static else "",)
            start = next((at for at, each in enumerate(held.classes) if each.record.name in names), 0)
            return self.call_method(node, name, held, held.classes[start:])
        args = self.arguments(node.args)
        numbers = tuple(scalar(arg.value) for arg in args)
        result = self._of_context(node, name, held, numbers) if isinstance(held, Object) else None
        if isinstance(held, Value):
            result = self._of_handle(node, name, held, args)
        if result is not None:
            return result
        is_other_class = isinstance(place, Cell) and place.type.name not in _MAY_BE_CONTAINERS
        if name.name in _ONLY_READ and not (args and is_other_class and name.name in _CONTAINER_METHODS):
            self.escape(held if isinstance(held, Value) else None)
            return Untracked(self._read_only(node, args))
        return self.not_followed(node, [Operand(held, place if isinstance(place, Cell) else None), *args])

    def _of_handle(self, node: syntax.CallExpr, name: Name, handle: Value, args: list[Operand]) -> Value | None:
        method, numbers = name.name, tuple(scalar(arg.value) for arg in args)
        if method == "GetAttrPointer":
            kinds = [each.scalar for each in self.template_arguments(name) if isinstance(each, Type)]
            numbers += tuple(constant(0, kind) for kind in kinds if kind)
        if method in queries.OF_HANDLES and (is_handle(handle) or not args or method in _TAKE_AN_INDEX):
            return self.ask_of(handle, method, numbers, node)
        if method in queries.OF_CHIP:
            return self.ask(method, (), node)
        if method == "GetCurNpuArch":
            return constant(self._chip.architecture, node=node)
        if method == "GetSocVersion":
            return (
                constant(_SOC_VERSIONS[self._chip.name], node=node)
                if self._chip.name in _SOC_VERSIONS
                else unknown(node)
            )
        if method in (queries.UB_SIZE, "GetLocalMemSize") and len(args) == 2 and args[1].cell:
            is_ub = isinstance(node.args[0], Name) and node.args[0].name == "UB" and not self._has_reserved_ub
            self.assign(args[1].cell, self.ask(queries.UB_SIZE, (), node) if is_ub else unknown(node), node)
            return unknown(node)
        self._has_reserved_ub |= method == "ReserveLocalMemory"
        return None

    def _of_context(self, node: syntax.CallExpr, name: Name, owner: Object, args: tuple[Value, ...]) -> Held | None:
        method = name.name
        kind = next((each for each in self.template_arguments(name) if isinstance(each, Type)), None)
        if method in _SETTERS and len(args) == 1:
            self.assign(self.context.fields[_SETTERS[method]], args[0], node)
            return ZERO
        if method in _GETTERS:
            return self.read(self.context.fields[_GETTERS[method]], node)
        if method in queries.OF_CONTEXT or method == "GetCapacity":
            return self.ask(method, args, node)
        if method in ("GetRawTilingData", "GetData"):
            return self.address_of(self._buffer)
        if method == "GetWorkspaceSizes":
            return self.ask(STORAGE, (), node)
        if method == "GetTilingData" and kind:
            return self._structure(kind, node)
        if method in ("GetCompileInfo", "GetCompiledInfo"):
            if self._compile_info is None and kind:
                self._compile_info = self._lasting(kind, node)
            address = self.address_of(self._compile_info) if self._compile_info else unknown(node)
            pointer = CPP.select(self.ask("GetCompileInfo", (), node), address, ZERO)
            return self.cast(pointer, Type(kind.name, kind.args, 1, kind.record), node) if kind else pointer
        return None

    def cast(self, held: Held, kind: Type, node: Expr) -> Held:
        target = self.target_of(held) if kind.pointer else None
        if target is self._buffer and kind.record is not None:
            return self._structure(kind.element, node)
        if target is self.context and kind.name.endswith("Context"):
            return held
        return super().cast(held, kind, node)

    # Tiling data

    def _lasting(self, kind: Type, node: syntax.Node) -> Object | None:
        """An object that is older than every branch and call, with nothing known of its members."""
        made = self.fresh(kind, kind.name, node, self.context)
        return made if isinstance(made, Object) else None

    def _structure(self, kind: Type, node: syntax.Node) -> Value:
        """The buffer of tiling data, seen as a structure. Once it is seen as two, nothing is known of it."""
        key = str(kind)
        if key not in self._buffer.fields and (made := self._lasting(kind, node)):
            self._buffer.fields[key] = Cell(key, kind, made, 1)
        address = self.address_of(self._buffer.fields[key]) if key in self._buffer.fields else unknown(node)
        before = {arm.const for arm in arms_of(scalar(self.read(self.data, Expr(node.file, node.start, node.end))))}
        if address.const is not None and before <= {0, address.const}:
            self.store(self.data, address)
            return address
        self.store(self.data, unknown(node, UINT64))
        self.escape(self._buffer)
        self.clobber(node)
        return unknown(node)

    def _save(self, structure: Object, node: syntax.CallExpr) -> None:
        if isinstance(saved := self.target_of(self._structure(structure.type, node)), Object):
            self.assign(Cell("", saved.type, saved, 0), structure, node)

    def _generated(self, node: syntax.CallExpr, method: str, owner: Object) -> Cell | Held | None:
        """The methods that `BEGIN_TILING_DATA_DEF` gives a structure."""
        record = owner.classes[0].record
        if not isinstance(record.file, HostFile) or record.name not in record.file.generated:
            return None
        args, field = self.arguments(node.args), owner.fields.get(method[4:])
        if method.startswith("get_") and field:
            return self.read(field, node)
        if method.startswith("set_") and field and len(args) == 1:
            if not is_storage(field.value):
                self.assign(field, args[0].value, node)
        elif method == "SaveToBuffer" and args and self.target_of(args[0].value) is self._buffer:
            self._save(owner, node)
        elif method == "SaveToBuffer":
            self.not_followed(node, args)
        elif method != "GetDataSize":
            raise NotReadable(f"`{method}` on line {node.span.line} may move the tiling data")
        return unknown(node)

    def _run_template(self, node: syntax.CallExpr) -> Cell | Held:
        self.asked_for_template = True
        if self._template is None:
            return self.not_followed(node, self.arguments(node.args))
        for cell in (*self.context.fields.values(), *self._buffer.fields.values()):
            if not cell.type.pointer:
                self.forget(cell, node)  # An earlier template may have set it before it declined.
        listed = syntax.Braces(node.file, node.start, node.end, None, node.args[:1])
        made = self.build(Type(self._template.name, record=self._template), listed)
        if not isinstance(made, Object):
            return self.not_followed(node, self.arguments(node.args))
        name = Name(node.file, node.start, node.end, "DoTiling")
        return self.call_method(syntax.CallExpr(node.file, node.start, node.end, name, ()), name, made, made.classes)
