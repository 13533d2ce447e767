"""Writes the statements of one version."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field

from kernlint.analyzer.ascend.api import VECTOR_BYTES, Combine
from kernlint.analyzer.ascend.api.scalar_forms import REDUCTION_FORMS
from kernlint.analyzer.cpp.printer import Printer
from kernlint.analyzer.hardware import Pipe
from kernlint.analyzer.symbolic.scalars import BOOL, FLOAT, UINT8, UINT32, ScalarType
from kernlint.fixers.ascend.elements.lanes import BITS, Scalar
from kernlint.fixers.ascend.elements.lifting import POSITION
from kernlint.fixers.ascend.elements.ordering import Wait
from kernlint.fixers.ascend.elements.placing import Place, Placed, Reduced, Version
from kernlint.fixers.ascend.elements.streams import Extent, Stream
from kernlint.fixers.ascend.writing import operand
from kernlint.fixers.registry import Refusal


@dataclass
class Style:
    """What all versions of one rewrite share."""

    printer: Printer
    prefix: str
    """`AscendC::`, if the file writes it."""
    qualified: Callable[[str], str]
    local: Callable[..., str]
    """A free name from some words; the same one for the same words."""
    wait: Callable[[Collection[Wait], object], list[str]]
    """The lines for some waits at one place."""
    extent: Extent
    is_manual: bool
    is_template: bool
    chunk: str = ""
    """The name of the most elements that are done at once. Empty if all are."""
    room_flag: str = ""
    """The variable that says whether the buffers exist. Empty if they always do."""
    buffers: dict[Place, str] = field(default_factory=dict)


@dataclass
class Writer:
    style: Style
    version: Version
    declared_types: Mapping[Stream, str]
    """For streams whose type is a macro. A branch for one type is then compiled for the others too."""

    def lines(self) -> list[str]:
        extent = self.style.extent
        walks = () if self.style.chunk and self.version.calls else extent.walks
        return [*self._work(), *(each.after(extent.count) for each in walks if each.outlives_the_loop)]

    def _work(self) -> list[str]:
        style, extent = self.style, self.style.extent
        if self.version.renamed:
            target, source = self.version.renamed
            is_plain = self.declared_types.keys().isdisjoint((target.key, source.key))
            view = "" if is_plain else f".{'template ' * style.is_template}ReinterpretCast<{self._type(target)}>()"
            return [f"{self._name(target)} = {self._name(source)}{view};"]
        if not self.version.calls:
            return list(self._direct())
        scratch = [self._taken(each, "Get") for each in self.version.places if not isinstance(each.key, Stream)]
        if not style.chunk:
            return [*scratch, *self._body(extent.count)]
        counter, count = extent.counter, style.local("chunk", "count")
        kind = extent.kind.name if extent.kind.bits >= 32 else "int32_t"
        if extent.start == counter and extent.kind.bits < 32:
            raise Refusal(f"`{counter}` has under 32 bits, and may wrap in a step of a whole chunk")
        start = "" if extent.start == counter else f"{kind} {counter} = {extent.start}"
        head = f"for ({start}; {extent.goes_on}; {counter} += {style.chunk})"
        left = extent.count_from(counter)
        walks = (each.after(count) for each in extent.walks)
        size = f"const uint32_t {count} = {left} < {style.chunk} ? {left} : {style.chunk};"
        return [*scratch, *style.printer.block(head, [size, *self._body(count), *walks])]

    def _body(self, count: str) -> Iterator[str]:
        style, places = self.style, self.version.places
        loads, stores = ([each for each in places if each.role == role] for role in ("in", "out"))
        yield from self._shapes([*loads, *stores], loads, count)
        for each in loads:
            yield self._taken(each, "AllocTensor")
            yield self._copy(self._name(each), self._stream(each), each, is_load=True)
            yield f"{style.buffers[each]}.EnQue({self._name(each)});"
        yield from (f"{self._name(each)} = {style.buffers[each]}.DeQue<{self._type(each)}>();" for each in loads)
        yield from (self._taken(each, "AllocTensor") for each in stores)
        for index, call in enumerate(self.version.calls):
            if index and style.is_manual:
                yield f"{style.prefix}PipeBarrier<PIPE_V>();"
            yield from [self._call(call, count)] if isinstance(call, Placed) else self._reduced(call, count)
        yield from (f"{style.buffers[each]}.FreeTensor({self._name(each)});" for each in loads)
        for each in stores:
            queue, name = style.buffers[each], self._name(each)
            yield f"{queue}.EnQue({name});"
            yield f"{name} = {queue}.DeQue<{self._type(each)}>();"
            yield self._copy(self._stream(each), name, each, is_load=False)
            yield f"{queue}.FreeTensor({name});"

    def _direct(self) -> Iterator[str]:
        targets = [target for target, _ in self.version.copies]
        loads = [each for each in targets if isinstance(each.key, Stream) and not each.key.in_gm]
        yield from self._shapes(targets, loads, self.style.extent.count)
        for target, source in self.version.copies:
            assert isinstance(target.key, Stream) and isinstance(source.key, Stream)
            yield self._copy(target.key.at(False), source.key.at(False), target, is_load=target in loads)

    def _shapes(self, copied: list[Place], loads: list[Place], count: str) -> Iterator[str]:
        prefix = self.style.prefix
        if any(each.is_spread for each in copied):
            yield "// Each element is a row of the copy, and has a 32-byte block of UB to itself."
        for name, place in {self._about(each, "copy"): each for each in copied}.items():
            yield f"const {prefix}DataCopyExtParams {name}{{{self._rows(place, count)}, 0}};"
        for name, kind in {self._about(each, "pad"): self._type(each) for each in loads}.items():
            yield f"const {prefix}DataCopyPadExtParams<{kind}> {name}{{false, 0, 0, 0}};"

    def _rows(self, place: Place, count: str) -> str:
        """Their number and length, and the gaps in the source and the destination."""
        size = f"sizeof({self._type(place)})"
        if place.stride is None or not place.is_spread:
            count = f"{operand(count + ' - 1')} * {place.spacing} + 1" if place.stride else count
            return f"1, static_cast<uint32_t>({operand(count)} * {size}), 0, 0"
        gap = f"static_cast<uint32_t>(({operand(place.stride.text)} - 1) * {size})"
        return f"static_cast<uint16_t>({count}), {size}, " + (f"{gap}, 0" if place.role == "in" else f"0, {gap}")

    def _about(self, place: Place, what: str) -> str:
        """Streams of one type and shape share their parameters."""
        places = self.version.places or [target for target, _ in self.version.copies]
        kinds = list(dict.fromkeys(self._type(each) for each in places))
        shape = (place.stride, place.role) if place.stride and what == "copy" else None
        return self.style.local(what, "params", key=(kinds.index(self._type(place)), shape))

    def _copy(self, target: str, source: str, place: Place, *, is_load: bool) -> str:
        args = [target, source, self._about(place, "copy"), *([self._about(place, "pad")] if is_load else [])]
        return f"{self.style.qualified('DataCopyPad')}({', '.join(args)});"

    def _stream(self, place: Place) -> str:
        assert isinstance(place.key, Stream)
        return place.key.at(bool(self.style.chunk and self.version.calls))

    def _type(self, place: Place) -> str:
        return self.declared_types.get(place.key, place.type.name) if isinstance(place.key, Stream) else place.type.name

    def _name(self, place: Place) -> str:
        if not isinstance(place.key, Stream):
            return self.style.local(place.role, key=place)
        if place.role == "own":
            return self._stream(place)
        return self.style.local(stem(place.key), place.role, key=place)

    def _taken(self, place: Place, method: str) -> str:
        kind, style = self._type(place), self.style
        return f"{style.prefix}LocalTensor<{kind}> {self._name(place)} = {style.buffers[place]}.{method}<{kind}>();"

    def _operand(self, given: Place | Scalar, view: ScalarType | None = None) -> str:
        if isinstance(given, Scalar):
            extent, in_chunks = self.style.extent, bool(self.style.chunk)
            text = given.in_chunks if in_chunks and given.in_chunks else given.text
            return text.replace(POSITION, extent.counter if in_chunks else extent.start)
        if given.type is BOOL or (view is None and given.key in self.declared_types):
            view = UINT8 if given.type is BOOL else given.type
        if view is None or given.type is BITS:
            return self._name(given)
        return f"{self._name(given)}.{'template ' * self.style.is_template}ReinterpretCast<{view.name}>()"

    def _call(self, call: Placed, count: str) -> str:
        step = call.step
        if step.type is BITS:
            lanes = VECTOR_BYTES * 8 // step.args[0].type.bits
            is_number = count.isdigit()
            count = (
                str(-(-int(count) // lanes) * lanes) if is_number else f"({count} + {lanes - 1}) / {lanes} * {lanes}"
            )
        args = [self._operand(each, step.viewed_as) for each in (call.target, *call.args)]
        if step.gathers:
            source = call.args[0]
            if isinstance(source, Place) and source.role == "own" and isinstance(source.key, Stream):
                args[1] = source.key.tensor + args[1].removeprefix(self._name(source))
            args[2] = self._operand(call.args[1], UINT32)
        if step.spreads:
            count = f"({count} + 7) / 8, {{1, 8}}"
        mode = [self.style.prefix + step.mode] if step.mode else []
        return f"{self.style.qualified(step.call)}({', '.join([*args, *mode, count])});"

    def _reduced(self, call: Reduced, count: str) -> Iterator[str]:
        style, reduction = self.style, call.reduction
        source, work, variable = self._operand(call.source), self._operand(call.work), reduction.variable
        yield f"{style.qualified(REDUCTION_FORMS[reduction.combine])}({work}, {source}, {work}, {count});"
        if style.is_manual:
            yield from style.wait([(Pipe.V, Pipe.S)], ("sum", variable))
        if reduction.combine is Combine.ADD:
            yield f"{variable} += {work}.GetValue(0);"
            return
        kind = reduction.terms.type
        found = style.local("chunk" if style.chunk else "all", variable.removeprefix("this->"))
        yield f"const {kind.name} {found} = {work}.GetValue(0);"
        at_once = [f"{variable} = {reduction.update.format(found)};"]
        if not kind.is_float:
            yield from at_once
            return
        index, term, wide = (
            style.local("k"),
            style.local("term"),
            found if kind is FLOAT else f"static_cast<float>({found})",
        )
        one_by_one = [f"const {kind.name} {term} = {source}.GetValue({index});"]
        one_by_one.append(f"{variable} = {reduction.update.format(term)};")
        scan = style.printer.block(f"for (uint32_t {index} = 0; {index} < {operand(count)}; {index}++)", one_by_one)
        scan.insert(0, "// With a NaN, or zeros of both signs, the result depends on the order.")
        yield from style.printer.choice([(f"if ({wide} != {wide} || {wide} == 0.0f)", scan)], at_once)


def stem(stream: Stream) -> str:
    """`x`, for `this->xGm_`."""
    name = re.findall(r"[A-Za-z_]\w*", stream.tensor.split("[")[0])[-1].strip("_")
    return re.sub(r"(?<=.)_?(?:G[mM]|gm|[Gg]lobal)$", "", name)
