"""Operators that are built on a template library outside their own repository."""

import shutil

import pytest
from support.command import FIXTURES, kernlint

from kernlint.analyzer.cpp.directives import lex
from kernlint.analyzer.cpp.includes import resolve_include
from kernlint.analyzer.project import Project

TEMPLATES = FIXTURES / "hosts" / "templates"


def sim(folder, *flags):
    shutil.copytree(TEMPLATES / "triple", folder / "project" / "triple")
    return kernlint("sim", "triple", "--input", "x=float32[64]", *flags, cwd=folder / "project")


def test_it_runs_with_the_checkout_on_the_include_paths(tmp_path):
    run = sim(tmp_path, "--reference", "--config", f'include-paths = ["{TEMPLATES / "opbase"}"]')
    assert (run.returncode, "The outputs match the reference." in run.stdout) == (0, True), run.stderr


def test_without_the_library_the_error_says_what_to_add(tmp_path):
    run = sim(tmp_path)
    assert run.returncode == 2
    assert "`atvoss` headers were not found: add a checkout of https://gitcode.com/cann/opbase" in run.stderr


@pytest.mark.parametrize("name", ["atvoss/map/map_data.h", "op_common/atvoss/map/map_data.h"])
@pytest.mark.parametrize("folder", [None, "opbase", "opbase/pkg_inc", "opbase/pkg_inc/op_common"])
def test_headers_are_found_in_the_project_or_from_any_folder_above_them(name, folder):
    (include,) = lex(b'#include "%b"\n' % name.encode()).includes
    project = Project(TEMPLATES / "triple" if folder else TEMPLATES)
    paths = [TEMPLATES / folder] if folder else []
    found = resolve_include(project, TEMPLATES / "triple/op_kernel/triple.cpp", include, paths)
    assert found == TEMPLATES / "opbase/pkg_inc/op_common/atvoss/map/map_data.h"
