"""Which steps go wrong: those with many stale values, with much attention on them, or with a lookalike place."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from cotscope.analysis.probes import Comparison, Probes
from cotscope.scores import SOURCES
from cotscope.statistics import Gap, Share, ratio_over_items


class StaleValues(NamedTuple):
    """What the mask of stale values shows, beyond that it helps. A figure is None where the probes cannot give it."""

    removed: Share | None
    """The share of wrong updates that the mask removes. It is below 0 where the mask adds some."""
    recall: Gap | None
    """The mask's change in wrong recalls, where a line first repeats the old value."""
    new_value: Gap | None
    """Its change in wrong new values, after a right recall."""
    dose: Gap | None
    """How much more it gains on the placebo for each further stale value, at one distance to the latest."""
    attention: Gap | None
    """The rise in update error for a standard deviation of ε_SUI, among steps at one distance and position."""


class Lookalikes(NamedTuple):
    """The read error of steps whose lookalike place points to a wrong element, and of the others."""

    misled: Share | None
    others: Share | None
    gap: Gap
    """Between steps at the same position. Its test is corrected for the other sources of a wrong value."""


def stale_values_in(probes: Probes) -> StaleValues | None:
    if not {"full", "mask-states", "mask-placebo"} <= set(probes.views):
        return None
    steps = probes.of("full").assign(
        masked=probes.of("mask-states")["update_error"],
        placebo=probes.of("mask-placebo")["update_error"],
    )
    steps = steps.dropna(subset=["update_error", "masked", "placebo"]).reset_index()
    by_item = steps.groupby("item_id")[["update_error", "masked"]].mean()
    plain, masked = by_item["update_error"].to_numpy(), by_item["masked"].to_numpy()
    removed = ratio_over_items(plain - masked, plain)
    steps["gain"] = steps["placebo"] - steps["masked"]
    return StaleValues(
        Share(removed.value, removed.low, min(1.0, removed.high), removed.n) if removed else None,
        probes.change(Comparison("mask-states", "full", "recall")),
        probes.change(Comparison("mask-states", "full", "new_value")),
        _slope(_centred(steps, ["gain", "stale_values"], "distance"), "gain", "stale_values"),
        _by_attention(steps),
    )


def lookalikes_in(probes: Probes) -> Lookalikes | None:
    """A numbered input has no places that look alike."""
    if "full" not in probes.views or probes.layout != "flat":
        return None
    steps = probes.of("full")
    gap = _slope(_centred(steps.reset_index(), ["read_error", "lookalike"], "position"), "read_error", "lookalike")
    if not gap:
        return None
    gap = replace(gap, p_holm=min(1.0, gap.p * len(SOURCES)))
    misleads = steps["lookalike"].eq(True)
    return Lookalikes(probes.rate("full", "read", steps[misleads]), probes.rate("full", "read", steps[~misleads]), gap)


def _by_attention(steps: pd.DataFrame) -> Gap | None:
    """Both ε_SUI and the error may simply grow along the trace, so a straight line in the position is taken out."""
    steps = _centred(steps, ["update_error", "epsilon", "position"], "distance")
    for name in ("update_error", "epsilon"):
        growth = _slope(steps, name, "position")
        steps[name] -= growth.value * steps["position"] if growth else 0
    if np.allclose(steps["epsilon"], 0):
        return None
    return _slope(steps.assign(epsilon=steps["epsilon"] / steps["epsilon"].std()), "update_error", "epsilon")


def _centred(steps: pd.DataFrame, columns: list[str], within: str) -> pd.DataFrame:
    """These columns, less their means among the steps that agree in `within`."""
    steps = steps.dropna(subset=[*columns, within])
    values = steps[columns].astype(float)
    return (values - values.groupby(steps[within]).transform("mean")).assign(item_id=steps["item_id"])


def _slope(centred: pd.DataFrame, outcome: str, cause: str) -> Gap | None:
    """By least squares. Steps of one item are alike, so the slope is taken as a ratio of sums over items."""
    if np.allclose(centred[cause], 0) or np.allclose(centred[outcome], 0):
        return None
    sums = centred[[outcome, cause]].mul(centred[cause], axis=0).groupby(centred["item_id"]).sum()
    return ratio_over_items(sums[outcome].to_numpy(), sums[cause].to_numpy())
