"""Compares what is read from an operator's host code with what that code returns when it is built and run."""

import struct
from dataclasses import dataclass, field, replace
from itertools import islice
from math import isclose, prod

from kernlint.analyzer.ascend.host import queries
from kernlint.analyzer.ascend.host.ranges import cases_of
from kernlint.analyzer.cpp.types import ARITHMETIC
from kernlint.analyzer.symbolic.evaluation import Evaluation
from kernlint.launches.cases import Case
from kernlint.launches.dtypes import dtype_numbered
from kernlint.launches.search import Search
from kernlint.launches.signatures import signatures, with_signature

_STRETCHES = ((1, 0), (1, 3), (7, 1), (129, 0), (1031, 5))
_FORMATS = {"bool": "?", "float": "f", "double": "d", "half": "e"}
_INTEGER_FORMATS = {8: "b", 16: "h", 32: "i", 64: "q"}


@dataclass
class HostAgreement:
    cases: int = 0
    values: int = 0
    """Fields, core counts and keys that were worked out and compared."""
    ranges: int = 0
    disagreements: list[str] = field(default_factory=list)


def accepted_cases(host):
    """A few that the host accepts, and those in every declared type and with larger extents."""
    seeds = [_with_inferred(*pair) for pair in islice(Search(host, Case()).accepted(), 4)]
    rows = signatures(host.definition, Case())[:6]
    seeds += [with_signature(host.definition, case, row) for case in seeds[:1] for row in rows]
    cases = {}
    for case in seeds:
        for times, plus in _STRETCHES:
            longest = max((extent for tensor in case.tensors for extent in tensor.shape), default=0)
            changed = case.mapped(lambda _, tensor: _stretched(tensor, longest, longest * times + plus))  # noqa: B023
            cases[changed.key] = changed
    return list(cases.values())


def _with_inferred(case, answer):
    return case.reshaped({name: shapes[0] for name, shapes in answer.inferred.items() if min([0, *shapes[0]]) == 0})


def _stretched(tensor, old, new):
    return tensor if tensor.values else replace(tensor, shape=tuple(new if n == old else n for n in tensor.shape))


def compare(tilings, host, cases):
    """Each launch must be described by one of the tilings that were read."""
    total = HostAgreement()
    for case, answer in zip(cases, host.answer(cases, infer=False), strict=True):
        if answer.tiling is not None:
            each = (_compared(tiling, host, case, answer.tiling) for tiling in tilings)
            nothing = HostAgreement(disagreements=["no tiling function succeeds"])
            best = min(each, key=lambda found: (len(found.disagreements), -found.values), default=nothing)
            total.cases, total.values, total.ranges = (
                total.cases + 1,
                total.values + best.values,
                total.ranges + best.ranges,
            )
            shapes = [(tensor.dtype, tensor.shape) for tensor in case.tensors]
            total.disagreements += (f"{text}, for {shapes}" for text in best.disagreements)
    return total


def _compared(tiling, host, case, real):
    found, evaluate = HostAgreement(), evaluation_for(case, host.definition, host.chip)
    for test, holds in tiling.checks.known.items():
        if (number := evaluate(test)) is not None and bool(number) != holds:
            found.disagreements.append(f"the check {test.span} fails")
    given = {**case.inputs, **case.outputs}
    ranges = [
        each
        for each in cases_of(tiling)
        if all(tensor.dtype.number == kind.number for port, kind in each.types.items() for tensor in given[port.name])
    ]
    if not ranges:
        found.disagreements.append("the types are ruled out")
    pairs = [("cores", tiling.cores, real.cores), ("key", tiling.key, real.key)]
    pairs += [(name, tiling.fields[name], number) for name, number in _unpacked(tiling, real.data)]
    for name, value, number in pairs:
        if (read := evaluate(value)) is not None:
            found.values += 1
            if not (isclose(read, number, rel_tol=1e-6) if value.is_float else read == number):
                found.disagreements.append(f"{name} is {number}, and was read as {read}")
        if ranges and not value.is_float:
            found.ranges += 1
            if not any(each.of(value).low <= number <= each.of(value).high for each in ranges):
                found.disagreements.append(f"{name} is {number}, outside {ranges[0].of(value)}")
    return found


