"""The tables that any experiment gets, where it has the conditions for them."""

from collections import Counter
from itertools import combinations, pairwise
from typing import Any

from cotscope.analysis.causes.controls import Diagnosis
from cotscope.analysis.gaps import baselines_of, gap_between, template_rankings
from cotscope.analysis.rules import PARTS
from cotscope.analysis.scores import CellScores, ExperimentScores, paired
from cotscope.analysis.steps import independent_chunks, summarise_steps
from cotscope.protocols import SSQ
from cotscope.replies import ERROR_KINDS, OUTCOMES
from cotscope.report import notes
from cotscope.report.tables.table import Table, corrected, entry, listing
from cotscope.report.words.controls import GAP_LABELS, why_open
from cotscope.statistics import trend

Row = dict[str, Any]


def tables(experiment: ExperimentScores, diagnoses: list[Diagnosis]) -> list[Table]:
    made = [
        _accuracy(experiment),
        _controls(diagnoses),
        _gaps(experiment),
        _trend(experiment),
        _ranking(experiment),
        _steps(experiment),
        _models(experiment),
    ]
    for table in made:
        _mark_ours(experiment, table)
        table.caption += f" {notes.provenance(experiment)}"
    return [table for table in made if table.rows]


def cell_record(experiment: ExperimentScores, cell: CellScores) -> Row:
    """A row of cells.csv."""
    accuracy = cell.accuracy
    return (
        cell.labels
        | {"n": cell.n, "accuracy": accuracy.value, "low": accuracy.low, "high": accuracy.high}
        | {outcome: cell.outcomes[outcome] for outcome in OUTCOMES}
        | {"chance": cell.facts.chance, "independent_chunks": _predicted(experiment, cell)}
        | {f"mean_{column}": cell.mean(column) for column in ("calls", "prompt_tokens", "completion_tokens")}
        | {"distinct_calls": cell.facts.distinct_calls}
    )


def _mark_ours(experiment: ExperimentScores, table: Table) -> None:
    named = [index for index, (_, name) in enumerate(table.columns) if name in ("condition", "against")]
    ours = False
    for row, record in zip(table.rows, table.records, strict=True):
        for index in named:
            cell = experiment.get(record["model"], record["task"], record["length"], row[index].text)
            if cell and notes.is_ours(experiment, cell):
                row[index], ours = entry(f"{cell.condition} †"), True
    if ours:
        table.caption += f" {notes.OURS}"


def _predicted(experiment: ExperimentScores, cell: CellScores) -> float | None:
    if cell.parsed.protocol is not SSQ or len(cell.facts.chunks) < min(2, cell.parsed.chunks):
        return None
    states = experiment.about.tasks[cell.task].state_count
    return independent_chunks(cell.facts.chunks, cell.parsed.chunks, states)


def _accuracy(experiment: ExperimentScores) -> Table:
    rows = []
    for cell in experiment.cells:
        row = cell.labels | {"n": cell.n}
        if cell.facts.distinct_calls is not None:
            row["distinct calls"] = cell.facts.distinct_calls
        row |= {"accuracy": cell.accuracy, "chance": cell.facts.chance}
        if any(condition.protocol is SSQ for condition in experiment.conditions.values()):
            row["independent chunks"] = _predicted(experiment, cell)
        row |= {outcome: cell.outcomes[outcome] for outcome in OUTCOMES[1:]}
        rows.append(row | {"tokens": cell.tokens and round(cell.tokens)})
    caption = (
        'Chance is always giving the commonest answer. "Independent chunks" is the accuracy that the error rates of '
        "the single chunks predict, allowing for errors that cancel. Tokens are for one item, or for one whole "
        f"conversation. {notes.INTERVALS}"
    )
    return listing("accuracy", "Every cell", caption, rows)


