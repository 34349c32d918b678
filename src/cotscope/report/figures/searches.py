"""Accuracy against length with the fitted horizon, and accuracy against cost for the recipes that a search tried."""

from collections import defaultdict
from collections.abc import Sequence
from math import log

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from cotscope.analysis.answers import Answer
from cotscope.analysis.horizons import Chains, Horizon
from cotscope.report.figures import canvas
from cotscope.report.figures.canvas import Drawing
from cotscope.scores import ChainOutcome, SearchFacts
from cotscope.search.survival import curve_of, has_failed
from cotscope.statistics import Share, share

# Lengths within this factor of each other share a point.
_BIN = 1.25
_VERDICTS = ("confirmed", "rejected", "open")


def horizons(answers: Sequence[Answer]) -> Drawing | None:
    shown = [(answer, answer.horizon, answer.chains) for answer in answers if answer.horizon and answer.chains]
    if not shown:
        return None
    figure, panels = canvas.panels(len(shown), 4 if len(shown) > 9 else 3, height=2.4)
    for axes, (answer, horizon, chains) in zip(panels, shown, strict=True):
        draw_horizon(axes, horizon, chains)
        canvas.name_panel(axes, answer.model, answer.task)
    note = (
        "Measured. Points pool neighbouring lengths, with 95% Wilson intervals. The grey curve is the fitted share "
        "of faultless chains. The vertical line is the horizon, where that share is one half, and the band its 95% "
        "interval."
    )
    return canvas.finished(
        figure,
        "horizon",
        "Accuracy against length, with the horizon",
        note,
        ["right answer", "no wrong step"],
        lines=False,
    )


def draw_horizon(axes: Axes, horizon: Horizon, chains: Chains) -> None:
    bins: dict[int, list[ChainOutcome]] = defaultdict(list)
    for chain in chains.chains:
        bins[round(log(chain.length) / log(_BIN))].append(chain)
    longest = max(chain.length for chain in chains.chains)
    for index, basis in enumerate(["answers"] if horizon.basis == "answers" else ["answers", "steps"]):
        xs = [
            np.mean([chain.length for chain in some]) + canvas.dodge(index, 2, 0.025 * longest)
            for some in bins.values()
        ]
        shares = [share(sum(not has_failed(chain, basis) for chain in some), len(some)) for some in bins.values()]
        canvas.plot_shares(axes, list(map(float, xs)), shares, index, linestyle="", markersize=3.5, capsize=0)
    if horizon.high is not None:
        fit, lengths = chains.fit(), np.linspace(0, longest, 200)
        axes.plot(
            lengths,
            curve_of(chains.chains, chains.by_chance, fit).faultless(lengths),
            color="0.45",
            linewidth=1,
        )
        axes.axvspan(horizon.low, horizon.high, color="0.9", zorder=0)
        axes.axvline(fit.length, color="0.2", linewidth=0.8)
    axes.set(xlabel="input length", xlim=(0, 1.06 * longest))
    canvas.accuracy_axis(axes, "share of chains")


def recipes(searches: Sequence[SearchFacts]) -> Drawing | None:
    shown = [(search, search.fix) for search in searches if search.fix and search.fix.tried]
    if not shown:
        return None
    figure, panels = canvas.panels(len(shown), height=2.8, width=3.4)
    for axes, (search, facts) in zip(panels, shown, strict=True):
        priced = all(tried.cost for tried in facts.tried)
        for tried in facts.tried:
            x = (tried.cost if priced else tried.tokens) or 0
            accuracy = Share(tried.accuracy, tried.low, tried.high, tried.items)
            canvas.plot_shares(axes, [x], [accuracy], _VERDICTS.index(tried.verdict), linestyle="")
            label = tried.condition or (
                f"{tried.chunk_size}"
                + (f"×{tried.votes}" if tried.votes > 1 else "")
                + ("" if (tried.template, tried.layout) == (search.template, search.layout) else "*")
            )
            axes.annotate(label, (x, tried.accuracy), (4, -8), textcoords="offset points", size=6.5)
        axes.axhline(facts.target, color="0.3", linewidth=0.8, linestyle="--")
        axes.set(xscale="log", xlabel=f"{'dollars' if priced else 'tokens'} for one item")
        axes.margins(x=0.15)
        low, high = axes.get_xlim()
        axes.xaxis.set_major_locator(
            LogLocator(subs=(1, 2, 5) if high > 4 * low else [half / 2 for half in range(2, 20)], numticks=6)
        )
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
        axes.xaxis.set_minor_formatter(NullFormatter())
        canvas.accuracy_axis(axes)
        canvas.name_panel(axes, search.model, search.task, f"L={facts.length}")
    note = (
        "Measured on fresh items. A label gives the elements in a call, after × the lead that a vote needs, and * "
        "marks another template or layout. Bars are 95% intervals that hold wherever a test stops. The dashed line "
        "is the target."
    )
    return canvas.finished(
        figure, "recipes", "Accuracy against cost, for the recipes tried", note, _VERDICTS, lines=False
    )
