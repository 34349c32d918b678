"""One pass of a trace through a model's weights."""

from collections.abc import Sequence
from typing import NamedTuple

from cotscope.core.measurements import WeightsFacts
from cotscope.core.replies import Message
from cotscope.tasks import Step
from cotscope.traces.writing import Trace, Tracer


class Pass(NamedTuple):
    """`steps` are those that are scored: the trace's last lines. `laid_out` is the input as the prompt holds it."""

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
        parts = [line[2:] for line in self.trace.lines]
        return [weights.revision, weights.dtype, self.messages, self.trace.text, parts, self.view]
