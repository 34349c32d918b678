"""A model's horizon on a task: from a search, or else from whatever single chains a study has, or from the weights."""

from collections import Counter
from dataclasses import dataclass, replace
from math import ceil, floor

from scipy.stats import binom

from cotscope.analysis.probes import Probes
from cotscope.analysis.scores import NO_WAY_OF_WORKING, Scores
from cotscope.scores import ChainOutcome
from cotscope.search.survival import Fit, RightByChance, fit_horizon, fits_its_points

# An interval whose ends lie further apart than this says nothing.
_WIDEST = 10
_FEWEST_CHAINS = 8
# More chains than this, cut off with no wrong step, would move a horizon.
_MOST_CUT_OFF = 0.2


@dataclass(frozen=True)
class Horizon:
    """The length at which half of the chains hold a wrong step.

    With `over`, the horizon is only known to lie beyond `length`, and `high` is None.
    """

    length: float
    low: float
    high: float | None
    over: bool
    basis: str
    template: str | None
    layout: str
    chains: int
    set_by: str | None = None
    """The outcome, where most failures are not wrong steps but `truncated`, `unparsed`, `refused` or `too_long`."""


@dataclass(frozen=True)
class CutOff:
    """From `length` on, the study's own token limit has ended `count` of its `chains` before any went wrong."""

    length: int
    count: int
    chains: int


@dataclass(frozen=True)
class Chains:
    """The single chains of one template and layout."""

    template: str | None
    layout: str
    chains: list[ChainOutcome]
    by_chance: RightByChance

    def fit(self) -> Fit:
        return fit_horizon(self.chains, self.by_chance, in_template=self.template is not None, any_ceiling=True)

    def cut_off(self) -> CutOff | None:
        for length in sorted({chain.length for chain in self.chains if chain.is_only_cut_off}):
            ended = [chain.is_only_cut_off for chain in self.chains if chain.length >= length]
            if sum(ended) > max(1, _MOST_CUT_OFF * len(ended)):
                return CutOff(length, sum(ended), len(ended))
        return None

    def within_the_limit(self) -> "Chains":
        """Those at the lengths where the token limit leaves room."""
        cut_off = self.cut_off()
        return replace(self, chains=[one for one in self.chains if one.length < cut_off.length]) if cut_off else self

    def with_lengths(self) -> "Chains":
        """A log may give none, or 0."""
        return replace(self, chains=[one for one in self.chains if one.length])

    def horizon(self) -> Horizon | None:
        """None where the chains neither bracket it nor show it to lie beyond them, or where no curve fits them."""
        if len(self.chains) < _FEWEST_CHAINS:
            return None
        fit, lengths = self.fit(), [chain.length for chain in self.chains]
        failures = Counter(
            chain.outcome if chain.first_wrong is None else "wrong" for chain in self.chains if not chain.right
        )
        set_by = next(
            (outcome for outcome, n in failures.items() if outcome != "wrong" and n > failures.total() / 2), None
        )
        rest = fit.basis, self.template, self.layout, len(self.chains), set_by
        if not fits_its_points(self.chains, self.by_chance, fit):
            return None
        if fit.low >= max(lengths):
            return Horizon(max(lengths), max(lengths), None, True, *rest)
        shortest = 0 if fit.basis == "steps" or min(lengths) == 1 else min(lengths)
        if not shortest <= fit.length <= max(lengths) or fit.high > _WIDEST * max(1, fit.low):
            return None
        low, high = fit.allowing_for_misfit()
        return Horizon(round(fit.length), floor(low), ceil(high), False, *rest)


def chains_of(scores: Scores, model: str, task: str) -> list[Chains]:
    """The single chains of each way in which the model was asked. An item that two experiments share counts once.

    A search's come first. Then flat lists come before numbered ones, since numbering is a remedy.
    """
    found: dict[tuple[str | None, str, str], dict[object, ChainOutcome]] = {}
    experiments, by_chance = scores.about.experiments, RightByChance()
    for search in scores.about.searches:
        if (search.model, search.task) == (model, task) and search.chains:
            chains = found.setdefault((search.template, search.layout, scores.pool_of(search.experiment)), {})
            for chain in search.chains:
                chains.setdefault(chain.item_id, chain)
    for cell in sorted(scores.cells_of(model, task), key=lambda cell: cell.facts.layout != "flat"):
        if cell.parsed.protocol.plain and not cell.has_cut_prompts:
            chains = found.setdefault(scores.setting_of(cell), {})
            for chain in cell.chains():
                chains.setdefault(chain.item_id, chain)
    for facts in (one.tasks[task] for one in experiments.values() if task in one.tasks):
        by_chance = RightByChance(facts.state_count, facts.guess)
    usable = {key: chains for key, chains in found.items() if key[0] not in NO_WAY_OF_WORKING}
    return [
        Chains(template, layout, list(chains.values()), by_chance) for (template, layout, _), chains in usable.items()
    ]


def from_weights(probes: Probes) -> Horizon | None:
    """A lower bound: the median of the step up to which greedy decoding stays on the trace."""
    rows = probes.of("full").reset_index()
    left = rows[rows["greedy"].notna()].groupby("item_id")["position"].min() - 1
    stays = sorted(left.reindex(rows["item_id"].unique()).fillna(rows.groupby("item_id")["length"].max()).astype(int))
    # By the order statistic that the true median exceeds with 95% confidence.
    rank = int(binom.ppf(0.025, len(stays), 0.5)) - 1
    median, low = stays[(len(stays) - 1) // 2], stays[rank] if rank >= 0 else 0
    return Horizon(median, low, None, True, "weights", probes.template, probes.layout, len(stays)) if median else None
