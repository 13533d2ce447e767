"""Puts the rewrite of an element loop together: its variants, their buffers, and what they wait for."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import combinations

from kernlint.analyzer.ascend.api import Combine
from kernlint.analyzer.ascend.api.scalar_forms import APPROXIMATED
from kernlint.analyzer.ascend.ir.events import Loop
from kernlint.analyzer.ascend.ir.kernel import Kernel
from kernlint.analyzer.ascend.unit import TracedUnit
from kernlint.analyzer.build.auto_sync import is_auto_sync_off
from kernlint.analyzer.cpp import syntax
from kernlint.analyzer.cpp.printer import Printer
from kernlint.analyzer.edits import Edit
from kernlint.analyzer.hardware import Pipe
from kernlint.analyzer.targets import ASCEND910B, ASCEND950
from kernlint.fixers.ascend.elements.code import Style, Writer
from kernlint.fixers.ascend.elements.facts import Facts, key_of
from kernlint.fixers.ascend.elements.ordering import ordering_of
from kernlint.fixers.ascend.elements.placing import Placed, Reduced, Version
from kernlint.fixers.ascend.elements.plans import Fork, Plan, plan
from kernlint.fixers.ascend.elements.scratch import Scratch
from kernlint.fixers.ascend.elements.streams import Stream
from kernlint.fixers.ascend.elements.variants import Variant, variants_of
from kernlint.fixers.ascend.elements.waits import WaitWriter
from kernlint.fixers.ascend.proving.prover import Prover
from kernlint.fixers.ascend.statements import comments_in
from kernlint.fixers.ascend.writing import Names, copied, in_place_of, margin_for
from kernlint.fixers.registry import Candidate, Refusal
from kernlint.verifier.ascend import CountedLoop, Measure, speed_verifier

_MOST_LINES = 100
_NO_ONE_TEXT = "the loop runs with several types, which would each need another rewrite"


class Rewrite:
    def __init__(self, unit: TracedUnit, loop: Loop, kernel: Kernel) -> None:
        self._unit, self._loop, self._kernel, self._node = unit, loop, kernel, loop.node
        if loop.call is None or loop.call.function is None:
            raise Refusal("the loop is inside a macro or lambda")
        if any(each.keyword != "pragma" for each in unit.file.directives_in(loop.node.start, loop.node.end)):
            raise Refusal("the loop holds preprocessor lines")
        self._function, self._prover = loop.call.function, Prover(unit)
        self._chips = unit.chips or [ASCEND910B, ASCEND950]
        self._variants = variants_of(self._prover.runs_of(loop, kernel))
        passes = [each.one for each in self._variants if each.one]
        streams = {key_of(op, one.loop): stream for one in passes for op, stream in one.streams.items()}
        if any(streams[key_of(op, one.loop)] != stream for one in passes for op, stream in one.streams.items()):
            raise Refusal("the loop takes other elements for each type")
        self._facts = Facts(self._prover, loop, kernel, streams)
        self._plans = list(self._planned())
        if not self._plans:
            raise next((each.refusal for each in self._variants if each.refusal), Refusal("no type runs the loop"))
        self._facts.require_independent_passes()
        self._versions = [version for _, each in self._plans for version in each.versions]
        self._calls = [call for version in self._versions for call in version.calls]
        self._locals: dict[object, str] = {}
        self._names = Names(unit, self._function.extent)

    def _planned(self) -> Iterator[tuple[Variant, Plan]]:
        for variant in self._variants:
            try:
                if variant.one is not None:
                    yield variant, plan(variant.one, self._facts, self._chips)
            except Refusal as refusal:
                variant.refusal = refusal

    def candidate(self, timed: Loop | None = None) -> Candidate:
        """`timed` is the loop that does the work in the original, if that is another. The loop's own edit is last."""
        unit, style, timed = self._unit, self._style, timed or self._loop
        scratch = Scratch(unit, self._prover, self._loop, self._kernel, self._versions, self._facts.most_elements)
        edits = scratch.edits(style)
        for _, chosen in self._plans if style.room_flag else ():
            if any(place.role != "own" for version in chosen.versions for place in version.places):
                chosen.guards.append(style.room_flag)
        lines = [*self._first_passes(), *self._by_type()]
        if len(lines) > _MOST_LINES + 2 * len(self._original):
            raise Refusal(f"the calls would take {len(lines)} lines, which is too many to keep up by hand")
        edits.append(self._replacement(lines))
        verify = speed_verifier(
            [timed.span],
            measure=Measure.KERNEL,
            repeated=[passes_of(timed)],
            reorders_sums=self.reorders_sums,
            notes=self.notes,
            saves_each_element=True,
            margin=margin_for(edits),
        )
        has_gm = any(stream.in_gm for _, each in self._plans for stream in each.one.types)
        means = " and ".join(["copies"] * has_gm + ["vector calls"] * bool(self._calls))
        proofs = list(dict.fromkeys([*self._facts.proofs, *scratch.proofs]))
        means = means or "an assignment"
        return Candidate(f"replace the loop over `{style.extent.counter}` with {means}", edits, verify, proofs=proofs)

    @property
    def reorders_sums(self) -> bool:
        reductions = (each.reduction for each in self._calls if isinstance(each, Reduced))
        return any(each.combine is Combine.ADD and each.terms.type.is_float for each in reductions)

    @property
    def tests_for_room(self) -> bool:
        """Known once the `candidate` is made."""
        return bool(self._style.room_flag)

    @property
    def notes(self) -> list[str]:
        used = sorted({each.step.call for each in self._calls if isinstance(each, Placed)} & APPROXIMATED)
        notes = [f"on a device, `{name}` may differ from scalar code in the last bit" for name in used]
        kept = (f"some types keep the loop: {each.refusal}" for each in self._variants if each.refusal)
        return [*notes, *dict.fromkeys(kept)]

    @cached_property
    def _style(self) -> Style:
        unit, extents = self._unit, {each.one.extent for _, each in self._plans}
        if len(extents) > 1:
            raise Refusal("the loop counts in another way for each type")
        qualified, plain = (
            len(re.findall(rb"%b(?:Local|Global)Tensor\b" % each, unit.file.code)) for each in (b"::", b"")
        )
        prefix = "AscendC::" * (2 * qualified > plain)
        record = unit.symbols.owner(self._function)
        return Style(
            Printer.following(unit.file.code),
            prefix,
            lambda call: ("AscendC::" if unit.symbols.named(call) else prefix) + call,
            self._local,
            WaitWriter(unit, [(run, each.kernel) for run, each in self._facts.runs], self._versions, prefix).lines,
            extents.pop(),
            is_auto_sync_off(unit.source.path, unit.project, unit.options, unit.target),
            bool(self._function.template or (record and record.template)),
        )

    def _local(self, *words: str, key: object = None) -> str:
        if (words, key) not in self._locals:
            self._locals[words, key] = self._names.fresh(*words)
        return self._locals[words, key]

    def _first_passes(self) -> list[str]:
        node, one = self._node, self._plans[0][1].one
        if not one.peeled or node.condition is None:
            return []
        if len(self._plans) < len(self._variants) or any(each.guards for _, each in self._plans):
            raise Refusal("the loop starts inside a 32-byte block")
        test = (node.condition.start, node.condition.start, f"{one.extent.counter} < {one.peeled} && ")
        lines = copied(node.file, node.start, node.end, replacements=[test], comments=False)
        return ["// Vector calls start on a 32-byte boundary.", *lines]

    def _by_type(self) -> list[str]:
        """One text for all the types that it does for, and a branch for each other text."""
        typed = [each.types for each in self._variants if each.types]
        names = [name for name in (typed[0] if typed else ()) if len({each.get(name) for each in typed}) > 1]
        names += (name for each in self._variants for name in each.guessed if name not in names)
        heads = [_generic([self._head(each)], variant, names)[0] for variant, each in self._plans]
        is_whole = len(self._plans) == len(self._variants)
        is_hoisted = is_whole and len(set(heads)) == 1
        groups = self._groups(names, {}, is_guarded=not is_hoisted)
        if is_whole and len(groups) == 1:
            lines = groups[0][1]
        else:
            deciding = self._deciding(names, [members for members, _ in groups])
            if not self._is_dependent(deciding):
                groups, deciding = (
                    self._groups([], self._plans[0][1].facts.open_types, is_guarded=not is_hoisted),
                    names,
                )
            arms = [(f"if constexpr ({self._test(members, deciding)})", lines) for members, lines in groups]
            lines = self._style.printer.choice(*((arms[:-1], arms[-1][1]) if is_whole else (arms, self._original)))
        return self._guarded(heads[0], self._plans[0][1], lines) if is_hoisted else lines

    def _groups(
        self, names: list[str], declared_types: Mapping[Stream, str], *, is_guarded: bool
    ) -> list[tuple[list[Variant], list[str]]]:
        alike: dict[str, list[tuple[Variant, list[str]]]] = {}
        for variant, chosen in self._plans:
            lines = self._lines(chosen, declared_types)
            lines = self._guarded(self._head(chosen), chosen, lines) if is_guarded else lines
            alike.setdefault(_without_casts(_generic(lines, variant, names), names), []).append((variant, lines))
        groups: dict[tuple[str, ...], list[Variant]] = {}
        for members in alike.values():
            by_types = {tuple(variant.types.items()): lines for variant, lines in members}
            if any(lines != by_types[tuple(variant.types.items())] for variant, lines in members):
                raise Refusal(_NO_ONE_TEXT)
            is_concrete = all(lines == members[0][1] for _, lines in members)
            texts = (lines if is_concrete else _generic(lines, variant, names) for variant, lines in members)
            text = max(texts, key=lambda text: len("".join(text)))
            groups.setdefault(tuple(text), []).extend(variant for variant, _ in members)
        return [(variants, list(text)) for text, variants in groups.items()]

    def _deciding(self, names: list[str], groups: list[list[Variant]]) -> list[str]:
        """The fewest names whose types say which group a variant is in."""
        guessed = {name for each in self._variants for name in each.guessed}
        number = {id(variant): index for index, members in enumerate(groups) for variant in members}
        for some in (each for size in range(len(names)) for each in combinations(names, size + 1)):
            kinds = {(*map(each.types.get, some), number.get(id(each))) for each in self._variants}
            if guessed.issubset(some) and len({each[:-1] for each in kinds}) == len(kinds):
                return list(some)
        raise Refusal(_NO_ONE_TEXT)

    def _test(self, variants: list[Variant], names: list[str]) -> str:
        prefix = self._style.prefix
        tests = ([f"{prefix}IsSameType<{name}, {each.types[name]}>::value" for name in names] for each in variants)
        choices = list(dict.fromkeys(" && ".join(each) for each in tests))
        return " || ".join(f"({each})" if len(choices) > 1 and len(names) > 1 else each for each in choices)

    def _head(self, chosen: Plan) -> str:
        """A call with a count of 0 is not harmless on every chip."""
        extent = self._style.extent
        is_looped = self._style.chunk and isinstance(chosen.tree, Version) and not chosen.tree.copies
        is_renamed = all(version.renamed for version in chosen.versions) and not extent.walks
        tests = [] if is_looped or is_renamed or chosen.facts.is_never_empty else [extent.reaches(extent.start)]
        return " && ".join([*tests, *chosen.guards])

    def _guarded(self, head: str, chosen: Plan, lines: list[str]) -> list[str]:
        otherwise = self._original if chosen.guards else []
        return self._style.printer.choice([(f"if ({head})", lines)], otherwise) if head else lines

    def _is_dependent(self, names: list[str]) -> bool:
        """Only a test of a template's parameter keeps the other branches from being compiled."""
        assert self._loop.call is not None
        return all(name in self._loop.call.bindings for name in names)

    @property
    def _original(self) -> list[str]:
        return copied(self._node.file, self._node.start, self._node.end, comments=False)

    def _lines(self, chosen: Plan, declared_types: Mapping[Stream, str]) -> list[str]:
        style = self._style
        order = ordering_of(chosen.facts, chosen.versions, is_manual=style.is_manual, keeps_loop=bool(chosen.guards))
        before, after = ({*each, *[(Pipe.V, Pipe.V)] * style.is_manual} for each in (order.before, order.after))
        if order.flushed is not None:
            before, after = {None}, {None} if order.after else after

        def flush(stream: Stream | None) -> list[str]:
            if stream is None:
                return []
            kind = declared_types.get(stream) or chosen.one.types[stream].name
            whole = f"{style.prefix}CacheLine::ENTIRE_DATA_CACHE"
            return [f"{style.prefix}DataCacheCleanAndInvalid<{kind}, {whole}>({stream.tensor});"]

        lines = [*flush(order.flushed), *style.wait(before, "before"), *self._tree(chosen.tree, declared_types)]
        return [*lines, *style.wait(after, "after"), *flush(order.flushed_after)]

    def _tree(self, tree: Fork | Version, declared_types: Mapping[Stream, str]) -> list[str]:
        if isinstance(tree, Version):
            return Writer(self._style, tree, declared_types).lines()
        arms = []
        while isinstance(tree, Fork):
            arms.append((f"if ({tree.condition})", self._tree(tree.then, declared_types)))
            tree = tree.otherwise
        return self._style.printer.choice(arms, self._tree(tree, declared_types))

    def _replacement(self, lines: list[str]) -> Edit:
        node, file, printer = self._node, self._node.file, self._style.printer
        lines = [*comments_in(node), *lines]
        blocks = (each for each in self._function.body.block.walk() if isinstance(each, syntax.Block))
        if not any(node in block.statements for block in blocks):
            lines = ["{", *printer.indented(lines), "}"]
        return in_place_of(node, node.end, printer.render(lines, file.source.indent_at(node.start)))


def passes_of(loop: Loop) -> CountedLoop:
    return CountedLoop(tuple(op.span for op in loop.ops()))


def _generic(lines: list[str], variant: Variant, names: list[str]) -> list[str]:
    """With the author's name for each type that varies."""
    for name in names:
        lines = [re.sub(rf"\b{variant.types[name]}\b", name, line) for line in lines]
    return lines


def _without_casts(lines: list[str], names: list[str]) -> str:
    """A scalar needs no cast to the type that it has, but takes no harm from one."""
    text = "\n".join(lines)
    for name in names:
        text = re.sub(rf"static_cast<{name}>\(([^()]*)\)", r"\1", text)
    return re.sub(r"\b(\d+)\.0f\b", r"\1", text)
