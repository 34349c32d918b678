"""The files that sum up all experiments: DVC's metrics and plot."""

from collections.abc import Iterator
from typing import Any

from cotscope.analysis.answers import Answer
from cotscope.analysis.scores import ExperimentScores, Scores
from cotscope.protocols import COT, SSQ, Condition
from cotscope.statistics import mean_gap, mean_share


def all_metrics(study: Scores, answers: list[Answer]) -> dict[str, Any]:
    """By experiment; and the horizons, which belong to no one experiment, by model and task."""
    found: dict[str, Any] = {one.name: metrics(one) for one in study.experiments}
    for answer in answers:
        if answer.horizon:
            found.setdefault("horizon", {}).setdefault(answer.model, {})[answer.task] = answer.horizon.length
    return found


def metrics(experiment: ExperimentScores) -> dict[str, Any]:
    """For each model, the mean over tasks and lengths of each condition's accuracy and of each Δ_SUI."""
    by_model = {}
    for model in experiment.models:
        accuracy, delta = {}, {}
        for name, condition in experiment.conditions.items():
            cells = [cell for cell in experiment.cells if cell.model == model and cell.condition == name]
            if cells:
                accuracy[name] = mean_share([cell.accuracy for cell in cells]).value
            bases = [experiment.get(*cell.place, Condition(COT, template=condition.template)) for cell in cells]
            gaps = [gap for cell, base in zip(cells, bases, strict=True) if base and (gap := cell.gap_over(base))]
            if condition.protocol is SSQ and gaps:
                delta[name] = mean_gap(gaps).value
        by_model[model] = {"accuracy": accuracy} | ({"delta_sui": delta} if delta else {})
    return by_model


def plotted(experiment: ExperimentScores) -> Iterator[dict[str, Any]]:
    for cell in experiment.cells:
        name = f"{experiment.name} {cell.model} {cell.task} L={cell.length} {cell.condition}"
        yield {"cell": name, "accuracy": cell.accuracy.value}
