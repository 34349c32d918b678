"""Whether a study holds up: against an earlier one, with false alarms held to 5% over all that is compared."""

from collections import Counter
from collections.abc import Iterator
from math import erfc, exp, log, sqrt
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import binomtest, fisher_exact

from cotscope.protocols import condition_of
from cotscope.statistics import ALPHA

_CELL = ["model", "task", "lengths", "condition"]
_POWER = NormalDist().inv_cdf(0.9)
# A horizon's interval is wider than 1.96 standard errors on each side.
_HORIZON_Z = 2.2

Horizons = dict[tuple[str, str], dict[str, Any]]


class Change(NamedTuple):
    """One horizon or accuracy, before and now.

    `p` is one-sided, for a drop. `error` is the standard error of the change: for a horizon, of its logarithm.
    """

    what: str
    before: float
    now: float
    p: float
    error: float
    is_horizon: bool = False
    falls_short: bool = False
    visible: float = 0
    """The drop that would be caught nine times in ten."""


class Results(NamedTuple):
    """What `check` reads of a study.

    `items` has the columns of items.parquet, and `answers` is answers.json.
    """

    items: pd.DataFrame
    answers: list[dict[str, Any]]

    @property
    def horizons(self) -> Horizons:
        return {(one["model"], one["task"]): one["horizon"] for one in self.answers if one["horizon"]}

    def units(self) -> pd.Series:
        """Right or wrong, by cell and item. An item that two experiments share counts once."""
        items = self.items.drop_duplicates([*_CELL, "item_id"])
        if (items["experiment"] == "recorded").all():
            items = items.assign(item_id=items["item_id"].str.replace(r"-\d+$", "", regex=True))
        return (items["outcome"] == "correct").groupby([items[name] for name in (*_CELL, "item_id")], sort=False).mean()

    def best_accuracies(self) -> dict[str, tuple[float, int]]:
        """For each model, task and length: the accuracy of the best way to solve it, and on how many items."""
        cells = self.units().groupby(level=_CELL, sort=False) if len(self.items) else []
        found = [(*cell[:3], its.mean(), len(its)) for cell, its in cells if condition_of(cell[3]).protocol.advisable]
        found += [
            (one["model"], one["task"], fix["length"], fix["accuracy"], fix["items"])
            for one in self.answers
            if (fix := one["fix"]) and fix["confirmed"]
        ]
        best: dict[str, tuple[float, int]] = {}
        for model, task, length, value, items in found:
            what = f"{model} on {task} at length {length}"
            best[what] = max(best.get(what, (0, 0)), (float(value), items))
        return best


def compare(before: Results, now: Results) -> list[Change]:
    """Horizons and accuracies have half of the false alarms each, where there are both."""
    families = [list(_horizons(before.horizons, now.horizons)), list(_accuracies(before, now))]
    families = [family for family in families if family]
    judged = []
    for family in families:
        level = 0.9 * ALPHA / len(families) / len(family)
        reach = NormalDist().inv_cdf(1 - level) + _POWER
        for one in family:
            visible = 1 - exp(-reach * one.error) if one.is_horizon else min(1.0, reach * one.error)
            judged.append(one._replace(falls_short=one.p < level, visible=visible))
    return judged


def missing(before: Results, now: Results) -> Iterator[str]:
    """What was measured before and is now gone, or mostly so. Nothing can be said to hold there."""
    for model, task in sorted(before.horizons.keys() - now.horizons.keys()):
        yield f"{model} on {task} had a horizon, and has none now"
    had, has = (Counter(cell[:-1] for cell in one.units().index) if len(one.items) else {} for one in (before, now))
    gone = {cell[:2] for cell in had} - {cell[:2] for cell in has}
    for model, task in sorted(gone):
        yield f"{model} on {task} had an accuracy, and has none now"
    for cell, count in had.items():
        left = has.get(cell, 0)
        if left < count / 2 and cell[:2] not in gone:
            model, task, length, condition = cell
            yield f"{model} on {task}, L = {length}, {condition}: {left} items are left of {count}"


def _horizons(before: Horizons, now: Horizons) -> Iterator[Change]:
    for (model, task), new in now.items():
        old = before.get((model, task))
        if not old or "weights" in (old.get("basis"), new.get("basis")):
            continue
        was, is_now = max(old["length"], 0.5), max(new["length"], 0.5)
        down = log(was / max(old["low"], 0.5))
        # A horizon that is only known to lie beyond some length cannot be shown to have dropped.
        up = log((new["high"] or is_now) / is_now)
        error = max(0.02, sqrt(down**2 + up**2) / _HORIZON_Z)
        p = 1.0 if new["high"] is None else erfc(log(was / is_now) / error / sqrt(2)) / 2
        yield Change(f"{model} on {task}, horizon", old["length"], new["length"], p, error, is_horizon=True)


def _accuracies(before: Results, now: Results) -> Iterator[Change]:
    if before.items.empty or now.items.empty:
        return
    both = pd.concat({"old": before.units(), "new": now.units()}, axis=1)
    for (model, task, length, condition), cell in both.groupby(level=_CELL, sort=False):
        old, new = cell["old"].dropna(), cell["new"].dropna()
        what = f"{model} on {task}, L = {length}, {condition}"
        paired = cell.dropna()
        if len(paired) >= max(1, min(len(old), len(new)) / 2):
            yield _paired(what, paired)
        elif len(old) and len(new):
            table = [[round(side.sum()), len(side) - round(side.sum())] for side in (old, new)]
            error = sqrt(
                sum((side.sum() + 1) * (len(side) - side.sum() + 1) / (len(side) + 2) ** 3 for side in (old, new))
            )
            yield Change(what, old.mean(), new.mean(), float(fisher_exact(table, "greater").pvalue), error)
    for model, rows in both.dropna().groupby(level="model", sort=False):
        # A small drop in every cell shows only in all of them together.
        if rows.groupby(level=_CELL).ngroups > 1:
            yield _paired(f"{model}, all cells", rows.groupby(level=["task", "item_id"]).mean())


def _paired(what: str, rows: pd.DataFrame) -> Change:
    change = (rows["new"] - rows["old"]).to_numpy()
    gained, lost = int((change > 0).sum()), int((change < 0).sum())
    p = float(binomtest(lost, gained + lost, alternative="greater").pvalue) if lost else 1.0
    return Change(
        what, rows["old"].mean(), rows["new"].mean(), p, sqrt(float(np.var(change)) * len(rows) + 2) / len(rows)
    )
