"""Finds the headers that host code includes: the project's own, or our stand-ins for the toolkit's."""

from __future__ import annotations

import os
import re
from pathlib import Path

from kernlint.analyzer.cpp.directives import Include
from kernlint.analyzer.cpp.includes import resolve_include
from kernlint.simulator.building.mirror import Mirror

_IN_PRELUDE = "kernlint/host_prelude.h"
_UTIL = r"(?:op_common/)?(?:op_host/)?(?:util/)"
_HELPER = r"(?:op_common/)?(?:op_host/)?"
_TOOLKIT = [
    (re.compile(pattern), stand_in)
    for pattern, stand_in in (
        (r"(?:.*/)?register/op_(?:def|def_registry|def_factory|config_registry)\.h", "register/op_def_registry.h"),
        (r"(?:.*/)?template_argument\.h", "ascendc/template_argument.h"),
        (r"(?:op_common/)?log/(?:log|error_code)\.h|base/err_msg\.h", "log/log.h"),
        (r"platform/platform_info\.h", "platform/platform_info.h"),
        (rf"{_UTIL}(math_util|platform_util|shape_util|const_util)\.h", r"op_common/\1.h"),
        (rf"{_HELPER}infershape_(?:broadcast|elewise)_util\.h", "op_common/shape_util.h"),
        (rf"{_HELPER}(infershape_reduce_util|tiling_base_util|tiling_base_class)\.h", r"op_common/\1.h"),
        (r"(?:.*/)?(?:platform_ascendc|platform_infos_def|soc_spec|securec|opbase_export)\.h", _IN_PRELUDE),
        (r"(?:external/)?(?:exe_graph|graph|runtime)/.*|register/(?:op_impl_\w+|tilingdata_base)\.h", _IN_PRELUDE),
    )
]


class HostMirror(Mirror):
    """The include paths beat the stand-ins, and those beat a namesake elsewhere in the project."""

    def _resolve(self, includer: Path, include: Include, only_asking: bool) -> str | None:
        if "." not in include.name:
            return None
        name = include.name.replace("\\", "/")
        for folder in (includer.parent, *self._include_paths) if include.quoted else self._include_paths:
            path = Path(os.path.normpath(folder / name))
            if self._project.exists(path):
                return self._name_for(path)
        for pattern, stand_in in _TOOLKIT:
            if match := pattern.fullmatch(name):
                return match.expand(stand_in)
        if header := resolve_include(self._project, includer, include):
            return self._name_for(header)
        return None if only_asking else self._optional(name)
