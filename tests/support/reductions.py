"""Reduction kernels in many spellings, and the pieces that the tests of their rewrites share."""

from dataclasses import dataclass

from support import ascend

from kernlint.analyzer.ascend.analyses.accumulators import serial_chains
from kernlint.analyzer.edits import apply_edits
from kernlint.analyzer.options import Options
from kernlint.fixers.ascend.reduction.candidates import candidates

HEAD = '#include "kernel_operator.h"\n\nusing namespace AscendC;\n'
RULES = ["serial-accumulator", "linear-sum-fold"]

_LOAD_AS_FLOAT = """if constexpr (IsSameType<T, float>::value) {
        R::LoadAlign(to, from);
    } else if constexpr (IsSameType<T, half>::value) {
        static constexpr R::CastTrait WIDEN{R::RegLayout::ZERO, R::SatMode::UNKNOWN, R::MaskMergeMode::ZEROING};
        R::RegTensor<T> narrow;
        R::LoadAlign<T, R::LoadDist::DIST_UNPACK_B16>(narrow, from);
        R::Cast<float, T, WIDEN>(to, narrow, mask);
    }"""


def unit_of(folder, text, others=None, name="kernel.h", **options):
    return ascend.unit_of(folder, text, others, name, Options(**options))


def rewrites(unit):
    """The text that each candidate for the file's first finding gives, by title."""
    found = candidates(serial_chains(unit)[0], unit)
    return {each.title: apply_edits(each.edits)[unit.source.path].decode() for each in found}


