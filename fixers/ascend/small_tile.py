"""Larger tiles."""

from __future__ import annotations

from typing import TYPE_CHECKING

from kernlint.fixers.registry import Candidate, fixer

if TYPE_CHECKING:
    from kernlint.analyzer.ascend.tuning.waste import Waste
    from kernlint.analyzer.ascend.unit import TracedUnit
    from kernlint.analyzer.findings import Finding

_LARGEST_TILE = 64 * 1024


@fixer("small-tile")
def fix(finding: Finding[Waste], unit: TracedUnit) -> list[Candidate]:
    """By powers of two, which keep a tile as aligned as it was."""
    from kernlint.analyzer.ascend.tuning.knobs import supposing
    from kernlint.analyzer.ascend.tuning.tiled import tiled_kernels
    from kernlint.analyzer.ascend.tuning.waste import has_small_tiles
    from kernlint.fixers.ascend.tuning.other_users import without_other_users
    from kernlint.fixers.ascend.tuning.settings import Setting, candidates, set_to

    tiled, launches, settings = finding.subject.tiled, tiled_kernels(unit), []
    for knob in finding.subject.knobs:
        edited = without_other_users(knob, unit, launches)
        for power in range(1, 12):
            number, rest = divmod(knob.number, 1 << power) if knob.divides else (knob.number << power, 0)
            cases = supposing(tiled, {knob: number}) if number and not rest else tiled.cases
            size = max(map(tiled.tile_bytes, cases))
            if size <= _LARGEST_TILE and not has_small_tiles(tiled, cases):
                title = f"change {edited.label} to {number}, for tiles of {size:,} bytes"
                settings.append(Setting(unit, launches, title, set_to(edited, number), [edited]))
    return candidates(settings, has_small_tiles, tiled.tiles[-1].span)