def _controls(diagnoses: list[Diagnosis]) -> Table:
    rows = [
        one.base.labels
        | {"chunks": one.chunks}
        | {label: one.gaps.get(name) for name, label in GAP_LABELS.items()}
        | {"n": one.base.n, "filler token ratio": one.filler_token_ratio, "cause": one.cause}
        | {"why open": why_open(one)}
        for one in diagnoses
        if one.gaps.keys() & PARTS.keys()
    ]
    caption = (
        "Δ_SUI (ssq minus cot) is the sum of chunk size (history minus cot), interference (filler minus history) and "
        "context length (ssq minus filler). The token ratio is of prompts, filler over history, and should be near 1. "
        f"{notes.GAPS}"
    )
    return listing("controls", "Δ_SUI and its three parts", caption, rows, stub=5)


def _gaps(experiment: ExperimentScores) -> Table:
    rows = [
        cell.labels | {"against": base.condition, "n": gap.n, "gap": gap, "gained": gap.gained, "lost": gap.lost}
        for cells in experiment.places()
        for cell in cells
        for base in baselines_of(cell, cells)
        if (gap := gap_between(experiment, cell, base))
    ]
    caption = f"Gained and lost count the items that only one of the two got right. {notes.GAPS}"
    return listing("gaps", "Each condition against its baseline", caption, rows, stub=5)


def _models(experiment: ExperimentScores) -> Table:
    rows = [
        cell.labels | {"against model": other, "n": gap.n, "gap": gap, "gained": gap.gained, "lost": gap.lost}
        for other, model in combinations(experiment.models, 2)
        for cell in experiment.cells
        if cell.model == model
        and (base := experiment.get(other, cell.task, cell.length, cell.condition))
        and (gap := cell.gap_over(base))
    ]
    caption = f"One model's accuracy minus another's, on the same items. {notes.GAPS_OF_A_TABLE}"
    return listing("models", "Models compared", caption, corrected(rows), stub=5)


def _trend(experiment: ExperimentScores) -> Table:
    rows = []
    for cells in experiment.places():
        for base, chunked in experiment.ladders():
            rungs = [base, *(one for one in chunked if one.chunks > 1)]
            found = [cell for condition in rungs if (cell := experiment.get(*cells[0].place, condition))]
            rights = paired(found) if len(found) > 2 else []
            if rights and len(rights[0]):
                rising = all(a.accuracy.value <= b.accuracy.value for a, b in pairwise(found))
                chunks = ", ".join(str(cell.parsed.chunks) for cell in found)
                row = {"chunks": chunks, "n": len(rights[0]), "slope": trend(rights), "never falls": rising}
                rows.append(found[0].labels | row)
    caption = (
        "The slope is the mean change in accuracy from one N to the next, with cot as N = 1, and has a 95% interval. "
        "p is from a z-test on the items' own slopes, Holm-corrected within this table; * marks p < 0.05."
    )
    return listing("trend", "The trend in N", caption, corrected(rows), stub=5)


def _ranking(experiment: ExperimentScores) -> Table:
    rows = []
    for cells in template_rankings(experiment):
        for cell in cells:
            rank = 1 + sum(other.accuracy.value > cell.accuracy.value for other in cells)
            gap = gap_between(experiment, cell, cells[0])
            rows.append(cell.labels | {"rank": rank, "n": cell.n, "accuracy": cell.accuracy, "gap to the best": gap})
    caption = f"{notes.INTERVALS} {notes.GAPS} The correction counts every pair of templates."
    return listing("templates", "Step templates, ranked", caption, rows)


def _steps(experiment: ExperimentScores) -> Table:
    rows = []
    for cell in experiment.cells:
        summary = summarise_steps(cell)
        if summary:
            half = None if summary.half_length is None else round(summary.half_length)
            row = {"n": cell.n, "traces read": summary.read, "step accuracy": summary.step_accuracy}
            row |= {"right by right steps": summary.sound, "half length": half}
            kinds = Counter(cell.columns["error_kind"])
            rows.append(cell.labels | row | {kind.replace("_", " "): kinds[kind] for kind in ERROR_KINDS})
    caption = (
        f"The figures rest on the traces that could be read. {notes.STEPS} "
        '"Right by right steps" is the share of right answers with no wrong step; in the others, '
        "errors cancelled, or oracle-N put the state right. At the half length, half the traces would have gone "
        "wrong, at this cell's rate of first errors. The last six columns count first wrong steps by kind. "
        f"{notes.INTERVALS}"
    )
    return listing("steps", "Where traces first go wrong", caption, rows)