@dataclass(frozen=True)
class Reduction:
    """Reduces a matrix: `Collapse(src, dst, rows, cols, pitch, chunks)`, where `chunks` covers `cols`."""

    operation: str = "Add"
    stored: str = "float"
    """With `half` and a sum, the terms are cast to float."""
    direction: str = "columns"
    """Or along `rows` under a merging mask, or along rows with `zeroed-terms`."""
    addressing: str = "index"
    start: str = "0"
    old_spelling: bool = False
    helper: str = ""
    swapped: bool = False
    own_chunk_count: bool = True
    first_row: int = 0
    skips_rows: bool = False
    """Then the loop over rows cannot be written twice."""
    commit: str = ""
    """`Move` or `Select`: the update goes through a temporary, which for a `Move` is the term's own register."""

    @staticmethod
    def draw(random):
        operation = random.choice(["Add", "Add", "Max", "Min", "MulAddDst"])
        directions = {"Add": ["columns", "rows", "rows", "zeroed-terms"], "MulAddDst": ["columns"]}
        direction = random.choice(directions.get(operation, ["columns", "rows"]))
        stored = random.choice(["float", "float", "half", "int32_t"])
        addressing = random.choice(["index", "local", "moving", "running", "register"])
        helper = random.choice(["", "", "load", "update"])
        if operation == "MulAddDst":
            stored, helper = "float", ""
        if stored == "half" and operation == "Add":
            direction, helper = random.choice(["columns", "rows"]), "load"
        if helper == "load" and addressing in ("moving", "register"):
            addressing = "local"
        return Reduction(
            operation,
            stored,
            direction,
            addressing,
            random.choice(["0", "0", "3", "-2", "loaded"]),
            random.random() < 0.5,
            helper,
            random.random() < 0.4,
            random.random() < 0.6,
            int(direction == "columns" and addressing in ("index", "local") and random.random() < 0.3),
        )

    @property
    def result(self):
        return "float" if self.stored == "half" and self.operation == "Add" else self.stored

    @property
    def text(self):
        body = self._columns() if self.direction == "columns" else self._rows()
        lines = [
            f"R::RegTensor<{self.result}> acc, x, y;",
            f"R::MaskReg all = R::CreateMask<{self.result}, R::MaskPattern::ALL>();",
            *(["const uint16_t chunks = (cols + LANES - 1) / LANES;"] if self.own_chunk_count else []),
            *body,
        ]
        if self.old_spelling:
            lines = ["__VEC_SCOPE__", "{", *_indented(lines), "}"]
        text = "\n".join(
            [
                f"constexpr uint32_t LANES = 256 / sizeof({self.result});",
                self._helper(),
                "template <typename T>" if self.helper == "load" else "",
                f"{'__aicore__' if self.old_spelling else '__simd_vf__'} inline void Collapse(",
                f"    __ubuf__ {self._source}* src, __ubuf__ {self.result}* dst, uint16_t rows, uint32_t cols,",
                f"    uint32_t pitch, uint16_t{'' if self.own_chunk_count else ' chunks'})",
                "{",
                *_indented(lines),
                "}\n",
            ]
        )
        if self.old_spelling:
            text = text.replace("LoadAlign", "DataCopy").replace("StoreAlign", "DataCopy").replace("MulAddDst", "Mula")
        return text.replace("R::", "MicroAPI::" if self.old_spelling else "AscendC::Reg::")

    @property
    def _source(self):
        return "T" if self.helper == "load" else self.stored

    def _helper(self):
        register = f"R::RegTensor<{self.result}>&"
        if self.helper == "update":
            call = self._operation("into", "term", "mask")
            return f"__simd_callee__ inline void Take({register} into, {register} term, R::MaskReg& mask) {{ {call} }}"
        load = "R::LoadAlign(to, from);" if self.result == self.stored else _LOAD_AS_FLOAT
        head = f"__simd_callee__ inline void Fetch({register} to, __ubuf__ T* from, R::MaskReg& mask)"
        return f"template <typename T>\n{head}\n{{\n    {load}\n}}" if self.helper else ""

    def _operation(self, into, term, mask):
        mode = f"<{self.result}, R::MaskMergeMode::MERGING>" if self.direction == "rows" else ""
        sources = f"{term}, {into}" if self.swapped else f"{into}, {term}"
        if self.commit == "Move":
            return f"R::{self.operation}({term}, {sources}, {mask}); R::Move({into}, {term}, {mask});"
        if self.commit == "Select":
            return f"R::{self.operation}(y, {sources}, all); R::Select({into}, y, {into}, {mask});"
        return f"R::{self.operation}{mode}({into}, {sources}, {mask});"

    def _inner_loop(self, base, counter, stride, header, masks):
        mask = "all" if self.direction == "zeroed-terms" else "mask"
        before, address, after = [], f"src + {base} + {counter} * {stride}", []
        if self.addressing == "local":
            masks, address = [*masks, f"uint32_t at = {base} + {counter} * {stride};"], "src + at"
        elif self.addressing == "header":
            before, address, header = [f"uint32_t at = {base};"], "src + at", f"{header[:-1]}, at += {stride})"
        elif self.addressing == "running":
            before, address, after = [f"uint32_t at = {base};"], "src + at", [f"at += {stride};"]
        load = [f"Fetch(x, {address}, mask);" if self.helper == "load" else f"R::LoadAlign(x, {address});"]
        if self.addressing == "moving":
            before = [f"__ubuf__ {self.stored}* next = src + {base};"]
            load = [f"R::LoadAlign<{self.stored}, R::PostLiteral::POST_MODE_UPDATE>(x, next, {stride});"]
        elif self.addressing == "byte-register":
            bytes_apart = f"{stride} * sizeof({self.stored})"
            before = [f"__ubuf__ {self.stored}* first = src + {base};"]
            load = [f"auto at = R::CreateAddrReg<uint8_t>({counter}, {bytes_apart});", "R::LoadAlign(x, first, at);"]
        elif self.addressing == "register":
            levels = f"r, pitch, {counter}, {stride}" if self.swapped and counter == "c" else f"{counter}, {stride}"
            pointer = "src" if levels.startswith("r, pitch, ") else f"src + {base}"
            load = [f"R::AddrReg at = R::CreateAddrReg<{self.stored}>({levels});", f"R::LoadAlign(x, {pointer}, at);"]
        if self.direction == "zeroed-terms":
            load.append("R::Adds(x, x, 0, mask);")
        update = f"Take(acc, x, {mask});" if self.helper == "update" else self._operation("acc", "x", mask)
        if self.operation == "MulAddDst":
            update = "R::MulAddDst(acc, x, x, mask);"
        start = "R::LoadAlign(acc, dst + 8192);"
        if self.start != "loaded":
            start = f"R::Duplicate(acc, static_cast<{self.result}>({self.start}));"
        return [*before, start, f"{header} {{  // one term a pass", *_indented([*masks, *load, update, *after]), "}"]

    def _columns(self):
        loop = self._inner_loop("c * LANES", "r", "pitch", f"for (uint16_t r = {self.first_row}; r < rows; ++r)", [])
        each = [
            f"R::MaskReg mask = R::UpdateMask<{self.result}>(left);",
            *loop,
            "R::StoreAlign(dst + c * LANES, acc, mask);",
        ]
        return ["uint32_t left = cols;", "for (uint16_t c = 0; c < chunks; ++c) {", *_indented(each), "}"]

    def _rows(self):
        mask = f"R::MaskReg mask = R::UpdateMask<{self.result}>(left);"
        loop = self._inner_loop("r * pitch", "c", "LANES", "for (uint16_t c = 0; c < chunks; c++)", [mask])
        kind = {"Add": "SUM"}.get(self.operation, self.operation.upper())
        finish = [f"R::Reduce<R::ReduceType::{kind}>(y, acc, all);", "R::StoreAlign(dst + r * LANES, y, all);"]
        step = "r += 2" if self.skips_rows else "r++"
        return [
            f"for (uint16_t r = 0; r < rows; {step}) {{",
            *_indented(["uint32_t left = cols;", *loop, *finish]),
            "}",
        ]


def _indented(lines):
    return ["    " + line for line in lines]
