"""The readers, on synthetic files: as the tools write them, as people save them, and broken."""

import csv
import io
import json
import random
import re
import shutil

import pytest
from support.profiles import FIXTURES, summary, write_json

from kernlint.analyzer.profile.discovery import read_profile
from kernlint.analyzer.profile.launch_table import MAX_SHAPES_PER_KERNEL, OTHER_SHAPES
from kernlint.analyzer.profile.model import LineTime, Metric, ProfiledPipe, ProfileError
from kernlint.analyzer.profile.numbers import parse_number
from kernlint.checks.profile.calls import diagnose_profile
from kernlint.checks.profile.comparison import compare
from kernlint.reports.profile.changes import change_lines
from kernlint.reports.profile.kernels import kernel_json, kernel_lines

LAUNCHES = "Op Name,Task Duration(us),aiv_vec_ratio\n"


def test_summary():
    [kernel] = read_profile(FIXTURES / "synthetic_summary.json").kernels
    assert (kernel.duration_us, kernel.cycles, kernel.cores) == (20, 33000, 2)
    assert kernel.vector_core[ProfiledPipe.SIMT] == 0
    assert kernel.overlaps == {ProfiledPipe.MTE2: 0, ProfiledPipe.MTE3: 0}
    assert kernel.metrics[Metric.BYTES_PER_LOAD] == pytest.approx(8192, abs=1)
    assert not {Metric.CALL_OVERHEAD, Metric.LANE_SUMS, Metric.STALL_RATIO} & kernel.metrics.keys()


def test_summary_takes_the_busier_vector_core_and_its_misnamed_pair(tmp_path):
    pipes = {"AIV0_SIMD": {"mean": 0.1}, "AIV1_SIMD": {"mean": 0.7}}
    tree = {
        "kernel_info": {"kernel_total_clocks": 900},
        "pipe_utilization": {"pipeline_util_summary": pipes},
        "pipeline_overlap": {"AIV0_SCALAR_vs_AIV0_VEC": 0.1, "AIV1_SCALAR_vs_AIV0_VEC": 0.6},
    }
    write_json(tmp_path / "report/results/kernel_0_softmax_reports/summary.json", tree)
    [kernel] = read_profile(tmp_path).kernels
    assert (kernel.name, kernel.duration_us, kernel.cycles) == ("softmax", None, 900)
    assert (kernel.vector_core[ProfiledPipe.VECTOR], kernel.overlaps[ProfiledPipe.SCALAR]) == (0.7, 0.6)


def test_our_simulators_launches_are_repeats_of_one_kernel(tmp_path):
    launches = [summary(name="k", clocks=clocks) for clocks in (1650, 99000, 3300)]
    [kernel] = read_profile(write_json(tmp_path / "run.json", {"launches": launches, "faults": []})).kernels
    assert (kernel.name, kernel.launches, kernel.duration_us) == ("k", 3, 2)


@pytest.mark.parametrize("name", ["", "Memory.csv"])
def test_msprof_op_from_its_folder_or_one_of_its_tables(name):
    [kernel] = read_profile(FIXTURES / "synthetic-msprof-op" / name).kernels
    assert (kernel.name, kernel.duration_us, kernel.cores, kernel.cube_core) == ("ScaleKernel", 52.5, 4, {})
    assert kernel.vector_core[ProfiledPipe.VECTOR] == pytest.approx(0.8)
    assert (kernel.metrics[Metric.IMBALANCE], kernel.metrics[Metric.BYTES_PER_LOAD]) == (51 / 48, 8192)


def test_memory_table_alone_gives_no_bound(tmp_path):
    shutil.copy(FIXTURES / "synthetic-msprof-op/Memory.csv", tmp_path)
    assert read_profile(tmp_path).kernels[0].vector_core == {}


