"""`cotscope check`."""

import json
from io import BytesIO
from pathlib import Path

import pandas as pd

from cotscope.analysis.regressions import Change, Results, compare, missing
from cotscope.errors import UserError, printable
from cotscope.files import as_committed, find_study
from cotscope.report.words.figures import counted

FALLS_SHORT = 3
# In a study, and in a folder that `cotscope score` wrote.
# Where git holds no text of the user's, it has the outcomes in place of the items.
_PLACES = [
    ("data/scores/items.parquet", "reports/answers.json"),
    ("reports/outcomes.parquet", "reports/answers.json"),
    ("items.parquet", "answers.json"),
    ("outcomes.parquet", "answers.json"),
]


def check(against: str | None, min_horizon: float | None, min_accuracy: float | None) -> int:
    """Gives the exit status. With no option, the study is compared with its last commit."""
    if min_accuracy is not None and not 0 <= min_accuracy <= 1:
        raise UserError(
            f"--min-accuracy must lie between 0 and 1. For {min_accuracy:g}%, write {min_accuracy / 100:g}."
        )
    is_here = any(Path(items).is_file() for items, _ in _PLACES)
    root = Path.cwd() if is_here else find_study().root
    now, verdicts = _in_folder(root), list[tuple[bool, str]]()
    if against or (min_horizon is None and min_accuracy is None):
        against = against or "HEAD"
        before = _in_folder(Path(against)) if Path(against).is_dir() else _in_commit(root, against)
        compared = compare(before, now)
        if not compared:
            raise UserError(
                f"nothing can be compared with {against}. Models pair by slug, and cells by task, length and condition."
            )
        verdicts += [(one.falls_short, _said(one)) for one in compared]
        verdicts += [(True, what) for what in missing(before, now)]
    if min_horizon is not None:
        if not now.horizons:
            raise UserError(
                "--min-horizon: this study has no horizon. Add search: [horizon] to an experiment, and run it."
            )
        for (model, task), one in now.horizons.items():
            length = f"over {one['length']:g}" if one["over"] else f"{one['length']:g}"
            found = f"{model} on {task}: horizon {length}, where {min_horizon:g} is needed"
            verdicts.append((one["length"] < min_horizon, found))
    if min_accuracy is not None:
        best = now.best_accuracies()
        unfixed = [f"{one['model']} on {one['task']}" for one in now.answers if not one["fix"]]
        if not best and not unfixed:
            raise UserError(
                "--min-accuracy: this study has no accuracy. Give an experiment conditions or search: [fix]."
            )
        verdicts += [
            (
                value < min_accuracy,
                f"{what}: {value:.1%} right at best, on {counted(items, 'item')}, where {min_accuracy:.1%} is needed",
            )
            for what, (value, items) in best.items()
        ]
        verdicts += [
            (True, f"{what}: no way to solve it was measured or found")
            for what in unfixed
            if not any(one.startswith(f"{what} ") for one in best)
        ]
    for short, text in sorted(verdicts, key=lambda verdict: verdict[0]):
        print(printable(f"{'FALLS SHORT' if short else 'holds':11}  {text}"))
    return FALLS_SHORT if any(short for short, _ in verdicts) else 0


def _said(one: Change) -> str:
    change = f"{one.before:g} to {one.now:g}" if one.is_horizon else f"{one.before:.1%} to {one.now:.1%}"
    if one.falls_short:
        return f"{one.what}: {change} (p = {one.p:.2g})"
    if not one.is_horizon and one.visible > one.before:
        return f"{one.what}: {change} (a drop would hardly have shown)"
    visible = f"{one.visible:.0%}" if one.is_horizon else counted(round(100 * one.visible), "point")
    return f"{one.what}: {change} (a drop of about {visible} would have shown)"


def _in_folder(root: Path) -> Results:
    for items, answers in _PLACES:
        if (root / items).is_file():
            return _results(
                (root / items).read_bytes(),
                (root / answers).read_bytes() if (root / answers).is_file() else None,
                str(root),
            )
    raise UserError(f"there are no scores in {root}. Run `cotscope run` there first.")


def _in_commit(root: Path, revision: str) -> Results:

    for items, answers in _PLACES:
        if data := as_committed(root, items, revision):
            return _results(data, as_committed(root, answers, revision), revision)
    raise UserError(
        f"there is nothing to compare with: {revision} is neither a folder nor a git revision that holds scores. "
        "Commit a run, name an earlier one with --against, or check a floor such as --min-accuracy 0.9."
    )


def _results(items: bytes, answers: bytes | None, where: str) -> Results:
    """Release 0.1.0 wrote no answers."""
    try:
        return Results(pd.read_parquet(BytesIO(items)), json.loads(answers or "[]"))
    except (ValueError, OSError):
        raise UserError(f"the scores in {where} are damaged. Run `cotscope run --force` there.") from None
