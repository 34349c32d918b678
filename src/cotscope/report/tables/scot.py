"""Tables 1 to 3 of the supervised chain-of-thought paper, and the numbers of its Figure 4."""

from typing import Any

import numpy as np

from cotscope.analysis.claims.scot import claims
from cotscope.analysis.scores import CellScores, ExperimentScores
from cotscope.analysis.scot import is_measurable
from cotscope.protocols import parse_condition
from cotscope.report import notes
from cotscope.report.quoted import TITLES, quoted
from cotscope.report.tables.claims import claims_table
from cotscope.report.tables.papers import decimals, number, precision_note
from cotscope.report.tables.scot_averages import averages_table
from cotscope.report.tables.table import Entry, Table, entry, fields, listing
from cotscope.report.words.figures import counted
from cotscope.statistics import Share, share
from cotscope.tasks import built_in

# The paper's names for the conditions of its Tables 1 and 2.
TEMPLATES = {
    "direct": "Without CoT",
    "cot": "Unsupervised CoT",
    "cot+correct": "Correctly supervised",
    "cot+incorrect": "Incorrectly supervised",
}
SEARCHES = {
    "cot": "Unsupervised CoT",
    "tot": "Unsupervised ToT",
    "got": "Unsupervised GoT",
    "cot+correct": "Correctly supervised CoT",
}
TRAINED = ("RNN", "Tape-RNN", "Transformer")
LEVELS = {"R": "Regular (R)", "CF": "Context-free (CF)", "CS": "Context-sensitive (CS)"}
FOUND_BY = {
    "cot": "Unsupervised CoT",
    "cot+correct": "Correctly supervised (check: high)",
    "cot+incorrect": "Incorrectly supervised (check: low)",
}
NOT_MEASURABLE = "not measurable"
FEWEST_STEPS = 5
"""In a shorter trace, a few values look like a running state by chance."""
_PAPERS_MODEL = "GPT-4o"
_PAPERS_SIZE = f"{_PAPERS_MODEL} had 50 items a task, at lengths of 20 to 35; nothing here was measured."


def tables(experiment: ExperimentScores) -> list[Table]:
    made = [_templates(experiment), _searches(experiment), _wording(experiment), _quoted(), _found(experiment)]
    made += [claims_table(experiment, claims(experiment)), averages_table(experiment)]
    return [table for table in made if table.rows]


def found_rates(experiment: ExperimentScores) -> dict[tuple[str, str, str], Share]:
    """By model, level and condition: the share of traces that write a running state. Hidden steps show none."""
    hiding = hiding_models(experiment)
    flags: dict[tuple[str, str, str], list[Any]] = {}
    for cell in experiment.cells:
        long_enough = cell.columns["length"] >= FEWEST_STEPS
        if cell.condition in FOUND_BY and long_enough.any() and cell.model not in hiding:
            key = cell.model, experiment.level(cell.task), cell.condition
            flags.setdefault(key, []).append(cell.columns["carries_state"][long_enough] == 1)
    return {key: share(int(np.concatenate(found).sum()), sum(map(len, found))) for key, found in flags.items()}


def hiding_models(experiment: ExperimentScores) -> list[str]:
    """Those that mostly reason out of sight, so that what their steps write is not measurable."""
    cells = [cell for cell in experiment.cells if cell.condition in FOUND_BY]
    own = {model: [cell.hides_its_steps for cell in cells if cell.model == model] for model in experiment.models}
    return [model for model, hides in own.items() if sum(hides) > len(hides) / 2]


def level_name(level: str | None) -> str:
    return LEVELS.get(level or "", level or "other")


