"""Finds the headers that host code includes: the project's own, or our stand-ins for the toolkit's."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from kernlint.analyzer.cpp.atvoss import atvoss_name
from kernlint.analyzer.cpp.directives import Include
from kernlint.analyzer.cpp.includes import resolve_include
from kernlint.simulator.building.mirror import Mirror

_IN_PRELUDE = "kernlint/host_prelude.h"
_WITHOUT_ATVOSS = "kernlint/without_atvoss.h"
_UTIL = r"(?:op_common/)?(?:op_host/)?(?:util/)"
_HELPER = r"(?:op_common/)?(?:op_host/)?"
_Aliases = tuple[tuple[str, str], ...]
_TEST_HELPERS: _Aliases = (
    (r"(?:.*/)?gtest/gtest\.h", "gtest/gtest.h"),
    (r"(?:.*/)?tiling_(?:case_executor|context_faker)\.h", "testing/executor.h"),
    (r"(?:.*/)?(?:kernel_run_context_\w+|tiling_parse_context_faker|any_value)\.h", "testing/fakers.h"),
    (r"(?:.*/)?(?:ut_op_util|ut_op_common|test_cube_util|array_ops)\.h", "testing/graph_helpers.h"),
    (r"(?:.*/)?infer_?\w+_(?:context_faker|case_executor)\.h", "testing/fakers.h"),
)
"""A repository has its own copies of these, which rest on the toolkit's internals."""
_INFERENCE: _Aliases = (
    (rf"{_HELPER}infershape_(?:broadcast|elewise)_util\.h", "op_common/shape_util.h"),
    (rf"{_HELPER}infershape_reduce_util\.h", "op_common/infershape_reduce_util.h"),
)
"""A library's `common` folder has namesakes of these, and its build finds the toolkit's first."""
_TOOLKIT: _Aliases = (
    (
        r"(?:.*/)?(?:tiling_api|\w+_tiling_intf)\.h|(?:lib|adv_api|tiling)/\w+/\w+_tiling(?:data)?\.h",
        "tiling/tiling_api.h",
    ),
    (r"kernel_tiling/kernel_tiling\.h|graph/operator_reg\.h|nlohmann/json\.hpp", r"\g<0>"),
    (rf"{_UTIL}(?:fp16|bfloat16)\.h", "op_common/half_floats.h"),
    (r"(?:base/registry/)?op_impl_space_registry_v2\.h", "testing/fakers.h"),
    (r"(?:.*/)?register/op_(?:def|def_registry|def_factory|config_registry)\.h", "register/op_def_registry.h"),
    (r"(?:.*/)?template_argument\.h", "ascendc/template_argument.h"),
    (r"(?:op_common/)?log/(?:log|error_code)\.h|base/err_msg\.h", "log/log.h"),
    (r"platform/platform_info\.h", "platform/platform_info.h"),
    (rf"{_UTIL}(math_util|platform_util|shape_util|const_util)\.h", r"op_common/\1.h"),
    (rf"{_HELPER}(tiling_base_util|tiling_base_class)\.h", r"op_common/\1.h"),
    (r"(?:.*/)?(?:platform_ascendc|platform_infos_def|soc_spec|securec|opbase_export)\.h", _IN_PRELUDE),
    (r"(?:external/)?(?:exe_graph|graph|runtime)/.*|register/(?:op_impl_\w+|tilingdata_base)\.h", _IN_PRELUDE),
)


class HostMirror(Mirror):
    """The include paths beat the stand-ins, and those beat a namesake elsewhere in the project."""

    def _resolve(self, includer: Path, include: Include, only_asking: bool) -> str | None:
        if "." not in include.name:
            return None
        name = include.name.replace("\\", "/")
        if stand_in := _alias(name, _TEST_HELPERS):
            return stand_in
        if atvoss_name(name):
            header = resolve_include(self._project, includer, include, self._include_paths)
            return self._name_for(header) if header else _WITHOUT_ATVOSS
        found = (
            self._first(name, [includer.parent] if include.quoted else [])
            or _alias(name, _INFERENCE)
            or self._first(name, self._include_paths)
            or _alias(name, _TOOLKIT)
        )
        if found:
            return found
        if header := resolve_include(self._project, includer, include):
            return self._name_for(header)
        return None if only_asking else self._optional(name)

    def _first(self, name: str, folders: Sequence[Path]) -> str | None:
        paths = (Path(os.path.normpath(folder / name)) for folder in folders)
        return next((self._name_for(path) for path in paths if self._project.exists(path)), None)


@cache
def _alias(name: str, aliases: _Aliases) -> str | None:
    matches = ((re.fullmatch(pattern, name), stand_in) for pattern, stand_in in aliases)
    return next((match.expand(stand_in) for match, stand_in in matches if match), None)
