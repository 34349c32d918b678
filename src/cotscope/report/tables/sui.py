"""Tables 1 and 2 of the state-interference paper, for whatever models, lengths and N were run."""

from collections.abc import Iterator
from statistics import fmean
from typing import Any, NamedTuple

from cotscope.analysis.gaps import average_gap, gap_between
from cotscope.analysis.scores import CellScores, ExperimentScores
from cotscope.core.statistics import Gap, holm, mean_share
from cotscope.protocols import COT, Condition, parse_condition
from cotscope.report import notes
from cotscope.report.quoted import TITLES, quoted
from cotscope.report.tables.papers import decimals, number, precision_note, widest, with_interval
from cotscope.report.tables.table import Entry, Table, entry, fields, signed
from cotscope.report.words.conditions import template_in_words

Place = tuple[str, str]
"""A task and a length."""
AVERAGE = ("", "Average")
_DELTA = "Δ_SUI"
_TASKS = ("count", "parity", "cycle")
_NOT_MEASURED = "nothing here was measured. The paper gives no intervals."


class _Row(NamedTuple):
    """A condition's accuracies by place, or its gaps over the single chain."""

    model: str
    condition: Condition
    values: dict[Place, Any]

    @property
    def is_gap(self) -> bool:
        return isinstance(self.values[AVERAGE], Gap)


def tables(experiment: ExperimentScores) -> list[Table]:
    every = [(task, length) for task in experiment.tasks for length in experiment.lengths(task)]
    longest = [(task, length) for task in experiment.tasks for length in experiment.lengths(task)[-2:]]
    first = "Table 1. Chain of thought against sequential state quarantining"
    second = "Table 2. Quarantining in more chunks, at the longest lengths"
    rows = list(_rows(experiment, every, fewest_chunks_only=True))
    more_rows = list(_rows(experiment, longest, fewest_chunks_only=False))
    _correct_averages([row for row in (*rows, *more_rows) if row.is_gap])
    return [
        _comparison(experiment, 1, first, every, rows),
        _comparison(experiment, 2, second, longest, more_rows),
        _all_quoted(),
    ]


def method_name(condition: Condition, with_template: bool = False) -> str:
    """As the paper calls it."""
    name = "Standard CoT" if condition.protocol is COT else f"SSQ (N = {condition.chunks})"
    return f"{name}, {condition.template or 'no'} template" if with_template else name


def _correct_averages(rows: list[_Row]) -> None:
    """For each other. An average that stands in both tables counts once."""
    names = [(row.model, row.condition, tuple(row.values)) for row in rows]
    averages = {name: row.values[AVERAGE] for name, row in zip(names, rows, strict=True)}
    corrected = dict(zip(averages, holm(list(averages.values())), strict=True))
    for name, row in zip(names, rows, strict=True):
        row.values[AVERAGE] = corrected[name]


def _comparison(experiment: ExperimentScores, which: int, title: str, places: list[Place], rows: list[_Row]) -> Table:
    name = f"table{which}"
    cells = [cell for row in rows for cell in _cells(experiment, row.model, places, row.condition).values()]
    digits, templates = decimals(cells), {row.condition.template for row in rows}
    several = len(templates) > 1
    caption = [
        precision_note(name, cells),
        _gaps_note(rows, digits, several),
        "Chance is always giving the commonest answer.",
    ]
    if len(templates) == 1 and (template := templates.pop()):
        caption.append(f"Every call asks for {template_in_words(template)}.")
    caption.append(notes.provenance(experiment))
    table = Table(name, title, " ".join(filter(None, caption)), _columns([*places, AVERAGE]), stub=2, grouped=True)
    for row in rows:
        method = _DELTA if row.is_gap else method_name(row.condition, several)
        numbers = [number(row.values.get(place), digits) for place in [*places, AVERAGE]]
        table.rows.append([entry(row.model), entry(method), *numbers])
        table.records += [_record(row, place) for place in [*places, AVERAGE]]
    chances = [next(c.facts.chance for c in experiment.cells if (c.task, c.length) == place) for place in places]
    table.rows.append([entry(""), entry("Chance"), *(number(one, digits) for one in [*chances, fmean(chances)])])
    table.quoted = _quoted(which)
    return table


def _rows(experiment: ExperimentScores, places: list[Place], fewest_chunks_only: bool) -> Iterator[_Row]:
    for model in experiment.models:
        for base, chunked in experiment.ladders():
            run = {one: cells for one in [base, *chunked] if (cells := _cells(experiment, model, places, one))}
            bases = run.pop(base, {})
            if bases:
                yield _accuracies(model, base, bases)
            # ssq-1 is cot by another name.
            fewest = ([one for one in run if one.chunks > 1] or list(run))[:1]
            for condition in fewest if fewest_chunks_only else run:
                cells = run[condition]
                yield _accuracies(model, condition, cells)
                pairs = {place: (cells[place], bases[place]) for place in bases if place in cells}
                gaps = {place: gap for place, pair in pairs.items() if (gap := gap_between(experiment, *pair))}
                if gaps:
                    yield _Row(model, condition, {**gaps, AVERAGE: average_gap(experiment, list(pairs.values()))})


def _accuracies(model: str, condition: Condition, cells: dict[Place, CellScores]) -> _Row:
    shares = {place: cell.accuracy for place, cell in cells.items()}
    return _Row(model, condition, {**shares, AVERAGE: mean_share(list(shares.values()))})


def _cells(
    experiment: ExperimentScores, model: str, places: list[Place], condition: Condition
) -> dict[Place, CellScores]:
    return {place: cell for place in places if (cell := experiment.get(model, *place, condition))}


def _columns(places: list[Place]) -> list[tuple[str, str]]:
    headings = [place if place == AVERAGE else (place[0], f"L = {place[1]}") for place in places]
    return [("", "Model"), ("", "Method"), *headings]


def _record(row: _Row, place: Place) -> dict[str, Any]:
    task, length = ("average", None) if place == AVERAGE else place
    where = {"model": row.model, "condition": str(row.condition), "task": task, "length": length}
    return where | fields("gap" if row.is_gap else "accuracy", row.values.get(place))


def _gaps_note(rows: list[_Row], digits: int, with_template: bool) -> str:
    gaps = [row for row in rows if row.is_gap]
    if not gaps:
        return ""
    averages = [
        f"{with_interval(row.values[AVERAGE], digits)} for {row.model} with {method_name(row.condition, with_template)}"
        for row in gaps
    ]
    return (
        f"{_DELTA} is the row above it minus Standard CoT, paired by item, and is bold where p < 0.05 by McNemar's "
        f"exact test, Holm-corrected over the experiment. Its widest interval is "
        f"{widest((gap for row in gaps for gap in row.values.values()), digits)}. On average it is "
        f"{'; '.join(averages)}."
    )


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
