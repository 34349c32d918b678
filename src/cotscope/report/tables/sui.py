"""Tables 1 and 2 of the state-interference paper, for whatever models, lengths and N were run."""

from collections.abc import Mapping
from statistics import fmean
from typing import Any

from cotscope.analysis.claims.sui import claims
from cotscope.analysis.scores import ExperimentScores
from cotscope.analysis.sui import MethodRow, MethodTable, Place, comparisons
from cotscope.protocols import COT, Condition, parse_condition
from cotscope.protocols.memories.oracle import ORACLE
from cotscope.report import notes
from cotscope.report.quoted import TITLES, quoted
from cotscope.report.tables.claims import claims_table
from cotscope.report.tables.papers import decimals, number, precision_note, widest, with_interval
from cotscope.report.tables.table import Entry, Table, entry, fields, signed
from cotscope.report.words.conditions import template_in_words
from cotscope.statistics import Gap, Share

AVERAGE = ("", "Average")
_DELTA = "Δ_SUI"
_TASKS = ("count", "parity", "cycle")
_NOT_MEASURED = "nothing here was measured. The paper gives no intervals."
_TRUE_STATES = (
    "‡ Each chunk is handed the true state, as the paper describes for parity, so only the last chunk can fail. "
    "Elsewhere a chunk is handed what the model said."
)
_EFFECTS = (
    "The fall is from the shortest length to the longest. The gains of chunks are the averages of Tables 1 and 2, and "
    "the rise is from each N of Table 2 to the next. The last effect is SSQ minus the same chunks with their history "
    "kept; that claim held if this is shown to be over half of SSQ's gain, and failed if under half."
)


def tables(experiment: ExperimentScores) -> list[Table]:
    first, second = comparisons(experiment)
    made = [
        _comparison(experiment, 1, "Table 1. Chain of thought against sequential state quarantining", first),
        _comparison(experiment, 2, "Table 2. Quarantining in more chunks, at the longest lengths", second),
    ]
    verdicts = claims_table(experiment, claims(experiment), _EFFECTS)
    return [*made, *([verdicts] if verdicts.rows else []), _all_quoted()]


def method_name(condition: Condition, with_template: bool = False) -> str:
    """As the paper calls it."""
    name = "Standard CoT" if condition.protocol is COT else f"SSQ (N = {condition.chunks}){_mark(condition)}"
    return f"{name}, {condition.template or 'no'} template" if with_template else name


def _mark(condition: Condition) -> str:
    return " ‡" if condition.protocol is ORACLE else ""


def _comparison(experiment: ExperimentScores, which: int, title: str, comparison: MethodTable) -> Table:
    name, (places, rows) = f"table{which}", comparison
    cells = [cell for row in rows for cell in row.cells.values()]
    digits, templates = decimals(cells), {row.condition.template for row in rows}
    several = len(templates) > 1
    caption = [
        precision_note(name, cells),
        _gaps_note(rows, digits, several),
        _TRUE_STATES if any(row.condition.protocol is ORACLE for row in rows) else "",
        "Chance is always giving the commonest answer.",
    ]
    if len(templates) == 1 and (template := templates.pop()):
        caption.append(f"Every call asks for {template_in_words(template)}.")
    caption += [notes.departures(experiment, cells), notes.provenance(experiment, cells)]
    columns = [*places, AVERAGE]
    table = Table(name, title, " ".join(filter(None, caption)), _columns(columns), stub=2, grouped=True)

    def add(row: MethodRow, method: str, figure: str, values: Mapping[Place, Share | Gap | None]) -> None:
        table.rows.append([entry(row.model), entry(method), *(number(values.get(place), digits) for place in columns)])
        table.records += [_labels(row, place) | fields(figure, values.get(place)) for place in columns]

    for row in rows:
        accuracies = {place: cell.accuracy for place, cell in row.cells.items()}
        add(row, method_name(row.condition, several), "accuracy", {**accuracies, AVERAGE: row.average})
        if row.gaps:
            add(row, _DELTA + _mark(row.condition), "gap", {**row.gaps, AVERAGE: row.average_gap})
    chances = [next(c.facts.chance for c in experiment.cells if (c.task, c.length) == place) for place in places]
    chances.append(fmean(chances))
    table.rows.append([entry("any model"), entry("Chance"), *(number(one, digits) for one in chances)])
    table.quoted = _quoted(which)
    return table


def _columns(places: list[Place]) -> list[tuple[str, str]]:
    headings = [place if place == AVERAGE else (place[0], f"L = {place[1]}") for place in places]
    return [("", "Model"), ("", "Method"), *headings]


def _labels(row: MethodRow, place: Place) -> dict[str, Any]:
    task, length = ("average", None) if place == AVERAGE else place
    return {"model": row.model, "condition": str(row.condition), "task": task, "length": length}


def _gaps_note(rows: list[MethodRow], digits: int, with_template: bool) -> str:
    gaps = [gap for row in rows for gap in row.gaps.values()]
    if not gaps:
        return ""
    note = (
        f"{_DELTA} is the row above it minus Standard CoT, paired by item, and is bold where p < 0.05 by McNemar's "
        f"exact test, Holm-corrected over the experiment. Its widest interval {widest(gaps, digits)}."
    )
    averages = [
        f"{with_interval(row.average_gap, digits)} for {row.model} with {method_name(row.condition, with_template)}"
        for row in rows
        if row.average_gap
    ]
    return f"{note} On average it is {'; '.join(averages)}." if averages else note


def _quoted(which: int) -> Table:
    """One of the paper's tables. Its gaps and averages are worked out from its accuracies, and rounded last."""
    figures = quoted("sui", which)
    places = sorted(dict.fromkeys(key[2:] for key in figures), key=lambda place: _TASKS.index(place[0]))
    caption = (
        f"Quoted from Table {which} of {TITLES['sui']}; {_NOT_MEASURED} We worked out the gaps and averages from its "
        "accuracies."
    )
    title = f"The paper's own Table {which} (quoted)"
    table = Table(f"quoted{which}", title, caption, _columns([*places, AVERAGE]), stub=2, grouped=True)

    def accuracies(model: str, condition: str) -> list[float]:
        values = [float(figures[model, condition, *place]) for place in places]
        return [*values, fmean(values)]

    for model, condition in dict.fromkeys(key[:2] for key in figures):
        values, stub = accuracies(model, condition), entry(f"{model} (quoted)")
        table.rows.append([stub, entry(method_name(parse_condition(condition))), *map(entry, values)])
        if condition != "cot":
            gaps = [value - base for value, base in zip(values, accuracies(model, "cot"), strict=True)]
            table.rows.append([stub, entry(_DELTA), *(Entry(signed(gap)) for gap in gaps)])
    return table


def _all_quoted() -> Table:
    figures = quoted("sui")
    places: list[Place] = list(dict.fromkeys(key[2:] for key in figures))
    caption = f"Quoted from Tables 1 and 2 of {TITLES['sui']}; {_NOT_MEASURED}"
    table = Table("quoted", "The paper's own accuracies (quoted)", caption, _columns(places), stub=2, grouped=True)
    for model, condition in sorted(dict.fromkeys(key[:2] for key in figures), key=lambda pair: pair[0], reverse=True):
        numbers = [entry(figures.get((model, condition, *place))) for place in places]
        table.rows.append([entry(model), entry(method_name(parse_condition(condition))), *numbers])
    names = ("model", "condition", "task", "length", "quoted_accuracy")
    table.records = [dict(zip(names, (*key, value), strict=True)) for key, value in figures.items()]
    return table