@pytest.mark.parametrize("nested", [True, False])
def test_several_msprof_op_launches(tmp_path, nested):
    for launch, duration in enumerate(("90.0", "50.0", "52.0")):
        folder = tmp_path / f"OPPROF_1/device0/ScaleKernel/{launch if nested else 0}"
        folder.mkdir(parents=True, exist_ok=True)
        for table in (FIXTURES / "synthetic-msprof-op").iterdir():
            (folder / f"{table.stem}_20{launch}.csv").write_text(table.read_text().replace("52.500000", duration))
    [kernel] = read_profile(tmp_path).kernels
    assert (kernel.launches, kernel.duration_us, kernel.vector_core[ProfiledPipe.SCALAR]) == (3, 52, 0.1)


def test_simulator_tables_are_never_summed():
    [kernel] = read_profile(FIXTURES / "synthetic-msprof-simulator").kernels
    assert (kernel.duration_us, kernel.vector_core, kernel.metrics[Metric.SPILL_RATIO]) == (None, {}, 0.4)
    assert kernel.lines == [
        LineTime("/build/src/scale.asc", 58, 2.5),
        LineTime("/toolkit/tikcpp/tikcfw/impl/pipe.h", 40, 1.25),
        LineTime("/build/src/scale.asc", 19, 0.4),
    ]


def test_op_summary_takes_medians_and_reads_zeros_as_unknown():
    product, scale, host = read_profile(FIXTURES / "synthetic_op_summary.csv").kernels
    assert (scale.label, scale.duration_us, scale.vector_core[ProfiledPipe.MTE2]) == (
        "ScaleKernel [64,128]",
        12.25,
        0.75,
    )
    assert (product.cores, product.vector_core, product.cube_core[ProfiledPipe.CUBE]) == (None, {}, 0.9)
    assert (host.duration_us, host.vector_core, host.cube_core) == (5, {}, {})


def test_kernel_details_keeps_shapes_apart_and_hides_the_raw_copy(tmp_path):
    for folder, name, source in (
        ("ASCEND_PROFILER_OUTPUT", "kernel_details.csv", "synthetic_kernel_details.csv"),
        ("PROF_1/mindstudio_profiler_output", "op_summary_1.csv", "synthetic_op_summary.csv"),
    ):
        (tmp_path / folder).mkdir(parents=True)
        shutil.copy(FIXTURES / source, tmp_path / folder / name)
    kernels = read_profile(tmp_path).kernels
    assert [(kernel.shapes, kernel.duration_us, kernel.cores) for kernel in kernels] == [
        ("512,4096", 40.5, 40),
        ("1,8", 1.5, 1),
    ]


def test_inference_chips_keep_vector_figures_under_aic(tmp_path):
    (tmp_path / "a.csv").write_text("aic_time(us),aic_vec_ratio,aic_cube_ratio,aic_mte2_ratio\n4.0,0.8,0.0,0.3\n")
    assert read_profile(tmp_path).kernels[0].vector_core == {
        ProfiledPipe.VECTOR: 0.8,
        ProfiledPipe.CUBE: 0,
        ProfiledPipe.MTE2: 0.3,
    }


def test_names_that_are_not_utf8_stay_apart(tmp_path):
    (tmp_path / "a.csv").write_bytes(f"{LAUNCHES}\u52a0,2,0.5\n\u51cf,1,0.5\n".encode("gbk"))
    assert [kernel.name for kernel in read_profile(tmp_path).kernels] == [r"\xbc\xd3", r"\xbc\xf5"]


def test_endless_shapes_share_one_group(tmp_path):
    (tmp_path / "a.csv").write_text(
        "Op Name,Task Duration(us),Input Shapes\n" + "".join(f"k,1,{n}\n" for n in range(99))
    )
    kernels = read_profile(tmp_path / "a.csv").kernels
    assert (kernels[0].shapes, kernels[0].launches) == (OTHER_SHAPES, 99 - MAX_SHAPES_PER_KERNEL)


