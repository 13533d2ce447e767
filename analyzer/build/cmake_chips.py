"""The chips that a CMake build compiles a file for."""

from itertools import chain
from pathlib import Path

from kernlint.analyzer.build.cmake import CMakeBuild
from kernlint.analyzer.build.cmake_targets import CMakeFolder
from kernlint.analyzer.build.cmake_values import UNKNOWN, items
from kernlint.analyzer.build.compilation import compilations, option_values, usage_of
from kernlint.analyzer.project import Project

_CHIP_OPTIONS = ("--npu-soc", "--cce-soc-version", "--npu-arch", "--cce-aicore-arch")
_CHIP_VARIABLES = (
    *("CMAKE_ASC_ARCHITECTURES", "ASCEND_COMPUTE_UNIT", "SOC_VERSION", "soc_version"),
    *("ASCEND_PRODUCT_TYPE", "NPU_ARCH"),
)


def chips_of(path: Path, build: CMakeBuild, project: Project) -> list[str]:
    everywhere = [_chips_in(usage_of(target, build).flags, target.folder) for target in build.targets.by_name.values()]
    if everywhere and everywhere[0] and all(chips == everywhere[0] for chips in everywhere):
        return everywhere[0]
    if not any(everywhere):
        folder = next((build.folders[parent] for parent in path.parents if parent in build.folders), None)
        return _chips_in(folder.flags, folder) if folder else []
    own = (_chips_in(each.usage.flags, each.folder) for each in compilations(path, build, project))
    return list(dict.fromkeys(chip for chips in own for chip in chips))


def _chips_in(flags: list[str], folder: CMakeFolder) -> list[str]:
    by_flag = ([value for value in option_values(flags, option) if value][-1:] for option in _CHIP_OPTIONS)
    by_variable = (items(folder.variables.get(name) or "") for name in _CHIP_VARIABLES)
    names = next(filter(None, chain(by_flag, by_variable)), [])
    return [] if UNKNOWN in "".join(names) else names
