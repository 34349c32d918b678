"""Seeded simulations through the real search."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

from cotscope.analysis.horizons import Chains
from cotscope.analysis.regressions import Results, compare
from cotscope.core.scores import ChainOutcome
from cotscope.search.survival import Luck, basis_of
from tests.support.simulated import RISKS, horizon_search

HORIZONS = (25, 60, 150, 400)
lengthy, slow = (partial(pytest.param, marks=mark) for mark in (pytest.mark.lengthy, pytest.mark.slow))


def found(risk, horizon, seed, luck=Luck(), **options):  # noqa: B008
    chains = horizon_search(risk, horizon, seed, luck=luck, **options)
    return Chains(None, "flat", chains, luck).horizon(), sum(chain.length for chain in chains)


def figures(risk, runs, **options):
    rows = []
    for seed in range(runs):
        horizon, steps = found(risk, true := HORIZONS[seed % 4], seed, **options)
        rows.append((abs(horizon.length / true - 1) <= 0.25, horizon.low <= true <= horizon.high, steps / true))
    print(f"{risk}: within 25%, covered, steps = {np.mean(rows, 0).round(3)}")
    return np.mean(rows, 0)


@pytest.mark.parametrize(("runs", "slack"), [lengthy(24, 0.1), slow(300, 0)])
@pytest.mark.parametrize("risk", RISKS)
def test_the_horizon_from_traces(risk, runs, slack):
    within, covered, steps = figures(risk, runs)
    assert (within >= 0.9 - slack, covered >= 0.93 - slack, steps <= 200) == (True, True, True)


@pytest.mark.parametrize(("runs", "slack"), [lengthy(4, 0.4), slow(80, 0)])
@pytest.mark.parametrize(("risk", "states"), [*((risk, None) for risk in RISKS), ("constant", 2), ("growing", 5)])
def test_the_horizon_from_answers_in_which_errors_cancel(risk, states, runs, slack):
    within, covered, _ = figures(risk, runs, traced=False, luck=Luck(states))
    assert (within >= 0.9 - slack, covered >= 0.93 - slack) == (True, True)


def test_a_model_that_outlasts_the_longest_length_is_over_it():
    horizon, steps = found("constant", 5000, 0, longest=300)
    assert (horizon.length, horizon.high, horizon.over) == (300, None, True)
    assert steps < 40 * 300


def test_chains_that_stop_short_of_the_horizon_give_no_extrapolation():
    """With growing risk and a true horizon of 100, length 10 once gave 984."""
    chains = [ChainOutcome(10, "correct", True)] * 993 + [ChainOutcome(10, "wrong", True, 8)] * 7
    assert Chains(None, "flat", chains, Luck()).horizon().over


def test_chains_that_are_cut_off_have_failed_and_are_said_to_set_the_horizon():
    chains = [ChainOutcome(length, "truncated" if length > 50 else "correct", length <= 50) for length in range(30, 70)]
    horizon = Chains(None, "flat", chains, Luck()).horizon()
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
        basis_of([ChainOutcome(50, "correct", True), ChainOutcome(50, "wrong", True, 9)] * 30 + others, Luck()) == basis
    )


@pytest.mark.parametrize(("runs", "slack"), [lengthy(12, 0.1), slow(150, 0)])
@pytest.mark.parametrize("risk", ["constant", "items differ"])
def test_check_seldom_raises_a_false_alarm_and_catches_a_halved_horizon(risk, runs, slack):
    def results(horizon, seed):
        return Results(pd.DataFrame(), [{"model": "m", "task": "t", "horizon": vars(found(risk, horizon, seed)[0])}])

    alarms = []
    for seed in range(0, 3 * runs, 3):
        before = results(100, seed)
        alarms.append(
            [compare(before, results(horizon, seed + step))[0].falls_short for step, horizon in ((1, 100), (2, 50))]
        )
    false, caught = np.mean(alarms, 0)
    print(f"{risk}: false alarms {false:.3f}, caught {caught:.3f}")
    assert (false <= 0.05 + slack, caught >= 0.9 - slack) == (True, True)