@pytest.mark.parametrize(
    "text",
    [
        "kernel,call,time_us\nk,1,2000\nk,0,9000\n",
        '[{"kernel": "k", "time_ms": 9}, {"kernel": "k", "time_ms": 2}]',
        '{"name": "k", "time_s": 0.009}\n{"name": "k", "time_s": 0.002}\n',
        '{"k": {"times_ms": [9, 2]}}',
    ],
)
def test_call_timings(tmp_path, text):
    (tmp_path / "calls").write_text(text)
    [kernel] = read_profile(tmp_path / "calls").kernels
    assert (kernel.name, kernel.durations_us) == ("k", pytest.approx([9000, 2000]))


def _written(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return text.getvalue()


def _decimal_commas(rows):
    return [[re.sub(r"^(\d+)\.(\d+\s*)$", r"\1,\2", cell) for cell in row] for row in rows]


SAVED_AS = {
    "bom": lambda rows: _written(rows).encode("utf-8-sig"),
    "crlf": lambda rows: _written(rows, lineterminator="\r\n").encode(),
    "cr": lambda rows: _written(rows, lineterminator="\r").encode(),
    "utf-16 with tabs": lambda rows: _written(rows, delimiter="\t").encode("utf-16"),
    "semicolons": lambda rows: _written(_decimal_commas(rows), delimiter=";").encode(),
    "quoted decimal commas": lambda rows: _written(_decimal_commas(rows)).encode(),
    "reordered": lambda rows: _written([row[::-1] for row in rows]).encode(),
    "re-cased": lambda rows: _written(
        [[f" {name.upper().replace('(', ' (')} " for name in rows[0]], *rows[1:]]
    ).encode(),
    "blank rows": lambda rows: _written([line for row in rows for line in ([], row, [""] * len(row))]).encode(),
    "gbk title": lambda rows: _written([["\u6027\u80fd\u6570\u636e", "time"], [], *rows]).encode("gbk"),
    "trailing commas and tabs": lambda rows: _written(rows, lineterminator="\t,,\n").encode(),
    "units and total": lambda rows: _written(
        [rows[0], ["", "us", *[""] * 20], *rows[1:], ["Total", *["99"] * (len(rows[0]) - 2), ""]]
    ).encode(),
    "repeated header": lambda rows: _written([*rows, rows[0]]).encode(),
}


def _report(path):
    return [kernel_json(diagnosis) for diagnosis in diagnose_profile(read_profile(path))]


@pytest.mark.parametrize("form", SAVED_AS)
def test_saved_forms_read_like_the_clean_file(tmp_path, form):
    copy = shutil.copytree(FIXTURES, tmp_path / "copy")
    for path in copy.rglob("*.csv"):
        path.write_bytes(SAVED_AS[form](list(csv.reader(path.read_text().splitlines()))))
    for original in FIXTURES.glob("synthetic*"):
        assert _report(copy / original.name) == _report(original)


@pytest.mark.parametrize(
    ("text", "mark", "value"),
    [
        ("1,234", ".", 1234),
        ("1,234", ",", 1.234),
        ("1.234", ",", 1234),
        ("1.234,5", None, 1234.5),
        ("1,234,567.5", None, 1234567.5),
        ("1\N{NO-BREAK SPACE}234,5", ",", 1234.5),
        ("0,125", None, 0.125),
        ("62.5 %", ".", 0.625),
        ("1,5E+03", ",", 1500),
        ("N/A", ".", None),
    ],
)
def test_numbers(text, mark, value):
    assert parse_number(text, mark) == value


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"PK\x03\x04", "save it as CSV"),
        (b"\x7fELF\0", "is binary"),
        (b"a,b\n1,2\n", "not a profile"),
        (LAUNCHES.encode(), "no rows"),
        (f"{LAUNCHES}k,fast,0.5\n".encode(), r"line 2: `Task Duration\(us\)` holds 'fast', which is not a number"),
        (f"{LAUNCHES}k,-1,0.5\n".encode(), "is negative"),
        (f"{LAUNCHES}k,inf,0.5\n".encode(), "too large"),
        (f'{LAUNCHES}k,"1,250",1\n'.encode(), "decimal or thousands"),
        (f"{LAUNCHES}k,1,5,0,5\n".encode(), "is a comma unquoted"),
        (f"{LAUNCHES}k,1.5,0.5\nk,1".encode(), "line 3: .* cut short"),
        (f"{LAUNCHES}k,1.5,70\n".encode(), "a ratio runs from 0 to 1"),
        (b"Op Name,Task Type\nk,AI_CORE\n", r"no `Task Duration\(us\)` or"),
        (b"kernel,time\nk,3\n", "no unit"),
        (b'{"kernel_info": {', "line 1: not valid JSON"),
        (b'{"kernel_info": []}', "`kernel_info` is not an object"),
        (b'{"kernel_info": {"ai_core_active": true}}', "`kernel_info.ai_core_active` holds True"),
        pytest.param(b"[" * 100_000, "nested too deeply", id="deep"),
    ],
)
def test_bad_input_names_the_file_and_the_cause(tmp_path, content, cause):
    (tmp_path / "bad.csv").write_bytes(content)
    with pytest.raises(ProfileError, match=rf"bad\.csv: .*{cause}"):
        read_profile(tmp_path / "bad.csv")


