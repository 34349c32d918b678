"""Traces that say only where the elements stand which change the state, such as "the third 'a' is at position 8"."""

import re
from collections.abc import Sequence
from itertools import pairwise, takewhile
from operator import eq
from typing import Any

from cotscope.tasks import Fold
from cotscope.traces.segments import numbered_runs
from cotscope.traces.verdicts import Verdict

PLACE = re.compile(r"\b(?:position|index|letter|element|item|word) #?(\d{1,6})\b", re.IGNORECASE)
# Fewer right places than this do not show whether the trace counts from 0 or from 1.
_FEWEST = 3


def read_places(task: Fold[Any, Any], start: Any, elements: Sequence[Any], text: str) -> Verdict | None:
    """The first wrong step is the first place that is named wrongly or passed over."""
    if not PLACE.search(text):
        return None
    run = max(numbered_runs(text), key=len, default=[])
    found = [PLACE.search(segment.text) for segment in run]
    places = [int(one[1]) for one in found if one]
    hits = [step for step in task.walk(start, elements) if step.after != step.before]
    if len(places) < len(run) or any(later <= earlier for earlier, later in pairwise(places)):
        return None
    if any(task.read_states(PLACE.sub("", segment.text)) for segment in run):
        return None
    if not task.alphabet or len(changing := {step.element for step in hits}) != 1:
        return None
    if {task.read_element(segment.text) for segment in run} != changing:
        return None
    true = [step.number for step in hits]
    for said in (places, [place + 1 for place in places]):
        alike = len(list(takewhile(bool, map(eq, said, true))))
        if said == true:
            return Verdict([True] * len(elements))
        if alike >= _FEWEST:
            step = min(*said[alike : alike + 1], *true[alike : alike + 1], len(elements))
            return Verdict([True] * (step - 1) + [False], step, "misread", run[min(alike, len(run) - 1)].line)
    return None
