"""Builds the Ascend model of a few lines of source."""

from kernlint.analyzer.ascend import analyze
from kernlint.analyzer.edits import apply_edits
from kernlint.analyzer.languages import Language
from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.checks.registry import all_rules
from kernlint.fixers.registry import fixer_for


def unit_of(folder, text, others=None, name="kernel.cpp", options=None):
    for file_name, content in {name: text, **(others or {})}.items():
        path = folder / file_name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    project = Project(folder)
    return analyze(project.source(folder / name), project, options or Options())


def fixed(rule, folder, text, **how):
    """The text after the first rewrite for a rule's first finding, and that rewrite."""
    unit = unit_of(folder, text, **how)
    finding = next(iter(all_rules()[rule].check(unit)))
    candidate = fixer_for(rule, Language.ASCEND)(finding, unit)[0]
    result = apply_edits(candidate.edits)[unit.source.path].decode()
    return result, candidate


def trace(folder, body, before="", others=None):
    """The kernel whose entry point has this body."""
    entry = f"__global__ __aicore__ void Entry(GM_ADDR x, uint32_t n, uint32_t m) {{\n{body}\n}}"
    return unit_of(folder, f"{before}\ntemplate <class T> void Probe(const T&); {entry}", others).kernels[0]


def probes(kernel):
    """The argument of each `Probe(…)` call, which is declared to leave it as it is."""
    return [op.args[0] for op in kernel.ops() if op.name == "Probe"]
