"""The histories that a probe shows. Every view of a probe has the same item and position."""

from collections.abc import Sequence
from random import Random

from cotscope.params.sections import Probe
from cotscope.tasks import Step
from cotscope.traces.writing import Line, Trace, Tracer

# The last lines are whole and faultless in every view.
KEPT_LINES = 3
_WRONG_SHARE = 0.25


def positions_of(probe: Probe, item_id: str, length: int) -> list[int]:
    """One from each equal stretch of the steps that have older lines to edit, or of all steps if those are too few."""
    if isinstance(probe.positions, list):
        return sorted(probe.positions)
    first = KEPT_LINES + 2 if length - KEPT_LINES - 1 >= probe.positions else 1
    span, rng = length - first + 1, Random(f"{item_id}-positions")
    count = min(probe.positions, span)
    return [first + rng.randrange(part * span // count, (part + 1) * span // count) for part in range(count)]


class Histories:
    """One item's faultless trace, and what each view shows of it."""

    def __init__(self, tracer: Tracer, steps: Sequence[Step], item_id: str) -> None:
        self.lines = [tracer.line(step) for step in steps]
        self._tracer, self._steps, self._item_id = tracer, steps, item_id

    def before(self, position: int, view: str) -> tuple[list[Line], Step]:
        """The lines that a view shows before a position, and the step that follows from the last of them."""
        older, step = max(0, position - 1 - KEPT_LINES), self._steps[position - 1]
        if view == "errors" and older:
            return self._with_errors(position, older)
        lines = self.lines[: position - 1]
        if view not in ("blank", "recent"):
            return lines, step
        # A field's latest value stays in view, however old its line.
        edited = []
        for line, replaced in zip(lines[:older], Trace(lines).replaced_at(), strict=False):
            stale = [span for span, at in zip(line.states, replaced, strict=True) if at < len(lines)]
            if view == "blank":
                edited.append(line.blanked(stale))
            elif len(stale) < len(line.states):
                edited.append(line)
        return [*edited, *lines[older:]], step

    def _with_errors(self, position: int, older: int) -> tuple[list[Line], Step]:
        """Each wrong state is carried on, as a model would carry its own."""
        tracer, rng = self._tracer, Random(f"{self._item_id}-errors-{position}")
        wrong = set(rng.sample(range(older), max(1, round(_WRONG_SHARE * older))))
        state, steps = self._steps[0].before, []
        for index, true in enumerate(self._steps[:position]):
            try:
                step = true._replace(before=state, after=tracer.task.step(state, true.element))
            except Exception:
                # A task need not cope with a state that its inputs cannot reach.
                step = true._replace(before=state)
            if index in wrong and (slips := tracer.slips(step)):
                step = rng.choice(slips)
            steps.append(step)
            state = step.after
        return [Line(step.number, tracer.text(step)) for step in steps[:-1]], steps[-1]
