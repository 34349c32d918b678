"""Search for the horizon: double the length until chains fail, and then measure on both sides of the estimate."""

from collections import Counter
from itertools import chain as joined
from itertools import repeat

from cotscope.protocols.recipe import Recipe
from cotscope.scores import ChainOutcome
from cotscope.search.survival import Fit, RightByChance, basis_of, fit_horizon, has_failed
from cotscope.search.trials import Batch, Measure, Trial

_FIRST_CHAINS, _FIRST_FAILURES = 4, 3
_ROUNDS = (10, 16, 24)
_LATER_ROUNDS = 30
_FEWEST_CHAINS = {"steps": 80, "traces": 140, "answers": 200}
# By basis: the lengths of a round in multiples of the estimate, and the most steps in multiples of the horizon.
_AROUND = {"steps": (0.9, 1.1, 1.1, 1.3), "traces": (0.7, 1.0, 1.0, 1.35), "answers": (0.65, 0.9, 1.1, 1.4)}
_MOST_STEPS = {"steps": 186, "traces": 300, "answers": 1200}
MOST_CHAINS = 1200
# Half the interval's width, in logarithms, at which the estimate is within 25% in well over 90% of searches.
# From answers it is less, since they hide that items differ, and the estimate then errs a little high.
_SPREAD = {"steps": 0.23, "traces": 0.23, "answers": 0.18}
_ROWS_SPREAD = 0.115


class HorizonSearch:
    """One search for a horizon.

    `chains` holds what is known at any time, also when the budget ends the search.
    """

    def __init__(self, measure: Measure, recipe: Recipe, by_chance: RightByChance, longest: int) -> None:
        self.chains: list[ChainOutcome] = []
        self.reported: list[ChainOutcome] = []
        """The same chains, as the report reads them."""
        self._measure, self._recipe, self._by_chance, self._longest = measure, recipe, by_chance, longest
        self._drawn: Counter[int] = Counter()

    async def on_rows(self, rows: int) -> None:
        """Only the rows' own lengths exist, so there is nothing to choose but how many."""
        size = 2 * _LATER_ROUNDS
        for start in range(0, min(rows, MOST_CHAINS), size):
            (trials,) = await self._measure([Batch(self._recipe, None, start, min(rows, start + size))])
            self._take(trials)
            if (
                len(self.chains) >= _FEWEST_CHAINS["steps"]
                and fit_horizon(self.chains, self._by_chance).spread() <= _ROWS_SPREAD
            ):
                return

    async def run(self, first_length: int = 8) -> None:
        length = min(first_length, self._longest)
        while True:
            await self._at(Counter({length: _FIRST_CHAINS}))
            if 2 * sum(one.is_only_cut_off for one in self.chains[-_FIRST_CHAINS:]) >= _FIRST_CHAINS:
                # From here on, chains would measure our token limit.
                del self.chains[-_FIRST_CHAINS:], self._drawn[length]
                if not self.chains:
                    return
                self._longest = max(self._drawn)
                break
            basis = basis_of(self.chains, self._by_chance)
            if length == self._longest or sum(has_failed(one, basis) for one in self.chains) >= _FIRST_FAILURES:
                break
            length = min(2 * length, self._longest)
        for size in joined(_ROUNDS, repeat(_LATER_ROUNDS)):
            lengths = self._next(fit_horizon(self.chains, self._by_chance), size) if self.chains else None
            if not lengths:
                return
            await self._at(lengths)

    def _next(self, fit: Fit, size: int) -> Counter[int]:
        """The lengths of the next round; none if the answer is settled."""
        drawn, reached = self._drawn.total(), max(self._drawn)
        outlasts = fit.low > self._longest == reached and self._drawn[reached] >= _ROUNDS[0]
        settled = drawn >= _FEWEST_CHAINS[fit.basis] and (
            fit.high < 1 or (fit.spread() <= _SPREAD[fit.basis] and reached > fit.length)
        )
        if outlasts or settled or drawn >= MOST_CHAINS:
            return Counter()
        centre = min(fit.length, 1.5 * reached, self._longest / min(_AROUND[fit.basis]))
        around = [min(self._longest, max(1, round(centre * factor))) for factor in _AROUND[fit.basis]]
        if drawn >= _FEWEST_CHAINS[fit.basis]:
            room = _MOST_STEPS[fit.basis] * max(1, fit.length) - sum(length * n for length, n in self._drawn.items())
            size = min(max(size, drawn // 4), MOST_CHAINS - drawn, int(room * len(around) / sum(around)))
        return Counter(around[-1 - index % len(around)] for index in range(size if size >= len(around) else 0))

    async def _at(self, lengths: Counter[int]) -> None:
        drawn = self._drawn
        batches = [
            Batch(self._recipe, length, drawn[length], drawn[length] + n) for length, n in sorted(lengths.items())
        ]
        self._take([trial for trials in await self._measure(batches) for trial in trials])
        drawn += lengths

    def _take(self, trials: list[Trial]) -> None:
        self.chains += [trial.chain for trial in trials]
        self.reported += [trial.reported or trial.chain for trial in trials]