def _templates(experiment: ExperimentScores) -> Table:
    cells = [cell for cell in experiment.cells if cell.condition in TEMPLATES]
    caption = (
        f"{precision_note('table1', cells)} L is the length of the input. Without CoT forbids steps; an unsupervised "
        "chain of thought (CoT) chooses its own; a supervised one is told the correct or the incorrect template of "
        f"Table 3. Chance is always giving the commonest answer. {notes.OURS} {notes.departures(experiment, cells)} "
        f"{notes.provenance(experiment, cells)}"
    )
    if not all(map(is_measurable, cells)):
        caption += f" Without CoT is {NOT_MEASURABLE} where the model took its steps out of sight all the same."
    columns = [("", name) for name in ("Level", "Task", "L", "Chance", *TEMPLATES.values())]
    title = "Table 1. No steps, own steps, and right and wrong step templates"
    table = Table("table1", title, caption, columns, stub=3, grouped=True, quoted=_quoted_templates())
    for model in experiment.models:
        for task, length in _places(experiment):
            any_cell = next((one for one in experiment.cells if one.place == (model, task, length)), None)
            if not any_cell:
                continue
            level = level_name(experiment.level(task))
            group = f"{model}: {level}" if len(experiment.models) > 1 else level
            chosen = [experiment.get(model, task, length, name) for name in TEMPLATES]
            chance = number(any_cell.facts.chance, decimals(cells))
            measured = [_accuracy(experiment, cell, decimals(cells)) for cell in chosen]
            table.rows.append([entry(group), entry(task), entry(length), chance, *measured])
            table.records += [_record(experiment, cell) for cell in chosen if cell]
    for task in experiment.tasks:
        for name in TRAINED:
            figure = quoted("scot").get((name, "trained", task, ""))
            if figure:
                table.records.append({"model": name, "task": task, "condition": "trained", "quoted_accuracy": figure})
    return table


def _searches(experiment: ExperimentScores) -> Table:
    tree, graph, places = experiment.about.tot, experiment.about.got, _places(experiment)
    cells = [cell for cell in experiment.cells if cell.condition in SEARCHES]
    caption = (
        f"{precision_note('table2', cells)} Tokens are for one item, prompts included. The tree of thoughts (ToT) has "
        f"{counted(tree.rounds, 'round')}, each with {counted(tree.width, 'candidate')} and "
        f"{counted(tree.votes, 'vote')}. The graph of thoughts (GoT) has {counted(graph.width, 'solution')}, each with "
        f"{counted(graph.rounds, 'revisit')}. {notes.OURS} {notes.departures(experiment, cells)} "
        f"{notes.provenance(experiment, cells)}"
    )
    columns = [("", "Model"), ("", "Method"), *((level_name(experiment.level(task)), task) for task, _ in places)]
    title = "Table 2. Searching against supervising"
    table = Table("table2", title, caption, columns, stub=2, grouped=True, quoted=_quoted_searches())
    table.rows.append([entry(""), entry("Length L"), *(entry(length) for _, length in places)])
    for model in experiment.models:
        tokens = []
        for condition, name in SEARCHES.items():
            method = entry(f"{name} †" if parse_condition(condition).protocol.reconstructed else name)
            chosen = [experiment.get(model, *place, condition) for place in places]
            measured = [_accuracy(experiment, cell, decimals(cells)) for cell in chosen]
            table.rows.append([entry(f"{model}: accuracy"), method, *measured])
            tokens.append([entry(f"{model}: tokens"), method, *map(_tokens, chosen)])
        table.rows += tokens
        chosen = [experiment.get(model, *place, condition) for place in places for condition in SEARCHES]
        table.records += [_record(experiment, cell) for cell in chosen if cell]
    return table


def _places(experiment: ExperimentScores) -> list[tuple[str, str]]:
    """Each task with each of its lengths, level by level."""
    levels = list(dict.fromkeys(map(experiment.level, experiment.tasks)))
    tasks = sorted(experiment.tasks, key=lambda task: levels.index(experiment.level(task)))
    return [(task, length) for task in tasks for length in experiment.lengths(task)]


def _accuracy(experiment: ExperimentScores, cell: CellScores | None, digits: int) -> Entry:
    if cell is None:
        return entry(None)
    if not is_measurable(cell):
        return entry(NOT_MEASURABLE)
    shown = number(cell.accuracy, digits)
    our_template = cell.parsed.template and notes.is_ours(experiment, cell)
    return entry(f"{shown.text} †") if our_template else shown


def _tokens(cell: CellScores | None) -> Entry:
    if cell is None:
        return entry(None)
    return entry("unknown" if cell.tokens is None else round(cell.tokens))


