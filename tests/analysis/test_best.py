"""The best recipe of a search that confirmed none."""

from cotscope.analysis.fixes import best_of
from cotscope.analysis.scores import read_scores
from tests.support.studies import REPOSITORY


def test_a_recipe_that_failed_on_fresh_rows_is_not_the_best_for_its_luck_on_the_others():
    scores = read_scores(REPOSITORY / "data/scores")
    (search,) = (one for one in scores.about.searches if one.task == "customers")
    lucky, failed = ({one.chunk_size: one for one in some}[10] for some in (search.fix.surveyed, search.fix.tried))
    best = best_of(scores, search.model, "customers", [search])
    assert failed.accuracy < best.accuracy < lucky.accuracy
    assert (best.chunk_size, best.memory) == (20, None)
