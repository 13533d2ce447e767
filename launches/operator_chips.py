"""Which chips to run an operator for."""

from __future__ import annotations

from pathlib import Path

from kernlint.analyzer.build.chips import infer_target, registered_chips
from kernlint.analyzer.project import Project
from kernlint.analyzer.source import SourceError
from kernlint.analyzer.targets import ASCEND910B, CHIPS, Target, chip_named, declared_target
from kernlint.launches.model import LaunchError
from kernlint.launches.operators import Operator


def operator_chips(
    operator: Operator, file: Path | None, project: Project, chosen: Target | None
) -> tuple[list[Target], list[str]]:
    """The chips to try, in order, and what a report must say of the choice. Raises `LaunchError`."""
    is_kernel = file is not None and file.is_relative_to(operator.folder / "op_kernel")
    kernel = file if is_kernel else next(iter(operator.entry_files(project, ASCEND910B)), None)
    try:
        source = project.source(kernel) if kernel else None
        chosen = (source and declared_target(source)) or chosen
    except SourceError as error:
        raise LaunchError(f"{kernel}: {error}") from None
    names = registered_chips(kernel or operator.folder / "op_kernel" / "none", project)
    declared = list(dict.fromkeys(filter(None, map(chip_named, names))))
    if chosen:
        is_foreign = names and chosen not in declared
        return [chosen], [f"the operator declares {', '.join(names)}, not {chosen.name}"] if is_foreign else []
    inferred = infer_target(source, project) if source else None
    if not declared:
        chip = inferred or ASCEND910B
        problem = f"declares only {', '.join(names)}, which is not simulated" if names else "declares no chip"
        return [chip], [f"the operator {problem}, so it runs for {chip.name}; see --target"]
    # Most users have a 910B. One chip for each model is enough.
    by_model: dict[Target, Target] = {}
    for chip in (inferred or ASCEND910B, ASCEND910B, *CHIPS):
        if chip in declared:
            by_model.setdefault(chip.model, chip)
    return list(by_model.values()), []
