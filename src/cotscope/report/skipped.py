"""Skipped items are counted apart in every table's CSV file, as the captions count them for the reader."""

from typing import Any

from cotscope.analysis.scores import ExperimentScores
from cotscope.probes.questions import PROBE

Row = dict[str, Any]
_LABELS = ("model", "task", "length", "condition")


def skipped_items(experiment: ExperimentScores) -> list[Row]:
    """The rows of skipped.csv."""
    return [
        {name: getattr(cell, name) for name in _LABELS} | {"item_id": item}
        for cell in experiment.with_skips
        for item in cell.skipped
    ]


def empty_cells(experiment: ExperimentScores) -> list[Row]:
    """Rows of cells.csv for the cells that have nothing but skipped items."""
    labels = [
        {name: getattr(cell, name) for name in _LABELS} for cell in experiment.with_skips if cell.condition != PROBE
    ]
    return [row | {"n": 0} for row in labels if not experiment.get(*row.values())]


def with_counts(experiment: ExperimentScores, records: list[Row]) -> list[Row]:
    """A measured row gets the skipped items of the cells that it rests on."""

    def skipped(row: Row) -> int:
        wanted = {name: {row[name]} for name in _LABELS if row.get(name) not in (None, "average")}
        if "view" in row:
            wanted["condition"] = {PROBE}
        elif row.keys() & {"gap", "delta_sui", "slope"}:
            # A difference also rests on the other side.
            wanted["condition"] = {row["condition"], row["against"]} if "against" in row else set()
        return sum(
            len(cell.skipped)
            for cell in experiment.with_skips
            if all(getattr(cell, name) in values for name, values in wanted.items() if values)
            and row.get("level") in (None, experiment.level(cell.task))
        )

    measured = {cell.model for cell in experiment.with_skips} | experiment.models.keys()
    return [
        row | {"skipped": skipped(row)} if experiment.with_skips and row.get("model") in measured else row
        for row in records
    ]
