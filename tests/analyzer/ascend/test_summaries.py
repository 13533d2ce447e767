"""A call that is answered from a summary leaves the trace that running it would have left."""

import pytest
from support.ascend import probes, unit_of
from support.command import FIXTURES
from support.trace_forms import spelled_out

from kernlint.analyzer.ascend import analyze
from kernlint.analyzer.ascend.tracing import summaries
from kernlint.analyzer.ascend.tracing.calls import Tracer
from kernlint.analyzer.ascend.tracing.summaries import SummarisingTracer
from kernlint.analyzer.languages import CPP_SUFFIXES
from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.linting.discovery import job_for
from kernlint.linting.workspace import Workspace
from kernlint.settings.config import Configuration

KERNELS = sorted(path for path in FIXTURES.rglob("*") if path.suffix in CPP_SUFFIXES)
CLASS = """
template <class T> void Probe(const T&);
struct Held { int v; };
void Unseen(Held& held);
int counter;
const uint32_t LANES = Vendor::Lanes();
struct K {
    __aicore__ void F(LocalTensor<float> a, LocalTensor<float> b, int p, int q) { %s }
    __aicore__ void Run(int n, int m) {
        LocalTensor<float> s = first.Get<float>(), t = second.Get<float>();
        %s
    }
    TBuf<TPosition::VECCALC> first, second;
    TQue<TPosition::VECIN, 1> queue;
    GlobalTensor<float> gm;
    DataCopyParams shape;
    Held held;
    int size, sizes[4];
};
"""
TWICE = "F(s, t, n, m); F(t, s, m, n);"
CASES = {  # The body of `F`, its callers, and how often it is run.
    "values and memory": ("Add(a[p], b, b[q], p * q); Probe(p < q);", TWICE, 1),
    "either of two tensors": ("Abs(p ? a : b, b, q);", TWICE, 1),
    "a tensor from a queue": ("auto x = queue.AllocTensor<float>(); DataCopy(x, gm[p], q); queue.EnQue(x);", TWICE, 1),
    "registers": ("__VEC_SCOPE__ { RegTensor<float> r; MaskReg k = UpdateMask<float>(p); Abs(r, r, k); }", TWICE, 1),
    "jumps": ("for (int i = 0; i < p; i++) { if (i == q) break; if (q) return; Abs(a, b, i); }", TWICE, 1),
    "deeper in loops": (
        "int k = q; for (int i = 0; i < p; i++) { Abs(a[k], b, b.GetValue(i)); k += 8; } Probe(k);",
        "F(s[n], t, n, m); for (int j = 0; j < n; j++) for (int l = 0; l < m; l++) F(s[j], t, l, m);",
        1,
    ),
    "out of a loop": (
        "for (int i = 0; i < p; i++) Abs(a[i], b, b.GetValue(q));",
        "for (int j = 0; j < n; j++) F(s[j], t, j, m); F(s[n], t, n, m);",
        1,
    ),
    "another constant": ("if (p > 1) Abs(a, b, q);", "F(s, t, 1, m); F(s, t, 2, m); F(s, t, 1, n);", 2),
    "a member that changed": ("Abs(a, b, size);", "size = n; F(s, t, n, m); size = m; F(s, t, n, m);", 1),
    "a member that became constant": ("if (held.v) Abs(a, b, p);", "F(s, t, n, m); held.v = 0; F(s, t, n, m);", 2),
    "a global that changed": ("Abs(a, b, counter);", "counter = 1; F(s, t, n, m); counter = 2; F(s, t, n, m);", 2),
    "an unknown constant": ("Abs(a, b, LANES); Probe(LANES);", TWICE + TWICE, 2),
    "a structure that is copied": (
        "DataCopyParams own = shape; DataCopy(a, gm, own);",
        "shape.blockLen = 1; F(s, t, n, m); shape.blockLen = 2; F(s, t, n, m);",
        2,
    ),
    "one argument twice": ("Add(a, b, b, p - q);", "F(s, s, n, n); F(s, t, n, m);", 2),
    "an argument that it also fetches": ("Abs(a, first.Get<float>(), p);", TWICE, 2),
    "an array that lost its elements": ("Probe(sizes[0]);", f"sizes[0] = 1; F(s, t, n, m); sizes[n] = 2; {TWICE}", 2),
    "an assignment": ("size += p; Abs(a, b, size);", TWICE, 2),
    "code that is not followed": ("Unseen(held);", "F(s, t, n, m); held.v = 1; F(s, t, n, m); Probe(held.v);", 2),
}


@pytest.fixture(autouse=True)
def _summarise_short_calls_too(monkeypatch):
    monkeypatch.setattr(summaries, "_SHORTEST", 0)


def both_ways(unit):
    whole = spelled_out(unit.kernels)
    unit.release()
    unit.use_summaries()
    return whole, spelled_out(unit.kernels)


@pytest.mark.parametrize(("body", "callers", "runs"), CASES.values(), ids=CASES)
def test_a_function_is_run_again_only_if_it_may_go_otherwise(tmp_path, monkeypatch, body, callers, runs):
    names, follow = [], Tracer.follow

    def counted(tracer, call, *rest):
        names.extend([call.function.name] if isinstance(tracer, SummarisingTracer) else [])
        return follow(tracer, call, *rest)

    monkeypatch.setattr(Tracer, "follow", counted)
    whole, summarised = both_ways(unit_of(tmp_path, CLASS % (body, callers)))
    assert summarised == whole
    assert names.count("F") == runs


def test_a_loop_carries_a_member_that_only_a_summarised_call_reads(tmp_path):
    callers = "size = n; F(s, t, n, m); for (int i = 0; i < n; i++) { F(s, t, n, m); int& alias = size; alias = i; }"
    unit = unit_of(tmp_path, CLASS % ("Probe(size);", callers))
    unit.use_summaries()
    (kernel,) = unit.kernels
    assert kernel.loops[0].changes(probes(kernel)[1])


def test_every_fixture_has_the_same_traces():
    for path in KERNELS:
        project = Project(path.parent)
        if unit := analyze(project.source(path), project, Options()):
            whole, summarised = both_ways(unit)
            assert summarised == whole, path


def test_what_fixers_are_given_is_never_summarised():
    linted, _ = Workspace().lint(job_for(FIXTURES / "cases/fixes/scale.asc", Configuration()))
    assert type(linted.model.tracer) is Tracer
