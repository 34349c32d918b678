"""The first wrong step of a trace that has been lined up, and its kind."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from rapidfuzz.distance import Levenshtein

from cotscope.parsing.values import to_json
from cotscope.traces.segments import Segment


class Verdict(NamedTuple):
    """The judgement of a trace's steps.

    `right` says for each step whether it follows from the one before, up to where the model loses its place.
    """

    right: list[bool]
    step: int | None = None
    kind: str | None = None
    line: int | None = None
    past_end: bool = False
    """Whether the trace or the input has ended: a skipped step is missing after `line`, a repeated one is surplus."""
    said: tuple[Any, Any] | None = None
    """The element that the wrong step names, or None, and the state that it writes."""
    has_states: bool = True
    """False for a trace that writes other values, such as what each element adds."""
    wanted: str | None = None
    """The faultless line in the place of the wrong one, where the trace was judged line by line."""


class Alignment(NamedTuple):
    """One way to read a trace: a cut into steps, an order of the elements, and which value of a step is its state."""

    segments: list[Segment]
    written: list[Any]
    states: list[Any]
    elements: Sequence[Any]
    update: Callable[[Any, Any], Any]
    right: list[bool]
    sound: int
    """Steps that follow from the true element or from the written one."""

    @property
    def is_faultless(self) -> bool:
        return len(self.states) == len(self.elements) and all(self.right)

    @property
    def right_so_far(self) -> int:
        """The steps before the first wrong one."""
        return [*self.right, False].index(False)


def verdict_on(alignment: Alignment) -> Verdict:
    count, length = len(alignment.states), len(alignment.elements)
    at = alignment.right_so_far
    slip = _numbering_slip(alignment.segments, count - length)
    if slip is not None and slip <= at:
        at, kind = slip, "skipped" if count < length else "repeated"
    elif at >= min(count, length):
        kind = "skipped" if count < length else "repeated"
    else:
        kind = _kind(alignment, at)
    in_place = count == length and kind not in ("skipped", "repeated")
    right = alignment.right if in_place else [*alignment.right[: min(at, length - 1)], False]
    line, past_end = alignment.segments[min(at, count - 1)].line, at >= min(count, length)
    said = None if past_end else (alignment.written[at], alignment.states[at])
    return Verdict(right, min(at + 1, length), kind, line, past_end, said)


def _kind(alignment: Alignment, at: int) -> str:
    written, elements = alignment.written, alignment.elements
    checked = [written[i] == elements[i] for i in range(at) if written[i] is not None]
    if written[at] is None or sum(checked) < 0.6 * len(checked):
        return "unclear"
    if written[at] == elements[at]:
        return "wrong_update"
    said, true = ([to_json(element) for element in run[at:]] for run in (written, elements))
    costs = {
        "misread": Levenshtein.distance(said[1:], true[1:]),
        "skipped": Levenshtein.distance(said, true[1:]),
        "repeated": Levenshtein.distance(said[1:], true),
    }
    best = [kind for kind, cost in costs.items() if cost == min(costs.values())]
    if len(said) == len(true):
        # A skip that a later repeat makes up for is believed only if it explains much more.
        return best[0] if costs["misread"] > min(costs.values()) + 1 and len(best) == 1 else "misread"
    return best[0] if len(best) == 1 else "unclear"


def _numbering_slip(segments: list[Segment], surplus: int) -> int | None:
    """Where the step numbers jump in a trace that is too short, or stand still in one that is too long."""
    for index in range(1, len(segments)) if surplus else ():
        earlier, later = segments[index - 1].number, segments[index].number
        if earlier is not None and later is not None and (later - earlier - 1) * surplus < 0:
            return index
    return None
