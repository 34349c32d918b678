"""Our verdicts beside those that a log holds itself."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from statistics import fmean
from typing import NamedTuple


class Verdicts(NamedTuple):
    """One reply as both tools judged it. The answer and the truth are JSON."""

    model: str
    source: str
    their_score: float
    our_outcome: str
    our_answer: str
    truth: str

    @property
    def differ(self) -> bool:
        return self.their_score != (self.our_outcome == "correct")


def scores_side_by_side(verdicts: Iterable[Verdicts], file_name: str) -> Iterator[str]:
    by_model: dict[str, list[Verdicts]] = defaultdict(list)
    for one in verdicts:
        by_model[one.model].append(one)
    for model, its in by_model.items():
        theirs, ours = fmean(one.their_score for one in its), fmean(one.our_outcome == "correct" for one in its)
        differing = sum(one.differ for one in its)
        where = f"They differ on {differing:,}, which {file_name} lists." if differing else "They agree on each."
        scores = f"the log's own score is {theirs:.1%}, and ours is {ours:.1%}"
        yield f"{model}: counted by its {len(its):,} replies and not by items, {scores}. {where}"