def _record(experiment: ExperimentScores, cell: CellScores) -> dict[str, Any]:
    more = {
        "level": experiment.level(cell.task),
        "tokens": cell.tokens,
        "reconstruction": notes.is_ours(experiment, cell),
    }
    return cell.labels | fields("accuracy", cell.accuracy if is_measurable(cell) else None) | more


def _wording(experiment: ExperimentScores) -> Table:
    used = [condition.template for condition in experiment.conditions.values() if condition.template]
    rows = []
    for task, facts in experiment.about.tasks.items():
        row: dict[str, Any] = {"level": experiment.level(task), "task": task}
        for name in dict.fromkeys(["correct", "incorrect", *used]):
            template = facts.templates.get(name)
            row[f"{name} template"] = template and template.writes + (" †" if template.reconstructed else "")
        rows.append(row)
    caption = (
        "What our prompts tell the model to write down at each step, word for word. They are paraphrases of the "
        f"paper's templates. {notes.OURS}"
    )
    table = listing("table3", "Table 3. The step templates", caption, rows, stub=2)
    table.columns = [("", heading[0].upper() + heading[1:]) for _, heading in table.columns]
    table.rows = [[entry(level_name(level.text)), *rest] for level, *rest in table.rows]
    table.grouped = True
    return table


def _quoted_templates() -> Table:
    figures = quoted("scot", 1)
    caption = (
        f"Quoted from Table 1 of {TITLES['scot']}. The three networks were trained on each task, with other inputs. "
        f"{_PAPERS_SIZE}"
    )
    columns = [("", "Level"), ("", "Task"), *(("Trained (quoted)", name) for name in TRAINED)]
    columns += [(f"{_PAPERS_MODEL} (quoted)", name) for name in TEMPLATES.values()]
    table = Table("quoted1", "The paper's own Table 1 (quoted)", caption, columns, stub=2, grouped=True)
    methods = [*((name, "trained") for name in TRAINED), *((_PAPERS_MODEL, name) for name in TEMPLATES)]
    for task in dict.fromkeys(key[2] for key in figures):
        numbers = [entry(figures[*method, task, ""]) for method in methods]
        table.rows.append([entry(level_name(built_in(task).level)), entry(task), *numbers])
    return table


def _quoted_searches() -> Table:
    figures = quoted("scot", 2)
    tasks = list(dict.fromkeys(key[2] for key in figures))
    caption = f"Quoted from Table 2 of {TITLES['scot']}. {_PAPERS_SIZE}"
    columns = [("", "Model"), ("", "Method"), *((level_name(built_in(task).level), task) for task in tasks)]
    table = Table("quoted2", "The paper's own Table 2 (quoted)", caption, columns, stub=2, grouped=True)
    for condition, name in SEARCHES.items():
        numbers = [entry(figures[_PAPERS_MODEL, condition, task, ""]) for task in tasks]
        table.rows.append([entry(f"{_PAPERS_MODEL} (quoted)"), entry(name), *numbers])
    return table


def _quoted() -> Table:
    rows: dict[str, dict[str, Any]] = {}
    for (model, condition, task, _), figure in quoted("scot").items():
        if model not in TRAINED:
            rows.setdefault(task, {"model": model, "task": task})[f"quoted {condition}"] = figure
    caption = f"Quoted from Tables 1 and 2 of {TITLES['scot']}, with 50 items a task; nothing here was measured."
    return listing("quoted", "The paper's own accuracies (quoted)", caption, list(rows.values()), stub=2)


def _found(experiment: ExperimentScores) -> Table:
    rows: list[dict[str, Any]] = [
        {"model": model, "level": level, "condition": condition, "n": rate.n, "running state": rate}
        for (model, level, condition), rate in found_rates(experiment).items()
    ]
    rows += [{"model": model, "running state": NOT_MEASURABLE} for model in hiding_models(experiment)]
    caption = (
        f"The share of traces that write a running state at most steps, among inputs of length {FEWEST_STEPS} or "
        f"more: our proxy. {notes.INTERVALS}"
    )
    caption += notes.skipped_note(experiment)
    return listing("figure4", "The numbers of Figure 4", caption, rows, stub=3)
