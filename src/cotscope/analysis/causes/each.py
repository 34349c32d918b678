"""Evidence from a search that asked for one result for each element."""

from collections.abc import Iterator, Sequence

import numpy as np

from cotscope.analysis.causes.controls import Cause
from cotscope.scores import FixFacts, SearchFacts
from cotscope.statistics import gap, share


def shown_by_each(searches: Sequence[SearchFacts]) -> Iterator[Cause]:
    for search in searches:
        if search.fix:
            yield from _slips_in_the_state(search, search.fix)
            yield from _misjudges_alone(search, search.fix)


def _slips_in_the_state(search: SearchFacts, facts: FixFacts) -> Iterator[Cause]:
    """The form and the examples are the same on both sides, so only the keeping of the state differs."""
    control = facts.state_control
    if control and control.by_code:
        found = gap(np.array(control.by_code), np.array(control.by_the_model))
        if found.significant and found.value > 0:
            part = (found.gained - found.lost) / control.by_the_model.count(False)
            yield Cause("state_slips", found, "accuracy", part, "each", None, search.layout, str(facts.length))


def _misjudges_alone(search: SearchFacts, facts: FixFacts) -> Iterator[Cause]:
    """Named where even the lowest likely rate of errors would miss the target, or where rows are single elements."""
    alone = facts.misjudged
    if not (alone and alone.wrong):
        return
    wrong = share(alone.wrong, alone.elements)
    length = next((one.mean_length for one in facts.tried if one.mean_length), facts.length)
    is_mended = any(one.verdict == "confirmed" for one in facts.tried)
    if facts.length == 1 or (not is_mended and (1 - wrong.low) ** length < facts.target):
        yield Cause("misjudges", wrong, "element errors", 1.0, "each", None, search.layout, str(facts.length))
