"""Puts the calls of one version in order, and finds each result a tensor, with as little scratch as it can."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from kernlint.analyzer.symbolic.scalars import ScalarType
from kernlint.fixers.ascend.elements.algebra import Algebra
from kernlint.fixers.ascend.elements.lanes import BITS, OFFSETS, Elements, Lanes, Scalar, Step
from kernlint.fixers.ascend.elements.lifting import Reduction
from kernlint.fixers.ascend.elements.streams import Stream, Stride

Role = Literal["own", "in", "out", "tmp", "mask", "offsets"]


@dataclass(frozen=True)
class Place:
    """`own` is a tensor of the kernel. `in` and `out` hold a stream of GM on its way; the others are scratch."""

    role: Role
    key: Stream | int
    type: ScalarType = field(compare=False)

    @property
    def stride(self) -> Stride | None:
        """In GM."""
        return self.key.stride if isinstance(self.key, Stream) and self.key.in_gm else None

    @property
    def is_spread(self) -> bool:
        return isinstance(self.key, Stream) and self.key.is_spread(is_load=self.role == "in")

    @property
    def spacing(self) -> int:
        """Of one that is not spread, the elements that it holds for each pass."""
        return (self.stride and self.stride.const) or 1


@dataclass(frozen=True)
class Placed:
    step: Step
    target: Place
    args: tuple[Place | Scalar, ...]


@dataclass(frozen=True)
class Reduced:
    reduction: Reduction
    source: Place
    work: Place


@dataclass
class Version:
    """What is done with each chunk of the elements."""

    calls: list[Placed | Reduced] = field(default_factory=list)
    copies: list[tuple[Place, Place]] = field(default_factory=list)
    """From the second to the first, straight between GM and a tensor of the kernel."""
    stored: Collection[Stream] = ()
    renamed: tuple[Place, Place] | None = None
    """In place of a copy, the first's variable is given the second's buffer."""

    @property
    def places(self) -> list[Place]:
        found: list[Place | Scalar] = []
        for each in self.calls:
            found += (*each.args, each.target) if isinstance(each, Placed) else (each.source, each.work)
        return [each for each in dict.fromkeys(found) if isinstance(each, Place)]


@dataclass(frozen=True)
class Freedoms:
    """What is proved about the kernel's own tensors. Each is asked only if it matters."""

    may_be_same: Callable[[Stream, Stream], bool]
    is_dead: Callable[[Stream], bool]
    """Nothing needs its elements after the loop."""
    has_whole_repeats: Callable[[Stream], bool]
    """A comparison may read on to the next multiple of 256 bytes."""
    has_whole_blocks: Callable[[Stream], bool]
    may_rename: Callable[[Stream, Stream], bool]


def place(stores: Mapping[Stream, Lanes], sums: Sequence[Reduction], algebra: Algebra, free: Freedoms) -> Version:
    copies = {to: value for to, value in stores.items() if isinstance(value, Elements) and _is_direct(to, value, free)}
    if stores and len(copies) == len(stores) and not sums and not any(v.stream in stores for v in copies.values()):
        pairs = [(Place("own", to, each.type), Place("own", each.stream, each.type)) for to, each in copies.items()]
        return Version(copies=pairs, stored=list(stores))
    for target, value in stores.items() if len(stores) == 1 and not sums else ():
        if isinstance(value, Elements) and free.may_rename(target, value.stream):
            return Version(
                stored=[target], renamed=(Place("own", target, value.type), Place("own", value.stream, value.type))
            )
    return _Placer(stores, sums, algebra, free).version


def _is_fill(value: Lanes) -> bool:
    return isinstance(value, Step) and all(isinstance(each, Scalar) for each in value.args)


def _moves_lanes(step: Step) -> bool:
    """Such a call cannot work in place."""
    return step.gathers or step.spreads


def _is_direct(target: Stream, source: Elements, free: Freedoms) -> bool:
    """A load fills its last block."""
    is_one_row = target.stride is None and target.in_gm != source.stream.in_gm
    return is_one_row and (target.in_gm or free.has_whole_blocks(target))


