"""Launches taken from an operator's kernel unit tests, one for each test case.

An operator is a folder with `op_kernel/` and `tests/ut/op_kernel/`. Its build script gives the chip and the defines.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from kernlint.analyzer.cpp.includes import direct_includes, include_closure, includers, tokenized
from kernlint.analyzer.cpp.skimming import integer_value
from kernlint.analyzer.cpp.tokens import Tokens
from kernlint.analyzer.options import Options
from kernlint.analyzer.project import Project
from kernlint.analyzer.targets import ASCEND950, Target
from kernlint.launches.model import Launch, Origin
from kernlint.launches.operators import TESTS, Operator

_MAX_BORROWED_OPERATORS = 3
_NEW_CHIP = re.compile(r"arch35|_apt\b|regbase|_950")
_TEST_DEFINES = {"__CCE_KT_TEST__": "1", "KERNELUT": "1"}


def unit_test_launches(path: Path, project: Project, options: Options) -> list[Launch]:
    """The test cases that compile `path`: its own operator's, or else those of a few operators that include it."""
    own = Operator.around(path)
    if own is None:
        return []
    launches = list(_operator_launches(own, path, project, options))
    if launches or path.suffix == ".cpp":
        return launches
    users = dict.fromkeys(Operator.around(user) for user in includers(project, path, options.include_paths))
    borrowed = [list(_operator_launches(user, path, project, options)) for user in _tested(users, own)]
    return [launch for launches in borrowed for launch in launches]


def _tested(users: dict[Operator | None, None], own: Operator) -> list[Operator]:
    return [user for user in users if user and user != own and user.tests()][:_MAX_BORROWED_OPERATORS]


def _operator_launches(operator: Operator, path: Path, project: Project, options: Options) -> Iterator[Launch]:
    for test in operator.tests():
        cases = _cases(tokenized(project, test))
        if not cases:
            continue
        search = (*operator.include_paths(project), *options.include_paths)
        included = direct_includes(project, test, search)
        own_kernels = [file for file in included if file.suffix == ".cpp" and TESTS.as_posix() not in file.as_posix()]
        names = " ".join(_relative(file, operator) for file in (test, *own_kernels))
        build = operator.build(project, prefer_950=bool(_NEW_CHIP.search(names)))
        kernels = [] if own_kernels else operator.entry_files(project, build.target)
        tiling = operator.tiling_header(project)
        tops = (test, *kernels, *filter(None, [tiling]))
        closure = list(dict.fromkeys(file for top in tops for file in include_closure(project, top, search)))
        if path not in closure:
            continue
        preamble = [_include(tiling) if tiling else "", operator.tiling_structs(project, closure)]
        text = _program(preamble, [*kernels, test, *_helper_sources(project, closure)], cases)
        defines = {**_TEST_DEFINES, **operator.default_types(project, closure), **build.defines}
        # Such a test has chosen its inputs, even if they are zeros.
        checks_values = _checks_values(tokenized(project, test))
        for case in cases:
            yield Launch(
                case,
                Origin.UNIT_TEST,
                source=test.with_name(f"{test.stem}_main.cpp"),
                text=text,
                args=(case,),
                defines={"UT_SOC_VERSION": _soc_version(build.target), **defines},
                include_paths=search,
                data_files=operator.data_folders(project, test),
                target=build.target,
                fill_unset_inputs=not checks_values,
            )


def _cases(tokens: Tokens) -> dict[str, int | None]:
    """Each case's name, and the tiling key that it mentions: some never pass theirs to `ICPU_SET_TILING_KEY`."""
    cases: dict[str, int | None] = {}
    name = ""
    for index in tokens.find("TEST", "TEST_F", "TEST_P", "tilingKey"):
        if tokens[index] == "tilingKey":
            if name and cases[name] is None and tokens[index + 1] == "=":
                cases[name] = integer_value(tokens[index + 2])
        elif tokens.starts_line(index) and [len(each) for each in tokens.items(index + 1)] == [1, 1]:
            name = f"{tokens[index + 2]}.{tokens[index + 4]}"
            cases[name] = None
    return cases


def _checks_values(tokens: Tokens) -> bool:
    compares_elements = (tokens[index + 3] == "[" for index in tokens.find("EXPECT_FLOAT_EQ", "ASSERT_FLOAT_EQ"))
    return bool(tokens.find("EXPECT_NEAR", "ASSERT_NEAR")) or any(compares_elements)


def _relative(file: Path, operator: Operator) -> str:
    return file.relative_to(operator.folder).as_posix() if file.is_relative_to(operator.folder) else file.name


def _soc_version(target: Target) -> str:
    return '"Ascend950pr_9599"' if target is ASCEND950 else '"Ascend910B1"'


def _helper_sources(project: Project, closure: list[Path]) -> list[Path]:
    """The source files beside the test helpers' headers, which the operator library links into every test."""
    beside = (file.with_suffix(".cpp") for file in closure if file.suffix == ".h" and file.parent.match(str(TESTS)))
    return [source for source in beside if source not in closure and project.exists(source)]


def _include(file: Path) -> str:
    return f'#include "{file.as_posix()}"'


def _program(preamble: list[str], sources: list[Path], cases: dict[str, int | None]) -> str:
    lines = ['#include "gtest/gtest.h"', '#include "tikicpulib.h"', *preamble, *map(_include, sources)]
    lines.append("int main(int argc, char** argv) {")
    lines += (
        f'if (argc == 2 && !strcmp(argv[1], "{case}")) kl::tilingKey = {key};'
        for case, key in cases.items()
        if key is not None
    )
    lines.append("return kl::unit_test::run(argc, argv); }")
    return "\n".join(lines) + "\n"