def _unpacked(tiling, data):
    """The fields up to the first member whose size is not plain to see."""
    record, offset = tiling.structure, 0
    if record is None or record.bases or b"pack(1)" in record.file.source.data:
        return
    for variable in (member.variable for member in record.members if not member.variable.static):
        value, lengths = (
            tiling.fields.get(variable.name),
            [getattr(each, "value", None) for each in variable.dimensions],
        )
        kind = value.type if value else getattr(ARITHMETIC.get(variable.type.name), "scalar", None)
        if kind is None or None in lengths:
            return
        code = _FORMATS.get(kind.name) or _INTEGER_FORMATS[kind.bits]
        size = struct.calcsize(code)
        offset += -offset % size
        if value and offset + size <= len(data):
            yield (
                variable.name,
                struct.unpack_from(code.upper() if kind.wraps and kind.is_unsigned else code, data, offset)[0],
            )
        offset += size * prod(lengths)


def evaluation_for(case, definition, chip):
    """Answers the host's queries as the framework would for a case."""
    attributes = [case.attributes.get(each.name, each.default) for each in definition.attributes]

    def tensor(name, indices):
        ports, given = (definition.inputs, case.inputs) if "Input" in name else (definition.outputs, case.outputs)
        groups = [given.get(port.name, ()) for port in ports]
        if any(word in name for word in ("Optional", "Required", "Dynamic")):
            return _item(_item(groups, indices[0]) or (), indices[1] if len(indices) > 1 else 0)
        return _item([each for group in groups for each in group], indices[0])

    def thing(query):
        """A tensor, a list around an attribute, 0 for a null pointer, or None if it is not known."""
        name = query.name
        if name in queries.OF_CONTEXT and name.endswith(("Shape", "Desc", "Tensor")):
            indices = list(map(evaluate, query.args))
            return None if None in indices else tensor(name, indices) or 0
        if name in ("GetStorageShape", "GetOriginShape", "GetShape"):
            return thing(query.args[0])
        if name in ("GetAttrPointer", *queries.POINTEES) and (index := evaluate(query.args[1])) is not None:
            return [attributes[index]] if index < len(attributes) else None
        return 1 if name in ("GetAttrs", "GetPlatformInfo", "GetCompileInfo") else None

    def given(query):
        if not isinstance(query, queries.Query):
            return None
        if queries.is_handle(query):
            return None if (found := thing(query)) is None else int(bool(found))
        if query.name == queries.TYPE_SIZE:
            dtype = dtype_numbered(evaluate(query.args[0]))
            return dtype.bits // 8 if dtype and dtype.bits >= 8 else None
        if not query.args:
            return {queries.UB_SIZE: chip.host_ub_bytes, "GetCoreNumAiv": chip.cores, "GetCoreNum": chip.cores}.get(
                query.name
            )
        found = thing(query.args[0]) if isinstance(query.args[0], queries.Query) else None
        if isinstance(found, list):
            is_alike = isinstance(found[0], int | float) and isinstance(found[0], float) == query.is_float
            return found[0] + 0 if is_alike and query.name == queries.POINTEE else None
        if not hasattr(found, "shape"):
            return None
        if query.name == "GetDim":
            return None if (index := evaluate(query.args[1])) is None else _item(found.shape, index)
        facts = {"GetShapeSize": found.count, "GetDimNum": len(found.shape), "GetDataType": found.dtype.number}
        return (facts | {"IsScalar": int(not found.shape)}).get(query.name)

    evaluate = Evaluation(given)
    return evaluate


def _item(items, index):
    return items[index] if 0 <= index < len(items) else None