class _Placer:
    def __init__(
        self, stores: Mapping[Stream, Lanes], sums: Sequence[Reduction], algebra: Algebra, free: Freedoms
    ) -> None:
        self._algebra, self._free = algebra, free
        self.version = Version(stored=list(stores))
        self._order: dict[Step, int] = {}
        self._uses: Counter[Lanes] = Counter()
        self._last_read: dict[Stream, int] = {}
        self._where: dict[Lanes, Place] = {}
        self._spare: list[Place] = []
        self._made: Counter[str] = Counter()
        self._stored = stores
        roots = {stream: self._root(stream, value) for stream, value in stores.items()}
        ends = [0]
        for each in sums:
            self._visit(each.terms)
            ends.append(len(self._order))
        marks = ends[-1]
        self._last_read |= {each.terms.stream: marks for each in sums if isinstance(each.terms, Elements)}
        for value in roots.values():
            self._visit(value)
        self._targets: dict[Step, Place] = {}
        late = [stream for stream, value in roots.items() if not self._aim(stream, value)]
        steps = list(self._order)
        for each, start, end in zip(sums, ends, ends[1:], strict=False):
            for step in steps[start:end]:
                self._emit(step)
            work = self._take(each.terms.type, is_whole=True)
            self.version.calls.append(Reduced(each, self._of(each.terms), work))
            self._spare.append(work)
            self._release(each.terms)
        for step in steps[marks:]:
            self._emit(step)
        self._finish({stream: roots[stream] for stream in late})

    def _root(self, stream: Stream, value: Lanes) -> Lanes:
        tensor = self._algebra.tensor(value)
        if stream.stride is not None:
            return replace(self._algebra.apply("Brcb", tensor.type, tensor))
        if isinstance(tensor, Step) and _is_fill(tensor):
            return replace(tensor)  # Each fill is a call of its own.
        is_within_ub = isinstance(value, Elements) and not stream.in_gm and not value.stream.in_gm
        if is_within_ub and self._algebra.has("DataCopy", value.type) and self._free.has_whole_blocks(stream):
            return self._algebra.step("DataCopy", value.type, value)
        return tensor

    def _visit(self, value: Lanes) -> None:
        self._uses[value] += 1
        if isinstance(value, Step) and value not in self._order:
            # Fills and comparisons come last, since they are quickly made and would hold a tensor meanwhile.
            for arg in sorted(value.args, key=lambda each: (each.type is BITS, _is_fill(each))):
                self._visit(arg)
            self._order[value] = len(self._order)
            for arg in value.args:
                if isinstance(arg, Elements):
                    # A gather still reads after it has begun to write.
                    self._last_read[arg.stream] = self._order[value] + value.gathers

    def _aim(self, stream: Stream, root: Lanes) -> bool:
        """Lets a result, and the steps that lead straight to it, go where it is stored. False if it cannot yet."""
        target = Place("out" if stream.in_gm else "own", stream, root.type)
        sharing = [each for each in self._uses if isinstance(each, Elements) and self._is_in(each, target)]
        is_needed_whole = any(each == value for each in sharing for value in self._stored.values())
        busy_until = max((self._last_read.get(each.stream, -1) for each in sharing), default=-1)
        if not isinstance(root, Step) or root in self._targets or is_needed_whole or self._order[root] < busy_until:
            return False
        step: Step | None = root
        while step is not None and self._order[step] >= busy_until:
            self._targets[step] = target
            feeders = (each for each in step.args if isinstance(each, Step) and each.type is root.type)
            step = next((each for each in feeders if self._uses[each] == 1 and not _moves_lanes(step)), None)
        return True

    def _is_in(self, source: Elements, target: Place) -> bool:
        assert isinstance(target.key, Stream)
        in_ub = target.role == "own" and not source.stream.in_gm
        return in_ub and (source.stream == target.key or self._free.may_be_same(source.stream, target.key))

    def _of(self, value: Lanes) -> Place:
        if isinstance(value, Elements) and value not in self._where:
            return Place("in" if value.stream.in_gm else "own", value.stream, value.type)
        return self._where[value]

    def _emit(self, step: Step) -> None:
        args = [each if isinstance(each, Scalar) else self._of(each) for each in step.args]
        borrowed = []
        for index, arg in enumerate(args if step.type is BITS else ()):
            if isinstance(arg, Place) and isinstance(arg.key, Stream) and arg.role == "own":
                if self._free.has_whole_repeats(arg.key):
                    continue
                args[index] = padded = self._take(arg.type, is_whole=True)
                self._copy(step.args[index], arg, padded)
                borrowed.append(padded)
        self._spare += borrowed
        target = self._targets.get(step) or (self._take(step.type) if _moves_lanes(step) else None)
        for each in step.args:
            if not (step.gathers and isinstance(each, Elements) and not each.stream.in_gm):
                self._release(each)
        self._where[step] = target = target or self._take(step.type)
        self.version.calls.append(Placed(step, target, tuple(args)))

    def _copy(self, value: Lanes, source: Place, target: Place) -> None:
        step = self._algebra.copy(value)
        first = step.args[0]
        if isinstance(first, Step) and first is not value:
            between = self._take(first.type)
            self.version.calls.append(Placed(first, between, (source,)))
            self._spare.append(source := between)
        scalars = [each for each in step.args if isinstance(each, Scalar)]
        self.version.calls.append(Placed(step, target, (source, *scalars)))

    def _finish(self, late: Mapping[Stream, Lanes]) -> None:
        """The results that had to wait until every old element was read."""
        sources = {stream: self._of(value) for stream, value in late.items()}
        for stream, source in sources.items():
            if source.role == "own" and source.key in late:
                sources[stream] = self._take(source.type, is_whole=True)
                self._copy(late[stream], source, sources[stream])
        for stream, source in sources.items():
            self._copy(late[stream], source, Place("out" if stream.in_gm else "own", stream, source.type))

    def _release(self, value: Lanes) -> None:
        self._uses[value] -= 1
        if not isinstance(value, Scalar) and not self._uses[value] and value not in self._targets:
            self._spare.append(self._of(value))

    def _take(self, kind: ScalarType, *, is_whole: bool = False) -> Place:
        """`is_whole` asks for one of the rewrite's own, which have room for whole repeats."""
        for each in self._spare:
            if each.type is kind and (each.role != "own" or (not is_whole and self._is_dead(each.key))):
                self._spare.remove(each)
                return each
        role: Role = "mask" if kind is BITS else "offsets" if kind is OFFSETS else "tmp"
        self._made[role] += 1
        return Place(role, self._made[role], kind)

    def _is_dead(self, stream: Stream | int) -> bool:
        return isinstance(stream, Stream) and stream not in self._stored and self._free.is_dead(stream)
