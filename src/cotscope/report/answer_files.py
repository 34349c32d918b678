"""answers.json, the entries of diagnosis.json, and the recipe files."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from cotscope.analysis.answers import Answer
from cotscope.analysis.causes.controls import Cause, Diagnosis
from cotscope.analysis.fixes import FOLDER, recipe_of
from cotscope.analysis.scores import Scores
from cotscope.analysis.ways import Way
from cotscope.files import write_text
from cotscope.protocols import parse_condition
from cotscope.report import formats
from cotscope.report.words.answers import notes_on
from cotscope.report.words.causes import advice_for, finding_of
from cotscope.report.words.controls import reason, unexplained_gain, why_open
from cotscope.report.words.fixes import shortfall
from cotscope.report.words.horizons import labels_compared
from cotscope.report.words.probes import on_old_states
from cotscope.scores import TaskFacts

_FIGURES = {"accuracy", "low", "high", "tokens", "cost", "items", "length", "reasoning_tokens"}


def write_answers(scores: Scores, answers: list[Answer], reports: Path) -> None:
    formats.write_json(reports / "answers.json", list(map(_answer_record, answers)))
    for answer in answers:
        fix = answer.fix_or_best
        if fix and fix.recipe and (recipe := recipe_of(scores, answer.model, answer.task, fix)):
            # Not rounded, since a setting must stay as it was measured.
            recipe["measured"] = formats.rounded(recipe["measured"])
            path = reports / Path(FOLDER).name / Path(fix.recipe).name
            write_text(path, json.dumps(recipe, indent=2, ensure_ascii=False) + "\n")


def diagnosis_record(diagnosis: Diagnosis) -> dict[str, Any]:
    """An entry of diagnosis.json."""
    base, causes, cheapest = diagnosis.base, diagnosis.causes, diagnosis.cheapest
    size = causes[0].size if causes else base.accuracy
    return {
        "model": base.model,
        "experiment": diagnosis.experiment,
        "task": base.task,
        "length": int(base.length) if base.length.isdigit() else base.length,
        "chunks": diagnosis.chunks,
        "template": base.parsed.template,
        "cause": diagnosis.cause,
        "shares": {cause.cause: cause.share for cause in causes},
        "obstacle": diagnosis.obstacle,
        "reason": reason(diagnosis),
        "size": None if diagnosis.obstacle else asdict(size),
        "accuracy": {cell.condition: asdict(cell.accuracy) for cell in diagnosis.cells.values()},
        "chance": base.facts.chance,
        "gaps": {name: asdict(gap) for name, gap in diagnosis.gaps.items()},
        "filler_token_ratio": diagnosis.filler_token_ratio,
        "items_needed": diagnosis.items_needed,
        "target": diagnosis.target,
        "cheapest": cheapest
        and {
            "condition": cheapest.condition,
            "elements_per_chunk": cheapest.chunk_size(cheapest.parsed.chunks),
            "tokens": cheapest.tokens,
            "accuracy": asdict(cheapest.accuracy),
        },
        "finding": " ".join(map(finding_of, causes)) or why_open(diagnosis),
        "advice": advice_for(causes[0]) if causes else None,
    }


def _answer_record(answer: Answer) -> dict[str, Any]:
    gain = answer.unexplained_gain and unexplained_gain(answer.unexplained_gain)
    kinds = answer.failures.shares if answer.failures else {}
    leading = filter(None, [gain, on_old_states(answer), labels_compared(answer.label_gaps)])
    return {
        "model": answer.model,
        "task": answer.task,
        "horizon": answer.horizon and asdict(answer.horizon),
        "failures": [
            {"kind": kind, "share": one.value, "low": one.low, "high": one.high} for kind, one in kinds.items()
        ],
        "sources": [
            {"source": one.source, "share": one.share, "chance": one.chance} for one in answer.sources if one.shown
        ],
        "causes": [_cause_record(cause, answer) for cause in answer.causes],
        "baseline": answer.today and _baseline_record(answer.today, answer.about_task),
        "fix": answer.fix and _fix_record(answer.fix),
        "best": answer.best and _fix_record(answer.best),
        "notes": [*leading, *shortfall(answer), *notes_on(answer)],
    }


def _baseline_record(today: Way, task: TaskFacts) -> dict[str, Any]:
    condition = today.condition or str(parse_condition(task.usual_condition)._replace(template=today.template))
    return {"condition": condition} | today.model_dump(include=_FIGURES)


def _fix_record(fix: Way) -> dict[str, Any]:
    """A proposed `each` is left out, since its examples may quote the user's rows."""
    keys = fix.model_dump(exclude={"verdict", "calls", "each", "proposed_each", "proposed_carry"})
    return keys | {"carry": fix.proposed_carry, "confirmed": fix.confirmed}


def _cause_record(cause: Cause, answer: Answer) -> dict[str, Any]:
    return {
        "cause": cause.cause,
        "effect": cause.size.value,
        "low": cause.size.low,
        "high": cause.size.high,
        "measure": cause.measure,
        "share": cause.share,
        "items": cause.size.n,
        "method": cause.method,
        "template": cause.template,
        "layout": cause.layout,
        "length": cause.length,
        "finding": finding_of(cause),
        "advice": advice_for(cause, answer.unhelpful_chunks),
    }
