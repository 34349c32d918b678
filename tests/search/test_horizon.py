"""Seeded simulations through the real search."""

from functools import partial
from random import Random

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

from cotscope.analysis.horizons import Chains
from cotscope.analysis.regressions import Results, compare
from cotscope.scores import ChainOutcome
from cotscope.search.survival import RightByChance, basis_of, fit_horizon
from tests.support.simulated import RISKS, horizon_search

HORIZONS = (25, 60, 150, 400)
lengthy, slow = (partial(pytest.param, marks=mark) for mark in (pytest.mark.lengthy, pytest.mark.slow))


def found(risk, horizon, seed, by_chance=RightByChance(), **options):  # noqa: B008
    chains = horizon_search(risk, horizon, seed, by_chance=by_chance, **options)
    return Chains(None, "flat", chains, by_chance).horizon(), sum(chain.length for chain in chains)


def broken_bounds(risk, runs, **options):
    """The names of the bounds that these searches break.

    A few runs cannot pin a rate down, so they may miss as often as a sound search does in one test of a hundred. Their
    errors' mean and size are bounded instead, which a few runs do show.
    """
    rows = []
    for seed in range(runs):
        true = HORIZONS[seed % 4]
        horizon, steps = found(risk, true, seed, **options)
        if horizon is None or horizon.over:
            return {"found"}
        rows.append((np.log(horizon.length / true), horizon.low <= true <= horizon.high, steps / true))
    errors, covered, steps = np.transpose(rows)
    within = abs(np.exp(errors) - 1) <= 0.25
    print(f"{risk}: within 25% {within.mean():.3f}, covered {covered.mean():.3f}, {steps.mean():.0f} horizons of steps")
    few = runs < 50
    holds = {
        "within": within.sum() >= (binom.ppf(0.01, runs, 0.95) if few else 0.9 * runs),
        "covered": covered.sum() >= (binom.ppf(0.01, runs, 0.95) if few else 0.93 * runs),
        "bias": abs(errors.mean()) <= 0.06 + 0.25 / runs**0.5,
        "spread": np.sqrt((errors**2).mean()) <= 0.16,
        "steps": steps.mean() <= 200 or options.get("traced") is False,
    }
    return {name for name, held in holds.items() if not held}


@pytest.mark.parametrize("runs", [lengthy(24), slow(300)])
@pytest.mark.parametrize("risk", RISKS)
def test_the_horizon_from_traces(risk, runs):
    assert broken_bounds(risk, runs) == set()


@pytest.mark.parametrize("runs", [lengthy(6), slow(80)])
@pytest.mark.parametrize(("risk", "states"), [*((risk, None) for risk in RISKS), ("constant", 2), ("growing", 5)])
def test_the_horizon_from_answers_in_which_errors_cancel(risk, states, runs):
    assert broken_bounds(risk, runs, traced=False, by_chance=RightByChance(states)) == set()


def stop_early(monkeypatch):
    monkeypatch.setattr("cotscope.search.horizon.MOST_CHAINS", 16)


def overestimate(monkeypatch):
    monkeypatch.setitem(RISKS, "constant", lambda x, rng, length: np.log(2) * x / 1.25)


@pytest.mark.lengthy
@pytest.mark.parametrize("fault", [stop_early, overestimate])
@pytest.mark.parametrize(("runs", "options"), [(24, {}), (6, {"traced": False})], ids=["traces", "answers"])
def test_the_quick_bounds_catch_a_planted_fault(monkeypatch, fault, runs, options):
    fault(monkeypatch)
    assert broken_bounds("constant", runs, **options)


def test_a_model_that_outlasts_the_longest_length_is_over_it():
    horizon, steps = found("constant", 5000, 0, longest=300)
    assert (horizon.length, horizon.high, horizon.over) == (300, None, True)
    assert steps < 40 * 300


def test_chains_that_stop_short_of_the_horizon_give_no_extrapolation():
    """With growing risk and a true horizon of 100, length 10 once gave 984."""
    chains = [ChainOutcome(10, "correct", True)] * 993 + [ChainOutcome(10, "wrong", True, 8)] * 7
    assert Chains(None, "flat", chains, RightByChance()).horizon().over


def test_chains_that_are_cut_off_have_failed_and_are_said_to_set_the_horizon():
    chains = [ChainOutcome(length, "truncated" if length > 50 else "correct", length <= 50) for length in range(30, 70)]
    horizon = Chains(None, "flat", chains, RightByChance()).horizon()
    assert (horizon.set_by, horizon.low <= 50 <= horizon.high, horizon.high < 60) == ("truncated", True, True)


@pytest.mark.parametrize(
    ("others", "basis"),
    [
        ([ChainOutcome(50, "wrong", False)] * 2, "steps"),
        ([ChainOutcome(50, "wrong", False)] * 8, "answers"),
        ([ChainOutcome(50, "correct", True, 7)] * 60, "answers"),
    ],
)
def test_traces_serve_only_where_nearly_all_are_read_and_agree_with_the_answers(others, basis):
    assert (
        basis_of([ChainOutcome(50, "correct", True), ChainOutcome(50, "wrong", True, 9)] * 30 + others, RightByChance())
        == basis
    )


def alarms(risk, runs):
    """How often `check` raises an alarm for the same horizon, and for half of it."""

    def results(horizon, seed):
        return Results(pd.DataFrame(), [{"model": "m", "task": "t", "horizon": vars(found(risk, horizon, seed)[0])}])

    rows = []
    for seed in range(0, 3 * runs, 3):
        before = results(100, seed)
        rows.append([compare(before, now)[0].falls_short for now in (results(100, seed + 1), results(50, seed + 2))])
    print(f"{risk}: false alarms and caught {np.mean(rows, 0).round(3)}")
    return np.mean(rows, 0)


@pytest.mark.parametrize("runs", [lengthy(20), slow(150)])
@pytest.mark.parametrize("risk", ["constant", "items differ"])
def test_check_seldom_raises_a_false_alarm_and_catches_a_halved_horizon(risk, runs):
    false, caught = alarms(risk, runs)
    assert (false <= 0.05, caught >= 0.9) == (True, True)


@pytest.mark.lengthy
@pytest.mark.parametrize("factor", [3, 1 / 3], ids=["too sure", "too timid"])
def test_the_quick_bounds_catch_a_check_that_misjudges_its_error(monkeypatch, factor):
    monkeypatch.setattr("cotscope.analysis.regressions._HORIZON_Z", 2.2 * factor)
    false, caught = alarms("constant", 20)
    assert false > 0.05 or caught < 0.9


def test_a_horizon_has_no_upper_limit():
    rng, lengths = Random(0), [8_000 * 2**power for power in range(8)] * 100
    chains = [ChainOutcome(one, "correct" if rng.random() < 0.5 ** (one / 150_000) else "wrong") for one in lengths]
    fit = fit_horizon(chains, RightByChance())
    assert 100_000 < fit.low < 150_000 < fit.high < 220_000


def test_wrong_steps_in_a_template_set_the_horizon_though_most_answers_come_out_right():
    first_wrong = [None, 2, 3, 4, 5]
    chains = [ChainOutcome(length, "correct", True, step) for length in (8, 12) for step in first_wrong * 10]
    chains += [ChainOutcome(12, "wrong", True, 3)] * 5
    horizon = Chains("correct", "numbered", chains, RightByChance(2)).horizon()
    assert (horizon.over, horizon.basis) == (False, "steps")
    assert 3 <= horizon.length <= 5
