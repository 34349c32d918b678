"""Horizons from logs in which even the shortest items are not all right."""

from random import Random

import pytest

from cotscope.analysis.horizons import Chains
from cotscope.scores import ChainOutcome
from cotscope.search.survival import RightByChance

LENGTHS = 10, 20, 40, 80, 160, 320


def horizon(accuracies, rng, items=100):
    chains = [
        ChainOutcome(length, "correct" if rng.random() < accuracy else "wrong")
        for length, accuracy in zip(LENGTHS, accuracies, strict=True)
        for _ in range(items)
    ]
    return Chains(None, "flat", chains, RightByChance()).horizon()


def curve(ceiling, scale, shape):
    return [ceiling * 0.5 ** ((length / scale) ** shape) for length in LENGTHS]


@pytest.mark.parametrize("seed", range(3))
def test_a_model_that_is_never_clearly_half_right_has_no_long_horizon(seed):
    found = horizon([0.5, 0.42, 0.4, 0.38, 0.35, 0.3], Random(seed), items=300)
    assert found is None or found.low <= 10


def test_points_that_no_curve_fits_give_no_horizon():
    assert horizon([0.95, 0.3, 0.9, 0.25, 0.8, 0.1], Random(0)) is None


def test_under_a_ceiling_the_horizon_is_where_half_are_right():
    found = horizon(curve(0.7, 150, 2), Random(0), items=400)
    assert found.low < 104.5 < found.high < 1.6 * found.low


@pytest.mark.parametrize("pairs", [25, pytest.param(600, marks=pytest.mark.slow)])
def test_a_model_that_is_better_at_every_length_never_gets_the_shorter_horizon(pairs):
    rng, compared = Random(0), 0
    for _ in range(pairs):
        ceilings, scales = sorted(rng.uniform(0.4, 1) for _ in "ab"), sorted(rng.uniform(20, 300) for _ in "ab")
        shape = rng.uniform(0.6, 3)
        worse, better = (horizon(curve(*pair, shape), rng) for pair in zip(ceilings, scales, strict=True))
        if worse and better:
            compared += 1
            assert better.over or better.high >= worse.low
    assert compared >= pairs / 4
