"""Completes a case by trying shapes and attributes until the operator's host accepts them.

It starts from the usual arrangements of shapes. If the host rejects them all, it climbs, as a fuzzer does: from the
case that got furthest, it tries what the host's last comparisons suggest.
"""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import count, islice

from kernlint.launches.cases import AttributeValue, Case, Shape, Tensor
from kernlint.launches.equalities import solve
from kernlint.launches.hosts import Answer, Host, Port, Presence
from kernlint.launches.mutations import AXIS_NAMES, USUAL_SHAPES, Mutations, related_shapes
from kernlint.launches.signatures import signatures, with_signature

_MOST_TRIES = 5000
_TRIES_WITHOUT_PROGRESS = 1500
_BATCH = 160
_SIGNATURES_TRIED = 24
_LIST_LENGTH = 2
_FIRST_GUESS: dict[str, AttributeValue] = {"bool": False, "int": 1, "float": 0.5, "string": ""}


class Search:
    """What `given` holds stays as it is. `words` are strings that an attribute may have to equal."""

    def __init__(self, host: Host, given: Case, words: Sequence[str] = (), *, infer: bool = True) -> None:
        self._host = host
        self._definition = host.definition
        self._given = given
        self._infer = infer
        self._signatures = signatures(host.definition, given)[:_SIGNATURES_TRIED]
        self._mutations = Mutations(host.definition, given, self._signatures, words)
        self._tried: set[Hashable] = set()
        self._seen: Counter[Hashable] = Counter()
        self._queue: list[tuple[tuple[int, ...], Iterator[Case]]] = []
        self._order = count()
        self._progressed_at = 0
        self.furthest: tuple[Case, Answer] | None = None
        """The rejected case that got furthest."""

    @property
    def tries(self) -> int:
        return len(self._tried)

    def accepted(self) -> Iterator[tuple[Case, Answer]]:
        """The likeliest first. A host may accept shapes that make no sense, so there are several."""
        is_found = False
        for batch in self._seeds():
            for pair in self._try(batch):
                is_found = True
                yield pair
        while self._queue and not is_found and self._has_budget():
            priority, cases = heapq.heappop(self._queue)
            batch = list(islice((case for case in cases if case.key not in self._tried), _BATCH))
            if len(batch) == _BATCH:
                heapq.heappush(self._queue, ((priority[0], priority[1] + 1, *priority[2:]), cases))
            found = sorted(self._try(batch), key=lambda pair: pair[0].count)
            is_found = bool(found)
            yield from found
        if self.furthest and not is_found:
            yield from self._solved(*self.furthest)

    def plainest(self) -> Case:
        """The first case that is tried."""
        return next(self._seeds())[0]

    def neighbours(self, case: Case) -> Iterator[tuple[Case, Answer]]:
        """Accepted cases that differ from an accepted one in one guess."""
        yield from self._try(list(islice(self._mutations.blind(case), _BATCH)))

    def _solved(self, start: Case, answer: Answer) -> list[tuple[Case, Answer]]:
        names = [name for name, tensor in self._mutations.free(start, answer).items() if not tensor.values]
        case, answer = solve(start, names, partial(self._host.answer, infer=self._infer))
        return [(case, answer)] if answer.tiling else []

    def _has_budget(self) -> bool:
        return self.tries < min(_MOST_TRIES, self._progressed_at + _TRIES_WITHOUT_PROGRESS)

    def _try(self, cases: Iterable[Case]) -> list[tuple[Case, Answer]]:
        fresh = {case.key: case for case in cases if case.key not in self._tried}
        self._tried.update(fresh)
        batch = list(fresh.values())
        pairs = list(zip(batch, self._host.answer(batch, infer=self._infer) if batch else [], strict=True))
        for case, answer in pairs:
            if answer.tiling is None:
                self._enqueue(case, answer)
        return [(case, answer) for case, answer in pairs if answer.tiling]

    def _enqueue(self, case: Case, answer: Answer) -> None:
        if self.furthest is None or answer.progress > self.furthest[1].progress:
            self.furthest, self._progressed_at = (case, answer), self.tries
        # Many cases stop at the same check for the same reason. A few of them are enough.
        outcome = (answer.progress, answer.comparisons[:1])
        self._seen[outcome] += 1
        if self._seen[outcome] <= 2:
            priority = (-answer.progress, self._seen[outcome], case.count.bit_length(), next(self._order))
            heapq.heappush(self._queue, (priority, self._mutations.after(case, answer)))

    def _seeds(self) -> Iterator[list[Case]]:
        if not self._signatures:
            return
        first, *others = self._signatures
        given = [tensor.shape for group in self._given.inputs.values() for tensor in group]
        leads = [max(given, key=len)] if given else list(USUAL_SHAPES.values())
        optional = (False, True) if given else (True, False)
        yield [self._seed(first, leads[0], leads[0], optional[0])]
        yield [
            self._seed(first, lead, other, present)
            for present in optional
            for lead in leads
            for other in related_shapes(lead)
        ]
        yield [self._seed(row, lead, lead, optional[0]) for row in others for lead in leads[:3]]

    def _seed(self, row: int, lead: Shape, other: Shape, with_optional: bool) -> Case:
        """The first input and the outputs have the shape `lead`, and the other inputs `other`."""
        definition, given = self._definition, self._given

        def tensors(port: Port, shape: Shape, is_present: bool) -> tuple[Tensor, ...]:
            dtype = port.dtypes[row]
            assert dtype is not None
            if dtype.is_integer and port.name.lower() in AXIS_NAMES and port.presence is not Presence.LIST:
                return (Tensor(dtype, (1,), "", values=(int(len(lead) > 1),)),) * is_present
            is_small = port.host_reads_values or port.is_scalar
            tensor = Tensor(dtype, (1,) if is_small else shape, "", values=(1,) * port.host_reads_values)
            return (tensor,) * (_LIST_LENGTH if port.presence is Presence.LIST else is_present)

        inputs = {
            port.name: given.inputs[port.name]
            if port.name in given.inputs
            else tensors(port, other if index else lead, with_optional or port.presence is Presence.REQUIRED)
            for index, port in enumerate(definition.inputs)
        }
        # An output list is as long as the input list.
        length = max(map(len, inputs.values()), default=1)
        outputs = {
            port.name: inputs.get(port.name)
            or given.outputs.get(port.name)
            or tensors(port, lead, True)[:1] * (max(length, 1) if port.presence is Presence.LIST else 1)
            for port in definition.outputs
        }
        attributes = {
            each.name: _first_guess(each.kind) if each.default is None else each.default
            for each in definition.attributes
        }
        case = replace(given, inputs=inputs, outputs=outputs, attributes={**attributes, **given.attributes})
        return with_signature(definition, case, row)


def _first_guess(kind: str) -> AttributeValue:
    return (_first_guess(kind[:-2]),) if kind.endswith("[]") else _FIRST_GUESS[kind]
