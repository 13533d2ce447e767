"""Names may decide which advice is shown. They decide no error, and no fixer's answer."""

import ast
from itertools import cycle

import pytest
from support.command import FIXTURES
from support.triton_kernels import IMPORTS

from kernlint.analyzer.languages import Language
from kernlint.analyzer.project import Project
from kernlint.fixers.registry import Refusal, fixer_for
from kernlint.linting.discovery import discover
from kernlint.linting.file import lint_file
from kernlint.settings.config import Configuration

FILES = sorted(path for path in FIXTURES.rglob("*.py") if b"triton" in path.read_bytes())
# Some traps import each other, by names that renaming one file would break.
FILES = [path for path in FILES if path.parent.name != "triton_traps"]
MISLEADING = ["even", "row_stride", "num_tokens", "counts", "padded", "block_table", "head_dim", "fits_int32", "vocab"]


def renamed(data, stems):
    """Every variable, parameter and function gets a new name, also where a keyword or a string refers to it."""
    tree = ast.parse(data)
    nodes = list(ast.walk(tree))
    parameters = {node.arg for node in nodes if isinstance(node, ast.arg)} - {"self"}
    functions = {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    variables = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    old = sorted(parameters | functions | variables)
    new = {name: f"{stem}_{number}" for number, (name, stem) in enumerate(zip(old, cycle(stems)))}
    places = []
    for node in nodes:
        if isinstance(node, ast.Name | ast.arg):
            places.append((node, node.id if isinstance(node, ast.Name) else node.arg, 0))
        elif isinstance(node, ast.FunctionDef):
            places.append((node, node.name, len("def ")))
        elif isinstance(node, ast.Constant) and node.value in parameters:
            places.append((node, node.value, len('"')))
        elif isinstance(node, ast.Call) and not isinstance(node.func, ast.Attribute):
            places += [(keyword, keyword.arg, 0) for keyword in node.keywords]
    lines = data.splitlines(keepends=True)
    for node, name, skip in sorted(places, key=lambda place: -place[0].col_offset):
        if name in new:
            line, start = lines[node.lineno - 1], node.col_offset + skip
            lines[node.lineno - 1] = line[:start] + new[name].encode() + line[start + len(name) :]
    return b"".join(lines)


def outcomes(path, data):
    """For each line and rule: the diagnostic, and whether a fixer offers a rewrite."""
    [job] = discover([path], Configuration(flags={"select": ["ALL"]}))
    linted = lint_file(job, Project(job.root).with_changes({path: data}))
    assert not any(diagnostic.is_failure for diagnostic in linted.diagnostics)
    found = {}
    for diagnostic, finding in linted.findings.items():
        try:
            is_offered = diagnostic.fixable and bool(fixer_for(finding.rule, Language.TRITON)(finding, linted.model))
        except Refusal:
            is_offered = False
        found.setdefault((diagnostic.location.start.line, diagnostic.rule), []).append((diagnostic, is_offered))
    return found


def errors(found):
    return sorted(place for place, each in found.items() for diagnostic, _ in each if diagnostic.severity == "error")


@pytest.mark.parametrize("path", FILES, ids=lambda path: str(path.relative_to(FIXTURES)))
def test_renaming_changes_no_error_and_lifts_no_refusal(path):
    data = path.read_bytes()
    before = outcomes(path, data)
    for stems in (["v"], MISLEADING, MISLEADING[::-1]):
        after = outcomes(path, renamed(data, stems))
        assert errors(after) == errors(before)
        for place, findings in after.items():
            for diagnostic, is_offered in findings:
                if place in before:
                    assert is_offered in [was_offered for _, was_offered in before[place]], place
                elif is_offered:
                    assert "assuming that" in diagnostic.message, "only a guess can have hidden it"


def only_finding(tmp_path, code, rule):
    path = tmp_path / "kernel.py"
    path.write_text(IMPORTS + code)
    found = [
        each for (_, name), findings in outcomes(path, path.read_bytes()).items() for each in findings if name == rule
    ]
    return found[0][0] if found else None


def test_a_guessed_element_type_gives_a_warning_and_a_seen_one_an_error(tmp_path):
    code = """
@triton.jit
def gather(cache, block_table, step):
    tl.store(cache + tl.load(block_table) * step, 0.0)

def launch(cache, table):
    gather[(1,)](cache, TABLE, cache.stride(0))
"""
    guessed, seen, wide = (
        only_finding(tmp_path, code.replace("TABLE", table), "int32-offset-overflow")
        for table in ("table", "table.int()", "table.long()")
    )
    assert guessed.severity == "warning"
    assert guessed.message.endswith(", assuming that `block_table` holds 32-bit integers")
    assert (seen.severity, wide) == ("error", None)
    assert "assuming" not in seen.message


@pytest.mark.parametrize(
    ("name", "body", "is_reported"), [("tiles", "(a + b - 1) // b", True), ("ceil_div", "a // b", False)]
)
def test_a_helper_rounds_up_if_its_body_does(tmp_path, name, body, is_reported):
    code = f"""
def {name}(a, b):
    return {body}

@triton.jit
def clear(x, n, B: tl.constexpr):
    tl.store(x + tl.program_id(0) * B + tl.arange(0, B), 0.0)

def launch(x):
    n = x.numel()
    clear[({name}(n, 64),)](x, n, B=64)
"""
    assert (only_finding(tmp_path, code, "unmasked-tail") is not None) == is_reported
