"""Evidence on a conversation: what became of the facts under its baseline, and its two controls."""

from collections.abc import Iterator

from cotscope.analysis.causes.controls import Cause, mostly
from cotscope.analysis.gaps import gap_between
from cotscope.analysis.rules import CONVERSATION_PARTS
from cotscope.analysis.scores import CellScores, ExperimentScores
from cotscope.statistics import ALPHA, Gap, Share, share

POLICIES = "policies"
"""The method of a cause that is shown in this way."""
_COUNTED = {"truncation": "cut_off", "format": "format", "dropped": "dropped"}


def shown_in_conversations(experiment: ExperimentScores, base: CellScores) -> list[Cause]:
    """Why the baseline fails. The controls explain only failures in which the fact was sent."""
    kinds, found = base.failures, list[tuple[str, Gap | Share, str, float]]()
    if base.has_cut_prompts or base.is_mostly_unread or base.accuracy.low >= experiment.about.target or not kinds:
        return []
    for name, kind in _COUNTED.items():
        if mostly(kinds[kind], kinds.total()) and (kind != "dropped" or _is_loss_shown(experiment, base)):
            found.append((name, share(kinds[kind], base.replies), "failure rate", kinds[kind] / kinds.total()))
    if mostly(kinds["overlooked"], kinds.total()):
        sent = kinds["overlooked"] / kinds.total()
        found += [(name, gap, "accuracy", part * sent) for name, gap, part in _by_controls(experiment, base)]
    return [Cause(*one, POLICIES, None, base.facts.layout, base.length, baseline=base) for one in found]


def _is_loss_shown(experiment: ExperimentScores, base: CellScores) -> bool:
    """A summary may hold a fact in other words. So the model must be shown to do better when sent the fact itself."""
    if base.mean("calls") == 1:
        return True
    controls = (experiment.get(*base.place, name) for name in ("whole", "fact-only"))
    return any(gap and gap.value > 0 and gap.p < ALPHA for gap in (one.gap_over(base) for one in controls if one))


def _by_controls(experiment: ExperimentScores, base: CellScores) -> Iterator[tuple[str, Gap, float]]:
    """A control must gain on the one before it and on the whole transcript, however non-answers are scored."""
    cells = {name: cell for name in ("whole", "padded", "fact-only") if (cell := experiment.get(*base.place, name))}
    if len(cells) < 3 or any(cell.has_cut_prompts for cell in cells.values()):
        return
    whole = cells["whole"]
    for name, pair in CONVERSATION_PARTS.items():
        upper, lower = (cells[one] for one in pair)
        gap = gap_between(experiment, upper, lower)
        others = upper.gap_over(whole), upper.gap_over(lower, lambda cell: cell.right | ~cell.answered)
        if gap and gap.significant and all(one and one.value > 0 and one.p < ALPHA for one in others):
            own = upper.accuracy.value - max(lower.accuracy.value, whole.accuracy.value)
            yield name, gap, own / (1 - whole.accuracy.value)
