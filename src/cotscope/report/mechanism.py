"""A faultless trace whose steps carry their probed chance of error, and where attention went at each."""

from collections.abc import Iterator, Sequence
from math import ceil, isnan
from typing import NamedTuple

import pandas as pd

from cotscope.analysis.answers import Answer
from cotscope.analysis.probes import Probes
from cotscope.analysis.scores import Scores
from cotscope.measurements import SHARES
from cotscope.report.words.conditions import template_in_words
from cotscope.scores import ProbedTrace

_COLUMNS = {
    "misread": ("full", "read"),
    "wrong update": ("full", "update"),
    "wrong, if numbered": ("numbered", "step"),
}
_STRETCHES = 5


class ShadedStep(NamedTuple):
    """A chance is None where nothing was probed. `attention` has the figures of `SHARES`, or none."""

    text: str
    wrong: float | None
    chances: list[float | None]
    attention: list[float]


class Mechanism(NamedTuple):
    """One faultless trace with what the probes show at each step."""

    trace: ProbedTrace
    sampled: bool
    columns: list[str]
    steps: list[ShadedStep]
    probes: Probes
    remark: str = ""
    """How it bears on the answer."""

    @property
    def anchor(self) -> str:
        return f"steps-{self.trace.experiment}-{self.trace.model}-{self.trace.task}-{self.trace.length}"


def mechanisms(scores: Scores, answers: Sequence[Answer]) -> list[Mechanism]:
    """In the order of the answers, and for each first the setting that its cause was measured in."""
    found, ordered = list(_mechanisms(scores)), []
    for answer in answers:
        own = [one for one in found if (one.trace.model, one.trace.task) == (answer.model, answer.task)]
        settings = {(cause.template, cause.layout) for cause in answer.causes if not cause.controls}
        resting = [one for one in own if (one.probes.template, one.probes.layout) in settings]
        ordered += [one._replace(remark="The answer's cause was measured in this setting.") for one in resting]
        ordered += [one._replace(remark=_beside(one, resting)) for one in own if not any(one is its for its in resting)]
    return ordered


def _beside(other: Mechanism, resting: list[Mechanism]) -> str:
    if not resting:
        return ""
    if other.probes.layout == "numbered" != resting[0].probes.layout:
        return (
            "Here the elements are numbered, unlike in the setting that the answer is about. So this shows the errors "
            "that are left once the model can find its place."
        )
    return f"The answer's cause was measured in another setting, with {template_in_words(resting[0].probes.template)}."


def _mechanisms(scores: Scores) -> Iterator[Mechanism]:
    by_cell = {(one.model, part.name, one.task, one.length): one for part in scores.experiments for one in part.probes}
    shown = set()
    for trace in scores.about.probed:
        place = trace.model, trace.experiment, trace.task, trace.length
        probes = by_cell.get(place)
        if not probes or "full" not in probes.views:
            continue
        # Two experiments may probe the very same trace.
        setting = *probes.setting, trace.item_id
        if setting in shown:
            continue
        shown.add(setting)
        columns = {name: _chances(probes, trace, *part) for name, part in _COLUMNS.items() if part[0] in probes.views}
        rows = scores.attention[scores.attention[["model", "experiment", "task", "length"]].eq(list(place)).all(axis=1)]
        shares = rows.groupby("position")[list(SHARES)].mean()
        steps = [
            ShadedStep(
                text,
                wrong,
                [column[index] for column in columns.values()],
                shares.loc[index + 1].tolist() if index + 1 in shares.index else [],
            )
            for index, (text, wrong) in enumerate(
                zip(trace.lines, _chances(probes, trace, "full", "step"), strict=True)
            )
        ]
        yield Mechanism(trace, probes.sampled, list(columns), steps, probes)


def _chances(probes: Probes, trace: ProbedTrace, view: str, part: str) -> list[float | None]:
    """From the weights, this item's own. A sampled step is only right or wrong, so those are pooled over a stretch."""
    rows, positions = probes.of(view).reset_index(), pd.RangeIndex(1, len(trace.lines) + 1)
    size = ceil(len(positions) / _STRETCHES) if probes.sampled else 1
    rows = rows if probes.sampled else rows[rows["item_id"] == trace.item_id]
    means = rows.groupby((rows["position"] - 1) // size)[f"{part}_error"].mean().reindex((positions - 1) // size)
    return [None if isnan(mean) else mean for mean in means]
