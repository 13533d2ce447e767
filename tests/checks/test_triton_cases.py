"""Faulty kernels get their marked rule and no other; their twins, and code that only looks faulty, get nothing."""

from support.command import FIXTURES, findings, marks, reported


def test_a_default_run_reports_only_the_marks():
    folders = [FIXTURES / "cases/triton-faults", FIXTURES / "cases/triton-quiet"]
    twins = (FIXTURES / "launchers").glob("*.good.py")
    assert reported(findings("--no-cache", *folders, *twins)) == marks(folders[0]) | marks(folders[1])


def test_a_fault_in_a_shared_helper_is_reported_once(tmp_path):
    callers = "".join(
        f"""
@triton.jit
def {name}({name}_in, {name}_out, {name}_count, B: tl.constexpr):
    i = tl.program_id(0) * B + tl.arange(0, B)
    tl.store({name}_out + i, fetch({name}_in, i), mask=i < {name}_count)
"""
        for name in ("first", "second")
    )
    helper = "import triton\nimport triton.language as tl\n@triton.jit\ndef fetch(p, i):\n    return tl.load(p + i)\n"
    (tmp_path / "kernels.py").write_text(helper + callers)
    found = findings("--no-cache", tmp_path)
    assert [(each["code"], each["location"]["row"]) for each in found] == [("unmasked-tail", 5)]
