"""The best recipe of a search that confirmed none."""

from cotscope.analysis.fixes import best_of
from cotscope.analysis.scores import read_scores
from cotscope.scores import FixFacts, SearchFacts, Tried
from tests.support.studies import REPOSITORY


def tried(chunk_size, accuracy, low, verdict):
    figures = {"items": 8, "accuracy": accuracy, "low": low, "high": 1, "calls": 1, "tokens": 1, "cost": None}
    return Tried(chunk_size=chunk_size, votes=1, template=None, layout="flat", verdict=verdict, **figures)


def test_a_recipe_that_failed_on_fresh_rows_is_not_the_best_for_its_luck_on_the_others():
    failed = [tried(20, 0.5, 0.3, "rejected"), tried(10, 0.2, 0.1, "rejected")]
    facts = FixFacts(length=20, target=0.8, tried=failed, surveyed=[tried(10, 1, 0.6, "open")])
    search = SearchFacts(model="m", experiment="fix", task="count", template=None, layout="flat", fix=facts)
    best = best_of(read_scores(REPOSITORY / "data/scores"), "m", "count", [search])
    assert (best.chunk_size, best.accuracy, best.memory) == (20, 0.5, None)
