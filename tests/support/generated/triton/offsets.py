"""Rows that are fetched by an index times a stride, where the offset may have other uses."""

from support.generated.triton.program import TritonProgram, source, tensor

_USES = {
    "": "",
    "stored": "v = v + start % 7",
    "compared": "v = tl.where(start + lane < 40, v, -v)",
    "hashed": "v = v + (start * 1103515245 + 12345) % 13",
    "hashed and compared": "v = tl.where((start + lane) * 1664525 * 977 < 0, v, -v)",
    "random": "v = v + tl.rand(7, start + lane)",
    "as bits": "v = v + start.to(tl.float32, bitcast=True)",
    "carried": "for _ in range(2):\n    v += tl.load(table + start + lane)\n    start = row",
}


def generate(random, by_program):
    twist = random.choice(list(_USES)) if random.random() < 0.5 else ""
    narrow = random.choice(("int32", "int32", "int16", "uint8"))
    index = "row" if by_program else random.choice(("tl.load(ids + row)", f"tl.load(ids + row).to(tl.{narrow})"))
    scale = "pitch" if by_program or narrow == "int32" else "WIDTH"
    product = random.choice(["{} * {}", "{1} * {0}", *["({} * {}).to(tl.int64)"] * (not twist and not by_program)])
    body = [
        "row, lane = tl.program_id(0), tl.arange(0, WIDTH)",
        f"start = {product.format(index, scale)}",
        "v = tl.load(table + start + lane)",
        _USES[twist],
        "tl.store(out + row.to(tl.int64) * WIDTH + lane, v)",
    ]
    launcher = [
        "out = table.new_empty((ids.numel(), 32))",
        f"kernel[(ids.numel(),)](table, ids.to(torch.{narrow}), out, table.stride(0), WIDTH=32)",
        "return out",
    ]
    text = source("table, ids, out, pitch, WIDTH: tl.constexpr", body, "table, ids", launcher)
    small = (
        f"{tensor('table', 'float32', rows, 32)} {tensor('ids', 'int64', rows, values=f'0..{min(rows, 7)}')}"
        for rows in (1, 5, 40)
    )
    far = f"{tensor('table', 'float32', 4, 32)}@{3 << 28},1 {tensor('ids', 'int64', 4, values='0..4')}"
    return TritonProgram(text, (*small, far), twist)
