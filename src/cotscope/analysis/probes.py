"""Error rates of probed steps, and differences between views. The item is the unit of every interval."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from cotscope.params.sections import MASKS, RIVAL, TEXT_VIEWS
from cotscope.statistics import Gap, Share, mean_over_items, rate_over_items

PARTS = ("read", "update")
# More replies than this that start afresh mean that the server does not continue a prefill.
_MOST_RESTARTED = 0.5
_SETTING = ["model", "task", "template", "layout", "method"]


class Comparison(NamedTuple):
    """One part of a step's error under a view, set against another view."""

    view: str
    against: str
    part: str


COMPARISONS = (
    Comparison("numbered", "full", "read"),
    Comparison("blank", "full", "update"),
    Comparison("recent", "blank", "update"),
    Comparison("recent", "full", "update"),
    Comparison("errors", "full", "update"),
    Comparison("mask-states", "full", "update"),
    Comparison("mask-states", "mask-placebo", "update"),
    Comparison("mask-placebo", "full", "update"),
    Comparison("mask-lines", "full", "update"),
)


class Probes:
    """Rows of probes.parquet for one model, task, template, layout and method.

    A part's error is its chance of being wrong, given that it is right or wrong: other wording and replies that
    cannot be scored are left out. A step is wrong if either part is.
    """

    def __init__(self, rows: pd.DataFrame) -> None:
        self.setting = tuple(rows[_SETTING].iloc[0])
        self.model, self.task, self.template, self.layout, self.method = self.setting
        self.length = " and ".join(rows["lengths"].unique())
        rows = rows.drop_duplicates(["item_id", "view", "position"])
        errors = {part: rows[f"{part}_wrong"] / (rows[part] + rows[f"{part}_wrong"]) for part in PARTS}
        step = 1 - (1 - errors["read"].fillna(0)) * (1 - errors["update"].fillna(0))
        wrong_later = (rows["update_wrong"] - rows["recall_wrong"]).clip(lower=0)
        self.rows = rows.assign(
            read_error=errors["read"],
            update_error=errors["update"],
            recall_error=rows["recall_wrong"] / (rows["recall"] + rows["recall_wrong"]),
            new_value_error=wrong_later / (rows["update"] + wrong_later),
            step_error=step.where(errors["update"].notna() | (errors["read"] == 1)),
        )
        self._by_view = {view: its.set_index(["item_id", "position"]) for view, its in self.rows.groupby("view")}
        self.views = [view for view in (*TEXT_VIEWS, *MASKS) if (rows["view"] == view).any()]
        self.rivals = {view.removeprefix(RIVAL): view for view in rows["view"].unique() if view.startswith(RIVAL)}
        """The view of each other template."""
        self.sampled = self.method != "weights"

    @property
    def ignores_prefill(self) -> bool:
        """Whether the server seems to start a new turn where it should continue one."""
        return self.method == "prefill" and (self.of("full")["status"] == "restarted").mean() > _MOST_RESTARTED

    @property
    def labels(self) -> dict[str, str]:
        return {"model": self.model, "task": self.task, "length": self.length}

    def of(self, view: str) -> pd.DataFrame:
        return self._by_view[view]

    def rate(self, view: str, part: str, rows: pd.DataFrame | None = None) -> Share | None:
        """`part` may also be `step`; or `recall` and `new_value`, which are the two halves of an update."""
        errors = (self.of(view) if rows is None else rows)[f"{part}_error"].dropna()
        if errors.empty:
            return None
        return rate_over_items(errors.groupby("item_id").mean().to_numpy(), len(errors) if self.sampled else 0)

    def apart(self, view: str) -> float:
        """The share of steps that are neither right nor wrong."""
        rows = self.of(view)
        return float(1 - (rows["update"] + rows["update_wrong"]).fillna(0).mean())

    def change(self, comparison: Comparison, unscored: float | None = None) -> Gap | None:
        """The view's error minus the other's, on the probes that both have. `unscored` is the error of the others."""
        if not {comparison.view, comparison.against} <= self._by_view.keys():
            return None
        ours, theirs = (self.of(view)[f"{comparison.part}_error"] for view in comparison[:2])
        if unscored is not None:
            ours, theirs = ours.fillna(unscored), theirs.fillna(unscored)
        differences = (ours - theirs).dropna()
        if differences.empty:
            return None
        means = differences.groupby("item_id").mean().to_numpy()
        return mean_over_items(means, len(means) / len(differences) if self.sampled else 0)

    def growth(self, part: str) -> Gap | None:
        """Under `full`, the error in the second half of an item's steps minus that in the first."""
        rows = self.of("full").dropna(subset=f"{part}_error")
        late = rows.index.get_level_values("position") > rows["length"] / 2
        second, first = (rows[half][f"{part}_error"].groupby("item_id").mean() for half in (late, ~late))
        differences = (second - first).dropna().to_numpy()
        unit = 2 * len(differences) / len(rows) if self.sampled and len(differences) else 0
        return mean_over_items(differences, unit) if len(differences) else None

    def by_position(self, view: str, part: str, bins: int) -> Iterator[tuple[float, Share]]:
        rows, last = self.of(view), self.rows["position"].max()
        positions = rows.index.get_level_values("position").to_numpy()
        stretch = np.ceil(positions / np.ceil(last / bins))
        for number in np.unique(stretch):
            rate = self.rate(view, part, rows[stretch == number])
            if rate:
                yield float(positions[stretch == number].mean()), rate


def probes_in(rows: pd.DataFrame, apart_by: str) -> list[Probes]:
    """The probes of each setting. Rows that differ in the column `apart_by` are not pooled either."""
    return [Probes(part) for _, part in rows.groupby([*_SETTING, apart_by], sort=False)]
