import numpy as np
import pytest

from cotscope.analysis.steps import half_length, independent_chunks
from cotscope.scores import ChunkResults
from cotscope.statistics import gap, holm, items_needed, mean_gap, mean_share, share, trend


def pairs(rng, n, both, gained, lost):
    kind = rng.choice(4, n, p=[both, gained, lost, 1 - both - gained - lost])
    return (kind == 0) | (kind == 1), (kind == 0) | (kind == 2)


def test_wilson_matches_newcombes_published_examples():
    assert (share(81, 263).low, share(81, 263).high) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert (share(0, 20).low, share(0, 20).high) == (0, pytest.approx(0.1611, abs=1e-4))


def test_a_mean_weighs_cells_equally():
    assert mean_share([share(1, 10), share(900, 1000)]).value == 0.5


def test_mcnemar_is_exact_and_holm_steps_down():
    gaps = [gap(np.arange(n) >= lost, np.arange(n) < lost) for n, lost in ((6, 0), (10, 1), (4, 2))]
    assert [one.p for one in gaps] == pytest.approx([2 / 64, 22 / 1024, 1])
    assert [one.p_holm for one in holm(gaps)] == pytest.approx([66 / 1024, 66 / 1024, 1])


@pytest.mark.parametrize("n", [50, 200, 1000])
@pytest.mark.parametrize(("both", "gained", "lost"), [(0.4, 0.2, 0.2), (0.7, 0.1, 0.1), (0.3, 0.3, 0.1)])
@pytest.mark.lengthy
def test_intervals_cover_and_no_gap_is_seldom_claimed(n, both, gained, lost):
    rng = np.random.default_rng(n)
    draws = [pairs(rng, n, both, gained, lost) for _ in range(1000)]
    gaps, shares = [gap(*draw) for draw in draws], [share(int(draw[0].sum()), n) for draw in draws]
    assert 930 <= sum(one.low <= gained - lost <= one.high for one in gaps) <= 980
    assert 930 <= sum(one.low <= both + gained <= one.high for one in shares) <= 980
    assert gained != lost or sum(one.significant for one in gaps) <= 70


@pytest.mark.lengthy
def test_the_mean_of_gaps_and_the_trend_are_calibrated_too():
    rng = np.random.default_rng(0)
    means = [mean_gap([gap(*pairs(rng, 100, both, 0.1, 0.1)) for both in (0.1, 0.4, 0.7)]) for _ in range(1000)]
    trends = [trend(list(rng.random((4, 100)) < rng.random(100))) for _ in range(1000)]
    for results in (means, trends):
        assert 930 <= sum(one.low <= 0 <= one.high for one in results) <= 980
        assert sum(one.significant for one in results) <= 70


def test_a_trend_is_the_gain_from_one_n_to_the_next():
    found = trend([np.arange(100) < right for right in (20, 40, 60, 80)])
    assert found.value == pytest.approx(0.2)
    assert found.significant


def test_a_hump_is_no_trend():
    patterns = [[0, 0, 1, 0]] * 200 + [[1, 1, 0, 0]] * 50 + [[0, 0, 0, 0]] * 750
    found = trend(list(np.array(patterns, dtype=bool).T))
    assert (found.value, found.p) == pytest.approx((0, 1))


def test_the_items_needed_give_the_power_promised():
    rng, n = np.random.default_rng(0), items_needed(discordant=0.3, tests=1)
    assert 780 <= sum(gap(*pairs(rng, n, 0.4, 0.2, 0.1)).significant for _ in range(1000)) <= 860


def test_independent_chunks_reproduce_the_papers_rows():
    assert independent_chunks([ChunkResults(right=577, wrong=423)] * 2, 2, 5) == pytest.approx(0.378, abs=5e-4)
    assert independent_chunks([ChunkResults(right=669, wrong=331)] * 2, 2, 2) == pytest.approx(0.557, abs=5e-4)


def test_errors_in_a_count_cancel_by_their_size():
    chunk = ChunkResults(right=6, ended=1, off_by={1: 2, -1: 1})
    assert independent_chunks([chunk] * 2, 2, None) == pytest.approx(0.6**2 + 2 * 0.2 * 0.1)


def test_half_length():
    assert half_length(1, 100) == pytest.approx(68.97, abs=0.01)
    assert half_length(0, 100) is None
