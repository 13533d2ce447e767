"""The text that the Triton fixers write. Nothing here runs Triton."""

import ast

import pytest
from support.command import FIXTURES
from support.triton_kernels import CONSTANT_COUNT, IMPORTS, LAUNCH_FILL, UNMASKED, write_tree

import kernlint

COPY = """
def copy(x, y, B: tl.constexpr):
    tl.store(y + tl.arange(0, B), tl.load(x + tl.arange(0, B)))

def launch(x, y):
    copy[(1,)](x, y, 64, is_sdnn=True)
"""


def rewritten(path, data, **options):
    write_tree(path, {"k.py": data})
    return kernlint.fix(path / "k.py", unsafe=True, verify=False, **options).contents[path / "k.py"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("@triton.jit()  # why", '@triton.jit(do_not_specialize=["x", "y"])  # why'),
        ("@triton.jit(debug=True,)", '@triton.jit(debug=True, do_not_specialize=["x", "y"],)'),
        ("@triton.jit(do_not_specialize=None)", '@triton.jit(do_not_specialize=["x", "y"])'),
        ("@triton.jit(do_not_specialize=('x',))", "@triton.jit(do_not_specialize=('x', 'y'))"),
        ("@triton.jit(do_not_specialize=())", '@triton.jit(do_not_specialize=("x", "y"))'),
        ("@triton.jit(do_not_specialize=[1])", '@triton.jit(do_not_specialize=[1, "x"])'),
        ('X = ["x"]\n@triton.jit(do_not_specialize=X)', 'X = ["x"]\n@triton.jit(do_not_specialize=[*X, "y"])'),
        (
            "@triton.jit(\n\tdebug=True  # a\n\t# b\n)",
            '@triton.jit(\n\tdebug=True,  # a\n\tdo_not_specialize=["x", "y"]\n\t# b\n)',
        ),
        (
            '@triton.jit(do_not_specialize=[\n    # a\n    "x",  # b\n])',
            '@triton.jit(do_not_specialize=[\n    # a\n    "x",  # b\n    "y",\n])',
        ),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"], ids=["lf", "crlf"])
def test_do_not_specialize_keeps_arguments_comments_and_layout(tmp_path, before, after, newline):
    def file(decorator):
        return (IMPORTS + decorator + COPY).replace("\n", newline).encode()

    assert rewritten(tmp_path, file(before)) == file(after)


@pytest.mark.parametrize(
    ("header", "encoding", "name"),
    [
        ("", "utf-8", "größe"),
        ("", "utf-8-sig", "长度"),
        ("# -*- coding: latin-1 -*-\n", "latin-1", "größe"),
        ("#!/usr/bin/env python\n# coding=gbk\n", "gbk", "长度"),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"], ids=["lf", "crlf", "cr"])
def test_encodings_and_line_ends_survive(tmp_path, header, encoding, name, newline):
    def file(kernel):
        text = f"{header}{IMPORTS}{kernel.replace('live', name)}\f\n# {name}"
        return text.replace("\n", newline).encode(encoding)

    expected = UNMASKED.replace("y + i)", "y + i, mask=live, other=0.0)")
    assert rewritten(tmp_path, file(UNMASKED)) == file(expected)


def test_a_count_on_ascend_leaves_constexpr_and_joins_do_not_specialize(tmp_path):
    text = IMPORTS + CONSTANT_COUNT + LAUNCH_FILL.replace("8,", "x.numel(),").replace("numel()", "shape[0]")
    result = rewritten(tmp_path, text, target="ascend910b").decode()
    assert '@triton.jit(do_not_specialize=["n"])\ndef fill(x, n, B: tl.constexpr):' in result


def test_dsa_fixes_are_unverified_and_so_need_the_unsafe_flag():
    path = FIXTURES / "cases/triton/masked-dsa-tail.bad.py"
    assert [(fix.applied, fix.status) for fix in kernlint.fix(path).fixes] == [(False, "unverified")]
    result = kernlint.fix(path, unsafe=True).contents[path]
    assert ast.dump(ast.parse(result)) == ast.dump(ast.parse(path.with_name("masked-dsa-tail.good.py").read_bytes()))


@pytest.mark.parametrize(
    ("rule", "reasons"),
    [
        ("varying-constexpr", ["could overflow 32 bits at run time"]),
        ("int32-program-offset", ["32 bits wide on one path and 64 on another"]),
        ("masked-dsa-tail", ["padding may be read"]),
    ],
)
def test_refusals_give_their_reason(rule, reasons):
    result = kernlint.fix(FIXTURES / f"rules/{rule}.py", select=[rule], unsafe=True, verify=False)
    refusals = [fix.refusal for fix in result.fixes if not fix.applied]
    assert len(refusals) == len(reasons)
    assert all(reason in refusal for reason, refusal in zip(reasons, refusals, strict=True))


def test_a_mask_is_not_guessed_between_two_limits(tmp_path):
    kernel = UNMASKED.replace("n, B", "n, m, B").replace("y + i), mask=live", "y + i), mask=i < m")
    write_tree(tmp_path, {"k.py": IMPORTS + kernel})
    [fix] = kernlint.fix(tmp_path, unsafe=True).fixes
    assert "does not show which size" in fix.refusal


def test_the_spare_lanes_of_a_divisor_are_one(tmp_path):
    kernel = UNMASKED.replace(") + tl.load", ") // tl.load")
    assert b"// tl.load(y + i, mask=live, other=1.0)" in rewritten(tmp_path, IMPORTS + kernel)
