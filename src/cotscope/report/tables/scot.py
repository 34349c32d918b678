"""Tables 1 to 3 of the supervised chain-of-thought paper, and the numbers of its Figure 4."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from cotscope.analysis.scores import CellScores, ExperimentScores
from cotscope.core.statistics import Share, share
from cotscope.protocols import parse_condition
from cotscope.report import notes
from cotscope.report.quoted import TITLES, quoted
from cotscope.report.tables.table import Entry, Table, entry, fields, listing, sample_size

TEMPLATES = ("direct", "cot", "cot+correct", "cot+incorrect")
SEARCHES = ("cot", "tot", "got", "cot+correct")
TRAINED = ("RNN", "Tape-RNN", "Transformer")
FOUND_BY = {"cot": "cot", "cot+correct": "cot+correct (check: high)", "cot+incorrect": "cot+incorrect (check: low)"}
_STUB = [("", "Model"), ("", "Level"), ("", "Task"), ("", "L")]


def tables(experiment: ExperimentScores) -> list[Table]:
    return [_templates(experiment), _searches(experiment), _wording(experiment), _quoted(), _found(experiment)]


def found_rates(experiment: ExperimentScores) -> dict[tuple[str, str, str], Share]:
    """By model, level and condition: the share of traces that write a running state."""
    flags: dict[tuple[str, str, str], list[Any]] = {}
    for cell in experiment.cells:
        if cell.condition in FOUND_BY:
            key = cell.model, experiment.level(cell.task), cell.condition
            flags.setdefault(key, []).append(cell.columns["carries_state"] == 1)
    return {key: share(int(np.concatenate(found).sum()), sum(map(len, found))) for key, found in flags.items()}


def _templates(experiment: ExperimentScores) -> Table:
    caption = (
        f"Accuracy. The first three networks were trained on each task; their figures are quoted from {TITLES['scot']} "
        f"and come from other inputs. {notes.INTERVALS} {notes.OURS} {notes.provenance(experiment)}"
    )
    columns = [
        *_STUB,
        *(("quoted", name) for name in TRAINED),
        *(("measured", name) for name in ("chance", *TEMPLATES)),
    ]
    table = Table("table1", "Table 1. No steps, own steps, and right and wrong step templates", caption, columns, 4)
    for stub, cells in _rows(experiment):
        trained = {name: quoted("scot").get((name, "trained", cells[0].task, "")) for name in TRAINED}
        measured = [_accuracy(experiment, table, experiment.get(*cells[0].place, name)) for name in TEMPLATES]
        table.rows.append([*stub, *map(entry, trained.values()), entry(cells[0].facts.chance), *measured])
    for task in experiment.tasks:
        for name in TRAINED:
            if figure := quoted("scot").get((name, "trained", task, "")):
                table.records.append({"model": name, "task": task, "condition": "trained", "quoted_accuracy": figure})
    return table


def _searches(experiment: ExperimentScores) -> Table:
    tree, graph = experiment.about.tot, experiment.about.got
    caption = (
        f"Accuracy, and the tokens spent on an item, prompts included. tot: rounds {tree.rounds}, candidates "
        f"{tree.width}, votes {tree.votes}. got: solutions {graph.width}, revisits of each {graph.rounds}. "
        f"{notes.INTERVALS} {notes.OURS} {notes.provenance(experiment)}"
    )
    names = [name + " †" * parse_condition(name).protocol.reconstructed for name in SEARCHES]
    columns = [*_STUB, *((group, name) for group in ("accuracy", "tokens") for name in names)]
    table = Table("table2", "Table 2. Searching against supervising", caption, columns, 4)
    for stub, cells in _rows(experiment):
        chosen = [experiment.get(*cells[0].place, name) for name in SEARCHES]
        tokens = [entry(cell and ("unknown" if cell.tokens is None else round(cell.tokens))) for cell in chosen]
        table.rows.append([*stub, *(_accuracy(experiment, table, cell) for cell in chosen), *tokens])
    return table


def _rows(experiment: ExperimentScores) -> Iterator[tuple[list[Entry], list[CellScores]]]:
    levels = list(dict.fromkeys(experiment.level(task) for task in experiment.tasks))
    models = list(experiment.models)
    places = sorted(
        experiment.places(),
        key=lambda cells: (models.index(cells[0].model), levels.index(experiment.level(cells[0].task))),
    )
    for cells in places:
        model, task, length = cells[0].place
        yield [*map(entry, (model, experiment.level(task), task, length))], cells


def _accuracy(experiment: ExperimentScores, table: Table, cell: CellScores | None) -> Entry:
    if cell is None:
        return entry(None)
    ours = notes.is_ours(experiment, cell)
    more = {"level": experiment.level(cell.task), "tokens": cell.tokens, "reconstruction": ours}
    table.records.append(cell.labels | fields("accuracy", cell.accuracy) | more)
    shown = entry(cell.accuracy, *sample_size(cell).split(", "))
    return shown._replace(text=shown.text + " †" * (ours and bool(cell.parsed.template)))


def _wording(experiment: ExperimentScores) -> Table:
    used = [condition.template for condition in experiment.conditions.values() if condition.template]
    rows = []
    for task, facts in experiment.about.tasks.items():
        row: dict[str, Any] = {"level": experiment.level(task), "task": task}
        for name in dict.fromkeys(["correct", "incorrect", *used]):
            template = facts.templates.get(name)
            row[f"{name} template"] = template and template.writes + " †" * template.reconstructed
        rows.append(row)
    caption = f"What the prompts tell the model to write down at each step, word for word. {notes.OURS}"
    return listing("table3", "Table 3. The step templates", caption, rows, stub=2)


def _quoted() -> Table:
    rows: dict[str, dict[str, Any]] = {}
    for (model, condition, task, _), figure in quoted("scot").items():
        if model not in TRAINED:
            rows.setdefault(task, {"model": model, "task": task})[f"quoted {condition}"] = figure
    caption = f"Quoted from Tables 1 and 2 of {TITLES['scot']}, with 50 items a task; nothing here was measured."
    return listing("quoted", "The paper's own accuracies (quoted)", caption, list(rows.values()), stub=2)


def _found(experiment: ExperimentScores) -> Table:
    rows = [
        {"model": model, "level": level, "condition": condition, "n": rate.n, "running state": rate}
        for (model, level, condition), rate in found_rates(experiment).items()
    ]
    caption = f"The share of traces that write a running state at most steps: our proxy. {notes.INTERVALS}"
    caption += notes.skipped_note(experiment)
    return listing("figure4", "The numbers of Figure 4", caption, rows, stub=3)
