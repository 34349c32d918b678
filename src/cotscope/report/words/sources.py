"""Where a model's wrong values come from, in words."""

from collections.abc import Sequence

from cotscope.analysis.patterns import lookalikes_in
from cotscope.analysis.probes import Probes
from cotscope.analysis.sources import Source
from cotscope.report.words.figures import counted, listed, points
from cotscope.scores import KindWords

_WORDS = {
    "stale_state": "an older value of the state",
    "other_field": "the value of another field",
    "neighbour": "the element just before or after",
    "lookalike": "the element at a place that looks the same",
    "example": "a worked example",
}
# A source that would fit this share of any errors cannot be told from chance.
_FITS_ANYWAY = 0.75


def where_from(sources: list[Source], words: KindWords) -> str | None:
    shown = [one for one in sources if one.shown]
    if not shown:
        return None
    if words.stale_answers:
        fits = words.stale_answers.format(chance=f"{shown[0].chance:.0%}")
        return f"Of {counted(shown[0].steps, 'wrong answer')}, {shown[0].share:.0%} {fits}."
    parts = [f"{_WORDS[one.source]} in {one.share:.0%} (by chance {one.chance:.0%})" for one in shown]
    wrong = counted(shown[0].steps, "wrong answer" if shown[0].of_answers else "first wrong step")
    return f"Of {wrong}, the very value that it wrote follows from {listed(parts)}."


def misled_by_lookalikes(settings: Sequence[Probes]) -> str | None:
    for probes in settings:
        found = None if probes.ignores_prefill else lookalikes_in(probes)
        if found and found.gap.significant and found.gap.value > 0:
            return (
                "Places that look alike mislead it. After a run of elements that the list also has elsewhere, it "
                f"misreads the next one {points(found.gap, sign='')} more often, at length {probes.length}."
            )
    return None


def cannot_tell(sources: list[Source]) -> list[str]:
    hidden = [_WORDS[one.source] for one in sources if one.chance >= _FITS_ANYWAY and not one.shown]
    if not hidden:
        return []
    candidates = listed(hidden, "or")
    return [f"The wrong values alone cannot tell whether they come from {candidates}: most would fit by chance."]
