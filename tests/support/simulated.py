"""Models as risks, behind the `measure` of a search."""

import asyncio
from math import log

import numpy as np

from cotscope.protocols.loop import most_samples
from cotscope.protocols.recipe import Recipe, Wording
from cotscope.scores import ChainOutcome
from cotscope.search.fix import FixSearch
from cotscope.search.horizon import HorizonSearch
from cotscope.search.space import Space
from cotscope.search.survival import RightByChance
from cotscope.search.trials import Trial

PLAIN = Wording(None, "flat")
WORDINGS = [Wording(template, layout) for layout in ("flat", "numbered") for template in (None, *map(str, range(12)))]
# The risk summed up to a step, by the step over the horizon, for an item of some difficulty; it is log 2 at 1.
RISKS = {
    "constant": lambda x, rng, length: log(2) * x,
    "growing": lambda x, rng, length: log(2) * x**2,
    "cliff": lambda x, rng, length: 0.1 * x + (log(2) - 0.1) * np.maximum(0, x - 0.9) / 0.1,
    # Gamma frailty of shape 2: (1 + H / 2) ** -2 is 1/2 at H = 0.828.
    "items differ": lambda x, rng, length: 0.828427 * x * rng.gamma(2, 0.5),
    "by the list's length": lambda x, rng, length: log(2) * x * length,
}


def horizon_search(risk, horizon, seed, traced=True, by_chance=RightByChance(), longest=2000):  # noqa: B008
    """Gives the chains. Each slip is +1 or -1, and in few states goes to any other."""
    rng = np.random.default_rng(seed)

    def chain(length):
        summed = RISKS[risk](np.arange(length + 1) / horizon, rng, length / horizon)
        slips = np.flatnonzero(rng.random(length) > np.exp(-np.diff(summed))) + 1
        off = (
            rng.integers(1, by_chance.state_count, len(slips)).sum() % by_chance.state_count
            if by_chance.state_count
            else rng.choice([1, -1], len(slips)).sum()
        )
        first = int(slips[0]) if traced and len(slips) else None
        return ChainOutcome(length, "wrong" if off else "correct", traced, first, int(off) * (abs(off) == 1))

    async def measure(batches):
        return [[Trial(chain(batch.length)) for _ in range(batch.start, batch.stop)] for batch in batches]

    search = HorizonSearch(measure, Recipe(PLAIN), by_chance, longest)
    asyncio.run(search.run())
    return search.chains


class Chunks:
    """Chunks err with `error(wording, size)`, onto one of `values` wrong values; a share of them every time."""

    def __init__(self, error, values=1, systematic=0.0, seed=0):
        self.error, self.values, self.systematic, self.calls = error, values, systematic, 0
        self.rng = np.random.default_rng(seed)

    def settle(self, recipe, size):
        error, votes = self.error(recipe.wording, size), [0] * (1 + self.values)
        error = (
            1
            if self.rng.random() < error * self.systematic
            else error * (1 - self.systematic) / (1 - error * self.systematic)
        )
        while sum(votes) < most_samples(recipe.votes):
            votes[1 + self.rng.integers(self.values) if self.rng.random() < error else 0] += 1
            second, first = sorted(votes)[-2:]
            if first - second >= recipe.votes:
                return votes[0] == first, sum(votes)
        return False, sum(votes)

    def trial(self, recipe, length):
        sizes = [min(recipe.chunk_size, length - start) for start in range(0, length, recipe.chunk_size)]
        rights, calls = zip(*(self.settle(recipe, size) for size in sizes), strict=True)
        tokens = sum(n * (100 + 12 * size) for n, size in zip(calls, sizes, strict=True))
        return Trial(
            ChainOutcome(length, "correct" if all(rights) else "wrong"),
            sum(calls),
            tokens,
            None,
            len(sizes),
            rights.count(False),
        )

    def truth(self, recipe, items=3000):
        """Accuracy and tokens, to within about a point."""
        if recipe.votes == 1:
            sizes = [min(recipe.chunk_size, 100 - start) for start in range(0, 100, recipe.chunk_size)]
            return np.prod([1 - self.error(recipe.wording, size) for size in sizes]), sum(
                100 + 12 * size for size in sizes
            )
        trials = [self.trial(recipe, 100) for _ in range(items)]
        return np.mean([one.chain.right for one in trials]), np.mean([one.tokens for one in trials])

    def search(self, rows=None, wordings=WORDINGS):
        async def measure(batches):
            found = [
                [self.trial(batch.recipe, batch.length or 100) for _ in range(batch.start, batch.stop)]
                for batch in batches
            ]
            self.calls += sum(trial.calls for trials in found for trial in trials)
            return [[trial._replace(wrong_chunks=None) if rows else trial for trial in trials] for trials in found]

        search = FixSearch(measure, Space(100, 0.9, wordings, rows=rows))
        asyncio.run(search.run())
        return search.recipes[-1] if search.facts.tried[-1].verdict == "confirmed" else None, search.facts
