"""A rehearsal against what the search then takes on a simulated model."""

import asyncio
from statistics import median

import pytest

from cotscope.search.fix import FixSearch, Space
from cotscope.search.rehearsal import Stage, Work, rehearse
from cotscope.search.survival import Luck
from tests.support.simulated import PLAIN, Chunks, horizon_search

SPACE = Space(100, 0.9, [PLAIN])


def rehearsed(chains, rounds):
    stage = Stage(SPACE, 100, Luck(), 0, rounds, chains, lambda work: 100 * work.calls + 12 * work.steps)
    return asyncio.run(rehearse(stage))


def model(horizon, seed):
    return Chunks(lambda _, size: 1 - 0.5 ** ((size / horizon) ** 2), values=2, seed=seed)


@pytest.mark.parametrize("horizon", [20, 100, 1500])
def test_the_calls_follow_the_horizon(horizon):
    models = [model(horizon, seed) for seed in range(5)]
    for one in models:
        one.search(wordings=[PLAIN])
    likely = rehearsed(horizon_search("growing", horizon, seed=0), {}).calls
    assert likely / 2 < median(one.calls for one in models) < 2 * likely


def test_rounds_that_are_over_cost_nothing_more():
    simulated, rounds = model(60, seed=0), {}

    async def measure(batches):
        for batch in batches:
            rounds[batch] = [simulated.trial(batch.recipe, batch.length) for _ in range(batch.start, batch.stop)]
        return [rounds[batch] for batch in batches]

    chains = horizon_search("growing", 60, seed=0)
    asyncio.run(FixSearch(measure, SPACE).run())
    assert rehearsed(chains, rounds) == Work(0, 0)
    rounds.popitem()
    assert rehearsed(chains, rounds).calls > 0
