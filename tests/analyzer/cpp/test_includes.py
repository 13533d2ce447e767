import pytest

from kernlint.analyzer.cpp.includes import MAX_INCLUDE_DEPTH, include_closure, includers
from kernlint.analyzer.project import Project
from kernlint.analyzer.source import SourceError


def tree(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return Project(root)


def included(root, files, include_paths=()):
    closure = include_closure(tree(root, files), root / next(iter(files)), include_paths)
    return [path.relative_to(root).as_posix() for path in closure[1:]]


def test_the_nearest_namesake_wins(tmp_path):
    files = {"norm/rms/k.h": '#include "util.h"', "norm/common/util.h": "", "pool/util.h": ""}
    assert included(tmp_path, files) == ["norm/common/util.h"]


def test_an_ambiguous_or_absent_header_is_left_out(tmp_path):
    assert included(tmp_path, {"a/k.h": '#include "util.h"\n#include "gone.h"', "b/util.h": "", "c/util.h": ""}) == []


def test_a_configured_path_settles_it(tmp_path):
    files = {"a/k.h": "#include <util.h>", "b/util.h": "", "c/util.h": ""}
    assert included(tmp_path, files, [tmp_path / "c"]) == ["c/util.h"]


def test_a_sibling_operator_is_found_without_its_kernel_folder(tmp_path):
    files = {"a/op_kernel/k.h": '#include "../b/base.h"', "b/op_kernel/base.h": "", "c/op_kernel/base.h": ""}
    assert included(tmp_path, files) == ["b/op_kernel/base.h"]


def test_includers_are_found_through_other_headers(tmp_path):
    project = tree(
        tmp_path, {"a.h": "", "b.h": '#include "a.h"', "c.cpp": '#include "b.h"', "d.cpp": '// #include "a.h"'}
    )
    assert [path.name for path in includers(project, tmp_path / "a.h")] == ["b.h", "c.cpp"]


def test_too_deep_a_chain_is_refused(tmp_path):
    with pytest.raises(SourceError, match="includes are nested deeper"):
        included(tmp_path, {f"{n}.h": f'#include "{n + 1}.h"' for n in range(MAX_INCLUDE_DEPTH + 5)})
