"""Writes the statements of a vector function, for one way through the chain's `if constexpr`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from kernlint.analyzer.ascend.api import Role, Trait
from kernlint.analyzer.ascend.api.register_forms import REDUCING_WITH
from kernlint.analyzer.cpp.printer import LINE_LENGTH
from kernlint.analyzer.cpp.types import ARITHMETIC
from kernlint.fixers.ascend.chains.comments import is_distinctive, renamed
from kernlint.fixers.ascend.chains.element_types import Binding, size_of
from kernlint.fixers.ascend.chains.paths import Step
from kernlint.fixers.ascend.chains.schedule import Action, Line, Stage, meetings
from kernlint.fixers.ascend.chains.sharing import Spelling
from kernlint.fixers.ascend.chains.step_comments import comments_of
from kernlint.fixers.ascend.chains.values import Result, Scalar
from kernlint.fixers.ascend.chains.vocabulary import Vocabulary
from kernlint.fixers.registry import Refusal

_UNPACKING = {(2, 4): "UNPACK_B16", (1, 4): "UNPACK4_B8", (1, 2): "UNPACK_B8"}
_PACKING = {(2, 4): "PACK_B32", (1, 4): "PACK4_B32", (1, 2): "PACK_B16"}
_IDENTITIES = {"SUM": "0.0f", "MAX": "-__builtin_inff()", "MIN": "__builtin_inff()"}
_MOST_HELD = 24
"""Of 32 registers. The rest are for the values of a pass."""

Sections = list[list[str]]
"""The statements before the first loop, those in it, those before the second, and so on."""


class Statements:
    """Every element has a lane of the `widest` type, at its low end, so one mask serves all types."""

    def __init__(
        self,
        stages: Sequence[Stage],
        steps: Sequence[Step],
        bindings: Sequence[Binding],
        widest: str,
        words: Vocabulary,
        spelling: Spelling,
    ) -> None:
        self._spelling = spelling
        self._stages, self._bindings, self._widest, self._words = stages, bindings, widest, words
        self._space = words.space
        self._registers: dict[Line, str] = {}
        self._uses = Counter(arg for stage in stages for line in (*stage.before, *stage.loop) for arg in line.args)
        self._commented: set[Result] = set()
        self._comments = comments_of(steps, stages)
        self._conflicts = [
            (earlier, later, together)
            for earlier, later, together in meetings(stages)
            if earlier.tensor and later.tensor and earlier.tensor.starts_with(later.tensor)
        ]

    def sections(self) -> Sections:
        held = {arg for stage in self._stages for line in stage.loop for arg in line.args if isinstance(arg, Line)}
        if sum(each.result.is_uniform for each in held) > _MOST_HELD:
            raise Refusal("the chain has more constants than the registers hold")
        found: Sections = [[]]
        for stage in self._stages:
            found[-1] += (*self._barrier_before(stage), *self._lines(stage.before))
            if stage.loop:
                found += (self._lines(self._spelling.in_order(stage.loop)), [])
        return found

    def _sizes(self, kind: str) -> set[tuple[int, int]]:
        """Of an element and of its lane."""
        sizes = ((each[kind], each.get(self._widest, self._widest)) for each in self._bindings if kind in each)
        return {(size_of(own), size_of(lane)) for own, lane in sizes}

    def sizes(self) -> dict[str, list[int]]:
        """What the types' sizes must be. Another instance than those in the project must not get the wrong loads."""
        kinds = sorted({kind for each in self._bindings for kind in each})
        unsure = (each for each in kinds if each not in ARITHMETIC and {self._widest, *kinds} != {each})
        return {self._words.type(kind): sorted({own for own, _ in self._sizes(kind)}) for kind in unsure}

    def _barrier(self, first: str, second: str) -> str:
        return f"{self._space}LocalMemBar<{self._space}MemType::VEC_{first}, {self._space}MemType::VEC_{second}>();"

    def _barrier_before(self, stage: Stage) -> Iterator[str]:
        waiting = [later for _, later, together in self._conflicts if not together and later in stage.accesses]
        if any(each.action is Action.STORE for each in waiting):
            yield self._barrier("ALL", "ALL")
        elif waiting:
            yield self._barrier("STORE", "LOAD")

    def _lines(self, lines: Sequence[Line]) -> list[str]:
        """A step's comments stand above the loads of its operands."""
        texts: list[str] = []
        loads = 0
        for line in lines:
            own, result = list(self._instructions(line)), line.result
            is_main = line.action in (Action.COMPUTE, Action.ACCUMULATE) and result not in self._commented
            if is_main and (step := result.step):
                self._commented.add(result)
                if step.remark and not result.has(Trait.FILLS):
                    fits = len(own[-1] + step.remark) < LINE_LENGTH - 12
                    own[-1:] = [f"{own[-1]} {step.remark}"] if fits else [step.remark, own[-1]]
            if is_main and (step := self._opened_by(line)):
                comments = self._comments.pop(step, [])
                if result.has(Trait.FILLS) and is_distinctive(filled := step.op.argument(0).text):
                    # What fills a tensor has a register of its own.
                    comments = [renamed(each, {filled: self._register(line)}) for each in comments]
                texts[len(texts) - loads : len(texts) - loads] = comments
            loads = loads + len(own) if line.action is Action.LOAD and not self._spelling.is_shared(line) else 0
            texts += own
        return texts

    def _opened_by(self, line: Line) -> Step | None:
        """A step may take several instructions."""
        return next((each for each in self._comments if each.position == line.result.position), line.result.step)

    def _type(self, kind: str) -> str:
        return self._words.type(self._spelling.kind(kind))

    def _call(self, name: str, *args: str) -> str:
        return f"{self._space}{name}({', '.join(args)});"

    def _instructions(self, line: Line) -> Iterator[str]:
        words, result = self._words, line.result
        mask = words.name("all") if result.is_uniform else words.name("mask")
        if line.tensor is not None:
            yield from self._access(line)
        elif line.action is Action.COMPUTE:
            yield from self._computation(line, mask)
        elif line.action is Action.START:
            start = _IDENTITIES[result.mode]
            start = start if result.kind == "float" else f"static_cast<{self._type(result.kind)}>({start})"
            yield self._call("Duplicate", self._register(line), start)
        elif line.action is Action.ACCUMULATE:
            yield self._accumulation(line)
        else:
            total = self._register(line)
            yield self._call(f"Reduce<{self._space}ReduceType::{result.mode}>", total, total, mask)
            yield self._call("Duplicate", total, total, mask)

    def _accumulation(self, line: Line) -> str:
        words, result, term = self._words, line.result, line.args[0]
        total, name = self._register(line), REDUCING_WITH[result.mode].value
        args = total, total, self._argument(term, result.kind)
        is_computed = isinstance(term, Line) and term.action is Action.COMPUTE and not term.result.is_uniform
        if result.mode == "SUM" and isinstance(term, Line) and is_computed and not term.result.has(Trait.PASSES_ON):
            return self._call(name, *args, words.name("all"))  # Its other lanes are zero.
        merging = f"<{self._type(result.kind)}, {self._space}MaskMergeMode::MERGING>"
        return self._call(name + merging, *args, words.name("mask"))

    def _access(self, line: Line) -> Iterator[str]:
        words, tensor, is_store = self._words, line.tensor, line.action is Action.STORE
        assert tensor is not None
        for earlier, later, together in self._conflicts:
            if together and later is line and not line.depends_on(earlier):
                yield self._barrier("ALL", "ALL")
                break
        kind, address = words.type(tensor.kind), words.pointer(tensor)
        if tensor.count is None:
            ways = {own: f"{'FIRST_ELEMENT' if is_store else 'BRC'}_B{8 * own}" for own, _ in self._sizes(tensor.kind)}
        else:
            address += f" + {words.name('i')} * {words.name('lanes')}"
            table, sizes = _PACKING if is_store else _UNPACKING, self._sizes(tensor.kind)
            ways = {own: table.get((own, lane), "NORM") for own, lane in sizes}
            if any(ways[own] != table.get((own, lane), "NORM") for own, lane in sizes):
                raise Refusal(f"how `{tensor.text}` is spread over the lanes depends on two types")
        *others, way = (f"{self._space}{'Store' if is_store else 'Load'}Dist::DIST_{ways[own]}" for own in sorted(ways))
        if len(set(ways.values())) > 1:
            for own, other in reversed(list(zip(sorted(ways), others, strict=False))):
                way = f"sizeof({kind}) == {own} ? {other} : {way}"
        template = "" if set(ways.values()) == {"NORM"} else f"<{kind}, {way}>"
        if is_store:
            mask = words.name("all" if tensor.count is None else "mask")
            yield self._call(f"StoreAlign{template}", address, self._argument(line.args[0], tensor.kind), mask)
        else:
            yield self._call(f"LoadAlign{template}", self._register(line), address)

    def _computation(self, line: Line, mask: str) -> Iterator[str]:
        words, result = self._words, line.result
        call, kind = result.call, self._type(result.kind)
        assert call is not None
        args, target = [self._argument(each, result.source_kind) for each in line.args], self._register(line)
        name, last = call.name, [mask]
        if Role.UPDATED in call.operands:
            if target != args[0] and any(
                self._registers.get(each) == target for each in line.args if isinstance(each, Line)
            ):
                target = self._registers[line] = words.register(
                    result.position, result.stem, self._spelling.kind(result.kind)
                )
            yield from [self._call("Move", target, args[0])] * (target != args[0])
            args = args[1:]
        if result.has(Trait.FILLS) or result.has(Trait.PASSES_ON):
            last = []
        elif result.is_mask:
            name += f"<{kind}, {words.vendor}CMPMODE::{result.mode}>"
        elif result.has(Trait.CONVERTS) and result.kind != result.source_kind:
            name += f"<{kind}, {self._type(result.source_kind)}, {self._cast_trait(result.mode)}>"
        elif result.mode.startswith("CAST_"):
            name = f"Truncate<{kind}, {words.vendor}RoundMode::{result.mode}>"
        elif result.mode == "exact":
            value = f"{self._space}MaskMergeMode::ZEROING, false, {words.vendor}{name}Algo::PRECISION_0ULP_FTZ_FALSE"
            name += f"<{kind}, &{words.constant(f'{name}SpecificMode', value, 'exact', name.lower())}>"
        yield self._call(name, target, *args, *last)

    def _cast_trait(self, mode: str) -> str:
        settings = (self._space + each for each in ("RegLayout::ZERO", "SatMode::SAT", "MaskMergeMode::ZEROING"))
        value = f"{', '.join(settings)}, {self._words.vendor}RoundMode::{mode}"
        return self._words.constant("CastTrait", value, *mode.lower().split("_"))

    def _argument(self, arg: Line | Scalar, kind: str) -> str:
        if isinstance(arg, Scalar):
            return self._words.scalar(self._spelling.scalar(arg))
        own = arg.result.kind
        is_other = not arg.result.is_mask and any(each.get(own, own) != each.get(kind, kind) for each in self._bindings)
        return f"({self._space}RegTensor<{self._type(kind)}>&)" * is_other + self._register(arg)

    def _register(self, line: Line) -> str:
        if line not in self._registers:
            self._registers[line] = self._new_register(line)
        return self._registers[line]

    def _new_register(self, line: Line) -> str:
        """A tensor becomes one register. What stays the same in all passes needs one of its own."""
        words, result, tensor = self._words, line.result, line.result.tensor
        kind = self._spelling.kind(result.kind)
        if not result.is_uniform:
            assert tensor is not None
            return words.in_place_of(*self._spelling.tensor(tensor), None if result.is_mask else kind)
        if result.has(Trait.REDUCES):
            return words.register(result.position, result.mode.lower(), kind)
        if result.has(Trait.FILLS):
            filled = result.args[0]
            scalar = self._spelling.scalar(filled) if isinstance(filled, Scalar) else filled
            return words.register(scalar, result.stem, kind)
        if result.call is None and tensor is not None:
            return words.register((tensor.text,), result.stem, kind, "scalar")
        for arg in (each for each in line.args if isinstance(each, Line) and each.action is Action.COMPUTE):
            is_spent = self._uses[arg] == 1 and not arg.result.has(Trait.FILLS)
            if is_spent and (arg.result.stem, arg.result.kind) == (result.stem, result.kind):
                return self._register(arg)
        key = result.position, result.call and result.call.name
        return words.register(key, result.stem, kind, "scalar" if tensor else "reg")
