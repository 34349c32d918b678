"""Seeded simulations through the real search, at length 100 and a target of 0.9."""

import asyncio
from functools import cache, partial
from math import exp

import numpy as np
import pytest

from cotscope.protocols.recipe import Recipe, Wording
from cotscope.search.fix import FixSearch
from cotscope.search.sequential import SequentialTest
from cotscope.search.space import Space
from tests.support.simulated import PLAIN, WORDINGS, Chunks

lengthy, slow = (partial(pytest.param, marks=mark) for mark in (pytest.mark.lengthy, pytest.mark.slow))
MODELS = {
    "growing risk": {"error": lambda _, size: 1 - exp(-5e-5 * size**2)},
    "steeply growing risk": {"error": lambda _, size: 1 - exp(-3e-6 * size**3)},
    "a cliff": {"error": lambda _, size: 1 - 0.9998**size * 0.95 ** max(0, size - 12)},
    "only votes": {"error": lambda _, size: 1 - 0.99**size, "values": 4},
    "only votes, on errors that agree": {"error": lambda _, size: 1 - 0.99**size},
    "only one template": {
        "error": lambda how, size: 1 - (0.9999 if how.template == "7" else 0.98) ** size,
        "systematic": 1,
    },
    "only numbering": {
        "error": lambda how, size: 1 - (0.9999 if how.layout == "numbered" else 0.995) ** size,
        "systematic": 1,
    },
}


def broken_bounds(name, runs):
    """The names of the bounds that these searches break. Of fewer than 20 runs, not one may give a poor fix."""
    truth = cache(partial(Chunks(**MODELS[name]).truth, items=100 * min(runs, 30)))
    wordings = [PLAIN] if "systematic" not in MODELS[name] else [Wording("7", "flat"), Wording(None, "numbered")]
    votes = (2, 3, 4) if "votes" in name else (1,)
    candidates = [
        Recipe(wording, size, lead) for wording in wordings for size in (100, 50, 25, 20, 10, 5) for lead in votes
    ]
    cheapest = min(tokens for accuracy, tokens in map(truth, candidates) if accuracy >= 0.95)
    good, calls = [], []
    for seed in range(runs):
        model = Chunks(**MODELS[name], seed=seed)
        recipe, _ = model.search()
        good.append(bool(recipe) and truth(recipe)[0] >= 0.9 and truth(recipe)[1] <= 1.3 * cheapest)
        calls.append(model.calls)
    print(f"{name}: good in {np.mean(good):.2f}, {np.mean(calls):,.0f} calls, median {np.median(calls):,.0f}")
    # One search in a few drags on, which would decide the mean of six runs. The slow run of 100 bounds the mean.
    usual = np.mean(calls) if runs >= 20 else np.median(calls)
    # Where errors agree, a recipe takes some 40 calls an item, and confirming it alone 7,000.
    holds = {"good": np.mean(good) >= 0.95, "calls": usual <= (15_000 if "agree" in name else 11_000)}
    return {name for name, held in holds.items() if not held}


@pytest.mark.parametrize("runs", [lengthy(6), slow(100)])
@pytest.mark.parametrize("name", MODELS)
def test_the_fix_meets_the_target_and_is_nearly_the_cheapest(name, runs):
    assert broken_bounds(name, runs) == set()


@pytest.mark.lengthy
@pytest.mark.parametrize(
    ("where", "fault", "bound"),
    [
        ("cotscope.search.sequential._FALSE_PASS", 0.7, "good"),
        ("cotscope.search.chunk_errors.ChunkErrors.price", lambda self, recipe: recipe.chunk_size, "good"),
        ("cotscope.search.sequential._FALSE_PASS", 1e-12, "calls"),
    ],
    ids=["confirms too soon", "ignores the price", "confirms too late"],
)
def test_the_quick_bounds_catch_a_planted_fault(monkeypatch, where, fault, bound):
    monkeypatch.setattr(where, fault)
    assert bound in broken_bounds("growing risk", 6)


@pytest.mark.parametrize("seed", range(3))
def test_where_nothing_works_that_is_the_answer(seed):
    recipe, facts = (model := Chunks(lambda _, size: 1 - 0.99**size, systematic=1, seed=seed)).search()
    assert (recipe, facts.systematic > 0.6, model.calls < 11_000) == (None, True, True)


def wordings_kept(error, seed):
    """Those of 25 rivals that go on from the ranking, where a chunk of 20 fails with this `error` of its wording."""
    model = Chunks(lambda wording, _: error(wording), seed=seed)

    async def measure(batches):
        return [[model.trial(batch.recipe, 20) for _ in range(batch.start, batch.stop)] for batch in batches]

    return asyncio.run(FixSearch(measure, Space(20, 0.9, WORDINGS))._rank_wordings())[1:]


def test_a_wording_goes_on_by_its_merit_and_seldom_by_luck():
    better = Wording("7", "flat")
    by_luck = sum(bool(wordings_kept(lambda _: 0.35, seed)) for seed in range(60))
    by_merit = sum(better in wordings_kept(lambda how: 0.1 if how == better else 0.35, seed) for seed in range(30))
    assert (by_luck <= 6, by_merit >= 26) == (True, True)


def test_a_plain_chain_wins_where_it_suffices():
    recipe, _ = (model := Chunks(lambda *_: 0.0)).search()
    assert (recipe, model.calls < 120) == (Recipe(PLAIN, 100), True)


def test_rows_with_final_answers_alone_give_a_fix_and_too_few_are_named():
    model = Chunks(**MODELS["a cliff"])
    assert model.search(rows=600, wordings=[PLAIN])[0] == Recipe(PLAIN, 10)
    recipe, facts = model.search(rows=40, wordings=[PLAIN])
    assert (recipe, facts.items_needed) == (None, 71)


@pytest.mark.parametrize("most", [60, 200, 900])
@pytest.mark.parametrize("accuracy", [0.6, 0.9, 0.95])
def test_a_recipe_at_the_target_seldom_passes_and_intervals_hold_wherever_the_test_stops(accuracy, most):
    rng, test, rows = np.random.default_rng(0), SequentialTest(0.9, most), []
    for _ in range(1000 if accuracy == 0.9 else 200):
        verdict, right, n = "open", 0, 0
        while verdict == "open" and n < most:
            more = test.next_items(right, n - right)
            right, n = right + int(rng.binomial(more, accuracy)), n + more
            verdict = test.verdict(right, n - right, n == most)
        low, high = test.interval(right, n - right, n == most) if len(rows) < 200 else (0, 1)
        rows.append((verdict == "confirmed", low <= accuracy <= high))
        assert verdict != "confirmed" or low >= 0.9 - 1e-6 or len(rows) > 200
    assert np.mean(rows[:200], 0)[1] >= 0.95
    passed = np.mean(rows, 0)[0]
    assert passed <= 0.01 if accuracy <= 0.9 else (passed >= 0.95 or most < 900)
