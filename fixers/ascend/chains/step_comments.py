"""Decides which instruction of a vector function gets the comments of each step."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile

from kernlint.analyzer.ascend.api import Trait
from kernlint.fixers.ascend.chains.comments import NUMBERS_A_STEP
from kernlint.fixers.ascend.chains.paths import Step
from kernlint.fixers.ascend.chains.schedule import Action, Stage

_ON_FILLING = re.compile(r"\bDuplicate\b|\bfill|\bzero|\bclear|\binit|填充|清零|置零|初始化", re.IGNORECASE)


def comments_of(steps: Sequence[Step], stages: Sequence[Stage]) -> dict[Step, list[str]]:
    """Those above a step that is left out, or that fills a register before the loop, go on to the next step.

    If that step has its own, they were about the fill alone. Those above a row of like calls go to the one that now
    comes first.
    """
    lines = (line for stage in stages for line in (*stage.before, *stage.loop))
    computed = [line.result for line in lines if line.action in (Action.COMPUTE, Action.ACCUMULATE)]
    in_place = [each.step for each in computed if not each.has(Trait.FILLS)]
    fills = {each.step for each in computed if each.has(Trait.FILLS)}
    found, waiting = dict[Step, list[str]](), list[str]()
    for index, step in enumerate(steps):
        later = steps[index + 1 :]
        if step in in_place:
            owner = min((each for each in (step, *_like_it(step, later)) if each in in_place), key=in_place.index)
            found[owner], waiting = [*found.get(owner, ()), *waiting, *step.comments], []
        elif not _is_only_on_a_fill(step, later):
            waiting += step.comments
        elif step in fills:
            found[step] = list(filter(None, step.comments))
    return found


def _is_only_on_a_fill(step: Step, later: Sequence[Step]) -> bool:
    """Whether a step's comments head nothing but fills. A numbered one may head several paragraphs."""
    headed = [step, *takewhile(lambda each: not any(each.comments), later)]
    text = " ".join(step.comments)
    is_wider = NUMBERS_A_STEP.search(text) and not _ON_FILLING.search(text)
    return all(each.op.has(Trait.FILLS) for each in headed) and not is_wider


def _like_it(step: Step, later: Sequence[Step]) -> Iterator[Step]:
    return takewhile(lambda each: not any(each.comments) and each.op.spelling == step.op.spelling, later)


def on_fills(steps: Sequence[Step]) -> Iterator[str]:
    """The comments that speak only of filling a tensor. They may go, since a register is filled elsewhere."""
    for index, step in enumerate(steps):
        yield from step.comments if _is_only_on_a_fill(step, steps[index + 1 :]) else ()
        yield from [step.remark] * step.op.has(Trait.FILLS)
