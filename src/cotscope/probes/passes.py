"""Probes from the weights: the passes of a trace through a model that they need."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from cotscope.measurements import WeightsFacts
from cotscope.messages import Message
from cotscope.params.sections import MASKS, Probe
from cotscope.probes.questions import histories_of, prompter_for, tracer_of, views_for
from cotscope.probes.views import positions_of
from cotscope.protocols.problem import Problem
from cotscope.tasks import Step
from cotscope.traces.writing import Trace, Tracer

_WHOLE_TRACE = ("full", "numbered", *MASKS)


class Pass(NamedTuple):
    """One prompt and one trace, run through the weights.

    `steps` are those that are scored: the trace's last lines. `laid_out` is the input as the prompt holds it.
    """

    item_id: str
    length: int
    view: str
    messages: list[Message]
    laid_out: str
    tracer: Tracer
    trace: Trace
    steps: Sequence[Step]

    @property
    def with_attention(self) -> bool:
        return self.view == "full"

    def identity(self, weights: WeightsFacts) -> list[object]:
        """What its key is the hash of."""
        parts = [(line.element, line.states) for line in self.trace.lines]
        identity: list[object] = [weights.revision, weights.dtype, self.messages, self.trace.text, parts, self.view]
        replaced = self.trace.replaced_at()
        # Where each line replaces the last, the key is as released.
        outlive = any(at > index + 1 for index, its in enumerate(replaced) for at in its)
        return [*identity, replaced] if outlive else identity


def passes_in_views(problems: Iterable[Problem], probe: Probe) -> Iterator[Pass]:
    """The passes of each view. Those that share a prompt follow each other, so that one cache serves them all."""
    for problem in problems:
        for view in sorted(views_for(probe, problem.prompter), key=lambda view: view == "numbered"):
            whole = whole_pass(problem, view)
            if view in _WHOLE_TRACE:
                yield whole
                continue
            histories = histories_of(problem)
            for position in positions_of(probe, whole.item_id, whole.length):
                lines, step = histories.before(position, view)
                yield whole._replace(trace=Trace([*lines, whole.tracer.line(step)]), steps=[step])


def whole_pass(problem: Problem, view: str) -> Pass:
    """The pass that scores every step of a faultless trace."""
    prompter, item, part = prompter_for(problem, view), problem.item, problem.whole.part
    steps, trace = problem.task.true_steps_of(item), Trace(histories_of(problem).lines)
    messages, laid_out = prompter.chat(item.start, part), prompter.laid_out(item.start, part)
    return Pass(item.id, len(steps), view, messages, laid_out, tracer_of(problem.prompter), trace, steps)
