"""An operator's `ttk_kernel_*.csv` tables."""

import pytest

from kernlint.analyzer.project import Project
from kernlint.analyzer.source import SourceError
from kernlint.launches.case_tables import table_cases
from kernlint.launches.dtypes import dtype_named
from kernlint.launches.hosts import Definition, Port, Presence
from kernlint.launches.notation import flags

PORTS = tuple(Port(name, Presence.REQUIRED, (dtype_named("int8"),), ("ND",)) for name in ("x", "axes"))
DEFINITION = Definition("Op", PORTS, (), ())
HEADER = "testcase_name,input_shapes,input_dtypes,input_data_ranges,attributes\n"
ROW = """one,"((3, 4), (2,))","('int8',)","((-1e30, 5),)","{'axes': [0, 1]}"\n"""


def read(text, folder):
    (folder / "table.csv").write_bytes(text.encode())
    cases, unread = table_cases(folder / "table.csv", Project(folder), DEFINITION)
    return [flags(case, DEFINITION) for case in cases], unread


@pytest.mark.parametrize("text", [HEADER + ROW, f"\ufeff{HEADER}  \n{ROW}".replace("\n", "\r\n")])
def test_ranges_are_cut_to_the_type_and_constants_come_from_the_attributes(text, tmp_path):
    assert read(text, tmp_path) == (["--input 'x=int8[3,4]:-128..6' --input 'axes=int8[2]:0,1'"], 0)


def test_a_bad_row_is_counted_and_spoils_no_other(tmp_path):
    cases, unread = read(HEADER + ROW.replace("(3, 4)", "(-1, 4)") + "torn,((\n" + ROW, tmp_path)
    assert (len(cases), unread) == (1, 2)


def test_another_layout_is_named(tmp_path):
    with pytest.raises(SourceError, match="no column `testcase_name`"):
        read(HEADER.replace(",", ";") + ROW, tmp_path)
