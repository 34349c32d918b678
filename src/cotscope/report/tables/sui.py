"""Tables 1 and 2 of the state-interference paper, for whatever models, lengths and N were run."""

from typing import Any

from cotscope.analysis.scores import CellScores, ExperimentScores
from cotscope.core.statistics import Gap, mean_gap, mean_share
from cotscope.protocols import Condition
from cotscope.report import notes
from cotscope.report.quoted import TITLES, quoted
from cotscope.report.tables.table import Table, corrected, entry, fields, sample_size

Place = tuple[str, str]
AVERAGE = ("", "Average")


def tables(experiment: ExperimentScores) -> list[Table]:
    every = [(task, length) for task in experiment.tasks for length in experiment.lengths(task)]
    longest = [(task, length) for task in experiment.tasks for length in experiment.lengths(task)[-2:]]
    return [
        _comparison(experiment, "table1", "Table 1. Chain of thought against state quarantining", every, first=True),
        _comparison(experiment, "table2", "Table 2. Quarantining in more chunks, at the longest lengths", longest),
        _quoted(),
    ]


def _comparison(experiment: ExperimentScores, name: str, title: str, places: list[Place], first: bool = False) -> Table:
    labels: list[tuple[str, Condition]] = []
    values: list[dict[Place, Any]] = []
    cells_of: dict[int, dict[Place, CellScores]] = {}
    for model in experiment.models:
        for base, chunked in experiment.ladders():
            # ssq-1 is cot by another name.
            shown = ([one for one in chunked if one.chunks > 1] or chunked)[:1] if first else chunked
            bases = _cells(experiment, model, places, base)
            for condition in [base, *shown]:
                if not (cells := _cells(experiment, model, places, condition)):
                    continue
                cells_of[len(labels)] = cells
                accuracies = {place: cell.accuracy for place, cell in cells.items()}
                labels.append((model, condition))
                values.append({**accuracies, AVERAGE: mean_share(list(accuracies.values()))})
                gaps = {
                    place: gap for place in bases if place in cells and (gap := cells[place].gap_over(bases[place]))
                }
                if condition != base and gaps:
                    labels.append((model, condition))
                    values.append({**gaps, AVERAGE: mean_gap(list(gaps.values()))})
    sizes = {sample_size(cell) for cells in cells_of.values() for cell in cells.values()}
    each = f", {min(sizes)} a cell" if len(sizes) == 1 else ""
    caption = (
        f"Accuracy{each}. Δ_SUI is the accuracy in the row above it minus that of cot. Chance is always giving the "
        f"commonest answer. {notes.INTERVALS} {notes.GAPS} {notes.provenance(experiment)}"
    )
    columns = [("", "Model"), ("", "Method"), *((task, f"L = {length}") for task, length in places), AVERAGE]
    table = Table(name, title, caption, columns, stub=2)
    for index, ((model, condition), row) in enumerate(zip(labels, corrected(values), strict=True)):
        is_gap, cells = isinstance(row[AVERAGE], Gap), cells_of.get(index, {})
        entries = [entry(model if not index or labels[index - 1][0] != model else "")]
        entries.append(entry("Δ_SUI" if is_gap else str(condition)))
        for place in [*places, AVERAGE]:
            size = sample_size(cells[place]).split(", ") if len(sizes) > 1 and place in cells else []
            entries.append(entry(row.get(place), *size))
            task, length = ("average", None) if place == AVERAGE else place
            where: dict[str, Any] = {"model": model, "condition": str(condition), "task": task, "length": length}
            table.records.append(where | fields("gap" if is_gap else "accuracy", row.get(place)))
        table.rows.append(entries)
    chances = [next(c.facts.chance for c in experiment.cells if (c.task, c.length) == place) for place in places]
    table.rows.append([entry(""), entry("chance"), *map(entry, [*chances, sum(chances) / len(chances)])])
    return table


def _cells(
    experiment: ExperimentScores, model: str, places: list[Place], condition: Condition
) -> dict[Place, CellScores]:
    return {place: cell for place in places if (cell := experiment.get(model, *place, condition))}


def _quoted() -> Table:
    figures = quoted("sui")
    places = list(dict.fromkeys((task, length) for _, _, task, length in figures))
    methods = sorted(dict.fromkeys(key[:2] for key in figures), key=lambda method: method[0], reverse=True)
    columns = [("", "Model"), ("", "Method"), *((task, f"L = {length}") for task, length in places)]
    caption = f"Quoted from Tables 1 and 2 of {TITLES['sui']}; nothing here was measured. The paper gives no intervals."
    table = Table("quoted", "The paper's own accuracies (quoted)", caption, columns, stub=2)
    table.rows = [[*map(entry, method), *(entry(figures.get((*method, *at))) for at in places)] for method in methods]
    names = ("model", "condition", "task", "length", "quoted_accuracy")
    table.records = [dict(zip(names, (*key, value), strict=True)) for key, value in figures.items()]
    return table