@pytest.mark.parametrize(
    "text",
    [
        'Op Name,Task Duration(us),Input Shapes\nk,181.140,"4096,512"',
        "Op Name;Task Duration(us)\nk;181.140",
        "Op Name;Task Duration(us)\nk;181,140",
    ],
)
def test_three_decimals_are_not_thousands(tmp_path, text):
    (tmp_path / "a.csv").write_text(text)
    assert read_profile(tmp_path / "a.csv").kernels[0].duration_us == 181.14


def test_one_bad_file_does_not_stop_the_folder(tmp_path):
    (tmp_path / "op_summary_1.csv").write_text(f"{LAUNCHES}k,1.5,0.5\n")
    (tmp_path / "op_summary_2.csv").write_text("")
    profile = read_profile(tmp_path)
    assert [kernel.name for kernel in profile.kernels] == ["k"]
    assert profile.problems == [f"{tmp_path / 'op_summary_2.csv'}: the file is empty"]


_TOKENS = [b"", b"0", b"-1", b"nan", b"1e999", b"1e-320", b"9" * 30, b"null", b"[]", b"{}", b'"', b",", b";", b"\n"]
_TOKENS += [b"\0", b"\xff", b"\xc2\xb2", b"true", b'"\\ud800"', b"N/A", b"1,5", b"1e18", b"1e-17"]


def mutated(data, rng):
    pieces = re.split(rb'([\w.]+|"[^"\n]*")', data)
    for _ in range(rng.randint(1, 4)):
        index = rng.randrange(len(pieces))
        pieces[index : index + rng.choice((1, 1, 1, 9))] = [rng.choice([*_TOKENS, rng.choice(pieces)])]
    return b"".join(pieces)


@pytest.mark.parametrize("sample", sorted(FIXTURES.rglob("*.[cj]s*")), ids=lambda path: path.name)
def test_fuzzed_files_give_a_report_or_a_message(tmp_path, sample, rounds=120):
    rng, path, read = random.Random(sample.name), tmp_path / sample.name, 0
    for _ in range(rounds):
        path.write_bytes(mutated(sample.read_bytes(), rng))
        try:
            profile = read_profile(path)
        except ProfileError as error:
            assert str(tmp_path) in str(error)
            continue
        read += 1
        for diagnosis in diagnose_profile(profile):
            json.dumps(kernel_json(diagnosis), allow_nan=False)
            assert all(line.plain.encode() for line in kernel_lines(diagnosis))
        assert list(change_lines(compare(profile, profile)))
    assert 0 < read < rounds
